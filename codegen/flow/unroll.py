"""Chooses how far to unroll each loop, and does it."""

from dataclasses import dataclass
from math import lcm

from codegen.errors import InputError

from . import ir
from .access import all_accesses
from .builder import Builder
from .ir import Const, Kind, Value
from .linear import steps
from .rewrite import Rewriter
from .traits import Traits

MOST_STATEMENTS = 100_000
"""The most operations that unrolling and inlining may leave in one function."""

_LOOP_OVERHEAD = 4
_LONGEST_PERIOD = 16


@dataclass(frozen=True)
class Budget:
    """In instructions: how large a function may grow for speed, and how much one loop may add."""

    function: float
    loop: float


class Unroller(Rewriter):
    def __init__(self, builder: Builder, copies: dict[ir.Loop, int]) -> None:
        super().__init__(builder)
        self.copies = copies

    def loop(self, loop: ir.Loop) -> None:
        if loop not in self.copies:
            super().loop(loop)
            return
        assert isinstance(loop.count, Const)
        state = [self.word(each.initial) for each in loop.carried]
        trips, rest = divmod(loop.count.value, self.copies[loop])
        if trips > 1:
            state = self.rolled(loop, state, Const(loop.count.width, trips), self.copies[loop], 1)
        state = self.trips(loop, state, rest if trips > 1 else loop.count.value)
        self.words.update(zip((each.result for each in loop.carried), state, strict=True))


class _Shape:
    """What unrolling a counted loop in full would do."""

    def __init__(self, loop: ir.Loop, traits: Traits, counters: set[Value]) -> None:
        assert isinstance(loop.count, Const)
        self.trips = loop.count.value
        self.rolled = traits.cost([loop])
        self.calls = False
        self.freed: set[ir.Root] = set()  # small objects that only this loop's counters index
        self.traffic = self.each = 0.0  # for one trip: accesses of those, and all the rest
        self.statements = 0
        constant = _constant_when_unrolled(loop)
        # Counters of the loops around this one may well become constants in their turn.
        fixable = _closure(loop, constant | counters)
        for statement in ir.walk(loop.body):
            self.statements += 1
            self.calls |= ir.is_call(statement)
            if any(result in constant for result in ir.results(statement)):
                continue
            cost = traits.own_cost(statement)
            if isinstance(statement, ir.Load | ir.Store) and statement.address.index in fixable:
                cost -= traits.limbs(traits.pointer_bits)
                if traits.is_small(statement.address.base):
                    self.freed.add(statement.address.base)
                    self.traffic += cost
                    continue
            self.each += cost


def _closure(loop: ir.Loop, constant: set[Value]) -> set[Value]:
    constant = set(constant)
    for statement in ir.walk(loop.body):
        pure = isinstance(statement, ir.Op | ir.Lookup)
        if pure and constant.issuperset(ir.uses(statement)):
            constant.update(ir.results(statement))
        elif (
            isinstance(statement, ir.Load)
            and isinstance(statement.address.base, ir.Table)
            and statement.address.index in constant
        ):
            constant.add(statement.result)
    return constant


def _constant_when_unrolled(loop: ir.Loop) -> set[Value]:
    carried = [each for each in loop.carried if isinstance(each.initial, Const)]
    while True:
        constant = _closure(loop, {each.inside for each in carried})
        kept = [each for each in carried if isinstance(each.next, Const) or each.next in constant]
        if len(kept) == len(carried):
            return constant
        carried = kept


