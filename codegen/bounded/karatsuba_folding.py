"""Reduction of products that Karatsuba's method has already folded into two signed halves."""

from .builder import term
from .folding import Folder
from .ir import Term, Value
from .reduction import Lazy


class HalvesFolder(Folder):
    """Keeps the halves apart through sums, so that the carry between them moves only once."""

    settles_products = True

    def absorbed(self, product: Term, negate: bool) -> Term:
        """A factor is read twice, and a computed one must be stored: the product is scaled."""
        return product

    def settle(self, element: Lazy) -> Lazy:
        return Lazy(tuple(self._halves(element))) if element.wide else super().settle(element)

    def reduce(self, element: Lazy, limit: int) -> Value:
        return super().reduce(Lazy(tuple(self._halves(element))), limit)

    def _halves(self, element: Lazy) -> list[Term]:
        terms, at = self._linear(element, self.operand_limit), 4 * self.field.size
        upper = [each for each in terms if each.factors and each.shift >= at]
        lower = [each for each in terms if each not in upper]
        if not upper or any(abs(end) >> 3 * at // 2 for each in lower for end in each.range):
            return terms
        high = self.builder.sum(Term(each.coefficient >> at, each.factors) for each in upper)
        return [term(self.builder.sum(lower)), term(high, shift=at)]
