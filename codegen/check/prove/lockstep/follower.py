"""Runs the source along a path of the machine, on public numbers that are sums of unknowns."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple, Protocol

from codegen.check.prove.execute.affine import Affine, Known
from codegen.check.prove.words.checker.numbers import Integer, Symbolic, bits_of, unsigned
from codegen.check.prove.words.primitives import SHIFTS, LeftOut, NeedsNumbers, Primitives
from codegen.check.prove.words.scalars import held_as, inputs_of
from codegen.check.prove.words.source import Frame, Interpreter, Scope, type_of, within
from codegen.check.prove.words.steps import Kind
from codegen.contract.formulas import Element
from codegen.front import nodes
from codegen.front.layout import limit_of, offsets_of, size_of
from codegen.front.types import BOOL, Array, BinaryField, PrimeField, Slice, Type, Word, parts

from .arithmetic import COMPARISONS, on_numbers
from .arrays import Arrays, Tape
from .counted import are_known
from .situation import Impossible, Situation, Spread
from .values import Window, mapped, with_bits


class MachineSide(Protocol):
    counted: Container[nodes.Function]
    """The functions whose calls are paired."""

    def read_stores(self) -> None:
        """Gives bits to all that the machine has stored in slices."""

    def streams(self, at: int, function: nodes.Function) -> Container[nodes.Variable] | None:
        """The slices of unknown length in this call of the path, if it is of that function."""

    def pair(
        self, at: int, function: nodes.Function, given: Scope, tapes: Mapping[str, Tape]
    ) -> Scope:
        """The outputs of a call, which must be this one of the path's."""


class Standing(NamedTuple):
    """Where the source has come to on one path."""

    situation: Situation
    frames: list[Frame]
    tapes: Mapping[str, Tape]
    paired: int
    """How many of the machine's calls it has made too."""


