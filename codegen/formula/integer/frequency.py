"""Finds the fields in which a unit hardly computes, so that their kernels can be small."""

from collections import Counter
from collections.abc import Sequence

from codegen.flow.formula import FormulaFunction, Operation
from codegen.front.types import PrimeField
from codegen.target import Target

from ..graph import base_field
from .workload import is_product

_COLD_SHARE = 0.02
_MOST_COLD_PRODUCTS = 64


def mark_cold(functions: Sequence[FormulaFunction], target: Target) -> None:
    """A cold field has a tiny share of the products, and no export is a formula over it."""
    products: Counter[PrimeField] = Counter()
    exported: set[PrimeField] = set()
    for function in functions:
        for node in function.formula.nodes:
            if (field := base_field(node.type)) is None:
                continue
            if node.operation in (Operation.INVERSE, Operation.POWER):
                products[field] += function.runs * field.bits
            elif is_product(function.formula, node, target):
                products[field] += function.runs
            if function.exported:
                exported.add(field)
    most = min(_COLD_SHARE * products.total(), _MOST_COLD_PRODUCTS)
    for function in functions:
        fields = {field for node in function.formula.nodes if (field := base_field(node.type))}
        function.cold = bool(fields) and all(
            field not in exported and products[field] < most for field in fields
        )
