"""What can be told about an index without running the program."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

from . import nodes as n
from .types import Word

Interval = tuple[int, int]


def interval(expr: n.Expr, known: Mapping[n.Variable, Interval]) -> Interval:
    """Bounds on a word, both included."""
    assert isinstance(expr.type, Word)
    whole = (0, expr.type.mask)
    match expr:
        case n.Const(value=int(value)):
            return value, value
        case n.Var(variable=variable):
            return known.get(variable, whole)
        case (
            n.Index(base=n.TableRef(table=n.Table(value=tuple(items))))
            | n.Op(op="lookup", args=(n.TableRef(table=n.Table(value=tuple(items))), _))
        ):
            words = [item for item in items if isinstance(item, int)]
            return min(words), max(words)
        case n.Op(op="sar" | "sext", args=(n.Expr(type=Word(bits)) as word, *_)):
            if interval(word, known)[1] >> (bits - 1):
                return whole
            return interval(replace(expr, op="shr" if expr.op == "sar" else "cast"), known)
        case n.Op(op=op, args=args) if args and all(isinstance(arg.type, Word) for arg in args):
            low, high = _combine(op, [interval(arg, known) for arg in args]) or whole
            return (low, high) if low >= 0 and high <= expr.type.mask else whole
    return whole


def _combine(op: str, args: list[Interval]) -> Interval | None:
    (a, b), (c, d) = args[0], args[-1]
    match op:
        case "cast" | "declassify":
            return a, b
        case "add":
            return a + c, b + d
        case "sub":
            return a - d, b - c
        case "mul":
            return a * c, b * d
        case "and":
            return 0, min(b, d)
        case "or" | "xor":
            return 0, (1 << max(b, d).bit_length()) - 1
        case "shl" if d < 64:
            return a << c, b << d
        case "shr":
            return a >> d, b >> c
        case "mod":
            return 0, max(d - 1, 0)
        case "select":
            return min(args[1][0], c), max(args[1][1], d)
    return None


@dataclass(frozen=True)
class Linear:
    """constant + sum of coefficient * term, if nothing wraps. A term is a variable, or opaque."""

    constant: int
    terms: tuple[tuple[Hashable, int], ...] = ()

    def plus(self, other: "Linear", times: int = 1) -> "Linear":
        terms = dict(self.terms)
        for term, coefficient in other.terms:
            terms[term] = terms.get(term, 0) + times * coefficient
        kept = tuple(item for item in terms.items() if item[1])
        return Linear(self.constant + times * other.constant, kept)


def linear(expr: n.Expr, known: Mapping[n.Variable, Linear]) -> Linear:
    match expr:
        case n.Const(value=int(value)):
            return Linear(value)
        case n.Var(variable=variable):
            return known.get(variable, Linear(0, ((variable, 1),)))
        case n.Op(op="length", args=(n.View(length=length),)):
            return linear(length, known)
        case n.Op(op="add" | "sub", args=(a, b)):
            return linear(a, known).plus(linear(b, known), 1 if expr.op == "add" else -1)
        case n.Op(op="mul", args=(a, n.Const(value=int(k))) | (n.Const(value=int(k)), a)):
            return Linear(0).plus(linear(a, known), k)
        case n.Op(op="shl", args=(a, n.Const(value=int(k)))):
            return Linear(0).plus(linear(a, known), 1 << k)
    return Linear(0, ((shape(expr), 1),))


def shape(expr: n.Expr) -> Hashable:
    """Equal for two expressions that are written alike."""
    match expr:
        case n.Var():
            return expr.variable
        case n.TableRef():
            return expr.table
    label = tuple(getattr(expr, name, None) for name in ("op", "value", "position"))
    return type(expr).__name__, expr.type, label, tuple(map(shape, n.operands(expr)))
