"""Makes bounded-integer programs: works out ranges, folds constants and shares equal values."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from codegen.flow.formula import Aliasing, Place

from .ir import Bits, Const, Flip, Input, Mask, Output, Program, Sum, Term, Value, shift_right

V = TypeVar("V", bound=Value)


def merged(terms: Iterable[Term]) -> list[Term]:
    """Terms with like factors collected, and constant factors multiplied out."""
    coefficients: dict[tuple[Value, ...], int] = {}
    for term in terms:
        coefficient = term.coefficient
        factors: tuple[Value, ...] = ()
        for factor in term.factors:
            if factor.low == factor.high:
                coefficient *= factor.low
            else:
                factors += (factor,)
        if factors[::-1] in coefficients:
            factors = factors[::-1]
        coefficients[factors] = coefficients.get(factors, 0) + coefficient
    return [Term(total, factors) for factors, total in coefficients.items() if total]


def span(terms: Iterable[Term]) -> tuple[int, int]:
    """The range of a sum, by interval arithmetic."""
    ranges = [term.range for term in terms]
    return sum(low for low, _ in ranges), sum(high for _, high in ranges)


def scaled(terms: Iterable[Term], scale: int) -> list[Term]:
    return [term.times(scale) for term in terms]


def term(*factors: Value, times: int = 1, shift: int = 0) -> Term:
    return Term(times << shift, factors)


class Builder:
    def __init__(self, word_bits: int, aliasing: Aliasing | None = None) -> None:
        self.word_bits = word_bits
        self.aliasing = aliasing or Aliasing()
        self.note = ""
        """Given to each new value."""
        self._values: list[Value] = []
        self._known: dict[Hashable, Value] = {}

    def append(self, value: V) -> V:
        value.note = value.note or self.note
        self._values.append(value)
        return value

    def _shared(self, key: Hashable, value: Value) -> Value:
        if value.low == value.high and not isinstance(value, Const):
            return self.const(value.low)
        if key not in self._known:
            self._known[key] = self.append(value)
        return self._known[key]

    def const(self, number: int) -> Value:
        return self._shared(number, Const(number, low=number, high=number))

    def input(self, place: Place, size: int, high: int, aligned: bool = True) -> Value:
        return self._shared((place, size, high), Input(place, size, aligned, high=high))

    def output(self, source: Value, place: Place, size: int, aligned: bool = True) -> None:
        assert not source.signed and source.bits <= 8 * size
        self.append(Output(source, place, size, aligned))

    def sum(
        self, terms: Iterable[Term], wrap: int | None = None, within: tuple[int, int] | None = None
    ) -> Value:
        """The sum of `terms`. `within` is a range that the caller knows it to lie in."""
        heap = merged(terms)
        if wrap is not None:
            heap = [addend for addend in heap if addend.shift < wrap]
        low, high = span(heap)
        if wrap is not None and low >= 0 and high < 1 << wrap:
            wrap = None
        if wrap is not None:
            low, high = (low % (1 << wrap),) * 2 if low == high else (0, (1 << wrap) - 1)
        claimed = within is not None and (within[0] > low or within[1] < high)
        if within is not None:
            low, high = max(low, within[0]), min(high, within[1])
        if len(heap) == 1 and len(heap[0].factors) == 1 and not claimed:
            only = heap[0]
            if only.coefficient == 1 << only.shift:
                return self.bits(only.factors[0], -only.shift, wrap)
        total = Sum(tuple(heap), wrap, claimed, low=low, high=high)
        return self._shared((frozenset(heap), wrap, low, high), total)

    def add(self, *values: Value) -> Value:
        return self.sum(term(value) for value in values)

    def subtract(self, left: Value, right: Value) -> Value:
        return self.sum([term(left), term(right, times=-1)])

    def bits(self, source: Value, start: int, count: int | None = None) -> Value:
        """floor(source / 2^start), modulo 2^count if that is given."""
        if isinstance(source, Bits) and start >= 0:
            if source.count is not None:
                left = max(source.count - start, 0)
                count = left if count is None else min(count, left)
            if source.start >= 0:
                return self.bits(source.source, source.start + start, count)
        low, high = shift_right(source.low, start), shift_right(source.high, start)
        if count is not None:
            if low >> count != high >> count:
                low, high = 0, (1 << count) - (1 << min(max(-start, 0), count))
            elif low >> count:
                low, high = low % (1 << count), high % (1 << count)
            else:
                count = None
        if start == 0 and count is None:
            return source
        return self._shared((source, start, count), Bits(source, start, count, low=low, high=high))

    def twin(self, source: Value) -> Value:
        """An equal value that is not `source` itself, so that their product is no square."""
        return self.append(Bits(source, 0, low=source.low, high=source.high))

    def split(self, source: Value, at: int) -> tuple[Value, Value]:
        """The bits below `at`, and the rest with the sign."""
        return self.bits(source, 0, at), self.bits(source, at)

    def sign(self, source: Value) -> Value:
        """-1 if `source` is negative, else 0. A backend may take it from the last borrow."""
        return self.bits(source, source.bits - 1) if source.signed else self.const(0)

    def mask(self, condition: Value, source: Value) -> Value:
        assert -1 <= condition.low <= condition.high <= 0
        if isinstance(condition, Const):
            return source if condition.value else condition
        masked = Mask(condition, source, low=min(source.low, 0), high=max(source.high, 0))
        return self._shared((Mask, condition, source), masked)

    def flip(self, condition: Value, source: Value, count: int | None = None) -> Value:
        assert -1 <= condition.low <= condition.high <= 0
        if not condition.signed:
            return self.bits(source, 0, count)
        low, high = ~source.high, ~source.low
        if condition.high == 0:
            low, high = min(low, source.low), max(high, source.high)
        if count is not None:
            ones = (1 << count) - 1
            low, high = (low & ones, high & ones) if low >> count == high >> count else (0, ones)
        flipped = Flip(condition, source, count, low=low, high=high)
        return self._shared((Flip, condition, source, count), flipped)

    def complement(self, source: Value, count: int) -> Value:
        """2^count - 1 - source, for a source of at most `count` bits."""
        return self.flip(self.const(-1), source, count)

    def negated_if(self, condition: Value, source: Value) -> list[Term]:
        """Terms that add up to -source if `condition` is -1, and to source if it is 0."""
        return [term(self.flip(condition, source)), term(condition, times=-1)]

    def absolute(self, source: Value) -> tuple[Value, Value]:
        """The magnitude of `source`, and its sign as -1 or 0."""
        sign, most = self.sign(source), max(-source.low, source.high)
        flipped = self.flip(sign, source, most.bit_length())
        return self.sum([term(flipped), term(sign, times=-1)], within=(0, most)), sign

    def finish(self) -> Program:
        """The program, without the values that no output needs."""
        needed: set[Value] = set()
        for value in reversed(self._values):
            if isinstance(value, Output) or value in needed:
                needed.update((value, *value.operands))
        return Program([value for value in self._values if value in needed], self.aliasing)


def rewrite(
    program: Program, word_bits: int, rule: Callable[[Builder, Value], Value | None]
) -> Program:
    """Copies a program. `rule` sees each copy first, and may build an equal value in its place."""
    builder = Builder(word_bits, program.aliasing)
    new: dict[Value, Value] = {}
    for value in program.values:
        builder.note = value.note
        copy = value.mapped(new.__getitem__)
        new[value] = rule(builder, copy) or builder.append(copy)
    return builder.finish()
