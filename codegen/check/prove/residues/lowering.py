"""Shows that a lowered op equals its source, one pair of functions at a time.

The lowered function runs on integers in known ranges, and the source's on elements. Their words
must be equal, and each integer congruent to its element. A lane that overflows has lost that.

A call is a symbol: related inputs give related outputs, once its pair is proved for the ranges of
that call. A loop whose end is not known runs once on each side, from any related values.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from codegen.check.prove.subject import Export
from codegen.check.prove.verdict import RESULT, Failure, unproved
from codegen.check.prove.words.primitives import LeftOut
from codegen.check.prove.words.scalars import outputs_of
from codegen.front import nodes
from codegen.front.types import Array, PrimeField, Slice, Type, Word

from .relation import Range, Relation, frozen
from .source import (
    Interpreter,
    Scope,
    copied,
    mapped,
    scalars,
    small_fields_in,
    unset,
    width,
    written_in,
)
from .terms import Polynomial, Value, key_of, limits

EXACT_ROUNDS, MOST_ROUNDS, MOST_SAMPLES = 4, 20, 8
Loop = nodes.For | nodes.While


def prove_original(export: Export) -> bool:
    """If the op has been lowered. Gives whether that was shown only at samples of its lengths."""
    if not (export.original and export.source):
        return False
    contract = export.contract
    slices = {each.name: n for each in contract.arguments if (n := contract.length_of(each))}
    samples = list(export.samples(list(dict.fromkeys(slices.values()))))
    for sample in samples[:: -(-len(samples) // MOST_SAMPLES) or 1]:
        prove_lowering(export.original, export.source, {k: sample[n] for k, n in slices.items()})
    if not samples:
        raise LeftOut("no input was found that it admits")
    return bool(slices)


def prove_lowering(
    source: nodes.Function, lowered: nodes.Function, lengths: Mapping[str, int] | None = None
) -> None:
    """For an op, whose elements are least residues. `lengths` are those of its slices, by name.

    Raises a Failure, or LeftOut.
    """

    def widest(type_: Type, _: None) -> Range:
        return 0, (type_.modulus if isinstance(type_, PrimeField) else 1 << width(type_)) - 1

    ranges = []
    for parameter in source.parameters:
        type_ = parameter.type
        if isinstance(type_, Slice):
            type_ = Array(type_.element, (lengths or {})[parameter.name])
        blank = unset(type_)
        is_unset = parameter.mode == "out" or parameter.starts_unset
        ranges.append(blank if is_unset else mapped(widest, type_, blank))
    _Pairs(source).compare(source, lowered, ranges, is_op=True)


class _Pairs:
    def __init__(self, op: nodes.Function) -> None:
        self.sources = {function.name: function for function in nodes.reached(op)}
        tops = (
            top
            for f in nodes.reached(op)
            for s in nodes.walk(f.body)
            for top in nodes.expressions(s)
        )
        exprs = [expr for top in tops for expr in nodes.subexpressions(top)]
        held = {each.type for each in exprs} | {each.type for each in op.parameters}
        self.fields = {field for type_ in held for field in small_fields_in(type_)}
        self.tables = {each.table for each in exprs if isinstance(each, nodes.TableRef)}
        """The source's own. The word code has others, of factors for its reductions."""
        self._proved: dict[Hashable, Scope | Failure | LeftOut] = {}

    def output_ranges(
        self, source: nodes.Function, lowered: nodes.Function, ranges: Sequence[Any]
    ) -> Scope:
        key = (source, lowered, frozen(ranges))
        if key not in self._proved:
            try:
                self._proved[key] = self.compare(source, lowered, ranges)
            except (Failure, LeftOut) as failure:
                self._proved[key] = failure
        found = self._proved[key]
        if isinstance(found, Exception):
            raise found
        return found

    def compare(
        self,
        source: nodes.Function,
        lowered: nodes.Function,
        ranges: Sequence[Any],
        is_op: bool = False,
    ) -> Scope:
        """Gives the ranges of the outputs."""
        if (source.parameters, source.result) != (lowered.parameters, lowered.result):
            raise _open(source, "the word code has other parameters")
        relation, types = Relation(self.fields), [each.type for each in source.parameters]
        inputs = [mapped(relation.any_in, *pair) for pair in zip(types, ranges, strict=True)]
        elements = [mapped(relation.meaning, *pair) for pair in zip(types, inputs, strict=True)]
        words = _WordRun(relation, self)
        found = words.run(lowered, inputs)
        plain = _SourceRun(relation, words, source)
        expected = plain.run(source, elements)
        if not words.released <= plain.released:
            raise _open(source, "the word code has a call, an index or a 'declassify' of its own")
        for output in outputs_of(source):
            if is_op:
                found[output] = mapped(relation.least, output.type, found[output])
            plain.check(output, found[output], expected[output])
        return {
            output: mapped(
                lambda type_, own, other: None if other is None else relation.range_of(type_, own),
                output.type,
                found[output],
                expected[output],
            )
            for output in outputs_of(source)
        }


