"""Shifts for cores that move one bit at a time through the carry, and can swap a limb's halves."""

from contextlib import nullcontext
from itertools import pairwise

from .graph import Limb, Limbs, Node, ones
from .limbs import is_op, with_constant
from .words import WordTiles


class StepwiseTiles(WordTiles):
    """Emits swap, lsl and asr, and in chains lsl, rol, lsr, ror and low_bit.

    Costs are in cycles. Whole limbs move by renaming, which is free.
    """

    LOW_BIT_COST = 1
    """To copy a limb's lowest bit to the carry, and keep the limb."""
    EXCHANGE_COST = 4
    """To exchange the low halves of two limbs."""
    PRODUCT_COST = 4
    """To multiply two limbs, and add them in."""

    @property
    def half(self) -> int:
        return self.bits // 2

    def _swapped_bits(self, bits: int) -> int:
        return (bits << self.half | bits >> self.half) & self.full

    def swap(self, limb: Limb) -> Limb:
        if isinstance(limb, int):
            return self._swapped_bits(limb)
        if is_op(limb, "swap"):
            return limb.args[0]
        if (inner := with_constant(limb, "and")) and is_op(inner[0], "swap"):
            return self.and_(self.swap(inner[0]), self._swapped_bits(inner[1]))
        return self.graph.node("swap", limb, bits=self._swapped_bits(limb.ones))

    def shifted(self, limb: Node, amount: int) -> Limb:
        distance = abs(amount)
        keep = (limb.ones << amount if amount > 0 else limb.ones >> distance) & self.full
        result: Limb = limb
        if self.rotation_cost(1, amount % self.bits) < distance % self.half + distance // self.half:
            return self.and_(self.rotate_limbs([limb], amount % self.bits)[0], keep)
        if distance >= self.half:
            result, distance = self.swap(result), distance - self.half
        for _ in range(distance):
            result = self.double(result) if amount > 0 else self.halve(result)
        return self.and_(result, keep)

    def multiplies_by_shifts(self, word: Limbs, factor: int, width: int) -> bool:
        count = self.count(width)
        places = [bit for bit in range(width) if factor >> bit & 1]
        steps = sum(sum(divmod((b - a) % self.bits, self.half)) for a, b in pairwise([0, *places]))
        products = sum(
            limb != 0 != digit
            for at, limb in enumerate(word[:count])
            for digit in self.digits(factor, count - at)
        )
        return len(places) <= 1 or count * (steps + len(places)) <= products * self.PRODUCT_COST

    def double(self, limb: Limb) -> Limb:
        return self.graph.node("lsl", limb, bits=ones(limb) << 1 & self.full)

    def halve(self, limb: Limb) -> Limb:
        """Right by one. The top bit may be anything that `ones` admits."""
        return self.graph.node("lsr", limb, bits=ones(limb) >> 1)

    def funnel_cost(self, run: Limbs, amount: int) -> int:
        """Of the cheaper direction, a bit at a time."""
        return min(
            amount * (len(run) - (run[-1] == 0)), (self.bits - amount) * (len(run) - (run[0] == 0))
        )

    def funnel(self, run: Limbs, amount: int) -> list[Limb]:
        sources = sum(isinstance(limb, Node) for limb in run)
        if len(run) == 2 and sources < 2:
            return super().funnel(run, amount)
        swapping = sources + (len(run) - 1) * self.EXCHANGE_COST
        rest = abs(amount - self.half)
        if swapping + rest * (len(run) + self.EXCHANGE_COST) < self.funnel_cost(run, amount):
            if amount > self.half:
                return self._steps(self._exchanged([*run, 0]), rest)
            if amount < self.half:
                return self._steps(self._exchanged([0, *run]), self.bits - rest)
            return self._exchanged(run)
        return self._steps(run, amount)

    def funnel_signed(self, run: Limbs, amount: int) -> list[Limb]:
        if amount * len(run) > (self.bits - amount) * (len(run) + 1) + 2:
            return super().funnel_signed(run, amount)
        for _ in range(amount):
            with self.graph.chain() if len(run) > 1 else nullcontext():
                steps = [
                    self.graph.node("ror" if i else "asr", limb)
                    for i, limb in enumerate(reversed(run))
                ]
            run = steps[::-1]
        return list(run)

    def _exchanged(self, run: Limbs) -> list[Limb]:
        """A funnel by half a limb."""
        low_half = (1 << self.half) - 1
        result = []
        for low, high in zip(run, run[1:], strict=False):
            if ones(low) & ~low_half and ones(high) & low_half and ones(low) & low_half:
                result.append(self.swap(self.select(low_half, [high], [low])[0]))
            else:
                result.append(
                    self.or_(
                        self.and_(self.swap(low), low_half),
                        self.and_(self.swap(high), self.full ^ low_half),
                    )
                )
        return result

    def _steps(self, run: Limbs, amount: int) -> list[Limb]:
        if amount * (len(run) - (run[-1] == 0)) == self.funnel_cost(run, amount):
            for _ in range(amount):
                run = self._step_right(run)
            return list(run[:-1])
        for _ in range(self.bits - amount):
            run = self._step_left(run)
        return list(run[1:])

    def _step_left(self, run: Limbs) -> list[Limb]:
        result: list[Limb] = []
        carry = 0
        with self.graph.chain():
            for limb in run:
                bits = (ones(limb) << 1 | carry) & self.full
                if carry or isinstance(limb, Node) or limb >> self.bits - 1:
                    result.append(self.graph.node("rol" if carry else "lsl", limb, bits=bits))
                else:
                    result.append(bits)
                carry = ones(limb) >> self.bits - 1
        return [limb if ones(limb) else 0 for limb in result]

    def _step_right(self, run: Limbs) -> list[Limb]:
        result: list[Limb] = []
        carry = 0
        with self.graph.chain():
            for limb in reversed(run):
                bits = ones(limb) >> 1 | carry << self.bits - 1
                if carry or isinstance(limb, Node) or limb & 1:
                    result.append(self.graph.node("ror" if carry else "lsr", limb, bits=bits))
                else:
                    result.append(bits)
                carry = ones(limb) & 1
        return [limb if ones(limb) else 0 for limb in reversed(result)]

    def _rotation_plan(self, count: int, amount: int) -> tuple[int, bool, int]:
        """(cost, whether to turn by half a limb, the single steps left or, if negative, right)."""
        half_turn = count + (0 if count == 1 else self.EXCHANGE_COST * (1 if count == 2 else count))
        plans = []
        for turned in (False, True):
            steps = (amount - turned * self.half) % self.bits
            plans += [
                (turned * half_turn + steps * (count + 1), turned, steps),
                (
                    turned * half_turn + (self.bits - steps) * (count + 1) + self.LOW_BIT_COST - 1,
                    turned,
                    steps - self.bits,
                ),
            ]
        return min(plans)

    def rotation_cost(self, count: int, amount: int) -> int:
        return self._rotation_plan(count, amount)[0]

    def rotate_limbs(self, word: Limbs, amount: int) -> list[Limb]:
        """Starts from whichever rotation of this word, already made, is nearest."""
        width, memo = len(word) * self.bits, self.graph.memo
        known = {0: tuple(word)}
        known |= {
            done: memo[key] for done in range(1, width) if (key := ("rotated", *word, done)) in memo
        }
        start = min(known, key=lambda done: self.rotation_cost(len(word), (amount - done) % width))
        result = self.rotate_afresh(known[start], (amount - start) % width)
        memo["rotated", *word, amount] = tuple(result)
        return result

    def rotate_afresh(self, word: Limbs, amount: int) -> list[Limb]:
        _, turned, steps = self._rotation_plan(len(word), amount)
        word = self.renamed(word, (amount - turned * self.half - steps) // self.bits)
        if turned:
            word = [self.swap(word[0])] if len(word) == 1 else self._half_turn(word)
        low = word[0]
        for _ in range(abs(steps)):
            if steps > 0:
                word = self._turn_left(word)
            else:
                word, shifted = self._turn_right(word, low)
                low = shifted if self.LOW_BIT_COST > 1 else word[0]
        return list(word)

    @staticmethod
    def renamed(word: Limbs, places: int) -> list[Limb]:
        """Rotated left by whole limbs."""
        return [word[(i - places) % len(word)] for i in range(len(word))]

    def _half_turn(self, word: Limbs) -> list[Limb]:
        return self._exchanged([word[-1], *word])

    def _turned_bits(self, word: Limbs, amount: int) -> list[int]:
        bits, width = self.all_ones(word), len(word) * self.bits
        return self.digits(bits << amount % width | bits >> -amount % width, len(word))

    def _turn_left(self, word: Limbs) -> list[Limb]:
        bits = self._turned_bits(word, 1)
        with self.graph.chain():
            result: list[Limb] = [
                self.graph.node("rol" if i else "lsl", limb, bits=bits[i])
                for i, limb in enumerate(word)
            ]
            result[0] = self.graph.node("adc", result[0], 0, bits=bits[0])
        return result

    def _turn_right(self, word: Limbs, low: Limb) -> tuple[list[Limb], Node]:
        """`low` has the word's lowest bit. Where a copy is shifted for it, that has the next."""
        bits = self._turned_bits(word, -1)
        with self.graph.chain():
            shifted = self.graph.node("low_bit", low)
            result: list[Limb] = [
                self.graph.node("ror", word[i], bits=bits[i]) for i in reversed(range(len(word)))
            ]
        return result[::-1], shifted
