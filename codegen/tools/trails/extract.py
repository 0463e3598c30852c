"""Reads a round from the typed program, by running it on symbols."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from codegen.errors import InputError, Location
from codegen.front import nodes as n
from codegen.front.types import Array, Struct, Type, Word, parts

from .round import Round, RoundBuilder

WIDEST = 64
_MOST_STATEMENTS = 20_000
_MOST_ADDITIONS = 256
_LEGAL = "a round may use +, -, ^, ~, and rotl or rotr by a constant"
_STATE = "give the state as `inout` parameters, or take it first and return it; the rest are keys"
_SPELLING = {
    "mul": "*", "and": "&", "or": "|", "shl": "<<", "shr": ">>", "neg": "unary -",
    "eq": "a comparison", "ne": "a comparison", "lt": "a comparison", "le": "a comparison",
    "cast": "a change of width", "pack": "regrouping bits", "unpack": "regrouping bits",
}  # fmt: skip
# Loop counters and indices may be worked out in any way, since they are known here.
_ON_KNOWN: dict[str, Callable[..., int]] = {
    "add": operator.add, "sub": operator.sub, "mul": operator.mul, "neg": operator.neg,
    "and": operator.and_, "or": operator.or_, "xor": operator.xor, "not": operator.invert,
    "shl": operator.lshift, "shr": operator.rshift, "cast": int, "declassify": int,
    "eq": operator.eq, "ne": operator.ne, "lt": operator.lt, "le": operator.le,
}  # fmt: skip


@dataclass(frozen=True)
class SourceRound:
    name: str
    round: Round
    state: tuple[str, ...]  # The source's name for each word.
    keys: tuple[str, ...]


@dataclass(frozen=True)
class _Symbol:
    node: int


@dataclass
class _Cell:
    """One word of memory. A variable is a cell, or a list of variables."""

    word: int | _Symbol | None = None


_Frame = dict[n.Variable, Any]


def read_round(function: n.Function) -> SourceRound:
    if function.kind in ("masked", "gadget"):
        raise InputError(f"{function.name} is masked", function.location, "give the plain round")
    sources, sinks = _state(function)
    machine = _Machine()
    frame: _Frame = {sink: _storage(sink.type) for sink in sinks}
    inputs, keys = [], []
    for parameter in function.parameters:
        if parameter.mode == "out":
            continue
        frame[parameter] = _storage(parameter.type)
        for (name, width), cell in zip(_words(parameter), _cells(frame[parameter]), strict=True):
            node = machine.builder.leaf("input" if parameter in sources else "key", width)
            cell.word = _Symbol(node)
            if parameter in sources:
                inputs.append((sources.index(parameter), node, name))
        if parameter not in sources:
            keys.append(parameter.name)
    machine.run(function.body, frame)
    outputs = [
        machine.node(cell.word, width, sink.location)
        for sink in sinks
        for (_, width), cell in zip(_words(sink), _cells(frame[sink]), strict=True)
    ]
    names = [name for _, _, name in sorted(inputs)]
    round_ = machine.builder.finish([node for _, node, _ in sorted(inputs)], outputs)
    if len(round_.additions) > _MOST_ADDITIONS:
        raise InputError(
            f"{function.name} has more than {_MOST_ADDITIONS} additions",
            function.location,
            "give one round, and repeat it with --rounds",
        )
    return SourceRound(function.name, round_, tuple(names), tuple(keys))


def _state(function: n.Function) -> tuple[list[n.Variable], list[n.Variable]]:
    """The variables that hold the state before the round, and those that hold it after."""

    def widths(variables: list[n.Variable]) -> list[int]:
        return [width for variable in variables for _, width in _words(variable)]

    in_place, inputs, outputs = (
        [parameter for parameter in function.parameters if parameter.mode == mode]
        for mode in ("inout", "in", "out")
    )
    outputs += [function.result] if function.result else []
    alike = [[word] for word in inputs if [word.type] == [output.type for output in outputs]]
    for taken in alike + [inputs[:count] for count in range(len(inputs) + 1)]:
        if widths(taken) == widths(outputs) and widths(in_place + outputs):
            return in_place + taken, in_place + outputs
    raise InputError(
        f"{function.name} does not map a state to a state of the same shape",
        function.location,
        _STATE,
    )


def _words(variable: n.Variable) -> Iterator[tuple[str, int]]:
    def within(name: str, type_: Type) -> Iterator[tuple[str, int]]:
        if isinstance(type_, Word) and type_.bits <= WIDEST:
            yield name, type_.bits
        elif isinstance(type_, Array):
            for index in range(type_.length):
                yield from within(f"{name}[{index}]", type_.element)
        elif isinstance(type_, Struct):
            for member in type_.members:
                yield from within(f"{name}.{member.name}", member.type)
        else:
            raise InputError(
                f"trails cannot follow a value of type {type_}",
                variable.location,
                f"use words of up to {WIDEST} bits, or arrays or structs of them",
            )

    return within(variable.name, variable.type)


def _storage(type_: Type) -> Any:
    return [_storage(part) for part in parts(type_)] if parts(type_) else _Cell()


def _holding(value: Any) -> Any:
    return [_holding(item) for item in value] if isinstance(value, tuple | list) else _Cell(value)


def _cells(storage: Any) -> list[_Cell]:
    if isinstance(storage, _Cell):
        return [storage]
    return [cell for item in storage for cell in _cells(item)]


def _store(target: Any, source: Any) -> None:
    for cell, word in zip(_cells(target), [cell.word for cell in _cells(source)], strict=True):
        cell.word = word


def _refusal(what: str, location: Location) -> InputError:
    return InputError(f"{what} is not an addition, a rotation or an XOR", location, _LEGAL)


class _Machine:
    def __init__(self) -> None:
        self.builder = RoundBuilder()
        self._statements = 0

    def node(self, word: int | _Symbol | None, width: int, location: Location) -> int:
        if word is None:
            raise InputError("a word is read before it is written", location)
        return word.node if isinstance(word, _Symbol) else self.builder.leaf("constant", width)

    def run(self, block: n.Block, frame: _Frame) -> None:
        for statement in block:
            self._execute(statement, frame)

    def _count(self, statement: n.Statement) -> None:
        self._statements += 1
        if self._statements > _MOST_STATEMENTS:
            raise InputError(
                f"the round runs for more than {_MOST_STATEMENTS:,} statements",
                statement.location,
                "give one round, and repeat it with --rounds",
            )

    def _execute(self, statement: n.Statement, frame: _Frame) -> None:
        self._count(statement)
        match statement:
            case n.Declare():
                frame[statement.variable] = _storage(statement.variable.type)
            case n.Assign():
                value = self._evaluate(statement.value, frame)
                _store(self._evaluate(statement.target, frame), value)
            case n.Call():
                self._call(statement, frame)
            case n.If():
                holds = self._known(statement.condition, frame, "a branch")
                self.run(statement.then if holds else statement.otherwise, frame)
            case n.For():
                start = self._known(statement.start, frame, "a loop")
                assert isinstance(statement.counter.type, Word)
                for trip in range(self._known(statement.trips, frame, "a loop")):
                    self._count(statement)
                    counter = (start + trip * statement.step) & statement.counter.type.mask
                    frame[statement.counter] = _Cell(counter)
                    self.run(statement.body, frame)
            case n.While():
                while self._known(statement.condition, frame, "a loop"):
                    self._count(statement)
                    self.run(statement.body, frame)
            case _:
                raise _refusal("a conditional swap", statement.location)

    def _call(self, call: n.Call, frame: _Frame) -> None:
        inner: _Frame = {}
        for parameter, argument in zip(call.function.parameters, call.args, strict=True):
            inner[parameter] = self._evaluate(argument, frame)
            if parameter.mode == "in" and isinstance(parameter.type, Word):
                inner[parameter] = _Cell(inner[parameter].word)
        if result := call.function.result:
            inner[result] = _storage(result.type)
        self.run(call.function.body, inner)
        if result and call.target:
            _store(self._evaluate(call.target, frame), inner[result])

    def _known(self, expr: n.Expr, frame: _Frame, what: str) -> int:
        word = self._evaluate(expr, frame).word
        if not isinstance(word, int):
            raise _refusal(f"{what} that depends on a parameter", expr.location)
        return word

    def _evaluate(self, expr: n.Expr, frame: _Frame) -> Any:
        """A place's own cells, or new ones for any other expression."""
        match expr:
            case n.Const():
                return _holding(expr.value)
            case n.Var():
                return frame[expr.variable]
            case n.TableRef():
                return _holding(expr.table.value)
            case n.Member():
                return self._evaluate(expr.base, frame)[expr.position]
            case n.Index():
                return self._range(expr.base, expr.index, 1, frame)[0]
            case n.View():
                length = self._known(expr.length, frame, "a length")
                return self._range(expr.base, expr.start, length, frame)
            case n.Aggregate():
                return [self._evaluate(item, frame) for item in expr.items]
        assert isinstance(expr, n.Op)
        if expr.op == "length":
            return _Cell(len(self._evaluate(expr.args[0], frame)))
        if expr.op == "select":
            holds = self._known(expr.args[0], frame, "a choice")
            return self._evaluate(expr.args[1 if holds else 2], frame)
        return _Cell(self._operate(expr, frame))

    def _range(self, base: n.Place, index: n.Expr, length: int, frame: _Frame) -> Any:
        items, start = self._evaluate(base, frame), self._known(index, frame, "an index")
        if start + length > len(items):
            raise InputError(
                f"index {start + length - 1} is beyond {len(items)} elements", index.location
            )
        return items[start : start + length]

    def _operate(self, expr: n.Op, frame: _Frame) -> int | _Symbol:
        what = _SPELLING.get(expr.op, expr.op)
        if not isinstance(expr.type, Word):
            raise _refusal(f"{what} on {expr.type}", expr.location)
        if not all(isinstance(argument.type, Word) for argument in expr.args):
            raise _refusal(what, expr.location)
        width, words = expr.type.bits, [self._evaluate(arg, frame).word for arg in expr.args]
        if expr.op in _ON_KNOWN and all(isinstance(word, int) for word in words):
            return _ON_KNOWN[expr.op](*words) & expr.type.mask
        if expr.op in ("add", "sub") and words[1] == 0:
            return _Symbol(self.node(words[0], width, expr.location))
        if expr.op == "add" and words[0] == 0:
            return _Symbol(self.node(words[1], width, expr.location))
        if expr.op == "add" or expr.op == "sub" or expr.op == "xor":
            left, right = (self.node(word, width, expr.location) for word in words)
            return _Symbol(self.builder.combine(expr.op, left, right))  # type: ignore[arg-type]
        if expr.op == "not":
            ones = self.builder.leaf("constant", width)
            flipped = self.node(words[0], width, expr.location)
            return _Symbol(self.builder.combine("xor", flipped, ones))
        if expr.op in ("rotl", "rotr"):
            amount = self._known(expr.args[1], frame, "a rotation by an amount")
            word = self.node(words[0], width, expr.location)
            return _Symbol(self.builder.rotl(word, amount if expr.op == "rotl" else -amount))
        source = expr.args[0].type if expr.args else None
        if expr.op in ("cast", "declassify") and isinstance(source, Word) and source.bits == width:
            return _Symbol(self.node(words[0], width, expr.location))
        raise _refusal(f"`{what}`" if " " not in what else what, expr.location)
