"""Writes conversions to and from Montgomery form as products, which can share a kernel."""

from dataclasses import replace

from codegen.flow.formula import Formula, Node, Operation, Place
from codegen.front.layout import representation, size_of
from codegen.front.types import U8, Array, PrimeField
from codegen.target import Target

from ..graph import Graph


def conversions_as_products(formula: Formula, target: Target) -> Formula:
    graph, new = Graph(), list[int]()
    for node in formula.nodes:
        node = replace(node, operands=tuple(new[operand] for operand in node.operands))
        source = graph.nodes[node.operands[0]] if node.operands else node
        field = source.type if node.operation is Operation.TO_BYTES else node.type
        scaled = isinstance(field, PrimeField) and representation(field, target).montgomery
        if scaled and isinstance(field, PrimeField) and node.operation is Operation.TO_BYTES:
            plain = graph.scale(node.operands[0], representation(field, target).element(1))
            new.append(graph.node(replace(node, operation=Operation.TO_STORED, operands=(plain,))))
        elif scaled and isinstance(field, PrimeField) and node.operation is Operation.FROM_BYTES:
            new.append(graph.name(_from_bytes(graph, field, source, target), node.name))
        else:
            new.append(graph.node(node))
    outputs = [(place, new[index]) for place, index in formula.outputs]
    return graph.finish(formula.parameters, outputs, formula.aliasing, formula.parameter_names)


def _from_bytes(graph: Graph, field: PrimeField, source: Node, target: Target) -> int:
    """Each piece is short enough to be a stored form as it is."""
    assert isinstance(source.value, Place)
    form, size = representation(field, target), size_of(source.type, target)
    step, total = ((form.limit + 1).bit_length() - 1) // 8, graph.constant(field, 0)
    for at in range(0, size, step):
        piece = graph.apply(
            Operation.INPUT, Array(U8, min(step, size - at)), value=source.value.at(at)
        )
        stored = graph.apply(Operation.FROM_STORED, field, piece)
        total = graph.add(total, graph.scale(stored, form.scale << 8 * at))
    return total
