"""From the typed program to a unit of flow functions and formulas."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from codegen.front import nodes
from codegen.front.schedule import Schedule
from codegen.labels import tag
from codegen.options import Options
from codegen.target import Target

from . import bulk, ir
from .builder import Builder, Tables
from .bulk import Action, Bulk
from .copies import remove_copies
from .dead import remove_dead_code
from .formula import Formula, FormulaFunction, Operation
from .fusion import Stretch, as_call, as_whole_function, join_formulas
from .instances import Instance, Instances
from .ir import Address, Const, Value
from .notes import Notes
from .passes import finish, optimise
from .printer import show_function
from .rewrite import Rewriter
from .traits import Traits
from .unroll import Budget

_HELPER_BYTES = 700  # of flash, for unrolling a copy, select, swap or scan that is shared
_UNKNOWN_TRIPS = 8


def lower_unit(
    program: nodes.Program, ops: Sequence[str], target: Target, options: Options
) -> ir.Unit:
    traits, notes = Traits.of(target, options), Notes(program)
    unit = _Unit(traits, ops)
    tabulated: dict[nodes.Function, tuple[int, ...]] = {}
    for op in ops:
        instances = Instances(program.functions[op], traits, unit.tables, notes, tabulated)
        unit.emit(instances.export, instances, {})
    return unit.result()


class _Unit:
    """The finished functions. Private ones that are equal are kept once."""

    def __init__(self, traits: Traits, ops: Sequence[str]) -> None:
        self.traits, self.tables, self.ops = traits, Tables(), ops
        self.functions: dict[str, ir.Function | FormulaFunction] = {}
        self._names: dict[object, str] = {}

    def _define(self, function: ir.Function | FormulaFunction, content: object) -> str:
        if not function.exported:
            if content in self._names:
                return self._names[content]
            # The tag keeps a name the same whichever other ops the unit holds.
            function.name = self._names[content] = f"{function.name}_{tag(content)}"
        self.functions[function.name] = function
        return function.name

    def _formula(
        self, name: str, exported: bool, formula: Formula, schedule: Schedule, function: ir.Function
    ) -> str:
        aliasing = sorted(formula.aliasing.same), sorted(formula.aliasing.anywhere)
        content = tag(
            (
                [replace(node, name="") for node in formula.nodes],
                formula.outputs,
                formula.parameters,
                aliasing,
                list(map(str, schedule.directives)),
            )
        )
        return self._define(
            FormulaFunction(name, exported, formula, schedule, function.location), content
        )

    def _function(self, function: ir.Function, budget: Budget) -> str:
        function = finish(function, self.traits, self.tables, budget)
        schedule = function.schedule or Schedule()
        entries = [
            (each.entries, each.method)
            for each in ir.walk(function.body)
            if isinstance(each, ir.Lookup)
        ]
        return self._define(
            function,
            tag(
                (show_function(function, notes=False), entries, list(map(str, schedule.directives)))
            ),
        )

    def emit(self, instance: Instance, instances: Instances, emitted: dict[str, str]) -> str:
        """Finish a function and all that it calls, and return its name in the unit."""
        function = Rewriter(Builder(self.traits, self.tables)).function(instance.function)
        function.name = instance.source.name
        join_formulas(function, self.traits.target)
        remove_copies(function)
        remove_dead_code(function)
        if whole := as_whole_function(function):
            return self._formula(
                function.name, function.exported, whole[0], whole[1].schedule, function
            )
        for call in ir.walk(function.body):
            if isinstance(call, ir.Call) and not (isinstance(call, Bulk) or call.external):
                if call.callee not in emitted:
                    emitted[call.callee] = self.emit(
                        instances.by_name[call.callee], instances, emitted
                    )
                call.callee = emitted[call.callee]
        function = _Expander(self, function, instance.schedule).function(function)
        return self._function(function, instance.budget)

    def formula_call(
        self, b: Builder, stretch: Stretch, caller: ir.Function, schedule: Schedule
    ) -> None:
        formula, pointers, effects = as_call(stretch)
        for n, (pointer, effect) in enumerate(zip(pointers, effects, strict=True)):
            if pointer.flash and effect.size:
                pointers[n] = b.slot(pointer.base.name, effect.size)
                self.helper_call(
                    b, bulk.bulk(Action.COPY, None, effect.size, [pointers[n], pointer]), schedule
                )
        work = [node for node in formula.nodes if node.operation is not Operation.INPUT]
        name = f"{caller.name}_formula"
        if len(work) == 1:
            name = "".join(filter(str.isalnum, str(work[0].type))) + f"_{work[0].operation}"
        name = self._formula(name, False, formula, stretch.schedule, caller)
        b.add(ir.Call(name, tuple(pointers), effects=tuple(effects)))

    def helper_call(self, b: Builder, operation: Bulk, schedule: Schedule) -> None:
        """Call the function that does this to all objects of this size."""
        traits, effects = self.traits, iter(operation.effects)
        params = [
            Value(
                traits.pointer_bits,
                name="p",
                pointer=True,
                referent=ir.Referent(next(effects).size, arg.align, arg.flash),
            )
            if isinstance(arg, Address)
            else Value(arg.width, True, "choice")
            for arg in operation.args
        ]
        reserved = Schedule(schedule.all("reserve"))
        key = (operation.action, tuple(each.referent or each.width for each in params), reserved)
        if key not in self._names:
            inner = Builder(traits, self.tables)
            inner.note = ir.Note(f"{operation.action} {operation.size} bytes")
            bulk.expand(
                inner,
                replace(
                    operation,
                    args=tuple(inner.start(each) if each.pointer else each for each in params),
                ),
            )
            helper = ir.Function(
                f"{operation.action}{operation.size}", False, params, inner.body, schedule=reserved
            )
            hot = operation.action in (Action.SELECT, Action.SWAP, Action.SCAN)
            room = traits.instructions(_HELPER_BYTES if hot else _HELPER_BYTES // 4)
            budget = Budget(room, room)
            self._names[key] = self._function(optimise(helper, traits, self.tables, budget), budget)
        b.add(ir.Call(self._names[key], operation.args, effects=operation.effects))

    def result(self) -> ir.Unit:
        runs: Counter[str] = Counter(self.ops)
        for function in reversed(self.functions.values()):
            if isinstance(function, FormulaFunction):
                function.runs = runs[function.name]
            else:
                _count_calls(function.body, runs[function.name], runs)
        functions = [each for each in self.functions.values() if runs[each.name]]
        tables = {
            address.base: None
            for function in functions
            if isinstance(function, ir.Function)
            for statement in ir.walk(function.body)
            for address in ir.addresses(statement)
            if isinstance(address.base, ir.Table)
        }
        return ir.Unit(functions, list(tables))


def _count_calls(body: list[ir.Statement], times: int, runs: Counter[str]) -> None:
    for statement in body:
        if isinstance(statement, ir.Call):
            runs[statement.callee] += times
        trips = 1
        if isinstance(statement, ir.Loop):
            trips = statement.count.value if isinstance(statement.count, Const) else _UNKNOWN_TRIPS
        for block in ir.blocks(statement):
            _count_calls(block, times * trips, runs)


class _Expander(Rewriter):
    """Replaces what is left of the operations on whole objects by calls."""

    def __init__(self, unit: _Unit, caller: ir.Function, schedule: Schedule) -> None:
        super().__init__(Builder(unit.traits, unit.tables))
        self.unit, self.caller, self.schedule = unit, caller, schedule

    def call(self, call: ir.Call) -> None:
        if isinstance(call, Stretch):
            self.unit.formula_call(self.b, call, self.caller, self.schedule)
        elif isinstance(call, Bulk):
            self.unit.helper_call(self.b, call, self.schedule)
        else:
            self.b.add(call)
