"""What a backend's `simulator` module provides, and the records that pass through it."""

import struct
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from codegen.check.image import Image
from codegen.check.programs import Tool
from codegen.target import Target

PAINT = 0xA5
"""Fills the free stack, so that writes to it show."""


@dataclass(frozen=True)
class Step:
    """One call. The stack grows down from `base`, and the arena lies above it."""

    entry: int
    registers: tuple[int, ...]
    interrupts: bool
    base: int
    length: int
    load: bytes
    """Written at `base` first. The rest of the arena stays as the step before left it."""


@dataclass(frozen=True)
class Return:
    fault: str = ""
    """Why the call did not return. No later step is run."""
    registers: tuple[int, ...] = ()
    interrupts: bool = False
    imbalance: int = 0
    """How far the stack pointer has moved."""
    cycles: int | None = None
    stray: int | None = None
    """An address that was written, outside the stack and the arena."""
    stack: bytes = b""
    """What the call left below `base`, as deep as it went."""
    arena: bytes = b""


class Driver(Protocol):
    NAME: str

    @property
    def TOOLS(self) -> Sequence[Tool]: ...

    @property
    def FLAGS(self) -> Sequence[str]:
        """For the assembler, when its output is to run here."""

    REGISTERS: int

    @property
    def PRESERVED(self) -> Sequence[int]: ...

    @property
    def FIXED(self) -> Mapping[int, int]:
        """Registers that hold a known value on entry and on return."""

    STACK_ALIGN: int

    @property
    def MULTIPLIER(self) -> int | None:
        """The address of the simulator's multiplier, which FLAGS gives to the assembler."""

    def call_cycles(self, target: Target) -> int:
        """What the caller's own instruction adds to a function's cycles."""

    def can_run(self, image: Image) -> bool:
        """If not, codegen's own simulator does."""

    def arena(self, image: Image) -> range:
        """The addresses that are free for arguments."""

    def free_flash(self, image: Image) -> range | None:
        """Where constant arguments may go; None if data pointers reach flash too."""

    def pass_arguments(self, arguments: Sequence[tuple[int, int]], registers: list[int]) -> bytes:
        """Puts (value, bits) pairs in `registers`, and returns the part that goes on the stack."""

    def result(self, registers: Sequence[int], bits: int) -> int: ...

    def execute(self, image: Image, steps: Sequence[Step], seconds: float) -> list[Return]: ...


# The drivers that are written in C read and write the records of wire.h.

WIRE_HEADER = Path(__file__).with_name("wire.h")
_FAULTS = ("", "it did not return", "the processor faulted", "the stack overflowed")
_REPLY = struct.Struct("<2Ii3I32I")
_NONE = 0xFFFFFFFF


def encode_steps(steps: Sequence[Step]) -> bytes:
    return b"".join(
        struct.pack(
            "<5I32I",
            step.entry,
            step.interrupts,
            step.base,
            step.length,
            len(step.load),
            *step.registers,
            *[0] * (32 - len(step.registers)),
        )
        + step.load
        for step in steps
    )


def decode_returns(data: bytes, steps: Sequence[Step]) -> Iterator[Return]:
    """A reply that is cut short means that the simulator was stopped."""
    offset = 0
    for step in steps:
        if len(data) < offset + _REPLY.size:
            yield Return(_FAULTS[1])
            return
        fault, interrupts, imbalance, cycles, stray, depth, *registers = _REPLY.unpack_from(
            data, offset
        )
        if fault:
            yield Return(_FAULTS[fault] + ("" if stray == _NONE else f" at {stray:#x}"))
            return
        stack = offset + _REPLY.size
        offset = stack + depth + step.length
        yield Return(
            "",
            tuple(registers[: len(step.registers)]),
            bool(interrupts),
            imbalance,
            None if cycles == _NONE else cycles,
            None if stray == _NONE else stray,
            data[stack : stack + depth],
            data[stack + depth : offset],
        )


def run_driver(command: Sequence[str], steps: Sequence[Step], seconds: float) -> list[Return]:
    """Runs a program that reads steps on its standard input, and writes replies."""
    try:
        replies = subprocess.run(
            command, input=encode_steps(steps), capture_output=True, timeout=seconds
        ).stdout
    except subprocess.TimeoutExpired as stopped:
        replies = stopped.stdout or b""
    return list(decode_returns(replies, steps))
