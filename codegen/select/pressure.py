"""What an order costs in spills, and which values are better read again from where they lie.

The model is the allocator's own rule: the value that is needed last gives up its register.
"""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from dataclasses import dataclass, replace

from .graph import Area, Node, Place, Sinking

_NEVER = 1 << 40


@dataclass(frozen=True)
class Reload:
    value: Node
    position: int
    place: Place


class _DeadBytes:
    """The words of the frame that hold nothing of use until a later store of this block."""

    def __init__(self, order: list[Node], size: int) -> None:
        self._accesses: dict[int, list[tuple[int, bool]]] = defaultdict(list)
        self._unknown: list[int] = []
        self.places: dict[int, Place] = {}
        for position, node in enumerate(order):
            if (place := node.place) and node.op != "address":
                self.use(place, position, node.op == "store")
                if node.op == "store" and not place.base and place.size == size:
                    self.places[place.offset] = place

    def around(self, place: Place, now: int) -> tuple[int, int]:
        """The place's last access before `now`, and its next if that is a store, or else 0."""
        since, until = -1, _NEVER
        for byte in range(place.offset, place.offset + place.size):
            accesses = self._accesses[byte]
            index = bisect_left(accesses, (now, False))
            since = max(since, accesses[index - 1][0] if index else -1)
            until = min(
                until, accesses[index][0] if index < len(accesses) and accesses[index][1] else 0
            )
        index = bisect_left(self._unknown, now)
        if index < len(self._unknown) and self._unknown[index] <= until:
            return since, 0
        return max(since, *self._unknown[index - 1 : index] or [-1]), until

    def use(self, place: Place, position: int, stores: bool) -> None:
        if not place.base:
            for byte in range(place.offset, place.offset + place.size):
                insort(self._accesses[byte], (position, stores))
        elif place.area not in (Area.OUTSIDE, Area.CONSTANT):
            insort(self._unknown, position)


class Pressure:
    def __init__(
        self, order: list[Node], escapes: set[Node], registers: int, word_bytes: int = 0
    ) -> None:
        """With `word_bytes`, a spill goes to a dead word of the frame where there is one."""
        self.spills: list[Reload] = []
        self._dead = _DeadBytes(order if word_bytes else [], word_bytes)
        self._touched: dict[Node, int] = {}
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
            self._evict(held, saved, registers, position)
            self._note(node, position)
            for value in (*inputs, *node.values):
                held[value], self._touched[value] = self._next_use(value, position), position
                if not held[value]:
                    del held[value]
            self._evict(held, saved, registers, position + 1)

    def _note(self, node: Node, position: int) -> None:
        if node.op == "load" and node.place and node.data is None:
            self._lies[node] = position, node.place
        elif node.op == "store" and node.place:
            value = node.args[-1]
            if isinstance(value, Node) and not value.ones >> 8 * node.place.size:
                self._lies[value] = position, node.place

    def _evict(self, held: dict[Node, int], saved: set[Node], registers: int, now: int) -> None:
        while len(held) > registers:
            value = max(held, key=held.__getitem__)
            needed = held.pop(value)
            if value in saved:
                continue
            if place := self._still_lies(value, needed) or self._spill(value, now):
                self.reloads.append(Reload(value, needed, place))
                self._dead.use(place, needed, stores=False)
            else:
                saved.add(value)
                self.stores += 1

    def _spill(self, value: Node, now: int) -> Place | None:
        """To the dead word that is wanted back soonest after the value's last use, if any."""
        if value in self._escapes or value in self._pointers or value not in self._touched:
            return None
        useful = {
            place.offset
            for other, (_, place) in self._lies.items()
            if not place.base and self._uses[other] and self._uses[other][-1] >= now
        }
        last = self._uses[value][-1]
        choices = [
            (span[1], span[0], offset)
            for offset, place in self._dead.places.items()
            if offset not in useful and (span := self._dead.around(place, now))[1] > last
        ]
        if not choices:
            return None
        _, since, offset = min(choices)
        place, position = self._dead.places[offset], max(since, self._touched[value]) + 1
        self._lies = {
            v: at
            for v, at in self._lies.items()
            if self._uses[v] and self._uses[v][-1] >= now and not at[1].may_overlap(place)
        }
        self._lies[value] = position - 1, place
        self.spills.append(Reload(value, position, place))
        self._dead.use(place, position - 1, stores=True)
        return place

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


def with_reloads(order: list[Node], reloads: list[Reload], spills: list[Reload]) -> list[Node]:
    """Each reload becomes a load, which serves all the later uses of its value."""
    due: dict[int, list[Reload]] = defaultdict(list)
    leaving: dict[int, list[Reload]] = defaultdict(list)
    for moves, table in ((reloads, due), (spills, leaving)):
        for move in moves:
            table[move.position].append(move)
    current: dict[object, Node] = {}
    result = []
    for position, node in enumerate(order):
        for spill in leaving.get(position, ()):
            value = current.get(spill.value, spill.value)
            result.append(Node("store", (value,), 0, note=node.note, place=spill.place))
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
