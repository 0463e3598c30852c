"""The text of UNIT.S. The templates lay it out, and decide nothing."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jinja2 import ChoiceLoader, Environment, FileSystemLoader, PrefixLoader, StrictUndefined

from codegen.front.names import is_taken
from codegen.machine.code import Compiled
from codegen.machine.context import Table
from codegen.machine.ir import Mark, Note
from codegen.target import Target
from codegen.target.operands import Label, Mem, Operand, Symbol
from codegen.target.record import Instruction

from .names import comment_safe

_INDENT = " " * 8
_REGISTER_LIKE = re.compile(r"[rsd]\d+|.{1,3}", re.IGNORECASE)


@dataclass(frozen=True)
class _Text:
    name: str
    exported: bool
    group: str | None
    figures: str
    comments: list[str]
    lines: list[str]


def symbols_of(functions: Sequence[Compiled]) -> list[str]:
    """The names that the code refers to, in order of first use."""
    found: dict[str, None] = {}
    for function in functions:
        for line in function.lines:
            for operand in line.operands if isinstance(line, Instruction) else ():
                named = operand.base if isinstance(operand, Mem) else operand
                if isinstance(named, Symbol):
                    found[named.name] = None
    return list(found)


def render_assembly(
    target: Target,
    functions: Sequence[Compiled],
    tables: Sequence[Table] = (),
    banner: Sequence[str] = (),
    guards: Sequence[str] = (),
    prefix: str = "",
    groups: Mapping[str, str | None] | None = None,
    contract: Callable[[Compiled, str], list[str]] = lambda *_: [],
) -> str:
    """`groups` has the COMDAT group of each export that other units may hold too.

    `contract` gives the prover's comment lines for a function and its symbol.
    """
    names = {each.name: prefix + each.name for each in functions if each.exported}
    for private in (*(each.name for each in functions), *(table.name for table in tables)):
        if private not in names:
            clashes = is_taken(private) or _REGISTER_LIKE.fullmatch(private)
            names[private] = f"local_{private}" if clashes or private in names.values() else private
    texts = [
        _Text(
            names[each.name],
            each.exported,
            (groups or {}).get(each.name),
            _figures(each),
            [f"/* {comment_safe(line)} */" for line in each.comments]
            + contract(each, names[each.name]),
            list(_lines(target, each, names)),
        )
        for each in functions
    ]
    common = PrefixLoader({"common": FileSystemLoader(Path(__file__).parent)})
    own = FileSystemLoader(target.backend.folder)
    environment = Environment(
        loader=ChoiceLoader([common, own]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template("unit.S.j2").render(
        target=target,
        banner=[comment_safe(line) for line in banner],
        guards=guards,
        functions=texts,
        symbols=symbols_of(functions),
        tables=[replace(table, name=names[table.name]) for table in tables],
    )


def _figures(function: Compiled) -> str:
    cycles = (
        f"{function.cycles} cycles"
        if function.exact
        else f"{function.cycles} cycles on one path, as public data decides"
    )
    masked = (
        f", interrupts masked for at most {function.masked_cycles}"
        if function.masked_cycles
        else ""
    )
    return f"{cycles}, {function.flash} bytes of flash, {function.stack} bytes of stack{masked}"


def _lines(target: Target, function: Compiled, names: Mapping[str, str]) -> Iterator[str]:
    syntax = target.core.syntax
    marks = (line.name for line in function.lines if isinstance(line, Mark))
    labels = {mark: f".L{names[function.name]}_{n}" for n, mark in enumerate(marks, 1)}

    def renamed(operand: Operand) -> Operand:
        if isinstance(operand, Label):
            return Label(labels.get(operand.name, operand.name))
        if isinstance(operand, Symbol):
            return replace(operand, name=names.get(operand.name, operand.name))
        if isinstance(operand, Mem) and isinstance(base := operand.base, Symbol):
            return replace(operand, base=replace(base, name=names.get(base.name, base.name)))
        return operand

    note = shown = ""
    for line in function.lines:
        if isinstance(line, Note):
            note = comment_safe(line.text)
            continue
        if note != shown and (shown := note):
            yield f"{_INDENT}/* {note} */"
        if isinstance(line, Mark):
            yield f"{labels[line.name]}:"
        else:
            mnemonic, operands = syntax.show(
                replace(line, operands=tuple(map(renamed, line.operands)))
            )
            yield f"{_INDENT}{mnemonic:<7} {operands}".rstrip()
