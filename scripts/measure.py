"""The cycles, flash and stack of one op, from a run whose answer is checked by the oracle."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from random import Random

from codegen.cases.case import Case
from codegen.cases.producers import can_refuse, find_producers
from codegen.cases.stream import Cases
from codegen.check.image import Image, build_image
from codegen.check.simulate.compare import as_run, wrong_values
from codegen.check.simulate.harness import Outcome, simulate
from codegen.errors import CheckFailed
from codegen.front.nodes import Program
from codegen.front.signature import Parameter, signature_of
from codegen.front.types import Slice
from codegen.options import Options
from codegen.pipeline import CompiledUnit, compile_unit
from codegen.target import Target, find_target

BLOCKS = 16
"""An op on whole blocks is run on this many, and its cycles are those of one."""
MESSAGE_BYTES = 32


@dataclass(frozen=True)
class Figures:
    cycles: int
    flash: int
    stack: int


def _given(op: str, parameter: Parameter) -> bytes | None:
    """Slices have one length, since it decides how long an op runs."""
    if not isinstance(parameter.type, Slice):
        return None
    return Random(0).randbytes(16 * BLOCKS if op == "ghash_update" else MESSAGE_BYTES)


def _case(program: Program, layout: Target, options: Options) -> Case:
    """Keys and signatures come from the ops that make them, since random bytes would be refused."""
    [function] = program.exports
    producers = find_producers(program, function, layout, options) if can_refuse(function) else ()
    cases = Cases(function, layout, 1, producers)
    case = cases.answered(Case("produced", cases.produced(partial(_given, function.name))))
    if can_refuse(function) and not case.succeeds:
        raise CheckFailed(f"{function.name} refuses the input that it is to be timed on")
    return case


def _checked_run(image: Image, unit: CompiledUnit, modelled: bool) -> Outcome:
    [function], layout = unit.program.exports, unit.target
    signature, case = signature_of(function), _case(unit.program, layout, unit.options)
    call = as_run(function.name, signature, case, layout, Random(0))
    [[outcome]] = simulate(image, [call], modelled=modelled, seconds=900)
    problems = [*outcome.faults, *wrong_values(signature, case, outcome, layout)]
    if problems:
        raise CheckFailed(f"{function.name} is wrong on the {image.target.cpu}", hint=problems[0])
    if function.name == "ghash_update" and outcome.cycles:
        return replace(outcome, cycles=round(outcome.cycles / BLOCKS))
    return outcome


def _write(files: Mapping[str, str], folder: Path) -> list[Path]:
    for name, text in files.items():
        (folder / name).write_text(text)
    return [folder / name for name in files if not name.endswith(".h")]


def measure_assembly(op: str, target: Target, options: Options, sources: list[Path]) -> Figures:
    """simavr's cycles on AVR. Elsewhere, the table's over the one path, or over this run's."""
    unit = compile_unit(sources, [op], target, options)
    if unit.options.opt != options.opt:
        raise CheckFailed(f"{op} fits the {target.cpu} only under --opt {unit.options.opt}")
    cost = unit.costs[op]
    with tempfile.TemporaryDirectory() as folder:
        image = build_image(target, _write(unit.files, Path(folder)), Path(folder))
        outcome = _checked_run(image, unit, modelled=False)
        if outcome.cycles is None and not cost.exact:
            outcome = _checked_run(image, unit, modelled=True)
    return Figures(outcome.cycles or cost.cycles, unit.flash, cost.stack)


def measure_c(op: str, target: Target, options: Options, sources: list[Path]) -> Figures:
    """The op's portable C, through the core's own compiler at -O2."""
    host = find_target("c")
    unit = compile_unit(sources, [op], host, options)
    with tempfile.TemporaryDirectory() as folder:
        image = build_image(target, _write(unit.files, Path(folder)), Path(folder), ["-O2"])
        outcome = _checked_run(image, unit, target.backend_name != "avr")
    assert outcome.cycles
    return Figures(
        outcome.cycles, sum(len(segment.data) for segment in image.segments), outcome.stack
    )
