"""Cycles on the AVR cores with a multiplier. The core `avr6` has a three-byte program counter."""

from collections.abc import Sequence

from codegen.target.record import Instruction

CYCLES = {
    "declassify": 0,
    **dict.fromkeys(
        (
            "adiw",
            "sbiw",
            "mul",
            "muls",
            "mulsu",
            "fmul",
            "fmuls",
            "fmulsu",
            "ld",
            "ldd",
            "st",
            "std",
            "lds",
            "sts",
            "push",
            "pop",
            "rjmp",
            "ijmp",
        ),
        2,
    ),
    **dict.fromkeys(("lpm", "elpm", "jmp", "rcall", "icall"), 3),
    **dict.fromkeys(("call", "ret"), 4),
}


def cycles(core: str, run: Sequence[Instruction], address: int = 0, taken: bool = False) -> int:
    """A skip that is taken is priced as over one word; a second word takes one more cycle."""
    total = sum(CYCLES.get(instruction.record.name, 1) for instruction in run)
    if core == "avr6":
        total += sum(instruction.record.control in ("call", "return") for instruction in run)
    return total + (taken and bool(run) and run[-1].record.control in ("branch", "skip"))


def varies(core: str, instruction: Instruction) -> bool:
    return False
