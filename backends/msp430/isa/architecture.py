"""The MSP430's state, its multiplier and its calling convention, as the prover checks them."""

from collections.abc import Callable, Sequence
from functools import cache

from codegen.target.semantics import Cpu, Value, field, signed

from .semantics import SP, UNDEFINED, UPPER

WORD_BITS = POINTER_BITS = 16
OP1, OP2, RESLO, RESHI, SUMEXT, MODE = range(16, 22)
LOCATIONS = (SP, *range(4, 22), *range(UPPER + 4, UPPER + 16), *"CZNVI", UNDEFINED)
NARROW = dict.fromkeys(range(UPPER + 4, UPPER + 16), 4)
PRESERVED = (*range(4, 11), *range(UPPER + 4, UPPER + 11))
FIXED: dict[int, int] = {}
STACK_POINTER = (SP,)
STACK_GAP = 0
STACK_ALIGN = (2, 2)
LINK = None
DATA_SPACE = 0


@cache
def multiply(mode: int) -> Callable[[Cpu], None]:
    """What a write to OP2 does. The mode is the offset at which OP1 was written."""
    is_signed, accumulates = mode & 2, mode & 4

    def run(cpu: Cpu) -> None:
        a, b = cpu.register(OP1), cpu.register(OP2)
        total = signed(a, 16) * signed(b, 16) if is_signed else a * b
        if accumulates:
            total = total + cpu.register(RESLO) + (cpu.register(RESHI) << 16)
        cpu.set_register(RESLO, total & 0xFFFF)
        cpu.set_register(RESHI, field(total, 16, 16))
        cpu.set_register(SUMEXT, field(total, 31, 1) * 0xFFFF if is_signed else total >> 32)

    return run


PORTS = {
    **dict.fromkeys((0, 2, 4, 6), (OP1, None)),
    8: (OP2, multiply),
    10: (RESLO, None),
    12: (RESHI, None),
    14: (SUMEXT, None),
}


def pc_bytes(features: frozenset[str]) -> int:
    return 4 if "large" in features else 2


def return_words(features: frozenset[str], halfwords: Value) -> list[Value]:
    return [field(halfwords << 1, 16 * index, 16) for index in range(pc_bytes(features) // 2)]


def place_arguments(sizes: Sequence[int]) -> list[tuple[int, ...] | int]:
    """A pair that finds one register left is split; -1 - n stands for the stack's offset n."""
    places: list[tuple[int, ...] | int] = []
    register, offset = 12, 0
    for size in sizes:
        words = (size + 1) // 2
        if register + words <= 16:
            places.append(tuple(range(register, register + words)))
        elif register == 15:
            places.append((15, -1 - offset))
            offset += 2
        else:
            places.append(offset)
            offset += 2 * words
        register += words
    return places


def place_result(size: int) -> tuple[int, ...]:
    return (12, 13)[: (size + 1) // 2]


def holds(cpu: Cpu, condition: str) -> int:
    """No instruction is predicated."""
    return 1
