"""Follows every path of the machine, with the source beside it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from codegen.check.prove.execute.affine import Known
from codegen.check.prove.execute.call import Call
from codegen.check.prove.execute.loops import Loop
from codegen.check.prove.execute.machine import State
from codegen.check.prove.execute.paths import DONE, Explorer
from codegen.check.prove.execute.values import Word
from codegen.check.prove.verdict import RESULT, Failure, unproved
from codegen.check.prove.words.primitives import LeftOut, NeedsNumbers
from codegen.front import nodes

from .induction import Induction, OwnLoop
from .joining import FLAGS, Join, common_stops
from .meeting import Meeting, Sides
from .reading import as_number
from .situation import Impossible
from .stops import Stop
from .values import mapped_frames

MOST_FACTS, MOST_ASTRAY = 150, 24
"""Signs that the two sides have lost each other: a long unrolled loop, and many poor meetings."""
LONG_LOOP, LONG_STRETCH = 64, 2000


class Lockstep(Explorer):
    sides: Sides

    def __init__(self, call: Call, on_exit: Callable[[State], None]) -> None:
        super().__init__(call.machine, call.explorer.exit_address)
        self.unrolls, self.keeps_only_ranges, self.on_exit = False, True, on_exit
        self.folds = True
        self.returned: list[State] = []
        self.unrolled: set[int] = set()
        """The heads of loops that the source does not have, such as that of a shift."""
        self._apart: dict[tuple[int, int], int] = {}
        """For two paths that could not be joined, by their shadows: at what depth of calls."""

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
        meetings, known = [Meeting(self.sides, each) for each in (first, second)], -1
        while known < len(self.sides.crossroads):
            stops = []
            for meeting, other in zip(meetings, (second, first), strict=True):
                try:
                    known = len(self.sides.crossroads)
                    stops.append(meeting.stops())
                except Impossible:
                    return other
                except NeedsNumbers:
                    return None
        spans = {each.shifted for each in meetings}
        if is_in_shift := None not in spans and len(spans) > 1:
            # The machine shifts by branches. Each amount keeps its path until both sides are done.
            if any(span and span[0] < span[1] for span in spans):
                self.unrolled.update([first.pc] if must else [])
                return None
            stops = [[stop for stop in each if stop.has_shifted] for each in stops]
        with suppress(NeedsNumbers):
            chosen = common_stops(stops[0], stops[1], must)
            if chosen and is_in_shift and not must and any(each.distance for each in chosen):
                return None
            if chosen and (must or _are_set_alike(*chosen)):
                return Join(meetings, chosen).state(others)
        self._apart[pair] = len(first.calls)
        return None

    def _forks(self, state: State, condition: Word, known: Known) -> list[tuple[State, bool]]:
        """After a long stretch the two sides meet first, or each way would go through it again."""
        parts = super()._forks(state, condition, known)
        is_late = state.clock - state.shadow.clock > LONG_STRETCH
        if len(parts) > 1 and is_late and as_number(condition) is None:
            meeting = Meeting(self.sides, state)
            with suppress(LeftOut):
                for stop in meeting.stops(before_tests=True):
                    if stop.is_at_test and stop.distance <= FLAGS:
                        return super()._forks(meeting.settled(stop), condition, known)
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
        return Induction(self.sides, state, end)

    def _turn(self, state: State) -> State | None:
        """A path may go astray because an invariant still lacks a guess. Its loop then restarts."""
        if self.sides.astray > MOST_ASTRAY:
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
        except Impossible:
            pass
        except OwnLoop as found:
            self.unrolled.add(found.entry.pc)
            self.waiting = [each for each in self.waiting if found.loop not in each.loops]
            self.waiting.append(found.entry)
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
        for loop in sorted(loops, key=lambda each: -each.age):
            if going := loop.guessed_more():
                self.waiting = [each for each in self.waiting if loop not in each.loops]
                self.waiting.append(going)
                return True
        return False


def _are_set_alike(first: Stop, second: Stop) -> bool:
    """A join would lose a word that only one has set, such as the result after a `return`."""
    lost: list[bool] = []
    mapped_frames(
        [first.frames[-1:], second.frames[-1:]],
        lambda type_, values, path: lost.append(None in values and len(path) == 2),
    )
    return not any(lost)
