"""The oracle: runs a typed program on Python integers. It shares nothing with the lowering.

    program = load_program([Path("xtea.cg")])
    run(program.functions["xtea_encrypt"], [[1, 2], [3, 4, 5, 6]])   # {"v": (..., ...)}

Each function is turned once into Python, by `transcribe`.
"""

from collections.abc import Callable, Sequence
from math import inf
from typing import Any

from codegen.errors import InputError

from . import nodes as n
from .transcribe import OutOfSteps, admission, outputs, transcribed, unset
from .types import BinaryField, ExtensionField, PrimeField, Slice, Type, Value, Word, parts

__all__ = ["Machine", "OutOfSteps", "meets", "run"]

Randomness = Callable[[int], int]


class Machine:
    """What lasts for a whole run."""

    def __init__(self, random: Randomness | None = None, steps: float = inf) -> None:
        self.random: Randomness = random or (lambda bits: 0)
        self.steps = steps
        self.reached: set[n.Statement] = set()  # the first statement of each block that ran

    def run(self, function: n.Function, inputs: Sequence[Any]) -> dict[str, Value]:
        steps = self.steps
        try:
            values = transcribed(function, False)(self, *_arguments(function, inputs))
        except (IndexError, TypeError, ZeroDivisionError):
            self.steps = steps
            values = transcribed(function, True)(self, *_arguments(function, inputs))
        pairs = zip(outputs(function), values, strict=True)
        return {variable.name: _freeze(value, variable) for variable, value in pairs}


def meets(function: n.Function, inputs: Sequence[Any]) -> bool:
    """Whether inputs, given as for `run`, keep to what the function requires."""
    try:
        return not function.requires or admission(function)(None, *_arguments(function, inputs))
    except InputError:  # a condition that reads past a slice does not hold
        return False


def _arguments(function: n.Function, inputs: Sequence[Any]) -> list[Any]:
    wanted = [parameter for parameter in function.parameters if parameter.mode != "out"]
    if len(inputs) != len(wanted):
        names = ", ".join(parameter.name for parameter in wanted)
        raise InputError(f"{function.name} takes the inputs ({names}), not {len(inputs)}")
    given = {v: _admit(value, v.type, v) for v, value in zip(wanted, inputs, strict=True)}
    for variable in wanted:
        if isinstance(variable.type, Slice) and variable.starts_unset:
            given[variable] = [unset(variable.type.element) for _ in given[variable]]
    return [given[v] if v in given else unset(v.type) for v in function.parameters]


def run(
    function: n.Function, inputs: Sequence[Any], random: Randomness | None = None
) -> dict[str, Value]:
    """Runs a function on the values of its `in` and `inout` parameters, in their order.

    Values are as `codegen.front.types` describes; any sequence, `bytes` too, serves as an array.
    Gives the result under "result", then each `inout` and `out` parameter under its name.
    `random(bits)` answers `random()`, which is 0 without it. A value that does not fit its type, an
    index out of range and a read of something unset raise InputError.
    """
    return Machine(random).run(function, inputs)


def _admit(value: Any, type_: Type, parameter: n.Variable) -> Any:
    if isinstance(type_, Word | PrimeField | BinaryField):
        if isinstance(value, int) and isinstance(type_, PrimeField):
            return value % type_.modulus
        if isinstance(value, int) and value >> type_.bits == 0:
            return value
    elif isinstance(value, Sequence):
        types = (type_.element,) * len(value) if isinstance(type_, Slice) else parts(type_)
        if len(types) == len(value):
            items = [_admit(*pair, parameter) for pair in zip(value, types, strict=True)]
            return tuple(items) if isinstance(type_, ExtensionField) else items
    raise InputError(f"the value given for {parameter.name} is not a {parameter.type}")


def _freeze(value: Any, variable: n.Variable) -> Value:
    if value is None:
        cause = f"{variable.name} is not wholly set when the function ends"
        raise InputError(cause, variable.location, "assign all of it, or make it inout")
    return value if isinstance(value, int) else tuple(_freeze(item, variable) for item in value)
