"""What holds on one path, and what that says of the numbers and conditions on both sides.

The two sides spell one number in many ways. Each is taken for the first that the facts show it
equal to, so that both build the same gates.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce

from codegen.check.prove.execute.affine import Affine, Known, Unknown, bounds, stride
from codegen.check.prove.execute.expression import FUNCTIONS, is_zero
from codegen.check.prove.execute.facts import Either, Facts, unknowns_in
from codegen.check.prove.execute.machine import Machine
from codegen.check.prove.execute.state import State
from codegen.check.prove.words.checker.graph import Graph
from codegen.check.prove.words.checker.numbers import Digits, Integer, bits_of, unsigned

from .spelling import Spelling

MOST_TESTS, SHORT_LOOP = 4, 8
Spelt = dict[Known, tuple[Digits, Facts]]
"""The bytes of public numbers that have bits of their own, and the facts that those rest on."""


class Impossible(Exception):
    """No input takes this path."""

    def __init__(self, path: State) -> None:
        self.path = path


@dataclass(frozen=True)
class Spread:
    """An index that is `first + step * choice`, for a choice from 0 up to `last`."""

    first: int
    step: int
    choice: Known
    last: int

    def places(self) -> Iterator[tuple[int, int]]:
        return ((each, self.first + self.step * each) for each in range(self.last + 1))


@dataclass
class Situation:
    path: State
    machine: Machine
    graph: Graph
    spelling: Spelling
    facts: Facts
    given: list[int]
    """Literals that are true."""
    spelt: Spelt
    more: Callable[[], bool] = lambda: False
    """Adds to `given` the machine's next condition on data, if there is one."""
    unused: set[int] = field(default_factory=set)
    """The given literals that the source has not tested."""
    tests: list[Affine] = field(default_factory=list)
    """The source's comparisons that the facts leave open, and that it has needed as bits."""
    _bits: dict[tuple[Facts, Known, int], Integer] = field(default_factory=dict)
    _parts: dict[tuple[Facts, Unknown | Affine], Known] = field(default_factory=dict)
    _spreads: list[tuple[Facts, Spread]] = field(default_factory=list)
    _anchors: dict[tuple[Facts, Known], tuple[Known, int]] = field(default_factory=dict)

    def implies(self, claim: Known) -> bool:
        """That it is at least 0."""
        return self.machine.solver.implies_well(self.facts, claim)

    def is_zero(self, value: Known) -> bool:
        if isinstance(value, int):
            return not value
        return self.machine.solver.example(self.facts, Either((value - 1,), (-1 - value,))) is None

    def may_be_zero(self, value: Known) -> bool:
        both = (value, value * -1)
        return self.machine.solver.example(self.facts, Either(both, both)) is not None

    def constant(self, value: Known) -> int | None:
        return self.machine.solver.only_value(self.facts, value)

    def _example(self, values: list[Known]) -> list[int]:
        found = self.machine.solver.example(self.facts, 0, values)
        if found is None:
            raise Impossible(self.path)
        return found

    @property
    def spellings(self) -> Iterable[Integer]:
        return self._bits.values()

    def bits(self, value: Known, count: int) -> Integer:
        """Of a number that fits so many."""
        if isinstance(value, int):
            return value
        if (key := (self.facts, value, count)) not in self._bits:
            graph, plain = self.graph, value if value.is_address else self._decided(value)
            sought, graph.sought = graph.sought, 0  # the facts serve better than the search
            digits, graph.sought = self._spelt(plain, count + -count % 8), sought
            if not (value.is_address or value.taint):
                basis = () if plain is value and not _as_bitwise(plain) else self.facts
                digits = tuple(
                    bit
                    for at in range(0, count, 8)
                    for bit in self._trimmed((value >> at) & 0xFF, digits[at : at + 8], basis)
                )
            self._bits[key] = unsigned(self.graph, digits[:count])
        return self._bits[key]

    def _spelt(self, value: Known, count: int) -> Digits:
        """The source may have had bits for the operands where the machine still has numbers."""
        if not (step := _as_bitwise(value)):
            return self.spelling.low(value, count)
        operator, left, right = step
        width = count + right if operator == ">>" and isinstance(right, int) else count
        return bits_of(FUNCTIONS[operator](self.bits(left, width), self.bits(right, width)), count)

    def _decided(self, value: Known) -> Known:
        """An equal sum, whose bits show what the facts decide."""
        if isinstance(value, int):
            return value
        if (self.facts, value) not in self._parts:
            self._parts[self.facts, value] = self._decided_sum(value)
        return self._parts[self.facts, value]

    def _decided_sum(self, value: Affine) -> Known:
        if value.recipe and bounds(value)[1] - bounds(value)[0] > 1:
            operator, *operands = value.recipe
            decided = [self._decided(each) for each in operands]
            decided[0] = self._narrowed(decided[0]) if operator == ">>" else decided[0]
            made: Known = value if decided == operands else FUNCTIONS[operator](*decided)
            return made
        total: Known = value.constant
        for unknown, weight in value.terms.items():
            if (key := (self.facts, unknown)) not in self._parts:
                self._parts[key] = self._decided_part(unknown)
            total = total + self._parts[key] * weight
        return total

    def _narrowed(self, value: Known) -> Known:
        """Without the bits above a word, if only the facts say that they are 0."""
        most = (1 << self.machine.architecture.WORD_BITS) - 1
        low, high = bounds(value)
        is_loose = low < 0 or high > most
        return (
            value & most
            if is_loose and self.implies(value) and self.implies(most - value)
            else value
        )

    def _decided_part(self, unknown: Unknown) -> Known:
        whole = Affine.of({unknown: 1})
        # Sums with a short loop's count in them agree only if all of them spell it as short.
        if unknown.is_count and (span := self.span(whole, -SHORT_LOOP, SHORT_LOOP)):
            return ((whole - span[0]) & (1 << (span[1] - span[0]).bit_length()) - 1) + span[0]
        is_test = unknown.operands and unknown.high - unknown.low == 1
        if is_test and (constant := self.constant(whole)) is not None:
            return constant
        # Only the facts bound the carry of a sum with a loop's count in it.
        is_carry = unknown.shift >= self.machine.architecture.WORD_BITS and self.tests
        for low in [unknown.low] if is_test else (0, -1) if is_carry else ():
            if (same := self._as_tested(whole - low)) is not None:
                return same + low
        operands = [self._decided(each) for each in unknown.operands]
        if tuple(operands) == unknown.operands:
            return whole
        made: Known = is_zero(operands[0]) if unknown.operator == "zero" else operands[0]
        if unknown.operator in FUNCTIONS:
            made = FUNCTIONS[unknown.operator](made, operands[-1])
        return made >> unknown.shift

    def _as_tested(self, bit: Known) -> Known | None:
        """One of the source's comparisons, or its opposite, that is equal to this bit."""
        own = set(unknowns_in([bit]))
        for test in self.tests[-MOST_TESTS:]:
            if not own.isdisjoint(unknowns_in([test])):
                for rival in (test, 1 - test):
                    if self.is_zero(bit - rival):
                        return rival
        return None

    def _trimmed(self, byte: Known, digits: Digits, basis: Facts) -> Digits:
        """Without the top bits that the facts rule out, as in the amount of a shift."""
        digits, count = self._byte(byte, digits, basis), 8
        while count and max(digits) > 1 and not self.spelling.is_of_wide_input(byte):
            if digits[count - 1] and not self.implies((1 << (count - 1)) - 1 - byte):
                break
            count -= 1
        return digits[:count] + (0,) * (8 - count)

    def _byte(self, byte: Known, digits: Digits, basis: Facts) -> Digits:
        if isinstance(byte, int):
            return bits_of(byte, 8)
        latest = self.graph.latest
        earlier = {
            each: tuple(map(latest, bits))
            for each, (bits, facts) in self.spelt.items()
            if self.facts[: len(facts)] == facts
        }
        if max(digits) < 2 or digits in earlier.values():
            return digits
        # A count of 64 bits is spelt alike on both sides, and is hard on the solver.
        is_plain = self.spelling.is_of_wide_input(byte)
        if not is_plain and (constant := self.constant(byte)) is not None:
            return bits_of(constant, 8)
        rivals = [
            each for each in earlier if not (is_plain and self.spelling.is_of_wide_input(each))
        ]
        values = self._example([byte, *rivals]) if rivals else []
        while rivals := [e for e, v in zip(rivals, values[1:], strict=False) if v == values[0]]:
            gap = byte - rivals[-1]
            differs = Either((gap - 1,), (-1 - gap,))
            if (found := self.machine.solver.example(self.facts, differs, [byte, *rivals])) is None:
                return earlier[rivals[-1]]
            values = found
        self.spelt[byte] = digits, basis
        return digits

    def span(self, value: Known, low: int, high: int) -> tuple[int, int] | None:
        return self.machine.solver.span(self.facts, value, low, high)

    def spread(self, index: Known, low: int, high: int) -> Spread | None:
        """None unless it is shown to lie in this range."""
        if isinstance(index, int):
            return Spread(index, 1, 0, 0) if low <= index <= high else None
        if (span := self.span(index, low, high)) is None:
            return None
        first, width = span[0], span[1] - span[0]
        if width <= 0:
            return Spread(first, 1, 0, 0)
        for facts, known in self._spreads:
            if facts is self.facts and width % known.last == 0:
                for start, step in ((first, width // known.last), (span[1], -width // known.last)):
                    if self.is_zero(index - start - known.choice * step):
                        return Spread(start, step, known.choice, known.last)
        step = (
            stride(index)
            if (index.constant - first) % stride(index) == 0 == width % stride(index)
            else 1
        )
        choice = Affine.of(
            {each: k // step for each, k in index.terms.items()}, (index.constant - first) // step
        )
        self._spreads.append((self.facts, made := Spread(first, step, choice, width // step)))
        return made

    def anchored(self, index: Known) -> tuple[Known, int]:
        """An index into a slice, as a sum that was met before and a distance from it."""
        if isinstance(index, int):
            return 0, index
        key = (self.facts, linear := index - index.constant)
        if key not in self._anchors:
            anchors = dict.fromkeys([0, *(anchor for anchor, _ in self._anchors.values())])
            gaps = ((each, self.constant(linear - each)) for each in anchors)
            found = next(((each, gap) for each, gap in gaps if gap is not None), (linear, 0))
            self._anchors[key] = found
        anchor, gap = self._anchors[key]
        return anchor, gap + index.constant

    def holds(self, condition: Known) -> bool | None:
        """Whether a number that is not negative is positive, if the facts say."""
        if bounds(condition)[0] > 0 or self.implies(condition - 1):
            return True
        return False if self.implies(condition * -1) else None

    def is_true(self, literal: int) -> bool | None:
        """As far as the machine's own branches say."""
        graph, equate, checked = self.graph, self.graph.equate, 0
        while checked < len(self.given) or self.more():
            known, checked = self.given[checked], checked + 1
            for value in (True, False):
                wanted = literal ^ (not value)
                is_new = known in self.unused and graph.sample(known) == graph.sample(wanted)
                if graph.latest(known) == graph.latest(wanted) or (
                    is_new and equate(known, wanted, is_brief=True)
                ):
                    self.unused.discard(known)
                    return value
        # The machine may test a word in pieces.
        pieces = reduce(graph.both, sorted(self.unused), 1)
        for value in (True, False) if self.unused else ():
            if equate(graph.both(pieces, literal ^ value), 0, is_brief=True):
                return value
        return None

    def add_given(self, literal: int) -> None:
        literal = self.graph.latest(literal)
        if not literal or literal ^ 1 in map(self.graph.latest, self.given):
            raise Impossible(self.path)
        if literal > 1 and literal not in self.given:
            self.given.append(literal)
            self.unused.add(literal)


def _as_bitwise(value: Known) -> tuple[str, Known, Known] | None:
    """The step that gave it, if that is an XOR, an OR, or a shift that parts a byte."""
    if isinstance(value, int):
        return None
    if value.recipe and value.recipe[0] == ">>" and value.recipe[2] & 7:
        return value.recipe if bounds(value)[1] - bounds(value)[0] > 1 else None
    if value.constant or list(value.terms.values()) != [1]:
        return None
    steps = ((each.operator, each.operands) for each in value.terms)
    return next(((name, both[0], both[-1]) for name, both in steps if name in ("^", "|")), None)
