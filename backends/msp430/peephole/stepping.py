"""Reads through `@Rn+` where offsets rise word by word. That saves a cycle and a word each.

A pointer may run ahead of its value by some bytes, its lead, since any other offset costs the same.
It is put right before anything else sees it, by an addition where no flag is live.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from codegen.machine.code import Item, effects, live_flags, numbers
from codegen.machine.ir import Note
from codegen.target.operands import Mem, Reg
from codegen.target.record import Instruction

from ..abi import make
from ..isa.instructions import GENERAL, is_generated
from ..isa.multiplier import HIGH, PORT

_MOST_LEADS = 6


@dataclass(frozen=True)
class _Way:
    """What some changes cost, and the last: an instruction put at `index`, or `before` it."""

    cycles: int = 0
    earlier: "_Way | None" = None
    index: int = 0
    instruction: Instruction | None = None
    before: bool = False


def step_pointers(items: list[Item]) -> list[Item]:
    bases = {
        source.base for item in items if isinstance(item, Instruction) and (source := _source(item))
    }
    for register in GENERAL:
        if Reg(register) in bases:
            items = _changed(items, _cheapest(items, Reg(register)))
    return items


def _source(instruction: Instruction) -> Mem | None:
    """The operand that could step."""
    if len(instruction.operands) != 2 or not instruction.record.access:
        return None
    source, target = instruction.operands
    if not isinstance(source, Mem) or source.alias in (PORT, HIGH):
        return None
    return source if set(numbers(source)).isdisjoint(numbers(target)) else None


def _changed(items: list[Item], way: _Way) -> list[Item]:
    places = [[item] for item in items]
    while way.earlier and way.instruction:
        places[way.index][: not way.before] = [way.instruction]
        way = way.earlier
    return [item for place in places for item in place]


def _cheapest(items: list[Item], pointer: Reg) -> _Way:
    """Keeps the cheapest way to each lead, from one use of the register to the next."""
    flags, ways = live_flags(items), {0: _Way()}
    gap: int | None = None  # the latest place since that use where no flag is live
    for index, item in enumerate(items):
        gap = gap if flags[index] or index and _pops(items[index - 1]) else index
        if isinstance(item, Note):
            continue
        straight = isinstance(item, Instruction) and not item.record.control
        read, written = (
            effects(item) if isinstance(item, Instruction) and straight else ([pointer.number], [])
        )
        if pointer.number not in read:
            if pointer.number in written:
                ways, gap = {0: min(ways.values(), key=lambda way: way.cycles)}, None
            continue
        found: dict[int, _Way] = {}
        addresses = isinstance(item, Instruction) and straight and _only_addresses(item, pointer)
        source = _source(item) if isinstance(item, Instruction) and addresses else None
        wanted = source.offset if source and source.base == pointer else 0
        for lead, way in _moved(ways, wanted, pointer, gap):
            choices = (
                _accesses(item, index, pointer, lead, way)
                if isinstance(item, Instruction) and addresses
                else [(0, way)] * (lead == 0)
            )
            for after, further in choices:
                after = 0 if pointer.number in written else after
                if after not in found or further.cycles < found[after].cycles:
                    found[after] = further
        # The way with no lead is there to end on, and one that has just stepped may soon be ahead.
        leads = sorted(
            found, key=lambda lead: (lead not in (0, wanted + 1, wanted + 2), found[lead].cycles)
        )
        ways, gap = {lead: found[lead] for lead in leads[:_MOST_LEADS]}, None
    return ways[0]


def _pops(item: Item) -> bool:
    """Nothing may come between an epilogue's pops and its return, where the wipe is joined on."""
    return isinstance(item, Instruction) and item.record.name.startswith("pop")


def _only_addresses(instruction: Instruction, pointer: Reg) -> bool:
    """Whether it reads the register only as a base that stands still."""
    return not instruction.record.feature and all(
        operand.base == pointer and not operand.step if isinstance(operand, Mem) else not role.reads
        for role, operand in zip(instruction.record.roles, instruction.operands, strict=True)
        if pointer.number in numbers(operand)
    )


def _moved(
    ways: dict[int, _Way], wanted: int, pointer: Reg, gap: int | None
) -> Iterator[tuple[int, _Way]]:
    yield from ways.items()
    for lead, way in ways.items():
        if gap is not None and lead != wanted:
            distance = abs(wanted - lead)
            move = make("add" if wanted > lead else "sub", distance, pointer)
            yield wanted, _Way(way.cycles + 2 - is_generated(distance), way, gap, move, before=True)


def _accesses(
    instruction: Instruction, index: int, pointer: Reg, lead: int, way: _Way
) -> Iterator[tuple[int, _Way]]:
    """The instruction under a lead, and then stepping if it can, each with the lead after it."""
    operands = [
        each.at(-lead) if isinstance(each, Mem) and each.base == pointer else each
        for each in instruction.operands
    ]
    first = operands[0]
    indexed = isinstance(first, Mem) and first.base == pointer and first.offset != 0
    moved = replace(instruction, operands=tuple(operands))
    yield lead, _Way(way.cycles + indexed, way, index, moved)
    if (source := _source(moved)) and source.base == pointer and not indexed:
        size = instruction.record.access
        stepping = replace(moved, operands=(replace(source, step=size), operands[1]))
        yield lead + size, _Way(way.cycles, way, index, stepping)
