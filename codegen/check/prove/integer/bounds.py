"""Finds the range of a polynomial, by going back through the code until intervals suffice.

Each step is exact, so every interval on the way holds, and the answer is their intersection. The
choice of steps can lose a proof, but cannot make a false one.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from math import gcd

from .algebra import (
    SOURCE_SHIFT,
    TOP,
    Algebra,
    Monomial,
    Poly,
    Range,
    Source,
    add,
    atoms_of,
    constant,
    divided,
    linear,
    meet,
)
from .form import Form
from .intervals import Intervals

Goal = Callable[[Range], bool]
Assumed = Mapping[int, int]
EFFORTS = (
    (0, 0),
    (2000, 0),
    (600, 1),
    (600, 2),
    (40_000, 0),
    (1_500_000, 0),
    (6000, 1),
    (40_001, 0),
    (6000, 3),
    (400_000, 1),
    (60_000, 2),
    (1_500_001, 0),
)
"""The steps that one pass may take, and how many bits may be split into cases.

With an odd number of steps it also goes into the factors of products that are only added.
"""
MODERATE, PART_BUDGET = 6, 1000
"""After so many efforts, each factor of a product gets a walk of its own, of so many steps."""
EMPTY = (1, 0)
SHORT_FORM, LONG_FORM, STRIDE = 300, 1500, 16
"""A long form takes so many steps between intervals, which cost more than the steps.

