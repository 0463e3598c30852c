"""What an MSP430 is assumed to leak. No published model was found."""

from collections.abc import Collection, Iterator

from codegen.machine.code import effects
from codegen.target.operands import Mem, Reg
from codegen.target.record import Instruction

from ..abi import make
from .semantics import SP

NAME = "msp430-assumed"
DESCRIPTION = "registers, memory cells and the memory bus"
REGISTERS = 16
LOAD_BUS = STORE_BUS = "memory bus"
RESULT_BUS = ""
FLAGS = ""
NEIGHBOURS = False
STACK = (SP,)


def latched(instruction: Instruction) -> Iterator[tuple[str, int]]:
    return iter(())


def computes(instruction: Instruction) -> bool:
    return False


def variants(instruction: Instruction) -> list[Instruction]:
    return [instruction]


def scrubs(
    instruction: Instruction, source: int, dead: Collection[int], flags: str, cell: Mem | None
) -> Iterator[list[Instruction]]:
    name, operands = instruction.record.name, instruction.operands
    yield from (
        [make("mov", 0, Reg(number))] for number in effects(instruction)[1] if number in dead
    )
    if name in ("mov", "mov.b") and [isinstance(each, Mem) for each in operands] == [False, True]:
        yield [make(name, 0, operands[1])]
    if cell and any(isinstance(operand, Mem) for operand in operands):
        yield [make("mov", 0, cell)]
