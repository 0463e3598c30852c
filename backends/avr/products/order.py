"""Orders the steps of a graph, and saves each carry that something else would overwrite.

Units start in the order written. Each is then tried next to those with which it shares bytes, and
stays where a model of the registers counts the fewest loads and stores. So a long sum comes to
meet its addends a window at a time, as they are made.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from codegen.flow.formula import Aliasing

from .graph import KEEP_CARRY, WINDOW, Byte, Flag, Graph, Step
from .units import ROOM, Bundle, Unit, units_of

_HELD = 28
"""The bytes that stay in registers between sums."""
_FURTHEST_MOVE = 48
_MARGIN = 8
_SURE = 2
"""A gain of no more cycles than this may be the model's error."""
_DEEPEST = 600
"""The longest run of units that is reordered by recursion."""
_SWEEPS = 4
_BUDGET = 150_000
"""The units priced in all, which bounds the time taken."""
_ACCESS, _TURN, _SUSPEND = 2, 4, 3
"""The prices of a load or store, of aiming Z elsewhere, and of saving a carry."""


def order(graph: Graph, aliasing: Aliasing, pointers: int) -> list[list[Step]]:
    """A few orders for the placer to choose from, since the model is rough."""
    units = units_of(graph.blocks, aliasing)
    # Products drive the pointers out to the frame. Without any, they are better kept.
    capacities = (
        [_HELD]
        if any(unit.peak for unit in units)
        else [max(_HELD - 2 * pointers - spare, WINDOW) for spare in (0, WINDOW)]
    )
    orders: list[list[Unit]] = []
    for capacity in capacities:
        search = _Search(units[:], capacity)
        search.try_on_demand()
        for least in (_SURE, 0):
            for _ in range(_SWEEPS):
                if not search.sweep(least):
                    break
            if search.units not in orders:
                orders.append(search.units[:])
    return [
        _with_carries_kept([step for unit in candidate for step in unit.steps])
        for candidate in orders
    ]


class _Search:
    def __init__(self, units: list[Unit], room: int) -> None:
        self.units, self.room, self.budget = units, room, _BUDGET
        self._arrange(0, units)
        self.known: dict[tuple[int, int], float] = {}

    def _arrange(self, start: int, units: Sequence[Unit]) -> None:
        self.units[start : start + len(units)] = units
        for position, unit in enumerate(units, start):
            unit.position = position

    def try_on_demand(self) -> None:
        """Between products, tries each unit as late as can be. No single move would get there."""

        def pull(unit: Unit) -> None:
            if unit in waiting:
                waiting.remove(unit)
                for need in sorted(unit.needs, key=lambda need: need.position):
                    pull(need)
                moved.append(unit)

        for is_product, run in groupby(list(self.units), key=lambda unit: unit.peak > 0):
            span = list(run)
            waiting, moved = set(span), list[Unit]()
            needed = {need for unit in span for need in unit.needs}
            if not is_product and len(span) < _DEEPEST:
                for unit in span:
                    if unit not in needed:
                        pull(unit)
                if self._gain(span[0].position, moved) > _SURE:
                    self._arrange(span[0].position, moved)
                    self.known.clear()

    def sweep(self, least: int) -> bool:
        improved = False
        for unit in list(self.units):
            if unit.peak or self.budget < 0:
                continue
            gain, start, moved = max(
                ((self._gain(start, moved), start, moved) for start, moved in self._moves(unit)),
                key=lambda move: move[0],
                default=(0, 0, []),
            )
            if gain > least:
                self._arrange(start, moved)
                self.known.clear()
                improved = True
        return improved

    def _moves(self, unit: Unit) -> Iterator[tuple[int, list[Unit]]]:
        """The unit goes up to a partner with all it needs, or down to one with all that need it."""
        partners = dict(unit.needs)
        for bundle in (*unit.reads, *unit.writes):
            partners.update(dict.fromkeys(bundle.readers))
        here = unit.position
        for there in (partner.position for partner in partners):
            if not 1 < abs(there - here) <= _FURTHEST_MOVE:
                continue
            group = {unit: None}
            if there < here:
                between, wanted = self.units[there + 1 : here + 1], set(unit.needs)
                for other in reversed(between):
                    if other in wanted:
                        group[other] = None
                        wanted.update(other.needs)
            else:
                between = self.units[here:there]
                for other in between:
                    if any(need in group for need in other.needs):
                        group[other] = None
            if len(group) < len(between) and not any(other.peak for other in group):
                yield (
                    min(there + 1, here),
                    sorted(between, key=lambda other: (other in group) == (there > here)),
                )

    def _gain(self, start: int, moved: list[Unit]) -> float:
        units, low, high = self.units, start, start + len(moved)
        while low > max(start - _MARGIN, 0) and (low == start or not units[low].peak):
            low -= 1
        end = high
        while high < min(end + _MARGIN, len(units)) and (high == end or not units[high - 1].peak):
            high += 1
        if (low, high) not in self.known:
            self.known[low, high] = _price(units[low:high], self.room)
        before = units[start:end]
        self._arrange(start, moved)
        price = _price(units[low:high], self.room)
        self._arrange(start, before)
        self.budget -= high - low
        return self.known[low, high] - price


