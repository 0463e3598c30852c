from random import Random

import pytest
from support.boxes import affine_table, inverse_table

from codegen.front.circuits import ONE, ZERO, Circuit, find_circuit


def evaluate(circuit: Circuit, inputs: int, x: int) -> int:
    wires = [x >> bit & 1 for bit in range(inputs)]
    for op, a, b in circuit.gates:
        left, right = wires[a], wires[b]
        wires.append(
            {"and": left & right, "or": left | right, "xor": left ^ right, "not": 1 - left}[op]
        )
    values = dict(enumerate(wires)) | {ZERO: 0, ONE: 1}
    return sum(values[wire] << bit for bit, wire in enumerate(circuit.outputs))


@pytest.mark.parametrize("inputs", [1, 2, 3, 4, 5, 8])
def test_a_circuit_computes_its_table(inputs):
    rng, size = Random(inputs), 1 << inputs
    tables = [tuple(rng.sample(range(size), size)) for _ in range(8)]
    tables += [tuple(rng.randrange(size) for _ in range(size)) for _ in range(8)]
    tables += [
        tuple(range(size)),
        (size - 1,) * size,
        (0,) * size,
        tuple(~x % size for x in range(size)),
    ]
    for table in tables:
        circuit = find_circuit(table, inputs)
        assert tuple(evaluate(circuit, inputs, x) for x in range(size)) == table


def test_the_search_matches_a_designers_circuit():
    rectangle = (6, 5, 12, 10, 1, 14, 7, 9, 11, 0, 3, 13, 8, 15, 4, 2)
    assert len(find_circuit(rectangle, 4).gates) <= 13


@pytest.mark.parametrize("seed", range(2))
def test_any_affine_equivalent_of_an_inverse_gets_a_short_circuit(seed):
    table = inverse_table(Random(seed))
    circuit = find_circuit(tuple(table), 8)
    assert [evaluate(circuit, 8, x) for x in range(256)] == table
    assert len(circuit.gates) < 150
    table[3], table[77] = table[77], table[3]
    circuit = find_circuit(tuple(table), 8)
    assert [evaluate(circuit, 8, x) for x in range(256)] == table


def test_an_affine_table_shares_its_sums():
    table = affine_table(Random(1), 8, 8)
    circuit = find_circuit(tuple(table), 8)
    assert [evaluate(circuit, 8, x) for x in range(256)] == table
    assert sum(op == "xor" for op, _, _ in circuit.gates) <= 18
