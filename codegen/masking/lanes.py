"""Runs flow code on shares on symbols or on arrays of runs, and shows each wire."""

from collections.abc import Iterator, Sequence
from typing import Any

from codegen.errors import InputError
from codegen.flow import ir
from codegen.flow.arithmetic import evaluate

from .arguments import Argument, Source, sample

WIDEST = 64


class Lanes:
    """A value is an integer where it follows from constants alone."""

    def __init__(
        self, function: ir.Function, arguments: Sequence[Argument], source: Source
    ) -> None:
        self._function, self._arguments, self._source = function, arguments, source
        self._values: dict[ir.Value, Any] = {}
        self.memory: dict[tuple[object, int], Any] = {}
        self.plain: list[list[Any]] = []
        """The bytes that each argument stands for."""
        for position, argument in enumerate(arguments):
            octets, plain = sample(position, argument, source)
            self.plain.append(plain)
            parameter = function.params[position]
            if argument.by_value:
                self._values[parameter] = joined(octets)
            else:
                self.memory.update(((parameter, k), octet) for k, octet in enumerate(octets))

    def wires(self) -> Iterator[tuple[ir.Op, Any]]:
        """Each operation on shares, as it runs, with its result."""
        return self._block(self._function.body)

    def run(self) -> None:
        for _ in self.wires():
            pass

    def output_masks(self) -> list[Any]:
        """The bytes of the first share of each result."""
        return [
            self.memory.get((parameter, at), 0)
            for parameter, argument in zip(self._function.params, self._arguments, strict=False)
            if argument.shared and argument.mode != "in"
            for at in range(argument.size)
        ]

    def _get(self, operand: ir.Operand) -> Any:
        return operand.value if isinstance(operand, ir.Const) else self._values[operand]

    def _known(self, operand: ir.Operand, statement: ir.Statement) -> int:
        value = self._get(operand)
        if not isinstance(value, int):
            raise InputError(
                "in masked code an index, a bound or a branch may not depend on a parameter",
                statement.note.location if statement.note else None,
                "the masks are followed along one path; use a const parameter",
            )
        return value

    def _block(self, body: list[ir.Statement]) -> Iterator[tuple[ir.Op, Any]]:
        for statement in body:
            match statement:
                case ir.Op(result, kind, args):
                    operands = list(map(self._get, args))
                    self._values[result] = evaluate(kind, result.width, args, operands)
                    if result.secret:
                        yield statement, self._values[result]
                case ir.Load() | ir.Store():
                    self._access(statement)
                case ir.Call(result=ir.Value() as result):
                    assert statement.callee == ir.RANDOM
                    octets = self._source.mask(result, -(-result.width // 8))
                    self._values[result] = joined(octets) & (1 << result.width) - 1
                case ir.Loop():
                    yield from self._loop(statement)
                case ir.If():
                    taken = self._known(statement.condition, statement)
                    yield from self._block(statement.then if taken else statement.otherwise)
                    for each in statement.merged:
                        self._values[each.result] = self._get(
                            each.then if taken else each.otherwise
                        )

    def _access(self, statement: ir.Load | ir.Store) -> None:
        address = statement.address
        start = address.offset + (self._known(address.index, statement) if address.index else 0)
        if isinstance(statement, ir.Store):
            value = self._get(statement.value)
            for k in range(statement.value.width // 8):
                self.memory[address.base, start + k] = value >> 8 * k & 0xFF
            return
        span = range(start, start + statement.result.width // 8)
        self._values[statement.result] = joined(
            [
                address.base.data[k]
                if isinstance(address.base, ir.Table)
                else self.memory.get((address.base, k), 0)
                for k in span
            ]
        )

    def _loop(self, loop: ir.Loop) -> Iterator[tuple[ir.Op, Any]]:
        state, trips = [self._get(each.initial) for each in loop.carried], 0
        while True:
            self._values.update(zip((each.inside for each in loop.carried), state, strict=True))
            yield from self._block(loop.body)
            state, trips = [self._get(each.next) for each in loop.carried], trips + 1
            if loop.count is not None:
                if trips >= self._known(loop.count, loop):
                    break
            elif loop.repeat is not None and not self._known(loop.repeat, loop):
                break
        self._values.update(zip((each.result for each in loop.carried), state, strict=True))


def joined(octets: list[Any]) -> Any:
    return sum(octet << 8 * k for k, octet in enumerate(octets))
