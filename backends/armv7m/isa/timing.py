"""Modelled cycles on the `m3` and `m4` cores, with no wait states and aligned data."""

from collections.abc import Sequence

from codegen.target.operands import Mem, Reg, RegList
from codegen.target.record import Instruction

from .semantics import PC, SP

EARLY_ENDING = {
    "m3": {"udiv": 12, "sdiv": 12, "umull": 5, "smull": 5, "umlal": 7, "smlal": 7},
    "m4": {"udiv": 12, "sdiv": 12},
}
"""The most cycles of each instruction whose time depends on its operands."""
SLOW = {"m3": EARLY_ENDING["m3"] | {"mla": 2, "mls": 2}, "m4": EARLY_ENDING["m4"]}
LOADS = ("ldr", "ldrh", "ldrb", "ldrsh", "ldrsb")
STORES = ("str", "strh", "strb")


def varies(core: str, instruction: Instruction) -> bool:
    return instruction.record.name in EARLY_ENDING[core]


def written(instruction: Instruction) -> tuple[object, ...]:
    """The registers that get results, leaving out a base that steps."""
    found: list[object] = []
    for role, operand in zip(instruction.record.roles, instruction.operands, strict=False):
        if role.writes and not isinstance(operand, Mem):
            found += operand.registers if isinstance(operand, RegList) else (operand,)
    return tuple(found)


def _addressing(instruction: Instruction) -> tuple[object, ...]:
    if instruction.record.name in ("push", "pop"):
        return (Reg(SP),)
    for operand in instruction.operands:
        if isinstance(operand, Mem):
            return (operand.base, operand.index)
    return ()


def _alone(core: str, instruction: Instruction) -> int:
    name, operands = instruction.record.name, instruction.operands
    if name in LOADS:
        return 2
    if name in STORES:
        return 1 + (isinstance(operands[1], Mem) and operands[1].index is not None)
    if name in ("ldrd", "strd"):
        return 3
    if operands and isinstance(operands[-1], RegList):
        return 1 + len(operands[-1].registers)
    return SLOW[core].get(name, 1)


def _refill(instruction: Instruction, is_access: bool) -> int:
    """The cycles that refilling the pipeline takes if it branches, or 0 if it cannot."""
    if instruction.record.name in ("bx", "blx"):
        return 2
    if instruction.record.control:
        return 1
    return 2 + is_access if Reg(PC) in written(instruction) else 0


def cycles(
    core: str,
    run: Sequence[Instruction],
    address: int = 0,
    taken: bool = False,
    straddles: bool = False,
) -> int:
    """`straddles`: the branch lands on a 32-bit instruction that is off a word boundary."""
    total = misaligned = refill = last_size = 0
    last: Instruction | None = None
    last_is_access = False
    for instruction in run:
        name, size = instruction.record.name, instruction.size
        if not size:
            continue
        alone, addressing = _alone(core, instruction), _addressing(instruction)
        total += alone
        if last is not None and addressing:
            waits = any(register in addressing for register in written(last))
            if not last_is_access:
                total += waits  # The ALU does not forward to address generation.
            elif last.record.name in LOADS and alone == 2 and name in LOADS + STORES:
                total -= not waits  # The address phase overlaps the last load's data phase.
        elif name.startswith("it") and last_size == 2:
            total -= 1
        refill = _refill(instruction, bool(addressing)) if instruction is run[-1] else 0
        # The prefetcher falls behind once in each run of three that cross word boundaries.
        crosses = size == 4 and address % 4 == 2
        total += crosses and misaligned == 2
        misaligned = misaligned + 1 if crosses and alone + refill == 1 else 0
        last, last_size, last_is_access = instruction, size, bool(addressing)
        address += size
    if refill and (
        taken or last is not None and last.record.control != "branch" and not last.condition
    ):
        total += min(refill + straddles, 3)
    return total