Where Karatsuba's identity is at work the interval is tight only briefly, so it must be longer.
"""


def within(low: int, high: int) -> Goal:
    return lambda span: span[0] > span[1] or low <= span[0] and span[1] <= high


class Pass:
    """One walk back from a polynomial."""

    def __init__(self, algebra: Algebra, poly: Poly, assumed: Assumed, shift: int = 0) -> None:
        self.algebra, self.form = algebra, Form(algebra, poly, assumed, shift)
        self.held: set[int] = set()
        """Sources that could be expanded, at the risk of a worse interval."""
        self._factors: set[int] = set()
        self._depths: Counter[int] = Counter()
        """For each source, through how many layers of factors the walk came to it."""
        self.cases: set[int] = set()
        """Bits on the way that may be worth a split into cases."""
        self.digits: dict[int, None] | None = None
        """If kept, carries are followed even where their word is not there, which then appears."""
        self.only_unread = True
        """A word that was already used is no digit of this number."""
        self.opens = False
        """The top word of a number gives way to that number, less its digits."""
        self.skips = -1
        """A source whose own equation this is, and which would cancel against itself."""
        self.unflattened: tuple[Range, int] | None = None
        """A range and its shift. Where a carry is assumed, flattening loses its word's range."""

    @property
    def has_opened_factors(self) -> bool:
        return bool(self._depths)

    def flatten(self, into_products: bool = False) -> None:
        """Takes the steps that lose nothing: a word and its carry become their sum."""
        algebra, form = self.algebra, self.form
        while source := form.next_touched():
            if source.index == self.skips:
                continue
            part = form.part(source)
            self.cases.update(
                atom
                for atom in source.fields.values()
                if algebra.uses[atom] > 1 and atom not in form.assumed
            )
            is_factor = any(map(self._is_product, part))
            if is_factor and any(map(self._is_product, source.poly or ())):
                self.held.discard(source.index)  # products of products are too many to bound
                continue
            (self._factors.add if is_factor else self._factors.discard)(source.index)
            if is_factor and (
                not into_products
                or not source.digits
                and any(
                    atom in algebra.factors and algebra.bits[atom][1] == TOP
                    for atom in source.fields.values()
                )
            ):
                self.held.add(source.index)
                self._tidy(source, part)
                continue
            if source.selector is not None and source.selector not in form.assumed:
                self.cases.add(source.selector)
            elif source.poly is not None and not source.is_number and self._is_free(source, part):
                continue
            self.held.add(source.index)
            self._tidy(source, part)

    def _is_product(self, monomial: Monomial) -> bool:
        return (
            len(monomial) > 1 and sum(atom not in self.algebra.selectors for atom in monomial) > 1
        )

    def _is_free(self, source: Source, part: Poly) -> bool:
        algebra, form = self.algebra, self.form
        pieces, cuts = form.segmented(source, part)
        position = self._top(source, cuts)
        if position is None or not algebra.selectors.isdisjoint(
            top := atoms_of(form.field(source, *cuts[position : position + 2]))
        ):
            return False
        # In a square a carry has met itself, so only the lowest field can be solved for.
        is_linear = all(len(monomial) < 2 for monomial in pieces)
        new, shift = form.solve(source, pieces, cuts, position if is_linear else 0)
        left = [atom for atom in atoms_of(new) if atom >> SOURCE_SHIFT == source.index]
        if left:
            is_carry = all(algebra.uses[atom] < 2 for atom in top) and list(pieces) == [tuple(top)]
            if (
                self.digits is None
                or not is_carry
                or self.only_unread
                and any(
                    atom in algebra.read
                    for atom in source.fields.values()
                    if algebra.bits[atom][0] == 0
                )
            ):
                return False
            self.digits.update(dict.fromkeys(left))
        if source.digits and not self._cancels(source, new, shift):
            if self.digits is None or not self.opens or len(part) > 1:
                return False
            self.digits.update(dict.fromkeys(atom for atom, _ in source.digits))
        self._replace(source, part, new, shift)
        return True

    def _replace(self, source: Source, part: Poly, new: Poly, shift: int) -> None:
        self.form.replace(part, new, shift)
        if source.index in self._factors:
            depths, own = self._depths, {atom for atom, _ in source.digits or ()}
            for atom in atoms_of(source.poly or ()):
                depth = depths[source.index] + (atom in self.algebra.factors and atom not in own)
                depths[atom >> SOURCE_SHIFT] = max(depths[atom >> SOURCE_SHIFT], depth)

    def _cancels(self, source: Source, new: Poly, shift: int) -> bool:
        """Whether a number's lower words are all there, so that they vanish with its top word."""
        form, digits = self.form, {atom for atom, _ in source.digits or ()}
        return all(
            form.terms.get(monomial, 0) << shift == -weight
            for monomial, weight in new.items()
            if not digits.isdisjoint(monomial)
        )

    def _top(self, source: Source, cuts: list[int]) -> int | None:
        """Which is the highest field that is not constant."""
        return max(
            (
                position
                for position, ends in enumerate(pairwise(cuts))
                if atoms_of(self.form.field(source, *ends))
            ),
            default=None,
        )

    def _tidy(self, source: Source, part: Poly) -> None:
        """Parts fields that overlap, and in a sum joins neighbours that have matching weights."""
        algebra = self.algebra
        if len(part) < 2 or len(source.fields) < 2:
            return
        pieces = self.form.segmented(source, part)[0]
        if any(len(monomial) > 1 for monomial in part):
            if pieces is not part:
                self.form.replace(part, pieces, touch=False)
            return
        runs: list[list[int]] = []
        for (start, stop), weight in sorted(
            (algebra.bits[monomial[0]], weight) for monomial, weight in pieces.items() if monomial
        ):
            if runs and runs[-1][1] == start and runs[-1][2] << start - runs[-1][0] == weight:
                runs[-1][1] = stop
            else:
                runs.append([start, stop, weight])
        joined = constant(pieces.get((), 0)) | linear(
            (algebra.atom(source, start, stop), weight) for start, stop, weight in runs
        )
        if joined != part:
            self.form.replace(part, joined, touch=False)

    def expand(self, any_factor: bool = False) -> bool:
        """Takes the latest step that may lose something. False if none is left."""
        algebra, form = self.algebra, self.form
        while self.held:
            source = self._next()
            together = (
                [source]
                if source.selector is None
                else [
                    algebra.sources[index]
                    for index in sorted(self.held, reverse=True)
                    if algebra.sources[index].selector == source.selector
                ]
            )
            self.held.difference_update(each.index for each in together)
            parts = [form.part(each) for each in together]
            products = [
                weight < 0 or not algebra.selectors.isdisjoint(monomial)
                for part in parts
                for monomial, weight in part.items()
                if self._is_product(monomial)
            ]
            if products and not any_factor and not any(products):
                continue
            if [each for each in together if self._expand(each)]:
                if form.assumed and len(form.terms) <= SHORT_FORM:
                    self.unflattened = (algebra.box(form.terms), form.shift)
                self.flatten(bool(products))
                return True
        return False

    def _next(self) -> Source:
        """The latest source, but of nested differences the inner ones are undone first."""
        sources, latest = self.algebra.sources, max(self.held)
        if latest not in self._factors:
            return sources[latest]
        inner = max(
            self.held & self._factors,
            key=lambda index: (-self._depths[index], self._is_signed(index), index),
        )
        if all(self.algebra.selectors.isdisjoint(each) for each in self.form.holders[inner]):
            inner = max(
                (
                    index
                    for index in self.held - self._factors
                    if sources[index].is_number and 0 < sources[inner].level <= sources[index].level
                ),
                default=inner,
            )
        return sources[inner]

    def _is_signed(self, index: int) -> bool:
        """Whether a sign goes with each of its products, as with an absolute difference.

        Two products may share one, which is then older than the other factor.
        """
        holders, selectors = self.form.holders[index], self.algebra.selectors
        return 2 * sum(not selectors.isdisjoint(each) for each in holders) >= len(holders)

    def _expand(self, source: Source) -> bool:
        algebra, form = self.algebra, self.form
        part = form.part(source)
        if not part or source.poly is None:
            return False
        pieces, cuts = form.segmented(source, part)
        position = self._top(source, cuts)
        if position is None:
            return False
        top = atoms_of(form.field(source, *cuts[position : position + 2]))
        is_selector = not algebra.selectors.isdisjoint(top)
        if is_selector and source.is_kept:
            return False
        if source.solved or is_selector:
            new, shift = form.lowered(source, part)
        else:
            new, shift = form.solve(source, pieces, cuts, position)
        if new == pieces:
            return False
        self._replace(source, part, new, shift)
        return True


