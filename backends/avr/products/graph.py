"""Arithmetic on single bytes, with each carry as a value, so that chains can be interleaved.

Steps come in blocks, which keep their inner order. Whatever is known to be zero costs nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from codegen.flow.formula import Place

WINDOW = 8
"""Long chains are cut into blocks of this many bytes: three such fit in the registers."""
COMMUTATIVE = ("add", "and", "or", "eor")
KEEP_CARRY = ("and", "or", "eor", "swap", "copy", "mask", "store")


class Byte:
    """A value in [0, high]: a constant, a byte of an input at `place`, or a step's result."""

    __slots__ = ("constant", "flag", "high", "mate", "place")

    def __init__(
        self, high: int = 255, constant: int | None = None, place: Place | None = None
    ) -> None:
        self.high, self.constant, self.place = high, constant, place
        self.mate: Byte | None = None
        """Its neighbour in a number. Mates that share a pair of registers free it together."""
        self.flag: Flag | None = None
        """If the byte is 0 or `high`, and that is 1 or 255: the flag that says which."""


class Flag:
    """A carry or a borrow. `copy` is a byte that is odd if it is set, and else zero."""

    __slots__ = ("bit", "copy", "mask")

    def __init__(self, copy: Byte | None = None) -> None:
        self.copy = copy
        self.mask: Byte | None = None
        self.bit: Byte | None = None


@cache
def constant(number: int) -> Byte:
    return Byte(number, number)


ZERO, ONES = constant(0), constant(255)
SET = Flag(constant(1))


@dataclass(slots=True, eq=False)
class Step:
    """`name` is the mnemonic of the form that takes no carry."""

    name: str
    results: tuple[Byte, ...]
    operands: tuple[Byte, ...]
    carry_in: Flag | None = None
    carry_out: Flag | None = None
    place: Place | None = None
    note: str = ""
    opens: bool = False
    """It is the first of its block."""


@dataclass(eq=False)
class Block:
    """A `fixed` block needs most of the registers, and is never run ahead of its turn."""

    fixed: bool
    steps: list[Step] = field(default_factory=list)


