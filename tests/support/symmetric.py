"""Builds of the symmetric library, and calls of its ops on byte strings."""

import tempfile
from itertools import pairwise, product
from pathlib import Path
from random import Random

import pytest
from support.words import unit_of

from codegen.check.image import build_image
from codegen.check.simulate.harness import Call, Outcome, Pointer, Run, simulate

CPUS = ("atmega1284p", "msp430f1611", "cortex-m4", "cortex-m3", "c")
CONTEXT = 1024


def builds(names, allows=("",), first=0):
    """Every build of each name. The short run has one, and the names go round the builds."""
    variants = list(product(allows, ("speed", "size"), CPUS))
    return pytest.mark.parametrize(
        ("name", "cpu", "opt", "allow"),
        [
            pytest.param(
                name,
                cpu,
                opt,
                allow,
                marks=() if j == (first + 7 * i) % len(variants) else pytest.mark.long,
            )
            for i, name in enumerate(names)
            for j, (allow, opt, cpu) in enumerate(variants)
        ],
    )


def session(calls: list[Call], **buffers: bytes) -> Run:
    """`ctx` is a context of junk, unless it is given. All else is a byte string, put anywhere."""
    alignments = dict.fromkeys(buffers, 1) | {"ctx": 256}
    return Run({"ctx": b"\xa5" * CONTEXT} | buffers, calls, alignments)


def execute(runs: list[Run], cpu: str, opt="speed", allow="", source="") -> list[list[Outcome]]:
    """Builds the ops that the runs call, and insists that every call keeps to the ABI."""
    ops = sorted({call.function for run in runs for call in run.calls})
    unit = unit_of(cpu, ops, source, opt, allow)
    with tempfile.TemporaryDirectory() as folder:
        (code,) = (Path(folder, name) for name in unit.files if not name.endswith(".h"))
        for name, text in unit.files.items():
            Path(folder, name).write_text(text)
        results = simulate(build_image(unit.target, [code], Path(folder)), runs, seconds=120)
    assert not [outcome.faults for outcomes in results for outcome in outcomes if outcome.faults]
    return results


def lengths_around(block: int, *edges: int) -> list[int]:
    return sorted({0, 1, *(edge + d for edge in (block, 2 * block, *edges) for d in (-1, 0, 1))})


def pieces(rng: Random, buffer: str, length: int) -> list[list]:
    """The arguments for a random split of a buffer. One piece is empty, and one has one byte."""
    cuts = [rng.randint(0, length) for _ in range(3)]
    cuts = sorted([0, *cuts, cuts[0], min(cuts[1] + 1, length), length])
    return [[Pointer(buffer, start), end - start] for start, end in pairwise(cuts)]
