"""Short ways for a test to run assembly in a simulator."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from codegen.check.image import Image, build_image
from codegen.check.simulate.harness import Call, Outcome, Run, simulate
from codegen.target import find_target

CPUS = ("atmega1284p", "msp430f1611", "msp430fr5969", "cortex-m3", "cortex-m4")
CORES = ("atmega1284p", "msp430f1611", "cortex-m4")
"""One CPU of each backend."""


def image_of(cpu: str, assembly: str, folder: Path) -> Image:
    (folder / "unit.S").write_text(assembly)
    return build_image(find_target(cpu=cpu), [folder / "unit.S"], folder)


def run_assembly(cpu: str, assembly: str, runs: Sequence[Run]) -> list[list[Outcome]]:
    """The outcome of each call of each run, faults and all."""
    with tempfile.TemporaryDirectory() as folder:
        return simulate(image_of(cpu, assembly, Path(folder)), runs, seconds=120)


def call_each(
    cpu: str, assembly: str, call: Call, inputs: Sequence[dict[str, bytes]]
) -> list[Outcome]:
    """Makes one call on each set of buffers, and insists that it keeps to the ABI."""
    outcomes = [
        each[0]
        for each in run_assembly(cpu, assembly, [Run(buffers, [call]) for buffers in inputs])
    ]
    for buffers, outcome in zip(inputs, outcomes, strict=True):
        assert not outcome.faults, (outcome.faults, buffers)
    return outcomes
