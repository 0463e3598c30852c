"""The rules by which two literals may be shown equal. Nothing else joins nodes.

The search says what to try: which cut, which substitution next. A bad choice only fails.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cache

import z3

from .graph import Graph, Sum, Weights, coefficients

MOST_CASES = 20
"""In bits."""


def by_cases(graph: Graph, first: int, second: int, cut: Collection[int]) -> bool:
    """Tries every value of the nodes in a cut."""
    gates, leaves = graph.cone([first >> 1, second >> 1], cut)
    if len(leaves) > MOST_CASES:
        return False
    values = {0: 0, **dict(zip(leaves, _columns(len(leaves)), strict=True))}
    graph.run(gates, values)
    if (first ^ second) & 1 or values[first >> 1] != values[second >> 1]:
        return False
    graph.record(first, second)
    return True


@cache
def _columns(count: int) -> list[int]:
    """Lane k of them holds the bits of k."""
    every = (1 << (1 << count)) - 1
    return [every // ((1 << (1 << at)) + 1) << (1 << at) for at in range(count)]


def by_diagrams(
    graph: Graph, pairs: Sequence[tuple[int, int]], order: Sequence[int], steps: int
) -> bool | None:
    """Builds an ordered decision diagram of each literal over a cut. None if it runs out of steps.

    The last node of the cut is decided first.
    """
    gates, leaves = graph.cone([each >> 1 for pair in pairs for each in pair], order)
    order = list(dict.fromkeys([*order, *leaves]))
    made = [(-1, 0, 0), (-1, 1, 1), *((level, 0, 1) for level in range(len(order)))]
    names = {each: name for name, each in enumerate(made)}
    results: dict[tuple[int, ...], int] = {}

    def applied(table: int, *inputs: int) -> int:
        if min(inputs) < 2:
            table, inputs = (
                _restricted(table, tuple(min(each, 2) for each in inputs)),
                tuple(each for each in inputs if each > 1),
            )
        if not table or table == (1 << (1 << len(inputs))) - 1:
            return table & 1
        if table == 0b10 and len(inputs) == 1:
            return inputs[0]
        level = max(made[each][0] for each in inputs)
        if (key := (table, *inputs)) not in results:
            if len(results) > steps:
                raise OverflowError
            ways = (made[each][1:] if made[each][0] == level else (each, each) for each in inputs)
            low, high = (applied(table, *way) for way in zip(*ways, strict=True))
            if low != high and names.setdefault((level, low, high), len(made)) == len(made):
                made.append((level, low, high))
            results[key] = low if low == high else names[level, low, high]
        return results[key]

    found = {0: 0} | {node: 2 + level for level, node in enumerate(order)}
    try:
        for node in gates:
            table, *inputs = graph.gates[node] or ()
            found[node] = applied(table, *[found[each] for each in inputs])
    except (OverflowError, RecursionError):
        return None
    same = [(a, b) for a, b in pairs if not (a ^ b) & 1 and found[a >> 1] == found[b >> 1]]
    for pair in same:
        graph.record(*sorted(map(graph.latest, pair), reverse=True))
    return len(same) == len(pairs)


@cache
def _restricted(table: int, inputs: tuple[int, ...]) -> int:
    """A table over the inputs that are 2, with the others fixed at 0 or 1."""
    rows = [sum((each & 1) << at for at, each in enumerate(inputs))]
    for at, each in enumerate(inputs):
        rows += [row | (1 << at) for row in rows] if each == 2 else []
    return sum(((table >> row) & 1) << at for at, row in enumerate(rows))


def by_solver(
    graph: Graph, first: int, second: int, cut: Collection[int], conflicts: int
) -> bool | set[int] | None:
    """True; or nodes of the cut that tell the two apart when just they are 1; or None."""
    gates, leaves = graph.cone([first >> 1, second >> 1], cut)
    names = {node: at for at, node in enumerate([0, *leaves, *gates], 1)}
    a, b = (names[each >> 1] * (-1 if each & 1 else 1) for each in (first, second))
    clauses = ["-1 0", f"{a} {b} 0", f"{-a} {-b} 0"]
    for node in gates:
        table, *inputs = graph.gates[node] or ()
        clauses.append(_clauses(table, len(inputs)).format(*[names[k] for k in (*inputs, node)]))
    solver = z3.SolverFor("QF_FD")
    solver.set("max_conflicts", conflicts)
    solver.from_string(f"p cnf {len(names)} 0\n" + "\n".join(clauses) + "\n")
    answer = solver.check()
    if answer == z3.unsat:
        graph.record(first, second)
        return True
    if answer != z3.sat:
        return None
    model = solver.model()
    return {node for node in leaves if z3.is_true(model.eval(z3.Bool(names[node])))}


@cache
def _clauses(table: int, count: int) -> str:
    """One for each row: other inputs, or else this result."""
    return "\n".join(
        " ".join("-" * ((row >> at) & 1) + f"{{{at}}}" for at in range(count))
        + (f" {{{count}}} 0" if (table >> row) & 1 else f" -{{{count}}} 0")
        for row in range(1 << count)
    )


class Bound:
    """A polynomial in the nodes that equals a large multiple of one node.

    If it cannot be as large as that multiple, the node is 0.
    """

    UNIT = 1 << 1024

    def __init__(self, graph: Graph, node: int) -> None:
        self.graph, self.node = graph, node
        self.terms: Weights = {(node,): self.UNIT, (): 0}

    def use(self, fact: Sum, factor: int) -> None:
        terms, last = self.terms, len(fact.digits) - 1
        for monomial, weight in fact.polynomial().items():
            terms[monomial] = terms.get(monomial, 0) + weight * factor
        for at, digit in enumerate(map(self.graph.latest, fact.digits)):
            weight = (factor if at == last else -factor) << at
            terms[()] += weight * (digit & 1)
            if digit > 1:
                terms[digit >> 1,] = terms.get((digit >> 1,), 0) + (
                    -weight if digit & 1 else weight
                )

    def conclude(self) -> bool:
        if sum(k for monomial, k in self.terms.items() if k > 0 or not monomial) >= self.UNIT:
            return False
        self.graph.record(2 * self.node, 0)
        return True


class Difference:
    """A polynomial in the nodes that is 0 modulo a power of two just if two words are equal.

    Each step keeps that so. If no term is left, the words are equal. A variable goes by the
    negative of its number, so that it comes after all that can be substituted for.
    """

    def __init__(self, graph: Graph, pairs: Sequence[tuple[int, int]]) -> None:
        """`pairs` has the bits of the two words, lowest first."""
        self.graph, self.pairs, self.mask = graph, pairs, (1 << len(pairs)) - 1
        self.terms: dict[int, Weights] = {}
        """By their latest node."""
        self.work = 0
        for at, (first, second) in enumerate(pairs):
            self._add_literal(first, 1 << at)
            self._add_literal(second, -1 << at)

    def _add(self, monomial: tuple[int, ...], weight: int) -> None:
        top = monomial[0] if monomial else 0
        terms = self.terms.get(top)
        if terms is None:
            if weight & self.mask:
                self.terms[top] = {monomial: weight}
        elif (weight := weight + terms.get(monomial, 0)) & self.mask:
            terms[monomial] = weight
        elif terms.pop(monomial, 0) and not terms:
            del self.terms[top]

    def _name(self, node: int) -> int:
        return node if self.graph.gates[node] or node in self.graph.sums else -node

    def _add_literal(self, literal: int, weight: int) -> None:
        if literal & 1:
            self._add((), weight)
        if literal > 1:
            self._add((self._name(literal >> 1),), -weight if literal & 1 else weight)

    def substitute(self, node: int) -> bool:
        """Puts what a node is in place of it, wherever it is the latest; False for a variable."""
        if node <= 0:
            return False
        same, gate = self.graph.equal.get(node), self.graph.gates[node]
        if same is not None and same >> 1 < node:
            parts: list[tuple[tuple[int, ...], int]] = [((), 1)] if same & 1 else []
            parts += [((self._name(same >> 1),), 1 - 2 * (same & 1))] if same > 1 else []
        elif gate:
            names = (0, *map(self._name, gate[1:]))
            parts = [
                (tuple([names[at] for at in places]), weight)
                for places, weight in coefficients(gate[0], len(gate) - 1)
                if weight & self.mask
            ]
        else:
            return False
        terms = self.terms.pop(node)
        self.work += len(terms) * len(parts)
        for monomial, weight in terms.items():
            rest = monomial[1:]
            for nodes, factor in parts:
                is_sorted = not rest and len(nodes) < 2
                product = nodes if is_sorted else tuple(sorted({*rest, *nodes}, reverse=True))
                self._add(product, weight * factor)
        return True

    def scale(self, bits: int) -> None:
        self.mask = ((self.mask + 1) << bits) - 1
        for terms in self.terms.values():
            self.work += len(terms)
            for monomial in terms:
                terms[monomial] <<= bits

    def narrow(self, count: int) -> None:
        """Gives up all but the lowest bits."""
        self.mask >>= len(self.pairs) - len(self.pairs[:count])
        self.pairs = self.pairs[:count]
        for top, terms in list(self.terms.items()):
            self.work += len(terms)
            self.terms[top] = {each: weight for each, weight in terms.items() if weight & self.mask}
            if not self.terms[top]:
                del self.terms[top]

    def use(self, fact: Sum, factor: int) -> None:
        """Adds a multiple of a sum's polynomial less its digits, which is 0."""
        polynomial = fact.polynomial()
        self.work += len(polynomial) + len(fact.digits)
        for monomial, weight in polynomial.items():
            self._add(tuple(sorted(map(self._name, monomial), reverse=True)), weight * factor)
        *digits, sign = map(self.graph.latest, fact.digits)
        for at, digit in enumerate(digits):
            self._add_literal(digit, -factor << at)
        self._add_literal(sign, factor << len(digits))

    def conclude(self) -> bool:
        if self.terms:
            return False
        for pair in self.pairs:
            latest = sorted(map(self.graph.latest, pair), reverse=True)
            self.graph.record(*(latest if len(self.pairs) > 1 else pair))
        return True
