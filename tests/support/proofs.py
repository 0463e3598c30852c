"""Short ways for a test to build a unit, change its text and prove it."""

import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from codegen.check.proof import prove_text
from codegen.check.prove.verdict import Report, Verdict
from codegen.front.nodes import Program
from codegen.options import Options
from codegen.pipeline import compile_unit
from codegen.target import Target, find_target


@dataclass(frozen=True)
class Unit:
    text: str
    target: Target
    options: Options
    program: Program

    def prove(self, text: str | None = None, options: Options | None = None, **more) -> Report:
        options = options or self.options
        return prove_text(text or self.text, self.target, options, self.program, **more)


@cache
def built(cpu: str, ops: str = "", source: str = "", opt: str = "speed", allow: str = "") -> Unit:
    target, options = find_target(cpu=cpu), Options(opt, frozenset(allow.split()))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "source.cg"
        path.write_text(source)
        unit = compile_unit([path] if source else [], ops.split(), target, options, "unit")
        return Unit(unit.files["unit.S"], target, options, unit.program)


def assert_proved(report: Report) -> None:
    assert report.holds, str(report)
    assert "that it claims" not in str(report), "the stated stack is exact"


def verdict(report: Report, claim: str) -> Verdict:
    return next(each for each in report.verdicts if each.claim == claim)


def result_of(unit: Unit, text: str | None = None) -> tuple[Verdict, list[str]]:
    """The verdict on the result, and the functions that were proved apart."""
    told: list[str] = []
    report = unit.prove(text, progress=told.append)
    return verdict(report, "result"), [each.rpartition("_")[0] for each in told]
