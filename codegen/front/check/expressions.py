"""Gives each expression of the syntax tree its meaning."""

from codegen.errors import InputError, alternatives
from codegen.front import nodes as n
from codegen.front.syntax import tree
from codegen.front.types import BOOL, U8, Array, Slice, Type, parts

from . import calls, declarations, operators, places
from .context import Context, read
from .conversions import as_value, coerce, relocated, tuple_type
from .values import (
    Builtin,
    Items,
    Meaning,
    Module,
    as_integer,
    as_sized,
    bounded_size,
    describe,
    is_constant,
    short,
)

_SPILL_DEPTH = 48  # later layers recurse on expressions, so a long chain is cut into statements


def evaluate(cx: Context, node: tree.Expr, hint: Type | None = None) -> Meaning:
    """`hint` is the type that the surroundings want. It only types what has no type of its own."""
    at = node.location
    cx.session.expand(1, at)
    match node:
        case tree.Number() | tree.Text():
            return node.value
        case tree.Name():
            return _name(cx, node)
        case tree.Unary():
            return _shallow(
                cx, node, operators.unary(cx, node.operator, evaluate(cx, node.operand, hint), at)
            )
        case tree.Binary():
            return _shallow(cx, node, _binary(cx, node, hint))
        case tree.Apply():
            return calls.apply(cx, node, hint)
        case tree.Subscript():
            return _subscript(cx, node)
        case tree.Section():
            return _section(cx, node)
        case tree.Attribute():
            return _attribute(cx, node)
        case tree.Listing():
            return _listing(cx, node, hint)
        case tree.Repeat():
            return _repeat(cx, node, hint)
    assert isinstance(node, tree.Comprehension)
    return _comprehension(cx, node, hint)


def typed(cx: Context, node: tree.Expr, type_: Type) -> n.Expr:
    return coerce(cx, evaluate(cx, node, type_), type_, node.location)


def value(cx: Context, node: tree.Expr, hint: Type | None = None) -> n.Expr:
    return as_value(cx, evaluate(cx, node, hint), node.location, hint)


def compile_time(cx: Context, node: tree.Expr, hint: Type | None = None) -> Meaning:
    with cx.at_compile_time():
        meaning = evaluate(cx, node, hint)
        if hint:
            meaning = coerce(cx, meaning, hint, node.location)
    if meaning is None or not is_constant(meaning):
        cause = f"expected a compile-time value, found {describe(meaning)}"
        raise InputError(cause, node.location)
    return meaning


def integer(cx: Context, node: tree.Expr) -> int:
    return as_integer(compile_time(cx, node), node.location)


def sized_type(cx: Context, node: tree.Expr) -> Type:
    return as_sized(compile_time(cx, node), node.location)


def inspected(cx: Context, node: tree.Expr) -> Meaning:
    """For its type alone: the expression does not run."""
    outer, cx.compile_time = (cx.compile_time, cx.unset), False
    cx.unset = set()
    with cx.nested():
        meaning = evaluate(cx, node)
    cx.compile_time, cx.unset = outer
    return meaning


def target(cx: Context, node: tree.Expr) -> n.Place:
    """A place that is about to be written, and so may still be unset."""
    base = node
    while isinstance(base, tree.Subscript | tree.Section | tree.Attribute):
        base = base.base
    if isinstance(base, tree.Name) and isinstance(found := cx.scope.get(base.name), n.Variable):
        cx.unset.discard(found)
    return places.writable(cx, evaluate(cx, node), node.location)


def _shallow(cx: Context, node: tree.Expr, meaning: Meaning) -> Meaning:
    deep = node.depth % _SPILL_DEPTH == 0 and isinstance(meaning, n.Op)
    return cx.spill(meaning) if deep and isinstance(meaning, n.Op) else meaning


def _name(cx: Context, node: tree.Name) -> Meaning:
    if node.name not in cx.scope:
        return relocated(declarations.resolve(cx, node), node.location)
    found = cx.scope[node.name]
    if not isinstance(found, n.Variable):
        return relocated(found, node.location)
    if cx.compile_time:
        hint = "use a const, a `const` parameter, or the counter of a `const for`"
        raise InputError(f"{node.name} is not known at compile time", node.location, hint)
    if found in cx.unset:
        raise InputError(f"{node.name} is read before it is set", node.location, "assign it first")
    return read(found, node.location)


