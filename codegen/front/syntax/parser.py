"""Text to syntax tree, with syntax errors in the user's terms."""

import re
import unicodedata
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from lark import Lark, UnexpectedCharacters, UnexpectedToken

from codegen.errors import InputError, alternatives

from . import tree
from .builder import TreeBuilder
from .lines import Lines

_builder: ContextVar[TreeBuilder] = ContextVar("builder")
_CLASSES = {"NAME": "a name", "WORD": "a word", "NUMBER": "a number", "STRING": "a quoted path"}
_FOUND = re.compile(r"[A-Za-z0-9_]{1,40}|.", re.DOTALL)


class _Dispatch:
    """Lets one parser, which is costly to make, serve each file's own builder."""

    def __getattr__(self, rule: str) -> Callable[[list[Any]], Any]:
        if rule.startswith("_") or not hasattr(TreeBuilder, rule):
            raise AttributeError(rule)
        method = getattr(TreeBuilder, rule)
        return lambda children: method(_builder.get(), *children)


@cache
def _parser() -> Lark:
    grammar = files("codegen.grammars").joinpath("cg.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", transformer=_Dispatch())


@lru_cache(maxsize=128)
def parse(text: str, file: str) -> tree.Source:
    lines = Lines(text, file)
    flat = lines.flattened
    _builder.set(TreeBuilder(lines))
    try:
        source: Any = _parser().parse(flat)
    except UnexpectedToken as error:
        offset = len(flat) if error.token.type == "$END" else error.token.start_pos or 0
        raise _syntax_error(lines, offset, error.interactive_parser) from None
    except UnexpectedCharacters as error:
        raise _syntax_error(lines, error.pos_in_stream or 0, error.interactive_parser) from None
    assert isinstance(source, tree.Source)
    return source


def _syntax_error(lines: Lines, offset: int, state: Any) -> InputError:
    match = _FOUND.match(lines.text, offset)
    found = match.group() if match else ""
    accepted: set[str] = state.accepts() - {"$END", "REQUIRES", "INVARIANT", "SHARED_TYPE"}
    spelled = {terminal.name: terminal.pattern.value for terminal in _parser().terminals}
    keywords = [spelled[name] for name in accepted if spelled[name].isalpha()]
    hint = alternatives(found, keywords) if found.isidentifier() else ""
    if not hint.startswith("did you mean"):
        hint = "expected " + _expectation(accepted, spelled)
    if found == "#":
        hint = "a comment starts with //"
    return InputError(f"unexpected {_describe(found)}", lines.locate(offset), hint)


def _describe(found: str) -> str:
    if found in ("", "\n"):
        return "end of line" if found else "end of file"
    if found == "\ufffd":
        return "byte that is not UTF-8"
    if found.isascii() and found.isprintable():
        return f"'{found}'"
    return f"character U+{ord(found):04X} {unicodedata.name(found, '')}".rstrip()


def _expectation(accepted: set[str], spelled: dict[str, str]) -> str:
    groups = []
    if {"NUMBER", "NAME", "LPAR"} <= accepted:
        groups.append("an expression")
        accepted = accepted - {*_CLASSES, "LPAR", "BRACKET", "MINUS", "TILDE", "BANG"}
    elif "PLUS" in accepted:
        groups.append("an operator")
        operator = re.compile(r"[-+*/%&|^<>.(\[]+|[<>=!]=")
        accepted = {name for name in accepted if not operator.fullmatch(spelled[name])}
    names = {**_CLASSES, "SEMICOLON": "the end of the line", "UPDATE": "'+='"}
    groups += sorted(names.get(name, f"'{spelled[name]}'") for name in accepted)
    return " or ".join(filter(None, [", ".join(groups[:-1]), *groups[-1:]]))
