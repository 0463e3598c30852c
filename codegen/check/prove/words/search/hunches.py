"""Inputs that may show a fault, each as the variables that are 1. No proof relies on them."""

from __future__ import annotations

from collections.abc import Iterator

from codegen.check.prove.words.checker.graph import Graph
from codegen.check.prove.words.checker.rules import by_solver

from .lanes import HALF
from .pairs import CONFLICTS, LARGEST_CONE, LAST_CONFLICTS

RANDOM_LANES, MOST_AIMED = range(HALF - 2, HALF), 6


def input_in(graph: Graph, lane: int) -> set[int]:
    free = (node for node, gate in enumerate(graph.gates) if gate is None)
    return {node for node in free if (graph.samples[node] >> lane) & 1}


def telling_input(
    graph: Graph, first: int, second: int, conflicts: int = LAST_CONFLICTS
) -> set[int] | None:
    """One that makes two literals differ, if it is found. What does not matter is random."""
    if differing := graph.sample(first) ^ graph.sample(second):
        return input_in(graph, differing.bit_length() - 1)
    gates, leaves = graph.cone([first >> 1, second >> 1])
    if len(gates) > LARGEST_CONE or any(leaf in graph.sums for leaf in leaves):
        return None
    answer = by_solver(graph, first, second, (), conflicts)
    if not isinstance(answer, set):
        return None
    return input_in(graph, HALF - 1).difference(leaves) | answer


def telling_inputs(graph: Graph) -> Iterator[set[int]]:
    """Random ones, and then those that set a bit of the machine's which random ones never do."""
    yield from (input_in(graph, lane) for lane in RANDOM_LANES)
    ends: dict[int, None] = {}
    for node in range(graph.sought or len(graph.gates), len(graph.gates)):
        if not graph.samples[node] and node not in graph.equal:
            ends[node] = None
            for each in (graph.gates[node] or ())[1:]:
                ends.pop(each, None)  # of a chain of such bits, the last is set least often
    for node in list(ends)[:MOST_AIMED]:
        if (found := telling_input(graph, 2 * node, 0, CONFLICTS)) is not None:
            yield found
