"""The part of lowering a bounded-integer program that is the same on every core."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from codegen.flow.formula import Place
from codegen.machine.builder import Builder as MachineBuilder
from codegen.machine.ir import Value as Word
from codegen.target.operands import Mem

from .ir import Bits, Const, Flip, Input, Mask, Output, Program, Sum, Value


class Lowering(ABC):
    """Walks a program in normal form, and asks its subclass for the instructions.

    Words are machine values, lowest first. Those of a Sum are made in the program's order. Those
    of Bits, Mask and Flip are made at first use, so that they hold no register before it: their
    methods must leave the flags alone, unless `prepare` has made the words beforehand.
    """

    def __init__(
        self, program: Program, machine: MachineBuilder, parameters: Sequence[Mem]
    ) -> None:
        self.program, self.machine, self.parameters = program, machine, parameters
        self.word_bits = machine.target.word_bits
        self.word_bytes = machine.target.word_bytes
        self.users = program.users()
        self.made: dict[tuple[Value, int], Word] = {}
        self._stored: set[tuple[Output, int]] = set()

    @abstractmethod
    def sum(self, value: Sum) -> None:
        """Emit a sum, and call `define` with each of its words.

        The top word is reduced to `value.wrap` afterwards, so leave that alone.
        """

    @abstractmethod
    def funnel(self, low: Word, high: Word, amount: int) -> Word:
        """The word at bit `amount`, which is not 0, of the pair. Either may be the constant 0."""

    @abstractmethod
    def sign_of(self, word: Word) -> Word:
        """The top bit of a word, copied to all its bits."""

    @abstractmethod
    def bitwise_and(self, left: Word, right: Word) -> Word: ...

    @abstractmethod
    def bitwise_xor(self, left: Word, right: Word) -> Word: ...

    def load_bytes(self, memory: Mem, count: int) -> Word:
        """At most a word, of any alignment, zero-extended. An 8-bit core needs none."""
        raise NotImplementedError

    def store_bytes(self, memory: Mem, word: Word, count: int) -> None:
        raise NotImplementedError

    def prepare(self, value: Value) -> None:  # noqa: B027
        """Called in order for all but Sums and Outputs. It may `define` words, and change flags."""

    def run(self) -> None:
        note = ""
        for value in self.program.values:
            if value.note != note and isinstance(value, Sum | Output):
                note = value.note
                self.machine.note(note)
            if isinstance(value, Sum):
                self.sum(value)
            elif isinstance(value, Output):
                for index in range(-(-value.size // self.word_bytes)):
                    self._store(value, index)
            else:
                if isinstance(value, Input):
                    self._bind(value)
                self.prepare(value)

    def memory(self, place: Place, index: int = 0) -> Mem:
        return self.parameters[place.parameter].at(place.offset + index * self.word_bytes)

    def input_memory(self, value: Value) -> Mem | None:
        """Where whole words of an input still lie, if `value` is such words."""
        source, start, bits = value, 0, self.word_bits
        if (
            isinstance(value, Bits)
            and value.start % bits == 0 <= value.start
            and not (value.count or 0) % bits
        ):
            source, start = value.source, value.start // bits
        if (
            isinstance(source, Input)
            and source.aligned
            and not any(
                self.program.aliasing.overlap(output.place, output.size, source.place, source.size)
                for output, _ in self._stored
            )
        ):
            return self.memory(source.place, start)
        return None

    def _bind(self, value: Input) -> None:
        for index in range(value.words(self.word_bits)):
            memory = self.memory(value.place, index)
            if value.aligned or self.word_bytes == 1:
                self.made[value, index] = self.machine.memory(memory)
            else:
                count = min(self.word_bytes, value.size - index * self.word_bytes)
                self.made[value, index] = self.load_bytes(memory, count)

    def define(self, value: Value, index: int, word: Word, store: bool = False) -> None:
        """Give `value` a word. With `store`, any Output of `value` writes that word at once.

        That is always right, as an input that it overwrites is saved first; it is free if
        `streams(value)`.
        """
        self.made[value, index] = word
        if store and self._spare_bits(value, index) == 0:
            for user in self.users[value]:
                if isinstance(user, Output):
                    self._store(user, index)

    def streams(self, value: Value) -> bool:
        """Whether `value` is an output, and no input that is still needed may lie there."""
        outputs = [user for user in self.users[value] if isinstance(user, Output)]
        later = self.program.values[self.program.values.index(value) :]
        pending = [operand for user in later for operand in user.operands]
        inputs = set()
        while pending:
            operand = pending.pop()
            if isinstance(operand, Input):
                inputs.add(operand)
            elif not isinstance(operand, Sum):
                pending += operand.operands
        overlap = self.program.aliasing.overlap
        return bool(outputs) and not any(
            overlap(output.place, output.size, source.place, source.size)
            for output in outputs
            for source in inputs
        )

    def _store(self, output: Output, index: int) -> None:
        if (output, index) in self._stored:
            return
        self._stored.add((output, index))
        memory, word = self.memory(output.place, index), self.word(output.source, index)
        if output.aligned or self.word_bytes == 1:
            self.machine.store(memory, word)
        else:
            count = min(self.word_bytes, output.size - index * self.word_bytes)
            self.store_bytes(memory, word, count)

    def words(self, value: Value, count: int | None = None) -> list[Word]:
        """All the words of a value, or `count` of them, extended by zeros or by its sign."""
        count = value.words(self.word_bits) if count is None else count
        return [self.word(value, index) for index in range(count)]

    def word(self, value: Value, index: int) -> Word:
        """One word of a value. Beyond either end it is the constant 0, or the value's sign."""
        count = value.words(self.word_bits)
        if isinstance(value, Const) and index >= 0:
            return self.machine.const(value.value >> index * self.word_bits)
        if index < 0 or index >= count and not value.signed:
            return self.machine.const(0)
        if index >= count:
            if isinstance(value, Bits) and value.source.bits % self.word_bits == 1:
                return self.word(value.source, value.source.words(self.word_bits))
            top = self.word(value, count - 1)
            if value.bits % self.word_bits == 1:  # the top word holds nothing but the sign
                return top
            if (value, count) not in self.made:
                self.made[value, count] = self.sign_of(top)
            return self.made[value, count]
        if (value, index) not in self.made:
            self.made[value, index] = self._derive(value, index)
        spare = self._spare_bits(value, index)
        if spare and (value, ~index) not in self.made:
            ones = self.machine.const((1 << self.word_bits - spare) - 1)
            self.made[value, ~index] = self._and(self.made[value, index], ones)
        return self.made[value, ~index if spare else index]

    def _spare_bits(self, value: Value, index: int) -> int:
        """How many top bits of a word, as it is made, lie beyond the value's modulus."""
        count = value.wrap if isinstance(value, Sum) else None
        if isinstance(value, Bits | Flip):
            count = value.count
        if count is None or self._flips_ones(value):
            return 0
        return max((index + 1) * self.word_bits - count, 0)

    @staticmethod
    def _flips_ones(value: Value) -> bool:
        """Whether this is a complement that one XOR a word gives exactly."""
        return (
            isinstance(value, Flip)
            and isinstance(value.condition, Const)
            and not value.source.signed
            and value.source.bits <= (value.count or 0)
        )

    def _and(self, left: Word, right: Word) -> Word:
        for one, other in ((left, right), (right, left)):
            if one.constant == 0:
                return one
            if one is self.machine.const(-1):
                return other
        return self.bitwise_and(left, right)

    def _derive(self, value: Value, index: int) -> Word:
        if isinstance(value, Mask):
            return self._and(self.word(value.source, index), self.word(value.condition, 0))
        if isinstance(value, Flip):
            condition = self.word(value.condition, 0)
            if self._flips_ones(value):
                ones = (1 << (value.count or 0)) - 1
                condition = self.machine.const(ones >> index * self.word_bits)
            return self.bitwise_xor(self.word(value.source, index), condition)
        assert isinstance(value, Bits), f"word {index} of {type(value).__name__} was never defined"
        source = value.source
        if source.signed and value.start >= source.bits - 1:
            return self.word(source, source.words(self.word_bits))
        first, amount = divmod(value.start + index * self.word_bits, self.word_bits)
        low = self.word(source, first)
        if amount == 0:
            return low
        kept = self.word_bits - self._spare_bits(value, index)
        needs_high = amount + kept > self.word_bits
        high = self.word(source, first + 1) if needs_high else self.machine.const(0)
        return self.funnel(low, high, amount)
