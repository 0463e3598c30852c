"""Which operands the Thumb encodings take, and when 16 bits are enough."""

from collections.abc import Callable, Sequence
from typing import Any

from codegen.target.operands import Label, Mem, Operand, Reg, Shifted

from .semantics import LR, PC, SP, WORD, is_splat

GENERAL = (*range(13), LR)
BASES = (*GENERAL, SP)
STACK = Reg(SP)
Size = Callable[[Sequence[Operand]], int]


def is_modified_immediate(number: int) -> bool:
    """A byte that is repeated or shifted, as the data-processing instructions take."""
    if not -(1 << 31) <= number <= WORD:
        return False
    number &= WORD
    return is_splat(number) or number // (number & -number) < 256


def is_add_immediate(number: int) -> bool:
    return 0 <= number < 4096 or is_modified_immediate(number)


def single_bases(memory: Mem) -> tuple[int, ...]:
    if memory.index is not None:
        legal = not memory.offset and not memory.step and 0 <= memory.shift < 4
    elif memory.step:
        legal = abs(memory.step) < 256 and memory.offset in (0, abs(memory.step))
    else:
        legal = -256 < memory.offset < 4096
    return BASES if legal else ()


def double_bases(memory: Mem) -> tuple[int, ...]:
    reach = memory.step or memory.offset
    legal = (
        memory.index is None
        and reach % 4 == 0
        and abs(reach) <= 1020
        and memory.offset in (0, abs(reach) if memory.step else reach)
    )
    return BASES if legal else ()


def list_bases(memory: Mem) -> tuple[int, ...]:
    return BASES if memory.index is None and not memory.offset else ()


def low(*operands: Any) -> bool:
    return all(isinstance(operand, Reg) and operand.number < 8 for operand in operands)


def within(operand: Any, most: int, multiple: int = 1) -> bool:
    return isinstance(operand, int) and 0 <= operand <= most and operand % multiple == 0


def narrow_if(test: Callable[..., bool]) -> Size:
    return lambda operands: 2 if test(*operands) else 4


def _add(target: Any, left: Any, right: Any) -> bool:
    if isinstance(right, Reg):
        return target in (left, right)
    return left == STACK and (
        within(right, 508, 4) if target == STACK else low(target) and within(right, 1020, 4)
    )


def _adds(target: Any, left: Any, right: Any) -> bool:
    return low(target, left) and (low(right) or within(right, 255 if target == left else 7))


def _tied(target: Any, left: Any, right: Any) -> bool:
    return low(target, right) and target == left


def _either_tied(target: Any, left: Any, right: Any) -> bool:
    return _tied(target, left, right) or _tied(target, right, left)


def _shift(target: Any, source: Any, amount: Any) -> bool:
    return low(target, source) if isinstance(amount, int) else _tied(target, source, amount)


def _movs(target: Any, source: Any) -> bool:
    if isinstance(source, Shifted):
        return low(target, source.register) and source.kind in ("lsl", "lsr", "asr")
    return low(target) and (low(source) or within(source, 255))


def _transfer(size: int, offsets: bool = True) -> Callable[..., bool]:
    def test(data: Any, memory: Mem) -> bool:
        if memory.step or not low(data):
            return False
        if memory.index is not None:
            return low(memory.base, memory.index) and not memory.shift
        if memory.base == STACK:
            return size == 4 and within(memory.offset, 1020, 4)
        return offsets and low(memory.base) and within(memory.offset, 31 * size, size)

    return test


def _stack(extra: int) -> Callable[..., bool]:
    return lambda listed: all(low(one) or one == Reg(extra) for one in listed.registers)


def _ldm(memory: Mem, listed: Any) -> bool:
    if memory.base == STACK:
        return memory.step > 0 and _stack(PC)(listed)
    return (
        low(memory.base, *listed.registers)
        and memory.step >= 0
        and bool(memory.step) != (memory.base in listed.registers)
    )


def _stm(memory: Mem, listed: Any) -> bool:
    if memory.base == STACK:
        return memory.step < 0 and _stack(LR)(listed)
    return low(memory.base, *listed.registers) and memory.step > 0


NARROW: dict[str, Callable[..., bool]] = {
    "add": _add,
    "adds": _adds,
    "subs": _adds,
    "sub": lambda target, left, right: target == left == STACK and within(right, 508, 4),
    "rsbs": lambda target, left, right: low(target, left) and right == 0,
    "adcs": _either_tied,
    "ands": _either_tied,
    "orrs": _either_tied,
    "eors": _either_tied,
    "muls": _either_tied,
    "sbcs": _tied,
    "bics": _tied,
    "rors": _tied,
    "lsls": _shift,
    "lsrs": _shift,
    "asrs": _shift,
    "mov": lambda target, source: isinstance(source, Reg),
    "movs": _movs,
    "cmp": lambda left, right: isinstance(right, Reg) or low(left) and within(right, 255),
    **dict.fromkeys(
        (
            "mvns",
            "negs",
            "cmn",
            "tst",
            "uxtb",
            "uxth",
            "sxtb",
            "sxth",
            "rev",
            "rev16",
            "revsh",
            "borrowmasks",
        ),
        low,
    ),
    "ldr": _transfer(4),
    "ldrh": _transfer(2),
    "ldrb": _transfer(1),
    "str": _transfer(4),
    "strh": _transfer(2),
    "strb": _transfer(1),
    "ldrsh": _transfer(2, offsets=False),
    "ldrsb": _transfer(1, offsets=False),
    "ldm": _ldm,
    "stm": _stm,
    "push": _stack(LR),
    "pop": _stack(PC),
}
"""For each mnemonic that has a 16-bit encoding, whether some operands fit it."""


def near(target: Operand) -> bool:
    """A label is taken to be in reach; the layout widens a branch that is not."""
    return isinstance(target, Label)
