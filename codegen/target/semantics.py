"""What an instruction's semantics may do, written once for every kind of value.

A value stands for a mathematical integer, and supports `+ - * & | ^` with values and Python
integers, and `<< >>` by Python integers. Registers, flags and memory hold non-negative values.
Semantics never branch on a value, use no negative constant, and keep only bits below 2^64. So
they run unchanged on integers, on NumPy arrays of uint64, and on symbolic terms.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from .operands import Label, Symbol

Value = Any


class Cpu(ABC):
    """The state that semantics read and write. A subclass chooses what a value is."""

    pc_bytes = 2
    """The size of a return address on the stack, where it differs between parts."""

    @abstractmethod
    def register(self, number: int) -> Value: ...

    @abstractmethod
    def set_register(self, number: int, value: Value) -> None: ...

    @abstractmethod
    def flag(self, name: str) -> Value: ...

    @abstractmethod
    def set_flag(self, name: str, value: Value) -> None: ...

    @abstractmethod
    def load(self, address: Value, size: int, alignment: int = 1, space: str = "data") -> Value:
        """Little-endian bytes. `space` is "flash" where that has addresses of its own."""

    @abstractmethod
    def store(self, address: Value, size: int, value: Value, alignment: int = 1) -> None: ...

    @abstractmethod
    def is_zero(self, value: Value) -> Value:
        """1 if the value is 0, and else 0."""

    @abstractmethod
    def symbol(self, symbol: Symbol | Label) -> Value:
        """The whole address that a name stands for, its offset included."""

    @abstractmethod
    def next_address(self) -> Value:
        """The address of the following instruction, in bytes."""

    @abstractmethod
    def jump(self, address: Value, condition: Value = 1) -> None:
        """Go on at an address in bytes, if the condition is 1."""

    @abstractmethod
    def skip(self, condition: Value) -> None:
        """Pass over the next instruction, if the condition is 1."""

    def require(self, condition: Value, what: str) -> None:  # noqa: B027
        """The core faults, or leaves the model, unless the condition is 1."""

    def pack_flags(self, names: Sequence[str]) -> Value:
        """A status word. `names` gives the flag of each bit, lowest first, or an empty string."""
        return sum(self.flag(name) << bit for bit, name in enumerate(names) if name)

    def unpack_flags(self, names: Sequence[str], word: Value) -> None:
        for bit, name in enumerate(names):
            if name:
                self.set_flag(name, word >> bit & 1)


def ones(bits: int) -> int:
    return (1 << bits) - 1


def field(value: Value, low: int, bits: int) -> Value:
    return (value >> low) & ones(bits)


def signed(value: Value, bits: int) -> Value:
    """A word read as two's complement."""
    return value - ((value >> (bits - 1)) << bits)


def choose(condition: Value, yes: Value, no: Value) -> Value:
    return condition * yes + (1 - condition) * no


def add_with_carry(a: Value, b: Value, carry: Value, bits: int) -> tuple[Value, Value, Value]:
    """The sum's word, its carry, and whether it overflows as a signed number."""
    total = a + b + carry
    result = total & ones(bits)
    return result, total >> bits, ((a ^ result) & (b ^ result)) >> (bits - 1)


def rotate_right(value: Value, amount: int, bits: int) -> Value:
    return (value >> amount) + ((value & ones(amount)) << (bits - amount))


def shift_right_signed(value: Value, amount: int, bits: int) -> Value:
    return (value >> amount) + (value >> (bits - 1)) * (ones(bits) - ones(bits - amount))


def symbol_part(cpu: Cpu, symbol: Symbol | Label) -> Value:
    """The bits of an address that an operand asks for; `-lo8` is of its negation."""
    address = cpu.symbol(symbol)
    part = symbol.part if isinstance(symbol, Symbol) else ""
    if part.startswith("-"):
        address, part = (1 << 32) - address, part[1:]
    places = {"lo8": (0, 8), "hi8": (8, 8), "hh8": (16, 8), "lower16": (0, 16), "upper16": (16, 16)}
    return field(address, *places[part]) if part else address
