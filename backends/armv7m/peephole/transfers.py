"""Neighbouring loads or stores as one instruction."""

from itertools import groupby

from codegen.machine.code import Item, numbers
from codegen.target import Target
from codegen.target.operands import Mem, Reg, RegList
from codegen.target.record import Instruction

from ..abi import make
from ..isa.encodings import STACK, double_bases
from .loads import is_load


def is_aligned(memory: Mem, size: int) -> bool:
    """On this core only an access that is known to be aligned is marked `exact`."""
    return memory.exact or (memory.base == STACK and memory.offset % size == 0)


def merge_transfers(target: Target, items: list[Item], compact: bool) -> list[Item]:
    """Use `ldm`, `stm`, `ldrd` and `strd` where they are shorter and, for speed, no slower."""
    result: list[Item] = []
    for name, group in groupby(items, lambda x: isinstance(x, Instruction) and x.record.name):
        run = list(group)
        loads = [item for item in run if isinstance(item, Instruction)]
        if name == "ldr" or name == "str" and compact:
            merged = _merge(target, loads, name == "ldr")
            alone = len(merged) == 1 and not (result and is_load(result[-1]))
            if compact or alone:
                run = list(merged)
        result += map(_stepping_list, run) if compact else run
    return result


def _stepping_list(item: Item) -> Item:
    """A list of one register steps its pointer in 16 bits."""
    if isinstance(item, Instruction) and item.record.name in ("ldr", "str"):
        data, memory = item.operands
        if isinstance(data, Reg) and isinstance(memory, Mem) and memory.exact and memory.step == 4:
            listed = make(f"{item.record.name[:2]}m", memory, RegList((data,)))
            return listed if listed.size == 2 and not memory.offset else item
    return item


def _merge(target: Target, run: list[Instruction], loading: bool) -> list[Instruction]:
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
            # Erratum 602117 of the Cortex-M3: an interrupt corrupts a base that is loaded first.
            unsafe = loading and part[0].operands[0] == memory.base and not target.has("umaal")
            if double_bases(memory) and _place(part[1]).offset == memory.offset + 4 and not unsafe:
                merged = make("ldrd" if loading else "strd", *(p.operands[0] for p in part), memory)
        if merged is None or merged.size >= sum(one.size for one in part):
            merged, count = run[0], 1
        result.append(merged)
        run = run[count:]
    return result


def _place(instruction: Instruction) -> Mem:
    memory = instruction.operands[1]
    assert isinstance(memory, Mem)
    return memory


def _neighbours(run: list[Instruction], loading: bool) -> int:
    """How many transfers at the start cover adjacent words that are known to be aligned."""
    base, best = _place(run[0]).base, 1
    offsets: list[int] = []
    loaded: list[object] = []
    for count, one in enumerate(run, 1):
        memory = _place(one)
        if (
            memory.base != base
            or memory.step
            or memory.index
            or not is_aligned(memory, 4)
            or loading
            and (base in loaded or one.operands[0] in loaded)
        ):
            break
        offsets.append(memory.offset)
        loaded.append(one.operands[0])
        if sorted(offsets) == list(range(min(offsets), min(offsets) + 4 * count, 4)):
            best = count
    return best
