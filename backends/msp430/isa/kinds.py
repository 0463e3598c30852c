"""What each instruction is for, in the profile that `explain` prints."""

from codegen.target.operands import Mem, Reg, Symbol
from codegen.target.record import Instruction

_SP = Reg(1)


def kind(instruction: Instruction) -> str:
    name, operands = instruction.record.name.partition(".")[0], instruction.operands
    memories = [operand for operand in operands if isinstance(operand, Mem)]
    if any(
        isinstance(memory.base, Symbol) and memory.base.name == "CODEGEN_MULTIPLIER"
        for memory in memories
    ):
        return "multiply"
    if name.startswith(("push", "pop")) or name in ("dint", "eint", "nop") or _SP in operands[-1:]:
        return "frame"
    if name in ("mov", "clr"):
        return "memory" if memories else "move"
    return "arithmetic"
