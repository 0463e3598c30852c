"""The AVR's state and avr-gcc's calling convention, as the prover checks them."""

from collections.abc import Sequence

from codegen.target.record import Instruction
from codegen.target.semantics import Cpu, Value, field

from .semantics import RAMPZ, SPH, SPL, SREG

WORD_BITS, POINTER_BITS = 8, 16
LOCATIONS = (*range(32), SPL, SPH, RAMPZ, *SREG)
NARROW: dict[int, int] = {}
PRESERVED = (*range(2, 18), 28, 29)
FIXED = {1: 0}
STACK_POINTER = (SPL, SPH)
STACK_GAP = 1
STACK_ALIGN = (1, 1)
LINK = None
LEAST_BYTES = 1
DATA_SPACE = 0x800000


def multiplier(features: frozenset[str]) -> None:
    """None is mapped into memory."""


def address_bits(instruction: Instruction) -> int:
    return POINTER_BITS + 8 * instruction.record.name.startswith("elpm")


def pc_bytes(features: frozenset[str]) -> int:
    return 3 if "pc3" in features else 2


def return_words(features: frozenset[str], halfwords: Value) -> list[Value]:
    return [field(halfwords, 8 * index, 8) for index in reversed(range(pc_bytes(features)))]


def place_arguments(sizes: Sequence[int]) -> list[tuple[int, ...] | int]:
    places: list[tuple[int, ...] | int] = []
    register, offset = 26, 0
    for size in sizes:
        register -= size + size % 2
        places.append(tuple(range(register, register + size)) if register >= 8 else offset)
        offset += size * (register < 8)
    return places


def place_result(size: int) -> tuple[int, ...]:
    first = 26 - size - size % 2
    return tuple(range(first, first + size))


def holds(cpu: Cpu, condition: str) -> int:
    """No instruction is predicated."""
    return 1
