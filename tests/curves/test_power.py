"""In the simulated model of the Cortex-M4, the countermeasures stop what breaks plain FourQ."""

import sys
from pathlib import Path

import pytest
from support.firmware import shell

ROOT = Path(__file__).parents[2]


def script(*arguments: object) -> str:
    return shell(sys.executable, "-m", "scripts.fourq_power", *arguments, cwd=ROOT)


@pytest.mark.long
def test_correlation_breaks_only_the_plain_code():
    lines = script("attack", 4).splitlines()
    assert "4 of the first 4 digits recovered" in lines[1]
    bare, *protected = (float(line.split("correlation ")[1].split()[0]) for line in lines[2:])
    assert bare > 0.8 and len(protected) == 3
    assert all(abs(correlation) < 0.01 for correlation in protected)


@pytest.mark.long
def test_the_main_loop_is_clean():
    printed = script("t-test", 2048)
    assert "clean on the cortex-m4" in printed and "it leaks, as it must" in printed
