"""Where one path stands."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from .facts import Facts
from .lift import Location
from .memory import Cell, Written
from .values import Data, Word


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
