"""A frame's first store can open it, and its last load close it, by writing SP back."""

from codegen.machine.code import Item, effects, instructions
from codegen.machine.ir import Note
from codegen.target.operands import Mem, Reg
from codegen.target.record import Instruction

from ..abi import make
from ..isa.semantics import SP

_REACH = 255


def fold_frame_steps(items: list[Item]) -> list[Item]:
    addressed = any(map(_takes_address, instructions(items)))
    items = _folded(items, "sub", "str", -1)
    if addressed:  # any later access might then be of the frame, which must not be closed yet
        return items
    return _folded(items[::-1], "add", "ldr", 1)[::-1]


def _takes_address(instruction: Instruction) -> bool:
    return Reg(SP) in instruction.operands[1:] and instruction.operands[0] != Reg(SP)


def _uses_stack(item: Instruction) -> bool:
    read, written = effects(item)
    return item.record.effect or SP in (*read, *written)


def _folded(items: list[Item], adjust: str, transfer: str, sign: int) -> list[Item]:
    """Joins the first `adjust` of SP with the next use of the stack, if that is of its top word."""
    start = next(
        (
            index
            for index, item in enumerate(items)
            if isinstance(item, Instruction) and item.operands[:2] == (Reg(SP), Reg(SP))
        ),
        None,
    )
    if start is None:
        return items
    step = items[start]
    assert isinstance(step, Instruction)
    size = step.operands[2]
    if step.record.name != adjust or not isinstance(size, int) or size > _REACH:
        return items
    for index in range(start + 1, len(items)):
        item = items[index]
        if isinstance(item, Note) or isinstance(item, Instruction) and not _uses_stack(item):
            continue
        if (
            isinstance(item, Instruction)
            and item.record.name == transfer
            and item.operands[1] == Mem(Reg(SP))
        ):
            joined = make(transfer, item.operands[0], Mem(Reg(SP), step=sign * size))
            return [*items[:start], *items[start + 1 : index], joined, *items[index + 1 :]]
        break
    return items
