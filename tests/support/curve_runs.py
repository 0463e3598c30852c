"""Runs compiled curve ops in a simulator, on the cases of `curve_cases`."""

from functools import cache

from support.simulation import run_assembly

from codegen.check.simulate.harness import Call, Outcome, Run
from codegen.front.layout import size_of
from codegen.front.signature import signature_of
from codegen.front.types import Slice
from codegen.options import Options
from codegen.pipeline import CompiledUnit, compile_unit
from codegen.target import find_target


@cache
def built(op: str, cpu: str, opt: str = "speed", allow: str = "") -> CompiledUnit:
    options = Options(opt, frozenset(allow.split()))
    return compile_unit([], [op], find_target(cpu=cpu), options)


def check_compiled(unit: CompiledUnit, cases) -> list[Outcome]:
    """Every buffer is aligned no further than its type promises, and outputs start as junk."""
    (function,) = unit.program.exports
    parameters = signature_of(function).parameters
    outputs = [parameter.name for parameter in parameters if parameter.mode == "out"]
    alignments = {parameter.name: parameter.alignment(unit.target) for parameter in parameters}
    runs = []
    for values, _, success in cases:
        buffers, arguments, inputs = {}, [], iter(values)
        for parameter in parameters:
            if parameter.mode == "out":
                buffers[parameter.name] = b"\xa5" * size_of(parameter.type, unit.target)
            else:
                buffers[parameter.name] = next(inputs)
            arguments.append(parameter.name)
            if isinstance(parameter.type, Slice):
                arguments.append(len(buffers[parameter.name]))
        call = Call(function.name, arguments, 0 if success is None else 16, outputs)
        runs.append(Run(buffers, [call], alignments))
    assembly = unit.files[f"{unit.name}.S"]
    outcomes = [calls[0] for calls in run_assembly(unit.target.cpu, assembly, runs)]
    for (values, expected, success), outcome in zip(cases, outcomes, strict=True):
        shown = [value.hex() for value in values]
        assert not outcome.faults, (outcome.faults, shown)
        assert b"".join(outcome.buffers[name] for name in outputs) == (expected or b""), shown
        assert success is None or (outcome.result == 0) == success, shown
    return outcomes
