"""Counts the cycles of an op whose path the static count cannot follow, by running its code.

Only public data steers, so a run on any secrets gives the cycles for all. For the same reason a
callee that takes a fixed time and makes only secrets need not run: its cycles are added instead.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from random import Random

from codegen.cases.case import RANDOM, Case, Integer, c_arguments, value_of
from codegen.cases.producers import can_refuse
from codegen.cases.samples import leaves, sample
from codegen.cases.source import called
from codegen.flow import ir as flow
from codegen.flow.expressions import has_field
from codegen.flow.formula_steps import WIDEST_WORD
from codegen.flow.instances import has_public_member
from codegen.front import nodes, types
from codegen.front.layout import size_of
from codegen.front.oracle import meets
from codegen.front.signature import Parameter, signature_of
from codegen.machine.code import Compiled, Counted, PerBlock
from codegen.machine.emulator import Crash
from codegen.machine.execute import Buffer, Linked, TooLarge

from .unit import CompiledUnit

_MOST_INSTRUCTIONS = 600_000  # for all the runs of one op, in `build`
_LONG = 256  # elements; no block is larger
_TOLERANCE = 0.02
_COMPARISONS = ("eq", "ne", "lt", "le")
_OTHER_LENGTHS = (0, 8, 12, 16)  # of the slices that are held still, as a nonce or a tag may be

Lengths = Mapping[str, int]


@dataclass(frozen=True)
class Run:
    cycles: int
    visits: Counter[tuple[str, int]]
    """How often each line ran, by its function's name and its index."""
    result: int | None


def count_cycles(unit: CompiledUnit) -> None:
    """Gives each export that has no exact count what running it can tell."""
    for op in unit.program.exports:
        code = unit.exports[op.name]
        if not code.exact and not takes_public_data(op):
            with suppress(TooLarge, Crash):
                code.counted = _counted(Runner(unit, op, _MOST_INSTRUCTIONS), code)
        if code.counted and code.counted.for_every_input:
            code.cycles, code.exact = code.counted.cycles, True


def takes_public_data(op: nodes.Function) -> bool:
    """Beside lengths, and the members of a context, for which 0 stands for a fresh one."""
    return any(
        not one.secret and one.mode != "out" and not one.starts_unset for one in op.parameters
    )


