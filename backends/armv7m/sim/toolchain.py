"""GNU's tools for the Cortex-M."""

from collections.abc import Sequence
from pathlib import Path

from codegen.check.programs import Tool
from codegen.target import Target

GCC = Tool(
    "arm-none-eabi-gcc",
    "assembles and links for the Cortex-M",
    "apt-get install gcc-arm-none-eabi libnewlib-arm-none-eabi",
)
OBJDUMP = Tool(
    "arm-none-eabi-objdump", "reads Cortex-M objects back", "apt-get install binutils-arm-none-eabi"
)
TOOLS = (GCC, OBJDUMP)

CODE = 0x10000
STATICS = 0x20030000


def machine_flags(target: Target) -> list[str]:
    return ["-mthumb", "-mcpu=cortex-m4" if target.isa == "armv7em" else "-mcpu=cortex-m3"]


def translate(target: Target, source: Path, output: Path, flags: Sequence[str]) -> None:
    GCC.run(*machine_flags(target), *flags, "-c", source, "-o", output)


def link(target: Target, objects: Sequence[Path], output: Path) -> None:
    GCC.run(
        *machine_flags(target),
        "-nostartfiles",
        f"-Wl,-Ttext={CODE:#x},-Tdata={STATICS:#x},--entry={CODE:#x}",
        *objects,
        "-o",
        output,
    )
