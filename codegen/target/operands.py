"""The operands of an instruction. Before allocation registers are virtual, and after it `Reg`."""

from collections.abc import Hashable
from dataclasses import dataclass, field


class Register:
    """A physical `Reg`, or a virtual `codegen.machine.ir.Value`."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Reg(Register):
    number: int


@dataclass(frozen=True, slots=True)
class Pair:
    """An even register and the next one."""

    low: Register
    high: Register


@dataclass(frozen=True, slots=True)
class Shifted:
    """A register through the barrel shifter: lsl, lsr, asr or ror."""

    register: Register
    kind: str
    amount: int


@dataclass(frozen=True, slots=True)
class RegList:
    registers: tuple[Register, ...]


@dataclass(frozen=True, slots=True)
class Symbol:
    """An address that the assembler fills in; `part` is as `lo8` or `lower16`, or empty for all."""

    name: str
    offset: int = 0
    part: str = ""


@dataclass(frozen=True, slots=True)
class Label:
    name: str


@dataclass(eq=False, slots=True)
class FrameSlot:
    """Bytes of the stack frame. Allocation turns it into an offset from the frame's base."""

    size: int
    alignment: int = 1
    name: str = ""


@dataclass(frozen=True, slots=True)
class Mem:
    """Memory at base + offset + (index << shift).

    A positive `step` adds to the base after the access; a negative one does so before it.
    Accesses whose `alias` keys differ never overlap. With equal keys and no `exact`, they may
    overlap anywhere; with `exact` on both, only where their offsets do, as when an output is the
    same object as an input. The key None may overlap anything but a frame slot named as a base.
    """

    base: Register | Pair | FrameSlot | Symbol
    offset: int = 0
    step: int = 0
    index: Register | None = None
    shift: int = 0
    alias: Hashable = field(default=None, compare=False)
    exact: bool = field(default=False, compare=False)
    unaligned: bool = field(default=False, compare=False)
    """Set on finished code, where the address may be no multiple of the access's size."""

    def at(self, offset: int) -> "Mem":
        """The memory `offset` bytes further on."""
        return Mem(
            self.base,
            self.offset + offset,
            self.step,
            self.index,
            self.shift,
            self.alias,
            self.exact,
        )


Operand = int | Register | Pair | Shifted | RegList | Symbol | Label | Mem
