"""Word tiles for MSP430: byte instructions in place of masks, `bic`, and tables as `symbol(Rn)`."""

from dataclasses import replace

from codegen.select.graph import Limb, Limbs, Node, Place, ones
from codegen.select.limbs import with_constant
from codegen.select.stepwise import StepwiseTiles

from .emit import BYTE


class Tiles(StepwiseTiles):
    """A node whose data is BYTE works on the low bytes, and clears the high one."""

    PRODUCT_COST = 18

    def _byte(self, op: str, *args: Limb, bits: int = 0xFF) -> Node:
        return self.graph.node(
            op, *(self.low_bits(arg, 8) for arg in args), bits=bits & 0xFF, data=BYTE
        )

    def bitwise(self, op: str, a: Node, b: Limb, bits: int) -> Limb:
        if op == "and":
            for kept, other in ((a, b), (b, a)):
                inverted = with_constant(other, "xor")
                if inverted and isinstance(kept, Node) and not kept.ones & ~inverted[1]:
                    return self.graph.node("bic", kept, inverted[0], bits=bits)
        return super().bitwise(op, a, b, bits)

    def complement(self, word: Limbs, width: int) -> list[Limb]:
        if width <= 8 and ones(word[0]) <= 0xFF:
            return [self.xor(word[0], 0xFF)]
        return super().complement(word, width)

    def add(self, a: Limbs, b: Limbs, width: int) -> list[Limb]:
        x, y = (b[0], a[0]) if isinstance(a[0], int) else (a[0], b[0])
        if width <= 8 and ones(x) & ones(y) and ones(x) + ones(y) > 0xFF:
            return [self._byte("add", x, y)]
        return super().add(a, b, width)

    def subtract(self, a: Limbs, b: Limbs, width: int) -> list[Limb]:
        return [self._byte("sub", a[0], b[0])] if width <= 8 else super().subtract(a, b, width)

    def shifted(self, limb: Node, amount: int) -> Limb:
        """`mov.b` masks and copies at once, so it goes before the swap."""
        if 8 <= amount <= 11:
            return self.shift_left(self.swap(self.and_(limb, 0xFF)), amount - 8)
        return super().shifted(limb, amount)

    def swapped_limb(self, limb: Limb) -> Limb:
        return self.swap(limb)

    def extended_limb(self, limb: Node, bits: int) -> Limb:
        if bits != 8:
            return super().extended_limb(limb, bits)
        return self.graph.node("sxt", self.low_bits(limb, 8))

    def funnel_signed(self, run: Limbs, amount: int) -> list[Limb]:
        if amount == 15 and len(run) == 1:
            return [self.bit_mask(run[0], 15)]
        if amount < 8 or (amount > 10 and len(run) > 1):
            return super().funnel_signed(run, amount)
        run = [*self.funnel(run, 8), self.graph.node("sxt", self.swap(run[-1]))]
        return super().funnel_signed(run, amount - 8)

    def halve(self, limb: Limb) -> Limb:
        return self.graph.node("asr", limb, bits=ones(limb) >> 1 | ones(limb) & 0x8000)

    def rotate_odd(self, word: Limbs, width: int, amount: int) -> list[Limb]:
        if width != 8 or isinstance(word[0], int):
            return super().rotate_odd(word, width, amount)
        known = {0: word[0]} | {
            done: self.graph.memo[key][0]
            for done in range(1, 8)
            if (key := ("rotated byte", word[0], done)) in self.graph.memo
        }
        start = min(known, key=lambda done: min((amount - done) % 8, (done - amount) % 8))
        limb, steps = known[start], (amount - start) % 8
        for _ in range(min(steps, 8 - steps)):
            with self.graph.chain():
                if steps <= 4:
                    limb = self._byte("adc", self._byte("lsl", limb), 0)
                else:
                    self.graph.node("low_bit", limb)
                    limb = self._byte("ror", limb)
        self.graph.memo["rotated byte", word[0], amount] = (limb,)
        return [limb]

    def spread_bit(self, limb: Node, bit: int) -> Limb:
        with self.graph.chain():
            self.graph.node("low_bit", limb, data=bit)
            clear = self.graph.node("borrow")
        clear.is_mask = True
        return self.not_(clear)

    def product(self, a: Limb, b: Limb, whole: bool, secret: bool) -> tuple[Limb, Limb]:
        bits = self.product_bits(a, b)
        halves = self.graph.several("multiply", (a, b), bits if whole else bits[:1], whole)
        return halves[0], halves[1] if whole else 0

    def accessed(self, place: Place, index: Limbs, size: int) -> Place:
        (table,) = place.base or (0,)
        if isinstance(table, Node) and table.op == "symbol" and isinstance(table.data, tuple):
            return replace(place, base=(index[0],), symbol=table.data[0])
        return super().accessed(place, index, size)
