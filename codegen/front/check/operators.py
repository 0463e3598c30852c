"""Unary and binary operators, on compile-time integers, words, fields and arrays of words."""

import operator
from collections.abc import Callable

from codegen.errors import InputError, Location
from codegen.front import nodes as n
from codegen.front.ranges import interval
from codegen.front.syntax import limits
from codegen.front.types import BOOL, Array, BinaryField, ExtensionField, Field, Slice, Type, Word

from . import division, places, sequences
from .context import Context, aggregate, constant
from .conversions import as_value, as_word, coerce, natural_type, width
from .values import Meaning, as_integer, as_sized, describe, known_integer, short

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_NAMES = {"+": "add", "-": "sub", "*": "mul", "&": "and", "|": "or", "^": "xor"}
_ON_INTEGERS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.floordiv,
    "%": operator.mod, "&": operator.and_, "|": operator.or_, "^": operator.xor,
    "<<": operator.lshift, ">>": operator.rshift, "**": operator.pow,
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le,
    ">": operator.gt, ">=": operator.ge,
}  # fmt: skip


def on_integers(symbol: str, a: int, b: int, at: Location) -> int:
    if symbol in ("/", "%") and b == 0:
        raise InputError("division by zero", at)
    if symbol in ("<<", ">>", "**") and b < 0:
        raise InputError(f"the right side of {symbol} is negative", at)
    least = {"<<": b if a else 0, "**": (abs(a).bit_length() - 1) * b}.get(symbol, 0)
    if least <= limits.CONSTANT_BITS:
        value = int(_ON_INTEGERS[symbol](a, b))
        if value.bit_length() <= limits.CONSTANT_BITS:
            return value
    raise InputError(f"the constant is larger than the limit of {limits.CONSTANT_BITS:,} bits", at)


def unary(cx: Context, symbol: str, operand: Meaning, at: Location) -> Meaning:
    if symbol == "!":
        return cx.op("not", BOOL, at, coerce(cx, operand, BOOL, at))
    if symbol == "shared":
        return Array(as_sized(operand, at), 2, shared=True)
    if isinstance(operand, int):
        return -operand if symbol == "-" else ~operand
    value = as_value(cx, operand, at)
    if isinstance(value.type, Word) or symbol == "-" and isinstance(value.type, Field):
        return cx.op("neg" if symbol == "-" else "not", value.type, at, value)
    raise _undefined(symbol, value.type, at)


def binary(
    cx: Context, symbol: str, left: Meaning, right: Meaning, at: Location, hint: Type | None = None
) -> Meaning:
    if symbol in ("&&", "||"):
        a, b = coerce(cx, left, BOOL, at), coerce(cx, right, BOOL, at)
        return cx.op("and" if symbol == "&&" else "or", BOOL, at, a, b)
    if isinstance(left, int) and isinstance(right, int):
        value = on_integers(symbol, left, right, at)
        return constant(BOOL, value, at) if symbol in COMPARISONS else value
    if symbol in ("==", "!=") and all(isinstance(side, str | Type) for side in (left, right)):
        return constant(BOOL, int((left == right) == (symbol == "==")), at)
    if symbol in ("<<", ">>"):
        return shift(cx, "shl" if symbol == "<<" else "shr", as_word(cx, left, at, hint), right, at)
    if symbol == "**":
        return _power(cx, as_value(cx, left, at), as_integer(right, at), at)
    if symbol == "*" and (scaled := _scaled(cx, left, right, at) or _scaled(cx, right, left, at)):
        return scaled
    a, b = unify(cx, left, right, at, f"the two sides of {symbol}", hint)
    if isinstance(a.type, Word):
        return _on_words(cx, symbol, a, b, at)
    if isinstance(a.type, Field):
        return _on_fields(cx, symbol, a, b, at)
    if symbol in ("==", "!="):
        equal = sequences.equal(cx, a, b, at)
        return equal if symbol == "==" else cx.op("not", BOOL, at, equal)
    if symbol in sequences.BITWISE and sequences.holds_words(a.type):
        return sequences.combined(cx, symbol, a, b, at)
    raise _undefined(symbol, a.type, at)


def unify(
    cx: Context, left: Meaning, right: Meaning, at: Location, what: str, hint: Type | None = None
) -> tuple[n.Expr, n.Expr]:
    """Brings two operands to one type."""
    a, b = natural_type(left), natural_type(right)
    usize = cx.session.usize
    if a and b and a != b:
        if hint == usize and {a, b} in ({usize, Word(8)}, {usize, Word(16)}):
            # In an index the narrow word widens, so that the sum cannot wrap.
            x, y = (as_value(cx, side, at) for side in (left, right))
            return (x, cx.op("cast", a, at, y)) if a == usize else (cx.op("cast", b, at, x), y)
        common = b if a == usize or isinstance(b, ExtensionField | Slice) else a
        common = common.plain if isinstance(common, BinaryField) else common
        try:
            return coerce(cx, left, common, at), coerce(cx, right, common, at)
        except InputError:
            words = isinstance(a, Word) and isinstance(b, Word)
            advice = f"convert one side, as in {common}(...)" if words else "both need one type"
            raise InputError(f"{what} differ in type: {a} and {b}", at, advice) from None
    type_ = a or b or as_value(cx, left, at, hint).type
    return coerce(cx, left, type_, at), coerce(cx, right, type_, at)


