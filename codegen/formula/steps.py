"""A step of a split formula: a small formula that a shared kernel computes."""

from dataclasses import dataclass

from codegen.flow.formula import Aliasing, Formula, Node, Operation, Place
from codegen.front.layout import size_of
from codegen.front.types import Type, Word
from codegen.target import Target

from .graph import Graph

_NAMES = ("r", "a", "b", "c", "d", "e")


@dataclass(frozen=True)
class Step:
    """Computes one node. The kernel's first parameter is the result, and the rest its operands."""

    node: int
    kernel: Formula
    operands: tuple[int, ...]
    repeat: int = 1
    """After the first time, the result takes the place of every operand."""
    label: str = ""


def _moves_up(node: Node) -> bool:
    if node.operation is Operation.SHIFT:
        return isinstance(node.value, int) and node.value < 0
    return node.operation in (Operation.WIDE_MUL, Operation.CLMUL)


def kernel_formula(graph: Graph, result: int, inputs: list[Type]) -> Formula:
    """A formula whose result may lie where any of its inputs does.

    Among integers it may only start there, and not even that if its words move up. Otherwise all
    of a long operand would have to be read before the first store.
    """
    last, pairs = graph.nodes[result], {(0, index + 1) for index in range(len(inputs))}
    same = {(0, index) for index, type_ in enumerate(inputs, 1) if type_ == last.type}
    others = pairs - same
    if all(isinstance(node.type, Word) for node in graph.nodes):
        same, others = set() if any(map(_moves_up, graph.nodes)) else pairs, set()
    return graph.finish(
        1 + len(inputs),
        [(Place(0), result)],
        Aliasing(frozenset(same), frozenset(others)),
        _NAMES[: 1 + len(inputs)],
    )


def copy_formula(type_: Type) -> Formula:
    graph = Graph()
    return kernel_formula(graph, graph.apply(Operation.INPUT, type_, value=Place(1)), [type_])


def product_formula(factor: Type, result: Type, parameters: int = 2) -> Formula:
    """With one parameter, a square."""
    graph = Graph()
    inputs = [graph.apply(Operation.INPUT, factor, value=Place(k + 1)) for k in range(parameters)]
    operation = Operation.WIDE_MUL if isinstance(result, Word) else Operation.MUL
    product = graph.apply(operation, result, inputs[0], inputs[-1])
    return kernel_formula(graph, product, [factor] * parameters)


def view_of(formula: Formula, index: int, target: Target) -> tuple[int, int]:
    """The node whose memory holds this one, and the offset there."""
    node = formula.nodes[index]
    if node.operation is Operation.COEFFICIENT:
        assert isinstance(node.value, int)
        return node.operands[0], node.value * size_of(node.type, target)
    return index, 0
