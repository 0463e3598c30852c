"""Gathers blocks into the units that are ordered, and bytes into bundles that travel together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from codegen.flow.formula import Aliasing, Place

from .graph import KEEP_CARRY, SET, WINDOW, Block, Byte, Flag, Step

Datum = Byte | Flag
ROOM = 28
"""The registers that a run of products can have, besides zero and r1:r0."""


@dataclass(eq=False)
class Bundle:
    """Bytes with one maker, or from one parameter, that have the same readers."""

    size: int
    parameter: int | None
    readers: tuple["Unit", ...]


@dataclass(eq=False)
class Unit:
    blocks: list[Block]
    peak: int = 0
    """The registers that its products take; 0 if it streams through a few."""
    reads: list[Bundle] = field(default_factory=list)
    writes: list[Bundle] = field(default_factory=list)
    needs: dict["Unit", None] = field(default_factory=dict)
    carry_from: "Unit | None" = None
    sets_carry: bool = False
    stores_to: int | None = None
    position: int = 0

    @property
    def steps(self) -> Iterator[Step]:
        return (step for block in self.blocks for step in block.steps)


def _reads(step: Step) -> Iterator[Datum]:
    yield from (byte for byte in step.operands if byte.constant is None)
    if step.carry_in is not None and step.carry_in is not SET:
        yield step.carry_in.copy or step.carry_in


def _writes(step: Step) -> Iterator[Datum]:
    yield from step.results
    if step.carry_out is not None:
        yield step.carry_out
        if step.carry_out.mask is not None:
            yield step.carry_out.mask


def units_of(blocks: Sequence[Block], aliasing: Aliasing) -> list[Unit]:
    """In an order that can be run."""
    units = _gathered(_without_dead_steps(blocks))
    _connect(units)
    _delay_stores(units, aliasing)
    for position, unit in enumerate(units):
        unit.position = position
    # A store goes as early as it may, since what is stored can be loaded again.
    return sorted(
        units,
        key=lambda unit: (
            (unit.position, 0)
            if unit.stores_to is None
            else (max((need.position for need in unit.needs), default=-1), 1)
        ),
    )


def _without_dead_steps(blocks: Sequence[Block]) -> list[Block]:
    needed: set[Datum] = set()
    kept = []
    for block in reversed(blocks):
        steps = []
        for step in reversed(block.steps):
            if step.place is not None or not needed.isdisjoint(_writes(step)):
                needed.update(_reads(step))
                steps.append(step)
        if steps:
            steps[-1].opens = True
            kept.append(Block(block.fixed, steps[::-1]))
    return kept[::-1]


def _gathered(blocks: list[Block]) -> list[Unit]:
    """Products, and what lies between them, stay together for as long as they fit the registers."""
    last_read = {
        datum: index
        for index, block in enumerate(blocks)
        for step in block.steps
        for datum in _reads(step)
    }
    units: list[Unit] = []
    start = 0
    while start < len(blocks):
        end, peak = start + 1, 0
        if blocks[start].fixed:
            peak = _peak(blocks, start, end, last_read)
            for index in range(end, len(blocks)):
                if blocks[index].steps[0].place is not None or index > end + 8:
                    break
                closes = index + 1 == len(blocks) or not blocks[index + 1].fixed
                if blocks[index].fixed and (closes or (index - start) % WINDOW == WINDOW - 1):
                    if (more := _peak(blocks, start, index + 1, last_read)) > ROOM:
                        break
                    end, peak = index + 1, more
            made = {
                datum
                for block in blocks[start:end]
                for step in block.steps
                for datum in _writes(step)
            }
            while end < len(blocks) and not blocks[end].fixed and _only_updates(blocks[end], made):
                end += 1
        units.append(Unit(blocks[start:end], peak))
        start = end
    return units


def _only_updates(block: Block, made: set[Datum]) -> bool:
    for step in block.steps:
        if step.place is not None or not made.issuperset(_reads(step)):
            return False
        made.update(_writes(step))
    return True


def _peak(blocks: list[Block], start: int, end: int, last_read: dict[Datum, int]) -> int:
    """The most bytes alive at a product, if all that is made is kept."""
    steps = [step for block in blocks[start:end] for step in block.steps]
    live = {byte for step in steps for byte in step.results if last_read.get(byte, -1) >= end}
    peak = len(live)
    for step in reversed(steps):
        live.difference_update(step.results)
        if step.carry_out is not None and step.carry_out.mask is not None:
            live.discard(step.carry_out.mask)
        live.update(byte for byte in step.operands if byte.constant != 0)
        if step.name == "mul":
            peak = max(peak, len(live))
    return peak


def _connect(units: list[Unit]) -> None:
    maker: dict[Datum, Unit] = {}
    readers: dict[Byte, dict[Unit, None]] = defaultdict(dict)
    for unit in units:
        for step in unit.steps:
            for datum in _reads(step):
                source = maker.get(datum)
                if source is unit:
                    continue
                if source is not None:
                    unit.needs[source] = None
                if isinstance(datum, Byte):
                    readers[datum][unit] = None
                else:
                    unit.carry_from = source
            maker.update(dict.fromkeys(_writes(step), unit))
            unit.sets_carry |= step.name not in KEEP_CARRY
            unit.stores_to = None if step.place is None else step.place.parameter
    bundles: dict[object, Bundle] = {}
    for byte, found in readers.items():
        source, parameter = maker.get(byte), byte.place.parameter if byte.place else None
        key = source, parameter, tuple(found)
        if key not in bundles:
            bundles[key] = Bundle(0, parameter, tuple(found))
            for reader in found:
                reader.reads.append(bundles[key])
            if source is not None:
                source.writes.append(bundles[key])
        bundles[key].size += 1


def _delay_stores(units: list[Unit], aliasing: Aliasing) -> None:
    """A store waits for every reading of an input that it may overwrite."""
    readers: dict[Place, dict[Unit, None]] = defaultdict(dict)
    for unit in units:
        for step in unit.steps:
            for datum in _reads(step):
                if isinstance(datum, Byte) and datum.place is not None:
                    readers[datum.place.at(-(datum.place.offset % WINDOW))][unit] = None
    for unit in units:
        steps = unit.blocks[0].steps
        assert len({step.place is None for step in unit.steps}) == 1, "stores stand alone"
        if steps[0].place is not None:
            for place, found in readers.items():
                if aliasing.overlap(steps[0].place, len(steps), place, WINDOW):
                    unit.needs.update(found)
