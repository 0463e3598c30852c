"""Operand scanning for a multiplier that gives both words of a product.

In a row, the even products lie side by side and form one carry chain, and the odd ones another.
"""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial

from codegen.isa.operands import Operand
from codegen.machine.ir import Value as Word

from .columns import ColumnLowering, Columns, Entry, Window, widths
from .ir import Const, Value


class StripLowering(ColumnLowering):
    strip_words: int
    """The words of one factor that stay in registers."""
    _chores: list[Callable[[], None]]
    _in_hand: tuple[object, Operand] | None = None

    @abstractmethod
    def multiply(self, row: Word, other: Word) -> tuple[Operand, Operand]:
        """The low and the high word, good until the next product. The flags are left alone."""

    @abstractmethod
    def cleared(self) -> Word:
        """A zero in a register of its own, made here."""

    def products(self, products: list[tuple[Value, Value, int, int]]) -> None:
        self._chores = []
        for x, y, column, sign in products:
            short, long = sorted((y, x), key=lambda factor: factor.words(self.word_bits))
            length = long.words(self.word_bits)
            if x is y:
                self._diagonal(x, column, self.heap(sign))
            # With few rows nothing is gained by holding the other factor, so the strip is wider.
            few = short.words(self.word_bits) <= 2 or isinstance(short, Const)
            for strip in widths(length, self.block_words if few else self.strip_words):
                self._strip(short, long, strip, column, self.heap(sign, int(x is y)))

    def _diagonal(self, x: Value, column: int, columns: Columns) -> None:
        for index in range(x.words(self.word_bits)):
            most = self.most(x, index) ** 2
            key = object()
            for half, limit in enumerate((min(most, self.ones), most >> self.word_bits)):
                if limit:
                    make = partial(self._half, key, (x, index), (x, index), half)
                    columns[column + 2 * index + half].insert(0, Entry(make, limit))

    def _half(self, key: object, x: tuple[Value, int], y: tuple[Value, int], half: int) -> Operand:
        """A word of a product, which is made unless the multiplier still holds it."""
        if half and self._in_hand and self._in_hand[0] is key:
            return self._in_hand[1]
        halves = self.multiply(self.word(*x), self.word(*y))
        self._in_hand = key, halves[1]
        if self._chores:
            self._chores.pop(0)()  # a multiplier needs a moment, and a chore fills it
        return halves[half]

    def _strip(self, x: Value, y: Value, strip: range, offset: int, columns: Columns) -> None:
        first = strip.start + 1 if x is y else 0
        rows = range(first, min(x.words(self.word_bits), self.count - offset - strip.start))
        window = Window(offset + strip.start + first)
        if not rows:
            return
        covered = range(window.start, min(window.start + len(strip), self.count))
        self.chain(window, {column: columns[column].pop() for column in covered
                            if len(columns[column]) > (column - window.start < len(rows))
                            and self._plain(columns[column][-1])}, self.count)
        for row in rows:
            chains: tuple[dict[int, Entry], dict[int, Entry]] = ({}, {})
            for index in strip:
                most = self.most(x, row) * self.most(y, index)
                if most and (x is not y or index < row):
                    key = object()
                    for half, limit in enumerate((most & self.ones, most >> self.word_bits)):
                        make = partial(self._half, key, (x, row), (y, index), half)
                        if limit or not half:
                            column = offset + row + index + half
                            chains[(index - strip.start) % 2][column] = Entry(make, limit)
            waiting = columns[window.start]
            if waiting and chains[1] and self._plain(waiting[-1]):
                chains[1][window.start] = waiting.pop()
            self._row(window, chains)
            self._chores += [partial(self.machine.evict, word)
                             for word in self.drop(window, columns, window.start + 1)]
        self._chores = []
        self.drop(window, columns, max(window.words, default=0) + 1)

    def _row(self, window: Window, chains: tuple[dict[int, Entry], dict[int, Entry]]) -> None:
        top = max(chains[0], default=0) + 1
        if len(chains[0]) > 2 and top - 1 in window.words and top not in window.words:
            self._chores.append(lambda: window.words.update({top: self.cleared()}))
        for chain in chains:
            self.chain(window, chain, self.count)
            self._chores = []

    def _plain(self, entry: Entry) -> bool:
        """Whether making it leaves the multiplier alone."""
        return not (isinstance(entry.make, partial) and entry.make.func == self._half)
