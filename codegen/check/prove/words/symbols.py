"""A call as a function symbol: equal inputs give the same outputs, and nothing else is known.

That is true of any function of the source. It holds for the machine's call once the callee has been
proved equal to that function, which `calls.py` sees to.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from codegen.check.prove.verdict import RESULT, unproved
from codegen.contract.formulas import Element
from codegen.contract.survey import operations
from codegen.front import nodes
from codegen.front.types import BinaryField, PrimeField, Slice, Word

from .checker.numbers import Integer, bits_of, digits_of, unsigned
from .elements import Fields
from .scalars import Scalar, flat, inputs_of, nested, outputs_of, scalars_of


class LookInside(Exception):
    """The function is no good as a symbol, and the proof must start again without it."""

    def __init__(self, *functions: nodes.Function) -> None:
        self.functions = functions


class HasUnset(Exception):
    """The function must be proved without these scalars of its inputs. The proof starts again."""

    def __init__(self, function: nodes.Function, places: set[int]) -> None:
        self.function, self.places = function, places


class Slices(NamedTuple):
    """What the slices of a call add to its inputs."""

    lengths: tuple[int, ...] = ()
    """How many elements of each are given as values."""
    rest: object = None
    """Stands for the contents of those whose length is unknown."""


NO_SLICES = Slices()


@dataclass
class _Application:
    bits: list[int]
    outputs: list[Any]


@cache
def declassifies(function: nodes.Function) -> bool:
    return any(each.op == "declassify" for each in operations(function))


def _types(variables: Sequence[nodes.Variable], lengths: Sequence[int] = ()) -> list[Scalar]:
    """`lengths` has one for each slice."""
    found, rest = list[Scalar](), iter(lengths)
    for type_ in (each.type for each in variables):
        if isinstance(type_, Slice):
            found += scalars_of(type_.element) * next(rest)
        else:
            found += scalars_of(type_)
    return found


class Symbols:
    """Those of one graph. Either side may call first."""

    def __init__(
        self,
        fields: Fields,
        chosen: Container[nodes.Function],
        unset: Mapping[nodes.Function, set[int]],
    ) -> None:
        """`unset` has the inputs of a function on which it is proved not to depend."""
        self.unset = unset
        self.fields, self.graph, self.chosen = fields, fields.graph, chosen
        self.counts: Counter[nodes.Function] = Counter()
        """The source's calls."""
        self.unmatched: set[int] = set()
        """The machine's calls that may declassify, and that the source has not made."""
        self._in_source: dict[int, nodes.Function] = {}
        self._in_machine: set[int] = set()
        self._made: dict[object, list[_Application]] = {}

    def in_source(
        self, function: nodes.Function, arguments: Sequence[Any], slices: Slices = NO_SLICES
    ) -> dict[nodes.Variable, Any]:
        """The value of each output."""
        given = dict(zip(function.parameters, arguments, strict=True))
        values = flat([given[each] for each in inputs_of(function)])
        places = {at for at, each in enumerate(values) if each is None}
        if not places.issubset(self.unset.get(function, ())):
            raise HasUnset(function, places)
        self.counts[function] += function in self.chosen
        made = self._applied(function, values, slices, is_source=True)
        self._in_source[id(made)] = function
        self.unmatched.discard(id(made))
        outputs = iter(made)
        return {each: nested(each.type, outputs) for each in outputs_of(function)}

    def in_machine(
        self, function: nodes.Function, numbers: Sequence[Integer], slices: Slices
    ) -> list[Integer]:
        """From the number that holds each scalar of its inputs, those of its outputs."""
        values = []
        for type_, number in self._used(function, numbers, slices):
            if type_ is None:
                value: Any = None
            elif isinstance(type_, Word):
                fits = self.graph.equate_all(
                    [(each, 0) for each in digits_of(number)[type_.bits :]]
                )
                value = number if fits else None
            else:
                value = self.fields.loaded(type_, number)
            if type_ and value is None:
                raise unproved(RESULT, f"an input of {function.name} is not shown to be in range")
            values.append(value)
        made = self._applied(function, values, slices, is_source=False)
        self._in_machine.add(id(made))
        if declassifies(function) and id(made) not in self._in_source:
            self.unmatched.add(id(made))
        pairs = zip(_types(outputs_of(function)), made, strict=True)
        return [
            value if isinstance(type_, Word) else self.fields.stored(type_, value)
            for type_, value in pairs
        ]

    def check_counts(self, called: Mapping[object, int]) -> None:
        """A function that the machine calls less often has been inlined somewhere."""
        if inlined := [each for each, count in self.counts.items() if count > called.get(each, 0)]:
            raise LookInside(*inlined)

    def uncalled(self) -> list[nodes.Function]:
        """Of the source's calls that the machine has not made, though it has made later ones."""
        calls = list(self._in_source)
        if self._in_machine <= self._in_source.keys():
            while calls and calls[-1] not in self._in_machine:
                calls.pop()
        return [self._in_source[at] for at in calls if at not in self._in_machine]

    def _used(
        self, function: nodes.Function, values: Sequence[Any], slices: Slices
    ) -> list[tuple[Scalar | None, Any]]:
        """Each input with its type, or with none if it does not matter."""
        pairs = zip(_types(inputs_of(function), slices.lengths), values, strict=True)
        unset = self.unset.get(function, ())
        return [(None if at in unset else type_, each) for at, (type_, each) in enumerate(pairs)]

    def _applied(
        self, function: nodes.Function, values: Sequence[Any], slices: Slices, is_source: bool
    ) -> list[Any]:
        """Samples find the earlier call. Its inputs must then be shown to be the same."""
        bits, terms = list[int](), list[int]()
        for type_, value in self._used(function, values, slices):
            if isinstance(type_, Word):
                bits += bits_of(value, type_.bits)
            elif isinstance(type_, BinaryField):
                bits += self.fields.binary(type_.polynomial).bits[value.term]
            elif type_:
                terms.append(value.term)
        key = (function, slices, tuple(terms), hash(tuple(map(self.graph.sample, bits))))
        earlier = self._made.setdefault(key, [])
        latest = self.graph.latest
        for each in earlier:
            if bits == each.bits or list(map(latest, bits)) == list(map(latest, each.bits)):
                return each.outputs
        # Calls of one side that only look alike mostly differ, in what the samples seldom show.
        for each in reversed(earlier):
            is_other = (id(each.outputs) in self._in_source) != is_source
            if is_other and self.graph.equate_all(list(zip(bits, each.bits, strict=True))):
                return each.outputs
        earlier.append(_Application(bits, list(map(self._fresh, _types(outputs_of(function))))))
        return earlier[-1].outputs

    def _fresh(self, type_: Scalar) -> Integer | Element:
        if isinstance(type_, Word):
            return unsigned(self.graph, [self.fields.fresh() for _ in range(type_.bits)])
        if isinstance(type_, PrimeField):
            return Element(self.fields.prime(type_.modulus).unknown(object()))
        return Element(self.fields.binary(type_.polynomial).unknown(object()))
