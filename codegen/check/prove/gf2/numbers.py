"""Arithmetic modulo a polynomial over GF(2). Bit k of a number is the coefficient of x^k."""

from .bits import members


def times(a: int, b: int, modulus: int) -> int:
    product = 0
    for power in members(b):
        product ^= a << power
    while (excess := product.bit_length() - modulus.bit_length()) >= 0:
        product ^= modulus << excess
    return product


def raised(a: int, exponent: int, modulus: int) -> int:
    result = 1
    for digit in f"{exponent:b}":
        # A square has the same digits, with a zero between each two.
        result = times(int(f"{result:b}", 4), a if digit == "1" else 1, modulus)
    return result


def inverse(a: int, modulus: int) -> int:
    """By Euclid's algorithm, or 0 if there is none."""
    rest, other, factor, other_factor = a, modulus, 1, 0
    while rest > 1:
        if rest < other:
            rest, other, factor, other_factor = other, rest, other_factor, factor
        shift = rest.bit_length() - other.bit_length()
        rest, factor = rest ^ other << shift, factor ^ other_factor << shift
    return times(factor, rest, modulus)
