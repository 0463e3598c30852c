"""What the branches on a path have shown of its public numbers, and which of that a question needs.

To leave a fact out is always sound, and keeps the questions small.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from .affine import Affine, Known, Unknown, has_data


@dataclass(frozen=True, eq=False)
class Either:
    """All the facts of one way hold, or all those of the other."""

    first: Facts
    second: Facts
    defines: frozenset[Unknown] = frozenset()
    """If the two ways are all there are, it says something only of these unknowns."""
    is_whole: bool = False


@dataclass(frozen=True)
class Tie:
    """The value that an unknown of a join has on one of the ways there."""

    unknown: Affine
    value: Known


Fact: TypeAlias = "Known | Either | Tie"
"""A number stands for the fact that it is at least 0."""
Facts: TypeAlias = "tuple[Fact, ...]"


def any_of(facts: Sequence[Fact]) -> Fact:
    half = len(facts) // 2
    return Either((any_of(facts[:half]),), (any_of(facts[half:]),)) if half else facts[0]


def is_about_data(fact: Fact) -> bool:
    return isinstance(fact, Affine) and has_data(fact)


def unknowns_in(values: Iterable[Known]) -> list[Unknown]:
    """With those that define them."""
    found = {each: None for value in values if isinstance(value, Affine) for each in value.terms}
    listed = list(found)
    for unknown in listed:
        for operand in unknown.operands:
            for each in operand.terms if isinstance(operand, Affine) else ():
                if each not in found:
                    found[each] = None
                    listed.append(each)
    return listed


def tied_in(facts: Facts) -> frozenset[Unknown]:
    """The unknowns of the joins that these facts tell of."""
    found: set[Unknown] = set()
    for fact in facts:
        if isinstance(fact, Tie):
            found.update(fact.unknown.terms)
        elif isinstance(fact, Either):
            found |= fact.defines
    return frozenset(found)


class Relevance:
    def __init__(self) -> None:
        self._mentioned: dict[Either, frozenset[Unknown]] = {}
        self._free: dict[Known, frozenset[Unknown]] = {}

    def free_in(self, value: Known) -> frozenset[Unknown]:
        """The unknowns in it that nothing defines."""
        if value not in self._free:
            self._free[value] = frozenset(u for u in unknowns_in([value]) if not u.operands)
        return self._free[value]

    def chosen(self, facts: Facts, needed: set[Unknown]) -> Facts:
        """Those that bear on the needed unknowns, to which theirs are added."""
        while True:
            count, kept = len(needed), self._kept(facts, needed, False)
            if len(needed) == count:
                return kept

    def mentions(self, fact: Fact) -> frozenset[Unknown]:
        if isinstance(fact, Tie):
            return self.free_in(fact.unknown) | self.free_in(fact.value)
        if not isinstance(fact, Either):
            return self.free_in(fact)
        if fact not in self._mentioned:
            parts = map(self.mentions, (*fact.first, *fact.second))
            self._mentioned[fact] = frozenset[Unknown]().union(*parts)
        return self._mentioned[fact]

    def _kept(self, facts: Facts, needed: set[Unknown], is_inner: bool) -> Facts:
        kept: list[Fact] = []
        # A later fact about a join's unknowns says something of the way that led there.
        limited: set[Unknown] = set()
        for fact in reversed(facts):
            mentioned = self.mentions(fact)
            if not (
                isinstance(fact, Either) and fact.is_whole and limited.isdisjoint(fact.defines)
            ):
                if isinstance(fact, Either) and not needed.isdisjoint(mentioned):
                    needed |= limited & fact.defines
                limited |= mentioned if not isinstance(fact, Tie) else set()
            if isinstance(fact, Either):
                if not needed.isdisjoint(fact.defines if fact.is_whole else mentioned):
                    a, b = (self._kept(way, needed, True) for way in (fact.first, fact.second))
                    kept.append(Either(a, b))
            elif isinstance(fact, Tie):
                if not needed.isdisjoint(fact.unknown.terms):
                    kept.append(fact)
                    needed |= self.free_in(fact.value)
            elif self._bears(self.free_in(fact), needed, is_inner):
                kept.append(fact)
                needed |= self.free_in(fact)
        return tuple(reversed(kept))

    @staticmethod
    def _bears(free: frozenset[Unknown], needed: set[Unknown], is_inner: bool) -> bool:
        """On a way to a join, what was known of a loop's counts matters only if they do."""
        if not is_inner:
            return not free or not needed.isdisjoint(free)
        counts = [each for each in free if each.is_count]
        return not counts or max(counts, key=lambda each: each.serial) in needed
