"""Compiles a masked fn or a gadget: to shares, to machine code, and then apart."""

from dataclasses import replace

from codegen.errors import InputError
from codegen.flow import ir
from codegen.flow.builder import Builder, Tables
from codegen.flow.flatten import flatten
from codegen.flow.notes import Notes
from codegen.flow.passes import finish, optimise
from codegen.flow.plan import planned_alone
from codegen.flow.traits import Traits
from codegen.front import nodes
from codegen.front.config import Config
from codegen.front.library import library_ops
from codegen.front.load import load_program
from codegen.machine import ir as machine
from codegen.machine.context import Context
from codegen.select.function import select_function
from codegen.target.operands import Mem, Pair
from codegen.target.record import Record

from .arguments import arguments_of
from .gadgets import Gadget, Straightener, as_operator, check
from .harden import CELL, Hardener
from .randomness import read_randomness
from .shares import Kit, Sharer
from .tracking import Choices, track

DEFAULTS = "gadgets"
"""The library's module whose exports a masked fn falls back on."""
_UNROLLED_BYTES = 1200


def add_masked_ops(program: nodes.Program, unit: ir.Unit, context: Context) -> dict[str, int]:
    """Add the exports on shares to the flow code, and their machine code to the context.

    Return the random bytes that each takes.
    """
    masker, random_bytes = Masker(program, context), {}
    for source in program.exports:
        if source.kind == "plain":
            continue
        try:
            function, random_bytes[source.name] = masker.compiled(source, thrifty=True)
        except InputError:
            # Under a fresh mask for each product, every share is a plain sum of masks.
            function, random_bytes[source.name] = masker.compiled(source, thrifty=False)
        unit.functions.append(function)
        unit.tables += [table for table in _tables_of(function) if table not in unit.tables]
    return random_bytes


def _tables_of(function: ir.Function) -> list[ir.Table]:
    bases = (address.base for line in ir.walk(function.body) for address in ir.addresses(line))
    return list(dict.fromkeys(base for base in bases if isinstance(base, ir.Table)))


def _selected(
    function: ir.Function, source: nodes.Function, random_bytes: int, context: Context
) -> machine.Function:
    code, model = select_function(function, context, tidy=True), context.target.core.leakage
    if _has_secret_loop(function):
        code.comments.append("Carry-save addition: its time gives secrets away. For study only.")
        return code
    _add_harmless_cell(code, context)
    code.harden = Hardener(
        context, arguments_of(source, context.target), random_bytes, source.location
    )
    if model.NEIGHBOURS:
        code.apart = True
        _split_pair_moves(code.body, context.target.core.abi.move(0, 0).record)
    code.comments.append(f"Masked at first order, in the simulated model {model.NAME}.")
    return code


def _has_secret_loop(function: ir.Function) -> bool:
    """As the carry-save adder has. It leaks by design, so nothing more is done for it."""
    loops = (loop for loop in ir.walk(function.body) if isinstance(loop, ir.Loop))
    return any(loop.repeat and loop.repeat.secret for loop in loops)


