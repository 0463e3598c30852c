"""Polynomials as lists of limbs, each an XOR of atoms that is worked out only when it is needed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from codegen.machine.builder import as_base
from codegen.machine.ir import Limbs, Value
from codegen.target.operands import FrameSlot, Mem, Shifted

from .tiles import Tiles

_LEAST_LOOP = 4


@dataclass(eq=False)
class Pointer:
    """`far` is a copy that was moved on by `distance`, for what the pointer does not reach."""

    values: Limbs
    far: Limbs = ()
    distance: int = 0


@dataclass(frozen=True)
class Cell:
    """Up to a limb of memory."""

    base: Pointer | FrameSlot
    offset: int
    size: int
    aligned: bool = True

    def at(self, distance: int) -> Cell:
        return replace(self, offset=self.offset + distance)


@dataclass(frozen=True)
class Turned:
    """A limb of a reflected field, taken from its stored order to its working one or back."""

    limb: Limb


Atom: TypeAlias = Value | Shifted | Cell | Turned | int
Limb: TypeAlias = tuple[Atom, ...]
Polynomial: TypeAlias = list[Limb]


def xor(*limbs: Limb) -> Limb:
    atoms: dict[Atom, None] = {}
    constant = 0
    for atom in (atom for limb in limbs for atom in limb):
        if isinstance(atom, int):
            constant ^= atom
        elif atom in atoms:
            del atoms[atom]
        else:
            atoms[atom] = None
    return (*atoms, constant) if constant else tuple(atoms)


def padded(limbs: Sequence[Limb], count: int) -> Polynomial:
    """Cut, or extended with zeros."""
    return [*limbs[:count], *[()] * (count - len(limbs))]


def add(*polynomials: Sequence[Limb]) -> Polynomial:
    count = max(map(len, polynomials))
    return [
        xor(*column)
        for column in zip(*(padded(summand, count) for summand in polynomials), strict=True)
    ]


def of_values(values: Sequence[Value]) -> Polynomial:
    return [(value,) for value in values]


def of_cells(cells: Sequence[Cell]) -> Polynomial:
    return [(cell,) for cell in cells]


def turned(limb: Limb) -> Limb:
    rest = tuple(atom for atom in limb if not isinstance(atom, Turned))
    return xor(
        *(atom.limb for atom in limb if isinstance(atom, Turned)), (Turned(rest),) if rest else ()
    )


def cells_of(limb: Limb) -> Iterator[Cell]:
    for atom in limb:
        if isinstance(atom, Turned):
            yield from cells_of(atom.limb)
        elif isinstance(atom, Cell):
            yield atom


def _rebased(limb: Limb, cells: dict[Cell, Cell]) -> Limb | None:
    """The same sum of other cells, or None if it holds more than cells."""
    atoms: list[Atom] = []
    for atom in limb:
        if isinstance(atom, Cell):
            atoms.append(cells[atom])
        elif isinstance(atom, Turned) and (inner := _rebased(atom.limb, cells)) is not None:
            atoms.append(Turned(inner))
        else:
            return None
    return tuple(atoms)


@dataclass
class Walk:
    """Inside a loop: where its pointers stand, and its values, which the body replaces."""

    cells: list[Cell]
    carried: list[Value] = field(default_factory=list)


class Emitter:
    """Works limbs out, and moves them to and from memory. If `compact`, it does so in loops."""

    def __init__(self, tiles: Tiles, compact: bool) -> None:
        self.tiles, self.builder, self.compact = tiles, tiles.builder, compact
        self.bits, self.bytes = tiles.bits, tiles.bits // 8

    def count(self, bits: int) -> int:
        return -(-bits // self.bits)

    def constant(self, polynomial: int, count: int) -> Polynomial:
        """In working order."""
        return [
            xor((self.tiles.working(polynomial >> self.bits * k & self.tiles.full),))
            for k in range(count)
        ]

    def parameter(self) -> Pointer:
        base = self.builder.parameter(self.builder.pointer_limbs)
        self.builder.function.pointers.update(base)
        return Pointer(base)

    def cells(
        self, base: Pointer | FrameSlot, offset: int, size: int, aligned: bool = True
    ) -> list[Cell]:
        """`size` bytes, limb by limb."""
        return [
            Cell(base, offset + at, min(self.bytes, size - at), aligned)
            for at in range(0, size, self.bytes)
        ]

    def row(self, first: Cell, count: int) -> list[Cell]:
        return [first.at(k * self.bytes) for k in range(count)]

    def temporary(self, count: int) -> list[Cell]:
        return self.cells(self.builder.slot(count * self.bytes), 0, count * self.bytes)

    def address(self, cell: Cell) -> Limbs:
        if isinstance(cell.base, FrameSlot):
            return self.builder.address(cell.base, cell.offset)
        return self.tiles.moved(cell.base.values, cell.offset) if cell.offset else cell.base.values

    def _memory(self, cell: Cell) -> Mem:
        base, reach = cell.base, self.tiles.REACH
        if isinstance(base, FrameSlot):
            return Mem(base, cell.offset)
        if cell.offset < reach:
            return Mem(as_base(base.values), cell.offset, exact=cell.aligned)
        if not base.far or not 0 <= cell.offset - base.distance < reach:
            base.distance = cell.offset - cell.offset % reach
            base.far = self.tiles.moved(base.values, base.distance)
        return Mem(as_base(base.far), cell.offset - base.distance, exact=cell.aligned)

    def _is_word(self, cell: Cell) -> bool:
        return cell.size == self.bytes and (cell.aligned or self.bytes == 1)

    def load(self, cell: Cell, folded: bool = False) -> Value:
        """A `folded` value must be used at once."""
        if not self._is_word(cell):
            return self.tiles.load_bytes(self._memory(cell), cell.size)
        if folded and self.tiles.FOLDS_LOADS:
            return self.builder.memory(self._memory(cell))
        return self.builder.load(self._memory(cell))

    def store(self, cell: Cell, value: Value) -> None:
        if self._is_word(cell):
            self.builder.store(self._memory(cell), value)
        else:
            self.tiles.store_bytes(self._memory(cell), cell.size, value)

    def value(self, limb: Limb) -> Value:
        return self._batch([limb])[0]

    def values(self, limbs: Sequence[Limb]) -> list[Value]:
        size = self.tiles.BATCH
        return [
            value
            for start in range(0, len(limbs), size)
            for value in self._batch(limbs[start : start + size])
        ]

    def forced(self, limbs: Sequence[Limb]) -> Polynomial:
        """Worked out now. Constants stay as they are."""
        open_ones = [
            k for k, limb in enumerate(limbs) if not all(isinstance(atom, int) for atom in limb)
        ]
        made = dict(zip(open_ones, self.values([limbs[k] for k in open_ones]), strict=True))
        return [(made[k],) if k in made else limb for k, limb in enumerate(limbs)]

    def _batch(self, limbs: Sequence[Limb]) -> list[Value]:
        """All the loads through one pointer come together."""
        totals: list[Value | None] = [None] * len(limbs)
        waiting = [[atom for atom in limb if not isinstance(atom, Cell)] for limb in limbs]

        def settle(k: int) -> None:
            for atom in sorted(waiting[k], key=lambda part: isinstance(part, Shifted | int)):
                term = (
                    self.builder.const(atom)
                    if isinstance(atom, int)
                    else self.tiles.turn(self.value(atom.limb))
                    if isinstance(atom, Turned)
                    else atom
                )
                totals[k] = self.tiles.added(totals[k], term)
            waiting[k] = []

        loads: dict[object, list[tuple[int, Cell]]] = {}
        for k, limb in enumerate(limbs):
            for atom in limb:
                if isinstance(atom, Cell):
                    key = None if isinstance(atom.base, FrameSlot) else atom.base
                    loads.setdefault(key, []).append((k, atom))
        for k, cell in (member for group in loads.values() for member in group):
            if self.tiles.FOLDS_LOADS:
                settle(k)
            totals[k] = self.tiles.added(totals[k], self.load(cell, totals[k] is not None))
            settle(k)
        for k in range(len(limbs)):
            settle(k)
        return [self.builder.const(0) if total is None else total for total in totals]

    def write(self, cells: Sequence[Cell], limbs: Sequence[Limb]) -> None:
        """Lowest limb first, so a limb may depend on its own cell and on later ones."""
        limbs, start = padded(limbs, len(cells)), 0
        while start < len(cells):
            count = self._alike(cells[start:], limbs[start:]) if self.compact else 0
            if count >= _LEAST_LOOP:
                self._write_in_loop(cells[start], limbs[start], count)
            else:
                count = 1 if self.compact else self.tiles.BATCH
                part = slice(start, start + count)
                changed = [
                    (cell, limb)
                    for cell, limb in zip(cells[part], limbs[part], strict=True)
                    if limb != (cell,)
                ]
                made = self.values([limb for _, limb in changed])
                for (cell, _), value in zip(changed, made, strict=True):
                    self.store(cell, value)
            start += count

    def _alike(self, cells: Sequence[Cell], limbs: Sequence[Limb]) -> int:
        """How many limbs differ from the first only by being further on."""
        for k, (cell, limb) in enumerate(zip(cells, limbs, strict=True)):
            further = {source: source.at(k * self.bytes) for source in cells_of(limbs[0])}
            if cell != cells[0].at(k * self.bytes) or limb != _rebased(limbs[0], further):
                return k
        return len(cells)

    def _write_in_loop(self, cell: Cell, limb: Limb, count: int) -> None:
        starts = list(dict.fromkeys([cell, *cells_of(limb)]))
        with self.walk(count, starts, [self.bytes] * len(starts)) as walk:
            inner = _rebased(limb, dict(zip(starts, walk.cells, strict=True)))
            assert inner is not None
            self.store(walk.cells[0], self.value(inner))

    def placed(self, limbs: Sequence[Limb]) -> list[Cell]:
        """Whole, aligned limbs side by side: where they are, or else a copy."""
        if len(limbs[0]) == 1 and isinstance(first := limbs[0][0], Cell) and self._is_word(first):
            cells = self.row(first, len(limbs))
            if of_cells(cells) == list(limbs):
                return cells
        return self.copied(limbs)

    def copied(self, limbs: Sequence[Limb]) -> list[Cell]:
        cells = self.temporary(len(limbs))
        self.write(cells, limbs)
        return cells

    @contextmanager
    def walk(
        self,
        trips: int,
        starts: Sequence[Cell],
        steps: Sequence[int],
        carried: Sequence[Value] = (),
    ) -> Iterator[Walk]:
        """A loop in which each of `starts` moves by its step. Afterwards `carried` is final."""
        builder, width, left = self.builder, self.builder.pointer_limbs, trips
        assert 0 < trips <= self.tiles.full + 1
        pointers = [value for cell in starts for value in self.address(cell)]
        with builder.loop([builder.const(left), *pointers, *carried], trips) as loop:
            bases = [loop.carried[1 + k * width : 1 + (k + 1) * width] for k in range(len(starts))]
            walk = Walk(
                [
                    replace(cell, base=Pointer(base), offset=0)
                    for cell, base in zip(starts, bases, strict=True)
                ],
                list(loop.carried[1 + len(pointers) :]),
            )
            yield walk
            moved = [
                value
                for base, step in zip(bases, steps, strict=True)
                for value in self.tiles.moved(base, step)
            ]
            counter = self.tiles.count_down(loop.carried[0])
            builder.repeat(loop, [counter, *moved, *walk.carried], "ne")
        walk.carried = list(loop.results[1 + len(pointers) :])
