"""A function as a graph: each instruction without its registers' names, and what feeds it."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from codegen.target.operands import Mem, Pair, Reg, RegList, Shifted
from codegen.target.record import Instruction

from .listing import Line

Source = tuple[int, Hashable]
"""The node that made a value, and which of its results it is. Node -1 is the function's entry."""

_LOCAL_LABEL = re.compile(r"\.L[\w.$]*")


class Reader(Protocol):
    """A backend's `listing` module."""

    @property
    def REGISTER(self) -> re.Pattern[str]:
        """Matches the name of any register that an allocator may choose."""

    @property
    def STACK_POINTER(self) -> int | None: ...

    def read(self, mnemonic: str, operands: str) -> Instruction:
        """Symbols may come back as 0. Raises ValueError or LookupError for unknown text."""


@dataclass
class Node:
    line: Line
    shape: str
    inputs: list[Source] = field(default_factory=list)
    leaves: list[Hashable] | None = None
    """The registers that it writes, if nothing in the function reads any of them."""


@dataclass
class _Effects:
    reads: list[Hashable] = field(default_factory=list)
    writes: list[Hashable] = field(default_factory=list)
    accesses: list[tuple[Mem, bool, int]] = field(default_factory=list)
    """Memory, whether it is written, and how many bytes."""
    is_barrier: bool = False


def build_graph(lines: Sequence[Line], reader: Reader) -> list[Node]:
    effects = [_effects(line, reader) for line in lines]
    nodes = [Node(line, _shape(line, reader)) for line in lines]
    labels = {line.operands: index for index, line in enumerate(lines) if line.mnemonic == ":"}
    state = _State(reader)
    for index, line in enumerate(lines):
        nodes[index].inputs += state.step(index, effects[index])
        for name in _LOCAL_LABEL.findall(line.operands) if line.mnemonic != ":" else ():
            start = labels.get(name, -1)
            nodes[index].inputs.append((start, "label" if start >= 0 else name))
            # A second trip round a loop shows which values it carries.
            for again in range(start, index + 1) if 0 <= start < index else ():
                nodes[again].inputs += state.step(again, effects[again])
    used = {node for each in nodes for node, result in each.inputs if result != "flags"}
    for index, node in enumerate(nodes):
        if node.line.mnemonic.startswith("push"):
            # Which of the caller's registers are saved is part of a renaming.
            node.inputs = [(-1, "saved") if source[0] < 0 else source for source in node.inputs]
        elif index not in used and not node.line.mnemonic.startswith("pop"):
            # Only a caller or a callee can read this result, and it knows the register by name.
            node.leaves = [each for each in effects[index].writes if isinstance(each, int)]
    return nodes


def _shape(line: Line, reader: Reader) -> str:
    text = _LOCAL_LABEL.sub(".L", reader.REGISTER.sub("_", line.operands))
    return f"{line.mnemonic.removesuffix('.w')} {text}"


class _State:
    def __init__(self, reader: Reader) -> None:
        self.made: dict[Hashable, Source] = {}
        self.in_frame: set[Source] = {(-1, reader.STACK_POINTER)}
        self.stores: dict[bool, list[tuple[Hashable, range, int]]] = {False: [], True: []}

    def source(self, resource: Hashable) -> Source:
        return self.made.get(resource, (-1, resource))

    def step(self, index: int, effects: _Effects) -> list[Source]:
        inputs = [self.source(each) for each in (*effects.reads, "order")]
        for memory, writes, size in effects.accesses:
            inputs.append(self._access(index, memory, writes, size))
        derives_frame = (
            "stack" in effects.reads
            or not effects.accesses
            and any(each in self.in_frame for each in inputs)
        )
        for position, resource in enumerate([*effects.writes, *["order"] * effects.is_barrier]):
            is_register = isinstance(resource, int)
            self.made[resource] = (index, position if is_register else "flags")
            if is_register and derives_frame:
                self.in_frame.add(self.made[resource])
        return inputs

    def _access(self, index: int, memory: Mem, writes: bool, size: int) -> Source:
        """The last store that may touch the same bytes. No argument points into the frame."""
        base = tuple(self.source(each) for each in _registers((memory.base, memory.index)))
        stores = self.stores[bool(base) and base[0] in self.in_frame]
        span = range(memory.offset, memory.offset + size)
        last = next(
            (
                node
                for other, covered, node in reversed(stores)
                if other != base or covered.start < span.stop and span.start < covered.stop
            ),
            -1,
        )
        if writes:
            stores.append((base, span, index))
        return last, "memory"


def _effects(line: Line, reader: Reader) -> _Effects:
    try:
        instruction = reader.read(line.mnemonic, line.operands)
    except (ValueError, LookupError):
        return _Effects(is_barrier=True)
    record = instruction.record
    effects = _Effects(is_barrier=bool(record.control))
    for position, role in enumerate(record.roles):
        operand = None if role.hidden else instruction.operands[position]
        if isinstance(operand, Mem):
            effects.reads += _registers((operand.base, operand.index))
            effects.writes += _registers((operand.base,)) if operand.step else []
            count = len(list(_registers(tuple(instruction.operands))))
            effects.accesses.append(
                (
                    operand,
                    role.writes,
                    max(record.access, 1) * (count - 1 if record.roles[-1].many else 1),
                )
            )
            continue
        named = (
            list(range(role.registers[0], role.registers[0] + 1 + role.pair))
            if role.hidden
            else list(_registers((operand,)))
        )
        effects.reads += named if role.reads or instruction.condition else []
        effects.writes += named if role.writes else []
    effects.reads += list(record.flags_read + "CZNV" * bool(instruction.condition))
    effects.writes += list(record.flags_written)
    if record.effect and line.mnemonic != "nop":
        effects.reads.append("stack")
        effects.writes.append("stack")
    return effects


def _registers(operands: tuple[object, ...]) -> Iterator[int]:
    for operand in operands:
        match operand:
            case Reg(number):
                yield number
            case Pair(low, high):
                yield from _registers((low, high))
            case Shifted(register):
                yield from _registers((register,))
            case RegList(registers):
                yield from _registers(registers)
            case Mem(base):
                yield from _registers((base,))
