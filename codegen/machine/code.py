"""Allocated code: a flat list of instructions, with what is needed to lay it out and price it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeGuard, cast

from codegen.target.operands import FrameSlot, Mem, Operand, Pair, Reg, RegList, Shifted
from codegen.target.record import Instruction

from .ir import Mark, Note

SPILL = "spill"
"""The alias key of spill slots, which no pointer reaches."""
OPPOSITE = {
    a: b
    for x, y in (("eq", "ne"), ("cs", "cc"), ("mi", "pl"), ("lt", "ge"), ("hi", "ls"), ("gt", "le"))
    for a, b in ((x, y), (y, x))
}
FLAGS_TESTED = {
    "eq": "Z",
    "ne": "Z",
    "cs": "C",
    "cc": "C",
    "mi": "N",
    "pl": "N",
    "lt": "NVS",
    "ge": "NVS",
    "hi": "CZ",
    "ls": "CZ",
    "gt": "NVZ",
    "le": "NVZ",
    "": "",
}


@dataclass(frozen=True, slots=True)
class Jump:
    """Always, where `condition` is empty. The counts are for one call of the function."""

    condition: str
    label: str
    taken: int
    passed: int


@dataclass(frozen=True, slots=True)
class Times:
    """What follows runs this often in one call of the function."""

    count: int


@dataclass(frozen=True, slots=True)
class CallSite:
    callee: "Compiled"


@dataclass(frozen=True, slots=True)
class FrameAddress:
    registers: tuple[int, ...]
    slot: FrameSlot
    offset: int


@dataclass(frozen=True, slots=True)
class Block:
    """Instructions that no pass may change or part."""

    items: tuple[Instruction | Mark | Note, ...]
    cycles: int | None = None


Item = Instruction | Note | Mark | Jump | Times | CallSite | FrameAddress | Block
Line = Instruction | Mark | Note


@dataclass(frozen=True)
class Placed:
    """A body that a backend allocated itself, and the bytes of frame that it addresses."""

    items: list[Item]
    frame: int = 0


@dataclass(frozen=True)
class Signature:
    """The register of each limb; None for a parameter's limb that is on the stack."""

    parameters: tuple[tuple[int | None, ...], ...]
    results: tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class PerBlock:
    """The cycles that each further block of some slices adds."""

    slices: tuple[str, ...]
    elements: int
    are_bytes: bool
    cycles: int

    def __format__(self, separator: str) -> str:
        unit = "bytes" if self.are_bytes else "elements"
        names = " and ".join(self.slices)
        return f"{self.cycles:{separator}} for each {self.elements} {unit} of {names}"


@dataclass(frozen=True)
class Counted:
    """The cycles that an op's code took when run: a fixed part, and parts for whole blocks."""

    cycles: int
    per_block: tuple[PerBlock, ...] = ()
    held: tuple[tuple[str, int], ...] = ()
    """The other slices, with the lengths that they had."""
    for_every_input: bool = False
    refused: bool = False

    def __format__(self, separator: str) -> str:
        text = f"{self.cycles:{separator}} cycles"
        if not self.per_block and not self.refused:
            return text if self.for_every_input else f"{text} on one path"
        lengths = "".join(f", len({name}) = {length}" for name, length in self.held)
        lengths += ", where it refuses its input" * self.refused
        return " + ".join([text, *(format(part, separator) for part in self.per_block)]) + lengths


