"""Rewrites inverses and powers as products and runs of squarings."""

from codegen.flow.formula import Formula, Node, Operation
from codegen.front.types import ExtensionField, PrimeField, Type

from ..chains import addition_chain
from ..graph import Graph, rewritten, show_number
from .extension import without_extension_inverses

_LEAST_LOOP = 3


def without_powers(formula: Formula, window: int) -> Formula:
    """An equal formula with no inverse, whose only powers are 2^k: loops of k squarings."""

    def rule(graph: Graph, node: Node) -> int | None:
        if node.operation is Operation.INVERSE:
            assert isinstance(node.type, PrimeField)
            return _power(graph, node.type, node.operands[0], node.type.modulus - 2, window)
        if node.operation is Operation.POWER:
            assert isinstance(node.value, int)
            return _power(graph, node.type, node.operands[0], node.value, window)
        return None

    return rewritten(without_extension_inverses(formula), rule)


def _power(graph: Graph, field: Type, base: int, exponent: int, window: int) -> int:
    if exponent == 0:
        one = (1, 0) if isinstance(field, ExtensionField) else 1
        return graph.apply(Operation.CONSTANT, field, value=one)
    name, powers = graph.nodes[base].name or "x", {1: base}
    for count, link in enumerate(addition_chain(exponent, widest=window), 1):
        index = powers[link.base]
        if link.doublings >= _LEAST_LOOP:
            index = graph.apply(Operation.POWER, field, index, value=1 << link.doublings)
        else:
            for _ in range(link.doublings):
                index = graph.apply(Operation.MUL, field, index, index)
        if link.addend:
            index = graph.apply(Operation.MUL, field, index, powers[link.addend])
        text = show_number(link.exponent)
        text = f"e{count}" if "0x" in text else f"({text})" if " " in text else text
        powers[link.exponent] = graph.name(index, f"{name}^{text}")
    return powers[exponent]
