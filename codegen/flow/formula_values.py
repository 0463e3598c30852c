"""What each operation of a formula means, on the oracle's values."""

from collections.abc import Sequence
from typing import Any

from codegen.front.layout import representation
from codegen.front.primitives import primitive
from codegen.front.types import Array, PrimeField, Type, Word
from codegen.target import Target

from .formula import Node, Operation


def node_value(node: Node, kinds: Sequence[Type], values: Sequence[Any], target: Target) -> Any:
    """For any node but an input, given the types and the values of its operands."""
    type_ = node.type
    match node.operation:
        case Operation.CONSTANT:
            return node.value
        case Operation.COEFFICIENT:
            return values[0][node.value]
        case Operation.CONSTRUCT:
            return tuple(values)
        case Operation.POWER:
            return primitive("pow", type_, kinds)(values[0], node.value)
        case Operation.IS_ZERO if len(values) == 2:  # the coefficients of an extension's element
            return int(not any(values))
        case Operation.FROM_BYTES if isinstance(type_, PrimeField):
            return _number(values[0]) % type_.modulus
        case Operation.HALVE if isinstance(type_, PrimeField):
            return values[0] * pow(2, -1, type_.modulus) % type_.modulus
        case Operation.FROM_STORED if isinstance(type_, PrimeField):
            return representation(type_, target).element(_number(values[0]))
        case Operation.TO_STORED if isinstance(kinds[0], PrimeField):
            stored = representation(kinds[0], target).store(values[0])
            is_bytes = isinstance(type_, Array)
            return tuple(stored.to_bytes(kinds[0].byte_length, "little")) if is_bytes else stored
    if isinstance(type_, Word) and (number := _integer(node, kinds, values)) is not None:
        return number & type_.mask
    return primitive(node.operation, type_, kinds)(*values)


def _number(value: Any) -> int:
    return value if isinstance(value, int) else int.from_bytes(value, "little")


def _integer(node: Node, kinds: Sequence[Type], values: Sequence[int]) -> int | None:
    match node.operation, node.value, kinds[0]:
        case Operation.ADD, _, _:
            return values[0] + values[1]
        case Operation.SUB, _, _:
            return values[0] - values[1]
        case Operation.NEG, _, _:
            return -values[0]
        case Operation.WIDE_MUL, _, _:
            return values[0] * values[1]
        case Operation.SHIFT, int(down), _:
            return values[0] >> down if down >= 0 else values[0] << -down
        case Operation.SIGN_EXTEND, _, Word(bits):
            return values[0] - ((values[0] >> (bits - 1)) << bits)
    return None
