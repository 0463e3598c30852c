"""What a register or a cell of memory holds: a number, an address, or data that is not known.

Data remembers how it was computed, and nothing is worked out until a branch, an address or the
proof of a result asks.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, TypeAlias

from .affine import (
    MOST_TERMS,
    SECRET,
    Affine,
    Known,
    Unknown,
    bounds,
    is_address,
    named,
    stride,
    unknown,
)
from .expression import Graph, limits
from .facts import unknowns_in
from .lift import Function

DEPTH = 40
"""How far back the computation of an address or a condition is followed."""
DEEPEST_DATA, DEEPEST_MIX = 5, 16
Word: TypeAlias = "int | Affine | Data"


class Data:
    """`function` of `arguments`; with no function, any value up to `high`."""

    __slots__ = ("arguments", "function", "high", "known", "label", "site", "taint", "time")

    def __init__(
        self,
        function: Function | None,
        arguments: tuple[Word, ...],
        taint: int,
        high: int,
        site: int | None = None,
        time: int = 0,
    ) -> None:
        self.function, self.arguments, self.taint, self.high = function, arguments, taint, high
        self.site, self.time = site, time
        self.known: Known | None = None
        self.label: Any = None


def fresh(high: int, taint: int, label: object = None) -> Data:
    data = Data(None, (), taint, high)
    data.label = label
    return data


def resolve(value: Word, depth: int = DEPTH) -> Known:
    """The value as a sum of unknowns."""
    if not isinstance(value, Data):
        return value
    if value.known is None:
        if value.function is None or not depth:
            value.known = _loaded(0, value.high, value.taint)
        else:
            operands = [resolve(each, depth - 1) for each in value.arguments]
            found = value.function.run(*operands)
            if isinstance(found, Affine) and not found.taint:
                found = _without_bulk(found, value.high)
            elif isinstance(found, Affine) and not any(map(is_address, operands)):
                found = _narrowed(found, value.function, operands)
            if isinstance(found, Affine):
                low, high = bounds(found)
                # An address has room for a whole index, as it must not lose its object.
                is_long = len(found.terms) > MOST_TERMS * (4 if found.is_address else 1)
                if _is_worked_data(found):
                    found = _loaded(max(low, 0), min(high, value.high), 0)
                elif is_long or not found.is_address and (low < 0 or high > value.high):
                    found = named(found, max(low, 0), min(high, value.high))
            value.known = found
    return value.known


def _narrowed(value: Affine, function: Function, operands: list[Known]) -> Known:
    """No facts bound a secret, and as a sum of floors a field or an XOR loses its range."""
    if len(value.terms) == 1:
        return value
    graph, ranges = Graph(), map(bounds, operands)
    low, high = limits(
        function.run(*(a if a == b else graph.leaf("", b - a) + a for a, b in ranges))
    )
    least, most = bounds(value)
    return value if low <= least and most <= high else _by_steps(value, low, high, unknown)


def _by_steps(value: Affine, low: int, high: int, make: Callable[[int, int, int], Known]) -> Known:
    """A new unknown for a value in this range, which keeps its stride."""
    (least, most), step = bounds(value), stride(value)
    first = max(low, least) + (value.constant - max(low, least)) % step
    return first + make(0, (min(high, most) - first) // step, value.taint) * step


def range_of(value: Word, depth: int) -> tuple[int, int]:
    """Unlike `resolve`, it leaves the data as it is, so no loop then takes it for an index."""

    @cache
    def known(word: Word, depth: int) -> Known:
        if not isinstance(word, Data):
            return word
        if word.known is not None:
            return word.known
        if word.function is None or not depth:
            return unknown(0, word.high, SECRET)
        low, high = bounds(word.function.run(*(known(each, depth - 1) for each in word.arguments)))
        return unknown(max(low, 0), min(high, word.high), SECRET)

    return bounds(known(value, depth))


def within(low: int, high: int) -> Data:
    """Public data, of which only a range is known."""
    data = fresh(high, 0)
    data.known = _loaded(low, high, 0)
    return data


def _loaded(low: int, high: int, taint: int) -> Known:
    made = unknown(low, high, taint)
    for each in made.terms if isinstance(made, Affine) else ():
        each.has_data = True
    return made


def _is_worked_data(value: Affine) -> bool:
    """Long computations on public data bound nothing, and can stall the solver."""
    depth = max((each.depth for each in value.terms if each.has_data), default=0)
    if depth <= DEEPEST_DATA or value.taint or value.is_address:
        return False
    # Mixed with an index it may still say something of that, as in `i != 0 && a[i] == b[i]`.
    others = [each for each in unknowns_in([value]) if not (each.operands or each.has_data)]
    return not others or (depth > DEEPEST_MIX and not any(each.is_tally for each in others))


def bulk(low: int, high: int, taint: int) -> Known:
    """Declassified data, such as a sampler's stream, of which only ranges are followed."""
    made = _loaded(low, high, taint)
    for each in made.terms if isinstance(made, Affine) else ():
        each.is_bulk = True
    return made


def _without_bulk(value: Affine, most: int) -> Known:
    """Forgets how bulk data was computed, which only slows the solver. A sum of its bits is a
    count, and that is followed like any index."""
    if len(value.terms) >= MOST_TERMS and all(
        x.is_tally and k == 1 for x, k in value.terms.items()
    ):
        total = Unknown(*bounds(value), value.taint)
        total.is_tally = True
        return Affine.of({total: 1})
    terms = {each: weight for each, weight in value.terms.items() if each.is_bulk}
    bits = [each for each, weight in terms.items() if weight == each.high - each.low == 1]
    if len(terms) == len(value.terms) and not len(terms) == len(bits) > 1:
        return _by_steps(value, 0, most, bulk)
    found: Known = value
    for each in bits:
        each.counted = each.counted or Unknown(each.low, each.high, each.taint)
        each.counted.is_tally = True
        found += Affine.of({each.counted: 1, each: -1})
    return found


def forget_history(roots: Iterable[Word]) -> None:
    """Drop what lies too far back to be asked for, so that a long run stays small."""
    level = {root for root in roots if isinstance(root, Data)}
    seen = set(level)
    for _ in range(DEPTH):
        level = {
            each
            for data in level
            for each in data.arguments
            if isinstance(each, Data) and each not in seen
        }
        seen |= level
    for data in level:
        data.function, data.arguments = None, ()
