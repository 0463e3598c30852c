"""Runs compiled curve ops in a simulator, on the cases of `curve_cases`."""

from functools import cache

from support.simulation import run_assembly

from codegen.check.simulate.harness import Call, Outcome, Run
from codegen.front.types import Slice
from codegen.options import Options
from codegen.pipeline import CompiledUnit, compile_unit
from codegen.target import find_target


@cache
def built(op: str, cpu: str, opt: str = "speed", allow: str = "") -> CompiledUnit:
    options = Options(opt, frozenset(allow.split()))
    return compile_unit([], [op], find_target(cpu=cpu), options)


def check_compiled(unit: CompiledUnit, cases) -> list[Outcome]:
    """Every buffer lies at any alignment, and the output starts as junk."""
    (function,) = unit.program.exports
    inputs = [each for each in function.parameters if each.mode == "in"]
    runs = []
    for values, expected, success in cases:
        buffers = {} if expected is None else {"output": b"\xa5" * len(expected)}
        arguments, writes = list(buffers), list(buffers)
        for parameter, value in zip(inputs, values, strict=True):
            buffers[parameter.name] = value
            arguments += [parameter.name] + [len(value)] * isinstance(parameter.type, Slice)
        call = Call(function.name, arguments, 0 if success is None else 16, writes)
        runs.append(Run(buffers, [call], dict.fromkeys(buffers, 1)))
    assembly = unit.files[f"{unit.name}.S"]
    outcomes = [each[0] for each in run_assembly(unit.target.cpu, assembly, runs)]
    for (values, expected, success), outcome in zip(cases, outcomes, strict=True):
        shown = [value.hex() for value in values]
        assert not outcome.faults, (outcome.faults, shown)
        assert outcome.buffers.get("output") == expected, shown
        assert success is None or (outcome.result == 0) == success, shown
    return outcomes
