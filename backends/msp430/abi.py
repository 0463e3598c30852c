"""The MSP430 EABI, and how values move between its registers."""

from collections.abc import Sequence

from codegen.target.operands import Mem, Operand, Reg, Symbol
from codegen.target.record import Instruction

from .isa.instructions import GENERAL, RECORDS

ORDER = (11, 15, 14, 13, 12, 10, 9, 8, 7, 6, 5, 4)
SCARCITY: dict[int, float] = {}
NAMES = {f"r{number}": number for number in range(16)} | {"pc": 0, "sp": 1, "sr": 2}
PRESERVED = RESERVABLE = frozenset(range(4, 11))
FRAME_POINTER: tuple[int, ...] = ()
CONSTANTS: dict[int, int] = {}
PAIRS = False
LOAD = STORE = "mov"


def make(name: str, *operands: Operand) -> Instruction:
    return Instruction(RECORDS[name], operands)


def parameters(sizes: Sequence[int]) -> list[tuple[int | None, ...]]:
    """A 32-bit value may be split between r15 and the stack."""
    registers = iter(range(12, 16))
    return [tuple(next(registers, None) for _ in range(size)) for size in sizes]


def private_registers() -> tuple[int, ...]:
    return (12, 13, 14, 15, 11, 10, 9, 8, 7, 6, 5, 4)


def result(size: int) -> tuple[int, ...]:
    return tuple(range(12, 12 + size))


def move(target: int, source: int) -> Instruction:
    return make("mov", Reg(source), Reg(target))


def load(target: int, memory: Mem) -> Instruction:
    return make("mov", memory, Reg(target))


def store(memory: Mem, source: int) -> Instruction:
    return make("mov", Reg(source), memory)


def constant_registers(number: int | Symbol, flags: str) -> tuple[int, ...]:
    return GENERAL


def constant(target: int, number: int | Symbol, flags: str) -> list[Instruction]:
    return [make("mov", number, Reg(target))]
