"""The rules by which a polynomial is bounded, or shown congruent to another.

All but the last put definitions in place of atoms. A floor of x by 2^k is (x - r) / 2^k, where r is
any number below 2^k. Carries that are passed on cancel, and what is left is bounded term by term.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import gcd, prod

import numpy as np

from codegen.check.prove.execute.expression import interval

from .terms import (
    Atom,
    Polynomial,
    Terms,
    Value,
    Weights,
    atoms_in,
    computed,
    evaluated,
    limits,
    product,
    weights_of,
)

_POINT = 256
"""Weights are fractions with so many bits after the point."""
_ONE = 1 << _POINT
BOUND_STEPS, LINEAR_STEPS, EQUAL_STEPS = 24, 12, 600
MOST_TERMS = 400
MOST_CASES, LARGEST_CONE = 1 << 17, 120


class _Expansion:
    """Stays equal to an integer; or with a modulus, differs from it by a multiple of that."""

    def __init__(self, x: Polynomial, modulus: int = 0) -> None:
        self.terms, self.modulus = x.terms, modulus << _POINT
        self.weights: Weights = {}
        self._add(x.weights, (), _ONE)

    def _add(self, added: Weights, times: tuple[int, ...], scale: int) -> None:
        weights, modulus, half = self.weights, self.modulus, self.modulus >> 1
        for monomial, weight in added.items():
            key = product(monomial, times) if times else monomial
            total = weights.get(key, 0) + weight * scale
            if modulus and not -half <= total <= half:
                total = (total + half) % modulus - half
            if total:
                weights[key] = total
            else:
                weights.pop(key, None)

    def expand(self, atom: Atom) -> bool:
        """False if it has no expansion, or the fractions would grow too fine."""
        number, shift = atom.number, 0
        definition = atom.definition if atom.equal is None else atom.equal
        if definition is None and atom.kind == "choice":
            index, first, *others = atom.operands
            if limits(index) != (0, 1):
                return False
            definition = first + index * (others[0] - first)
        if definition is not None:
            added = weights_of(definition)
        else:
            shift = atom.start
            if atom.remainder is None:
                atom.remainder = self.terms.unknown(0, (1 << shift) - 1)
            added = dict(weights_of(atom.operands[0]))
            for monomial, weight in weights_of(atom.remainder).items():
                added[monomial] = added.get(monomial, 0) - weight
        for monomial in [each for each in self.weights if number in each]:
            if self.weights.get(monomial, 0) % (1 << shift):
                return False
            at, weight = monomial.index(number), self.weights.pop(monomial, 0)
            self._add(added, monomial[:at] + monomial[at + 1 :], weight >> shift)
        return True

    def divide(self) -> None:
        """By a whole common factor. If the quotient is a multiple of its modulus, so was this."""
        factor, fraction = divmod(gcd(*self.weights.values()), _ONE)
        if factor > 1 and not fraction:
            self.weights = {monomial: k // factor for monomial, k in self.weights.items()}
            self.modulus //= gcd(factor, self.modulus >> _POINT)

    def integers(self, weights: Weights) -> tuple[int, int]:
        """The least and the greatest that these terms can add up to."""
        low, high = self.terms.box(weights)
        return -(-low >> _POINT), high >> _POINT


def bounds(x: Value) -> tuple[int, int]:
    """A range that holds it. Names are not looked into."""
    low, high = limits(x)
    if isinstance(x, int):
        return low, high
    expansion, atoms = _Expansion(x), x.terms.atoms
    for _ in range(BOUND_STEPS):
        numbers = (number for monomial in expansion.weights for number in monomial)
        cut = [number for number in numbers if atoms[number].kind in ("floor", "slice")]
        if not cut:
            break
        atom = atoms[max(cut)]
        least, most = _along_steps(expansion, atom) or (low, high)
        low, high = max(low, least), min(high, most)
        if not expansion.expand(atom):
            break
        least, most = expansion.integers(expansion.weights)
        low, high = max(low, least), min(high, most)
    return low, high


def _along_steps(expansion: _Expansion, floor: Atom) -> tuple[int, int] | None:
    """a * x + b * floor(x / 2^k) is linear on each step, and so has its extremes at the ends of the
    first two and the last two. This bounds a conditional subtraction exactly."""
    if floor.kind != "floor":
        return None
    inside, rest = floor.operands[0], dict(expansion.weights)
    monomial, weight = max(weights_of(inside).items(), key=lambda term: (bool(term[0]), term[0]))
    slope, rise = rest.get(monomial, 0) // weight, rest.pop((floor.number,), 0)
    for monomial, weight in weights_of(inside).items():
        rest[monomial] = rest.get(monomial, 0) - slope * weight
    (first, last), size = limits(inside), 1 << floor.start
    edges = (first - first % size + size, last - last % size)
    points = [first, last, *(edge + k for edge in edges for k in (-1, 0))]
    values = [slope * at + rise * (at >> floor.start) for at in points if first <= at <= last]
    low, high = expansion.terms.box(rest)
    return -(-(low + min(values)) >> _POINT), (high + max(values)) >> _POINT


def implied_ranges(condition: Polynomial, value: int) -> dict[int, tuple[int, int]]:
    """If a condition compares an atom with a number: that atom's range where it has this value."""
    atoms, (top, *others) = condition.terms.atoms, atoms_in([condition])
    floor, weight = atoms[top], condition.weights.get((top,), 0)
    if others or floor.kind != "floor" or abs(weight) != 1 or max(map(len, condition.weights)) > 1:
        return {}
    inside = dict(weights_of(floor.operands[0]))
    first = ((value - condition.weights.get((), 0)) * weight << floor.start) - inside.pop((), 0)
    (monomial, sign), *more = inside.items()
    if more or len(monomial) > 1 or abs(sign) != 1:
        return {}
    low, high = sorted((first * sign, (first + (1 << floor.start) - 1) * sign))
    return {monomial[0]: (max(low, atoms[monomial[0]].low), min(high, atoms[monomial[0]].high))}


