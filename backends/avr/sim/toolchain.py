"""GNU's tools for the AVR."""

from collections.abc import Sequence
from pathlib import Path

from codegen.check.programs import Tool
from codegen.target import Target

GCC = Tool("avr-gcc", "assembles and links for the AVR", "apt-get install gcc-avr avr-libc")
OBJDUMP = Tool("avr-objdump", "reads AVR objects back", "apt-get install binutils-avr")
TOOLS = (GCC, OBJDUMP)


def machine_flag(target: Target) -> str:
    """avr-gcc 5 knows no AVRxt part by name, only their instruction sets."""
    if target.has("avrxt"):
        return "-mmcu=avrxmega4" if target.has("elpm") else "-mmcu=avrxmega2"
    return f"-mmcu={target.cpu}"


def translate(target: Target, source: Path, output: Path, flags: Sequence[str]) -> None:
    GCC.run(machine_flag(target), *flags, "-c", source, "-o", output)


def link(target: Target, objects: Sequence[Path], output: Path) -> None:
    GCC.run(machine_flag(target), "-nostartfiles", *objects, "-o", output)
