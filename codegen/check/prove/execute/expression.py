"""Expressions over the integers, shared where they are equal. Semantics run on them unchanged."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

Operand: TypeAlias = "Expr | int"
FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    ">>": operator.rshift,
}


class Expr:
    """`operator` is a key of FUNCTIONS, `zero` for a test of `left`, or `leaf`."""

    __slots__ = ("graph", "high", "index", "left", "low", "operator", "right", "site")

    def __init__(
        self, graph: Graph, operator: str, left: Any, right: Any, low: int, high: int
    ) -> None:
        self.graph, self.operator, self.left, self.right = graph, operator, left, right
        self.low, self.high, self.site = low, high, graph.site
        self.index = graph.count = graph.count + 1

    def __add__(self, other: Operand) -> Operand:
        return self.graph.make("+", self, other)

    def __sub__(self, other: Operand) -> Operand:
        return self.graph.make("-", self, other)

    def __rsub__(self, other: int) -> Operand:
        return self.graph.make("-", other, self)

    def __mul__(self, other: Operand) -> Operand:
        return self.graph.make("*", self, other)

    def __and__(self, other: Operand) -> Operand:
        return self.graph.make("&", self, other)

    def __or__(self, other: Operand) -> Operand:
        return self.graph.make("|", self, other)

    def __xor__(self, other: Operand) -> Operand:
        return self.graph.make("^", self, other)

    def __lshift__(self, amount: int) -> Operand:
        return self.graph.make("*", self, 1 << amount)

    def __rshift__(self, amount: int) -> Operand:
        return self.graph.make(">>", self, amount)

    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__

    def is_zero(self) -> Operand:
        return self.graph.make("zero", self, 0)


def is_zero(value: Any) -> Any:
    return int(value == 0) if isinstance(value, int) else value.is_zero()


def limits(value: Operand) -> tuple[int, int]:
    return (value, value) if isinstance(value, int) else (value.low, value.high)


def interval(name: str, left: tuple[int, int], right: tuple[int, int]) -> tuple[int, int]:
    """The range of an operator's result."""
    (a, b), (c, d) = left, right
    if name == "+":
        return a + c, b + d
    if name == "-":
        return a - d, b - c
    if name == "*":
        corners = (a * c, a * d, b * c, b * d)
        return min(corners), max(corners)
    if name == ">>":
        return a >> c, b >> c
    if name == "zero":
        return 0, int(a <= 0 <= b)
    if name == "&" and max(a, c) >= 0:
        return 0, min(high for low, high in (left, right) if low >= 0)
    top = 1 << max(b, d, ~a, ~c).bit_length()
    return -top if min(a, c) < 0 else 0, top - 1


class Graph:
    def __init__(self) -> None:
        self.count = 0
        self.site: int | None = None
        """The address of the instruction that new expressions belong to."""
        self._made: dict[tuple[str, Operand, Operand], Operand] = {}

    def leaf(self, name: object, high: int) -> Expr:
        return Expr(self, "leaf", name, None, 0, high)

    def make(self, name: str, left: Operand, right: Operand) -> Operand:
        key = (name, left, right)
        found = self._made.get(key)
        if found is None:
            found = _simplified(name, left, right)
            if found is None:
                low, high = interval(name, limits(left), limits(right))
                found = low if low == high else Expr(self, name, left, right, low, high)
            self._made[key] = found
        return found


def _simplified(name: str, left: Operand, right: Operand) -> Operand | None:
    if isinstance(right, int):
        if right == (name == "*") and name not in ("&", "zero"):
            return left
        low, high = limits(left)
        if name == "&" and right & right + 1 == 0 and low >= 0 and high <= right:
            return left
        return None
    if left is right and name in "&|^-":
        return left if name in "&|" else 0
    if right.operator == "-" and isinstance(right.left, int):
        if name == "+" and right.right is left:
            return right.left
        if name == "-" and left == right.left:
            return right.right  # type: ignore[no-any-return]
    return None


def cone(roots: Iterable[Operand]) -> list[Expr]:
    """All that the roots depend on, each after its operands."""
    pending = [root for root in roots if isinstance(root, Expr)]
    seen = set(pending)
    while pending:
        expr = pending.pop()
        for operand in (expr.left, expr.right):
            if isinstance(operand, Expr) and operand not in seen:
                seen.add(operand)
                pending.append(operand)
    return sorted(seen, key=lambda expr: expr.index)
