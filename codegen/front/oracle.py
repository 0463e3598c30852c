"""The oracle: runs a typed program on Python integers. It shares nothing with the lowering.

    program = load_program([Path("xtea.cg")])
    run(program.functions["xtea_encrypt"], [[1, 2], [3, 4, 5, 6]])   # {"v": (..., ...)}

Each function is turned once into closures over a frame, which is a list with a slot for each
variable. In a frame an array or struct is a list, and None marks what is still unset.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import inf
from typing import Any

from codegen.errors import InputError, Location

from . import nodes as n
from .primitives import primitive
from .types import (
    Array,
    BinaryField,
    ExtensionField,
    PrimeField,
    Slice,
    Struct,
    Type,
    Value,
    Word,
    parts,
)

Frame = list[Any]
Reader = Callable[[Frame], Any]
Writer = Callable[[Frame, Any], None]
Action = Callable[[Frame], None]
Randomness = Callable[[int], int]


class OutOfSteps(Exception):
    """A run used up its budget of steps."""


class Machine:
    """What lasts for a whole run. It lies in slot 0 of every frame."""

    def __init__(self, random: Randomness | None = None, steps: float = inf) -> None:
        self.random: Randomness = random or (lambda bits: 0)
        self.steps = steps
        self.reached: set[n.Statement] = set()  # the first statement of each block that ran

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise OutOfSteps

    def run(self, function: n.Function, inputs: Sequence[Any]) -> dict[str, Value]:
        compiled = _compile(function)
        frame = compiled.enter(self, _arguments(function, inputs))
        written = [each for each in function.parameters if each.mode != "in"]
        return {
            each.name: _freeze(frame[compiled.slot(each)], each)
            for each in ([function.result] if function.result else []) + written
        }


def meets(function: n.Function, inputs: Sequence[Any]) -> bool:
    """Whether inputs, given as for `run`, keep to what the function requires."""
    frame = [Machine(), *_arguments(function, inputs)]
    return all(holds(frame) for _, holds in _compile(function).requires)


def _arguments(function: n.Function, inputs: Sequence[Any]) -> list[Any]:
    wanted = [each for each in function.parameters if each.mode != "out"]
    if len(inputs) != len(wanted):
        names = ", ".join(each.name for each in wanted)
        raise InputError(f"{function.name} takes the inputs ({names}), not {len(inputs)}")
    given = {v: _admit(value, v.type, v) for v, value in zip(wanted, inputs, strict=True)}
    for variable in wanted:
        if isinstance(variable.type, Slice) and variable.starts_unset:
            given[variable] = [_unset(variable.type.element) for _ in given[variable]]
    return [given[v] if v in given else _unset(v.type) for v in function.parameters]


def run(
    function: n.Function, inputs: Sequence[Any], random: Randomness | None = None
) -> dict[str, Value]:
    """Runs a function on the values of its `in` and `inout` parameters, in their order.

    Values are as `codegen.typed.types` describes; any sequence, `bytes` too, serves as an array.
    Gives the result under "result", then each `inout` and `out` parameter under its name.
    `random(bits)` answers `random()`, which is 0 without it. A value that does not fit its type, an
    index out of range and a read of something unset raise InputError.
    """
    return Machine(random).run(function, inputs)


def _admit(value: Any, type_: Type, parameter: n.Variable) -> Any:
    if isinstance(type_, Word | PrimeField | BinaryField):
        if isinstance(value, int) and isinstance(type_, PrimeField):
            return value % type_.modulus
        if isinstance(value, int) and value >> type_.bits == 0:
            return value
    elif isinstance(value, Sequence):
        types = (type_.element,) * len(value) if isinstance(type_, Slice) else parts(type_)
        if len(types) == len(value):
            items = [_admit(*pair, parameter) for pair in zip(value, types, strict=True)]
            return tuple(items) if isinstance(type_, ExtensionField) else items
    raise InputError(f"the value given for {parameter.name} is not a {parameter.type}")


def _freeze(value: Any, variable: n.Variable) -> Value:
    if value is None:
        cause = f"{variable.name} is not wholly set when the function ends"
        raise InputError(cause, variable.location, "assign all of it, or make it inout")
    return value if isinstance(value, int) else tuple(_freeze(item, variable) for item in value)


def _unset(type_: Type) -> Any:
    if isinstance(type_, Array) and not isinstance(type_.element, Array | Struct):
        return [None] * type_.length
    return [_unset(part) for part in parts(type_)] if isinstance(type_, Array | Struct) else None


@lru_cache(maxsize=1024)
def _copier(type_: Type) -> Callable[[Any], Any]:
    if isinstance(type_, Struct):
        copiers = [_copier(member.type) for member in type_.members]
        return lambda value: [copy(item) for copy, item in zip(copiers, value, strict=True)]
    if not isinstance(type_, Array | Slice):
        return lambda value: value
    if not isinstance(type_.element, Array | Struct):
        return list
    inner = _copier(type_.element)
    return lambda value: [inner(item) for item in value]


def _out_of_range(what: str, length: int, location: Location) -> InputError:
    hint = f"the indices run from 0 to {length - 1}" if length else "it is empty"
    return InputError(f"{what} is out of range for a length of {length}", location, hint)


def _steps(expr: n.Expr) -> int:
    """A rough cost, so that a budget of steps bounds the time."""
    if isinstance(expr.type, Array):
        return 1 + expr.type.length // 32
    if not isinstance(expr, n.Op):
        return 1
    bits = getattr(expr.type, "bits", 256)
    slow = expr.op == "clmul" or expr.op == "mul" and isinstance(expr.type, BinaryField)
    if expr.op == "pow":
        return _constant_of(expr.args[1]).bit_length() * (1 + bits // 64)
    return bits if slow or expr.op == "inverse" else 1 + bits // 128


def _constant_of(expr: n.Expr) -> int:
    assert isinstance(expr, n.Const) and isinstance(expr.value, int)
    return expr.value


@lru_cache(maxsize=4096)
def _compile(function: n.Function) -> "_Compiled":
    return _Compiled(function)


class _Compiled:
    def __init__(self, function: n.Function) -> None:
        self._slots = {variable: 1 + at for at, variable in enumerate(function.parameters)}
        if function.result:
            self.slot(function.result)
        self.requires = [(clause, self._reader(clause.expr)) for clause in function.requires]
        self._ensures = [(clause, self._reader(clause.expr)) for clause in function.ensures]
        self._body = self._block(function.body)
        self._locals = [None] * (len(self._slots) - len(function.parameters))

    def slot(self, variable: n.Variable) -> int:
        return self._slots.setdefault(variable, 1 + len(self._slots))

    def enter(self, machine: Machine, arguments: list[Any]) -> Frame:
        frame = [machine, *arguments, *self._locals]
        for clause, holds in self.requires:
            if not holds(frame):
                raise InputError(f"a call does not keep to `{clause.text}`", clause.location)
        self._body(frame)
        for clause, holds in self._ensures:
            if not holds(frame):
                raise InputError(f"the op ends without `{clause.text}`", clause.location)
        return frame

    def _block(self, block: n.Block) -> Action:
        actions = [self._statement(statement) for statement in block]
        tops = [expr for statement in block for expr in n.expressions(statement)]
        steps = 2 + sum(_steps(expr) for top in tops for expr in n.subexpressions(top))

        def run_block(frame: Frame) -> None:
            frame[0].spend(steps)
            frame[0].reached.update(block[:1])
            for action in actions:
                action(frame)

        return run_block

    def _statement(self, statement: n.Statement) -> Action:
        match statement:
            case n.Declare(variable=variable):
                slot, blank = self.slot(variable), _unset(variable.type)
                copy = _copier(variable.type)
                return lambda frame: frame.__setitem__(slot, copy(blank))
            case n.Assign(target=target, value=value):
                write, read = self._writer(target), self._copy_of(value)
                return lambda frame: write(frame, read(frame))
            case n.Call():
                return self._call(statement)
            case n.Swap():
                return self._swap(statement)
            case n.If():
                test = self._reader(statement.condition)
                then, otherwise = self._block(statement.then), self._block(statement.otherwise)
                return lambda frame: then(frame) if test(frame) else otherwise(frame)
            case n.For():
                return self._for(statement)
        assert isinstance(statement, n.While)
        return self._while(statement)

    def _for(self, loop: n.For) -> Action:
        slot, body, step = self.slot(loop.counter), self._block(loop.body), loop.step
        start, trips = self._reader(loop.start), self._reader(loop.trips)

        def run_for(frame: Frame) -> None:
            first = start(frame)
            for counter in range(first, first + step * trips(frame), step):
                frame[slot] = counter
                body(frame)

        return run_for

    def _while(self, loop: n.While) -> Action:
        test, body = self._reader(loop.condition), self._block(loop.body)

        def run_while(frame: Frame) -> None:
            while test(frame):
                body(frame)

        return run_while

    def _swap(self, swap: n.Swap) -> Action:
        test = self._reader(swap.condition)
        left, right = self._copy_of(swap.left), self._copy_of(swap.right)
        to_left, to_right = self._writer(swap.left), self._writer(swap.right)

        def run_swap(frame: Frame) -> None:
            a, b = left(frame), right(frame)
            if test(frame):
                to_left(frame, b)
                to_right(frame, a)

        return run_swap

    def _call(self, call: n.Call) -> Action:
        callee = _compile(call.function)
        pairs = list(zip(call.function.parameters, call.args, strict=True))
        written = [(v, arg) for v, arg in pairs if v.mode != "in" and isinstance(arg, n.Place)]
        roots = [n.root(place) for _, place in written]
        readers = [self._argument(variable, arg, roots) for variable, arg in pairs]
        if call.target and call.function.result:
            written.append((call.function.result, call.target))
        write_backs = [(self._writer(place), callee.slot(v)) for v, place in written]

        def run_call(frame: Frame) -> None:
            inner = callee.enter(frame[0], [read(frame) for read in readers])
            for write, slot in write_backs:
                write(frame, inner[slot])

        return run_call

    def _argument(
        self, parameter: n.Variable, arg: n.Expr, written: list[n.Variable | n.Table]
    ) -> Reader:
        if parameter.mode == "out":
            return lambda frame: _unset(parameter.type)
        overlaps = parameter.mode == "in" and isinstance(arg, n.Place) and n.root(arg) in written
        return self._copy_of(arg) if overlaps else self._reader(arg)

    def _copy_of(self, expr: n.Expr) -> Reader:
        read = self._reader(expr)
        if not isinstance(expr.type, Array | Struct | Slice):
            return read
        copy = _copier(expr.type)
        return lambda frame: copy(read(frame))

    def _reader(self, expr: n.Expr) -> Reader:
        match expr:
            case n.Const(value=value):
                return lambda frame: value
            case n.Aggregate():
                items = [self._reader(item) for item in expr.items]
                return lambda frame: tuple([item(frame) for item in items])
            case n.Op():
                return self._operation(expr)
        assert isinstance(expr, n.Place)
        fetch = self._fetcher(expr)
        if isinstance(expr.type, Array | Struct | Slice):
            return fetch

        def read(frame: Frame) -> Any:
            value = fetch(frame)
            if value is None or type(value) is tuple and None in value:
                raise _read_of_unset(expr)
            return value

        return read

    def _operation(self, expr: n.Op) -> Reader:
        if expr.op == "random":
            assert isinstance(expr.type, Word)
            bits = expr.type.bits
            return lambda frame: frame[0].random(bits)
        apply = primitive(expr.op, expr.type, [arg.type for arg in expr.args])
        args = [self._reader(arg) for arg in expr.args]
        if expr.op in ("pack", "from_bytes", "div", "mod"):
            return lambda frame: apply(*_defined(expr, [arg(frame) for arg in args]))
        if len(args) == 2:
            a, b = args
            return lambda frame: apply(a(frame), b(frame))
        return lambda frame: apply(*[arg(frame) for arg in args])

    def _fetcher(self, place: n.Place) -> Reader:
        match place:
            case n.Var(variable=variable):
                slot = self.slot(variable)
                return lambda frame: frame[slot]
            case n.TableRef(table=table):
                return lambda frame: table.value
            case n.Index(base=n.Place(type=ExtensionField()) as whole):
                pair, position = self._fetcher(whole), _constant_of(place.index)
                return lambda frame: (pair(frame) or (None, None))[position]
        assert isinstance(place, n.Index | n.Member | n.View)
        base, key = self._fetcher(place.base), self._key(place)
        return lambda frame: (items := base(frame))[key(frame, len(items))]

    def _writer(self, place: n.Place) -> Writer:
        match place:
            case n.Var(variable=variable):
                slot = self.slot(variable)
                return lambda frame, value: frame.__setitem__(slot, value)
            case n.Index(base=n.Place(type=ExtensionField()) as whole):
                pair, store = self._fetcher(whole), self._writer(whole)
                position = _constant_of(place.index)

                def write_coefficient(frame: Frame, value: Any) -> None:
                    low, high = pair(frame) or (None, None)
                    store(frame, (low, value) if position else (value, high))

                return write_coefficient
        assert isinstance(place, n.Index | n.Member | n.View)
        base, key = self._fetcher(place.base), self._key(place)
        # Fetching a view makes a new list, which must be put back.
        put_back = self._writer(place.base) if isinstance(place.base, n.View) else None

        def write(frame: Frame, value: Any) -> None:
            items = base(frame)
            items[key(frame, len(items))] = value
            if put_back:
                put_back(frame, items)

        return write

    def _key(self, place: n.Index | n.Member | n.View) -> Callable[[Frame, int], int | slice]:
        if isinstance(place, n.Member):
            return lambda frame, length: place.position
        if isinstance(place, n.Index):
            index = self._reader(place.index)

            def element(frame: Frame, length: int) -> int:
                at: int = index(frame)
                if at >= length:
                    raise _out_of_range(f"index {at}", length, place.index.location)
                return at

            return element
        start, count = self._reader(place.start), self._reader(place.length)

        def section(frame: Frame, length: int) -> slice:
            first = start(frame)
            end = first + count(frame)
            if end > length:
                raise _out_of_range(f"the view {first}..{end}", length, place.location)
            return slice(first, end)

        return section


def _defined(expr: n.Op, args: list[Any]) -> list[Any]:
    if expr.op in ("div", "mod"):
        if args[1] == 0:
            raise InputError("division by zero", expr.location)
    elif None in args[0]:
        assert isinstance(expr.args[0], n.Place)
        raise _read_of_unset(expr.args[0])
    return args


def _read_of_unset(place: n.Place) -> InputError:
    name = n.root(place).name
    what = "this value" if name.startswith("%") else name
    what = what if isinstance(place, n.Var) else f"this part of {what}"
    return InputError(f"{what} is read before it is set", place.location, "assign it first")
