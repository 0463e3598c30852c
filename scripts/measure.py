"""The cycles, flash and stack of one op, from a run whose answer is checked by the oracle."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from codegen.cases.case import Case
from codegen.cases.stream import Cases
from codegen.check.image import Image, build_image
from codegen.check.simulate.compare import as_run, wrong_values
from codegen.check.simulate.harness import Outcome, simulate
from codegen.errors import CheckFailed
from codegen.front.nodes import Function
from codegen.front.oracle import run
from codegen.front.signature import signature_of
from codegen.options import Options
from codegen.pipeline import compile_unit, load_program
from codegen.target import Target, find_target

BLOCKS = 16
"""An op on whole blocks is run on this many, and its cycles are those of one."""
_SECRET, _MESSAGE = bytes(range(1, 33)), b"m"


@dataclass(frozen=True)
class Figures:
    cycles: int
    flash: int
    stack: int


def _oracle(op: str, *inputs: bytes) -> bytes:
    [function] = load_program([], [op], find_target("armv7em"), Options()).exports
    [output] = run(function, inputs).values()
    assert isinstance(output, tuple)
    return bytes(output)  # type: ignore[arg-type]


def _signed() -> dict[str, bytes]:
    public = _oracle("schnorrq_public", _SECRET)
    return {
        "pk": public,
        "msg": _MESSAGE,
        "sig": _oracle("schnorrq_sign", (_SECRET, public), _MESSAGE),
    }


# Random bytes would be refused by these ops, or else decide how long they run.
_INPUTS: Mapping[str, Callable[[], dict[str, bytes]]] = {
    "fourq_shared": lambda: {"pk": _oracle("fourq_public", _SECRET)},
    "fourq_shared_protected": lambda: {"pk": _oracle("fourq_public", _SECRET)},
    "schnorrq_sign": lambda: {
        "keypair": _SECRET + _oracle("schnorrq_public", _SECRET),
        "msg": _MESSAGE,
    },
    "schnorrq_verify": _signed,
    "ghash_update": lambda: {"data": Random(0).randbytes(16 * BLOCKS)},
}


def _case(function: Function, layout: Target) -> Case:
    cases = Cases(function, layout, seed=1)
    data = cases.arguments("random")
    chosen = _INPUTS.get(function.name, dict)()
    assert chosen.keys() <= data.keys(), f"{function.name} takes {list(data)}"
    case = cases.answered(Case("random", data | chosen))
    returns = signature_of(function).returns
    if returns and returns.role == "int" and case.expected[""]:
        raise CheckFailed(f"{function.name} refuses the input that it is to be timed on")
    return case


def _checked_run(image: Image, function: Function, layout: Target, modelled: bool) -> Outcome:
    signature, case = signature_of(function), _case(function, layout)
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
    cost = unit.costs[op]
    with tempfile.TemporaryDirectory() as folder:
        image = build_image(target, _write(unit.files, Path(folder)), Path(folder))
        outcome = _checked_run(image, unit.program.exports[0], target, modelled=False)
        if outcome.cycles is None and not cost.exact:
            outcome = _checked_run(image, unit.program.exports[0], target, modelled=True)
    return Figures(outcome.cycles or cost.cycles, unit.flash, cost.stack)


def measure_c(op: str, target: Target, options: Options, sources: list[Path]) -> Figures:
    """The op's portable C, through the core's own compiler at -O2."""
    host = find_target("c")
    unit = compile_unit(sources, [op], host, options)
    with tempfile.TemporaryDirectory() as folder:
        image = build_image(target, _write(unit.files, Path(folder)), Path(folder), ["-O2"])
        outcome = _checked_run(image, unit.program.exports[0], host, target.backend_name != "avr")
    assert outcome.cycles
    return Figures(outcome.cycles, sum(len(each.data) for each in image.segments), outcome.stack)
