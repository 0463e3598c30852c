"""Polynomials over the integers, whose variables are bit fields of earlier polynomials.

A source is a polynomial that the code cuts into words or bits. An atom is one field of a source,
as bits 0 to 8 (the sum's byte) or 8 and up (its carry). So each source gives one equation: its
fields, weighted, add up to its polynomial. Every proof is a sequence of substitutions by these
equations, and of interval arithmetic.

Each atom also has its values on some sample inputs. They only steer the search.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from codegen.check.prove.verdict import RESULT, unproved

Monomial = tuple[int, ...]
Poly = dict[Monomial, int]
Range = tuple[int, int]
TOP = 1 << 20
"""The end of a field that has all the remaining bits, and the sign."""
SOURCE_SHIFT = 12
"""An atom's number, shifted right by this, is its source's."""


@dataclass(eq=False)
class Source:
    """The integer `poly` / 2^`shift`; with no polynomial, any integer in its range."""

    index: int
    poly: Poly | None
    shift: int
    low: int
    high: int
    samples: list[int]
    site: int | None
    fields: dict[Range, int] = field(default_factory=dict)
    is_number: bool = False
    """It is a whole number of many words, and its range took work to find."""
    digits: list[tuple[int, int]] | None = None
    """If it is the top word of a number: the lower words and their weights, highest first."""
    number: int = 0
    """With `digits`, the atom of that number."""
    selector: int | None = None
    """The bit that chooses between its two values."""
    level: int = 0
    """How many selections lie between it and the inputs."""
    is_kept: bool = False
    """It is a bit that stays to the end, as its equation is solved for another atom."""
    solved: tuple[int, Poly, int] | None = None
    """Another equation for its lowest bits: how many, and a polynomial with its shift."""


def add(*parts: tuple[int, Poly]) -> Poly:
    """A sum of polynomials, each with a factor."""
    total: Poly = {}
    for factor, poly in parts:
        for monomial, weight in poly.items():
            total[monomial] = total.get(monomial, 0) + factor * weight
    return {monomial: weight for monomial, weight in total.items() if weight}


def linear(weights: Iterable[tuple[int, int]]) -> Poly:
    """The sum of some atoms, each with its weight."""
    return {(atom,): weight for atom, weight in weights}


def constant(number: int) -> Poly:
    return {(): number} if number else {}


def atoms_of(poly: Iterable[Monomial]) -> set[int]:
    return {atom for monomial in poly for atom in monomial}


def meet(first: Range, second: Range) -> Range:
    return max(first[0], second[0]), min(first[1], second[1])


def times(first: Range, second: Range) -> Range:
    corners = [a * b for a in first for b in second]
    return min(corners), max(corners)


def divided(span: Range, divisor: int) -> Range:
    """The integers whose multiples of a positive divisor lie in a range."""
    return -(-span[0] // divisor), span[1] // divisor


class Algebra:
    def __init__(self, sample_count: int) -> None:
        self.sample_count = sample_count
        self.sources: list[Source] = []
        self.ranges: dict[int, Range] = {}
        self.bits: dict[int, Range] = {}
        self.booleans: set[int] = set()
        self.selectors: set[int] = set()
        """Booleans that choose between two words."""
        self.read: set[int] = set()
        """The atoms that some instruction has taken up so far."""
        self.constants: dict[int, int] = {}
        """Atoms that have been shown to have one value."""
        self.factors: set[int] = set()
        self.uses: Counter[int] = Counter()
        """How much each boolean is used; a plain carry counts 1."""
        self.site: int | None = None
        self._samples: dict[int, list[int]] = {}
        self._known: dict[object, Source] = {}

    def of(self, atom: int) -> Source:
        return self.sources[atom >> SOURCE_SHIFT]

    def free(self, span: Range, samples: list[int]) -> Source:
        return self._new(None, 0, span, samples)

    def source(self, poly: Poly, span: Range, shift: int = 0) -> Source:
        """The caller knows that poly / 2^shift is an integer within `span`."""
        key = (frozenset(poly.items()), shift)
        if key not in self._known:
            samples = [value >> shift for value in self.evaluate(poly)]
            made = self._known[key] = self._new(poly, shift, span, samples)
            made.level = max((self.of(atom).level for atom in atoms_of(poly)), default=0)
        return self._known[key]

    def _new(self, poly: Poly | None, shift: int, span: Range, samples: list[int]) -> Source:
        if not span[0] <= min(samples) <= max(samples) <= span[1]:
            raise unproved(
                RESULT,
                "a sample contradicts a derived range; this is a fault in the prover",
                self.site,
            )
        self.sources.append(Source(len(self.sources), poly, shift, *span, samples, self.site))
        return self.sources[-1]

    def field(self, source: Source, start: int, stop: int = TOP) -> Poly:
        low, high = source.low >> start, source.high >> start
        if start >= stop:
            return {}
        if stop == TOP:
            return constant(low) if low == high else {(self.atom(source, start, TOP),): 1}
        width = stop - start
        if low >> width == high >> width:
            return add((1, self.field(source, start)), (-1, constant(low >> width << width)))
        return {(self.atom(source, start, stop),): 1}

    def atom(self, source: Source, start: int = 0, stop: int = TOP) -> int:
        atom = source.fields.get((start, stop))
        if atom is None:
            atom = source.fields[start, stop] = (source.index << SOURCE_SHIFT) + len(source.fields)
            assert atom >> SOURCE_SHIFT == source.index
            self.bits[atom] = (start, stop)
            self.ranges[atom] = (
                (source.low >> start, source.high >> start)
                if stop == TOP
                else (0, (1 << stop - start) - 1)
            )
            if self.ranges[atom] == (0, 1):
                self.booleans.add(atom)
        return atom

    def samples(self, atom: int) -> list[int]:
        if atom not in self._samples:
            start, stop = self.bits[atom]
            mask = -1 if stop == TOP else (1 << stop - start) - 1
            self._samples[atom] = [value >> start & mask for value in self.of(atom).samples]
        return self._samples[atom]

    def evaluate(self, poly: Poly) -> list[int]:
        total = [poly.get((), 0)] * self.sample_count
        for monomial, weight in poly.items():
            if monomial:
                values = self.samples(monomial[0])
                for atom in monomial[1:]:
                    values = [a * b for a, b in zip(values, self.samples(atom), strict=True)]
                total = [a + weight * b for a, b in zip(total, values, strict=True)]
        return total

    def merged(self, first: Monomial, second: Monomial) -> Monomial:
        """A product of monomials. A bit is its own square."""
        if not first or not second:
            return first or second
        booleans = self.booleans
        return tuple(
            sorted(
                [*first, *(atom for atom in second if atom not in booleans or atom not in first)]
            )
        )

    def product(self, left: Poly, right: Poly) -> Poly:
        total: Poly = {}
        for first, a in left.items():
            for second, b in right.items():
                monomial = self.merged(first, second)
                total[monomial] = total.get(monomial, 0) + a * b
        return {monomial: weight for monomial, weight in total.items() if weight}

    def substituted(self, poly: Poly, values: Mapping[int, Poly]) -> Poly:
        total: Poly = {}
        for monomial, weight in poly.items():
            part = {tuple(atom for atom in monomial if atom not in values): weight}
            for atom in monomial:
                if atom in values:
                    part = self.product(part, values[atom])
            for each, amount in part.items():
                total[each] = total.get(each, 0) + amount
        return {monomial: weight for monomial, weight in total.items() if weight}

    def box(self, poly: Poly) -> Range:
        """The range that the atoms' own ranges give."""
        low = high = 0
        ranges = self.ranges
        for monomial, weight in poly.items():
            least, most = ranges[monomial[0]] if monomial else (1, 1)
            for atom in monomial[1:]:
                least, most = times((least, most), ranges[atom])
            low += weight * (least if weight > 0 else most)
            high += weight * (most if weight > 0 else least)
        return low, high
