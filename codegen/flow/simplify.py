"""Algebraic rules, applied as each operation is built.

None reorders the work on secrets or takes a rotation apart: the source's order is a good schedule,
and a backend wants rotations whole.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from .arithmetic import evaluate, ones, signed, trailing_zeros
from .ir import Const, Kind, Operand, Value
from .linear import Linear, linear

if TYPE_CHECKING:
    from .builder import Builder

Args = tuple[Operand, ...]


def simplify(b: Builder, kind: Kind, width: int, args: Args) -> Operand | None:
    """Something simpler that has the same value, if there is anything."""
    x, y = args[0], args[-1]
    match kind:
        case Kind.CONCAT:
            return _concat(b, width, args)
        case Kind.EXTRACT:
            assert isinstance(y, Const)
            return _extract(b, width, x, y.value)
        case Kind.MASK:
            return x if width == 1 else None
        case Kind.ADD_HALVES | Kind.SUB_HALVES:
            return None
        case Kind.NOT:
            return _not(b, x)
        case Kind.MUL:
            return _multiply(b, width, x, y)
        case Kind.SAR | Kind.SEXT | Kind.SMUL | Kind.SLT:
            return _signed(b, kind, width, x, y)
        case Kind.BSWAP:
            return _byte_swap(b, x)
        case Kind.EQ | Kind.NE | Kind.LT:
            return _compare(b, kind, x, y)
        case Kind.SHL | Kind.SHR | Kind.ROTL | Kind.ROTR:
            return _shift(b, kind, x, y.value) if isinstance(y, Const) else None
    if isinstance(y, Const):
        return _with_constant(b, kind, x, y)
    return _with_value(b, kind, x, y)


def _by_constant(b: Builder, word: Operand, kind: Kind) -> tuple[Operand, int] | None:
    args = b.made_by(word, kind)
    return (args[0], args[1].value) if args and isinstance(args[1], Const) else None


def _with_constant(b: Builder, kind: Kind, x: Operand, y: Const) -> Operand | None:
    width, known = x.width, b.bits(x)
    if kind is Kind.AND:
        if not known.may & ~y.value:
            return x
        if not x.secret and (parted := _low_bits_apart(b, x, y)):
            return parted
    elif y.value == 0 or (kind is Kind.OR and not y.value & ~known.must):
        return x
    if kind is Kind.XOR and y.value == ones(width):
        return b.op(Kind.NOT, width, x)
    if kind is Kind.SUB:
        return None if x.secret else b.op(Kind.ADD, width, x, Const(width, -y.value & ones(width)))
    if inner := _by_constant(b, x, kind):
        both = evaluate(kind, width, (y, y), (inner[1], y.value))
        return b.op(kind, width, inner[0], Const(width, both))
    return None


def _low_bits_apart(b: Builder, x: Operand, mask: Const) -> Operand | None:
    """(8i + 11) & 15 is ((8i + 8) & 15) + 3, so that many such indices share two bases."""
    added, width = _by_constant(b, x, Kind.ADD), x.width
    if not added or mask.value & (mask.value + 1):
        return None
    word, constant = added
    low = constant & ones(trailing_zeros(b.bits(word).may, width))
    high = constant & mask.value & ~low
    if high == constant:
        return None
    base = b.op(Kind.AND, width, b.op(Kind.ADD, width, word, Const(width, high)), mask)
    return b.op(Kind.ADD, width, base, Const(width, low & mask.value))


def _with_value(b: Builder, kind: Kind, x: Operand, y: Operand) -> Operand | None:
    if kind is Kind.SUB and not (x.secret or y.secret) and not (gap := _gap(b, x, y)).terms:
        return Const(x.width, gap.constant & ones(x.width))
    if x is y and kind is not Kind.ADD:
        return x if kind in (Kind.AND, Kind.OR) else Const(x.width, 0)
    if kind in (Kind.AND, Kind.SUB):
        return None
    for first, second in ((x, y), (y, x)):
        if kind is Kind.XOR and (inner := b.made_by(first, Kind.XOR)) and second in inner:
            return inner[inner[0] is second]
        left, right = _by_constant(b, first, Kind.SHL), _by_constant(b, second, Kind.SHR)
        if left and right and left[0] is right[0] and left[1] + right[1] == x.width:
            return b.shift(Kind.ROTL, *left)
    return None


def _gap(b: Builder, x: Operand, y: Operand) -> Linear:
    return linear(x, b.made, b.ranges).plus(linear(y, b.made, b.ranges), -1)


def _ordered(b: Builder, x: Operand, y: Operand) -> int | None:
    """x < y, if the ranges of the counters in them settle it."""
    forms = [
        linear(word, b.made, b.ranges) if isinstance(word, Value) else Linear(word.value)
        for word in (x, y)
    ]
    if not all(form.fits(x.width, b.ranges) for form in forms):
        return None
    least, most = forms[0].plus(forms[1], -1).reach(b.ranges)
    return 1 if most < 0 else 0 if least >= 0 else None


def _not(b: Builder, x: Operand) -> Operand | None:
    if inner := b.made_by(x, Kind.NOT):
        return inner[0]
    for kind, opposite in ((Kind.EQ, Kind.NE), (Kind.NE, Kind.EQ)):
        if inner := b.made_by(x, kind):
            return b.op(opposite, 1, *inner)
    return None


def _multiply(b: Builder, width: int, x: Operand, y: Operand) -> Operand | None:
    if isinstance(y, Const) and y.value.bit_count() == 1:
        return b.shift(Kind.SHL, b.resize(x, width), y.value.bit_length() - 1)
    if any(arg.width == width and b.made_by(arg, Kind.SEXT) for arg in (x, y)):
        short = [_shortest_signed(b, b.resize(arg, width)) for arg in (x, y)]
        if Kind.SMUL in b.traits.native_kinds and max(arg.width for arg in short) < width:
            return b.op(Kind.SMUL, width, *short)
    narrow = b.unextended(x), b.unextended(y)
    return b.op(Kind.MUL, width, *narrow) if narrow != (x, y) else None


def _shortest_signed(b: Builder, word: Operand) -> Operand:
    """The narrowest word at hand that sign-extends to this one. A constant keeps whole bytes."""
    if isinstance(word, Const):
        number = signed(word.value, word.width)
        bytes_needed = max(number, ~number).bit_length() // 8 + 1
        return b.resize(word, min(8 << (bytes_needed - 1).bit_length(), word.width))
    return (b.made_by(word, Kind.SEXT) or (word,))[0]


def _signed(b: Builder, kind: Kind, width: int, x: Operand, y: Operand) -> Operand | None:
    natural = [not b.bits(arg).may >> arg.width - 1 for arg in (x, y)]
    if kind is Kind.SEXT:
        inner = b.made_by(x, Kind.SEXT)
        if natural[0]:
            return b.resize(x, width)
        return b.sign_extend(inner[0], width) if inner else None
    if kind is Kind.SAR:
        if natural[0]:
            return b.op(Kind.SHR, width, x, y)
        return _shift(b, kind, x, y.value) if isinstance(y, Const) else None
    if kind is Kind.SLT and y == Const(y.width, 0):
        return b.extract(x, x.width - 1, 1)
    if all(natural) or (kind is Kind.SMUL and x.width == y.width == width):
        return b.op(Kind.MUL if kind is Kind.SMUL else Kind.LT, width, x, y)
    return None


def _byte_swap(b: Builder, x: Operand) -> Operand | None:
    if inner := b.made_by(x, Kind.BSWAP):
        return inner[0]
    parts = b.made_by(x, Kind.CONCAT)
    if parts and all(part.width % 8 == 0 for part in parts):
        return b.concat([b.byte_swap(part) for part in reversed(parts)])
    return None


def _compare(b: Builder, kind: Kind, x: Operand, y: Operand) -> Operand | None:
    if x is y:
        return Const(1, int(kind is Kind.EQ))
    if kind is Kind.LT and not (x.secret or y.secret) and (less := _ordered(b, x, y)) is not None:
        return Const(1, less)
    if kind is Kind.LT and isinstance(y, Const) and (added := _by_constant(b, x, Kind.ADD)):
        # 8i + 3 < 16 is 8i < 16, so the copies of an unrolled body make one test.
        low = ones(trailing_zeros(b.bits(added[0]).may | y.value, x.width))
        if added[1] <= low:
            return b.op(kind, 1, added[0], y)
    if kind is not Kind.LT and x.width == 1 and isinstance(y, Const):
        return x if y.value == (kind is Kind.EQ) else b.op(Kind.NOT, 1, x)
    narrow = max(
        b.unextended(word).width if not isinstance(word, Const) else word.value.bit_length()
        for word in (x, y)
    )
    if narrow < x.width:
        return b.op(kind, 1, b.resize(x, narrow), b.resize(y, narrow))
    return None


def _shift(b: Builder, kind: Kind, x: Operand, amount: int) -> Operand | None:
    if amount == 0:
        return x
    if kind is Kind.ROTR:
        return b.shift(Kind.ROTL, x, x.width - amount)
    inner = _by_constant(b, x, kind)
    if inner and (not x.secret or (kind is Kind.ROTL and inner[1] + amount == x.width)):
        return b.shift(kind, inner[0], inner[1] + amount)
    return None


def _extract(b: Builder, width: int, x: Operand, low: int) -> Operand | None:
    if width == x.width:
        return x
    for kind in (Kind.EXTRACT, Kind.SHR):
        inner = _by_constant(b, x, kind)
        # A declassifying copy is an extract too, and must stay between a secret and its users.
        if inner and inner[1] + low + width <= inner[0].width and inner[0].secret == x.secret:
            return b.extract(inner[0], inner[1] + low, width)
    if (short := b.made_by(x, Kind.SEXT)) and low < short[0].width:
        return b.sign_extend(b.extract(short[0], low, min(width, short[0].width - low)), width)
    if (swapped := b.made_by(x, Kind.BSWAP)) and low % 8 == 0 and width % 8 == 0:
        return b.byte_swap(b.extract(swapped[0], x.width - low - width, width))
    if parts := b.made_by(x, Kind.CONCAT):
        pieces, start = [], 0
        for part in parts:
            first, end = max(low, start), min(low + width, start + part.width)
            if first < end:
                pieces.append(b.extract(part, first - start, end - first))
            start += part.width
        return b.concat(pieces)
    return None


def _source(b: Builder, part: Operand) -> tuple[Operand, int]:
    inner = _by_constant(b, part, Kind.EXTRACT)
    return inner if inner and inner[0].secret == part.secret else (part, 0)


def _reversed_bytes(runs: list[tuple[Operand, int, int]]) -> bool:
    word, low, _ = runs[-1]
    return len(runs) > 1 and runs[::-1] == [(word, low + 8 * n, 8) for n in range(len(runs))]


def _concat(b: Builder, width: int, args: Args) -> Operand | None:
    runs: list[tuple[Operand, int, int]] = []  # a word, the lowest bit taken, and how many
    for part in (each for arg in args for each in b.made_by(arg, Kind.CONCAT) or (arg,)):
        word, low = _source(b, part)
        last, last_low, taken = runs[-1] if runs else (None, 0, 0)
        if isinstance(word, Const) and isinstance(last, Const):
            joined = Const(taken + word.width, last.value | word.value << taken)
            runs[-1] = (joined, 0, joined.width)
        elif word is last and low == last_low + taken:
            runs[-1] = (word, last_low, taken + part.width)
        else:
            runs.append((word, low, part.width))
    if len(runs) == 2 and runs[0][0] is runs[1][0] and runs[0][0].width == width:
        (word, low, taken), (_, second_low, _) = runs
        if second_low == 0 and low + taken == width:
            return b.shift(Kind.ROTL, word, taken)
    if Kind.BSWAP in b.traits.native_kinds and _reversed_bytes(runs):
        word, low, _ = runs[-1]
        return b.byte_swap(b.extract(word, low, width))
    if len(runs) > 1 and [taken for _, _, taken in runs] == [arg.width for arg in args]:
        return None
    parts = [b.extract(*run) for run in runs]
    return parts[0] if len(parts) == 1 else b.concat(parts)
