"""Scalar replacement: keeps small objects in SSA values, and forwards stores to later loads.

A function behaves as if its inputs were copied at the call, so no value depends on whether two
parameters alias. Loads only ever move up, and stores down, which keeps that true.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from . import ir
from .access import all_accesses
from .builder import Builder, like
from .ir import Address, Carried, Const, Operand, Value
from .rewrite import Rewriter

# A loaded word is held only while it is read this often, in statements. Else it is loaded again.
_RELOAD_DISTANCE = 16


class _Byte(NamedTuple):
    word: Operand
    position: int
    loaded: bool
    time: int


class _Cell(NamedTuple):
    """Bytes that a loop or a branch writes, and that travel through it as one word."""

    address: Address
    size: int
    secret: bool


_Known = dict[ir.Root, dict[tuple[Value | None, int], _Byte]]
"""For each object, the bytes at each index and offset."""


@dataclass
class _Region:
    cells: list[_Cell]
    promoted: set[ir.Root]
    outer: _Known = field(default_factory=dict)


def _pinned(body: list[ir.Statement]) -> set[ir.Root]:
    """The objects that must be in memory, because they are indexed or passed on."""
    return {
        access.address.base
        for statement, access in all_accesses(body)
        if isinstance(statement, ir.Call) or not access.exact
    }


class Forwarder(Rewriter):
    def __init__(self, builder: Builder) -> None:
        super().__init__(builder)
        self.known: _Known = {}
        self.held: set[ir.Root] = set()  # objects whose stores are not being made
        self.pinned: set[ir.Root] = set()
        self.indexed: set[ir.Root] = set()  # objects that are known at some index
        self.regions: list[_Region] = []
        self.statements = 0

    def function(self, function: ir.Function) -> ir.Function:
        self.pinned = _pinned(function.body)
        return super().function(function)

    def statement(self, statement: ir.Statement) -> None:
        self.statements += 1
        super().statement(statement)

    def declare(self, slot: ir.Slot) -> None:
        super().declare(slot)
        if slot not in self.pinned and self.b.traits.is_small(slot):
            self.held.add(self.roots[slot].base)
            self._remember(self.roots[slot], Const(8 * slot.size, 0))

    def load(self, address: Address, old: Value) -> Operand:
        found = self._recall(address, old.width // 8)
        if found is not None:
            return found if old.secret else self.b.declassify(found)
        word = super().load(address, old)
        if address.base not in self.held:
            self._remember(address, word, loaded=True)
        return word

    def store(self, address: Address, word: Operand) -> None:
        if address.base not in self.held:
            super().store(address, word)
        if address.index or address.base in self.indexed:  # other indices may reach it too
            self.indexed.discard(address.base)
            content = self.known.get(address.base, {})
            self.known[address.base] = {
                place: byte for place, byte in content.items() if place[0] is address.index
            }
        self._remember(address, word)

    def call(self, call: ir.Call) -> None:
        if ir.is_call(call):
            self.known = self._only_held()
        super().call(call)

    def _only_held(self) -> _Known:
        return {root: dict(content) for root, content in self.known.items() if root in self.held}

    def _remember(self, address: Address, word: Operand, loaded: bool = False) -> None:
        content = self.known.setdefault(address.base, {})
        if address.index:
            self.indexed.add(address.base)
        for position in range(word.width // 8):
            byte = _Byte(word, position, loaded, self.statements)
            content[address.index, address.offset + position] = byte

    def _recall(self, address: Address, size: int) -> Operand | None:
        content = self.known.get(address.base)
        if content is None:
            return None
        runs: list[tuple[Operand, int, int]] = []
        for offset in range(address.offset, address.offset + size):
            byte = content.get((address.index, offset))
            if byte is None or (byte.loaded and self.statements - byte.time > _RELOAD_DISTANCE):
                return None
            content[address.index, offset] = byte._replace(time=self.statements)
            if runs and runs[-1][0] is byte.word and sum(runs[-1][1:]) == byte.position:
                runs[-1] = (byte.word, runs[-1][1], runs[-1][2] + 1)
            else:
                runs.append((byte.word, byte.position, 1))
        return self.b.concat([self.b.extract(word, 8 * low, 8 * n) for word, low, n in runs])

    def _read(self, cell: _Cell) -> Operand:
        found = self._recall(cell.address, cell.size)
        return found or self.b.load(cell.address, 8 * cell.size, cell.secret)

    def _region(self, body: list[ir.Statement], promote: bool) -> _Region:
        """Choose what stays in registers through `body`, and cut it into cells."""
        inside = list(ir.walk(body))
        excluded = _pinned(body) | {
            statement.slot for statement in inside if isinstance(statement, ir.Declare)
        }
        # Across a call, a value would only be spilled.
        promote = promote and not any(map(ir.is_call, inside))
        touched: dict[ir.Root, list[tuple[int, int, bool, bool]]] = {}
        for statement, access in all_accesses(body):
            if access.address.base not in excluded and isinstance(statement, ir.Load | ir.Store):
                word = statement.result if isinstance(statement, ir.Load) else statement.value
                first = access.address.offset
                touched.setdefault(access.address.base, []).append(
                    (first, first + word.width // 8, access.writes, word.secret)
                )
        region = _Region([], set())
        room = self.b.traits.state_bytes
        for root, spans in touched.items():
            start = self.roots.get(root) or self.b.start(root)
            cells = [
                _Cell(self.b.moved(start, first), end - first, secret)
                for first, end, written, secret in _united(spans)
                if written
            ]
            size = sum(cell.size for cell in cells)
            if start.base in self.held:
                region.cells += cells
            elif promote and 0 < size <= room:
                room -= size
                region.cells += cells
                region.promoted.add(start.base)
        return region

    def enter(self, loop: ir.Loop) -> Sequence[Carried]:
        region = self._region(loop.body, promote=True)
        initial = [self._read(cell) for cell in region.cells]
        self.known = self._only_held()
        self.held |= region.promoted
        extra = []
        for cell, first in zip(region.cells, initial, strict=True):
            inside = Value(first.width, cell.secret or first.secret, cell.address.base.name)
            extra.append(Carried(inside, first, inside, like(inside)))
            self._remember(cell.address, inside)
        region.outer = self._only_held()
        self.regions.append(region)
        return extra

    def leave(self, extra: Sequence[Carried]) -> None:
        for cell, each in zip(self.regions[-1].cells, extra, strict=True):
            each.next = self._read(cell)

    def left(self, extra: Sequence[Carried]) -> None:
        region = self.regions.pop()
        self.known = region.outer
        self.held -= region.promoted
        for cell, each in zip(region.cells, extra, strict=True):
            self.store(cell.address, each.result)

    def fork(self, branch: ir.If, condition: Operand) -> None:
        cells = self._region([*branch.then, *branch.otherwise], promote=False).cells
        before = self._only_held()
        arms, ends = [], []
        for arm in (branch.then, branch.otherwise):
            self.known = {root: dict(content) for root, content in before.items()}
            with self.b.nested() as body:
                self.block(arm)
                ends.append([self._read(cell) for cell in cells])
            arms.append(body)
        self.known = before
        merged = self.merges(branch)
        for cell, then, otherwise in zip(cells, *ends, strict=True):
            result = Value(then.width, then.secret or otherwise.secret or condition.secret)
            merged.append(ir.Merged(result, then, otherwise))
            self._remember(cell.address, result)
        self.b.add(ir.If(condition, arms[0], arms[1], merged, branch.note, branch.likelihood))


def _united(spans: list[tuple[int, int, bool, bool]]) -> list[tuple[int, int, bool, bool]]:
    """Joins overlapping (first, end, written, secret) spans."""
    united: list[tuple[int, int, bool, bool]] = []
    for first, end, written, secret in sorted(spans):
        if united and first < united[-1][1]:
            last = united[-1]
            united[-1] = (last[0], max(last[1], end), last[2] or written, last[3] or secret)
        else:
            united.append((first, end, written, secret))
    return united
