"""The default expansion of a product of integers."""

from codegen.front.layout import Representation

from .builder import Builder
from .ir import Term, Value
from .karatsuba import karatsuba
from .plan import Plan


def multiply(
    builder: Builder, x: Value, y: Value, plan: Plan, field: Representation | None
) -> list[Term]:
    levels = plan.square_levels if x is y else plan.levels
    return karatsuba(builder, x, y, levels, plan.kind, field, halves=plan.halves)
