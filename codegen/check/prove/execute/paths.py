"""Follows every path through a function, joining those that meet."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from codegen.check.prove.verdict import CONDUCT, TIMING, Failure, unproved, wrong

from .affine import SECRET, UNSET, Affine, bounds, taint_of, unknown
from .code import Step
from .expression import is_zero
from .lift import Function
from .machine import Machine, State
from .memory import read
from .summaries import Summaries
from .values import Data, Word, forget_history, fresh, resolve

MOST_STEPS = 200_000_000
MOST_PATHS = 64
PATIENCE = 600
"""How often a loop whose end is unknown may change known values before they are given up."""
HOUSEKEEPING = 1 << 18
NEARBY = 3
"""How far back the range of a declassified word is looked for."""
DONE = 1 << 40
_NOT = Function(is_zero, 1)
_BOTH = Function(lambda a, b: a & b, 1)
_EITHER = Function(lambda a, b: a ^ b, 1)
SELECT = {
    high: Function(lambda which, a, b, high=high: b ^ (a ^ b) & which * high, high)
    for high in (0xFF, 0xFFFF, 0xFFFFFFFF)
}


@dataclass
class Arm:
    """One way through a secret branch: when it is taken, and what happens in each cycle."""

    site: int
    condition: Word
    steps: tuple[tuple[Step, bool], ...] = ()


class Explorer:
    def __init__(self, machine: Machine, exit_address: Word) -> None:
        self.machine, self.exit_address = machine, exit_address
        self.waiting: list[State] = []
        self.forked = False
        """Whether a path depended on unknown data, other than by a balanced branch."""
        self.declassified: set[int] = set()
        self.on_call: Callable[[State, int], None] | None = None
        self.on_return: Callable[[State], None] | None = None
        self._next_sweep = HOUSEKEEPING
        self.summaries: Summaries | None = None
        self._visits: dict[tuple[int, ...], tuple[int, State]] = {}

    def position(self, state: State) -> tuple[int, ...]:
        """The path that is furthest behind runs next, and paths at one position are joined."""
        return (*(address - 1 for address in state.calls), state.pc)

    def run(self, state: State) -> State:
        """The state on return, which stands for every path."""
        self.waiting, machine = [state], self.machine
        try:
            while True:
                self.waiting.sort(key=self.position, reverse=True)
                if not self.waiting:
                    raise unproved(CONDUCT, "no path returns")
                state = self.waiting.pop()
                while self.waiting and self.position(self.waiting[-1]) == self.position(state):
                    state = self._met(state, self.waiting.pop())
                if state.arm and not any(other.arm for other in self.waiting):
                    state.arm = None
                if state.pc == DONE:
                    return state
                self._advance(state)
        except Failure as failure:
            failure.address = machine.site if failure.address is None else failure.address
            raise

    def _advance(self, state: State) -> None:
        """Runs until the path forks, returns or catches up with another."""
        machine, steps, registers = self.machine, self.machine.code.steps, state.registers
        apply, alone = machine.apply, not self.waiting
        limit = () if alone else self.position(self.waiting[-1])
        if self.summaries:
            self.summaries.abandon()
        while state.pc != DONE:
            machine.site = state.pc
            machine.time += 1
            step = steps.get(state.pc) or machine.code.step(state.pc)
            state.clock += 1
            if machine.time >= self._next_sweep:
                self._keep_house(state)
            if machine.watcher:
                machine.inspections += step.guard is not None
                machine.watcher.ran(step.effects.reads, step.effects.writes)
            if step.is_plain and not (state.arm or state.waits) and state.top is not None:
                registers.update(
                    [
                        (
                            location,
                            apply(value.function, tuple([registers[n] for n in value.inputs]))
                            if value.function
                            else registers[value.inputs[0]]
                            if value.inputs
                            else value.constant,
                        )
                        for location, value in step.writes
                    ]
                )
                state.pc = step.following
            elif not self._step(state, step):
                return
            if not alone and self.position(state) >= limit:
                break
        self.waiting.append(state)

    def _keep_house(self, state: State) -> None:
        self._next_sweep = self.machine.time + HOUSEKEEPING
        if self.machine.time > MOST_STEPS:
            raise unproved(CONDUCT, f"it has not returned after {MOST_STEPS} instructions")
        if not self.machine.keeps_history:
            for each in (state, *self.waiting):
                stored = (cell[0] for cell in each.cells.values())
                forget_history([*each.registers.values(), *stored])

    def _step(self, state: State, step: Step) -> bool:
        """False if the path has forked, and its parts are waiting."""
        machine = self.machine
        if step.guard is None:
            return self._transfer(state, step, *machine.execute(state, step))
        runs = machine.evaluate(step.guard, state.registers)
        parts = self._decide(state, runs, "whether this instruction runs")
        for part, taken in parts:
            stays = (
                self._transfer(part, step, *machine.execute(part, step))
                if taken
                else self._transfer(part, step, 0, None)
            )
            if stays and part is not state:
                self.waiting.append(part)
        return stays and part is state if parts else False

    def _transfer(self, state: State, step: Step, condition: Word, target: Word | None) -> bool:
        if condition == 0 and not state.arm:
            state.pc = step.following
            if step.following in self.machine.listing.declassified:
                self._declassify(state, False)
            return True
        parts = self._decide(state, condition, "a branch")
        for part, taken in parts:
            if part.arm:
                part.arm = replace(part.arm, steps=(*part.arm.steps, (step, taken)))
            part.pc = self._destination(part, step, target) if taken else step.following
            self._declassify(
                part,
                part.pc != step.following and step.instruction.record.control not in ("return", ""),
            )
            if part is not state:
                self.waiting.append(part)
        return bool(parts) and parts[0][0] is state

    def _declassify(self, state: State, jumped: bool) -> None:
        for number, also_jumped in self.machine.listing.declassified.get(state.pc, ()):
            if also_jumped or not jumped:
                self.declassified.add(state.pc)
                machine, value = self.machine, state.registers[number]
                if machine.watcher:
                    machine.watcher.ran([number], [number])
                if taint_of(value) & SECRET:
                    low, high = bounds(resolve(value, NEARBY))
                    word = (1 << machine.architecture.WORD_BITS) - 1
                    word = min(getattr(value, "high", word), word)
                    public = Data(
                        _SAME, (value,), taint_of(value) & UNSET, word, machine.site, machine.time
                    )
                    public.known = unknown(max(low, 0), min(high, word), public.taint)
                    state.registers[number] = public

    def _destination(self, state: State, step: Step, target: Word | None) -> int:
        machine = self.machine
        if target is None:
            return machine.code.step(step.following).following
        address = machine.known(target)
        if address is self.exit_address:
            state.calls = ()
            return DONE
        if not isinstance(address, int):
            raise unproved(CONDUCT, "it jumps to an address that is not known")
        if machine.code.step(address).instruction.condition:
            raise unproved(CONDUCT, "it jumps into a block of conditional instructions")
        if step.instruction.record.control == "call" and address != step.following:
            state.calls += (step.following,)
            if len(state.calls) > MOST_PATHS:
                raise unproved(CONDUCT, "its calls nest too deeply")
            if self.on_call:
                self.on_call(state, address)
            if self.summaries and not state.arm and self.summaries.replays(state, address):
                state.calls = state.calls[:-1]
                return step.following
        elif state.calls and address == state.calls[-1]:
            state.calls = state.calls[:-1]
            if self.summaries:
                self.summaries.returned(state)
            if self.on_return:
                self.on_return(state)
        return address

    def _decide(self, state: State, condition: Word, what: str) -> list[tuple[State, bool]]:
        """The ways on. If there is only one, it keeps the state itself."""
        machine = self.machine
        known = machine.inspect(condition, what)
        if isinstance(known, int):
            return [(state, bool(known))]
        machine.inspections += 1
        is_secret, allow = taint_of(known) & SECRET, machine.policy.allow
        if is_secret and "variable-time" not in allow:
            machine.allowed("branches", what)
            parts = [(state.copy(), True), (state.copy(), False)]
            for part, taken in parts:
                holds = condition if taken else machine.apply(_NOT, (condition,))
                part.arm = (
                    Arm(machine.site, holds)
                    if not state.arm
                    else replace(
                        state.arm, condition=machine.apply(_BOTH, (state.arm.condition, holds))
                    )
                )
            if state.arm and len(state.arm.steps) > PATIENCE * 10:
                raise unproved(TIMING, "the arms of a secret branch do not meet", state.arm.site)
        else:
            if is_secret:
                machine.allowed("variable-time", what)
            if state.arm:
                raise unproved(TIMING, "a secret branch holds another that public data decides")
            self.forked = True
            widened = self._widened(state, condition)
            if widened is None:
                return []
            parts = [(widened.copy(), True), (widened.copy(), False)]
        if len(self.waiting) > MOST_PATHS:
            raise unproved(CONDUCT, "too many paths stay apart")
        return parts

    def _widened(self, state: State, condition: Word) -> State | None:
        """At a branch on unknown data: a state to go on with, or None if one covered it before."""
        key = (*state.calls, state.pc)
        count, before = self._visits.get(key, (0, None))
        if (
            before is not None
            and before.top == state.top
            and (count > PATIENCE or _knowns(before) == _knowns(state))
        ):
            covered = True

            def widen(old: Word, new: Word, high: int) -> Word:
                nonlocal covered
                taint = taint_of(old) | taint_of(new)
                if isinstance(old, Data) and old.label == key and old.taint == taint:
                    return old
                covered = False
                return fresh(high, taint, key)

            state = self._joined(before, state, widen)
            if covered:
                return None
        self._visits[key] = (count + 1, state.copy())
        return state

    def _met(self, first: State, second: State) -> State:
        machine = self.machine
        if first.top != second.top:
            raise unproved(CONDUCT, "paths meet with different stack pointers", first.pc)
        if bool(first.arm) != bool(second.arm):
            raise unproved(TIMING, "a secret branch meets another path before its arms meet")
        if not first.arm:
            extra = SECRET * ("variable-time" in machine.used)
            return self._joined(first, second, lambda a, b, high: _hull(a, b, high, extra))
        patterns = [self._pattern(each.arm) for each in (first, second)]
        if patterns[0] != patterns[1]:
            sizes = " and ".join(str(len(pattern)) for pattern in patterns)
            failure = wrong(
                TIMING,
                f"the arms of this secret branch take {sizes} cycles"
                if len(patterns[0]) != len(patterns[1])
                else "the arms of this secret branch run different instructions",
            )
            failure.address = first.arm.site
            raise failure
        machine.time += 1
        state = self._joined(
            first,
            second,
            lambda a, b, high: machine.apply(SELECT[max(high, 0xFF)], (first.arm.condition, a, b)),
        )
        state.arm = replace(
            first.arm, condition=machine.apply(_EITHER, (first.arm.condition, second.arm.condition))
        )
        return state

    def _pattern(self, arm: Arm) -> list[str]:
        """What the core does in each cycle. Jumps and padding all count as one kind."""
        core, pattern = self.machine.listing.core, []
        for step, taken in arm.steps:
            record = step.instruction.record
            cycles = core.timing.cycles(core.core, [step.instruction], step.address, taken)
            if taken and record.control == "skip":
                cycles += self.machine.code.step(step.following).instruction.size // 2 - 1
            if step.effects.loads or step.effects.stores:
                self.machine.allowed("lookups", "whether this memory is accessed")
            is_idle = record.control or not (step.effects.writes or step.effects.stores)
            pattern += ["" if is_idle else record.name] * cycles
        return pattern

    def _joined(self, first: State, second: State, join: Callable[[Any, Any, int], Word]) -> State:
        machine, state = self.machine, first.copy()
        word = (1 << machine.architecture.WORD_BITS) - 1
        for location in machine.architecture.LOCATIONS:
            a, b = first.registers[location], second.registers[location]
            if a is not b and a != b:
                state.registers[location] = join(a, b, word if isinstance(location, int) else 1)
        done: set[int] = set()
        for key in sorted(key for key, _ in first.cells.items() ^ second.cells.items()):
            if key not in done:
                cell = first.cells.get(key)
                size = (
                    cell[2]
                    if cell
                    and not cell[1]
                    and all(
                        first.cells.get(key + at) == (cell[0], at, cell[2]) for at in range(cell[2])
                    )
                    else 1
                )
                a, b = (read(each.cells, key, size, machine.apply) for each in (first, second))
                joined = join(a, b, (1 << 8 * size) - 1)
                state.cells.update({key + at: (joined, at, size) for at in range(size)})
                done.update(range(key, key + size))
        state.masked_at = state.clock - min(each.clock - each.masked_at for each in (first, second))
        state.waits = tuple(dict(sorted([*first.waits, *second.waits])).items())
        return state


_SAME = Function(lambda value: value, 0xFFFFFFFF)


def _knowns(state: State) -> list[object]:
    words = [*state.registers.items(), *((key, cell[0]) for key, cell in state.cells.items())]
    return [pair for pair in words if not isinstance(pair[1], Data) and str(pair[0])[0] != "@"]


def _hull(first: Word, second: Word, high: int, extra: int) -> Word:
    """A value that may be either."""
    taint = taint_of(first) | taint_of(second) | extra
    if taint & (SECRET | UNSET):
        return fresh(high, taint)
    a, b = resolve(first), resolve(second)
    joined, gap = fresh(high, taint), a - b
    if isinstance(gap, int) and (isinstance(a, Affine) or gap):
        joined.known = b + unknown(0, 1) * gap
    else:
        joined.known = unknown(
            max(min(bounds(a)[0], bounds(b)[0]), 0), min(max(bounds(a)[1], bounds(b)[1]), high)
        )
    return joined
