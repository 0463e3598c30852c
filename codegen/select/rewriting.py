"""What the rewrites of a flow function before selection share."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from codegen.flow import ir
from codegen.flow.dead import remove_dead_values
from codegen.flow.ir import Const, Kind, Operand, Value


class Code:
    """New statements, as they are made."""

    def __init__(self, note: ir.Note | None) -> None:
        self.note = note
        self.body: list[ir.Statement] = []

    def op(self, kind: Kind, *args: Operand | int, width: int = 0) -> Value:
        """As wide as its first operand unless stated. A number is as wide as that operand too."""
        assert not isinstance(args[0], int)
        amount = kind in (Kind.SHL, Kind.SHR, Kind.SAR, Kind.ROTL, Kind.ROTR, Kind.EXTRACT)
        operands = tuple(
            Const(16 if amount else args[0].width, arg) if isinstance(arg, int) else arg
            for arg in args
        )
        result = Value(width or args[0].width, any(arg.secret for arg in operands))
        self.body.append(ir.Op(result, kind, operands, self.note))
        return result

    def resized(self, word: Operand, width: int) -> Operand:
        if width > word.width:
            return self.op(Kind.CONCAT, word, Const(width - word.width, 0), width=width)
        return word if width == word.width else self.op(Kind.EXTRACT, word, 0, width=width)

    def define(self, result: Value, word: Operand) -> None:
        """Gives a value that the old code made its new meaning."""
        last = self.body[-1] if self.body else None
        if isinstance(last, ir.Op) and last.result is word:
            last.result = result
        else:
            self.body.append(ir.Op(result, Kind.CONCAT, (word,), self.note))


class Definitions:
    def __init__(self, function: ir.Function) -> None:
        self.ops: dict[Operand, ir.Op] = {}
        self.users: dict[Operand, list[ir.Statement | None]] = defaultdict(list)
        """None stands for the function's caller."""
        if function.result:
            self.users[function.result].append(None)
        for statement in ir.walk(function.body):
            if isinstance(statement, ir.Op):
                self.ops[statement.result] = statement
            for value in ir.uses(statement):
                self.users[value].append(statement)

    def made_by(self, word: Operand, kind: Kind) -> tuple[Operand, ...]:
        op = self.ops.get(word)
        return op.args if op and op.kind is kind else ()


def with_blocks(
    function: ir.Function,
    change: Callable[[list[ir.Statement]], list[ir.Statement]],
    prune: bool = True,
) -> ir.Function:
    """A copy with each block changed, the innermost first. With `prune`, dead values go."""

    def block(body: list[ir.Statement]) -> list[ir.Statement]:
        return change([copy(statement) for statement in body])

    def copy(statement: ir.Statement) -> ir.Statement:
        if isinstance(statement, ir.Loop):
            return replace(statement, body=block(statement.body))
        if isinstance(statement, ir.If):
            then, otherwise = block(statement.then), block(statement.otherwise)
            return replace(statement, then=then, otherwise=otherwise)
        return statement

    result = replace(function, body=block(function.body))
    if prune:
        remove_dead_values(result)
    return result


def with_ops(function: ir.Function, rule: Callable[[Code, ir.Op], Operand | None]) -> ir.Function:
    """A rule builds a new meaning for an operation and returns it, or leaves it alone."""
    changes: dict[ir.Statement, list[ir.Statement]] = {}
    for op in ir.walk(function.body):
        if isinstance(op, ir.Op) and (word := rule(code := Code(op.note), op)) is not None:
            code.define(op.result, word)
            changes[op] = code.body
    if not changes:
        return function
    return with_blocks(
        function, lambda body: [new for old in body for new in changes.get(old, (old,))]
    )
