"""Names outside functions. Each declaration is evaluated when it is first needed."""

import re
from collections.abc import Iterable, Sequence

from codegen.errors import InputError, Location, alternatives
from codegen.front import nodes as n
from codegen.front.syntax import tree
from codegen.front.types import BOOL, U8, Array, Struct, StructMember, Type, Word, is_byte_string

from . import builtins, contracts, expressions, fields, functions
from .context import Context
from .session import Session
from .values import (
    Builtin,
    Meaning,
    Module,
    Template,
    as_sized,
    as_type,
    bounded_size,
    describe,
    is_scalar,
    known_integer,
    short,
)

_EXCLUSIVE = (("in", "inout", "out"), ("public", "secret"), ("public", "shared"))


def resolve(cx: Context, node: tree.Name) -> Meaning:
    name, at, session = node.name, node.location, cx.session
    if name in cx.module.declarations:
        return member(session, cx.module, name, at)
    if re.fullmatch(r"u[1-9][0-9]{0,8}", name):
        return builtins.word_type(int(name[1:]), at)
    if name in ("i8", "i16", "i32", "i64"):
        return Word(int(name[1:]), signed=True)
    if name in builtins.NAMES or name == "target":
        return Builtin(name)
    fixed: dict[str, Meaning] = {
        "bool": BOOL,
        "usize": session.usize,
        "int": Word(max(16, session.config.word_bits), "int", signed=True),
        "true": n.Const(BOOL, False, at, 1),
        "false": n.Const(BOOL, False, at, 0),
    }
    if name in fixed:
        return fixed[name]
    words = ("u8", "u16", "u32", "u64")
    hint = alternatives(name, {*cx.scope, *cx.module.declarations, *builtins.NAMES, *fixed, *words})
    if not hint.startswith("did you mean"):
        hint = "declare or import it; the word types are u8, u16, u32, u64, any uN, and i8 to i64"
    raise InputError(f"unknown name {name}", at, hint)


def member(session: Session, module: Module, name: str, at: Location) -> Meaning:
    if name not in module.declarations:
        hint = alternatives(name, module.declarations)
        raise InputError(f"{module.shown} does not declare {name}", at, hint)
    node = module.declarations[name]
    key = (module, node)
    if key not in session.meanings:
        session.enter(key, name, at)
        session.meanings[key] = _define(Context(session, module), node)
        session.leave()
    return session.meanings[key]


def _define(cx: Context, node: tree.Named) -> Meaning:
    match node:
        case tree.Import(member=None):
            return cx.module.imports[node]
        case tree.Import(member=str(name)):
            return member(cx.session, cx.module.imports[node], name, node.location)
        case tree.Constant():
            return constant(cx, node)
        case tree.Field():
            return fields.declare(cx, node)
        case tree.Struct(generics=()):
            return _struct(cx, node, node.name)
    assert isinstance(node, tree.Function | tree.Struct)
    return Template(node, cx.module)


def constant(cx: Context, node: tree.Constant) -> Meaning:
    _refuse_caret_as_power(node.value)
    type_ = expressions.sized_type(cx, node.type) if node.type else None
    found = expressions.compile_time(cx, node.value, type_)
    if isinstance(found, n.Const) and not is_scalar(found.type):
        table = cx.session.table(node.name, found.type, found.value)
        return n.TableRef(found.type, False, node.location, table)
    return found


def _refuse_caret_as_power(node: tree.Expr) -> None:
    if isinstance(node, tree.Binary):
        if node.operator == "^" and isinstance(node.left, tree.Number) and node.left.value == 2:
            cause = "outside a field declaration ^ is XOR, which is unlikely to be meant here"
            raise InputError(cause, node.location, "write 2**n for a power, or n ^ 2 for XOR")
        _refuse_caret_as_power(node.left)
        _refuse_caret_as_power(node.right)


def struct_type(
    session: Session, module: Module, node: tree.Struct, values: Sequence[Meaning], at: Location
) -> Meaning:
    key = (module, node, *map(functions.identity, values))
    if key not in session.meanings:
        cx = Context(session, module)
        cx.scope.update(zip(node.generics, values, strict=True))
        shown = [str(value) if isinstance(value, Type) else _label(value) for value in values]
        name = "_".join(re.findall(r"[A-Za-z0-9_]+", " ".join([node.name, *shown])))
        session.enter(key, node.name, at)
        session.meanings[key] = _struct(cx, node, name)
        session.leave()
    return session.meanings[key]


def _label(value: Meaning) -> str:
    number = known_integer(value)
    return describe(value) if number is None else short(number)


def _struct(cx: Context, node: tree.Struct, name: str) -> Type:
    if not node.members:
        raise InputError(f"{node.name} has no members", node.location)
    distinct(node.members)
    members = []
    for declared in node.members:
        type_, qualifiers = annotated(cx, declared.annotation, ("public", "secret"))
        members.append(StructMember(declared.name, type_, "public" in qualifiers))
    alignment = node.alignment.value if node.alignment else 1
    if alignment not in [1 << k for k in range(9)]:
        hint = "choose a power of two up to 256"
        raise InputError("impossible alignment", (node.alignment or node).location, hint)
    only_bytes = all(member.type == U8 or is_byte_string(member.type) for member in members)
    any_address = only_bytes and alignment == 1 and (node.distinct or bool(node.alignment))
    type_ = Struct(name, tuple(members), alignment, any_address, node.distinct)
    bounded_size(type_, node.location)
    contracts.declare_invariants(cx, type_, node)
    return type_


def annotated(
    cx: Context, node: tree.Annotation, legal: Sequence[str], slices: bool = False
) -> tuple[Type, Sequence[str]]:
    at = node.location
    for qualifier in node.qualifiers:
        if qualifier not in (*legal, "shared"):
            hint = f"choose from {', '.join(legal)}, shared"
            raise InputError(f"`{qualifier}` has no meaning here", at, hint)
    for group in _EXCLUSIVE:
        if len(clash := [qualifier for qualifier in node.qualifiers if qualifier in group]) > 1:
            raise InputError(f"`{clash[0]}` and `{clash[1]}` exclude each other", at, "keep one")
    found = expressions.compile_time(cx, node.type)
    if "shared" in node.qualifiers:
        return Array(as_sized(found, at), 2, shared=True), node.qualifiers
    return (as_type if slices else as_sized)(found, at), node.qualifiers


def distinct(nodes: Iterable[tree.Named]) -> dict[str, tree.Named]:
    found: dict[str, tree.Named] = {}
    for node in nodes:
        if node.name in found:
            hint = f"the first is on line {found[node.name].location.line}; rename one"
            raise InputError(f"{node.name} is declared twice", node.location, hint)
        found[node.name] = node
    return found