def _price(units: Sequence[Unit], capacity: int) -> float:
    """The cycles of moving data about, when what is needed last is evicted first."""
    model = _Registers(capacity)
    for unit in units:
        model.fetch(unit)
        model.run(unit)
    model.evict(0)
    return model.price


@dataclass
class _Registers:
    """How many bytes of each bundle are held, when it is next due, and how many have no copy."""

    capacity: int
    held: dict[Bundle, int] = field(default_factory=dict)
    due: dict[Bundle, int] = field(default_factory=dict)
    unsaved: dict[Bundle, int] = field(default_factory=dict)
    price: float = 0
    pointed_at: int | None = None
    carrier: Unit | None = None

    def evict(self, room: int) -> None:
        held, unsaved = self.held, self.unsaved
        excess = sum(held.values()) - room
        for bundle in sorted(held, key=self.due.__getitem__, reverse=True) if excess > 0 else ():
            count = min(excess, held[bundle])
            held[bundle] -= count
            if unsaved.get(bundle, 0) > held[bundle]:
                self.price += _ACCESS * (unsaved[bundle] - held[bundle])
                unsaved[bundle] = held[bundle]
            if not held[bundle]:
                del held[bundle]
            if not (excess := excess - count):
                break

    def _point_at(self, parameter: int | None) -> None:
        if parameter is not None and parameter != self.pointed_at:
            self.price, self.pointed_at = self.price + _TURN, parameter

    def fetch(self, unit: Unit) -> None:
        """Brings in its operands and its carry, and clears the registers if it is a product."""
        for bundle in unit.reads:
            if missing := bundle.size - self.held.pop(bundle, 0):
                self.price += _ACCESS * missing
                self._point_at(bundle.parameter)
        self._point_at(unit.stores_to)
        if unit.carry_from is not None and unit.carry_from is not self.carrier:
            self.price += _SUSPEND
        if unit.sets_carry:
            self.carrier = unit
        if unit.peak:
            self.evict(max(ROOM - unit.peak, 0))
            self.pointed_at = None

    def run(self, unit: Unit) -> None:
        held, due, unsaved, position, ended = self.held, self.due, self.unsaved, unit.position, 0
        for bundle in unit.reads:
            later = [reader.position for reader in bundle.readers if reader.position > position]
            if not later:
                ended += bundle.size
            elif unit.peak:
                self.price += _ACCESS * unsaved.pop(bundle, 0)
            else:
                held[bundle], due[bundle] = bundle.size, min(later)
                if unit.stores_to is not None:
                    unsaved.pop(bundle, None)
        for bundle in unit.writes:
            held[bundle] = unsaved[bundle] = bundle.size
            due[bundle] = min(reader.position for reader in bundle.readers)
        if not unit.peak:  # a result with no operand to replace may need a copy
            self.price += max(sum(bundle.size for bundle in unit.writes) - ended, 0) / 2
            self.evict(self.capacity)


def _with_carries_kept(steps: list[Step]) -> list[Step]:
    """Adds a "mask" step after each carry that is needed later, and a "restore" before its use."""
    restored: list[Step] = []
    current: Flag | None = None
    for step in steps:
        flag = step.carry_in
        if flag is not None and flag is not current:
            if flag.copy is None and flag.mask is None:
                flag.mask = Byte()
            source = flag.copy or flag.mask
            assert source is not None
            restored.append(Step("restore", (), (source,), note=step.note, opens=step.opens))
            step = replace(step, opens=False)
        restored.append(step)
        if step.name not in KEEP_CARRY:
            current = step.carry_out
    used = {byte for step in restored for byte in step.operands}
    result = []
    for step in restored:
        result.append(step)
        if step.carry_out is not None and step.carry_out.mask in used:
            assert step.carry_out.mask is not None
            result.append(Step("mask", (step.carry_out.mask,), (), note=step.note))
    return result
