"""What a formula over GF(2) means: on numbers, on whole elements, and bit by bit."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from codegen.check.prove.integer.ring import Polynomial, Ring
from codegen.contract.claims import Number, Operation, Term, needed

from . import numbers
from .bits import Bit, Space, members

Vector = list[Bit]
"""A polynomial in x, lowest power first, whose coefficients depend on the inputs."""


class BinaryRing(Ring):
    """Polynomials whose coefficients are polynomials over GF(2), modulo one of them."""

    def constant(self, number: int) -> Polynomial:
        return {(): weight} if (weight := self.times(number, 1)) else {}

    def plus(self, a: int, b: int) -> int:
        return a ^ b

    def times(self, a: int, b: int) -> int:
        return numbers.times(a, b, self.modulus)

    def raised(self, a: int, exponent: int) -> int:
        return a if a < 2 and exponent else numbers.raised(a, exponent, self.modulus)

    def negated(self, a: int) -> int:
        return a

    def inverse(self, a: int) -> int:
        return numbers.inverse(a, self.modulus)

    @property
    def order(self) -> int:
        return 1 << self.modulus.bit_length() - 1

    def multiply(self, left: Polynomial, right: Polynomial) -> Polynomial:
        """x^order is x in the field, so exponents stay below the order."""
        total: Polynomial = {}
        for powers, weight in super().multiply(left, right).items():
            lower = tuple((name, (power - 1) % (self.order - 1) + 1) for name, power in powers)
            total[lower] = total.get(lower, 0) ^ weight
        return {powers: weight for powers, weight in total.items() if weight}

    def power(self, base: Polynomial, exponent: int) -> Polynomial:
        return self.multiply(super().power(base, exponent), self.constant(1))


class Polynomials:
    """Arithmetic on vectors, modulo a polynomial."""

    def __init__(self, space: Space, modulus: int) -> None:
        self.space, self.degree = space, modulus.bit_length() - 1
        self.rest = list(members(modulus))[1:]

    def reduced(self, value: Sequence[Bit]) -> Vector:
        bits: Vector = [*value, *[0] * (self.degree - len(value))]
        while len(bits) > self.degree:
            top = bits.pop()
            for power in self.rest if top != 0 else ():
                bits[len(bits) - self.degree + power] ^= top
        return bits

    def constant(self, number: int) -> Vector:
        return self.reduced(self.space.word(number).bits)

    def add(self, a: Vector, b: Vector) -> Vector:
        return [p ^ q for p, q in zip(a, b, strict=True)]

    def scale(self, a: Vector, factor: int) -> Vector:
        total: Vector = [0] * (len(a) + factor.bit_length())
        for power in members(factor):
            total[power : power + len(a)] = self.add(total[power : power + len(a)], a)
        return self.reduced(total)

    def multiply(self, a: Vector, b: Vector) -> Vector:
        if a == b:
            return self.reduced([bit for coefficient in a for bit in (coefficient, 0)])
        left = [(i, p) for i, p in enumerate(a) if p != 0]
        return self.reduced(
            [
                self.space.dot(
                    (p, b[k - i]) for i, p in left if 0 <= k - i < len(b) and b[k - i] != 0
                )
                for k in range(len(a) + len(b) - 1)
            ]
        )

    def formula(
        self, terms: Sequence[Term], wanted: int, inputs: Callable[[Number], Vector]
    ) -> Vector:
        values: dict[int, Vector] = {}
        for index in needed(terms, [wanted]):
            match terms[index]:
                case Operation("^", left, exponent):
                    values[index] = self.constant(1)
                    for digit in f"{exponent:b}":
                        values[index] = self.multiply(values[index], values[index])
                        if digit == "1":
                            values[index] = self.multiply(values[index], values[left])
                case Operation(operator, left, right):
                    combine = self.multiply if operator == "*" else self.add
                    values[index] = combine(values[left], values[right])
                case Number() as number:
                    values[index] = self.reduced(inputs(number))
                case int(constant):
                    values[index] = self.constant(constant)
        return values[wanted]
