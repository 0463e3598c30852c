"""Compiles a formula: as one fused function, as calls to shared kernels, or as a loop of rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from codegen.flow import ir as flow
from codegen.flow.formula import Aliasing, Formula, FormulaFunction, Node, Operation
from codegen.flow.printer import show_function
from codegen.flow.traits import Traits as FlowTraits
from codegen.front.layout import encode
from codegen.front.schedule import Schedule
from codegen.front.types import Word
from codegen.labels import tag
from codegen.machine import ir as machine
from codegen.machine.context import Context
from codegen.select.function import select_function
from codegen.target.operands import Mem

from . import directives
from .blocks import stored_in_blocks
from .calls import Caller, flash_reader
from .conversions import conversions_as_products
from .expand import expand
from .extension import in_base_field
from .homes import call_steps
from .ir import Program
from .looped import can_loop, looped_product
from .normalize import normalize
from .plan import Plan, Traits
from .powers import without_powers
from .printer import show_program
from .shared_products import share_products
from .split import split
from .workload import fused_bytes, is_product, workload

HOT = 32
"""A private formula that runs this often deserves flash of its own."""
_MOST_PARAMETERS = 6
_MOST_PRODUCT_BYTES = 30_000
_LEAST_ROW = 3


def compile_formula(function: FormulaFunction, context: Context) -> machine.Function:
    return _Compilation(function, context, is_kernel=False).run()


class _Compilation:
    def __init__(self, function: FormulaFunction, context: Context, is_kernel: bool) -> None:
        self.function, self.context, self.is_kernel = function, context, is_kernel
        self.target = context.target
        self.options = replace(context.options, opt="size") if function.cold else context.options
        self.compact = self.options.opt == "size"
        self.products = self.target.core.products
        self.traits: Traits = self.products.traits(self.target, self.options)
        self.schedule = function.schedule or Schedule()
        self.reserved = tuple(
            str(name) for directive in self.schedule.all("reserve") for name in directive.arguments
        )
        self.choices = context.choices.setdefault(function.name, [])
        self.dumps = context.dumps.setdefault(function.name, {})
        window = self._plans(function.formula)[0].window
        self.formula = without_powers(function.formula, window)
        self.work = workload(self.formula, self.target)
        self.plans: list[Plan] = self._plans(self.formula)

    def _plans(self, formula: Formula) -> list[Plan]:
        work = workload(formula, self.target)
        scheduled = directives.overrides(self.schedule, work, self.traits, self.target.word_bits)
        plans: list[Plan] = []
        for plan in self.products.plans(work, self.target, self.options):
            plan = scheduled(replace(plan, dedicated_square=False) if self.compact else plan)
            if plan not in plans:
                plans.append(plan)
        return plans

    def run(self) -> machine.Function:
        function, plan = self.function, self.plans[0]
        self.dumps["formula"] = partial(str, self.formula)
        merge = not self.compact and (function.exported or function.runs >= HOT)
        formula = conversions_as_products(self.formula, self.target)
        steps = split(formula, self.target, merge, plan.dedicated_square)
        whole = len(steps) <= 1 and not self._repeats()
        if self._fuses(formula, whole):
            return self._fused()
        caller = Caller(function, self.target)
        if whole and (self.is_kernel or function.exported):
            if not self.work.extension:
                return self._looped(caller) if can_loop(formula, self.target) else self._fused()
            formula = in_base_field(formula, self.target, plan.extension == "karatsuba")
            formula = conversions_as_products(formula, self.target)
            steps = split(formula, self.target, merge, plan.dedicated_square)
        call_steps(caller, formula, steps, self)
        if not function.exported and (callee := caller.only_callee()):
            return self.context.functions[callee]
        calls = sum(step.repeat for step in steps)
        self.choices.append(f"split into {calls} step(s), which call shared kernels")
        return self._select(caller.function)

    def _repeats(self) -> bool:
        return any(node.operation is Operation.POWER for node in self.formula.nodes)

    def _fuses(self, formula: Formula, whole: bool) -> bool:
        """`whole` says that splitting would leave a single step."""
        function, plan = self.function, self.plans[0]
        multiplies = any(is_product(formula, node, self.target) for node in formula.nodes)
        if self._repeats() or function.formula.parameters > _MOST_PARAMETERS:
            return False
        if plan.looped and multiplies:
            return False
        if plan.fuse is not None and not self.is_kernel:
            return plan.fuse
        if self.compact:
            return False
        size = fused_bytes(self.formula, self.target, plan, self.traits)
        if not (function.exported or self.is_kernel):
            return (
                function.runs >= HOT
                and size <= self.traits.fuse_bytes
                and not (whole and multiplies)
            )
        return size <= self.traits.fuse_bytes

    def _looped(self, caller: Caller) -> machine.Function:
        """A lone product is a loop if the plan says so, or if it would crowd the flash."""
        plan = self.plans[0]
        if not plan.looped:
            flash = self.target.part.flash
            room = min(flash // 3, _MOST_PRODUCT_BYTES) if flash else _MOST_PRODUCT_BYTES
            asked = self.schedule.get("multiply") or self.schedule.get("base")
            if asked or fused_bytes(self.formula, self.target, plan, self.traits) <= room:
                return self._fused()
            small = self.products.plans(self.work, self.target, replace(self.options, opt="size"))
            plan = replace(plan, looped=max(small[0].looped, _LEAST_ROW), block=0)
        self.plans = [plan]
        looped_product(caller, self.formula, plan, self.compact, self._program_kernel)
        self._record(plan)
        return self._select(caller.function)

    def _select(self, function: flow.Function) -> machine.Function:
        function.schedule = Schedule(self.schedule.all("reserve"))
        self.context.dumps.setdefault(function.name, {})["calls"] = partial(show_function, function)
        return select_function(function, self.context)

    def _fused(self) -> machine.Function:
        function, formula = self.function, self.formula
        candidates = []
        for plan in self.plans:
            program = expand(formula, self.target, plan, self.products.multiply)
            program, code = self._lowered(
                function.name, function.exported, formula.parameters, program, plan
            )
            candidates.append((plan, program, code))
        best = candidates[0]
        if len(candidates) > 1:
            costs = [self.context.cost(code) for _, _, code in candidates]
            prices = [
                (cost.flash, cost.cycles) if self.compact else (cost.cycles, cost.flash)
                for cost in costs
            ]
            best = candidates[prices.index(min(prices))]
            self.choices.append(
                f"the best of {len(costs)} candidates, at "
                f"{', '.join(str(cost.cycles) for cost in costs)} cycles"
            )
        plan, program, code = best
        self._record(plan)
        self.dumps["bounded"] = partial(show_program, program, formula.describe)
        return code

    def _record(self, plan: Plan) -> None:
        if field := self.work.field:
            self.choices.append(f"a {field.shape} prime of {field.bits} bits")
        self.choices += map(str, directives.describe(plan, self.work, self.traits))

    def _lowered(
        self, name: str, exported: bool, parameters: int, program: Program, plan: Plan
    ) -> tuple[Program, machine.Function]:
        if self.traits.stored_words:
            program = stored_in_blocks(program, self.target.word_bits, self.traits.stored_words)
        program = normalize(program, self.target.word_bits, self.traits, plan.sparse)
        if self.traits.shares_products:
            program = share_products(program, self.target.word_bits, self._program_kernel)
        builder = self.context.builder(name, exported, self.reserved)
        memories = [
            Mem(builder.pointer_parameter(), alias=alias, exact=exact)
            for alias, exact in alias_keys(program.aliasing, parameters)
        ]
        self.products.lower(program, builder, memories, plan, self.options)
        return program, builder.finish()

    def _name(self, stem: str, content: str) -> str:
        """A name that follows from all that the code depends on."""
        asked = [
            str(each)
            for each in directives.own_directives(self.schedule)
            if each.name not in ("fuse", "invert")
        ]
        return _hashed(stem, (content, asked, self.reserved, self.compact))

    def kernel(self, formula: Formula, repeat: int) -> str:
        content = repr((formula.nodes, sorted(formula.aliasing.same)))
        name = self._name(self._stem(formula), content)
        if name not in self.context.functions:
            kernel = FormulaFunction(
                name,
                False,
                formula,
                self.schedule,
                self.function.location,
                self.function.runs * repeat,
                self.function.cold,
            )
            self.context.define(_Compilation(kernel, self.context, is_kernel=True).run())
        return name

    def table(self, constant: Node) -> tuple[flow.Address, str | None] | None:
        assert isinstance(constant.value, int | tuple)
        data = encode(constant.type, constant.value, self.target)
        table = flow.Table(_hashed("constant", data), data, self.target.word_bytes)
        if not FlowTraits.of(self.target, self.options).separate_flash:
            return flow.Address(table), None
        if self.function.runs >= HOT and not self.compact:
            return None
        name = self._name("read_constant", str(len(data)))
        if name not in self.context.functions:
            self.context.define(self._select(flash_reader(name, len(data), self.target)))
        return flow.Address(table, flash=True), name

    def _stem(self, formula: Formula) -> str:
        last = formula.nodes[-1]
        verb = {Operation.INPUT: "copy", Operation.WIDE_MUL: "mul"}.get(
            last.operation, str(last.operation)
        )
        if is_product(formula, last, self.target) and len(set(last.operands)) == 1:
            verb = "sqr"
        elif last.operation is Operation.MUL and not is_product(formula, last, self.target):
            verb = "scale"
        type_ = next(
            (
                node.type
                for node in reversed(formula.nodes)
                if str(node.type).isidentifier() and not isinstance(node.type, Word)
            ),
            "wide",
        )
        return f"{type_}_{verb}"

    def _program_kernel(self, verb: str, parameters: Sequence[str], program: Program) -> str:
        exact = [(each.high, getattr(each, "size", 0)) for each in program.values]
        name = self._name(f"product_{verb}", f"{show_program(program)} {exact}")
        if name not in self.context.functions:
            program, code = self._lowered(
                name, False, len(parameters), program, replace(self.plans[0], block=0)
            )
            self.context.dumps[name] = {"bounded": partial(show_program, program)}
            self.context.define(code)
        return name


def _hashed(stem: str, content: object) -> str:
    return f"{stem}_{tag(content)}"


def alias_keys(aliasing: Aliasing, parameters: int) -> list[tuple[int, bool]]:
    """For each parameter, the `alias` and `exact` of its memory operands."""
    group = list(range(parameters))
    for first, second in sorted(aliasing.same | aliasing.anywhere):
        group = [group[first] if each == group[second] else each for each in group]
    loose = {group[first] for first, _ in aliasing.anywhere}
    return [(each, each not in loose) for each in group]
