"""Runs a bounded-integer program on Python integers, and checks every range on the way."""

from collections.abc import Callable

from codegen.flow.formula import Place

from .ir import Input, Output, Program, Value


class RangeError(AssertionError):
    """A value left the range that the compiler worked out for it."""


def evaluate(program: Program, read: Callable[[Place, int], int]) -> dict[Place, int]:
    """The outputs, given `read(place, size)` for the inputs."""
    numbers: dict[Value, int] = {}
    outputs: dict[Place, int] = {}
    for value in program.values:
        if isinstance(value, Output):
            outputs[value.place] = numbers[value.source]
            continue
        if isinstance(value, Input):
            number = read(value.place, value.size)
        else:
            number = value.evaluate(numbers.__getitem__)
        if not value.low <= number <= value.high:
            raise RangeError(
                f"{type(value).__name__} in '{value.note}' is {number:#x}, "
                f"outside [{value.low:#x}, {value.high:#x}]"
            )
        numbers[value] = number
    return outputs
