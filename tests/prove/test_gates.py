"""Symbolic integers, with every merge that the search makes, agree with Python's on all inputs."""

import operator
from itertools import product
from random import Random

import pytest

from codegen.check.prove.execute.expression import is_zero
from codegen.check.prove.words.checker import Difference, by_cases, by_solver
from codegen.check.prove.words.graph import Graph
from codegen.check.prove.words.lanes import Lanes
from codegen.check.prove.words.numbers import bits_of, unsigned
from codegen.check.prove.words.search import Search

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
    search, graph.sought = Search(graph, Lanes(False)), 1 << 30
    inputs = [[search.variable() for _ in range(BITS)] for _ in range(3)]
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
    assert by_solver(graph, rare, 0, (), 1000) == {1 + at for at in range(12) if (0x5A5 >> at) & 1}
    assert not graph.equal
