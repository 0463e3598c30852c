"""Builds and reads the graph of a formula."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from codegen.flow.formula import Aliasing, Formula, Node, Operation, Place
from codegen.front.types import ExtensionField, PrimeField, Type

_SIGNS = {Operation.ADD: "+", Operation.SUB: "-", Operation.MUL: "*", Operation.WIDE_MUL: "*"}
_LONGEST_LABEL = 60


def centred(number: int, modulus: int) -> int:
    """The residue that is nearest to 0."""
    return (number + modulus // 2) % modulus - modulus // 2


def base_field(type_: Type) -> PrimeField | None:
    if isinstance(type_, ExtensionField):
        return type_.base
    return type_ if isinstance(type_, PrimeField) else None


class Graph:
    """Shares equal nodes, and folds constants of prime fields."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._known: dict[Node, int] = {}

    def node(self, node: Node) -> int:
        if node not in self._known:
            self._known[node] = len(self.nodes)
            self.nodes.append(node)
        return self._known[node]

    def apply(
        self,
        operation: Operation,
        type_: Type,
        *operands: int,
        value: Place | int | tuple[int, ...] | None = None,
    ) -> int:
        return self.node(Node(operation, type_, operands, value))

    def name(self, index: int, name: str) -> int:
        if name and not self.nodes[index].name:
            self.nodes[index] = replace(self.nodes[index], name=name)
        return index

    def constant(self, field: PrimeField, number: int) -> int:
        return self.apply(Operation.CONSTANT, field, value=number % field.modulus)

    def number(self, index: int) -> int | None:
        """The value of a constant of a prime field, centred on 0."""
        node = self.nodes[index]
        if node.operation is Operation.CONSTANT and isinstance(node.type, PrimeField):
            assert isinstance(node.value, int)
            return centred(node.value, node.type.modulus)
        return None

    def _field(self, index: int) -> PrimeField:
        field = self.nodes[index].type
        assert isinstance(field, PrimeField)
        return field

    def add(self, left: int, right: int) -> int:
        first, second = self.number(left), self.number(right)
        if first is not None and second is not None:
            return self.constant(self._field(left), first + second)
        if first == 0 or second == 0:
            return right if first == 0 else left
        if self.nodes[right].operation is Operation.NEG:
            return self.subtract(left, self.nodes[right].operands[0])
        return self.apply(Operation.ADD, self._field(left), left, right)

    def subtract(self, left: int, right: int) -> int:
        first, second = self.number(left), self.number(right)
        if second is not None:
            return self.add(left, self.constant(self._field(left), -second))
        if first == 0:
            return self.negate(right)
        if self.nodes[right].operation is Operation.NEG:
            return self.add(left, self.nodes[right].operands[0])
        return self.apply(Operation.SUB, self._field(left), left, right)

    def negate(self, operand: int) -> int:
        if (number := self.number(operand)) is not None:
            return self.constant(self._field(operand), -number)
        return self.apply(Operation.NEG, self._field(operand), operand)

    def multiply(self, left: int, right: int) -> int:
        """A constant factor comes second."""
        if self.number(left) is not None:
            left, right = right, left
        first, second = self.number(left), self.number(right)
        if second == 0 or first is not None and second is not None:
            return self.constant(self._field(left), (first or 0) * (second or 0))
        if second in (1, -1):
            return left if second == 1 else self.negate(left)
        swapped = Node(Operation.MUL, self._field(left), (right, left))
        if swapped in self._known:
            return self._known[swapped]
        return self.apply(Operation.MUL, self._field(left), left, right)

    def scale(self, operand: int, number: int) -> int:
        return self.multiply(operand, self.constant(self._field(operand), number))

    def finish(
        self,
        parameters: int,
        outputs: Iterable[tuple[Place, int]],
        aliasing: Aliasing,
        names: tuple[str, ...] = (),
    ) -> Formula:
        """The formula, without the nodes that no output needs."""
        outputs = list(outputs)
        needed = {index for _, index in outputs}
        for index in reversed(range(len(self.nodes))):
            if index in needed:
                needed.update(self.nodes[index].operands)
        new = {old: index for index, old in enumerate(sorted(needed))}
        nodes = tuple(
            replace(
                self.nodes[old],
                operands=tuple(new[operand] for operand in self.nodes[old].operands),
            )
            for old in new
        )
        return Formula(
            parameters,
            nodes,
            tuple((place, new[index]) for place, index in outputs),
            aliasing,
            names,
        )


