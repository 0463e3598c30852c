"""What TI's SLAU367 says of the MSP430X, and mspdebug cannot show."""

import pytest
from support.proofs import built, verdict
from support.simulation import call_each

from codegen.check.simulate.harness import Call, Integer

LARGE = "msp430fr5969-large"
SOURCE = "export fn probe(n: public u16) -> u16 { return n }"


def assembly(body):
    return ".text\n.global probe\nprobe:\n" + body.replace("; ", "\n") + "\nreta\n"


@pytest.mark.parametrize(
    ("body", "argument", "result"),
    [
        ("sxt r12; pushm.a #1, r12; pop r13; pop r12", 0x80, 15),
        ("sxt r12; pushm.a #1, r12; pop r13; pop r12", 0xFF7F, 0),
        ("push r12; push r12; popm.a #1, r13; pushm.a #1, r13; pop r13; pop r12", 0x1234, 4),
    ],
)
def test_a_register_has_twenty_bits(body, argument, result):
    (outcome,) = call_each(LARGE, assembly(body), Call("probe", [Integer(argument, 16)], 16), [{}])
    assert outcome.result == result


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("rla r12; jl 1f; inc r12; 1:", "proved"),
        ("rlam #2, r12; jc 1f; inc r12; 1:", "proved"),
        ("rlam #2, r12; jl 1f; inc r12; 1:", "wrong"),
        ("pushm.a #2, r5; clr r4; sxt r5; popm.a #2, r5", "proved"),
        ("pushm #2, r5; clr r4; sxt r5; popm #2, r5", "wrong"),
    ],
)
def test_conduct_rests_only_on_what_is_defined(body, status):
    report = built(LARGE, "probe", SOURCE).prove(assembly(body))
    assert verdict(report, "conduct").status == status, str(report)
