"""Signed operations and the byte swap in terms of the basic ones, for a backend that lacks them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .ir import Const, Kind, Operand

if TYPE_CHECKING:
    from .builder import Builder


def in_basic_kinds(b: Builder, kind: Kind, width: int, args: tuple[Operand, ...]) -> Operand:
    x, y = args[0], args[-1]
    match kind:
        case Kind.SEXT:
            return b.concat([x, _sign(b, x, width - x.width)])
        case Kind.SAR if isinstance(y, Const):
            return b.concat([b.extract(x, y.value, width - y.value), _sign(b, x, y.value)])
        case Kind.SAR:
            sign = _sign(b, x, width)
            shifted = b.op(Kind.SHR, width, b.op(Kind.XOR, width, x, sign), y)
            return b.op(Kind.XOR, width, shifted, sign)
        case Kind.SMUL:
            return b.op(Kind.MUL, width, b.sign_extend(x, width), b.sign_extend(y, width))
        case Kind.SLT:
            top = Const(x.width, 1 << x.width - 1)
            return b.op(Kind.LT, 1, *(b.op(Kind.XOR, x.width, arg, top) for arg in args))
    assert kind is Kind.BSWAP
    return b.concat([b.extract(x, low, 8) for low in range(width - 8, -8, -8)])


def _sign(b: Builder, word: Operand, width: int) -> Operand:
    return b.op(Kind.MASK, width, b.extract(word, word.width - 1, 1))
