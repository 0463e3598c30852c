"""Compiles a formula over GF(2): as one function, or as calls to a shared kernel for each step."""

from dataclasses import replace
from functools import partial

from codegen.errors import InputError
from codegen.flow.formula import Formula, FormulaFunction, Node, Operation
from codegen.flow.printer import show_function
from codegen.formula.integer.calls import Caller
from codegen.formula.integer.homes import call_steps
from codegen.front import prepared
from codegen.front.schedule import Directive, Schedule
from codegen.front.types import BinaryField, Word
from codegen.labels import tag
from codegen.machine import ir as machine
from codegen.machine.context import Context
from codegen.machine.conventions import reserved_registers
from codegen.select.function import select_function

from .kernel import Kernel
from .plan import make_plan
from .steps import field_of, is_product, rewritten, sparse_factor, split
from .tables import table_formula

_HOT = 8
"""A private formula that runs this often deserves a product of its own."""
_MOST_PARAMETERS = 4


def is_binary(function: FormulaFunction) -> bool:
    return any(
        isinstance(node.type, BinaryField) or node.operation is Operation.CLMUL
        for node in function.formula.nodes
    )


def knobs(function: FormulaFunction, context: Context) -> dict[str, list[Directive]]:
    """For each directive, the lines that `tune` may try."""
    tiles = context.target.core.carryless
    found = {
        "multiply": [Directive("multiply", ("karatsuba",), {"levels": k}) for k in range(1, 6)],
        "base": [
            Directive("base", (base,), {"block": block})
            for base in tiles.BLOCKS
            for block in range(1, prepared.BLOCK + 1)
        ],
        "reduce": [Directive("reduce", (method,)) for method in ("fold", "barrett")],
        "fuse": [Directive("fuse", (kind,)) for kind in ("always", "never")],
    }

    def is_legal(line: Directive) -> bool:
        try:
            _Compilation(replace(function, schedule=Schedule((line,))), context)
        except InputError:
            return False
        return True

    legal = {name: list(filter(is_legal, lines)) for name, lines in found.items()}
    return {name: lines for name, lines in legal.items() if lines}


def compile_formula(function: FormulaFunction, context: Context) -> machine.Function:
    return _Compilation(function, context).run()


class _Compilation:
    def __init__(self, function: FormulaFunction, context: Context) -> None:
        self.function, self.context, self.target = function, context, context.target
        self.schedule = function.schedule or Schedule()
        self.reserved = tuple(
            str(name) for directive in self.schedule.all("reserve") for name in directive.arguments
        )
        self.field = field_of(function.formula)
        bits = (
            self.field.bits
            if self.field
            else min(
                node.type.bits for node in function.formula.nodes if isinstance(node.type, Word)
            )
        )
        kept = reserved_registers(self.target, (*context.options.reserve, *self.reserved))
        self.plan = make_plan(self.schedule, -(-bits // self.target.word_bits), context, len(kept))

    def run(self) -> machine.Function:
        function = self.function
        formula = rewritten(function.formula, self.plan.tables)
        self.context.dumps.setdefault(function.name, {})["formula"] = partial(str, formula)
        if self._fuses(formula):
            return self._fused(function.name, function.exported, formula)
        return self._calls(
            FormulaFunction(function.name, function.exported, formula, location=function.location)
        )

    def _makes_tables(self, node: Node) -> bool:
        return (
            node.operation is Operation.CONVERT
            and isinstance(node.type, BinaryField)
            and prepared.form_of(node.type, self.target.word_bits) is prepared.Form.TABLES
        )

    def _fuses(self, formula: Formula) -> bool:
        products = sum(is_product(formula, node) for node in formula.nodes)
        if (
            len(formula.outputs) > 1
            or formula.parameters > _MOST_PARAMETERS
            or any(
                node.operation is Operation.POWER or self._makes_tables(node)
                for node in formula.nodes
            )
        ):
            return False
        if self.plan.fuse is not None:
            return self.plan.fuse
        hot = self.function.exported or self.function.runs >= _HOT
        return not products or products == 1 and hot and self.context.options.opt != "size"

    def _fused(self, name: str, exported: bool, formula: Formula) -> machine.Function:
        kernel = Kernel(name, exported, self.reserved, formula, self.plan, self.context)
        code = kernel.build()
        choices = self.context.choices.setdefault(name, [])
        if any(is_product(formula, node) for node in formula.nodes):
            choices += map(str, self.plan.directives())
        choices += (f"reduce {method}" for method in dict.fromkeys(kernel.reductions))
        return code

    def _calls(self, function: FormulaFunction) -> machine.Function:
        caller, steps = Caller(function, self.target), split(function.formula, self.plan.squares)
        call_steps(caller, function.formula, steps, self)
        if not function.exported and (callee := caller.only_callee()):
            return self.context.functions[callee]
        caller.function.schedule = Schedule(self.schedule.all("reserve"))
        self.context.choices.setdefault(function.name, []).append(
            f"split into {sum(step.repeat for step in steps)} call(s) of shared kernels"
        )
        self.context.dumps.setdefault(function.name, {})["calls"] = partial(
            show_function, caller.function
        )
        return select_function(caller.function, self.context)

    def table(self, constant: Node) -> None:
        """Constants are immediates in the code that uses them."""

    def kernel(self, formula: Formula, repeat: int) -> str:
        last = formula.nodes[-1]
        multiplies = last.operation in (
            Operation.MUL,
            Operation.CLMUL,
            Operation.FROM_BYTES,
            Operation.CONVERT,
        )
        content = (formula.nodes, self.plan if multiplies else None, self.reserved)
        name = f"{self.field or 'polynomial'}_{_verb(formula)}_{tag(content)}"
        if name in self.context.functions:
            return name
        if self._makes_tables(last):
            assert self.field
            size = prepared.element_size(self.field, self.target.word_bits)
            code = self._calls(FormulaFunction(name, False, table_formula(self.field, size)))
        else:
            code = self._fused(name, False, formula)
        self.context.functions[name] = code
        return name


def _verb(formula: Formula) -> str:
    last = formula.nodes[-1]
    if last.operation is Operation.MUL and sparse_factor(formula, last):
        return "scale"
    if len(last.operands) == 2 and is_product(formula, last) and len(set(last.operands)) == 1:
        return "sqr"
    return "copy" if last.operation in (Operation.INPUT, Operation.CANONICAL) else last.operation