@dataclass(eq=False)
class Compiled:
    """A finished function. Cycles and stack include its callees, its call and its return."""

    name: str
    exported: bool
    signature: Signature
    clobbers: frozenset[int]
    callees: list["Compiled"]
    origin: str = ""
    """The machine function's name, where `name` also tells copies of it apart."""
    lines: list[Line] = field(default_factory=list)
    cycles: int = 0
    exact: bool = True
    """False where public data decides the path: `cycles` then counts such loops once."""
    counted: Counted | None = None
    """What running an export has shown, where the static count was not exact."""
    flash: int = 0
    stack: int = 0
    masked_cycles: int = 0
    """The longest run with interrupts masked."""
    spills: int = 0
    counts: list[int] = field(default_factory=list)
    """How often each line runs in one call."""
    comments: list[str] = field(default_factory=list)
    rewrites: list[tuple[str, list[Item], list[Item]]] = field(default_factory=list)
    """Each pass over allocated code, with what it took and gave, for `equivalence` to check."""


def reached(exports: list[Compiled]) -> list[Compiled]:
    """The exports, then all that they call."""
    found = {function.name: function for function in exports}
    pending = list(exports)
    for function in pending:
        for callee in function.callees:
            if callee.name not in found:
                found[callee.name] = callee
                pending.append(callee)
    return list(found.values())


def instructions(items: Sequence[Item]) -> Iterator[Instruction]:
    for item in items:
        if isinstance(item, Instruction):
            yield item
        elif isinstance(item, Block):
            yield from (inner for inner in item.items if isinstance(inner, Instruction))


def flags_before(read: str, written: str, after: str) -> str:
    """A zero flag that is both read and written only passes through a chain."""
    live = [flag for flag in after if flag not in written]
    live += [
        flag
        for flag in read
        if flag not in live and (flag != "Z" or "Z" in after or "Z" not in written)
    ]
    return "".join(live)


def live_flags(items: list[Item]) -> list[str]:
    """The flags that are live before each item, and after the last."""
    live = [""]
    for item in reversed(items):
        flags = live[-1]
        if isinstance(item, Instruction):
            flags = flags_before(item.record.flags_read, item.record.flags_written, flags)
        elif isinstance(item, Block):
            for inner in instructions([item]):
                flags = flags_before(inner.record.flags_read, "", flags)
        elif isinstance(item, Jump):
            flags = FLAGS_TESTED[item.condition]
        elif isinstance(item, CallSite):
            flags = ""
        live.append(flags)
    return live[::-1]


def numbers(operand: Operand | FrameSlot | None) -> tuple[int, ...]:
    """The registers that an allocated operand names."""
    if isinstance(operand, Reg):
        return (operand.number,)
    if isinstance(operand, Pair):
        return numbers(operand.low) + numbers(operand.high)
    if isinstance(operand, Mem):
        return numbers(operand.base) + numbers(operand.index)
    if isinstance(operand, Shifted):
        return numbers(operand.register)
    if isinstance(operand, RegList):
        return tuple(number for register in operand.registers for number in numbers(register))
    return ()


def effects(instruction: Instruction) -> tuple[list[int], list[int]]:
    """The registers that an instruction reads, and those that it writes."""
    read: list[int] = []
    written: list[int] = []
    for index, role in enumerate(instruction.record.roles):
        if role.hidden:
            named: tuple[int, ...] = tuple(role.registers[0] + k for k in range(1 + role.pair))
        elif isinstance(operand := instruction.operands[index], Mem):
            read += numbers(operand)
            written += numbers(operand.base) if operand.step else ()
            continue
        else:
            named = numbers(operand)
        if role.reads:
            read += named
        if role.writes:
            written += named
    return read, written


def with_memory(item: Item, change: Callable[[Mem], Mem]) -> Item:
    """The item with each of its operands in a frame slot changed."""
    if isinstance(item, Block):
        inner = tuple(cast(Line, with_memory(line, change)) for line in item.items)
        return replace(item, items=inner)
    if isinstance(item, Instruction) and any(map(_in_frame, item.operands)):
        return replace(
            item,
            operands=tuple(
                change(operand) if _in_frame(operand) else operand for operand in item.operands
            ),
        )
    return item


def _in_frame(operand: Operand) -> TypeGuard[Mem]:
    return isinstance(operand, Mem) and isinstance(operand.base, FrameSlot)
