"""Runs the source on symbolic values. Both arms of a branch run, and their results are merged.

No list is ever changed, so values are shared freely, and a run is copied by copying its scopes.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from codegen.check.prove.execute.expression import is_zero
from codegen.errors import Location
from codegen.front import nodes
from codegen.front.types import Array, Slice, Type, Word, parts

from .primitives import LeftOut, NeedsNumbers, Primitives
from .steps import Kind, Name, Step, Steps, steps_of

Scope = dict[Any, Any]
MOST_STEPS = 3_000_000
MOST_NODES = 2_500_000


def unset(type_: Type) -> Any:
    if isinstance(type_, Array) and isinstance(type_.element, Word):
        return [None] * type_.length
    return [unset(part) for part in parts(type_)] if parts(type_) else None


def type_of(name: Name) -> Type:
    """A loop's trips may be 2^bits of its counter."""
    if isinstance(name, nodes.Variable):
        return name.type
    assert isinstance(name.counter.type, Word)
    return Array(Word(name.counter.type.bits + 1), 3)


@dataclass
class Frame:
    """A call in progress. In all but the last, the step at `at` is the call of the next."""

    steps: Steps
    scope: Scope
    at: int = 0

    @classmethod
    def of(cls, function: nodes.Function, arguments: list[Any]) -> Frame:
        scope: Scope = dict(zip(function.parameters, arguments, strict=True))
        if function.result:
            scope[function.result] = unset(function.result.type)
        return cls(steps_of(function), scope)

    def copy(self) -> Frame:
        """Without the values that nothing will use."""
        live = {
            name: each for name, each in self.scope.items() if self.steps.is_live(name, self.at)
        }
        return Frame(self.steps, live, self.at)


