"""Cuts a formula into steps, each a small formula that a shared kernel computes."""

from dataclasses import replace

from codegen.flow.formula import Formula, Node, Operation, Place
from codegen.target import Target

from ..graph import Graph, labels, readers
from ..steps import Step, kernel_formula
from .expand import small_factor
from .powers import is_run_of_squarings

_SUMS = (Operation.ADD, Operation.SUB)
_LINEAR = (*_SUMS, Operation.NEG, Operation.CONSTRUCT, Operation.SHIFT, Operation.HALVE)
_VIEWS = (Operation.INPUT, Operation.COEFFICIENT)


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
        if node.operation is Operation.CONSTANT:
            # A constant that is added comes from a table, unless it is worth a kernel of its own.
            if joins or not any(nodes[user].operation in _SUMS for user in users[index]):
                inner.add(index)
        elif joins and is_linear(node) and len(users[index]) == 1 and leaves[index] <= 2:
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
        placed
        for step in others
        for placed in (*(waiting.pop(x) for x in step.operands if x in waiting), step)
    ]


def _step(
    formula: Formula, root: int, inner: set[int], target: Target, shares: bool, label: str
) -> Step:
    """With `shares`, an operand that is read twice is one parameter."""
    graph, operands = Graph(), list[int]()
    node, repeat = formula.nodes[root], 1
    if is_run_of_squarings(node):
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
    kernel = kernel_formula(graph, result, [formula.nodes[operand].type for operand in operands])
    return Step(root, kernel, tuple(operands), repeat, label)
