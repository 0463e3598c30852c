"""One state for two paths, on both sides at once. One literal chooses all its data."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

from codegen.check.prove.execute.affine import Affine, taint_of
from codegen.check.prove.execute.facts import is_about_data
from codegen.check.prove.execute.joins import any_data, combined, joined_facts, own_parts, relate
from codegen.check.prove.execute.slots import Slot
from codegen.check.prove.execute.state import State
from codegen.check.prove.execute.values import Word
from codegen.check.prove.words.checker.numbers import bits_of, choose, digits_of, number, unsigned
from codegen.check.prove.words.search.lanes import Lanes
from codegen.front import types

from .arrays import Tape
from .meeting import Meeting, Shadow
from .reading import FORGOTTEN
from .search.secrets import SecretConstants
from .values import Path, is_secret, mapped_frames, position_of, with_bits


def is_number(word: Any) -> bool:
    return isinstance(word, int | Affine) and not taint_of(word)


def _are_numbers(values: Sequence[Any], path: Path) -> bool:
    are_constants = all(isinstance(each, int) for each in values)
    return all(map(is_number, values)) and not (are_constants and is_secret(path))


def source_slot(type_: types.Word, path: Path) -> Slot:
    return Slot(path, max(type_.bits, 8))


class Join:
    def __init__(self, meetings: Sequence[Meeting], settled: Sequence[State], lanes: Lanes) -> None:
        self.meetings, self.sides, self.graph = meetings, meetings[0].sides, meetings[0].graph
        self.states, self.lanes = settled, lanes
        self.shadows: list[Shadow] = [each.shadow for each in self.states]
        assert len({position_of(each.frames) for each in self.shadows}) == 1
        ours, theirs = (each.given for each in self.shadows)
        self.common = [each for each in ours if each in theirs]
        self.own = [[e for e in given if e not in self.common] for given in (ours, theirs)]
        self.way = self._parting() or self._public_variable()
        """A literal: that it came the first way."""
        self.tested = [{self.graph.latest(e) for e in own} for own in self.own]

    def _public_variable(self) -> int:
        """The branches have shown the way. What they tested is checked where it is declassified."""
        way = self.graph.fresh()
        self.sides.primitives.declassified.add(way >> 1)
        return way

    def _parting(self) -> int:
        """What the first path has tested, if the second's tests rule that out. Else 0.

        It is 0 too for a test that seldom holds, as the samples would then show only one way.
        """
        graph = self.graph
        ours, theirs = (reduce(graph.both, each, 1) for each in self.own)
        parted = next((each for each in self.own[0] if each ^ 1 in self.own[1]), 0)
        if self.lanes.is_rare(graph.samples[(parted or ours) >> 1]):
            return 0
        is_sure = parted or graph.equate(graph.both(ours, theirs), 0, is_brief=True)
        return graph.latest(parted or ours) if is_sure else 0

    def state(self, others: Sequence[State]) -> State:
        (first, second), machine = self.states, self.meetings[0].machine
        values, numbers = dict[Any, Any](), list[Slot]()
        runs = [each.frames for each in self.shadows]
        mapped_frames(runs, self._note_number)
        secrets = SecretConstants(runs)

        def join(slot: Slot, a: Word, b: Word) -> Word:
            is_own = isinstance(slot.where, tuple) or not secrets.explain((a, b))
            if slot.bits > 1 and is_number(a) and is_number(b) and is_own:
                numbers.append(slot)
                return a
            if FORGOTTEN in (a, b) or any(isinstance(e, Affine) and e.is_address for e in (a, b)):
                return FORGOTTEN
            bits = [
                each.digits(word, slot.bits)
                for each, word in zip(self.meetings, (a, b), strict=True)
            ]
            values[made := any_data(machine, slot, a, b)] = self._either(
                *(unsigned(self.graph, e) for e in bits)
            )
            return made

        state = combined(machine, first, second, join)
        ties = relate(machine, numbers, first, second, state)
        for tie in ties:
            self.sides.spelling.ties[next(iter(tie.unknown.terms))] = self.way, tie.value
        # The gates follow data. After a join the solver would only be slowed by it.
        common = len(first.facts) - len(own_parts(first.facts, second.facts)[0])
        for each in self.states:
            own = (fact for fact in each.facts[common:] if not is_about_data(fact))
            each.facts = (*each.facts[:common], *own)
        state.facts = joined_facts(first, second, ties, others)
        ours, theirs = (each.values for each in self.shadows)
        values |= {word: self._either(bits, theirs.get(word, bits)) for word, bits in ours.items()}
        frames = mapped_frames(runs, lambda *scalar: self._scalar(state, *scalar))
        state.shadow, state.outside = self._shadow(frames, values), {}
        return state

    def _note_number(self, type_: Any, values: list[Any], path: Path) -> None:
        for state, value in zip(self.states, values, strict=True):
            if _are_numbers(values, path):
                state.outside[source_slot(type_, path)] = value

    def _either(self, a: Any, b: Any) -> Any:
        self.graph.sought = 0  # both sides make these alike, so no long search is due
        if a is b or digits_of(a) == digits_of(b):
            return a
        self._keep_known(a, b)
        if not self.lanes.is_masked:
            return choose(self.graph, self.way, a, b)
        count = max(len(digits_of(a)), len(digits_of(b)))
        return number(
            self.graph, list(map(self._either_share, bits_of(a, count), bits_of(b, count)))
        )

    def _keep_known(self, a: Any, b: Any) -> None:
        """A flag that each path has tested in a form of its own stays known."""
        (x,), (y,) = (map(self.graph.latest, bits_of(each, 1)) for each in (a, b))
        for flip in (0, 1):
            if x ^ flip in self.tested[0] and y ^ flip in self.tested[1]:
                known = self.graph.choose(self.way, x, y) ^ flip
                self.common += [known] if known != 1 and known not in self.common else []

    def _either_share(self, a: int, b: int) -> int:
        """A mask that both have stays outside the choice."""
        (x, mask), (y, other) = map(self.graph.parted, (a, b))
        if mask != other:
            return self.graph.choose(self.way, a, b)
        return self.graph.xor(self.graph.choose(self.way, x, y), mask)

    def _scalar(self, state: State, type_: Any, values: list[Any], path: Path) -> Any:
        if _are_numbers(values, path):
            return state.outside[source_slot(type_, path)]
        if None in values:
            return None
        primitives = self.sides.primitives
        a, b = (
            with_bits(m.situation, type_, e) for m, e in zip(self.meetings, values, strict=True)
        )
        if isinstance(type_, types.Word):
            return self._either(a, b)
        ways = list(zip((a, b), (each.present for each in self.meetings), strict=True))
        return primitives.fields.either(type_, ways, self._either) or primitives.chosen(
            type_, unsigned(self.graph, [self.way]), {0: b, 1: a}
        )

    def _shadow(self, frames: list[Any], values: dict[Any, Any]) -> Shadow:
        first, second = self.shadows
        ways = [reduce(self.graph.both, each, 1) for each in self.own]
        either = self.graph.choose(self.way, *ways)
        return Shadow(
            frames,
            {n: tape if tape is second.tapes[n] else Tape() for n, tape in first.tapes.items()},
            values,
            first.clock,
            (*self.common, either) if either != 1 else tuple(self.common),
            first.unused.intersection(self.common) | {either},
            {**second.spelt, **first.spelt},
            max(first.filled or 0, second.filled or 0),
        )
