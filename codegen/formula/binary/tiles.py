"""What a backend's `carryless` module supplies: a subclass `Tiles` of the class here.

Left and right are the register's own. A `mirrored` limb holds its lowest power in its top bit.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from codegen.machine.builder import Builder, as_base
from codegen.machine.ir import Limbs, Value
from codegen.target.operands import Mem, Shifted

Term = Value | Shifted


@dataclass(frozen=True)
class Row:
    """One bit of a multiplier, whose multiplicand joins the sum at `offset`."""

    offset: int
    shift: Callable[[], None] | None
    """Emits the one instruction that puts the bit in the flag, unless it is there already."""
    flag: str = "C"


class Tiles(ABC):
    BLOCKS: ClassVar[Mapping[str, int]]
    """Each base case, the default first, and the limbs that it takes unless a schedule says."""
    IN_REGISTERS: ClassVar[int]
    """Up to this many limbs, Karatsuba is written out in line."""
    BATCH: ClassVar[int] = 1
    """The limbs to move through one pointer before turning to the next."""
    CHUNK: ClassVar[int] = 1
    """The limbs that a reduction shifts together."""
    REACH: ClassVar[int] = 4096
    """An access lies less than this far past its pointer."""
    FOLDS_LOADS: ClassVar[bool] = False
    """An XOR can take its operand from memory."""
    SHIFTS_RIGHT: ClassVar[bool] = True
    """A chain of limbs shifts right as quickly as left."""
    INVERTS_MASKS: ClassVar[bool] = False
    """`mask_of_carry` gives ones for a clear carry."""

    def __init__(self, builder: Builder, mirrored: bool) -> None:
        self.builder, self.mirrored = builder, mirrored
        self.bits = builder.target.word_bits
        self.full = (1 << self.bits) - 1

    @abstractmethod
    def xor(self, a: Value, b: Term) -> Value: ...

    @abstractmethod
    def and_(self, a: Value, b: Value) -> Value: ...

    @abstractmethod
    def or_(self, a: Value, b: Value) -> Value: ...

    @abstractmethod
    def zero(self) -> Value:
        """A register of its own that holds 0."""

    @abstractmethod
    def shift_once(self, chain: Sequence[Value], right: bool) -> list[Value]:
        """A zero enters the first limb, each hands a bit to the next, and the last to the carry."""

    @abstractmethod
    def mask_of_carry(self) -> Value: ...

    @abstractmethod
    def mask_of_nonzero(self, value: Value) -> Value: ...

    @abstractmethod
    def moved(self, pointer: Limbs, distance: int) -> Limbs: ...

    @abstractmethod
    def indexed(self, pointer: Limbs, byte: Value, shift: int, width: int, stride: int) -> Limbs:
        """pointer + stride * (some bits of a byte)."""

    @abstractmethod
    def count_down(self, counter: Value) -> Value:
        """One less, with the zero flag set when nothing is left."""

    @abstractmethod
    def load_bytes(self, memory: Mem, size: int) -> Value:
        """Up to a limb of bytes at any alignment, zero-extended."""

    @abstractmethod
    def store_bytes(self, memory: Mem, size: int, value: Value) -> None: ...

    @abstractmethod
    def shift_in_byte(self, limbs: Sequence[Value]) -> tuple[list[tuple[Term, ...]], Value]:
        """Moves stored limbs up a byte. Gives the terms of each, and the byte that leaves."""

    @abstractmethod
    def spread(self, value: Value) -> tuple[Value, Value]:
        """The square of a limb, low limb first."""

    @abstractmethod
    def branching_rows(
        self, total: list[Value], a: Sequence[Value], rows: Sequence[Row], garbage: Value
    ) -> Value:
        """For each row XORs `a` into `total` if its bit is set, and else into `garbage`."""

    def zeros(self, count: int) -> list[Value]:
        return [self.zero() for _ in range(count)]

    def load_below(self, pointer: Limbs) -> tuple[Value, Limbs]:
        """Moves a pointer down a byte, and reads that byte."""
        pointer = self.moved(pointer, -1)
        return self.load_bytes(Mem(as_base(pointer)), 1), pointer

    def plain(self, term: Term) -> Value:
        assert isinstance(term, Value)
        return term

    def turns(self) -> bool:
        """Whether a limb of a reflected field changes on its way from memory."""
        return self.bits > 8

    def turn(self, value: Value) -> Value:
        """Between the stored and the working order of a reflected limb, either way."""
        return value

    def masked_row(self, total: Sequence[Value | None], a: Sequence[Value]) -> list[Value]:
        """total ^ a if the carry is set, and else total. None is zero."""
        mask = self.mask_of_carry()
        return [self.added(old, self.and_(mask, limb)) for old, limb in zip(total, a, strict=True)]

    def added(self, total: Value | None, term: Term) -> Value:
        return self.plain(term) if total is None else self.xor(total, term)

    def multiples(
        self, limbs: Sequence[Value], amounts: Sequence[int]
    ) -> Iterator[tuple[int, list[tuple[Term, ...]]]]:
        """limbs * x^amount, one limb longer, for some amounts from 1 to the width less 1.

        Each comes from the one before by single shifts, from whichever end is nearer.
        """
        for upwards in (True, False):
            steps = sorted(
                distance if upwards else self.bits - distance
                for distance in amounts
                if (2 * distance <= self.bits) == upwards
            )
            if not steps:
                continue
            chain = [*(limbs if upwards else reversed(limbs)), self.zero()]
            for step in range(1, steps[-1] + 1):
                chain = self.shift_once(chain, self.mirrored == upwards)
                if step in steps:
                    yield (
                        step if upwards else self.bits - step,
                        [(link,) for link in (chain if upwards else reversed(chain))],
                    )

    def holes(self, a: Value, b: Value) -> list[Value]:
        """The product of two limbs by integer multiplies, if BLOCKS names `holes`."""
        raise NotImplementedError

    def transposed(self, rows: Sequence[Value]) -> list[Value]:
        """An 8 by 8 bit matrix, on a core whose words are bytes."""
        raise NotImplementedError

    def encoded_rows(self, byte: Value) -> list[Row]:
        """The rows of one byte of a transposed multiplier, likewise."""
        raise NotImplementedError

    def paired_rows(
        self,
        total: list[Value],
        a: Sequence[Value],
        both: Sequence[Value],
        byte: Value,
        garbage: Value,
    ) -> Value:
        """The same rows, two at a time. Rows half a block apart overlap in `both` halves of `a`."""
        raise NotImplementedError

    def working(self, polynomial: int) -> int:
        """One limb's worth of coefficients, as a register holds them."""
        return int(f"{polynomial:0{self.bits}b}"[::-1], 2) if self.mirrored else polynomial

    def masked(self, value: Value, polynomial: int) -> Value:
        return self.and_(value, self.builder.const(self.working(polynomial)))
