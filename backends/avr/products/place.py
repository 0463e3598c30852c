"""Gives registers to straight-line arithmetic that needs every one of them.

The general allocator keeps pointers apart from data and sees one instruction at a time. Here Z
also holds data, a sum lands in whichever operand leaves a whole pair free for the next `movw`, and
each trial learns from the last which bytes will be evicted anyway, and so need no copy.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import cast

from .frame import Line, cycles_of, without_dead_spills, written
from .graph import COMMUTATIVE, ZERO, Byte, Step
from .lending import lend_if_it_pays
from .lives import Hindsight, Lives
from .registers import LATE, UNLIKE, Registers, Resources

_ALONE = 1000
"""The price of keeping a register whose partner is free, or about to be."""
WITH_CARRY = {"add": "adc", "sub": "sbc", "lsr": "ror"}
IMMEDIATE = {"add": "subi", "sub": "subi", "sbc": "sbci", "and": "andi"}
DOUBLING = {"add": "lsl", "adc": "rol"}


def place(
    orders: Sequence[Sequence[Step]], resources: Resources, width: int, seed: int
) -> list[Line]:
    """Tries each order twice, and the best of those again with a beam of `width` placements."""
    pointers = [(Byte(), Byte()) for _ in resources.arguments]

    def trial(steps: Sequence[Step], hindsight: Hindsight | None, width: int) -> _Trial:
        registers = Registers(resources, pointers, Lives(steps, pointers, hindsight))
        states = _search(steps, registers, width, Random(seed))
        lines = [line for state in states for line in state.lines]
        if states[-1].where.get(ZERO) != 1 and any(1 in written(line) for line in lines):
            lines.append(("clr", 1))
        lines = without_dead_spills(lines)
        learnt = Hindsight(
            {dropped for state in states for dropped in state.learnt.dropped},
            [access for state in states for access in state.learnt.accesses],
        )
        return _Trial(steps, lines, cycles_of(lines, resources.costly), learnt)

    trials = []
    for steps in orders:
        trials.append(first := trial(steps, None, 0))
        trials.append(trial(steps, first.learnt, 0))
    best = min(trials, key=lambda placed: placed.cycles)
    return min(best, trial(best.steps, best.learnt, width), key=lambda placed: placed.cycles).lines


@dataclass(frozen=True)
class _Trial:
    steps: Sequence[Step]
    lines: list[Line]
    cycles: int
    learnt: Hindsight


@dataclass(frozen=True)
class _Path:
    """The registers after a block, with that block's lines, and how they came about."""

    registers: Registers
    cycles: int
    before: "_Path | None"


def _search(steps: Sequence[Step], start: Registers, width: int, noise: Random) -> list[Registers]:
    def advanced(path: _Path, varied: bool) -> _Path:
        fork = path.registers.fork(noise if varied else None)
        _Placer(steps, fork).run_block()
        cycles = cycles_of(fork.lines, frozenset(path.registers.unsaved), framed=True)
        return _Path(fork, path.cycles + cycles, path)

    if not width:
        while start.now < len(steps):
            _Placer(steps, start).run_block()
        return [start]
    beam = [_Path(start, 0, None)]
    while beam[0].registers.now < len(steps):
        paths = [advanced(path, varied=False) for path in beam]
        first = paths[0].registers
        if not first.lent_until and not any(path.registers.tidying_moves for path in paths):
            beam = [min(paths, key=lambda path: path.cycles)]
            continue
        paths += [advanced(beam[index % len(beam)], varied=True) for index in range(width)]
        distinct: dict[object, _Path] = {}
        for path in sorted(paths, key=lambda path: (path.cycles, path.registers.disorder())):
            distinct.setdefault(path.registers.pairing(), path)
        beam = list(distinct.values())[:width]
    states, last = [], cast(_Path | None, min(beam, key=lambda path: path.cycles))
    while last:
        states.append(last.registers)
        last = last.before
    return states[::-1]


