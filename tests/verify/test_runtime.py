"""The helpers that C needs on the MSP430, against Python's integers."""

import random

from support.firmware import source

from codegen.check.image import build_image
from codegen.check.simulate.harness import Call, Run, simulate
from codegen.target import find_target


def signed(number, bits):
    return number - (number >> bits - 1 << bits)


OPERATIONS = {
    "x * y": lambda x, y, bits: x * y,
    "x << (y & BITS - 1)": lambda x, y, bits: x << y % bits,
    "x >> (y & BITS - 1)": lambda x, y, bits: x >> y % bits,
    "(S)x >> (y & BITS - 1)": lambda x, y, bits: signed(x, bits) >> y % bits,
    "(uint16_t)x / (uint16_t)(y | 1)": lambda x, y, bits: x % 2**16 // (y % 2**16 | 1),
    "(uint16_t)x % (uint16_t)(y | 1)": lambda x, y, bits: x % 2**16 % (y % 2**16 | 1),
}


def test_products_shifts_and_quotients(tmp_path):
    lines, runs, expected = ["#include <stdint.h>"], [], []
    numbers = random.Random(1)
    for bits in 16, 32, 64:
        for index, (text, compute) in enumerate(OPERATIONS.items()):
            name, text = f"f{bits}_{index}", text.replace("BITS", str(bits))
            lines.append(
                f"void {name}(uint{bits}_t *v) {{ uint{bits}_t x = v[0], y = v[1]; "
                f"v[0] = {text.replace('(S)', f'(int{bits}_t)')}; }}"
            )
            for _ in range(12):
                x, y = (
                    numbers.choice([numbers.getrandbits(bits)] * 3 + [2**bits - 1, 0])
                    for _ in range(2)
                )
                runs.append(
                    Run({"v": (x | y << bits).to_bytes(bits // 4, "little")}, [Call(name, ["v"])])
                )
                expected.append(((), compute(x, y, bits) % 2**bits | y << bits))
    image = build_image(
        find_target(cpu="msp430f1611"),
        [source(tmp_path, "\n".join(lines), "f.c")],
        tmp_path,
        ["-O2", "-w"],
    )
    assert [
        (outcome.faults, int.from_bytes(outcome.buffers["v"], "little"))
        for [outcome] in simulate(image, runs)
    ] == expected