def range_given(x: Value, ranges: dict[int, tuple[int, int]]) -> tuple[int, int]:
    """Through sums that may wrap. The ranges that this works out are added to those given."""
    if isinstance(x, int) or not ranges:
        return limits(x)
    total = (0, 0)
    for monomial, weight in x.weights.items():
        term = (weight, weight)
        for number in monomial:
            if number not in ranges:
                atom = x.terms.atoms[number]
                ranges[number] = atom.low, atom.high
                if atom.kind == "slice" and not atom.start:
                    low, high = range_given(atom.operands[0], ranges)
                    ranges[number] = (
                        (low, high) if 0 <= low <= high <= atom.high else ranges[number]
                    )
            term = interval("*", term, ranges[number])
        total = interval("+", total, term)
    return total


def without_floor(terms: Terms, floor: Atom, modulus: int) -> Value | None:
    """A congruent polynomial, from rounding the weights of a floor's expansion. That is exact if
    all that was rounded away adds up to one known integer, as in Plantard's product."""
    atoms, number = terms.atoms, floor.number
    expansion = _Expansion(Polynomial(terms, {(number,): 1}), modulus)
    for _ in range(LINEAR_STEPS):
        if number < 0 or not expansion.expand(atoms[number]):
            break
        whole = {m: (k + _ONE // 2) >> _POINT for m, k in expansion.weights.items()}
        errors = {m: k - whole[m] * _ONE for m, k in expansion.weights.items() if k % _ONE}
        low, high = expansion.integers(errors)
        if low == high:
            return terms.of(whole) + low
        number = max(errors)[0]
    return None


def is_multiple(x: Value, modulus: int) -> bool:
    """Whether expanding the latest atoms leaves too little to reach 1 or -1."""
    if isinstance(x, int):
        return x % modulus == 0
    expansion, atoms = _Expansion(x, modulus), x.terms.atoms
    for _ in range(EQUAL_STEPS):
        weights = expansion.weights
        is_small = max(map(abs, weights.values()), default=0) < 2 * _ONE
        if is_small and expansion.integers(weights) == (0, 0):
            return True
        latest = max(weights)
        if not latest or latest[0] < 0 or len(weights) > MOST_TERMS:
            return False
        if atoms[latest[0]].kind == "floor":
            expansion.divide()
        if not expansion.expand(atoms[latest[0]]):
            return False
    return False


class Cases:
    """Tries every value of a few atoms. Cones of the same shape are tried once."""

    def __init__(self, terms: Terms) -> None:
        self.terms, self.atoms, self._answers = terms, terms.atoms, dict[object, bool]()
        self._merged: dict[int, Value] = {}
        """The operands of floors. Code that shifts a bit at a time leaves them in many pieces."""

    def is_multiple(self, x: Polynomial, modulus: int) -> bool:
        return any(self._holds(x, modulus, *cut) for cut in self._cuts(x))

    def _sources(self, atom: Atom) -> tuple[Value, ...]:
        if atom.equal is not None:
            return (atom.equal,)
        if atom.kind == "floor":
            if atom.number not in self._merged:
                self._merged[atom.number] = self.terms.merged(atom.operands[0])
            return (self._merged[atom.number],)
        return (self.terms.word_around(atom),) if atom.kind == "slice" else atom.operands

    def _cuts(self, x: Polynomial) -> Iterator[tuple[list[int], list[int]]]:
        """Ever earlier ones, each with the atoms between it and x."""
        atoms, cut, cone = self.atoms, atoms_in([x]), list[int]()
        while len(cone) < LARGEST_CONE:
            if prod(atoms[k].high - atoms[k].low + 1 for k in cut) <= MOST_CASES:
                yield sorted(cut, key=abs), cone
            inner = [number for number in cut if atoms[number].operands]
            if not inner:
                return
            cone.append(max(inner, key=abs))
            cut = (cut | atoms_in(self._sources(atoms[cone[-1]]))) - set(cone)

    def _holds(self, x: Polynomial, modulus: int, cut: list[int], cone: list[int]) -> bool:
        atoms = self.atoms
        order = dict.fromkeys(cut)

        def visit(values: tuple[Value, ...]) -> None:
            for number in sorted(atoms_in(values), key=abs):
                if number not in order:
                    visit(self._sources(atoms[number]))
                    order[number] = None

        visit((x,))
        places = {number: at for at, number in enumerate(order)}

        def shape(value: Value) -> object:
            terms = weights_of(value).items()
            return frozenset((tuple(places[k] for k in m), weight) for m, weight in terms)

        inner = [atoms[number] for number in list(order)[len(cut) :]]
        steps = [(each.equal is None and (each.kind, each.start, each.width)) for each in inner]
        sources = [value for each in inner for value in self._sources(each)]
        ranges = [(atoms[k].low, atoms[k].high) for k in cut]
        counts = [len(self._sources(each)) for each in inner]
        key = (modulus, tuple(ranges), tuple(steps), tuple(counts), *map(shape, (*sources, x)))
        if key not in self._answers:
            self._answers[key] = self._tried(x, modulus, cut, inner)
        return self._answers[key]

    def _tried(self, x: Polynomial, modulus: int, cut: list[int], inner: list[Atom]) -> bool:
        """NumPy's integers serve only if no term can outgrow them."""
        values = [x, *(value for each in inner for value in self._sources(each))]
        terms = [
            x.terms.box({monomial: weight})
            for value in values
            for monomial, weight in weights_of(value).items()
        ]
        largest = max(modulus, *(max(-low, high) for low, high in terms))
        largest = max([largest, *(each.high + 1 for each in inner)])
        kind = np.int64 if largest * len(terms) < 1 << 62 else object
        axes = [np.arange(self.atoms[k].low, self.atoms[k].high + 1).astype(kind) for k in cut]
        known = {k: each.ravel() for k, each in zip(cut, np.meshgrid(*axes), strict=True)}
        for atom in inner:
            if atom.equal is None:
                known[atom.number] = computed(atom, self._sources(atom), known)
            else:
                known[atom.number] = evaluated(atom.equal, known)
        return not np.any(evaluated(x, known) % modulus)
