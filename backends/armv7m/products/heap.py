"""Adds up columns of words and products.

`umaal` takes a product and two words of a column, and gives back one word there and one in the
next column. It leaves the flags alone, and never overflows.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from .graph import BITS, ONES, Graph, Step, Word


@dataclass(frozen=True)
class Product:
    column: int
    x: Word
    y: Word


def strips(rows: Sequence[Word], kept: Sequence[Word], column: int, block: int) -> list[Product]:
    """A product in the order that keeps `block` words of one factor in registers at a time."""
    return [
        Product(column + i + j, x, kept[j])
        for group in _groups(len(kept), block)
        for i, x in enumerate(rows)
        for j in group
    ]


def _groups(count: int, block: int) -> list[range]:
    parts = -(-count // block)
    edges = [-(-count * part // parts) for part in range(parts + 1)]
    return [range(start, end) for start, end in zip(edges, edges[1:], strict=False)]


class Heap:
    """A sum modulo 2^(32 size)."""

    def __init__(self, graph: Graph, size: int) -> None:
        self.graph, self.size = graph, size
        self.added: list[list[Word]] = [[] for _ in range(size)]
        self.taken: list[list[Word]] = [[] for _ in range(size)]
        self.products: list[Product] = []
        self.constant = 0
        self._uses: Counter[Word] = Counter()

    def add(self, words: Sequence[Word], column: int, sign: int = 1) -> None:
        for at, word in zip(range(column, self.size), words, strict=False):
            if word.constant is not None:
                self.constant += sign * word.constant << BITS * at
            else:
                (self.added if sign > 0 else self.taken)[at].append(word)

    def multiply(self, products: Sequence[Product]) -> None:
        for product in products:
            if product.y.constant == 1:
                self.add([product.x], product.column)
            elif product.x.constant == 1:
                self.add([product.y], product.column)
            elif product.column < self.size and product.x.high and product.y.high:
                self.products.append(product)

    def square(self, words: Sequence[Word], column: int, block: int) -> None:
        """Each word times itself and twice all below it; the doubling's carry becomes a mask."""
        graph, doubled = self.graph, list[Word]()
        for low, high in zip(words, words[1:], strict=False):
            doubled.append(
                graph.later(
                    "adcs" if doubled else "adds", low, low, after=doubled[-1] if doubled else None
                )
            )
            carried = graph.bitwise("and", high, graph.shifted(low, "asr", BITS - 1))
            self.add([carried], column + 2 * len(doubled))
        self.multiply(
            [
                Product(column + i + j, words[i], words[i] if i == j else doubled[j])
                for group in _groups(len(words), block)
                for i in range(group.start, len(words))
                for j in group
                if j <= i
            ]
        )

    def total(self, fresh: int, depth: int = 0) -> list[Word]:
        """The sum's words. `fresh` bounds the `umull`s that save a zero but hold more registers.

        With a `depth`, products with 1 leave that many words in a column, besides a constant.
        """
        self._uses = Counter(word for column in (*self.added, *self.taken) for word in column)
        self._uses.update(word for product in self.products for word in (product.x, product.y))
        self._multiply_out(fresh)
        if depth:
            self._compress(depth)
        carry_in = self._spread_constant()
        if not depth:
            self._compress(2)
        words = self._chain(
            [column.pop(0) if column else self.graph.zero for column in self.added],
            self.added,
            "add",
            carry_in > 0,
        )
        while any(self.added):
            words = self._chain(words, self.added, "add", False)
        borrow_in = carry_in < 0
        while any(self.taken):
            words, borrow_in = self._chain(words, self.taken, "sub", borrow_in), False
        return words

    def _multiply_out(self, fresh: int) -> None:
        graph, left = self.graph, [0] * (self.size + 1)
        for product in self.products:
            left[product.column] += 1
        for product in self.products:
            at, x, y = product.column, product.x, product.y
            column, most = self.added[at], x.high * y.high
            # Unless the column gains this many words, its products will be short of addends.
            short = 1 + left[at] - left[at - 1] - len(column)
            left[at] -= 1
            self._uses.subtract((x, y))
            narrow = at == self.size - 1 or most + sum(word.high for word in column[-1:]) <= ONES
            if narrow and (len(column) < 2 or at < self.size - 1):
                addends = [column.pop()] if column else []
                most += sum(word.high for word in addends)
                column.append(graph.emit("mla" if addends else "mul", x, y, *addends, high=most))
                continue
            if not column or len(column) == 1 and short >= 2 and fresh > 0:
                fresh -= len(column)
                self._long(at, "umull", (x, y), most)
            else:
                addends = [self._spare(column), self._spare(column) if column else graph.zero]
                self._long(at, "umaal", (*addends, x, y), most + sum(w.high for w in addends))

    def _spare(self, column: list[Word]) -> Word:
        """Takes the newest word that can be overwritten with no copy, or else the newest."""
        word = next((word for word in reversed(column) if self._uses[word] <= 1), column[-1])
        del column[len(column) - 1 - column[::-1].index(word)]
        self._uses[word] -= 1
        return word

    def _long(self, at: int, name: str, operands: tuple[Word, ...], most: int) -> None:
        results = (Word(min(most, ONES)), Word(most >> BITS))
        self.graph.add(Step(name, operands, results, tied=len(operands) - 2))
        self.added[at].append(results[0])
        if at + 1 < self.size and results[1].high:
            self.added[at + 1].append(results[1])

    def _spread_constant(self) -> int:
        """Puts the constant in the columns, but for a 1 or -1 that can enter as a carry."""

        def nonzero(number: int) -> int:
            return sum(number >> BITS * at & ONES != 0 for at in range(self.size))

        constant, carry_in = self.constant, 0
        for step, is_chained in ((-1, bool(self.taken[0])), (1, len(self.added[0]) == 2)):
            if is_chained and not carry_in and nonzero(constant - step) < nonzero(constant):
                constant, carry_in = constant - step, step
        top = BITS * (self.size - 1)
        below = constant % (1 << top)
        # In a subtraction, a row with few words can share the borrows of the others.
        if below and nonzero((1 << top) - below) < nonzero(below):
            self._constant_row((1 << top) - below, self.taken)
            constant += (1 << top) - below
        self._constant_row(constant, self.added)
        return carry_in

    def _constant_row(self, number: int, columns: list[list[Word]]) -> None:
        for at, column in enumerate(columns):
            if number >> BITS * at & ONES:
                column.append(self.graph.constant(number >> BITS * at))

    def _compress(self, depth: int) -> None:
        """Brings each column down to so many words, by products with 1."""
        for at, column in enumerate(self.added[:-1]):
            while len(column) > depth:
                words = (self._spare(column), self._spare(column), column.pop())
                self._uses[words[-1]] -= 1
                self._long(
                    at, "umaal", (*words, self.graph.constant(1)), sum(word.high for word in words)
                )

    def _chain(
        self, words: list[Word], columns: list[list[Word]], verb: str, carry_in: bool
    ) -> list[Word]:
        """Adds or subtracts one word of each column."""
        graph, results, carrying = self.graph, [], carry_in
        if carry_in:
            some = next(
                (word for word in (words[0], *columns[0][-1:]) if word.constant is None), graph.zero
            )
            graph.add(Step("cmp" if verb == "add" else "cmn", (some, 0)))
        for left, column in zip(words, columns, strict=True):
            right = column.pop() if column else graph.zero
            if right.constant == 0 and not carrying:
                results.append(left)
            elif verb == "add":
                most = left.high + right.high + carrying
                if graph.is_free(left) and not graph.is_free(right):
                    left, right = right, left
                name, last = graph.flexible("adcs" if carrying else "adds", right)
                results.append(graph.emit(name, left, last, high=most))
                carrying = most > ONES
            else:
                results.append(self._difference(left, right, carrying))
                carrying = True
        return results

    def _difference(self, left: Word, right: Word, borrowing: bool) -> Word:
        graph = self.graph
        if borrowing and left.constant == 0 and right.constant == 0:
            return graph.emit("borrowmask")
        if not borrowing and graph.is_free(left) and not graph.is_free(right):
            return graph.emit("rsbs", right, graph.flexible("rsbs", left)[1])
        name, last = graph.flexible("sbcs" if borrowing else "subs", right)
        return graph.emit(name, left, last)
