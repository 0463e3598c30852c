"""Division by a constant, as a product and a shift, so that its time is constant too."""

from codegen.errors import InputError, Location
from codegen.front import nodes as n
from codegen.front.ranges import interval
from codegen.front.types import U16, U32, Word

from .context import Context, constant
from .values import known_integer


def divide(cx: Context, symbol: str, a: n.Expr, b: n.Expr, at: Location) -> n.Expr:
    """`/` or `%` on words. As in C, a signed quotient is rounded towards zero."""
    word, divisor = a.type, known_integer(b)
    assert isinstance(word, Word)
    if divisor == 0:
        raise InputError("division by zero", at)
    if word.signed:
        return _signed(cx, symbol, cx.reusable(a), cx.reusable(b), word, at)
    if divisor and divisor.bit_count() == 1:
        if symbol == "/":
            return _shifted(cx, "shr", a, divisor.bit_length() - 1, at)
        return cx.op("and", word, at, a, constant(word, divisor - 1, at))
    if cx.kind == "const" or (divisor and isinstance(a, n.Const)):
        return cx.op("div" if symbol == "/" else "mod", word, at, a, b)
    if divisor is None:
        cause = f"at run time, {symbol} needs a constant on its right"
        raise InputError(cause, at, "any divisor works in a `const fn`")
    if symbol == "/":
        return _quotient(cx, a, divisor, word, at)
    a = cx.reusable(a)
    multiple = cx.op("mul", word, at, _quotient(cx, a, divisor, word, at), b)
    return cx.bounded(cx.op("sub", word, at, a, multiple), divisor - 1)


def reciprocal(divisor: int, most: int) -> tuple[int, int, int]:
    """The least (factor, addend, shift) with x // divisor == (x * factor + addend) >> shift for
    every x up to `most`. Rounding the factor down, with an addend, can save a bit of it."""
    shift = 0
    while True:
        factor, short_by = divmod(1 << shift, divisor)
        if (divisor - short_by) * most < 1 << shift:
            return factor + 1, 0, shift
        if 0 < short_by * (most + 1) <= 1 << shift:
            return factor, factor, shift
        shift += 1


def _quotient(cx: Context, a: n.Expr, divisor: int, word: Word, at: Location) -> n.Expr:
    most = interval(a, cx.intervals)[1]
    if most < divisor:
        return constant(word, 0, at)
    factor, addend, shift = reciprocal(divisor, most)
    needed = (most * factor + addend).bit_length()
    if needed > 32 and not cx.session.config.long_products:
        for dropped in (8, 16, *range(1, 16)):
            if _estimates_well(divisor, most, dropped):
                return cx.op("cast", word, at, _corrected(cx, a, divisor, dropped, at))
    wide = Word(next((bits for bits in (8, 16, 32, 64) if bits >= needed), needed + -needed % 32))
    product = cx.op("mul", wide, at, cx.op("cast", wide, at, a), constant(wide, factor, at))
    if addend:
        product = cx.op("add", wide, at, product, constant(wide, addend, at))
    return cx.op("cast", word, at, _shifted(cx, "shr", product, shift, at))


def _estimates_well(divisor: int, most: int, dropped: int) -> bool:
    """Whether 16 bits of the dividend and of the reciprocal give the quotient, or one less."""
    factor, short_by = divmod(1 << (16 + dropped), divisor)
    fits = max(most >> dropped, factor, 2 * divisor) < 1 << 16
    return fits and ((most >> dropped) * short_by >> 16) + (1 << dropped) < divisor


def _corrected(cx: Context, a: n.Expr, divisor: int, dropped: int, at: Location) -> n.Expr:
    def op(name: str, word: Word, *args: n.Expr | int) -> n.Expr:
        words = (constant(word, x, at) if isinstance(x, int) else x for x in args)
        return cx.op(name, word, at, *words)

    a = cx.reusable(a)
    top = op("cast", U32, op("cast", U16, _shifted(cx, "shr", a, dropped, at)))
    scaled = op("mul", U32, top, (1 << (16 + dropped)) // divisor)
    word = U32 if cx.session.config.word_bits == 32 else U16
    estimate = cx.reusable(op("cast", word, _shifted(cx, "shr", scaled, 16, at)))
    rest = op("sub", word, op("cast", word, a), op("mul", word, estimate, divisor))
    short = _shifted(cx, "shr", op("sub", word, divisor - 1, rest), word.bits - 1, at)
    return op("add", word, estimate, short)


def _signed(cx: Context, symbol: str, a: n.Expr, b: n.Expr, word: Word, at: Location) -> n.Expr:
    def negated_if(sign: n.Expr, value: n.Expr) -> n.Expr:
        return cx.op("sub", word, at, cx.op("xor", word, at, value, sign), sign)

    signs = [cx.reusable(_shifted(cx, "sar", side, word.bits - 1, at)) for side in (a, b)]
    top, bottom = (
        cx.op("cast", Word(word.bits), at, negated_if(sign, side))
        for sign, side in zip(signs, (a, b), strict=True)
    )
    magnitude = cx.op("cast", word, at, divide(cx, symbol, top, bottom, at))
    return negated_if(cx.op("xor", word, at, *signs) if symbol == "/" else signs[0], magnitude)


def _shifted(cx: Context, op: str, word: n.Expr, amount: int, at: Location) -> n.Expr:
    return cx.op(op, word.type, at, word, constant(U16, amount, at)) if amount else word
