"""The C arguments of a function on shares, and sample contents for them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from codegen.errors import InputError
from codegen.front import nodes
from codegen.front.layout import size_of
from codegen.front.signature import register_bits, signature_of
from codegen.front.types import Array, Slice, Word
from codegen.target import Target


class Source(Protocol):
    """Gives each byte as a symbol, or as an array of runs. `key` tells the inputs apart."""

    def secret(self, key: object, size: int) -> list[Any]: ...

    def mask(self, key: object, size: int) -> list[Any]: ...

    def public(self, size: int) -> list[Any]: ...


@dataclass(frozen=True)
class Argument:
    """`size` is that of one share, if it is `shared`."""

    name: str
    size: int
    shared: bool
    by_value: bool
    mode: str


def arguments_of(function: nodes.Function, target: Target) -> list[Argument]:
    """All but the pointer to the randomness, which comes last."""
    return list(_arguments(function, target))


def _arguments(function: nodes.Function, target: Target) -> Iterator[Argument]:
    for each in signature_of(function).parameters:
        if isinstance(each.type, Slice):
            raise InputError(
                f"{each.name} is a slice, whose length no masked code can follow",
                each.variable.location,
                "use an array of a fixed length",
            )
        shared = isinstance(each.type, Array) and each.type.shared
        size = size_of(each.type, target) >> shared
        if each.by_value and isinstance(each.type, Word):
            size = register_bits(each.type, target) // 8
        yield Argument(each.name, size, shared, each.by_value, each.mode)


def sample(position: int, argument: Argument, source: Source) -> tuple[list[Any], list[Any]]:
    """The bytes that an argument holds on entry, and the bytes that they stand for.

    A secret that is not shared gives itself away whatever the code does, so it counts as public.
    """
    if argument.mode == "out":
        return [], []
    if not argument.shared:
        plain = source.public(argument.size)
        return plain, plain
    secret, mask = source.secret(position, argument.size), source.mask(position, argument.size)
    return [*mask, *(a ^ b for a, b in zip(secret, mask, strict=True))], secret
