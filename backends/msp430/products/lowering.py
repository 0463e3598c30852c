"""Multi-precision arithmetic on the MSP430, with the 16 by 16 bit multiplier in its plain mode.

The first operand stays latched for a row. Interrupts are masked from a sum's first product to its
last, and on through a reduction that follows, since a handler cannot save the multiplier's state.
"""

from collections.abc import Sequence
from dataclasses import replace

from codegen.formula.integer.columns import Entry
from codegen.formula.integer.ir import Bits, Const, Flip, Mask, Program, Sum, Value
from codegen.formula.integer.plan import Plan
from codegen.formula.integer.strips import StripLowering
from codegen.machine.builder import Builder
from codegen.machine.ir import Value as Word
from codegen.target.operands import Mem, Operand, Symbol

from .. import primitives
from ..isa.multiplier import HIGH, MPY, OP2, PORT, RESHI, RESLO, port

_STEPPED_WORDS = 6
_MOST_ADDITIONS = 16
_GAP_WORDS = 8


def _multipliers(value: Sum) -> list[Value]:
    """The second factors of its products, or none if a few additions make its one word."""
    factors = [addend.factors[1] for addend in value.terms if len(addend.factors) == 2]
    by_additions = value.words(16) == 1 and all(
        isinstance(factor, Const) and factor.bits + factor.value.bit_count() <= _MOST_ADDITIONS
        for factor in factors
    )
    return [] if by_additions else factors


def _whole(value: Value) -> Value:
    """The value of which this is some words."""
    while isinstance(value, Bits) and value.start % 16 == 0:
        value = value.source
    return value


