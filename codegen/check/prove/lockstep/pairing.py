"""Shows that a call of the source is one of the machine's `counted.py` has stepped over."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any

from codegen.check.prove.execute.values import Data
from codegen.check.prove.words.checker.numbers import Integer, digits_of
from codegen.check.prove.words.scalars import flat, inputs_of, nested, outputs_of, scalars_of
from codegen.check.prove.words.source import Scope
from codegen.front import nodes
from codegen.front.layout import size_of
from codegen.front.types import Array, Slice, Type, Word

from .arrays import Tape
from .counted import Counted
from .reading import Reading
from .values import Window


class Pairing:
    def __init__(
        self, reading: Reading, on_machine: Callable[[], AbstractContextManager[None]], call: Data
    ) -> None:
        self.reading, self.on_machine, self.call = reading, on_machine, call
        self.applied: Counted = call.label

    def outputs(
        self, function: nodes.Function, given: Scope, tapes: Mapping[str, Tape]
    ) -> Scope | None:
        """None if it is not shown to be the same call."""
        applied, symbols = self.applied, self.reading.symbols
        windows = {each: value for each, value in given.items() if isinstance(value, Window)}
        given = given | {each: [] for each in windows}
        lengths = tuple(len(value) for each, value in given.items() if isinstance(each.type, Slice))
        if (
            applied.callee.source is not function
            or lengths != applied.slices.lengths
            or windows.keys() != applied.streams.keys()
            or not all(self._is_same(*each, tapes) for each in windows.items())
        ):
            return None
        if None in flat([given[each] for each in inputs_of(function)]):
            with self.on_machine():
                self.reading.translate(flat(list(applied.inputs.values())))
                held = iter(self.reading.inputs(applied).values())
            given |= {each: _filled(each.type, given[each], held) for each in inputs_of(function)}
        assert symbols
        scope = symbols.in_source(function, list(given.values()), applied.slices)
        outputs = flat([scope[each] for each in outputs_of(function)])
        with self.on_machine():
            left = self.reading.left_by(self.call)
        for place, count in applied.counts.items():
            # The same bits only come of the same inputs.
            if digits_of(left[place]) != digits_of(outputs[place]):
                return None
            outputs[place] = count
        rest = iter(outputs)
        return {each: nested(each.type, rest) for each in outputs_of(function)}

    def _is_same(self, variable: nodes.Variable, window: Window, tapes: Mapping[str, Tape]) -> bool:
        reading, stream = self.reading, self.applied.streams[variable]
        assert isinstance(variable.type, Slice)
        name, size = stream.region.name, size_of(variable.type.element, reading.fields.target)
        with self.on_machine():
            index, held = reading.index(stream.address), reading.tapes_after(stream.after)
        situation = reading.situation
        return (
            window.items == name
            and situation.is_zero(index - window.start * size)
            and situation.is_zero(stream.length - window.length)
            and reading.arrays.are_equal(situation, tapes[name], held[name])
        )


def _filled(type_: Type, value: Any, held: Iterator[Integer]) -> Any:
    """A word that the source has not set may be any, and so may be the machine's."""
    type_ = Array(type_.element, len(value)) if isinstance(type_, Slice) else type_
    scalars = zip(scalars_of(type_), flat(value), held, strict=False)
    filled = [
        theirs if ours is None and isinstance(t, Word) else ours for t, ours, theirs in scalars
    ]
    return nested(type_, iter(filled))
