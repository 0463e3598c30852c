"""A source's `requires` and invariants, as conditions on the public numbers in its arguments."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from codegen.front import nodes
from codegen.front.layout import offsets_of, size_of
from codegen.front.signature import register_bits, signature_of
from codegen.front.types import Slice, Word, passes_by_value
from codegen.target import Target

from .claims import CONDITION_OPERATORS, Condition, Number


class NotStated(Exception):
    """A condition speaks of a secret, or uses an operator that a contract lacks."""


def conditions(
    function: nodes.Function, stated: Iterable[nodes.Condition], target: Target
) -> Iterator[Condition | None]:
    """One for each clause; None for one that a contract cannot state."""
    clauses = [each.expr for each in stated]
    for expr in clauses:
        if isinstance(expr, nodes.Op) and expr.op == "and":
            clauses += expr.args
            continue
        try:
            yield Condition("cast", 1, (_part(function, expr, target),))
        except NotStated:
            yield None


def _part(function: nodes.Function, expr: nodes.Expr, target: Target) -> Condition | Number | int:
    if not isinstance(expr.type, Word) or expr.secret:
        raise NotStated
    match expr:
        case nodes.Const(value=int(value)):
            return value
        case nodes.Op(op="length", args=[nodes.Var() as sliced]):
            name = f"{_place(function, sliced, target)[0]}.length"
            return _number(name, 0, target.pointer_bits // 8)
        case nodes.Op(op="shl" | "shr", args=[_, amount]) if not isinstance(amount, nodes.Const):
            raise NotStated
        case nodes.Op(op=operator, args=args) if operator in CONDITION_OPERATORS:
            measured = args[0].type if operator in ("lt", "le", "eq", "ne") else expr.type
            assert isinstance(measured, Word)
            return Condition(
                operator, measured.bits, tuple(_part(function, each, target) for each in args)
            )
        case nodes.Var(variable=variable) if variable.mode == "in" and passes_by_value(expr.type):
            return _number(*_place(function, expr, target), register_bits(expr.type, target) // 8)
        case nodes.Place():
            return _number(*_place(function, expr, target), size_of(expr.type, target))
    raise NotStated


def _number(argument: str, offset: int, size: int) -> Number:
    return Number(argument, offset, size, (1 << 8 * size) - 1)


def _place(function: nodes.Function, place: nodes.Expr, target: Target) -> tuple[str, int]:
    match place:
        case nodes.Var(variable=variable):
            for parameter in signature_of(function).parameters:
                if parameter.variable is variable and not parameter.masked:
                    return parameter.name, 0
        case (
            nodes.Member(base=base, position=position)
            | nodes.Index(base=base, index=nodes.Const(value=int(position)))
        ) if not isinstance(base.type, Slice):
            name, offset = _place(function, base, target)
            return name, offset + offsets_of(base.type, target)[position]
    raise NotStated


def value_of(
    part: Condition | Number | int, read: Callable[[Number], Any], is_zero: Callable[[Any], Any]
) -> Any:
    """On any kind of value that an instruction's semantics run on."""
    if not isinstance(part, Condition):
        return part if isinstance(part, int) else read(part)
    a, b = (value_of(part.operands[at], read, is_zero) for at in (0, -1))
    size = 1 << part.bits
    operations: dict[str, Callable[[], Any]] = {
        "add": lambda: (a + b) & (size - 1),
        "sub": lambda: (a + size - b) & (size - 1),
        "mul": lambda: (a * b) & (size - 1),
        "and": lambda: a & b,
        "or": lambda: a | b,
        "xor": lambda: a ^ b,
        "not": lambda: size - 1 - a,
        "cast": lambda: a & (size - 1),
        "shl": lambda: (a << b) & (size - 1),
        "shr": lambda: a >> b,
        "eq": lambda: is_zero(a - b),
        "ne": lambda: 1 - is_zero(a - b),
        "lt": lambda: 1 - ((a + size - b) >> part.bits),
        "le": lambda: (b + size - a) >> part.bits,
    }
    return operations[part.operator]()
