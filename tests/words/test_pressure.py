"""Random blocks with more live words than registers, over locals that are also indexed."""

from random import Random

import pytest
from support.words import check_source

CPUS = ("atmega1284p", "msp430f1611", "cortex-m4")


def program(rng: Random) -> str:
    width, count = rng.choice([(8, 48), (16, 28), (32, 20), (32, 28), (64, 10)])

    def place(indexed: float) -> str:
        name = rng.choice("xxxyk")
        moving = rng.random() < indexed
        return (
            f"{name}[r + {rng.randrange(count - 3)}]"
            if moving
            else f"{name}[{rng.randrange(count)}]"
        )

    def statement(indexed: float) -> str:
        target, first, second = (place(indexed) for _ in range(3))
        term = rng.choice(
            [f"rotl({first}, {rng.randrange(width)})", f"~{first}", f"({first} >> 3)", first]
        )
        if rng.random() < 0.2:
            term = f"({term} * {place(0)})"
        value = f"{term} {rng.choice('+-^&|')} {second}"
        return f"        {target.replace('k', 'x')} {rng.choice(['', '^', '+'])}= {value}\n"

    indexed = rng.choice([0, 0.02, 0.1])
    body = "".join(statement(indexed) for _ in range(60))
    array = f"[u{width}; {count}]"
    return (
        f"export fn f(y: inout {array}, k: {array}) {{\n    var x = k\n"
        f"    for r in 0..3 {{\n{body}    }}\n    y ^= x\n}}\nschedule f {{ unroll r = none }}\n"
    )


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(n, marks=pytest.mark.long) for n in range(3, 120))]
)
def test_reordering_and_spilling_keep_the_result(seed):
    check_source(program(Random(seed)), CPUS[seed % 3], ("speed", "speed", "size")[seed // 3 % 3])
