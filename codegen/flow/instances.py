"""Lowers each function that an export needs, and chooses which calls to inline."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from codegen.errors import InputError, Location
from codegen.front import layout, nodes, types
from codegen.front.oracle import run
from codegen.front.schedule import Schedule

from . import directives, ir
from .builder import Builder, Tables
from .bulk import Action, Bulk
from .formula import Operation
from .ir import Address, Effect, Operand
from .notes import Notes
from .passes import optimise
from .rewrite import inline
from .statements import Statements, by_value, pointed, register_width
from .traits import Traits
from .unroll import MOST_STATEMENTS, Budget

# Bytes of flash that speed may spend. Where field arithmetic takes the time, word code gets little.
_FOR_WORDS = 6500
_AROUND_FIELDS = 2500
_FOR_LOOP_AROUND_FIELDS = 220
_INLINED_AROUND_FIELDS = 110

_INLINED_FRAME = 64  # bytes of RAM
_PRODUCTS = (Operation.MUL, Operation.WIDE_MUL)


@dataclass
class Instance:
    """A function, for arguments of one alignment and address space."""

    source: nodes.Function
    function: ir.Function
    schedule: Schedule
    budget: Budget


class Instances:
    """The functions of one export. No choice here depends on the unit's other exports."""

    def __init__(
        self,
        export: nodes.Function,
        traits: Traits,
        tables: Tables,
        notes: Notes,
        tabulated: dict[nodes.Function, tuple[int, ...]],
    ) -> None:
        self.traits, self.tables, self.notes, self.tabulated = traits, tables, notes, tabulated
        self.sites = _call_sites(export)
        self.around_fields = any(map(_multiplies, (export, *self.sites)))
        self.by_name: dict[str, Instance] = {}
        self._names: dict[object, str] = {}
        self._sizes: dict[nodes.Function, int] = {}
        referents = [self._referent(each, None) for each in pointed(export, True)]
        self.export = self._lower(export, export.name, True, referents, Schedule())

    def note(self, location: Location) -> ir.Note:
        return self.notes.at(location)

    def entries(self, function: nodes.Function) -> tuple[int, ...] | None:
        if not directives.tabulates(function, self.traits):
            return None
        if function not in self.tabulated:
            type_ = function.parameters[0].type
            assert isinstance(type_, types.Word)
            results = (run(function, [x])["result"] for x in range(1 << type_.bits))
            self.tabulated[function] = tuple(each for each in results if isinstance(each, int))
        return self.tabulated[function]

    def _referent(self, variable: nodes.Variable, address: Address | None) -> ir.Referent:
        """What a parameter points to: at `address` in a call, or else wherever C may put it."""
        type_ = variable.type
        target, is_bytes = self.traits.target, types.is_byte_string(type_)
        size = None if isinstance(type_, types.Slice) else layout.size_of(type_, target)
        align = min(layout.align_of(type_, target), self.traits.word_bytes)
        if address is None and not is_bytes and not isinstance(type_, types.Word | types.Slice):
            align = self.traits.word_bytes
        elif address and not self.around_fields and not self.traits.for_size:
            align = max(align, address.align)
        family = "bytes" if is_bytes else type_
        flash = address.flash if address else variable.flash and self.traits.separate_flash
        return ir.Referent(size, align, flash, family)

    def _budget(self, source: nodes.Function) -> Budget:
        measure = self.traits.instructions
        if self.around_fields:
            return Budget(measure(_AROUND_FIELDS), measure(_FOR_LOOP_AROUND_FIELDS))
        return Budget(measure(_FOR_WORDS), measure(_FOR_WORDS))

    def _admit(self, source: nodes.Function) -> None:
        if source.kind != "plain":
            raise InputError(
                f"'{source.name}' works on shares, and cannot be built as plain code",
                source.location,
                "export it, or call it from a masked function",
            )

    def _must_inline(self, source: nodes.Function) -> bool:
        return bool(directives.inlining(source))

    def _size(self, source: nodes.Function) -> int:
        """Its operations, with those of the calls that must be inlined. Too many are refused."""
        if source not in self._sizes:
            statements = list(nodes.walk(source.body))
            inlined = sum(
                self._size(each.function)
                for each in statements
                if isinstance(each, nodes.Call) and self._must_inline(each.function)
            )
            if inlined > MOST_STATEMENTS:
                raise InputError(
                    f"inlining gives {inlined:,} operations in '{source.name}'",
                    source.location,
                    f"the limit is {MOST_STATEMENTS:,}; use a loop, "
                    "or let the compiler choose what to inline",
                )
            self._sizes[source] = (
                inlined
                + len(statements)
                + sum(
                    isinstance(expr, nodes.Op)
                    for statement in statements
                    for top in nodes.expressions(statement)
                    for expr in nodes.subexpressions(top)
                )
            )
        return self._sizes[source]

    def _lower(
        self,
        source: nodes.Function,
        name: str,
        exported: bool,
        referents: Sequence[ir.Referent],
        inherited: Schedule,
    ) -> Instance:
        self._admit(source)
        self._size(source)
        directives.validate(source, self.traits)
        own = directives.passed_down(source.schedule).directives
        schedule = inherited.extended(each for each in own if each not in inherited.directives[-1:])
        lowering = Statements(Builder(self.traits, self.tables), source, schedule, self)
        function = lowering.function(name, exported, referents)
        local = (each for each in source.schedule.directives if each not in own)
        function.schedule, budget = schedule.extended(local), self._budget(source)
        return Instance(
            source, optimise(function, self.traits, self.tables, budget), schedule, budget
        )

    def call(
        self,
        builder: Builder,
        function: nodes.Function,
        schedule: Schedule,
        args: Sequence[Operand | Address],
        effects: Sequence[Effect],
    ) -> Operand | None:
        if function.external:
            return _external_call(builder, function, args, effects)
        addresses = [arg for arg in args if isinstance(arg, Address)]
        referents = tuple(
            self._referent(variable, address)
            for variable, address in zip(pointed(function, False), addresses, strict=True)
        )
        key = (function, referents, schedule)
        if key not in self._names:
            name = self._names[key] = f"{function.name}#{len(self._names)}"
            self.by_name[name] = self._lower(function, name, False, referents, schedule)
        callee = self.by_name[self._names[key]]
        if self._inlines(callee, schedule, len(args)):
            return inline(builder, callee.function, args)
        word = callee.function.result
        secret = bool(function.result and function.result.secret)
        result = ir.Value(word.width, secret) if word else None
        builder.add(
            ir.Call(
                callee.function.name,
                tuple(args),
                result,
                effects=tuple(effects),
                observable=any(map(ir.is_observable, ir.walk(callee.function.body))),
            )
        )
        return result

    def _inlines(self, callee: Instance, schedule: Schedule, arguments: int) -> bool:
        if self._must_inline(callee.source) or directives.inlining(callee.source) is False:
            return self._must_inline(callee.source)
        if callee.schedule.all("reserve") != schedule.all("reserve"):
            return False
        traits, body = self.traits, callee.function.body
        statements = list(ir.walk(body))
        steps = [
            each for each in statements if isinstance(each, Bulk) and each.action is Action.STEP
        ]
        if steps:
            # A function is a formula's boundary, so that its code is shared; but a mere operator
            # is better fused with what is around it.
            operations = [node.operation for step in steps for node in step.nodes]
            return (
                callee.schedule == schedule
                and all(isinstance(each, Bulk | ir.Declare) for each in statements)
                and sum(isinstance(each, Bulk) for each in statements) <= 4
                and sum(map(operations.count, _PRODUCTS)) <= 1
                and not {Operation.INVERSE, Operation.POWER}.intersection(operations)
            )
        frame = sum(each.slot.size for each in statements if isinstance(each, ir.Declare))
        if self.around_fields and frame > _INLINED_FRAME:
            return False  # its locals would lie under all of the caller's other calls
        cost, sites = traits.cost(body), self.sites[callee.source]
        if cost <= 4 + 1.5 * arguments * traits.limbs(traits.pointer_bits):
            return True
        if self.around_fields:
            return not traits.for_size and cost <= traits.instructions(_INLINED_AROUND_FIELDS)
        if traits.for_size:
            return (sites - 1) * cost <= sites * (2 + arguments) + _traffic(body, traits)
        return sites == 1 or sites * cost <= traits.instructions(_FOR_WORDS)


