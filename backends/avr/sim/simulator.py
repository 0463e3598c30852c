"""Runs AVR code on simavr, through the small program in simulator.c."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from codegen.check.image import Image
from codegen.check.programs import Tool, built_once
from codegen.check.simulate.driver import WIRE_HEADER, Return, Step, run_driver
from codegen.errors import InputError, ToolMissing
from codegen.target import Target

NAME = "simavr"
_INSTALL = "apt-get install gcc simavr libsimavr-dev libelf-dev"
HOST_CC = Tool("cc", "builds the driver for simavr", _INSTALL)
SIMAVR = Tool("simavr", "runs AVR code", _INSTALL)
TOOLS = (HOST_CC, SIMAVR)
FLAGS = ("-DCODEGEN_FLASH_ARGUMENTS_IN_REACH",)

REGISTERS = 32
PRESERVED = (*range(2, 18), 28, 29)
FIXED = {1: 0}
STACK_ALIGN = 1
MULTIPLIER = None

_RAM = 0x800000
"""Where the GNU tools pretend that RAM begins."""


def call_cycles(target: Target) -> int:
    return target.core.frame.call_overhead(target)[0]


def can_run(image: Image) -> bool:
    return True


def arena(image: Image) -> range:
    return range(0x7000, 0xC000)


def free_flash(image: Image) -> range:
    return range(len(image.flat(0, _RAM)), 0x10000)


def pass_arguments(arguments: Sequence[tuple[int, int]], registers: list[int]) -> bytes:
    stacked, first = b"", 26
    for value, bits in arguments:
        data = value.to_bytes(bits // 8, "little")
        first -= len(data) + len(data) % 2
        if first >= 8:
            registers[first : first + len(data)] = data
        else:
            stacked += data
    return stacked


def result(registers: Sequence[int], bits: int) -> int:
    first = 26 - max(bits // 8, 2)
    return int.from_bytes(registers[first : first + bits // 8], "little")


def prepare() -> Path:
    source = Path(__file__).with_suffix(".c")
    try:
        return built_once(
            "simavr-driver",
            [source, WIRE_HEADER],
            lambda output: HOST_CC.run(
                "-O2", f"-I{WIRE_HEADER.parent}", source, "-lsimavr", "-o", output
            ),
        )
    except InputError as error:
        raise ToolMissing(
            f"cannot build the driver for simavr: {error.cause}",
            hint=f"{error.hint}\n  its library comes with: {_INSTALL}",
        ) from error


def execute(image: Image, steps: Sequence[Step], seconds: float) -> list[Return]:
    # To simavr, parts differ only in their peripherals and in the width of the program counter.
    core = "atmega2560" if image.target.has("pc3") else "atmega1284p"
    call = call_cycles(image.target)
    statics = min(
        (segment.address for segment in image.segments if segment.address >= _RAM),
        default=_RAM + 0x200,
    )
    with tempfile.TemporaryDirectory() as scratch:
        flash, ram = Path(scratch, "flash"), Path(scratch, "ram")
        flash.write_bytes(image.flat(0, _RAM))
        ram.write_bytes(image.flat(statics, _RAM + 0x10000))
        command = [str(word) for word in (prepare(), core, flash, ram, statics - _RAM, call)]
        returns = run_driver(command, steps, seconds)
    # It has no XMEGA or AVRxt. Their instructions do the same, in other times.
    same_timing = image.target.part.core.startswith("avre")
    return returns if same_timing else [replace(one, cycles=None) for one in returns]
