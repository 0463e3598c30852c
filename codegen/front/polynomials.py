"""Polynomials over GF(2), as integers whose bit k is the coefficient of x^k."""


def multiply(a: int, b: int) -> int:
    product = 0
    while b:
        lowest = b & -b
        product ^= a * lowest
        b ^= lowest
    return product


def remainder(a: int, modulus: int) -> int:
    length = modulus.bit_length()
    while (excess := a.bit_length() - length) >= 0:
        a ^= modulus << excess
    return a


def square(a: int, modulus: int) -> int:
    return remainder(int(f"{a:b}", 4), modulus)


def power(a: int, exponent: int, modulus: int) -> int:
    result = 1
    for bit in f"{exponent:b}":
        result = square(result, modulus)
        if bit == "1":
            result = remainder(multiply(result, a), modulus)
    return result


def inverse(a: int, modulus: int) -> int:
    """By Euclid's algorithm. The modulus is irreducible, and the inverse of 0 is 0."""
    if a == 0:
        return 0
    other, factor, other_factor = modulus, 1, 0
    while a != 1:
        shift = a.bit_length() - other.bit_length()
        if shift < 0:
            a, other, factor, other_factor, shift = other, a, other_factor, factor, -shift
        a ^= other << shift
        factor ^= other_factor << shift
    return factor


def gcd(a: int, b: int) -> int:
    while b:
        a, b = b, remainder(a, b)
    return a


def least_factor(polynomial: int) -> int:
    """An irreducible factor of least degree: the polynomial itself, if it is irreducible."""
    frobenius = 2
    for degree in range(1, (polynomial.bit_length() - 1) // 2 + 1):
        frobenius = square(frobenius, polynomial)
        common = gcd(polynomial, frobenius ^ 2)
        if common != 1:
            return _split(common, degree)
    return polynomial


def _split(product: int, degree: int) -> int:
    """One of several distinct factors of one degree. The trace of some x^k tells any two apart."""
    for k in range(1, product.bit_length()):
        if product.bit_length() - 1 == degree:
            break
        trace, term = 0, remainder(1 << k, product)
        for _ in range(degree):
            trace, term = trace ^ term, square(term, product)
        if (common := gcd(product, trace)) != 1:
            product = common
    return product


def show(polynomial: int, symbol: str = "x") -> str:
    powers = [k for k in reversed(range(polynomial.bit_length())) if polynomial >> k & 1]
    return " + ".join({0: "1", 1: symbol}.get(k, f"{symbol}^{k}") for k in powers) or "0"
