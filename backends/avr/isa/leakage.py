"""What an AVR leaks, after "Mind the Gap" and ASCOLD (Papagiannopoulos and Veshchikov)."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from codegen.machine.code import effects
from codegen.target.operands import Mem, Reg
from codegen.target.record import Instruction

from ..abi import make
from .semantics import SPH, SPL

NAME = "avr-ascold"
DESCRIPTION = "registers, the other register of a pair, memory cells, the memory bus and the carry"
REGISTERS = 32
LOAD_BUS = STORE_BUS = "memory bus"
RESULT_BUS = ""
FLAGS = "C"
NEIGHBOURS = True
STACK = (SPL, SPH)


def latched(instruction: Instruction) -> Iterator[tuple[str, int]]:
    return iter(())


def computes(instruction: Instruction) -> bool:
    return False


def variants(instruction: Instruction) -> list[Instruction]:
    return [instruction]


def scrubs(
    instruction: Instruction, source: int, dead: Collection[int], flags: str, cell: Mem | None
) -> Iterator[list[Instruction]]:
    record, harmless, written = instruction.record, Reg(source), effects(instruction)[1]
    for number in dict.fromkeys((*written, *(each ^ 1 for each in written))):
        if number in dead:
            yield [make("mov", Reg(number), harmless)]
    if "C" in record.flags_written and "C" not in flags:
        yield [make("clc")]
    if record.name == "st" and isinstance(memory := instruction.operands[0], Mem):
        if memory.step >= 0:
            yield [make("st", replace(memory, step=0), harmless)]
    elif record.name in ("ld", "push", "pop"):
        yield (
            [make("st", cell, harmless)]
            if cell
            else [make("push", harmless), make("pop", harmless)]
        )
