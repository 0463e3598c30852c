"""What all reductions share: unreduced elements, products, and conditional correction by p."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from codegen.front.layout import Representation

from .builder import Builder, merged, scaled, span, term
from .ir import Term, Value
from .plan import Plan

Multiplier = Callable[[Builder, Value, Value, Plan, Representation | None], list[Term]]


@dataclass(frozen=True)
class Lazy:
    """An element as a sum that is not yet formed.

    `wide` terms have the scale of a product, which in Montgomery form has one more factor R.
    """

    narrow: tuple[Term, ...] = ()
    wide: tuple[Term, ...] = ()

    @staticmethod
    def of(value: Value) -> "Lazy":
        return Lazy((term(value),))

    def plus(self, other: "Lazy") -> "Lazy":
        return Lazy(
            tuple(merged(self.narrow + other.narrow)), tuple(merged(self.wide + other.wide))
        )

    def times(self, scale: int) -> "Lazy":
        return Lazy(tuple(scaled(self.narrow, scale)), tuple(scaled(self.wide, scale)))

    @property
    def weight(self) -> int:
        """The sum of the coefficients' magnitudes."""
        return sum(abs(addend.coefficient) for addend in self.narrow + self.wide if addend.factors)


def exact_product(
    builder: Builder, x: Value, y: Value, plan: Plan, multiply: Multiplier
) -> list[Term]:
    """Terms for x * y whose intervals add up to its true range."""
    terms = expand_product(builder, x, y, plan, multiply, None)
    within = term(x, y).range
    return terms if span(terms) == within else [term(builder.sum(terms, within=within))]


def expand_product(
    builder: Builder,
    x: Value,
    y: Value,
    plan: Plan,
    multiply: Multiplier,
    field: Representation | None,
) -> list[Term]:
    if x is y and not plan.dedicated_square:
        y = builder.twin(x)
    return multiply(builder, x, y, plan, field)


class Reducer(ABC):
    def __init__(
        self, builder: Builder, field: Representation, plan: Plan, multiply: Multiplier
    ) -> None:
        self.builder, self.field, self.plan, self.multiply = builder, field, plan, multiply
        self.modulus, self.bits = field.modulus, field.bits
        self.excess = (1 << self.bits) - self.modulus
        """What 2^bits is congruent to."""

    @property
    @abstractmethod
    def operand_limit(self) -> int:
        """The greatest factor of a product."""

    @abstractmethod
    def reduce(self, element: Lazy, limit: int) -> Value:
        """A stored form of the element, in [0, limit]. The limit is at least p - 1."""

    @abstractmethod
    def settle(self, element: Lazy) -> Lazy:
        """Does the work that several sums which hold this element would otherwise repeat."""

    @abstractmethod
    def from_integer(self, number: Value) -> Lazy: ...

    @abstractmethod
    def to_integer(self, element: Lazy) -> Value:
        """The element itself, in [0, p)."""

    def absorbed(self, product: Term, negate: bool) -> Term:
        """Moves a product's coefficient into a factor, where that costs less than scaling it."""
        builder, scale = self.builder, product.coefficient
        x, y = product.factors
        if x is y:
            return product
        if x.high > y.high:
            x, y = y, x
        if scale < 0 and negate:
            return term(self.reduce(Lazy((term(x, times=scale),)), self.operand_limit), y)
        if abs(scale) > 1 and x.high * abs(scale) <= self.operand_limit:
            return term(builder.sum([term(x, times=abs(scale))]), y, times=scale // abs(scale))
        return product

    def halved(self, element: Lazy) -> Value:
        builder, value = self.builder, self.reduce(element, self.field.limit)
        is_odd = builder.sum([term(builder.bits(value, 0, 1), times=-1)])
        return builder.bits(
            builder.add(value, builder.mask(is_odd, builder.const(self.modulus))), 1
        )

    def bias(self, low: int) -> int:
        """The least multiple of p that lifts `low` to 0."""
        return -(low // self.modulus) * self.modulus if low < 0 else 0

    def corrected(self, terms: list[Term], within: tuple[int, int], limit: int) -> Value:
        """Brings a sum into [0, limit] by masked multiples of p, each of which halves its range."""
        builder, (low, high) = self.builder, within
        bias = self.bias(low)
        if high + bias > limit and high <= limit and 0 < bias <= limit + 1:
            return self._lifted(builder.sum(terms, within=within), bias)
        terms, low, high = [*terms, Term(bias)], low + bias, high + bias
        while high > limit:
            step = -(-(high + 1) // (2 * self.modulus)) * self.modulus
            lowered = builder.sum([*terms, Term(-step)], within=(low - step, high - step))
            value = self._lifted(lowered, step)
            terms, low, high = [term(value)], value.low, value.high
        return builder.sum(terms, within=(low, high))

    def _lifted(self, value: Value, step: int) -> Value:
        """Adds `step` if `value` is negative."""
        builder = self.builder
        addend = builder.mask(builder.sign(value), builder.const(step))
        return builder.sum([term(value), term(addend)], within=(0, max(step - 1, value.high)))
