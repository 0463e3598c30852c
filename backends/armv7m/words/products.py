"""Products of words on ARMv7-M, with the sums that an instruction can take along."""

from collections.abc import Sequence

from codegen.select.graph import Limb, Limbs, Node, ones

from ..isa.semantics import WORD
from .shifts import ShiftTiles, shift_of


def signed_half(limb: Limb) -> tuple[Limb, str] | None:
    """The word, and its bottom or top half, of which the limb is the value with its sign."""
    if isinstance(limb, Node) and limb.op == "sbfx" and limb.data == (0, 16):
        return limb.args[0], "b"
    if shift_of(limb)[1:] == ("asr", 16):
        return shift_of(limb)[0], "t"
    fits = ones(limb) < 0x8000 or (isinstance(limb, int) and limb >= WORD - 0x7FFF)
    return (limb, "b") if fits else None


class ProductTiles(ShiftTiles):
    FUSES_PRODUCTS = True

    def multiplies_by_shifts(self, word: Limbs, factor: int, width: int) -> bool:
        return factor.bit_count() <= (2 if width <= 32 or not self.target.has("umaal") else 1)

    def _may_multiply_long(self, secret: bool) -> bool:
        """The M3's long multiplies end early."""
        return (
            not secret or self.target.has("umaal") or "variable-time" in self.context.options.allow
        )

    def _low_product(self, a: Limb, b: Limb, bits: int) -> Limb:
        x, y = signed_half(a), signed_half(b)
        if x and y and (x[0], y[0]) != (a, b) and self.target.has("umaal"):
            return self.graph.node("mul", x[0], y[0], bits=bits, data=x[1] + y[1])
        return self.graph.node("mul", a, b, bits=bits)

    def product(self, a: Limb, b: Limb, whole: bool, secret: bool) -> tuple[Limb, Limb]:
        bits = self.product_bits(a, b)
        if not whole:
            return self._low_product(a, b, bits[0]), 0
        if self._may_multiply_long(secret):
            low, high = self.graph.several("umull", (a, b), bits)
            return low, high
        (a0, a1), (b0, b1) = ((self.and_(x, 0xFFFF), self.shift_right(x, 16)) for x in (a, b))
        total: Limbs = [self.limb_product(x, y, False, secret)[0] for x, y in ((a0, b0), (a1, b1))]
        middles = [self.limb_product(x, y, False, secret)[0] for x, y in ((a0, b1), (a1, b0))]
        if sum(map(ones, middles)) <= WORD:
            middles = self.add(middles[:1], middles[1:], 32)
        for middle in middles:
            total = self.add(total, [self.shift_left(middle, 16), self.shift_right(middle, 16)], 64)
        return total[0], self._bounded(total[1], bits[1])

    def _bounded(self, limb: Limb, bits: int) -> Limb:
        """A limb that is known not to exceed `bits`, though its own operands do not show that."""
        if isinstance(limb, Node) and limb.chain:
            limb.ones &= (1 << bits.bit_length()) - 1
        return limb

    def accumulate(
        self, a: Limbs, b: Limbs, width: int, secret: bool, addends: Sequence[Limbs]
    ) -> list[Limb]:
        """Row by row. Each long product takes in up to two of the limbs that wait in its column."""
        count = self.count(width)
        if count == 1 or not self.target.has("umaal"):
            return super().accumulate(a, b, width, secret, addends)
        columns = [[word[at] for word in addends if word[at] != 0] for at in range(count)]
        for j, y in enumerate(b):
            for at, x in enumerate(a[: count - j], j):
                if x != 0 and y != 0:
                    self._add_product(columns[at : at + 2], x, y, at + 2 == count)
        # The top column needs no carries, so its products can become `mla`.
        columns[-1] = self.total([[limb] for limb in columns[-1] or [0]], 32)
        rows = [
            [column[depth] if depth < len(column) else 0 for column in columns]
            for depth in range(max(map(len, columns)))
        ]
        total = self.total(rows, width)
        bound = self.all_ones(a) * self.all_ones(b) + sum(map(self.all_ones, addends))
        return self.resized(total[: self.count(bound.bit_length())], count)

    def _add_product(self, columns: list[list[Limb]], x: Limb, y: Limb, wraps: bool) -> None:
        """`wraps` says that no carry out of the second column matters."""
        waiting, above = columns[0], columns[1] if columns[1:] else []
        constant = (isinstance(x, int) and isinstance(y, int)) or 1 in (x, y)
        if len(columns) == 1 or not waiting or constant:
            made: Limbs = self.limb_product(x, y, len(columns) > 1, False)
        else:
            if wraps and above and len(waiting) == 1:
                name, low, high, weight = "umlal", waiting.pop(), above.pop(), 1 << 32
            else:
                name, low, high, weight = "umaal", waiting.pop(), (waiting or [0]).pop(), 1
            bound = ones(x) * ones(y) + ones(low) + ones(high) * weight
            bits = self.digits((1 << bound.bit_length()) - 1, 2)
            parts = self.graph.several(name, (low, high, x, y), bits)
            made = [part if part.ones else 0 for part in parts]
        for column, limb in zip(columns, made, strict=False):
            column += [limb] if limb != 0 else []

    def multiply_signed(
        self, a: Limbs, b: Limbs, width: int, secret: bool, addends: Sequence[Limbs] = ()
    ) -> list[Limb]:
        if width <= 32 and len(a) == len(b) == 1:
            return self.multiply(a, b, width, secret, addends)
        if len(a) > 1 or len(b) > 1 or not self._may_multiply_long(secret):
            return super().multiply_signed(a, b, width, secret, addends)
        if addends and width <= 64:
            total = self.total([self.resized(addend, 2) for addend in addends], width)
            return [*self.graph.several("smlal", (*total, *a, *b), [WORD, WORD])]
        product = self.graph.several("smull", (*a, *b), [WORD, WORD])
        extended = self.extend_sign(product, 64, self.count(width))
        return self.total([extended, *(self.resized(x, len(extended)) for x in addends)], width)
