"""What the allocator and the layout ask of a backend."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from codegen.errors import InputError, Location
from codegen.target import Target
from codegen.target.operands import FrameSlot, Mem, Symbol
from codegen.target.record import Instruction

from .code import Item, Jump, Signature, Times
from .ir import Mark

WIPE_LOOP = "@wipe"
_MOST_TRIPS = 255


class Conventions(Protocol):
    """A backend's `conventions` module: its registers, and how values move between them."""

    @property
    def ORDER(self) -> tuple[int, ...]:
        """The allocatable registers; those that are cheapest to use come first."""

    @property
    def SCARCITY(self) -> Mapping[int, float]:
        """How much to avoid a register for a value that could live in any, from 0 to 4."""

    @property
    def NAMES(self) -> Mapping[str, int]: ...

    @property
    def RESERVABLE(self) -> frozenset[int]: ...

    @property
    def PRESERVED(self) -> frozenset[int]:
        """What an exported function gives back unchanged."""

    @property
    def FRAME_POINTER(self) -> tuple[int, ...]: ...

    @property
    def CONSTANTS(self) -> Mapping[int, int]:
        """Registers that hold a known number at every call and return."""

    PAIRS: bool
    LOAD: str
    STORE: str

    def parameters(self, sizes: Sequence[int]) -> list[tuple[int | None, ...]]:
        """The C ABI's register for each limb, or None on the stack."""

    def private_registers(self) -> tuple[int, ...]:
        """The order in which a private function's parameters and results take registers."""

    def result(self, size: int) -> tuple[int, ...]: ...

    def move(self, target: int, source: int) -> Instruction: ...

    def load(self, target: int, memory: Mem) -> Instruction: ...

    def store(self, memory: Mem, source: int) -> Instruction: ...

    def constant(self, target: int, number: int | Symbol, flags: str) -> list[Instruction]:
        """Load a constant and leave `flags` alone."""

    def constant_registers(self, number: int | Symbol, flags: str) -> tuple[int, ...]:
        """Where `constant` is quick."""


@dataclass(frozen=True)
class Layout:
    """A function's frame. Its stack parameters are in `incoming`, above all that it pushes."""

    size: int
    offsets: Mapping[FrameSlot, int]
    incoming: FrameSlot
    written: frozenset[int]
    """The registers that the body and its callees change."""
    exported: bool
    calls: bool

    def offset(self, slot: object, above: int) -> int:
        """From the frame's first byte; `above` is what lies between the frame and `incoming`."""
        assert isinstance(slot, FrameSlot)
        return self.size + above if slot is self.incoming else self.offsets[slot]


@dataclass(frozen=True)
class Framed:
    prologue: list[Item]
    body: list[Item]
    """With no frame slot left."""
    release: list[Item]
    """Gives the frame back."""
    restore: list[Instruction]
    """Pops the saved registers and returns."""
    saved: frozenset[int]
    clobbered: frozenset[int] = frozenset()
    """What the prologue and epilogue themselves change."""
    size: int = 0
    """The bytes of stack that the prologue takes."""


@dataclass(frozen=True)
class Residue:
    """What can hold a secret once an export has given its frame back. The flags always can."""

    registers: tuple[int, ...]
    """None of them is restored or holds a result."""
    stack: range
    """In bytes below the saved registers."""
    saved: bool
    """A secret argument is among the saved registers, so their place on the stack counts too."""
    instructions: Sequence[Instruction]
    """Of the export and its callees, to tell which rarer flags and peripherals they use."""
    pushes_a_trip: Callable[[int, int], int]
    """How far to unroll a loop, given the number of its pushes and the size of one."""


class Frames(Protocol):
    """A backend's `frame` module: entry, exit, calls and jumps."""

    STACK_COLUMN: int
    """The stack pointer's number in DWARF."""

    def enclose(self, target: Target, body: list[Item], layout: Layout) -> Framed: ...

    def wipe(
        self, target: Target, signature: Signature, framed: Framed, residue: Residue
    ) -> list[Item]:
        """What stands in place of `framed.restore` to clear the residue as well."""

    def pushed(self, instruction: Instruction) -> int:
        """The bytes that an instruction pushes; negative where it pops."""

    def call(self, target: Target, name: str) -> Instruction: ...

    def call_overhead(self, target: Target) -> tuple[int, int]:
        """The cycles of a call that count as the callee's, and the bytes that it pushes."""

    def jump(self, target: Target, condition: str, label: str, distance: int) -> Instruction | None:
        """The shortest jump to a label `distance` bytes from its own start, if one reaches."""

    def interrupt_mask(self, instruction: Instruction) -> bool | None:
        """True if it masks interrupts, False if it may restore them."""


class Peephole(Protocol):
    """A backend's `peephole` module: improvements that need the registers to be known."""

    def improve(self, target: Target, items: list[Item], compact: bool, merge: bool) -> list[Item]:
        """Improve code whose frame slots are resolved. Only with `merge` may two moves be one."""

    def align(self, items: list[Item], sizes: list[int], compact: bool) -> list[Item]:
        """Change encodings, one for one, once the size of each item is known."""


def reserved_registers(
    target: Target, names: Sequence[str], location: Location | None = None
) -> frozenset[int]:
    """The numbers of registers that a user reserves, named in any letter case."""
    conventions = target.core.abi
    legal = ", ".join(f"r{number}" for number in sorted(conventions.RESERVABLE))
    for name in names:
        if name.lower() not in conventions.NAMES:
            raise InputError(
                f"{target.cpu} has no register '{name}'", location, f"choose from {legal}"
            )
        if conventions.NAMES[name.lower()] not in conventions.RESERVABLE:
            raise InputError(
                f"{name} cannot be reserved: calls or instructions need it",
                location,
                f"choose from {legal}",
            )
    return frozenset(conventions.NAMES[name.lower()] for name in names)


def pushing_loop(
    push: Instruction,
    count: int,
    residue: Residue,
    start: Callable[[int], list[Instruction]],
    decrement: Instruction,
) -> list[Item]:
    """Push `count` times: how the stack is wiped without a write below its pointer.

    Before a loop, the caller copies the stack pointer to a register, for the sake of unwinding.
    """
    wanted = max(residue.pushes_a_trip(count, push.size), -(-count // _MOST_TRIPS))
    trips = count // wanted
    if trips < 2 or count <= wanted + 2:
        return [push] * count
    unrolled, rest = divmod(count, trips)
    return [
        *start(trips),
        Times(trips),
        Mark(WIPE_LOOP),
        *[push] * unrolled,
        decrement,
        Jump("ne", WIPE_LOOP, trips - 1, 1),
        Times(1),
        *[push] * rest,
    ]
