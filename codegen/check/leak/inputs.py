"""What each argument of an op holds in each simulated run."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np
from numpy.typing import NDArray

from codegen.errors import InputError, alternatives
from codegen.front.layout import size_of
from codegen.front.nodes import Function
from codegen.front.signature import register_bits, signature_of
from codegen.front.types import Array, Slice, Word
from codegen.target import Target

Bytes = NDArray[np.uint8]
"""A row for each byte, and a column for each run."""
_SLICE_LENGTH = 2


@dataclass(frozen=True)
class Input:
    """`value` is what it stands for when it does not vary, and has the size of one share."""

    name: str
    value: bytes
    shared: bool = False
    varies: bool = False
    fresh: bool = False
    """Randomness that the op is given, new for every run."""
    by_value: bool = False
    length: int | None = None
    """Of a slice, which follows its pointer."""

    @property
    def rows(self) -> int:
        """How many of its bytes differ between runs."""
        return len(self.value) << self.shared if self.shared or self.varies or self.fresh else 0


def inputs_of(
    function: Function,
    target: Target,
    random_bytes: int,
    given: Mapping[str, bytes],
    varied: Collection[str],
    seed: int,
) -> list[Input]:
    """By default the shared arguments vary, or in a plain op the secret ones that are not given.

    An argument whose name starts with `random` is fresh.
    """
    signature, rng, inputs = signature_of(function), Random(seed), []
    names = [each.name for each in signature.parameters if each.mode != "out"]
    for name in (*given, *varied):
        if name not in names:
            raise InputError(
                f"{function.name} has no input '{name}'", hint=alternatives(name, names)
            )
    for each in signature.parameters:
        type_, shared = each.type, isinstance(each.type, Array) and each.type.shared
        length = None
        if isinstance(type_, Slice):
            unit = size_of(type_.element, target)
            length = len(given[each.name]) // unit if each.name in given else _SLICE_LENGTH
            size = unit * length
        elif each.by_value and isinstance(type_, Word):
            size = register_bits(type_, target) // 8
        else:
            size = size_of(type_, target) >> shared
        value = given.get(each.name, rng.randbytes(size) if each.variable.secret else bytes(size))
        if len(value) != size:
            raise InputError(f"{each.name} takes {size} bytes, and {len(value)} are given")
        if each.mode == "out":
            inputs.append(Input(each.name, bytes(size << shared), length=length))
            continue
        fresh = each.name.startswith("random") and each.name not in given
        secret = shared if function.kind != "plain" else each.variable.secret
        varies = each.name in varied if varied else secret and not fresh and each.name not in given
        inputs.append(Input(each.name, value, shared, varies, fresh, each.by_value, length))
    if signature.takes_randomness:
        inputs.append(Input("random", bytes(random_bytes), fresh=True))
    return inputs


def varying(inputs: Sequence[Input], names: Collection[str]) -> list[Input]:
    return [replace(each, varies=each.name in names) for each in inputs]


def random_bytes(rng: np.random.Generator, rows: int, runs: int) -> Bytes:
    words = rng.bit_generator.random_raw(-(-rows * runs // 8))
    return words.view(np.uint8)[: rows * runs].reshape(rows, runs)


def repeated(value: bytes, runs: int) -> Bytes:
    return np.repeat(np.frombuffer(value, np.uint8)[:, None], runs, axis=1)


def encoded(
    inputs: Sequence[Input], values: Mapping[str, Bytes], runs: int, rng: np.random.Generator | None
) -> Bytes:
    """The rows that a replay reads, given the inputs that vary. With no `rng`, masks are off."""
    parts = [np.zeros((0, runs), np.uint8)]
    for each in inputs:
        size = len(each.value)
        plain = values[each.name] if each.varies else repeated(each.value, runs)
        if each.shared or each.fresh:
            mask = random_bytes(rng, size, runs) if rng else np.zeros((size, runs), np.uint8)
            parts += [mask, plain ^ mask] if each.shared else [mask]
        elif each.varies:
            parts.append(plain)
    return np.concatenate(parts)


def row_names(inputs: Sequence[Input]) -> list[str]:
    return [
        f"byte {row % len(each.value)} of {each.name}"
        + f", share {row // len(each.value)}" * each.shared
        for each in inputs
        for row in range(each.rows)
    ]
