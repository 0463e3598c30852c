"""Proves what a segment computes over the integers: its residue, and its range."""

from __future__ import annotations

import random
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from math import gcd

from codegen.check.prove.verdict import RESULT, Failure, unproved

from .algebra import TOP, Algebra, Poly, Range, Source, add, atoms_of, constant
from .bounds import EFFORTS, MODERATE, Bounds, within
from .factors import fills, whole_factor
from .form import Form, reduce
from .segment import UNIFORM, Element, Segment, sample
from .translate import Translator
from .window import stays_within
from .words import Term

SAMPLES = 64
BUDGET = 12_000_000
"""The most terms that are written on the way to one residue."""
MOST_CASES = 6
MOST_LEMMAS = 24
Piece = tuple[int, int, int]
"""Of an element: its position in the segment, and the bits at which the piece starts and stops."""
Residue = list[dict[tuple[Piece, ...], int]]
"""Polynomials, of which the last is meant. Each may use the earlier ones as further elements."""


class Integers:
    def __init__(self, segment: Segment, notable: Sequence[int], is_quick: bool = False) -> None:
        """Samples are drawn near the `notable` numbers too."""
        efforts, self._budget = (3, BUDGET // 8) if is_quick else (len(EFFORTS), BUDGET)
        self.algebra = algebra = Algebra(SAMPLES)
        self.bounds, source = Bounds(algebra, efforts), random.Random(0)
        limits = {each.limit for each in segment.elements if not each.is_bytes}
        limits |= {times * each - 1 for each in notable if each & 1 for times in (1, 2)}
        self.translator = translator = Translator(
            algebra, self.bounds, segment.word_bits, list(limits)
        )
        leaves, outputs = segment.expressions()
        self.inputs: dict[int, Piece] = {}
        self._bytes: dict[int, Piece] = {}
        """By source, the words of the inputs that may be any bytes."""
        self.in_words: dict[Element, Poly] = {}
        for position, (element, words) in enumerate(leaves.items()):
            samples = [sample(element, source, turn, notable) for turn in range(SAMPLES)]
            self.inputs[
                translator.number(
                    words, [word.high.bit_length() for word in words], element.limit, samples
                )
            ] = (position, 0, TOP)
            for word in words if element.is_bytes else ():
                (atom,), start = atoms_of(translator.value(word).poly), 8 * word.left[1]
                self._bytes[algebra.of(atom).index] = (
                    position,
                    start,
                    start + word.high.bit_length(),
                )
            self.in_words[element] = self._joined(
                list(map(translator.value, words)), segment.word_bits
            )
        self._first_computed, self._elements = len(algebra.sources), len(leaves)
        self._inner: Residue = []
        self._names: dict[object, int | None] = {}
        terms = iter(translator.translate([word for words in outputs for word in words]))
        self.words = [[next(terms) for _ in words] for words in outputs]
        self.outputs = [self._joined(words, segment.word_bits) for words in self.words]
        self.word_bits = segment.word_bits

    @staticmethod
    def _joined(words: Sequence[Term], bits: int) -> Poly:
        return add(*((1 << bits * at, word.poly) for at, word in enumerate(words)))

    def in_elements(self, poly: Poly, modulus: int, sliced: bool = False) -> Residue:
        """The residue, in the elements. If `sliced`, it may also hold runs of their bytes."""
        for atom, (start, stop) in self.algebra.bits.items() if sliced else ():
            word = self._bytes.get(self.algebra.of(atom).index)
            if word and start % 8 == stop % 8 == 0:
                self.inputs[atom] = (word[0], word[1] + start, min(word[1] + stop, word[2]))
        last = self._in_pieces(self.residue(poly, modulus))
        return [*self._inner, last]

    def _in_pieces(self, poly: Poly) -> dict[tuple[Piece, ...], int]:
        found: dict[tuple[Piece, ...], int] = {}
        for monomial, weight in poly.items():
            pieces = tuple(self.inputs[atom] for atom in monomial)
            found[pieces] = found.get(pieces, 0) + weight
        return found

    def _name_factors(self, modulus: int, seen: set[int], form: Form, source: Source) -> None:
        """A factor that was computed here is proved apart, so that products are not nested."""
        algebra = self.algebra
        if source.index < self._first_computed:
            return
        for atom in sorted(algebra.factors.intersection(source.fields.values()) - algebra.booleans):
            if atom in seen:
                continue
            seen |= atoms_of(whole := whole_factor(form, atom, modulus))
            if fills(algebra, whole, modulus) and (name := self._name(whole, modulus)) is not None:
                old = {
                    each: weight
                    for each, weight in form.part(source).items()
                    if atom in each and len(each) > 1
                }
                value = add((1, {(name,): 1, (atom,): 1}), (-1, whole))
                form.replace(old, algebra.substituted(old, {atom: value}))
                form.replace(
                    {each: weight for each, weight in form.terms.items() if weight % modulus == 0},
                    {},
                )

    def _name(self, whole: Poly, modulus: int) -> int | None:
        """An atom that is congruent to the polynomial, if that is one in the inputs."""
        key = (frozenset(whole.items()), modulus)
        if key not in self._names:
            self._names[key] = None
            with suppress(Failure):
                self._inner.append(self._in_pieces(self.residue(whole, modulus)))
                samples = [value % modulus for value in self.algebra.evaluate(whole)]
                atom = self.algebra.atom(self.algebra.free((0, modulus - 1), samples))
                self.inputs[atom] = (self._elements + len(self._inner) - 1, 0, TOP)
                self._names[key] = atom
        return self._names[key]

    def residue(self, poly: Poly, modulus: int) -> Poly:
        """A polynomial in the input numbers that is always congruent to this one.

        For an even modulus, only an empty answer means anything.
        """
        algebra = self.algebra
        shorten = partial(self._name_factors, modulus, set()) if modulus & 1 else None
        rest, modulus = reduce(algebra, poly, modulus, self._budget, shorten)
        if rest is None:
            self._budget = 0  # If this was a factor, its product would only take as long again.
            raise unproved(RESULT, "the polynomials grow too long")
        if any(value % modulus for value in algebra.evaluate(self._unusual(rest))):
            raise self._open(sorted(atoms_of(rest) - self.inputs.keys()))
        for atom in sorted(atoms_of(rest) - self.inputs.keys())[:MOST_LEMMAS]:
            values = set(algebra.samples(atom))
            goal = within(min(values), min(values))
            if len(values) == 1 and goal(self.bounds.find({(atom,): 1}, goal, efforts=5)):
                algebra.constants[atom] = min(values)
        rest = algebra.substituted(
            rest, {atom: constant(value) for atom, value in algebra.constants.items()}
        )
        unusual = self._unusual(rest)
        self._vanishes(unusual, modulus, {})
        return {
            each: weight % modulus
            for each, weight in add((1, rest), (-1, unusual)).items()
            if weight % modulus
        }

    def _unusual(self, poly: Poly) -> Poly:
        """The polynomial, less what it is when the leftover carries are as in a plain sample."""
        usual = {
            atom: constant(self.algebra.samples(atom)[UNIFORM])
            for atom in atoms_of(poly) - self.inputs.keys()
        }
        return add((1, poly), (-1, self.algebra.substituted(poly, usual)))

    def _vanishes(self, poly: Poly, modulus: int, assumed: dict[int, int]) -> None:
        """Shows that carries which did not cancel add up to 0, by their range or case by case."""
        algebra = self.algebra
        poly = {monomial: weight % modulus for monomial, weight in poly.items() if weight % modulus}
        if not poly or assumed and self.bounds.is_impossible(assumed, 3):
            return
        loose = sorted(atoms_of(poly) - self.inputs.keys())
        small = [atom for atom in loose if algebra.ranges[atom][1] - algebra.ranges[atom][0] < 4]
        if loose and not assumed and self._is_zero(poly, modulus):
            return
        if not loose and (
            self._is_pinned(poly, modulus, assumed) or self.bounds.is_impossible(assumed)
        ):
            return
        if not loose or small != loose or len(loose) + len(assumed) > MOST_CASES:
            raise self._open(loose or list(assumed))
        atom, (low, high) = loose[0], algebra.ranges[loose[0]]
        for value in range(low, high + 1):
            self._vanishes(
                algebra.substituted(poly, {atom: constant(value)}),
                modulus,
                {**assumed, atom: value},
            )

    def _is_pinned(self, poly: Poly, modulus: int, assumed: dict[int, int]) -> bool:
        """Whether the case leaves each input one value, as where only p itself becomes 0."""
        algebra, values = self.algebra, dict[int, Poly]()
        cases = [
            turn
            for turn in range(SAMPLES)
            if all(algebra.samples(atom)[turn] == value for atom, value in assumed.items())
        ]
        for atom in atoms_of(poly):
            seen = {algebra.samples(atom)[turn] for turn in cases}
            if len(seen) != 1:
                return False
            goal = within(min(seen), min(seen))
            if not goal(self.bounds.find({(atom,): 1}, goal, assumed, MODERATE)):
                return False
            values[atom] = constant(min(seen))
        return algebra.substituted(poly, values).get((), 0) % modulus == 0

    def _is_zero(self, poly: Poly, modulus: int) -> bool:
        """Whether the polynomial is a multiple of a short sum, whose range is 0 alone."""
        if any(len(monomial) > 1 for monomial in poly) or len(poly) > 64:
            return False
        for unit in poly.values():
            common = gcd(unit, modulus)
            if any(weight % common for weight in poly.values()):
                continue
            size = modulus // common
            inverse = pow(unit // common, -1, size)
            short = {
                monomial: (weight // common * inverse + size // 2) % size - size // 2
                for monomial, weight in poly.items()
            }
            if not any(self.algebra.evaluate(short)):
                return self.is_within(short, (0, 0))
        return False

    def is_within(self, poly: Poly, span: Range) -> bool:
        """The quick searches, then the solver, then the long searches."""
        goal = within(*span)
        return (
            goal(self.bounds.find(poly, goal, efforts=MODERATE))
            or self.bounds.efforts > MODERATE
            and (stays_within(self.algebra, poly, span) or goal(self.bounds.find(poly, goal)))
        )

    def _open(self, atoms: list[int]) -> Failure:
        """Blames a carry if there is one, since words are mostly left over because of it."""
        algebra = self.algebra
        carries = [atom for atom in atoms if algebra.bits[atom][0]]
        computed = [atom for atom in carries or atoms if algebra.of(atom).site is not None]
        site = algebra.of(max(computed)).site if computed else None
        what = "the carry or high bits of this instruction" if carries else "this word"
        return unproved(RESULT, f"{what} should cancel or be 0, and that was not shown", site)

    def require_at_most(self, index: int, limit: int) -> None:
        poly = self.outputs[index]
        if not self.is_within(poly, (self.algebra.box(poly)[0], limit)):
            high = self.bounds.find(poly, within(0, limit), efforts=MODERATE)[1]
            top = atoms_of(self.words[index][-1].poly)
            raise unproved(
                RESULT,
                f"the result should be at most {limit:#x}, and is only shown to "
                f"be at most {high:#x}",
                self.algebra.of(max(top)).site if top else None,
            )