class Runner:
    def __init__(self, unit: CompiledUnit, op: nodes.Function, budget: int, skips: bool = True):
        self.unit, self.op, self.signature, self.left = unit, op, signature_of(op), budget
        self.slices = [
            one for one in self.signature.parameters if isinstance(one.type, types.Slice)
        ]
        self._empty = unit.context.compiled(unit.context.builder("empty").finish())
        self._skipped = {
            code.name: code.cycles for code in _skippable(unit, op) if skips and code.exact
        }
        self._linked = self._link()
        self._runs: dict[tuple[int, ...], Run | None] = {}
        self._roomy = False
        self.refused = False  # in the latest run

    def _link(self) -> Linked:
        functions = [
            replace(self._empty, name=code.name) if code.name in self._skipped else code
            for code in self.unit.functions
        ]
        return Linked(self.unit.target, functions, self.unit.tables)

    def skip_more(self) -> None:
        """Times once each callee that only constants steer, so that it need not run again."""
        sources = {function.name: function for function in self.unit.flow.functions}
        for code in _skippable(self.unit, self.op):
            source = sources[code.origin]
            if code.exact or not isinstance(source, flow.Function) or not source.takes_only_secrets:
                continue
            buffers = {
                str(n): Buffer(bytes(place.size or 0), self.unit.target.word_bytes, place.flash)
                for n, parameter in enumerate(source.params)
                if (place := parameter.referent)
            }
            arguments = [str(n) if str(n) in buffers else 0 for n in range(len(source.params))]
            self._skipped[code.name] = self._call(code.name, arguments, buffers).cycles
            self._linked = self._link()

    def find_a_context(self) -> None:
        """If the op refuses one of zeros, its wide public members may count what is left."""
        if can_refuse(self.op) and not reveals(self.op):
            self.cycles(self.lengths([], 0, _LONG))
            self._roomy = self.refused
            self._runs.clear()

    def _context(self, type_: types.Type) -> bytes:
        data = bytearray(size_of(type_, self.unit.target))
        for leaf in leaves(type_, self.unit.target) if self._roomy else ():
            if leaf.public and isinstance(leaf.type, types.Word) and leaf.type.bits >= 32:
                data[leaf.place.start + 3] = 0x40
        return bytes(data)

    def case(self, lengths: Lengths) -> Case | None:
        """Random secrets. None if the op requires other lengths."""
        target, random = self.unit.target, Random(0)
        data = {}
        for one in self.signature.parameters:
            type_ = one.type
            if isinstance(type_, types.Slice):
                type_ = types.Array(type_.element, lengths[one.name])
            if has_public_member(type_):
                data[one.name] = self._context(type_)
            else:
                data[one.name] = sample(type_, target, "random", random)
        inputs = [one for one in self.signature.parameters if one.mode != "out"]
        admitted = meets(self.op, [value_of(one, data[one.name], target) for one in inputs])
        return Case("random", data) if admitted else None

    def run(self, case: Case) -> Run:
        target, signature = self.unit.target, self.signature
        arguments = [
            argument.value if isinstance(argument, Integer) else argument
            for argument in c_arguments(signature, case, target)
        ]
        buffers = {
            case.buffer(one): Buffer(case.data[one.name], one.alignment(target), one.variable.flash)
            for one in signature.parameters
            if not one.by_value
        }
        buffers[RANDOM] = Buffer(Random(0).randbytes(self.unit.random_bytes.get(self.op.name, 0)))
        if any(function.external for function in called(self.op)):
            raise Crash("it calls the firmware")
        return self._call(self.op.name, arguments, buffers)

    def _call(
        self, name: str, arguments: Sequence[int | str], buffers: Mapping[str, Buffer]
    ) -> Run:
        returned = self._linked.call(name, arguments, buffers, self.left)
        self.left -= returned.instructions
        visits, skipped = Counter[tuple[str, int]](), Counter[str]()
        for (code, index), times in self._linked.visits(returned).items():
            if code.name in self._skipped:
                skipped[code.name] = times
            else:
                visits[code.name, index] = times
        extra = (self._skipped[callee] - self._empty.cycles for callee in skipped.elements())
        return Run(returned.cycles + sum(extra), visits, returned.result)

    def cycles(self, lengths: Lengths) -> int | None:
        key = tuple(lengths[one.name] for one in self.slices)
        if key not in self._runs:
            case = self.case(lengths)
            self._runs[key] = self.run(case) if case else None
        run = self._runs[key]
        self.refused = bool(run and run.result and can_refuse(self.op))
        return run.cycles if run else None

    def groups(self) -> list[list[Parameter]]:
        """The slices that grow together: each alone, unless the op requires otherwise."""
        alone = [
            [one]
            for one in self.slices
            if any(self.case(self.lengths([one], 48, other)) for other in _OTHER_LENGTHS)
        ]
        rest = [one for one in self.slices if [one] not in alone]
        return [*alone, rest] if rest else alone

    def lengths(self, grown: list[Parameter], length: int, others: int) -> Lengths:
        return {one.name: length if one in grown else others for one in self.slices}

    def resting_length(self) -> int:
        """The least for the other slices at which the op does its work, and does not refuse."""
        if len(self.slices) < 2 or not (self.signature.returns or self.op.requires):
            return 0
        cycles = {other: self.cycles(self.lengths([], 0, other)) or 0 for other in _OTHER_LENGTHS}
        return next(other for other in cycles if 4 * cycles[other] >= max(cycles.values()))


