"""Measures a formula: what it holds, and about how much flash it would take if fused."""

from codegen.flow.formula import Formula, Node, Operation
from codegen.front.layout import Shape, representation, size_of
from codegen.front.types import ExtensionField, Word
from codegen.target import Target

from ..graph import base_field
from .expand import small_factor
from .extension import in_base_field
from .plan import Plan, Traits, Workload

_FREE = (Operation.INPUT, Operation.CONSTANT)
_SQUARE_SHARE = 0.65


def is_product(formula: Formula, node: Node, target: Target) -> bool:
    if node.operation is Operation.MUL:
        return small_factor(formula, node, target) is None
    return node.operation in (Operation.WIDE_MUL, Operation.POWER)


def workload(formula: Formula, target: Target) -> Workload:
    products = [node for node in formula.nodes if is_product(formula, node, target)]
    fields = [field for node in formula.nodes if (field := base_field(node.type))]
    widest = max(fields, key=lambda field: field.bits, default=None)
    factors = [
        type_.bits
        for node in products
        for operand in node.operands
        if isinstance(type_ := formula.nodes[operand].type, Word)
    ]
    squares = sum(len(set(node.operands)) == 1 for node in products)
    return Workload(
        max([widest.bits if widest else 0, *factors]),
        representation(widest, target) if widest else None,
        len(products) - squares,
        squares,
        any(isinstance(node.type, ExtensionField) for node in formula.nodes),
    )


def word_products(formula: Formula, node: Node, target: Target) -> float:
    """Of a schoolbook product in a prime field or the integers, with its reduction."""
    x, y = (
        -(-size_of(formula.nodes[operand].type, target) // target.word_bytes)
        for operand in node.operands
    )
    count = x * y * (_SQUARE_SHARE if len(set(node.operands)) == 1 else 1)
    field = base_field(node.type)
    return count + x * y * bool(field and representation(field, target).shape is Shape.GENERAL)


def _conversion_products(formula: Formula, node: Node, target: Target) -> float:
    """Into Montgomery form is a product and a reduction, and out of it a reduction."""
    source = formula.nodes[node.operands[0]].type
    field = base_field(node.type) or base_field(source)
    if field is None or not (form := representation(field, target)).montgomery:
        return 0
    pieces = -(-size_of(source, target) // form.size) * (node.operation is Operation.FROM_BYTES)
    return (form.size / target.word_bytes) ** 2 * (pieces + (form.shape is Shape.GENERAL))


def fused_bytes(formula: Formula, target: Target, plan: Plan, traits: Traits) -> int:
    formula = in_base_field(formula, target, plan.extension == "karatsuba")
    total = 0.0
    for node in formula.nodes:
        if is_product(formula, node, target):
            total += word_products(formula, node, target) * traits.product_bytes
        elif node.operation in (Operation.FROM_BYTES, Operation.TO_BYTES):
            total += _conversion_products(formula, node, target) * traits.product_bytes
        if node.operation not in _FREE:
            total += size_of(node.type, target) / target.word_bytes * traits.add_bytes
    return round(total)
