"""One graph of gates for the source and the machine code, in which equal gates are one node.

A literal is twice a node's number, plus 1 for its complement. Node 0 is the constant 0. A gate's
inputs are earlier nodes, and it gives 0 when they all do.

Each node also has its values on some sample inputs, one bit a lane. No proof relies on them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, Protocol

LANES = 768
ALL_LANES = (1 << LANES) - 1
XOR, XOR3, MAJORITY, CHOICE = 0b0110, 0b10010110, 0b11101000, 0b11011000
"""Truth tables. Bit k is the result when the inputs are the bits of k, the first input lowest."""

Gate = tuple[int, ...]
"""A truth table, then the input nodes."""
Use = Literal["data", "mask", "selector"] | int
"""Of a variable. A number is its place in a length or a count."""
Pairs = Sequence[tuple[int, int]]
Weights = dict[tuple[int, ...], int]
"""A polynomial over the integers. A monomial is distinct nodes, the latest first."""


@dataclass(eq=False)
class Sum:
    """The fact that a polynomial equals the number with these digits; the last is its sign."""

    polynomial: Callable[[], Weights]
    digits: list[int]
    nodes: range = range(0)
    """Those that were made for it."""
    high: int | None = None
    used: int = 0
    """How many of its lowest digits have been asked for."""


class Observer(Protocol):
    """Sees what is new, and may have the checker show it equal to something older.

    Whatever it answers is sound.
    """

    def new_sample(self, use: Use) -> int: ...

    def is_masked(self, node: int) -> bool: ...

    def node_made(self, node: int) -> None: ...

    def sum_made(self, made: Sum) -> None: ...

    def digits_used(self, made: Sum, places: range) -> None: ...

    def equate(self, first: int, second: int, is_brief: bool) -> None: ...

    def equate_jointly(self, pairs: Pairs) -> None: ...


class Graph:
    def __init__(self) -> None:
        self.gates: list[Gate | None] = [None]
        """None for a variable, and for a digit that only its sum defines."""
        self.samples = [0]
        self.equal: dict[int, int] = {}
        """Nodes that the checker has shown equal to a literal, or a bound to be 0."""
        self.sums: dict[int, Sum] = {}
        """For a node, the first sum that has it as a digit."""
        self.highs: dict[tuple[int, ...], int] = {}
        """For the digits of some numbers, a bound that is tighter than their count."""
        self.tests: set[int] = set()
        """The nodes that are the outcome of a comparison."""
        self.sought = 0
        """A hint to the search: a match with a node before this one is worth a long attempt."""
        self.hidden: set[int] = set()
        """A hint too: the bits that hold elements, which no source sees, and what they feed."""
        self.controls: set[int] = set()
        """And the nodes by which the source has chosen among elements."""
        self.amounts: dict[int, tuple[tuple[int, ...], tuple[int, ...]]] = {}
        """And for a bit that it has shifted by a variable, the amount's nodes and the word."""
        self.memo: dict[object, object] = {}
        self.observer: Observer | None = None
        self._made: dict[Gate, int] = {}

    def variable(self, sample: int) -> int:
        """A literal that may be anything. Lane 0 of its node is 0, like that of every node."""
        self.gates.append(None)
        self.samples.append(sample ^ ALL_LANES if sample & 1 else sample)
        return 2 * (len(self.gates) - 1) + (sample & 1)

    def fresh(self, use: Use = "data") -> int:
        """A variable, of which the search is told how it will be used."""
        assert self.observer
        literal = self.variable(self.observer.new_sample(use))
        if use != "selector":
            self.observer.node_made(literal >> 1)
        return literal

    def sample(self, literal: int) -> int:
        found = self.samples[literal >> 1]
        return found ^ ALL_LANES if literal & 1 else found

    def latest(self, literal: int) -> int:
        """The literal that has taken this one's place."""
        while literal >> 1 in self.equal:
            literal = self.equal[literal >> 1] ^ (literal & 1)
        return literal

    def equate(self, first: int, second: int, is_brief: bool = False) -> bool:
        """Whether two literals are known to be equal, once the search has tried."""
        if self.observer and self.latest(first) != self.latest(second):
            self.observer.equate(self.latest(first), self.latest(second), is_brief)
        return self.latest(first) == self.latest(second)

    def equate_all(self, pairs: Pairs) -> bool:
        if any(self.sample(a) != self.sample(b) for a, b in pairs):
            return False
        if self.observer:
            self.observer.equate_jointly(pairs)
        return all(self.equate(a, b, is_brief=True) or self.equate(a, b) for a, b in pairs)

    def parted(self, literal: int) -> tuple[int, int]:
        """Two literals whose XOR it is: one that no mask seems to change, and the rest."""
        literal, observer = self.latest(literal), self.observer
        if not (observer and observer.is_masked(literal >> 1)):
            return literal, 0
        table, *inputs = self.gates[literal >> 1] or (0,)
        if table == XOR and len(inputs) == 2:
            plain, mask = inputs[::-1] if observer.is_masked(inputs[0]) else inputs
            if not observer.is_masked(plain):
                return self.latest(2 * plain) ^ (literal & 1), self.latest(2 * mask)
        return literal & 1, literal & ~1

    def record(self, first: int, second: int) -> None:
        """For the checker, and for a bound: the first literal's node gives way to the second."""
        first, second = self.latest(first), self.latest(second)
        if first >> 1 and first >> 1 != second >> 1:
            self.equal[first >> 1] = second ^ (first & 1)
            if gate := self.gates[first >> 1]:
                self._made[gate] = second ^ (first & 1)

    def _new(self, gate: Gate, sample: int) -> int:
        node = len(self.gates)
        self.gates.append(gate)
        self.samples.append(sample)
        self._made[gate] = 2 * node
        if self.observer:
            self.observer.node_made(node)
        return self.latest(self._made[gate])

    def xor(self, first: int, second: int) -> int:
        if first > second:
            first, second = second, first
        a, b = first >> 1, second >> 1
        if a == b or not a:
            return first ^ second
        found = self._made.get((XOR, a, b))
        if found is None:
            found = self._new((XOR, a, b), self.samples[a] ^ self.samples[b])
        return found ^ ((first ^ second) & 1)

    def both(self, first: int, second: int) -> int:
        if first > second:
            first, second = second, first
        if first < 2 or first >> 1 == second >> 1:
            return second if first in (1, second) else 0
        flip = first & second & 1
        table = 0b1110 if flip else 8 >> ((first & 1) + 2 * (second & 1))
        gate = (table, first >> 1, second >> 1)
        found = self._made.get(gate)
        if found is None:
            sample = self.sample(first) & self.sample(second)
            found = self._new(gate, sample ^ ALL_LANES if flip else sample)
        return found ^ flip

    def either(self, first: int, second: int) -> int:
        return self.both(first ^ 1, second ^ 1) ^ 1

    def choose(self, condition: int, yes: int, no: int) -> int:
        return yes if yes == no else self.gate(CHOICE, (condition, yes, no))

    def gate(self, table: int, literals: Sequence[int]) -> int:
        """Any function of a few literals."""
        nodes = sorted({0, *[literal >> 1 for literal in literals]})
        shape = tuple([2 * nodes.index(literal >> 1) + (literal & 1) for literal in literals])
        table, kept, flip = _normal(table, shape)
        if len(kept) < 2:
            return 2 * nodes[kept[0]] + flip if kept else flip
        gate = (table, *[nodes[at] for at in kept])
        found = self._made.get(gate)
        if found is None:
            inputs = [self.samples[node] for node in gate[1:]]
            found = self._new(gate, evaluator(table, len(kept))(*inputs))
        return found ^ flip

    def is_shallow(self, roots: Iterable[int], most: int) -> bool:
        """Whether at most so many nodes lead to these from variables that may be anything."""
        seen = set(roots)
        pending = list(seen)
        while pending and len(seen) <= most:
            gate = self.gates[node := pending.pop()]
            if gate is None and node in self.sums:
                return False
            pending += (fresh := [each for each in (gate or ())[1:] if each not in seen])
            seen.update(fresh)
        return not pending

    def cone(self, roots: Iterable[int], cut: Iterable[int] = ()) -> tuple[list[int], list[int]]:
        """The gates between some nodes and a cut, in order, and the nodes that feed them."""
        stops, seen = set(cut), set(roots)
        pending, gates, leaves = list(seen), [], []
        while pending:
            node = pending.pop()
            gate = self.gates[node]
            if gate is None or node in stops:
                leaves += [node] if node else []
                continue
            gates.append(node)
            fresh = [each for each in gate[1:] if each not in seen]
            seen.update(fresh)
            pending += fresh
        return sorted(gates), leaves

    def run(self, gates: Sequence[int], values: dict[int, int]) -> None:
        """Adds the values of gates to those of their leaves, for many lanes at once."""
        for node in gates:
            table, *inputs = self.gates[node] or ()
            values[node] = evaluator(table, len(inputs))(*[values[each] for each in inputs])