class Interpreter:
    def __init__(self, primitives: Primitives) -> None:
        self.primitives, self.count = primitives, 0
        self.frames: list[Frame] = []

    def run(self, function: nodes.Function, arguments: list[Any]) -> Scope:
        self.frames = [Frame.of(function, arguments)]
        while not self.has_returned:
            self.advance()
        return self.frames[0].scope

    @property
    def has_returned(self) -> bool:
        frame = self.frames[0]
        return frame.steps.listed[frame.at].kind is Kind.RETURN

    def advance(self) -> None:
        """One step."""
        frame, self.count = self.frames[-1], self.count + 1
        if self.count > MOST_STEPS or len(self.primitives.graph.gates) > MOST_NODES:
            raise LeftOut("it is too long")
        step = frame.steps.listed[frame.at]
        kind, statement, scope = step.kind, step.statement, frame.scope
        if kind is Kind.PLAIN:
            self._plain(statement, frame)
        elif kind is Kind.HEAD:
            frame.at = frame.at + 1 if self._goes_on(statement, scope) else step.end
        elif kind is Kind.BRANCH:
            self._branch(step, frame)
        elif kind is Kind.ENTER:
            bounds = [self._value(each, scope) for each in (statement.start, statement.trips)]
            scope[statement], frame.at = [*bounds, 0], frame.at + 1
        elif kind is Kind.RETURN:
            self.frames.pop()
            self._returned(frame.scope)
        else:
            if isinstance(statement, nodes.For):
                first, trips, done = scope[statement]
                scope[statement] = [first, trips, done + 1]
            frame.at = step.end

    def _plain(self, statement: nodes.Statement, frame: Frame) -> None:
        scope = frame.scope
        if isinstance(statement, nodes.Assign):
            self._write(statement.target, self._value(statement.value, scope), scope)
        elif isinstance(statement, nodes.Declare):
            scope[statement.variable] = unset(statement.variable.type)
        elif isinstance(statement, nodes.Call):
            return self._call(statement, scope)
        else:
            assert isinstance(statement, nodes.Swap)
            condition, type_ = self._value(statement.condition, scope), statement.left.type
            a, b = self._value(statement.left, scope), self._value(statement.right, scope)
            self._write(statement.left, self._chosen(type_, condition, b, a), scope)
            self._write(statement.right, self._chosen(type_, condition, a, b), scope)
        frame.at += 1
        return None

    def _call(self, call: nodes.Call, scope: Scope) -> None:
        arguments = [
            unset(parameter.type) if parameter.mode == "out" else self._value(argument, scope)
            for parameter, argument in zip(call.function.parameters, call.args, strict=True)
        ]
        if (outputs := self._as_symbol(call.function, arguments)) is None:
            self.frames.append(Frame.of(call.function, arguments))
        else:
            self._returned(outputs)

    def _as_symbol(self, function: nodes.Function, arguments: list[Any]) -> Scope | None:
        symbols = self.primitives.symbols
        if not symbols or function not in symbols.chosen:
            return None
        return symbols.in_source(function, arguments)

    def _returned(self, inner: Scope) -> None:
        frame = self.frames[-1]
        call = frame.steps.listed[frame.at].statement
        for parameter, argument in zip(call.function.parameters, call.args, strict=True):
            if parameter.mode != "in" and isinstance(argument, nodes.Place):
                self._write(argument, inner[parameter], frame.scope)
        if call.target and call.function.result:
            self._write(call.target, inner[call.function.result], frame.scope)
        frame.at += 1

    def _decided(self, condition: Any) -> bool | None:
        return bool(condition) if isinstance(condition, int) else None

    def _branch(self, step: Step, frame: Frame) -> None:
        condition = self._value(step.statement.condition, frame.scope)
        if (holds := self._decided(condition)) is not None:
            frame.at = frame.at + 1 if holds else step.otherwise
            return
        start, before = frame.at, frame.scope
        frame.scope = dict(before)
        yes = self._arm(start + 1, step.end, condition, True)
        frame.scope = before
        no = self._arm(step.otherwise, step.end, condition, False)
        if (result := frame.steps.function.result) and None in (yes.get(result), no.get(result)):
            # The arm that has not returned will set it later.
            yes[result] = no[result] = no[result] if yes[result] is None else yes[result]
        frame.scope = {
            name: self._chosen(type_of(name), condition, yes[name], value)
            for name, value in no.items()
            if name in yes and frame.steps.is_live(name, step.end)
        }

    def _arm(self, start: int, end: int, condition: Any, holds: bool) -> Scope:
        frame = self.frames[-1]
        frame.at = start
        while frame.at != end or self.frames[-1] is not frame:
            self.advance()
        return frame.scope

    def _goes_on(self, loop: nodes.For | nodes.While, scope: Scope) -> bool:
        if isinstance(loop, nodes.While):
            condition = self._value(loop.condition, scope)
        else:
            first, trips, done = scope[loop]
            condition = self._is_below(done, trips, loop)
        if (holds := self._decided(condition)) is None:
            raise NeedsNumbers(f"data decides the loop at {loop.location}", condition)
        if holds and isinstance(loop, nodes.For):
            scope[loop.counter] = self._counter(first, done * loop.step, loop)
        return holds

    def _is_below(self, done: Any, trips: Any, loop: nodes.For) -> Any:
        return int(done < trips) if isinstance(trips, int) else trips

    def _counter(self, first: Any, moved: Any, loop: nodes.For) -> Any:
        return _number(first, loop.location) + moved

    def _chosen(self, type_: Type, condition: Any, yes: Any, no: Any) -> Any:
        return self.primitives.chosen(type_, condition, {0: no, 1: yes})

    def _value(self, expr: nodes.Expr, scope: Scope) -> Any:
        if isinstance(expr, nodes.Var):
            return scope[expr.variable]
        if isinstance(expr, nodes.Op):
            values = [self._value(each, scope) for each in expr.args]
            if not values or any(each is None for each in values):
                raise LeftOut(f"it uses randomness or what it has not set at {expr.location}")
            return self._applied(expr, values)
        if isinstance(expr, nodes.Const):
            return self.primitives.constant(expr.type, expr.value)
        if isinstance(expr, nodes.Index):
            return self._item(expr, self._value(expr.base, scope), self._value(expr.index, scope))
        if isinstance(expr, nodes.Member):
            return self._value(expr.base, scope)[expr.position]
        if isinstance(expr, nodes.View):
            return self._view(expr, *[self._value(each, scope) for each in nodes.operands(expr)])
        if isinstance(expr, nodes.Aggregate):
            return [self._value(item, scope) for item in expr.items]
        assert isinstance(expr, nodes.TableRef)
        memo, table = self.primitives.graph.memo, expr.table
        if table not in memo:
            memo[table] = self.primitives.constant(table.type, table.value)
        return memo[table]

    def _applied(self, op: nodes.Op, values: list[Any]) -> Any:
        return self.primitives.apply(op.op, op.type, op.args[0].type, values)

    def _write(self, place: nodes.Place, value: Any, scope: Scope) -> None:
        if isinstance(place, nodes.Var):
            scope[place.variable] = value
            return
        assert isinstance(place, nodes.Index | nodes.Member | nodes.View)
        whole = self._value(place.base, scope)
        if isinstance(place, nodes.Index):
            whole = self._with_item(place, whole, self._value(place.index, scope), value)
        elif isinstance(place, nodes.View):
            whole = self._with_view(place, whole, self._value(place.start, scope), value)
        else:
            whole = [*whole[: place.position], value, *whole[place.position + 1 :]]
        self._write(place.base, whole, scope)

    def _item(self, place: nodes.Index, whole: Any, index: Any) -> Any:
        if isinstance(index, int):
            return whole[within(whole, index, 1, place)]
        return self.primitives.chosen(place.type, index, dict(enumerate(whole)))

    def _with_item(self, place: nodes.Index, whole: Any, index: Any, value: Any) -> Any:
        if isinstance(index, int):
            changed = whole.copy()
            changed[within(whole, index, 1, place)] = value
            return changed
        assert isinstance(place.base.type, Array | Slice)
        return [
            self.primitives.chosen(place.type, is_zero(index ^ at), {0: old, 1: value})
            for at, old in enumerate(whole)
        ]

    def _view(self, place: nodes.View, whole: Any, start: Any, length: Any) -> Any:
        start, length = _number(start, place.location), _number(length, place.location)
        return whole[within(whole, start, length, place) : start + length]

    def _with_view(self, place: nodes.View, whole: Any, start: Any, value: Any) -> Any:
        start = within(whole, _number(start, place.location), len(value), place)
        return [*whole[:start], *value, *whole[start + len(value) :]]


def within(whole: list[Any], start: int, length: int, place: nodes.Place) -> int:
    if start < 0 or start + length > len(whole):
        raise LeftOut(f"an index is out of range at {place.location}")
    return start


def _number(value: Any, location: Location) -> int:
    if not isinstance(value, int):
        raise NeedsNumbers(f"data decides a loop or a view at {location}", value)
    return value
