"""Loads and stores, with the checks of their bounds, and the multiplier's ports."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from math import gcd
from typing import TYPE_CHECKING

from codegen.check.prove.verdict import CONDUCT, TIMING, unproved, wrong

from . import memory
from .affine import SECRET, UNSET, Affine, Known, spelled_out, taint_of
from .code import Step
from .facts import Either, Fact
from .lift import Access
from .memory import Lookup, Place, Region, Streamed, Update, Written, locate
from .state import State
from .values import Word, fresh

if TYPE_CHECKING:
    from .machine import Machine


class Bus:
    def __init__(self, machine: Machine) -> None:
        self.machine, self.stack = machine, machine.stack
        self.listing, self.architecture = machine.listing, machine.architecture
        self.stored: set[int] | None = None
        """If a set, the keys of the cells that are written."""
        self.named_constant: Callable[[int, int], Word | None] | None = None
        """May give a word to stand for the constant at an address, of a size."""
        self.accesses: dict[tuple[str, Region], tuple[int, int]] = {}
        """When each region was first and last read or written, where history is kept."""
        self._started = cache(machine.code.trace)
        self.multiplier = self.architecture.multiplier(self.listing.core.features)

    def _address(self, address: Word) -> Known:
        known = address if isinstance(address, Affine) else self.machine.known(address)
        if taint_of(known):
            self.machine.inspect(known, "an address")
            self.machine.allowed("lookups", "an address")
        return known

    def _place(self, state: State, step: Step, access: Access, address: Word, verb: str) -> Place:
        known = self._address(address)
        place = locate(known, self.architecture.address_bits(step.instruction))
        region = place.region
        if region is not None and access.space != region.space:
            raise wrong(CONDUCT, f"'{region.name}' does not lie in the {access.space} space")
        if region is self.stack and state.top is None:
            raise wrong(CONDUCT, f"it {verb} the stack while its pointer is half written")
        if self.machine.keeps_history and region is not None:
            self.note_access(verb, region)
        if place.alignment % access.alignment:
            self.machine.inspections += 1
            if not self.machine.solver.is_multiple(state.facts, known, access.alignment):
                self._doubt(
                    state, place, f"its address may not be a multiple of {access.alignment}"
                )
        return self.bounded(state, place, access.size, verb)

    def note_access(self, verb: str, region: Region) -> None:
        first, _ = self.accesses.get((verb, region), (self.machine.time, 0))
        self.accesses[verb, region] = first, self.machine.time

    def _doubt(self, state: State, place: Place, detail: str, *when: Fact) -> None:
        self.machine.suspected = (
            self.machine.suspected if self.machine.doubts else state.facts + when
        )
        if isinstance(place.index, int) and not state.facts:
            raise wrong(CONDUCT, detail)
        self.machine.doubts.append(unproved(CONDUCT, detail, self.machine.site))
        if not state.loops:
            raise self.machine.doubts[-1]

    def bounded(self, state: State, place: Place, size: int, verb: str) -> Place:
        """The place, shown to lie in its region, with no more offsets than the facts allow."""
        region, index, offsets = place.region, place.index, place.offsets
        half = 1 << (self.architecture.POINTER_BITS - 1)
        if region is not None and region.extent is not None:
            index = index if isinstance(index, Affine) else offsets.start
            room = region.extent - size - index
            self.machine.inspections += 1
            self.machine.compared += [index, room]
            # Modulo the size of memory, so that a count may run up to 0 from below.
            wrapped = region.extent - size - (index & (2 * half - 1))
            fits = all(
                self.machine.solver.implies_well(state.facts, each) for each in (index, room)
            )
            if not (fits or self.machine.solver.implies(state.facts, wrapped)):
                detail = f"it is not shown that it {verb} within '{region.name}'"
                self._doubt(state, place, detail, -1 - wrapped)
            return Place(region, range(memory.SPACING // 2), place.alignment, index)
        low = (state.top or 0) if region is self.stack else 0
        high = region.size - size if region else self.listing.last_constant
        is_inside = region is None or low <= offsets.start and offsets.stop <= high + 1
        is_public = isinstance(index, Affine) and any(not each.taint for each in index.terms)
        if is_public and (state.facts or not is_inside):
            self.machine.inspections += 1
            plain = spelled_out(index, 2 * half) if region else index
            if region:
                self.machine.compared += [plain - low, high - plain]
            span, step = (
                self.machine.solver.span(state.facts, plain, low, high),
                gcd(offsets.step, 2 * half),
            )
            if span is None:
                wrapped, step = ((index - low) & (2 * half - 1)) + low, gcd(step, 2 * half)
                span = self.machine.solver.span(state.facts, wrapped, low, high)
            if span:
                offsets = range(span[0] + (offsets.start - span[0]) % step, span[1] + 1, step)
        first, last = offsets.start, offsets.stop - 1
        if region and (first < low or last > high):
            self._doubt(
                state,
                place,
                f"it {verb} below the stack pointer"
                if region is self.stack and first < low
                else f"it {verb} bytes {first} to {last + size - 1} of '{region.name}', "
                f"which ends at {region.size}",
                Either((low - 1 - index,), (index - high - 1,)),
            )
            offsets = range(0)
        return place if offsets is place.offsets else Place(region, offsets, place.alignment, index)

    def load(self, state: State, step: Step, access: Access) -> Word:
        address = self.machine.evaluate(access.address, state.registers)
        place = self._place(state, step, access, address, "reads")
        if self.multiplier and (port := self._port(state, place, access.size)) is not None:
            left = dict(state.waits).get(self.multiplier.ports[port].register, 0)
            if left > self.multiplier.read_cycle(step.instruction):
                raise wrong(CONDUCT, "it reads the multiplier's result before it is ready")
            word: Word = self.multiplier.read(state.registers, port)
            return word
        return self.fetch(state, place, address, access.size, access.space)

    def fetch(self, state: State, place: Place, address: Word, size: int, space: str) -> Word:
        """From a place that is in bounds. One with no offsets is in doubt, and gives anything."""
        offsets, region, high = place.offsets, place.region, (1 << 8 * size) - 1
        if region is not None and region.extent is not None:
            found = fresh(high, region.taint | taint_of(place.index))
            if self.machine.keeps_history:
                found.label, found.time = (
                    Streamed(region, address, size, state.written),
                    self.machine.time,
                )
            return found
        if region is not None:
            for at in offsets if self.machine.watcher else ():
                self.machine.watcher.loaded(state.cells, region.key(at), size)
            words = [
                memory.read(state.cells, region.key(at), size, self.machine.apply) for at in offsets
            ]
        else:
            words = self._constants(state, place, size, space)
        if len(words) == 1:
            return words[0]
        taint = taint_of(place.index)
        for word in words:
            taint |= taint_of(word)
        if state.facts and any(not taint_of(word) & UNSET for word in words):
            taint &= ~UNSET
        if words and all(isinstance(word, int) for word in words):
            high = max(word for word in words if isinstance(word, int))
        found = fresh(high, taint)
        if self.machine.keeps_history:
            found.label, found.time = Lookup(address, region, offsets, words), self.machine.time
        return found

    def _constants(self, state: State, place: Place, size: int, space: str) -> list[Word]:
        offsets = place.offsets
        origin = offsets.start + self.architecture.DATA_SPACE * (space == "data")
        data = self.listing.constant(origin, offsets.stop - 1 - offsets.start + size)
        if data is None:
            self._doubt(
                state, place, "it may read outside its arguments, its stack and its constants"
            )
            return []
        if self.named_constant and len(offsets) == 1:
            named = self.named_constant(origin, size)
            if named is not None:
                return [named]
        starts = range(0, offsets.stop - offsets.start, offsets.step)
        return [int.from_bytes(data[at : at + size], "little") for at in starts]

    def store(self, state: State, step: Step, access: Access, address: Word, value: Word) -> None:
        place, size = self._place(state, step, access, address, "writes"), access.size
        region = place.region
        if region is None:
            port = self._port(state, place, size)
            if port is None:
                return self._doubt(state, place, "it may write outside its arguments and its stack")
            return self._write_port(state, port, value)
        return self.put(state, place, address, size, value)

    def put(self, state: State, place: Place, address: Word, size: int, value: Word) -> None:
        """To a place that is in bounds of its region."""
        region = place.region
        assert region is not None
        if not region.writable:
            raise wrong(CONDUCT, f"it writes to its input '{region.name}'")
        if region is not self.stack and taint_of(value) & UNSET:
            self.machine.inspect(value, f"what it writes to '{region.name}'")
        if region.extent is not None:
            if (taint_of(value) | taint_of(place.index)) & SECRET and not region.taint:
                raise wrong(TIMING, f"a public part of '{region.name}' depends on a secret")
            state.written += (Written(region, address, size, value),) * self.machine.keeps_history
            return
        for offset in place.offsets:
            key, word = region.key(offset), value
            if self.machine.watcher:
                self.machine.watcher.loaded(state.cells, key, size * (len(place.offsets) > 1))
                self.machine.watcher.stored(key, size)
            if len(place.offsets) > 1:
                old = memory.read(state.cells, key, size, self.machine.apply)
                taint = taint_of(old) & SECRET | taint_of(value) | taint_of(place.index)
                word = fresh((1 << 8 * size) - 1, taint)
                if self.machine.keeps_history:
                    word.label = Update(address, region, place.offsets, offset, value, old)
                    word.time = self.machine.time
            memory.write(state.cells, key, size, word)
            if self.stored is not None:
                self.stored.update(range(key, key + size))

    def _port(self, state: State, place: Place, size: int) -> int | None:
        base = self.listing.core.multiplier
        if base is None or self.multiplier is None or place.region or len(place.offsets) != 1:
            return None
        port = place.offsets.start - base
        if port not in self.multiplier.ports:
            return None
        if size * 8 != self.architecture.WORD_BITS:
            raise unproved(CONDUCT, "byte access to the multiplier is not modelled")
        if state.registers["I"] != 0:
            raise wrong(CONDUCT, "it uses the multiplier with interrupts enabled")
        if state.clock == state.masked_at + 1:
            raise wrong(CONDUCT, "it uses the multiplier before the interrupt mask takes effect")
        return port

    def _write_port(self, state: State, offset: int, value: Word) -> None:
        registers, multiplier = state.registers, self.multiplier
        assert multiplier
        port = multiplier.ports[offset]
        if port.starts and not isinstance(registers[multiplier.mode], int):
            raise wrong(CONDUCT, "it multiplies by a first operand that was never set")
        if (
            port.starts
            and multiplier.control
            and self.machine.known(registers[multiplier.control]) != 0
        ):
            raise wrong(CONDUCT, "it multiplies with the modes that its caller left on")
        # A result that is still on its way does not survive a new first operand.
        for number, left in () if port.starts else state.waits:
            if left > 0 and (port.selects is not None or port.register == number):
                registers[number] = _lost(registers[number], self.architecture.WORD_BITS)
        try:
            product = multiplier.write(registers, offset, value)
        except ValueError as error:
            raise unproved(CONDUCT, str(error)) from None
        if product:
            writes = self._started(product.run).writes
            registers.update(
                {at: self.machine.evaluate(each, registers) for at, each in writes.items()}
            )
            waits = dict(state.waits)
            state.waits = tuple(
                (number, max(delay, waits.get(number, 0)))
                for number, delay in product.delays.items()
            )

    def lose_multiplier(self, state: State) -> None:
        """An interrupt handler may use it, or leave it as it is."""
        for number in self.multiplier.registers if self.multiplier else ():
            state.registers[number] = _lost(state.registers[number], self.architecture.WORD_BITS)


def _lost(word: Word, bits: int) -> Word:
    return fresh((1 << bits) - 1, UNSET | taint_of(word) & SECRET)
