"""Finds a short circuit of and, or, xor and not for a small S-box.

A signal is named by its truth table: bit x is its value on the input x. A beam search adds one
output at a time, by each of its shortest formulas over the signals that exist already.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations, islice, product

from .inverse_boxes import inverse_circuit
from .xor_networks import Gate, Gates, add_sums

_BEAM = 12
_FORMULAS = 8
_MOST_SEARCHED_INPUTS = 4


@dataclass(frozen=True)
class Circuit:
    """Wires are numbered: the inputs, then one for each gate. A constant output is -1 or -2."""

    gates: tuple[Gate, ...]
    outputs: tuple[int, ...]


ZERO, ONE = -1, -2


@cache
def find_circuit(entries: tuple[int, ...], outputs: int) -> Circuit:
    """For a table whose length is a power of two, and the low `outputs` bits of its entries."""
    count, full = len(entries).bit_length() - 1, (1 << len(entries)) - 1
    inputs = [_truth(range(len(entries)), bit) for bit in range(count)]
    targets = [_truth(entries, bit) for bit in range(outputs)]
    wanted = sorted(set(targets) - {0, full, *inputs})
    best: Gates = {}
    if not add_sums(wanted, inputs, full, best):
        best = inverse_circuit(entries, inputs, wanted, _add_small_box) or _any_box(wanted, inputs)
    return _numbered(best, inputs, targets, full)


def linear_circuit(rows: tuple[int, ...], count: int) -> Circuit:
    """Output i is the sum of the inputs that `rows[i]` marks, and of 1 if it marks bit `count`."""
    gates: Gates = {}
    inputs, one = [1 << bit for bit in range(count)], 1 << count
    add_sums(rows, inputs, one, gates)
    return _numbered(gates, inputs, list(rows), one)


def _numbered(gates: Gates, inputs: list[int], targets: list[int], full: int) -> Circuit:
    needed = set(targets)
    for signal, (_, a, b) in reversed(gates.items()):
        if signal in needed:
            needed |= {a, b}
    kept = {signal: gate for signal, gate in gates.items() if signal in needed - {*inputs}}
    wires = {signal: i for i, signal in enumerate([*inputs, *kept])} | {0: ZERO, full: ONE}
    return Circuit(
        tuple((op, wires[a], wires[b]) for op, a, b in kept.values()),
        tuple(wires[target] for target in targets),
    )


def _any_box(wanted: list[int], inputs: list[int]) -> Gates:
    full = (1 << (1 << len(inputs))) - 1
    best: Gates = {}
    for target in wanted:
        _expand(target, inputs, full, best)
    if len(inputs) <= _MOST_SEARCHED_INPUTS:
        best = min(_search(wanted, inputs, full), best, key=len)
    return best


def _add_small_box(targets: list[int], signals: list[int], gates: Gates) -> None:
    """For targets that are functions of a few signals over 256 inputs."""
    entries = [0] * (1 << len(signals))
    for x in range(256):
        index, entry = (
            sum((signal >> x & 1) << bit for bit, signal in enumerate(side))
            for side in (signals, targets)
        )
        entries[index] = entry
    wires, full = list(signals), (1 << 256) - 1
    for op, a, b in find_circuit(tuple(entries), len(targets)).gates:
        x, y = wires[a], wires[b]
        wires.append({"and": x & y, "or": x | y, "xor": x ^ y, "not": x ^ full}[op])
        gates.setdefault(wires[-1], (op, x, y))


def _truth(entries: tuple[int, ...] | range, bit: int) -> int:
    return sum((entry >> bit & 1) << x for x, entry in enumerate(entries))


def _expand(target: int, inputs: list[int], full: int, gates: Gates) -> None:
    """Adds the target as f0 ^ (x & (f0 ^ f1)), for the last input x on which it depends."""
    if target in gates or target in (0, full, *inputs):
        return
    for bit, signal in reversed(list(enumerate(inputs))):
        low, high = target & ~signal, (target & signal) >> (1 << bit)
        if low != high:
            break
    base, change = low | low << (1 << bit), (low ^ high) | (low ^ high) << (1 << bit)
    _expand(base, inputs, full, gates)
    _expand(change, inputs, full, gates)
    term = change & signal
    if term not in gates and term != signal:
        gates[term] = ("and", change, signal)
    if base:
        gates.setdefault(target, ("not", term, term) if base == full else ("xor", base, term))


def _search(wanted: list[int], inputs: list[int], full: int) -> Gates:
    beam: list[Gates] = [{}]
    for _ in wanted:
        grown: dict[frozenset[int], Gates] = {}
        for gates in beam:
            missing = [target for target in wanted if target not in gates]
            reach = _Reach([*inputs, *gates], full)
            for target in missing:
                for formula in islice(reach.formulas(target), _FORMULAS):
                    grown.setdefault(frozenset(gates | formula), gates | formula)
            if not grown or not missing:
                fallback = dict(gates)
                for target in missing[:1]:
                    _expand(target, inputs, full, fallback)
                grown.setdefault(frozenset(fallback), fallback)
        beam = sorted(grown.values(), key=len)[:_BEAM]
    return beam[0]


class _Reach:
    """The signals that one or two more gates can make."""

    def __init__(self, signals: list[int], full: int) -> None:
        self._full = full
        self._made: dict[int, Gate | None] = dict.fromkeys([*signals, 0, full])
        first = self._level(combinations(signals, 2), signals)
        self._levels = [signals, first, self._level(product(first, signals), first)]
        self._depth = {one: depth for depth, level in enumerate(self._levels) for one in level}

    def _level(self, pairs: Iterator[tuple[int, int]], singles: list[int]) -> list[int]:
        made, before = self._made, len(self._made)
        for a, b in pairs:
            for op, signal in (("xor", a ^ b), ("and", a & b), ("or", a | b)):
                if signal not in made:
                    made[signal] = (op, a, b)
        for a in singles:
            made.setdefault(a ^ self._full, ("not", a, a))
        return list(made)[before:]

    def _gates(self, *signals: int) -> Gates:
        gates: Gates = {}
        for signal in signals:
            if gate := self._made[signal]:
                gates |= self._gates(*gate[1:])
                gates[signal] = gate
        return gates

    def formulas(self, target: int) -> Iterator[Gates]:
        """Shortest first."""
        if target in self._depth:
            yield self._gates(target)
        for flip in (0, self._full):
            for left, right in ((0, 1), (0, 2), (1, 1), (1, 2), (2, 2)):
                for a in self._levels[left]:
                    if self._depth.get(b := a ^ target ^ flip) == right and (left < right or a < b):
                        gates = self._gates(a, b)
                        if not {a ^ b, target} & gates.keys() and self._depth.get(a ^ b) != 0:
                            gates[a ^ b] = ("xor", a, b)
                            yield gates | ({target: ("not", a ^ b, a ^ b)} if flip else {})
