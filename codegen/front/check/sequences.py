"""Copies, bitwise operators and comparisons on whole arrays and slices."""

from collections.abc import Callable, Sequence

from codegen.errors import InputError, Location
from codegen.front import nodes as n
from codegen.front.ranges import Linear, linear
from codegen.front.types import BOOL, U8, Array, Slice, Struct, Type, Word, item_count, zero

from . import aliasing, operators, places
from .context import Context, aggregate, constant, read
from .conversions import as_value
from .values import constant_value

BITWISE = ("&", "|", "^")

Work = Callable[[list[n.Expr]], None]
"""What is done with one item, or one word of bytes, from each sequence."""


def is_swept(cx: Context, type_: Type) -> bool:
    """Whether work on all its items is a loop: it is long, or its bytes go a word at a time."""
    if not isinstance(type_, Array):
        return isinstance(type_, Slice)
    group = _bytes_at_a_time(cx, type_)
    return cx.makes_a_loop(item_count(type_)) or (group > 1 and type_.length >= group)


def _bytes_at_a_time(cx: Context, type_: Array | Slice) -> int:
    return cx.session.config.unaligned_bytes if type_.element == U8 and cx.kind == "plain" else 1


def holds_words(type_: Type) -> bool:
    if not isinstance(type_, Array | Slice):
        return False
    return isinstance(type_.element, Word) or holds_words(type_.element)


def clear(cx: Context, target: n.Place) -> None:
    def work(items: list[n.Expr]) -> None:
        clear(cx, cx.place(items[0]))

    if isinstance(target.type, Slice):
        _sweep(cx, [target], work, target.location)
    else:
        cx.store(target, constant(target.type, zero(target.type), target.location))


def copy(cx: Context, target: n.Place, source: n.Expr) -> None:
    def work(items: list[n.Expr]) -> None:
        cx.emit(n.Assign(source.location, cx.place(items[0]), items[1]))

    _update(cx, target, [source], work, source.location)


def combined(cx: Context, symbol: str, a: n.Expr, b: n.Expr, at: Location) -> n.Expr:
    if not isinstance(a.type, Array):
        hint = f"assign it, as in `r = a {symbol} b` or `a {symbol}= b`"
        raise InputError(f"{symbol} on slices has nowhere to put its result", at, hint)
    if is_swept(cx, a.type) and None in (constant_value(a), constant_value(b)):
        result = cx.temporary(a.type, a.secret or b.secret, at)
        combine(cx, result, symbol, [a, b], at)
        return result
    cx.session.expand(a.type.length, at)
    wholes, items = (cx.place(a), cx.place(b)), []
    for k in range(a.type.length):
        x, y = (places.element(cx, whole, k, at) for whole in wholes)
        items.append(as_value(cx, operators.binary(cx, symbol, x, y, at), at))
    return aggregate(a.type, items, at)


def combine(
    cx: Context, target: n.Place, symbol: str, sides: Sequence[n.Expr], at: Location
) -> None:
    def work(items: list[n.Expr]) -> None:
        item, left, right = cx.place(items[0]), items[1], items[2]
        packed = isinstance(item, n.View)
        if not packed and is_swept(cx, item.type):
            combine(cx, item, symbol, [left, right], at)
            return
        if packed:
            left, right = _packed(cx, left), _packed(cx, right)
        value = as_value(cx, operators.binary(cx, symbol, left, right, at), at)
        cx.store(item, cx.op("unpack", item.type, at, value) if packed else value)

    _update(cx, target, sides, work, at)


def equal(cx: Context, a: n.Expr, b: n.Expr, at: Location) -> n.Expr:
    """Reads all of both, whatever they hold."""
    values = constant_value(a), constant_value(b)
    if None not in values:
        return constant(BOOL, int(values[0] == values[1]), at)
    word = Word(cx.session.config.word_bits)
    difference = cx.temporary(word, a.secret or b.secret, at)
    cx.store(difference, constant(word, 0, at))

    def work(items: list[n.Expr]) -> None:
        x, y = items
        if isinstance(x.type, Array | Slice):
            _sweep(cx, [cx.place(x), cx.place(y)], compare, at)
        elif isinstance(x.type, Struct):
            for k in range(len(x.type.members)):
                work([places.member_at(cx.place(side), k, at) for side in items])
        else:
            fits = isinstance(x.type, Word) and x.type.bits <= word.bits
            change = as_value(cx, operators.binary(cx, "^" if fits else "!=", x, y, at), at)
            cx.store(difference, cx.op("or", word, at, difference, cx.op("cast", word, at, change)))

    def compare(items: list[n.Expr]) -> None:
        work([_packed(cx, item) if isinstance(item, n.View) else item for item in items])

    work([cx.place(a), cx.place(b)])
    return cx.op("eq", BOOL, at, difference, constant(word, 0, at))


def _packed(cx: Context, view: n.Expr) -> n.Expr:
    return cx.op("pack", Word(8 * item_count(view.type)), view.location, view)


