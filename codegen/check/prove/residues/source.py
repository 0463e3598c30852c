"""Runs a typed program on polynomials. Both arms of a branch run, and their results are merged.

An array or a struct is a list, and what is unset is None. An element of a small field is the word
that holds it, as in a lowered program; `lowering` overrides that to run the source.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

from codegen.check.prove.execute.expression import is_zero
from codegen.check.prove.words.primitives import LeftOut, NeedsNumbers
from codegen.front import nodes
from codegen.front.types import Array, PrimeField, Slice, Struct, Type, Word, parts

from .rules import implied_ranges, range_given
from .terms import Value, limits
from .words import Words

Scope = dict[nodes.Variable, Any]
MOST_STEPS, MOST_ATOMS = 3_000_000, 3_000_000


def unset(type_: Type) -> Any:
    is_whole = isinstance(type_, Array | Struct)
    return [unset(part) for part in parts(type_)] if is_whole else None


def copied(value: Any) -> Any:
    return [copied(item) for item in value] if isinstance(value, list) else value


def item_types(type_: Type, value: Sequence[Any]) -> Sequence[Type]:
    return [type_.element] * len(value) if isinstance(type_, Slice) else parts(type_)


def mapped(function: Callable[..., Any], type_: Type, *values: Any) -> Any:
    """Of each scalar's type and its value in each of several objects."""
    if not isinstance(values[0], list):
        return function(type_, *values)
    rows = zip(item_types(type_, values[0]), *values, strict=True)
    return [mapped(function, *row) for row in rows]


def scalars(type_: Type, value: Any) -> Iterator[tuple[Type, Any]]:
    if isinstance(value, list):
        for part, item in zip(item_types(type_, value), value, strict=True):
            yield from scalars(part, item)
    else:
        yield type_, value


@cache
def small_fields_in(type_: Type) -> frozenset[PrimeField]:
    if isinstance(type_, Array | Slice):
        return small_fields_in(type_.element)
    if isinstance(type_, Struct):
        return frozenset().union(*map(small_fields_in, parts(type_)))
    return frozenset([type_] if isinstance(type_, PrimeField) and type_.is_small else [])


def width(type_: Type) -> int:
    if isinstance(type_, PrimeField) and type_.is_small:
        return type_.word.bits
    if not isinstance(type_, Word):
        raise LeftOut(f"it mixes a small prime with {type_}")
    return type_.bits


