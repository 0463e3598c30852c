"""What is in an op's source, through all its calls."""

from collections.abc import Iterator

from codegen.front import nodes
from codegen.front.types import Array


def operations(function: nodes.Function) -> Iterator[nodes.Op]:
    """Those of a function and of all that it calls."""
    for each in nodes.reached(function):
        for statement in nodes.walk(each.body):
            for expr in nodes.expressions(statement):
                yield from (op for op in nodes.subexpressions(expr) if isinstance(op, nodes.Op))


def notable_numbers(function: nodes.Function) -> set[int]:
    """Where a length may change what happens: the sizes of arrays, and what is compared."""
    numbers = {each.type.length for each in function.parameters if isinstance(each.type, Array)}
    for op in operations(function):
        if not op.secret and op.op in ("eq", "ne", "lt", "le", "and", "shr"):
            for operand in op.args:
                if isinstance(operand, nodes.Const) and isinstance(value := operand.value, int):
                    numbers.add({"and": value + 1, "shr": 1 << min(value, 32)}.get(op.op, value))
    return numbers
