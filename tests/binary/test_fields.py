"""Compiled binary fields and carry-less products, run in the simulators against the oracle."""

from random import Random

import pytest
from support.binary import SHAPES, declaration, seeded_polynomial, source_of
from support.command import EXAMPLES, codegen
from support.simulation import CPUS
from support.words import check_source, unit_of

from codegen.errors import InputError

DISTINCT = [cpu for cpu in CPUS if cpu != "msp430fr5969"]
POLICIES = ("", "branches", "lookups")
GCM = 1 << 128 | 0x87
PRODUCT = "export fn f(a: B, b: B) -> B { return a * b }\n"


def carryless(bits):
    return (
        f"export fn product(a: u{bits}, b: u{bits}) -> u{2 * bits} {{ return clmul(a, b) }}\n"
        f"export fn square(a: u{bits}) -> u{2 * bits} {{ return clmul(a, a) }}\n"
    )


def check_seeded(cpu, allow, opt, seed, most):
    random = Random(f"{cpu} {allow} {opt} {seed}")
    degree = random.choice((random.randint(8, most), 8 * random.randint(1, most // 8)))
    polynomial = seeded_polynomial(random, degree, random.choice(SHAPES))
    source = source_of(polynomial, random.random() < 0.5, inverts=degree <= 72)
    check_source(source + carryless(random.randint(1, most)), cpu, opt, allow)


@pytest.mark.parametrize("cpu", DISTINCT)
@pytest.mark.parametrize("allow", POLICIES)
@pytest.mark.parametrize("opt", ["speed", "size"])
def test_a_small_seeded_field(cpu, allow, opt):
    check_seeded(cpu, allow, opt, 0, 72)


@pytest.mark.long
@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("allow", POLICIES)
@pytest.mark.parametrize("seed", range(1, 5))
def test_seeded_fields(cpu, allow, seed):
    check_seeded(cpu, allow, "size" if seed == 1 else "speed", seed, 571 if seed == 2 else 200)


@pytest.mark.parametrize("cpu", ["atmega1284p", "attiny167"])
@pytest.mark.parametrize("allow", POLICIES)
def test_the_smallest_field(cpu, allow):
    check_source(source_of(0x11B), cpu, allow=allow)


@pytest.mark.parametrize("opt", ["speed", "size"])
@pytest.mark.parametrize("reflected", [False, True])
def test_a_multiplier_that_is_encoded_once(opt, reflected):
    check_source(
        source_of(seeded_polynomial(Random(1), 121, "low"), reflected, inverts=False),
        "atmega1284p",
        opt,
        "branches",
    )


def test_an_encoded_multiplier_with_reserved_registers():
    source = f"{declaration(GCM, True)}{PRODUCT}schedule f {{\nreserve r2\n}}"
    check_source(source, "atmega1284p", allow="branches")


@pytest.mark.parametrize("cpu", CPUS)
def test_the_example(cpu):
    codegen("verify", EXAMPLES / "k233.cg", "--cpu", cpu, "--count", 4)


@pytest.mark.long
@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("degree", [163, 233, 283, 409, 571])
def test_the_nist_fields(cpu, degree):
    ops = ",".join(f"b{degree}_{verb}" for verb in ("add", "mul", "sqr", "inv"))
    codegen("verify", "--op", ops, "--cpu", cpu, "--count", 8)


@pytest.mark.parametrize("cpu", ["atmega1284p", "cortex-m4"])
def test_the_largest_field_has_tables_that_fit_a_context(cpu):
    source = (
        declaration(1 << 571 | 0x425)
        + """
    struct Keyed { sum: B, key: prepared(B) }
    export fn f(k: inout Keyed) { k.sum = k.sum * k.key }"""
    )
    check_source(source, cpu, allow="lookups")


SCHEDULES = (
    "multiply schoolbook",
    "multiply karatsuba(levels = 1)",
    "base masks(block = 1)",
    "base branches(block = 1)",
    "base tables",
    "reduce barrett",
    "reserve r4, r5",
    "fuse never",
)


@pytest.mark.parametrize("cpu", DISTINCT[:2] + DISTINCT[-1:])
def test_each_directive_changes_the_code_and_not_the_result(cpu):
    texts = set()
    for line in ("", *SCHEDULES):
        source = f"{declaration(GCM)}{PRODUCT}schedule f {{\n{line}\n}}"
        allow = {"base branches(block = 1)": "branches", "base tables": "lookups"}.get(line, "")
        check_source(source, cpu, allow=allow)
        texts.add(
            tuple(
                (function.cycles, function.flash)
                for function in unit_of(cpu, (), source, allow=allow).functions
            )
        )
    assert len(texts) == 1 + len(SCHEDULES)


@pytest.mark.parametrize("method", ["fold", "bits", "barrett"])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_reduction_suits_every_polynomial(method, shape):
    polynomial = seeded_polynomial(Random(shape), 21, shape)
    check_source(
        f"{declaration(polynomial, True)}{PRODUCT}schedule f {{\nreduce {method}\n}}", "msp430f1611"
    )


@pytest.mark.parametrize("cpu", DISTINCT)
def test_compact_code_is_smaller(cpu):
    ops = ["b233_mul", "b233_sqr"]
    speed, size = (unit_of(cpu, ops, opt=opt).flash for opt in ("speed", "size"))
    assert 2 * size < speed


@pytest.mark.parametrize(
    ("source", "cause", "hint"),
    [
        ("field B = binary(x^16 + x^2 + 1)", "x^2 + x + 1 is a factor", ""),
        (
            declaration(GCM) + PRODUCT + "schedule f {\nbase branches\n}",
            "default timing policy",
            "--allow branches",
        ),
        (
            declaration(GCM) + PRODUCT + "schedule f {\nbase tables\n}",
            "default timing policy",
            "--allow lookups",
        ),
        (declaration(GCM) + PRODUCT + "schedule f {\nbase holes\n}", "unknown method", "masks"),
        (
            declaration(GCM) + PRODUCT + "schedule f {\nbase masks(block = 9)\n}",
            "cannot be 9",
            "1, 2",
        ),
        (
            declaration(GCM) + PRODUCT + "schedule f {\nreduce montgomery\n}",
            "unknown method",
            "barrett",
        ),
        (
            declaration(GCM) + PRODUCT + "schedule f {\nmultiply karatsuba(levels = 5)\n}",
            "too few",
            "1 to 4",
        ),
        ("export fn f(a: prepared(u32)) { }", "expected a binary field", ""),
    ],
)
def test_refusals(source, cause, hint):
    with pytest.raises(InputError) as refusal:
        unit_of("atmega1284p", (), source)
    assert cause in refusal.value.cause
    assert hint in refusal.value.hint and refusal.value.location
