"""Which register holds which value in a straight run of allocated code, and changes to that.

Instruction i reads at time 2i and writes at 2i + 1. What a register holds on entry and on exit is
pinned to it, so the run's effect on every register stays the same.
"""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from codegen.target.operands import Mem, Operand, Reg, Shifted
from codegen.target.record import Instruction

from .code import effects, numbers

_LONGEST_CHAIN = 48


@dataclass(eq=False, slots=True)
class Range:
    """The time for which a register holds a value, and the values that update it in place."""

    register: int
    start: int
    end: int
    pinned: bool = False


def _start(held: Range) -> int:
    return held.start


class Ranges:
    def __init__(self, run: Sequence[Instruction], general: Collection[int]) -> None:
        """A register outside `general`, or in an operand that takes fewer, stays as it is."""
        self._run = run
        self.held: dict[int, list[Range]] = {}
        """For each register of `general` that the run names, in order of time."""
        self.read: list[dict[int, Range]] = []
        self.written: list[dict[int, Range]] = []
        for index, instruction in enumerate(run):
            read, written = ({r: None for r in rs if r in general} for rs in effects(instruction))
            self.read.append({r: self._reading(r, 2 * index) for r in read})
            tied = _updated(instruction)
            self.written.append({r: self._writing(r, 2 * index + 1, r in tied) for r in written})
            if not _is_free(instruction, len(general)):
                for held in (*self.read[-1].values(), *self.written[-1].values()):
                    held.pinned = True
        for ranges in self.held.values():
            ranges[-1].end, ranges[-1].pinned = 2 * len(run), True

    def _reading(self, register: int, time: int) -> Range:
        held = self.held.setdefault(register, [Range(register, -1, time, pinned=True)])[-1]
        held.end = time
        return held

    def _writing(self, register: int, time: int, tied: bool) -> Range:
        ranges = self.held.setdefault(register, [])
        if not tied:
            ranges.append(Range(register, time, time))
        ranges[-1].end = time
        return ranges[-1]

    def free_since(self, register: int, time: int) -> int:
        """The earliest time from which the register is empty until just before `time`."""
        ranges = self.held[register]
        index = bisect_left(ranges, time, key=_start)
        return ranges[index - 1].end + 1 if index else -1

    def exchange(self, first: int, second: int, time: int, forward: bool) -> bool:
        """Swaps two registers' names from `time` on, or before it, until both are empty again.

        Neither may hold one value both at `time` and just before it. False if a pin forbids it.
        """
        sides = self.held[first], self.held[second]
        cuts = [bisect_left(side, time, key=_start) for side in sides]
        ends = self._chain(sides, cuts, time, forward)
        if ends is None:
            return False
        a, b = (slice(*sorted(pair)) for pair in zip(cuts, ends, strict=True))
        for register, moving in ((second, sides[0][a]), (first, sides[1][b])):
            for held in moving:
                held.register = register
        sides[0][a], sides[1][b] = sides[1][b], sides[0][a]
        return True

    @staticmethod
    def _chain(
        sides: Sequence[list[Range]], cuts: list[int], time: int, forward: bool
    ) -> list[int] | None:
        """How far on each side the ranges go that overlap, one after another, from `time`."""
        ends, reach = list(cuts), time if forward else time - 1
        for _ in range(_LONGEST_CHAIN):
            for number, side in enumerate(sides):
                index = ends[number] - (not forward)
                if 0 <= index < len(side) and (
                    side[index].start <= reach if forward else side[index].end >= reach
                ):
                    held = side[index]
                    break
            else:
                return ends
            if held.pinned:
                return None
            ends[number] += 1 if forward else -1
            reach = max(reach, held.end) if forward else min(reach, held.start)
        return None

    def start_earlier(self, held: Range, time: int) -> bool:
        """Renames until the value's register is empty from `time` on, and takes it from then."""
        start = held.start
        while (since := self.free_since(held.register, held.start)) > time:
            held.start = since
            mine = held.register
            others = sorted(
                (max(self.free_since(other, since), time), abs(other // 8 - mine // 8), other)
                for other in self.held
            )
            if not any(
                self.exchange(mine, other, since, forward)
                for free, _, other in others
                if free < since
                for forward in (True, False)
            ):
                held.start = start
                return False
        held.start = time
        return True

    def instruction(self, index: int) -> Instruction:
        """With its registers as they are now."""
        old = self._run[index]
        read, written = (
            {r: held.register for r, held in side[index].items() if held.register != r}
            for side in (self.read, self.written)
        )
        if not read and not written:
            return old
        operands = tuple(
            _renamed(operand, written if role.writes and isinstance(operand, Reg) else read)
            for role, operand in zip(old.record.roles, old.operands, strict=False)
        )
        return replace(old, operands=operands)


def _updated(instruction: Instruction) -> set[int]:
    """The registers that one operand both reads and writes."""
    found: set[int] = set()
    for role, operand in zip(instruction.record.roles, instruction.operands, strict=False):
        if isinstance(operand, Mem):
            found.update(numbers(operand.base) if operand.step else ())
        elif role.reads and role.writes:
            found.update(numbers(operand))
    return found


def _is_free(instruction: Instruction, general: int) -> bool:
    return not any(
        role.hidden or role.many or role.pair or role.early or 0 < len(role.registers) < general
        for role in instruction.record.roles
    )


def _renamed(operand: Operand, names: dict[int, int]) -> Operand:
    def register(old: Reg) -> Reg:
        return Reg(names.get(old.number, old.number))

    if isinstance(operand, Reg):
        return register(operand)
    if isinstance(operand, Shifted) and isinstance(operand.register, Reg):
        return replace(operand, register=register(operand.register))
    if isinstance(operand, Mem) and isinstance(operand.base, Reg):
        index = register(operand.index) if isinstance(operand.index, Reg) else None
        return replace(operand, base=register(operand.base), index=index)
    return operand