class Follower(Interpreter):
    def __init__(
        self,
        primitives: Primitives,
        situation: Situation,
        arrays: Arrays,
        machine: MachineSide,
    ) -> None:
        super().__init__(primitives)
        self.machine, self.paired = machine, 0
        self.situation, self.arrays, self.target = situation, arrays, primitives.fields.target
        self.tapes: dict[str, Tape] = {}
        self.has_tested_data, self.tests, self.reads = False, 0, 0
        self.outcomes: tuple[int | None, ...] = ()
        """Of each time that it has looked at the facts of the path to choose."""
        self.shifted: tuple[int, int] | None = None
        """The least and the greatest amount of its first shift by an unknown."""
        self._open: set[Known] = set()
        """Comparisons that the facts have just left open."""
        self._unfinished = 0

    def advance(self) -> None:
        self._unfinished += 1
        super().advance()
        self._unfinished -= 1

    def standing(self) -> Standing:
        assert not self._unfinished, "a step that failed may have been half taken"
        frames = [each.copy() for each in self.frames]
        return Standing(self.situation, frames, dict(self.tapes), self.paired)

    def _bits(self, type_: Type, value: Any) -> Any:
        if type_ == BOOL and isinstance(value, Affine) and value not in self.situation.tests:
            self.situation.tests.append(value)
        return with_bits(self.situation, type_, value)

    def _decided(self, condition: Any) -> bool | None:
        if isinstance(condition, int):
            return bool(condition)
        if not isinstance(condition, Affine):
            self.has_tested_data = True
            holds = self.situation.is_true(bits_of(condition, 1)[0])
            self.tests += holds is not None
        else:
            holds = None if condition in self._open else self.situation.holds(condition)
        self.outcomes += (holds,)
        return holds

    def is_at_open_test(self) -> bool:
        frame = self.frames[-1]
        if (step := frame.steps.listed[frame.at]).kind is not Kind.BRANCH:
            return False
        condition = self._value(step.statement.condition, frame.scope)
        return (
            isinstance(condition, Symbolic) and self.situation.is_true(condition.digits[0]) is None
        )

    def _arm(self, start: int, end: int, condition: Any, holds: bool) -> Scope:
        situation, tapes, facts = self.situation, dict(self.tapes), self.situation.facts
        if isinstance(condition, Affine):
            situation.facts += (condition - 1 if holds else condition * -1,)
            self._open = set()
        try:
            scope = super()._arm(start, end, condition, holds)
            if tapes != self.tapes:
                raise NeedsNumbers("a branch decides a store to a slice")
        except LeftOut as reason:
            raise NeedsNumbers(str(reason), condition) from None
        except Impossible:
            # Only this arm is, and the machine's path must not be given up for it.
            raise NeedsNumbers("an arm of a branch is never taken", condition) from None
        finally:
            situation.facts = facts
        return scope

    def _chosen(self, type_: Type, condition: Any, yes: Any, no: Any) -> Any:
        if yes is no:
            return yes
        if isinstance(condition, int | Affine) and (holds := self._decided(condition)) is not None:
            return yes if holds else no

        def scalar(type_: Type, values: list[Any], _: object) -> Any:
            if all(isinstance(each, int | Affine) for each in values) and isinstance(
                condition, Affine
            ):
                return values[1] + condition * (values[0] - values[1])
            yes, no = (self._bits(type_, each) for each in values)
            return self.primitives.chosen(type_, self._bits(BOOL, condition), {0: no, 1: yes})

        return mapped(type_, [yes, no], scalar)

    def _is_below(self, done: Any, trips: Any, loop: nodes.For) -> Any:
        if isinstance(done, int) and isinstance(trips, int):
            return int(done < trips)
        return self._operated("lt", BOOL, parts(type_of(loop))[0], [done, trips])

    def _counter(self, first: Any, moved: Any, loop: nodes.For) -> Any:
        if isinstance(first, int | Affine):
            return first + moved
        type_ = loop.counter.type
        assert isinstance(type_, Word)
        return self._operated("add", type_, type_, [first, moved & type_.mask])

    def _applied(self, op: nodes.Op, values: list[Any]) -> Any:
        if op.op == "length" and isinstance(values[0], Window):
            return values[0].length
        if op.op == "select":
            if not (op.args[0].secret or isinstance(values[0], int | Affine)):
                holds = self._decided(values[0])
                values = values if holds is None else [int(holds), *values[1:]]
            return self._chosen(op.type, *values)
        if op.op in SHIFTS and isinstance(values[1], Affine):
            # The machine may loop, and then has a path for each amount.
            span = self.situation.span(values[1], 0, 1 << 16)
            amount = span[0] if span and span[0] == span[1] else None
            self.outcomes, self.shifted = (*self.outcomes, amount), self.shifted or span
            values = [values[0], values[1] if amount is None else amount]
        if op.op == "lookup" and isinstance(values[1], Affine):
            return self._picked(op.type, values[0], values[1])
        if (known := self._numeric(op.op, op.type, op.args[0].type, values)) is not None:
            return known
        pairs = zip(op.args, values, strict=True)
        return super()._applied(op, [self._bits(each.type, value) for each, value in pairs])

    def _operated(self, name: str, type_: Word, operand: Type, values: list[Any]) -> Any:
        if (known := self._numeric(name, type_, operand, values)) is not None:
            return known
        return self.primitives.apply(name, type_, operand, [self._bits(operand, e) for e in values])

    def _numeric(self, name: str, type_: Type, operand: Type, values: list[Any]) -> Any:
        known = on_numbers(self.situation, name, type_, operand, values)
        if known is not None and name in COMPARISONS:
            self.outcomes += (bool(known) if isinstance(known, int) else None,)
            self._open = {known}
        return known

    def _call(self, call: nodes.Call, scope: Scope) -> None:
        pairs = zip(call.function.parameters, call.args, strict=True)
        places = [(each, place) for each, place in pairs if isinstance(place, nodes.Place)]
        for pair in combinations(places, 2):
            homes = zip(*(_home(place) for _, place in pair), strict=False)
            if all(a == b for a, b in homes) and self._may_clash(pair, scope):
                raise NeedsNumbers(f"two arguments may overlap at {call.location}")
        super()._call(call, scope)

    def _may_clash(self, pair: Sequence[tuple[nodes.Variable, nodes.Place]], scope: Scope) -> bool:
        """Two arguments in one array: a tape is not copied, and a window is put back whole."""
        writers = sum(each.mode != "in" for each, _ in pair)
        slices = [self._value(place, scope) for each, place in pair if isinstance(each.type, Slice)]
        windows = [each for each in slices if isinstance(each, Window)]
        if writers and sum(isinstance(each.items, str) for each in windows) > 1:
            return True
        return writers > 1 and not all(each.is_fixed for each in windows)

    def _as_symbol(self, function: nodes.Function, arguments: list[Any]) -> Scope | None:
        if function in self.machine.counted:
            return self._as_counted(
                function, dict(zip(function.parameters, arguments, strict=True))
            )
        symbols = self.primitives.symbols
        if not symbols or function not in symbols.chosen:
            return None
        pairs = zip(function.parameters, arguments, strict=True)
        return super()._as_symbol(function, [self._bits(each.type, value) for each, value in pairs])

    def _as_counted(self, function: nodes.Function, given: Scope) -> Scope | None:
        """The facts may fix a length that was still open when the machine made the call."""
        inputs, streams = inputs_of(function), self.machine.streams(self.paired, function)
        for variable in inputs:
            if isinstance(window := given[variable], Window):
                assert isinstance(variable.type, Slice)
                is_stream = isinstance(window.items, str) and variable in (streams or ())
                is_open = streams is None and not isinstance(window.length, int)
                length = None if is_stream else self.situation.constant(window.length)
                if isinstance(window.items, list) and (length is None or is_open):
                    return None
                if length is not None:
                    element = variable.type.element
                    given[variable] = [self._element(element, window, at) for at in range(length)]
        values = [given[each] for each in inputs]
        if not any(isinstance(each, Window) for each in values) and are_known(inputs, values):
            return None
        given = {variable: self._bits(variable.type, each) for variable, each in given.items()}
        self.paired += 1
        return self.machine.pair(self.paired - 1, function, given, self.tapes)

    def _spread(self, index: Known, last: int) -> Spread:
        if isinstance(index, Affine):
            self.situation.machine.compared += [index, last - index]
        if (spread := self.situation.spread(index, 0, last)) is None:
            raise NeedsNumbers("an index is not shown to be in range")
        return spread

    def _picked(self, type_: Type, whole: list[Any], index: Known) -> Any:
        spread = self._spread(index, len(whole) - 1)
        if not spread.last:
            return whole[spread.first]
        choice = self.arrays.index(spread)

        def scalar(type_: Type, values: list[Any], _: object) -> Any:
            values = [self._bits(type_, each) for each in values]
            if isinstance(type_, Word) and None not in values:
                values = [self.arrays.given(spread, at, each) for at, each in enumerate(values)]
            return self.primitives.chosen(type_, choice, dict(enumerate(values)))

        return mapped(type_, [whole[at] for _, at in spread.places()], scalar)

    def _placed(self, type_: Type, whole: list[Any], index: Known, value: Any) -> list[Any]:
        spread, changed = self._spread(index, len(whole) - 1), whole.copy()

        def scalar(choice: int, type_: Type, values: list[Any], _: object) -> Any:
            new, old = (self._bits(type_, each) for each in values)
            if isinstance(type_, Word) and None not in values:
                return self.arrays.stored(spread, choice, new, old)
            is_here = unsigned(self.primitives.graph, [self.arrays.selector(spread, choice)])
            return self.primitives.chosen(type_, is_here, {0: old, 1: new})

        for choice, at in spread.places():
            changed[at] = (
                mapped(type_, [value, whole[at]], partial(scalar, choice)) if spread.last else value
            )
        return changed

    def _value(self, expr: nodes.Expr, scope: Scope) -> Any:
        if grid := self._grid(expr, scope):
            return self._picked(expr.type, *grid[1:])
        return super()._value(expr, scope)

    def _grid(self, expr: nodes.Expr, scope: Scope) -> tuple[nodes.Expr, list[Any], Known] | None:
        """An array of arrays with two unknown indices, as the machine sees it: flat, with one."""
        if not (isinstance(expr, nodes.Index) and isinstance(row := expr.base, nodes.Index)):
            return None
        is_fixed = isinstance(expr.index, nodes.Const) or isinstance(row.index, nodes.Const)
        if is_fixed or not (isinstance(row.type, Array) and isinstance(row.base.type, Array)):
            return None
        outer, inner = self._value(row.index, scope), self._value(expr.index, scope)
        if not (isinstance(outer, Affine) and isinstance(inner, Affine)):
            return None
        self._spread(inner, row.type.length - 1)
        items = [item for each in self._value(row.base, scope) for item in each]
        return row.base, items, outer * row.type.length + inner

    def _item(self, place: nodes.Index, whole: Any, index: Any) -> Any:
        if isinstance(index, int | Affine):
            return self._element(place.type, whole, index)
        return super()._item(place, self._bits(place.base.type, self._listed(place, whole)), index)

    def _with_item(self, place: nodes.Index, whole: Any, index: Any, value: Any) -> Any:
        if isinstance(index, int | Affine):
            return self._with_element(place.type, whole, index, value)
        items = self._bits(place.base.type, self._listed(place, whole))
        items = super()._with_item(place, items, index, self._bits(place.type, value))
        return (
            self._with_elements(place.type, whole, 0, items) if isinstance(whole, Window) else items
        )

    def _listed(self, place: nodes.Index, whole: Any) -> list[Any]:
        if isinstance(whole, list):
            return whole
        if not isinstance(whole.length, int):
            raise NeedsNumbers(f"data decides an index into a slice at {place.location}")
        return [self._element(place.type, whole, at) for at in range(whole.length)]

    def _element(self, type_: Type, whole: Any, index: Known) -> Any:
        if isinstance(whole, Window):
            whole, index = whole.items, whole.start + index
        if isinstance(whole, str):
            return self._from_tape(type_, self.tapes[whole], index * size_of(type_, self.target))
        return self._picked(type_, whole, index)

    def _with_element(self, type_: Type, whole: Any, index: Known, value: Any) -> Any:
        if isinstance(whole, list):
            return self._placed(type_, whole, index, value)
        if isinstance(whole.items, list):
            return replace(
                whole, items=self._placed(type_, whole.items, whole.start + index, value)
            )
        self._to_tape(
            type_, whole.items, (whole.start + index) * size_of(type_, self.target), value
        )
        return whole

    def _with_elements(self, type_: Type, whole: Any, start: Known, values: list[Any]) -> Any:
        for at, value in enumerate(values):
            whole = self._with_element(type_, whole, start + at, value)
        return whole

    def _view(self, place: nodes.View, whole: Any, start: Any, length: Any) -> Any:
        if not (isinstance(start, int | Affine) and isinstance(length, int | Affine)):
            return self._view_by_data(place, whole, start, length)
        if isinstance(place.type, Slice):
            outer = whole if isinstance(whole, Window) else Window(whole, 0, 0)
            return Window(outer.items, outer.start + start, length)
        if isinstance(whole, list) and isinstance(start, int):
            return super()._view(place, whole, start, length)
        return [self._element(each, whole, start + at) for at, each in enumerate(parts(place.type))]

    def _view_by_data(self, place: nodes.View, whole: Any, start: Any, length: Any) -> Any:
        if isinstance(place.type, Slice) or not isinstance(whole, list):
            raise NeedsNumbers(f"data decides a view at {place.location}")
        whole = self._bits(place.base.type, whole)
        views = {at: whole[at : at + length] for at in range(len(whole) - length + 1)}
        return self.primitives.chosen(place.type, start, views)

    def _with_view(self, place: nodes.View, whole: Any, start: Any, value: Any) -> Any:
        assert isinstance(place.type, Array | Slice)
        if not isinstance(start, int | Affine):
            raise NeedsNumbers(f"data decides a view at {place.location}")
        if isinstance(value, list):
            if isinstance(whole, list) and isinstance(start, int):
                return super()._with_view(place, whole, start, value)
            return self._with_elements(place.type.element, whole, start, value)
        return _written_back(whole, value, place)

    def _write(self, place: nodes.Place, value: Any, scope: Scope) -> None:
        if grid := self._grid(place, scope):
            whole, items = grid[0], self._placed(place.type, grid[1], grid[2], value)
            assert isinstance(whole, nodes.Place)
            size = len(items) // len(parts(whole.type))
            place, value = whole, [items[at : at + size] for at in range(0, len(items), size)]
        elif isinstance(value, Window) and not isinstance(place, nodes.View):
            value = _written_back(self._value(place, scope), value, place)
        super()._write(place, value, scope)

    def _from_tape(self, type_: Type, tape: Tape, offset: Known) -> Any:
        if parts(type_):
            pairs = zip(parts(type_), offsets_of(type_, self.target), strict=True)
            return [self._from_tape(part, tape, offset + at) for part, at in pairs]
        self.reads += 1
        word = self.arrays.read(self.situation, tape, offset, size_of(type_, self.target))
        if isinstance(type_ := held_as(type_), Word):
            return word & type_.mask
        assert isinstance(type_, PrimeField | BinaryField)
        fields = self.primitives.fields
        return fields.loaded(type_, word) or fields.given(type_, word, limit_of(type_, self.target))

    def _to_tape(self, type_: Type, name: str, offset: Known, value: Any) -> None:
        if parts(type_):
            for part, at, each in zip(
                parts(type_), offsets_of(type_, self.target), value, strict=True
            ):
                self._to_tape(part, name, offset + at, each)
        elif value is None:
            raise LeftOut("it stores what it has not set in a slice")
        else:
            is_word = isinstance(held_as(type_), Word)
            stored = self._bits(type_, value) if is_word else self._held(type_, value)
            self.tapes[name] = self.tapes[name].after(offset, stored, size_of(type_, self.target))

    def _held(self, type_: Type, element: Element) -> Integer:
        """An element may lie in memory as any number in its range, so the machine's is taken."""
        assert isinstance(type_, PrimeField | BinaryField)
        self.machine.read_stores()
        held = self.primitives.fields.holder(type_, element)
        if held is None or held[1] > limit_of(type_, self.target):
            raise NeedsNumbers("the machine is not shown to have an element that goes in a slice")
        return held[0]


def _written_back(whole: Any, part: Window, place: nodes.Place) -> Any:
    """What a callee's slice was a part of. A fixed part may have had a neighbour in the call."""
    items = whole.items if isinstance(whole, Window) else whole
    if isinstance(items, str):
        return whole
    assert isinstance(part.items, list)
    if isinstance(part.start, int) and isinstance(part.length, int):
        end = within(items, part.start, part.length, place) + part.length
        items = [*items[: part.start], *part.items[part.start : end], *items[end:]]
    else:
        items = part.items
    return replace(whole, items=items) if isinstance(whole, Window) else items


def _home(place: nodes.Place) -> list[object]:
    """The variable and the members that lead to a place, whatever its indices."""
    if isinstance(place, nodes.Member):
        return [*_home(place.base), place.position]
    return _home(place.base) if isinstance(place, nodes.Index | nodes.View) else [nodes.root(place)]
