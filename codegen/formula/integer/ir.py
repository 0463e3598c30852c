"""Bounded integers: straight-line code over integers of any size, each with a known range.

A value is held in the fewest words that fit its range, in two's complement if it can be negative.
A backend may define further kinds of Value, if its own lowering consumes them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Self

from codegen.flow.formula import Aliasing, Place

from ..graph import show_number


@dataclass(eq=False)
class Value:
    """An integer in [low, high]."""

    low: int = field(default=0, kw_only=True)
    high: int = field(default=0, kw_only=True)
    note: str = field(default="", kw_only=True)
    """The step that it belongs to, in the source's terms."""

    @property
    def signed(self) -> bool:
        return self.low < 0

    @property
    def bits(self) -> int:
        """The bits that hold it, with the sign bit if it is signed."""
        if self.signed:
            return max(~self.low, self.high, 0).bit_length() + 1
        return self.high.bit_length()

    def words(self, word_bits: int) -> int:
        return -(-self.bits // word_bits)

    @property
    def operands(self) -> tuple[Value, ...]:
        return ()

    def mapped(self, new: Callable[[Value], Value]) -> Self:
        """A copy with each operand replaced by one of equal value."""
        return replace(self)

    def evaluate(self, value_of: Callable[[Value], int]) -> int:
        raise NotImplementedError

    def describe(self, name: Callable[[Value], str]) -> str:
        raise NotImplementedError


@dataclass(eq=False)
class Input(Value):
    """`size` little-endian bytes, as they were on entry. If `aligned`, they are whole words."""

    place: Place
    size: int
    aligned: bool = True


@dataclass(eq=False)
class Const(Value):
    value: int

    def evaluate(self, value_of: Callable[[Value], int]) -> int:
        return self.value

    def describe(self, name: Callable[[Value], str]) -> str:
        return show_number(self.value)


@dataclass(frozen=True)
class Term:
    """A coefficient times no, one or two factors. Two identical factors are a square."""

    coefficient: int
    factors: tuple[Value, ...] = ()

    @property
    def range(self) -> tuple[int, int]:
        corners = [self.coefficient]
        for factor in self.factors:
            corners = [corner * end for corner in corners for end in (factor.low, factor.high)]
        return min(corners), max(corners)

    @property
    def shift(self) -> int:
        """The coefficient's trailing zero bits."""
        return (self.coefficient & -self.coefficient).bit_length() - 1

    def times(self, scale: int) -> Term:
        return Term(self.coefficient * scale, self.factors)


@dataclass(eq=False)
class Sum(Value):
    """The heap: terms in no order, added up, and taken modulo 2^wrap if `wrap` is set.

    It may always be computed modulo the size of its words. Its range may be tighter than that of
    its terms, where the rewrite that made it knows an identity; `claimed` is then set.
    """

    terms: tuple[Term, ...]
    wrap: int | None = None
    claimed: bool = False

    @property
    def operands(self) -> tuple[Value, ...]:
        return tuple(factor for term in self.terms for factor in term.factors)

    def mapped(self, new: Callable[[Value], Value]) -> Self:
        terms = (Term(term.coefficient, tuple(map(new, term.factors))) for term in self.terms)
        return replace(self, terms=tuple(terms))

    def evaluate(self, value_of: Callable[[Value], int]) -> int:
        total = sum(term.coefficient * prod(map(value_of, term.factors)) for term in self.terms)
        return total if self.wrap is None else total % (1 << self.wrap)

    def describe(self, name: Callable[[Value], str]) -> str:
        text = ""
        for term in self.terms:
            parts = [name(factor) for factor in term.factors]
            if abs(term.coefficient) != 1 or not parts:
                parts.append(show_number(abs(term.coefficient)))
            text += f" {'-' if term.coefficient < 0 else '+'} {' * '.join(parts)}"
        text = text.removeprefix(" + ").strip()
        return text if self.wrap is None else f"({text}) mod 2^{self.wrap}"


@dataclass(eq=False)
class Bits(Value):
    """floor(source / 2^start), modulo 2^count if that is set. A negative start shifts left."""

    source: Value
    start: int
    count: int | None = None

    @property
    def operands(self) -> tuple[Value, ...]:
        return (self.source,)

    def mapped(self, new: Callable[[Value], Value]) -> Self:
        return replace(self, source=new(self.source))

    def evaluate(self, value_of: Callable[[Value], int]) -> int:
        shifted = shift_right(value_of(self.source), self.start)
        return shifted if self.count is None else shifted % (1 << self.count)

    def describe(self, name: Callable[[Value], str]) -> str:
        if self.count is not None:
            return f"{name(self.source)} bits {self.start}..{self.start + self.count}"
        return f"{name(self.source)} {'<<' if self.start < 0 else '>>'} {abs(self.start)}"


@dataclass(eq=False)
class Mask(Value):
    """`source` if `condition` is -1, and 0 if it is 0: an AND of each word with the condition."""

    condition: Value
    source: Value

    @property
    def operands(self) -> tuple[Value, ...]:
        return (self.condition, self.source)

    def mapped(self, new: Callable[[Value], Value]) -> Self:
        return replace(self, condition=new(self.condition), source=new(self.source))

    def evaluate(self, value_of: Callable[[Value], int]) -> int:
        return value_of(self.condition) & value_of(self.source)

    def describe(self, name: Callable[[Value], str]) -> str:
        return f"{name(self.source)} if {name(self.condition)}"


@dataclass(eq=False)
class Flip(Value):
    """`source` XOR `condition`, which is -1 or 0, modulo 2^count if that is set.

    With a constant condition this is a complement.
    """

    condition: Value
    source: Value
    count: int | None = None

    @property
    def operands(self) -> tuple[Value, ...]:
        return (self.condition, self.source)

    def mapped(self, new: Callable[[Value], Value]) -> Self:
        return replace(self, condition=new(self.condition), source=new(self.source))

    def evaluate(self, value_of: Callable[[Value], int]) -> int:
        flipped = value_of(self.condition) ^ value_of(self.source)
        return flipped if self.count is None else flipped % (1 << self.count)

    def describe(self, name: Callable[[Value], str]) -> str:
        text = f"{name(self.source)} xor {name(self.condition)}"
        return text if self.count is None else f"({text}) mod 2^{self.count}"


@dataclass(eq=False)
class Output(Value):
    """Stores `source`, which is not negative, zero-extended to `size` bytes. It has no value."""

    source: Value
    place: Place
    size: int
    aligned: bool = True

    @property
    def operands(self) -> tuple[Value, ...]:
        return (self.source,)

    def mapped(self, new: Callable[[Value], Value]) -> Self:
        return replace(self, source=new(self.source))


@dataclass
class Program:
    """Values in the order of their computation. An Input may be read after an Output hits it."""

    values: Sequence[Value]
    aliasing: Aliasing = Aliasing()

    @property
    def outputs(self) -> list[Output]:
        return [value for value in self.values if isinstance(value, Output)]

    def users(self) -> dict[Value, list[Value]]:
        """For each value, those that read it, in order and once each."""
        users: dict[Value, list[Value]] = {value: [] for value in self.values}
        for value in self.values:
            for operand in dict.fromkeys(value.operands):
                users[operand].append(value)
        return users


def shift_right(number: int, amount: int) -> int:
    return number >> amount if amount >= 0 else number << -amount
