"""Whether allocated instructions may change places. Every pass that moves one asks here."""

from collections.abc import Callable

from codegen.target.operands import Mem, RegList
from codegen.target.record import Instruction

from .code import effects

Apart = Callable[[Mem, Mem], bool]


def independent(first: Instruction, second: Instruction, apart: Apart = lambda a, b: False) -> bool:
    """Registers, stepped pointers, flags and memory all come from the records.

    Two accesses are apart at different offsets from one base, or where `apart` knows it.
    """
    if any(one.record.effect or one.record.control or one.condition for one in (first, second)):
        return False
    (read, written), (other_read, other_written) = _locations(first), _locations(second)
    if written & (other_read | other_written) or read & other_written:
        return False
    return all(
        not (stores or other_stores) or _disjoint(a, size, b, other_size) or apart(a, b)
        for a, size, stores in _accesses(first)
        for b, other_size, other_stores in _accesses(second)
    )


def _locations(instruction: Instruction) -> tuple[set[int | str], set[int | str]]:
    """The registers and flags that it reads, and those that it writes."""
    record, (read, written) = instruction.record, effects(instruction)
    return {*read, *record.flags_read}, {*written, *record.flags_written, *record.flags_touched}


def _accesses(instruction: Instruction) -> list[tuple[Mem, int, bool]]:
    """Each memory operand, its bytes, and whether they are written."""
    operands, record = instruction.operands, instruction.record
    count = max((len(one.registers) for one in operands if isinstance(one, RegList)), default=1)
    return [
        (operand, record.access * count, role.writes)
        for role, operand in zip(record.roles, operands, strict=False)
        if isinstance(operand, Mem)
    ]


def _disjoint(a: Mem, size: int, b: Mem, other_size: int) -> bool:
    if a.base != b.base or a.index or b.index or a.step or b.step:
        return False
    return a.offset + size <= b.offset or b.offset + other_size <= a.offset
