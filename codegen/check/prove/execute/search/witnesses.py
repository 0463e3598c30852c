"""Values that z3 has found, tried again before it is asked. Half of all questions have a solution.

That a question has one shows nothing.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

from codegen.check.prove.execute.affine import Known, Unknown
from codegen.check.prove.execute.expression import FUNCTIONS
from codegen.check.prove.execute.facts import Either, Fact, Facts, Tie

MOST_RECENT, MOST_KEPT = 6, 24


class Witness:
    def __init__(self, given: dict[Unknown, int]) -> None:
        self.given, self._values = given, dict(given)

    def value(self, known: Known) -> int:
        if isinstance(known, int):
            return known
        total, values = known.constant, self._values
        for each, weight in known.terms.items():
            if each not in values:
                values[each] = self._of(each)
            total += weight * values[each]
        return total

    def _of(self, unknown: Unknown) -> int:
        if not unknown.operands:
            return min(max(0, unknown.low), unknown.high)
        first = self.value(unknown.operands[0])
        if unknown.operator == "zero":
            return int(not first)
        if unknown.operator in FUNCTIONS:
            return int(FUNCTIONS[unknown.operator](first, self.value(unknown.operands[-1])))
        return first >> unknown.shift

    def meets(self, fact: Fact) -> bool:
        """The unknown of a join that it has not met takes the value of the first way that holds."""
        if isinstance(fact, Either):
            return all(map(self.meets, fact.first)) or all(map(self.meets, fact.second))
        if isinstance(fact, Tie):
            (unknown,), value = fact.unknown.terms, self.value(fact.value)
            return self._values.setdefault(unknown, value) == value
        return self.value(fact) >= 0


class Witnesses:
    def __init__(self) -> None:
        self._recent: deque[Witness] = deque(maxlen=MOST_RECENT)
        self._meeting: dict[str, deque[Witness]] = {}
        """For the text of some facts, those that meet them."""

    def meeting(self, text: str, facts: Facts) -> Iterator[Witness]:
        if text not in self._meeting:
            fresh = (Witness(each.given) for each in self._recent)
            found = (each for each in fresh if all(map(each.meets, facts)))
            self._meeting[text] = deque(found, MOST_KEPT)
        return iter(self._meeting[text])

    def add(self, text: str, facts: Facts, model: dict[Unknown, int]) -> None:
        """z3 knows only part of what a bitwise operation means, so its values are tried too."""
        free = {each: value for each, value in model.items() if not each.operands}
        if all(map((witness := Witness(free)).meets, facts)):
            self._recent.appendleft(witness)
            self._meeting[text].appendleft(witness)
