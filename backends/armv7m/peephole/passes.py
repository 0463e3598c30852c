"""Shorter encodings where the flags allow, loads side by side, and 32-bit runs on word bounds."""

from dataclasses import replace

from codegen.machine.code import Item, Times, live_flags
from codegen.machine.ir import Mark, Note
from codegen.target import Target
from codegen.target.operands import Mem, Shifted
from codegen.target.record import Instruction

from ..isa.instructions import RECORDS
from .frame_steps import fold_frame_steps
from .loads import group_loads
from .transfers import is_aligned, merge_transfers

_STALLING_RUN = 3


def improve(target: Target, items: list[Item], compact: bool, merge: bool) -> list[Item]:
    if merge:
        items = merge_transfers(target, group_loads(items, compact), compact)
    items = fold_frame_steps(items) if merge and not compact else items
    return [
        _marked(item if after else _narrow(item)) if isinstance(item, Instruction) else item
        for item, after in zip(items, live_flags(items)[1:], strict=True)
    ]


def _marked(instruction: Instruction) -> Instruction:
    """Says which transfers may be unaligned. One with an index or a step before it never is."""
    memory = instruction.operands[-1] if instruction.record.access in (2, 4) else None
    if not isinstance(memory, Mem) or memory.index or is_aligned(memory, instruction.record.access):
        return instruction
    return replace(instruction, operands=(instruction.operands[0], replace(memory, unaligned=True)))


def _narrow(instruction: Instruction) -> Instruction:
    """The form that sets the flags, if it is shorter."""
    match instruction.record.name, instruction.operands:
        case "mov", (target, Shifted(source, kind, amount)) if kind != "rrx":
            instruction = replace(
                instruction, record=RECORDS[kind], operands=(target, source, amount)
            )
    setting = RECORDS.get(instruction.record.name + "s")
    if setting is None or instruction.wide or instruction.size == 2:
        return instruction
    shorter = replace(instruction, record=setting)
    return shorter if shorter.size == 2 else instruction


def align(items: list[Item], sizes: list[int], compact: bool) -> list[Item]:
    """Widen the 16-bit instruction before a run or a loop that would start off a word bound."""
    if compact:
        return items
    items, address, last = list(items), 0, None
    for index, (item, size) in enumerate(zip(items, sizes, strict=True)):
        if last is not None and address % 4 and _suffers(items, sizes, index):
            narrow = items[last]
            assert isinstance(narrow, Instruction)
            items[last], address, last = replace(narrow, wide=True), address + 2, None
        address += size
        if size:
            widens = (
                isinstance(item, Instruction)
                and size == 2
                and not (item.record.effect or item.record.name == "muls")
                and not any(isinstance(one, Mem) and one.unaligned for one in item.operands)
            )
            last = index if widens else None if size == 2 else last
    return items


def _suffers(items: list[Item], sizes: list[int], start: int) -> bool:
    wanted = 1 if isinstance(items[start], Mark) else _STALLING_RUN
    if wanted > 1 and sizes[start] != 4:
        return False
    for item, size in zip(items[start : start + 12], sizes[start : start + 12], strict=True):
        if not isinstance(item, Note | Mark | Times):
            wanted -= 1
            if size != 4 or not wanted:
                return size == 4
    return False
