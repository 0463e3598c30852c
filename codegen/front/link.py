"""Gathers what the chosen ops need into a Program, and gives everything a unique, safe name."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from codegen.errors import InputError, Location

from . import names
from . import nodes as n
from .types import Array, ExtensionField, Field, Slice, Struct, Type


def link(exports: Sequence[n.Function], files: Sequence[str]) -> n.Program:
    ordered = _callees_first(exports)
    externals = [function for function in ordered if function.external]
    taken = _check_interface([*exports, *externals])
    for function in ordered:
        if not (function.exported or function.external):
            function.name = _fresh(function.source_name, taken, names.unsafe_as_symbol)
    exprs = [
        expr
        for function in ordered
        for statement in n.walk(function.body)
        for top in n.expressions(statement)
        for expr in n.subexpressions(top)
    ]
    tables = dict.fromkeys(expr.table for expr in exprs if isinstance(expr, n.TableRef))
    for table in tables:
        table.name = _fresh(table.name, taken, names.unsafe_as_symbol)
    used = [parameter.type for function in ordered for parameter in _signature(function)]
    types = dict.fromkeys(used + [expr.type for expr in exprs])
    fields = dict.fromkeys(x for type_ in types for x in _within(type_) if isinstance(x, Field))
    functions = {function.name: function for function in ordered}
    ops = tuple(function.name for function in exports)
    return n.Program(functions, ops, tuple(tables), tuple(fields), tuple(files))


def _callees_first(functions: Sequence[n.Function]) -> list[n.Function]:
    """These, and all that they call."""
    ordered: dict[n.Function, None] = {}
    for function in functions:
        _visit(function, ordered)
    return list(ordered)


def _visit(function: n.Function, ordered: dict[n.Function, None]) -> None:
    if function not in ordered:
        for statement in n.walk(function.body):
            if isinstance(statement, n.Call):
                _visit(statement.function, ordered)
        ordered[function] = None


def _fresh(name: str, taken: set[str], unsafe: Callable[[str], bool]) -> str:
    stem = (names.escaped(name) if unsafe(name) else name)[: names.LONGEST]
    name, count = stem, 1
    while name in taken:
        count += 1
        name = f"{stem}_{count}"
    taken.add(name)
    return name


def _signature(function: n.Function) -> list[n.Variable]:
    return [parameter for parameter in (*function.parameters, function.result) if parameter]


def _within(type_: Type) -> Iterator[Type]:
    match type_:
        case Array(element) | Slice(element):
            yield from _within(element)
        case ExtensionField(base=base):
            yield base
        case Struct(members=members):
            for inner in dict.fromkeys(member.type for member in members):
                yield from _within(inner)
    yield type_


def _check_interface(exports: Sequence[n.Function]) -> set[str]:
    """Checks the functions that C sees, and gives their names."""
    ops: set[str] = set()
    for function in exports:
        if function.name in ops:
            cause = f"{function.name} names two functions that C would see"
            raise InputError(cause, function.location, "declare it once, and import it")
        ops.add(function.name)
    types: dict[str, Type] = {}
    for function in exports:
        names.require_safe(function.name, "an op", function.location, symbol=True)
        for variable in _signature(function):
            for type_ in _within(variable.type):
                if isinstance(type_, Field | Struct) and type_.name:
                    _claim(type_, types, ops, variable.location)
    for function in exports:
        taken = {parameter.name for parameter in _signature(function)}
        for parameter in function.parameters:
            if names.unsafe_in_c(parameter.name) or parameter.name in types:
                parameter.name = _fresh(names.escaped(parameter.name), taken, names.unsafe_in_c)
    return ops


def stand_ins(program: n.Program) -> n.Program:
    """A program that exports the extern functions' own bodies, to link with in a test."""
    exports = [replace(x, exported=True, external=False) for x in program.externals]
    ordered = _callees_first(exports)
    functions = {function.name: function for function in ordered if not function.external}
    return replace(program, functions=functions, ops=tuple(x.name for x in exports))


def _claim(type_: Field | Struct, types: dict[str, Type], ops: set[str], at: Location) -> None:
    names.require_safe(type_.name, "a type", at, symbol=False)
    if types.setdefault(type_.name, type_) != type_ or type_.name in ops:
        hint = "rename one, or build them as separate units with --prefix"
        raise InputError(f"{type_.name} names two different things in this unit", at, hint)
