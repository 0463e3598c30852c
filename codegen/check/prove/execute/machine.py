"""Runs one instruction on words that may be unknown, and checks its timing and conduct."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from math import gcd
from typing import Any

from codegen.check.prove.verdict import CONDUCT, TIMING, Failure, unproved, wrong

from . import memory
from .affine import MOST_TERMS, SECRET, UNSET, Affine, Known, has_product, spelled_out, taint_of
from .code import Code, Step
from .facts import Either, Fact, Facts
from .lift import Access, Formula, Function, Location
from .liveness import Liveness
from .memory import Cell, Lookup, Place, Region, Streamed, Update, Written, locate
from .solver import Solver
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
    facts: Facts = ()
    path: tuple[Word, ...] = ()
    """The conditions under which it is reached, where history is kept."""
    forks: frozenset[tuple[int, ...]] = frozenset()
    """The positions at which it parted from paths that it has not met again."""
    loops: frozenset[Any] = frozenset()
    """The loops of unknown length from whose heads it comes."""
    turned_at: int = 0
    """If it has just jumped back, where that loop ends."""
    jumped_at: int = -1
    """The clock when it last went by a branch, a call or a conditional instruction."""
    asked_at: int = -1
    """And when it last went by one that only the facts decided."""
    written: tuple[Written, ...] = ()
    """The stores to slices of unknown length, where history is kept."""
    marks: tuple[Data, ...] = ()
    """The words that it has declassified, where history is kept."""
    unpaired: tuple[Data, ...] = ()
    """Its calls that the source must make too before the two next meet."""
    shadow: Any = None
    """Where the source stands, if it runs in lockstep."""
    outside: dict[Any, Word] = field(default_factory=dict)
    """The source's numbers, while a join or a loop relates them to the machine's."""

    def copy(self) -> State:
        registers, cells = dict(self.registers), dict(self.cells)
        return replace(self, registers=registers, cells=cells, outside=dict(self.outside))


class Machine:
    """What stays the same along every path of one run."""

    def __init__(self, code: Code, stack: Region) -> None:
        self.code, self.policy, self.stack = code, code.policy, stack
        self.listing, self.architecture = code.listing, code.architecture
        self.site, self.time, self.depth = 0, 0, 0
        self.keeps_history = False
        """Whether all that a value came from is kept, for the proof of a result."""
        self.liveness: Liveness | None = None
        """If set, joins and loops do not follow a number that is dead, or that data decides."""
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
        self.solver = Solver(self.architecture.WORD_BITS)
        self.doubts: list[Failure] = []
        """Bounds that were not shown. A loop's next invariant may settle those of its last trip."""
        self.suspected: Facts = ()
        """What holds where the first of those, or the latest instruction, may fail."""
        self.compared: list[Known] = []
        """Conditions and bounds, from which invariants are guessed; with `notable` numbers."""
        self.notable: set[int] = set()
        self.has_branched_on_secret = False
        self.accesses: dict[tuple[str, Region], tuple[int, int]] = {}
        """When each region was first and last read or written, where history is kept."""
        self._results: dict[tuple[Function, tuple[Word, ...]], Word] = {}
        self._started = cache(code.trace)
        self.multiplier = self.architecture.multiplier(self.listing.core.features)

    def tidy(self) -> None:
        self.compared, self._results = [], {}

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
            result = function.run(*arguments)
            if isinstance(result, Affine) and _is_tangled(result):
                result = Data(function, arguments, taint, function.high, self.site, self.time)
            self._results[function, arguments] = result
        return result

    def evaluate(self, value: Formula, registers: dict[Location, Word]) -> Word:
        if value.function is None:
            return registers[value.inputs[0]] if value.inputs else value.constant
        return self.apply(value.function, tuple([registers[each] for each in value.inputs]))

    def allowed(self, allowance: str, what: str) -> None:
        """Something depends on a secret, which the policy must permit."""
        if allowance not in self.policy.allow and not self.keeps_history:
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
        top = state.top
        for index, access in enumerate(effects.loads):
            registers[f"@{index}"] = self._load(state, step, access)
        status = evaluate(effects.status, registers) if effects.status else None
        packed = status.function.packs if isinstance(status, Data) and status.function else ()
        for requirement, what in () if packed else effects.requires:
            if self.known(evaluate(requirement, registers)) != 1:
                raise unproved(CONDUCT, what)
        # The proof of a result takes all its inputs for secrets, so it is no judge of time.
        if not (effects.loads or self.keeps_history):
            self._check_time(state, step)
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
        if state.facts:
            self.settle(state, step)
        if step.moves_stack:
            self._move_stack(state, step)
        elif top is None and registers["I"] != 0 and state.unmasked_at != state.clock:
            raise wrong(CONDUCT, "an interrupt could see a half-written stack pointer")
        if state.waits:
            state.waits = tuple(
                (number, left - step.cycles) for number, left in state.waits if left > step.cycles
            )
        for access, address, value in stores:
            settled = self._settled(state, value) if state.facts else value
            self._store(state, step, access, address, settled)
        return condition, target

    def _check_time(self, state: State, step: Step) -> None:
        core = self.listing.core
        if core.timing.varies(core.core, step.instruction):
            for word in map(state.registers.__getitem__, step.effects.reads):
                is_allowed = taint_of(word) == SECRET and "variable-time" in self.policy.allow
                if is_allowed or taint_of(word) and taint_of(self.inspect(word, "its time")):
                    self.allowed("variable-time", "the time of this instruction")

    def settle(self, state: State, step: Step) -> None:
        for location, _ in step.writes:
            if isinstance(location, int):
                state.registers[location] = self._settled(state, state.registers[location])

    def _settled(self, state: State, word: Word) -> Word:
        """Few sums really wrap, and saying so at once keeps later questions small."""
        if not isinstance(word, Affine) or word.taint or word.is_address:
            return word
        self.inspections += 1
        return self.solver.settled(state.facts, word, self.architecture.POINTER_BITS)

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

    def _address(self, address: Word) -> Known:
        known = address if isinstance(address, Affine) else self.known(address)
        if taint_of(known):
            self.inspect(known, "an address")
            self.allowed("lookups", "an address")
        return known

    def _place(self, state: State, step: Step, access: Access, address: Word, verb: str) -> Place:
        known = self._address(address)
        place = locate(known, self.architecture.address_bits(step.instruction))
        region = place.region
        if region is not None and access.space != region.space:
            raise wrong(CONDUCT, f"'{region.name}' does not lie in the {access.space} space")
        if region is self.stack and state.top is None:
            raise wrong(CONDUCT, f"it {verb} the stack while its pointer is half written")
        if self.keeps_history and region is not None:
            self.note_access(verb, region)
        if place.alignment % access.alignment:
            self.inspections += 1
            if not self.solver.is_multiple(state.facts, known, access.alignment):
                self._doubt(
                    state, place, f"its address may not be a multiple of {access.alignment}"
                )
        return self.bounded(state, place, access.size, verb)

    def note_access(self, verb: str, region: Region) -> None:
        first, _ = self.accesses.get((verb, region), (self.time, 0))
        self.accesses[verb, region] = first, self.time

    def _doubt(self, state: State, place: Place, detail: str, *when: Fact) -> None:
        self.suspected = self.suspected if self.doubts else state.facts + when
        if isinstance(place.index, int) and not state.facts:
            raise wrong(CONDUCT, detail)
        self.doubts.append(unproved(CONDUCT, detail, self.site))
        if not state.loops:
            raise self.doubts[-1]

    def bounded(self, state: State, place: Place, size: int, verb: str) -> Place:
        """The place, shown to lie in its region, with no more offsets than the facts allow."""
        region, index, offsets = place.region, place.index, place.offsets
        half = 1 << (self.architecture.POINTER_BITS - 1)
        if region is not None and region.extent is not None:
            index = index if isinstance(index, Affine) else offsets.start
            room = region.extent - size - index
            self.inspections += 1
            self.compared += [index, room]
            # Modulo the size of memory, so that a count may run up to 0 from below.
            wrapped = region.extent - size - (index & (2 * half - 1))
            fits = all(self.solver.implies_well(state.facts, each) for each in (index, room))
            if not (fits or self.solver.implies(state.facts, wrapped)):
                detail = f"it is not shown that it {verb} within '{region.name}'"
                self._doubt(state, place, detail, -1 - wrapped)
            return Place(region, range(memory.SPACING // 2), place.alignment, index)
        low = (state.top or 0) if region is self.stack else 0
        high = region.size - size if region else self.listing.last_constant
        is_inside = region is None or low <= offsets.start and offsets.stop <= high + 1
        is_public = isinstance(index, Affine) and any(not each.taint for each in index.terms)
        if is_public and (state.facts or not is_inside):
            self.inspections += 1
            plain = spelled_out(index, 2 * half) if region else index
            if region:
                self.compared += [plain - low, high - plain]
            span, step = (
                self.solver.span(state.facts, plain, low, high),
                gcd(offsets.step, 2 * half),
            )
            if span is None:
                wrapped, step = ((index - low) & (2 * half - 1)) + low, gcd(step, 2 * half)
                span = self.solver.span(state.facts, wrapped, low, high)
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

    def _load(self, state: State, step: Step, access: Access) -> Word:
        address = self.evaluate(access.address, state.registers)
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
            if self.keeps_history:
                found.label, found.time = Streamed(region, address, size, state.written), self.time
            return found
        if region is not None:
            for at in offsets if self.watcher else ():
                self.watcher.loaded(state.cells, region.key(at), size)
            words = [memory.read(state.cells, region.key(at), size, self.apply) for at in offsets]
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
        if self.keeps_history:
            found.label, found.time = Lookup(address, region, offsets, words), self.time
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

    def _store(self, state: State, step: Step, access: Access, address: Word, value: Word) -> None:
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
            self.inspect(value, f"what it writes to '{region.name}'")
        if region.extent is not None:
            if (taint_of(value) | taint_of(place.index)) & SECRET and not region.taint:
                raise wrong(TIMING, f"a public part of '{region.name}' depends on a secret")
            state.written += (Written(region, address, size, value),) * self.keeps_history
            return
        for offset in place.offsets:
            key, word = region.key(offset), value
            if self.watcher:
                self.watcher.loaded(state.cells, key, size * (len(place.offsets) > 1))
                self.watcher.stored(key, size)
            if len(place.offsets) > 1:
                old = memory.read(state.cells, key, size, self.apply)
                taint = taint_of(old) & SECRET | taint_of(value) | taint_of(place.index)
                word = fresh((1 << 8 * size) - 1, taint)
                if self.keeps_history:
                    word.label = Update(address, region, place.offsets, offset, value, old)
                    word.time = self.time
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


def _is_tangled(value: Affine) -> bool:
    """Whether it has been through so much that it is data rather than an index."""
    if value.is_address:
        return False
    is_deep = any(each.depth > MOST_TERMS for each in value.terms)
    return is_deep or has_product(value) or len(value.terms) > 2 * MOST_TERMS


def _lost(word: Word, bits: int) -> Word:
    return fresh((1 << bits) - 1, UNSET | taint_of(word) & SECRET)


_POINTER = Function(lambda top: top, 0)


@cache
def _part(index: int, bits: int) -> Function:
    return Function(lambda pointer: pointer >> index * bits & (1 << bits) - 1, (1 << bits) - 1)