class Masker:
    def __init__(self, program: nodes.Program, context: Context) -> None:
        self._context, self._target = context, context.target
        self._traits, self._tables = Traits.of(context.target, context.options), Tables()
        self._notes = Notes(program)
        self._defaults: list[Gadget] = []

    def _builder(self) -> Builder:
        return Builder(self._traits, self._tables)

    def _flat(self, source: nodes.Function) -> ir.Function:
        return flatten(source, self._traits, self._tables, self._notes)

    def checked(self, gadget: nodes.Function) -> ir.Function:
        """A gadget's straight-line code, once it is known to be right and not to leak."""
        straight = Straightener(self._builder()).function(self._flat(gadget))
        code = optimise(straight, self._traits, self._tables)
        exact = check(gadget, code, self._target)
        self._context.choices.setdefault(gadget.name, []).append(
            f"no probe of one wire shows a secret; right on {'all' if exact else 'sampled'} inputs"
        )
        return code

    def _operators(self, gadgets: tuple[nodes.Function, ...]) -> list[Gadget]:
        return [as_operator(each, self.checked(each)) for each in gadgets]

    def _kit(self, source: nodes.Function, thrifty: bool) -> Kit:
        if not self._defaults:
            ops = [op for op, entry in library_ops().items() if entry.module == DEFAULTS]
            library = load_program((), ops, Config.of(self._target, self._context.options))
            notes, self._notes = self._notes, Notes(library)
            self._defaults = sorted(self._operators(library.exports), key=self._price)
            self._notes = notes
        fresh = [] if thrifty else [gadget for gadget in self._defaults if gadget.draws]
        return Kit(
            [*self._operators(source.gadgets), *fresh, *self._defaults],
            "variable-time" in self._context.options.allow,
        )

    def _price(self, gadget: Gadget) -> tuple[int, int]:
        """Draws, then instructions; a complement is free where an instruction takes one in."""
        free = {
            kind
            for kind, name in ((ir.Kind.AND, "bic"), (ir.Kind.OR, "orn"))
            if not self._target.portable and name in self._target.records
        }
        ops = [each for each in gadget.code.body if isinstance(each, ir.Op)]
        return gadget.draws, sum(
            op.kind is not ir.Kind.NOT
            or any(op.result in user.args and user.kind not in free for user in ops)
            for op in ops
        )

    def compiled(self, source: nodes.Function, thrifty: bool) -> tuple[ir.Function, int]:
        """With `thrifty`, it starts from the gadgets that take no randomness."""
        context = self._context
        context.choices.pop(source.name, None)
        function, random_bytes = self._shared(source, thrifty)
        if not self._target.portable:
            for table in _tables_of(function):
                context.table(table.name, table.data, table.align)
            code = _selected(function, source, random_bytes, context)
            context.compiled(code)
            context.functions[source.name] = code
        return function, random_bytes

    def _shared(self, source: nodes.Function, thrifty: bool) -> tuple[ir.Function, int]:
        context, traits = self._context, self._traits
        arguments = arguments_of(source, self._target)
        function, said = self._flat(source), context.choices.setdefault(source.name, [])
        if source.kind == "gadget":
            self.checked(source)
        else:
            plain, kit = function, self._kit(source, thrifty)

            def share(choices: Choices, renews: bool) -> Sharer:
                return Sharer(plain, arguments, self._builder(), kit, choices, renews)

            sharer = share({}, False)
            function, choices = (
                (sharer.function, {})
                if _has_secret_loop(sharer.function)
                else track(share, arguments, thrifty)
            )
            said.append(
                f"{sum(each.swapped for each in choices.values())} gadget(s) with operands "
                f"exchanged, {sum(len(each.refreshed) for each in choices.values())} "
                "operand(s) refreshed"
            )
        function, random_bytes = read_randomness(function, traits.pointer_bits)
        function = replace(function, name=source.name)
        function = planned_alone(function, traits, self._tables, _UNROLLED_BYTES)
        return finish(function, traits, self._tables), random_bytes


def _split_pair_moves(body: list[machine.Statement], move: Record) -> None:
    """So that no share is drawn into the register beside another."""
    split: list[machine.Statement] = []
    for statement in body:
        match statement:
            case machine.Op(operands=[Pair() as target, Pair() as source]):
                split += [
                    machine.Op(move, [target.low, source.low], {}),
                    machine.Op(move, [target.high, source.high], {}),
                ]
                continue
            case machine.Loop():
                _split_pair_moves(statement.body, move)
            case machine.Branch():
                for arm in statement.arms:
                    _split_pair_moves(arm, move)
        split.append(statement)
    body[:] = split


def _add_harmless_cell(code: machine.Function, context: Context) -> None:
    """A word of the frame that scrubs can use. A store and a load make it last throughout."""
    builder = context.builder(code.name)
    builder.function.constants = code.constants
    cell = Mem(builder.slot(context.target.word_bytes, CELL), alias=CELL)
    builder.store(cell, code.parameters[0][0])
    builder.emit(context.target.core.abi.LOAD, cell, volatile=True)
    first, last = builder.function.body
    code.body[:] = [first, *code.body, last]
