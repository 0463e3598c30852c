"""Cycles of one encryption with lookups, by the compiler's count, against FELICS's fastest.

Its figures are from its August 2019 archive, but for AES on AVR, which was measured. A * marks
hand-tuned assembly on AVR or MSP430, which may lead by up to 5%.
"""

from statistics import geometric_mean

import pytest
from support.words import unit_of

CPUS = ("atmega1284p", "msp430f1611", "cortex-m3")
FELICS = {
    "aes128": "2632* 2727 1775",
    "chaskey": "999* 723* 136",
    "fantomas": "5593 3511 3343",
    "hight": "2770* 3560* 2500",
    "lblock": "4772 7507 3671",
    "lea128": "2677* 2067* 423",
    "led80": "66950 74068 16565",
    "piccolo80": "12630 10625 10023",
    "present80": "7447* 6014* 8281",
    "pride": "3111 7641 3382",
    "prince": "7044 10463 5502",
    "rc5_20": "4386 7767 440",
    "rectangle128": "1823* 1397* 714",
    "roadrunner128": "3859 6571 3715",
    "robin": "7480 4800 4538",
    "simon64_128": "1793* 1273* 469",
    "sparx64_128": "1510* 835* 929",
    "speck64_128": "997* 717* 184",
    "twine80": "8293 11870 6654",
}


def ratio(name: str, cpu: str) -> float:
    op, figure = f"{name}_encrypt", FELICS[name].split()[CPUS.index(cpu)]
    found = unit_of(cpu, [op], allow="lookups").costs[op].cycles / int(figure.rstrip("*"))
    assert found <= (1.05 if figure.endswith("*") else 1), (name, cpu)
    return found


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("name", ["speck64_128", "simon64_128", "lea128"])
def test_the_closest_races(name, cpu):
    assert ratio(name, cpu) <= 1.05


@pytest.mark.long
@pytest.mark.parametrize("cpu", CPUS)
def test_the_geometric_mean(cpu):
    assert geometric_mean(ratio(name, cpu) for name in FELICS) <= 0.8
