"""The nodes of a formula that are wide integers, as bounded integers.

A node is kept as terms that are congruent to it modulo its width, until something needs its value.
So a sum of products is formed once, and wraps only if its range says that it can.
"""

from codegen.flow.formula import Formula, Node, Operation
from codegen.front.types import Word

from ..graph import centred, readers
from .builder import Builder, merged, scaled, span, term
from .ir import Const, Term, Value
from .plan import Plan
from .reduction import Multiplier, exact_product

ARITHMETIC = (
    Operation.ADD,
    Operation.SUB,
    Operation.NEG,
    Operation.WIDE_MUL,
    Operation.SHIFT,
    Operation.SIGN_EXTEND,
)


def width_of(node: Node) -> int:
    assert isinstance(node.type, Word)
    return node.type.bits


class WideIntegers:
    def __init__(
        self,
        formula: Formula,
        builder: Builder,
        plan: Plan,
        multiply: Multiplier,
        values: dict[int, Value],
    ) -> None:
        self.nodes, self.builder, self.plan, self.multiply = formula.nodes, builder, plan, multiply
        self.values = values
        """Of the nodes that are formed."""
        self.readers = readers(formula.nodes)
        self.outputs = {index for _, index in formula.outputs}
        self.unformed: dict[int, list[Term]] = {}
        self.signs: dict[int, tuple[Value, Value, int]] = {}
        """A node that is x + sign * 2^n, for a sign of -1 or 0, as (x, sign, n)."""

    def add(self, index: int) -> None:
        node = self.nodes[index]
        self.unformed[index] = merged(self._terms_of(index))
        is_shared = len(self.readers[index]) > 1 and node.operation is not Operation.SIGN_EXTEND
        if is_shared or index in self.outputs:
            self.value(index)

    def value(self, index: int) -> Value:
        if index not in self.values:
            terms = self.unformed.pop(index)
            self.values[index] = self.builder.sum(terms, width_of(self.nodes[index]))
        return self.values[index]

    def _terms(self, index: int, width: int) -> list[Term]:
        """Terms congruent to a node modulo 2^width."""
        own = width_of(self.nodes[index])
        if (terms := self.unformed.get(index)) is not None:
            low, high = span(terms)
            if own >= width or (low >= 0 and high >> own == 0):
                return terms
        return [term(self.value(index))]

    def _terms_of(self, index: int) -> list[Term]:
        builder, node = self.builder, self.nodes[index]
        width, first = width_of(node), node.operands[0]
        match node.operation:
            case Operation.ADD | Operation.SUB:
                sign = 1 if node.operation is Operation.ADD else -1
                return self._terms(first, width) + scaled(
                    self._terms(node.operands[1], width), sign
                )
            case Operation.NEG:
                return scaled(self._terms(first, width), -1)
            case Operation.SIGN_EXTEND:
                value, bits = self.value(first), width_of(self.nodes[first])
                mask = builder.sum([term(builder.bits(value, bits - 1), times=-1)])
                self.signs[index] = value, mask, bits
                return [term(value), term(mask, shift=bits)]
            case Operation.SHIFT:
                assert isinstance(node.value, int)
                return self._shifted(first, node.value, width)
        return self._product(first, node.operands[1], width)

    def _shifted(self, index: int, down: int, width: int) -> list[Term]:
        if down <= 0 and down % self.builder.word_bits == 0:
            return scaled(self._terms(index, width + down), 1 << -down)
        # The bits above those that are wanted need never be formed.
        kept = min(width + down, width_of(self.nodes[index]))
        source = self.builder.sum(self._terms(index, kept), kept)
        return [term(self.builder.bits(source, down))]

    def _factor(self, index: int, width: int) -> tuple[Value, Value, int]:
        if index in self.signs and width_of(self.nodes[index]) >= width:
            return self.signs[index]
        return self.value(index), self.builder.const(0), 0

    def _product(self, left: int, right: int, width: int) -> list[Term]:
        builder = self.builder
        (x, x_sign, n), (y, y_sign, m) = self._factor(left, width), self._factor(right, width)
        both_negative = builder.mask(x_sign, y_sign)
        return [
            *self._unsigned_product(x, y, width),
            term(builder.mask(x_sign, y), times=-1, shift=n),
            term(builder.mask(y_sign, x), times=-1, shift=m),
            term(both_negative, times=-1, shift=n + m),
        ]

    def _unsigned_product(self, x: Value, y: Value, width: int) -> list[Term]:
        for one, other in ((x, y), (y, x)):
            if isinstance(one, Const):
                return [term(other, times=centred(one.value, 1 << width))]
            if one.high == 1:
                return [term(self.builder.mask(self.builder.sum([term(one, times=-1)]), other))]
        if x.bits + y.bits > width + self.builder.word_bits:  # much of it is never formed
            return [term(x, y)]
        return exact_product(self.builder, x, y, self.plan, self.multiply)