class _Placer:
    def __init__(self, steps: Sequence[Step], registers: Registers) -> None:
        self.steps, self.registers, self.lives = steps, registers, registers.lives

    def run_block(self) -> None:
        registers, start = self.registers, self.registers.now
        for index in range(start, len(self.steps)):
            step, registers.now = self.steps[index], index
            if step.opens and index > start:
                return
            registers.tidy()
            if index == registers.lent_until > 0:
                registers.reclaim_frame_pointer()
            if step.opens and step.name == "mul" and not registers.lent_until:
                lend_if_it_pays(self.steps, registers)
            if step.note and (index == 0 or step.note != self.steps[index - 1].note):
                registers.emit("note", step.note)
            if step.opens:
                self._preload(index)
            self._step(step)
            registers.pinned.clear()
            for byte in (*step.operands, *step.results):
                self._finish_with(byte)
        registers.now = len(self.steps)

    def _ends_here(self, byte: Byte) -> bool:
        now = self.registers.now
        return not self.lives.used_after(byte, now) or (
            (now, byte) in self.lives.dropped and self.registers.may_evict(byte)
        )

    def _finish_with(self, byte: Byte) -> None:
        registers = self.registers
        if byte in registers.where:
            registers.last_use[byte] = registers.now
            if not self.lives.used_after(byte, registers.now):
                registers.release(byte)
            elif (registers.now, byte) in self.lives.dropped:
                registers.evict_soon(byte)

    def _preload(self, start: int) -> None:
        """Where a chain takes both operands from memory, one side comes first, in one go."""
        registers = self.registers
        for index in range(start, registers.lent_until or len(self.steps)):
            step = self.steps[index]
            if (index > start and step.opens) or step.name == "mul":
                break
            absent = [
                byte
                for byte in dict.fromkeys(step.operands)
                if byte not in registers.where
                and (
                    byte.place is not None or byte in registers.spilled or byte in registers.stored
                )
            ]
            if len(absent) == 2:
                aimed = [
                    byte
                    for byte in absent
                    if byte.place
                    and registers.aim
                    and byte.place.parameter == registers.aim.parameter
                ]
                registers.fetch(aimed[0] if aimed and step.name in COMMUTATIVE else absent[0])
                registers.pinned.clear()

    def _step(self, step: Step) -> None:
        registers = self.registers
        if step.name == "mul":
            self._multiply(step)
        elif step.place is not None:
            (byte,) = step.operands
            registers.fetch(byte)
            offset = registers.reach(step.place)
            registers.emit("store", registers.where[byte], offset)
            registers.stored[byte] = step.place
        elif step.name == "mask":
            register = registers.take(registers.release_of(step.results[0]))
            registers.emit("borrowmask", register)
            registers.hold(step.results[0], register)
        elif step.name == "restore":
            self._restore(step.operands[0])
        else:
            self._update(step)

    def _multiply(self, step: Step) -> None:
        registers = self.registers
        registers.pinned.update(step.operands)
        for byte in step.operands:
            registers.fetch(byte)
        if any(
            byte is not None and self.lives.used_after(byte, registers.now)
            for byte in registers.holder[:2]
        ):
            registers.vacate(0)
        registers.emit("mul", *(registers.where[byte] for byte in step.operands))
        for register in (0, 1):
            if (old := registers.holder[register]) is not None:
                registers.release(old)
        for byte in step.operands:
            self._finish_with(byte)
        for register, byte in enumerate(step.results):
            registers.hold(byte, register)

    def _restore(self, byte: Byte) -> None:
        registers = self.registers
        if byte.constant is not None:
            registers.emit("sec")
        elif self._ends_here(byte):
            registers.fetch(byte)
            registers.emit("lsr", self._consume(byte))
        else:
            registers.pinned.update((byte, ZERO))
            registers.fetch(byte)
            registers.fetch(ZERO)
            registers.emit("cp", registers.where[ZERO], registers.where[byte])

    def _consume(self, byte: Byte) -> int:
        """Frees the register of a byte at its last use there."""
        registers = self.registers
        register = registers.where[byte]
        if self.lives.used_after(byte, registers.now):
            registers.last_use[byte] = registers.now
            registers.evict(byte)
        registers.release(byte)
        return register

    def _update(self, step: Step) -> None:
        registers, (result,) = self.registers, step.results
        name = WITH_CARRY[step.name] if step.carry_in else step.name
        operands = list(step.operands)
        if name in DOUBLING and operands[0] is operands[1]:
            name, operands = DOUBLING[name], operands[:1]
        registers.pinned.update(operands)
        for byte in operands:
            if byte.constant is None:
                registers.fetch(byte)
        if step.name in COMMUTATIVE:
            operands.sort(key=self._reluctance)
        target, *others = operands
        immediate = others[0].constant if name in ("sub", "sbc", "and") else None
        in_place = target in registers.where and self._ends_here(target)
        if name == "add" and step.carry_out is None and others[0].constant:
            immediate = -others[0].constant & 255
        if immediate is not None and in_place and registers.where[target] >= 16:
            name, others = IMMEDIATE[name], []
        elif name == "and" and immediate is not None and others[0] not in registers.where:
            target, others, in_place, immediate = others[0], [target], False, None
        else:
            immediate = None
        for byte in others:
            registers.fetch(byte)
        register = self._consume(target) if in_place else self._copy(target, result)
        if name != "copy":
            sources = [registers.where.get(byte, register) for byte in others]
            registers.emit(name, register, *sources, *([] if immediate is None else [immediate]))
        for byte in others:
            self._finish_with(byte)
        registers.hold(result, register)

    def _copy(self, byte: Byte, result: Byte) -> int:
        registers = self.registers
        until = registers.release_of(result)
        if byte.constant and byte not in registers.where:
            register = registers.take_upper(until)
            registers.emit("ldi", register, byte.constant)
        else:
            register = registers.take(until)
            registers.emit(
                *(("clr", register) if byte is ZERO else ("mov", register, registers.where[byte]))
            )
        return register

    def _reluctance(self, byte: Byte) -> tuple[int, float]:
        """Of two operands that both end, the sum goes where it leaves the most room for pairs."""
        registers = self.registers
        if byte not in registers.where or not self._ends_here(byte):
            # A copy is needed. Zero is best made in the result's register, unless one holds it.
            return (
                3 if byte.constant is None else 4 if byte.constant or byte in registers.where else 2
            ), 0
        register = registers.where[byte]
        result = self.steps[registers.now].results[0]
        until = registers.release_of(result)
        late = until >= registers.deadline(register)
        if register < 2:
            return int(late or result in self.lives.upper), 0
        if result in self.lives.upper and register >= 16 and not late:
            return 0, -1
        if registers.holder[register ^ 1] is None:
            return 0, _ALONE + 1
        if registers.free_at[register ^ 1] <= registers.now + 1:
            return 0, _ALONE
        unlike = min(abs(registers.free_at[register ^ 1] - until), UNLIKE)
        return 0, unlike + LATE * late + registers.jitter()
