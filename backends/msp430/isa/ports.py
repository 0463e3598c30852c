"""The multiplier's registers, and what a write to each starts. Of MPY32, the unsigned products.

The mode is the offset at which the first operand's last word was written.
"""

from collections.abc import Callable, Mapping
from functools import cache

from codegen.target.semantics import Cpu, Value, field, signed

OP1, OP2, RESLO, RESHI, SUMEXT, MODE, OP1H, OP2H, RES2, RES3, CONTROL = LOCATIONS = range(16, 27)
"""Numbered after the core's registers."""
RESULT = (RESLO, RESHI, RES2, RES3)
MPY32H = 0x12
_FRACTIONAL_OR_SATURATING = 0xC

Start = Callable[[int], Callable[[Cpu], None]]


def _store(cpu: Cpu, total: Value, registers: tuple[int, ...]) -> None:
    for index, register in enumerate(registers):
        cpu.set_register(register, field(total, 16 * index, 16))


def _first_operand(cpu: Cpu, mode: int) -> Value:
    cpu.require(int(mode in (0, 0x10, MPY32H)), "of the wide products, only MPY is modelled")
    low = cpu.register(OP1)
    return low + (cpu.register(OP1H) << 16) if mode == MPY32H else low


@cache
def _multiply(mode: int) -> Callable[[Cpu], None]:
    is_signed, accumulates = mode & 2, mode & 4

    def run(cpu: Cpu) -> None:
        a, b = cpu.register(OP1), cpu.register(OP2)
        total = signed(a, 16) * signed(b, 16) if is_signed else a * b
        if accumulates:
            total = total + cpu.register(RESLO) + (cpu.register(RESHI) << 16)
        cpu.set_register(RESLO, total & 0xFFFF)
        cpu.set_register(RESHI, field(total, 16, 16))
        cpu.set_register(SUMEXT, field(total, 31, 1) * 0xFFFF if is_signed else total >> 32)

    return _multiply_low(mode) if mode == MPY32H else run


@cache
def _multiply_low(mode: int) -> Callable[[Cpu], None]:
    def run(cpu: Cpu) -> None:
        _store(cpu, _first_operand(cpu, mode) * cpu.register(OP2), RESULT[:3])
        cpu.set_register(RES3, 0)
        cpu.set_register(SUMEXT, 0)

    return run


@cache
def _multiply_high(mode: int) -> Callable[[Cpu], None]:
    def run(cpu: Cpu) -> None:
        so_far = cpu.register(RESHI) + (cpu.register(RES2) << 16)
        _store(cpu, so_far + _first_operand(cpu, mode) * cpu.register(OP2H), RESULT[1:])

    return run


def _widen(mode: int) -> Callable[[Cpu], None]:
    return _set_wide


def _set_wide(cpu: Cpu) -> None:
    cpu.set_register(MODE, MPY32H)


def _plain(start: Start) -> Start:
    @cache
    def checked(mode: int) -> Callable[[Cpu], None]:
        def run(cpu: Cpu) -> None:
            cpu.require(
                cpu.is_zero(cpu.register(CONTROL) & _FRACTIONAL_OR_SATURATING),
                "it multiplies in a mode that its caller may have left on",
            )
            start(mode)(cpu)

        return run

    return checked


_MPY: Mapping[int, tuple[int, Start | None]] = {
    **dict.fromkeys((0, 2, 4, 6), (OP1, None)),
    8: (OP2, _multiply),
    10: (RESLO, None),
    12: (RESHI, None),
    14: (SUMEXT, None),
}
_MPY32: Mapping[int, tuple[int, Start | None]] = {
    **_MPY,
    8: (OP2, _plain(_multiply)),
    0x10: (OP1, None),
    MPY32H: (OP1H, _widen),
    0x20: (OP2, _plain(_multiply_low)),
    0x22: (OP2H, _multiply_high),
    **{0x24 + 2 * index: (register, None) for index, register in enumerate(RESULT)},
    0x2C: (CONTROL, None),
}


def ports(features: frozenset[str]) -> Mapping[int, tuple[int, Start | None]]:
    """By offset: the register, and what a write to it starts in a given mode."""
    return _MPY32 if "mpy32" in features else _MPY
