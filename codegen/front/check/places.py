"""Elements, members and views, with the checks on their indices."""

from codegen.errors import InputError, Location, alternatives
from codegen.front import nodes as n
from codegen.front.ranges import interval, linear
from codegen.front.types import Array, ExtensionField, Slice, Struct, Type, Word

from .context import Context, constant
from .values import Meaning, constant_value, describe, is_scalar, known_integer, short

_SECRET_HINT = "use lookup(table, index), or declare what it depends on `public`"


def element(cx: Context, base: n.Expr, index: Meaning, at: Location) -> n.Expr:
    base = unwrapped(cx, base)
    if isinstance(base.type, ExtensionField):
        position = known_integer(index)
        if position not in (0, 1):
            cause = f"an element of {base.type} has only the coefficients [0] and [1]"
            raise InputError(cause, at, "index it with the constant 0 or 1")
        if isinstance(base, n.Aggregate):
            return base.items[position]
        if isinstance(base, n.Const) and isinstance(base.value, tuple):
            return constant(base.type.base, base.value[position], at)
        return n.Index(base.type.base, base.secret, at, cx.place(base), cx.size(position, at))
    item_type, length = _sequence(base, at)
    offset = _offset(cx, index, 1, length, at)
    return _folded(n.Index(item_type, base.secret, base.location, cx.place(base), offset))


def member(cx: Context, base: n.Expr, name: str, at: Location) -> n.Expr:
    if not isinstance(base.type, Struct):
        hint = "its coefficients are [0] and [1]" if isinstance(base.type, ExtensionField) else ""
        raise InputError(f"{base.type} has no members", at, hint)
    if base.type.distinct and name != "value":
        return member(cx, unwrapped(cx, base), name, at)
    names = [member.name for member in base.type.members]
    if name not in names:
        raise InputError(f"{base.type} has no member {name}", at, alternatives(name, names))
    return _folded(member_at(cx.place(base), names.index(name), at))


def member_at(base: n.Place, position: int, at: Location) -> n.Member:
    assert isinstance(base.type, Struct)
    found = base.type.members[position]
    return n.Member(found.type, base.secret and not found.public, at, base, position)


def length_of(cx: Context, base: n.Expr, at: Location) -> int | n.Expr:
    base = unwrapped(cx, base)
    length = _sequence(base, at)[1]
    if length is not None:
        return length
    if isinstance(base, n.View):
        return base.length
    return n.Op(cx.session.usize, False, at, "length", (base,))


def section(cx: Context, base: n.Expr, start: Meaning, end: Meaning, at: Location) -> n.Expr:
    base = unwrapped(cx, base)
    item_type, length = _sequence(base, at)
    first, last = _offset(cx, start, 0, length, at), _offset(cx, end, 0, length, at)
    span = linear(last, cx.definitions).plus(linear(first, cx.definitions), -1)
    whole = cx.place(base)
    if span.constant == 0 and not span.terms:
        return n.View(Slice(item_type), base.secret, at, whole, first, cx.size(0, at))
    if span.terms:
        usize = cx.session.usize
        sizes = [x if x.type == usize else cx.op("cast", usize, at, x) for x in (last, first)]
        count = cx.op("sub", usize, at, *sizes)
        return n.View(Slice(item_type), base.secret, at, whole, first, count)
    if span.constant < 1:
        raise InputError("the view ends before it starts", at)
    _offset(cx, start, span.constant, length, at)
    count = cx.size(span.constant, at)
    return n.View(Array(item_type, span.constant), base.secret, at, whole, first, count)


def writable(cx: Context, meaning: Meaning, at: Location) -> n.Place:
    whole = n.root(meaning) if isinstance(meaning, n.Place) else None
    if not isinstance(whole, n.Variable) or whole.name.startswith("%"):
        cause = "this is not a variable, or a part of one, so it cannot be changed"
        raise InputError(cause, at, "constants and computed values are fixed; use a var")
    if whole not in cx.writable:
        hint = "declare it `inout`" if whole.mode == "in" else "only a `var` can change"
        raise InputError(f"{whole.name} cannot be changed", at, hint)
    assert isinstance(meaning, n.Place)
    if any(isinstance(x, n.Index) and x.index.secret for x in n.subexpressions(meaning)):
        raise InputError("a lookup cannot be changed", at, "write every entry, with select()")
    cx.require_unguarded(meaning)
    return meaning


def unwrapped(cx: Context, value: n.Expr) -> n.Expr:
    """What lies under the name of a `distinct` type."""
    if isinstance(value.type, Struct) and value.type.distinct:
        return unwrapped(cx, member(cx, value, "value", value.location))
    return value


def unsigned(cx: Context, index: n.Expr) -> n.Expr:
    """A negative index must stay out of range, however long the array."""
    usize = cx.session.usize
    if isinstance(index.type, Word) and index.type.signed:
        return cx.op(
            "sext" if index.type.bits < usize.bits else "cast", usize, index.location, index
        )
    return index


def _folded(place: n.Place) -> n.Expr:
    value = constant_value(place) if is_scalar(place.type) else None
    return place if value is None else constant(place.type, value, place.location)


def _sequence(base: n.Expr, at: Location) -> tuple[Type, int | None]:
    if not isinstance(base.type, Array | Slice):
        raise InputError(f"expected an array, found {base.type}", at)
    return base.type.element, base.type.length if isinstance(base.type, Array) else None


def _offset(cx: Context, index: Meaning, span: int, length: int | None, at: Location) -> n.Expr:
    """An index at which `span` elements must exist."""
    limit = cx.session.usize.mask if length is None else length
    reached: list[int] = []
    if (known := known_integer(index)) is not None:
        reached, index = [known], cx.size(known, at)
    elif isinstance(index, n.Expr) and isinstance(index.type, Word):
        cx.require_public(index, "the index", _SECRET_HINT)
        index = unsigned(cx, index)
        reached = _surely_reached(cx, index) if length else []
    else:
        raise InputError(f"an index must be a word or an integer, not {describe(index)}", at)
    for value in reached:
        if value < 0 or value + span > limit:
            worst = short(value if value < 0 else value + span - 1)
            cause = f"index {worst} is out of range for a length of {limit}"
            raise InputError(cause, at, f"the indices run from 0 to {limit - 1}")
    return index


def _surely_reached(cx: Context, index: n.Expr) -> list[int]:
    """Values that an index takes, or exceeds, whenever the statement runs."""
    form = linear(index, cx.definitions)
    low = high = form.constant
    for term, times in form.terms:
        if not isinstance(term, n.Variable) or term not in cx.counters:
            return [interval(index, cx.intervals)[0]]
        ends = [times * end for end in cx.counters[term]]
        low, high = low + min(ends), high + max(ends)
    assert isinstance(index.type, Word)
    wraps = low < 0 or high > index.type.mask
    return [] if wraps and not index.type.role else [low, high]
