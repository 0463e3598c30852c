"""The rules of bounded integers. The tests hold each pass to them."""

from collections.abc import Iterator

from .builder import span
from .ir import Bits, Const, Flip, Input, Mask, Output, Program, Sum, Value, shift_right


def faults(program: Program, word_bits: int | None = None) -> list[str]:
    """What is wrong with a program. With `word_bits`, it must be in normal form too."""
    found: list[str] = []
    defined: set[Value] = set()
    for position, value in enumerate(program.values):
        broken = list(_broken_rules(value))
        if not defined.issuperset(value.operands):
            broken.append("it reads a value that is not defined before it")
        if value in defined:
            broken.append("it is defined twice")
        if word_bits and isinstance(value, Sum):
            broken += _abnormal_terms(value, word_bits)
        found += [f"value {position}, a {type(value).__name__}: {rule}" for rule in broken]
        defined.add(value)
    return found


def _broken_rules(value: Value) -> Iterator[str]:
    if value.low > value.high:
        yield "its range is empty"
    if any(isinstance(operand, Output) for operand in value.operands):
        yield "it reads an output"
    if (needed := _implied_range(value)) and not value.low <= needed[0] <= needed[1] <= value.high:
        yield "its range leaves out values that its operands allow, and is not claimed"
    if (
        isinstance(value, Mask | Flip)
        and not -1 <= value.condition.low <= value.condition.high <= 0
    ):
        yield "its condition is not -1 or 0"
    stored = value.source if isinstance(value, Output) else value
    if isinstance(value, Input | Output) and (stored.signed or stored.bits > 8 * value.size):
        yield "it does not fit its bytes"


def _implied_range(value: Value) -> tuple[int, int] | None:
    """Where plain interval arithmetic decides it."""
    match value:
        case Const():
            return value.value, value.value
        case Sum(wrap=None, claimed=False):
            return span(value.terms)
        case Bits(count=None):
            low, high = (
                shift_right(end, value.start) for end in (value.source.low, value.source.high)
            )
            return low, high
        case Mask():
            return min(value.source.low, 0), max(value.source.high, 0)
    return None


def _abnormal_terms(total: Sum, word_bits: int) -> Iterator[str]:
    if sum(not term.factors for term in total.terms) > 1:
        yield "it has two constant terms"
    for term in (term for term in total.terms if term.factors):
        if abs(term.coefficient).bit_count() != 1 or term.shift % word_bits:
            yield "a coefficient is not a signed power of the word's radix"
        if len(term.factors) == 2 and any(factor.signed for factor in term.factors):
            yield "a factor of a product may be negative"
        if len(term.factors) == 2 and isinstance(term.factors[0], Const):
            yield "a constant factor comes first"
