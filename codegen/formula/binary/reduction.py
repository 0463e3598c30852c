"""Reduction modulo x^m + r(x), by whichever of three methods suits the polynomial.

fold     x^m is r, so the high part times r joins the low part. For few terms, all low.
bits     each high bit masks its own remainder. For few high bits.
barrett  two products by constants. For the rest.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from codegen.front import polynomials
from codegen.machine.ir import Value

from .limbs import Emitter, Limb, Polynomial, add, of_cells, padded, xor
from .products import Products

_MOST_FOLDS = 2000
_LEAST_LOOP = 4


def exponents(polynomial: int) -> list[int]:
    return [k for k in range(polynomial.bit_length()) if polynomial >> k & 1]


def add_multiple(
    emitter: Emitter, total: Polynomial, values: Sequence[Value], possible: int, factor: int
) -> None:
    """total += values * factor, where only the `possible` bits of the values can be set."""
    bits, tiles = emitter.bits, emitter.tiles
    powers = exponents(factor)

    def join(amount: int, multiple: Sequence[Limb]) -> None:
        for first in (power // bits for power in powers if power % bits == amount):
            places = [
                k
                for k in range(len(multiple))
                if first + k < len(total) and possible << amount >> bits * k & tiles.full
            ]
            sums = [xor(total[first + k], multiple[k]) for k in places]
            # A shifted copy that waited for its use would crowd the registers.
            sums = emitter.forced(sums) if tiles.CHUNK > 1 else sums
            for k, limb in zip(places, sums, strict=True):
                total[first + k] = limb

    join(0, [(value,) for value in values])
    for amount, multiple in tiles.multiples(values, sorted({k % bits for k in powers} - {0})):
        join(amount, multiple)


def scaled(emitter: Emitter, limbs: Sequence[Limb], length: int, factor: int) -> Polynomial:
    """The product of a polynomial of `length` bits and a constant with few terms."""
    total = padded([], emitter.count(length + factor.bit_length() - 1))
    for start in range(0, emitter.count(length), chunk := emitter.tiles.CHUNK):
        values = emitter.values(limbs[start : start + chunk])
        possible = (1 << min(length - start * emitter.bits, chunk * emitter.bits)) - 1
        add_multiple(emitter, total, values, possible, factor << start * emitter.bits)
    return total


@dataclass(frozen=True)
class _Fold:
    """Takes the `possible` bits from bit `start` up, and adds them times x^(start - m) r."""

    start: int
    possible: int


class Reducer:
    def __init__(self, products: Products, modulus: int) -> None:
        self.products, self.emitter, self.tiles = products, products.emitter, products.tiles
        self.modulus, self.degree = modulus, modulus.bit_length() - 1
        self.rest = modulus ^ 1 << self.degree
        self.bits, self.count = self.emitter.bits, self.emitter.count(self.degree)

    def method(self, length: int) -> str:
        """The cheapest in rough counts of instructions; Barrett's are in loops and calls."""
        if asked := self.products.plan.reduce:
            return asked
        folds = list(islice(self._folds(length), _MOST_FOLDS))
        limbs = sum(self.emitter.count(fold.possible.bit_length()) + 1 for fold in folds)
        costs = {
            "fold": 2 * limbs * self.rest.bit_count(),
            "bits": (length - self.degree) * (3 * self.count + 3),
            "barrett": min(40 * self.count * self.count, 80 * self.count) + 100,
        }
        return min(costs, key=costs.__getitem__)

    def reduced(self, limbs: Sequence[Limb], length: int) -> Polynomial:
        """Of a polynomial of `length` bits. If that lies in the frame, it may be overwritten."""
        if length <= self.degree:
            return padded(limbs, self.count)
        limbs, method = padded(limbs, self.emitter.count(length)), self.method(length)
        self.emitter.builder.note(f"reduce modulo the field's polynomial ({method})")
        reduce = {"fold": self._folded, "bits": self._bit_by_bit, "barrett": self._barrett}[method]
        return padded(reduce(limbs, length), self.count)

    def _folds(self, length: int) -> Iterator[_Fold]:
        possible = (1 << length) - 1
        while possible >> self.degree:
            top = self.emitter.count(possible.bit_length())
            start = (
                max(self.count, top - self.tiles.CHUNK) * self.bits
                if top > self.count
                else self.degree
            )
            yield (fold := _Fold(start, possible >> start))
            possible &= (1 << start) - 1
            for power in exponents(self.rest):
                possible |= fold.possible << start - self.degree + power

    def _folded(self, limbs: Polynomial, length: int) -> Polynomial:
        emitter = self.emitter
        if (
            emitter.compact
            and len(limbs) - self.count >= _LEAST_LOOP
            and self.rest.bit_length() + self.bits <= self.degree + 1
        ):
            limbs, length = self._folded_in_loop(limbs), self.count * self.bits
        for fold in self._folds(length):
            first, size = fold.start // self.bits, emitter.count(fold.possible.bit_length())
            if fold.start % self.bits:
                value = emitter.value(limbs[first])
                values = emitter.values(self._lowered([(value,)], fold.start % self.bits))
                limbs[first] = self._cut((value,))
            else:
                values = emitter.values(limbs[first : first + size])
                limbs[first : first + size] = padded([], size)
            add_multiple(
                emitter, limbs, values, fold.possible, self.rest << fold.start - self.degree
            )
        return limbs

    def _folded_in_loop(self, limbs: Polynomial) -> Polynomial:
        """A limb at a time from the top, until only the field's own limbs are left."""
        emitter, count = self.emitter, self.count
        cells = emitter.placed(limbs)
        with emitter.walk(len(cells) - count, [cells[-1 - count]], [-emitter.bytes]) as walk:
            *window, top = emitter.row(walk.cells[0], count + 1)
            total = of_cells(window)
            add_multiple(
                emitter,
                total,
                [emitter.load(top)],
                self.tiles.full,
                self.rest << count * self.bits - self.degree,
            )
            for cell, limb in zip(window, total, strict=True):
                emitter.write([cell], [limb])
        return of_cells(cells[:count])

    def _bit_by_bit(self, limbs: Polynomial, length: int) -> Polynomial:
        emitter, tiles = self.emitter, self.tiles
        first = self.degree // self.bits
        high = emitter.values(limbs[first:])
        total = self._low([*limbs[:first], (high[0],)])
        for power in range(self.degree, length):
            bit = tiles.masked(high[power // self.bits - first], 1 << power % self.bits)
            mask = tiles.mask_of_nonzero(bit)
            remainder = polynomials.remainder(1 << power, self.modulus)
            for k in range(self.count):
                if part := remainder >> self.bits * k & tiles.full:
                    total[k] = (emitter.value(xor(total[k], (tiles.masked(mask, part),))),)
        return total

    def _barrett(self, limbs: Polynomial, length: int) -> Polynomial:
        """The quotient is exactly (H * (x^2m / f)) / x^m, where H is the high part."""
        emitter, count = self.emitter, self.count
        assert length <= 2 * self.degree
        reciprocal, left = 0, 1 << 2 * self.degree
        while (shift := left.bit_length() - 1 - self.degree) >= 0:
            reciprocal, left = reciprocal | 1 << shift, left ^ self.modulus << shift
        limbs = of_cells(emitter.placed(limbs))
        high = self._high(limbs)
        reciprocal ^= 1 << self.degree
        product = self.products.product(high, emitter.constant(reciprocal, count), shared=True)
        product = self.products.product(
            add(high, self._high(product)), emitter.constant(self.rest, count), shared=True
        )
        return self._low(add(limbs[:count], product[:count]))

    def _high(self, limbs: Polynomial) -> Polynomial:
        """Divided by x^m, in memory."""
        first, amount = divmod(self.degree, self.bits)
        limbs, emitter = padded(limbs[first:], self.count + 1), self.emitter
        if not amount:
            return limbs[:-1]
        cells, size = emitter.temporary(self.count), max(self.tiles.CHUNK, 4)
        for start in range(0, self.count, size):
            emitter.write(
                cells[start : start + size], self._lowered(limbs[start : start + size + 1], amount)
            )
        return of_cells(cells)

    def _lowered(self, limbs: Sequence[Limb], amount: int) -> Polynomial:
        """Divided by a power of x below the width of a limb."""
        ((_, multiple),) = self.tiles.multiples(self.emitter.values(limbs), [self.bits - amount])
        return list(multiple[1:])

    def _low(self, limbs: Polynomial) -> Polynomial:
        """Modulo x^m."""
        limbs = padded(limbs, self.count)
        return [*limbs[:-1], self._cut(limbs[-1])] if self.degree % self.bits else limbs

    def _cut(self, top: Limb) -> Limb:
        return (self.tiles.masked(self.emitter.value(top), (1 << self.degree % self.bits) - 1),)
