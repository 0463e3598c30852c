"""Brings the source up to where a path of the machine stands. It is sound to stop it anywhere."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from codegen.check.prove.execute import memory
from codegen.check.prove.execute.affine import SECRET
from codegen.check.prove.execute.search.liveness import Liveness
from codegen.check.prove.execute.state import State
from codegen.check.prove.execute.values import Data, Word, fresh
from codegen.check.prove.words.checker.graph import Graph
from codegen.check.prove.words.checker.numbers import Digits, Integer, bits_of, digits_of, number
from codegen.check.prove.words.primitives import NeedsNumbers, Primitives
from codegen.check.prove.words.source import Frame, Scope
from codegen.check.prove.words.trace import Translation
from codegen.front import nodes

from .arrays import Arrays, Tape
from .follower import Follower, Standing
from .pairing import Pairing
from .reading import FORGOTTEN, Computed, Reading, as_number
from .restating import in_its_terms
from .situation import Situation, Spelt
from .spelling import Spelling


@dataclass(frozen=True)
class Shadow:
    """Where the source stands, and the bits of the machine's words, when the two last met."""

    frames: list[Frame]
    tapes: Mapping[str, Tape]
    """Both sides then had these."""
    values: Mapping[Any, Integer]
    clock: int = 0
    given: tuple[int, ...] = ()
    unused: frozenset[int] = frozenset()
    spelt: Spelt = field(default_factory=dict)
    filled: int | None = None
    """How many bytes of the machine's memory held data."""
    computed: Computed = field(default_factory=dict, init=False)


@dataclass
class Sides:
    """What all the meetings of one proof share."""

    graph: Graph
    primitives: Primitives
    translation: Translation
    liveness: Liveness
    spelling: Spelling
    arrays: Arrays
    counted: Container[nodes.Function]
    marked: list[tuple[Data, Integer]] = field(default_factory=list)
    """All that the machine has declassified."""
    lacking: nodes.Function | None = None
    """What the source last wanted to call, if the machine had not. It may have been inlined."""


class Meeting:
    def __init__(self, sides: Sides, state: State) -> None:
        self.sides, self.state, self.shadow = sides, state.copy(), state.shadow
        shadow, machine = self.shadow, sides.translation.call.machine
        self.graph, self.machine, self.counted = sides.graph, machine, sides.counted
        self.situation = Situation(
            state,
            machine,
            self.graph,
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
        self.tested = len(self._conditions)
        self.present: Set[int] = frozenset()
        """A hint, for an element that lies in memory twice: the nodes that the machine holds."""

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
        state.marks = ()
        return self.reading.tapes_after(state.written)

    def has_tapes(self, source: Mapping[str, Tape], machine: Mapping[str, Tape]) -> bool:
        are_equal = self.sides.arrays.are_equal
        return all(are_equal(self.situation, source[name], machine[name]) for name in source)

    def tidy(self) -> None:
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

    def veil(self, key: int) -> None:
        """Takes a constant byte of memory for data, so that no sum with it is a number."""
        byte = memory.read(self.state.cells, key, 1, self.machine.apply)
        if isinstance(byte, int):
            memory.write(self.state.cells, key, 1, data := fresh(0xFF, SECRET))
            self.reading.values[data] = byte

    def is_level(self, source: Standing) -> bool:
        """Whether both sides have made the same calls, and have the same slices."""
        is_own = source.situation is self.situation and source.paired == len(self.state.unpaired)
        return is_own and self.has_tapes(source.tapes, self.reading.tapes_after(self.state.written))

    def settled(self, stop: Standing, filled: int) -> State:
        """The path's state with the source there. A slice that was written starts afresh."""
        self.read_machine(self.words())
        if not self.is_level(stop):
            raise NeedsNumbers("the source is not shown to be level with it")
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
            filled,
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
