"""`codegen search`, against the published minima and an independent run of what it finds."""

import json
from collections import Counter
from itertools import product

import pytest
from support.command import codegen

from codegen.target import find_target
from codegen.tools.gadget_search.gates import BASIC, instruction_set
from codegen.tools.gadget_search.search import cheapest
from codegen.tools.gadget_search.wires import SHARES, read_function

# By name, apart from the truth tables that the search works out.
MEANINGS = {
    ("and",): lambda a, b: a & b,
    ("or", "orr", "bis"): lambda a, b: a | b,
    ("xor", "eor"): lambda a, b: a ^ b,
    ("not", "com", "inv", "mvn"): lambda a, b: 1 - a,
    ("bic",): lambda a, b: a & 1 - b,
    ("orn",): lambda a, b: a | 1 - b,
}
MEANING = {name: meaning for names, meaning in MEANINGS.items() for name in names}
LONG = pytest.mark.long


def instructions(isa):
    return BASIC if isa == "basic" else instruction_set(find_target(isa))


def check(circuit, two_operand, expected):
    """Runs the steps on every input. A register that is overwritten cannot be read again."""
    seen = {secrets: Counter() for secrets in product((0, 1), repeat=2)}
    for shares in product((0, 1), repeat=4):
        registers = dict(zip(SHARES, shares, strict=True))
        secrets = shares[0] ^ shares[1], shares[2] ^ shares[3]
        for n, step in enumerate(circuit.steps):
            bit = MEANING[step.gate.name](registers[step.a], registers[step.b])
            if two_operand and not step.moved:
                del registers[step.a]
            registers[step.wire] = bit
            seen[secrets][n] += bit
        first, second = (registers[each] for each in circuit.outputs)
        assert first ^ second == expected(*secrets)
        seen[secrets]["mask"] += first
    assert all(each == seen[0, 0] and each["mask"] == 2 for each in seen.values())


@pytest.mark.parametrize(
    ("isa", "function", "gates", "moves"),
    [
        ("basic", "and", 7, 0),
        ("basic", "or", 6, 0),
        ("basic", "xor", 2, 0),
        ("armv7m", "and", 6, 0),
        ("avr", "or", 6, 1),
        ("msp430", "and", 6, 1),
        pytest.param("armv7m", "or", 6, 0, marks=LONG),
        pytest.param("avr", "and", 7, 1, marks=LONG),
        pytest.param("msp430", "or", 6, 1, marks=LONG),
    ],
)
def test_the_minima(isa, function, gates, moves):
    circuit = cheapest(read_function(function)[1], instructions(isa))
    assert (len(circuit.steps), circuit.moves) == (gates, moves)
    check(circuit, instructions(isa).two_operand, MEANING[function])


@LONG
@pytest.mark.parametrize("isa", ["basic", "armv7m", "avr", "msp430"])
@pytest.mark.parametrize("table", range(1, 15))
def test_every_function(isa, table):
    terms = [f"{'~' * (1 - row % 2)}x & {'~' * (1 - row // 2)}y" for row in range(4)]
    text = " | ".join(term for row, term in enumerate(terms) if table >> row & 1)
    check(
        cheapest(read_function(text)[1], instructions(isa)),
        instructions(isa).two_operand,
        lambda x, y: table >> x + 2 * y & 1,
    )


def test_the_gates_come_from_the_instruction_records():
    found = {
        isa: ({gate.name for gate in instructions(isa).gates}, instructions(isa).two_operand)
        for isa in ("avr", "msp430", "armv7m")
    }
    assert found == {
        "avr": ({"and", "or", "eor", "com"}, True),
        "msp430": ({"and", "bis", "xor", "bic", "inv"}, True),
        "armv7m": ({"and", "orr", "eor", "bic", "orn", "mvn"}, False),
    }


@pytest.mark.parametrize(
    ("isa", "function"), [("msp430", "x & ~y"), ("armv7m", "xnor"), ("avr", "~x"), ("avr", "y")]
)
def test_the_gadget_builds_and_verifies(isa, function, tmp_path):
    source = tmp_path / "gadget.cg"
    found = json.loads(
        codegen(
            "search", function, "--isa", isa, "--name", "mine", "--bits", 16, "-o", source, "--json"
        ).out
    )
    assert source.read_text() == found["gadget"] and found["gadget"].count("let ") == found["gates"]
    assert "mine: passed" in codegen("verify", source, "--isa", isa, "--count", 16).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["x + y"], "with & | ^ ~"),
        (["x & z"], "cannot read"),
        ([""], "cannot read"),
        (["x ^ x"], "is a constant"),
        (["(" * 5000], "longer than"),
        (["and", "--isa", "arm"], "armv7m"),
        (["and", "--name", "a b"], "cannot be called"),
    ],
)
def test_bad_usage(arguments, message):
    assert message in codegen("search", *arguments, status=2).err
