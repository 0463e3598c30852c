"""The AVR tiles, under simavr, against the evaluator of bounded-integer programs."""

import random

import pytest
from support.avr_products import check_program

from codegen.flow.formula import Aliasing, Place
from codegen.formula.integer.builder import Builder, term
from codegen.formula.integer.ir import Term
from codegen.formula.integer.karatsuba import ORDERS, karatsuba
from codegen.formula.integer.plan import KARATSUBA_KINDS, Plan


def random_program(generator, longest):
    """Sums, slices, masks and flips over three inputs, with two outputs that may hit them."""
    builder = Builder(8, Aliasing(same=frozenset({(0, 1), (0, 2)})))
    bits = generator.randint(9, 8 * longest)
    size = (bits + 7) // 8
    values = [
        builder.input(Place(parameter, offset), size, (1 << bits) - 1)
        for parameter, offset in ((1, 0), (1, size), (2, 0))
    ]

    def pick():
        return generator.choice(values[-4:] if generator.random() < 0.6 else values)

    def factor():
        return builder.bits(pick(), 0, generator.randint(1, 8 * longest))

    def random_term():
        scale = generator.choice([1, 1, -1, -1, 2, 3, 19, -38, 16, 121666, 0x100000001])
        scale <<= generator.choice([0, 0, 0, 8, 32, 8 * size, generator.randrange(70)])
        x = factor()
        return generator.choice(
            [Term(scale, (pick(),))] * 5
            + [
                Term(scale),
                Term(scale, (x, factor())),
                Term(scale, (x, x)),
                Term(scale, (builder.bits(x, 0, 1),)),
                Term(scale, (builder.sign(pick()),)),
            ]
        )

    for _ in range(generator.randint(1, 8)):
        source, condition = pick(), builder.sign(builder.subtract(pick(), pick()))
        count = generator.choice([None, generator.randint(1, 8 * longest)])
        total = builder.sum([random_term() for _ in range(generator.randint(1, 5))], wrap=count)
        values.append(
            generator.choice(
                [
                    total,
                    total,
                    total,
                    builder.mask(condition, source),
                    builder.absolute(source)[0],
                    builder.bits(source, generator.randint(-20, source.bits + 9), count),
                    builder.flip(condition, source, count),
                ]
            )
        )
    builder.output(builder.bits(values[-1], 0, 8 * size), Place(0), size)
    builder.output(builder.bits(pick(), 0, 16 * size), Place(0, size), 2 * size)
    return builder.finish()


def check_random_program(seed):
    generator = random.Random(seed)
    program = random_program(generator, generator.choice([3, 8, 20, 40]))
    reserve = [f"r{number}" for number in generator.sample(range(2, 18), seed % 3 * 8)]
    check_program(program, 3, reserve=reserve, same=generator.choice([None, {0: 1}, {0: 2}]))


@pytest.mark.parametrize("seed", range(40))
def test_random_programs(seed):
    check_random_program(seed)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(40, 600))
def test_more_random_programs(seed):
    check_random_program(seed)


@pytest.mark.parametrize("seed", range(24))
def test_products_of_any_size(seed):
    generator = random.Random(seed)
    builder = Builder(8)
    widths = [generator.randint(8, 521 if seed % 8 == 0 else 200) for _ in range(2)]
    x, y = (
        builder.input(Place(1 + index), (bits + 7) // 8, (1 << bits) - 1)
        for index, bits in enumerate(widths)
    )
    y = x if seed % 3 == 0 else y
    terms = karatsuba(
        builder,
        x,
        y,
        generator.randint(0, 3),
        generator.choice(KARATSUBA_KINDS),
        order=generator.choice(ORDERS),
    )
    product = builder.sum(terms, within=(0, x.high * y.high))
    builder.output(product, Place(0), product.words(8))
    check_program(builder.finish(), 3, Plan(block=generator.choice([0, 0, 2, 5])))


@pytest.mark.parametrize("size", [1, 4, 8, 11, 70])
def test_an_exchange_reads_both_inputs_before_it_writes(size):
    builder = Builder(8)
    x, y = (builder.input(Place(0, offset), size, 256**size - 1) for offset in (0, size))
    builder.output(x, Place(0, size), size)
    builder.output(y, Place(0), size)
    check_program(builder.finish(), 1)


def test_a_product_costs_five_cycles_a_byte():
    builder = Builder(8)
    x, y = (builder.input(Place(parameter), 4, (1 << 32) - 1) for parameter in (1, 2))
    builder.output(builder.sum([term(x, y)]), Place(0), 8)
    compiled = check_program(builder.finish(), 3)
    arithmetic, memory, entry_and_saves = 5 * 16 - 8, 2 * 16, 50
    assert compiled.cycles <= arithmetic + memory + entry_and_saves
