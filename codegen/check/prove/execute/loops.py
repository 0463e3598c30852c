"""A loop whose end is not known: one state at its head that stands for every trip.

That state is the first one, with its public numbers moved along a lattice by unknown counts, and
inequalities on those counts. The inequalities are guesses. What makes them an invariant is the last
trip: it starts from that state, and ends in one that the same state covers.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from codegen.check.prove.verdict import CONDUCT, unproved

from . import slots
from .affine import UNBOUNDED, Affine, Known, Unknown, is_address, taint_of
from .facts import Facts, any_of
from .guesses import Guesses, bounds_in, constants_for, forms_in
from .joins import any_data, combined
from .machine import Machine, State
from .slots import Group, Slot, Vector
from .values import Data, Word

MOST_TRIPS, MOST_GUESSING = 24, 5
_SIZES = [1 << each for each in range(9)]


class Loop:
    def __init__(self, machine: Machine, entry: State, end: tuple[int, ...]) -> None:
        self.machine, self.entry, self.end = machine, entry.copy(), end
        self.doubts, self.seen = len(machine.doubts), len(machine.compared)
        self.age = Unknown(0, 0).serial
        """Unknowns that are older than this are the same on every trip."""
        self.head, self.second, self.trips = self.entry, self.entry, 0
        self.most_trips = MOST_TRIPS
        self.data: dict[Slot, Data] = {}
        self.made: dict[Slot, Data] = {}
        """What those slots hold at the start of this trip."""
        self.groups: list[Group] = []
        self.pairs: list[Group] = []
        self.basis: list[Vector] = []
        self.counts: list[Known] = []
        self.guesses: Guesses = {}
        self._plain: dict[tuple[Group, Known], Known] = {}
        self._tried: set[tuple[Known, int]] = set()
        self._idle: set[tuple[Known, int]] = set()
        """Guesses that nothing in the code suggests. A count would climb through them all."""
        self._weakened: Counter[Known] = Counter()
        self._guessed: Counter[Known] = Counter()
        """How often each sum has had new guesses. A strong one may suggest ever stronger ones."""

    def widened(self, state: State) -> State | None:
        """After a trip: the state for the next, or None if this one was covered."""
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
        forms = forms_in(compared, self.counts, self.age)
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
        numbers += [*slots.differing(machine, self.head, state), *self.data]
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
                and not any(_overlap(slot, other) for other in numbers if other is not slot)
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

    def _starts(self) -> list[Known]:
        return list(map(self._start, self.groups))

    def _start(self, group: Group) -> Known:
        """Without the floors that made it wrap, unless it may or may not have."""
        exact = slots.number_in(self.machine, self.entry, group)
        if (group, exact) not in self._plain:
            plain, solver = slots.unwrapped(exact, slots.bits_in(group)), self.machine.solver
            is_steady = is_address(exact) or (
                solver.only_value(self.entry.facts, plain - exact) is not None
            )
            self._plain[group, exact] = plain if is_steady else exact
        return self._plain[group, exact]

    def _differences(self, state: State) -> list[Known]:
        """Modulo the size of each number."""
        found = []
        for group, start in zip(self.groups, self._starts(), strict=True):
            bits, value = slots.bits_in(group), slots.number_in(self.machine, state, group)
            difference = slots.unwrapped(value - start, bits)
            if isinstance(difference, int) and (isinstance(value, Affine) or bits > 8):
                difference = (difference + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)
            found.append(difference)
        return found

    def _span(self, groups: list[Group], state: State) -> bool:
        """Makes the lattice hold the state. Whether that changed it."""
        old = [dict(zip(self.groups, vector, strict=True)) for vector in self.basis if self.groups]
        vectors = [[each.get(group, 0) for group in groups] for each in old]
        is_same, self.groups = groups == self.groups, groups
        basis = slots.basis_of(vectors + slots.directions(self._differences(state)))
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
        values = slots.moved(self._starts(), self.basis, self.counts)
        for group, value, step in zip(self.groups, values, self._differences(state), strict=True):
            if not is_address(value):
                near = [*self.machine.notable, *(() if isinstance(step, int) else sizes)]
                yield value, constants_for(near, slots.bits_in(group))

    def _guess(self, forms: Iterable[tuple[Known, Iterable[int]]]) -> bool:
        """Adds that each form is at least, and at most, each constant. Whether one is of use."""
        before = self._facts(self.counts)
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
        return set(self._facts(self.counts)) != set(before)

    def _weaken(self, state: State) -> bool:
        """Drops the guesses that the state may break. Whether there were any."""
        differences = self._differences(state)
        if not self._lies_in_lattice(differences):
            return False  # only an earlier trip, which no conclusion rests on
        at, before = slots.coordinates(self.basis, differences), self._facts(self.counts)
        values = {key: self._at(key, at) for key in self.guesses}
        self._keep_shown(state.facts, values)
        self.guesses = {key: each for key, each in self.guesses.items() if each}
        return self._facts(self.counts) != before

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

    def _lies_in_lattice(self, differences: Sequence[Known]) -> bool:
        return slots.basis_of(self.basis + slots.directions(differences)) == self.basis

    def _at(self, form: Known, values: Sequence[Known]) -> Known:
        total = form
        for count, value in zip(self.counts, values, strict=True):
            assert isinstance(count, Affine) and isinstance(form, Affine)
            total = total + (value - count) * form.terms.get(next(iter(count.terms)), 0)
        return total

    def _facts(self, values: Sequence[Known]) -> Facts:
        return tuple(self._at(key, values) - each[-1] for key, each in self.guesses.items())

    def _general(self, latest: State) -> State:
        machine = self.machine
        state = combined(machine, self.entry, latest, lambda slot, first, second: first)
        state.cells, state.loops = dict(self.entry.cells), self.entry.loops
        state.facts = self.entry.facts + self._facts(self.counts)
        self.made = {}
        for slot, data in self.data.items():
            slot.write(state, self.made.setdefault(slot, Data(None, (), data.taint, data.high)))
        values = slots.moved(self._starts(), self.basis, self.counts)
        for group, value in zip(self.groups, values, strict=True):
            most = (1 << slots.bits_in(group)) - 1
            fits = not is_address(value) and all(
                machine.solver.implies(state.facts, each) for each in (value, most - value)
            )
            slots.put_number(state, group, value if fits else value & most)
        del machine.doubts[self.doubts :]
        self.head = state.copy()
        return state


def _overlap(first: Slot, second: Slot) -> bool:
    if not (first.is_memory and second.is_memory):
        return False
    assert isinstance(first.where, int) and isinstance(second.where, int)
    return -second.bits < 8 * (second.where - first.where) < first.bits
