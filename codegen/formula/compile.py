"""Compiles the formulas of one unit."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from codegen.flow import ir as flow
from codegen.flow.formula import Formula, FormulaFunction
from codegen.front import nodes
from codegen.front.schedule import Directive
from codegen.machine import ir as machine
from codegen.machine.context import Context

from .binary.compile import BinaryCompilation, is_binary
from .directives import Uptake, formula_directives
from .driver import Shared
from .integer.compile import IntegerCompilation
from .integer.frequency import assign_shares, mark_alone, mark_cold


class FormulaCompiler:
    def __init__(self, program: nodes.Program, unit: flow.Unit, context: Context) -> None:
        self._program, self._shared = program, Shared(context)
        self._functions = {function.name: function for function in unit.functions}
        self._uptakes: dict[str, Uptake] = {}
        formulas = [
            function for function in unit.functions if isinstance(function, FormulaFunction)
        ]
        mark_cold(formulas, context.target)
        mark_alone(formulas, context.target)
        for export in program.exports:
            names = set(self._reached(export.name, set()))
            assign_shares([found for found in formulas if found.name in names], context.target)

    @property
    def formulas(self) -> Mapping[str, Formula]:
        """What each function so far computes, shared kernels included."""
        return self._shared.formulas

    def compile(self, function: FormulaFunction) -> machine.Function:
        kind = BinaryCompilation if is_binary(function) else IntegerCompilation
        compilation = kind(function, self._shared)
        self._uptakes[function.name] = compilation.uptake
        return compilation.run()

    def check_directives(self) -> None:
        """Once all are compiled: refuses a directive that took effect under none of the ops."""
        uptakes: dict[tuple[Directive, object, str], Uptake] = defaultdict(Uptake)
        for export in self._program.exports:
            under_op = Uptake()
            for name in self._reached(export.name, set()):
                under_op.include(self._uptakes.get(name, Uptake()))
            if any(function.computes for function in _called(export, set())):
                under_op.taken.add("invert divsteps")
            for function in _called(export, set()):
                for directive in formula_directives(function.schedule):
                    uptakes[directive, directive.location, function.source_name].include(under_op)
        for (directive, _, name), uptake in uptakes.items():
            if str(directive) not in uptake.taken:
                raise uptake.error(directive, name)

    def _reached(self, name: str, seen: set[str]) -> Iterator[str]:
        if name in seen:
            return
        seen.add(name)
        yield name
        if isinstance(function := self._functions.get(name), flow.Function):
            for statement in flow.walk(function.body):
                if isinstance(statement, flow.Call):
                    yield from self._reached(statement.callee, seen)


def _called(function: nodes.Function, seen: set[nodes.Function]) -> Iterator[nodes.Function]:
    if function in seen:
        return
    seen.add(function)
    yield function
    for statement in nodes.walk(function.body):
        if isinstance(statement, nodes.Call):
            yield from _called(statement.function, seen)
