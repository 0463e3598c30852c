"""Seeded random programs, compared with the oracle: in the flow layer, and on each core."""

import pytest
from support.compiled import verify_text
from support.flow_machine import lower_text
from support.random_programs import random_program
from support.simulation import CORES, CPUS

from codegen.options import Options


def case(seed):
    options = Options(("speed", "size")[seed % 2], frozenset(["lookups"] * (seed // 2 % 2)))
    return random_program(seed, fields=seed % 3 == 0), options


def seeds(quick, long):
    return [*range(quick), *(pytest.param(n, marks=pytest.mark.long) for n in range(quick, long))]


@pytest.mark.parametrize("seed", seeds(40, 600))
def test_in_the_flow_layer(seed):
    source, options = case(1000 + seed)
    lower_text(source, CORES[seed // 4 % 3], options, ["f"])


@pytest.mark.parametrize("cpu", [*CPUS, "c"])
@pytest.mark.parametrize("seed", seeds(6, 60))
def test_on_each_core(cpu, seed):
    source, options = case(100 * [*CPUS, "c"].index(cpu) + seed)
    verify_text(source, cpu, options, ["f"])
