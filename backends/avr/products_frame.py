"""Lays spilled bytes out in the frame, and turns placed code into instructions.

`ldd` reaches 64 bytes, so Y slides over a larger frame. A spill takes a slot that Y reaches now.
"""

from collections.abc import Sequence
from typing import Any

from codegen.isa.operands import Mem, Operand, Pair, Reg
from codegen.isa.record import Instruction
from codegen.machine.ir import Note

from .frame import SPH, SPL
from .instructions import RECORDS, Y, Z
from .products_graph import Byte

Line = tuple[Any, ...]
"""A mnemonic and register numbers, or one of: (spill | reload, register, byte), (load | store,
register, displacement from Z), (shift, pointer, amount), (frame, Y), (note, text)."""

REACH = 63
FRAME_CYCLES = 24
_TWO_CYCLES = ("mul", "spill", "reload", "load", "store", "shift", "frame")
_READ_ONLY = ("mul", "spill", "store", "cp", "note", "sec", "shift")
_WRITE_ONLY = ("mov", "movw", "ldi", "clr", "borrowmask", "load", "reload")
_IMMEDIATE = ("ldi", "subi", "sbci", "andi")


def without_dead_spills(lines: list[Line]) -> list[Line]:
    reloaded = {line[2] for line in lines if line[0] == "reload"}
    return [line for line in lines if line[0] != "spill" or line[2] in reloaded]


def cycles_of(lines: Sequence[Line], costly: frozenset[int], framed: bool = False) -> int:
    """Near enough to rank trials."""
    changed = {register for line in lines for register in written(line)}
    return (sum(1 + (line[0] in _TWO_CYCLES) for line in lines if line[0] != "note")
            + 4 * len(changed & costly)
            + FRAME_CYCLES * (framed or any(line[0] == "spill" for line in lines)))


def written(line: Line) -> tuple[int, ...]:
    if line[0] in _READ_ONLY:
        return (0, 1) if line[0] == "mul" else ()
    return (line[1], line[1] + 1) if line[0] in ("movw", "frame") else (line[1],)


def _read(line: Line) -> tuple[int, ...]:
    name = line[0]
    if name in ("note", "sec", "reload", "ldi", "frame"):
        return ()
    if name in ("load", "store", "shift"):
        return (Z, Z + 1, *(line[1:2] if name != "load" else ()))
    if name == "movw":
        return line[2], line[2] + 1
    return line[1 + (name in _WRITE_ONLY):2 if name in (*_IMMEDIATE, "spill") else 3]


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
    def __init__(self, lines: Sequence[Line]) -> None:
        self.lines, self.live = lines, _liveness(lines)
        self.last_reload = {line[2]: index for index, line in enumerate(lines)
                            if line[0] == "reload"}
        self.scratch = sorted({register for line in lines for register in written(line)
                               if register < Y} | {0})
        self.slots: dict[Byte, int] = {}
        self.taken = {0}  # Y points at the byte below the frame
        self.base = self.size = 0
        self.items: list[Instruction | Note] = []
        for index, line in enumerate(lines):
            if self.live[index + 1:index + 2] and self.live[index + 1][0] > self.live[index][0]:
                self._prepare_chain(index)
            self._translate(index, line)
        self._shift(Y, -self.base, None)

    def _emit(self, name: str, *operands: Operand) -> None:
        self.items.append(Instruction(RECORDS[name], operands))

    def _translate(self, index: int, line: Line) -> None:
        name = line[0]
        if name == "note":
            self.items.append(Note(line[1]))
        elif name == "frame":
            if self.last_reload:
                self._emit("in", Reg(Y), SPL)
                self._emit("in", Reg(Y + 1), SPH)
                self.base = 0
        elif name == "shift":
            self._shift(line[1], line[2], index)
        elif name in ("load", "reload"):
            memory = Mem(_pair(Z), line[2]) if name == "load" else self._slot(index, line[2])
            self._emit("ld", Reg(line[1]), memory)
        elif name in ("store", "spill"):
            memory = Mem(_pair(Z), line[2]) if name == "store" else self._slot(index, line[2])
            self._emit("st", memory, Reg(line[1]))
        elif name == "movw":
            self._emit(name, _pair(line[1]), _pair(line[2]))
        elif name in _IMMEDIATE:
            self._emit(name, Reg(line[1]), line[2])
        else:
            self._emit(name, *map(Reg, line[1:]))

    def _slot(self, index: int, byte: Byte) -> Mem:
        if byte not in self.slots:
            free = [slot for slot in range(1, max(self.size, self.base) + 2)
                    if slot not in self.taken]
            self.slots[byte] = slot = min(free, key=lambda slot: (
                max(self.base - slot, slot - self.base - REACH, 0)))
            self.taken.add(slot)
            self.size = max(self.size, slot)
        slot = self.slots[byte]
        if not self.base <= slot <= self.base + REACH:
            self._slide(index, slot, slot)
        if self.last_reload[byte] == index:
            self.taken.remove(slot)
        return Mem(_pair(Y), slot - self.base)

    def _prepare_chain(self, start: int) -> None:
        """Slides Y before a chain of carries, where that is cheaper than inside it."""
        if self.size < REACH:
            return
        for index in range(start + 1, len(self.lines)):
            line = self.lines[index]
            if not self.live[index][0]:
                return
            if line[0] == "reload" and line[2] in self.slots:
                slot = self.slots[line[2]]
                if not self.base <= slot <= self.base + REACH:
                    self._slide(start, slot, slot)
                return

    def _slide(self, index: int, lowest: int, highest: int) -> None:
        """Moves Y to reach these slots, and as many of the next reloads as it can."""
        upward = highest > self.base
        for line in self.lines[index:index + 2000]:
            if line[0] == "reload" and (slot := self.slots.get(line[2])) is not None:
                if max(highest, slot) - min(lowest, slot) > REACH:
                    break
                lowest, highest = min(lowest, slot), max(highest, slot)
        base = min(lowest, self.base + REACH) if upward else max(highest - REACH, 0)
        base = min(max(base, highest - REACH), lowest)
        self._shift(Y, base - self.base, index)
        self.base = base

    def _shift(self, pointer: int, amount: int, index: int | None) -> None:
        if not amount:
            return
        carry, live = (False, 0) if index is None else self.live[index]
        spare = next((Reg(each) for each in self.scratch if not live >> each & 1), None)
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
