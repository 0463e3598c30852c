"""The built-in functions. Each takes its arguments unevaluated, and says how many it wants."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from codegen.errors import InputError, Location, alternatives
from codegen.front import nodes as n
from codegen.front.ranges import interval
from codegen.front.syntax import limits, tree
from codegen.front.types import (
    BOOL,
    U8,
    Array,
    BinaryField,
    ExtensionField,
    Field,
    PrimeField,
    Slice,
    Type,
    Word,
    zero,
)
from codegen.options import ALLOWANCES

from . import expressions, operators, places
from .context import Context, aggregate, constant, variables
from .conversions import as_value, as_word, coerce, regroup, width, word_layout
from .sliced import sliced
from .values import (
    Items,
    Meaning,
    as_integer,
    constant_value,
    describe,
    has_public_member,
    known_integer,
    short,
)


@dataclass(frozen=True)
class Site:
    """One use of a built-in."""

    cx: Context
    args: tuple[tree.Expr, ...]
    hint: Type | None
    at: Location

    def meaning(self, k: int, hint: Type | None = None) -> Meaning:
        return expressions.evaluate(self.cx, self.args[k], hint)

    def word(self, k: int, hint: Type | None = None) -> n.Expr:
        return as_word(self.cx, self.meaning(k, hint), self.args[k].location, hint)

    def type(self, k: int) -> Type:
        return expressions.sized_type(self.cx, self.args[k])

    def field(self, type_: Type) -> Field:
        if not isinstance(type_, Field):
            raise InputError(f"expected a field, found {type_}", self.args[0].location)
        return type_

    def element(self) -> tuple[n.Expr, Field]:
        value = expressions.value(self.cx, self.args[0], self.hint)
        return value, self.field(value.type)

    def choosable(self, type_: Type, chooser: n.Expr) -> None:
        if isinstance(type_, Slice):
            raise InputError("a slice cannot be selected or swapped", self.at, "use an array")
        if chooser.secret and has_public_member(type_):
            raise InputError(f"a secret cannot choose a {type_}, which has public members", self.at)


def _rotate(op: str, site: Site) -> Meaning:
    return operators.shift(site.cx, op, site.word(0, site.hint), site.meaning(1, U8), site.at)


def _whole_bytes(word: Word, at: Location) -> int:
    if word.bits % 8:
        raise InputError(f"{word} is not a whole number of bytes", at, "widen it with a cast")
    return word.bits // 8


def _bswap(site: Site) -> Meaning:
    value = site.word(0, site.hint)
    _whole_bytes(Word(width(value)), site.at)
    return site.cx.op("bswap", value.type, site.at, value)


def _clmul(site: Site) -> Meaning:
    a, b = operators.unify(site.cx, site.meaning(0), site.meaning(1), site.at, "the operands")
    return site.cx.op("clmul", Word(2 * width(as_word(site.cx, a, site.at))), site.at, a, b)


def _byte_form(type_: Type, at: Location) -> Array:
    word, count = word_layout(type_, at)
    return Array(U8, _whole_bytes(word, at) * max(count, 1))


def _from_ordered(big: bool, site: Site) -> Meaning:
    type_ = site.type(0)
    data = expressions.typed(site.cx, site.args[1], _byte_form(type_, site.at))
    return regroup(site.cx, data, type_, site.at, big)


def _to_ordered(big: bool, site: Site) -> Meaning:
    value = expressions.value(site.cx, site.args[0])
    return regroup(site.cx, value, _byte_form(value.type, site.at), site.at, big)


def _bitcast(site: Site) -> Meaning:
    return regroup(site.cx, expressions.value(site.cx, site.args[1]), site.type(0), site.at)


def _in_field(op: str, site: Site) -> Meaning:
    value, field = site.element()
    types: dict[str, Type] = {"is_zero": BOOL, "to_bytes": Array(U8, field.byte_length)}
    return site.cx.op(op, types.get(op, field), site.at, value)


def _from_bytes(site: Site) -> Meaning:
    field = site.field(site.type(0))
    data = expressions.typed(site.cx, site.args[1], Array(U8, field.byte_length))
    return site.cx.op("from_bytes", field, site.at, site.cx.place(data))


def _conjugate(site: Site) -> Meaning:
    cx, at = site.cx, site.at
    value, field = site.element()
    if not isinstance(field, ExtensionField):
        raise InputError(f"expected an extension field, found {field}", at)
    whole, base = cx.reusable(value), field.base
    low, high = (places.element(cx, whole, k, at) for k in (0, 1))
    if field.linear:
        scaled = cx.op("mul", base, at, high, constant(base, field.linear, at))
        low = cx.op("sub", base, at, low, scaled)
    return aggregate(field, [low, cx.op("neg", base, at, high)], at)


def _select(site: Site) -> Meaning:
    cx, at = site.cx, site.at
    condition = expressions.typed(cx, site.args[0], BOOL)
    if isinstance(condition, n.Const):
        return site.meaning(1 if condition.value else 2, site.hint)
    arms = site.meaning(1, site.hint), site.meaning(2, site.hint)
    a, b = operators.unify(cx, *arms, at, "the two choices", site.hint)
    site.choosable(a.type, condition)
    if not isinstance(a.type, Word):
        a, b = cx.place(a), cx.place(b)
    return cx.op("select", a.type, at, condition, a, b)


def _swap(site: Site) -> Meaning:
    cx = site.cx
    condition = expressions.typed(cx, site.args[0], BOOL)
    a, b = (places.writable(cx, site.meaning(k), site.args[k].location) for k in (1, 2))
    if a.type != b.type:
        raise InputError(f"the two places differ in type: {a.type} and {b.type}", site.at)
    site.choosable(a.type, condition)
    if not (a.secret and b.secret):
        for value in (condition, a, b):
            cx.require_public(value, "what is swapped with a public place", "make both secret")
    cx.emit(n.Swap(site.at, condition, a, b))
    return None


def _lookup(site: Site) -> Meaning:
    cx, at = site.cx, site.args[1].location
    table, index = places.unwrapped(cx, expressions.value(cx, site.args[0])), site.meaning(1)
    if not isinstance(index, n.Expr) or not index.secret:
        return places.element(cx, table, index, at)
    if not isinstance(table.type, Array):
        raise InputError(f"expected an array, found {table.type}", site.args[0].location)
    site.choosable(table.type, index)
    index = places.unsigned(cx, as_word(cx, index, at))
    highest, length = interval(index, cx.intervals)[1], table.type.length
    if highest >= length:
        cause = f"the index may reach {short(highest)}, out of range for a length of {length}"
        raise InputError(cause, at, f"mask it, as in `i & {(1 << length.bit_length() - 1) - 1}`")
    if "lookups" in cx.session.config.allow and not isinstance(table.type.element, Word):
        return n.Index(table.type.element, True, site.at, cx.place(table), index)
    return cx.op("lookup", table.type.element, site.at, cx.place(table), index)


def _sliced(site: Site) -> Meaning:
    table = expressions.value(site.cx, site.args[0])
    return sliced(site.cx, table, expressions.value(site.cx, site.args[1], site.hint), site.at)


def _declassify(site: Site) -> Meaning:
    value = site.word(0, site.hint)
    return n.Op(value.type, False, site.at, "declassify", (value,)) if value.secret else value


def _random(site: Site) -> Meaning:
    if site.cx.kind not in ("gadget", "masked") or site.cx.compile_time:
        hint = "elsewhere, take random bytes as a parameter"
        raise InputError("random() is only for a gadget or a masked fn", site.at, hint)
    if not isinstance(site.hint, Word):
        raise InputError("random() has no type here", site.at, "write `let r: u32 = random()`")
    return n.Op(site.hint, True, site.at, "random", ())


def _len(site: Site) -> Meaning:
    found = expressions.inspected(site.cx, site.args[0])
    if isinstance(found, Items):
        return len(found.items)
    if isinstance(found, Array):
        return found.length
    value = as_value(site.cx, found, site.at)
    if isinstance(value.type, Slice):
        value = expressions.value(site.cx, site.args[0])
    return places.length_of(site.cx, value, site.at)


def _type_of(site: Site) -> Meaning:
    return as_value(site.cx, expressions.inspected(site.cx, site.args[0]), site.at).type


def _bits(site: Site) -> Meaning:
    type_, count = site.type(0), 1
    while isinstance(type_, Array):
        count *= type_.length
        type_ = type_.element
    if not isinstance(type_, Word | PrimeField | BinaryField):
        raise InputError(f"expected a word, a prime field or a binary one, found {type_}", site.at)
    return count * type_.bits


def _prepared(site: Site) -> Meaning:
    if not isinstance(field := site.type(0), BinaryField):
        raise InputError(f"expected a binary field, found {field}", site.at)
    config = site.cx.session.config
    if config.portable:  # portable C multiplies bit by bit, so it has nothing to prepare
        return field.plain
    allowed = [policy for policy in ("lookups", "branches") if policy in config.allow]
    return field.prepare(allowed[0] if allowed else "default")


def _modulus(site: Site) -> Meaning:
    field = site.field(site.type(0))
    if isinstance(field, BinaryField):
        return field.polynomial
    return (field.base if isinstance(field, ExtensionField) else field).modulus


def word_type(bits: int, at: Location) -> Word:
    if not 1 <= bits <= limits.WORD_BITS:
        raise InputError(f"a word has 1 to {limits.WORD_BITS} bits, not {short(bits)}", at)
    return Word(bits)


def _integer(site: Site) -> Meaning:
    found = expressions.compile_time(site.cx, site.args[0])
    value = constant_value(found) if isinstance(found, n.Expr) else None
    is_element = isinstance(found, n.Expr) and not isinstance(found.type, Word)
    return value if is_element and isinstance(value, int) else as_integer(found, site.at)


def _extreme(symbol: str, site: Site) -> Meaning:
    cx, at = site.cx, site.at
    a, b = site.meaning(0, site.hint), site.meaning(1, site.hint)
    if isinstance(a, int) and isinstance(b, int):
        return min(a, b) if symbol == "<" else max(a, b)
    x, y = operators.unify(cx, a, b, at, "the operands")
    x, y = (cx.reusable(as_word(cx, side, at)) for side in (x, y))
    first = coerce(cx, operators.binary(cx, symbol, x, y, at), BOOL, at)
    return cx.op("select", x.type, at, first, x, y)


def _text(site: Site, k: int) -> str:
    found = site.meaning(k)
    if not isinstance(found, str):
        raise InputError(f"expected a string, found {describe(found)}", site.args[k].location)
    return found


def _allowed(site: Site) -> Meaning:
    name = _text(site, 0)
    if name not in ALLOWANCES:
        raise InputError(f"--allow has no {name}", site.at, alternatives(name, ALLOWANCES))
    return constant(BOOL, int(name in site.cx.session.config.allow), site.at)


def _assert(site: Site) -> Meaning:
    found = expressions.inspected(site.cx, site.args[0])
    if isinstance(found, n.Expr) and any(x.mode != "local" for x in variables(found)):
        hint = "state what the caller keeps to with `requires CONDITION`, at the top of the body"
        raise InputError("an assertion must be known at compile time", site.at, hint)
    if not known_integer(expressions.compile_time(site.cx, site.args[0], BOOL)):
        users = " -> ".join(site.cx.session.active.values())
        raise InputError(f"assertion failed: {_text(site, 1)}", site.at, f"in {users}")
    return None


def _number(site: Site) -> int:
    return expressions.integer(site.cx, site.args[0])


_BUILTINS: dict[str, tuple[str, Callable[[Site], Meaning]]] = {
    "rotl": ("word, amount", partial(_rotate, "rotl")),
    "rotr": ("word, amount", partial(_rotate, "rotr")),
    "bswap": ("word", _bswap),
    "clmul": ("a, b", _clmul),
    "from_le": ("type, bytes", partial(_from_ordered, False)),
    "from_be": ("type, bytes", partial(_from_ordered, True)),
    "to_le": ("words", partial(_to_ordered, False)),
    "to_be": ("words", partial(_to_ordered, True)),
    "bitcast": ("type, words", _bitcast),
    "inverse": ("element", partial(_in_field, "inverse")),
    "canonical": ("element", partial(_in_field, "canonical")),
    "is_zero": ("element", partial(_in_field, "is_zero")),
    "to_bytes": ("element", partial(_in_field, "to_bytes")),
    "from_bytes": ("field, bytes", _from_bytes),
    "conjugate": ("element", _conjugate),
    "select": ("condition, if_true, if_false", _select),
    "swap": ("condition, a, b", _swap),
    "lookup": ("table, index", _lookup),
    "sliced": ("table, rows", _sliced),
    "declassify": ("word", _declassify),
    "random": ("", _random),
    "len": ("array", _len),
    "zero": ("type", lambda site: constant(type_ := site.type(0), zero(type_), site.at)),
    "min": ("a, b", partial(_extreme, "<")),
    "max": ("a, b", partial(_extreme, ">")),
    "type_of": ("value", _type_of),
    "bits": ("type", _bits),
    "byte_length": ("field", lambda site: site.field(site.type(0)).byte_length),
    "prepared": ("field", _prepared),
    "modulus": ("field", _modulus),
    "word": ("bits", lambda site: word_type(_number(site), site.at)),
    "integer": ("constant", _integer),
    "bit_length": ("integer", lambda site: _number(site).bit_length()),
    "allowed": ("name", _allowed),
    "assert": ("condition, message", _assert),
}
NAMES = tuple(_BUILTINS)


def apply(cx: Context, name: str, node: tree.Apply, hint: Type | None) -> Meaning:
    parameters, implementation = _BUILTINS[name]
    count = len(parameters.split(",")) if parameters else 0
    if len(node.arguments) != count or any(argument.name for argument in node.arguments):
        cause = f"{name} takes {count} argument{'s' * (count != 1)}, without names"
        raise InputError(cause, node.location, f"write {name}({parameters})")
    args = tuple(argument.value for argument in node.arguments)
    return implementation(Site(cx, args, hint, node.location))
