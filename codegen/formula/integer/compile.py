"""Compiles a formula: as one fused function, as calls to shared kernels, or as a loop of rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

from codegen.errors import InputError
from codegen.flow import ir as flow
from codegen.flow.formula import Aliasing, Formula, FormulaFunction, Node, Operation
from codegen.front.layout import encode, size_of
from codegen.front.schedule import Directive
from codegen.front.types import Type, Word
from codegen.labels import tag
from codegen.machine import ir as machine
from codegen.target.operands import Mem

from ..calls import Caller, flash_reader, table_of
from ..directives import SUBJECTS, formula_directives
from ..driver import Compilation, Shared
from ..steps import Step, copy_formula, product_formula
from . import costs, directives
from .blocks import stored_in_blocks
from .conversions import conversions_as_products
from .expand import expand
from .extension import in_base_field
from .ir import Program
from .long_sums import is_one_sum, looped_sum
from .looped import LoopedProduct, can_loop
from .normalize import normalize
from .plan import Plan, Traits
from .powers import power_by_digits, without_powers
from .printer import show_program
from .scaling import as_additions, with_halvings
from .shared_products import share_products
from .split import split
from .workload import fused_bytes, is_product, workload

_MOST_PARAMETERS = 6
_STORED_WORDS = 8


class IntegerCompilation(Compilation):
    def __init__(self, function: FormulaFunction, shared: Shared, is_kernel: bool = False) -> None:
        super().__init__(function, shared)
        self.is_kernel, self.products = is_kernel, self.target.core.products
        self.options = (
            replace(shared.context.options, opt="size") if function.cold else shared.context.options
        )
        self.compact = self.options.opt == "size"
        self.traits: Traits = self.products.traits(self.target, self.options)
        # The window changes how many products there are, but never which kinds.
        self.work = workload(without_powers(function.formula, Plan.window), self.target)
        self.work = replace(self.work, cold=self.options.opt != self.context.options.opt)
        self.take_directives(self._subjects())
        scheduled = self.read(formula_directives(self.schedule))
        by_digits = self.compact and not self.schedule.get("invert")
        self.formula = without_powers(
            function.formula, scheduled(Plan()).window, costs.MOST_LINKS if by_digits else None
        )
        if not self.compact:
            self.formula = with_halvings(self.formula)
        elif not function.exported:
            self.formula = as_additions(self.formula)
        self.plans: list[Plan] = []
        for plan in self._offered():
            plan = scheduled(replace(plan, dedicated_square=False) if self.compact else plan)
            self.plans += [plan] * (plan not in self.plans)
        self._refuse_idle_options()

    def _offered(self) -> list[Plan]:
        plans, work = list(self.products.plans(self.work, self.target, self.options)), self.work
        if not (work.field and work.field.montgomery):
            return plans
        plans = [replace(plan, top_first=False) for plan in plans]  # there is nothing to fold
        # With no room above p, a long sum may cost more than its steps, each reduced.
        sums = sum(node.operation in (Operation.ADD, Operation.SUB) for node in self.formula.nodes)
        is_long_sum = sums > 1 and not work.products + work.squares
        return plans + [replace(plans[0], lazy=False)] * is_long_sum

    def _refuse_idle_options(self) -> None:
        """The rest of such a directive still holds, since a schedule serves many formulas."""
        for line in formula_directives(self.schedule):
            if "products" in line.options and not self.work.extension:
                cause = "`products` has no effect: it is for a product in an extension field"
                self.uptake.refuse(line, InputError(cause, hint="leave the option out"))

    def _subjects(self) -> set[str]:
        work, nodes = self.work, self.function.formula.nodes
        present = {
            "multiply": work.products + work.squares,
            "base": work.products + work.squares,
            "square": work.squares,
            "reduce": work.field,
            "invert": any(node.operation in (Operation.INVERSE, Operation.POWER) for node in nodes),
        }
        return {name for name in SUBJECTS if present.get(name, True)}

    def read(self, lines: Sequence[Directive]) -> Callable[[Plan], Plan]:
        return directives.overrides(lines, self.work, self.traits, self.target.word_bits)

    def _steps(self, formula: Formula) -> tuple[Formula, list[Step]]:
        merge = not (self.compact or self._is_long) and (
            self.function.exported or self.function.runs >= costs.HOT_RUNS
        )
        formula = conversions_as_products(formula, self.target)
        return formula, split(formula, self.target, merge, self.plans[0].dedicated_square)

    def _repeats(self) -> bool:
        return any(node.operation is Operation.POWER for node in self.formula.nodes)

    @cached_property
    def _is_one_step(self) -> bool:
        return len(self._steps(self.formula)[1]) <= 1 and not self._repeats()

    @cached_property
    def _longest(self) -> int:
        """The bytes of its longest integer."""
        types = (node.type for node in self.formula.nodes if isinstance(node.type, Word))
        return max((size_of(type_, self.target) for type_ in types), default=0)

    @property
    def _is_long(self) -> bool:
        words = 0 if self.compact else costs.LONGEST_STRAIGHT_WORDS
        return self._longest > max(costs.LONGEST_STRAIGHT_BYTES, words * self.target.word_bytes)

    @cached_property
    def _multiplies(self) -> bool:
        formula = conversions_as_products(self.formula, self.target)
        return any(is_product(formula, node, self.target) for node in formula.nodes)

    def obstacle(self) -> str:
        if self._repeats():
            return "its inverse or power is a loop of squarings"
        if (count := self.formula.parameters) > _MOST_PARAMETERS:
            return f"it takes {count} pointers, and at most {_MOST_PARAMETERS} fit the registers"
        size = fused_bytes(self.formula, self.target, self.plans[0], self.traits)
        if size > costs.MOST_UNROLLED_BYTES:
            return f"it would take about {size // 1000} KB"
        if self.plans[0].looped and self._multiplies:
            return "its products are loops; add `multiply schoolbook`"
        return ""

    def fuses(self) -> bool:
        function, plan = self.function, self.plans[0]
        if plan.fuse is not None and not self.is_kernel:
            return plan.fuse
        is_lone_product = self._is_one_step and self._multiplies
        # No other formula is likely to want the steps of one on integers.
        unshared = function.alone or not (self.work.field or is_lone_product)
        if self._is_long or (self.compact and not unshared):
            return False
        if fused_bytes(self.formula, self.target, plan, self.traits) > self.traits.fuse_bytes:
            return False
        if function.exported or unshared or self.is_kernel:
            return True
        if function.runs < costs.HOT_RUNS or is_lone_product:
            return False
        return self._is_one_step or self._fusion_pays()

    def _fusion_pays(self) -> bool:
        """Builds it both ways. The kernels are taken to be there for other formulas anyway."""
        fused, split = (self.context.cost(code) for code in (self.fused(), self.split()))
        self.context.choices[self.function.name].clear()
        self.context.dumps[self.function.name].pop("calls", None)
        gain = self.function.share * (1 - fused.cycles / split.cycles)
        return gain >= costs.WORTH_A_KILOBYTE * (fused.flash - split.flash) / 1024

    def split(self) -> machine.Function:
        formula, steps = self._steps(self.formula)
        last = formula.nodes[-1]
        if self.is_kernel and last.operation is Operation.POWER:
            return self._power_by_digits(last.type)
        if self._is_one_step and (self.is_kernel or self.function.exported):
            if self._is_long and is_one_sum(formula):
                looped_sum(
                    caller := Caller(self.function, self.target), formula, self._program_kernel
                )
                return self.select(caller.function)
            if not self.work.extension:
                return self._lone_product() if can_loop(formula, self.target) else self.fused()
            karatsuba = self.plans[0].extension == "karatsuba"
            formula, steps = self._steps(in_base_field(formula, self.target, karatsuba))
        return self.as_calls(self.function, formula, steps)

    def _power_by_digits(self, field: Type) -> machine.Function:
        caller = Caller(self.function, self.target)
        multiply = self.kernel(product_formula(field, field), self.work.bits)
        power_by_digits(caller, self.formula, multiply, self.kernel(copy_formula(field), 1))
        return self.select(caller.function)

    def _lone_product(self) -> machine.Function:
        """It is a loop if the plan says so, or if it would crowd the flash."""
        plan, whole = self.plans[0], ""
        if not plan.looped:
            room = costs.room_for_a_product(self.function, self.work, self.target, self.traits)
            asked = self.schedule.get("multiply") or self.schedule.get("base")
            if asked or fused_bytes(self.formula, self.target, plan, self.traits) <= room:
                return self.fused()
            if field := self.work.field:  # the product may still fit without its reduction
                factors = 1 if self.work.squares else 2
                product = product_formula(Word(8 * field.size), Word(16 * field.size), factors)
                if fused_bytes(product, self.target, plan, self.traits) <= room:
                    whole = self.kernel(product, costs.HOT_RUNS)
            small = self.products.plans(self.work, self.target, replace(self.options, opt="size"))
            plan = replace(plan, looped=max(small[0].looped, costs.LEAST_ROW_WORDS), block=0)
        plan = replace(
            plan, block=plan.block or costs.block_words(plan, self.work, self.target, self.traits)
        )
        self.plans, caller = [plan], Caller(self.function, self.target)
        loops = LoopedProduct(caller, plan, self.traits, self.compact, self._program_kernel)
        loops.build(self.formula, whole)
        self._record(plan)
        return self.select(caller.function)

    def fused(self) -> machine.Function:
        plan, program, code = min(self._candidates, key=lambda found: self._price(found[2]))
        if len(self._candidates) > 1:
            cycles = (str(self.context.cost(found[2]).cycles) for found in self._candidates)
            self.report(f"the best of {len(self.plans)} candidates, at {', '.join(cycles)} cycles")
        self._record(plan)
        self.dump("bounded", partial(show_program, program, self.formula.describe))
        return code

    @cached_property
    def _candidates(self) -> list[tuple[Plan, Program, machine.Function]]:
        function, formula, found = self.function, self.formula, []
        for plan in self.plans:
            program = expand(formula, self.target, plan, self.products.multiply)
            made = self._lowered(
                function.name, function.exported, formula.parameters, program, plan
            )
            found.append((plan, *made))
        return found

    def _price(self, code: machine.Function) -> tuple[int, ...]:
        if len(self.plans) == 1:
            return ()
        cost = self.context.cost(code)
        return (cost.flash, cost.cycles) if self.compact else (cost.cycles, cost.flash)

    def _record(self, plan: Plan) -> None:
        if field := self.work.field:
            self.report(f"a {field.shape} prime of {field.bits} bits")
        self.report(*directives.describe(plan, self.work, self.traits))

    def _lowered(
        self, name: str, exported: bool, parameters: int, program: Program, plan: Plan
    ) -> tuple[Program, machine.Function]:
        if self.traits.stored_words:
            program = stored_in_blocks(program, self.target.word_bits, self.traits.stored_words)
        elif self._longest > costs.LONGEST_STRAIGHT_BYTES:  # two terms are one chain as they are
            program = stored_in_blocks(program, self.target.word_bits, _STORED_WORDS, least_terms=3)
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

    def _name(self, stem: str, content: object) -> str:
        """A name that follows from all that the code depends on."""
        asked = [
            str(line)
            for line in formula_directives(self.schedule)
            if line.name not in ("fuse", "invert")
        ]
        return _hashed(stem, (content, asked, self.reserved, self.compact))

    def kernel(self, formula: Formula, repeat: int) -> str:
        content = (formula.nodes, formula.aliasing)
        name = self._name(self._stem(formula), content)
        if name not in self.context.functions:
            kernel = replace(
                self.function,
                name=name,
                exported=False,
                alone=False,
                formula=formula,
                schedule=self.schedule,
                runs=self.function.runs * repeat,
            )
            self.context.define(IntegerCompilation(kernel, self.shared, is_kernel=True).run())
        return name

    def table(self, constant: Node) -> tuple[flow.Address, str | None] | None:
        assert isinstance(constant.value, int | tuple)
        data = encode(constant.type, constant.value, self.target)
        table = table_of("constant", data, self.target)
        if not table.flash:
            return table, None
        if self.function.runs >= costs.HOT_RUNS and not self.compact:
            return None
        name = self._name("read_constant", str(len(data)))
        if name not in self.context.functions:
            self.context.define(self.select(flash_reader(name, len(data), self.target)))
        return table, name

    def _stem(self, formula: Formula) -> str:
        last = formula.nodes[-1]
        verb = {Operation.INPUT: "copy", Operation.WIDE_MUL: "mul"}.get(
            last.operation, str(last.operation)
        )
        if len(last.operands) == 2 and last.operands[0] == last.operands[1] and verb == "mul":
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
        exact = [(value.high, getattr(value, "size", 0)) for value in program.values]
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
        group = [group[first] if member == group[second] else member for member in group]
    loose = {group[first] for first, _ in aliasing.anywhere}
    return [(member, member not in loose) for member in group]
