"""The values that a loop's body takes trip by trip, where constants alone decide them."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from . import ir
from .arithmetic import evaluate
from .ir import Const, Operand, Value

LONGEST_TRACE = 4096
Known = dict[Value, int]


def value_of(operand: Operand | None, known: Mapping[Value, int]) -> int | None:
    if isinstance(operand, Const):
        return operand.value
    return known.get(operand) if operand else None


def compute(statement: ir.Statement, known: Mapping[Value, int]) -> int | None:
    """The result of an operation or of a read of a table, if all that it reads is known."""
    if isinstance(statement, ir.Op):
        values = [arg.value if isinstance(arg, Const) else known.get(arg) for arg in statement.args]
        operands = [value for value in values if value is not None]
        if len(operands) == len(values):
            width = statement.result.width
            shifts = statement.kind in ir.SHIFTS
            if not shifts or operands[1] < width:  # in an arm that is not taken, it may be larger
                return evaluate(statement.kind, width, statement.args, operands)
    elif isinstance(statement, ir.Load) and isinstance(statement.address.base, ir.Table):
        address = statement.address
        if (index := value_of(address.index, known)) is not None:
            assert address.index and isinstance(address.base, ir.Table)
            start = (address.offset + index) % (1 << address.index.width)
            data = address.base.data[start : start + statement.result.width // 8]
            return int.from_bytes(data, "little")
    return None


class Trace:
    """The part of a loop that the `wanted` values depend on.

    `outer` gives the value of a word from outside the loop, or None if that is not a constant.
    """

    def __init__(
        self, loop: ir.Loop, wanted: Iterable[Value], outer: Callable[[Operand], int | None]
    ) -> None:
        self._outer = outer
        makers = {
            statement.result: statement
            for statement in ir.walk(loop.body)
            if isinstance(statement, ir.Op | ir.Load)
        }
        variables = {variable.inside: variable for variable in loop.carried}
        needed, pending = set(), list(wanted)
        while pending:
            if (value := pending.pop()) not in needed and not value.secret:
                needed.add(value)
                if value in makers:
                    pending += ir.uses(makers[value])
                elif value in variables and isinstance(following := variables[value].next, Value):
                    pending.append(following)
        self._statements = [maker for value, maker in makers.items() if value in needed]
        self._carried = [variable for variable in loop.carried if variable.inside in needed]
        self._free = needed - defined_in(loop)

    def __iter__(self) -> Iterator[Known]:
        """What is known in each trip, without end."""
        fixed = _known((value, self._outer(value)) for value in self._free)
        state = _known((each.inside, self._outer(each.initial)) for each in self._carried)
        while True:
            known = fixed | state
            for statement in self._statements:
                if (result := compute(statement, known)) is not None:
                    known[statement.result] = result
            yield known
            state = _known((each.inside, value_of(each.next, known)) for each in self._carried)


def _known(pairs: Iterable[tuple[Value, int | None]]) -> Known:
    return {value: number for value, number in pairs if number is not None}


def defined_in(loop: ir.Loop) -> set[Value]:
    items = (item for statement in ir.walk([loop]) for item in ir.definitions(statement))
    return {item for item in items if isinstance(item, Value)}


def counted_trips(loop: ir.Loop, outer: Callable[[Operand], int | None]) -> int | None:
    """How often a loop with a condition runs, if constants decide that."""
    if not isinstance(loop.repeat, Value):
        return 1 if loop.repeat == Const(1, 0) else None
    for trips, known in zip(
        range(1, LONGEST_TRACE + 1), Trace(loop, [loop.repeat], outer), strict=False
    ):
        if known.get(loop.repeat) != 1:
            return trips if loop.repeat in known else None
    return None


def histories(loop: ir.Loop, wanted: list[Value]) -> dict[Value, list[int]]:
    """Of those wanted values that are known in every trip of a loop with a fixed count."""
    assert isinstance(loop.count, Const)
    if not wanted or loop.count.value > LONGEST_TRACE:
        return {}
    found: dict[Value, list[int]] = {value: [] for value in wanted}
    trace = Trace(loop, wanted, lambda operand: value_of(operand, {}))
    for _, known in zip(range(loop.count.value), trace, strict=False):
        found = {value: seen for value, seen in found.items() if value in known}
        if not found:
            break
        for value, seen in found.items():
            seen.append(known[value])
    return found


def period_of(history: list[int], longest: int) -> int | None:
    """The least, if it comes round at least twice."""
    periods = range(1, min(longest, len(history) // 2) + 1)
    return next((period for period in periods if history[period:] == history[:-period]), None)
