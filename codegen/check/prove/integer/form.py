"""A polynomial that is rewritten in place, by the equations of its sources, latest first."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from heapq import heappop, heappush
from itertools import pairwise

from .algebra import SOURCE_SHIFT, TOP, Algebra, Monomial, Poly, Source, add, atoms_of, constant


class Form:
    """Stands for `terms` / 2^`shift`, where the `assumed` atoms have their given values."""

    def __init__(
        self, algebra: Algebra, poly: Poly, assumed: Mapping[int, int] | None = None, shift: int = 0
    ) -> None:
        self.algebra, self.shift = algebra, shift
        self.assumed = {
            atom: constant(value)
            for atom, value in {**algebra.constants, **(assumed or {})}.items()
        }
        self.terms: Poly = {}
        self.holders: dict[int, set[Monomial]] = {}
        """For each source, the monomials that hold its atoms."""
        self.work = 0
        self._queue: list[int] = []
        self._queued: set[int] = set()
        self.put(poly)

    def put(self, poly: Poly, touch: bool = True) -> None:
        if self.assumed and not self.assumed.keys().isdisjoint(atoms_of(poly)):
            poly = self.algebra.substituted(poly, self.assumed)
        terms, holders, queued = self.terms, self.holders, self._queued
        self.work += len(poly)
        for monomial, weight in poly.items():
            before = terms.get(monomial, 0)
            if before + weight:
                terms[monomial] = before + weight
            else:
                del terms[monomial]
            for atom in monomial:
                index = atom >> SOURCE_SHIFT
                if not before:
                    holders.setdefault(index, set()).add(monomial)
                elif not before + weight:
                    holders[index].discard(monomial)
                if touch and index not in queued:
                    queued.add(index)
                    heappush(self._queue, -index)

    def next_touched(self) -> Source | None:
        """The latest source whose terms have changed since it was last returned."""
        while self._queue:
            index = -heappop(self._queue)
            self._queued.discard(index)
            if self.holders.get(index):
                return self.algebra.sources[index]
        return None

    def part(self, source: Source) -> Poly:
        return {monomial: self.terms[monomial] for monomial in self.holders.get(source.index, ())}

    def replace(self, old: Poly, new: Poly, shift: int = 0, touch: bool = True) -> None:
        """Puts new / 2^shift for some terms that are equal to it."""
        self.put({monomial: -weight for monomial, weight in old.items()}, touch=False)
        spare = min(((weight & -weight).bit_length() - 1 for weight in new.values()), default=shift)
        if spare < shift:
            more = shift - spare + 32
            self.shift, shift = self.shift + more, shift - more
            self.terms = {monomial: weight << more for monomial, weight in self.terms.items()}
        if shift:
            new = {
                monomial: weight >> shift if shift > 0 else weight << -shift
                for monomial, weight in new.items()
            }
        self.put(new, touch)

    def segmented(self, source: Source, part: Poly, *more: int) -> tuple[Poly, list[int]]:
        """The part in fields that do not overlap, and the bits at which those start."""
        algebra = self.algebra
        own = [atom for atom in atoms_of(part) if atom >> SOURCE_SHIFT == source.index]
        fixed = [atom for atom in self.assumed if atom >> SOURCE_SHIFT == source.index]
        cuts = sorted({0, TOP, *more, *(end for atom in own + fixed for end in algebra.bits[atom])})
        coarse = {}
        for atom in own:
            start, stop = algebra.bits[atom]
            inside = [cut for cut in cuts if start <= cut <= stop]
            if len(inside) > 2:
                coarse[atom] = add(
                    *((1 << a - start, self.field(source, a, b)) for a, b in pairwise(inside))
                )
        return algebra.substituted(part, coarse) if coarse else part, cuts

    def field(self, source: Source, start: int, stop: int) -> Poly:
        poly = self.algebra.field(source, start, stop)
        return self.algebra.substituted(poly, self.assumed) if self.assumed else poly

    def solve(
        self,
        source: Source,
        part: Poly,
        cuts: list[int],
        position: int,
        equation: tuple[int, Poly, int] | None = None,
    ) -> tuple[Poly, int]:
        """The part, and a shift, with one of the source's fields put in terms of the others."""
        stop, poly, shift = equation or (TOP, source.poly, source.shift)
        assert poly is not None
        fields = [(a, self.field(source, a, b)) for a, b in pairwise(cuts) if b <= stop]
        start, chosen = fields.pop(position)
        atom = min(atoms_of(chosen), default=-1)
        degree = max((monomial.count(atom) for monomial in part), default=0)
        if not degree:
            return part, 0
        value = add(
            (1, poly),
            (-chosen.get((), 0) << start + shift, {(): 1}),
            *((-1 << a + shift, field) for a, field in fields),
        )
        shift += start
        if shift:
            part = {
                monomial: weight << shift * (degree - monomial.count(atom))
                for monomial, weight in part.items()
            }
        return self.algebra.substituted(part, {atom: value}), shift * degree

    def lowered(self, source: Source, part: Poly) -> tuple[Poly, int]:
        """The part with the source's lowest field put in terms of its polynomial."""
        if source.solved:
            part, cuts = self.segmented(source, part, source.solved[0])
            return self.solve(source, part, cuts, 0, source.solved)
        return self.solve(source, *self.segmented(source, part), 0)


def reduce(
    algebra: Algebra,
    poly: Poly,
    modulus: int,
    budget: int,
    shorten: Callable[[Form, Source], None] | None = None,
) -> tuple[Poly | None, int]:
    """A congruent polynomial in the inputs and in whatever carries do not cancel.

    It comes with its modulus, since an even one is scaled with it. None if it takes too many steps.
    `shorten` may rewrite the form, to a congruent one, before each source is put in.
    """
    form, is_odd = Form(algebra, poly), modulus & 1
    while source := form.next_touched():
        if shorten:
            shorten(form, source)
        old = form.part(source)
        limit = modulus if is_odd else modulus << form.shift
        new, shift = {monomial: weight for monomial, weight in old.items() if weight % limit}, 0
        if new and (source.poly is not None or source.solved) and not source.is_kept:
            new, shift = form.lowered(source, new)
        elif source.poly is None:
            new = form.segmented(source, new)[0]
        if is_odd and shift:
            inverse, shift = pow(2, -shift, modulus), 0
            new = {
                monomial: rest
                for monomial, weight in new.items()
                if (rest := weight * inverse % modulus)
            }
        if new != old or shift:
            form.replace(old, new, shift)
        if form.work > budget:
            return None, modulus
    limit = modulus if is_odd else modulus << form.shift
    return {each: weight % limit for each, weight in form.terms.items() if weight % limit}, limit
