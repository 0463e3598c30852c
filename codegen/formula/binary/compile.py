"""Compiles a formula over GF(2): as one function, or as calls to a shared kernel for each step."""

from collections.abc import Sequence
from dataclasses import replace

from codegen.flow.formula import Formula, FormulaFunction, Node, Operation
from codegen.front import prepared
from codegen.front.schedule import Directive, Schedule
from codegen.front.types import BinaryField, Word
from codegen.labels import tag
from codegen.machine import ir as machine
from codegen.machine.context import Context
from codegen.machine.conventions import reserved_registers

from ..driver import Compilation, Shared
from . import steps
from .kernel import Kernel
from .plan import Plan, make_plan
from .steps import field_of, is_product, rewritten, sparse_factor, split
from .tables import table_formula

_HOT = 8
"""A private formula that runs this often deserves a product of its own."""
_MOST_PARAMETERS = 4


def is_binary(function: FormulaFunction) -> bool:
    return steps.is_binary(function.formula)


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
        trial = replace(function, schedule=Schedule((line,)))
        return bool(BinaryCompilation(trial, Shared(context)).uptake.taken)

    legal = {name: list(filter(is_legal, lines)) for name, lines in found.items()}
    return {name: lines for name, lines in legal.items() if lines}


class BinaryCompilation(Compilation):
    def __init__(self, function: FormulaFunction, shared: Shared) -> None:
        super().__init__(function, shared)
        self.field = field_of(function.formula)
        self.take_directives(self._subjects())
        self.plan = self.read(self.schedule.directives)
        self.formula = rewritten(function.formula, self.plan.tables)

    def _subjects(self) -> set[str]:
        formula = rewritten(self.function.formula, tables=False)
        products = [node for node in formula.nodes if is_product(formula, node)]
        powers = any(node.operation is Operation.POWER for node in formula.nodes)
        present = {
            "multiply": products or powers,
            "base": products or powers,
            "square": powers or any(len(set(node.operands)) == 1 for node in products),
            "reduce": self.field,
            "invert": any(
                node.operation in (Operation.INVERSE, Operation.POWER)
                for node in self.function.formula.nodes
            ),
            "fuse": True,
        }
        return {name for name, found in present.items() if found}

    def read(self, directives: Sequence[Directive]) -> Plan:
        types = [node.type for node in self.function.formula.nodes]
        words = (type_.bits for type_ in types if isinstance(type_, Word))
        limbs = -(-(self.field.bits if self.field else min(words)) // self.target.word_bits)
        kept = reserved_registers(self.target, (*self.context.options.reserve, *self.reserved))
        return make_plan(Schedule(tuple(directives)), limbs, self.context, len(kept))

    def obstacle(self) -> str:
        formula = self.formula
        if len(formula.outputs) > 1:
            return "in a binary field it can have only one output"
        if (count := formula.parameters) > _MOST_PARAMETERS:
            return f"it takes {count} pointers, and at most {_MOST_PARAMETERS} fit the registers"
        if any(node.operation is Operation.POWER for node in formula.nodes):
            return "its inverse or power is a loop of squarings"
        return "it makes tables" if any(map(self._makes_tables, formula.nodes)) else ""

    def fuses(self) -> bool:
        if self.plan.fuse is not None:
            return self.plan.fuse
        products = sum(is_product(self.formula, node) for node in self.formula.nodes)
        hot = self.function.exported or self.function.runs >= _HOT
        return not products or products == 1 and hot and self.context.options.opt != "size"

    def fused(self) -> machine.Function:
        return self._fused(self.function.name, self.function.exported, self.formula)

    def split(self) -> machine.Function:
        return self._calls(replace(self.function, formula=self.formula))

    def _calls(self, function: FormulaFunction) -> machine.Function:
        return self.as_calls(function, function.formula, split(function.formula, self.plan.squares))

    def _makes_tables(self, node: Node) -> bool:
        return (
            node.operation is Operation.CONVERT
            and isinstance(node.type, BinaryField)
            and prepared.form_of(node.type, self.target.word_bits) is prepared.Form.TABLES
        )

    def _fused(self, name: str, exported: bool, formula: Formula) -> machine.Function:
        kernel = Kernel(name, exported, self.reserved, formula, self.plan, self.context)
        code = kernel.build()
        choices = self.context.choices.setdefault(name, [])
        if any(is_product(formula, node) for node in formula.nodes):
            choices += map(str, self.plan.directives())
        choices += (f"reduce {method}" for method in dict.fromkeys(kernel.reductions))
        return code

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
        self.context.functions[name], self.shared.formulas[name] = code, formula
        return name


def _verb(formula: Formula) -> str:
    last = formula.nodes[-1]
    if last.operation is Operation.MUL and sparse_factor(formula, last):
        return "scale"
    if len(last.operands) == 2 and is_product(formula, last) and len(set(last.operands)) == 1:
        return "sqr"
    return "copy" if last.operation in (Operation.INPUT, Operation.CANONICAL) else last.operation
