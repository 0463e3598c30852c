"""Compares the flow layer's output, run by its own interpreter, with the oracle."""

from random import Random

from support.sources import load_text

from codegen.cases.case import value_of
from codegen.cases.stream import Cases
from codegen.check.simulate.compare import as_run
from codegen.check.simulate.harness import Integer
from codegen.flow import ir
from codegen.flow.interpret import Machine
from codegen.flow.lower import lower_unit
from codegen.front.config import Config
from codegen.front.nodes import Program
from codegen.front.signature import signature_of
from codegen.options import Options
from codegen.target import Target, find_target


def lower_text(
    text: str, cpu: str = "cortex-m3", options: Options | None = None, ops=(), cases: int = 6
) -> ir.Unit:
    """Lowers a source, and checks every export of the result."""
    target, options = find_target(cpu=cpu), options or Options()
    program = load_text(text, ops, Config.of(target, options))
    unit = lower_unit(program, program.ops, target, options)
    check_unit(program, unit, target, cases)
    return unit


def check_unit(program: Program, unit: ir.Unit, target: Target, count: int) -> None:
    for function in program.exports:
        signature = signature_of(function)
        for case in Cases(function, target, 0).take(count):
            run = as_run(function.name, signature, case, target, Random(0))
            machine = Machine(unit, target)
            flash = {each.name for each in signature.parameters if each.variable.flash}
            places = {
                name: machine.place(data, run.align[name] % 4, name in flash)
                for name, data in run.buffers.items()
            }
            result = machine.call(
                function.name,
                [
                    places[each]
                    if isinstance(each, str)
                    else each.value
                    if isinstance(each, Integer)
                    else each
                    for each in run.calls[0].arguments
                ],
            )
            assert result == case.expected.get(""), f"{function.name}: the result"
            for name, data in run.buffers.items():
                if name not in run.calls[0].writes:
                    assert machine.read(places[name], len(data), name in flash) == data
            for each in signature.parameters:
                if each.mode != "in":
                    data = machine.read(
                        places[case.same.get(each.name, each.name)], len(case.data[each.name])
                    )
                    assert value_of(each, data, target) == case.expected[each.name], (
                        f"{function.name}: {each.name}, with {case.same or 'no aliasing'}"
                    )


def statements(unit: ir.Unit, kind: type, name: str | None = None) -> list:
    return [
        each
        for function in unit.functions
        if isinstance(function, ir.Function) and name in (None, function.name)
        for each in ir.walk(function.body)
        if isinstance(each, kind)
    ]
