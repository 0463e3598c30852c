"""Widens the claim about a loop after each trip, until a trip seems to keep it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from codegen.check.prove.execute import slots
from codegen.check.prove.execute.affine import (
    UNBOUNDED,
    Affine,
    Known,
    Unknown,
    is_address,
    taint_of,
)
from codegen.check.prove.execute.facts import Facts, any_of
from codegen.check.prove.execute.invariant import Claim, Invariant, with_counts
from codegen.check.prove.execute.joins import any_data
from codegen.check.prove.execute.slots import Group, Slot, Vector
from codegen.check.prove.execute.state import State
from codegen.check.prove.execute.values import Data, Word
from codegen.check.prove.verdict import CONDUCT, unproved

from .guesses import Guesses, bounds_in, constants_for, forms_in

MOST_TRIPS, MOST_GUESSING = 24, 5
_SIZES = [1 << each for each in range(9)]


class Loop:
    def __init__(self, invariant: Invariant, end: tuple[int, ...]) -> None:
        self.invariant, self.machine, self.end = invariant, invariant.machine, end
        self.entry = self.second = invariant.entry
        self.seen, self.trips = len(self.machine.compared), 0
        self.most_trips = MOST_TRIPS
        self.data: dict[Slot, Data] = {}
        self.groups: list[Group] = []
        self.pairs: list[Group] = []
        self.basis: list[Vector] = []
        self.counts: list[Known] = []
        self.guesses: Guesses = {}
        self._tried: set[tuple[Known, int]] = set()
        self._idle: set[tuple[Known, int]] = set()
        """Guesses that nothing in the code suggests. A count would climb through them all."""
        self._weakened: Counter[Known] = Counter()
        self._guessed: Counter[Known] = Counter()
        """How often each sum has had new guesses. A strong one may suggest ever stronger ones."""

    def widened(self, state: State) -> State | None:
        """After a trip: the state for the next, or None if this one seems covered."""
        machine, self.trips = self.machine, self.trips + 1
        if self.trips > self.most_trips or state.top != self.entry.top:
            raise unproved(CONDUCT, "no invariant was found for this loop", state.pc)
        if self.trips == 1:
            self.second = state.copy()
        compared, self.seen = machine.compared[self.seen :], len(machine.compared)
        numbers, grew = self._sort_slots(state)
        pairs = slots.pairs_among(machine, numbers, [state, self.entry])
        pairs = self._with_pairs(pairs, numbers)
        if pairs != self.pairs and self.trips > 1:
            # The trip so far knew nothing of a carry between the halves, so it is taken again.
            self.pairs, self.groups, state = pairs, [], self.second
            numbers = self._sort_slots(state)[0]
        self.pairs = pairs
        if self._span(slots.grouped(numbers, pairs), state):
            self.guesses, self._tried = {}, set()
            self._guess(self._first_forms(state, _SIZES))
            self._idle = self._tried - set(bounds_in(self._first_forms(state, ())))
            return self._general(state)
        forms = forms_in(compared, self.counts, self.invariant.age)
        if not (self._guess(forms) or self._retreat(state) or grew):
            return None
        return self._general(state)

    def _retreat(self, state: State) -> bool:
        """Weakens the guesses. A sum that gives way twice loses its idle ones."""
        before = {key: each[-1] for key, each in self.guesses.items()}
        if not self._weaken(state):
            return False
        self._weakened.update(key for key, each in self.guesses.items() if each[-1] != before[key])
        for key in [key for key in self.guesses if self._weakened[key] > 1]:
            idle = {(key, each) for each in self.guesses[key]} & self._idle
            self.guesses[key] = [each for each in self.guesses[key] if (key, each) not in idle]
            self._tried -= idle
        self.guesses = {key: each for key, each in self.guesses.items() if each}
        return True

    def _sort_slots(self, state: State) -> tuple[list[Slot], bool]:
        """The numbers that change, and whether the data that does is more than it was."""
        machine, grew = self.machine, False
        numbers = [slot for group in self.groups for slot in group]
        numbers += [*slots.differing(machine, self.invariant.head, state), *self.data]
        numbers = list(dict.fromkeys(numbers))
        kept = []
        for slot in numbers:
            old, new = (
                self.data.get(slot) or slot.read(machine, self.entry),
                slot.read(machine, state),
            )
            if (
                slot not in self.data
                and slot.bits > 1
                and self._are_numbers(slot, old, new)
                and not any(slot.overlaps(other) for other in numbers if other is not slot)
            ):
                kept.append(slot)
                continue
            wider = any_data(machine, slot, old, new)
            if slot not in self.data or (wider.taint, wider.high) != (
                taint_of(old),
                self.data[slot].high,
            ):
                self.data[slot], grew = wider, True
        return kept, grew

    def _are_numbers(self, slot: Slot, old: Word, new: Word) -> bool:
        is_public = not self.machine.has_branched_on_secret
        if slots.is_dead(self.machine, self.entry, slot):
            return False
        return is_public and slots.are_followed(self.machine, old, new)

    def _with_pairs(self, found: Sequence[Group], numbers: Sequence[Slot]) -> list[Group]:
        """A pair stays one, unless a half has turned out to be data."""
        pairs = [pair for pair in self.pairs if all(slot in numbers for slot in pair)]
        taken = {slot for pair in pairs for slot in pair}
        return pairs + [pair for pair in found if taken.isdisjoint(pair)]

    def _span(self, groups: list[Group], state: State) -> bool:
        """Makes the lattice hold the state. Whether that changed it."""
        old = [dict(zip(self.groups, vector, strict=True)) for vector in self.basis if self.groups]
        vectors = [[each.get(group, 0) for group in groups] for each in old]
        is_same, self.groups = groups == self.groups, groups
        basis = slots.basis_of(vectors + slots.directions(self._moves(state)))
        if is_same and basis == self.basis and self.trips > 1:
            return False
        self.basis = basis
        self.counts = [Affine.of({Unknown(-UNBOUNDED, UNBOUNDED): 1}) for _ in basis]
        return True

    def _first_forms(
        self, state: State, sizes: Sequence[int]
    ) -> Iterable[tuple[Known, Iterable[int]]]:
        """Each count has a sign, and each number stays in range, or next to a stated bound.

        One that does not move by a fixed step may also stay next to one of the sizes.
        """
        for count in self.counts:
            yield count, [0]
        values = slots.moved(
            list(map(self.invariant.start_of, self.groups)), self.basis, self.counts
        )
        for group, value, step in zip(self.groups, values, self._moves(state), strict=True):
            if not is_address(value):
                near = [*self.machine.notable, *(() if isinstance(step, int) else sizes)]
                yield value, constants_for(near, slots.bits_in(group))

    def _guess(self, forms: Iterable[tuple[Known, Iterable[int]]]) -> bool:
        """Adds that each form is at least, and at most, each constant. Whether one is of use."""
        before = self._bounds()
        added: Guesses = {}
        for key, least in dict.fromkeys(bounds_in(forms)):
            self._idle.discard((key, least))
            if (key, least) not in self._tried and self._guessed[key] < MOST_GUESSING:
                added.setdefault(key, []).append(least)
                self._tried.add((key, least))
        self._guessed.update(added.keys())
        self.guesses, old = {key: sorted(each) for key, each in added.items()}, self.guesses
        self._weaken(self.entry)
        self._weaken(self.second)
        for key, constants in old.items():
            self.guesses[key] = sorted([*constants, *self.guesses.get(key, ())])
        return set(self._bounds()) != set(before)

    def _weaken(self, state: State) -> bool:
        """Drops the guesses that the state may break. Whether there were any."""
        differences = self._moves(state)
        if not slots.lies_in(self.basis, differences):
            return False  # only an earlier trip, which no conclusion rests on
        at, before = slots.coordinates(self.basis, differences), self._bounds()
        values = {key: with_counts(key, self.counts, at) for key in self.guesses}
        self._keep_shown(state.facts, values)
        self.guesses = {key: each for key, each in self.guesses.items() if each}
        return self._bounds() != before

    def _keep_shown(self, facts: Facts, values: Mapping[Known, Known]) -> None:
        """Of the guesses about these sums, which have these values. All are asked at once."""
        shown, is_first = dict.fromkeys(values, 0), True
        while keys := [key for key in values if shown[key] < len(self.guesses[key])]:
            # The strongest first, which mostly hold; and then by halves.
            ends = [len(self.guesses[key]) for key in keys]
            tried = [
                end if is_first else (shown[key] + end + 1) // 2
                for key, end in zip(keys, ends, strict=True)
            ]
            broken = [
                self.guesses[k][n - 1] - 1 - values[k] for k, n in zip(keys, tried, strict=True)
            ]
            found = self.machine.solver.example(facts, any_of(broken), [values[k] for k in keys])
            if found is None:
                shown.update(zip(keys, tried, strict=True))
            elif not found and len(keys) > 1:  # the solver gave up, and may manage one at a time
                for key in keys:
                    self._keep_shown(facts, {key: values[key]})
                return
            elif not found:
                del self.guesses[keys[0]][tried[0] - 1 :]
            for key, value in zip(keys, found or (), strict=False):
                kept = self.guesses[key]
                kept[shown[key] :] = [each for each in kept[shown[key] :] if each <= value]
            is_first = False

    def _moves(self, state: State) -> list[Known]:
        return self.invariant.moves(self.groups, self.basis, state)

    def _bounds(self) -> list[Known]:
        return [key - each[-1] for key, each in self.guesses.items()]

    def _general(self, latest: State) -> State:
        claim = Claim(self.groups, self.basis, self.counts, self._bounds(), dict(self.data))
        return self.invariant.assumed(claim, latest)
