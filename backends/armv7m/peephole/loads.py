"""Brings loads together, since a load takes two cycles alone and one straight after another.

Each load moves up to the group before it if some register is empty all the way, renaming others to
make it so. Stores first move up to where their data was last used, which empties registers sooner.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from codegen.machine.code import SPILL, Item, effects, numbers
from codegen.machine.dependence import independent
from codegen.machine.ir import Note
from codegen.machine.renaming import Ranges
from codegen.target.operands import Mem, Reg
from codegen.target.record import Instruction

from ..isa.encodings import GENERAL
from ..isa.semantics import SP
from ..isa.timing import LOADS, STORES

_FURTHEST = 32
_NO_REGISTER = Reg(-1)
Line = tuple[Note | None, Instruction]
"""An instruction, and the source statement that it stands under."""


def is_load(item: Item) -> bool:
    return isinstance(item, Instruction) and item.record.name in LOADS


def _apart(first: Mem, second: Mem) -> bool:
    if SPILL in (first.alias, second.alias) or None not in (first.alias, second.alias):
        return first.alias != second.alias
    return False


def group_loads(items: list[Item], compact: bool) -> list[Item]:
    result: list[Item] = []
    for run, after in _runs(items):
        lines = run
        if sum(is_load(instruction) for _, instruction in run) > 1:
            lines = _sink_groups(run if compact else _raise_loads(_raise_stores(run)))
        result += _with_notes(_cover_addresses(lines))
        result += after
    return result


def _runs(items: list[Item]) -> Iterator[tuple[list[Line], list[Item]]]:
    """Each straight run of instructions that may move, and what follows it."""
    run: list[Line] = []
    note: Note | None = None
    for item in items:
        if isinstance(item, Note):
            note = item
        elif isinstance(item, Instruction) and _may_move(item):
            run.append((note, item))
        else:
            unused = [note] if note and not (run and run[-1][0] is note) else []
            yield run, [*unused, item]
            run, note = [], None
    yield run, []


def _may_move(instruction: Instruction) -> bool:
    """Nothing passes a change of SP, since any pointer may lead into the frame."""
    fixed = instruction.record.effect or instruction.condition
    return not fixed and SP not in effects(instruction)[1]


def _with_notes(lines: list[Line]) -> Iterator[Item]:
    shown = None
    for note, instruction in lines:
        if note and note is not shown:
            yield (shown := note)
        yield instruction


def _raise_stores(run: list[Line]) -> list[Line]:
    result: list[Line] = []
    for line in run:
        store, at = line[1], len(result)
        if store.record.name in STORES:
            read = set(effects(store)[0][:1])
            while (
                at > max(len(result) - _FURTHEST, 0)
                and read.isdisjoint(effects(result[at - 1][1])[0])
                and independent(store, result[at - 1][1], _apart)
            ):
                at -= 1
            while 0 < at < len(result) and (
                _stalls(result[at - 1][1], store)
                or (is_load(result[at - 1][1]) and is_load(result[at][1]))
            ):
                at += 1
        result.insert(at, (result[at - 1][0], store) if 0 < at < len(result) else line)
    return result


def _raise_loads(run: list[Line]) -> list[Line]:
    code = [instruction for _, instruction in run]
    ranges = Ranges(code, GENERAL)
    groups: dict[int, list[int]] = {}
    """The loads that go straight after each load that stays."""
    last = -_FURTHEST
    for index, load in enumerate(code):
        if not is_load(load):
            continue
        if (
            index - last <= _FURTHEST
            and groups
            and _may_rise(code, ranges, last, index)
            and ranges.start_earlier(next(iter(ranges.written[index].values())), 2 * last + 1)
        ):
            groups[last].append(index)
        else:
            groups[last := index] = []
    moved = {index for group in groups.values() for index in group}
    return [
        (run[index][0], ranges.instruction(member))
        for index in range(len(run))
        if index not in moved
        for member in (index, *groups.get(index, ()))
    ]


def _may_rise(code: Sequence[Instruction], ranges: Ranges, last: int, index: int) -> bool:
    """Whether its address and its memory are ready at the load `last`; its register aside."""
    load = code[index]
    memory = load.operands[1]
    assert isinstance(memory, Mem)
    if memory.step or any(held.start > 2 * last for held in ranges.read[index].values()):
        return False
    probe = replace(load, operands=(_NO_REGISTER, memory))
    return all(independent(other, probe, _apart) for other in code[last:index])


def _sink_groups(run: list[Line]) -> list[Line]:
    """Where a load could not rise, the group before it may be able to come down."""
    result: list[Line] = []
    first = end = 0
    for line in run:
        if is_load(line[1]):
            group, between = result[first:end], result[end:]
            if (
                group
                and 0 < len(between) <= _FURTHEST
                and not _stalls(between[-1][1], group[0][1])
                and all(independent(a, b, _apart) for _, a in group for _, b in between)
            ):
                result[first:] = [*between, *((line[0], load) for _, load in group)]
                first += len(between)
            elif between:
                first = len(result)
            end = len(result) + 1
        result.append(line)
    return result


def _stalls(before: Instruction, access: Instruction) -> bool:
    """Whether an access waits for an address that the instruction before it makes."""
    memory = access.operands[1] if access.record.name in LOADS + STORES else None
    return isinstance(memory, Mem) and not set(numbers(memory)).isdisjoint(
        numbers(before.operands[0]) if before.record.name not in STORES else ()
    )


def _cover_addresses(run: list[Line]) -> list[Line]:
    """Puts other work between the making of an address and its use."""
    result = list(run)
    for at in range(1, len(result)):
        maker, access = result[at - 1][1], result[at][1]
        if not _stalls(maker, access):
            continue
        after = result[at + 1][1] if at + 1 < len(result) else None
        if after and _may_cover(maker, access, after):
            result[at : at + 2] = (result[at][0], after), result[at]
        elif not is_load(maker):
            for earlier in range(at - 2, max(at - 5, -1), -1):
                other = result[earlier][1]
                if (
                    not other.record.access
                    and not _stalls(other, access)
                    and all(independent(other, one, _apart) for _, one in result[earlier + 1 : at])
                    and not (earlier and _stalls(result[earlier - 1][1], result[earlier + 1][1]))
                ):
                    result.insert(at - 1, (result[at - 1][0], result.pop(earlier)[1]))
                    break
    return result


def _may_cover(maker: Instruction, access: Instruction, after: Instruction) -> bool:
    alike = is_load(after) == is_load(access) or not (is_load(maker) or after.record.access)
    return alike and not _stalls(maker, after) and independent(access, after, _apart)
