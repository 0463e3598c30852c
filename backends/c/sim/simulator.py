"""Runs portable C on the host, under the driver in simulator.c."""

from collections.abc import Sequence

from codegen.check.image import Image
from codegen.check.simulate.driver import Return, Step, run_driver
from codegen.errors import InputError
from codegen.target import Target

NAME = "the host"
TOOLS = ()
FLAGS = ("-O2",)
MULTIPLIER = None

REGISTERS = 16
PRESERVED = ()
FIXED: dict[int, int] = {}
STACK_ALIGN = 8


def call_cycles(target: Target) -> int:
    return 0


def can_run(image: Image) -> bool:
    return True


def arena(image: Image) -> range:
    return range(0x30000000, 0x30020000)


def free_flash(image: Image) -> None:
    return None


def pass_arguments(arguments: Sequence[tuple[int, int]], registers: list[int]) -> bytes:
    if len(arguments) > REGISTERS:
        raise InputError(f"on the host, an op can be run with at most {REGISTERS} arguments")
    registers[: len(arguments)] = [value for value, _ in arguments]
    return b""


def result(registers: Sequence[int], bits: int) -> int:
    return registers[0] % (1 << bits)


def execute(image: Image, steps: Sequence[Step], seconds: float) -> list[Return]:
    return run_driver([str(image.path)], steps, seconds)
