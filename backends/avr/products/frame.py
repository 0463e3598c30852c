"""Lays spilled bytes out in the frame, and turns placed code into instructions.

The frame grows by `push`, so it costs nothing to make, and Y is read from SP when it is first
needed. `ldd` reaches 64 bytes, so Y slides over a larger frame.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from codegen.machine.ir import Note
from codegen.target.operands import Mem, Operand, Pair, Reg
from codegen.target.record import Instruction

from ..frame import SPH, SPL, write_stack
from ..isa.instructions import RECORDS, Y, Z
from .graph import Byte

Line = tuple[Any, ...]
"""A mnemonic and register numbers, or one of: (spill | reload, register, byte), (load | store,
register, displacement from Z), (shift, pointer, amount), (lend), (frame, Y), (note, text)."""

REACH = 63
FRAME_CYCLES = 12
_POPPED = 3
"""Up to this many bytes, `pop` is quicker than writing SP."""
_WASTE = 16
"""With this many slots free out of reach, Y goes to them and the frame stops growing."""
_TWO_CYCLES = ("mul", "spill", "reload", "load", "store", "shift", "frame")
_READ_ONLY = ("mul", "spill", "store", "cp", "note", "sec", "shift", "lend")
_WRITE_ONLY = ("mov", "movw", "ldi", "clr", "borrowmask", "load", "reload")
_IMMEDIATE = ("ldi", "subi", "sbci", "andi")


def without_dead_spills(lines: list[Line]) -> list[Line]:
    reloaded = {line[2] for line in lines if line[0] == "reload"}
    return [line for line in lines if line[0] != "spill" or line[2] in reloaded]


def cycles_of(lines: Sequence[Line], costly: frozenset[int], framed: bool = False) -> int:
    """Near enough to rank trials."""
    changed = {register for line in lines for register in written(line)}
    return (
        sum(1 + (line[0] in _TWO_CYCLES) for line in lines if line[0] not in ("note", "lend"))
        + 4 * len(changed & costly)
        + FRAME_CYCLES * (framed or any(line[0] == "spill" for line in lines))
    )


def written(line: Line) -> tuple[int, ...]:
    if line[0] in _READ_ONLY:
        return (0, 1) if line[0] == "mul" else ()
    return (line[1], line[1] + 1) if line[0] in ("movw", "frame") else (line[1],)


def _read(line: Line) -> tuple[int, ...]:
    name = line[0]
    if name in ("note", "sec", "reload", "ldi", "frame", "lend"):
        return ()
    if name in ("load", "store", "shift"):
        return (Z, Z + 1, *(line[1:2] if name != "load" else ()))
    if name == "movw":
        return line[2], line[2] + 1
    return line[1 + (name in _WRITE_ONLY) : 2 if name in (*_IMMEDIATE, "spill") else 3]


def _liveness(lines: Sequence[Line]) -> list[tuple[bool, int]]:
    """Before each line: whether the carry is needed, and a bit for each register that is."""
    carry, live, found = False, 1 << 1, []
    for line in reversed(lines):
        if (record := RECORDS.get(line[0])) is not None:
            carry = "C" in record.flags_read or (carry and "C" not in record.flags_written)
        for register in written(line):
            live &= ~(1 << register)
        for register in _read(line):
            live |= 1 << register
        found.append((carry, live))
    return found[::-1]


def _pair(low: int) -> Pair:
    return Pair(Reg(low), Reg(low + 1))


class Frame:
    """Slot k lies k - 1 bytes below SP on entry. Y reaches the slots from `base` to base + 63."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self.lines, self.live = lines, _liveness(lines)
        self.last_reload = {
            line[2]: index for index, line in enumerate(lines) if line[0] == "reload"
        }
        self.scratch = sorted(
            {register for line in lines for register in written(line) if register < Y} | {0}
        )
        self.accesses = [
            index for index, line in enumerate(lines) if line[0] in ("spill", "reload", "frame")
        ]
        self.slots: dict[Byte, int] = {}
        self.free: set[int] = set()
        self.depth, self.lent = 0, False
        self.base: int | None = None
        self.items: list[Instruction | Note] = []
        for index, line in enumerate(lines):
            if self.live[index + 1 : index + 2] and self.live[index + 1][0] > self.live[index][0]:
                self._prepare_chain(index)
            self._translate(index, line)
        self._unwind()

    def _emit(self, name: str, *operands: Operand) -> None:
        self.items.append(Instruction(RECORDS[name], operands))

    def _translate(self, index: int, line: Line) -> None:
        name = line[0]
        if name == "note":
            self.items.append(Note(line[1]))
        elif name in ("lend", "frame"):
            self.base, self.lent = None, name == "lend"
        elif name == "shift":
            self._shift(line[1], line[2], index)
        elif name == "spill":
            self._spill(index, Reg(line[1]), line[2])
        elif name == "reload":
            self._reload(index, Reg(line[1]), line[2])
        elif name == "load":
            self._emit("ld", Reg(line[1]), Mem(_pair(Z), line[2]))
        elif name == "store":
            self._emit("st", Mem(_pair(Z), line[2]), Reg(line[1]))
        elif name == "movw":
            self._emit(name, _pair(line[1]), _pair(line[2]))
        elif name in _IMMEDIATE:
            self._emit(name, Reg(line[1]), line[2])
        else:
            self._emit(name, *map(Reg, line[1:]))

    @property
    def _base_at_sp(self) -> int:
        return self.depth + 1 - REACH

    def _spill(self, index: int, register: Reg, byte: Byte) -> None:
        base = self._base_at_sp if self.base is None else self.base
        slot = min((slot for slot in self.free if base <= slot <= base + REACH), default=None)
        if slot is None and len(self.free) >= _WASTE:
            slot = min(self.free, key=lambda slot: abs(slot - base))
        if slot is None or self.lent:
            self.slots[byte] = self.depth = self.depth + 1
            self._emit("push", register)
        else:
            self.slots[byte] = slot
            self._emit("st", self._reach(index, slot), register)
            self.free.remove(slot)

    def _reload(self, index: int, register: Reg, byte: Byte) -> None:
        slot, last = self.slots[byte], self.last_reload[byte] == index
        if last and slot == self.depth and (self.base is None or slot > self.base + REACH):
            self._emit("pop", register)
            self.depth -= 1
        else:
            self._emit("ld", register, self._reach(index, slot))
            if last:
                self.free.add(slot)

    def _reach(self, index: int, slot: int) -> Mem:
        if self.base is None or not self.base <= slot <= self.base + REACH:
            if slot >= self._base_at_sp and (self.base is None or self.live[index][0]):
                self._read_sp(Y)
            else:
                self._slide(index, range(slot - REACH, slot + 1))
        assert self.base is not None
        return Mem(_pair(Y), self.base + REACH - slot)

    def _read_sp(self, pointer: int) -> None:
        self._emit("in", Reg(pointer), SPL)
        self._emit("in", Reg(pointer + 1), SPH)
        self.base = self._base_at_sp

    def _prepare_chain(self, start: int) -> None:
        """Slides Y before a chain of carries, where that is cheaper than inside it."""
        if self.depth < REACH:
            return
        end = next(
            index
            for index in range(start + 1, len(self.lines) + 1)
            if index == len(self.lines) or not self.live[index][0]
        )
        now = self._base_at_sp if self.base is None else self.base
        if max(self._lasts(base, start, end) for base in (now, self._base_at_sp)) < end:
            bases = [
                base for base in range(1, self._base_at_sp) if self._lasts(base, start, end) == end
            ]
            if bases:
                self._slide(start, bases)

    def _lasts(self, base: int, start: int, end: int) -> int:
        """The first line, before SP is read again, whose slot Y would not reach from `base`."""
        for index in self.accesses[bisect_left(self.accesses, start) :]:
            line = self.lines[index]
            if index >= end or line[0] == "frame":
                break
            if not base <= self.slots.get(line[2], base) <= base + REACH:
                return index
        return end

    def _slide(self, index: int, bases: Sequence[int]) -> None:
        """Moves Y to where it can stay longest, and of those places to the most free slots."""
        if self.base is None:
            self._read_sp(Y)
        assert self.base is not None
        base = max(
            bases,
            key=lambda base: (
                self._lasts(base, index, len(self.lines)),
                sum(base <= slot <= base + REACH for slot in self.free),
                base,
            ),
        )
        self._shift(Y, self.base - base, index)
        self.base = base

    def _unwind(self) -> None:
        if self.depth <= _POPPED:
            for _ in range(self.depth):
                self._emit("pop", Reg(0))
            return
        pointer = Z if self.base is None else Y
        if self.base is None:
            self._read_sp(Z)
        assert self.base is not None
        self._shift(pointer, self.base + REACH - 1, None)
        self.items += write_stack(pointer)

    def _shift(self, pointer: int, amount: int, index: int | None) -> None:
        if not amount:
            return
        carry, live = (False, 0) if index is None else self.live[index]
        spare = next((Reg(register) for register in self.scratch if not live >> register & 1), None)
        keeper = spare or Reg(0)
        if carry:
            if spare is None:
                self._emit("push", keeper)
            self._emit("borrowmask", keeper)
        if abs(amount) <= REACH:
            self._emit("adiw" if amount > 0 else "sbiw", _pair(pointer), abs(amount))
        else:
            self._emit("subi", Reg(pointer), -amount & 255)
            self._emit("sbci", Reg(pointer + 1), -amount >> 8 & 255)
        if carry:
            self._emit("lsr", keeper)
            if spare is None:
                self._emit("pop", keeper)
