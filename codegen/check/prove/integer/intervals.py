"""Interval arithmetic that sees whole numbers, and whole products, in a sum of their words."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from math import gcd

from .algebra import SOURCE_SHIFT, TOP, Algebra, Poly, Range, add, divided, linear, meet, times


class Intervals:
    def __init__(self, algebra: Algebra, part_range: Callable[[Poly, int | None], Range]) -> None:
        self.algebra, self.part_range = algebra, part_range

    def of(self, poly: Poly) -> Range:
        """Any split of the terms into parts gives a true range; this one gives a tight one."""
        rest = dict(poly)
        spans = [
            *self._products(rest, set()),
            *self._products(rest, self.algebra.selectors),
            *self._selected(rest),
            *self._numbers(rest),
        ]
        spans.append(self.algebra.box(rest))
        return sum(low for low, _ in spans), sum(high for _, high in spans)

    def _scaled_part(self, part: Poly, selector: int | None = None) -> Range:
        common = gcd(*part.values()) * (1 if part[max(part)] > 0 else -1)
        primitive = {monomial: weight // common for monomial, weight in part.items()}
        return times(self.part_range(primitive, selector), (common, common))

    def _products(self, rest: Poly, excluded: set[int]) -> Iterator[Range]:
        """Takes out each set of products of words that is one product of two sums."""
        partners: dict[int, dict[int, int]] = {}
        for monomial, weight in rest.items():
            if len(monomial) == 2 and excluded.isdisjoint(monomial):
                x, y = monomial
                partners.setdefault(x, {})[y] = partners.setdefault(y, {})[x] = weight
        while partners:
            x = next(iter(partners))
            rows, pending = {x: partners.pop(x)}, [x]
            while pending:
                for y in rows[pending.pop()].keys() & partners.keys():
                    rows[y] = partners.pop(y)
                    pending.append(y)
            x = next((each for each, row in rows.items() if each in row), x)
            y = x if x in rows[x] else next(iter(rows[x]))
            left, right = (
                linear(
                    (atom, weight * (1 + (atom == x == y))) for atom, weight in rows[each].items()
                )
                for each in (y, x)
            )
            pivot = rows[x][y] * (4 if x == y else 1)
            count = sum(a <= b for a, row in rows.items() for b in row)
            bits = len(self.algebra.booleans.intersection(rows))
            if count != (
                len(left) * (len(left) + 1) // 2 - bits if x == y else len(left) * len(right)
            ):
                continue
            whole = self.algebra.product(left, right)
            if any(
                rest.get(monomial, 0) * pivot != weight if len(monomial) > 1 else weight % pivot
                for monomial, weight in whole.items()
            ):
                continue
            for monomial, weight in whole.items():
                if left_over := rest.pop(monomial, 0) - weight // pivot:
                    rest[monomial] = left_over
            low, high = times(self._scaled_part(left), self._scaled_part(right))
            low = max(low, 0) if x == y else low
            yield divided((low, high) if pivot > 0 else (-high, -low), abs(pivot))

    def _selected(self, rest: Poly) -> Iterator[Range]:
        """Takes out the words that each bit selects, with the bit itself."""
        groups: dict[int, Poly] = {}
        for monomial, weight in rest.items():
            if len(monomial) == 1 and (bit := self.algebra.of(monomial[0]).selector) is not None:
                groups.setdefault(bit, {})[monomial] = weight
        for bit, part in groups.items():
            if (bit,) in rest and self.algebra.of(bit).selector is None:
                part[bit,] = rest[bit,]
            for monomial in part:
                del rest[monomial]
            yield self._scaled_part(part, bit)

    def _numbers(self, rest: Poly) -> Iterator[Range]:
        """Takes out the leading words of each number whose range is known."""
        algebra = self.algebra
        words = {monomial[0] for monomial in rest if len(monomial) == 1}
        by_end = {(atom >> SOURCE_SHIFT, algebra.bits[atom][1]): atom for atom in words}
        for top in sorted(words, reverse=True):
            source = algebra.of(top)
            if not source.digits or algebra.bits[top] != (0, TOP) or (top,) not in rest:
                continue
            assert source.poly is not None
            unit, factor = 1 << source.shift, rest.pop((top,))
            lead: Poly = {(top,): unit}
            lower = add((-1, source.poly), (1, {(source.number,): 1}))
            for digit, weight in source.digits:
                start, stop = algebra.bits[digit]
                found = by_end.get((digit >> SOURCE_SHIFT, stop), digit)
                skipped = algebra.bits[found][0] - start
                if skipped < 0 or rest.get((found,), 0) * unit != factor * weight << skipped:
                    break
                lead[found,] = weight << skipped
                del rest[found,], lower[digit,]
                if skipped:
                    below = algebra.field(algebra.of(digit), start, start + skipped)
                    lower = add((1, lower), (weight, below))
                    break
            (low, high), (least, most) = algebra.ranges[source.number], algebra.box(lower)
            step = gcd(*lead.values())
            span = divided(meet((low - most, high - least), algebra.box(lead)), step)
            yield divided(times(span, (factor * step, factor * step)), unit)
