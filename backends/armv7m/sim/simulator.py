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

from .toolchain import CODE, GCC, STATICS

NAME = "QEMU"
QEMU = Tool("qemu-system-arm", "runs Cortex-M code", "apt-get install qemu-system-arm")
TOOLS = (QEMU,)
FLAGS = ()

REGISTERS = 13
PRESERVED = range(4, 12)
FIXED: dict[int, int] = {}
STACK_ALIGN = 8
MULTIPLIER = None


def call_cycles(target: Target) -> int:
    """Published counts for this core leave the call out."""
    return 0


def can_run(image: Image) -> bool:
    return True


def arena(image: Image) -> range:
    return range(0x20024000, STATICS)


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
    board = "mps2-an386" if target.isa == "armv7em" else "mps2-an385"
    return [
        QEMU.path,
        "-M",
        board,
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


def prepare() -> Path:
    source = Path(__file__).with_suffix(".c")
    return built_once(
        "qemu-driver.elf",
        [source, WIRE_HEADER],
        lambda output: GCC.run(
            "-mthumb",
            "-mcpu=cortex-m3",
            "-O2",
            "-ffreestanding",
            "-nostdlib",
            f"-I{WIRE_HEADER.parent}",
            "-Wl,--section-start=.vectors=0,-Ttext=0x100",
            "-Wl,-Tbss=0x20000000,--entry=start",
            source,
            "-o",
            output,
        ),
    )


def execute(image: Image, steps: Sequence[Step], seconds: float) -> list[Return]:
    command = qemu_command(image.target, prepare())
    with tempfile.TemporaryDirectory() as scratch:
        for name, start, stop in ("code", CODE, 0x400000), ("statics", STATICS, 0x20040000):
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
