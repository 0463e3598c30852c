"""The steps at which the source may be level with the machine. To stop at any of them is sound."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from codegen.check.prove.lockstep.follower import Follower, Standing
from codegen.check.prove.lockstep.meeting import Shadow
from codegen.check.prove.lockstep.values import Position, position_of
from codegen.check.prove.words.primitives import LeftOut
from codegen.check.prove.words.source import Frame
from codegen.check.prove.words.steps import Kind, Steps
from codegen.front import nodes

Crossroads = set[tuple[Steps, int]]
"""The steps of the source at which ways meet that unknown values have parted."""
MOST_STOPS = 300


@dataclass
class Stop:
    origin: Shadow
    standing: Standing
    outcomes: tuple[int | None, ...]
    trips: int
    """How many have been begun, of loops that unknown values end."""
    loops: int
    """How many such loops those are of, beside the one that it stood at."""
    laps: int
    """How many it has begun after another, but for those that the machine's tests call for."""
    reads: int
    """Of slices. One that is read too early may start afresh before the machine reads it."""
    tests: int
    """How many of the machine's tests of data it has made too."""
    has_shifted: bool
    is_past_test: bool
    """Whether data has just kept it in a loop."""
    is_at_test: bool = False
    is_early: bool = False
    """Whether the machine has made a test of data that the source makes only after this."""
    distance: int = 0
    """Bits that only one side has computed."""
    shared: int = 0
    surplus: int = 0
    """Bytes that only the source has filled, as it has gone round a loop that copies."""
    strays: int = 0
    """Numbers that only the source holds."""
    constants: int = 0
    """How many of the machine's constant bytes the source has made by then."""

    @property
    def frames(self) -> list[Frame]:
        return self.standing.frames

    @cached_property
    def position(self) -> Position:
        return position_of(self.frames)

    @property
    def is_at_origin(self) -> bool:
        return self.position == position_of(self.origin.frames)

    @property
    def is_at_top(self) -> bool:
        """Whether it is at a loop's head, or has just made the test there."""
        frame = self.frames[-1]
        is_after = self.is_at_origin and frame.steps.listed[frame.at - 1].kind is Kind.HEAD
        return self.is_head or self.is_past_test or is_after

    @property
    def is_head(self) -> bool:
        return self.frames[-1].steps.listed[self.frames[-1].at].kind is Kind.HEAD


class RunAhead:
    """One run of the source, for as long as the facts of a path decide its way."""

    def __init__(self, follower: Follower, origin: Shadow, crossroads: Crossroads) -> None:
        self.follower, self.origin, self.crossroads = follower, origin, crossroads
        self.is_stuck = False
        self._start, self._begun = self._place, set[object]()
        self._trips = self._laps = 0
        self._is_past_test = self._has_repeated = False
        self._decided_in = set[Steps]()

    @property
    def _place(self) -> tuple[Steps, int]:
        return self.follower.frames[-1].steps, self.follower.frames[-1].at

    def stops(self, budget: int, tested: int, before_tests: bool) -> list[Stop]:
        """`tested` is how many tests of data the machine has made since the two last met.

        With `before_tests` the run ends at the first branch that data may take either way.
        """
        follower, found = self.follower, list[Stop]()
        while not self.is_stuck and len(found) < MOST_STOPS and follower.count < budget:
            is_stop = self._is_past_test or self._place in self.crossroads
            if is_stop or follower.has_returned or not found:
                found.append(self._stop())
            if before_tests and follower.is_at_open_test():
                found.append(replace(self._stop(), is_at_test=True))
                break
            # A step that has gone into a table costs the machine nothing.
            budget += any(e.steps.function.schedule.get("tabulate") for e in follower.frames)
            self.is_stuck = follower.has_returned or not self._advance()
        _mark_early(found, tested)
        return found

    def _stop(self) -> Stop:
        follower = self.follower
        return Stop(
            self.origin,
            follower.standing(),
            follower.outcomes,
            trips=self._trips,
            loops=len(self._begun),
            laps=self._laps,
            reads=follower.reads,
            tests=follower.tests,
            has_shifted=follower.shifted is not None,
            is_past_test=self._is_past_test,
        )

    def _advance(self) -> bool:
        """One step, if it can be taken. Where it has had a choice, ways will meet."""
        follower, crossroads, (steps, at) = self.follower, self.crossroads, self._place
        frame, step, outcomes = follower.frames[-1], steps.listed[at], follower.outcomes
        try:
            follower.has_tested_data = False
            follower.advance()
        except LeftOut:
            return False
        finally:
            has_decided = follower.outcomes != outcomes
            if step.kind is Kind.HEAD and has_decided:
                crossroads.update([(steps, at), (steps, step.end)])
            # A branch may test a flag that an earlier step has decided.
            if step.kind is Kind.BRANCH and follower.outcomes:
                crossroads.update([(steps, step.end), *_heads_around(follower.frames)])
        self._decided_in.update(each.steps for each in follower.frames if has_decided)
        has_entered = step.kind is Kind.HEAD and frame.at == at + 1
        self._is_past_test = has_entered and follower.has_tested_data
        self._laps += has_entered and self._has_repeated and not self._is_past_test
        self._has_repeated = step.kind is Kind.REPEAT
        if step.kind is Kind.HEAD:
            if has_entered and (steps, at) in crossroads:
                self._trips += 1
                self._begun.update({(steps, at)} - {self._start})
        elif steps in self._decided_in if step.kind is Kind.RETURN else has_decided:
            crossroads.add(self._place)
        return True


def _mark_early(stops: list[Stop], tested: int) -> None:
    """The source may pass more tests than the machine has made since they met, by older ones."""
    most: dict[int, int] = {}
    is_before_trip = False
    for stop in reversed(stops):
        beyond = max(stop.tests - tested, 0)
        stop.tests, stop.laps = stop.tests - beyond, stop.laps + beyond
        stop.is_early = is_before_trip or stop.tests < most.setdefault(stop.laps, stop.tests)
        is_before_trip |= stop.is_past_test and not beyond


def _heads_around(frames: Iterable[Frame]) -> Iterator[tuple[Steps, int]]:
    for frame in frames:
        loops = (each for each in frame.scope if isinstance(each, nodes.For))
        live = (each for each in loops if frame.steps.is_live(each, frame.at))
        yield from ((frame.steps, frame.steps.head_of(each)) for each in live)
