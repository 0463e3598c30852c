"""Runs Cortex-M code on QEMU, under the firmware in simulator.c. QEMU counts no cycles."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from codegen.check.image import Image
from codegen.check.programs import Tool, built_once
from codegen.check.simulate.driver import WIRE_HEADER, Return, Step, decode_returns, encode_steps
from codegen.errors import ToolMissing
from codegen.target import Target

from ..parts import core_of
from .toolchain import CODE, GCC, STATICS, ram_start

NAME = "QEMU"
QEMU = Tool("qemu-system-arm", "runs Cortex-M code", "apt-get install qemu-system-arm")
TOOLS = (QEMU,)
FLAGS = ()

REGISTERS = 13
PRESERVED = range(4, 12)
FIXED: dict[int, int] = {}
STACK_ALIGN = 8
MULTIPLIER = None

_BOARDS = {"m3": "mps2-an385", "m4": "mps2-an386", "m7": "mps2-an500", "m33": "mps2-an505"}


def call_cycles(target: Target) -> int:
    """Published counts for this core leave the call out."""
    return 0


def can_run(image: Image) -> bool:
    return True


def arena(image: Image) -> range:
    ram = ram_start(image.target)
    return range(ram + 0x24000, ram + STATICS)


def free_flash(image: Image) -> None:
    return None


def pass_arguments(arguments: Sequence[tuple[int, int]], registers: list[int]) -> bytes:
    values = [value for value, _ in arguments]
    registers[: len(values[:4])] = values[:4]
    return b"".join(value.to_bytes(4, "little") for value in values[4:])


def result(registers: Sequence[int], bits: int) -> int:
    """A narrow result must come back extended, so the whole register counts."""
    return registers[0]


def qemu_command(target: Target, firmware: Path) -> list[str]:
    """The Cortex-M3 board faults on the instructions that only the M4 has."""
    return [
        QEMU.path,
        "-M",
        _BOARDS[core_of(target.part)],
        "-display",
        "none",
        "-monitor",
        "none",
        "-serial",
        "none",
        "-nic",
        "none",
        "-semihosting-config",
        "enable=on,target=native",
        "-kernel",
        str(firmware),
    ]


def prepare(ram: int = 0x20000000, armv8: bool = False) -> Path:
    """The ARMv8-M board starts from the secure alias of address 0."""
    source = Path(__file__).with_suffix(".c")
    return built_once(
        f"qemu-driver-v{7 + armv8}.elf",
        [source, WIRE_HEADER],
        lambda output: GCC.run(
            "-mthumb",
            "-mcpu=cortex-m33+nofp" if armv8 else "-mcpu=cortex-m3",
            f"-DRAM={ram:#x}",
            "-O2",
            "-ffreestanding",
            "-nostdlib",
            f"-I{WIRE_HEADER.parent}",
            f"-Wl,--section-start=.vectors={0x10000000 * armv8:#x},-Ttext=0x100",
            f"-Wl,-Tbss={ram:#x},--entry=start",
            source,
            "-o",
            output,
        ),
    )


def execute(image: Image, steps: Sequence[Step], seconds: float) -> list[Return]:
    ram = ram_start(image.target)
    command = qemu_command(image.target, prepare(ram, image.target.has("m33")))
    with tempfile.TemporaryDirectory() as scratch:
        for name, start, stop in (
            ("code", CODE, 0x400000),
            ("statics", ram + STATICS, ram + 0x40000),
        ):
            if data := image.flat(start, stop):
                Path(scratch, name).write_bytes(data)
                command += ["-device", f"loader,file={name},addr={start:#x},force-raw=on"]
        Path(scratch, "steps").write_bytes(encode_steps(steps))
        try:
            complaint = subprocess.run(
                command, cwd=scratch, capture_output=True, timeout=seconds, stdin=subprocess.DEVNULL
            ).stderr
        except subprocess.TimeoutExpired:
            complaint = b"it did not start in time"
        replies = Path(scratch, "replies")
        if not replies.exists():
            raise ToolMissing("qemu-system-arm does not run", hint=complaint.decode().strip())
        return list(decode_returns(replies.read_bytes(), steps))
