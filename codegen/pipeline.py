"""The whole compiler, from sources to the text of a unit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from .bounded.compile import compile_formula
from .bounded.formula import FormulaFunction
from .emit import fit, header, names
from .emit.assembly import render_assembly, symbols_of
from .emit.banner import banner
from .flow import ir as flow
from .flow.lower import lower_unit
from .isa.record import Instruction
from .machine.code import Compiled, reached
from .machine.context import Context, Cost, Table
from .machine.conventions import reserved_registers
from .machine.printer import show_function
from .options import Options
from .select.function import select_function
from .target import Target
from .typed import load
from .typed.config import Config
from .typed.nodes import Program


@dataclass
class CompiledUnit:
    name: str
    sources: Sequence[Path]
    target: Target
    options: Options
    program: Program
    flow: flow.Unit
    context: Context
    functions: list[Compiled]
    """The exports in the order asked for, then what they call."""
    tables: list[Table]
    guards: list[str]

    @property
    def costs(self) -> dict[str, Cost]:
        """Of each op; its flash counts what it calls and the tables that they read."""
        costs = {}
        for function in self.functions:
            if function.exported:
                code = reached([function])
                flash = _flash(code, _tables(self.context, code))
                costs[function.name] = Cost(function.cycles, flash, function.stack, function.exact)
        return costs

    @property
    def flash(self) -> int:
        return _flash(self.functions, self.tables)

    @cached_property
    def files(self) -> dict[str, str]:
        """The text of UNIT.S and UNIT.h, by name."""
        program, target, options = self.program, self.target, self.options
        groups = {op: header.shared_group(program, op, options, target) for op in program.ops}
        stacks = {op: cost.stack for op, cost in self.costs.items()}
        return {
            f"{self.name}.S": render_assembly(
                target, self.functions, self.tables,
                banner(self.name, self.sources, program, target, options), self.guards,
                options.prefix, groups),
            f"{self.name}.h": header.render_header(self.name, program, target, options, stacks),
        }


def load_program(sources: Sequence[Path], ops: Sequence[str], target: Target,
                 options: Options) -> Program:
    return load.load_program(sources, ops, Config.of(target, options))


def compile_unit(sources: Sequence[Path], ops: Sequence[str], target: Target, options: Options,
                 name: str | None = None) -> CompiledUnit:
    """Compile `ops`, from the library if there are no sources; no ops means every export."""
    program = load_program(sources, ops, target, options)
    return compile_program(program, target, options, names.unit_name(sources, ops, name), sources)


def compile_program(program: Program, target: Target, options: Options, name: str,
                    sources: Sequence[Path] = ()) -> CompiledUnit:
    names.check_names(program, options)
    fit.check_instructions(target)
    reserved_registers(target, options.reserve)
    unit = lower_unit(program, program.ops, target, options)
    context = Context(target, options)
    for table in unit.tables:
        context.table(table.name, table.data, table.align)
    for function in unit.functions:
        if function.schedule:
            for directive in function.schedule.all("reserve"):
                reserved_registers(target, list(map(str, directive.arguments)), directive.location)
        machine = (compile_formula(function, context) if isinstance(function, FormulaFunction)
                   else select_function(function, context))
        context.functions[function.name] = machine
        context.dumps.setdefault(function.name, {})["machine"] = partial(show_function, machine)
    functions = reached([context.compiled(context.functions[op]) for op in program.ops])
    guards = fit.check_instructions(target, (line for function in functions
                                             for line in function.lines
                                             if isinstance(line, Instruction)))
    compiled = CompiledUnit(name, sources, target, options, program, unit, context, functions,
                            _tables(context, functions), guards)
    fit.check_fit(target, compiled.flash, {op: cost.stack for op, cost in compiled.costs.items()})
    return compiled


def _tables(context: Context, functions: list[Compiled]) -> list[Table]:
    """The most strictly aligned come first, so that little is lost between them."""
    used = [context.tables[name] for name in symbols_of(functions) if name in context.tables]
    return sorted(used, key=lambda table: -table.alignment)


def _flash(functions: list[Compiled], tables: list[Table]) -> int:
    return sum(function.flash for function in functions) + sum(len(table.data) for table in tables)
