"""What an expression can stand for while it is checked: run-time code, or a compile-time thing."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from codegen.errors import InputError, Location
from codegen.front import nodes as n
from codegen.front.syntax import limits, tree
from codegen.front.types import Array, Field, Slice, Struct, Type, Value, Word, item_count


@dataclass(eq=False)
class Module:
    path: Path
    shown: str
    source: tree.Source
    declarations: dict[str, tree.Named] = field(default_factory=dict)
    imports: dict[tree.Import, "Module"] = field(default_factory=dict)


@dataclass(frozen=True)
class Template:
    """A function or generic struct, before its compile-time parameters are known."""

    declaration: tree.Function | tree.Struct
    module: Module


@dataclass(frozen=True)
class Builtin:
    name: str


@dataclass(frozen=True)
class Items:
    """A list or tuple whose type is not yet settled."""

    items: tuple["Meaning", ...]
    is_tuple: bool = False


# An int is an unbounded compile-time integer; None is what a function with no result gives.
Meaning: TypeAlias = n.Expr | int | str | Type | Items | Template | Builtin | Module | None


def describe(meaning: Meaning) -> str:
    match meaning:
        case n.Expr():
            return str(meaning.type)
        case int():
            return "an integer"
        case str():
            return "a string"
        case Items():
            return f"a {'tuple' if meaning.is_tuple else 'list'} of {len(meaning.items)}"
        case Template(declaration=declaration):
            kind = "function" if isinstance(declaration, tree.Function) else "generic struct"
            return f"the {kind} {declaration.name}"
        case Builtin():
            return f"the built-in {meaning.name}"
        case Module():
            return f"the module {meaning.shown}"
        case None:
            return "a call with no result"
    return f"the type {meaning}"


def constant_value(expr: n.Expr) -> Value | None:
    match expr:
        case n.Const():
            return expr.value
        case n.TableRef():
            return expr.table.value
        case n.Index(base=base, index=n.Const(value=int(at))) | n.Member(base=base, position=at):
            whole = constant_value(base)
            return whole[at] if isinstance(whole, tuple) else None
        case n.View(base=base, start=n.Const(value=int(at)), length=n.Const(value=int(length))):
            whole = constant_value(base)
            return whole[at : at + length] if isinstance(whole, tuple) else None
    return None


def is_constant(meaning: Meaning) -> bool:
    if isinstance(meaning, Items):
        return all(map(is_constant, meaning.items))
    return not isinstance(meaning, n.Expr) or constant_value(meaning) is not None


def known_integer(meaning: Meaning) -> int | None:
    if isinstance(meaning, n.Const) and isinstance(meaning.type, Word):
        return meaning.type.number(meaning.value) if isinstance(meaning.value, int) else None
    return meaning if isinstance(meaning, int) else None


def as_integer(meaning: Meaning, at: Location) -> int:
    if (value := known_integer(meaning)) is None:
        hint = "use a number, a const, or the counter of a `const for`"
        found = ("a run-time " if isinstance(meaning, n.Expr) else "") + describe(meaning)
        raise InputError(f"expected a compile-time integer, found {found}", at, hint)
    return value


def as_type(meaning: Meaning, at: Location) -> Type:
    if not isinstance(meaning, Type):
        found = ("a value of type " if isinstance(meaning, n.Expr) else "") + describe(meaning)
        hint = "a type is a word such as u32, bool, usize, int, a field, a struct or [T; N]"
        raise InputError(f"expected a type, found {found}", at, hint)
    return meaning


def as_sized(meaning: Meaning, at: Location) -> Type:
    type_ = as_type(meaning, at)
    if isinstance(type_, Slice):
        hint = f"give a length, as in [{type_.element}; 16]"
        raise InputError("only a parameter can be a slice", at, hint)
    return type_


def bounded_size(type_: Array | Struct, at: Location) -> Type:
    if isinstance(type_, Array) and type_.length < 1:
        raise InputError("an array needs a length of at least 1", at)
    if item_count(type_) > limits.OBJECT_ITEMS:
        raise InputError(f"the object has more than the limit of {limits.OBJECT_ITEMS:,} items", at)
    return type_


def has_public_member(type_: Type) -> bool:
    if isinstance(type_, Struct):
        return any(member.public or has_public_member(member.type) for member in type_.members)
    return isinstance(type_, Array | Slice) and has_public_member(type_.element)


def is_scalar(type_: Type) -> bool:
    return isinstance(type_, Word | Field)


def short(value: int) -> str:
    """A number for a message."""
    return str(value) if value.bit_length() <= 256 else f"a number of {value.bit_length()} bits"
