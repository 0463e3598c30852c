"""Compiled formulas, run in the simulators against Python's integers."""

from pathlib import Path
from random import Random

import pytest
from support import formulas
from support.command import codegen
from support.formulas import check_on, compiled, extension_of, formula_of, random_body, seeded_prime
from support.simulation import CPUS

from codegen.front.schedule import Directive, Schedule
from codegen.front.types import U8, Array, PrimeField, Word
from codegen.options import Options

SHAPES = ("near", "sparse", "friendly", "general")
DISTINCT = [cpu for cpu in CPUS if cpu != "msp430fr5969"]


def check(cpu, formula, opt="speed", count=16):
    check_on(cpu, formula, compiled(formula, cpu, Options(opt=opt)), count)


def check_prime(cpu, modulus, random, opt):
    field = PrimeField("F", modulus)
    small = modulus.bit_length() <= 130
    type_ = extension_of(field, random.randrange(2)) if small and random.randrange(2) else field
    check(cpu, formula_of(lambda a, b: a * b, type_, type_), opt)
    check(cpu, formula_of(random_body(random.getrandbits(32), 5), type_, type_), opt)

    def wire(data, other):
        element = data.from_bytes(type_) - other
        return element.to_bytes(), element.is_zero()

    check(cpu, formula_of(wire, Array(U8, type_.byte_length), type_), opt)


@pytest.mark.parametrize("cpu", DISTINCT)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_small_seeded_prime(cpu, shape):
    random = Random(cpu + shape)
    check_prime(
        cpu,
        seeded_prime(random, random.randint(31, 96), shape),
        random,
        "size" if random.randrange(4) == 0 else "speed",
    )


@pytest.mark.long
@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(4))
def test_seeded_primes(cpu, shape, seed):
    random = Random(f"{cpu} {shape} {seed}")
    bits = random.choice((random.randint(31, 521), 32 * random.randint(2, 8) - random.randrange(3)))
    check_prime(cpu, seeded_prime(random, bits, shape), random, "speed" if seed else "size")


@pytest.mark.long
@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("modulus", formulas.NAMED, ids=lambda p: f"{p.bit_length()}-{p % 1000}")
def test_well_known_primes(cpu, modulus):
    check_prime(cpu, modulus, Random(modulus), "speed")


@pytest.mark.parametrize("cpu", DISTINCT)
def test_inverses_and_powers(cpu):
    field = PrimeField("F", seeded_prime(Random(1), 40, "general"))
    extension = extension_of(field, 1)
    check(cpu, formula_of(lambda a, b: (a.inverse(), b**1000 + b**0), extension, field), count=8)


@pytest.mark.parametrize("cpu", DISTINCT)
@pytest.mark.parametrize("opt", ["speed", "size"])
def test_wide_products(cpu, opt):
    check(cpu, formula_of(lambda a, b: (a.wide(b, 232), a.wide(a, 96)), Word(72), Word(160)), opt)


@pytest.mark.parametrize("cpu", DISTINCT)
@pytest.mark.parametrize("opt", ["speed", "size"])
def test_outputs_that_only_copy_inputs(cpu, opt):
    field = PrimeField("F", formulas.M127)
    check(cpu, formula_of(lambda a, b: (b, a + b), field, field), opt)


@pytest.mark.parametrize(
    ("modulus", "extension", "square", "bar"),
    [
        (formulas.M127, False, False, 85),
        (formulas.M127, True, False, 230),
        (formulas.M127, True, True, 165),
        (formulas.P256, False, False, 340),
    ],
)
def test_cycles_on_the_m4(modulus, extension, square, bar):
    field = extension_of(PrimeField("F", modulus)) if extension else PrimeField("F", modulus)
    formula = (
        formula_of(lambda a: a * a, field)
        if square
        else formula_of(lambda a, b: a * b, field, field)
    )
    code = compiled(formula, "cortex-m4")
    assert code.cycles <= bar
    check_on("cortex-m4", formula, code, 400)


@pytest.mark.parametrize(("square", "bar"), [(False, 2470), (True, 1680)])
def test_cycles_on_the_msp430(square, bar):
    field = extension_of(PrimeField("F", formulas.M127))
    formula = (
        formula_of(lambda a: a * a, field)
        if square
        else formula_of(lambda a, b: a * b, field, field)
    )
    code = compiled(formula, "msp430fr5969")
    assert code.cycles <= bar
    check_on("msp430fr5969", formula, code, 100)


@pytest.mark.parametrize(
    ("body", "bar"),
    [
        (lambda a, b: a * b, 2020),
        (lambda a, b: a * a, 1440),
        (lambda a, b: a - b, 220),
        (lambda a, b: a + b * 121665, 430),
    ],
    ids=("product", "square", "difference", "scaled"),
)
def test_long_results_stream_out_on_the_msp430(body, bar):
    field = PrimeField("F", 2**255 - 19)
    formula = formula_of(body, field, field)
    code = compiled(formula, "msp430fr5969")
    assert code.cycles <= bar
    check_on("msp430fr5969", formula, code, 100)


@pytest.mark.parametrize("cpu", DISTINCT)
@pytest.mark.parametrize(("shape", "bits"), [("near", 190), ("general", 160)])
def test_products_as_nested_loops(cpu, shape, bits):
    field = PrimeField("F", seeded_prime(Random(2), bits, shape))
    formula = formula_of(lambda a, b: a * b, field, field)
    schedule = Schedule((Directive("base", ("loop",), {"words": 2, "block": 3}),))
    check_on(cpu, formula, compiled(formula, cpu, schedule=schedule), 16)


@pytest.mark.parametrize("modulus", [2**255 - 19, 2**256 - 189, 2**251 - 9])
def test_half_products_share_a_kernel(modulus):
    field = PrimeField("F", modulus)
    formula = formula_of(lambda a, b: a * b, field, field)
    code = compiled(formula, "cortex-m3", Options(opt="size"))
    assert code.cycles < 1250
    check_on("cortex-m3", formula, code, 100)


@pytest.mark.parametrize(
    ("cpu", "opt"),
    [
        ("cortex-m4", "speed"),
        ("atmega1284p", "size"),
        ("msp430f1611", "speed"),
        *(
            pytest.param(cpu, opt, marks=pytest.mark.long)
            for cpu, opt in (
                ("cortex-m4", "size"),
                ("atmega1284p", "speed"),
                ("msp430fr5969", "size"),
                ("cortex-m3", "speed"),
                ("cortex-m3", "size"),
            )
        ),
    ],
)
def test_every_form_agrees_with_the_oracle(cpu, opt):
    codegen(
        "verify", Path(__file__).with_name("forms.cg"), "--cpu", cpu, "--opt", opt, "--count", 8
    )
