"""Rewrites a formula to sums, products and runs of squarings, and makes a step of each."""

from dataclasses import replace

from codegen.flow.formula import Formula, Node, Operation, Place
from codegen.formula.chains import addition_chain
from codegen.formula.graph import Graph, labels
from codegen.formula.steps import Step, kernel_formula
from codegen.front.types import BinaryField

_SAME = (Operation.NEG, Operation.CANONICAL, Operation.CONVERT)
_MOST_TERMS = 5  # of a constant factor that is cheaper as shifts than as a product


def is_binary(formula: Formula) -> bool:
    return any(
        isinstance(node.type, BinaryField) or node.operation is Operation.CLMUL
        for node in formula.nodes
    )


def field_of(formula: Formula) -> BinaryField | None:
    return next(
        (node.type.plain for node in formula.nodes if isinstance(node.type, BinaryField)), None
    )


def sparse_factor(formula: Formula, node: Node) -> int:
    """The second factor, if it is a constant with few terms, and else 0."""
    other = formula.nodes[node.operands[1]]
    if other.operation is Operation.CONSTANT and isinstance(other.value, int):
        return other.value if other.value.bit_count() <= _MOST_TERMS else 0
    return 0


def is_product(formula: Formula, node: Node) -> bool:
    return node.operation is Operation.CLMUL or (
        node.operation is Operation.MUL and not sparse_factor(formula, node)
    )


class _Rewriter:
    def __init__(self, tables: bool) -> None:
        self.graph, self.tables = Graph(), tables

    def node(self, node: Node, operands: list[int]) -> int:
        graph, field = self.graph, node.type
        if node.operation in _SAME:
            return operands[0]
        if node.operation is Operation.INPUT or not isinstance(field, BinaryField):
            return graph.node(replace(node, operands=tuple(operands)))
        match node.operation:
            case Operation.MUL:
                return self._multiply(field.plain, *operands)
            case Operation.INVERSE:
                return self._inverse(field.plain, operands[0])
            case Operation.POWER:
                assert isinstance(node.value, int)
                return self._power(field.plain, operands[0], node.value)
        operation = Operation.ADD if node.operation is Operation.SUB else node.operation
        return graph.apply(operation, field.plain, *operands, value=node.value)

    def _multiply(self, field: BinaryField, *operands: int) -> int:
        """A constant or prepared factor comes second."""

        def readiness(index: int) -> int:
            node = self.graph.nodes[index]
            return 2 * (node.operation is Operation.CONSTANT) + (node.type != field)

        left, right = sorted(operands, key=readiness)
        if self.tables and left != right and not readiness(right):
            right = self.graph.apply(Operation.CONVERT, field.prepare("lookups"), right)
        return self.graph.apply(Operation.MUL, field, left, right)

    def _squared(self, field: BinaryField, index: int, times: int) -> int:
        """Only the first squaring of a run may read a prepared element."""
        if times == 1 or times and self.graph.nodes[index].type != field:
            return self._squared(field, self._multiply(field, index, index), times - 1)
        return self.graph.apply(Operation.POWER, field, index, value=1 << times) if times else index

    def _inverse(self, field: BinaryField, element: int) -> int:
        """Itoh and Tsujii's method.

        With b(k) = a^(2^k - 1), b(j + k) is b(j)^(2^k) b(k), and the inverse is b(m - 1)^2.
        """
        name = self.graph.nodes[element].name or "a"
        runs = {1: element}

        def join(j: int, k: int) -> int:
            product = self._multiply(field, self._squared(field, runs[j], k), runs[k])
            runs[j + k] = self.graph.name(product, f"{name}^(2^{j + k} - 1)")
            return j + k

        length = 1
        for digit in f"{field.bits - 1:b}"[1:]:
            length = join(length, length)
            length = join(length, 1) if digit == "1" else length
        return self._squared(field, runs[length], 1)

    def _power(self, field: BinaryField, element: int, exponent: int) -> int:
        if not exponent:
            return self.graph.apply(Operation.CONSTANT, field, value=1)
        exponent = (exponent - 1) % ((1 << field.bits) - 1) + 1
        powers = {1: element}
        for link in addition_chain(exponent):
            index = self._squared(field, powers[link.base], link.doublings)
            powers[link.exponent] = (
                self._multiply(field, index, powers[link.addend]) if link.addend else index
            )
        return powers[exponent]


def rewritten(formula: Formula, tables: bool) -> Formula:
    """All arithmetic is on plain elements. With `tables`, each product prepares a factor."""
    rewriter, new = _Rewriter(tables), list[int]()
    graph = rewriter.graph
    for node in formula.nodes:
        operands = [new[operand] for operand in node.operands]
        new.append(graph.name(rewriter.node(node, operands), node.name))
    outputs = []
    for place, index in formula.outputs:
        wanted, made = formula.nodes[index].type, new[index]
        if graph.nodes[made].type != wanted:
            if graph.nodes[made].operation is Operation.CONSTANT:  # preparing reads from memory
                made = graph.apply(Operation.CANONICAL, graph.nodes[made].type, made)
            made = graph.apply(Operation.CONVERT, wanted, made)
        outputs.append((place, made))
    return graph.finish(formula.parameters, outputs, formula.aliasing, formula.parameter_names)


def split(formula: Formula, squares: bool) -> list[Step]:
    """A constant that is not an output goes into the steps that use it."""
    outputs = {index for _, index in formula.outputs}
    return [
        _step(formula, index, squares, label)
        for index, label in enumerate(labels(formula))
        if (operation := formula.nodes[index].operation) is not Operation.INPUT
        and (operation is not Operation.CONSTANT or index in outputs)
    ]


def _step(formula: Formula, index: int, squares: bool, label: str) -> Step:
    graph, node, repeat = Graph(), formula.nodes[index], 1
    if node.operation is Operation.POWER:
        assert isinstance(node.value, int)
        repeat = node.value.bit_length() - 1
        node = Node(Operation.MUL, node.type, node.operands * 2)
    passed: list[int] = []
    made = []
    for operand in node.operands:
        source = formula.nodes[operand]
        if source.operation is Operation.CONSTANT:
            made.append(graph.node(replace(source, name="")))
            continue
        if operand not in passed or not squares:
            passed.append(operand)
        made.append(graph.apply(Operation.INPUT, source.type, value=Place(len(passed))))
    result = graph.node(replace(node, operands=tuple(made), name=""))
    kernel = kernel_formula(graph, result, [formula.nodes[source].type for source in passed])
    return Step(index, kernel, tuple(passed), repeat, label)
