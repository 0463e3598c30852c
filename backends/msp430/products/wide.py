"""Products on MPY32, by operand scanning over limbs of two words.

A strip of two limbs stays in registers, and each limb of the other factor is latched for a row.
One pointer steps through the four words of each result, and that takes as long as they do to come.
The accumulating modes would be slower, since no operand may be written until a result is whole.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from codegen.formula.integer.columns import Columns, Entry, Window
from codegen.formula.integer.ir import Const, Value
from codegen.formula.integer.strips import Factor
from codegen.machine.ir import Value as Word
from codegen.target.operands import Mem, Operand, Symbol

from ..isa.multiplier import MPY, MPY32H, MPY32L, OP2, OP2H, OP2L, PORT, RES0, WIDE_RESULTS, port
from .lowering import Lowering

_LIMB = 2
_STRIP = 2 * _LIMB
Limb = Sequence[Factor]


def _cut(words: range, size: int) -> list[range]:
    return [words[at : at + size] for at in range(0, len(words), size)]


class WideLowering(Lowering):
    _pointer: Word | None = None
    _words_read = 0
    _latched_limb: Sequence[Word] = ()

    def product(self, x: Value, y: Value, column: int, sign: int) -> None:
        short, long = sorted((y, x), key=lambda factor: (factor.words(16), self.age(factor)))
        if short.words(16) < _LIMB or (x is y and x.words(16) == _LIMB + 1):
            return super().product(x, y, column, sign)
        # A short factor is one strip. Otherwise the newer one may still be in registers.
        holds_short = short.words(16) <= _STRIP < long.words(16) or isinstance(long, Const)
        rows, held = (long, short) if holds_short else (short, long)
        self._pointer, self._latched, self._latched_limb = None, None, ()
        for strip in _cut(range(held.words(16)), _STRIP):
            self._wide_strip(rows, held, strip, column, self.heap(sign))

    def _limb(self, value: Value, words: range) -> Limb:
        return [self._factor(value, index) for index in words]

    def _wide_strip(self, x: Value, y: Value, strip: range, offset: int, heap: Columns) -> None:
        first = strip.start if x is y else 0
        rows = _cut(range(first, min(x.words(16), self.count - offset - strip.start)), _LIMB)
        if not rows:
            return
        window, parks = Window(offset + strip.start + first), self.count > self.block_words
        is_last_strip = strip.stop == y.words(16)
        held = [] if x is y else self._held(y, strip, len(rows))
        if x is not y:  # the empty window takes what no row will
            spare = range(window.start, min(window.start + len(strip), self.count))
            taken = {at: heap[at].pop() for at in spare if len(heap[at]) > 1}
            self.chain(window, taken, self.count)
        for row in rows:
            factor, others = self._limb(x, row), held
            if x is y and row.start < strip.stop:
                self._add_doubling_carry(window, x, row, offset)
                others = [*held, factor]
            ends = is_last_strip and row is rows[-1]
            self._row(window, heap, factor, others, parks and not ends)
            if x is y and row.start < strip.stop and not ends:
                held = [*held, self._doubled_limb(x, row)]
        while window.words:
            self._retire(window, heap, parks and not is_last_strip)
        if is_last_strip:
            self._deferred = []
        self._run_deferred()

    def _held(self, y: Value, strip: range, rows: int) -> list[Limb]:
        limbs = [self._limb(y, words) for words in _cut(strip, _LIMB)]
        if rows < 2 or len(limbs) < 2 or not self.input_memory(y):
            return limbs
        return [[Factor.of(self.loaded(word.make()), word.most) for word in limb] for limb in limbs]

    def _doubled_limb(self, x: Value, words: range) -> Limb:
        """These words of 2x."""
        below, *own = (self.word(x, index) for index in range(words.start - 1, words.stop))
        if words.start:
            self.carry_top_bit(below)
        return [
            Factor.of(self.machine.emit("rlc" if index else "rla", word), self.ones)
            for index, word in zip(words, own, strict=True)
        ]

    def _add_doubling_carry(self, window: Window, x: Value, row: range, offset: int) -> None:
        """The bit that doubling pushes out of the limbs below, times this limb."""
        if row.start:
            self.carry_top_bit(self.word(x, row.start - 1))
            unless = self.machine.emit("borrowmask")
            entries = {
                offset + row.start + index: Entry(
                    partial(self.machine.emit, "bic", unless, self.word(x, index)),
                    self.most(x, index),
                )
                for index in row
            }
            self.chain(window, entries, self.count)

    def _row(
        self, window: Window, heap: Columns, factor: Limb, others: Sequence[Limb], parks: bool
    ) -> None:
        """The words that the first product finishes join the heap's, in the second one's chain."""
        column = window.start
        finished = range(column, min(column + _LIMB, self.count))
        # A strip of one limb is latched once, and the rows stream past it.
        first = (factor, others[0]) if len(others) > 1 else (others[0], factor)
        self.chain(window, self._start(*first, column), self.count)
        entries = {at: heap[at].pop() for at in finished if heap[at]}
        if not entries:
            self._retire_below(column + _LIMB, window, heap, parks)
        if len(others) > 1:
            entries |= self._start(factor, others[1], column + _LIMB)
        self.chain(window, entries, self.count, in_place=finished if parks else ())
        self._retire_below(column + _LIMB, window, heap, parks)

    def _retire_below(self, end: int, window: Window, heap: Columns, parks: bool) -> None:
        while window.start < end:
            self._retire(window, heap, parks)
        if not parks:
            self._deferred = []
        self._run_deferred()

    def _start(self, first: Limb, second: Limb, column: int) -> dict[int, Entry]:
        """Starts a product, and gives its words. They must be read in order. It changes flags."""
        most = _most(first) * _most(second)
        if not most or column >= self.count:
            return {}
        if (words := [word.make() for word in first]) != self._latched_limb:
            self._write((MPY32L, MPY32H) if len(words) > 1 else (MPY,), words)
            self._latched_limb = words
        self._write((OP2L, OP2H) if len(second) > 1 else (OP2,), [word.make() for word in second])
        if self._pointer is None:
            self._pointer = self.machine.emit("mov", Symbol(PORT, RES0))
        else:
            self._pointer = self.machine.emit("sub", 2 * self._words_read, self._pointer)
        self._words_read = 0
        return {
            column + index: Entry(partial(self._result, index), most >> 16 * index & self.ones)
            for index in range(-(-most.bit_length() // 16))
        }

    def _write(self, ports: Sequence[int], words: Sequence[Word]) -> None:
        for offset, word in zip(ports, words, strict=True):
            self.machine.store(port(offset), word)

    def _result(self, index: int) -> Mem:
        assert self._pointer is not None and index == self._words_read
        return replace(Mem(self._pointer, alias=WIDE_RESULTS[index]), step=2)

    def _reading(self, name: str, result: Mem, *target: Word) -> Word:
        word, self._pointer = self.machine.emit_all(name, result, *target)
        self._words_read += 1
        return word

    def add(self, left: Word, right: Operand, subtract: bool, carry: bool) -> Word:
        if isinstance(right, Mem) and right.alias in WIDE_RESULTS:
            return self._reading("addc" if carry else "add", right, left)
        return super().add(left, right, subtract, carry)

    def as_word(self, operand: Operand) -> Word:
        if isinstance(operand, Mem) and operand.alias in WIDE_RESULTS:
            return self._reading("mov", operand)
        return super().as_word(operand)


def _most(limb: Limb) -> int:
    return sum(word.most << 16 * index for index, word in enumerate(limb))
