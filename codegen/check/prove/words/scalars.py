"""The scalars that a function of the source reads and leaves, in the order of their addresses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import cache
from typing import Any, TypeVar

from codegen.front import nodes
from codegen.front.types import BinaryField, PrimeField, Slice, Struct, Type, Word, parts

Scalar = Word | PrimeField | BinaryField
_T = TypeVar("_T", bound=Type)


class Role(IntEnum):
    SECRET = 0
    PUBLIC = 1
    INDEX = 2
    """A `usize` in a public array or struct."""
    COUNT = 3
    """A `usize` of its own, or a member that is marked public. Callers go on to compute with it."""


def held_as(type_: _T) -> _T | Word:
    """In a program that has been lowered, an element of a small field is any word of its size."""
    return type_.word if isinstance(type_, PrimeField) and type_.is_small else type_


@cache
def scalars_of(type_: Type) -> tuple[Scalar, ...]:
    if isinstance(type_, Scalar):
        return (held_as(type_),)
    return tuple(each for part in parts(type_) for each in scalars_of(part))


@cache
def roles_of(type_: Type, is_secret: bool) -> tuple[Role, ...]:
    if isinstance(type_, Scalar):
        is_index = isinstance(type_, Word) and type_.role == "usize"
        return (Role.SECRET if is_secret else Role.INDEX if is_index else Role.PUBLIC,)
    if not isinstance(type_, Struct):
        return tuple(role for part in parts(type_) for role in roles_of(part, is_secret))
    return tuple(
        role
        for each in type_.members
        for role in (
            (Role.COUNT,)
            if each.public and isinstance(each.type, Word)
            else roles_of(each.type, is_secret and not each.public)
        )
    )


def roles_in(variables: Sequence[nodes.Variable]) -> list[Role]:
    """Of those that are no slices."""
    return [
        Role.COUNT if role is Role.INDEX and isinstance(each.type, Word) else role
        for each in variables
        for role in roles_of(each.type, each.secret)
    ]


def inputs_of(function: nodes.Function) -> list[nodes.Variable]:
    return [each for each in function.parameters if each.mode != "out"]


def outputs_of(function: nodes.Function) -> list[nodes.Variable]:
    written = [each for each in function.parameters if each.mode != "in"]
    return [*written, function.result] if function.result else written


@cache
def is_counted(function: nodes.Function) -> bool:
    """Whether it takes a slice, or leaves a count in memory, as a hash's update does both."""
    stored = [e for e in outputs_of(function) if e is not function.result or parts(e.type)]
    has_slice = any(isinstance(each.type, Slice) for each in function.parameters)
    return has_slice or Role.COUNT in roles_in(stored)


def flat(value: Any) -> list[Any]:
    return [each for part in value for each in flat(part)] if isinstance(value, list) else [value]


def nested(type_: Type, values: Iterator[Any]) -> Any:
    if isinstance(type_, Scalar):
        return next(values)
    return [nested(part, values) for part in parts(type_)]