def rewritten(formula: Formula, rule: Callable[[Graph, Node], int | None]) -> Formula:
    """Copies a formula. `rule` sees each copy first, and may build an equal node in its place."""
    graph, new = Graph(), list[int]()
    for node in formula.nodes:
        copy = replace(node, operands=tuple(new[operand] for operand in node.operands))
        made = rule(graph, copy)
        new.append(graph.name(graph.node(copy) if made is None else made, node.name))
    outputs = [(place, new[index]) for place, index in formula.outputs]
    return graph.finish(formula.parameters, outputs, formula.aliasing, formula.parameter_names)


def readers(nodes: Sequence[Node]) -> list[list[int]]:
    """For each node, those that read it, once for each operand."""
    found: list[list[int]] = [[] for _ in nodes]
    for index, node in enumerate(nodes):
        for operand in node.operands:
            found[operand].append(index)
    return found


def labels(formula: Formula) -> list[str]:
    """Each node's step, in the source's terms, as `name = expression`."""
    short: list[str] = []
    found: list[str] = []
    results = {index: formula.describe(place) for place, index in formula.outputs}
    for index, node in enumerate(formula.nodes):
        parts = [short[operand] for operand in node.operands]
        if node.operation is not Operation.ADD:
            parts = [f"({part})" if " + " in part or " - " in part else part for part in parts]
        if isinstance(node.value, Place):
            text = formula.describe(node.value)
        elif node.operation is Operation.CONSTANT:
            text = _show_constant(node)
        elif node.operation in _SIGNS:
            text = f" {_SIGNS[node.operation]} ".join(parts)
        elif node.operation is Operation.NEG:
            text = f"-{parts[0]}"
        elif node.operation is Operation.SHIFT:
            assert isinstance(node.value, int)
            text = f"{parts[0]} {'<<' if node.value < 0 else '>>'} {abs(node.value)}"
            text = text if node.value else f"{node.type}({short[node.operands[0]]})"
        elif node.operation is Operation.COEFFICIENT:
            text = f"{parts[0]}[{node.value}]"
        else:
            text = f"{node.operation}({', '.join(short[operand] for operand in node.operands)})"
        name = node.name or (f"step {index}" if len(text) > _LONGEST_LABEL else "")
        short.append(name or text)
        name = name or results.get(index, "")
        found.append(f"{name} = {text}" if name and node.operands else name or text)
    return found


def _show_constant(node: Node) -> str:
    if isinstance(node.value, int) and isinstance(node.type, PrimeField):
        number = centred(node.value, node.type.modulus)
        if abs(number) < 1 << 32:
            return str(number)
    text = show_number(node.value) if isinstance(node.value, int) else str(node.value)
    return text if len(text) < 20 else "constant"


def show_number(number: int) -> str:
    """A number near a multiple of a large power of two is written that way."""
    if abs(number) < 1 << 12:
        return str(number)
    if number < 0:
        positive = show_number(-number)
        return f"-({positive})" if " " in positive else f"-{positive}"
    shift = number.bit_length() - 6
    multiple = (number + (1 << shift >> 1)) >> shift
    rest = number - (multiple << shift)
    if abs(rest) >= 1 << min(shift // 2, 40):
        return hex(number)
    zeros = (multiple & -multiple).bit_length() - 1
    multiple, shift = multiple >> zeros, shift + zeros
    power = f"2^{shift}" if multiple == 1 else f"{multiple}*2^{shift}"
    return f"{power} {'-' if rest < 0 else '+'} {abs(rest)}" if rest else power
