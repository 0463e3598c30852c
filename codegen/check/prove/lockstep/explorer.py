"""Follows every path of the machine, with the source beside it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from codegen.check.prove.execute.affine import Known
from codegen.check.prove.execute.call import Call
from codegen.check.prove.execute.paths import DONE, Explorer
from codegen.check.prove.execute.search.loops import Loop
from codegen.check.prove.execute.state import State
from codegen.check.prove.execute.values import Word
from codegen.check.prove.verdict import RESULT, Failure, unproved
from codegen.check.prove.words.primitives import LeftOut, NeedsNumbers
from codegen.front import nodes

from .joining import Join
from .meeting import Meeting
from .reading import as_number
from .search.induction import Induction, OwnLoop
from .search.joins import InShift, stops_to_join
from .search.survey import Guide, Survey
from .situation import Impossible

MOST_FACTS, MOST_ASTRAY = 150, 24
"""Signs that the two sides have lost each other: a long unrolled loop, and many poor meetings."""
LONG_LOOP, LONG_STRETCH = 64, 2000


class Lockstep(Explorer):
    guide: Guide

    def __init__(self, call: Call, on_exit: Callable[[State], None]) -> None:
        super().__init__(call.machine, call.explorer.exit_address)
        self.unrolls, self.keeps_only_ranges, self.on_exit = False, True, on_exit
        self.folds = True
        self.returned: list[State] = []
        self.unrolled: set[int] = set()
        """The heads of loops that the source does not have, such as that of a shift."""
        self._apart: dict[tuple[int, int], int] = {}
        """For two paths that could not be joined, by their shadows: at what depth of calls."""
        self._before: dict[tuple[int, ...], State] = {}
        """For each loop, by its end: the state to go back to if it must be unrolled."""

    def _gathered(self, state: State) -> State:
        level = []
        while self.waiting and self._is_level(self.waiting[-1], state):
            level.append(self.waiting.pop())
        if state.arm or any(each.arm for each in level):
            for other in level:
                state = self._met(state, other)
            return state
        apart: list[State] = []
        for at, other in enumerate(level):
            others = [*self.waiting, *apart, *level[at + 1 :]]
            found = None if self.machine.doubts else self._joined(state, other, others)
            state, apart = found or state, apart if found else [*apart, other]
        self.waiting += apart
        return state

    def _joined(self, first: State, second: State, others: list[State]) -> State | None:
        if first.pc == DONE or first.top != second.top:
            return None
        self.waiting, waiting = [*others, first, second], self.waiting
        must = bool(first.turned_at) and any(map(self._is_open_loop, (first, second)))
        self.waiting, pair = (
            waiting,
            (first.clock - second.clock, len(first.facts) + len(second.facts)),
        )
        is_new = first.clock == first.jumped_at or second.clock == second.jumped_at
        is_inside = len(first.calls) > self._apart.get(pair, len(first.calls))
        if not must and (not is_new or is_inside or (first.turned_at and pair in self._apart)):
            return None
        meetings = [Meeting(self.guide.sides, each) for each in (first, second)]
        surveys = [Survey(self.guide, each) for each in meetings]
        try:
            if stops := stops_to_join(surveys, must):
                with suppress(NeedsNumbers):
                    settled = [each.settled(at) for each, at in zip(surveys, stops, strict=True)]
                    return Join(meetings, settled, self.guide.search.lanes).state(others)
        except Impossible as found:
            return second if found.path is first else first
        except NeedsNumbers:
            return None
        except InShift as shift:
            self.unrolled.update([first.pc] if must and shift.is_open else [])
            return None
        self._apart[pair] = len(first.calls)
        return None

    def _forks(self, state: State, condition: Word, known: Known) -> list[tuple[State, bool]]:
        """After a long stretch the two sides meet first, or each way would go through it again."""
        parts = super()._forks(state, condition, known)
        is_late = state.clock - state.shadow.clock > LONG_STRETCH
        if len(parts) > 1 and is_late and as_number(condition) is None:
            with suppress(LeftOut, Impossible):
                if met := Survey(self.guide, Meeting(self.guide.sides, state)).before_test():
                    return super()._forks(met, condition, known)
        return parts

    def _is_open_loop(self, state: State) -> bool:
        if state.pc in self.unrolled and len(state.facts) > MOST_FACTS:
            raise unproved(RESULT, "no loop of the source is shown to match this one")
        return state.pc not in self.unrolled and super()._is_open_loop(state)

    def _forks_too_often(self, state: State, trips: int) -> bool:
        """Only in a long loop of the source, and not in the shorter ones inside it."""
        scopes = (each.scope.items() for each in state.shadow.frames)
        counts = [
            value[1] for scope in scopes for name, value in scope if isinstance(name, nodes.For)
        ]
        is_long = bool(counts) and isinstance(counts[-1], int) and counts[-1] > LONG_LOOP
        return trips > 0 and is_long

    def _new_loop(self, state: State, end: tuple[int, ...]) -> Loop:
        self._before[end] = state.copy()
        return Induction(self.guide, state, end)

    def _turn(self, state: State) -> State | None:
        """A path may go astray because an invariant still lacks a guess. Its loop then restarts."""
        if self.guide.astray > MOST_ASTRAY:
            raise unproved(RESULT, "the source is not shown to keep level with it")
        try:
            if self.machine.doubts:
                raise self.machine.doubts[0]
            if state.pc == DONE:
                self._leave(state)
            elif state.turned_at and self._has_twin(state):
                raise NeedsNumbers(
                    "two paths come to a loop's head at different steps of the source"
                )
            else:
                super()._turn(state)
        except Impossible as found:
            if found.path is not state:
                raise unproved(
                    RESULT, "its invariant comes of a trip that no input takes"
                ) from None
        except OwnLoop:
            loop = max(state.loops, key=lambda each: each.invariant.age)
            self.unrolled.add(state.pc)
            self._drop_paths_from(loop)
            self.waiting.append(self._before[loop.end])
        except (NeedsNumbers, Failure) as reason:
            if not self._restart(state):
                self.machine.suspected = (
                    self.machine.suspected if self.machine.doubts else state.facts
                )
                if isinstance(reason, NeedsNumbers):
                    raise unproved(RESULT, str(reason)) from None
                raise
        return None if self.waiting else state

    def _has_twin(self, state: State) -> bool:
        return any(self._is_level(each, state) for each in self.waiting) and self._is_open_loop(
            state
        )

    def _leave(self, state: State) -> None:
        self.on_exit(state)
        self.returned.append(state)

    def _restart(self, state: State) -> bool:
        loops = [each for each in state.loops if isinstance(each, Induction)]
        for loop in sorted(loops, key=lambda each: -each.invariant.age):
            if going := loop.guessed_more():
                self._drop_paths_from(loop)
                self.waiting.append(going)
                return True
        return False
