"""Copies flow code through a Builder. Inlining, unrolling and forwarding are all such copies."""

from collections.abc import Sequence
from dataclasses import replace

from . import ir
from .builder import Builder, like
from .ir import Address, Carried, Const, Kind, Operand, Value
from .linear import steps
from .trace import counted_trips, value_of


class Rewriter:
    def __init__(self, builder: Builder) -> None:
        self.b = builder
        self.words: dict[Value, Operand] = {}
        self.roots: dict[ir.Root, Address] = {}

    def function(self, function: ir.Function) -> ir.Function:
        self.block(function.body)
        result = function.result and self.word(function.result)
        return replace(function, body=self.b.body, result=result)

    def word(self, operand: Operand) -> Operand:
        return self.words.get(operand, operand) if isinstance(operand, Value) else operand

    def address(self, address: Address) -> Address:
        start = self.roots.get(address.base) or self.b.start(address.base)
        index = address.index and self.word(address.index)
        return self.b.moved(start, address.offset, index, address.align)

    def block(self, body: list[ir.Statement]) -> None:
        for statement in body:
            self.b.note = statement.note or self.b.note
            self.statement(statement)

    def statement(self, statement: ir.Statement) -> None:
        b = self.b
        match statement:
            case ir.Op(result, kind, args):
                new = [self.word(arg) for arg in args]
                if (
                    args[0].secret
                    and not result.secret
                    and result.width == args[0].width
                    and (kind is Kind.EXTRACT)
                ):
                    self.words[result] = b.declassify(new[0])
                else:
                    self.words[result] = b.op(kind, result.width, *new, name=result.name)
            case ir.Load(result, address):
                self.words[result] = self.load(self.address(address), result)
            case ir.Store(value, address):
                self.store(self.address(address), self.word(value))
            case ir.Lookup(result, name, entries, index):
                self.words[result] = b.lookup(
                    name, entries, self.word(index), result.width, statement.method
                )
            case ir.Call():
                fresh = statement.result and like(statement.result)
                call = replace(statement, args=self.arguments(statement), result=fresh)
                if statement.result and call.result:
                    self.words[statement.result] = call.result
                self.call(call)
            case ir.Declare(slot):
                self.declare(slot)
            case ir.Loop():
                self.loop(statement)
            case ir.If():
                self.branch(statement)
            case ir.Pointer():
                raise AssertionError("pointers are streamed after the last rewrite")

    def arguments(self, call: ir.Call) -> tuple[Operand | Address, ...]:
        return tuple(
            self.address(arg) if isinstance(arg, Address) else self.word(arg) for arg in call.args
        )

    def bind(self, callee: ir.Function, args: Sequence[Operand | Address]) -> None:
        """Prepare to copy a callee's body in place of a call."""
        for parameter, arg in zip(callee.params, args, strict=True):
            if isinstance(arg, Address):
                self.roots[parameter] = arg
            else:
                self.words[parameter] = arg

    def inline(self, call: ir.Call, callee: ir.Function) -> None:
        note = self.b.note
        self.bind(callee, self.arguments(call))
        self.block(callee.body)
        self.b.note = note
        if call.result and callee.result:
            self.words[call.result] = self.word(callee.result)

    def declare(self, slot: ir.Slot) -> None:
        self.roots[slot] = self.b.slot(slot.name, slot.size)

    def load(self, address: Address, old: Value) -> Operand:
        return self.b.load(address, old.width, old.secret, old.name)

    def store(self, address: Address, word: Operand) -> None:
        self.b.store(address, word)

    def call(self, call: ir.Call) -> None:
        self.b.add(call)

    def loop(self, loop: ir.Loop) -> None:
        count = self.count(loop)
        state = [self.word(variable.initial) for variable in loop.carried]
        if isinstance(count, Const) and count.value <= 1:
            state = self.trips(loop, state, count.value)
        else:
            state = self.rolled(loop, state, count, 1, loop.unroll)
        self.words.update(zip((variable.result for variable in loop.carried), state, strict=True))

    def count(self, loop: ir.Loop) -> Operand | None:
        """A loop with a condition gets a count, if constants decide how often it runs."""
        if loop.count:
            return self.word(loop.count)
        trips = counted_trips(loop, lambda operand: value_of(self.word(operand), {}))
        return Const(self.b.traits.pointer_bits, trips) if trips else None

    def trips(self, loop: ir.Loop, state: list[Operand], count: int) -> list[Operand]:
        """Copy the body `count` times in a row, and return the variables after the last."""
        for _ in range(count):
            self.words.update(
                zip((variable.inside for variable in loop.carried), state, strict=True)
            )
            self.block(loop.body)
            state = [self.word(variable.next) for variable in loop.carried]
        return state

    def rolled(
        self,
        loop: ir.Loop,
        state: list[Operand],
        count: Operand | None,
        copies: int,
        unroll: int | None,
    ) -> list[Operand]:
        """A loop of `count` trips, each with some copies of the body."""
        gains = steps(loop)
        inside: list[Operand] = []
        for each, initial in zip(loop.carried, state, strict=True):
            inside.append(initial if each.next is each.inside else (fresh := like(each.inside)))
            if each.inside in gains:
                self.b.counter(fresh, initial, gains[each.inside] * copies, count)
        extra = self.enter(loop)
        with self.b.nested() as body:
            following = self.trips(loop, inside, copies)
            repeat = self.word(loop.repeat) if loop.repeat and not count else None
            self.leave(extra)
        carried, after = [], []
        for each, new, initial, then in zip(loop.carried, inside, state, following, strict=True):
            if new is initial:
                after.append(initial)
                continue
            assert isinstance(new, Value)
            carried.append(Carried(new, initial, then, like(each.result)))
            after.append(carried[-1].result)
            if each.inside in gains and isinstance(count, Const) and isinstance(initial, Const):
                end = initial.value + gains[each.inside] * copies * count.value
                after[-1] = Const(new.width, end % (1 << new.width))
        self.b.add(
            ir.Loop(
                [*carried, *extra], body, count, repeat, loop.note, unroll, loop.expected / copies
            )
        )
        self.left(extra)
        return after

    def guarded(
        self, loop: ir.Loop, state: list[Operand], count: Operand, copies: int, expected: float
    ) -> list[Operand]:
        """As `rolled`, for a count that may be 0."""
        b = self.b
        if isinstance(count, Const) and count.value <= 1:
            return self.trips(loop, state, count.value * copies)
        if b.bits(count).must:
            return self.rolled(replace(loop, expected=expected * copies), state, count, copies, 1)
        entered = b.op(Kind.NE, 1, count, Const(count.width, 0))
        with b.nested() as body:
            if b.bits(count).may == 1:
                after = self.trips(loop, state, copies)
            else:
                loop = replace(loop, expected=max(expected, 1) * copies)
                after = self.rolled(loop, state, count, copies, None)
        results = [like(variable.result) for variable in loop.carried]
        merged = list(map(ir.Merged, results, after, state))
        b.add(ir.If(entered, body, [], merged, loop.note, min(0.5 * expected, 0.9) or 0.1))
        return list(results)

    def enter(self, loop: ir.Loop) -> Sequence[Carried]:
        """More variables for the loop. `leave` sets their `next`, and `left` follows the loop."""
        return ()

    def leave(self, extra: Sequence[Carried]) -> None:
        pass

    def left(self, extra: Sequence[Carried]) -> None:
        pass

    def branch(self, branch: ir.If) -> None:
        condition = self.word(branch.condition)
        if isinstance(condition, Const):
            self.block(branch.then if condition.value else branch.otherwise)
            for merge in branch.merged:
                self.words[merge.result] = self.word(
                    merge.then if condition.value else merge.otherwise
                )
        else:
            self.fork(branch, condition)

    def fork(self, branch: ir.If, condition: Operand) -> None:
        with self.b.nested() as then:
            self.block(branch.then)
        with self.b.nested() as otherwise:
            self.block(branch.otherwise)
        self.b.add(
            ir.If(condition, then, otherwise, self.merges(branch), branch.note, branch.likelihood)
        )

    def merges(self, branch: ir.If) -> list[ir.Merged]:
        merged = []
        for merge in branch.merged:
            then, otherwise = self.word(merge.then), self.word(merge.otherwise)
            self.words[merge.result] = then
            if then != otherwise:
                merged.append(ir.Merged(like(merge.result), then, otherwise))
                self.words[merge.result] = merged[-1].result
        return merged


def inline(
    builder: Builder, callee: ir.Function, args: Sequence[Operand | Address]
) -> Operand | None:
    """Build a copy of the callee's body in place of a call, and return its result."""
    rewriter, note = Rewriter(builder), builder.note
    rewriter.bind(callee, args)
    rewriter.block(callee.body)
    builder.note = note
    return callee.result and rewriter.word(callee.result)
