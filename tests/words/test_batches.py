"""Reads of tables that are made together, under the default policy."""

from random import Random

import pytest
from support.boxes import affine_table, inverse_table
from support.words import check_source, unit_of

CPUS = ("atmega1284p", "msp430f1611", "cortex-m3")


def table(name: str, width: int, entries) -> str:
    return f"const {name}: [u{width}; {len(entries)}] = {list(entries)}\n"


def mapping(count: int, entries) -> str:
    return table("S", 8, entries) + (
        f"export fn f(x: inout [u8; {count}]) {{\n"
        f"    const for i in 0..{count} {{ x[i] = lookup(S, x[i]) }}\n}}\n"
    )


@pytest.mark.parametrize("cpu", CPUS)
def test_batches_of_every_shape(cpu):
    rng = Random(3)
    source = table("I", 8, inverse_table(rng)) + table("N", 8, rng.sample(range(16), 16))
    source += table("L", 16, affine_table(rng, 8, 16)) + table("H", 16, affine_table(rng, 8, 16))
    source += table("W", 32, [rng.getrandbits(32) for _ in range(11)])
    source += "".join(table(f"B{n}", 8, rng.sample(range(16), 16)) for n in range(5))
    boxes = " | ".join(f"u32(lookup(B{n}, x >> {4 * n} & 15)) << {20 - 4 * n}" for n in range(5))
    source += f"""
        export fn bytes(x: inout [u8; 19]) {{
            const for i in 0..19 {{ x[i] = lookup(I, x[i] + 1) }}
            const for i in 0..3 {{ x[i + 1] ^= lookup(I, x[i]) }}
        }}
        export fn nibbles(x: inout [u16; 3]) {{
            const for i in 0..11 {{ x[i % 3] += u16(lookup(N, x[i / 4] >> i % 4 * 4 & 15)) }}
        }}
        export fn linear(x: inout [u16; 7]) {{
            const for i in 0..7 {{ x[i] = lookup(L, u8(x[i])) ^ lookup(H, u8(x[i] >> 8)) }}
        }}
        export fn wide(r: out [u32; 6], x: [u8; 6]) {{
            const for i in 0..6 {{ r[i] = lookup(W, (x[i] & 7) + (x[i] >> 7)) }}
        }}
        export fn different(x: u32) -> u32 {{ return {boxes} }}
    """
    check_source(source, cpu)


@pytest.mark.parametrize("cpu", CPUS)
def test_reads_together_cost_less_than_half_as_much(cpu):
    entries = inverse_table(Random(3))
    one, many = (unit_of(cpu, (), mapping(n, entries)).costs["f"].cycles for n in (1, 16))
    assert many < 8 * one < 8 * 600
