"""What the text of an op suggests for its cases, and which of its lines they reach."""

from collections.abc import Collection, Iterator

from codegen.errors import Location
from codegen.front import nodes
from codegen.front.types import Type, Value

_COMPARISONS = ("eq", "ne", "lt", "le")


def called(op: nodes.Function) -> list[nodes.Function]:
    """The op, and all that the oracle runs for it: of a lowering, only what it computes."""
    found = [op]
    for function in found:
        for statement in nodes.walk(function.body):
            if isinstance(statement, nodes.Call) and statement.function not in found:
                callee = statement.function
                found += [callee] * (callee.kind != "plain" or callee.computes is None)
    return found


def constants(op: nodes.Function) -> list[tuple[Type, Value]]:
    """Those that it compares with come first."""
    expressions = [
        expression
        for function in called(op)
        for statement in nodes.walk(function.body)
        for top in nodes.expressions(statement)
        for expression in nodes.subexpressions(top)
    ]
    compared = [
        operand
        for expression in expressions
        if isinstance(expression, nodes.Op) and expression.op in _COMPARISONS
        for side in expression.args
        for operand in nodes.subexpressions(side)
    ]
    found: dict[tuple[Type, Value], None] = {}
    for expression in (*compared, *expressions):
        if isinstance(expression, nodes.Const):
            found[expression.type, expression.value] = None
        elif isinstance(expression, nodes.TableRef):
            found[expression.type, expression.table.value] = None
    return list(found)


def unreached(op: nodes.Function, reached: Collection[nodes.Statement]) -> list[Location]:
    """The lines on which no statement ran. `reached` has the first of each block that did."""
    ran: set[tuple[str, int]] = set()
    missed: dict[tuple[str, int], Location] = {}
    for function in called(op):
        for block in _blocks(function.body):
            for statement in block:
                line = statement.location.file, statement.location.line
                if block[0] not in reached:
                    missed.setdefault(line, statement.location)
                elif not isinstance(statement, nodes.If):  # its arm may be on its own line
                    ran.add(line)
    return [missed[line] for line in sorted(missed) if line not in ran]


def _blocks(body: nodes.Block) -> Iterator[nodes.Block]:
    yield body
    for statement in nodes.walk(body):
        if isinstance(statement, nodes.If):
            yield from (statement.then, statement.otherwise)
        elif isinstance(statement, nodes.For | nodes.While):
            yield statement.body
