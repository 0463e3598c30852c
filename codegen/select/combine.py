"""Rewrites of a basic block that depend on how often its nodes are used."""

from collections import Counter

from .graph import Node
from .limbs import is_op


def lone_nodes(nodes: list[Node], escapes: set[Node]) -> set[Node]:
    """Those of the basic block that have exactly one use."""
    uses = Counter(source for node in nodes for source in node.inputs)
    return {node for node in nodes if uses[node] == 1 and node not in escapes}


def accumulate_in_place(nodes: list[Node], escapes: set[Node]) -> list[Node]:
    """For two-address cores: total ^ (a ^ b) becomes (total ^ a) ^ b where a and b live on."""
    lone = lone_nodes(nodes, escapes)
    last = {source: node for node in nodes for source in node.inputs}
    position = {node: i for i, node in enumerate(nodes)}
    moved: dict[Node, Node] = {}

    def outlives(source: Node, node: Node) -> bool:
        return source in escapes or position[last[source]] > position[node]

    for node in nodes:
        if not is_op(node, "xor") or len(node.inputs) != 2:
            continue
        for total, inner in (node.inputs, node.inputs[::-1]):
            if (
                inner in lone
                and is_op(inner, "xor")
                and len(inner.inputs) == 2
                and inner not in moved
                and not outlives(total, node)
                and all(outlives(source, node) for source in inner.inputs)
            ):
                a, b = inner.inputs
                inner.args, inner.ones, inner.is_mask = (total, a), total.ones | a.ones, False
                node.args, moved[node] = (inner, b), inner
                break
    late = set(moved.values())
    return [
        one
        for node in nodes
        if node not in late
        for one in ((moved[node], node) if node in moved else (node,))
    ]
