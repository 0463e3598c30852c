"""Which values the rules have shown equal. Only here does an atom give way to another value."""

from __future__ import annotations

from typing import Protocol

from .gates import Gates
from .rules import Cases, bounds, is_multiple
from .splits import is_multiple_by_index
from .terms import Atom, Polynomial, Terms, Value, atoms_in, evaluated, key_of, limits, weights_of

MOST_FAILURES = 50_000
MACHINE = 1 << 32
"""The machine's atoms are numbered from here, so that rules expand them before the source's."""


class Guide(Protocol):
    """The search. Whatever it answers is checked."""

    def wanted(self, value: Polynomial) -> None: ...

    def seen(self, value: Polynomial) -> Value | None: ...

    def seems_to_fit(self, total: Value, part: Atom) -> bool: ...

    def match_bits(self, own: Value, known: Value) -> bool: ...


class Equalities:
    guide: Guide

    def __init__(self, terms: Terms) -> None:
        self.terms, terms.observer = terms, self._in_source
        self._cases, self._gates, self._failures = Cases(terms), Gates(terms), 0
        self._answers: dict[object, bool] = {}
        self._shown: set[tuple[object, object]] = set()

    def _in_source(self, value: Polynomial) -> Value:
        self.guide.wanted(value)
        return value

    def turn_to_machine(self) -> None:
        self.terms.first_number, self.terms.observer = MACHINE, self._in_machine

    def _in_machine(self, value: Polynomial) -> Value:
        """Code drops a carry that a product has no room for, which its terms do not show."""
        if (atom := value.atom) is None:
            return value
        if atom.kind == "slice" and not atom.start:
            total = atom.operands[0]
            is_likely = limits(total)[0] >= 0 and self.guide.seems_to_fit(total, atom)
            if is_likely and bounds(total)[1] <= atom.high:
                return self.seen(self.terms.named(total, 0, atom.high))
        return self.seen(value)

    def seen(self, value: Value) -> Value:
        """A value of the machine. Gives an equal one, in the source's terms if the search can."""
        if isinstance(value, int):
            return value
        offered = self.guide.seen(value)
        if offered is None:
            return value
        name = offered.atom if isinstance(offered, Polynomial) else None
        is_same = offered is value or (name is not None and name.definition is value)
        return self.latest(offered) if is_same or self.shown_equal(value, offered) else value

    def give_way(self, part: Polynomial, value: Value) -> None:
        """An atom, which `shown_equal` has found to be this value."""
        if part.atom and (part.key, key_of(value)) in self._shown:
            part.atom.equal = value

    def note_lowest(self, part: Polynomial, value: Value) -> None:
        """Likewise for the lowest bits of a sum. A carry out of them is then exact."""
        if part.atom and (part.key, key_of(value)) in self._shown:
            self.terms.note_lowest(part.atom, value)

    def join_bits(self, first: Value, second: Value, later: Atom) -> bool:
        """If two bits are shown equal, this atom of one of them gives way."""
        gap = first - second
        weight = weights_of(gap).get((later.number,), 0)
        if isinstance(gap, int) or abs(weight) != 1 or gap.low < -1 or gap.high > 1:
            return False
        if is_equal := is_multiple(gap, 2) or self._cases.is_multiple(gap, 2):
            later.equal = self.terms.of({(later.number,): 1}) - gap * weight
        return is_equal

    def limb(self, value: Value, start: int, bits: int) -> Value:
        """Of a value of the source, and so numbered among the source's."""
        self.terms.first_number = 1
        found = self.terms.cut(value, start, bits)
        self.terms.first_number = MACHINE
        return found

    def latest(self, value: Value) -> Value:
        """With each atom that has given way replaced."""
        atoms = self.terms.atoms
        if isinstance(value, int) or all(atoms[k].equal is None for k in atoms_in([value])):
            return value
        known = {k: atoms[k].equal for k in atoms_in([value])}
        own = {k: self.terms.of({(k,): 1}) for k, same in known.items() if same is None}
        found: Value = evaluated(value, known | own)
        return found

    def shown_equal(self, own: Value, known: Value) -> bool:
        """Two values in a range of 2^k numbers are equal if they are congruent modulo 2^k."""
        if (pair := (key_of(own), key_of(known)))[0] == pair[1]:
            return True
        (a, b), (c, d) = limits(own), limits(known)
        if self.shown_congruent(own, known, 1 << (max(b, d) - min(a, c)).bit_length()):
            self._shown.add(pair)
        return pair in self._shown

    def shown_congruent(self, own: Value, known: Value, modulus: int) -> bool:
        """The first is the machine's, and the modulus a power of two."""
        own, known = self.latest(own), self.latest(known)
        if isinstance(gap := own - known, int):
            return gap % modulus == 0
        key = (gap.key, modulus)
        if key not in self._answers and self._failures < MOST_FAILURES:
            self._answers[key] = False
            self._answers[key] = (
                is_multiple(gap, modulus)
                or (self.guide.match_bits(own, known) and is_multiple(gap, modulus))
                or is_multiple_by_index(self.terms, gap, modulus)
                or self._cases.is_multiple(gap, modulus)
                or self._gates.are_congruent(own, known, modulus.bit_length() - 1)
            )
            self._failures += not self._answers[key]
        return self._answers.get(key, False)
