"""Division by division steps, against Python's own inverse."""

from random import Random

import pytest
from support.command import codegen
from support.sources import load_text

from codegen.front.oracle import run


def source(modulus):
    return (
        f"from divsteps import divide\nfield F = prime({modulus})\n"
        "export fn quotient(y: F, x: F) -> F { return divide(F, y, x) }\n"
    )


@pytest.mark.parametrize("p", [2**159 - 91, 2**255 - 19, 2**256 - 189, 2**61 - 1])
def test_quotients(p):
    function, random = load_text(source(p)).functions["quotient"], Random(p)
    # Powers of two give the matrices with the largest entries.
    edges = [0, 1, 2, p - 1, p - 2, p // 2, 2**15, 2**45, p - 2**45, 1 << p.bit_length() - 1]
    for x in edges + [random.randrange(p) for _ in range(20)]:
        y = random.randrange(p)
        assert run(function, [y, x])["result"] == y * pow(x, p - 2, p) % p


def test_compiled(tmp_path):
    (path := tmp_path / "quotient.cg").write_text(source(2**159 - 91))
    codegen("verify", path, "--cpu", "msp430f1611", "--count", 12)