@cache
def _normal(table: int, shape: tuple[int, ...]) -> tuple[int, tuple[int, ...], int]:
    """A table over literals of the nodes 0, 1, 2..., as one over just those that matter."""

    def result(setting: int) -> int:
        row = sum(((setting >> (each >> 1) ^ each) & 1) << at for at, each in enumerate(shape))
        return (table >> row) & 1

    count = max(shape) >> 1
    rows = [result(setting << 1) for setting in range(1 << count)]
    kept = [
        at for at in range(count) if any(row != rows[k ^ (1 << at)] for k, row in enumerate(rows))
    ]
    settings = [0]
    for at in kept:
        settings += [setting | (1 << at) for setting in settings]
    normal = sum((rows[setting] ^ rows[0]) << k for k, setting in enumerate(settings))
    return normal, tuple(at + 1 for at in kept), rows[0]


@cache
def evaluator(table: int, count: int) -> Callable[..., int]:
    """A gate as a function of integers, lane by lane."""

    def text(table: int, count: int) -> str:
        if not table or not count:
            return "-1" if table else "0"
        half = 1 << (count - 1)
        low = table & ((1 << half) - 1)
        rest, change = text(low, count - 1), text(low ^ (table >> half), count - 1)
        part = f"x{count - 1}" if change == "-1" else f"x{count - 1}&({change})"
        return rest if change == "0" else part if rest == "0" else f"{rest}^{part}"

    names = ",".join(f"x{at}" for at in range(count))
    function: Callable[..., int] = eval(f"lambda {names}: {text(table, count)}")
    return function


@cache
def coefficients(table: int, count: int) -> list[tuple[tuple[int, ...], int]]:
    """A gate as a polynomial over the integers, in the places of its inputs."""
    weights = [(table >> row) & 1 for row in range(1 << count)]
    for at in range(count):
        for row in range(1 << count):
            if (row >> at) & 1:
                weights[row] -= weights[row ^ (1 << at)]
    return [
        (tuple(at + 1 for at in reversed(range(count)) if (row >> at) & 1), weight)
        for row, weight in enumerate(weights)
        if weight
    ]
