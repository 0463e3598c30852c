"""Follows every path through a function, joining those that meet."""

from __future__ import annotations

import gc
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from codegen.check.prove.verdict import CONDUCT, TIMING, Failure, unproved, wrong

from .affine import SECRET, UNSET, Known, bounds, taint_of, unknown
from .code import Step
from .facts import Facts
from .firmware import call_firmware
from .invariant import Invariant
from .joins import BOTH, EITHER, NOT, combined, joined, selected
from .lift import Function
from .machine import Machine
from .search.loops import Loop
from .state import State
from .summaries import Summaries
from .values import Data, Word, bulk, forget_history, range_of, resolve

MOST_STEPS = 200_000_000
MOST_PATHS = 300
MOST_CALLS = 64
LONGEST_ARM = 6000
LONGEST_PATH = 70
MOST_FORKS = 20_000
MOST_FORKING_TRIPS, MOST_ASKING_TRIPS = 7, 10
HOUSEKEEPING = 1 << 18
NEARBY = 3
"""How far back the range of a declassified word is looked for."""
DONE = 1 << 40


@dataclass
class Arm:
    """One way through a secret branch: when it is taken, and what happens in each cycle."""

    site: int
    condition: Word
    steps: tuple[tuple[Step, bool], ...] = ()


@dataclass
class _Trips:
    forked: int
    """The explorer's count after the last of them, and the machine's `time`."""
    time: int = -1
    forking: int = 0
    asking: int = 0
    """How many have forked, and how many have gone round because the facts say so."""