def _external_call(
    builder: Builder,
    function: nodes.Function,
    args: Sequence[Operand | Address],
    effects: Sequence[Effect],
) -> Operand | None:
    returned, result = function.result, None
    if returned and by_value(returned, True, True):
        result = ir.Value(register_width(returned.type), returned.secret)
    builder.add(ir.Call(function.name, tuple(args), result, effects=tuple(effects), external=True))
    return result


def _traffic(body: list[ir.Statement], traits: Traits) -> float:
    """The loads and stores that inlining can remove, and twice that for the caller's side."""
    return 2 * sum(
        traits.own_cost(each)
        for each in body
        if isinstance(each, ir.Load | ir.Store)
        and each.address.index is None
        and traits.is_small(each.address.base)
    )


def _call_sites(export: nodes.Function) -> Counter[nodes.Function]:
    sites: Counter[nodes.Function] = Counter()
    pending = [export]
    while pending:
        for statement in nodes.walk(pending.pop().body):
            if isinstance(statement, nodes.Call):
                sites[statement.function] += 1
                if sites[statement.function] == 1:
                    pending.append(statement.function)
    return sites


def _multiplies(function: nodes.Function) -> bool:
    return any(
        isinstance(expr, nodes.Op)
        and expr.op in ("mul", "inverse", "pow")
        and isinstance(expr.type, types.PrimeField | types.ExtensionField)
        for statement in nodes.walk(function.body)
        for top in nodes.expressions(statement)
        for expr in nodes.subexpressions(top)
    )
