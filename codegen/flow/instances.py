"""Lowers each function that the exports need, once for each kind of arguments that it gets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from codegen.errors import InputError, Location
from codegen.front import layout, nodes, types
from codegen.front.oracle import run
from codegen.front.schedule import Schedule

from . import directives, ir
from .builder import Builder, Tables
from .bulk import Bulk, is_step
from .formula import Operation
from .ir import Address, Effect, Operand
from .notes import Notes
from .passes import optimise
from .reroll import Reroller
from .rewrite import inline
from .statements import Statements, by_value, pointed, register_width
from .traits import Traits
from .unroll import MOST_STATEMENTS
from .work import Work

_SMALL_FUNCTION = 40  # statements; one that is larger is not copied for a better alignment
_PRODUCTS = (Operation.MUL, Operation.WIDE_MUL)


@dataclass
class Instance:
    """A function, for arguments of one alignment and address space."""

    source: nodes.Function
    function: ir.Function
    schedule: Schedule
    referents: tuple[ir.Referent, ...]


class Instances:
    def __init__(
        self,
        exports: Sequence[nodes.Function],
        traits: Traits,
        tables: Tables,
        notes: Notes,
    ) -> None:
        self.traits, self.tables, self.notes = traits, tables, notes
        self.tabulated: dict[nodes.Function, tuple[int, ...]] = {}
        self.exports = [export.name for export in exports]
        self._apart = set(self.exports)  # functions that are never inlined
        self.by_name: dict[str, Instance] = {}
        self._names: dict[object, str] = {}
        self._sizes: dict[nodes.Function, int] = {}
        for export in exports:
            referents = tuple(
                self._referent(parameter, None) for parameter in pointed(export, True)
            )
            self._lower(export, export.name, True, referents, Schedule())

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
        elif address:
            align = max(align, address.align)
        family = "bytes" if is_bytes else type_
        flash = address.flash if address else variable.flash and self.traits.separate_flash
        return ir.Referent(size, align, flash, family)

    def _admit(self, source: nodes.Function) -> None:
        if source.kind != "plain":
            raise InputError(
                f"'{source.name}' works on shares, and cannot be built as plain code",
                source.location,
                "export it, or call it from a masked function",
            )

    def _must_inline(self, source: nodes.Function) -> bool:
        return bool(directives.inlining(source))

    def _unrolls(self, source: nodes.Function) -> bool:
        """Whether a schedule has unrolled some of its code, which must then stay so."""
        calls = (call for call in nodes.walk(source.body) if isinstance(call, nodes.Call))
        return any(copies != 1 for copies in directives.unrolling(source).values()) or any(
            self._must_inline(callee) and self._unrolls(callee)
            for callee in dict.fromkeys(call.function for call in calls)
        )

    def _size(self, source: nodes.Function) -> int:
        """Its operations, with those of the calls that must be inlined. Too many are refused."""
        if source not in self._sizes:
            statements = list(nodes.walk(source.body))
            inlined = sum(
                self._size(statement.function)
                for statement in statements
                if isinstance(statement, nodes.Call) and self._must_inline(statement.function)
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
        referents: tuple[ir.Referent, ...],
        inherited: Schedule,
    ) -> Instance:
        self._admit(source)
        self._size(source)
        directives.validate(source, self.traits)
        own = directives.passed_down(source.schedule).directives
        schedule = inherited.extended(
            access for access in own if access not in inherited.directives[-1:]
        )
        lowering = Statements(Builder(self.traits, self.tables), source, schedule, self)
        function = lowering.function(name, exported, referents)
        local = (directive for directive in source.schedule.directives if directive not in own)
        function.schedule = schedule.extended(local)
        function.takes_only_secrets = _takes_only_secrets(source)
        function.makes_only_secrets = all(
            variable.secret and not has_public_member(variable.type)
            for variable in (source.result, *source.parameters)
            if variable and (variable.mode != "in" or variable is source.result)
        )
        if self.traits.for_size and not self.traits.masked and not self._unrolls(source):
            function = Reroller(Builder(self.traits, self.tables)).function(function)
        function = optimise(function, self.traits, self.tables)
        self.by_name[name] = Instance(source, function, schedule, referents)
        return self.by_name[name]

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
        callee = self._instance(function, referents, schedule)
        if self._inlines_now(callee, schedule, len(args)):
            return inline(builder, callee.function, args)
        if not self._may_inline(callee, schedule):
            self._apart.add(callee.function.name)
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

    def _instance(
        self, source: nodes.Function, referents: tuple[ir.Referent, ...], schedule: Schedule
    ) -> Instance:
        """One copy serves all alignments, unless it is small and the core needs them."""
        unaligned = tuple(replace(referent, align=1) for referent in referents)
        small = self._size(source) <= _SMALL_FUNCTION and not self.traits.for_size
        gains = small and not self.traits.unaligned_words
        key = (source, referents if gains else unaligned, schedule)
        name = self._names.setdefault(key, f"{source.name}#{len(self._names)}")
        if known := self.by_name.get(name):
            weakest = tuple(
                min(pair, key=lambda referent: referent.align)
                for pair in zip(known.referents, referents, strict=True)
            )
            if weakest == known.referents:
                return known
            referents = weakest
        return self._lower(source, name, False, referents, schedule)

    def _inlines_now(self, callee: Instance, schedule: Schedule, arguments: int) -> bool:
        """Whether inlining is demanded, or can only gain. The planner decides the other calls."""
        if self._must_inline(callee.source):
            return True
        if not self._may_inline(callee, schedule):
            return False
        statements = list(ir.walk(callee.function.body))
        if steps := list(filter(is_step, statements)):
            # A function is a formula's boundary, so that its code is shared; but a mere operator
            # is better fused with what is around it.
            operations = [node.operation for step in steps for node in step.nodes]
            return (
                callee.schedule == schedule
                and all(isinstance(statement, Bulk | ir.Declare) for statement in statements)
                and sum(isinstance(statement, Bulk) for statement in statements) <= 4
                and sum(map(operations.count, _PRODUCTS)) <= 1
                and not {Operation.INVERSE, Operation.POWER}.intersection(operations)
            )
        work = Work(self.traits)
        call = work.of(ir.Call("", (ir.Const(8, 0),) * arguments))
        return sum(work.of(statement).flash for statement in statements) <= call.flash

    def _may_inline(self, callee: Instance, schedule: Schedule) -> bool:
        same_registers = callee.schedule.all("reserve") == schedule.all("reserve")
        return same_registers and directives.inlining(callee.source) is not False

    def in_order(self) -> dict[str, ir.Function]:
        """The exports and what they still call, with callers before their callees."""
        found: dict[str, ir.Function] = {}

        def visit(name: str) -> None:
            function = self.by_name[name].function
            for call in filter(ir.is_private_call, ir.walk(function.body)):
                if not isinstance(call, Bulk) and call.callee not in found:
                    visit(call.callee)
            found[name] = function

        for name in reversed(self.exports):
            visit(name)
        return dict(reversed(found.items()))

    def inlinable(self) -> dict[str, ir.Function]:
        """Those whose calls the planner may inline."""
        return {
            name: instance.function
            for name, instance in self.by_name.items()
            if name not in self._apart and not any(map(is_step, ir.walk(instance.function.body)))
        }


def _takes_only_secrets(source: nodes.Function) -> bool:
    return not any(
        not given.secret or has_public_member(given.type) or isinstance(given.type, types.Slice)
        for given in source.parameters
    )


def has_public_member(type_: types.Type) -> bool:
    if isinstance(type_, types.Array | types.Slice):
        return has_public_member(type_.element)
    members = type_.members if isinstance(type_, types.Struct) else ()
    return any(member.public or has_public_member(member.type) for member in members)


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
