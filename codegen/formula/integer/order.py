"""Orders a program for a core on which nothing stays in registers across a product."""

from .ir import Const, Input, Output, Program, Sum, Value


def late_sums(program: Program) -> Program:
    """Moves sums of inputs down to their first use, but past no output, which may hit them."""
    ordered: list[Value] = []
    waiting: list[Value] = []
    linear: set[Value] = set()

    def place(value: Value) -> None:
        for operand in [waiter for waiter in waiting if waiter in value.operands]:
            if operand in waiting:
                place(operand)
        if value in waiting:
            waiting.remove(value)
        ordered.append(value)

    for value in program.values:
        while waiting and isinstance(value, Output):
            place(waiting[0])
        if _multiplies(value) or isinstance(value, Output) or not linear.issuperset(value.operands):
            place(value)
        else:
            linear.add(value)
            (ordered if isinstance(value, Input | Const) else waiting).append(value)
    return Program(ordered, program.aliasing)


def eager_outputs(program: Program) -> Program:
    """Moves each output up past sums, towards its value.

    An input that it hits is then loaded word by word, into the registers that the stores set free.
    """
    ordered: list[Value] = []
    for value in program.values:
        at = len(ordered)
        while isinstance(value, Output) and not (
            (before := ordered[at - 1]) is value.source
            or _multiplies(before)
            or isinstance(before, Input | Output)
        ):
            at -= 1
        arrives = isinstance(value, Output) and ordered[at - 1] is value.source
        ordered.insert(at if arrives else len(ordered), value)
    return Program(ordered, program.aliasing)


def _multiplies(value: Value) -> bool:
    return isinstance(value, Sum) and any(len(addend.factors) == 2 for addend in value.terms)