class Graph:
    def __init__(self) -> None:
        self.blocks = [Block(False)]
        self.note = ""
        self.signs: dict[Byte, Flag] = {}
        """Top bytes whose sign has been in the carry."""

    def cut(self, fixed: bool = False) -> None:
        self.blocks.append(Block(fixed))

    def cut_at(self, index: int, length: int) -> None:
        """Start a block at each window of a run of bytes, but leave no short tail."""
        if index % WINDOW == 0 and (index == 0 or length - index > 2):
            self.cut()

    def step(
        self,
        name: str,
        operands: tuple[Byte, ...],
        high: int = 255,
        carry_in: Flag | None = None,
        carry_out: Flag | None = None,
    ) -> Byte:
        result = Byte(min(high, 255))
        self.blocks[-1].steps.append(
            Step(name, (result,), operands, carry_in, carry_out, note=self.note)
        )
        return result

    def store(self, byte: Byte, place: Place) -> None:
        self.blocks[-1].steps.append(Step("store", (), (byte,), place=place, note=self.note))

    def mask(self, flag: Flag | None) -> Byte:
        """0xff if the flag is set, else 0. That of a fresh carry is taken as soon as it is made."""
        if flag is None or flag is SET:
            return ZERO if flag is None else ONES
        if flag.mask is None:
            flag.mask = Byte() if flag.copy is None else self.step("neg", (flag.copy,))
            flag.mask.flag = flag
        return flag.mask

    def bit(self, flag: Flag | None) -> Byte:
        if flag is None or flag is SET:
            return ZERO if flag is None else constant(1)
        if flag.bit is None:
            flag.bit = (
                self.step("add", (ZERO, ZERO), 1, flag)
                if flag.copy is None
                else self.step("neg", (flag.copy,), 1)
            )
            flag.bit.flag = flag
        return flag.bit

    def flag_of(self, byte: Byte, is_mask: bool) -> Flag | None:
        """The flag of a byte that is known to be a mask, or else a single bit."""
        if byte.constant is not None:
            return SET if byte.constant else None
        if byte.flag is None:
            byte.flag = Flag(byte)
            byte.flag.mask, byte.flag.bit = (byte, None) if is_mask else (None, byte)
        return byte.flag

    def add(self, x: Byte, y: Byte, carry: Flag | None) -> tuple[Byte, Flag | None]:
        if carry is None:
            if x is ZERO or y is ZERO:
                return (y if x is ZERO else x), None
            if y.flag and y.flag.bit is y:
                y, carry = ZERO, y.flag
            elif x.flag and x.flag.bit is x:
                x, carry = ZERO, x.flag
        if x.constant is not None and y.constant is not None:
            total = x.constant + y.constant + (carry is SET)
            if carry is None or carry is SET:
                return constant(total & 255), SET if total > 255 else None
            if total == 0:
                return self.bit(carry), None
        high = x.high + y.high + (carry is not None)
        out = Flag() if high > 255 else None
        return self.step("add", (x, y), high, carry, out), out

    def subtract(self, x: Byte, y: Byte, borrow: Flag | None) -> tuple[Byte, Flag | None]:
        if borrow is None:
            if y is ZERO:
                return x, None
            if y.flag and y.flag.bit is y:
                y, borrow = ZERO, y.flag
        if x.constant is not None and y.constant is not None:
            total = x.constant - y.constant - (borrow is SET)
            if borrow is None or borrow is SET:
                return constant(total & 255), SET if total < 0 else None
            if total == 0:
                return self.mask(borrow), borrow
        out = Flag()
        return self.step("sub", (x, y), 255, borrow, out), out

    def multiply(self, x: Byte, y: Byte) -> tuple[Byte, Byte]:
        if x.constant is not None and y.constant is not None:
            return constant(x.constant * y.constant & 255), constant(x.constant * y.constant >> 8)
        if x is ZERO or y is ZERO:
            return ZERO, ZERO
        if 1 in (x.constant, y.constant):
            return (y if x.constant == 1 else x), ZERO
        most = x.high * y.high
        low, high = Byte(min(most, 255)), Byte(most >> 8)
        self.blocks[-1].steps.append(Step("mul", (low, high), (x, y), note=self.note))
        return low, high if high.high else ZERO

    def both(self, x: Byte, y: Byte) -> Byte:
        if x.constant is not None:
            x, y = y, x
        if y.constant is not None:
            if x.constant is not None:
                return constant(x.constant & y.constant)
            possible = (1 << x.high.bit_length()) - 1
            if y.constant & possible in (0, possible):
                return x if y.constant & possible else ZERO
        return self.step("and", (x, y), min(x.high, y.high))

    def differ(self, x: Byte, y: Byte) -> Byte:
        if x.constant is not None:
            x, y = y, x
        if x.constant is not None and y.constant is not None:
            return constant(x.constant ^ y.constant)
        if y is ZERO or x is y:
            return x if y is ZERO else ZERO
        return self.step("com", (x,)) if y is ONES else self.step("eor", (x, y))

    def sign(self, top: Byte, tiny: bool) -> Byte:
        """The mask of a byte's highest bit. A `tiny` byte lies in [-2, 1]."""
        if top.flag and top.flag.mask is top:
            return top
        if top in self.signs:
            return self.mask(self.signs[top])
        if top.high < 128 or top.constant is not None:
            return ZERO if top.high < 128 else ONES
        if not tiny:
            return self.mask(self.add(top, top, None)[1])
        sign = self.step("asr", (top,))
        self.flag_of(sign, is_mask=True)
        return sign


@dataclass(frozen=True)
class Number:
    """Little-endian bytes that hold an integer in [low, high], in two's complement if need be."""

    bytes: Sequence[Byte]
    low: int
    high: int

    def sign(self, graph: Graph) -> Byte:
        if self.low >= 0:
            return ZERO
        scale = 8 * (len(self.bytes) - 1)
        return graph.sign(self.bytes[-1], tiny=self.low >> scale >= -2 and self.high >> scale <= 1)

    def extended(self, graph: Graph, length: int) -> list[Byte]:
        if length <= len(self.bytes):
            return list(self.bytes[:length])
        fill = self.sign(graph)
        return [*self.bytes, *[fill] * (length - len(self.bytes))]


def size_of(low: int, high: int) -> int:
    """The bytes that hold a range."""
    bits = max(~low, high, 0).bit_length() + 1 if low < 0 else high.bit_length()
    return (bits + 7) // 8


def unsigned(parts: Sequence[Byte]) -> Number:
    """Bytes of which only their own bounds are known."""
    high = sum(byte.high << 8 * index for index, byte in enumerate(parts))
    return Number(parts[: size_of(0, high)], 0, high)


def literal(number: int) -> Number:
    parts = [constant(number >> 8 * index & 255) for index in range(size_of(number, number))]
    return Number(parts, number, number)
