"""Operand scanning for a multiplier that gives both words of a product.

In a row, the even products lie side by side and form one carry chain, and the odd ones another.
A square takes each word times itself and times twice all below it.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from codegen.machine.ir import Value as Word
from codegen.target.operands import Mem, Operand

from .columns import ColumnLowering, Columns, Entry, Window, widths
from .ir import Const, Value


@dataclass(frozen=True)
class Factor:
    """One word of a factor, at most `most`."""

    make: Callable[[], Word]
    most: int

    @staticmethod
    def of(word: Word, most: int) -> "Factor":
        return Factor(lambda: word, most)


class StripLowering(ColumnLowering):
    strip_words: int
    """The words of one factor that stay in registers."""
    adds_to_memory = False
    """Whether `add_to` is there. Finished words then wait in the frame, and are added to there."""
    _deferred: list[Callable[[], None]]
    _loads: list[Callable[[], Word]]

    @abstractmethod
    def multiply(self, row: Word, other: Word) -> tuple[Operand, Operand]:
        """The low and the high word, good until the next product. The flags are left alone."""

    def latch(self, row: Word) -> None:
        """Prepare for products with `row`, if that can be done ahead of them."""

    def loaded(self, word: Word) -> Word:
        """The word in a register of its own, here and now. Needed with `adds_to_memory`."""
        raise NotImplementedError

    @abstractmethod
    def cleared(self) -> Word:
        """A zero in a register of its own, made here."""

    @abstractmethod
    def if_carry(self, word: Word) -> Word:
        """`word` if the carry flag is set, and else 0. The flag is left as it is."""

    def products(self, products: list[tuple[Value, Value, int, int]]) -> None:
        self._deferred, self._loads = [], []
        for x, y, column, sign in products:
            self.product(x, y, column, sign)

    def product(self, x: Value, y: Value, column: int, sign: int) -> None:
        short, long = sorted((y, x), key=lambda factor: factor.words(self.word_bits))
        if short.words(self.word_bits) == long.words(self.word_bits) and self.adds_to_memory:
            # The one that was made last may still be in registers, so it is the one to hold.
            short, long = sorted((short, long), key=self.age)
        # With few rows nothing is gained by holding the other factor, so the strip is wider.
        few = x is not y and (short.words(self.word_bits) <= 2 or isinstance(short, Const))
        width = self.block_words if few else self.strip_words
        parks = not few and self.count > self.block_words
        for strip in widths(long.words(self.word_bits), width):
            self._strip(short, long, strip, column, self.heap(sign), parks)

    def _factor(self, value: Value, index: int) -> Factor:
        return Factor(partial(self.word, value, index), self.most(value, index))

    def _doubled(self, x: Value, strip: range) -> tuple[dict[int, Factor], dict[int, Entry]]:
        """The strip's words of 2x, and each word where the doubling carries into it."""
        doubled, carried = {}, {}
        words = [self.word(x, index) for index in range(strip.start - 1, strip.stop)]
        if strip.start:
            self.add(words[0], words[0], subtract=False, carry=False)
        for index, word in zip(strip, words[1:], strict=True):
            if index:
                carried[index] = Entry.of(self.if_carry(word), self.most(x, index))
            if index + 1 < x.words(self.word_bits):
                twice = self.add(word, word, subtract=False, carry=index > 0)
                doubled[index] = Factor.of(twice, self.ones)
        return doubled, carried

    def _product(self, x: Factor, y: Factor, column: int) -> dict[int, Entry]:
        halves: list[Operand] = []

        def make(half: int) -> Operand:
            if not halves:
                halves.extend(self.multiply(x.make(), y.make()))
                if self._loads:
                    self._loads.pop(0)()
                elif self._deferred:
                    self._deferred.pop(0)()  # a multiplier needs a moment, which this fills
            return halves[half]

        most = x.most * y.most
        limits = (most & self.ones, most >> self.word_bits) if most else ()
        return {
            column + half: Entry(partial(make, half), limit)
            for half, limit in enumerate(limits)
            if limit or not half
        }

    def _strip(
        self, x: Value, y: Value, strip: range, offset: int, columns: Columns, parks: bool
    ) -> None:
        first = strip.start if x is y else 0
        rows = range(first, min(x.words(self.word_bits), self.count - offset - strip.start))
        window = Window(offset + strip.start + first)
        if not rows:
            return
        held, carried = (
            self._doubled(x, strip)
            if x is y
            else ({index: self._factor(y, index) for index in strip}, {})
        )
        if x is not y and parks and self.adds_to_memory and self.input_memory(y):
            held = self._in_registers(held)
        covered = range(window.start, min(window.start + len(strip) * (x is not y), self.count))
        self.chain(
            window,
            {
                column: columns[column].pop()
                for column in covered
                if len(columns[column]) > (column - window.start < len(rows))
            },
            self.count,
        )
        parking = parks and self.adds_to_memory
        for row in rows:
            chains: tuple[dict[int, Entry], dict[int, Entry]] = ({}, {})
            factor, column = self._factor(x, row), offset + strip.start + row
            for index in strip if x is not y else range(strip.start, min(row + 1, strip.stop)):
                other = factor if x is y and index == row else held[index]
                chains[(index - strip.start) % 2].update(
                    self._product(factor, other, offset + row + index)
                )
            if row in carried:
                self.chain(window, {offset + 2 * row: carried[row]}, self.count)
            self._even_chain(window, columns, chains[0], factor, column)
            if window.start < column:
                self._retire(window, columns, parks)
            waiting = columns[column]
            if waiting and parking and row != rows[-1] and row + 1 not in carried:
                self.chain(window, chains[1], self.count)
                continue  # the word that waits starts the next row, while a product is made
            if waiting and (chains[1] or x is y):
                chains[1][column] = waiting.pop()
            last = row == rows[-1] and strip.stop == y.words(self.word_bits)
            self.chain(window, chains[1], self.count, in_place=() if last else (column,))
            self._retire(window, columns, parks and not last)
        while window.words:
            self._retire(window, columns, parks and strip.stop < y.words(self.word_bits))
        if strip.stop < y.words(self.word_bits):
            self._run_deferred()
        self._deferred = []

    def _in_registers(self, held: dict[int, Factor]) -> dict[int, Factor]:
        """The same words in registers of their own. They are read in order, the last deferred."""
        words: dict[int, Word] = {}

        def load(index: int) -> Word:
            if index not in words:
                words[index] = self.loaded(held[index].make())
            return words[index]

        for index in list(held)[:2]:
            load(index)
        self._loads = [partial(load, index) for index in list(held)[2:]]
        return {index: Factor(partial(load, index), factor.most) for index, factor in held.items()}

    def _run_deferred(self) -> None:
        while self._deferred:
            self._deferred.pop(0)()

    def _even_chain(
        self,
        window: Window,
        columns: Columns,
        entries: dict[int, Entry],
        factor: Factor,
        column: int,
    ) -> None:
        """`column` is the row's first. A word of the window below it is added to the heap's."""
        if window.start < column:
            self.latch(factor.make())
            entries[window.start] = columns[window.start].pop()
            self._deferred.insert(0, lambda: None)  # that addition fills the first product's wait
        top = max(entries, default=0) + 1
        if len(entries) > 2 and top - 1 in window.words and top not in window.words:
            self._deferred.append(lambda: window.words.update({top: self.cleared()}))
        self.chain(window, entries, self.count, in_place=(column - 1,))
        self._deferred = []

    def _retire(self, window: Window, columns: Columns, parks: bool) -> None:
        """Moves the window's lowest word to the heap, and soon out of its register."""
        column, word, most = self.retire(window)
        if not most or column >= self.count:
            return
        if word in self.parked or not (parks and self.adds_to_memory):
            columns[column].append(Entry.of(word, most))
            self._deferred += [partial(self.machine.evict, word)] * (word not in self.parked)
            return
        slot, parked = Mem(self.machine.slot(self.word_bytes)), [word]

        def park() -> None:
            self.machine.store(slot, word)
            parked[0] = self.machine.memory(slot)
            self.parked[parked[0]] = slot

        columns[column].append(Entry(lambda: parked[0], most))
        self._deferred.append(park)
