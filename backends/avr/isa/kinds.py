"""What each instruction is for, in the profile that `explain` prints."""

from codegen.target.record import Instruction

_KINDS = {
    "multiply": ("mul", "muls", "mulsu", "fmul", "fmuls", "fmulsu"),
    "memory": ("ld", "ldd", "st", "std", "lds", "sts", "lpm", "elpm", "adiw", "sbiw"),
    "move": ("mov", "movw", "ldi", "ser", "clr"),
    "frame": ("push", "pop", "in", "out", "cli", "sei"),
}


def kind(instruction: Instruction) -> str:
    name = instruction.record.name
    return next((kind for kind, names in _KINDS.items() if name in names), "arithmetic")
