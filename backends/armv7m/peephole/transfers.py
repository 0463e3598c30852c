"""Loads and stores after allocation. A load takes two cycles, or one straight after another."""

from itertools import groupby

from codegen.machine.code import SPILL, Item, effects, numbers
from codegen.machine.ir import Note
from codegen.target.operands import Mem, Reg, RegList
from codegen.target.record import Instruction

from ..abi import make
from ..isa.encodings import double_bases

_LOADS = ("ldr", "ldrb", "ldrh", "ldrsb", "ldrsh")
_WINDOW = 16


def _is_load(item: Item) -> bool:
    return isinstance(item, Instruction) and item.record.name in _LOADS


def _memory(instruction: Instruction) -> Mem | None:
    return next((operand for operand in instruction.operands if isinstance(operand, Mem)), None)


def _commute(load: Instruction, other: Item) -> bool:
    if isinstance(other, Note):
        return True
    if not isinstance(other, Instruction) or other.record.effect:
        return False
    (read, written), (other_read, other_written) = effects(load), effects(other)
    if set(written) & {*other_read, *other_written} or set(read) & set(other_written):
        return False
    here, there = _memory(load), _memory(other)
    if here is None or there is None or other.record.name.startswith("ld"):
        return True
    if here.base == there.base and not (here.index or there.index or here.step or there.step):
        return abs(here.offset - there.offset) >= max(other.record.access, 4)
    return (here.alias == SPILL) != (there.alias == SPILL)


def gather_loads(items: list[Item]) -> list[Item]:
    """Move a load up to the loads before it, or those down to it."""
    result: list[Item] = []
    for item in items:
        near = range(len(result) - 1, max(len(result) - 1 - _WINDOW, -1), -1)
        last = next((k for k in near if _is_load(result[k])), None) if _is_load(item) else None
        if last is not None and isinstance(item, Instruction):
            between, first = result[last + 1 :], last
            while first and _is_load(result[first - 1]):
                first -= 1
            group = [load for load in result[first : last + 1] if isinstance(load, Instruction)]
            if set(effects(item)[0]).isdisjoint(effects(group[-1])[1]):
                if all(_commute(item, other) for other in between):
                    result.insert(last + 1, item)
                    continue
                if all(_commute(load, other) for load in group for other in between) and not (
                    _feeds_address(between, group[0])
                ):
                    result[first:] = [*between, *group]
        result.append(item)
    return result


def _feeds_address(before: list[Item], load: Instruction) -> bool:
    last = before[-1] if before else None
    return isinstance(last, Instruction) and bool(set(effects(last)[1]) & set(effects(load)[0]))


def merge_transfers(items: list[Item], compact: bool) -> list[Item]:
    """Use `ldm`, `stm`, `ldrd` and `strd` where they are shorter and, for speed, no slower."""
    result: list[Item] = []
    for name, group in groupby(items, lambda x: isinstance(x, Instruction) and x.record.name):
        run = list(group)
        loads = [item for item in run if isinstance(item, Instruction)]
        if name == "ldr" or name == "str" and compact:
            merged = _merge(loads, name == "ldr")
            alone = len(merged) == 1 and not (result and _is_load(result[-1]))
            if compact or alone:
                run = list(merged)
        result += run
    return result


def _merge(run: list[Instruction], loading: bool) -> list[Instruction]:
    result: list[Instruction] = []
    while run:
        count = _neighbours(run, loading)
        part = sorted(run[:count], key=lambda one: _place(one).offset)
        registers = [one.operands[0] for one in part]
        rising = [numbers(register) for register in registers]
        memory = _place(part[0])
        merged = None
        if count > 2 and memory.offset == 0 and rising == sorted(set(rising)):
            listed = RegList(tuple(r for r in registers if isinstance(r, Reg)))
            merged = make("ldm" if loading else "stm", Mem(memory.base), listed)
        elif count > 1:
            count, part = 2, sorted(run[:2], key=lambda one: _place(one).offset)
            memory = _place(part[0])
            if double_bases(memory) and _place(part[1]).offset == memory.offset + 4:
                merged = make("ldrd" if loading else "strd", *(p.operands[0] for p in part), memory)
        if merged is None or merged.size >= sum(one.size for one in part):
            merged, count = run[0], 1
        result.append(merged)
        run = run[count:]
    return result


def _place(instruction: Instruction) -> Mem:
    memory = _memory(instruction)
    assert memory is not None
    return memory


def _neighbours(run: list[Instruction], loading: bool) -> int:
    """How many transfers at the start cover adjacent words that are known to be aligned."""
    base, best = _place(run[0]).base, 1
    offsets: list[int] = []
    loaded: list[object] = []
    for count, one in enumerate(run, 1):
        memory = _place(one)
        aligned = memory.exact or memory.base == Reg(13) and memory.offset % 4 == 0
        if (
            memory.base != base
            or memory.step
            or memory.index
            or not aligned
            or loading
            and (base in loaded or one.operands[0] in loaded)
        ):
            break
        offsets.append(memory.offset)
        loaded.append(one.operands[0])
        if sorted(offsets) == list(range(min(offsets), min(offsets) + 4 * count, 4)):
            best = count
    return best
