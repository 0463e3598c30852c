"""Seeded random masked functions are right in the simulators, and proved in the models."""

from random import Random

import pytest
from support.command import codegen
from support.simulation import CORES


def random_source(seed):
    rng = Random(seed)
    word = rng.choice(("u8", "u16", "u32", "u32", "u64"))
    bits = int(word[1:])

    def expression(depth):
        if not depth:
            return rng.choice(("s[0]", "s[1]", "s[2]", "k[i]", "x"))
        a, b = expression(depth - 1), expression(rng.randrange(depth))
        amount = rng.randrange(1, bits)
        return rng.choice(
            (
                f"({a} & {b})",
                f"({a} | {b})",
                f"({a} ^ {b})",
                f"({a} ^ ~{b})",
                f"({a} {rng.choice('+-') if bits < 64 else '^'} {b})",
                f"(rotl({a}, {amount}) ^ {b})",
                f"({a} >> {amount})",
                f"({a} << {amount} ^ p)",
                f"({a} & {rng.getrandbits(bits)})",
            )
        )

    body = "\n".join(f"s[{k}] ^= {expression(2)}" for k in rng.sample(range(3), 2))
    return (
        f"type W = {word}\nexport masked fn f(s: inout [W; 3], k: [W; 4], x: W, p: public W) {{\n"
        f"for i in 0..4 {{\n{body}\n}}\n}}\n"
    )


def check(tmp_path, cpu, seed):
    source = tmp_path / "k.cg"
    source.write_text(random_source(seed))
    codegen("verify", source, "--cpu", cpu, "--count", 12)
    codegen("leak", source, "--cpu", cpu, "--traces", 8000, "--prove")


@pytest.mark.parametrize(("seed", "cpu"), list(enumerate(CORES)))
def test_random_functions(tmp_path, cpu, seed):
    check(tmp_path, cpu, seed)


@pytest.mark.long
@pytest.mark.parametrize("cpu", CORES)
@pytest.mark.parametrize("seed", range(3, 13))
def test_more_random_functions(tmp_path, cpu, seed):
    check(tmp_path, cpu, seed)
