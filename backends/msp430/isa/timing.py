"""Cycles on the `classic` and `cpux` cores, with no wait states."""

from collections.abc import Sequence

from codegen.target.operands import Mem, Reg
from codegen.target.record import Instruction

from .instructions import BRANCHES, EMULATED, source_mode
from .semantics import PC

MODES = ("register", "indexed", "indirect", "stepping", "immediate")
TO_REGISTER = (1, 3, 2, 2, 2)
IN_PLACE = (1, 4, 3, 3, 3)
BY_CORE = {
    "classic": {"jump": (2, 3, 2, 3, 3), "push": (3, 5, 4, 5, 4), "call": (4, 5, 4, 5, 5)},
    "cpux": {"jump": (3, 5, 4, 4, 3), "push": (3, 4, 3, 3, 3), "call": (4, 5, 4, 4, 4)},
}
FIXED = {"declassify": 0, "calla": 5, "reta": 4, "bra": 3, **dict.fromkeys((*BRANCHES, "jmp"), 2)}


def cycles(core: str, run: Sequence[Instruction], address: int = 0, taken: bool = False) -> int:
    return sum(_cycles(core, instruction) for instruction in run)


def _cycles(core: str, instruction: Instruction) -> int:
    name, operands = instruction.record.name, instruction.operands
    if name in FIXED:
        return FIXED[name]
    if name in EMULATED:
        name, expand = EMULATED[name]
        operands = expand(*operands)
    if instruction.record.feature:
        assert isinstance(operands[0], int)
        return operands[0] * (1 + name.endswith(".a")) + 2 * name.startswith("p")
    name, _, suffix = name.partition(".")
    mode = MODES.index(source_mode(operands[0], suffix == "b"))
    if len(operands) == 1:
        return BY_CORE[core].get(name, IN_PLACE)[mode]
    if isinstance(operands[1], Mem):
        return TO_REGISTER[mode] + 3 - (core == "cpux" and name in ("mov", "cmp", "bit"))
    return (BY_CORE[core]["jump"] if operands[1] == Reg(PC) else TO_REGISTER)[mode]


def varies(core: str, instruction: Instruction) -> bool:
    return False