def _open(function: nodes.Function, cause: str) -> Failure:
    return unproved(RESULT, f"in {function.name} at {function.location}, {cause}")


@dataclass
class _Trip:
    """A trip of the word code from `head`, which stands for the start of every trip."""

    entry: Scope
    head: Scope
    end: Scope
    counter: Value
    decisive: list[Hashable]
    """What ends the loop."""
    inner: list[_Trip]


class _Run(Interpreter):
    def __init__(self, relation: Relation) -> None:
        super().__init__(relation.words)
        self.relation, self.trips = relation, list[_Trip]()
        self.released: set[Hashable] = set()
        """What it declassifies; its calls, which may do so; and indices that may be too large."""

    def operation(self, op: nodes.Op, values: Sequence[Any]) -> Any:
        if op.op == "declassify":
            self.released.add(key_of(self.words.unsigned(values[0], width(op.type))))
        return super().operation(op, values)

    def index(self, value: Value, bits: int) -> Value:
        if limits(value)[1] >> bits:
            self.released.add(("index", key_of(value)))
        return super().index(value, bits)

    def decisive(self, loop: Loop, entry: Scope, head: Scope) -> list[Hashable]:
        if isinstance(loop, nodes.While):
            return [key_of(self.word(loop.condition, head))]
        return [loop.step, *(key_of(self.word(each, entry)) for each in (loop.start, loop.trips))]

    def is_known(self, function: nodes.Function, arguments: Sequence[Any]) -> bool:
        """Whether it only computes words from numbers, such as a bound from two others."""
        variables = (*function.parameters, *outputs_of(function))
        return all(isinstance(each.type, Word) for each in variables) and all(
            isinstance(each, int) for each in arguments
        )


