"""A value that only passes through a register on its way to memory skips the register."""

from dataclasses import replace

from codegen.machine.code import Item, effects, numbers
from codegen.machine.ir import Note
from codegen.target import Target
from codegen.target.operands import Mem, Reg
from codegen.target.record import Instruction

from ..isa.multiplier import HIGH, PORT, await_results
from .stepping import step_pointers

_WINDOW = 40


def improve(target: Target, items: list[Item], compact: bool, merge: bool) -> list[Item]:
    result: list[Item] = []
    for index, item in enumerate(items):
        before = result[-1] if result else None
        if merge and _is_idle(item):
            continue
        if (
            merge
            and isinstance(item, Instruction)
            and isinstance(before, Instruction)
            and (merged := _forward(before, item))
            and _dead(numbers(item.operands[0])[0], items[index + 1 : index + _WINDOW])
        ):
            result[-1] = merged
        else:
            result.append(item)
    return await_results(step_pointers(result) if merge else result, merge)


def align(items: list[Item], sizes: list[int], compact: bool) -> list[Item]:
    return items


def _is_idle(item: Item) -> bool:
    return (
        isinstance(item, Instruction)
        and item.record.name == "mov"
        and isinstance(item.operands[0], Reg)
        and item.operands[0] == item.operands[1]
    )


def _forward(load: Instruction, use: Instruction) -> Instruction | None:
    if load.record.name != "mov" or len(use.operands) != 2 or use.record.access != 2:
        return None
    (source, carrier), (read, target) = load.operands, use.operands
    if not isinstance(carrier, Reg) or carrier.number < 4 or read != carrier:
        return None
    if (
        carrier.number in numbers(target)
        or isinstance(source, Mem)
        and (source.step or not isinstance(source.base, Reg) or source.alias in (PORT, HIGH))
    ):
        return None
    return replace(use, operands=(source, target))


def _dead(register: int, following: list[Item]) -> bool:
    for item in following:
        if isinstance(item, Instruction):
            read, written = effects(item)
            if register in read or register in written:
                return register not in read
        elif not isinstance(item, Note):
            break
    return False