class Lowering(StripLowering):
    block_words = 9
    adds_to_memory = True
    _in_hand: Sum

    def __init__(
        self, program: Program, machine: Builder, parameters: Sequence[Mem], plan: Plan
    ) -> None:
        super().__init__(program, machine, parameters)
        self.strip_words = plan.block or 4
        self._latched: Word | None = None
        self._masked = False
        self._inverses: dict[Word, Word] = {}

    def sum(self, value: Sum) -> None:
        self._in_hand = value
        for factor in value.operands:
            if isinstance(_whole(factor), Flip):
                self.words(factor)
        self._sum_by_pointers(value)

    def _only_summed(self, value: Value) -> bool:
        return all(
            isinstance(user, Sum) or _whole(user) is not user and self._only_summed(user)
            for user in self.users[value]
        )

    def _sum_by_pointers(self, value: Sum) -> None:
        """Two long inputs behind one pointer are read through a pointer each, so that both step."""
        inputs = {
            addend.factors[0]: place
            for addend in value.terms
            if len(addend.factors) == 1 and (place := self.input_memory(addend.factors[0]))
        }
        if not (
            len(inputs) == len(value.terms) == 2
            and value.words(16) >= _STEPPED_WORDS
            and len({place.base for place in inputs.values()}) == 1
        ):
            return super().sum(value)
        bound, lower = dict(self.made), min(place.offset for place in inputs.values())
        for source, place in inputs.items():
            if place.offset > lower:
                assert isinstance(place.base, Word)
                moved = self.machine.emit("add", place.offset, place.base)
                place = replace(place, base=moved, offset=0, exact=False)
            for index in range(source.words(16)):
                self.made[source, index] = self.machine.memory(place.at(2 * index))
        super().sum(value)
        for key in [key for key in self.made if key[0] in inputs]:
            del self.made[key]
        self.made |= bound

    def products(self, products: list[tuple[Value, Value, int, int]]) -> None:
        if not _multipliers(self._in_hand):
            for x, y, column, sign in products:
                self.heap(sign)[column].append(
                    Entry.of(primitives.scaled(self.machine, self.word(x, 0), y.low), self.ones)
                )
            return
        if not self._masked:
            primitives.take_multiplier(self.machine)
            self._latched = None
        super().products(products)
        self._masked = self._scaling_follows()
        if not self._masked:
            primitives.release_multiplier(self.machine)

    def _scaling_follows(self) -> bool:
        """Whether the multiplier's next work is by constants, after sums of only a few words."""
        words = 0
        for value in self.program.values[self.program.values.index(self._in_hand) + 1 :]:
            if isinstance(value, Sum):
                if factors := _multipliers(value):
                    return words <= _GAP_WORDS and all(
                        isinstance(factor, Const) for factor in factors
                    )
                words += value.words(16)
        return False

    def latch(self, row: Word) -> None:
        if row is not self._latched:
            self.machine.store(port(MPY), row)
            self._latched = row

    def loaded(self, word: Word) -> Word:
        return self.machine.emit("mov", word)

    def multiply(self, row: Word, other: Word) -> tuple[Operand, Operand]:
        self.latch(row)
        self.machine.store(port(OP2), other)
        low, high = (self.machine.const(Symbol(PORT, at)) for at in (RESLO, RESHI))
        return Mem(low, alias=PORT), Mem(high, alias=HIGH)

    def cleared(self) -> Word:
        return self.machine.emit("clr")

    def add(self, left: Word, right: Operand, subtract: bool, carry: bool) -> Word:
        if subtract and carry and left.constant == 0 and right is left:
            return self.machine.emit("borrowmask")
        return self.machine.emit(("sub" if subtract else "add") + "c" * carry, right, left)

    def set_carry_if(self, mask: Word) -> None:
        self.carry_top_bit(mask)

    def carry_top_bit(self, word: Word) -> bool:
        self.machine.emit_all("cmp", self.machine.const(0x8000), word)
        return True

    def add_to(self, memory: Mem, word: Word, carry: bool) -> None:
        self.machine.emit_all("addc" if carry else "add", word, memory)

    def if_carry(self, word: Word) -> Word:
        return self.machine.emit("bic", self.machine.emit("borrowmask"), word)

    def as_word(self, operand: Operand) -> Word:
        return operand if isinstance(operand, Word) else self.machine.emit("mov", operand)

    def sign_of(self, word: Word) -> Word:
        self.machine.emit("rla", word)
        return self._carry_mask()

    def _carry_mask(self) -> Word:
        return self.machine.emit("inv", self.machine.emit("borrowmask"))

    def bitwise_and(self, left: Word, right: Word) -> Word:
        """By `bic`, which leaves the flags alone."""
        if isinstance(right.constant, int):
            return self.machine.emit("bic", self.machine.const(~right.constant), left)
        if isinstance(left.constant, int):
            return self.bitwise_and(right, left)
        return self.machine.emit("bic", self._inverses[right], left)

    def bitwise_xor(self, left: Word, right: Word) -> Word:
        return self.machine.emit("xor", right, left)

    def prepare(self, value: Value) -> None:
        """Shifts, signs and XORs change the flags, so they cannot wait for a carry chain."""
        if isinstance(value, Mask):
            condition = self.word(value.condition, 0)
            self._inverses[condition] = self.machine.emit("inv", condition)
        elif (
            isinstance(value, Bits)
            and value.start % 16
            and not (value.source.signed and value.start >= value.source.bits - 1)
        ):
            first, amount = divmod(value.start, 16)
            span = range(first, first + value.words(16) + 1)
            words = self._shift([self.word(value.source, index) for index in span], amount)
            for index, word in enumerate(words):
                self.define(value, index, word)
            if value.signed and amount >= 12:
                # The shift went left, and its last carry is a copy of the sign.
                self.made[value, len(words)] = self._carry_mask()
        elif (
            isinstance(value, Flip)
            and not self._only_summed(value)
            or isinstance(value, Bits)
            and value.source.signed
        ):
            self.words(value)

    def funnel(self, low: Word, high: Word, amount: int) -> Word:
        return self._shift([low, high], amount)[0]

    def _shift(self, words: list[Word], amount: int) -> list[Word]:
        """All but the last of the words that a right shift gives, by at most four passes."""
        zero, count = self.machine.const(0), len(words) - 1
        if 4 < amount < 12:
            padded = [zero, *words, zero]
            words = [self._straddle(*padded[k : k + 2]) for k in range(count + 2)]
            words, amount = (words[1:], amount - 8) if amount >= 8 else (words[:-1], amount + 8)
        for _ in range(amount if amount <= 4 else 16 - amount):
            words = self._right(words) if amount <= 4 else self._left(words)
        return words[:count] if amount <= 4 else words[1:]

    def _straddle(self, low: Word, high: Word) -> Word:
        """The high byte of one word, and the low byte of the next."""
        emit = self.machine.emit
        if high.constant == 0:
            return low if low.constant == 0 else emit("mov.b", emit("swpb", low))
        part = emit("mov.b", high)
        if low.constant != 0:
            part = emit("bis", emit("bic", 0xFF, low), part)
        return emit("swpb", part)

    def _left(self, words: list[Word]) -> list[Word]:
        first = next((k for k, word in enumerate(words) if word.constant != 0), len(words))
        return [
            word if k < first else self.machine.emit("rlc" if k > first else "rla", word)
            for k, word in enumerate(words)
        ]

    def _right(self, words: list[Word]) -> list[Word]:
        self.machine.emit_all("clrc")
        top = max((k for k, word in enumerate(words) if word.constant != 0), default=-1)
        shifted = [self.machine.emit("rrc", word) for word in reversed(words[: top + 1])]
        return [*reversed(shifted), *words[top + 1 :]]

    def load_bytes(self, memory: Mem, count: int) -> Word:
        return primitives.load_bytes(self.machine, memory, count)

    def store_bytes(self, memory: Mem, word: Word, count: int) -> None:
        primitives.store_bytes(self.machine, memory, count, word)