class _WordRun(_Run):
    def __init__(self, relation: Relation, pairs: _Pairs) -> None:
        super().__init__(relation)
        self.pairs, self.calls = pairs, dict[Hashable, Scope]()
        self._repeated: dict[object, Value] = {}
        """Least residues that were computed before in another way, with the earlier value."""

    def value(self, expr: nodes.Expr, scope: Scope) -> Any:
        found = super().value(expr, scope)
        if not isinstance(found, Polynomial):
            return found
        if isinstance(expr, nodes.Index):
            table = nodes.root(expr)
            if isinstance(table, nodes.Table) and table not in self.pairs.tables:
                self.relation.words.factors.add(found.key)
        return self._repeated.get(found.key, found) if self._repeated else found

    def operation(self, op: nodes.Op, values: Sequence[Any]) -> Any:
        if op.op == "unpack":
            own = self.words.unsigned(values[0], width(op.args[0].type))
            least = self.relation.offer("to_bytes", own, own)
            if key_of(least) != key_of(own):
                self._repeated[key_of(own)], values = least, [least]
        found = super().operation(op, values)
        if op.op == "eq" and values[1] == 0:
            bits = width(op.args[0].type)
            if max(map(abs, limits(tested := self.words.narrowed(values[0], bits)))) < 1 << bits:
                return self.relation.offer("is_zero", tested, found)
        return found

    def called(self, function: nodes.Function, arguments: Sequence[Any]) -> Scope:
        relation, source = self.relation, self.pairs.sources.get(function.name)
        if source is None or source.external:
            raise LeftOut(f"it calls {function.name}, which is not the source's own")
        if self.is_known(function, arguments):
            return self.run(function, arguments)
        given = list(zip((each.type for each in function.parameters), arguments, strict=True))
        if source is function:
            ranges = self._shared_ranges(function, arguments)
        else:
            ranges = self._proved_ranges(source, function, given)
        key = (source, frozen([mapped(relation.identity, *pair) for pair in given]))
        self.released.add(key)
        if key not in self.calls:
            self.calls[key] = {v: mapped(relation.any_value, v.type, ranges[v]) for v in ranges}
        meant = self.calls[key]
        return {v: mapped(relation.any_in, v.type, ranges[v], meant[v]) for v in ranges}

    def _shared_ranges(self, function: nodes.Function, arguments: Sequence[Any]) -> Scope:
        """A function that was not lowered is the same on both sides, if it sees no element."""
        shapes = dict(zip(function.parameters, arguments, strict=True))
        shapes |= {function.result: unset(function.result.type)} if function.result else {}
        held = (type_ for v, value in shapes.items() for type_, _ in scalars(v.type, value))
        if not all(isinstance(type_, Word) for type_ in held):
            raise LeftOut(f"{function.name} takes elements, and is no word code")
        return {
            v: mapped(lambda type_, _: (0, type_.mask), v.type, shapes[v])
            for v in outputs_of(function)
        }

    def _proved_ranges(
        self, source: nodes.Function, lowered: nodes.Function, given: Sequence[tuple[Type, Any]]
    ) -> Scope:
        """First for inputs like those of other calls, and then for just these."""
        exact = [mapped(self.relation.range_of, *pair) for pair in given]
        general = [_general(type_, each) for (type_, _), each in zip(given, exact, strict=True)]
        try:
            return self.pairs.output_ranges(source, lowered, general)
        except (Failure, LeftOut):
            return self.pairs.output_ranges(source, lowered, exact)

    def open_loop(self, loop: Loop, scope: Scope) -> None:
        """The ranges at its head are widened until a trip keeps to them."""
        relation, outer, released = self.relation, self.trips, self.released
        entry = {variable: scope[variable] for variable in written_in((loop,))}
        ranges = {v: mapped(relation.range_of, v.type, entry[v]) for v in entry}
        ranges = {v: relation.widened(v.type, ranges[v], entry[v]) for v in entry}
        for round_ in range(MOST_ROUNDS):
            head = {v: mapped(relation.any_in, v.type, ranges[v]) for v in entry}
            decisive = self.decisive(loop, scope, scope | head)
            inner = scope | {variable: copied(head[variable]) for variable in head}
            counter: Value = 0
            if isinstance(loop, nodes.For):
                counter = self.terms.unknown(0, (1 << width(loop.counter.type)) - 1)
                inner[loop.counter] = counter
            self.trips, self.released = [], set(released)
            self.block(loop.body, inner)
            coarsely = round_ >= EXACT_ROUNDS
            wider = {v: relation.widened(v.type, ranges[v], inner[v], coarsely) for v in entry}
            if wider == ranges:
                self.trips = [*outer, _Trip(entry, head, inner, counter, decisive, self.trips)]
                scope.update({variable: copied(head[variable]) for variable in head})
                return
            ranges = wider
        raise unproved(RESULT, f"no ranges were found for the loop at {loop.location}")


