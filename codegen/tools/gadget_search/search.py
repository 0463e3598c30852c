"""The exhaustive search. Every wire must be secure, and two of them must XOR to the function.

It first finds all the sets of wires with the fewest gates. On a two-operand core it orders each of
them for the fewest moves, and then rules out that more gates and fewer moves are any cheaper.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache

from .gates import Gate, InstructionSet
from .wires import ONES, SHARES, secure_wires, symmetries

Wires = frozenset[int]


@dataclass(frozen=True)
class Step:
    wire: int
    gate: Gate
    a: int
    b: int
    moved: bool
    """Whether `a` is copied first, so that it survives."""


@dataclass(frozen=True)
class Circuit:
    steps: tuple[Step, ...]
    outputs: tuple[int, int]

    @property
    def moves(self) -> int:
        return sum(step.moved for step in self.steps)

    @property
    def cost(self) -> int:
        return len(self.steps) + self.moves


def cheapest(function: int, instructions: InstructionSet) -> Circuit:
    search = _Search(function, instructions)
    fewest = search.fewest_gates()
    gates = len(fewest[0]) - len(SHARES)
    best = None
    for wires in fewest:
        best = search.program(wires, best.cost - 1 if best else 2 * gates, gates) or best
        if best and not best.moves:
            break
    assert best
    while best.cost > gates + 1 and (
        better := search.program(secure_wires(), best.cost - 1, best.cost - gates - 2)
    ):
        best = better
    return best


class _Search:
    def __init__(self, function: int, instructions: InstructionSet) -> None:
        self.function, self.instructions = function, instructions
        self.renamings = symmetries(function)
        self.results = cache(self._results)
        self.either_way = cache(self._either_way)
        self.apart = cache(self._apart)

    def _results(self, a: int, b: int) -> list[tuple[int, Gate]]:
        """The secure wires that one gate makes of these. With a == b, the unary gates'."""
        made = (
            (gate.apply(a, b), gate) for gate in self.instructions.gates if gate.unary == (a == b)
        )
        return [(wire, gate) for wire, gate in made if wire in secure_wires()]

    def _either_way(self, a: int, b: int) -> Wires:
        return frozenset(wire for wire, _ in (*self.results(a, b), *self.results(b, a)))

    def _canonical(self, wires: Collection[int]) -> tuple[int, ...]:
        return min(tuple(sorted(map(renamed.__getitem__, wires))) for renamed in self.renamings)

    def _next(self, wires: Collection[int]) -> set[int]:
        return (
            set()
            .union(*(self.either_way(a, b) for a in wires for b in wires if a <= b))
            .difference(wires)
        )

    def _outputs(self, wires: Collection[int]) -> tuple[int, int] | None:
        return next(
            (
                (wire, wire ^ self.function)
                for wire in sorted(wires)
                if wire ^ self.function in wires
            ),
            None,
        )

    def fewest_gates(self) -> list[Wires]:
        """Every smallest set of wires that holds both outputs, but for renamings."""
        level = {self._canonical(SHARES)}
        if self._outputs(SHARES):
            return [frozenset(SHARES)]
        if found := [
            frozenset({*SHARES, wire})
            for wire in sorted(self._next(SHARES))
            if wire ^ self.function in SHARES
        ]:
            return found
        while True:
            ends = {
                self._canonical((*wires, *pair))
                for wires in level
                for pair in self._last_two(wires)
            }
            if ends:
                return list(map(frozenset, sorted(ends)))
            level = {
                self._canonical((*wires, wire)) for wires in level for wire in self._next(wires)
            }

    def _last_two(self, wires: tuple[int, ...]) -> Iterator[tuple[int, int]]:
        """The pairs of gates that finish the job. Looking ahead saves the two largest levels."""
        function, reachable = self.function, self._next(wires)
        wanted = secure_wires().intersection(wire ^ function for wire in wires)
        for first in reachable:
            if first ^ function in reachable:
                yield first, first ^ function
            goals = wanted | {first ^ function} if first ^ function in secure_wires() else wanted
            if goals:
                for other in (*wires, first):
                    yield from ((first, last) for last in goals & self.either_way(first, other))

    def _apart(self, wire: int) -> int:
        """A bit for each pair of inputs on which the wire differs."""
        return sum((wire ^ ONES * (wire >> row & 1)) << 16 * row for row in range(16))

    def program(self, allowed: Wires, most: int, most_moves: int) -> Circuit | None:
        """The cheapest order of gates on the `allowed` wires, if any is within these limits."""
        two_operand, needed = self.instructions.two_operand, self.apart(self.function)
        symmetric = allowed == secure_wires()
        levels: list[list[tuple[Wires, int, tuple[Step, ...]]]] = [[] for _ in range(most + 1)]
        levels[0].append((frozenset(SHARES), 0, ()))
        seen: dict[tuple[object, int], int] = {}
        for cost, level in enumerate(levels):
            for live, _, steps in level:
                if outputs := self._outputs(live):
                    return Circuit(steps, outputs)
            for live, moves, steps in level if cost < most else ():
                for a in sorted(live):
                    rest = live - {a}
                    known = 0
                    for wire in rest:
                        known |= self.apart(wire)
                    for b in sorted(live):
                        for wire, gate in self.results(a, b):
                            if wire in live or wire not in allowed:
                                continue
                            # `a` may go only if the function still follows from what is left.
                            ways = [(rest, False)] * (
                                two_operand and not needed & ~(known | self.apart(wire))
                            )
                            ways += [(live, two_operand)] * (moves + two_operand <= most_moves)
                            for kept, moved in ways:
                                total = cost + 1 + moved
                                if total > most or (
                                    total == most and wire ^ self.function not in kept
                                ):
                                    continue
                                after = kept | {wire}
                                key = (
                                    self._canonical(after) if symmetric else after,
                                    moves + moved,
                                )
                                if total < seen.get(key, most + 1):
                                    seen[key] = total
                                    levels[total].append(
                                        (
                                            after,
                                            moves + moved,
                                            (*steps, Step(wire, gate, a, b, moved)),
                                        )
                                    )
        return None
