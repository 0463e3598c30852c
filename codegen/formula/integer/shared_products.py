"""Products of equal size as calls to one kernel, so that Karatsuba's method takes little flash."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from codegen.flow.formula import Place

from .builder import Builder, rewrite, term
from .ir import Const, Program, Sum, Term, Value
from .long_sums import Define

_LEAST_WORDS = 3


@dataclass(eq=False)
class Called(Value):
    """x * y, by a kernel that takes pointers to the product and to each factor."""

    kernel: str
    x: Value
    y: Value

    @property
    def operands(self) -> tuple[Value, ...]:
        return (self.x, self.y)

    def mapped(self, new: Callable[[Value], Value]) -> Self:
        return replace(self, x=new(self.x), y=new(self.y))

    def evaluate(self, value_of: Callable[[Value], int]) -> int:
        return value_of(self.x) * value_of(self.y)

    def describe(self, name: Callable[[Value], str]) -> str:
        return f"{name(self.x)} * {name(self.y)}, by {self.kernel}"


def share_products(program: Program, word_bits: int, define: Define) -> Program:
    """Calls a kernel for each size of product that a program in normal form has more than once."""

    def shape(addend: Term) -> tuple[int, ...]:
        words = tuple(
            factor.words(word_bits) for factor in addend.factors if not isinstance(factor, Const)
        )
        return words if len(words) == 2 and min(words) >= _LEAST_WORDS else ()

    counts = Counter(
        shape(addend)
        for value in program.values
        if isinstance(value, Sum)
        for addend in value.terms
    )
    kernels = {
        words: define("part", ("t", "x", "y"), _product(word_bits, *words))
        for words, count in counts.items()
        if words and count > 1
    }

    def called(builder: Builder, addend: Term) -> Term:
        if shape(addend) not in kernels:
            return addend
        x, y = addend.factors
        product = Called(kernels[shape(addend)], x, y, high=x.high * y.high)
        return Term(addend.coefficient, (builder.append(product),))

    def rule(builder: Builder, value: Value) -> Value | None:
        if not isinstance(value, Sum):
            return None
        terms = tuple(called(builder, addend) for addend in value.terms)
        if terms != value.terms and len(terms) == 1 == terms[0].coefficient and not value.wrap:
            return terms[0].factors[0]
        return builder.append(replace(value, terms=terms))

    return rewrite(program, word_bits, rule)


def _product(word_bits: int, *words: int) -> Program:
    builder = Builder(word_bits)
    builder.note = "t = x * y"
    x, y = (
        builder.input(Place(place), count * word_bits // 8, (1 << count * word_bits) - 1)
        for place, count in enumerate(words, 1)
    )
    builder.output(builder.sum([term(x, y)]), Place(0), sum(words) * word_bits // 8)
    return builder.finish()
