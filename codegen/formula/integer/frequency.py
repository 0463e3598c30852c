"""Weighs the formulas of a unit by how much they compute, so that flash goes to the busiest."""

from collections import Counter
from collections.abc import Sequence

from codegen.flow.formula import Formula, FormulaFunction, Node, Operation
from codegen.front.types import ExtensionField, PrimeField
from codegen.target import Target

from ..graph import base_field
from . import costs
from .conversions import conversions_as_products
from .workload import is_product

_SUMS_IN_A_PRODUCT = 8


def mark_cold(functions: Sequence[FormulaFunction], target: Target) -> None:
    """A cold field has a tiny share of the products, and no export is a formula over it."""
    products: Counter[PrimeField] = Counter()
    exported: set[PrimeField] = set()
    for function in functions:
        for node in function.formula.nodes:
            if field := base_field(node.type):
                products[field] += function.runs * _products(function.formula, node, target)
                exported |= {field} if function.exported else set()
    most = min(costs.COLD_SHARE * products.total(), costs.MOST_COLD_PRODUCTS)
    for function in functions:
        fields = {field for node in function.formula.nodes if (field := base_field(node.type))}
        function.cold = bool(fields) and all(
            field not in exported and products[field] < most for field in fields
        )


def mark_alone(functions: Sequence[FormulaFunction], target: Target) -> None:
    users: dict[PrimeField, list[FormulaFunction]] = {}
    for function in functions:
        formula = conversions_as_products(function.formula, target)
        for node in formula.nodes:
            if field := base_field(node.type):
                count = _products(formula, node, target) * (
                    1 + isinstance(node.type, ExtensionField)
                )
                users.setdefault(field, []).extend([function] * count)
    for found in users.values():
        if len(found) == 1:
            found[0].alone = True


def assign_shares(functions: Sequence[FormulaFunction], target: Target) -> None:
    """Among the formulas of one op. One that several ops use keeps its greatest share."""
    weights = [function.runs * _weight(function.formula, target) for function in functions]
    for function, weight in zip(functions, weights, strict=True):
        function.share = max(function.share, weight / max(sum(weights), 1))


def _products(formula: Formula, node: Node, target: Target) -> int:
    if node.operation in (Operation.INVERSE, Operation.POWER):
        field = base_field(node.type)
        return (
            node.value.bit_length() if isinstance(node.value, int) else field.bits if field else 1
        )
    return is_product(formula, node, target)


def _weight(formula: Formula, target: Target) -> int:
    return sum(
        (_SUMS_IN_A_PRODUCT * _products(formula, node, target) + 1)
        * (3 if isinstance(node.type, ExtensionField) else 1)
        for node in formula.nodes
        if node.operands
    )
