"""Writes a typed function as a Python function, which is how the oracle runs it.

It takes the oracle's machine and every parameter, and returns the result and the parameters that it
writes. An array or struct is a list, and None marks what is still unset. A bad index or an unset
value makes the quick form raise one of Python's own errors. The careful form says what and where.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from codegen.errors import InputError, Location

from . import nodes as n
from .primitives import primitive, spelling
from .types import Array, BinaryField, ExtensionField, Slice, Struct, Type, Word, parts

# Python's own parser stops at 20 nested loops, and at 200 nested brackets.
_DEEPEST_BLOCK = 16
_DEEPEST_EXPRESSION = 24
_Compound = Array | Struct | Slice


class OutOfSteps(Exception):
    """A run used up its budget of steps."""


def outputs(function: n.Function) -> list[n.Variable]:
    written = [parameter for parameter in function.parameters if parameter.mode != "in"]
    return [function.result, *written] if function.result else written


@lru_cache(maxsize=4096)
def transcribed(function: n.Function, careful: bool) -> Callable[..., Any]:
    if function.kind == "plain" and function.computes:  # the compiler's own way to compute that
        return transcribed(function.computes, careful)
    writer = _Writer(function, careful)
    writer.demand(function.requires, "a call does not keep to")
    writer.block(function.body)
    writer.demand(function.ensures, "the op ends without")
    return writer.finish(f"[{', '.join(map(writer.name, outputs(function)))}]")


@lru_cache(maxsize=256)
def admission(function: n.Function) -> Callable[..., Any]:
    """Takes the same arguments, and says whether they keep to `requires`."""
    writer = _Writer(function, True)
    for clause in function.requires:
        writer.line(f"if not {writer.read(clause.expr)}: return False")
    return writer.finish("True")


def unset(type_: Type) -> Any:
    if isinstance(type_, Array) and not isinstance(type_.element, _Compound):
        return [None] * type_.length
    return [unset(part) for part in parts(type_)] if isinstance(type_, Array | Struct) else None


@lru_cache(maxsize=1024)
def _copier(type_: Type) -> Callable[[Any], Any]:
    if isinstance(type_, Struct):
        copiers = [_copier(member.type) for member in type_.members]
        return lambda value: [copy(item) for copy, item in zip(copiers, value, strict=True)]
    if not isinstance(type_, Array | Slice):
        return lambda value: value
    if not isinstance(type_.element, _Compound):
        return list
    inner = _copier(type_.element)
    return lambda value: [inner(item) for item in value]


def _steps(expr: n.Expr) -> int:
    """A rough cost, so that a budget of steps bounds the time."""
    if isinstance(expr.type, Array):
        return 1 + expr.type.length // 32
    if not isinstance(expr, n.Op):
        return 1
    bits = getattr(expr.type, "bits", 256)
    slow = expr.op == "clmul" or expr.op == "mul" and isinstance(expr.type, BinaryField)
    match expr:
        case n.Op(op="pow", args=(_, n.Const(value=int(exponent)))):
            return 4 * exponent.bit_length() * (1 + bits // 64)
    return 4 * bits if slow or expr.op == "inverse" else 1 + bits // 64


def _out_of_range(what: str, length: int, location: Location) -> InputError:
    hint = f"the indices run from 0 to {length - 1}" if length else "it is empty"
    return InputError(f"{what} is out of range for a length of {length}", location, hint)


def _index(at: int, length: int, location: Location) -> int:
    if at >= length:
        raise _out_of_range(f"index {at}", length, location)
    return at


def _start(first: int, count: int, length: int, location: Location) -> int:
    if first + count > length:
        raise _out_of_range(f"the view {first}..{first + count}", length, location)
    return first


def _divisor(value: int, location: Location) -> int:
    if value == 0:
        raise InputError("division by zero", location)
    return value


def _set(value: Any, place: n.Place) -> Any:
    if value is None or not isinstance(value, int) and None in value:
        name = n.root(place).name
        what = "this value" if name.startswith("%") else name
        what = what if isinstance(place, n.Var) else f"this part of {what}"
        raise InputError(f"{what} is read before it is set", place.location, "assign it first")
    return value


class _Writer:
    """No text of the user's reaches the Python source: only numbers, and names made here."""

    def __init__(self, function: n.Function, careful: bool) -> None:
        self.function, self.careful = function, careful
        self.names = {variable: f"v{k}" for k, variable in enumerate(function.parameters)}
        self.globals: dict[str, Any] = {}
        self.lines: list[str] = []
        self.outlined: list[list[str]] = []
        self.depth = self.temporaries = self.nesting = 0

    def finish(self, returned: str) -> Callable[..., Any]:
        names, count = list(self.names.values()), len(self.function.parameters)
        body = [f"{name} = None" for name in names[count:]]
        for number, lines in enumerate(self.outlined):
            body += [f"def block{number}():", f" nonlocal {', '.join(['m', *names])}", *lines]
        body += [*self.lines, f"return {returned}"]
        head = f"def function({', '.join(['m', *names[:count]])}):"
        exec("\n ".join([head, *body]), self.globals)
        function: Callable[..., Any] = self.globals["function"]
        return function

    def name(self, variable: n.Variable) -> str:
        return self.names.setdefault(variable, f"v{len(self.names)}")

    def shared(self, value: object) -> str:
        name = f"g{id(value)}"
        self.globals[name] = value
        return name

    def applied(self, function: Callable[..., Any], *args: str) -> str:
        return f"{self.shared(function)}({', '.join(args)})"

    def line(self, text: str) -> None:
        self.lines.append(" " * self.depth + text)

    def kept(self, text: str) -> str:
        if text.isalnum():
            return text
        self.temporaries += 1
        self.line(f"t{self.temporaries} = {text}")
        return f"t{self.temporaries}"

    def demand(self, clauses: tuple[n.Condition, ...], failure: str) -> None:
        for clause in clauses:
            cause = self.shared((f"{failure} `{clause.text}`", clause.location))
            self.line(f"if not {self.read(clause.expr)}: raise {self.shared(InputError)}(*{cause})")

    def block(self, block: n.Block) -> None:
        self._account(block, "1")
        self._statements(block)

    def _account(self, block: n.Block, times: str) -> None:
        tops = [expr for statement in block for expr in n.expressions(statement)]
        steps = 2 + sum(_steps(expr) for top in tops for expr in n.subexpressions(top))
        steps += sum(8 for statement in block if isinstance(statement, n.Call))
        self.line(f"m.steps -= {steps} * {times}")
        self.line(f"if m.steps < 0: raise {self.shared(OutOfSteps)}")
        if block:
            self.line(f"if {times}: m.reached.add({self.shared(block[0])})")

    def _statements(self, block: n.Block) -> None:
        for statement in block:
            match statement:
                case n.Declare(variable=variable):
                    self.line(f"{self.name(variable)} = {self._unset(variable.type)}")
                case n.Assign():
                    self._write(statement.target, self._copy_of(statement.value))
                case n.Call():
                    self._call(statement)
                case n.Swap():
                    self._swap(statement)
                case n.If():
                    self._nested(
                        f"if {self.read(statement.condition)}:", self.block, statement.then
                    )
                    self._nested("else:", self.block, statement.otherwise)
                case n.For():
                    self._for(statement)
                case n.While():
                    self._while(statement)

    def _nested(self, head: str, fill: Callable[[n.Block], None], block: n.Block) -> None:
        self.line(head)
        outer, depth = self.lines, self.depth
        if depth >= _DEEPEST_BLOCK:
            self.line(f" block{len(self.outlined)}()")
            self.lines, self.depth = [], 0
            self.outlined.append(self.lines)
        self.depth += 1
        self.line("pass")
        fill(block)
        self.lines, self.depth = outer, depth

    def _for(self, loop: n.For) -> None:
        first, trips = self.kept(self.read(loop.start)), self.kept(self.read(loop.trips))
        self._account(loop.body, trips)
        counts = f"range({first}, {first} + {loop.step} * {trips}, {loop.step})"
        self._nested(f"for {self.name(loop.counter)} in {counts}:", self._statements, loop.body)

    def _while(self, loop: n.While) -> None:
        going = self.name(n.Variable("going", loop.condition.type, False, loop.location))

        def trip(body: n.Block) -> None:
            self.block(body)
            self.line(f"{going} = {self.read(loop.condition)}")

        self.line(f"{going} = {self.read(loop.condition)}")
        self._nested(f"while {going}:", trip, loop.body)

    def _swap(self, swap: n.Swap) -> None:
        pair = self.kept(f"({self._copy_of(swap.left)}, {self._copy_of(swap.right)})")
        test = self.kept(f"+{self.read(swap.condition)}")
        self._write(swap.left, f"{pair}[{test}]")
        self._write(swap.right, f"{pair}[1 - {test}]")

    def _call(self, call: n.Call) -> None:
        pairs = list(zip(call.function.parameters, call.args, strict=True))
        written = [arg for v, arg in pairs if v.mode != "in" and isinstance(arg, n.Place)]
        roots = [n.root(place) for place in written]

        def argument(parameter: n.Variable, arg: n.Expr) -> str:
            if parameter.mode == "out":
                return self._unset(parameter.type)
            overlaps = parameter.mode == "in" and isinstance(arg, n.Place) and n.root(arg) in roots
            return self._copy_of(arg) if overlaps else self.read(arg)

        args = [argument(*pair) for pair in pairs]
        results = self.kept(self.applied(transcribed(call.function, self.careful), "m", *args))
        for position, place in enumerate(written, start=bool(call.function.result)):
            self._write(place, f"{results}[{+position}]")
        if call.target:
            self._write(call.target, f"{results}[0]")

    def _unset(self, type_: Type) -> str:
        return self.applied(unset, self.shared(type_)) if isinstance(type_, _Compound) else "None"

    def _copy_of(self, expr: n.Expr) -> str:
        text = self.read(expr)
        return self.applied(_copier(expr.type), text) if isinstance(expr.type, _Compound) else text

    def read(self, expr: n.Expr) -> str:
        self.nesting += 1
        text = self._value(expr)
        self.nesting -= 1
        return self.kept(text) if (self.nesting + 1) % _DEEPEST_EXPRESSION == 0 else text

    def _value(self, expr: n.Expr) -> str:
        match expr:
            case n.Const(value=value):
                return hex(value) if isinstance(value, int) else self.shared(value)
            case n.Aggregate():
                return f"({', '.join(map(self.read, expr.items))},)"
            case n.Op(op="random", type=Word(bits)):
                return f"m.random({bits})"
            case n.Op():
                return self._operation(expr)
        assert isinstance(expr, n.Place)
        text = self._fetch(expr)
        if (
            isinstance(expr.type, _Compound)
            or isinstance(expr, n.Var)
            and expr.variable.mode == "in"
        ):
            return text
        if self.careful or isinstance(expr.type, ExtensionField):
            return self.applied(_set, text, self.shared(expr))
        return f"+{text}"  # None has no sign

    def _operation(self, expr: n.Op) -> str:
        args, types = [self.read(arg) for arg in expr.args], [arg.type for arg in expr.args]
        if self.careful and expr.op in ("pack", "from_bytes") and isinstance(types[0], Array):
            args[0] = self.applied(_set, args[0], self.shared(expr.args[0]))
        if self.careful and expr.op in ("div", "mod"):
            args[1] = self.applied(_divisor, args[1], self.shared(expr.location))
        if form := spelling(expr.op, expr.type, types):
            return f"({form.format(*args)})"
        return self.applied(primitive(expr.op, expr.type, types), *args)

    def _fetch(self, place: n.Place) -> str:
        match place:
            case n.Var():
                return self.name(place.variable)
            case n.TableRef():
                return self.shared(place.table.value)
            case n.Member():
                return f"{self._fetch(place.base)}[{place.position}]"
            case n.View():
                items, first, count = self._window(place)
                return f"{items}[{first}:{first} + {count}]"
        assert isinstance(place, n.Index)
        index = self.read(place.index)
        if isinstance(place.base.type, ExtensionField):
            return f"({self._fetch(place.base)} or (None, None))[{index}]"
        if not self.careful and not isinstance(place.base, n.View):
            return f"{self._fetch(place.base)}[{index}]"
        items, first, count = self._window(place.base)
        checked = self.applied(_index, index, count, self.shared(place.index.location))
        return f"{items}[{first} + {checked}]"

    def _window(self, place: n.Place) -> tuple[str, str, str]:
        """The list that holds a sequence, where in it that starts, and its length."""
        if not isinstance(place, n.View):
            items = self.kept(self._fetch(place))
            return items, "0", f"len({items})"
        items, outer, length = self._window(place.base)
        count, at = self.kept(self.read(place.length)), self.shared(place.location)
        first = self.applied(_start, self.read(place.start), count, length, at)
        return items, self.kept(f"{outer} + {first}"), count

    def _write(self, place: n.Place, value: str) -> None:
        if isinstance(place, n.Index) and isinstance(place.base.type, ExtensionField):
            pair = self.kept(f"list({self._fetch(place.base)} or (None, None))")
            self.line(f"{pair}[{self.read(place.index)}] = {value}")
            self._write(place.base, f"tuple({pair})")
        else:
            self.line(f"{self._fetch(place)} = {value}")
