"""Turns the expressions that the code computed into polynomials.

Where the code drops a carry, the word is the top of a number. The sum that it stands for is
bounded there and then, so that the lost carry is shown to be 0, or the number's sign.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

from codegen.check.prove.execute.expression import Expr, Operand, cone

from .algebra import TOP, Algebra, Poly, Range, add, atoms_of, divided, linear, meet
from .bounds import EFFORTS, MODERATE, Bounds, Goal, Pass, within
from .readings import likeliest, with_rare_carries
from .window import stays_within
from .words import Term, Words, number

EXACT = TOP
PATIENCE = 2
"""The effort spent on a range that may not be needed, nor even hold."""


class Translator:
    def __init__(
        self, algebra: Algebra, bounds: Bounds, word_bits: int, limits: Sequence[int]
    ) -> None:
        """A number that seems to be reduced to one of the `limits` is shown to be, if it can."""
        self.limits = sorted(limits)
        self.algebra, self.words, self.bounds = algebra, Words(algebra, word_bits), bounds
        self.exact: dict[Expr, Term] = {}
        self._needed: dict[Expr, int] = {}
        self._masks: set[Operand] = set()
        """The operands of bitwise operations on two words."""
        self._signs: set[tuple[Operand, int | None]] = set()
        """Words that are shifted, and how far right; a doubling takes out the top bit."""
        self._factors: set[Operand] = set()
        self._scaled: set[Operand] = set()
        """Words that are multiplied by a constant which is no power of two."""
        self._sliced: set[Operand] = set()
        """Words whose top bits are taken."""
        self._loose: dict[tuple[Expr, int], Term] = {}

    def number(
        self, leaves: Sequence[Expr], widths: Sequence[int], limit: int, samples: list[int]
    ) -> int:
        """Declares that some leaves are the words of a number up to `limit`. Returns its atom."""
        algebra = self.algebra
        source = algebra.free((0, limit), samples)
        source.is_number = True
        whole, digits, offset = algebra.atom(source), list[tuple[int, int]](), 0
        for leaf, width in zip(leaves, widths, strict=True):
            if limit >> offset + width:
                mask = (1 << width) - 1
                word = algebra.free((0, mask), [value >> offset & mask for value in samples])
                digits.insert(0, (algebra.atom(word), 1 << offset))
                self.exact[leaf] = self.words.whole(word)
            elif limit >> offset:
                self.exact[leaf] = self._top_word(whole, digits, offset, (0, limit >> offset))
            else:
                self.exact[leaf] = number(0)
            offset += width
        return whole

    def _top_word(self, whole: int, digits: list[tuple[int, int]], shift: int, span: Range) -> Term:
        """A number less its lower words. If it has two values, it is named as a bit."""
        base = span[0] if span[1] - span[0] <= 1 else 0
        poly = add((1, {(whole,): 1}), (-1, linear(digits)), (-base << shift, {(): 1}))
        source = self.algebra.source(poly, (span[0] - base, span[1] - base), shift)
        source.digits, source.number = digits, whole
        if span[0] == span[1]:
            self.words.solve_for_digit(source, {})
        return self.words.sum((1, self.words.whole(source)), (1, number(base)))

    def translate(self, roots: Sequence[Operand]) -> list[Term]:
        parts, needed = cone(roots), self._needed
        needed.update({root: EXACT for root in roots if isinstance(root, Expr)})
        for expr in reversed(parts):
            bits = needed[expr]
            if expr.operator in "&|^" and isinstance(expr.right, Expr):
                self._masks |= {expr.left, expr.right}
            elif expr in self._masks and expr.operator == "-" and isinstance(expr.left, int):
                self._masks.add(expr.right)
            if expr.operator == "*" and not _scales(expr):
                self._factors |= {expr.left, expr.right}
            elif _scales(expr) and expr.right & expr.right - 1:
                self._scaled.add(expr.left)
            if expr.operator == ">>" and expr.left.high >> self.words.word_bits == 0:
                self._sliced.add(expr.left)
            if expr.operator == ">>" or expr.left is expr.right:
                self._signs.add((expr.left, expr.right if expr.operator == ">>" else None))
            if self._wraps(expr):
                bits = min(bits, expr.right.bit_length())
            elif expr.operator not in "+-" and not _scales(expr):
                bits = EXACT
            for operand in (expr.left, expr.right):
                if isinstance(operand, Expr):
                    needed[operand] = max(needed.get(operand, 0), bits)
        for expr in parts:
            if needed[expr] == EXACT:
                self.value(expr)
        return [self.value(root) for root in roots]

    def value(self, expr: Operand) -> Term:
        if isinstance(expr, int):
            return number(expr)
        if expr not in self.exact:
            term = self._value(expr)
            if expr in self._factors:
                term = self.words.factor(self._narrowed(term))
            elif expr in self._scaled and (narrow := self._narrowed(term)) is not term:
                term = self.words.term(self.words.short(narrow, 1).poly, narrow.span)
            elif expr in self._sliced:
                term = self._trimmed(term)
            self.exact[expr] = term
        return self.exact[expr]

    def _trimmed(self, term: Term) -> Term:
        """A short word that seems never to need its top bit is shown not to, if it can be."""
        low, high = term.span
        if high < 2 or high & high - 1 or max(self.algebra.evaluate(term.poly)) != high - 1:
            return term
        return self.words.term(
            term.poly,
            self.bounds.find(term.poly, within(low, high - 1), efforts=MODERATE, known=term.span),
        )

    def _narrowed(self, term: Term) -> Term:
        """The top word of a factor may be small, and the code may drop carries for that reason."""
        most = max(self.algebra.evaluate(term.poly))
        if most >= min(term.span[1], 7 << self.words.word_bits - 3):
            return term
        span = self.bounds.find(
            term.poly, within(term.span[0], most), efforts=PATIENCE, known=term.span
        )
        return term if span == term.span else self.words.term(term.poly, span)

    def _value(self, expr: Expr) -> Term:
        words, name = self.words, expr.operator
        if self._wraps(expr) and self._needed[expr.left] != EXACT:
            settled = self._settled(expr)
            if settled is not None:
                return settled
        left, right = self.value(expr.left), self.value(expr.right)
        self.algebra.site = expr.site
        if name in "+-":
            return words.sum((1, left), (1 if name == "+" else -1, right))
        if name == "*":
            return words.product(left, right)
        if name == ">>":
            return self._chosen_sign(left, expr.right) or words.short(
                words.split(left, expr.right)[1]
            )
        return words.is_zero(left) if name == "zero" else words.bitwise(name, left, right)

    def _chosen_sign(self, term: Term, bits: int) -> Term | None:
        """The top bit of a word that may have been complemented, and is too small to set it."""
        if len(term.poly) != 1 or term.span[1] >> bits != 1:
            return None
        ((monomial, weight),) = term.poly.items()
        choice = self.words.choice(Term({monomial: 1}, term.span))
        if choice is None:
            return None
        tops = []
        for arm in choice[1:]:
            poly = add((weight, arm.poly))
            top, *others = {value >> bits for value in self.algebra.evaluate(poly)}
            goal = within(top << bits, (top + 1 << bits) - 1)
            if others or not goal(self.bounds.find(poly, goal, efforts=MODERATE)):
                return None
            tops.append(number(top))
        return self.words.choose(choice[0], *tops)

    def _wraps(self, expr: Expr) -> bool:
        """Whether this keeps the low word of a sum or a product."""
        return (
            expr.operator == "&"
            and expr.right == (1 << self.words.word_bits) - 1
            and expr.left.operator in ("+", "-", "*")
        )

    def _congruent(self, expr: Operand, bits: int) -> Term:
        """A term that equals the expression modulo 2^bits, with lost carries put back."""
        if (
            isinstance(expr, int)
            or expr in self._factors
            or expr in self.exact
            and not (expr.operator in "+-" or _scales(expr))
        ):
            return self.value(expr)
        if (expr, bits) not in self._loose:
            if expr.operator in "+-":
                term = self.words.sum(
                    (1, self._congruent(expr.left, bits)),
                    (int(expr.operator + "1"), self._congruent(expr.right, bits)),
                )
            elif _scales(expr):
                term = self.words.sum((expr.right, self._congruent(expr.left, bits)))
            elif (
                self._wraps(expr)
                and expr.right.bit_length() >= bits
                and (self._needed[expr.left] != EXACT)
            ):
                term = self._congruent(expr.left, bits)
            else:
                term = self.value(expr)
            self._loose[expr, bits] = term
        return self._loose[expr, bits]

    def _settled(self, expr: Expr) -> Term | None:
        """The word of a sum whose carry is lost; None if the sum really wraps round."""
        algebra, site, bits, size = self.algebra, expr.site, expr.right.bit_length(), expr.right + 1
        loose = self._congruent(expr.left, bits)
        algebra.site = site
        if loose.span[0] >> bits == loose.span[1] >> bits or self.words.cases(loose):
            return self.words.split(loose, bits)[0]
        poly, samples = likeliest(algebra, loose.poly, bits)
        least, most = min(samples), max(samples)
        if most - least >= size:
            return None
        self.words.count_uses(poly)
        is_short = least >= -size // 2 and most < size // 2
        has_sign = least < 0 or not self._signs.isdisjoint({(expr, bits - 1), (expr, None)})
        wanted = (
            (-1, 0)
            if expr in self._masks and -1 <= least <= most <= 0
            else (-size // 2, size // 2 - 1)
            if is_short and has_sign
            else (0, size - 1)
            if least >= 0
            else (-size, size - 1)
        )
        goal = within(*wanted)
        # A number's digits are mostly unused so far, but code may take up the first ones early.
        choices: list[_Number] = []
        for top, only_unread in product(with_rare_carries(algebra, poly, bits), (True, False)):
            found = _Number(algebra, top, only_unread)
            if all((found.whole, found.digits) != (each.whole, each.digits) for each in choices):
                choices.append(found)
        for each in choices:
            self._bound_quickly(each, (least, most))
            if goal(each.top(each.span)):
                break
        is_small = expr not in self._masks and within(-16, 16)(each.top(each.span))
        if not goal(each.top(each.span)) and is_small and most - least < 16:
            # It may well be a sign that no sample shows, so no long search is made.
            each = next((one for one in choices[::-1] if self._bound(one, goal, MODERATE)), each)
        elif not goal(each.top(each.span)):
            each = self._bound_somehow(choices, wanted)
        self._bound_as_element(each)
        source = algebra.source(each.summary[0], each.span, each.summary[1])
        source.is_number = True
        ranked = sorted(
            ((monomial[0], weight) for monomial, weight in each.digits.items()),
            key=lambda digit: -digit[1],
        )
        word = self._top_word(algebra.atom(source), ranked, each.shift, each.top(each.span))
        return self.words.split(word, bits)[0]

    def _bound_somehow(self, choices: list[_Number], wanted: Range) -> _Number:
        """The quick searches, then the solver, then the long searches."""
        goal = within(*wanted)
        for each in reversed(choices):
            if self._bound(each, goal, MODERATE):
                return each
        if self.bounds.efforts > MODERATE:
            for each in choices:
                if each.only_unread and stays_within(self.algebra, each.word, wanted, 2):
                    each.narrow(wanted)
                    return each
        return next(
            (each for each in reversed(choices) if self._bound(each, goal, len(EFFORTS))),
            choices[0],
        )

    def _bound_as_element(self, found: _Number) -> None:
        """Later steps rely on such a range, and would have to look too far back for it."""
        if not any(limit < found.span[1] < limit << 8 for limit in self.limits):
            return
        samples = self.algebra.evaluate(found.whole)
        limit = next((each for each in self.limits if max(samples) <= each), 0)
        if min(samples) >= 0 and limit // 4 < max(samples) and limit < found.span[1]:
            found.span = self.bounds.find(
                found.whole, within(0, limit), efforts=MODERATE - 1, known=found.span
            )

    def _bound_quickly(self, found: _Number, sampled: Range) -> None:
        """A word of a few carries may need its exact range, which the samples suggest."""
        uses = self.algebra.uses
        chooser = max((atom for atom in atoms_of(found.whole) if uses[atom] > 1), default=None)
        if chooser is not None:
            found.span = meet(found.span, self.bounds.by_cases(found.whole, chooser))
        self._bound(found, within(*sampled), PATIENCE if sampled[1] - sampled[0] < 16 else 1)

    def _bound(self, found: _Number, goal: Goal, efforts: int) -> bool:
        found.span = self.bounds.find(
            found.whole, lambda span: goal(found.top(span)), efforts=efforts, known=found.span
        )
        assert self.bounds.summary is not None
        found.summary = self.bounds.summary
        return goal(found.top(found.span))


class _Number:
    """A top word with the lower words of its sum: `whole` is top * 2^`shift` + `digits`."""

    def __init__(self, algebra: Algebra, top: Poly, only_unread: bool) -> None:
        self.word, self.only_unread = top, only_unread
        walk = Pass(algebra, top, {})
        walk.digits, walk.only_unread = {}, only_unread
        walk.flatten()
        form = walk.form
        digits = linear((atom, -form.terms[atom,]) for atom in walk.digits if (atom,) in form.terms)
        whole = add((1, form.terms), (1, digits))
        spare = min(
            [
                form.shift,
                *(
                    (weight & -weight).bit_length() - 1
                    for weight in (*whole.values(), *digits.values())
                ),
            ]
        )
        self.whole, self.digits = (
            {monomial: weight >> spare for monomial, weight in each.items()}
            for each in (whole, digits)
        )
        self.shift, self.span = form.shift - spare, algebra.box(self.whole)
        self.summary = (self.whole, 0)
        self._below, self._box = algebra.box(self.digits), algebra.box(top)

    def narrow(self, top: Range) -> None:
        """Takes note of a range that the top word has been shown to have."""
        self._box, (low, high) = meet(self._box, top), self._below
        self.span = meet(self.span, ((top[0] << self.shift) + low, (top[1] << self.shift) + high))

    def top(self, span: Range) -> Range:
        """The top word's range, given the number's."""
        low, high = self._below
        return meet(self._box, divided((span[0] - high, span[1] - low), 1 << self.shift))


def _scales(expr: Expr) -> bool:
    return expr.operator == "*" and isinstance(expr.right, int)
