"""The MSP430's state, its multiplier and its calling convention, as the prover checks them."""

from collections.abc import Sequence
from functools import cache, partial

from codegen.check.prove.execute.multiplier import Multiplier, Port, Product
from codegen.target.operands import Mem, Reg
from codegen.target.record import Instruction
from codegen.target.semantics import Cpu, Value, field, signed

from .semantics import SP, UNDEFINED, UPPER

WORD_BITS = POINTER_BITS = 16
OP1, OP2, RES0, RES1, SUMEXT, MODE, OP1H, OP2H, RES2, RES3, CONTROL = range(16, 27)
LOCATIONS = (SP, *range(4, 27), *range(UPPER + 4, UPPER + 16), *"CZNVI", UNDEFINED)
NARROW = dict.fromkeys(range(UPPER + 4, UPPER + 16), 4)
PRESERVED = (*range(4, 11), *range(UPPER + 4, UPPER + 11))
FIXED: dict[int, int] = {}
STACK_POINTER = (SP,)
STACK_GAP = 0
STACK_ALIGN = (2, 2)
LINK = None
LEAST_BYTES = 1
DATA_SPACE = 0


SIGNED, ACCUMULATE, WIDE = 2, 4, 8
"""The bits of the multiplier's mode."""
_RESULTS = (RES0, RES1, RES2, RES3, SUMEXT)


@cache
def _narrow_product(has_mpy32: bool, mode: int) -> Product:
    """What a write to OP2 starts."""
    if mode & WIDE:
        return _wide_product(False, (3, 5, 6, 7, 7), mode)

    def run(cpu: Cpu) -> None:
        a, b = cpu.register(OP1), cpu.register(OP2)
        total = signed(a, 16) * signed(b, 16) if mode & SIGNED else a * b
        if mode & ACCUMULATE:
            total = total + cpu.register(RES0) + (cpu.register(RES1) << 16)
        cpu.set_register(RES0, total & 0xFFFF)
        cpu.set_register(RES1, field(total, 16, 16))
        cpu.set_register(SUMEXT, field(total, 31, 1) * 0xFFFF if mode & SIGNED else total >> 32)
        for upper in (RES2, RES3) if has_mpy32 else ():
            # Nothing may rely on these, neither for a value nor to have been cleared.
            cpu.set_register(upper, cpu.register(upper) ^ cpu.flag(UNDEFINED))

    return Product(run, dict(zip(_RESULTS, (3, 3, 4, 4, 3), strict=True)))


@cache
def _wide_product(has_high_word: bool, delays: tuple[int, ...], mode: int) -> Product:
    if mode & (SIGNED | ACCUMULATE):
        raise ValueError("only plain unsigned products of 32 bits are modelled")

    def run(cpu: Cpu) -> None:
        a = cpu.register(OP1) + (cpu.register(OP1H) << 16 if mode & WIDE else 0)
        b = cpu.register(OP2) + (cpu.register(OP2H) << 16 if has_high_word else 0)
        rest = a * b
        for register in _RESULTS[:4]:
            cpu.set_register(register, rest & 0xFFFF)
            rest = rest >> 16
        cpu.set_register(SUMEXT, 0)

    return Product(run, dict(zip(_RESULTS, delays, strict=True)))


def _low_word_written(mode: int) -> Product:
    return _wide_product(False, (3, 8, 10, 11, 11) if mode & WIDE else (3, 5, 6, 7, 7), mode)


def _high_word_written(mode: int) -> Product:
    return _wide_product(True, (0, 3, 5, 6, 6) if mode & WIDE else (0, 3, 4, 4, 4), mode)


def _read_cycle(instruction: Instruction) -> int:
    """An indirect source has no word of address to fetch first."""
    source = instruction.operands[0]
    return (
        2 if isinstance(source, Mem) and isinstance(source.base, Reg) and not source.offset else 3
    )


@cache
def multiplier(features: frozenset[str]) -> Multiplier | None:
    if "mul" not in features:
        return None
    has_mpy32 = "mpy32" in features
    ports = {
        **{mode: Port(OP1, selects=mode) for mode in (0, SIGNED, ACCUMULATE, SIGNED | ACCUMULATE)},
        0x08: Port(OP2, starts=partial(_narrow_product, has_mpy32)),
        0x0A: Port(RES0),
        0x0C: Port(RES1),
        0x0E: Port(SUMEXT),
    }
    if has_mpy32:
        ports |= {
            0x10: Port(OP1, selects=0),
            0x12: Port(OP1H, selects=WIDE),
            0x20: Port(OP2, starts=_low_word_written),
            0x22: Port(OP2H, starts=_high_word_written),
            **{0x24 + 2 * index: Port(register) for index, register in enumerate(_RESULTS[:4])},
            0x2C: Port(CONTROL, selects=0),
        }
    return Multiplier(ports, MODE, CONTROL if has_mpy32 else None, _read_cycle)


def address_bits(instruction: Instruction) -> int:
    return POINTER_BITS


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
            offset += -offset % min(size, 2)
            places.append(offset)
            offset += size
        register += words
    return places


def place_result(size: int) -> tuple[int, ...]:
    return (12, 13)[: (size + 1) // 2]


def holds(cpu: Cpu, condition: str) -> int:
    """No instruction is predicated."""
    return 1
