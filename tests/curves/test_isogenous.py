"""What FourQ's multiplication on the isogenous curve rests on, for every scalar and small point."""

from fractions import Fraction
from functools import cache

import pytest
from support import curves
from support.curve_cases import VECTORS
from support.curves import N, encode, le, number, times
from support.sources import load_text
from sympy import Matrix, Rational, eye

from codegen.front.oracle import run

UPSILON = 0x6D9069DC876C883C18F03C13D737624874F0B5E4DAA9BCDF0E63CE8997864 * pow(4, -1, N)
MINUS_CHI = -0x18C475353519268C4C2510AB53B51ECB3688CA09EF0E885DC7F2B7CDFD2A88 * pow(4, -1, N)
IMAGES = (UPSILON, UPSILON * MINUS_CHI, MINUS_CHI)
WEIGHTS = (-2 - sum(IMAGES), *IMAGES)
SOURCE = """
    import fourq_constants as k
    from fourq import fourq_shared, load
    from fourq_points import Point
    from schnorrq import has_small_order

    export fn constants() -> [u512; 42] {
        return [%s]
    }
    export fn small(pk: [u8; 64]) -> bool {
        var q: Point
        return load(q, pk) && has_small_order(q)
    }
    export fn shared(ss: out [u8; 32], sk: [u8; 32], pk: [u8; 64]) -> public int {
        return fourq_shared(ss, sk, pk)
    }"""
NAMES = [
    *(f"{name}[{i}][{j}]" for name in ("BASIS", "SHEAR") for i in range(4) for j in range(4)),
    *(f"{name}[{i}]" for name in ("ROUNDING", "START") for i in range(4)), "UNIT", "ORIGIN",
]  # fmt: skip


@cache
def functions():
    return load_text(SOURCE % ", ".join(f"u512(k.HAT_{name})" for name in NAMES)).functions


def test_every_scalar_decomposes_into_62_bits():
    words = run(functions()["constants"], [])["result"]
    values = [word - (word >> 511 << 512) for word in words]
    basis, shear = Matrix(4, 4, values[:16]), Matrix(4, 4, values[16:32]) / 256
    rounding, start, (unit, origin) = values[32:36], values[36:40], values[40:]
    assert all(each % N == 0 for each in basis * Matrix(WEIGHTS))
    assert 4 * unit * WEIGHTS[0] % N == 1 and (origin * WEIGHTS[0] + 2**62 - 1) % N == 0

    assert shear.is_lower and not any(shear.diagonal())
    edges, inverse = (eye(4) - shear) * basis, basis.inv()
    corner = Matrix([[2**61] * 4]) - Matrix([[Rational(1, 2)] * 4]) * edges
    place = (Matrix([[origin, 0, 0, 0]]) - corner) * inverse
    for row in range(4):
        assert rounding[row] == Fraction(unit * inverse[0, row] * 2**288) // 1 % 2**352
        assert start[row] == Fraction(place[row] * 2**8) // 1 % 2**72
    # A coordinate is cut to 8 bits of fraction in five terms, and slightly in its multiplier.
    error = Rational(6, 256)
    for j in range(4):
        reach = sum(abs(edges[i, j]) / 2 + error * abs(basis[i, j]) for i in range(4))
        assert reach < 2**61


@cache
def torsion():
    """All 392 points of small order."""
    group = {curves.NEUTRAL}
    for case in VECTORS["agreement_uncompressed"]:
        halves = [number(bytes.fromhex(case["peer_public"])[k : k + 16]) for k in range(0, 64, 16)]
        point = times(N, (tuple(halves[:2]), tuple(halves[2:])))
        while more := {curves.add(each, point) for each in group} - group:
            group |= more
    assert len(group) == 392
    return sorted(group)


def test_every_point_of_small_order_is_refused():
    for point in torsion():
        assert run(functions()["small"], [encode(point)])["result"]
        found = run(functions()["shared"], [le(N // 3), encode(point)])
        assert found["result"] != 0 and not any(found["ss"])


@pytest.mark.long
def test_key_exchange_clears_every_point_of_small_order():
    expected = encode(times(392 * (N // 3)))[32:]
    for point in torsion():
        mixed = encode(curves.add(point, curves.G))
        assert not run(functions()["small"], [mixed])["result"]
        assert bytes(run(functions()["shared"], [le(N // 3), mixed])["ss"]) == expected