class Interpreter:
    def __init__(self, words: Words) -> None:
        self.words, self.terms, self.steps = words, words.terms, 0
        self._tables: dict[nodes.Table, Any] = {}
        self._assumed: dict[int, tuple[int, int]] = {}
        """The ranges of atoms, as far as the branches that lead here narrow them."""

    def run(self, function: nodes.Function, arguments: Sequence[Any]) -> Scope:
        scope = dict(zip(function.parameters, arguments, strict=True))
        if function.result:
            scope[function.result] = unset(function.result.type)
        self.block(function.body, scope)
        return scope

    def block(self, block: nodes.Block, scope: Scope) -> None:
        self.steps += 1 + len(block)
        if self.steps > MOST_STEPS or len(self.terms.atoms) > MOST_ATOMS:
            raise LeftOut("it is too long")
        for statement in block:
            match statement:
                case nodes.Declare(variable=variable):
                    scope[variable] = unset(variable.type)
                case nodes.Assign(target=target):
                    value = mapped(self.kept, target.type, self.value(statement.value, scope))
                    self._write(target, value, scope)
                case nodes.Call():
                    self._call(statement, scope)
                case nodes.Swap():
                    self._swap(statement, scope)
                case nodes.If():
                    self._if(statement, scope)
                case nodes.For():
                    self._for(statement, scope)
                case nodes.While():
                    self._while(statement, scope)

    def kept(self, type_: Type, value: Any) -> Any:
        return None if value is None else self.words.kept(value, width(type_))

    def called(self, function: nodes.Function, arguments: Sequence[Any]) -> Scope:
        """The arguments are its own."""
        return self.run(function, arguments)

    def open_loop(self, loop: nodes.For | nodes.While, scope: Scope) -> None:
        """The rest of a loop whose end is not known."""
        raise NeedsNumbers(f"data decides a loop at {loop.location}")

    def _call(self, call: nodes.Call, scope: Scope) -> None:
        pairs = list(zip(call.function.parameters, call.args, strict=True))
        arguments = [
            unset(own.type)
            if own.mode == "out"
            else mapped(self.kept, given.type, self.value(given, scope))
            for own, given in pairs
        ]
        inner = self.called(call.function, arguments)
        for own, given in pairs:
            if own.mode != "in" and isinstance(given, nodes.Place):
                self._write(given, inner[own], scope)
        if call.target and call.function.result:
            self._write(call.target, inner[call.function.result], scope)

    def _swap(self, swap: nodes.Swap, scope: Scope) -> None:
        condition = self.word(swap.condition, scope)
        a, b = self.value(swap.left, scope), self.value(swap.right, scope)
        new = [self.chosen(swap.left.type, condition, pair) for pair in ((a, b), (b, a))]
        self._write(swap.left, new[0], scope)
        self._write(swap.right, new[1], scope)

    def _if(self, branch: nodes.If, scope: Scope) -> None:
        condition = self.word(branch.condition, scope)
        if isinstance(condition, int):
            return self.block(branch.then if condition else branch.otherwise, scope)
        changed = written_in((branch,))
        other = scope | {variable: copied(scope[variable]) for variable in changed}
        outer = self._assumed
        for arm, own, holds in ((branch.then, other, 1), (branch.otherwise, scope, 0)):
            self._assumed = outer | implied_ranges(condition, holds)
            self.block(arm, own)
        self._assumed = outer
        for variable in changed:
            arms = (scope[variable], other[variable])
            scope[variable] = self.chosen(variable.type, condition, arms)
        return None

    def _for(self, loop: nodes.For, scope: Scope) -> None:
        first, trips = self.word(loop.start, scope), self.word(loop.trips, scope)
        if not isinstance(trips, int):
            return self.open_loop(loop, scope)
        for trip in range(trips):
            counter = self.words.unsigned(first + trip * loop.step, width(loop.counter.type))
            scope[loop.counter] = counter
            self.block(loop.body, scope)
        return None

    def _while(self, loop: nodes.While, scope: Scope) -> None:
        while isinstance(condition := self.word(loop.condition, scope), int):
            if not condition:
                return
            self.block(loop.body, scope)
        self.open_loop(loop, scope)

    def word(self, expr: nodes.Expr, scope: Scope) -> Value:
        """As an unsigned number."""
        value = self._set(expr, scope)
        return value if isinstance(value, int) else self.words.unsigned(value, width(expr.type))

    def _set(self, expr: nodes.Expr, scope: Scope) -> Any:
        value = self.value(expr, scope)
        if value is None:
            raise LeftOut(f"it uses what it may not have set at {expr.location}")
        return value

    def value(self, expr: nodes.Expr, scope: Scope) -> Any:
        """A list may be the place's own."""
        if isinstance(expr, nodes.Var):
            return scope[expr.variable]
        if isinstance(expr, nodes.Op):
            return self.operation(expr, [self._set(each, scope) for each in expr.args])
        if isinstance(expr, nodes.Const):
            return self.constant(expr.type, expr.value)
        if isinstance(expr, nodes.Index | nodes.Member | nodes.View):
            whole = self.value(expr.base, scope)
            key = self._key(expr, len(whole), scope)
            return (
                whole[key] if isinstance(key, int | slice) else self.chosen(expr.type, key, whole)
            )
        if isinstance(expr, nodes.Aggregate):
            return [self.value(item, scope) for item in expr.items]
        assert isinstance(expr, nodes.TableRef)
        if expr.table not in self._tables:
            self._tables[expr.table] = self.constant(expr.table.type, expr.table.value)
        return self._tables[expr.table]

    def constant(self, type_: Type, value: Any) -> Any:
        if isinstance(value, int):
            return value
        return [self.constant(*pair) for pair in zip(parts(type_), value, strict=True)]

    def chosen(self, type_: Type, index: Value, entries: Sequence[Any]) -> Any:
        """What is unset in some entries counts as unset."""

        def one(scalar: Type, *values: Any) -> Any:
            if isinstance(index, int) or all(value is values[0] for value in values):
                return values[min(limits(index)[1], len(values) - 1)]
            return None if None in values else self.choice(scalar, index, values)

        return mapped(one, type_, *entries[: limits(index)[1] + 1])

    def choice(self, type_: Type, index: Value, values: Sequence[Any]) -> Any:
        return self.words.choice(index, values, width(type_))

    def operation(self, op: nodes.Op, values: Sequence[Any]) -> Any:
        words, type_, types = self.words, op.type, [each.type for each in op.args]
        match op.op, type_, types:
            case "select", _, _:
                return self.chosen(type_, words.unsigned(values[0], 1), (values[2], values[1]))
            case "lookup", _, _:
                index = words.unsigned(values[1], width(types[1]))
                return self.chosen(
                    type_, self.index(index, (len(values[0]) - 1).bit_length()), values[0]
                )
            case "length", _, _:
                return len(values[0])
            case "pack", _, [Array(element=element)] if None not in values[0]:
                return words.joined(values[0], width(element))
            case "unpack", Array(element=Word(bits=bits), length=count), _:
                return [words.part(values[0], bits * at, bits) for at in range(count)]
            case _, Word(bits=bits), [Word(), *_]:
                return words.apply(op.op, bits, list(zip(values, map(width, types), strict=True)))
        raise LeftOut(f"it uses '{op.op}' at {op.location}")

    def index(self, value: Value, bits: int) -> Value:
        """The source keeps it in range, so its other bits are 0."""
        return self.words.unsigned(value, bits)

    def _key(
        self, place: nodes.Index | nodes.Member | nodes.View, length: int, scope: Scope
    ) -> Value | slice:
        if isinstance(place, nodes.Member):
            return place.position
        if isinstance(place, nodes.Index):
            key = self.word(place.index, scope)
            if limits(key)[0] < length:
                return key if isinstance(key, int) else self.index(key, (length - 1).bit_length())
        else:
            start, count = self.word(place.start, scope), self.word(place.length, scope)
            if not (isinstance(start, int) and isinstance(count, int)):
                raise NeedsNumbers(f"data decides a view at {place.location}")
            if start + count <= length:
                return slice(start, start + count)
        raise LeftOut(f"an index is out of range at {place.location}")

    def _write(self, place: nodes.Place, value: Any, scope: Scope) -> None:
        """The value is the place's own from now on."""
        if isinstance(place, nodes.Var):
            scope[place.variable] = value
            return
        assert isinstance(place, nodes.Index | nodes.Member | nodes.View)
        whole = self.value(place.base, scope)
        key = self._key(place, len(whole), scope)
        if isinstance(key, int | slice):
            whole[key] = value
        else:
            low, high = range_given(key, self._assumed)
            for at in range(low, min(high + 1, len(whole))):
                whole[at] = self.chosen(place.type, is_zero(key - at), (whole[at], value))
        # A view, or what an unknown index picks, is a new list, which must be put back.
        self._write(place.base, whole, scope)


def written_in(block: nodes.Block) -> list[nodes.Variable]:
    """The variables from outside it that a block may change."""
    statements = list(nodes.walk(block))
    own = {each.variable for each in statements if isinstance(each, nodes.Declare)}
    roots = dict.fromkeys(nodes.root(place) for each in statements for place in nodes.targets(each))
    return [root for root in roots if isinstance(root, nodes.Variable) and root not in own]
