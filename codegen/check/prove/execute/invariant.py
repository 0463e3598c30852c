"""One state at a loop's head that stands for every trip, and the check that it does.

That state is the first one, with its public numbers moved along a lattice by unknown counts, and
inequalities on those counts. The search says which. They are an invariant if that state covers the
first, and also the one in which a trip from it ends.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from . import slots
from .affine import Affine, Known, Unknown, is_address, taint_of
from .facts import Facts, any_of, unknowns_in
from .joins import any_data, combined
from .machine import Machine
from .slots import Group, Slot, Vector
from .state import State
from .values import Data


@dataclass(frozen=True)
class Claim:
    groups: Sequence[Group]
    """The numbers that change."""
    basis: Sequence[Vector]
    counts: Sequence[Known]
    """One unknown for each vector."""
    bounds: Sequence[Known]
    """Sums that are at least 0."""
    data: Mapping[Slot, Data]
    """All else that changes, each with the taint and the range that it may have."""


class Invariant:
    def __init__(self, machine: Machine, entry: State) -> None:
        self.machine, self.entry = machine, entry.copy()
        self.age, self.doubts = Unknown(0, 0).serial, len(machine.doubts)
        """Unknowns that are older than this are the same on every trip."""
        self.head, self.claim = self.entry, Claim((), (), (), (), {})
        self.made: dict[Slot, Data] = {}
        """What the slots of data hold at the head."""
        self._plain: dict[tuple[Group, Known], Known] = {}

    def start_of(self, group: Group) -> Known:
        """Without the floors that made it wrap, unless it may or may not have."""
        exact = slots.number_in(self.machine, self.entry, group)
        if (group, exact) not in self._plain:
            plain, solver = slots.unwrapped(exact, slots.bits_in(group)), self.machine.solver
            gap = 0 if is_address(exact) else solver.only_value(self.entry.facts, plain - exact)
            self._plain[group, exact] = exact if gap is None else plain
        return self._plain[group, exact]

    def moves(self, groups: Sequence[Group], basis: Sequence[Vector], state: State) -> list[Known]:
        """How far each number is from its start, modulo its size."""
        found = []
        for group in groups:
            bits, value = slots.bits_in(group), slots.number_in(self.machine, state, group)
            move = slots.unwrapped(value - self.start_of(group), bits)
            if isinstance(move, int) and (isinstance(value, Affine) or bits > 8):
                move = (move + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)
            found.append(move)
        return found

    def assumed(self, claim: Claim, latest: State) -> State:
        """The state from which the next trip starts. What earlier ones doubted will come again."""
        machine, self.claim = self.machine, claim
        state = combined(machine, self.entry, latest, lambda slot, first, second: first)
        state.cells, state.loops = dict(self.entry.cells), self.entry.loops
        state.facts = (*self.entry.facts, *claim.bounds)
        self.made = {slot: Data(None, (), e.taint, e.high) for slot, e in claim.data.items()}
        for slot, data in self.made.items():
            slot.write(state, data)
        values = slots.moved(list(map(self.start_of, claim.groups)), claim.basis, claim.counts)
        for group, value in zip(claim.groups, values, strict=True):
            most = (1 << slots.bits_in(group)) - 1
            fits = not is_address(value) and all(
                machine.solver.implies(state.facts, each) for each in (value, most - value)
            )
            slots.put_number(state, group, value if fits else value & most)
        del machine.doubts[self.doubts :]
        self.head = state.copy()
        return state

    def is_kept(self, state: State) -> bool:
        """For the state in which a trip from the head has ended."""
        claim = self.claim
        named = {*claim.data, *(slot for group in claim.groups for slot in group)}
        moves = self.moves(claim.groups, claim.basis, state)
        return (
            state.top == self.entry.top
            and named.issuperset(slots.differing(self.machine, self.head, state))
            and self._is_well_formed()
            and all(map(self._has_its_taints, (self.entry, state)))
            and slots.lies_in(claim.basis, moves)
            and self._is_within(self.entry.facts, [0] * len(claim.counts))
            and self._is_within(state.facts, slots.coordinates(claim.basis, moves))
        )

    def _is_well_formed(self) -> bool:
        """Numbers share no byte, and the counts are new, unbounded and in no floor."""
        claim = self.claim
        numbers = [slot for group in claim.groups for slot in group]
        pairs = [*combinations(numbers, 2), *((a, b) for a in numbers for b in claim.data)]
        counts = [e for e in unknowns_in(claim.counts) if e.is_count and e.serial > self.age]
        inner = unknowns_in(x for each in unknowns_in(claim.bounds) for x in each.operands)
        return (
            not any(a == b or a.overlaps(b) for a, b in pairs)
            and [Affine.of({each: 1}) for each in counts] == list(claim.counts)
            and set(counts).isdisjoint(inner)
        )

    def _has_its_taints(self, state: State) -> bool:
        machine, claim = self.machine, self.claim
        for slot, data in claim.data.items():
            wider = any_data(machine, slot, data, slot.read(machine, state))
            if (wider.taint, wider.high) != (data.taint, data.high):
                return False
        words = (slot.read(machine, state) for group in claim.groups for slot in group)
        return not any(machine.has_branched_on_secret or taint_of(each) for each in words)

    def _is_within(self, facts: Facts, values: Sequence[Known]) -> bool:
        solver = self.machine.solver
        bounds = [with_counts(each, self.claim.counts, values) for each in self.claim.bounds]
        if bounds and solver.example(facts, any_of([-1 - each for each in bounds])) is None:
            return True
        return all(solver.implies(facts, each) for each in bounds)


def with_counts(form: Known, counts: Sequence[Known], values: Sequence[Known]) -> Known:
    """With these values in their place."""
    total = form
    for count, value in zip(counts, values, strict=True):
        assert isinstance(count, Affine) and isinstance(form, Affine)
        total = total + (value - count) * form.terms.get(next(iter(count.terms)), 0)
    return total
