"""The host's C compiler."""

from collections.abc import Sequence
from pathlib import Path

from codegen.check.programs import Tool
from codegen.check.simulate.driver import WIRE_HEADER
from codegen.target import Target

CC = Tool("cc", "compiles portable C for this machine", "apt-get install gcc libc6-dev")
OBJDUMP = Tool("objdump", "reads this machine's objects back", "apt-get install binutils")
TOOLS = (CC,)


def translate(target: Target, source: Path, output: Path, flags: Sequence[str]) -> None:
    CC.run(*flags, "-c", source, "-o", output)


def link(target: Target, objects: Sequence[Path], output: Path) -> None:
    """With the driver, at fixed addresses, so that the symbol table says where each op is."""
    CC.run(
        "-no-pie",
        f"-I{WIRE_HEADER.parent}",
        Path(__file__).with_name("simulator.c"),
        *objects,
        "-o",
        output,
    )