def _general(type_: Type, ranges: Any) -> Any:
    """Any words, but for known indices and flags; and one range for all elements of a field."""
    hulls: dict[Type, Range] = {}
    for scalar, ends in scalars(type_, ranges):
        if ends is not None:
            low, high = hulls.get(scalar, ends)
            hulls[scalar] = min(low, ends[0]), max(high, ends[1])

    def one(scalar: Type, ends: Range | None) -> Range | None:
        if ends is None or not isinstance(scalar, Word):
            return ends and hulls[scalar]
        return ends if scalar.role in ("usize", "bool") and ends[0] == ends[1] else (0, scalar.mask)

    return mapped(one, type_, ranges)


class _SourceRun(_Run):
    """An element is a Form."""

    def __init__(self, relation: Relation, words: _WordRun, function: nodes.Function) -> None:
        super().__init__(relation)
        self.calls, self.trips, self.function = words.calls, list(words.trips), function

    def check(self, variable: nodes.Variable, found: Any, expected: Any) -> None:
        pairs = zip(scalars(variable.type, found), scalars(variable.type, expected), strict=True)
        for at, ((type_, own), (_, other)) in enumerate(pairs):
            if not self.relation.holds(type_, own, other):
                cause = f"item {at} of '{variable.name}' is not shown to be the source's"
                raise _open(self.function, f"{cause}: a word may overflow, or a constant be wrong")

    def kept(self, type_: Type, value: Any) -> Any:
        return value if isinstance(type_, PrimeField) else super().kept(type_, value)

    def constant(self, type_: Type, value: Any) -> Any:
        if isinstance(type_, PrimeField):
            return self.relation.forms(type_).number(value)
        return super().constant(type_, value)

    def choice(self, type_: Type, index: Value, values: Sequence[Any]) -> Any:
        if isinstance(type_, PrimeField):
            return self.relation.forms(type_).choice(index, values)
        return super().choice(type_, index, values)

    def operation(self, op: nodes.Op, values: Sequence[Any]) -> Any:
        types = [op.type, *(each.type for each in op.args)]
        field = next((each for each in types if isinstance(each, PrimeField)), None)
        if field is None or op.op in ("select", "lookup"):
            return super().operation(op, values)
        found = self.relation.in_field(op, field, values)
        if found is None:
            raise _open(self.function, f"no word is shown to be the residue at {op.location}")
        return found

    def called(self, function: nodes.Function, arguments: Sequence[Any]) -> Scope:
        if self.is_known(function, arguments):
            return self.run(function, arguments)
        given = zip((each.type for each in function.parameters), arguments, strict=True)
        key = (function, frozen([mapped(self.relation.identity, *pair) for pair in given]))
        if key not in self.calls:
            cause = f"the inputs of {function.name} are not shown to be the source's"
            raise _open(self.function, f"{cause}: a word may overflow, or a constant be wrong")
        self.released.add(key)
        return {variable: copied(value) for variable, value in self.calls[key].items()}

    def open_loop(self, loop: Loop, scope: Scope) -> None:
        changed = written_in((loop,))
        if not self.trips or set(changed) != set(self.trips[0].head):
            raise LeftOut(f"the word code has no loop like that at {loop.location}")
        trip, *later = self.trips
        head = {v: mapped(self.relation.meaning, v.type, trip.head[v]) for v in changed}
        if self.decisive(loop, scope, scope | head) != trip.decisive:
            raise _open(self.function, f"the loop at {loop.location} may end elsewhere")
        inner = scope | {variable: copied(head[variable]) for variable in changed}
        inner |= {loop.counter: trip.counter} if isinstance(loop, nodes.For) else {}
        self.trips = trip.inner
        self.block(loop.body, inner)
        for variable in changed:
            self.check(variable, trip.entry[variable], scope[variable])
            self.check(variable, trip.end[variable], inner[variable])
        self.trips = later
        scope.update(head)
