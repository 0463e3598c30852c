"""A loop of the machine and one of the source: one joint state that stands for every trip.

Numbers have their invariant as they do for conduct. Of data the search says which bits share a
variable, but for a fixed mask. Some value of each must give the first state, and some the last.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from codegen.check.prove.execute import slots
from codegen.check.prove.execute.affine import Affine, Known
from codegen.check.prove.execute.invariant import Invariant
from codegen.check.prove.execute.slots import Group, Slot, Vector
from codegen.check.prove.execute.state import State
from codegen.check.prove.words.checker.numbers import Digits, bits_of, unsigned
from codegen.contract.formulas import Element
from codegen.front import types
from codegen.front.layout import size_of

from .arrays import Tape
from .joining import is_number, source_slot
from .meeting import Meeting, Shadow
from .reading import FORGOTTEN
from .restating import restated
from .values import Path, is_secret, mapped_frames, position_of, with_bits

Place = Slot | Path
Held = tuple[Digits, int] | None
"""The bits of some data, with the limit of an element; None if it has no bits."""


@dataclass
class Visit:
    meeting: Meeting
    state: State
    bits: dict[Place, Held] = field(default_factory=dict)


class JointInvariant(Invariant):
    def __init__(self, meeting: Meeting, settled: State) -> None:
        super().__init__(meeting.machine, settled)
        self.graph, self.fields = meeting.graph, meeting.sides.primitives.fields
        self.visits = [Visit(meeting, self.entry)]
        self.position = position_of(settled.shadow.frames)
        self.changing: set[str] = set()
        """The slices that a trip writes."""
        self._bits: Mapping[Place, Held] = {}
        self._masks: dict[Slot, Digits] = {}
        self._variables: dict[tuple[Place, int], int] = {}

    def visit(self, meeting: Meeting, settled: State) -> None:
        """At the end of a trip. The source's numbers then count as slots of the machine."""
        assert position_of(settled.shadow.frames) == self.position
        self.visits.append(Visit(meeting, settled))
        settled.outside = dict(self.entry.outside)
        mapped_frames([each.state.shadow.frames for each in self.visits], self._note_number)

    def _note_number(self, type_: Any, values: list[Any], path: Path) -> None:
        is_data = is_secret(path) and all(isinstance(each, int) for each in values[:2])
        if isinstance(type_, types.Word) and is_number(values[0]) and not is_data:
            slot = source_slot(type_, path)
            for state in (self.entry, self.head):
                state.outside.setdefault(slot, values[0])
            self.visits[-1].state.outside[slot] = values[-1] if is_number(values[-1]) else FORGOTTEN

    def moves(self, groups: Sequence[Group], basis: Sequence[Vector], state: State) -> list[Known]:
        """The source's are restated by the machine's where the facts allow, to keep them tied."""
        found, starts = super().moves(groups, basis, state), list(map(self.start_of, groups))
        if basis and len(basis[0]) == len(found) and slots.lies_in(basis, found):
            return found
        solver = self.machine.solver
        # A counter of one byte is masked at each step, even in a wider register.
        found = [solver.settled(state.facts, e, 1) if isinstance(e, Affine) else e for e in found]
        is_source = [isinstance(group[0].where, tuple) for group in groups]
        own = [(a, b) for a, b, other in zip(starts, found, is_source, strict=True) if not other]
        return [
            restated(solver, state.facts, start, each, own) if other else each
            for start, each, other in zip(starts, found, is_source, strict=True)
        ]

    def _is_data(self, type_: Any, path: Path) -> bool:
        slot = source_slot(type_, path) if isinstance(type_, types.Word) else None
        return slot not in self.entry.outside or slot in self.claim.data

    def places(self) -> list[Place]:
        """Those that hold data, and not the same at each visit. Each visit gets their bits."""
        own = [each for each in self.claim.data if not isinstance(each.where, tuple)]
        places: list[Place] = [*own]
        for visit in self.visits:
            for slot in (each for each in own if each not in visit.bits):
                word = slot.read(self.machine, visit.state)
                visit.bits[slot] = None
                if word is not FORGOTTEN:
                    bits = visit.meeting.digits(word, slot.bits)
                    visit.bits[slot] = self._unmasked(slot, bits), 0

        def note(type_: Any, values: list[Any], path: Path) -> None:
            if self._is_data(type_, path):
                places.append(path)
                for visit, value in zip(self.visits, values, strict=True):
                    if path not in visit.bits:
                        visit.bits[path] = self._held(visit.meeting, type_, value)

        mapped_frames([each.state.shadow.frames for each in self.visits], note)
        return places

    def _unmasked(self, slot: Slot, bits: Digits) -> Digits:
        """XORed with the masks that the slot had at first, as masked code keeps those."""
        parts = list(map(self.graph.parted, bits))
        masks = self._masks.setdefault(slot, tuple(mask for _, mask in parts))
        return tuple(
            value if mask == first else self.graph.xor(bit, first)
            for bit, (value, mask), first in zip(bits, parts, masks, strict=True)
        )

    def _held(self, meeting: Meeting, type_: Any, value: Any) -> Held:
        if value is None:
            return None
        if isinstance(type_, types.Word):
            return bits_of(with_bits(meeting.situation, type_, value), type_.bits), 0
        held = self.fields.holder(type_, value, meeting.present)
        return held and (bits_of(held[0], 8 * size_of(type_, self.fields.target)), held[1])

    def variable(self, place: Place, at: int) -> int:
        """The same on each try, so that gates and what is known of them serve again."""
        if (place, at) not in self._variables:
            self._variables[place, at] = self.graph.fresh()
        return self._variables[place, at]

    def with_data(self, state: State, bits: Mapping[Place, Held]) -> State:
        """Adds the source, and these bits for the data, to the state that `assumed` gave."""
        before: Shadow = self.entry.shadow
        self._bits, values, fields = dict(bits), dict(before.values), self.fields
        for slot, made in self.made.items():
            if not isinstance(slot.where, tuple):
                slot.write(state, made if bits[slot] else FORGOTTEN)
                if held := bits[slot]:
                    masked = map(self.graph.xor, held[0], self._masks[slot])
                    values[made] = unsigned(self.graph, list(masked))

        def scalar(type_: Any, history: list[Any], path: Path) -> Any:
            if not self._is_data(type_, path):
                return state.outside[source_slot(type_, path)]
            if not (held := bits[path]):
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

    def written(self) -> set[str]:
        """The slices that the last trip has changed, though the head has them as they began."""
        first, head, last = (e.shadow.tapes for e in (self.entry, self.head, self.visits[-1].state))
        return {name for name in last if last[name] is not head[name] is first[name]}

    def is_kept(self, state: State) -> bool:
        """The state is that of the last visit, before the two sides met there."""
        last = self.visits[-1]
        return (
            last.meeting.situation.path is state
            and super().is_kept(last.state)
            and not self.written()
            and all(map(self.covers, (self.visits[0], last)))
        )

    def covers(self, visit: Visit) -> bool:
        """Whether some value of each variable makes the data at the head this visit's."""
        variables, values = set(self._variables.values()), dict[int, int]()
        for place in self.places():
            if place not in self._bits:
                return False
            assumed, found = self._bits[place], visit.bits[place]
            if assumed is None:
                continue
            if found is None or found[1] > assumed[1]:
                return False
            for a, b in zip(assumed[0], found[0], strict=True):
                sign = a not in variables
                is_variable = a ^ sign in variables
                wanted = values.setdefault(a ^ sign, b ^ sign) ^ sign if is_variable else a
                if not self.graph.equate(wanted, b):
                    return False
        return True
