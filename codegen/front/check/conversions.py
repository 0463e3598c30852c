"""Gives values their types: implicitly where nothing can be lost, and by casts elsewhere."""

from collections.abc import Callable
from dataclasses import replace

from codegen.errors import InputError, Location
from codegen.front import nodes as n
from codegen.front import polynomials
from codegen.front.ranges import interval
from codegen.front.types import (
    BOOL,
    U8,
    U16,
    Array,
    BinaryField,
    ExtensionField,
    Field,
    PrimeField,
    Slice,
    Struct,
    StructMember,
    Type,
    Word,
    parts,
)

from . import places
from .context import Context, aggregate, constant, read
from .values import Items, Meaning, bounded_size, constant_value, describe, short

PUBLIC_HINT = "declare what it depends on `public`, or use declassify() if it may be revealed"


def coerce(cx: Context, meaning: Meaning, type_: Type, at: Location) -> n.Expr:
    match meaning:
        case n.Expr() if meaning.type == type_:
            return meaning
        case int() if isinstance(type_, Word | Field) and type_ != BOOL:
            return _number(meaning, type_, at)
        case str() if isinstance(type_, Array | Slice) and type_.element == U8:
            return coerce(cx, Items(tuple(meaning.encode())), type_, at)
        case Items(items) if isinstance(type_, Slice):
            array = bounded_size(Array(type_.element, len(items)), at)
            return coerce(cx, coerce(cx, meaning, array, at), type_, at)
        case Items(items) if items and len(items) == len(parts(type_)):
            return compose(cx, type_, list(items), [at] * len(items), at)
        case n.Expr(type=Array(element, length)) if type_ == Slice(element):
            base = cx.place(meaning)
            return n.View(type_, base.secret, at, base, cx.size(0, at), cx.size(length, at))
        case n.Expr() if isinstance(type_, ExtensionField) and meaning.type == type_.base:
            return aggregate(type_, [meaning, constant(type_.base, 0, at)], at)
        case n.Expr(type=BinaryField() as own) if (
            isinstance(type_, BinaryField) and own.plain == type_.plain
        ):
            return cx.op("convert", type_, at, meaning)
        case n.Expr(type=Struct(distinct=True)):
            return coerce(cx, places.member(cx, meaning, "value", at), type_, at)
        case n.Expr() if isinstance(type_, Word) and _counts_within(cx, meaning, type_):
            return cx.op("cast", type_, at, meaning)
    hint = ""
    if isinstance(meaning, n.Expr) and isinstance(meaning.type, Word) and not parts(type_):
        hint = f"convert it with {type_}(...)"
    raise InputError(f"expected {type_}, found {describe(meaning)}", at, hint)


def _counts_within(cx: Context, value: n.Expr, word: Word) -> bool:
    """A loop counter, or a formula of counters, mixes with any word that holds its range."""
    if value.type != cx.session.usize or word == BOOL:
        return False
    high = interval(value, cx.intervals)[1]
    return high <= (word.mask >> word.signed) and high < cx.session.usize.mask


def _number(value: int, type_: Word | Field, at: Location) -> n.Expr:
    if isinstance(type_, PrimeField):
        return constant(type_, value % type_.modulus, at)
    if isinstance(type_, ExtensionField):
        return constant(type_, (value % type_.base.modulus, 0), at)
    limit = 1 << type_.bits
    if isinstance(type_, Word) and type_.signed and type_.number(value % limit) != value:
        hint = f"{type_} holds -2^{type_.bits - 1} to 2^{type_.bits - 1} - 1"
        raise InputError(f"{short(value)} does not fit {type_}", at, hint)
    if not (-limit if isinstance(type_, Word) else 0) <= value < limit:
        hint = f"{type_} holds 0 to 2^{type_.bits} - 1"
        raise InputError(f"{short(value)} does not fit {type_}", at, hint)
    return constant(type_, value % limit, at)


