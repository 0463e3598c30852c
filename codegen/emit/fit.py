"""Whether a unit fits its part: the instructions, the flash and the RAM."""

from collections.abc import Collection, Iterable, Mapping
from typing import Protocol

from ..errors import InputError, alternatives
from ..isa.record import Instruction
from ..target import Part, Target


class Parts(Protocol):
    """A backend's `parts` module."""

    PARTS: Collection[Part]
    FEATURES: Mapping[str, str]
    """What a part may lack, in words."""
    ALWAYS_NEEDED: Collection[str]

    def needs(self, instruction: Instruction) -> str:
        """The feature without which this instruction cannot run, if there is one."""

    def guards(self, part: Part, needed: Collection[str]) -> list[tuple[str, str]]:
        """Preprocessor conditions under which the code is wrong, each with what it needs."""


def check_instructions(target: Target, instructions: Iterable[Instruction] = ()) -> list[str]:
    """Refuses a part that lacks one of them, and returns the lines that guard the file."""
    parts: Parts = target.module("parts")
    needed = {*parts.ALWAYS_NEEDED, *filter(None, map(parts.needs, instructions))}
    for feature in sorted(needed - target.part.features):
        able = [part.name for part in parts.PARTS if feature in part.features]
        raise InputError(
            f"this code needs {parts.FEATURES[feature]}, which the {target.cpu} lacks",
            hint=alternatives("", able, most=6) + " (see `codegen list cpus`)",
        )
    lines = []
    for condition, need in parts.guards(target.part, needed):
        lines += [
            f"#if {condition}",
            f'#error "generated for the {target.cpu}: this file needs {need}"',
            "#endif",
        ]
    return lines


def check_fit(target: Target, flash: int, stacks: Mapping[str, int]) -> None:
    """`flash` is the whole unit's, and `stacks` has the bytes for each op."""
    part = target.part
    if part.flash is not None and flash > part.flash:
        raise InputError(
            f"the unit takes {flash:,} bytes of flash, and the {part.name} has {part.flash:,}",
            hint="try --opt size, fewer ops, or a larger part",
        )
    if part.ram is None:
        return
    # FRAM is writable, so a stack may be put in what the code leaves of it.
    room = max(part.ram, (part.flash or 0) - flash) if target.has("fram") else part.ram
    for op, stack in stacks.items():
        if stack > room:
            raise InputError(
                f"{op} takes {stack:,} bytes of stack, and the {part.name} has "
                f"{room:,} bytes of RAM",
                hint="try --opt size, or a larger part",
            )
