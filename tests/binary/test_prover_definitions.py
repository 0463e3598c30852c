"""The prover's own arithmetic and layouts, against the compiler's."""

from random import Random

import pytest
from support.binary import declaration
from support.proofs import assert_proved, built, verdict

from codegen.check.proof import prove_text
from codegen.check.prove.gf2 import numbers
from codegen.check.prove.gf2.layouts import Layout
from codegen.front import polynomials, prepared
from codegen.front.types import BinaryField

# Each side of every size at which a form changes.
DEGREES = (2, 8, 31, 32, 33, 56, 57, 64, 65, 96, 112, 113, 128, 129, 163, 224, 233, 480, 481, 571)


@pytest.mark.parametrize("modulus", [0b111, 0x11B, 1 << 128 | 0x87, 1 << 233 | 1 << 74 | 1])
def test_arithmetic(modulus):
    random, degree = Random(modulus), modulus.bit_length() - 1
    for a in (0, 1, 2, *(random.getrandbits(degree) for _ in range(20))):
        b, exponent = random.getrandbits(degree + 9), random.getrandbits(random.randrange(12))
        product = polynomials.remainder(polynomials.multiply(a, b), modulus)
        assert numbers.times(a, b, modulus) == product
        assert numbers.raised(a, exponent, modulus) == polynomials.power(a, exponent, modulus)
        assert numbers.inverse(a, modulus) == polynomials.inverse(a, modulus)


def test_what_shares_a_factor_with_the_modulus_has_no_inverse():
    assert numbers.inverse(0b110, 0b1001) == 0


@pytest.mark.parametrize("word", [1, 2, 4])
@pytest.mark.parametrize("policy", ["default", "branches", "lookups"])
def test_prepared_layouts(policy, word):
    random = Random(word)
    for degree in DEGREES:
        modulus, element = 1 << degree | random.getrandbits(degree) | 1, random.getrandbits(degree)
        for reflected in (False, True)[: 1 + (degree % 8 == 0)]:
            data = prepared.encode(BinaryField("", modulus, reflected, policy), element, 8 * word)
            layout = Layout(modulus, reflected, policy, len(data), degree, word)
            assert layout.stored(element) == int.from_bytes(data, "little"), (degree, reflected)


@pytest.mark.parametrize(
    ("cpu", "allow"), [("atmega1284p", "branches"), ("cortex-m4", ""), ("msp430f1611", "lookups")]
)
def test_a_file_with_a_prepared_argument_proves_from_its_text(cpu, allow):
    source = declaration(1 << 64 | 0x1B) + "export fn f(a: B, b: prepared(B)) -> B { return a * b }"
    unit = built(cpu, source=source, allow=allow)
    assert f"]@{allow}" in unit.text
    report = prove_text(unit.text, unit.target, unit.options)
    assert_proved(report)
    assert verdict(report, "result").status == "proved"
