"""Gives what the machine code computed as symbolic integers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, TypeGuard

from codegen.check.prove.execute.affine import Affine, Unknown, is_address, substituted
from codegen.check.prove.execute.call import Call
from codegen.check.prove.execute.expression import FUNCTIONS, is_zero
from codegen.check.prove.execute.memory import Lookup, Region, Update, locate
from codegen.check.prove.execute.values import Data, Word, resolve
from codegen.check.prove.verdict import RESULT, unproved
from codegen.contract.claims import Number

from .calls import Applied, Piece
from .checker.choices import Choices
from .checker.numbers import (
    MOST_TABLE_BITS,
    Integer,
    bits_of,
    choose,
    digits_of,
    look_up,
    number,
    unsigned,
)
from .elements import Fields
from .primitives import LeftOut, joined
from .promises import Promises
from .source import MOST_NODES
from .symbols import Symbols


def _sources(data: Data) -> Sequence[Word]:
    label = data.label
    if isinstance(label, Lookup):
        return [label.address, *label.words]
    if isinstance(label, Update):
        return [label.address, label.new, label.old]
    if isinstance(label, Applied):
        return [word for words in label.inputs.values() for word in words]
    return [label.whole] if isinstance(label, Piece) else data.arguments


def _is_placed(word: Word) -> TypeGuard[Data]:
    """Whether it was computed from the address of an object."""
    return isinstance(word, Data) and bool(word.function) and is_address(word.known or 0)


def _needed(data: Data) -> Sequence[Word]:
    """Of an address, only what went into the index."""
    sources = list(_sources(data))
    if not isinstance(data.label, Lookup | Update):
        return sources
    parts = sources[:1]
    for word in parts:
        parts += [each for each in word.arguments if each not in parts] if _is_placed(word) else []
    return [*(each for each in parts if not _is_placed(each)), *sources[1:]]


def in_order(
    roots: Iterable[Word],
    given: Iterable[Word],
    sources: Callable[[Data], Sequence[Word]] = _sources,
) -> list[Data]:
    """All that the roots come from, back to what is given, in the order of the run."""
    pending: list[tuple[Word, bool]] = [(root, False) for root in roots]
    seen, order = set(given), list[Data]()
    while pending:
        word, is_ready = pending.pop()
        if isinstance(word, Data) and is_ready:
            order.append(word)
        elif isinstance(word, Data) and word not in seen:
            seen.add(word)
            pending.append((word, True))
            pending += [(each, False) for each in sources(word) if each not in seen]
    times: dict[Word, int] = {}
    for data in order:
        times[data] = max([data.time, *[times.get(each, 0) for each in sources(data)]])
    return sorted(order, key=times.__getitem__)


class Translation:
    def __init__(
        self,
        call: Call,
        fields: Fields,
        at_site: Callable[[int | None], None],
        symbols: Symbols | None = None,
    ) -> None:
        self.call, self.fields, self.graph, self.at_site = call, fields, fields.graph, at_site
        self.values: dict[Any, Integer] = {}
        """Given for the inputs."""
        self.symbols, self._promises = symbols, Promises(fields)
        self._indices: dict[object, Integer] = {}
        self._left: dict[Word, list[Integer]] = {}
        """The numbers that each call left."""

    def translate(self, roots: Iterable[Word]) -> None:
        """In the order of the run, so that each word finds its counterpart before it is used."""
        values = self.values
        for data in in_order(roots, values, _needed):
            self.at_site(data.site)
            values[data] = self._made(data)
            if len(self.graph.gates) > 2 * MOST_NODES:
                raise LeftOut("it is too long")

    def value(self, word: Word) -> Integer:
        if isinstance(word, int):
            return word
        if word not in self.values:
            assert isinstance(word, Affine)
            total: Integer = word.constant
            for each, weight in word.terms.items():
                total = total + self._unknown(each) * weight
            self.values[word] = total
        return self.values[word]

    def _unknown(self, unknown: Unknown) -> Integer:
        """Part of an address. An object may lie anywhere, so its address is made of variables."""
        if unknown not in self.values:
            given = [self.value(each) for each in unknown.operands]
            if unknown.inside is not None:
                self.values[unknown] = given[0] >> unknown.shift
            elif unknown.operator in FUNCTIONS:
                self.values[unknown] = FUNCTIONS[unknown.operator](given[0], given[-1])
            elif unknown.operator:
                self.values[unknown] = is_zero(given[0]) if unknown.operator == "zero" else given[0]
            elif unknown.low < 0:
                raise unproved(RESULT, "a result depends on an address in a way that was lost")
            else:
                self.values[unknown] = self._any(unknown.high)
        return self.values[unknown]

    def _any(self, high: int) -> Integer:
        return unsigned(self.graph, [self.fields.fresh() for _ in range(high.bit_length())])

    def _made(self, data: Data) -> Integer:
        label = data.label
        if data.function is not None:
            found: Integer = data.function.run(*map(self.value, data.arguments))
            return found
        if isinstance(label, Lookup):
            index = self._index_of(label)
            places = range(0, label.offsets.stop - label.offsets.start, label.offsets.step)
            return self._looked_up(
                index, dict(zip(places, map(self.value, label.words), strict=True))
            )
        if isinstance(label, Update):
            is_here = is_zero(self._offset(label.address, label.region, label.offset))
            return choose(
                self.graph, bits_of(is_here, 1)[0], *map(self.value, (label.new, label.old))
            )
        if isinstance(label, Applied):
            self._left[data] = self._results(label)
            return 0
        if isinstance(label, Piece):
            bits = bits_of(self._left[label.whole][label.output], 8 * (label.start + label.size))
            return unsigned(self.graph, bits[8 * label.start :])
        return self._any(data.high)

    def _index_of(self, lookup: Lookup) -> Integer:
        """Its offset from the first place, worked out once for all the words of an entry."""
        bits, start = self.call.architecture.POINTER_BITS, lookup.offsets.start
        index = locate(resolve(lookup.address), bits).index - start
        key = index if isinstance(index, Affine) else lookup.address
        if key not in self._indices:
            graph, digits = (
                self.graph,
                digits_of(self._offset(lookup.address, lookup.region, start)),
            )
            # Only the search can show that its bits are those of the source's index.
            alike = {graph.samples[node]: 2 * node for node in (*graph.controls, 0)}
            for digit in digits if lookup.region and graph.controls else ():
                if (other := alike.get(graph.samples[digit >> 1])) is not None:
                    graph.equate(digit & ~1, other)
            self._indices[key] = number(graph, [graph.latest(digit) for digit in digits])
        return self._indices[key]

    def _looked_up(self, offset: Integer, words: Mapping[int, Integer]) -> Integer:
        """By the source's index, if the offset is a function of that. It has fewer bits."""
        graph, digits = self.graph, digits_of(offset)
        leaves = graph.cone((k >> 1 for k in digits), graph.controls)[1] if graph.controls else []
        if not 0 < len(leaves) <= MOST_TABLE_BITS or not graph.controls.issuperset(leaves):
            return look_up(graph, offset, words)
        controls = tuple(sorted(leaves))
        cases = Choices(graph).cases(digits, controls)
        if not all(case and max(case) < 2 for case in cases):
            return look_up(graph, offset, words)
        offsets = (sum(bit << at for at, bit in enumerate(case or ())) for case in cases)
        entries = {row: words.get(each, 0) for row, each in enumerate(offsets)}
        return look_up(graph, unsigned(graph, [2 * node for node in controls]), entries)

    def inputs(self, applied: Applied) -> dict[Number, Integer]:
        return {
            each: joined(self.graph, [self.value(word) for word in words], 8 * self.call.word)
            for each, words in applied.inputs.items()
        }

    def _results(self, applied: Applied) -> list[Integer]:
        given = self.inputs(applied)
        contract, function = applied.callee.contract, applied.callee.source
        if function is None:
            return [self._promises.kept(contract, each, given) for each in contract.promises]
        assert self.symbols
        return self.symbols.in_machine(function, list(given.values()), applied.slices)

    def _offset(self, address: Word, region: Region | None, start: int) -> Integer:
        """From a place in its region. If that is the same wherever the region is, any will do."""
        bits = self.call.architecture.POINTER_BITS
        mask, index = (1 << bits) - 1, locate(resolve(address), bits).index
        base = ((1 << bits - 1) - start) // region.align if region else 0
        if not region or is_address(index) or not region.base.low <= base <= region.base.high:
            self.translate([address])
            origin = self.value(region.at(0)) if region else 0
            return (self.value(address) - origin + (-start & mask)) & mask

        @cache
        def placed(word: Word) -> Integer:
            if isinstance(word, Affine):
                return self.value(substituted(word, region.base, base))
            if _is_placed(word) and word.function:
                found: Integer = word.function.run(*map(placed, word.arguments))
                return found
            return self.value(word)

        return (placed(address) + (-(base * region.align + start) & mask)) & mask
