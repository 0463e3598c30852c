"""Brings the source up to where a path of the machine stands.

The source runs ahead for as long as the path's facts decide its way. Which of its stops is the
machine's is a guess, from the values that they share. Any stop is sound.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from codegen.check.prove.execute import memory
from codegen.check.prove.execute.affine import Affine
from codegen.check.prove.execute.liveness import Liveness
from codegen.check.prove.execute.machine import State
from codegen.check.prove.execute.slots import unwrapped
from codegen.check.prove.execute.values import Data, Word
from codegen.check.prove.words.numbers import Digits, Integer, bits_of, digits_of, number
from codegen.check.prove.words.primitives import NeedsNumbers, Primitives
from codegen.check.prove.words.search import CONFLICTS, Search
from codegen.check.prove.words.source import Scope
from codegen.check.prove.words.trace import Translation
from codegen.front import nodes

from .arrays import Arrays, Tape
from .follower import Follower
from .nodes import Nodes, filled_in
from .pairing import Pairing
from .reading import FORGOTTEN, Reading, as_number
from .restating import in_its_terms
from .situation import Situation
from .spelling import Spelling
from .stops import Crossroads, RunAhead, Shadow, Stop

MOST_FAILURES, FAR = 4, 64
MOST_RIVALS, COST_OF_DOUBT = 32, 40
"""A pair that is refuted at once counts for much less than one that stays open."""
LEAST_STEPS, STEPS_EACH = 30, 2
"""How far the source may run ahead: so many steps, and more for each of the machine's."""


@dataclass
class Sides:
    """What all the meetings of one proof share."""

    search: Search
    primitives: Primitives
    translation: Translation
    liveness: Liveness
    spelling: Spelling
    arrays: Arrays
    counted: Container[nodes.Function]
    crossroads: Crossroads = field(default_factory=set)
    marked: list[tuple[Data, Integer]] = field(default_factory=list)
    """All that the machine has declassified."""
    lacking: nodes.Function | None = None
    """What the source last wanted to call, if the machine had not. It may have been inlined."""
    astray: int = 0
    """How many meetings have left much of the source's data without a counterpart."""


