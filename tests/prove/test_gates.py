"""Symbolic integers, with every merge that the search makes, agree with Python's on all inputs."""

import operator
from itertools import product
from random import Random

import pytest

from codegen.check.prove.execute.expression import is_zero
from codegen.check.prove.words.checker.choices import Choices
from codegen.check.prove.words.checker.graph import Graph
from codegen.check.prove.words.checker.numbers import bits_of, unsigned
from codegen.check.prove.words.checker.rules import (
    Bound,
    Difference,
    by_cases,
    by_diagrams,
    by_solver,
)
from codegen.check.prove.words.search.sweep import Search

BITS, WIDTH = 3, 10
OPERATIONS = (
    *(operator.add, operator.sub, operator.mul, operator.and_, operator.or_, operator.xor),
    *(lambda a, b: a >> 2, lambda a, b: a * -3 + 5, lambda a, b: is_zero(a - b)),
)


def run(seed, values):
    random, values = Random(seed), list(values)
    for _ in range(12):
        result = random.choice(OPERATIONS)(random.choice(values), random.choice(values))
        values.append(result & 31 if random.random() < 0.7 else (result & 15) - 8)
    return values


@pytest.mark.parametrize("seed", range(20))
def test_a_random_program_keeps_its_values(seed):
    graph = Graph()
    Search(graph, is_masked=False)
    graph.sought = 1 << 30
    inputs = [[graph.fresh() for _ in range(BITS)] for _ in range(3)]
    results = [bits_of(x, WIDTH) for x in run(seed, [unsigned(graph, bits) for bits in inputs])]
    cases = list(product(range(1 << BITS), repeat=3))
    lanes = {0: 0}
    for which, bits in enumerate(inputs):
        for at, bit in enumerate(bits):
            column = sum(((case[which] >> at) & 1) << k for k, case in enumerate(cases))
            lanes[bit >> 1] = column ^ -(bit & 1)
    graph.run(graph.cone(bit >> 1 for bits in results for bit in bits)[0], lanes)
    for k, case in enumerate(cases):
        found = [
            sum((((lanes[bit >> 1] >> k) ^ bit) & 1) << at for at, bit in enumerate(bits))
            for bits in results
        ]
        assert found == [value % (1 << WIDTH) for value in run(seed, case)]


def test_no_rule_joins_literals_that_differ_on_one_input():
    graph = Graph()
    word = unsigned(graph, [graph.variable(0) for _ in range(12)])
    (rare,) = bits_of(is_zero(word ^ 0x5A5), 1)
    difference = Difference(graph, [(rare, 0)])
    while difference.substitute(max(difference.terms)):
        pass
    assert not difference.conclude() and not by_cases(graph, rare, 0, ())
    assert by_diagrams(graph, [(rare, 0)], (), 1000) is False
    assert by_solver(graph, rare, 0, (), 1000) == {1 + at for at in range(12) if (0x5A5 >> at) & 1}
    assert not graph.equal


def searched(*widths):
    graph = Graph()
    search = Search(graph, is_masked=False)
    return search, [unsigned(graph, [graph.fresh() for _ in range(n)]) for n in widths]


@pytest.mark.parametrize(("step", "is_equal"), [(2, True), (2 + (1 << 127), False), (3, False)])
def test_diagrams_settle_a_long_counter(step, is_equal):
    graph = Graph()
    x = unsigned(graph, [graph.variable(0) for _ in range(128)])
    twice = ((x + 1) & ((1 << 128) - 1)) + 1
    pairs = list(zip(bits_of(twice, 128), bits_of(x + step, 128), strict=True))
    assert by_diagrams(graph, pairs, (), 20_000) is is_equal


@pytest.mark.parametrize(("most", "vanishes"), [(1, True), (2, False)])
def test_a_bound_shows_only_a_carry_that_cannot_be(most, vanishes):
    graph = Graph()
    a, b, c = (unsigned(graph, [graph.variable(0) for _ in range(n)]) for n in (8, 8, 1))
    first = (a + b) >> 0
    graph.highs.clear()
    carry = bits_of(first + c * most, 10)[9]
    bound = Bound(graph, carry >> 1)
    for fact in (graph.sums[carry >> 1], graph.sums[first.digits[0] >> 1]):
        assert not bound.conclude()
        bound.use(fact, bound.UNIT >> 9)
    assert bound.conclude() is vanishes and (graph.latest(carry) == 0) is vanishes


@pytest.mark.parametrize("seed", range(4))
def test_limbs_of_a_product_give_way_to_its_digits_unless_one_input_differs(seed):
    search, (a, b, c) = searched(32, 32, 64)
    graph, mask, lost = search.graph, (1 << 16) - 1, seed % 2
    whole = bits_of(((a * b) & ((1 << 64) - 1)) + c, 64)
    graph.sought = len(graph.gates)
    limbs = [(c >> at) & mask for at in range(0, 64, 16)]
    for i, j in Random(seed).sample(list(product(range(2), repeat=2)), 4):
        carry = ((a >> 16 * i) & mask) * ((b >> 16 * j) & mask)
        for at in range(i + j, 4):
            total = limbs[at] + carry
            limbs[at], carry = total & mask, total >> 16
    limbs[3] = limbs[3] ^ (is_zero((c & 0xFFFFFFFFFF) ^ 0x123456789A) if lost else 0)
    found = [bit for limb in limbs for bit in bits_of(limb, 16)]
    assert (list(map(graph.latest, found)) == list(map(graph.latest, whole))) is not bool(lost)


@pytest.mark.parametrize("seed", range(20))
def test_each_case_of_a_random_circuit_is_the_literal_that_is_claimed(seed):
    graph, random = Graph(), Random(seed)
    literals = [graph.variable(0) for _ in range(5)]
    controls = (literals[0] >> 1, literals[1] >> 1)
    for _ in range(25):
        a, b, c = (random.choice(literals) ^ random.getrandbits(1) for _ in range(3))
        made = [graph.xor(a, b), graph.both(random.choice(literals[:2]), b), graph.choose(a, b, c)]
        literals.append(random.choice([*made, graph.choose(random.choice(literals[:2]), b, c)]))
    lanes = {0: 0} | {1 + at: sum(1 << k for k in range(32) if (k >> at) & 1) for at in range(5)}
    graph.run([node for node, gate in enumerate(graph.gates) if gate], lanes)
    for literal in literals:
        for case, claimed in enumerate(Choices(graph).cases((literal,), controls)):
            for lane in range(case, 32, 4) if claimed else ():
                ours, theirs = (((lanes[k >> 1] >> lane) ^ k) & 1 for k in (literal, claimed[0]))
                assert ours == theirs
