"""What an order costs in spills, and which values are better read again from where they lie.

The model is the allocator's own rule: the value that is needed last gives up its register.
"""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, replace

from .graph import Node, Place, Sinking


@dataclass(frozen=True)
class Reload:
    value: Node
    position: int
    place: Place


class Pressure:
    def __init__(self, order: list[Node], escapes: set[Node], registers: int) -> None:
        self.loads = self.stores = 0
        self.reloads: list[Reload] = []
        """Those of `loads` that need no spill."""
        self._order, self._escapes = order, escapes
        self._uses: dict[Node, list[int]] = defaultdict(list)
        self._stores = [(at, node.place) for at, node in enumerate(order) if node.op == "store"]
        self._pointers = {limb for node in order if node.place for limb in node.place.limbs}
        self._lies: dict[Node, tuple[int, Place]] = {}
        """Since when a value is known to be in some place."""
        for position, node in enumerate(order):
            for value in node.inputs:
                self._uses[value].append(position)
        self._run(registers)

    def _next_use(self, value: Node, position: int) -> int:
        uses = self._uses[value]
        index = bisect_right(uses, position)
        return uses[index] if index < len(uses) else len(self._order) * (value in self._escapes)

    def _run(self, registers: int) -> None:
        made = {value for node in self._order for value in node.values}
        given = [value for value in self._uses if value not in made and value.op != "symbol"]
        held = {value: self._uses[value][0] for value in given[:registers]}
        saved = set(given[registers:])
        for position, node in enumerate(self._order):
            inputs = [value for value in node.inputs if value.op != "symbol"]
            self.loads += sum(value not in held for value in inputs)
            held.update(dict.fromkeys(inputs, position))
            self._evict(held, saved, registers)
            self._note(node, position)
            for value in (*inputs, *node.values):
                held[value] = self._next_use(value, position)
                if not held[value]:
                    del held[value]
            self._evict(held, saved, registers)

    def _note(self, node: Node, position: int) -> None:
        if node.op == "load" and node.place and node.data is None:
            self._lies[node] = position, node.place
        elif node.op == "store" and node.place:
            value = node.args[-1]
            if isinstance(value, Node) and not value.ones >> 8 * node.place.size:
                self._lies[value] = position, node.place

    def _evict(self, held: dict[Node, int], saved: set[Node], registers: int) -> None:
        while len(held) > registers:
            value = max(held, key=held.__getitem__)
            needed = held.pop(value)
            if value in saved:
                continue
            if place := self._still_lies(value, needed):
                self.reloads.append(Reload(value, needed, place))
            else:
                saved.add(value)
                self.stores += 1

    def _still_lies(self, value: Node, needed: int) -> Place | None:
        if value not in self._lies or value in self._escapes or value in self._pointers:
            return None
        since, place = self._lies[value]
        pointers = (limb for limb in place.limbs if isinstance(limb, Node) and limb.op != "symbol")
        if place.flash or not all(self._next_use(limb, needed - 1) for limb in pointers):
            return None
        first = bisect_right(self._stores, since, key=lambda store: store[0])
        last = bisect_right(self._stores, needed - 1, key=lambda store: store[0])
        overwritten = any(
            other and other.may_overlap(place) for _, other in self._stores[first:last]
        )
        return None if overwritten else place


def with_reloads(order: list[Node], reloads: list[Reload]) -> list[Node]:
    """Each reload becomes a load, which serves all the later uses of its value."""
    due: dict[int, list[Reload]] = defaultdict(list)
    for reload in reloads:
        due[reload.position].append(reload)
    current: dict[object, Node] = {}
    result = []
    for position, node in enumerate(order):
        for reload in due.get(position, ()):
            load = current[reload.value] = replace(
                reload.value,
                op="load",
                args=reload.place.limbs,
                data=None,
                note=node.note,
                sinking=Sinking.ALWAYS,
                chain=None,
                place=reload.place,
            )
            result.append(load)
        if current:
            node.args = tuple(current.get(arg, arg) for arg in node.args)
        result.append(node)
    return result
