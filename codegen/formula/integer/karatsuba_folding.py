"""Reduction of products that Karatsuba's method has already folded into two signed halves."""

from .builder import merged, span, term
from .folding import Folder
from .ir import Term, Value
from .reduction import Lazy


class HalvesFolder(Folder):
    """Keeps the halves apart through sums, so that the carry between them moves only once.

    Each product is formed where it stands, since its halves are no longer than its factors.
    """

    def absorbed(self, product: Term, negate: bool) -> Term:
        """Scales the product: a factor is read twice, so a scaled one would have to be stored."""
        return product

    def settle(self, element: Lazy) -> Lazy:
        terms = self._linear(element, self.operand_limit)
        if halves := self._halves(terms):
            return Lazy((term(halves[0]), term(halves[1], shift=4 * self.field.size)))
        return super().settle(element)

    def reduce(self, element: Lazy, limit: int) -> Value:
        if halves := self._halves(self._linear(element, self.operand_limit)):
            element = Lazy(tuple(self._top_folded(*halves)))
        return super().reduce(element, limit)

    def _halves(self, terms: list[Term]) -> tuple[Value, Value] | None:
        at = 4 * self.field.size
        upper = [addend for addend in terms if addend.factors and addend.shift >= at]
        lower = [addend for addend in terms if addend not in upper]
        if not upper or max(map(abs, span(lower))) >> 3 * at // 2:
            return None
        high = self.builder.sum(Term(addend.coefficient >> at, addend.factors) for addend in upper)
        return self.builder.sum(lower), high

    def _top_folded(self, low: Value, high: Value) -> list[Term]:
        """Folds what the upper half has beyond the prime, and lends so that the sum is positive."""
        builder, at = self.builder, 4 * self.field.size
        cut = (self.bits - 1) // builder.word_bits * builder.word_bits
        if cut < at:
            return [term(low), term(high, shift=at)]
        middle, top = builder.split(high, cut - at)
        least = min(low.low, 0) + ((top.low >> self.bits - cut) - 2) * self.excess
        lent = 0 if min(low.low, high.low) >= 0 else max(-(least >> cut), 1)
        kept, beyond = builder.split(builder.sum([term(top), Term(-lent)]), self.bits - cut)
        return merged(
            [
                self._wrapped(beyond),
                term(low),
                term(middle, shift=at),
                term(builder.sum([term(kept), Term(lent)]), shift=cut),
            ]
        )
