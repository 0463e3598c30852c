"""Runs one instruction on words that may be unknown, and checks its timing and conduct."""

from __future__ import annotations

from functools import cache
from typing import Any

from codegen.check.prove.verdict import CONDUCT, TIMING, Failure, unproved, wrong

from . import memory
from .affine import MOST_TERMS, SECRET, UNSET, Affine, Known, has_product, taint_of
from .bus import Bus
from .code import Code, Step
from .facts import Facts
from .lift import Formula, Function, Location
from .memory import Region, locate
from .search.liveness import Liveness
from .solver import Solver
from .state import State
from .values import Data, Word, resolve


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
        self.solver = Solver(self.architecture.WORD_BITS)
        self.doubts: list[Failure] = []
        """Bounds that were not shown. A loop's next invariant may settle those of its last trip."""
        self.suspected: Facts = ()
        """What holds where the first of those, or the latest instruction, may fail."""
        self.compared: list[Known] = []
        """Conditions and bounds, from which invariants are guessed; with `notable` numbers."""
        self.notable: set[int] = set()
        self.has_branched_on_secret = False
        self._results: dict[tuple[Function, tuple[Word, ...]], Word] = {}
        self.bus = Bus(self)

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
            registers[f"@{index}"] = self.bus.load(state, step, access)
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
                self.bus.lose_multiplier(state)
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
            self.bus.store(state, step, access, address, settled)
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


def _is_tangled(value: Affine) -> bool:
    """Whether it has been through so much that it is data rather than an index."""
    if value.is_address:
        return False
    is_deep = any(each.depth > MOST_TERMS for each in value.terms)
    return is_deep or has_product(value) or len(value.terms) > 2 * MOST_TERMS


_POINTER = Function(lambda top: top, 0)


@cache
def _part(index: int, bits: int) -> Function:
    return Function(lambda pointer: pointer >> index * bits & (1 << bits) - 1, (1 << bits) - 1)
