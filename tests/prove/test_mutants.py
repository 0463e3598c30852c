"""No mutant that changes behaviour is proved."""

import pytest

from scripts.mutants import (
    HARMLESS,
    KINDS,
    MISSED,
    SURVEYS,
    WORD_SURVEYS,
    planted_survey,
    survey,
    word_survey,
)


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
    assert all(tally[kind, "wrong"] for kind in KINDS[:7]), tally
    assert not any(tally[kind, HARMLESS] for kind in KINDS[3:]), tally


@pytest.mark.parametrize(
    ("cpu", "op", "opt", "count"),
    [
        ("cortex-m4", "speck64_128_encrypt", "speed", 2),
        *(pytest.param(*each, marks=pytest.mark.long) for each in WORD_SURVEYS),
    ],
)
def test_mutants_of_word_code_are_caught(cpu, op, opt, count):
    tally = word_survey(cpu, op, opt, count)
    assert not any(tally[kind, MISSED] for kind in KINDS)
    assert sum(tally[kind, "wrong"] + tally[kind, "not proved"] for kind in KINDS) > count, tally


def test_planted_faults_are_caught():
    tally = planted_survey("cortex-m4")
    assert not any(tally[kind, MISSED] for kind in KINDS)
    assert tally[KINDS[6], "wrong"] == 1 and tally[KINDS[8], "wrong"] == 2, tally
    assert tally[KINDS[9], "wrong"] == 2, tally
