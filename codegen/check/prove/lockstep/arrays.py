"""Reads and writes at indices that are public but unknown, stated once for both sides."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from codegen.check.prove.execute.affine import Known
from codegen.check.prove.words.checker.graph import Graph
from codegen.check.prove.words.checker.numbers import Digits, Integer, bits_of, digits_of, unsigned
from codegen.check.prove.words.primitives import NeedsNumbers

from .situation import Situation, Spread


@dataclass(frozen=True)
class Tape:
    """A slice of unknown length: contents of which nothing is known, and the bytes stored since."""

    base: object = field(default_factory=object)
    stores: tuple[tuple[Known, Digits], ...] = ()

    def after(self, index: Known, value: Integer, size: int) -> Tape:
        bits = bits_of(value, 8 * size)
        new = tuple((index + at, bits[8 * at : 8 * at + 8]) for at in range(size))
        return Tape(self.base, self.stores + new)


class Arrays:
    """Each variable here stands for a fact about an index, and is otherwise left free."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._variables: dict[object, Digits] = {}
        self._stored: dict[int, tuple[Known, int, dict[int, int]]] = {}
        """For a bit after stores: their choice, the bit before, and the bit for each value."""

    def _named(self, key: object, count: int) -> Digits:
        if key not in self._variables:
            self._variables[key] = tuple(self.graph.fresh() for _ in range(count))
        return self._variables[key]

    def index(self, spread: Spread) -> Integer:
        count = spread.last.bit_length()
        return unsigned(self.graph, self._named(("bits", spread.choice, count), count))

    def selector(self, spread: Spread, value: int) -> int:
        """A literal: whether the choice has this value."""
        if not spread.last:
            return 1
        if (key := ("is", spread.choice, value)) not in self._variables:
            # Seldom true in the samples, or a word that many stores may reach would never show.
            self._variables[key] = (self.graph.fresh("selector"),)
        return self._variables[key][0]

    def stored(self, spread: Spread, value: int, new: Integer, old: Integer) -> Integer:
        """A word after a store that reaches it if the choice has this value.

        Stores with one choice exclude each other, so they are put in one order.
        """
        if not spread.last:
            return new
        count, bits = max(len(digits_of(new)), len(digits_of(old))) - 1, []
        self.selector(spread, value)  # made now, as its samples come from the search
        observer, self.graph.observer = self.graph.observer, None  # both sides make these alike
        for a, b in zip(bits_of(new, count), bits_of(old, count), strict=True):
            base, cases = self._stores_in(b, spread.choice)
            cases, bit = {**cases, value: self.graph.latest(a)}, base
            for each in sorted(cases, reverse=True):
                bit = self.graph.choose(self.selector(spread, each), cases[each], bit)
            if bit != base and bit > 1:
                self._stored[bit] = spread.choice, base, cases
            bits.append(bit)
        self.graph.observer = observer
        return unsigned(self.graph, bits)

    def _stores_in(self, bit: int, choice: Known) -> tuple[int, Mapping[int, int]]:
        found = self._stored.get(bit := self.graph.latest(bit))
        return found[1:] if found and found[0] == choice else (bit, {})

    def given(self, spread: Spread, value: int, word: Integer) -> Integer:
        """What a word is where the choice has this value."""
        if isinstance(word, int):
            return word
        pairs = (self._stores_in(bit, spread.choice) for bit in word.digits[:-1])
        return unsigned(self.graph, [cases.get(value, base) for base, cases in pairs])

    def read(self, situation: Situation, tape: Tape, index: Known, size: int) -> Integer:
        bits = [bit for at in range(size) for bit in self._byte(situation, tape, index + at)]
        return unsigned(self.graph, bits)

    def _byte(self, situation: Situation, tape: Tape, index: Known) -> Digits:
        anchor, distance = situation.anchored(index)
        for place, bits in reversed(tape.stores):
            other, apart = situation.anchored(place)
            if other == anchor:
                if apart == distance:
                    return bits
            elif not (situation.implies(index - place - 1) or situation.implies(place - index - 1)):
                raise NeedsNumbers("two indices into a slice may or may not be equal")
        return self._named((tape.base, anchor, distance), 8)

    def are_equal(self, situation: Situation, first: Tape, second: Tape) -> bool:
        places = dict.fromkeys(place for place, _ in reversed(first.stores + second.stores))
        try:
            return first.base is second.base and all(
                a == b or self.graph.equate(a, b)
                for place in places
                for a, b in zip(
                    *(self._byte(situation, e, place) for e in (first, second)), strict=True
                )
            )
        except NeedsNumbers:
            return False