def shift(cx: Context, op: str, value: n.Expr, amount: Meaning, at: Location) -> n.Expr:
    bits = width(value)
    op = "sar" if op == "shr" and _is_signed(value) else op
    if (known := known_integer(amount)) is not None:
        if op in ("rotl", "rotr"):
            known %= bits
        elif not 0 <= known < bits:
            cause = f"a shift by {short(known)} is out of range for {value.type}"
            raise InputError(cause, at, f"shift by 0 to {bits - 1}")
        count = constant(Word(8 if bits <= 256 else 16), known, at)
        return cx.op(op, value.type, at, value, count) if known else value
    count_ = as_word(cx, amount, at)
    if interval(count_, cx.intervals)[1] >= bits:
        count_ = cx.op("cast", Word(width(count_)), at, count_) if _is_signed(count_) else count_
        count_ = division.divide(cx, "%", count_, constant(count_.type, bits, at), at)
    return cx.op(op, value.type, at, value, count_)


def _is_signed(word: n.Expr) -> bool:
    return isinstance(word.type, Word) and word.type.signed


def _on_words(cx: Context, symbol: str, a: n.Expr, b: n.Expr, at: Location) -> n.Expr:
    if symbol in COMPARISONS:
        op = {"==": "eq", "!=": "ne", "<": "lt", ">": "lt"}.get(symbol, "le")
        if op in ("lt", "le"):
            a, b = _in_unsigned_order(cx, a, at), _in_unsigned_order(cx, b, at)
        return cx.op(op, BOOL, at, *((b, a) if symbol[0] == ">" else (a, b)))
    if a.type == BOOL and symbol not in "&|^":
        raise _undefined(symbol, BOOL, at)
    if symbol in _NAMES:
        return cx.op(_NAMES[symbol], a.type, at, a, b)
    return division.divide(cx, symbol, a, b, at)


def _in_unsigned_order(cx: Context, word: n.Expr, at: Location) -> n.Expr:
    if _is_signed(word):
        return cx.op("xor", word.type, at, word, constant(word.type, 1 << (width(word) - 1), at))
    return word


def _on_fields(cx: Context, symbol: str, a: n.Expr, b: n.Expr, at: Location) -> n.Expr:
    if symbol in ("+", "-", "*"):
        return cx.op(_NAMES[symbol], a.type, at, a, b)
    if symbol == "/":
        return cx.op("mul", a.type, at, a, cx.op("inverse", b.type, at, b))
    if symbol in ("==", "!="):
        equal = cx.op("is_zero", BOOL, at, cx.op("sub", a.type, at, a, b))
        return equal if symbol == "==" else cx.op("not", BOOL, at, equal)
    raise _undefined(symbol, a.type, at)


def _scaled(cx: Context, element: Meaning, factor: Meaning, at: Location) -> n.Expr | None:
    """An element of an extension times one of its base field takes two products, not four."""
    if not (isinstance(element, n.Expr) and isinstance(element.type, ExtensionField)):
        return None
    if not isinstance(factor, n.Expr) or factor.type != element.type.base:
        return None
    whole, by = cx.reusable(element), cx.reusable(factor)
    items = [cx.op("mul", by.type, at, places.element(cx, whole, k, at), by) for k in (0, 1)]
    return aggregate(element.type, items, at)


def _power(cx: Context, base: n.Expr, exponent: int, at: Location) -> n.Expr:
    if not isinstance(base.type, Field):
        raise _undefined("**", base.type, at)
    if exponent < 0:
        base, exponent = cx.op("inverse", base.type, at, base), -exponent
    if exponent < 2:
        return base if exponent else coerce(cx, 1, base.type, at)
    if exponent == 2:
        base = cx.reusable(base)
        return cx.op("mul", base.type, at, base, base)
    return cx.op("pow", base.type, at, base, constant(Word(exponent.bit_length()), exponent, at))


def _undefined(symbol: str, type_: Meaning, at: Location) -> InputError:
    if isinstance(type_, Field):
        hint = "a field has + - * / == != and, for a power, **"
    elif type_ == BOOL:
        hint = "a bool has && || ! & | ^; convert it with u8(...) to count"
    elif isinstance(type_, Word):
        hint = "a word has + - * & | ^ ~ << >> and the comparisons"
    else:
        hint = "work on its parts, one by one"
    return InputError(f"{symbol} is not defined on {describe(type_)}", at, hint)