class Bounds:
    def __init__(self, algebra: Algebra, efforts: int = len(EFFORTS)) -> None:
        self.algebra, self.efforts = algebra, efforts
        self.intervals = Intervals(algebra, partial(self._part_range, 0))
        self._close_intervals = Intervals(algebra, partial(self._part_range, PART_BUDGET))
        self._parts: dict[object, Range] = {}
        self._is_thorough = False
        self.summary: tuple[Poly, int] | None = None
        """The form, and its shift, at which the last `find` met its goal with no case split."""

    def find(
        self,
        poly: Poly,
        goal: Goal,
        assumed: Assumed | None = None,
        efforts: int = len(EFFORTS),
        known: Range | None = None,
    ) -> Range:
        span, finished, summary = known or self.algebra.box(poly), set[int](), None

        unit = gcd(*(weight for monomial, weight in poly.items() if monomial)) or 1

        def joined(found: Range) -> Range:
            """Only every `unit`th integer is a value of the polynomial."""
            (low, high), offset = meet(span, found), poly.get((), 0)
            return low + (offset - low) % unit, high - (high - offset) % unit

        def is_met(found: Range) -> bool:
            return goal(joined(found))

        for effort, (budget, depth) in enumerate(EFFORTS[: min(efforts, self.efforts)]):
            self._is_thorough = effort >= MODERATE
            if budget & 1 in finished and not depth:
                continue
            if depth:
                found = self._split(poly, is_met, assumed or {}, budget, depth)
            else:
                found, walk = self._walk(poly, is_met, assumed or {}, budget)
                finished |= {budget & 1} if budget and not walk.held else set()
                if not budget or is_met(found):
                    summary = (walk.form.terms, walk.form.shift)
            span = joined(found)
            if goal(span):
                break
        self.summary, self._is_thorough = summary, False
        return span

    def _walk(
        self,
        poly: Poly,
        goal: Goal,
        assumed: Assumed,
        budget: int,
        scale: int = 1,
        zeros: Sequence[Poly] = (),
    ) -> tuple[Range, Pass]:
        """The range of poly / scale, which is an integer. Any multiple of `zeros` may be added."""
        walk = Pass(self.algebra, poly, assumed)
        form, unused = walk.form, list(zeros)
        span = divided(self.algebra.box(form.terms), scale)
        walk.flatten()
        end = budget + form.work
        while True:
            is_short = len(form.terms) <= SHORT_FORM
            intervals = self._close_intervals if self._is_thorough and is_short else self.intervals
            span = meet(span, divided(intervals.of(form.terms), scale << form.shift))
            if walk.unflattened:
                span = meet(span, divided(walk.unflattened[0], scale << walk.unflattened[1]))
            for zero in list(unused):
                shared = [monomial for monomial in zero if monomial and monomial in form.terms]
                if shared and not goal(span):
                    unused.remove(zero)
                    pivot = max(shared, key=lambda monomial: abs(form.terms[monomial]))
                    common = gcd(form.terms[pivot], zero[pivot]) * (1 if zero[pivot] > 0 else -1)
                    factor = zero[pivot] // common
                    combined = add((factor, form.terms), (-form.terms[pivot] // common, zero))
                    span = meet(
                        span,
                        self._walk(
                            combined, goal, assumed, budget, scale * factor << form.shift, unused
                        )[0],
                    )
            form.work += len(form.terms) // 4
            is_long = len(form.terms) > (LONG_FORM if walk.has_opened_factors else SHORT_FORM)
            stride = range(STRIDE if is_long else 1)
            if (
                goal(span)
                or form.work >= end
                or not [step for step in stride if walk.expand(bool(budget & 1))]
            ):
                return span, walk

    def _split(self, poly: Poly, goal: Goal, assumed: Assumed, budget: int, depth: int) -> Range:
        span, cases = self._under(poly, goal, assumed, budget)
        for atom in sorted(cases, reverse=True)[: 0 if not depth else 3 if depth == 1 else 1]:
            if goal(span):
                break
            span = _hull(
                [
                    meet(span, self._split(poly, goal, {**assumed, atom: value}, budget, depth - 1))
                    for value in (0, 1)
                ]
            )
        return span

    def _under(
        self, poly: Poly, goal: Goal, assumed: Assumed, budget: int
    ) -> tuple[Range, set[int]]:
        """A walk that also uses what the assumptions say of the words that they came from."""
        algebra = self.algebra
        zeros = [
            zero
            for atom in sorted(assumed, reverse=True)
            if (zero := self.fact(atom, assumed)) is not None
        ]
        if any(not (span := self.intervals.of(zero))[0] <= 0 <= span[1] for zero in zeros):
            return EMPTY, set()
        span, walk = self._walk(poly, goal, assumed, budget, 1, zeros)
        cases = walk.cases
        for atom in assumed:
            cases |= atoms_of(algebra.of(atom).poly or {}) & algebra.booleans
        return span, cases - assumed.keys()

    def fact(self, atom: int, assumed: Assumed) -> Poly | None:
        """A polynomial that is 0 under the assumptions: the atom's equation, carries followed."""
        algebra = self.algebra
        source, (start, stop) = algebra.of(atom), algebra.bits[atom]
        if source.poly is None:
            return None
        fields = add(
            (1, algebra.field(source, 0, start)),
            (1 << start, {(atom,): 1}),
            *([] if stop == TOP else [(1 << stop, algebra.field(source, stop))]),
        )
        walk = Pass(algebra, add((1, source.poly), (-1 << source.shift, fields)), assumed)
        walk.digits, walk.skips, walk.only_unread, walk.opens = {}, source.index, False, True
        walk.flatten()
        return walk.form.terms

    def is_impossible(self, assumed: Assumed, efforts: int = len(EFFORTS)) -> bool:
        def excludes_zero(span: Range) -> bool:
            return not span[0] <= 0 <= span[1]

        for atom in sorted(assumed, reverse=True):
            zero = self.fact(atom, assumed)
            others = {each: value for each, value in assumed.items() if each != atom}
            if zero is not None and excludes_zero(self.find(zero, excludes_zero, others, efforts)):
                return True
        return False

    def by_cases(self, poly: Poly, bit: int) -> Range:
        """A quick range, from the two values of one bit."""
        return _hull(
            [self._under(poly, lambda span: False, {bit: value}, 0)[0] for value in (0, 1)]
        )

    def _part_range(self, budget: int, poly: Poly, selector: int | None) -> Range:
        """Of a factor of a product, or of the words that one bit selects."""
        key = (frozenset(poly.items()), selector, budget)
        if key not in self._parts:
            self._parts[key] = self.algebra.box(poly)
            if selector is None:
                self._parts[key] = self._walk(poly, lambda span: False, {}, budget)[0]
            else:
                self._parts[key] = self.by_cases(poly, selector)
        return self._parts[key]


def _hull(spans: list[Range]) -> Range:
    spans = [each for each in spans if each[0] <= each[1]]
    return (min(low for low, _ in spans), max(high for _, high in spans)) if spans else EMPTY
