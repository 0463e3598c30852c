"""One record holds all that is known of an instruction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from .operands import Mem, Operand


@dataclass(frozen=True)
class Role:
    """What one operand may be, in assembly order, and what the instruction does with it."""

    reads: bool = False
    writes: bool = False
    registers: tuple[int, ...] = ()
    """The registers allowed; for a pair, its low register. Empty where none is."""
    pair: bool = False
    immediate: Callable[[int], bool] | None = None
    """Which numbers may stand here. A role that takes any also takes a Symbol."""
    memory: Callable[[Mem], tuple[int, ...]] | None = None
    """For a memory operand, the registers allowed as its base (the low one of a pair)."""
    hidden: bool = False
    """Implied, as r1:r0 is by `mul`: last in the list, and absent from an `Instruction`."""
    early: bool = False
    """A written register that must differ from every register that is read."""


@dataclass(frozen=True, eq=False)
class Record:
    """`name` is the mnemonic. `reads` and `writes` of a memory role speak of the memory."""

    name: str
    roles: tuple[Role, ...]
    size: Callable[[Sequence[Operand]], int]
    """The bytes of the shortest encoding with these allocated operands."""
    flags_read: str = ""
    flags_written: str = ""
    """Letters of C, Z, N, V and the like."""
    access: int = 0
    """The bytes that a memory operand covers; for a list of registers, for each."""
    commutes: tuple[int, int] | None = None
    """Two roles whose values may be exchanged without changing the result or the flags."""
    effect: bool = False
    """It does more than write registers, flags and a memory operand: stack, control, interrupts."""
    semantics: Callable[..., Any] | None = None


@dataclass(frozen=True, slots=True)
class Instruction:
    """An allocated instruction: an operand for each visible role."""

    record: Record
    operands: tuple[Operand, ...] = ()
    wide: bool = False
    """Use the 32-bit encoding though a shorter one exists."""

    @property
    def size(self) -> int:
        return 4 if self.wide else self.record.size(self.operands)


class Syntax(Protocol):
    """A backend's `syntax` module."""

    def show(self, instruction: Instruction) -> tuple[str, str]:
        """The mnemonic and the operands, as GNU as reads them."""


class Timing(Protocol):
    """A backend's `timing` module."""

    def cycles(self, core: str, run: Sequence[Instruction], address: int, taken: bool) -> int:
        """The cycles of instructions that lie and run one after another, from `address`.

        Only the last may branch, and `taken` says whether it does. `core` is `Part.core`.
        """
