"""What the search knows of a round, and what it finds there."""

from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["differential", "linear"]
Operation = Literal["input", "key", "constant", "xor", "rotl", "add", "sub"]
Triple = tuple[int, int, int]


@dataclass(frozen=True)
class Node:
    """One word. Operands are indices of earlier nodes; keys and constants have no difference."""

    operation: Operation
    width: int
    operands: tuple[int, ...] = ()
    amount: int = 0

    @property
    def is_addition(self) -> bool:
        return self.operation in ("add", "sub")


@dataclass(frozen=True)
class Round:
    """Output i of one round is input i of the next."""

    nodes: tuple[Node, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]

    @property
    def additions(self) -> list[int]:
        return [index for index, node in enumerate(self.nodes) if node.is_addition]

    @property
    def widths(self) -> list[int]:
        return [self.nodes[index].width for index in self.inputs]


@dataclass(frozen=True)
class Trail:
    """Differences or masks: of the state between rounds, and around each round's additions."""

    states: tuple[tuple[int, ...], ...]
    additions: tuple[tuple[Triple, ...], ...]


@dataclass
class RoundBuilder:
    nodes: list[Node] = field(default_factory=list)

    def leaf(self, operation: Operation, width: int) -> int:
        self.nodes.append(Node(operation, width))
        return len(self.nodes) - 1

    def rotl(self, word: int, amount: int) -> int:
        width = self.nodes[word].width
        if self._is_fixed(word):
            return self.leaf(self.nodes[word].operation, width)
        return self._intern(Node("rotl", width, (word,), amount % width))

    def combine(self, operation: Operation, left: int, right: int) -> int:
        width = self.nodes[left].width
        if self._is_fixed(left) and self._is_fixed(right):
            keyed = "key" in (self.nodes[left].operation, self.nodes[right].operation)
            return self.leaf("key" if keyed else "constant", width)
        if operation != "sub":
            left, right = self._known_order(operation, width, left, right)
        return self._intern(Node(operation, width, (left, right)))

    def finish(self, inputs: list[int], outputs: list[int]) -> Round:
        """Drop what no output depends on: a dead addition must not weigh anything."""
        live = {*inputs, *outputs}
        for index in reversed(range(len(self.nodes))):
            if index in live:
                live.update(self.nodes[index].operands)
        number = {old: new for new, old in enumerate(sorted(live))}
        nodes = tuple(
            Node(node.operation, node.width, tuple(number[i] for i in node.operands), node.amount)
            for node in (self.nodes[old] for old in number)
        )
        return Round(nodes, tuple(number[i] for i in inputs), tuple(number[i] for i in outputs))

    def _is_fixed(self, word: int) -> bool:
        return self.nodes[word].operation in ("key", "constant")

    def _known_order(self, operation: Operation, width: int, a: int, b: int) -> tuple[int, int]:
        return (b, a) if Node(operation, width, (b, a)) in self.nodes else (a, b)

    def _intern(self, node: Node) -> int:
        """A sum written twice is one event, and is paid for once."""
        if node not in self.nodes:
            self.nodes.append(node)
        return self.nodes.index(node)
