"""The default expansion of a product of integers."""

from codegen.layout import Representation

from .builder import Builder, term
from .ir import Term, Value
from .plan import Plan


def multiply(builder: Builder, x: Value, y: Value, plan: Plan,
             field: Representation | None) -> list[Term]:
    return [term(x, y)]
