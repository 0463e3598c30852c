"""The meaning of each word operation, on integers and on partly known bits."""

import operator
from collections.abc import Callable, Sequence

from .ir import Bits, Const, Kind, Operand

_MONOTONE = (Kind.AND, Kind.OR, Kind.CONCAT, Kind.SEXT, Kind.BSWAP)


def ones(width: int) -> int:
    return (1 << width) - 1


def signed(number: int, width: int) -> int:
    number &= ones(width)
    return number - (1 << width) if number >> width - 1 else number


def trailing_zeros(number: int, width: int) -> int:
    return min((number & -number).bit_length() - 1, width) if number else width


_BINARY: dict[Kind, Callable[[int, int], int]] = {
    Kind.ADD: operator.add,
    Kind.SUB: operator.sub,
    Kind.MUL: operator.mul,
    Kind.AND: operator.and_,
    Kind.OR: operator.or_,
    Kind.XOR: operator.xor,
    Kind.SHL: operator.lshift,
    Kind.SHR: operator.rshift,
    Kind.EXTRACT: operator.rshift,
    Kind.EQ: operator.eq,
    Kind.NE: operator.ne,
    Kind.LT: operator.lt,
}


def evaluate(kind: Kind, width: int, args: Sequence[Operand], values: Sequence[int]) -> int:
    """The result of an operation whose operands `args` hold `values`."""
    x, y = values[0], values[-1]
    if binary := _BINARY.get(kind):
        return binary(x, y) & ones(width)
    match kind:
        case Kind.NOT:
            result = ~x
        case Kind.ROTL:
            result = (x << y) | (x >> (width - y))
        case Kind.ROTR:
            result = (x >> y) | (x << (width - y))
        case Kind.CONCAT:
            result = 0
            for arg, value in zip(reversed(args), reversed(values), strict=True):
                result = (result << arg.width) | value
        case Kind.MASK:
            result = -x
        case Kind.ADD_HALVES | Kind.SUB_HALVES:
            sign = 1 if kind is Kind.ADD_HALVES else -1
            result = ((x + sign * y) & 0xFFFF) | (((x >> 16) + sign * (y >> 16)) << 16)
        case _:
            result = _composite(kind, width, signed(x, args[0].width), y, args[-1].width)
    return result & ones(width)


def _composite(kind: Kind, width: int, x: int, y: int, y_width: int) -> int:
    match kind:
        case Kind.SAR:
            return x >> y
        case Kind.SEXT:
            return x
        case Kind.ADD_HALVES | Kind.SUB_HALVES:
            sign = 1 if kind is Kind.ADD_HALVES else -1
            return ((x + sign * y) & 0xFFFF) | (((x >> 16) + sign * (y >> 16)) << 16)
        case Kind.SMUL:
            return x * signed(y, y_width)
        case Kind.SLT:
            return x < signed(y, y_width)
    return int.from_bytes(x.to_bytes(width // 8, "little", signed=True), "big")


def known_bits(kind: Kind, width: int, args: Sequence[Operand], known: Sequence[Bits]) -> Bits:
    x, y, full = known[0], known[-1], ones(width)
    shifts = kind in (Kind.SHL, Kind.SHR, Kind.SAR, Kind.ROTL, Kind.EXTRACT)
    if (shifts and isinstance(args[1], Const)) or kind in _MONOTONE:
        return Bits(
            evaluate(kind, width, args, [bits.must for bits in known]),
            evaluate(kind, width, args, [bits.may for bits in known]),
        )
    match kind:
        case Kind.XOR:
            return Bits(x.must & ~y.may | y.must & ~x.may, (x.may | y.may) & ~(x.must & y.must))
        case Kind.NOT:
            return Bits(full & ~x.may, full & ~x.must)
        case Kind.ADD:
            least, most = x.must + y.must, x.may + y.may
            unknown = (least ^ most) | (x.must ^ x.may) | (y.must ^ y.may)
            return Bits(least & ~unknown & full, (least | unknown) & full)
        case Kind.MUL:
            low = trailing_zeros(x.may, width) + trailing_zeros(y.may, width)
            return Bits(0, ones((x.may * y.may).bit_length()) & ~ones(low) & full)
        case Kind.SHR:
            return Bits(0, ones(x.may.bit_length()))
        case Kind.EQ | Kind.NE if x.must & ~y.may or y.must & ~x.may:
            return Bits(int(kind is Kind.NE), int(kind is Kind.NE))
        case Kind.LT:
            return Bits(int(x.may < y.must), int(x.must < y.may))
    return Bits(0, full)
