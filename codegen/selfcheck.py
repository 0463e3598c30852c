"""`build` checks its own work: the finished code runs on the records, against the oracle.

A few inputs catch a fault of the compiler that spoils most results. `verify` looks for rare ones.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from random import Random

from codegen.cases.case import RANDOM, Case, Integer, c_arguments, wrong_outputs
from codegen.cases.samples import sample
from codegen.cases.source import called
from codegen.cases.stream import Cases
from codegen.emit.unit import CompiledUnit
from codegen.errors import InputError, Miscompiled
from codegen.flow.formula import Formula, Operation, Place
from codegen.flow.formula_values import node_value
from codegen.front.layout import align_of, decode, in_range, size_of
from codegen.front.nodes import Function
from codegen.front.oracle import OutOfSteps
from codegen.front.types import Type, Value, is_byte_string
from codegen.machine.code import Compiled
from codegen.machine.emulator import Crash
from codegen.machine.equivalence import faulty_pass
from codegen.machine.execute import Buffer, Linked, TooLarge

_KINDS = ("random", "aliased", "carry-heavy")
# Budgets count instructions, so that the check is the same on every machine. One instruction takes
# about a fiftieth as long to run as to compile.
_RUNS_FOR_EACH_COMPILED = 8
_LEAST_RUN = 30_000
_ORACLE_STEPS_FOR_EACH_RUN = 20


def check_unit(unit: CompiledUnit, formulas: Mapping[str, Formula]) -> None:
    """Raises Miscompiled. `formulas` has what each kernel computes, by its name."""
    for function in unit.functions:
        if name := faulty_pass(unit.target, function):
            raise Miscompiled(f"the {name} pass changed what {function.name} computes")
    checker = _Checker(unit)
    too_slow = [op for op in unit.program.exports if not checker.check_op(op)]
    if too_slow:
        checker.check_formulas(formulas)


class _Checker:
    def __init__(self, unit: CompiledUnit) -> None:
        self.unit, self.target = unit, unit.target
        self.linked = Linked(unit.target, unit.functions, unit.tables)
        compiled = sum(len(function.lines) for function in unit.functions)
        self.budget = _LEAST_RUN + _RUNS_FOR_EACH_COMPILED * compiled
        self.random = Random(0)

    def check_op(self, op: Function) -> bool:
        """Whether the op was quick enough to run whole, on at least one input."""
        left, checked = self.budget, False
        calls_firmware = any(function.external for function in called(op))
        if calls_firmware or self.unit.costs[op.name].cycles > 2 * left:
            return False
        cases = Cases(op, self.target, 0, steps=_ORACLE_STEPS_FOR_EACH_RUN * left)
        for kind in _KINDS:
            with suppress(TooLarge, OutOfSteps, InputError):
                spent = self._run_op(cases, cases.make(kind), left)
                left, checked = left - spent, True
                if spent > left:
                    break
        return checked

    def _run_op(self, cases: Cases, case: Case, budget: int) -> int:
        op, signature, target = cases.function, cases.signature, self.target
        arguments = [
            argument.value if isinstance(argument, Integer) else argument
            for argument in c_arguments(signature, case, target)
        ]
        buffers = {
            case.buffer(one): Buffer(case.data[one.name], one.alignment(target), one.variable.flash)
            for one in signature.parameters
            if not one.by_value
        }
        buffers[RANDOM] = Buffer(self.random.randbytes(self.unit.random_bytes.get(op.name, 0)))
        try:
            returned = self.linked.call(
                op.name, arguments, buffers, budget, target.core.architecture.PRESERVED
            )
        except Crash as crash:
            raise Miscompiled(f"the code for {op.name} fails: {crash}", op.location) from None
        for fault in wrong_outputs(signature, case, returned.result, returned.buffers, target):
            raise Miscompiled(f"in the code for {op.name}, {fault}", op.location)
        return returned.instructions

    def check_formulas(self, formulas: Mapping[str, Formula]) -> None:
        """Callees come first, so what the budget leaves out is mostly calls of checked kernels."""
        left = 2 * self.budget
        for code in sorted(self.unit.functions, key=lambda code: code.cycles):
            formula = formulas.get(code.origin)
            if not formula or code.callees and code.cycles > left:
                continue
            if any(node.operation is Operation.FROM_STORED for node in formula.nodes):
                continue  # it takes only the bytes that another kernel stored
            with suppress(TooLarge):
                left -= self._run_formula(code, formula)

    def _run_formula(self, code: Compiled, formula: Formula) -> int:
        target = self.target
        outputs = [(place, formula.nodes[node].type) for place, node in formula.outputs]
        buffers = self._operands(formula, outputs)
        values: list[Value] = []
        for node in formula.nodes:
            if isinstance(node.value, Place):
                values.append(self._read(buffers[node.value.parameter].data, node.value, node.type))
            else:
                kinds = [formula.nodes[operand].type for operand in node.operands]
                values.append(node_value(node, kinds, [values[x] for x in node.operands], target))
        names = list(map(str, range(len(buffers))))
        try:
            returned = self.linked.call(
                code.name, names, dict(zip(names, buffers, strict=True)), 2 * code.cycles
            )
        except Crash as crash:
            raise Miscompiled(f"the code for {code.name} fails: {crash}") from None
        for place, index in formula.outputs:
            data = returned.buffers[names[place.parameter]]
            if self._read(data, place, formula.nodes[index].type) != values[index]:
                raise Miscompiled(
                    f"the code for {code.name} gives a wrong {formula.describe(place)}"
                )
        return returned.instructions

    def _read(self, memory: bytes, place: Place, type_: Type) -> Value:
        data = memory[place.offset : place.offset + size_of(type_, self.target)]
        if not in_range(type_, data, self.target):
            raise Miscompiled(f"a {type_} is stored outside its range")
        return decode(type_, data, self.target)

    def _operands(self, formula: Formula, outputs: Sequence[tuple[Place, Type]]) -> list[Buffer]:
        """For each pointer, memory that covers its places and holds random inputs."""
        inputs = [(n.value, n.type) for n in formula.nodes if isinstance(n.value, Place)]
        buffers = [Buffer(b"")] * formula.parameters
        for place, type_ in (*outputs, *inputs):
            old, new = buffers[place.parameter], sample(type_, self.target, "random", self.random)
            data = old.data[: place.offset].ljust(place.offset) + new
            alignment = 1 if is_byte_string(type_) else align_of(type_, self.target)
            buffers[place.parameter] = replace(
                old, data=data + old.data[len(data) :], alignment=max(old.alignment, alignment)
            )
        return buffers
