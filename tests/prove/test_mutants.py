"""No mutant that changes behaviour is proved."""

import pytest

from scripts.mutants import HARMLESS, KINDS, MISSED, SURVEYS, survey


@pytest.mark.parametrize(
    ("cpu", "op", "count"),
    [
        ("cortex-m4", "fp2mul", 4),
        ("msp430f1611", "fpadd", 2),
        ("atmega1284p", "fpadd", 2),
        *(pytest.param(*each, marks=pytest.mark.long) for each in SURVEYS[:3]),
    ],
)
def test_mutants_are_caught(cpu, op, count):
    tally = survey(cpu, op, count)
    assert not any(tally[kind, MISSED] for kind in KINDS)
    assert all(tally[kind, "wrong"] for kind in KINDS), tally
    assert not any(tally[kind, HARMLESS] for kind in KINDS[3:]), tally
