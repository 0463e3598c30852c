"""Other orders for a straight block whose values do not all fit in the registers.

Each is a guess, which `pressure` prices. `order` then places the loads and single steps.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from .graph import Node, Place, Sinking

_MOST_READERS = 4


@dataclass(eq=False)
class Unit:
    """A node, or a whole chain of them."""

    nodes: list[Node]
    reads: list[Node] = field(default_factory=list)
    makes: list[Node] = field(default_factory=list)
    """The values that another unit, or later code, reads."""
    after: list["Unit"] = field(default_factory=list)

    @property
    def is_load(self) -> bool:
        return self.nodes[0].op == "load"


class Dependences:
    def __init__(self, nodes: list[Node], escapes: set[Node]) -> None:
        self.escapes = escapes
        self.units = [
            Unit(node.chain or [node]) for node in nodes if not node.chain or node is node.chain[0]
        ]
        self.maker = {
            value: unit for unit in self.units for node in unit.nodes for value in node.values
        }
        self.readers: dict[Node, list[Unit]] = defaultdict(list)
        memory = _Memory()
        for unit in self.units:
            inputs = dict.fromkeys(value for node in unit.nodes for value in node.inputs)
            unit.reads = [v for v in inputs if self.maker.get(v) is not unit and v.op != "symbol"]
            unit.after = [self.maker[value] for value in unit.reads if value in self.maker]
            if (node := unit.nodes[0]).place and node.op != "address":
                unit.after += memory.earlier(unit, node.place)
            for value in unit.reads:
                self.readers[value].append(unit)
        for value, unit in self.maker.items():
            if value in self.readers or value in escapes:
                unit.makes.append(value)


class _Memory:
    """The accesses so far, by pointer and by byte."""

    def __init__(self) -> None:
        self._seen: dict[object, tuple[Place, dict[int, list[Unit]]]] = {}
        self._stored: set[object] = set()

    def earlier(self, unit: Unit, place: Place) -> list[Unit]:
        """Those that this one must follow."""
        key = (place.limbs, place.shift, place.symbol, place.area, place.family)
        own = self._seen.setdefault(key, (place, defaultdict(list)))[1]
        span = range(place.offset, place.offset + place.size)
        found = [other for byte in span for other in own[byte]]
        for other_key in self._stored if unit.is_load else self._seen:
            sample, accesses = self._seen[other_key]
            if other_key != key and sample.may_overlap(place):
                found += [other for byte in accesses.values() for other in byte]
        for byte in span:
            own[byte] = [*own[byte], unit] if unit.is_load else [unit]
        if not unit.is_load:
            self._stored.add(key)
        conflicts = {other for other in found if not (unit.is_load and other.is_load)}
        return sorted(conflicts, key=lambda other: other.nodes[0].number)


class _Walk:
    """An order as it grows. A value is hot while it is among the last to have been touched."""

    def __init__(self, graph: Dependences, registers: int) -> None:
        self.graph, self._registers = graph, registers
        self.placed: dict[Unit, None] = {}
        self.hot: dict[Node, None] = {}
        self.left = {value: len(readers) for value, readers in graph.readers.items()}

    def cone(self, goals: Iterable[Unit], most: int | None = None) -> list[Unit] | None:
        """The goals and all that they still need, in order; None if that is more than `most`."""
        found: dict[Unit, None] = {}
        stack = [(goal, False) for goal in reversed(list(goals))]
        entered = 0
        while stack:
            unit, ready = stack.pop()
            if ready:
                found[unit] = None
            elif unit not in self.placed and unit not in found:
                entered += 1
                if most is not None and entered > most:
                    return None
                stack.append((unit, True))
                stack += [(earlier, False) for earlier in reversed(unit.after)]
        return list(found)

    def place(self, unit: Unit) -> None:
        self.placed[unit] = None
        for value in unit.reads:
            self.left[value] -= 1
            self.hot.pop(value, None)
            if self.left[value]:
                self.hot[value] = None
        self.hot.update(dict.fromkeys(v for v in unit.makes if self.left.get(v)))
        while len(self.hot) > self._registers:
            del self.hot[next(iter(self.hot))]

    def run(
        self, order: list[Unit], waits: Callable[[Unit], bool], then: Callable[[], None]
    ) -> list[Unit]:
        for last in (False, True):
            for goal in order:
                if goal not in self.placed and (
                    last or not (goal.nodes[0].sinking is Sinking.ALWAYS or waits(goal))
                ):
                    for unit in self.cone([goal]) or ():
                        if unit not in self.placed:
                            self.place(unit)
                    then()
        return list(self.placed)


def put_off(graph: Dependences, order: list[Unit], registers: int) -> list[Unit]:
    """A result that would be spilled before its first use waits, if its operands are cold."""
    walk = _Walk(graph, registers)
    position = _positions(order)

    def waits(unit: Unit) -> bool:
        uses = [position[reader] for v in unit.makes for reader in graph.readers.get(v, ())]
        if not uses or min(uses) - position[unit] <= registers // 2:
            return False
        kept = sum(1 / len(graph.readers[value]) for value in unit.reads if value in walk.hot)
        return 2 * kept < len(unit.makes)

    return walk.run(order, waits, lambda: None)


def finish_early(graph: Dependences, order: list[Unit], registers: int, reach: int) -> list[Unit]:
    """Work that frees a register goes at once, and so does the rest of a cluster of uses.

    A cluster lies within `reach` units. Its other uses may need a register file's worth of work.
    """
    walk = _Walk(graph, registers)
    position = _positions(order)
    clustered = {
        value
        for value, readers in graph.readers.items()
        if value not in graph.escapes
        and 0
        < max(map(position.__getitem__, readers)) - min(map(position.__getitem__, readers))
        <= reach
    }

    def frees(unit: Unit) -> bool:
        dying = sum(walk.left[v] == 1 and v not in graph.escapes for v in unit.reads)
        data = unit.nodes[0].inputs[-1:] if unit.nodes[0].op == "store" else unit.reads
        return (
            dying >= len(unit.makes)
            and not unit.is_load
            and all(value in walk.hot for value in data)
            and all(earlier in walk.placed for earlier in unit.after)
        )

    def choices() -> Iterator[list[Unit]]:
        for value in reversed(walk.hot):
            if walk.left[value] <= _MOST_READERS:
                readers = [unit for unit in graph.readers[value] if unit not in walk.placed]
                yield from ([unit] for unit in readers if frees(unit))
                started = len(readers) < len(graph.readers[value])
                if started and value in clustered and (cone := walk.cone(readers, registers)):
                    yield cone

    def drain() -> None:
        while True:
            best: list[Unit] = []
            for choice in choices():
                best = min(best or choice, choice, key=len)
                if len(best) == 1:
                    break
            if not best:
                return
            for unit in best:
                walk.place(unit)

    return walk.run(order, lambda unit: False, drain)


def _positions(order: list[Unit]) -> dict[Unit, int]:
    return {unit: index for index, unit in enumerate(order)}


def orders(nodes: list[Node], escapes: set[Node], registers: int) -> Iterator[list[Node]]:
    graph = Dependences(nodes, escapes)
    later = put_off(graph, graph.units, registers)
    starts = [graph.units] if _work(later) == _work(graph.units) else [graph.units, later]
    for start in starts:
        for reach in (0, 8 * registers):
            yield [n for unit in finish_early(graph, start, registers, reach) for n in unit.nodes]


def _work(order: list[Unit]) -> list[Unit]:
    return [unit for unit in order if not unit.is_load]
