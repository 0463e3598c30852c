"""Results are proved for real kernels, from their text alone."""

import re
from pathlib import Path

import pytest
from support.command import EXAMPLES, ROOT
from support.proofs import assert_proved, built, verdict
from support.simulation import CORES, CPUS

from codegen.check.proof import prove_assembly, prove_text
from codegen.options import Options
from codegen.pipeline import load_program
from codegen.target import find_target

LONG = pytest.mark.long
FIELD_OPS = (
    *(
        field + op
        for field in ("fp", "fp2")
        for op in ("add", "sub", "neg", "mul", "sqr", "inv", "canon")
    ),
    "mul128",
    "sqr128",
    "mul256",
    "sqr256",
)
PRIMES = {
    "mersenne": "2^89 - 1",
    "pseudo-mersenne": "2^130 - 5",
    "sparse": "2^64 - 2^32 + 1",
    "general": "0xe95e4a5f737059dc60dfc7ad95b3d8139515620f",
}
MORE_PRIMES = {
    "31 bits": "2^31 - 1",
    "61 bits": "2^61 - 1",
    "transform": "15 * 2^27 + 1",
    "25519": "2^255 - 19",
    "p-192": "2^192 - 2^64 - 1",
    "p-224": "2^224 - 2^96 + 1",
    "p-256": "2^256 - 2^224 + 2^192 + 2^96 - 1",
    "secp256k1": "2^256 - 2^32 - 977",
    "just above a power": "2^251 + 17 * 2^192 + 1",
}
LARGE_PRIMES = {
    "friendly": "2^216 * 3^137 - 1",
    "448": "2^448 - 2^224 - 1",
    "511": "2^511 - 187",
    "521": "2^521 - 1",
}
USER = """
field F = prime({})
export fn sum(a: F, b: F) -> F {{ return a + b }}
export fn difference(a: F, b: F) -> F {{ return a - b }}
export fn negation(a: F) -> F {{ return -a }}
export fn product(a: F, b: F) -> F {{ return a * b }}
export fn square(a: F) -> F {{ return a * a }}
export fn least(a: F) -> F {{ return canonical(a) }}
export fn vanishes(a: F) -> bool {{ return is_zero(a) }}
"""


def assert_results(report, ops):
    assert_proved(report)
    assert {each.function for each in report.verdicts if each.claim == "result"} >= set(ops)


@pytest.mark.parametrize("cpu", CPUS)
def test_the_field_kernels_in_generated_prove_from_their_text(cpu):
    for op in (*FIELD_OPS, "fp2mul_small"):
        path = ROOT / "generated" / cpu / f"{op}.S"
        report = prove_assembly(path, find_target(cpu=cpu), Options())
        assert_results(report, [op.removesuffix("_small")])


@LONG
@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("op", FIELD_OPS)
def test_the_small_kernels_prove(cpu, op):
    assert_results(built(cpu, op, opt="size").prove(), [op])


@pytest.mark.parametrize("cpu", ["atmega2560", "msp430fr5969-large"])
def test_long_return_addresses_are_followed(cpu):
    assert_results(built(cpu, "fp2add", opt="size").prove(), ["fp2add"])


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize(
    "op", [pytest.param(op, marks=[LONG] * (op != "fpmul")) for op in FIELD_OPS]
)
def test_comments_are_not_needed(cpu, op):
    target, text = find_target(cpu=cpu), (ROOT / "generated" / cpu / f"{op}.S").read_text()
    bare = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
    assert "codegen:" in text and "codegen:" not in bare
    program = load_program([], [op], target, Options())
    assert_results(prove_text(bare, target, Options(), program), [op])


@pytest.mark.parametrize(
    ("cpu", "opt", "prime"),
    [
        *(("cortex-m4", "speed", prime) for prime in PRIMES),
        ("cortex-m3", "size", "transform"),
        *(
            pytest.param(cpu, opt, prime, marks=LONG)
            for cpu in (*CORES, "cortex-m3")
            for opt in ("speed", "size")
            for prime in PRIMES | MORE_PRIMES
        ),
    ],
)
def test_a_users_field_proves(cpu, opt, prime):
    unit = built(cpu, source=USER.format((PRIMES | MORE_PRIMES)[prime]), opt=opt)
    assert_results(unit.prove(), unit.program.ops)


@LONG
@pytest.mark.parametrize("op", ["product", "square"])
@pytest.mark.parametrize("opt", ["speed", "size"])
@pytest.mark.parametrize("cpu", [*CORES, "cortex-m3"])
@pytest.mark.parametrize("prime", LARGE_PRIMES)
def test_a_large_field_proves(prime, cpu, opt, op):
    assert_results(built(cpu, op, USER.format(LARGE_PRIMES[prime]), opt).prove(), [op])


@pytest.mark.parametrize(
    ("cpu", "name"),
    [
        ("cortex-m4", "poly1305"),
        *(
            pytest.param(cpu, name, marks=LONG)
            for cpu in (*CORES, "cortex-m3")
            for name in ("poly1305", "p256")
        ),
    ],
)
def test_the_examples_prove(cpu, name):
    unit = built(cpu, source=Path(EXAMPLES, f"{name}.cg").read_text())
    assert_results(unit.prove(), unit.program.ops)


def test_an_addition_chain_that_is_one_squaring_short_is_wrong():
    source = "field F = prime(2^61 - 1)\nexport fn power(a: F) -> F {{ return {} }}"
    right = built("cortex-m4", source=source.format("inverse(a)"))
    short = built("cortex-m4", source=source.format("a ** (2**60 - 3)"))
    assert_proved(right.prove())
    assert verdict(right.prove(short.text), "result").status == "wrong"


def test_the_source_decides_the_contract_not_the_file():
    source = "field F = prime(2^61 - 1)\nexport fn combine(a: F, b: F) -> F {{ return a {} b }}"
    adds, subtracts = (built("cortex-m4", source=source.format(sign)) for sign in "+-")
    assert_proved(prove_text(subtracts.text, adds.target, adds.options))
    found = verdict(adds.prove(subtracts.text), "result")
    assert found.status == "wrong" and set(found.inputs) == {"a[0:8]", "b[0:8]"}
