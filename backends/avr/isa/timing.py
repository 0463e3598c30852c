"""Cycles on the AVR cores, with data in internal RAM, by the AVR Instruction Set Manual.

A core is avre (megaAVR), avrxm (XMEGA) or avrxt, and ends in +pc3 where a return address takes
three bytes.
"""

from collections.abc import Sequence

from codegen.target.operands import Mem
from codegen.target.record import Instruction

_PRODUCTS = ("mul", "muls", "mulsu", "fmul", "fmuls", "fmulsu")
_AVRE = {
    "declassify": 0,
    **dict.fromkeys((*_PRODUCTS, "adiw", "sbiw", "rjmp", "ijmp", "push", "pop"), 2),
    **dict.fromkeys(("ld", "ldd", "lds", "st", "std", "sts"), 2),
    **dict.fromkeys(("lpm", "elpm", "jmp", "rcall", "icall"), 3),
    **dict.fromkeys(("call", "ret"), 4),
}
_AVRXT = _AVRE | {"st": 1, "std": 1, "push": 1, "lds": 3, "rcall": 2, "icall": 2, "call": 3}
_CYCLES = {"avre": _AVRE, "avrxm": _AVRXT, "avrxt": _AVRXT}


def cycles(core: str, run: Sequence[Instruction], address: int = 0, taken: bool = False) -> int:
    """A skip that is taken is priced as over one word; a second word takes one more cycle."""
    family, _, wide = core.partition("+")
    table = _CYCLES[family]
    total = sum(table.get(instruction.record.name, 1) for instruction in run)
    if wide:
        total += sum(instruction.record.control in ("call", "return") for instruction in run)
    if family == "avrxm":
        total += sum(map(_adds_first, run))
    return total + (taken and bool(run) and run[-1].record.control in ("branch", "skip"))


def _adds_first(instruction: Instruction) -> bool:
    """An XMEGA takes a cycle to apply a displacement or a decrement."""
    return instruction.record.name in ("ld", "ldd", "st", "std") and any(
        isinstance(operand, Mem) and (operand.offset > 0 or operand.step < 0)
        for operand in instruction.operands
    )


def varies(core: str, instruction: Instruction) -> bool:
    return False
