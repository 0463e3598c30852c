"""A straight run of field arithmetic between places in memory: the input of this layer.

Every input is read as it was on entry, whatever the outputs overwrite.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum

from codegen.errors import Location
from codegen.front.schedule import Schedule
from codegen.front.types import Type


@dataclass(frozen=True)
class Place:
    """Memory at `offset` bytes from a pointer parameter, which counts from 0."""

    parameter: int
    offset: int = 0

    def at(self, offset: int) -> Place:
        return Place(self.parameter, self.offset + offset)


class Operation(StrEnum):
    """Operands have the node's own type unless stated.

    On a uN they are of any width, extended with zeros, and the result wraps.
    """

    INPUT = "input"  # `value` is a Place
    CONSTANT = "constant"  # `value` is an int, or a pair of them in an extension field
    ADD = "add"
    SUB = "sub"
    NEG = "neg"
    MUL = "mul"  # in an extension field, either operand may be of the base field
    INVERSE = "inverse"
    POWER = "power"  # `value` is the exponent, 0 or more
    COEFFICIENT = "coefficient"  # of an extension element; `value` is 0 or 1
    CONSTRUCT = "construct"  # an extension element from its coefficients, lowest first
    CANONICAL = "canonical"
    FROM_BYTES = "from_bytes"  # reduces a byte array or a uN; in Montgomery form, only an INPUT
    TO_BYTES = "to_bytes"  # the canonical value as a byte array or a uN, zero-extended
    IS_ZERO = "is_zero"  # a bool
    WIDE_MUL = "wide_mul"  # of integers
    SHIFT = "shift"  # an integer, right by `value` bits, or left if that is negative
    SIGN_EXTEND = "sign_extend"  # an integer, read as two's complement
    CLMUL = "clmul"  # the carry-less product of two uN, a u2N
    CONVERT = "convert"  # between a binary field and its `prepared` type
    # These arise only inside this layer. The last two see an element as its layout stores it.
    HALVE = "halve"
    FROM_STORED = "from_stored"  # of a byte array, which it brings within the stored range
    TO_STORED = "to_stored"  # the least stored form, as TO_BYTES gives the value


@dataclass(frozen=True)
class Node:
    operation: Operation
    type: Type
    operands: tuple[int, ...] = ()
    """Indices of earlier nodes."""
    value: Place | int | tuple[int, ...] | None = None
    name: str = field(default="", compare=False)
    """What the source calls it, if anything."""


@dataclass(frozen=True)
class Aliasing:
    """Pairs of parameters, the lower first, that may reach the same memory. No others do."""

    same: frozenset[tuple[int, int]] = frozenset()
    """The two pointers are equal, or else they reach different memory."""
    anywhere: frozenset[tuple[int, int]] = frozenset()
    """Any element reached through one may be any element reached through the other."""

    def overlap(self, first: Place, first_size: int, second: Place, second_size: int) -> bool:
        low, high = sorted((first.parameter, second.parameter))
        if (low, high) in self.anywhere:
            return True
        if low != high and (low, high) not in self.same:
            return False
        return (
            first.offset < second.offset + second_size and second.offset < first.offset + first_size
        )


@dataclass(frozen=True)
class Formula:
    """Compares and hashes by content. Byte arrays have any alignment, other types their own."""

    parameters: int
    nodes: tuple[Node, ...]
    outputs: tuple[tuple[Place, int], ...]
    """Where each result goes, and its node. No two of these places overlap."""
    aliasing: Aliasing = Aliasing()
    parameter_names: tuple[str, ...] = field(default=(), compare=False)

    def describe(self, place: Place) -> str:
        names = self.parameter_names
        name = names[place.parameter] if names else f"p{place.parameter}"
        return f"{name}+{place.offset}" if place.offset else name

    def __str__(self) -> str:
        lines = []
        for index, node in enumerate(self.nodes):
            parts = [f"n{operand}" for operand in node.operands]
            if isinstance(node.value, Place):
                parts.append(f"[{self.describe(node.value)}]")
            elif node.value is not None:
                parts.append(str(node.value))
            name = f"  // {node.name}" if node.name else ""
            lines.append(f"n{index}: {node.type} = {node.operation} {', '.join(parts)}{name}")
        lines += [f"[{self.describe(place)}] = n{node}" for place, node in self.outputs]
        return "\n".join(lines)


@dataclass(eq=False)
class FormulaFunction:
    """A function whose parameters are all pointers, and whose body is one formula."""

    name: str
    exported: bool
    formula: Formula
    schedule: Schedule | None = None
    location: Location | None = None
    runs: int = 1
    """About how often it runs in one call of an export; flash goes to the busiest first."""
    share: float = 0
    """Its part in the time that an op spends on formulas."""
    alone: bool = False
    """It has the unit's only product in its field, so it has nobody to share a kernel with."""
    cold: bool = False
    """Its field has so small a part in the unit's time that its kernels should be small."""
