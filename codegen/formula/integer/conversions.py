"""Writes conversions to and from Montgomery form as products, which can share a kernel."""

from dataclasses import replace

from codegen.flow.formula import Formula, Node, Operation, Place
from codegen.front.layout import representation, size_of
from codegen.front.types import U8, Array, PrimeField
from codegen.target import Target

from ..graph import Graph, rewritten


def conversions_as_products(formula: Formula, target: Target) -> Formula:
    def rule(graph: Graph, node: Node) -> int | None:
        source = graph.nodes[node.operands[0]] if node.operands else node
        field = source.type if node.operation is Operation.TO_BYTES else node.type
        if not (isinstance(field, PrimeField) and representation(field, target).montgomery):
            return None
        if node.operation is Operation.TO_BYTES:
            plain = graph.scale(node.operands[0], representation(field, target).element(1))
            return graph.node(replace(node, operation=Operation.TO_STORED, operands=(plain,)))
        if node.operation is Operation.FROM_BYTES:
            return _from_bytes(graph, field, source, target)
        return None

    return rewritten(formula, rule)


def _from_bytes(graph: Graph, field: PrimeField, source: Node, target: Target) -> int:
    """Each piece is a stored form as it is, or after one masked subtraction."""
    assert isinstance(source.value, Place)
    form, size = representation(field, target), size_of(source.type, target)
    step = min(((form.limit + form.modulus + 1).bit_length() - 1) // 8, form.size)
    total = graph.constant(field, 0)
    for at in range(0, size, step):
        piece = graph.apply(
            Operation.INPUT, Array(U8, min(step, size - at)), value=source.value.at(at)
        )
        stored = graph.apply(Operation.FROM_STORED, field, piece)
        total = graph.add(total, graph.scale(stored, form.scale << 8 * at))
    return total
