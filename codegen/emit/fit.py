"""Whether a unit fits its part: the instructions, the flash and the RAM."""

from collections.abc import Iterable, Mapping

from codegen.errors import DoesNotFit, InputError, alternatives
from codegen.target import Target
from codegen.target.record import Instruction


def check_instructions(
    target: Target, instructions: Iterable[Instruction] = (), tables: bool = False
) -> list[str]:
    """Refuses a part that lacks one of them, and returns the lines that guard the file."""
    parts = target.backend.parts
    needed = {*parts.ALWAYS_NEEDED, *filter(None, map(parts.needs, instructions))}
    for feature in sorted(needed - target.part.features):
        able = [
            part.name for part in parts.PARTS if {feature, *parts.ALWAYS_NEEDED} <= part.features
        ]
        raise InputError(
            f"this code needs {parts.FEATURES[feature]}, which the {target.cpu} lacks",
            hint=alternatives("", able, most=6) + " (see `codegen list cpus`)",
        )
    lines = []
    for condition, need in parts.guards(target.part, needed | {"tables"} if tables else needed):
        lines += [
            f"#if {condition}",
            f'#error "generated for the {target.cpu}: this file needs {need}"',
            "#endif",
        ]
    return lines


def check_fit(target: Target, flash: int, stacks: Mapping[str, int]) -> None:
    """`flash` is the whole unit's, and `stacks` has the bytes for each op."""
    part = target.part
    name = "part" if part.described else part.name
    if part.flash is not None and flash > part.flash:
        raise DoesNotFit(
            f"the unit takes {flash:,} bytes of flash, and the {name} has {part.flash:,}",
            hint="try fewer ops, or a larger part",
        )
    if part.ram is None:
        return
    # FRAM is writable, so a stack may be put in what the code leaves of it.
    room = max(part.ram, (part.flash or 0) - flash) if target.has("fram") else part.ram
    for op, stack in stacks.items():
        if stack > room:
            raise DoesNotFit(
                f"{op} takes {stack:,} bytes of stack, and the {name} has {room:,} bytes of RAM",
                hint="try a larger part",
            )
