"""The source's values, scalar by scalar."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from codegen.check.prove.execute.affine import Affine, Known
from codegen.check.prove.words.primitives import NeedsNumbers
from codegen.check.prove.words.scalars import held_as
from codegen.check.prove.words.source import Frame, type_of
from codegen.check.prove.words.steps import Steps
from codegen.front import nodes
from codegen.front.types import Array, Slice, Struct, Type, Word, parts

from .situation import Situation

Path = tuple[object, ...]
OnScalar = Callable[[Any, list[Any], Path], Any]
"""Takes a type, one value for each of the things compared, and where they lie."""
Position = tuple[tuple[Steps, int], ...]
_SIZE = Word(32)


@dataclass(frozen=True, eq=False)
class Window:
    """A slice: part of an array, or of the tape with this name."""

    items: list[Any] | str
    start: Known
    length: Known

    @property
    def is_fixed(self) -> bool:
        return isinstance(self.start, int) and isinstance(self.length, int)


def types_in(type_: Type, items: list[Any]) -> Sequence[Type]:
    return [type_.element] * len(items) if isinstance(type_, Array | Slice) else parts(type_)


def mapped(type_: Type, values: Sequence[Any], scalar: OnScalar, path: Path = ()) -> Any:
    """One value made from several. What all have alike is kept."""
    first = values[0]
    if all(each is first for each in values):
        return first
    if isinstance(type_, Slice) and any(isinstance(each, Window) for each in values):
        return _windows(type_, values, scalar, path)
    if not isinstance(first, list):
        is_same = all(each == first for each in values)
        return first if is_same else scalar(held_as(type_), list(values), path)
    if any(len(each) != len(first) for each in values):
        raise NeedsNumbers("a slice is part of one array or of another")
    return [
        mapped(part, column, scalar, (*path, at))
        for at, (part, *column) in enumerate(zip(types_in(type_, first), *values, strict=True))
    ]


def _windows(type_: Slice, values: Sequence[Any], scalar: OnScalar, path: Path) -> Any:
    windows = [each if isinstance(each, Window) else Window(each, 0, len(each)) for each in values]
    items = [each.items for each in windows]
    if any(isinstance(each, str) for each in items) and items.count(items[0]) < len(items):
        raise NeedsNumbers("a slice is part of one argument or of another")
    return Window(
        items[0] if isinstance(items[0], str) else mapped(type_, items, scalar, path),
        mapped(_SIZE, [each.start for each in windows], scalar, (*path, "start")),
        mapped(_SIZE, [each.length for each in windows], scalar, (*path, "length")),
    )


def mapped_frames(runs: Sequence[Sequence[Frame]], scalar: OnScalar) -> list[Frame]:
    """Of runs that stand at the same step."""
    return [
        Frame(
            frames[0].steps,
            {
                name: mapped(
                    type_of(name), [each.scope[name] for each in frames], scalar, (at, name)
                )
                for name in frames[0].scope
                if all(name in each.scope for each in frames)
            },
            frames[0].at,
        )
        for at, frames in enumerate(zip(*runs, strict=True))
    ]


def with_bits(situation: Situation, type_: Type, value: Any) -> Any:
    """The value with bits in place of each sum of unknowns."""
    if isinstance(value, Affine):
        word = held_as(type_)
        assert isinstance(word, Word)
        return situation.bits(value, word.bits)
    if not isinstance(value, list):
        return value
    return [with_bits(situation, *pair) for pair in zip(types_in(type_, value), value, strict=True)]


def position_of(frames: Sequence[Frame]) -> Position:
    return tuple((each.steps, each.at) for each in frames)


def is_secret(path: Path) -> bool:
    _, variable, *inside = path
    if not isinstance(variable, nodes.Variable) or not variable.secret:
        return False
    type_: Any = variable.type
    for at in inside:
        if not isinstance(at, int) or (isinstance(type_, Struct) and type_.members[at].public):
            return False
        type_ = type_.element if hasattr(type_, "element") else parts(type_)[at]
    return True
