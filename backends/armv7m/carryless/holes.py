"""The carry-less product of two words, by integer multiplies of operands with holes.

An operand is split into classes that keep every third or fourth bit. In the integer product of two
classes each column counts its terms, and while the count fits in the hole, its lowest bit is their
XOR.
"""

from functools import cache
from itertools import permutations

from codegen.machine.builder import Builder
from codegen.machine.ir import Value
from codegen.target.operands import Shifted

_FOURTHS = 0x11111111
_THIRDS = 0x49249249
Recipe = tuple[tuple[int, tuple[int, ...]], ...]
"""For each product of a class: the class of `a`, and the words of the sum to mask beforehand."""


def _counts(i: int, j: int) -> dict[int, int]:
    """The most terms in each column of the product of two classes."""
    return {i + j + 4 * k: min(k + 1, 15 - k) for k in range(15)}


def _after_masks(counts: dict[int, int], words: tuple[int, ...]) -> dict[int, int]:
    """A column that straddles the two words loses only the bits in a word that is masked."""

    def bound(column: int, count: int) -> int:
        kept = 1 | sum(1 << k for k in (1, 2, 3) if (column + k) // 32 not in words)
        return max(terms & kept for terms in range(count + 1))

    return {column: bound(column, count) for column, count in counts.items()}


@cache
def _recipe(result: int) -> Recipe:
    """The order that lets `umlal` add up the four products of a class with the fewest masks."""

    def extend(counts: dict[int, int], order: tuple[int, ...]) -> list[Recipe]:
        if not order:
            return [()]
        found: list[Recipe] = []
        for words in ((), (0,), (1,), (0, 1)):
            total = _after_masks(counts, words)
            for column, count in _counts(order[0], (result - order[0]) % 4).items():
                total[column] = total.get(column, 0) + count
            if max(total.values()) < 16:
                found += [((order[0], words), *rest) for rest in extend(total, order[1:])]
                if not words:
                    break
        return found

    return min(
        (recipe for order in permutations(range(4)) for recipe in extend({}, order)),
        key=lambda recipe: sum(len(words) for _, words in recipe),
    )


def _pairs(result: int) -> list[Recipe] | None:
    """Two sums of two products that need no mask, if the class has them."""
    for order in permutations(range(4)):
        pairs = [[_counts(i, (result - i) % 4) for i in pair] for pair in (order[:2], order[2:])]
        if all(
            count + second.get(column, 0) < 16
            for first, second in pairs
            for column, count in first.items()
        ):
            return [tuple((i, ()) for i in pair) for pair in (order[:2], order[2:])]
    return None


def long_product(builder: Builder, a: Value, b: Value) -> list[Value]:
    """Sixteen long multiplies."""
    emit = builder.emit
    left, right = ([emit("and", word, _FOURTHS << k) for k in range(4)] for word in (a, b))

    def joined(total: list[Value], words: list[Value]) -> list[Value]:
        return [emit("eor", *pair) for pair in zip(total, words, strict=True)] if total else words

    total: list[Value] = []
    # Two sums take two more registers, which are free before there is a total.
    for result in sorted(range(4), key=lambda result: not _pairs(result)):
        mask, sums = _FOURTHS << result, list[Value]()
        for recipe in _pairs(result) or [_recipe(result)]:
            words: list[Value] = []
            for i, masked in recipe:
                words = [
                    emit("and", word, mask) if k in masked else word for k, word in enumerate(words)
                ]
                words = list(
                    builder.emit_all(
                        "umlal" if words else "umull", *words, left[i], right[(result - i) % 4]
                    )
                )
            sums = joined(sums, words)
        total = joined(total, [emit("and", word, mask) for word in sums])
    return total


def narrow_product(builder: Builder, a: Value, b: Value) -> list[Value]:
    """Karatsuba over halves, each of whose three products takes nine 32-bit multiplies."""
    emit, thirds = builder.emit, builder.const(_THIRDS)

    def halves(x: Value, y: Value) -> Value:
        """Reads the low halves only."""
        left, right = (
            [emit("and", word, Shifted(thirds, "lsr", shift)) for shift in (15, 17, 16)]
            for word in (x, y)
        )
        total = None
        for result in range(3):
            column = emit("mul", left[0], right[result])
            for i in (1, 2):
                column = emit("eor", column, emit("mul", left[i], right[(result - i) % 3]))
            column = emit("and", column, Shifted(thirds, "lsl", result) if result else thirds)
            total = column if total is None else emit("eor", total, column)
        assert total is not None
        return total

    low = halves(a, b)
    a_high, b_high = emit("lsr", a, 16), emit("lsr", b, 16)
    middle = emit("eor", halves(emit("eor", a, a_high), emit("eor", b, b_high)), low)
    high = halves(a_high, b_high)
    middle = emit("eor", middle, high)
    return [
        emit("eor", low, Shifted(middle, "lsl", 16)),
        emit("eor", high, Shifted(middle, "lsr", 16)),
    ]
