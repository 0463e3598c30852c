"""Longer formulas are proved from their parts, and one that is nearly the same is not."""

import pytest
from support.proofs import assert_proved, built, verdict
from support.simulation import CPUS

from codegen.contract.claims import Coefficient, comments, read_contracts

M4 = "cortex-m4"
PRIME = "field F = prime(2^61 - 1)"
GENERAL = "field F = prime(0xe95e4a5f737059dc60dfc7ad95b3d8139515620f)"
COMPLEX = "field B = prime(2^61 - 1)\nfield F = extension(B, i^2 + 1)"
SKEW = "field B = prime(2^61 - 1)\nfield F = extension(B, i^2 + 3*i + 7)"
NESTED = """(a: F, b: F) -> F {{
    var t = a
    for k in 0..{} {{ t = (t + b) * (t - a) }}
    return t
}}
schedule probe {{ unroll full; fuse always }}"""
# A field, the text of an op, and two ways to fill it in.
PAIRS = {
    "zero test": (COMPLEX, "(a: F, b: F) -> bool {{ return is_zero({}) }}", "a - b", "a + b"),
    "half a zero test": (COMPLEX, "(a: F) -> bool {{ return is_zero({}) }}", "a", "a[0]"),
    "power": (COMPLEX, "(a: F) -> F {{ return a ** {} }}", "(2**70 + 11)", "(2**70 + 9)"),
    "power with a linear term": (SKEW, "(a: F) -> F {{ return a ** {} }}", "1000003", "1000005"),
    "quotient": (SKEW, "(a: F, b: F) -> F {{ return {} }}", "a * inverse(b)", "b * inverse(a)"),
    "nested products": (PRIME, NESTED, "6", "5"),
    "conversion": (GENERAL, "(a: [u8; 20]) -> F {{ return from_bytes(F, a){} }}", "", " + 1"),
}


def probe(name, cpu=M4, opt="size", other=False):
    field, text, *fillings = PAIRS[name]
    return built(cpu, source=f"{field}\nexport fn probe{text.format(fillings[other])}", opt=opt)


@pytest.mark.parametrize(
    ("cpu", "opt"),
    [
        (M4, "size"),
        *(
            pytest.param(cpu, opt, marks=pytest.mark.long)
            for cpu in CPUS
            for opt in ("speed", "size")
            if (cpu, opt) != (M4, "size")
        ),
    ],
)
@pytest.mark.parametrize("name", PAIRS)
def test_a_formula_proves(name, cpu, opt):
    report = probe(name, cpu, opt).prove()
    assert_proved(report)
    assert report.proved


@pytest.mark.parametrize("name", PAIRS)
def test_its_neighbour_does_not(name):
    report = probe(name).prove(probe(name, other=True).text)
    assert verdict(report, "result").status != "proved"
    assert verdict(report, "conduct").status == "proved"


def test_two_karatsuba_products_may_share_a_difference():
    source = (
        "field F = prime(2^256 - 2^224 + 2^192 + 2^96 - 1)\n"
        "export fn probe(x: F) -> F { return x * x * x }\nschedule probe { fuse always }"
    )
    assert_proved(built("cortex-m3", "probe", source).prove())


@pytest.mark.parametrize("name", PAIRS)
def test_a_contract_reads_back_as_it_was_written(name):
    text = probe(name).text
    (contract,) = (each for each in read_contracts(text) if each.name == "probe")
    assert "\n".join(comments(contract)) in text
    assert name.startswith("power") == any(isinstance(each, Coefficient) for each in contract.terms)
