"""The avr-gcc calling convention, and how values move between AVR registers."""

from collections.abc import Sequence

from codegen.target.operands import Mem, Operand, Reg, Symbol
from codegen.target.record import Instruction

from .isa.instructions import ALL, RECORDS, UPPER

ORDER = (0, *range(18, 28), 30, 31, 1, *range(2, 18), 28, 29)
SCARCITY = {
    0: 0.2,
    1: 4,
    **dict.fromkeys(range(16, 24), 0.5),
    24: 0.7,
    25: 0.7,
    26: 1.5,
    27: 1.5,
    28: 2,
    29: 2,
    30: 3,
    31: 3,
}
NAMES = {f"r{number}": number for number in ALL}
RESERVABLE = frozenset(range(2, 18))
PRESERVED = frozenset({*range(2, 18), 28, 29})
FRAME_POINTER = (28, 29)
CONSTANTS = {1: 0}
PAIRS = True
LOAD, STORE = "ld", "st"


def make(name: str, *operands: Operand) -> Instruction:
    return Instruction(RECORDS[name], operands)


def parameters(sizes: Sequence[int]) -> list[tuple[int | None, ...]]:
    places: list[tuple[int | None, ...]] = []
    top = 26
    for size in sizes:
        top -= size + size % 2
        places.append(tuple(range(top, top + size)) if top >= 8 else (None,) * size)
    return places


def private_registers() -> tuple[int, ...]:
    return (30, 31, 26, 27, *(low + half for low in range(24, 0, -2) for half in (0, 1)))


def result(size: int) -> tuple[int, ...]:
    first = 26 - size - size % 2
    return tuple(range(first, first + size))


def move(target: int, source: int) -> Instruction:
    return make("mov", Reg(target), Reg(source))


def load(target: int, memory: Mem) -> Instruction:
    return make("ld", Reg(target), memory)


def store(memory: Mem, source: int) -> Instruction:
    return make("st", memory, Reg(source))


def _may_clear(number: int | Symbol, flags: str) -> bool:
    return number == 0 and not set(flags) & set(RECORDS["clr"].flags_written)


def constant_registers(number: int | Symbol, flags: str) -> tuple[int, ...]:
    return ALL if _may_clear(number, flags) else UPPER


def constant(target: int, number: int | Symbol, flags: str) -> list[Instruction]:
    if target in UPPER:
        return [make("ldi", Reg(target), number)]
    if _may_clear(number, flags):
        return [make("clr", Reg(target))]
    borrowed = Reg(31)
    return [
        make("push", borrowed),
        make("ldi", borrowed, number),
        move(target, 31),
        make("pop", borrowed),
    ]
