"""Widens a loop's joint state after each trip, until it seems to stand for them all."""

from __future__ import annotations

from codegen.check.prove.execute.search.guesses import forms_in
from codegen.check.prove.execute.search.loops import Loop
from codegen.check.prove.execute.slots import Slot
from codegen.check.prove.execute.state import State
from codegen.check.prove.execute.values import Word
from codegen.check.prove.lockstep.invariant import JointInvariant
from codegen.check.prove.lockstep.joining import is_number
from codegen.check.prove.lockstep.meeting import Meeting
from codegen.check.prove.words.primitives import NeedsNumbers

from .classes import bits_for
from .secrets import SecretConstants
from .stops import Stop
from .survey import FAR, Guide, Survey

MOST_DATA_TRIPS = 90


class OwnLoop(Exception):
    """The source does not move while the machine goes round, so the loop is to be unrolled."""


class Induction(Loop):
    invariant: JointInvariant

    def __init__(self, guide: Guide, state: State, end: tuple[int, ...]) -> None:
        survey, self.guide = Survey(guide, Meeting(guide.sides, state)), guide
        stop = min(_some(survey.stops()), key=_as_head)
        if stop.distance > 8 * FAR:
            raise NeedsNumbers("the source is not shown to be level with it at this loop")
        super().__init__(JointInvariant(survey.meeting, survey.settled(stop)), end)
        self.stride, self._secrets = stop.trips, SecretConstants([stop.frames])
        self._began = self.machine.time

    def guessed_more(self) -> State | None:
        """The state for another try, if the trip so far has suggested more of the invariant."""
        compared, self.seen = self.machine.compared[self.seen :], len(self.machine.compared)
        if self.trips and self._guess(forms_in(compared, self.counts, self.invariant.age)):
            return self._joint(self._general(self.invariant.visits[-1].state))
        return None

    def widened(self, state: State) -> State | None:
        invariant, survey = self.invariant, Survey(self.guide, Meeting(self.guide.sides, state))
        stops = [each for each in survey.stops() if each.position == invariant.position]
        if again := self.guessed_more():
            return again
        stop = min(_some(stops), key=self._as_next)
        if not (self.trips or stop.trips or self._streams()) and state.shadow is self.entry.shadow:
            raise OwnLoop
        invariant.visit(survey.meeting, state := survey.settled(stop))
        self.second.outside = self.entry.outside | self.second.outside
        self._secrets = SecretConstants([each.shadow.frames for each in (self.entry, state)])
        written, going = invariant.written(), super().widened(state)
        if going is None and not written and invariant.covers(invariant.visits[-1]):
            return None
        invariant.changing |= written
        # A shift reaches one more constant bit on each try.
        self.most_trips = min(self.most_trips + (going is None), MOST_DATA_TRIPS)
        return self._joint(going or self._general(state))

    def _joint(self, state: State) -> State:
        return self.invariant.with_data(state, bits_for(self.invariant))

    def _streams(self) -> bool:
        """Whether a trip has used a slice. Then nothing short bounds it, and it is not unrolled."""
        accesses = self.machine.bus.accesses.items()
        return any(r.extent is not None and last > self._began for (_, r), (_, last) in accesses)

    def _as_next(self, stop: Stop) -> tuple[int, ...]:
        """Where the data cannot tell, a trip is as many of the source's as the first was."""
        *by_data, latest = _fitness(stop)
        laps = stop.laps * bool(stop.tests)
        return stop.is_early, *by_data, laps, stop.trips != self.stride, latest

    def _are_numbers(self, slot: Slot, old: Word, new: Word) -> bool:
        is_data = not isinstance(slot.where, tuple) and self._secrets.explain((old, new))
        return is_number(old) and is_number(new) and not is_data


def _some(stops: list[Stop]) -> list[Stop]:
    if not stops:
        raise NeedsNumbers("no step of the source is shown to match this loop")
    return stops


def _fitness(stop: Stop) -> tuple[int, ...]:
    """Lower is better. Of visits that the data cannot tell apart, the latest is taken."""
    return stop.distance, stop.surplus, -stop.shared, -len(stop.outcomes)


def _as_head(stop: Stop) -> tuple[int, ...]:
    """No invariant says that a test on data passes, so it is better that it has been made."""
    return not stop.is_at_top, stop.is_early, stop.distance, stop.is_head, *_fitness(stop)
