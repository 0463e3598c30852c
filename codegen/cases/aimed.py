"""Solves for one input coefficient, so that an output lands next to 0 or to p."""

from collections.abc import Callable, Iterator, Mapping
from random import Random

from codegen.front.layout import encode, representation
from codegen.front.signature import Parameter, Signature
from codegen.front.types import PrimeField, Slice
from codegen.target import Target

from .case import Case
from .samples import Leaf, leaves


def aimed_case(
    signature: Signature,
    data: Mapping[str, bytes],
    answered: Callable[[Case], Case],
    target: Target,
    source: Random,
) -> Case | None:
    """Changes one coefficient of `data`. There is no case where no guess lands."""
    outputs = _coefficients(signature, "in", target)
    if not outputs:
        return None
    output, landing, prime = source.choice(outputs)
    inputs = [found for found in _coefficients(signature, "out", target) if found[2] == prime]
    if not inputs:
        return None
    parameter, free, _ = source.choice(inputs)
    form = representation(prime, target)

    def attempt(x: int) -> tuple[Case, int]:
        changed = bytearray(data[parameter.name])
        changed[free.place] = encode(prime, x, target)
        case = answered(Case("aimed", {**data, parameter.name: bytes(changed)}))
        stored = encode(output.type, case.expected[output.name], target)[landing.place]
        return case, form.element(int.from_bytes(stored, "little"))

    far = source.getrandbits(source.randrange(1, prime.bits // 2))
    distance = source.choice([0, 1, 2, source.getrandbits(8), far])
    goal = form.element(source.choice([distance, -distance]))
    for x in _guesses([attempt(x)[1] for x in range(3)], goal, prime.modulus):
        case, reached = attempt(x)
        if reached == goal:
            return case
    return None


def _coefficients(
    signature: Signature, except_mode: str, target: Target
) -> list[tuple[Parameter, Leaf, PrimeField]]:
    return [
        (parameter, leaf, leaf.type)
        for parameter in signature.parameters
        if parameter.mode != except_mode and not isinstance(parameter.type, Slice)
        for leaf in leaves(parameter.type, target)
        if isinstance(leaf.type, PrimeField)
    ]


def _guesses(first: list[int], goal: int, p: int) -> Iterator[int]:
    """Solutions of f(x) = goal if f has degree 1 or 2, or is 1/x. `first` is f(0), f(1), f(2)."""
    a = (first[2] - 2 * first[1] + first[0]) * pow(2, -1, p) % p
    b, c = (first[1] - first[0] - a) % p, first[0] - goal
    if a:
        from sympy.ntheory import sqrt_mod

        root = sqrt_mod((b * b - 4 * a * c) % p, p)
        if root is not None:
            yield (int(root) - b) * pow(2 * a, -1, p) % p
    elif b:
        yield -c * pow(b, -1, p) % p
    if goal:
        yield pow(goal, -1, p)