def choose_full(function: ir.Function, traits: Traits, budget: Budget) -> dict[ir.Loop, int]:
    """The innermost loops that should go, and those that a schedule asks to unroll."""
    chosen: dict[ir.Loop, int] = {}
    size = traits.cost(function.body)
    statements = sum(1 for _ in ir.walk(function.body))
    state = {
        access.address.base
        for loop in ir.walk(function.body)
        if isinstance(loop, ir.Loop)
        for statement, access in all_accesses(loop.body)
        if access.exact and not isinstance(statement, ir.Call)
    }

    def pays(shape: _Shape) -> bool:
        bare, whole = shape.each * shape.trips, (shape.each + shape.traffic) * shape.trips
        if whole <= shape.rolled + 2 * len(shape.freed):
            return True
        if shape.calls:
            return False
        if traits.for_size:
            return bool(shape.freed & state) and bare <= 2 * shape.rolled
        slack = 1.5 if shape.freed else 1
        return (
            bare - shape.rolled <= budget.loop * slack
            and size + bare - shape.rolled <= budget.function * slack
            and shape.each <= 0.99 * shape.rolled
        )

    def visit(body: list[ir.Statement], counters: set[Value]) -> None:
        nonlocal size, statements
        for statement in body:
            before = len(chosen)
            own = set(steps(statement)) if isinstance(statement, ir.Loop) else set()
            for block in ir.blocks(statement):
                visit(block, counters | own)
            if (
                len(chosen) > before
                or not isinstance(statement, ir.Loop)
                or not isinstance(statement.count, Const)
                or statement.unroll == 1
            ):
                continue
            shape = _Shape(statement, traits, counters)
            copies = min(statement.unroll or shape.trips, shape.trips)
            grown = statements + shape.statements * (copies - 1)
            if statement.unroll is not None and grown > MOST_STATEMENTS:
                raise InputError(
                    f"unrolling this loop gives {grown:,} operations in '{function.name}'",
                    statement.note.location if statement.note else function.location,
                    f"the limit is {MOST_STATEMENTS:,}; unroll by a smaller factor",
                )
            if statement.unroll is not None or (grown <= MOST_STATEMENTS and pays(shape)):
                chosen[statement] = copies
                size, statements = size + shape.each * copies - shape.rolled, grown

    visit(function.body, set())
    return chosen


def choose_partial(function: ir.Function, traits: Traits, budget: Budget) -> dict[ir.Loop, int]:
    """For innermost loops that stay: enough copies that no variable moves, and that the count
    and the branch are a small part of a trip."""
    chosen: dict[ir.Loop, int] = {}
    size = traits.cost(function.body)
    for loop in ir.walk(function.body):
        if (
            not isinstance(loop, ir.Loop)
            or not isinstance(loop.count, Const)
            or loop.unroll
            or any(isinstance(each, ir.Loop | ir.Call) for each in ir.walk(loop.body))
        ):
            continue
        cost, trips = max(traits.cost(loop.body), 1), loop.count.value
        room = min(budget.loop, budget.function - size)

        def growth(copies: int, trips: int = trips, cost: float = cost) -> float:
            return (copies - 1 + trips % copies) * cost

        renaming, pattern = _renaming_period(loop), _index_period(loop)
        period = next(
            each
            for each in (lcm(renaming, pattern), pattern, renaming, 1)
            if each == 1 or (each <= trips and growth(each) <= room)
        )
        copies = period
        for more in range(2 * period, min(trips, _LONGEST_PERIOD) + 1, period):
            if copies * cost < 25 * _LOOP_OVERHEAD and trips % more == 0 and growth(more) <= room:
                copies = more
        if copies > 1:
            chosen[loop] = copies
            size += growth(copies)
    return chosen


def _renaming_period(loop: ir.Loop) -> int:
    """The trips after which every value is back in the variable that it started in.

    A result is taken to live where its oldest operand did, as on a two-address core.
    """
    insides = {each.inside: each for each in loop.carried}
    made = {each.result: each for each in loop.body if isinstance(each, ir.Op)}
    source: dict[Value, Value] = {}
    for each in loop.carried:
        word = each.next
        while isinstance(word, Value) and word in made and made[word].kind is Kind.ROTL:
            word = made[word].args[0]
        if isinstance(word, Value) and word in insides:
            source[each.inside] = word
    period = 1
    for start in insides:
        chain = [start]
        while chain[-1] in source and source[chain[-1]] not in chain:
            chain.append(source[chain[-1]])
        if start not in source.values() or source.get(chain[-1]) is start:
            period = lcm(period, len(chain))
    return period if period <= _LONGEST_PERIOD else 1


def _index_period(loop: ir.Loop) -> int:
    """The trips after which the low bits that are taken from a counter repeat."""
    follows = set(steps(loop))
    period = 1
    for op in loop.body:
        if isinstance(op, ir.Op) and op.args[0] in follows and isinstance(op.args[-1], Const):
            if op.kind is Kind.AND and op.args[-1].value < _LONGEST_PERIOD:
                period = lcm(period, 1 << op.args[-1].value.bit_length())
            elif op.kind in (Kind.ADD, Kind.CONCAT, Kind.MUL):
                follows.add(op.result)
    return period
