"""What each instruction is for, in the profile that `explain` prints."""

from codegen.target.operands import Reg, Shifted
from codegen.target.record import Instruction

from .semantics import SP


def kind(instruction: Instruction) -> str:
    name, operands = instruction.record.name, instruction.operands
    if name in ("push", "pop") or operands[:1] == (Reg(SP),):
        return "frame"
    if name.startswith(("ld", "st")):
        return "memory"
    if name.startswith(("mul", "ml", "um", "sm")):
        return "multiply"
    is_move = name.startswith(("mov", "vmov")) and not isinstance(operands[-1], Shifted)
    return "move" if is_move or Reg(SP) in operands else "arithmetic"