class Meeting:
    def __init__(self, sides: Sides, state: State) -> None:
        self.sides, self.state, self.shadow = sides, state.copy(), state.shadow
        shadow, machine = self.shadow, sides.translation.call.machine
        self.graph, self.machine, self.counted = sides.search.graph, machine, sides.counted
        self.situation = Situation(
            machine,
            sides.search,
            sides.spelling,
            state.facts,
            list(shadow.given),
            dict(shadow.spelt),
            self._next_condition,
            set(shadow.unused),
        )
        self.reading = Reading(
            sides.translation, self.situation, sides.arrays, shadow.tapes, shadow.computed
        )
        self.reading.values = dict(shadow.values)
        self._conditions = [each for each in reversed(state.path) if as_number(each) is None]
        self._tested = len(self._conditions)
        self.shifted: tuple[int, int] | None = None
        """The span of the amount of the source's next shift by an unknown."""
        self._nodes, self._held = Nodes(sides.primitives.fields, sides.search.parted), set[int]()
        sides.search.refresh()

    @property
    def present(self) -> set[int]:
        """The nodes that the machine holds."""
        return self._held

    def follower(self) -> Follower:
        follower = Follower(self.sides.primitives, self.situation, self.sides.arrays, self)
        follower.frames = [each.copy() for each in self.shadow.frames]
        follower.tapes, self.graph.sought = dict(self.shadow.tapes), 0
        return follower

    @contextmanager
    def _on_machine(self) -> Iterator[None]:
        """In the middle of the source's run, whose facts may be those of one arm of a branch."""
        before = self.graph.sought, self.situation.facts
        self.graph.sought, self.situation.facts = len(self.graph.gates), self.state.facts
        try:
            yield
        finally:
            self.graph.sought, self.situation.facts = before

    def read_stores(self) -> None:
        with self._on_machine():
            self.reading.translate(each.word for each in self.state.written)

    def streams(self, at: int, function: nodes.Function) -> Container[nodes.Variable] | None:
        calls = (each.label for each in self.state.unpaired[at : at + 1])
        return next((each.streams for each in calls if each.callee.source is function), None)

    def pair(
        self, at: int, function: nodes.Function, given: Scope, tapes: Mapping[str, Tape]
    ) -> Scope:
        calls = self.state.unpaired
        pairing = at < len(calls) and Pairing(self.reading, self._on_machine, calls[at])
        self.sides.lacking = None if pairing else function
        if not pairing or (outputs := pairing.outputs(function, given, tapes)) is None:
            raise NeedsNumbers(f"the source's call of {function.name} is not shown to be its own")
        return outputs

    def _next_condition(self) -> bool:
        if not self._conditions:
            return False
        count = len(self.situation.given)
        with self._on_machine():
            self.situation.add_given(bits_of(self.reading.bits(self._conditions.pop()), 1)[0])
        return len(self.situation.given) > count or self._next_condition()

    def read_machine(self, words: Iterable[Word]) -> Mapping[str, Tape]:
        """Gives bits to these words, and to all that the path has tested, stored and marked."""
        while self._next_condition():
            pass
        self.graph.sought, state = len(self.graph.gates), self.state
        self.reading.translate([*words, *state.marks, *(each.word for each in state.written)])
        self.sides.marked += [(each, self.reading.value(each)) for each in state.marks]
        return self.reading.tapes_after(state.written)

    def stops(self, before_tests: bool = False) -> list[Stop]:
        """Those at which both sides have the same slices."""
        budget = LEAST_STEPS + STEPS_EACH * (self.state.clock - self.shadow.clock)
        crossroads = self.sides.crossroads
        self._tidy()
        for steps in (budget, 8 * budget):
            known = -1
            while known < len(crossroads):
                known, run = len(crossroads), RunAhead(self.follower(), self.shadow, crossroads)
                found = run.stops(steps, self._tested, before_tests)
            self.shifted = run.follower.shifted
            tapes = self.read_machine(self.words())
            self._rate(found, tapes)
            kept = [each for each in found if each.paired == len(self.state.unpaired)]
            kept = [each for each in kept if self.has_tapes(each.tapes, tapes)]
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

    def has_tapes(self, source: Mapping[str, Tape], machine: Mapping[str, Tape]) -> bool:
        are_equal, equate = self.sides.arrays.are_equal, self.sides.search.equate
        return all(
            are_equal(self.situation, source[name], machine[name], equate) for name in source
        )

    def _tidy(self) -> None:
        """Forgets what is dead, and takes for numbers the words that are."""
        state = self.state
        dead = self.sides.liveness.dead(state.pc, state.calls)
        numbers = {each: known for each in self.words() if (known := as_number(each)) is not None}
        state.registers = {
            at: FORGOTTEN if at in dead else numbers.get(word, word)
            for at, word in state.registers.items()
            if not str(at).startswith("@")
        }
        state.cells = {
            key: (numbers[cell[0]], *cell[1:]) if cell[0] in numbers else cell
            for key, cell in state.cells.items()
            if cell is not memory.RESIDUE
        }

    def words(self) -> list[Word]:
        found = dict.fromkeys(self.state.registers.values())
        found.update(dict.fromkeys(cell[0] for cell in self.state.cells.values()))
        return [each for each in found if isinstance(each, Data) and each is not FORGOTTEN]

    def _rate(self, stops: list[Stop], tapes: Mapping[str, Tape]) -> None:
        nodes = self._nodes = Nodes(self.sides.primitives.fields, self.sides.search.parted)
        held = self._held = nodes.of_machine(self.state, self.reading.value, tapes.values())
        old, samples = nodes.of_numbers(self.shadow.values.values()), self.graph.samples
        new = nodes.of_machine(self.state, self.reading.value, ()) - old
        caught, counts, made = set[int](), [], set[int]()
        cells = self.state.cells.values()
        constants = {(word >> 8 * at) & 0xFF for word, at, _ in cells if isinstance(word, int)}
        ignored = nodes.of_source(stops[0].frames) - old
        # What the source has made of a public number, the machine may still hold as a number.
        ignored |= nodes.of_numbers(self.situation.spellings) - held
        # The search may not yet have joined all that is equal.
        is_rare = self.sides.search.lanes.is_rare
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
        graph, search = self.graph, self.sides.search
        ours = {each for each in self._nodes.of_source(stop.frames) if each > 0}
        theirs: dict[int, list[int]] = {0: [0]}
        for node in sorted(self._held - ours):
            theirs.setdefault(graph.samples[node], []).append(node)
        lone = sorted(each for each in ours - self._held if graph.samples[each] in theirs)
        graph.sought, failures = len(graph.gates), 0
        sure = [each for each in lone if len(theirs[graph.samples[each]]) == 1]
        search.equate_jointly([(2 * theirs[graph.samples[each]][0], 2 * each) for each in sure])
        for node in lone:
            # Bits that are seldom set look alike, and were most likely made in the same order.
            rivals = theirs[graph.samples[node]]
            for rival in rivals[:MOST_RIVALS]:
                if failures >= MOST_FAILURES * COST_OF_DOUBT:
                    break
                if search.equate(2 * rival, 2 * node, CONFLICTS):
                    rivals[:] = [each for each in rivals if each != rival or not each]
                    break
                failures += 1 if search.is_refuted(2 * rival, 2 * node) else COST_OF_DOUBT // 4
        for node in theirs[0][1 : MOST_FAILURES + 1]:
            search.equate(2 * node, 0, CONFLICTS)

    def settled(self, stop: Stop) -> State:
        """The path's state with the source at this stop. A slice that was written starts afresh."""
        self._reconcile(stop)
        self.sides.astray += stop.distance > FAR
        state, situation = self.state.copy(), self.situation
        written = {each.region.name for each in state.written}
        state.shadow = Shadow(
            in_its_terms(self.machine, state, stop.frames),
            {
                name: Tape() if name in written or tape.stores else tape
                for name, tape in stop.tapes.items()
            },
            {each: self._latest(self.reading.value(each)) for each in self.words()},
            state.clock,
            tuple(situation.given),
            frozenset(situation.unused),
            dict(situation.spelt),
            self._filled(),
        )
        state.path = state.written = state.marks = state.unpaired = ()
        return state

    def _latest(self, value: Integer) -> Integer:
        """Gates on a node that has given way would not be the source's."""
        digits = tuple(map(self.graph.latest, digits_of(value)))
        return value if digits == digits_of(value) else number(self.graph, digits)

    def digits(self, word: Word, count: int) -> Digits:
        self.graph.sought = len(self.graph.gates)
        return tuple(map(self.graph.latest, bits_of(self.reading.bits(word), count)))
