"""No mutant that changes behaviour is proved."""

import pytest

from scripts.mutants import (
    AREAS,
    EDIT_SURVEYS,
    HARMLESS,
    KINDS,
    MISSED,
    PLANTED_CPUS,
    SURVEYS,
    UNHARMED,
    edit_survey,
    planted_survey,
    survey,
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
        *(pytest.param(*each, marks=pytest.mark.long) for _, *each in EDIT_SURVEYS),
    ],
)
def test_edited_code_is_caught(cpu, op, opt, count):
    tally = edit_survey(cpu, op, opt, count)
    assert tally[UNHARMED, "proved"] and not any(tally[kind, MISSED] for kind in KINDS), tally
    assert sum(tally[kind, "wrong"] + tally[kind, "not proved"] for kind in KINDS) > count, tally


@pytest.mark.parametrize(
    "cpu", [pytest.param(cpu, marks=[pytest.mark.long] * ("m4" not in cpu)) for cpu in PLANTED_CPUS]
)
@pytest.mark.parametrize("area", AREAS)
def test_planted_faults_are_caught(area, cpu):
    tally = planted_survey(area, cpu)
    assert not any(tally[kind, MISSED] for kind in KINDS), tally
    assert tally[UNHARMED, "wrong"] == tally[UNHARMED, "not proved"] == 0, tally
    assert sum(tally[kind, "wrong"] + tally[kind, "not proved"] for kind in KINDS) >= 3, tally