def _binary(cx: Context, node: tree.Binary, hint: Type | None) -> Meaning:
    symbol = node.operator
    if symbol in operators.COMPARISONS:
        hint = None
    left = evaluate(cx, node.left, hint)
    if isinstance(left, n.Const) and left.type == BOOL and symbol == ("&&", "||")[left.value == 1]:
        return left
    wanted = left.type if isinstance(left, n.Expr) else hint
    right = evaluate(cx, node.right, U8 if symbol in ("<<", ">>") else wanted)
    return operators.binary(cx, symbol, left, right, node.location, hint)


def _subscript(cx: Context, node: tree.Subscript) -> Meaning:
    base, at = evaluate(cx, node.base), node.index.location
    index = evaluate(cx, node.index, cx.session.usize)
    if not isinstance(base, Items):
        return places.element(cx, as_value(cx, base, node.location), index, at)
    if not is_constant(index):
        return places.element(cx, as_value(cx, base, node.location), index, at)
    position, length = as_integer(index, at), len(base.items)
    if not 0 <= position < length:
        cause = f"index {short(position)} is out of range for a length of {length}"
        raise InputError(cause, at, f"the indices run from 0 to {length - 1}")
    return base.items[position]


def _section(cx: Context, node: tree.Section) -> Meaning:
    base, usize = value(cx, node.base), cx.session.usize
    start = evaluate(cx, node.start, usize) if node.start else 0
    end = evaluate(cx, node.end, usize) if node.end else places.length_of(cx, base, node.location)
    return places.section(cx, base, start, end, node.location)


def _attribute(cx: Context, node: tree.Attribute) -> Meaning:
    base, at = evaluate(cx, node.base), node.location
    if isinstance(base, Module):
        return relocated(declarations.member(cx.session, base, node.name, at), at)
    if base != Builtin("target"):
        return places.member(cx, as_value(cx, base, at), node.name, at)
    config = cx.session.config
    facts: dict[str, int | str] = {
        "word_bits": config.word_bits, "isa": config.isa, "cpu": config.cpu, "opt": config.opt,
        "flash": config.flash_bytes, "ram": config.ram_bytes,
    }  # fmt: skip
    if node.name not in facts:
        raise InputError(f"target has no member {node.name}", at, alternatives(node.name, facts))
    return facts[node.name]


def _item_hint(hint: Type | None) -> Type | None:
    return hint.element if isinstance(hint, Array | Slice) else None


def _listing(cx: Context, node: tree.Listing, hint: Type | None) -> Meaning:
    hints: tuple[Type | None, ...] = parts(hint) if hint else ()
    if len(hints) != len(node.items):
        hints = (_item_hint(hint),) * len(node.items)
    items = [evaluate(cx, item, wanted) for item, wanted in zip(node.items, hints, strict=True)]
    if node.is_tuple and all(isinstance(item, Type) for item in items):
        types = [as_sized(item, node.location) for item in items]
        return bounded_size(tuple_type(types), node.location)
    if len(items) == 1 and isinstance(items[0], Type):
        return Slice(as_sized(items[0], node.location))
    return Items(tuple(items), node.is_tuple)


def _repeat(cx: Context, node: tree.Repeat, hint: Type | None) -> Meaning:
    item, count = evaluate(cx, node.item, _item_hint(hint)), integer(cx, node.count)
    if isinstance(item, Type):
        return bounded_size(Array(as_sized(item, node.location), count), node.count.location)
    bounded_size(Array(U8, count), node.count.location)
    cx.session.expand(count // 16, node.location)
    if isinstance(item, n.Op):
        item = cx.spill(item)
    return Items((item,) * count)


def _comprehension(cx: Context, node: tree.Comprehension, hint: Type | None) -> Meaning:
    start, end = integer(cx, node.start), integer(cx, node.end)
    bounded_size(Array(U8, end - start), node.end.location)
    items = []
    for counter in range(start, end):
        with cx.scoped():
            cx.scope[node.counter.name] = counter
            items.append(evaluate(cx, node.item, _item_hint(hint)))
    return Items(tuple(items))
