"""Builds the syntax tree while the parser runs: one method for each rule of the grammar."""

import re
from pathlib import PurePosixPath
from typing import Any, TypeVar

from lark import Token

from codegen.errors import InputError, Location
from codegen.front.schedule import Directive

from . import limits, tree
from .lines import Lines

_NUMBER = re.compile(r"0x[0-9a-f]+|0b[01]+|[0-9]+")
_JUMPS = {"break": tree.Break, "continue": tree.Continue}
_E = TypeVar("_E", bound=tree.Expr)
Options = dict[str, str | int]


class TreeBuilder:
    def __init__(self, lines: Lines) -> None:
        self._lines = lines
        self._size = 0

    def _at(self, token: Token) -> Location:
        return self._lines.locate(token.start_pos or 0)

    def _over(self, node: _E, *children: tree.Expr | None) -> _E:
        self._size += 1
        node.depth = 1 + max((child.depth for child in children if child), default=0)
        if node.depth > limits.EXPRESSION_DEPTH:
            cause = f"the expression is deeper than the limit of {limits.EXPRESSION_DEPTH:,}"
            raise InputError(cause, node.location, "name its parts with let")
        return node

    def start(self, *items: tree.Node | list[tree.Import]) -> tree.Source:
        flat = [node for item in items for node in (item if isinstance(item, list) else [item])]
        return tree.Source(
            tuple(item for item in flat if isinstance(item, tree.Named)),
            tuple(item for item in flat if isinstance(item, tree.Schedule)),
            self._size,
        )

    def import_module(self, module: tree.Name | tree.Text, alias: Token | None) -> tree.Import:
        stem = module.name if isinstance(module, tree.Name) else PurePosixPath(module.value).stem
        return tree.Import(module.location, str(alias or stem), module, None)

    def import_names(
        self, module: tree.Name | tree.Text, *names: tuple[Token, Token | None]
    ) -> list[tree.Import]:
        return [
            tree.Import(self._at(name), str(alias or name), module, str(name))
            for name, alias in names
        ]

    def module(self, token: Token) -> tree.Name | tree.Text:
        return self.text(token) if token.type == "STRING" else self.name(token)

    def _group(self, *items: Any) -> tuple[Any, ...]:
        return items

    imported = generics = parameters = words = option = block = _group

    def _names(self, *tokens: Token) -> tuple[tree.Name, ...]:
        return tuple(self.name(token) for token in tokens)

    selectors = pattern = _names

    def constant(self, name: Token, type_: tree.Expr | None, value: tree.Expr) -> tree.Constant:
        return tree.Constant(self._at(name), str(name), type_, value)

    def alias(self, name: Token, value: tree.Expr) -> tree.Constant:
        return self.constant(name, None, value)

    def struct(
        self,
        name: Token,
        generics: tuple[Token, ...] | None,
        alignment: Token | None,
        *parts: tree.Parameter | tree.Clause,
    ) -> tree.Struct:
        aligned = self.number(alignment) if alignment else None
        names = tuple(str(generic) for generic in generics or ())
        members = tuple(part for part in parts if isinstance(part, tree.Parameter))
        invariants = tuple(part for part in parts if isinstance(part, tree.Clause))
        return tree.Struct(self._at(name), str(name), names, aligned, members, invariants)

    def distinct(self, name: Token, type_: tree.Expr) -> tree.Struct:
        member = tree.Parameter(type_.location, "value", self.annotation(type_))
        return tree.Struct(self._at(name), str(name), (), None, (member,), distinct=True)

    def clause(self, keyword: Token, condition: tree.Expr) -> tree.Clause:
        text = self._lines.clause((keyword.start_pos or 0) + len(keyword))
        return tree.Clause(self._at(keyword), condition, text)

    def external(
        self,
        name: Token,
        parameters: tuple[tree.Parameter | tree.ConstParameter, ...],
        result: tree.Annotation | None,
        body: tree.Block | None = None,
    ) -> tree.Function:
        function = self.function(None, "extern", name, parameters, result, None, body or ())
        function.has_body = body is not None
        return function

    def function(
        self,
        export: Token | None,
        kind: str,
        name: Token,
        parameters: tuple[tree.Parameter | tree.ConstParameter, ...],
        result: tree.Annotation | None,
        computes: tree.Expr | None,
        body: tree.Block,
    ) -> tree.Function:
        at = self._at(name)
        doc = self._lines.comment_above(at.line)
        return tree.Function(
            at, str(name), bool(export), kind, parameters, result, computes, body, doc
        )

    def kind(self, first: Token, *_: Token) -> str:
        return "plain" if first == "fn" else str(first)

    def qualifier(self, token: Token) -> str:
        return str(token)

    def parameter(self, name: Token, annotation: tree.Annotation) -> tree.Parameter:
        return tree.Parameter(self._at(name), str(name), annotation)

    member = parameter

    def const_parameter(
        self, name: Token, type_: tree.Expr | None, default: tree.Expr | None
    ) -> tree.ConstParameter:
        return tree.ConstParameter(self._at(name), str(name), type_, default)

    def annotation(self, *items: Any) -> tree.Annotation:
        return tree.Annotation(items[-1].location, items[:-1], items[-1])

    def schedule(
        self, name: Token, selectors: tuple[tree.Name, ...] | None, *directives: Directive
    ) -> tree.Schedule:
        return tree.Schedule(self._at(name), str(name), selectors or (), directives)

    def directive(
        self, name: Token, words: tuple[Token, ...] | None, options: Options | None
    ) -> Directive:
        arguments = tuple(self._word(word) for word in words or ())
        if name == "reserve":
            arguments = tuple(str(argument).lower() for argument in arguments)
        return Directive(str(name), arguments, options or {}, self._at(name))

    def setting(
        self, name: Token, words: tuple[Token, ...], value: Token, *more: tuple[Token, Token]
    ) -> Directive:
        return self.directive(name, words[:-1], self.options((words[-1], value), *more))

    def options(self, *pairs: tuple[Token, Token]) -> Options:
        found: Options = {}
        for key, value in pairs:
            if key in found:
                raise InputError(f"{key} is given twice", self._at(key), "keep one")
            found[str(key)] = self._word(value)
        return found

    def _word(self, token: Token) -> str | int:
        is_number = _NUMBER.fullmatch(token.replace("_", "").lower())
        return self.number(token).value if is_number else str(token)

    def field(self, name: Token, kind: Token, *arguments: tree.Expr) -> tree.Field:
        return tree.Field(self._at(name), str(name), self.name(kind), arguments)

    def binding(
        self,
        keyword: Token,
        names: tuple[tree.Name, ...],
        annotation: tree.Annotation | None,
        value: tree.Expr | None,
    ) -> tree.Binding:
        return tree.Binding(self._at(keyword), keyword == "var", names, annotation, value)

    def assignment(self, target: tree.Expr, operator: Token, value: tree.Expr) -> tree.Assignment:
        return tree.Assignment(target.location, target, operator[:-1], value)

    def return_(self, keyword: Token, value: tree.Expr | None) -> tree.Return:
        return tree.Return(self._at(keyword), value)

    def evaluation(self, value: tree.Expr) -> tree.Node:
        if isinstance(value, tree.Name) and value.name in _JUMPS:
            return _JUMPS[value.name](value.location)
        return tree.Evaluation(value.location, value)

    def if_(
        self, condition: tree.Expr, then: tree.Block, otherwise: tree.Block | tree.If | None
    ) -> tree.If:
        rest = (otherwise,) if isinstance(otherwise, tree.If) else otherwise or ()
        return tree.If(condition.location, condition, then, rest)

    def for_(
        self,
        const: Token | None,
        counter: Token,
        type_: tree.Expr | None,
        start: tree.Expr,
        end: tree.Expr,
        step: tree.Expr | None,
        reverse: Token | None,
        body: tree.Block,
    ) -> tree.For:
        name = self.name(counter)
        return tree.For(
            name.location, bool(const), name, type_, start, end, step, bool(reverse), body
        )

    def while_(self, condition: tree.Expr, body: tree.Block) -> tree.While:
        return tree.While(condition.location, condition, body)

    def number(self, token: Token) -> tree.Number:
        digits, at = token.replace("_", "").lower(), self._at(token)
        if not _NUMBER.fullmatch(digits):
            hint = "write decimal digits, or 0x and hexadecimal ones, or 0b and binary ones"
            raise InputError(f"{token[:40]} is not a number", at, hint)
        base = {"0x": 16, "0b": 2}.get(digits[:2], 10)
        # Python itself refuses a decimal number of more than 4,300 digits.
        too_long = base == 10 and len(digits) > 4_300
        if too_long or (value := int(digits, base)).bit_length() > limits.CONSTANT_BITS:
            cause = f"the number is larger than the limit of {limits.CONSTANT_BITS:,} bits"
            raise InputError(cause + " or 4,300 decimal digits", at)
        return self._over(tree.Number(at, value))

    def text(self, token: Token) -> tree.Text:
        return tree.Text(self._at(token), token[1:-1])

    def name(self, token: Token) -> tree.Name:
        return self._over(tree.Name(self._at(token), str(token)))

    def unary(self, operator: Token, operand: tree.Expr) -> tree.Unary:
        return self._over(tree.Unary(self._at(operator), str(operator), operand), operand)

    def binary(self, left: tree.Expr, operator: Token, right: tree.Expr) -> tree.Binary:
        return self._over(tree.Binary(self._at(operator), str(operator), left, right), left, right)

    def raised(self, left: tree.Expr, operator: Token, right: tree.Expr) -> tree.Binary:
        return self._over(tree.Binary(self._at(operator), "**", left, right), left, right)

    def argument(self, name: Token | None, value: tree.Expr) -> tree.Argument:
        at = self._at(name) if name else value.location
        return tree.Argument(at, str(name) if name else None, value)

    def apply(self, callee: tree.Expr, *arguments: tree.Argument) -> tree.Apply:
        values = (argument.value for argument in arguments)
        return self._over(tree.Apply(callee.location, callee, arguments), callee, *values)

    def subscript(self, base: tree.Expr, index: tree.Expr) -> tree.Subscript:
        return self._over(tree.Subscript(base.location, base, index), base, index)

    def section(
        self, base: tree.Expr, start: tree.Expr | None, end: tree.Expr | None
    ) -> tree.Section:
        return self._over(tree.Section(base.location, base, start, end), base, start, end)

    def attribute(self, base: tree.Expr, name: Token) -> tree.Attribute:
        return self._over(tree.Attribute(base.location, base, str(name)), base)

    def tuple_of(self, *items: tree.Expr) -> tree.Listing:
        return self._over(tree.Listing(items[0].location, items, True), *items)

    def list_of(self, bracket: Token, *items: tree.Expr) -> tree.Listing:
        return self._over(tree.Listing(self._at(bracket), items, False), *items)

    def repeat(self, bracket: Token, item: tree.Expr, count: tree.Expr) -> tree.Repeat:
        return self._over(tree.Repeat(self._at(bracket), item, count), item, count)

    def comprehension(
        self, bracket: Token, item: tree.Expr, counter: Token, start: tree.Expr, end: tree.Expr
    ) -> tree.Comprehension:
        node = tree.Comprehension(self._at(bracket), item, self.name(counter), start, end)
        return self._over(node, item, start, end)
