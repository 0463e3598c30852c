"""Chooses the step of the source at which two paths of the machine are joined, if any."""

from __future__ import annotations

from collections.abc import Sequence

from codegen.check.prove.lockstep.values import mapped_frames
from codegen.front import nodes

from .stops import Stop
from .survey import FLAGS, Survey


class InShift(Exception):
    """The machine shifts by branches. Each amount keeps its path until both sides are done."""

    def __init__(self, is_open: bool) -> None:
        self.is_open = is_open
        """Whether some path may yet shift by more than one amount."""


def stops_to_join(surveys: Sequence[Survey], must: bool) -> tuple[Stop, Stop] | None:
    crossroads, known = surveys[0].guide.crossroads, -1
    while known < len(crossroads):
        stops = []
        for survey in surveys:
            known = len(crossroads)
            stops.append(survey.stops())
    spans = {each.shifted for each in surveys}
    if is_in_shift := None not in spans and len(spans) > 1:
        if any(span and span[0] < span[1] for span in spans):
            raise InShift(is_open=True)
        stops = [[stop for stop in each if stop.has_shifted] for each in stops]
    chosen = _common_stops(stops[0], stops[1], must)
    if chosen and is_in_shift and not must and any(each.distance for each in chosen):
        raise InShift(is_open=False)
    return chosen if chosen and (must or _are_set_alike(*chosen)) else None


def _common_stops(
    ours: Sequence[Stop], theirs: Sequence[Stop], must: bool
) -> tuple[Stop, Stop] | None:
    """The best two that stand at one step; unless they `must` meet, only if no other is better.

    Of equals it takes the last, since each path decides the source's branches more easily than both
    together; but none that has entered more loops than it takes for the two to part.
    """
    pairs = [(a, b) for a in ours for b in theirs if a.position == b.position]
    pairs = [(a, b) for a, b in pairs if _are_on_one_trip(a, b)] or pairs
    if not pairs:
        return None

    is_one_run = ours[0].origin is theirs[0].origin
    has_tests = any(each.tests for each in (*ours, *theirs))

    def rank(pair: tuple[Stop, Stop]) -> tuple[int, ...]:
        a, b = pair
        have_parted = any(x != y for x, y in zip(a.outcomes, b.outcomes, strict=False))
        distance, constants = (
            (a.distance + b.distance, a.surplus + b.surplus),
            a.constants + b.constants,
        )
        ahead = a.loops + b.loops, a.reads + b.reads
        early, tests = a.is_early + b.is_early, a.tests + b.tests
        # With no tests of data, the sides often count in different ways.
        strays, laps = (a.strays + b.strays) * has_tests, (a.laps + b.laps) * has_tests
        return (
            early,
            *distance,
            laps,
            -tests,
            is_one_run and not have_parted,
            *ahead,
            strays,
            -constants,
        )

    a, b = min(reversed(pairs), key=rank)
    least = [
        min(e.distance for e in stops if e.is_early <= at.is_early)
        for stops, at in ((ours, a), (theirs, b))
    ]
    return (a, b) if must or a.distance + b.distance <= sum(least) + FLAGS else None


def _are_on_one_trip(first: Stop, second: Stop) -> bool:
    """Of each loop of known length. One of unknown length may be unrolled, with a remainder."""
    return all(
        value[2] == b.scope[name][2]
        for a, b in zip(first.frames, second.frames, strict=True)
        for name, value in a.scope.items()
        if isinstance(name, nodes.For)
        and all(isinstance(e, int) for e in (*value[1:], *b.scope[name][1:]))
    )


def _are_set_alike(first: Stop, second: Stop) -> bool:
    """A join would lose a word that only one has set, such as the result after a `return`."""
    lost: list[bool] = []
    mapped_frames(
        [first.frames[-1:], second.frames[-1:]],
        lambda type_, values, path: lost.append(None in values and len(path) == 2),
    )
    return not any(lost)
