"""Runs the source ahead of a path, and rates each of its stops by the values that the two share."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from codegen.check.prove.execute.affine import Affine
from codegen.check.prove.execute.slots import unwrapped
from codegen.check.prove.execute.state import State
from codegen.check.prove.execute.values import Data
from codegen.check.prove.lockstep.arrays import Tape
from codegen.check.prove.lockstep.meeting import Meeting, Sides
from codegen.check.prove.words.search.sweep import Search

from .nodes import Nodes, filled_in
from .secrets import constants_among_data
from .stops import Crossroads, RunAhead, Stop

FLAGS = 2
"""So many bits may lack a counterpart, as one side often makes a flag earlier than the other."""
MOST_FAILURES, FAR = 4, 64
MOST_RIVALS, COST_OF_DOUBT = 32, 40
"""A pair that is refuted at once counts for much less than one that stays open."""
LEAST_STEPS, STEPS_EACH = 30, 2
"""How far the source may run ahead: so many steps, and more for each of the machine's."""


@dataclass
class Guide:
    """What all the surveys of one proof share."""

    sides: Sides
    search: Search
    crossroads: Crossroads = field(default_factory=set)
    tried: set[tuple[int, int]] = field(default_factory=set)
    """Pairs of nodes that looked alike at a meeting."""
    astray: int = 0
    """How many meetings have left much of the source's data without a counterpart."""


class Survey:
    def __init__(self, guide: Guide, meeting: Meeting) -> None:
        self.guide, self.meeting, self.sides, self.graph = (
            guide,
            meeting,
            guide.sides,
            meeting.graph,
        )
        self.machine, self.state, self.shadow = meeting.machine, meeting.state, meeting.shadow
        self.shifted: tuple[int, int] | None = None
        """The span of the amount of the source's next shift by an unknown."""
        self._nodes = Nodes(self.sides.primitives.fields, self.graph.parted)
        guide.search.refresh()

    def settled(self, stop: Stop) -> State:
        self._reconcile(stop)
        for key in constants_among_data(self.meeting, stop.frames[-1]):
            self.meeting.veil(key)
        self.guide.astray += stop.distance > FAR
        return self.meeting.settled(stop.standing, self._filled())

    def before_test(self) -> State | None:
        """The path's state with the source at its next open test of data, if they are level."""
        stops = (each for each in self.stops(before_tests=True) if each.is_at_test)
        return next((self.settled(each) for each in stops if each.distance <= FLAGS), None)

    def stops(self, before_tests: bool = False) -> list[Stop]:
        """Those at which both sides have the same slices."""
        budget = LEAST_STEPS + STEPS_EACH * (self.state.clock - self.shadow.clock)
        crossroads = self.guide.crossroads
        self.meeting.tidy()
        for steps in (budget, 8 * budget):
            known = -1
            while known < len(crossroads):
                known, run = (
                    len(crossroads),
                    RunAhead(self.meeting.follower(), self.shadow, crossroads),
                )
                found = run.stops(steps, self.meeting.tested, before_tests)
            self.shifted = run.follower.shifted
            tapes = self.meeting.read_machine(self.meeting.words())
            self._rate(found, tapes)
            kept = [each for each in found if self.meeting.is_level(each.standing)]
            if run.is_stuck or (kept and min(each.distance for each in kept) < found[-1].distance):
                break
        self._count_numbers(kept)
        self._count_copies(kept)
        return kept

    def _count_numbers(self, stops: list[Stop]) -> None:
        state, bits = self.state, self.machine.architecture.WORD_BITS
        words = (*state.registers.values(), *(cell[0] for cell in state.cells.values()))
        held = {unwrapped(each, bits) for each in words if isinstance(each, Affine)}
        for stop in stops:
            numbers = (each for each in stop.frames[-1].scope.values() if isinstance(each, Affine))
            stop.strays = sum(unwrapped(each, bits) not in held for each in numbers)

    def _count_copies(self, stops: list[Stop]) -> None:
        """A copy makes no new bits, so only a count shows how far it has come."""
        again = [each for each in stops if each.is_at_origin]
        if len(again) > 1 and self.shadow.filled is not None:
            before = filled_in(self.shadow.frames[-1]) + self._filled() - self.shadow.filled
            for stop in again:
                stop.surplus = max(filled_in(stop.frames[-1]) - before, 0)

    def _filled(self) -> int:
        return sum(isinstance(cell[0], Data) for cell in self.state.cells.values())

    def _rate(self, stops: list[Stop], tapes: Mapping[str, Tape]) -> None:
        nodes = self._nodes = Nodes(self.sides.primitives.fields, self.graph.parted)
        held = self.meeting.present = nodes.of_machine(
            self.state, self.meeting.reading.value, tapes.values()
        )
        old, samples = nodes.of_numbers(self.shadow.values.values()), self.graph.samples
        new = nodes.of_machine(self.state, self.meeting.reading.value, ()) - old
        caught, counts, made = set[int](), [], set[int]()
        cells = self.state.cells.values()
        constants = {(word >> 8 * at) & 0xFF for word, at, _ in cells if isinstance(word, int)}
        ignored = nodes.of_source(stops[0].frames) - old
        # What the source has made of a public number, the machine may still hold as a number.
        ignored |= nodes.of_numbers(self.meeting.situation.spellings) - held
        # The search may not yet have joined all that is equal.
        is_rare = self.guide.search.lanes.is_rare
        alike = {samples[each]: each for each in held - old if not is_rare(samples[each])}
        for stop in stops:
            found = nodes.of_source(stop.frames)
            if twins := {e for e in found - held - old if e > 0 and samples[e] in alike}:
                found = (found - twins) | {alike[samples[each]] for each in twins}
            caught |= found & new
            stop.distance, stop.shared = len(found - held - ignored), len(found & held)
            made |= nodes.constants_in(stop.frames) & constants
            stop.constants = len(made)
            counts.append(len(caught))
        for stop, count in zip(stops, counts, strict=True):
            stop.distance += len(caught) - count

    def _reconcile(self, stop: Stop) -> None:
        """Joins what the source holds with what the machine does, where they look alike."""
        graph, search = self.graph, self.guide.search
        ours = {each for each in self._nodes.of_source(stop.frames) if each > 0}
        theirs: dict[int, list[int]] = {0: [0]}
        for node in sorted(self.meeting.present - ours):
            theirs.setdefault(graph.samples[node], []).append(node)
        lone = sorted(each for each in ours - self.meeting.present if graph.samples[each] in theirs)
        graph.sought, failures = len(graph.gates), 0
        sure = [each for each in lone if len(theirs[graph.samples[each]]) == 1]
        search.equate_jointly([(2 * theirs[graph.samples[each]][0], 2 * each) for each in sure])
        for node in lone:
            # Bits that are seldom set look alike, and were most likely made in the same order.
            rivals = theirs[graph.samples[node]]
            for rival in rivals[:MOST_RIVALS]:
                if failures >= MOST_FAILURES * COST_OF_DOUBT:
                    break
                is_new = (rival, node) not in self.guide.tried
                self.guide.tried.add((rival, node))
                if is_new and graph.equate(2 * rival, 2 * node, is_brief=True):
                    rivals[:] = [each for each in rivals if each != rival or not each]
                    break
                failures += (
                    1 if search.methods.is_refuted(2 * rival, 2 * node) else COST_OF_DOUBT // 4
                )
        for node in theirs[0][1 : MOST_FAILURES + 1]:
            graph.equate(2 * node, 0, is_brief=True)
