"""Replays a call that was followed before, so that a whole protocol takes seconds.

If a call asked nothing about its unknown data, then another that finds the same known values, and
unknown data of the same kinds, takes the same path and passes the same checks. What it leaves is
unknown data of the same kinds again, with no history.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .lift import Location
from .machine import Machine
from .memory import Cell
from .state import State
from .values import Data, Word, fresh

LEAST_STEPS = 100
MOST_KEPT = 64
"""For one call site. More would be slow to look through."""


def _kind(word: Word) -> Any:
    return (word.taint, word.high) if isinstance(word, Data) else word


def _cell_kind(cell: Cell | None) -> Any:
    return cell and (_kind(cell[0]), cell[1], cell[2])


@dataclass
class _Summary:
    before: dict[Location, Word]
    start: int
    inspections: int
    reads: dict[Location, Any] = field(default_factory=dict)
    writes: set[Location] = field(default_factory=set)
    loads: dict[int, Any] = field(default_factory=dict)
    stores: set[int] = field(default_factory=set)
    registers: dict[Location, Word] = field(default_factory=dict)
    cells: dict[int, Cell | None] = field(default_factory=dict)
    steps: int = 0
    top: int = 0

    def use(self, reads: Any, writes: Any) -> None:
        for location in reads:
            if location not in self.writes and location in self.before:
                self.reads[location] = _kind(self.before[location])
        self.writes.update(writes)


class Summaries:
    def __init__(self, machine: Machine) -> None:
        self.machine, architecture = machine, machine.architecture
        self.were_used = False
        self._open: list[tuple[tuple[int, ...], _Summary]] = []
        self._kept: dict[tuple[int, ...], list[_Summary]] = {}
        ports = machine.bus.multiplier.registers if machine.bus.multiplier else ()
        self._always = ["I", *architecture.STACK_POINTER, *ports]

    @property
    def since(self) -> int:
        return self._open[-1][1].start

    def abandon(self) -> None:
        self._open.clear()
        self.machine.watcher = None

    def ran(self, reads: Any, writes: Any) -> None:
        self._open[-1][1].use(reads, writes)

    def loaded(self, cells: dict[int, Cell], key: int, size: int) -> None:
        summary = self._open[-1][1]
        for each in range(key, key + size):
            if each not in summary.stores and each not in summary.loads:
                summary.loads[each] = _cell_kind(cells.get(each))

    def stored(self, key: int, size: int) -> None:
        self._open[-1][1].stores.update(range(key, key + size))

    def replays(self, state: State, callee: int) -> bool:
        """At a call: either does all that it would, or starts to record it."""
        machine, registers, cells = self.machine, state.registers, state.cells
        if state.waits:
            self.abandon()
            return False
        site = (callee, state.calls[-1], state.settled_top)
        for summary in self._kept.get(site, ()):
            if all(_kind(registers[each]) == kind for each, kind in summary.reads.items()) and all(
                _cell_kind(cells.get(key)) == kind for key, kind in summary.loads.items()
            ):
                self._apply(state, summary)
                self.were_used = True
                return True
        summary = _Summary(
            {each: registers[each] for each in machine.architecture.LOCATIONS},
            machine.time,
            machine.inspections,
        )
        summary.use(self._always, self._always)
        self._open.append((site, summary))
        machine.watcher = self
        return False

    def returned(self, state: State) -> None:
        if not self._open:
            return
        machine, (site, summary) = self.machine, self._open.pop()
        if machine.inspections != summary.inspections or state.top is None or state.waits:
            return self.abandon()
        summary.steps, summary.top = machine.time - summary.start, state.top
        self._pass_up(summary)
        kept = self._kept.setdefault(site, [])
        if summary.steps >= LEAST_STEPS and len(kept) < MOST_KEPT:
            summary.registers = {
                each: _bare(state.registers[each])
                for each in summary.writes
                if each in summary.before
            }
            bare: dict[Word, Word] = {}
            for key in sorted(summary.stores):
                cell = state.cells.get(key)
                summary.cells[key] = cell and (bare.setdefault(cell[0], _bare(cell[0])), *cell[1:])
            summary.before = {}
            kept.append(summary)

    def _pass_up(self, inner: _Summary) -> None:
        """What a callee touched, its caller did."""
        if not self._open:
            self.machine.watcher = None
            return
        outer = self._open[-1][1]
        outer.use(inner.reads, inner.writes)
        outer.loads.update(
            {key: kind for key, kind in inner.loads.items() if key not in outer.stores}
        )
        outer.stores |= inner.stores

    def _apply(self, state: State, summary: _Summary) -> None:
        self._pass_up(summary)
        state.registers.update({each: _bare(word) for each, word in summary.registers.items()})
        new: dict[Word, Word] = {}
        for key, cell in summary.cells.items():
            if cell is None:
                state.cells.pop(key, None)
            else:
                # Words that were equal in the recorded call need not be equal in this one.
                if summary.cells.get(key - 1) != (cell[0], cell[1] - 1, cell[2]):
                    new[cell[0]] = _bare(cell[0])
                state.cells[key] = (new[cell[0]], cell[1], cell[2])
        self.machine.set_stack(state, summary.top)
        self.machine.time += summary.steps
        state.clock += summary.steps


def _bare(word: Word) -> Word:
    return fresh(word.high, word.taint) if isinstance(word, Data) else word
