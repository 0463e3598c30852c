"""Reduction modulo p = 2^k - c for a small c: the bits from k up count c times."""

from .builder import merged, scaled, span, term
from .ir import Term, Value
from .reduction import Lazy, Reducer, expand_product

Range = tuple[int, int]
_STREAMED_WORDS = 6
"""A plain sum of more words than this is worth folding from the top, to save a pass."""


class Folder(Reducer):
    @property
    def operand_limit(self) -> int:
        return (1 << 8 * self.field.size) - 1

    def from_integer(self, number: Value) -> Lazy:
        return Lazy.of(number)

    def to_integer(self, element: Lazy) -> Value:
        return self.reduce(element, self.modulus - 1)

    def settle(self, element: Lazy) -> Lazy:
        if element.wide and self.plan.top_first:
            return Lazy.of(self.reduce(element, self.field.limit))
        return Lazy.of(self.builder.sum(self._linear(element, self.operand_limit)))

    def reduce(self, element: Lazy, limit: int) -> Value:
        terms = self._linear(element, limit)
        is_long = self.field.size * 8 > _STREAMED_WORDS * self.builder.word_bits
        if self.plan.top_first and (element.wide or is_long):
            terms = self._top_first(terms, limit) or terms
        within = span(terms)
        while not self._is_last(within, limit):
            value = self.builder.sum(terms, within=within)
            within = self._folded_range(within)
            bias = self.bias(within[0]) if self._is_last(within, limit) else 0
            terms, within = self._fold(value, bias), (within[0] + bias, within[1] + bias)
        if self.excess == 1 and len(terms) == 1 and terms[0].coefficient == -1:
            negated = terms[0].factors
            if negated and not negated[0].signed and negated[0].high <= self.modulus <= limit:
                return self.builder.complement(negated[0], self.bits)
        return self.corrected(terms, within, limit)

    def _is_last(self, within: Range, limit: int) -> bool:
        """Whether no more folds are needed. None can bring a value below 2^k - 1."""
        low, high = within
        if limit < (1 << self.bits) - 1:
            return high + self.bias(low) < 2 * self.modulus or -self.modulus <= low <= high <= limit
        return high + self.bias(low) <= limit

    def _passes(self, within: Range, limit: int) -> int:
        count = 1
        while not self._is_last(within, limit):
            within, count = self._folded_range(within), count + 1
        return count

    def _folded_range(self, within: Range) -> Range:
        """The exact range after a fold, which rises with its input between multiples of 2^k."""
        low, high = within
        ends = [low, high]
        if low >> self.bits != high >> self.bits:
            ends += [(low >> self.bits) + 1 << self.bits, (high >> self.bits << self.bits) - 1]
        folded = [end - (end >> self.bits) * self.modulus for end in ends]
        return min(folded), max(folded)

    def _fold(self, value: Value, bias: int) -> list[Term]:
        """Terms for value + bias, with the top folded down. The bias is a multiple of p."""
        low, top = self.builder.split(value, self.bits)
        multiple = bias // self.modulus
        return merged([term(low), Term(multiple << self.bits), self._wrapped(top, multiple)])

    def _wrapped(self, top: Value, less: int = 0) -> Term:
        """c * (top - less), as one short value."""
        builder = self.builder
        if less and top.high <= less:
            rest = builder.sum([Term(less), term(top, times=-1)])
            return term(builder.sum([term(rest, times=self.excess)]), times=-1)
        wrapped = term(top, times=self.excess)
        if less or (top.bits + self.excess.bit_length()) * 2 <= self.bits:
            return term(builder.sum([wrapped, Term(-less * self.excess)]))
        return wrapped

    def _linear(self, element: Lazy, limit: int) -> list[Term]:
        """Forms the products and folds each once, which leaves terms about as long as p."""
        builder, plan = self.builder, self.plan
        negate = len(element.wide) > 1 and plan.levels == 0
        linear = [
            addend if addend.factors else Term(addend.coefficient % self.modulus)
            for addend in element.narrow
        ]
        together: list[Term] = []
        products = sorted(element.wide, key=lambda addend: plan.chain and addend.coefficient > 0)
        for product in products:
            if len(product.factors) < 2:
                linear += self._fold_long([product], limit)
                continue
            product = self.absorbed(product, negate)
            x, y = product.factors
            terms = expand_product(builder, x, y, plan, self.multiply, self.field)
            if product.coefficient != 1 or not self._is_long(terms):
                linear += scaled(self._fold_long(terms, limit), product.coefficient)
            elif plan.chain and span(linear)[0] >= 0 and not self._is_long(linear):
                last = product is products[-1]
                linear = self._fold_long(terms + linear, limit if last else self.operand_limit)
            else:
                together += terms
        return merged(linear + self._fold_long(together, limit))

    def _is_long(self, terms: list[Term]) -> bool:
        low, high = span(terms)
        return max(-low, high).bit_length() * 2 > 3 * self.bits

    def _fold_long(self, terms: list[Term], limit: int) -> list[Term]:
        """The first fold of a product: at a word's edge, if that needs no longer a constant."""
        if not self._is_long(terms):
            multiplies = any(len(addend.factors) == 2 for addend in terms)
            return [term(self.builder.sum(terms))] if multiplies else terms
        value, word_bits = self.builder.sum(terms), self.builder.word_bits
        edge = 8 * self.field.size
        at_edge = self.excess << edge - self.bits
        aligned = -at_edge.bit_length() // word_bits == -self.excess.bit_length() // word_bits
        if self.excess == 1:
            short = self._folded_range((value.low, value.high))[1] <= 2 * self.modulus
            aligned = self.plan.top_first and not short
        low, top = self.builder.split(value, edge if aligned else self.bits)
        return [term(low), term(top, times=at_edge if aligned else self.excess)]

    def _top_first(self, terms: list[Term], limit: int) -> list[Term] | None:
        """Sums and folds the top words alone. What the rest then carries fits a spare bit."""
        word_bits = self.builder.word_bits
        passes = self._passes(span(terms), limit)
        highest = (self.bits - 1) // word_bits * word_bits
        for cut in range(highest, max(highest - 4 * word_bits, 0), -word_bits):
            folded = self._cut(terms, cut)
            if self._passes(span(folded), limit) < passes:
                return folded
        return None

    def _cut(self, terms: list[Term], cut: int) -> list[Term]:
        builder = self.builder
        rest: list[Term] = []
        top: list[Term] = []
        for addend in terms:
            if not addend.factors:
                rest.append(Term(addend.coefficient % (1 << cut)))
                top.append(Term(addend.coefficient >> cut))
                continue
            shift = min(addend.shift - addend.shift % builder.word_bits, cut)
            low, high = builder.split(addend.factors[0], cut - shift)
            rest.append(term(low, times=addend.coefficient))
            top.append(term(high, times=addend.coefficient >> shift))
        lowest = span(rest)[0] + min(span(top)[0] >> self.bits - cut, 0) * self.excess
        lent = 1 - (lowest >> cut) if lowest < 0 else 0
        kept, beyond = builder.split(builder.sum([*top, Term(-lent)]), self.bits - cut)
        kept = builder.sum([term(kept), Term(lent)])
        return merged([*rest, term(kept, shift=cut), self._wrapped(beyond)])
