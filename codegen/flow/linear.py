"""Words as sums of multiples of other words, which is how indices and counters are understood."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from . import ir
from .arithmetic import ones, signed
from .ir import Const, Kind

Ranges = Mapping[ir.Value, tuple[int, int]]
_DEPTH = 12


@dataclass
class Linear:
    """constant + the sum of value * factor, modulo the width of the word that it describes."""

    constant: int = 0
    terms: dict[ir.Value, int] = field(default_factory=dict)

    def plus(self, other: "Linear", factor: int) -> "Linear":
        terms = dict(self.terms)
        for value, each in other.terms.items():
            terms[value] = terms.get(value, 0) + each * factor
        return Linear(
            self.constant + other.constant * factor,
            {value: each for value, each in terms.items() if each},
        )

    def fits(self, width: int, ranges: Ranges) -> bool:
        """Whether the sum never wraps, so that it is also right at any greater width."""
        least, most = self.reach(ranges)
        return least >= 0 and most <= ones(width)

    def reach(self, ranges: Ranges) -> tuple[int, int]:
        least = most = self.constant
        for value, factor in self.terms.items():
            ends = [
                end * factor for end in ranges.get(value) or value.bits or (0, ones(value.width))
            ]
            least, most = least + min(ends), most + max(ends)
        return least, most


def linear(
    word: ir.Operand, made: Mapping[ir.Value, ir.Op], ranges: Ranges, depth: int = _DEPTH
) -> Linear:
    if isinstance(word, Const):
        return Linear(signed(word.value, word.width))
    op = made.get(word)
    if op is None or depth == 0 or any(arg.secret for arg in op.args):
        return Linear(0, {word: 1})
    x, y = op.args[0], op.args[-1]

    def extended(part: ir.Operand) -> Linear:
        form = linear(part, made, ranges, depth - 1)
        if part.width >= word.width:
            return form
        for constant in (form.constant, form.constant & ones(part.width)):
            if Linear(constant, form.terms).fits(part.width, ranges):
                return Linear(constant, form.terms)
        assert isinstance(part, ir.Value)
        return Linear(0, {part: 1})

    if op.kind in (Kind.ADD, Kind.SUB):
        return extended(x).plus(extended(y), 1 if op.kind is Kind.ADD else -1)
    if op.kind is Kind.NOT:
        return Linear(-1).plus(extended(x), -1)
    if isinstance(y, Const):
        if op.kind in (Kind.MUL, Kind.SHL):
            return Linear().plus(extended(x), y.value if op.kind is Kind.MUL else 1 << y.value)
        if op.kind in (Kind.CONCAT, Kind.EXTRACT) and len(op.args) == 2 and y.value == 0:
            return extended(x)
    return Linear(0, {word: 1})


def steps(loop: ir.Loop) -> dict[ir.Value, int]:
    """The loop's counters, each with what it gains in a trip."""
    made = {statement.result: statement for statement in loop.body if isinstance(statement, ir.Op)}
    found = {}
    for variable in loop.carried:
        op = made.get(variable.next) if isinstance(variable.next, ir.Value) else None
        if op and op.kind is Kind.ADD and op.args[0] is variable.inside:
            gain = op.args[1]
            if isinstance(gain, Const):
                found[variable.inside] = signed(gain.value, gain.width)
    return found


def counter_range(
    initial: ir.Operand, step: int, count: ir.Operand | None
) -> tuple[int, int] | None:
    """The least and greatest value that the body sees, if they are known and nothing wraps."""
    if not isinstance(initial, Const) or not isinstance(count, Const):
        return None
    least, most = sorted((initial.value, initial.value + step * (count.value - 1)))
    return (least, most) if least >= 0 and most <= ones(initial.width) else None
