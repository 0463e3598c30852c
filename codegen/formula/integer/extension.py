"""Rewrites arithmetic in a quadratic extension as arithmetic in its base field."""

from dataclasses import replace

from codegen.flow.formula import Formula, Node, Operation, Place
from codegen.front.layout import size_of
from codegen.front.types import Array, ExtensionField, Type, Word
from codegen.target import Target

from ..graph import Graph, centred

Pair = tuple[int, ...]
_SMALL = 16


def _half(type_: Type) -> Type:
    """The type of one coefficient's share of an extension element, or of its bytes."""
    if isinstance(type_, Array):
        return Array(type_.element, type_.length // 2)
    assert isinstance(type_, ExtensionField | Word)
    return type_.base if isinstance(type_, ExtensionField) else Word(type_.bits // 2)


def _product(graph: Graph, field: ExtensionField, a: Pair, b: Pair, karatsuba: bool) -> Pair:
    if len(a) == 1 or len(b) == 1:
        return tuple(graph.multiply(x, y) for x in a for y in b)
    if a == b:
        return _square(graph, field, a)
    dense = all(
        graph.number(part) is None or abs(graph.number(part) or 0) > 1 << 32 for part in (*a, *b)
    )
    # The sums come first, so that every input has been read by the time there is a result to store.
    both = graph.multiply(graph.add(*a), graph.add(*b)) if karatsuba and dense else None
    low, high = graph.multiply(a[0], b[0]), graph.multiply(a[1], b[1])
    if both is not None:
        second = graph.subtract(graph.subtract(both, low), graph.scale(high, 1 + field.linear))
        return graph.subtract(low, graph.scale(high, field.constant)), second
    first = graph.subtract(low, graph.scale(high, field.constant))
    cross = graph.add(graph.multiply(a[1], b[0]), graph.multiply(a[0], b[1]))
    return first, graph.subtract(cross, graph.scale(high, field.linear))


def _square(graph: Graph, field: ExtensionField, a: Pair) -> Pair:
    if field.linear == 0 and abs(centred(field.constant, field.base.modulus)) <= _SMALL:
        second = graph.scale(graph.multiply(*a), 2)
        both = graph.multiply(
            graph.add(*a), graph.subtract(a[0], graph.scale(a[1], field.constant))
        )
        first = graph.add(both, graph.scale(graph.multiply(*a), field.constant - 1))
        return first, second
    high = graph.multiply(a[1], a[1])
    return (
        graph.subtract(graph.multiply(a[0], a[0]), graph.scale(high, field.constant)),
        graph.subtract(graph.scale(graph.multiply(*a), 2), graph.scale(high, field.linear)),
    )


def _inverse(graph: Graph, field: ExtensionField, a: Pair) -> tuple[Pair, int]:
    """The conjugate, and the inverse of the norm."""
    conjugate = graph.subtract(a[0], graph.scale(a[1], field.linear)), graph.negate(a[1])
    norm = graph.add(
        graph.multiply(a[0], conjugate[0]), graph.scale(graph.multiply(a[1], a[1]), field.constant)
    )
    inverse = graph.apply(Operation.INVERSE, field.base, graph.name(norm, "norm"))
    return conjugate, graph.name(inverse, "1/norm")


def without_extension_inverses(formula: Formula) -> Formula:
    """Divides the conjugate by the norm, and leaves all else as it is."""
    graph, new = Graph(), list[int]()
    for node in formula.nodes:
        operands = tuple(new[operand] for operand in node.operands)
        if node.operation is Operation.INVERSE and isinstance(field := node.type, ExtensionField):
            pair = tuple(
                graph.apply(Operation.COEFFICIENT, field.base, *operands, value=index)
                for index in range(2)
            )
            conjugate, inverse = _inverse(graph, field, pair)
            scaled = (graph.multiply(part, inverse) for part in conjugate)
            new.append(graph.name(graph.apply(Operation.CONSTRUCT, field, *scaled), node.name))
        else:
            new.append(graph.node(replace(node, operands=operands)))
    outputs = [(place, new[index]) for place, index in formula.outputs]
    return graph.finish(formula.parameters, outputs, formula.aliasing, formula.parameter_names)


def in_base_field(formula: Formula, target: Target, karatsuba: bool) -> Formula:
    """An equal formula with no extension types. It must hold no inverse or power of one."""
    graph, new = Graph(), list[Pair]()
    for node in formula.nodes:
        operands = [new[operand] for operand in node.operands]
        parts = _expand(graph, node, operands, target, karatsuba)
        for index, part in enumerate(parts):
            graph.name(part, f"{node.name}[{index}]" if node.name and len(parts) > 1 else node.name)
        new.append(parts)
    outputs = []
    for place, index in formula.outputs:
        for half, part in enumerate(new[index]):
            outputs.append((place.at(half * size_of(graph.nodes[part].type, target)), part))
            if len(new[index]) > 1:
                graph.name(part, f"{formula.describe(place)}[{half}]")
    return graph.finish(formula.parameters, outputs, formula.aliasing, formula.parameter_names)


def _halves(graph: Graph, node: Node, target: Target) -> Pair:
    assert isinstance(node.value, Place)
    half = _half(node.type)
    return tuple(
        graph.apply(Operation.INPUT, half, value=node.value.at(at))
        for at in (0, size_of(half, target))
    )


def _expand(
    graph: Graph, node: Node, operands: list[Pair], target: Target, karatsuba: bool
) -> Pair:
    field = node.type if isinstance(node.type, ExtensionField) else None
    match node.operation:
        case Operation.INPUT if field:
            return _halves(graph, node, target)
        case Operation.CONSTANT if field:
            assert isinstance(node.value, tuple)
            return tuple(graph.constant(field.base, number) for number in node.value)
        case Operation.COEFFICIENT:
            assert isinstance(node.value, int)
            return (operands[0][node.value],)
        case Operation.CONSTRUCT:
            return operands[0] + operands[1]
        case Operation.ADD if not isinstance(node.type, Word):
            return tuple(map(graph.add, *operands))
        case Operation.SUB if not isinstance(node.type, Word):
            return tuple(map(graph.subtract, *operands))
        case Operation.NEG if not isinstance(node.type, Word):
            return tuple(map(graph.negate, *operands))
        case Operation.MUL if field:
            return _product(graph, field, operands[0], operands[1], karatsuba)
        case Operation.MUL if not isinstance(node.type, Word):
            return (graph.multiply(operands[0][0], operands[1][0]),)
        case Operation.FROM_BYTES if field:
            halves = _halves(graph, graph.nodes[operands[0][0]], target)
            return tuple(graph.apply(node.operation, field.base, half) for half in halves)
        case Operation.CANONICAL | Operation.TO_BYTES if len(operands[0]) == 2:
            return tuple(
                graph.apply(node.operation, _half(node.type), part) for part in operands[0]
            )
    assert field is None, f"{node.operation} of an extension element is split off beforehand"
    flat = tuple(part for operand in operands for part in operand)
    return (graph.node(replace(node, operands=flat)),)
