"""What a flow function may hold. The tests check it after every pass."""

from collections.abc import Callable, Iterable

from . import ir
from .ir import Const, Kind, Operand, Value
from .printer import show_function
from .traits import Traits

after_every_pass = False
"""Set by the tests."""

_Rule = Callable[[int, tuple[Operand, ...]], bool]


def _same(count: int) -> _Rule:
    return lambda width, args: [arg.width for arg in args] == [width] * count


def _shift(width: int, args: tuple[Operand, ...]) -> bool:
    word, amount = args
    return word.width == width and (not isinstance(amount, Const) or amount.value < width)


def _extract(width: int, args: tuple[Operand, ...]) -> bool:
    word, low = args
    return isinstance(low, Const) and low.value + width <= word.width


def _comparison(width: int, args: tuple[Operand, ...]) -> bool:
    return width == 1 and _same(2)(args[0].width, args)


def _product(width: int, args: tuple[Operand, ...]) -> bool:
    return len(args) == 2 and all(arg.width <= width for arg in args)


_WIDTHS: dict[Kind, _Rule] = {
    **dict.fromkeys((Kind.ADD, Kind.SUB, Kind.AND, Kind.OR, Kind.XOR), _same(2)),
    **dict.fromkeys((Kind.EQ, Kind.NE, Kind.LT, Kind.SLT), _comparison),
    **dict.fromkeys((Kind.MUL, Kind.SMUL), _product),
    **dict.fromkeys(ir.SHIFTS, _shift),
    **dict.fromkeys((Kind.ADD_HALVES, Kind.SUB_HALVES), _same(2)),
    Kind.NOT: _same(1),
    Kind.EXTRACT: _extract,
    Kind.CONCAT: lambda width, args: sum(arg.width for arg in args) == width,
    Kind.MASK: lambda _, args: _same(1)(1, args),
    Kind.SEXT: lambda width, args: len(args) == 1 and args[0].width < width,
    Kind.BSWAP: lambda width, args: _same(1)(width, args) and width % 8 == 0 < width - 8,
}


class Invalid(AssertionError):
    """A pass has broken a rule of the layer."""


def checked(function: ir.Function, traits: Traits) -> ir.Function:
    if after_every_pass:
        validate(function, traits)
    return function


def validate(function: ir.Function, traits: Traits) -> None:
    """Raises Invalid, with the rule that is broken and the function's text."""
    validator = _Validator(traits, function)
    visible = validator.block(function.body, {*function.params, *function.slots})
    validator.read([function.result], visible)


class _Validator:
    def __init__(self, traits: Traits, function: ir.Function) -> None:
        self.traits, self.function = traits, function
        self.defined: set[object] = {*function.params}

    def require(self, holds: object, rule: str) -> None:
        if not holds:
            raise Invalid(f"{rule}, in\n{show_function(self.function)}")

    def read(self, words: Iterable[Operand | None], visible: set[object]) -> None:
        for word in words:
            if isinstance(word, Const):
                self.require(0 <= word.value < 1 << word.width, "a constant must fit its width")
            elif word:
                self.require(word in visible, f"'{word.name}' must be defined before it is read")

    def define(self, items: Iterable[Value | ir.Slot], visible: set[object]) -> None:
        for item in items:
            self.require(item not in self.defined, f"'{item.name}' must be defined only once")
            self.defined.add(item)
            visible.add(item)

    def block(self, body: list[ir.Statement], outer: set[object]) -> set[object]:
        visible = set(outer)
        for statement in body:
            if isinstance(statement, ir.Loop):
                self._loop(statement, visible)
            elif isinstance(statement, ir.If):
                self._branch(statement, visible)
            elif isinstance(statement, ir.Declare):
                self.define([statement.slot], visible)
            else:
                self.read(ir.uses(statement), visible)
                self._simple(statement, visible)
            self.define(ir.results(statement), visible)
        return visible

    def _simple(self, statement: ir.Statement, visible: set[object]) -> None:
        for address in ir.addresses(statement):
            self._address(address, visible)
        if isinstance(statement, ir.Op):
            kind, result, args = statement.kind, statement.result, statement.args
            self.read(args, visible)
            self.require(_WIDTHS[kind](result.width, args), f"the widths must suit '{kind}'")
            declassifies = kind is Kind.EXTRACT and result.width == args[0].width
            tainted = any(arg.secret for arg in args)
            self.require(result.secret or declassifies or not tainted, "a secret must stay one")
            unknown = kind in ir.COMPOSITE - self.traits.native_kinds
            self.require(not unknown, f"the backend must have asked for '{kind}'")
        elif isinstance(statement, ir.Load | ir.Store):
            word = statement.result if isinstance(statement, ir.Load) else statement.value
            self.require(word.width % 8 == 0, "memory must be accessed in whole bytes")
            writes = isinstance(statement, ir.Store)
            constant = isinstance(statement.address.base, ir.Table) or statement.address.flash
            self.require(not (writes and constant), "a table must not be written")
        elif isinstance(statement, ir.Lookup):
            fits = max(statement.entries) < 1 << statement.result.width
            self.require(fits, "a table's entries must fit the result")
        elif isinstance(statement, ir.Call):
            matched = len(statement.effects) == len(ir.addresses(statement))
            self.require(matched, "a call must state its effect on each address")

    def _address(self, address: ir.Address, visible: set[object]) -> None:
        base, index = address.base, address.index
        self.require(not isinstance(base, ir.Slot) or base in visible, "a slot must be declared")
        self.require(not isinstance(base, Value) or base.pointer, "a base must be a pointer")
        self.require(address.align.bit_count() == 1, "an alignment must be a power of two")
        self.require(not address.flash or self.traits.separate_flash, "flash must be separate")
        if index:
            self.require(index.width <= self.traits.pointer_bits, "an index must fit a pointer")
            self.require(self.traits.lookups or not index.secret, "an index must be public")

    def _loop(self, loop: ir.Loop, visible: set[object]) -> None:
        self.require(bool(loop.count) != bool(loop.repeat), "a loop has a count or a condition")
        self.require(not isinstance(loop.count, Const) or loop.count.value, "a loop must run")
        self.read([loop.count, *(variable.initial for variable in loop.carried)], visible)
        inside = set(visible)
        self.define((variable.inside for variable in loop.carried), inside)
        ends = [loop.repeat, *(variable.next for variable in loop.carried)]
        self.read(ends, self.block(loop.body, inside))
        for variable in loop.carried:
            words = (variable.inside, variable.initial, variable.next, variable.result)
            self.require(len({word.width for word in words}) == 1, "a variable has one width")

    def _branch(self, branch: ir.If, visible: set[object]) -> None:
        self.read([branch.condition], visible)
        self.require(branch.condition.width == 1, "a condition must be one bit")
        self.read((merge.then for merge in branch.merged), self.block(branch.then, visible))
        ends = (merge.otherwise for merge in branch.merged)
        self.read(ends, self.block(branch.otherwise, visible))
        for merge in branch.merged:
            widths = {merge.result.width, merge.then.width, merge.otherwise.width}
            self.require(len(widths) == 1, "a merged word has one width")
