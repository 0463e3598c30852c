"""Inversion by division steps, against Python's own inverse."""

from random import Random

import pytest
from support.command import codegen
from support.curve_weierstrass import P256
from support.sources import load_text

from codegen.front.config import Config
from codegen.front.oracle import run
from codegen.options import Options
from codegen.target import find_target


def source(modulus):
    return (
        f"from divsteps import invert\nfield F = prime({modulus})\n"
        "export fn inverted(x: F) -> F { return invert(F, x) }\n"
    )


PRIMES = [2**159 - 91, 2**255 - 19, 2**256 - 189, 2**61 - 1, 257, 2**521 - 1, P256.p, P256.n]


@pytest.mark.parametrize("cpu", ["atmega1284p", "msp430fr5969", "cortex-m3", "cortex-m4"])
@pytest.mark.parametrize("p", PRIMES, ids=int.bit_length)
def test_inverses(p, cpu):
    config = Config.of(find_target(cpu=cpu), Options())
    function, random = load_text(source(p), config=config).functions["inverted"], Random(p)
    # Powers of two give the matrices with the largest entries.
    edges = [0, 1, 2, p - 1, p - 2, p // 2, 2**15, 2**45, p - 2**45, 1 << p.bit_length() - 1]
    for x in edges + [random.randrange(p) for _ in range(6)]:
        assert run(function, [x % p])["result"] == pow(x, p - 2, p)


def test_compiled(tmp_path):
    (path := tmp_path / "quotient.cg").write_text(source(2**159 - 91))
    codegen("verify", path, "--cpu", "msp430f1611", "--count", 12)
