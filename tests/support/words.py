"""Compiles a unit, and runs it in a simulator."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from support.simulation import image_of

from codegen.check.simulate.compare import check_op
from codegen.options import Options
from codegen.pipeline import CompiledUnit, compile_unit
from codegen.target import find_target


def unit_of(
    cpu: str, ops: Sequence[str] = (), source: str = "", opt: str = "speed", allow: str = ""
) -> CompiledUnit:
    """From the library, if there is no source."""
    options = Options(opt, frozenset(allow.split()))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "unit.cg"
        path.write_text(source)
        unit = compile_unit([path] if source else [], ops, find_target(cpu=cpu), options, "unit")
        assert unit.files
        return unit


def check_source(source: str, cpu: str, opt: str = "speed", allow: str = "") -> None:
    """Insists that every export agrees with the oracle."""
    unit = unit_of(cpu, (), source, opt, allow)
    with tempfile.TemporaryDirectory() as folder:
        image = image_of(cpu, unit.files["unit.S"], Path(folder))
        for function in unit.program.exports:
            report = check_op(image, function, unit.options, 24)
            assert not report.failed, (function.name, report.failure.problems, source)
