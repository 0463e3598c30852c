"""Integers of thousands of bits: loops of small kernels, and Montgomery products over them."""

from hashlib import sha256
from random import Random

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from support.command import EXAMPLES
from support.compiled import verify_text
from support.simulation import CORES, CPUS, call_each
from support.words import unit_of
from sympy import nextprime

from codegen.check.simulate.harness import Call
from codegen.front.load import load_program
from codegen.front.oracle import run
from codegen.options import Options

LONG = """
export fn product(a: u2048, b: u2048) -> u4096 { return u4096(a) * u4096(b) }
export fn square(a: u1024) -> u2048 { return u2048(a) * u2048(a) }
export fn mix(a: u2048, b: u2000, c: u1000) -> u2047 {
    return u2047((u3000(a) - u3000(b) + (u3000(c) << 77)) >> 3)
}
export fn in_place(a: inout u1100, b: u1100) { a = (a << 9) - b * u1100(u70(a)) }
"""


@pytest.mark.parametrize("cpu", CORES)
def test_long_sums_and_products_are_right_and_small(cpu):
    verify_text(LONG, cpu, count=4)
    assert sum(code.flash for code in unit_of(cpu, ["product"], LONG).functions) < 2500


@pytest.mark.long
@pytest.mark.parametrize("cpu", CPUS)
def test_long_sums_and_products_for_size(cpu):
    verify_text(LONG, cpu, Options("size"))


def test_an_addend_costs_a_product_little():
    source = """
    export fn bare(a: u256, b: u256) -> u512 { return u512(a) * u512(b) }
    export fn plus(a: u256, b: u256, c: u256) -> u512 { return u512(a) * u512(b) + u512(c) }
    """
    costs = unit_of("cortex-m4", (), source, allow="residue").costs
    assert costs["plus"].cycles <= costs["bare"].cycles + 16


@pytest.mark.parametrize("cpu", CORES)
def test_signed_factors(cpu):
    verify_text(
        """
        export fn f(a: u200, b: u200, u: i32, v: i16) -> u200 {
            return u200((u232(a) * u232(u) + u232(b) * u232(v) + u232(u) * u232(v)) >> 30)
        }
        """,
        cpu,
        count=24,
    )


def test_montgomery_products_for_any_odd_modulus(tmp_path):
    (tmp_path / "k.cg").write_text("""
    from wide import Modulus, montgomery_product, prepare, radix_squared
    export fn times(a: u384, b: u384, n: u384) -> u384 {
        var modulus: Modulus(u384)
        prepare(u384, modulus, n)
        let scaled = montgomery_product(u384, a, radix_squared(u384, modulus), modulus)
        return montgomery_product(u384, scaled, b, modulus)
    }
    """)
    function, random = load_program([tmp_path / "k.cg"]).functions["times"], Random(1)
    for n in (2**384 - 1, 2**383 + 1, random.getrandbits(384) | 2**383 | 1):
        for a, b in ((n - 1, n - 1), (2**384 - 1, 2**384 - 1), (random.getrandbits(384), 5)):
            assert run(function, [a, b, n])["result"] == a * b % n


@pytest.mark.parametrize(
    "cpu", ["cortex-m4", *(pytest.param(cpu, marks=pytest.mark.long) for cpu in CORES[:2])]
)
def test_the_rsa_example_accepts_just_the_signature(cpu):
    random = Random(2)
    p, q = (int(nextprime(random.getrandbits(1024) | 3 << 1022)) for _ in range(2))
    d, public = pow(65537, -1, (p - 1) * (q - 1)), rsa.RSAPublicNumbers(65537, p * q)
    key = rsa.RSAPrivateNumbers(p, q, d, d % (p - 1), d % (q - 1), pow(q, -1, p), public)
    signature = key.private_key().sign(b"image", padding.PKCS1v15(), hashes.SHA256())
    unit = unit_of(cpu, (), (EXAMPLES / "rsa2048.cg").read_text())
    assembly, size = unit.files["unit.S"], 512 + (16 if cpu == "cortex-m4" else 8)

    make = Call("rsa2048_key", ["key", "modulus"], returns=16, writes=["key"])
    moduli = [{"key": bytes(size), "modulus": n.to_bytes(256)} for n in (p * q, p * q - 1)]
    made, even = call_each(cpu, assembly, make, moduli)
    assert (made.result, even.result) == (0, 1)

    number, digest = int.from_bytes(signature), sha256(b"image").digest()
    cases = [(number, digest), (number ^ 1, digest), (number, bytes(32)), (2**2048 - 1, digest)]
    inputs = [
        {"signature": s.to_bytes(256), "digest": hashed, "key": made.buffers["key"]}
        for s, hashed in cases
    ]
    check = Call("rsa2048_verify", ["signature", "digest", "key"], returns=16, writes=[])
    assert [done.result for done in call_each(cpu, assembly, check, inputs)] == [0, 1, 1, 1]
