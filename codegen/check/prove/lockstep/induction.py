"""A loop of the machine and one of the source: one joint state that stands for every trip.

Numbers get their invariant as they do for conduct. Of data it says which bits are equal: those that
were so at each visit, but for a fixed mask, share a variable. The last trip starts there, and must
keep them equal.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from codegen.check.prove.execute.affine import Affine, Known
from codegen.check.prove.execute.guesses import forms_in
from codegen.check.prove.execute.loops import Loop
from codegen.check.prove.execute.machine import State
from codegen.check.prove.execute.slots import Slot
from codegen.check.prove.execute.values import Word
from codegen.check.prove.words.numbers import Digits, bits_of, unsigned
from codegen.check.prove.words.primitives import NeedsNumbers
from codegen.contract.formulas import Element
from codegen.front import types
from codegen.front.layout import size_of

from .arrays import Tape
from .joining import fitness, is_number, source_slot
from .meeting import FAR, Meeting, Sides
from .reading import FORGOTTEN
from .restating import restated
from .secrets import SecretConstants, is_secret
from .stops import Shadow, Stop
from .values import Path, mapped_frames, with_bits

Place = Slot | Path
MOST_DATA_TRIPS = 90
CREEPING = 3
"""On so many tries a change has reached another constant bit of a byte."""


@dataclass
class Visit:
    meeting: Meeting
    state: State
    bits: dict[Place, tuple[Digits, int] | None] = field(default_factory=dict)
    """Of each place that holds data, with the limit of an element; None if it has no bits."""


class OwnLoop(Exception):
    """The source does not move while the machine goes round. `entry` is the state to unroll."""

    def __init__(self, loop: Loop, entry: State) -> None:
        self.loop, self.entry = loop, entry


class Induction(Loop):
    def __init__(self, sides: Sides, state: State, end: tuple[int, ...]) -> None:
        meeting, self._before = Meeting(sides, state), state.copy()
        stop = min(self._stops(meeting, meeting.stops()), key=_as_head)
        if stop.distance > 8 * FAR:
            raise NeedsNumbers("the source is not shown to be level with it at this loop")
        super().__init__(meeting.machine, meeting.settled(stop), end)
        self.sides, self.graph, self.position = sides, meeting.graph, stop.position
        self.stride, self._secrets = stop.trips, SecretConstants([stop.frames])
        self._began = self.machine.time
        self.visits = [Visit(meeting, self.entry)]
        self.changing: set[str] = set()
        """The slices that a trip writes."""
        self.assumed: dict[Place, tuple[Digits, int] | None] = {}
        self._masks: dict[Slot, Digits] = {}
        self._variables: dict[tuple[Place, int], int] = {}

    def _stops(self, meeting: Meeting, stops: list[Stop]) -> list[Stop]:
        if not stops:
            raise NeedsNumbers("no step of the source is shown to match this loop")
        return stops

    def guessed_more(self) -> State | None:
        """The state for another try, if the trip so far has suggested more of the invariant."""
        compared, self.seen = self.machine.compared[self.seen :], len(self.machine.compared)
        if self.trips and self._guess(forms_in(compared, self.counts, self.age)):
            return self._joint(self._general(self.visits[-1].state))
        return None

    def widened(self, state: State) -> State | None:
        meeting = Meeting(self.sides, state)
        stops = [each for each in meeting.stops() if each.position == self.position]
        if again := self.guessed_more():
            return again
        stop = min(self._stops(meeting, stops), key=self._as_next)
        if not (self.trips or stop.trips or self._streams()) and state.shadow is self.entry.shadow:
            self._before.loops -= {self}
            raise OwnLoop(self, self._before)
        state = meeting.settled(stop)
        self.visits.append(Visit(meeting, state))
        state.outside = dict(self.entry.outside)
        mapped_frames([each.state.shadow.frames for each in self.visits], self._note_number)
        self._secrets = SecretConstants([each.shadow.frames for each in (self.entry, state)])
        head = self.head.shadow
        going = super().widened(state)
        written = {
            name for name, tape in state.shadow.tapes.items() if tape is not head.tapes[name]
        }
        if going is None and written <= self.changing and self._is_covered(self.visits[-1]):
            return None
        self.changing |= written
        # A shift reaches one more constant bit on each try.
        self.most_trips = min(self.most_trips + (going is None), MOST_DATA_TRIPS)
        return self._joint(going or self._general(state))

    def _streams(self) -> bool:
        """Whether a trip has used a slice. Then nothing short bounds it, and it is not unrolled."""
        accesses = self.machine.accesses.items()
        return any(r.extent is not None and last > self._began for (_, r), (_, last) in accesses)

    def _as_next(self, stop: Stop) -> tuple[int, ...]:
        """Where the data cannot tell, a trip is as many of the source's as the first was."""
        *by_data, latest = fitness(stop)
        return (
            stop.is_early,
            *by_data,
            stop.laps * bool(stop.tests),
            stop.trips != self.stride,
            latest,
        )

    def _note_number(self, type_: Any, values: list[Any], path: Path) -> None:
        is_data = is_secret(path) and all(isinstance(each, int) for each in values[:2])
        if isinstance(type_, types.Word) and is_number(values[0]) and not is_data:
            slot = source_slot(type_, path)
            for state in (self.entry, self.second, self.head):
                state.outside.setdefault(slot, values[0])
            self.visits[-1].state.outside[slot] = values[-1] if is_number(values[-1]) else FORGOTTEN

    def _differences(self, state: State) -> list[Known]:
        """The source's are restated by the machine's where the facts allow, to keep them tied."""
        found, starts = super()._differences(state), self._starts()
        if self.basis and len(self.basis[0]) == len(found) and self._lies_in_lattice(found):
            return found
        found = [self._without_wraps(state, each) for each in found]
        is_source = [isinstance(group[0].where, tuple) for group in self.groups]
        own = [(a, b) for a, b, other in zip(starts, found, is_source, strict=True) if not other]
        return [
            restated(self.machine.solver, state.facts, start, each, own) if other else each
            for start, each, other in zip(starts, found, is_source, strict=True)
        ]

    def _without_wraps(self, state: State, value: Known) -> Known:
        """A counter of one byte is masked at each step, even in a wider register."""
        solver = self.machine.solver
        return solver.settled(state.facts, value, 1) if isinstance(value, Affine) else value

    def _are_numbers(self, slot: Slot, old: Word, new: Word) -> bool:
        is_data = not isinstance(slot.where, tuple) and self._secrets.explain((old, new))
        return is_number(old) and is_number(new) and not is_data

    def _is_data(self, type_: Any, path: Path) -> bool:
        slot = source_slot(type_, path) if isinstance(type_, types.Word) else None
        return slot not in self.entry.outside or slot in self.data

    def _places(self) -> list[Place]:
        """Those that hold data, and not the same at each visit. Each visit gets their bits."""
        places: list[Place] = [each for each in self.data if not isinstance(each.where, tuple)]
        for visit in self.visits:
            for slot in places:
                if slot not in visit.bits:
                    assert isinstance(slot, Slot)
                    word = slot.read(self.machine, visit.state)
                    is_dead = word is FORGOTTEN
                    visit.bits[slot] = (
                        None
                        if is_dead
                        else (self._unmasked(slot, visit.meeting.digits(word, slot.bits)), 0)
                    )

        def note(type_: Any, values: list[Any], path: Path) -> None:
            if self._is_data(type_, path):
                places.append(path)
                for visit, value in zip(self.visits, values, strict=True):
                    if path not in visit.bits:
                        visit.bits[path] = self._bits(visit.meeting, type_, value)

        mapped_frames([each.state.shadow.frames for each in self.visits], note)
        return places

    def _unmasked(self, slot: Slot, bits: Digits) -> Digits:
        """XORed with the masks that the slot had at first, as masked code keeps those."""
        parts = list(map(self.sides.search.parted, bits))
        masks = self._masks.setdefault(slot, tuple(mask for _, mask in parts))
        return tuple(
            value if mask == first else self.graph.xor(bit, first)
            for bit, (value, mask), first in zip(bits, parts, masks, strict=True)
        )

    def _bits(self, meeting: Meeting, type_: Any, value: Any) -> tuple[Digits, int] | None:
        if value is None:
            return None
        if isinstance(type_, types.Word):
            return bits_of(with_bits(meeting.situation, type_, value), type_.bits), 0
        fields = self.sides.primitives.fields
        held = fields.holder(type_, value, meeting.present)
        return held and (bits_of(held[0], 8 * size_of(type_, fields.target)), held[1])

    def _is_covered(self, visit: Visit) -> bool:
        """Whether some value of each variable makes the assumed state this one."""
        latest, variables = self.graph.latest, set(self._variables.values())
        values: dict[int, int] = {}
        for place in self._places():
            if place not in self.assumed:
                return False
            assumed, found = self.assumed[place], visit.bits[place]
            if assumed is None:
                continue
            if found is None or found[1] > assumed[1]:
                return False
            for a, b in zip(assumed[0], found[0], strict=True):
                sign = a not in variables
                is_variable = a ^ sign in variables
                wanted = values.setdefault(a ^ sign, b ^ sign) ^ sign if is_variable else a
                if latest(wanted) != latest(b) and not self.sides.search.equate(wanted, b):
                    return False
        return True

    def _assume(self) -> None:
        """Bits with the same history, or with opposite ones, get one variable."""
        classes: dict[object, int] = {}
        histories = {place: self._histories(place) for place in self._places()}
        counters = self._counters(histories)
        self.assumed = dict.fromkeys(histories)
        for place, listed in histories.items():
            bits = []
            for at, history in enumerate(listed):
                flip, byte = history[0] & 1, tuple(listed[at & ~7 : (at & ~7) + 8])
                key = (byte, at % 8) if byte in counters else tuple(e ^ flip for e in history)
                if key not in classes and (len(set(history)) > 1 or byte in counters):
                    classes[key] = self._variable(place, at)
                bits.append(classes[key] ^ flip if key in classes else history[0])
            if listed:
                limits = (held[1] for visit in self.visits if (held := visit.bits[place]))
                self.assumed[place] = tuple(bits), max(limits)

    def _histories(self, place: Place) -> list[Digits]:
        """For each bit, its literal at each visit; none if a visit has no bits there."""
        held = [found[0] for visit in self.visits if (found := visit.bits[place])]
        is_whole = len(held) == len(self.visits)
        return [tuple(map(self.graph.latest, e)) for e in zip(*held, strict=True) if is_whole]

    def _counters(self, histories: Mapping[Place, list[Digits]]) -> set[tuple[Digits, ...]]:
        """Bytes on both sides that were constants, and have changed. Each may become any byte.

        A carry would otherwise reach one more bit on each try.
        """
        found: dict[bool, set[tuple[Digits, ...]]] = {True: set(), False: set()}
        for place, listed in histories.items():
            for at in range(0, len(listed) - 7, 8):
                byte = tuple(listed[at : at + 8])
                spans = {e.count(e[0]) for e in byte if e[0] < 2 and len(set(e)) > 1}
                if len(spans) >= (1 if all(e[0] < 2 for e in byte) else CREEPING):
                    found[isinstance(place, Slot)].add(byte)
        return found[True] & found[False]

    def _variable(self, place: Place, at: int) -> int:
        """The same on each try, so that gates and what is known of them serve again."""
        if (place, at) not in self._variables:
            self._variables[place, at] = self.sides.search.variable()
        return self._variables[place, at]

    def _joint(self, state: State) -> State:
        """Adds the source and the bits of the data to a state that has the numbers."""
        self._assume()
        before: Shadow = self.entry.shadow
        values, fields = dict(before.values), self.sides.primitives.fields
        for slot in self.data:
            if not isinstance(slot.where, tuple):
                held = self.assumed[slot]
                made = self.made[slot] if held else FORGOTTEN
                slot.write(state, made)
                if held:
                    bits = map(self.graph.xor, held[0], self._masks[slot])
                    values[made] = unsigned(self.graph, list(bits))

        def scalar(type_: Any, history: list[Any], path: Path) -> Any:
            if not self._is_data(type_, path):
                return state.outside[source_slot(type_, path)]
            if not (held := self.assumed[path]):
                if None in history:
                    return None
                return Element(fields.prime(type_.modulus).unknown(object()))
            number = unsigned(self.graph, held[0])
            return number if isinstance(type_, types.Word) else fields.given(type_, number, held[1])

        state.shadow = replace(
            before,
            frames=mapped_frames([each.state.shadow.frames for each in self.visits], scalar),
            tapes={n: Tape() if n in self.changing else each for n, each in before.tapes.items()},
            values=values,
            filled=None,
        )
        state.clock, state.path = before.clock, ()
        state.written = state.marks = state.unpaired = ()
        self.head = state.copy()
        state.outside = {}
        return state


def _as_head(stop: Stop) -> tuple[int, ...]:
    """No invariant says that a test on data passes, so it is better that it has been made."""
    return not stop.is_at_top, stop.is_early, stop.distance, stop.is_head, *fitness(stop)
