"""Cuts a formula into steps, each a small formula that a shared kernel computes."""

from dataclasses import dataclass, replace

from codegen.flow.formula import Aliasing, Formula, Node, Operation, Place
from codegen.front.layout import size_of
from codegen.front.types import Type
from codegen.target import Target

from .expand import small_factor
from .graph import Graph, labels, readers

_LINEAR = (Operation.ADD, Operation.SUB, Operation.NEG, Operation.CONSTRUCT)
_VIEWS = (Operation.INPUT, Operation.COEFFICIENT)
_NAMES = ("r", "a", "b", "c", "d")


@dataclass(frozen=True)
class Step:
    """Computes one node. The kernel's first parameter is the result, and the rest its operands."""

    node: int
    kernel: Formula
    operands: tuple[int, ...]
    repeat: int = 1
    """After the first time, the result takes the place of every operand."""
    label: str = ""


def kernel_formula(graph: Graph, result: int, inputs: list[Type]) -> Formula:
    """A formula whose result may lie where any of its inputs does."""
    same = {
        (0, index) for index, type_ in enumerate(inputs, 1) if type_ == graph.nodes[result].type
    }
    others = {(0, index + 1) for index in range(len(inputs))} - same
    return graph.finish(
        1 + len(inputs),
        [(Place(0), result)],
        Aliasing(frozenset(same), frozenset(others)),
        _NAMES[: 1 + len(inputs)],
    )


def copy_formula(type_: Type) -> Formula:
    graph = Graph()
    return kernel_formula(graph, graph.apply(Operation.INPUT, type_, value=Place(1)), [type_])


def view_of(formula: Formula, index: int, target: Target) -> tuple[int, int]:
    """The node whose memory holds this one, and the offset there."""
    node = formula.nodes[index]
    if node.operation is Operation.COEFFICIENT:
        assert isinstance(node.value, int)
        return node.operands[0], node.value * size_of(node.type, target)
    return index, 0


def split(formula: Formula, target: Target, merge: bool, squares: bool) -> list[Step]:
    """With `merge`, a step may hold several sums, which it reduces once.

    Without `squares`, a square is a product of two operands, so that it needs no kernel of its own.
    """
    nodes, users = formula.nodes, readers(formula.nodes)
    outputs = {index for _, index in formula.outputs}

    def is_linear(node: Node) -> bool:
        return node.operation in _LINEAR or small_factor(formula, node, target) is not None

    inner: set[int] = set()
    leaves: list[int] = []
    for index, node in enumerate(nodes):
        leaves.append(sum(leaves[operand] if operand in inner else 1 for operand in node.operands))
        if index in outputs or not all(is_linear(nodes[user]) for user in users[index]):
            continue
        joins = merge or nodes[users[index][0]].operation is Operation.CONSTRUCT
        if node.operation is Operation.CONSTANT or (
            joins and is_linear(node) and len(users[index]) == 1 and leaves[index] <= 2
        ):
            inner.add(index)
    shares = [merge if is_linear(node) else squares for node in nodes]
    steps = [
        _step(formula, index, inner, target, shares[index], label)
        for index, label in enumerate(labels(formula))
        if index not in inner and nodes[index].operation not in _VIEWS
    ]
    return _constants_last(formula, steps)


def _constants_last(formula: Formula, steps: list[Step]) -> list[Step]:
    """Each constant comes just before its first reader, so that it holds no slot until then."""
    outputs = {index for _, index in formula.outputs}
    viewed = {node.operands[0] for node in formula.nodes if node.operation is Operation.COEFFICIENT}
    waiting = {
        step.node: step
        for step in steps
        if step.node not in outputs | viewed
        and formula.nodes[step.node].operation is Operation.CONSTANT
    }
    others = [step for step in steps if step.node not in waiting]
    return [
        each
        for step in others
        for each in (*(waiting.pop(x) for x in step.operands if x in waiting), step)
    ]


def _step(
    formula: Formula, root: int, inner: set[int], target: Target, shares: bool, label: str
) -> Step:
    """With `shares`, an operand that is read twice is one parameter."""
    graph, operands = Graph(), list[int]()
    node, repeat = formula.nodes[root], 1
    if node.operation is Operation.POWER:
        assert isinstance(node.value, int)
        repeat = node.value.bit_length() - 1
        node = Node(Operation.MUL, node.type, node.operands * 2)

    def copy(node: Node) -> int:
        small = small_factor(formula, node, target)
        made = []
        for operand in node.operands:
            if operand in inner or small and operand != small[0]:
                made.append(copy(formula.nodes[operand]))
                continue
            if operand not in operands or not shares:
                operands.append(operand)
            position = operands.index(operand) + 1 if shares else len(operands)
            made.append(
                graph.apply(Operation.INPUT, formula.nodes[operand].type, value=Place(position))
            )
        return graph.node(replace(node, operands=tuple(made), name=""))

    result = copy(node)
    kernel = kernel_formula(graph, result, [formula.nodes[each].type for each in operands])
    return Step(root, kernel, tuple(operands), repeat, label)
