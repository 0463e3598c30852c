"""Shifts, masks and byte access for multi-precision arithmetic. None changes the flags."""

from dataclasses import replace

from codegen.formula.integer.lowering import Lowering
from codegen.machine.ir import Value as Word
from codegen.target.operands import Mem, Shifted

from ..isa.encodings import is_modified_immediate

_SUFFIXES = {1: "b", 2: "h", 3: "h", 4: ""}


class BitOperations(Lowering):
    def funnel(self, low: Word, high: Word, amount: int) -> Word:
        emit = self.machine.emit
        if low.constant == 0:
            return low if high.constant == 0 else emit("lsl", high, 32 - amount)
        part = emit("lsr", low, amount)
        return part if high.constant == 0 else emit("orr", part, Shifted(high, "lsl", 32 - amount))

    def sign_of(self, word: Word) -> Word:
        return self.machine.emit("asr", word, 31)

    def bitwise_and(self, left: Word, right: Word) -> Word:
        if left.constant is not None:
            left, right = right, left
        if isinstance(number := right.constant, int) and not is_modified_immediate(number):
            if is_modified_immediate(~number):
                return self.machine.emit("bic", left, self.machine.const(~number))
            if not number & number + 1:
                return self.machine.emit("ubfx", left, 0, number.bit_length())
        return self.machine.emit("and", left, right)

    def bitwise_xor(self, left: Word, right: Word) -> Word:
        if right is self.machine.const(-1):
            return self.machine.emit("mvn", left)
        return self.machine.emit("eor", left, right)

    def load_bytes(self, memory: Mem, count: int) -> Word:
        """A single transfer takes any alignment, and one that is not exact is never merged."""
        memory = replace(memory, exact=False)
        word = self.machine.emit(f"ldr{_SUFFIXES[count]}", memory)
        if count != 3:
            return word
        top = self.machine.emit("ldrb", memory.at(2))
        return self.machine.emit("orr", word, Shifted(top, "lsl", 16))

    def store_bytes(self, memory: Mem, word: Word, count: int) -> None:
        memory = replace(memory, exact=False)
        self.machine.emit_all(f"str{_SUFFIXES[count]}", word, memory)
        if count == 3:
            self.machine.emit_all("strb", self.machine.emit("lsr", word, 16), memory.at(2))
