"""Calls of functions that take a slice or leave a count, such as a hash's update, as symbols.

Such a function is proved once, for all lengths. A count that it leaves is one unknown on both
sides, so each of the machine's calls is paired with one of the source's, which must have the same
inputs. A call whose public inputs are all known is looked into, as that keeps them known.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

from codegen.check.prove.execute.affine import Affine, Known, unknown
from codegen.check.prove.execute.expression import is_zero
from codegen.check.prove.execute.memory import Place, Region, Written, locate
from codegen.check.prove.execute.state import State
from codegen.check.prove.execute.values import Word, resolve
from codegen.check.prove.formulas import overlay_of
from codegen.check.prove.words.callees import Callee, numbers_in
from codegen.check.prove.words.calls import Applied, Calls, Piece, overlaps_whole
from codegen.check.prove.words.scalars import (
    Role,
    flat,
    inputs_of,
    outputs_of,
    roles_in,
    roles_of,
    scalars_of,
)
from codegen.check.prove.words.symbols import LookInside, Slices
from codegen.contract.claims import Argument, Condition, Number
from codegen.contract.conditions import value_of
from codegen.front import nodes, types
from codegen.front.signature import signature_of


class Stream(NamedTuple):
    """A slice of unknown length that a call reads, after the path's stores so far."""

    region: Region
    address: Known
    length: Known
    after: tuple[Written, ...]


@dataclass(eq=False)
class Counted(Applied):
    streams: Mapping[nodes.Variable, Stream] = field(default_factory=dict)
    counts: dict[int, Known] = field(default_factory=dict)
    """By their place among its outputs."""


def are_known(variables: Sequence[nodes.Variable], values: Sequence[Any]) -> bool:
    """Whether each public scalar of these values is a constant. A slice is a list."""
    for variable, value in zip(variables, values, strict=True):
        type_ = variable.type
        type_ = types.Array(type_.element, len(value)) if isinstance(type_, types.Slice) else type_
        pairs = zip(roles_of(type_, variable.secret), flat(value), strict=True)
        if any(role and not isinstance(each, int) for role, each in pairs):
            return False
    return True


class CountedCalls(Calls):
    def replays(self, state: State, callee: int) -> bool:
        found = self.callees.by_address.get(callee)
        if found is None or found.source not in self.callees.counted:
            return super().replays(state, callee)
        applied = self._applied(state, found)
        if applied is None:
            return False
        assert found.source
        contract, overlay = found.contract, self._overlay(state, applied)
        for condition in contract.requires:
            if not self.machine.solver.implies(state.facts, self._holds(state, found, condition)):
                raise LookInside(found.source)
        entry = state.copy()
        state.unpaired += (self._leave(state, applied, self._footprint(state, found, overlay)),)
        entry.cells = state.cells
        state.facts += tuple(self._holds(entry, found, each) for each in contract.restores)
        return True

    def _applied(self, state: State, callee: Callee) -> Counted | None:
        """None if it is to be looked into."""
        assert callee.source and callee.function
        arguments = {each.name: each for each in callee.contract.arguments}
        names = {each.variable: each.name for each in signature_of(callee.source).parameters}
        applied, lengths, values = Counted(callee, {}), list[int](), list[list[Any]]()
        streams = dict[nodes.Variable, Stream]()
        for variable in inputs_of(callee.source):
            type_, argument = variable.type, arguments[names[variable]]
            if isinstance(type_, types.Slice):
                length = self._length(state, arguments[f"{argument.name}.length"])
                if length == 0 and not self._points_to_an_object(state, argument):
                    raise LookInside(callee.source)
                if isinstance(length, Affine):
                    if (stream := self._stream(state, argument, length)) is None:
                        return None
                    streams[variable], length = stream, 0
                if not all(isinstance(each, types.Word) for each in scalars_of(type_.element)):
                    raise LookInside(callee.source)
                type_, lengths = types.Array(type_.element, length), [*lengths, length]
            numbers = numbers_in(argument.name, type_, callee.function.target)
            applied.inputs |= {each: self._read(state, argument, each) for each in numbers}
            pairs = zip(roles_of(type_, variable.secret), numbers, strict=True)
            values += [applied.inputs[each] for role, each in pairs if role]
        if not streams and all(isinstance(word, int) for word in flat(values)):
            return None
        applied.streams, applied.slices = (
            streams,
            Slices(tuple(lengths), applied if streams else None),
        )
        return applied

    def _pointed_at(self, state: State, argument: Argument) -> Place:
        return locate(self._passed(state, argument), self.machine.architecture.POINTER_BITS)

    def _length(self, state: State, argument: Argument) -> Known:
        length = self._passed(state, argument)
        constant = self.machine.solver.only_value(state.facts, length)
        return length if constant is None else constant

    def _points_to_an_object(self, state: State, argument: Argument) -> bool:
        """The callee's proof takes that for granted, even of an empty slice."""
        place = self._pointed_at(state, argument)
        space = "flash" if argument.kind == "flash" else "data"
        is_aligned = not place.alignment % argument.align
        return place.region is not None and place.region.space == space and is_aligned

    def _stream(self, state: State, argument: Argument, length: Known) -> Stream | None:
        """None if it lies in an array."""
        region = self._pointed_at(state, argument).region
        if (
            region is None
            or region.extent is None
            or not self._points_to_an_object(state, argument)
        ):
            return None
        self.machine.bus.note_access("reads", region)
        return Stream(region, self._passed(state, argument), length, state.written)

    def _overlay(self, state: State, applied: Counted) -> Mapping[str, tuple[str, int]]:
        """No slice may overlap an output."""
        machine, callee, sizes = self.machine, applied.callee, dict[str, int]()
        assert callee.source
        for number in applied.inputs:
            sizes[number.argument] = number.offset + number.size
        contract = callee.contract
        slices = {each.name for each in contract.arguments if contract.length_of(each)}
        pointers = tuple(
            replace(each, size=sizes.get(each.name, 0)) if each.name in slices else each
            for each in contract.arguments
            if each.is_pointer
        )
        overlay = overlay_of(machine, state, replace(contract, arguments=pointers))
        written = {
            self._pointed_at(state, each).region
            for each in pointers
            if each.kind in ("out", "inout")
        }
        if (
            any(each.region in written for each in applied.streams.values())
            or not slices.isdisjoint([*overlay, *(home for home, _ in overlay.values())])
            or not overlaps_whole(callee, overlay)
        ):
            raise LookInside(callee.source)
        return overlay

    def _holds(self, state: State, callee: Callee, condition: Condition) -> Known:
        """A number that is at least 0 just if it does."""
        arguments = {each.name: each for each in callee.contract.arguments}

        def read(number: Number) -> Known:
            words = self._read(state, arguments[number.argument], number)
            return sum(resolve(word) << 8 * self.call.word * at for at, word in enumerate(words))

        holds: Known = value_of(condition, read, is_zero)
        return holds - 1

    def _piece(self, piece: Piece, high: int, taint: int) -> Word:
        applied = piece.whole.label
        if not isinstance(applied, Counted) or piece.output not in _counts(applied.callee.source):
            return super()._piece(piece, high, taint)
        word = unknown(0, high)
        applied.counts[piece.output] = applied.counts.get(piece.output, 0) + (
            word << 8 * piece.start
        )
        return word


@cache
def _counts(function: nodes.Function) -> set[int]:
    """Their places among its outputs."""
    return {at for at, role in enumerate(roles_in(outputs_of(function))) if role is Role.COUNT}
