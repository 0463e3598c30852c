"""The ways in which inverses, powers, halves and words in a field are compiled."""

import pytest
from support.compiled import verify_text
from support.simulation import CORES
from support.words import unit_of

from codegen.options import Options

INVERSES = """
field F = prime(2^255 - 19)
field S = prime(2^61 - 1)
field E = extension(S, i^2 + 1)
fn ratio(a: F, b: F) -> F { return a / (a + b) }
export fn by_cost(a: F, b: F) -> F { return ratio(a, b) + 1 }
export fn by_chain(a: F, b: F) -> F { return ratio(a, b) + 1 }
schedule by_chain { invert chain }
export fn few_bits(a: S) -> S { return inverse(a) }
export fn by_request(a: E) -> E { return inverse(a) }
schedule by_request { invert divsteps }
"""
POLY1305 = """
field P = prime(2^130 - 5)
struct Mac { h: P, r: u124, top: u1 }
export fn absorb(mac: inout Mac, block: [u8; 16]) {
    mac.h = (mac.h + P(from_le(u128, block)) + P(u129(mac.top) << 128)) * P(mac.r)
}
"""


@pytest.mark.parametrize(
    ("op", "by_steps"),
    [("by_cost", True), ("by_chain", False), ("few_bits", False), ("by_request", True)],
)
def test_an_inverse_takes_division_steps_by_cost_or_by_schedule(op, by_steps):
    functions = unit_of("cortex-m4", [op], INVERSES).program.functions.values()
    assert any(function.computes for function in functions) == by_steps


def test_both_kinds_of_inverse_in_one_unit():
    verify_text(INVERSES, "cortex-m4", ops=["by_cost", "by_chain", "by_request"])


@pytest.mark.parametrize("cpu", CORES)
def test_for_size_a_dense_exponent_is_a_loop(cpu):
    source = f"field F = prime(2^61 - 1)\nexport fn f(a: F) -> F {{ return a ** {3**150} }}"
    unit = unit_of(cpu, ["f"], source, opt="size")
    assert max(code.flash for code in unit.functions if code.callees) < 250
    verify_text(source, cpu, Options("size"), ["f"], count=4)


def test_a_half_takes_no_product():
    source = """
    field F = prime(2^256 - 2^224 + 2^192 + 2^96 - 1)
    export fn f(a: F) -> F { return a / 2 }
    """
    assert unit_of("cortex-m4", ["f"], source, allow="residue").costs["f"].cycles < 70
    verify_text(source, "cortex-m4", ops=["f"], count=40)


@pytest.mark.parametrize(("cpu", "most"), list(zip(CORES, (2000, 1230, 100), strict=True)))
def test_words_enter_a_formula_where_they_lie(cpu, most):
    assert unit_of(cpu, ["absorb"], POLY1305, allow="residue").costs["absorb"].cycles <= most
    verify_text(POLY1305, cpu, ops=["absorb"], count=40)


def test_mpy32_is_taken_out_of_the_firmwares_modes_and_put_back():
    lines = unit_of("msp430fr5969", ["fpmul"], allow="residue").files["unit.S"].splitlines()
    uses = [line.split()[0] for line in lines if "&CODEGEN_MULTIPLIER+44" in line]
    assert uses == ["push", "mov", "pop"]
