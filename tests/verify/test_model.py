"""codegen's own simulator, against the outside ones and against the compiler's cycle counts."""

from random import Random

import pytest
from support.command import codegen
from support.firmware import MIXED, mixed
from support.simulation import CPUS

from codegen.cases.stream import Cases
from codegen.check.simulate.compare import as_run
from codegen.check.simulate.harness import simulate
from codegen.check.subject import prepare
from codegen.front.signature import signature_of
from codegen.options import Options
from codegen.target import find_target

LARGE = "msp430fr5969-large"


@pytest.mark.parametrize("cpu", [*CPUS, "atmega2560"])
def test_it_agrees_with_the_outside_simulator_and_the_banner(cpu, tmp_path):
    target = find_target(cpu=cpu)
    subject = prepare([MIXED], [], target, Options(), tmp_path)
    for op in subject.ops:
        runs = [
            as_run(op.name, signature_of(op), case, target, Random(0))
            for case in Cases(op, target, 1).take(4)
        ]
        own, outside = (simulate(subject.image, runs, modelled=each) for each in (True, False))
        for [ours], [theirs] in zip(own, outside, strict=True):
            assert (ours.faults, ours.buffers, ours.result) == ((), theirs.buffers, theirs.result)
            assert theirs.cycles in (None, ours.cycles)
            assert subject.promises[op.name].cycles in (None, ours.cycles)


def test_the_large_model_runs_beyond_64_kb_and_keeps_all_twenty_bits(tmp_path):
    unit = mixed(tmp_path, LARGE)
    check = ("verify", MIXED, "--cpu", LARGE, "--op", "product", "--count", 4, "--asm", unit)
    assert "under codegen's own simulator" in codegen(*check).out
    text = unit.read_text()
    unit.write_text(text.replace("pushm.a", "pushm").replace("popm.a", "popm"))
    assert "did not preserve a register's upper bits" in codegen(*check, status=1).out
    unit.write_text(text.replace("reta", "ret"))
    assert "no instruction starts at" in codegen(*check, status=1).out
