"""Field products on AVR: Karatsuba's folded halves, loops and schedules, under simavr."""

from random import Random

import pytest
from support.formulas import check_on, compiled, extension_of, formula_of, random_body, seeded_prime
from sympy import isprime

from codegen.formula.integer.karatsuba import ORDERS, folds
from codegen.formula.integer.plan import KARATSUBA_KINDS
from codegen.front.layout import represent
from codegen.front.schedule import Directive, Schedule
from codegen.front.types import PrimeField, Word
from codegen.options import Options

CPU = "atmega1284p"
MERSENNE = PrimeField("F", 2**127 - 1)
QUADRATIC = extension_of(MERSENNE)
SIZE = Options(opt="size")


def product(type_):
    return formula_of(lambda x, y: x * y, type_, type_)


def square(type_):
    return formula_of(lambda x: x * x, type_)


def folding_field(random, longest):
    """A field in which the square of the splitting point is one byte."""
    while True:
        bits = 16 * random.randint(2, longest // 2) - random.choice([0, 1, 1, 2, 3])
        modulus = (1 << bits) - random.randrange(1, 256, 2)
        if bits >= 31 and isprime(modulus) and folds(represent(modulus, 8), 8):
            return PrimeField("F", modulus)


def check_folded(seed, longest):
    random = Random(seed)
    field = (
        folding_field(random, longest)
        if seed % 4
        else PrimeField("F", 2 ** random.choice([31, 61, 107, 127]) - 1)
    )
    type_ = extension_of(field) if seed % 3 == 0 and field.bits <= 128 else field
    formula = random.choice(
        [product(type_), square(type_), formula_of(random_body(seed, 4), type_, type_)]
    )
    kind = random.choice(KARATSUBA_KINDS)
    schedule = Schedule(
        (
            Directive("multiply", ("karatsuba",), {"levels": 1, "kind": kind}),
            Directive(
                "base", ("rows",), {"order": random.randint(0, len(ORDERS)), "beam": seed % 2}
            ),
        )
    )
    options = Options(reserve=tuple(f"r{n}" for n in random.sample(range(2, 18), seed % 5)))
    check_on(CPU, formula, compiled(formula, CPU, options, schedule))


def check_any_prime(seed, most_bits):
    random = Random(seed)
    shape = ("near", "sparse", "friendly", "general")[seed % 4]
    field = PrimeField("F", seeded_prime(random, random.randint(31, most_bits), shape))
    formula = random.choice([product, square])(field)
    check_on(CPU, formula, compiled(formula, CPU, SIZE if seed % 3 == 0 else None))


@pytest.mark.parametrize("seed", range(16))
def test_folded_halves(seed):
    check_folded(seed, 16)


@pytest.mark.parametrize("seed", range(12))
def test_primes_of_each_shape(seed):
    check_any_prime(seed, 160)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(16, 120))
def test_more_primes(seed):
    check_folded(seed, 40)
    check_any_prime(seed, 521)


@pytest.mark.parametrize("size", [8, 9, 13, 17, 31, 66])
def test_looped_products_take_little_flash(size):
    type_ = Word(8 * size)
    formula = formula_of(lambda x, y: x.wide(y, 16 * size), type_, type_)
    code = compiled(formula, CPU, SIZE)
    check_on(CPU, formula, code)
    assert code.flash <= 1200 + 12 * size


def wide(bits, squared=False):
    if squared:
        return formula_of(lambda x: x.wide(x, 2 * bits), Word(bits))
    return formula_of(lambda x, y: x.wide(y, 2 * bits), Word(bits), Word(bits))


@pytest.mark.parametrize(
    ("formula", "cycles", "flash"),
    [
        (product(QUADRATIC), 4600, 8500),
        (square(QUADRATIC), 3050, 6000),
        (product(MERSENNE), 1500, 3000),
        (square(MERSENNE), 1034, 2200),
        (wide(128), 1445, 2600),
        (wide(256), 4850, 9000),
        (wide(256, squared=True), 3200, 5600),
        (product(PrimeField("F", 2**256 - 2**224 + 2**192 + 2**96 - 1)), 5500, 9000),
        (product(PrimeField("F", seeded_prime(Random(1), 128, "general"))), 3300, 5500),
    ],
)
def test_products_stay_fast(formula, cycles, flash):
    code = compiled(formula, CPU)
    check_on(CPU, formula, code)
    assert code.cycles <= cycles
    assert code.flash <= flash


def test_the_compact_extension_product_fits():
    code = compiled(product(QUADRATIC), CPU, SIZE)
    assert code.cycles <= 7500
    assert code.flash <= 1500


def test_each_order_of_the_products_gives_other_code():
    texts = {
        compiled(
            wide(128),
            CPU,
            schedule=Schedule((Directive("base", ("rows",), {"order": order, "beam": 0}),)),
        ).assembly
        for order in range(1, len(ORDERS) + 1)
    }
    assert len(texts) == len(ORDERS)
