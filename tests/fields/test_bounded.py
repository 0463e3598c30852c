"""The rewrites to bounded integers keep a formula's value, and every range that they work out."""

from random import Random

import pytest
from support import formulas
from support.formulas import extension_of, formula_of, random_body, seeded_prime
from support.simulation import CORES

from codegen.flow.formula import Place
from codegen.formula.chains import addition_chain
from codegen.formula.integer.blocks import stored_in_blocks
from codegen.formula.integer.builder import Builder, term
from codegen.formula.integer.evaluate import RangeError, evaluate
from codegen.formula.integer.expand import expand
from codegen.formula.integer.multiply import multiply
from codegen.formula.integer.normalize import normalize
from codegen.formula.integer.plan import Plan
from codegen.formula.integer.validate import faults
from codegen.front.types import U8, Array, PrimeField, Word
from codegen.options import Options
from codegen.target import find_target


def check(formula, target, plan, random, count=12):
    traits = target.core.products.traits(target, Options())
    program = expand(formula, target, plan, multiply)
    assert not faults(program)
    if random.randrange(2):
        program = stored_in_blocks(program, target.word_bits, random.choice((1, 3, 8)))
        assert not faults(program)
    program = normalize(program, target.word_bits, traits, plan.sparse)
    assert not faults(program, target.word_bits)
    for memory in formulas.memories(formula, target, random, count):
        results = evaluate(
            program,
            lambda place, size, memory=memory: int.from_bytes(
                memory[place.parameter][place.offset : place.offset + size], "little"
            ),
        )
        after = [bytearray(each) for each in memory]
        for output in program.outputs:
            place = output.place
            after[place.parameter][place.offset : place.offset + output.size] = results[
                place
            ].to_bytes(output.size, "little")
        formulas.assert_results(formula, target, memory, [bytes(each) for each in after])


def random_plan(random, word_bits):
    def flag():
        return random.random() < 0.5

    return Plan(
        levels=random.choice((0, 0, 1, 2)),
        square_levels=random.choice((0, 1)),
        kind=random.choice(("subtractive", "additive")),
        dedicated_square=flag(),
        extension=random.choice(("schoolbook", "karatsuba")),
        lazy=flag() or flag(),
        chain=flag(),
        top_first=flag(),
        sparse=flag() or flag(),
        halves=flag(),
        digit=word_bits * random.choice((0, 0, 3)),
    )


def check_prime(modulus, random):
    field = PrimeField("F", modulus)
    for cpu in CORES:
        target = find_target(cpu=cpu)
        extension = extension_of(
            field,
            random.choice((0, 0, 1, random.randrange(modulus))),
            random.choice((1, 1, -7, random.randrange(modulus))),
        )
        for type_ in (field, extension):
            cases = [
                formula_of(body, type_, type_)
                for body in (
                    lambda a, b: a * b,
                    lambda a, b: (a * a, a + b, a - b, -a),
                    lambda a, b: ((a - b).is_zero(), (a * b).to_bytes(), a.canonical()),
                    random_body(random.getrandbits(32), 7),
                )
            ]
            data = Array(U8, type_.byte_length * random.choice((1, 1, 2, 3)))
            cases.append(formula_of(lambda data, type_=type_: data.from_bytes(type_), data))
            for formula in cases:
                check(formula, target, random_plan(random, target.word_bits), random, 6)


@pytest.mark.parametrize("modulus", formulas.NAMED, ids=lambda p: f"{p.bit_length()}-{p % 1000}")
def test_well_known_primes(modulus):
    check_prime(modulus, Random(modulus))


@pytest.mark.parametrize("shape", ["near", "sparse", "friendly", "general"])
@pytest.mark.parametrize("count", [4, pytest.param(80, marks=pytest.mark.long)])
def test_seeded_primes(shape, count):
    random = Random(f"{shape} {count}")
    for _ in range(count):
        bits = random.choice(
            (random.randint(31, 521), 32 * random.randint(2, 8) - random.randrange(3))
        )
        check_prime(seeded_prime(random, bits, shape), random)


@pytest.mark.parametrize("bits", [(128, 128, 256), (72, 200, 272), (256, 256, 256), (65, 65, 160)])
def test_wide_products(bits):
    random = Random(1)
    for cpu in CORES:
        target = find_target(cpu=cpu)
        formula = formula_of(
            lambda a, b: (a.wide(b, bits[2]), a.wide(a, bits[2])), Word(bits[0]), Word(bits[1])
        )
        for _ in range(4):
            check(formula, target, random_plan(random, target.word_bits), random)


def test_the_evaluator_catches_a_false_range():
    field, target = PrimeField("F", formulas.M127), find_target(cpu="cortex-m4")
    program = expand(formula_of(lambda a, b: a + b, field, field), target, Plan(), multiply)
    program.outputs[0].source.high -= 1
    with pytest.raises(RangeError):
        evaluate(program, lambda place, size: formulas.M127)


def products_of(exponent):
    made, links = {0, 1}, addition_chain(exponent)
    for link in links:
        assert link.base in made and link.addend in made
        made.add(link.exponent)
    assert max(made) == exponent
    return sum(link.doublings for link in links), sum(link.addend > 0 for link in links)


def test_chains_reach_their_exponent():
    random = Random(1)
    for exponent in (
        *range(1, 70),
        *(random.getrandbits(bits) | 1 for bits in (31, 127, 256, 521)),
    ):
        products_of(exponent)


@pytest.mark.parametrize(
    ("modulus", "squares", "products"),
    [
        (formulas.M127, 126, 10),
        (formulas.P25519, 254, 12),
        (formulas.P256, 255, 13),
        (2**521 - 1, 520, 13),
    ],
)
def test_inversion_chains_are_short(modulus, squares, products):
    found = products_of(modulus - 2)
    assert found[0] <= squares and found[1] <= products


def test_the_validator_names_each_broken_rule():
    builder = Builder(16)
    x = builder.input(Place(1), 4, 2**32 - 1)
    builder.output(total := builder.sum([term(x, times=3)]), Place(0), 6)
    program = builder.finish()
    assert not faults(program)
    assert "not a signed power" in faults(program, 16)[0]
    total.high -= 1
    assert "is not claimed" in faults(program)[0]
    program.values = program.values[::-1]
    assert "not defined before it" in faults(program)[0]