def _counted(runner: Runner, code: Compiled) -> Counted | None:
    op, options = runner.op, runner.unit.options
    constant_time = "variable-time" not in options.allow
    if constant_time and runner.slices:
        runner.skip_more()
    runner.find_a_context()
    if not runner.slices:
        cycles = runner.cycles({})
        steered = (
            reveals(op)
            or not constant_time
            or any(has_public_member(one.type) for one in op.parameters if one.mode != "out")
        )
        # What a skipped callee leaves may send the run down a short path of failure.
        if cycles is None or (reveals(op) and 2 * cycles < code.cycles):
            return None
        refused = runner.refused and steered and not reveals(op)
        return Counted(cycles, refused=refused, for_every_input=not steered and not op.requires)
    rest = runner.resting_length()
    blocks = [block for group in runner.groups() if (block := _per_block(runner, group, rest))]
    grown = {name: block.elements for block in blocks for name in block.slices}
    held = {one.name: rest for one in runner.slices if one.name not in grown}
    if not blocks or not (cycles := runner.cycles(held | grown)):
        return None
    fixed = cycles - sum(block.cycles for block in blocks)
    return Counted(fixed, tuple(blocks), tuple(held.items()), refused=runner.refused)


def _per_block(runner: Runner, grown: list[Parameter], rest: int) -> PerBlock | None:
    """For the least block of which each takes the same cycles, in a short input and a long one."""

    def cycles(length: int) -> int:
        return runner.cycles(runner.lengths(grown, length, rest)) or 0

    at_rest, long_slope = cycles(rest), None
    for size in _block_sizes(runner.op):
        one, two = cycles(size), cycles(2 * size)
        step, many = two - one, max(_LONG // size + 1, 3)
        if step <= 0 or 2 * one < at_rest or (long_slope and step / size < long_slope / 2):
            continue
        long_step = (cycles(many * size) - one) / (many - 1)
        if abs(long_step - step) <= _TOLERANCE * step:
            are_bytes = types.is_byte_string(grown[0].type)
            return PerBlock(tuple(one.name for one in grown), size, are_bytes, round(long_step))
        long_slope = long_step / size
    return None


def _block_sizes(op: nodes.Function) -> list[int]:
    """The pieces that the source takes from slices, and the numbers that it compares with."""
    found: list[object] = [16, 64]
    for statement, expression in _expressions(op):
        if isinstance(statement, nodes.For) and not isinstance(statement.trips, nodes.Const):
            found.append(abs(statement.step))
        if isinstance(expression, nodes.View) and isinstance(expression.type, types.Array):
            found += [expression.type.length] * isinstance(expression.base.type, types.Slice)
        if isinstance(expression, nodes.Op) and expression.op in _COMPARISONS:
            parts = nodes.subexpressions(expression) if not expression.secret else ()
            found += [part.value for part in parts if isinstance(part, nodes.Const)]
    return sorted(
        {size for size in found if isinstance(size, int) and 0 < size <= _LONG and size % 4 == 0}
    )


def _expressions(op: nodes.Function) -> Iterator[tuple[nodes.Statement, nodes.Expr]]:
    for function in called(op):
        for statement in nodes.walk(function.body):
            for top in nodes.expressions(statement):
                yield from ((statement, part) for part in nodes.subexpressions(top))


def reveals(op: nodes.Function) -> bool:
    """Whether what is computed as a secret may steer it."""
    return any(
        (isinstance(expression, nodes.Op) and expression.op == "declassify")
        or (isinstance(statement, nodes.Call) and statement.leaves_public)
        for statement, expression in _expressions(op)
    )


def _skippable(unit: CompiledUnit, op: nodes.Function) -> Iterator[Compiled]:
    sources = {function.name: function for function in unit.flow.functions}
    public_formulas = any(
        isinstance(expression, nodes.Op) and not expression.secret and _is_wide(expression)
        for _, expression in _expressions(op)
    )
    for code in unit.functions:
        source = sources.get(code.origin)
        blind = (
            source.makes_only_secrets if isinstance(source, flow.Function) else not public_formulas
        )
        if not code.exported and source and blind:
            yield code


def _is_wide(op: nodes.Op) -> bool:
    return any(
        has_field(part.type) or (isinstance(part.type, types.Word) and part.type.bits > WIDEST_WORD)
        for part in (op, *op.args)
    )
