"""Steps over the machine's calls of formulas, and of word code that has been proved.

Such a call leaves words with the label Piece, which `trace.py` gives their values.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from codegen.check.prove.execute.affine import SECRET, UNSET, Known, bounds, taint_of
from codegen.check.prove.execute.call import Call, Overlay
from codegen.check.prove.execute.lift import Function, Location
from codegen.check.prove.execute.memory import Place, locate
from codegen.check.prove.execute.state import State
from codegen.check.prove.execute.summaries import Summaries
from codegen.check.prove.execute.values import Data, Word, fresh
from codegen.check.prove.formulas import known_at, overlay_of, pointer_in
from codegen.check.prove.verdict import RESULT, unproved
from codegen.contract.claims import Argument, Number, whole

from .callees import Callee, Callees, Footprint
from .scalars import Role, outputs_of, roles_in
from .symbols import NO_SLICES, LookInside, Slices, declassifies


@dataclass(eq=False)
class Applied:
    """The label of a call, with the words of each input."""

    callee: Callee
    inputs: dict[Number, list[Word]]
    slices: Slices = NO_SLICES


class Piece(NamedTuple):
    """The label of some bytes of one of a call's outputs."""

    whole: Data
    output: int
    start: int
    size: int


class Calls(Summaries):
    def __init__(self, call: Call, callees: Callees) -> None:
        super().__init__(call.machine)
        self.call, self.callees, call.explorer.summaries = call, callees, self
        self.counts: Counter[object] = Counter()
        """By the source's function; None stands for the formulas."""

    def replays(self, state: State, callee: int) -> bool:
        found, machine = self.callees.at(callee), self.machine
        if found is None:
            return False
        arguments = {each.name: each for each in found.contract.arguments}
        self.callees.formulas.note_call(machine, state, callee)
        pointers = tuple(each for each in arguments.values() if each.is_pointer)
        overlay = overlay_of(machine, state, replace(found.contract, arguments=pointers))
        if found.source and not overlaps_whole(found, overlay):
            raise LookInside(found.source)
        inputs = {each: self._read(state, arguments[each.argument], each) for each in found.inputs}
        self._leave(state, Applied(found, inputs), self._footprint(state, found, overlay))
        return True

    def _passed(self, state: State, argument: Argument) -> Known:
        return self.machine.known(pointer_in(self.machine, state, argument))

    def _footprint(self, state: State, callee: Callee, overlay: Overlay) -> Footprint:
        def span_of(argument: Argument) -> tuple[int, int]:
            value, most = self._passed(state, argument), whole(argument).limit
            is_exact = isinstance(value, int) or not state.facts
            return (
                not is_exact and machine.solver.span(state.facts, value, 0, most) or bounds(value)
            )

        machine = self.machine
        return self.callees.footprint(callee, overlay, known_at(machine, state), span_of)

    def _place(
        self, state: State, argument: Argument, offset: int, size: int, verb: str
    ) -> tuple[Place, Word]:
        machine, bits = self.machine, self.machine.architecture.POINTER_BITS
        address = machine.apply(_plus(offset, bits), (pointer_in(machine, state, argument),))
        known = machine.known(address)
        place = machine.bus.bounded(state, locate(known, bits), size, verb)
        is_aligned = offset or not place.alignment % argument.align
        if not (is_aligned or machine.solver.is_multiple(state.facts, known, argument.align)):
            raise unproved(RESULT, f"it may pass '{argument.name}' with too little alignment")
        if verb == "writes" and place.region is None:
            raise unproved(RESULT, "it is not known where the output of a call goes")
        if place.region:
            machine.bus.note_access(verb, place.region)
        return place, address

    def _read(self, state: State, argument: Argument, number: Number) -> list[Word]:
        if not argument.is_pointer:
            return [state.registers[each] for each in argument.registers]
        word, found = self.call.word, []
        space = "flash" if argument.kind == "flash" else "data"
        for at in range(0, number.size, word):
            size = min(word, number.size - at)
            place, address = self._place(state, argument, number.offset + at, size, "reads")
            if place.region and place.region.space != space:
                raise unproved(RESULT, f"it passes '{argument.name}' in another address space")
            found.append(self.machine.bus.fetch(state, place, address, size, space))
        return found

    def _leave(self, state: State, applied: Applied, footprint: Footprint) -> Data:
        machine, callee, word = self.machine, applied.callee, self.call.word
        arguments = {each.name: each for each in callee.contract.arguments}
        taint = SECRET * any(taint_of(w) & SECRET for each in applied.inputs.values() for w in each)
        call, returned = self._data(0, taint, applied), dict[Location, Word]()
        if callee.source and declassifies(callee.source):
            # It must be one of the source's calls, even if nothing reads what it leaves.
            self.call.explorer.made_public.append(call)
            state.marks += (call,)
        for name, offset in footprint.spoiled:
            place, address = self._place(state, arguments[name], offset, 1, "writes")
            machine.bus.put(state, place, address, 1, fresh(0xFF, taint))
        roles = roles_in(outputs_of(callee.source)) if callee.source else None
        for index, number in enumerate(callee.outputs):
            limit, result = (1 << number.limit.bit_length()) - 1, callee.contract.returns
            registers = result.registers if result and number.argument == "return" else ()
            for at in range(0, word * len(registers) or number.size, word):
                size = word if registers else min(word, number.size - at)
                high = (limit >> 8 * at) & ((1 << 8 * size) - 1)
                role = roles[index] if roles else Role.SECRET
                piece = self._piece(Piece(call, index, at, size), high, taint * (not role))
                if registers:
                    returned[registers[at // word]] = piece
                else:
                    argument, offset = arguments[number.argument], number.offset + at
                    place, address = self._place(state, argument, offset, size, "writes")
                    machine.bus.put(state, place, address, size, piece)
        for location, value in footprint.registers.items():
            narrow = self.call.architecture.NARROW
            bits = narrow.get(location, 8 * word) if isinstance(location, int) else 1
            state.registers[location] = fresh((1 << bits) - 1, UNSET) if value is None else value
        state.registers.update(returned)
        assert state.top is not None
        machine.set_stack(state, state.top + footprint.popped)
        machine.time += 1
        state.clock, state.waits = state.clock + 2, ()
        self.counts[callee.source] += 1
        return call

    def _piece(self, piece: Piece, high: int, taint: int) -> Word:
        return self._data(high, taint, piece)

    def _data(self, high: int, taint: int, label: object) -> Data:
        data = fresh(high, taint, label)
        data.site, data.time = self.machine.site, self.machine.time
        return data


def overlaps_whole(callee: Callee, overlay: Overlay) -> bool:
    """Whether the scalars that share a byte are one and the same."""
    owners: dict[tuple[str, int], tuple[int, int, int]] = {}
    for number in (*callee.inputs, *callee.outputs) if overlay else ():
        home, start = overlay.get(number.argument, (number.argument, 0))
        scalar = (start + number.offset, number.size, number.limit)
        for at in range(scalar[0], scalar[0] + number.size):
            if owners.setdefault((home, at), scalar) != scalar:
                return False
    return True


@cache
def _plus(offset: int, bits: int) -> Function:
    return Function(lambda pointer: (pointer + offset) & ((1 << bits) - 1), (1 << bits) - 1)