def _update(
    cx: Context, target: n.Place, sources: Sequence[n.Expr], work: Work, at: Location
) -> None:
    """Goes through the items in an order in which none is written before it is read."""
    wholes, staggered = [cx.place(source) for source in sources], []
    for k, source in enumerate(wholes):
        if n.root(source) is not n.root(target) or aliasing.overlap(target, source) is False:
            continue
        if _difference(cx, _origin(cx, source)[1], _origin(cx, target)[1]) == Linear(0):
            continue
        if isinstance(source.type, Array):
            wholes[k] = cx.spill(source)
        else:
            staggered.append(_origin(cx, source)[1])
    if len(staggered) > 1:
        raise InputError("both slices may overlap the target", at, "do it in two steps")
    if not staggered:
        _sweep(cx, [target, *wholes], work, at)
        return
    arms = []
    for backwards in (False, True):
        with cx.nested() as statements:
            _sweep(cx, [target, *wholes], work, at, backwards)
        arms.append(tuple(statements))
    cx.emit(n.If(at, cx.op("le", BOOL, at, _origin(cx, target)[1], staggered[0]), *arms))


def _origin(cx: Context, place: n.Place) -> tuple[n.Place, n.Expr]:
    """What a view is a part of, and where in that it starts."""
    usize, at = cx.session.usize, place.location
    if not isinstance(place, n.View):
        return place, cx.size(0, at)
    base, outer = _origin(cx, place.base)
    start = place.start if place.start.type == usize else cx.op("cast", usize, at, place.start)
    return base, _sum(cx, outer, start)


def _sum(cx: Context, a: n.Expr, b: n.Expr) -> n.Expr:
    return b if constant_value(a) == 0 else cx.op("add", a.type, b.location, a, b)


def _difference(cx: Context, a: n.Expr, b: n.Expr) -> Linear:
    return linear(a, cx.definitions).plus(linear(b, cx.definitions), -1)


def _common_length(cx: Context, wholes: Sequence[n.Place], at: Location) -> n.Expr:
    lengths = [as_value(cx, places.length_of(cx, x, at), at, cx.session.usize) for x in wholes]
    for length in lengths[1:]:
        gap = _difference(cx, length, lengths[0])
        if not _follows(gap, cx.zeros):
            hint = "take views of one length, as in a[..len(b)], or add `requires len(a) == len(b)`"
            raise InputError("the two sides may differ in length", at, hint)
    return next((length for length in lengths if isinstance(length, n.Const)), lengths[0])


def _follows(gap: Linear, zeros: Sequence[Linear]) -> bool:
    """Whether `gap` is 0, by Gaussian elimination with the forms that are."""
    if not zeros or not gap.terms:
        return gap == Linear(0)
    first, *others = zeros
    if not first.terms:
        return _follows(gap, others)
    term, pivot = first.terms[0]

    def without_term(form: Linear) -> Linear:
        return Linear(0).plus(form, pivot).plus(first, -dict(form.terms).get(term, 0))

    return _follows(without_term(gap), [without_term(form) for form in others])


def _pinned(cx: Context, place: n.Place) -> n.Place:
    """The same place, whatever becomes of the variables in its indices."""
    if not isinstance(place, n.Index | n.Member | n.View):
        return place
    indices = [cx.kept(x) for x in n.operands(place)[1:]]
    return cx.place(n.with_operands(place, [_pinned(cx, place.base), *indices]))


def _sweep(
    cx: Context, wholes: Sequence[n.Place], work: Work, at: Location, backwards: bool = False
) -> None:
    """A loop over sequences of one length. Bytes go a word at a time where that is cheap."""
    usize, config, type_ = cx.session.usize, cx.session.config, wholes[0].type
    assert isinstance(type_, Array | Slice)
    element, length = type_.element, _common_length(cx, wholes, at)
    length = cx.kept(length)
    origins = [
        (_pinned(cx, base), cx.kept(start))
        for base, start in (_origin(cx, whole) for whole in wholes)
    ]

    def loop(first: n.Expr, trips: n.Expr, step: int) -> None:
        if constant_value(trips) == 0:
            return
        counter = cx.variable("i", usize, False, at)
        with cx.nested() as body:
            spots = [(base, _sum(cx, start, read(counter, at))) for base, start in origins]
            if step > 1:
                work([cx.view(base, index, cx.size(step, at)) for base, index in spots])
            else:
                work([n.Index(element, base.secret, at, base, index) for base, index in spots])
        cx.emit(n.For(at, counter, first, trips, step, tuple(body)))

    def with_length(op: str, number: int) -> n.Expr:
        return cx.op(op, usize, at, length, cx.size(number, at))

    group = _bytes_at_a_time(cx, type_)
    worthwhile = config.opt == "speed" or constant_value(with_length("and", group - 1)) == 0
    if backwards:
        loop(with_length("sub", 1), length, -1)
    elif group > 1 and worthwhile:
        loop(cx.size(0, at), with_length("shr", group.bit_length() - 1), group)
        loop(with_length("and", -group & usize.mask), with_length("and", group - 1), 1)
    else:
        loop(cx.size(0, at), length, 1)