def compose(
    cx: Context, type_: Type, meanings: list[Meaning], locations: list[Location], at: Location
) -> n.Expr:
    cx.session.expand(len(meanings) // 16, at)
    rows = zip(meanings, parts(type_), locations, strict=True)
    items = [coerce(cx, meaning, part, where) for meaning, part, where in rows]
    if isinstance(type_, Struct):
        for member, item in zip(type_.members, items, strict=True):
            if member.public:
                cx.require_public(item, f"the value for public {member.name}", PUBLIC_HINT)
    return aggregate(type_, items, at)


def natural_type(meaning: Meaning) -> Type | None:
    if isinstance(meaning, n.Expr):
        return meaning.type
    if isinstance(meaning, str) and meaning:
        return Array(U8, len(meaning.encode()))
    if not isinstance(meaning, Items):
        return None
    known = [type_ for item in meaning.items if (type_ := natural_type(item))]
    if any(isinstance(type_, Slice) for type_ in known):
        return None
    if meaning.is_tuple:
        return tuple_type(known) if len(known) == len(meaning.items) else None
    return Array(known[0], len(meaning.items)) if known else None


def tuple_type(types: list[Type]) -> Struct:
    return Struct("", tuple(StructMember(str(at), type_) for at, type_ in enumerate(types)))


def as_value(cx: Context, meaning: Meaning, at: Location, hint: Type | None = None) -> n.Expr:
    type_ = natural_type(meaning) or hint
    if type_:
        return coerce(cx, meaning, type_, at)
    if isinstance(meaning, int | Items):
        cause = f"{describe(meaning)} has no type here"
        raise InputError(cause, at, "give it one, as in `u32(1)` or `var x: u32 = 1`")
    raise InputError(f"expected a value, found {describe(meaning)}", at)


def as_word(cx: Context, meaning: Meaning, at: Location, hint: Type | None = None) -> n.Expr:
    value = as_value(cx, meaning, at, hint)
    if not isinstance(value.type, Word):
        raise InputError(f"expected a word such as u32, found {value.type}", at)
    return value


def width(value: n.Expr) -> int:
    assert isinstance(value.type, Word)
    return value.type.bits


def cast(cx: Context, meaning: Meaning, type_: Type, at: Location) -> n.Expr:
    if isinstance(meaning, n.Expr) and meaning.type != type_:
        meaning = places.unwrapped(cx, meaning)
    if isinstance(meaning, int) and isinstance(type_, Word):
        return constant(type_, int(meaning != 0) if type_ == BOOL else meaning & type_.mask, at)
    if not isinstance(meaning, n.Expr) or meaning.type == type_:
        return coerce(cx, meaning, type_, at)
    match meaning.type, type_:
        case Word(), Word(role="bool"):
            return cx.op("ne", BOOL, at, meaning, constant(meaning.type, 0, at))
        case Word(bits, signed=True), Word() if bits < type_.bits:
            return cx.op("sext", type_, at, meaning)
        case Word(), Word():
            return cx.op("cast", type_, at, meaning)
        case Word(), ExtensionField(base=base):
            return coerce(cx, cast(cx, meaning, base, at), type_, at)
        case Word(), PrimeField() | BinaryField():
            return _into_field(cx, meaning, type_, at)
        case PrimeField(byte_length=length) | BinaryField(byte_length=length), Word():
            _unreflected(meaning.type, at)
            data = cx.op("to_bytes", Array(U8, length), at, meaning)
            least = regroup(cx, data, Word(8 * length), at)
            if isinstance(meaning.type, PrimeField) and meaning.type.is_small:
                least = cx.bounded(least, meaning.type.modulus - 1)
            return cast(cx, least, type_, at)
    return coerce(cx, meaning, type_, at)


def _into_field(cx: Context, word: n.Expr, field: PrimeField | BinaryField, at: Location) -> n.Expr:
    assert isinstance(word.type, Word)
    bits, most = word.type.bits, 8 * field.byte_length
    negative = word.type.signed and isinstance(field, PrimeField)
    if isinstance(field, PrimeField):
        if not negative and (bits <= most or not field.is_small):
            return cx.op("from_bytes", field, at, word)
    elif bits <= most:
        data = regroup(cx, cx.op("cast", Word(most), at, word), Array(U8, field.byte_length), at)
        return cx.op("from_bytes", _unreflected(field, at), at, cx.place(data))
    if (
        isinstance(field, PrimeField)
        and interval(word, cx.intervals)[1] >> min(most, bits - negative) == 0
    ):
        return _into_field(cx, cx.op("cast", Word(min(most, bits)), at, word), field, at)
    word = cx.reusable(word)

    def term(low: int, count: int) -> n.Expr:
        moved = cx.op("shr", word.type, at, word, constant(U16, low, at)) if low else word
        piece = _into_field(cx, cx.op("cast", Word(count), at, moved), field, at)
        if isinstance(field, PrimeField):
            weight = pow(2, low, field.modulus)
        else:
            weight = polynomials.remainder(1 << low, field.polynomial)
        return cx.op("mul", field, at, piece, constant(field, weight, at)) if low else piece

    magnitude = bits - 1 if negative else bits
    total = term(0, min(most, magnitude))
    for low in range(most, magnitude, most):
        total = cx.op("add", field, at, cx.reusable(total), term(low, min(most, magnitude - low)))
    return cx.op("sub", field, at, total, term(magnitude, 1)) if negative else total


def _unreflected(field: Type, at: Location) -> Type:
    if isinstance(field, BinaryField) and field.reflected:
        cause = f"{field} is reflected, so it has no one form as a word"
        raise InputError(cause, at, "use from_bytes or to_bytes")
    return field


def word_layout(type_: Type, at: Location) -> tuple[Word, int]:
    """The word and the count of a word (which counts as 0) or an array of words."""
    if isinstance(type_, Word):
        return type_, 0
    if isinstance(type_, Array) and isinstance(type_.element, Word):
        return type_.element, type_.length
    hint = "take a view of fixed length, as in s[i..i + 4]" if isinstance(type_, Slice) else ""
    raise InputError(f"expected a word or an array of words, found {type_}", at, hint)


def regroup(cx: Context, value: n.Expr, type_: Type, at: Location, swap: bool = False) -> n.Expr:
    """The same bits as other words, lowest first. `swap` reverses the bytes of the wider ones."""
    (old, old_count), (new, new_count) = word_layout(value.type, at), word_layout(type_, at)
    have, want = old.bits * max(old_count, 1), new.bits * max(new_count, 1)
    if have != want:
        raise InputError(f"{value.type} has {have} bits, but {type_} has {want}", at)
    if max(old.bits, new.bits) % min(old.bits, new.bits):
        cause = f"{old} and {new} do not divide each other"
        raise InputError(cause, at, f"go through u{have}")

    def ordered(word: n.Expr) -> n.Expr:
        return cx.op("bswap", word.type, at, word) if swap and width(word) > 8 else word

    if value.type == type_:
        return value
    if not new_count:
        return ordered(cx.op("pack" if old_count else "cast", new, at, cx.place(value)))
    if not old_count:
        return cx.op("unpack", type_, at, ordered(value))
    source = cx.place(value)
    if constant_value(source) is None and cx.makes_a_loop(min(old_count, new_count)):
        return _regrouped_in_a_loop(cx, source, type_, ordered)
    cx.session.expand(min(old_count, new_count), at)
    if new.bits >= old.bits:
        group = new.bits // old.bits
        views = [
            cx.view(source, cx.size(start, at), cx.size(group, at))
            for start in range(0, old_count, group)
        ]
        return aggregate(type_, [ordered(cx.op("pack", new, at, view)) for view in views], at)
    piece = Array(new, old.bits // new.bits)
    words = [ordered(places.element(cx, source, k, at)) for k in range(old_count)]
    if constant_value(source) is not None:
        pieces = [constant_value(cx.op("unpack", piece, at, word)) for word in words]
        flat = [item for chunk in pieces if isinstance(chunk, tuple) for item in chunk]
        return constant(type_, tuple(flat), at)
    result = cx.temporary(type_, value.secret, at)
    for k, word in enumerate(words):
        view = cx.view(result, cx.size(k * piece.length, at), cx.size(piece.length, at))
        cx.emit(n.Assign(at, view, n.Op(piece, word.secret, at, "unpack", (word,))))
    return result


def _regrouped_in_a_loop(
    cx: Context, source: n.Place, type_: Type, ordered: Callable[[n.Expr], n.Expr]
) -> n.Expr:
    at = source.location
    (old, old_count), (new, new_count) = word_layout(source.type, at), word_layout(type_, at)
    trips = min(old_count, new_count)
    result, counter = (
        cx.temporary(type_, source.secret, at),
        cx.variable("i", cx.session.usize, False, at),
    )

    def part(whole: n.Place, word: Word, count: int) -> n.Place:
        if count == trips:
            return n.Index(word, whole.secret, at, whole, read(counter, at))
        size = cx.size(count // trips, at)
        return cx.view(whole, cx.op("mul", size.type, at, read(counter, at), size), size)

    item, target = part(source, old, old_count), part(result, new, new_count)
    if old_count > trips:
        made = ordered(cx.op("pack", new, at, item))
    else:
        op = "unpack" if new_count > trips else "cast"
        made = n.Op(target.type, item.secret, at, op, (ordered(item),))
    step = n.Assign(at, target, made)
    cx.emit(n.For(at, counter, cx.size(0, at), cx.size(trips, at), 1, (step,)))
    return result


def relocated(meaning: Meaning, at: Location) -> Meaning:
    return replace(meaning, location=at) if isinstance(meaning, n.Expr) else meaning
