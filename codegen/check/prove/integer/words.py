"""The operations on words, as polynomials in atoms."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from math import gcd

from codegen.check.prove.execute.expression import FUNCTIONS, interval

from .algebra import TOP, Algebra, Poly, Range, Source, add, atoms_of, constant, meet
from .form import reduce

MOST_TERMS = 6
ZERO_BUDGET = 100_000


@dataclass(frozen=True, eq=False)
class Term:
    poly: Poly
    span: Range

    @property
    def key(self) -> object:
        return frozenset(self.poly.items())

    @property
    def value(self) -> int | None:
        return self.span[0] if self.span[0] == self.span[1] else None


def number(value: int) -> Term:
    return Term(constant(value), (value, value))


class Words:
    def __init__(self, algebra: Algebra, word_bits: int) -> None:
        self.algebra, self.word_bits = algebra, word_bits
        self._choices: dict[object, tuple[int, Term, Term]] = {}
        self._xors: dict[object, dict[object, Term]] = {}
        self._ands: dict[object, Term] = {}

    def term(self, poly: Poly, span: Range | None = None) -> Term:
        box = self.algebra.box(poly)
        low, high = meet(box, span) if span else box
        return number(low) if low == high else Term(poly, (low, high))

    def sum(self, *parts: tuple[int, Term]) -> Term:
        ends = [sorted((factor * term.span[0], factor * term.span[1])) for factor, term in parts]
        return self.term(
            add(*((factor, term.poly) for factor, term in parts)),
            (sum(low for low, _ in ends), sum(high for _, high in ends)),
        )

    def source(self, term: Term, shift: int = 0) -> Source:
        """A source for the term, or for the term over 2^shift, which must be an integer."""
        count = len(self.algebra.sources)
        source = self.algebra.source(
            term.poly, (-(-term.span[0] >> shift), term.span[1] >> shift), shift
        )
        if source.index == count:
            self.count_uses(term.poly)
            self.algebra.read |= atoms_of(term.poly)
        return source

    def count_uses(self, poly: Poly) -> None:
        for monomial, weight in poly.items():
            for atom in self.algebra.booleans.intersection(monomial):
                self.algebra.uses[atom] += 1 if len(monomial) == abs(weight) == 1 else 2

    def whole(self, source: Source) -> Term:
        return self.term(self.algebra.field(source, 0))

    def short(self, term: Term, most: int = MOST_TERMS) -> Term:
        """The term, under one name if it is long or holds a product."""
        if len(term.poly) <= most and all(len(monomial) < 2 for monomial in term.poly):
            return term
        return self.whole(self.source(term))

    def factor(self, term: Term) -> Term:
        """A word that is multiplied has one name wherever it is used, and searches stop at it."""
        if self.cases(term) and term.span[1] > 1:
            return term
        if not self._is_shifted(term):
            term = self.short(term, 1)
        for atom in atoms_of(term.poly):
            self.algebra.factors.add(atom)
            self._keep(atom)
        return term

    def _is_shifted(self, term: Term) -> bool:
        """Whether it is fields side by side, as a word or a limb of a doubled number is."""
        if len(term.poly) < 2 or any(len(monomial) != 1 for monomial in term.poly):
            return False
        reach = 0
        for (atom,), weight in sorted(term.poly.items(), key=lambda pair: pair[1]):
            least, most = self.algebra.ranges[atom]
            if least < 0 or weight <= reach or (weight != 1 and not reach):
                return False
            reach += most * weight
        return True

    def product(self, left: Term, right: Term) -> Term:
        if left.value is not None:
            return self.sum((left.value, right))
        if right.value is not None:
            return self.sum((right.value, left))
        for first, second in ((left, right), (right, left)):
            if (cases := self.cases(first)) and first.span[1] > 1:
                return self.choose(cases[0], *(self.sum((value, second)) for value in cases[1:]))
        left, right = self.factor(left), self.factor(right)
        return self.term(
            self.algebra.product(left.poly, right.poly), interval("*", left.span, right.span)
        )

    def cases(self, term: Term) -> tuple[int, int, int] | None:
        """If the term depends on one bit alone: the bit, and the term's two values."""
        if len(term.poly) > 2:
            return None
        atoms = atoms_of(term.poly)
        if len(atoms) != 1 or not atoms <= self.algebra.booleans:
            return None
        (bit,), base = atoms, term.poly.get((), 0)
        return bit, base, base + term.poly[bit,]

    def choice(self, term: Term) -> tuple[int, Term, Term] | None:
        """If `choose` made the term: what it was given."""
        return self._choices.get(term.key)

    def choose(self, bit: int, otherwise: Term, then: Term) -> Term:
        algebra = self.algebra
        if self.cases(otherwise) is None or self.cases(then) is None:
            otherwise, then = self.short(otherwise), self.short(then)
        gap = add((1, then.poly), (-1, otherwise.poly))
        poly = add((1, otherwise.poly), (1, algebra.product({(bit,): 1}, gap)))
        chosen = self.term(
            poly, (min(otherwise.span[0], then.span[0]), max(otherwise.span[1], then.span[1]))
        )
        if all(len(monomial) < 2 for monomial in poly):
            return chosen
        atoms = sorted(atoms_of(poly))
        if len(atoms) <= 4 and algebra.booleans.issuperset(atoms):
            values = {
                algebra.substituted(poly, dict(zip(atoms, map(constant, bits), strict=True))).get(
                    (), 0
                )
                for bits in product((0, 1), repeat=len(atoms))
            }
            if len(values) == 2:
                low, high = sorted(values)
                scaled = {
                    monomial: weight // (high - low)
                    for monomial, weight in add((1, poly), (-1, constant(low))).items()
                }
                named = self.whole(self.source(Term(scaled, (0, 1))))
                return self.sum((high - low, named), (1, number(low)))
        self._make_selector(bit)
        source = self.source(chosen)
        source.level += source.selector is None
        source.selector = bit
        chosen = self.whole(source)
        self._choices[chosen.key] = (bit, otherwise, then)
        return chosen

    def _make_selector(self, bit: int) -> None:
        algebra = self.algebra
        if bit in algebra.selectors:
            return
        source = algebra.of(bit)
        inner = atoms_of(source.poly or {})
        if algebra.booleans.issuperset(inner) and any(len(each) > 1 for each in source.poly or {}):
            for atom in inner:
                self._make_selector(atom)
        self._keep(bit)
        algebra.selectors.add(bit)

    def _keep(self, bit: int) -> None:
        """A bit in a product is its own square, which putting in its polynomial would lose."""
        source = self.algebra.of(bit)
        if bit in self.algebra.booleans and self.algebra.bits[bit] == (0, TOP):
            source.is_kept = source.is_kept or self.solve_for_digit(source, {(bit,): 1})

    def solve_for_digit(self, top: Source, value: Poly) -> bool:
        """Turns a top word's equation into one for the word below it, if that can be done."""
        if top.poly is None or not top.digits:
            return False
        digit, weight = max(top.digits)
        (start, stop), below = self.algebra.bits[digit], self.algebra.of(digit)
        if start or weight < 0 or weight & weight - 1 or below.solved:
            return False
        below.solved = (
            stop,
            add((1, top.poly), (weight, {(digit,): 1}), (-1 << top.shift, value)),
            weight.bit_length() - 1,
        )
        return True

    def split(self, term: Term, bits: int) -> tuple[Term, Term]:
        """The term modulo 2^bits, and the floor of its quotient."""
        first, last = term.span[0] >> bits, term.span[1] >> bits
        if first == last:
            return self.sum((1, term), (-1, number(first << bits))), number(first)
        low, high = self._split(term, bits)
        return self.term(low, (0, (1 << bits) - 1)), self.term(high, (first, last))

    def _split(self, term: Term, bits: int) -> tuple[Poly, Poly]:
        poly, size = term.poly, 1 << bits
        offset = poly.get((), 0)
        if cases := self.cases(term):
            bit, (a, b), (c, d) = cases[0], divmod(cases[1], size), divmod(cases[2], size)
            return add((b, {(): 1}), (d - b, {(bit,): 1})), add((a, {(): 1}), (c - a, {(bit,): 1}))
        if filled := self._filled(term):
            lows, highs = zip(*(self.split(each, bits) for each in filled), strict=True)
            return add(*((1, each.poly) for each in lows)), add(*((1, each.poly) for each in highs))
        zeros = {
            monomial: (weight & -weight).bit_length() - 1
            for monomial, weight in poly.items()
            if monomial
        }
        # Fields that lie side by side are split apart. A sum that fits a word stays one source,
        # so that all its slices agree.
        is_long = bool(term.span[1] >> self.word_bits or term.span[0] < 0)
        for cut in sorted(
            {min(each, bits) if is_long else each for each in zeros.values()} - {0}, reverse=True
        ):
            above = {each: poly[each] >> cut for each in zeros if zeros[each] >= cut}
            below = self.term(add((1, poly), (-1 << cut, above)))
            carry = below.span[0] >> cut
            is_apart = carry == below.span[1] >> cut
            if cut >= bits and (is_apart or is_long):
                low, high = self.split(below, bits)
                return low.poly, add((1, high.poly), (1 << cut - bits, above))
            if is_apart:
                low, high = self.split(
                    self.term(
                        add((1, above), (1, constant(carry))),
                        (term.span[0] >> cut, term.span[1] >> cut),
                    ),
                    bits - cut,
                )
                kept = add((1, below.poly), (-carry << cut, {(): 1}), (1 << cut, low.poly))
                return kept, high.poly
        (monomial, *more) = zeros
        if not more and len(monomial) == 1 and poly[monomial] == -1 and (offset + 1) % size == 0:
            low, high = self.split(self.sum((-1, term), (1, number(size - 1))), bits)
            return add((size - 1, {(): 1}), (-1, low.poly)), add((-1, high.poly))
        first, last = term.span[0] >> bits, term.span[1] >> bits
        if last == first + 1:
            # One canonical bit says on which side of the edge the term lies.
            edge = last << bits
            width = (max(edge - term.span[0], term.span[1] - edge + 1) - 1).bit_length()
            if width < bits or last != 1:
                moved = self.sum((1, term), (1, number((1 << width) - edge)))
                rest, above = self._cut(moved, width)
                fill = size - (1 << width)
                return (
                    add((1, rest), (fill, {(): 1}), (-fill, above)),
                    add((1, above), (first, {(): 1})),
                )
        return self._cut(term, bits)

    def _filled(self, term: Term) -> tuple[Term, Term] | None:
        """A word as some fields, and the copies of a sign that fill the bits around them."""
        poly = term.poly
        for monomial, weight in poly.items() if len(poly) <= 3 else ():
            is_run = abs(weight) & abs(weight) - 1
            if is_run and len(monomial) == 1 and monomial[0] in self.algebra.booleans:
                fill = self.term({monomial: weight} | constant(poly.get((), 0)))
                rest = self.term(add((1, poly), (-1, fill.poly)))
                if min(fill.span[0], rest.span[0]) >= 0 and not (
                    self._possible_bits(fill) & self._possible_bits(rest)
                ):
                    return rest, fill
        return None

    def _cut(self, term: Term, bits: int) -> tuple[Poly, Poly]:
        algebra, size, offset = self.algebra, 1 << bits, term.poly.get((), 0)
        (monomial, weight), *more = (pair for pair in term.poly.items() if pair[0])
        is_bit = term.span[0] >> bits == 0 and term.span[1] >> bits == 1
        if not more and len(monomial) == weight == 1 and not (offset if is_bit else offset % size):
            source, (start, stop) = algebra.of(monomial[0]), algebra.bits[monomial[0]]
            return (
                algebra.field(source, start, min(start + bits, stop)),
                add((1, algebra.field(source, start + bits, stop)), (offset >> bits, {(): 1})),
            )
        source = self.source(term)
        rest = source.samples[0] % size
        if bits > 1 and all(value % size == rest for value in source.samples):
            # As in Montgomery's reduction, the word may be constant and the division exact.
            multiple = self.sum((1, term), (-1, number(rest)))
            if reduce(algebra, multiple.poly, size, ZERO_BUDGET)[0] == {}:
                # A quotient with one value still gets a name, or its equation would be lost.
                high = multiple.span[1] >> bits
                span = (min(-(-multiple.span[0] >> bits), high - 1), high)
                return constant(rest), algebra.field(algebra.source(multiple.poly, span, bits), 0)
        return algebra.field(source, 0, bits), algebra.field(source, bits)

    def is_zero(self, term: Term) -> Term:
        bits = term.span[1].bit_length()
        if term.span[0] < 0:
            return self._opaque("zero", term, number(0))
        return self.sum(
            (1, number(1)),
            (-1, self.split(self.sum((1, term), (1, number((1 << bits) - 1))), bits)[1]),
        )

    def bitwise(self, name: str, left: Term, right: Term) -> Term:
        if left.value is not None:
            left, right = right, left
        if left.value is not None and right.value is not None:
            return number(FUNCTIONS[name](left.value, right.value))
        span = interval(name, left.span, right.span)
        if right.value is not None and right.value >= 0:
            return self._from_and(name, left, right, self._masked(left, right.value), span)
        if not self._possible_bits(left) & self._possible_bits(right):
            return self._from_and(name, left, right, number(0), span)
        if left.key == right.key:
            return number(0) if name == "^" else left
        for first, second in ((left, right), (right, left)):
            if cases := self.cases(second):
                return self.choose(
                    cases[0],
                    *(
                        self.bitwise(name, self._given(first, cases[0], bit), number(value))
                        for bit, value in enumerate(cases[1:])
                    ),
                )
        for first, second in ((left, right), (right, left)):
            choice = self._choices.get(second.key)
            if choice and 0 in (choice[1].value, choice[2].value):
                return self.choose(
                    choice[0],
                    *(
                        self.bitwise(name, self._given(first, choice[0], bit), arm)
                        for bit, arm in enumerate(choice[1:])
                    ),
                )
        parts: dict[object, Term] = {}
        if name == "^":
            one, other = (self._xors.get(each.key, {each.key: each}) for each in (left, right))
            parts = {
                key: each for key, each in (one | other).items() if (key in one) != (key in other)
            }
            if len(parts) < 2:
                return next(iter(parts.values()), number(0))
        both = self._opaque("&", left, right)
        result = self.short(self._from_and(name, left, right, both, span), 1)
        if name == "^":
            self._xors[result.key] = parts
        return result

    def _given(self, term: Term, bit: int, value: int) -> Term:
        choice = self._choices.get(term.key)
        if choice and choice[0] == bit:
            return choice[2] if value else choice[1]
        return self.term(self.algebra.substituted(term.poly, {bit: constant(value)}))

    def _from_and(self, name: str, left: Term, right: Term, both: Term, span: Range) -> Term:
        if name == "&":
            return both
        total = self.sum((1, left), (1, right), (-2 if name == "^" else -1, both))
        return self.term(total.poly, meet(total.span, span))

    def _masked(self, term: Term, mask: int) -> Term:
        parts = []
        while mask:
            start = (mask & -mask).bit_length() - 1
            stop = (~mask >> start & (mask >> start) + 1).bit_length() - 1 + start
            parts.append(
                (
                    1 << start,
                    self.split(self.split(term, stop)[0], start)[1]
                    if start
                    else self.split(term, stop)[0],
                )
            )
            mask &= -1 << stop
        return self.sum(*parts)

    def _possible_bits(self, term: Term) -> int:
        """A mask with every bit that the term may have."""
        if term.span[0] < 0:
            return -1
        common = gcd(*term.poly.values())
        coarse, total = (1 << term.span[1].bit_length()) - (common & -common), 0
        if cases := self.cases(term):
            return cases[1] | cases[2]
        for monomial, weight in term.poly.items():
            low, high = self.algebra.box({monomial: weight})
            bits = (1 << high.bit_length()) - (weight & -weight) if monomial else weight
            if low < 0 or total & bits:
                return coarse
            total |= bits
        return total & coarse

    def _opaque(self, name: str, left: Term, right: Term) -> Term:
        """A word of which only the range is known."""
        key = (name, frozenset((left.key, right.key)))
        if key not in self._ands:
            pairs = zip(*(self.algebra.evaluate(each.poly) for each in (left, right)), strict=True)
            self._ands[key] = self.whole(
                self.algebra.free(
                    interval(name, left.span, right.span),
                    [a & b if name == "&" else int(a == 0) for a, b in pairs],
                )
            )
        return self._ands[key]