class Explorer:
    def __init__(self, machine: Machine, exit_address: Word) -> None:
        self.machine, self.exit_address = machine, exit_address
        self.waiting: list[State] = []
        self.forked = 0
        """How often a path depended on unknown data, other than by a balanced branch."""
        self.declassified: set[int] = set()
        """The marks that met a secret. One on public data reveals nothing."""
        self.has_marked = False
        self.taken: dict[tuple[int, bool], Facts] = {}
        """Each way that a branch has gone, with what held the first time."""
        self.keeps_only_ranges = False
        """Of marked data. That is far quicker, and serves unless a branch on it bounds it."""
        self.made_public: list[Data] = []
        self.on_call: Callable[[State, int], None] | None = None
        self.on_return: Callable[[State], None] | None = None
        self._next_sweep = HOUSEKEEPING
        self.summaries: Summaries | None = None
        self._loops: dict[tuple[int, ...], Loop] = {}
        self.unrolls = machine.keeps_history
        """Whether every loop is followed to its end, and none gets an invariant."""
        self.folds = False
        """Whether a loop of known length gets one too, if its trips are costly."""
        self._trips: dict[tuple[int, ...], _Trips] = {}
        """For each loop in progress, by its end."""

    def position(self, state: State) -> tuple[int, ...]:
        """The path that is furthest behind runs next, and paths at one position are joined.

        One that has jumped back waits at the loop's end, for the others that may.
        """
        return (*(address - 1 for address in state.calls), state.turned_at or state.pc)

    def run(self, state: State) -> State:
        """The state on return, which stands for every path."""
        self.waiting, machine = [state], self.machine
        machine.site = state.pc
        self._declassify(state, False)
        try:
            while True:
                self.waiting.sort(key=self.position, reverse=True)
                if not self.waiting:
                    raise [*machine.doubts, unproved(CONDUCT, "no path returns")][0]
                state = self._gathered(self.waiting.pop())
                if returned := self._turn(state):
                    return returned
        except Failure as failure:
            machine.suspected = machine.suspected if machine.doubts else state.facts
            failure.address = machine.site if failure.address is None else failure.address
            raise

    def _turn(self, state: State) -> State | None:
        """Runs the hindmost path for a while. Gives the state on return, once all have."""
        if state.arm and not any(other.arm for other in self.waiting):
            state.arm = None
        if state.pc == DONE and self.machine.doubts:
            raise self.machine.doubts[0]
        if state.pc == DONE:
            return state
        if going := self._at_head(state) if state.turned_at else state:
            self._advance(going)
        return None

    def _gathered(self, state: State) -> State:
        while self.waiting and self._is_level(self.waiting[-1], state):
            state = self._met(state, self.waiting.pop())
        return state

    def _new_loop(self, state: State, end: tuple[int, ...]) -> Loop:
        return Loop(Invariant(self.machine, state), end)

    def _is_level(self, first: State, second: State) -> bool:
        return first.pc == second.pc and self.position(first) == self.position(second)

    def _is_open_loop(self, state: State) -> bool:
        """After a jump back: whether a path has left this loop on unknown data."""
        if self.folds and (self.forked or state.facts) and self._is_costly(state):
            return True
        if self.unrolls or not (self.waiting or state.loops):
            return False
        end = Explorer.position(self, state)
        start = (*end[:-1], state.pc)
        state.loops -= {loop for loop in self._loops.values() if loop.end < end}
        has_left = any(start <= at < end for each in self.waiting for at in each.forks)
        return has_left or self._loops.get(start) in state.loops

    def _is_costly(self, state: State) -> bool:
        """Whether it is too costly to unroll, though no path has left it."""
        end = Explorer.position(self, state)
        self._trips = {each: trips for each, trips in self._trips.items() if each >= end}
        trips = self._trips.setdefault(end, _Trips(self.forked))
        if trips.time != self.machine.time:
            trips.forking += trips.forked < self.forked
            trips.asking += state.asked_at == state.clock
            trips.time, trips.forked = self.machine.time, self.forked
        return trips.asking >= MOST_ASKING_TRIPS or self._forks_too_often(state, trips.forking)

    def _forks_too_often(self, state: State, trips: int) -> bool:
        return trips >= MOST_FORKING_TRIPS

    def _at_head(self, state: State) -> State | None:
        """A loop is unrolled, unless a path has left it on unknown data."""
        *calls, end = Explorer.position(self, state)
        is_open, start = self._is_open_loop(state), (*calls, state.pc)
        state.turned_at = 0
        loop = self._loops.get(start)
        if loop is not None and loop in state.loops:
            going = loop.widened(state)
            if going is None:
                if not loop.invariant.is_kept(state):
                    raise unproved(CONDUCT, "the invariant of this loop fails its check", state.pc)
                self._trips.pop((*calls, end), None)
                for each in self.waiting:
                    each.loops -= {loop}
                    each.forks = frozenset(
                        at for at in each.forks if not start <= at < (*calls, end)
                    )
            else:
                self._drop_paths_from(loop)
            return going
        if is_open:
            loop = self._new_loop(state, (*calls, end))
            loop.entry.loops |= {loop}
            self._loops[start], state = loop, loop.entry.copy()
        return state

    def _drop_paths_from(self, loop: Loop) -> None:
        """Its next state covers the first, so the paths that left since then will come again."""
        self.waiting = [each for each in self.waiting if loop not in each.loops]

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
                if state.facts:
                    machine.settle(state, step)
                state.pc = step.following
            elif not self._step(state, step):
                return
            if not alone and self.position(state) >= limit:
                break
            if state.turned_at:
                if self._is_open_loop(state):
                    break
                state.turned_at = 0
        self.waiting.append(state)

    def tidy(self) -> None:
        """After a run that is kept for its paths: drops what only served to find them."""
        self._loops, self.summaries, self.machine.watcher = {}, None, None
        self.machine.tidy()
        if self.machine.time > HOUSEKEEPING:
            gc.collect()

    def _keep_house(self, state: State) -> None:
        self._next_sweep = self.machine.time + HOUSEKEEPING
        if self.machine.time > MOST_STEPS:
            raise unproved(CONDUCT, f"it has not returned after {MOST_STEPS} instructions")
        if not self.machine.keeps_history:
            for each in (state, *self.waiting):
                stored = (cell[0] for cell in each.cells.values())
                forget_history([*each.registers.values(), *stored])
            gc.collect(0)  # a sum and its floors refer to each other

    def _step(self, state: State, step: Step) -> bool:
        """False if the path has forked, and its parts are waiting."""
        machine = self.machine
        if step.guard or step.effects.condition:
            state.jumped_at = state.clock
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
            if step.effects.condition:
                self.taken.setdefault((step.address, False), state.facts)
            state.pc = step.following
            if step.following in self.machine.listing.declassified:
                self._declassify(state, False)
            return True
        parts = self._decide(state, condition, "a branch")
        for part, taken in parts:
            self.taken.setdefault((step.address, taken), part.facts)
            if part.arm:
                part.arm = replace(part.arm, steps=(*part.arm.steps, (step, taken)))
            part.pc = self._destination(part, step, target) if taken else step.following
            if taken and not part.arm:
                part.turned_at = self.machine.code.loop_end(step, part.pc)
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
                machine, value = self.machine, state.registers[number]
                if machine.watcher:
                    machine.watcher.ran([number], [number])
                is_secret = taint_of(value) & SECRET
                if is_secret or (self.keeps_only_ranges and isinstance(value, Data)):
                    self.has_marked = True
                    word = (1 << machine.architecture.WORD_BITS) - 1
                    word = min(getattr(value, "high", word), word)
                    low, high = (
                        bounds(resolve(value, NEARBY)) if is_secret else range_of(value, 2 * NEARBY)
                    )
                    public = Data(
                        _SAME, (value,), taint_of(value) & UNSET, word, machine.site, machine.time
                    )
                    made = bulk if self.keeps_only_ranges else unknown
                    public.known = made(max(low, 0), min(high, word), public.taint)
                    state.registers[number] = public
                if is_secret:
                    self.declassified.add(state.pc)
                    self.made_public += [public] if machine.keeps_history else []
                    state.marks += (public,) * machine.keeps_history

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
        if address in machine.code.externals and step.instruction.record.control == "call":
            call_firmware(machine, state, machine.code.externals[address])
            return step.following
        if machine.code.step(address).instruction.condition:
            raise unproved(CONDUCT, "it jumps into a block of conditional instructions")
        if step.instruction.record.control == "call" and address != step.following:
            state.calls += (step.following,)
            if len(state.calls) > MOST_CALLS:
                raise unproved(CONDUCT, "its calls nest too deeply")
            if self.on_call:
                self.on_call(state, address)
            called_at = machine.time
            if self.summaries and not state.arm and self.summaries.replays(state, address):
                self._next_sweep += machine.time - called_at  # a replay leaves no history
                state.calls = state.calls[:-1]
                if self.on_return:
                    self.on_return(state)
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
                holds = condition if taken else machine.apply(NOT, (condition,))
                part.arm = (
                    Arm(machine.site, holds)
                    if not state.arm
                    else replace(
                        state.arm, condition=machine.apply(BOTH, (state.arm.condition, holds))
                    )
                )
            if state.arm and len(state.arm.steps) > LONGEST_ARM:
                raise unproved(TIMING, "the arms of a secret branch do not meet", state.arm.site)
        else:
            if is_secret:
                machine.allowed("variable-time", what)
            if state.arm:
                raise unproved(TIMING, "a secret branch holds another that public data decides")
            machine.has_branched_on_secret |= bool(is_secret)
            parts = self._forks(state, condition, known)
        if len(self.waiting) > MOST_PATHS or self.forked > MOST_FORKS:
            raise unproved(CONDUCT, "too many paths stay apart")
        return parts

    def _forks(self, state: State, condition: Word, known: Known) -> list[tuple[State, bool]]:
        machine = self.machine
        machine.compared.append(known)
        is_quick = self.keeps_only_ranges or machine.keeps_history
        is_open = is_quick and machine.solver.is_fresh_data(state.facts, known)
        ways = [
            (taken, fact)
            for taken, fact in ((True, known - 1), (False, known * -1))
            if taint_of(known) or is_open or machine.solver.example(state.facts, fact) is not None
        ]
        if len(ways) < 2:
            state.asked_at = state.clock
            return [(state, taken) for taken, _ in ways]
        self.forked += 1
        if self.unrolls and len(state.path) > LONGEST_PATH:
            raise unproved(CONDUCT, "it loops for as long as data says")
        parts = []
        for taken, fact in ways:
            part = state.copy()
            part.facts += (fact,)
            part.forks = frozenset([self.position(state)])
            if machine.keeps_history:
                part.path += (condition if taken else machine.apply(NOT, (condition,)),)
            parts.append((part, taken))
        return parts

    def _met(self, first: State, second: State) -> State:
        machine = self.machine
        if first.top != second.top:
            raise unproved(CONDUCT, "paths meet with different stack pointers", first.pc)
        if bool(first.arm) != bool(second.arm):
            raise unproved(TIMING, "a secret branch meets another path before its arms meet")
        if not first.arm:
            return joined(machine, first, second, self.waiting)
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
        state = combined(machine, first, second, partial(selected, machine, first.arm.condition))
        state.arm = replace(
            first.arm, condition=machine.apply(EITHER, (first.arm.condition, second.arm.condition))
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


_SAME = Function(lambda value: value, 0xFFFFFFFF)
