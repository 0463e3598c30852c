"""Seeded binary fields, and a source that uses all that one can do."""

from random import Random

from codegen.front.polynomials import least_factor, show

SHAPES = ("low", "high", "dense")


def seeded_polynomial(random: Random, degree: int, shape: str) -> int:
    """Irreducible: a few low terms, a few that include the second highest, or any."""
    for tries in range(100_000):
        if shape == "dense":
            rest = random.getrandbits(degree)
        else:
            reach = degree - 1 if shape == "high" else min(degree, 12 + tries // 20)
            powers = random.sample(range(1, reach), 3 if tries < 300 else 5)
            powers[0] = degree - 1 if shape == "high" else powers[0]
            rest = sum(1 << power for power in powers)
        polynomial = 1 << degree | rest | 1
        if polynomial.bit_count() % 2 and least_factor(polynomial) == polynomial:
            return polynomial
    raise AssertionError(f"no {shape} polynomial of degree {degree}")


def declaration(polynomial: int, reflected: bool = False) -> str:
    return f"field B = binary({show(polynomial)}{', reflected' * reflected})\n"


def source_of(polynomial: int, reflected: bool = False, inverts: bool = True) -> str:
    degree = polynomial.bit_length() - 1
    source = (
        declaration(polynomial, reflected)
        + f"""
struct Keyed {{ sum: B, key: prepared(B) }}
export fn b_mul(a: B, b: B) -> B {{ return a * b }}
export fn b_sqr(a: B) -> B {{ return a * a }}
export fn b_same(a: B, b: B) -> u8 {{ return u8(a == b) }}
export fn b_mix(a: inout B, b: inout B) {{
    (a, b) = (a * b + b * 0x85, a - b ** 5 + {(1 << degree) // 3:#x} * a + 1)
}}
export fn b_start(k: out Keyed, a: B) {{
    k.sum = 0
    k.key = a
}}
export fn b_absorb(k: inout Keyed, data: [u8; byte_length(B)]) {{
    k.sum = (k.sum + from_bytes(B, data)) * k.key
}}
export fn b_key(k: Keyed) -> B {{ return k.key + k.sum }}
"""
    )
    return source + "export fn b_inv(a: B) -> B { return inverse(a) }\n" * inverts
