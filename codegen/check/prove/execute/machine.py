"""Runs one instruction on words that may be unknown, and checks its timing and conduct."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from codegen.check.prove.verdict import CONDUCT, TIMING, unproved, wrong

from . import memory
from .affine import SECRET, UNSET, Affine, Known, taint_of
from .code import Code, Step
from .lift import Access, Formula, Function, Location
from .memory import Cell, Place, Region, locate
from .values import Data, Word, fresh, resolve


@dataclass(slots=True)
class State:
    pc: int
    registers: dict[Location, Word]
    cells: dict[int, Cell]
    top: int | None = 0
    """The offset of the last stack byte in use; None while the pointer is half written."""
    calls: tuple[int, ...] = ()
    """The return addresses of the calls in progress."""
    clock: int = 0
    masked_at: int = -2
    unmasked_at: int = -2
    waits: tuple[tuple[int, int], ...] = ()
    """The multiplier's results that are not ready, each with the cycles still to pass."""
    settled_top: int = 0
    arm: Any = None
    """What has run since a secret branch, if its arms have not met again."""
    previous: int = 0
    """Where the last instruction ends; another `pc` means that it jumped."""

    def copy(self) -> State:
        return replace(self, registers=dict(self.registers), cells=dict(self.cells))


class Machine:
    """What stays the same along every path of one run."""

    def __init__(self, code: Code, stack: Region) -> None:
        self.code, self.policy, self.stack = code, code.policy, stack
        self.listing, self.architecture = code.listing, code.architecture
        self.site, self.time, self.depth = 0, 0, 0
        self.keeps_history = False
        """Whether all that a value came from is kept, for the proof of a result."""
        self.inspections = 0
        """How often unknown data has been looked into."""
        self.watcher: Any = None
        """The summaries, while they record a call."""
        self.used: set[str] = set()
        """The allowances that the code needed."""
        self.stored: set[int] | None = None
        """If a set, the keys of the cells that are written."""
        self.named_constant: Callable[[int, int], Word | None] | None = None
        """May give a word to stand for the constant at an address, of a size."""
        self._results: dict[tuple[Function, tuple[Word, ...]], Word] = {}
        self._started = cache(code.trace)
        self.multiplier = self.architecture.multiplier(self.listing.core.features)

    def apply(self, function: Function, arguments: tuple[Word, ...]) -> Word:
        taint, is_data, is_address = 0, False, False
        for argument in arguments:
            if argument.__class__ is Data:
                taint |= argument.taint
                is_data = True
            elif argument.__class__ is Affine:
                taint |= argument.taint
                is_address = True
        if is_data:
            return Data(function, arguments, taint, function.high, self.site, self.time)
        if not is_address:
            return function.run(*arguments)  # type: ignore[no-any-return]
        if function.packs:
            return Data(function, arguments, taint, function.high, self.site, self.time)
        result = self._results.get((function, arguments))
        if result is None:
            result = self._results[function, arguments] = function.run(*arguments)
        return result

    def evaluate(self, value: Formula, registers: dict[Location, Word]) -> Word:
        if value.function is None:
            return registers[value.inputs[0]] if value.inputs else value.constant
        return self.apply(value.function, tuple([registers[each] for each in value.inputs]))

    def allowed(self, allowance: str, what: str) -> None:
        """Something depends on a secret, which the policy must permit."""
        if allowance not in self.policy.allow:
            raise wrong(TIMING, f"{what} depends on a secret (only --allow {allowance} permits it)")
        self.used.add(allowance)

    def known(self, value: Word) -> Known:
        self.inspections += isinstance(value, Data)
        return resolve(value)

    def inspect(self, value: Word, what: str) -> Known:
        known = self.known(value)
        if taint_of(known) & UNSET:
            raise wrong(CONDUCT, f"{what} depends on a value that was never set")
        return known

    def execute(self, state: State, step: Step) -> tuple[Word, Word | None]:
        """All but the transfer of control. Returns the condition of that, and its target."""
        registers, effects, evaluate = state.registers, step.effects, self.evaluate
        core, top = self.listing.core, state.top
        for index, access in enumerate(effects.loads):
            registers[f"@{index}"] = self._load(state, step, access)
        status = evaluate(effects.status, registers) if effects.status else None
        packed = status.function.packs if isinstance(status, Data) and status.function else ()
        for requirement, what in () if packed else effects.requires:
            if self.known(evaluate(requirement, registers)) != 1:
                raise unproved(CONDUCT, what)
        # The proof of a result takes all its inputs for secrets, so it is no judge of time.
        is_timed = not (effects.loads or self.keeps_history)
        if is_timed and core.timing.varies(core.core, step.instruction):
            for word in map(registers.__getitem__, effects.reads):
                is_allowed = taint_of(word) == SECRET and "variable-time" in self.policy.allow
                if is_allowed or taint_of(word) and taint_of(self.inspect(word, "its time")):
                    self.allowed("variable-time", "the time of this instruction")
        stores = [
            (access, evaluate(access.address, registers), evaluate(access.value, registers))
            for access in effects.stores
            if access.value
        ]
        condition = evaluate(effects.condition, registers) if effects.condition else 0
        target = evaluate(effects.target, registers) if effects.target else None
        results = {location: evaluate(value, registers) for location, value in step.writes}
        if packed and isinstance(status, Data):
            self.inspections += self.watcher is not None and status.time <= self.watcher.since
            results.update(zip(packed, status.arguments, strict=True))
        if "I" in results:
            was, results["I"] = registers["I"], self.known(results["I"])
            if was != 0 and results["I"] == 0:
                state.masked_at = state.clock
            elif was == 0 and results["I"] != 0:
                state.unmasked_at = state.clock
                self._lose_multiplier(state)
        registers.update(results)
        if step.moves_stack:
            self._move_stack(state, step)
        elif top is None and registers["I"] != 0 and state.unmasked_at != state.clock:
            raise wrong(CONDUCT, "an interrupt could see a half-written stack pointer")
        if state.waits:
            state.waits = tuple(
                (number, left - step.cycles) for number, left in state.waits if left > step.cycles
            )
        for access, address, value in stores:
            self._store(state, step, access, address, value)
        return condition, target

    def set_stack(self, state: State, top: int) -> None:
        self.depth = max(self.depth, -top)
        gap, bits = self.architecture.STACK_GAP, self.architecture.WORD_BITS
        # The stack is there as deep as it is used, so no address in it wraps round.
        self.stack.base.low = max(self.stack.base.low, -((top - gap) // self.stack.align))
        for offset in range(state.settled_top, top):
            cell = state.cells.pop(self.stack.key(offset), None)
            if cell and taint_of(cell[0]) & SECRET:
                state.cells[self.stack.key(offset)] = memory.RESIDUE
        state.top = state.settled_top = top
        key = (_POINTER, (top,))
        if key not in self._results:
            self._results[key] = self.stack.at(top - gap)
        for index, number in enumerate(self.architecture.STACK_POINTER):
            state.registers[number] = self.apply(_part(index, bits), (self._results[key],))

    def _move_stack(self, state: State, step: Step) -> None:
        numbers, registers = self.architecture.STACK_POINTER, state.registers
        if not all(number in step.effects.writes for number in numbers):
            # Interrupts wait for one more instruction after they are enabled.
            if registers["I"] != 0 and not (
                state.top is None and state.unmasked_at == state.clock - 1
            ):
                raise wrong(CONDUCT, "it writes half the stack pointer with interrupts enabled")
            if state.top is not None:
                state.top = None
                return
        pointer = (
            registers[numbers[0]]
            if len(numbers) == 1
            else self.apply(
                memory.joining(*[1] * len(numbers)), tuple(registers[each] for each in numbers)
            )
        )
        place = locate(self.inspect(pointer, "the stack pointer"), self.architecture.POINTER_BITS)
        if place.region is not self.stack or place.offsets.stop - place.offsets.start != 1:
            raise unproved(CONDUCT, "the stack pointer is not a known place in the stack")
        if place.alignment % self.architecture.STACK_ALIGN[1]:
            raise wrong(CONDUCT, "it misaligns the stack pointer")
        self.set_stack(state, place.offsets.start + self.architecture.STACK_GAP)

    def _place(self, state: State, step: Step, access: Access, address: Word, verb: str) -> Place:
        known = address if address.__class__ is Affine else self.known(address)
        assert not isinstance(known, Data)
        taint = taint_of(known)
        if taint:
            self.inspect(known, "an address")
            self.allowed("lookups", "an address")
        place = locate(known, self.architecture.address_bits(step.instruction))
        region, first, end = place.region, place.offsets.start, place.offsets.stop - 1 + access.size
        refuse = wrong if end - first == access.size else unproved
        if place.alignment % access.alignment:
            raise refuse(CONDUCT, f"its address may not be a multiple of {access.alignment}")
        if region is None:
            return place
        if access.space != region.space:
            raise wrong(CONDUCT, f"'{region.name}' does not lie in the {access.space} space")
        if region is self.stack and (state.top is None or first < state.top):
            raise refuse(CONDUCT, f"it {verb} below the stack pointer")
        if end > region.size or first < 0 and region is not self.stack:
            raise refuse(
                CONDUCT,
                f"it {verb} bytes {first} to {end - 1} of '{region.name}', "
                f"which ends at {region.size}",
            )
        return place

    def _load(self, state: State, step: Step, access: Access) -> Word:
        address = self.evaluate(access.address, state.registers)
        place = self._place(state, step, access, address, "reads")
        size, offsets, region = access.size, place.offsets, place.region
        if region is not None:
            for at in offsets if self.watcher else ():
                self.watcher.loaded(state.cells, region.key(at), size)
            words = [memory.read(state.cells, region.key(at), size, self.apply) for at in offsets]
        elif self.multiplier and (port := self._port(state, place, size)) is not None:
            left = dict(state.waits).get(self.multiplier.ports[port].register, 0)
            if left > self.multiplier.read_cycle(step.instruction):
                raise wrong(CONDUCT, "it reads the multiplier's result before it is ready")
            word: Word = self.multiplier.read(state.registers, port)
            return word
        else:
            origin = offsets.start + self.architecture.DATA_SPACE * (access.space == "data")
            data = self.listing.constant(origin, offsets.stop - 1 - offsets.start + size)
            if data is None:
                raise (wrong if isinstance(place.index, int) else unproved)(
                    CONDUCT, "it may read outside its arguments, its stack and its constants"
                )
            if (
                self.named_constant
                and len(offsets) == 1
                and (named := self.named_constant(origin, size)) is not None
            ):
                return named
            words = [int.from_bytes(data[at - offsets.start :][:size], "little") for at in offsets]
        if len(words) == 1:
            return words[0]
        taint = taint_of(place.index)
        for word in words:
            taint |= taint_of(word)
        numbers = [word for word in words if isinstance(word, int)]
        high = max(numbers) if len(numbers) == len(words) else (1 << 8 * size) - 1
        label = ("lookup", address, offsets, words) if self.keeps_history else None
        return fresh(high, taint, label)

    def _store(self, state: State, step: Step, access: Access, address: Word, value: Word) -> None:
        place, size = self._place(state, step, access, address, "writes"), access.size
        region = place.region
        if region is None:
            port = self._port(state, place, size)
            if port is None:
                raise (wrong if isinstance(place.index, int) else unproved)(
                    CONDUCT, "it may write outside its arguments and its stack"
                )
            return self._write_port(state, port, value)
        if not region.writable:
            raise wrong(CONDUCT, f"it writes to its input '{region.name}'")
        if region is not self.stack and taint_of(value) & UNSET:
            self.inspect(value, f"what it writes to '{region.name}'")
        for offset in place.offsets:
            key, word = region.key(offset), value
            if self.watcher:
                self.watcher.loaded(state.cells, key, size * (len(place.offsets) > 1))
                self.watcher.stored(key, size)
            if len(place.offsets) > 1:
                old = memory.read(state.cells, key, size, self.apply)
                word = fresh(
                    (1 << 8 * size) - 1, taint_of(old) | taint_of(value) | taint_of(place.index)
                )
            memory.write(state.cells, key, size, word)
            if self.stored is not None:
                self.stored.update(range(key, key + size))

    def _port(self, state: State, place: Place, size: int) -> int | None:
        base = self.listing.core.multiplier
        if base is None or self.multiplier is None or not isinstance(place.index, int):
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
        if port.starts and multiplier.control and self.known(registers[multiplier.control]) != 0:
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
            registers.update({at: self.evaluate(each, registers) for at, each in writes.items()})
            waits = dict(state.waits)
            state.waits = tuple(
                (number, max(delay, waits.get(number, 0)))
                for number, delay in product.delays.items()
            )

    def _lose_multiplier(self, state: State) -> None:
        """An interrupt handler may use it, or leave it as it is."""
        for number in self.multiplier.registers if self.multiplier else ():
            state.registers[number] = _lost(state.registers[number], self.architecture.WORD_BITS)


def _lost(word: Word, bits: int) -> Word:
    return fresh((1 << bits) - 1, UNSET | taint_of(word) & SECRET)


_POINTER = Function(lambda top: top, 0)


@cache
def _part(index: int, bits: int) -> Function:
    return Function(lambda pointer: pointer >> index * bits & (1 << bits) - 1, (1 << bits) - 1)
