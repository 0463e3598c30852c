"""Products by constants that need no product in the field."""

from dataclasses import replace

from codegen.flow.formula import Formula, Node, Operation
from codegen.front.types import PrimeField

from ..graph import Graph, rewritten

_MOST_ADDED = 8


def _constant_factor(graph: Graph, node: Node) -> tuple[int, int] | None:
    """For a product with a constant in a prime field: the other operand, and the constant."""
    if node.operation is Operation.MUL and isinstance(node.type, PrimeField):
        for one, other in (node.operands, node.operands[::-1]):
            if (number := graph.number(other)) is not None:
                return one, number
    return None


def with_halvings(formula: Formula) -> Formula:
    """Division by 2 is a masked addition of p, and a shift."""

    def rule(graph: Graph, node: Node) -> int | None:
        if (found := _constant_factor(graph, node)) and isinstance(node.type, PrimeField):
            operand, number = found
            if 2 * number % node.type.modulus == 1:
                return graph.apply(Operation.HALVE, node.type, operand)
        return None

    return rewritten(formula, rule)


def as_additions(formula: Formula) -> Formula:
    """Negations and the least multiples, by the kernels that add and subtract."""

    def rule(graph: Graph, node: Node) -> int | None:
        if node.operation is Operation.NEG and isinstance(node.type, PrimeField):
            zero = graph.constant(node.type, 0)
            return graph.node(
                replace(node, operation=Operation.SUB, operands=(zero, *node.operands))
            )
        if not (found := _constant_factor(graph, node)) or not 2 <= found[1] <= _MOST_ADDED:
            return None
        total = operand = found[0]
        for bit in f"{found[1]:b}"[1:]:
            total = graph.add(total, total)
            total = graph.add(total, operand) if bit == "1" else total
        return total

    return rewritten(formula, rule)
