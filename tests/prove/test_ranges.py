"""No search for a range claims less than the values that a short program can really take."""

import random
from itertools import product

import pytest

from codegen.check.prove.integer.algebra import Algebra, add
from codegen.check.prove.integer.bounds import Bounds, within
from codegen.check.prove.integer.window import stays_within
from codegen.check.prove.integer.words import Words, number

BITS = 3
INPUTS = list(product(range(1 << BITS), repeat=3))
"""The samples are all the inputs there are, so they give each range exactly."""


def program(seed):
    """Random steps on 3-bit words. Returns the algebra, and each word with its true values."""
    source, algebra = random.Random(seed), Algebra(len(INPUTS))
    words, size = Words(algebra, BITS), 1 << BITS
    made = [
        (words.whole(algebra.free((0, size - 1), list(values))), list(values))
        for values in zip(*INPUTS, strict=True)
    ]
    bits = [(number(0), [0] * len(INPUTS))]
    for _ in range(10):
        (a, first), (b, second) = source.choices(made, k=2)
        carry, third = source.choice(bits[-2:])
        rows = list(zip(first, second, third, strict=True))
        match source.choice("++--*?"):
            case "+":
                term, values = words.sum((1, a), (1, b), (1, carry)), [sum(each) for each in rows]
            case "-":
                term = words.sum((1, a), (-1, b), (1, carry), (size - 1, number(1)))
                values = [x - y + c + size - 1 for x, y, c in rows]
            case "*":
                term, values = words.product(a, b), [x * y for x, y, _ in rows]
            case _:
                term = words.bitwise("&", a, words.sum((size - 1, carry)))
                values = [x * c for x, _, c in rows]
        low, high = words.split(term, BITS)
        made.append((low, [each % size for each in values]))
        (bits if high.span[1] <= 1 else made).append((high, [each // size for each in values]))
    return algebra, made + bits


@pytest.mark.parametrize("seed", range(20))
def test_a_range_that_is_one_short_is_never_shown(seed):
    algebra, made = program(seed)
    for term, values in made:
        assert algebra.evaluate(term.poly) == values
    source = random.Random(seed)
    for _ in range(4):
        poly = add(
            *((source.choice((1, -1, 8, -8)), term.poly) for term, _ in source.sample(made, 3))
        )
        values = algebra.evaluate(poly)
        low, high = min(values), max(values)
        for short in ((low + 1, high), (low, high - 1)) if low < high else ():
            found = Bounds(algebra).find(poly, within(*short))
            assert found[0] <= low and high <= found[1]
            assert not stays_within(algebra, poly, short)


def test_the_solver_sees_that_a_folded_carry_makes_no_second_one():
    algebra = Algebra(2)
    words = Words(algebra, 8)
    a, b = (words.whole(algebra.free((0, 255), [0, 255])) for _ in range(2))
    low, carry = words.split(words.sum((1, a), (1, b)), 8)
    folded = words.sum((1, low), (1, carry)).poly
    assert algebra.box(folded) == (0, 256)
    assert stays_within(algebra, folded, (0, 255))
    assert not stays_within(algebra, folded, (0, 254))
