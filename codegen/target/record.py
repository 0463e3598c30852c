"""One record holds all that is known of an instruction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from .operands import Mem, Operand, Reg


@dataclass(frozen=True)
class Role:
    """What one operand may be, in assembly order, and what the instruction does with it."""

    reads: bool = False
    writes: bool = False
    registers: tuple[int, ...] = ()
    """The registers that the core allows; for a pair, its low register. Empty where none is."""
    pair: bool = False
    immediate: Callable[[int], bool] | None = None
    """Which numbers may stand here. A role that takes any also takes a Symbol."""
    memory: Callable[[Mem], tuple[int, ...]] | None = None
    """For a memory operand, the registers allowed as its base (the low one of a pair)."""
    hidden: bool = False
    """Implied, as r1:r0 is by `mul`: last in the list, and absent from an `Instruction`."""
    early: bool = False
    """A written register that must differ from every register that is read."""
    shifts: bool = False
    """The register may be `Shifted`."""
    many: bool = False
    """A `RegList`, in rising order."""
    target: bool = False
    """A place in the code: a `Label` or a `Symbol`."""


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
    semantics: Callable[..., None] | None = None
    """Called with a `codegen.isa.semantics.Cpu` and the visible operands."""
    flags_touched: str = ""
    """Flags that some operands change and others keep."""
    control: str = ""
    """One of jump, branch (a conditional jump), skip, call and return, or empty."""
    feature: str = ""
    """What a part must have to run it."""


@dataclass(frozen=True, slots=True)
class Instruction:
    """An allocated instruction: an operand for each visible role."""

    record: Record
    operands: tuple[Operand, ...] = ()
    wide: bool = False
    """Use the 32-bit encoding though a shorter one exists."""
    condition: str = ""
    """It runs only if this holds, as in an IT block."""

    @property
    def size(self) -> int:
        return 4 if self.wide else self.record.size(self.operands)


class Syntax(Protocol):
    """A backend's `syntax` module."""

    def show(self, instruction: Instruction) -> tuple[str, str]:
        """The mnemonic and the operands, as GNU as reads them."""

    def register(self, text: str) -> Reg:
        """The register with this name, or raise ValueError."""

    def parse(self, mnemonic: str, operands: str, address: int, encoding: bytes) -> Instruction:
        """Read a line of objdump's text, or raise ValueError.

        An address, of code or of data, comes back as a Symbol with no name.
        """


class Timing(Protocol):
    """A backend's `timing` module."""

    def cycles(self, core: str, run: Sequence[Instruction], address: int, taken: bool) -> int:
        """The cycles of instructions that lie and run one after another, from `address`.

        Only the last may branch, and `taken` says whether it does. `core` is `Part.core`.
        An instruction whose time depends on its operands is priced at its slowest.
        """

    def varies(self, core: str, instruction: Instruction) -> bool:
        """Whether the values of its operands change how long it takes."""


def fixed(size: int) -> Callable[[Sequence[Operand]], int]:
    """The size of an instruction that has one encoding."""
    return lambda operands: size


def between(low: int, high: int) -> Callable[[int], bool]:
    """An immediate that lies in a range, ends included."""
    return lambda number: low <= number <= high


def declassify(registers: tuple[int, ...]) -> Record:
    """No code, only a comment: the prover takes the register's value to be public from here."""
    return Record(
        "declassify",
        (Role(True, True, registers),),
        fixed(0),
        effect=True,
        semantics=lambda cpu, register: None,
    )
