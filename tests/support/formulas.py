"""Formulas made without the front end, their meaning on Python integers, and hard inputs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import Random

from sympy import isprime, nextprime

from codegen.check.simulate.harness import Call
from codegen.emit.assembly import render_assembly
from codegen.flow.formula import Aliasing, Formula, FormulaFunction, Operation, Place
from codegen.formula.driver import Shared
from codegen.formula.graph import Graph
from codegen.formula.integer.compile import IntegerCompilation
from codegen.front.layout import decode, encode, in_range, limit_of, size_of
from codegen.front.schedule import Schedule
from codegen.front.types import BOOL, U8, Array, ExtensionField, PrimeField, Type, Word, parts
from codegen.machine.code import Compiled, reached
from codegen.machine.context import Context
from codegen.options import Options
from codegen.target import Target, find_target

from .simulation import call_each

M127, P25519 = 2**127 - 1, 2**255 - 19
P256 = 2**256 - 2**224 + 2**192 + 2**96 - 1
NAMED = (
    2**31 - 1,
    2**61 - 1,
    2**89 - 1,
    M127,
    2**521 - 1,
    2**130 - 5,
    P25519,
    2**32 - 5,
    2**64 - 59,
    2**256 - 2**32 - 977,
    2**192 - 2**64 - 1,
    2**224 - 2**96 + 1,
    P256,
    2**64 - 2**32 + 1,
    2**384 - 2**128 - 2**96 + 2**32 - 1,
    2**448 - 2**224 - 1,
    2**128 + 51,
)


def seeded_prime(random: Random, bits: int, shape: str) -> int:
    """A prime that is `near` a power of two, `sparse`, Montgomery-`friendly` or `general`."""
    while True:
        if shape == "near":
            number = (1 << bits) - random.getrandbits(random.randint(3, bits // 2 - 3))
        elif shape == "sparse":
            number = (
                (1 << bits)
                - (1 << random.randint(bits // 2, bits - 2))
                + sum(random.choice((-1, 1)) << random.randrange(1, bits - 2) for _ in range(2))
            )
            number += random.choice((-1, 1))
        elif shape == "friendly":
            number = (random.getrandbits(bits - bits // 2) << bits // 2) - 1
        else:
            number = nextprime(random.getrandbits(bits))
        if number.bit_length() == bits and isprime(number):
            return int(number)


def extension_of(field: PrimeField, linear: int = 0, constant: int = 1) -> ExtensionField:
    """The first irreducible polynomial from this constant on."""
    p = field.modulus
    while pow(linear * linear - 4 * constant, (p - 1) // 2, p) != p - 1:
        constant += 1
    return ExtensionField("E", field, linear, constant % p)


class Element:
    """A node, with the operators of its field."""

    def __init__(self, graph: Graph, index: int) -> None:
        self.graph, self.index, self.type = graph, index, graph.nodes[index].type

    def apply(self, operation, *others, type_=None, value=None):
        operands = [self.index, *(self.lift(other).index for other in others)]
        return Element(
            self.graph, self.graph.apply(operation, type_ or self.type, *operands, value=value)
        )

    def lift(self, other):
        if isinstance(other, Element):
            return other
        is_pair = isinstance(self.type, ExtensionField)
        p = (self.type.base if is_pair else self.type).modulus
        return Element(
            self.graph,
            self.graph.apply(
                Operation.CONSTANT, self.type, value=(other % p, 0) if is_pair else other % p
            ),
        )

    def __add__(self, other):
        return self.apply(Operation.ADD, other)

    def __sub__(self, other):
        return self.apply(Operation.SUB, other)

    def __mul__(self, other):
        return self.apply(Operation.MUL, other)

    def __neg__(self):
        return self.apply(Operation.NEG)

    def __pow__(self, exponent):
        return self.apply(Operation.POWER, value=exponent)

    def inverse(self):
        return self.apply(Operation.INVERSE)

    def canonical(self):
        return self.apply(Operation.CANONICAL)

    def is_zero(self):
        return self.apply(Operation.IS_ZERO, type_=BOOL)

    def to_bytes(self):
        return self.apply(Operation.TO_BYTES, type_=Array(U8, self.type.byte_length))

    def from_bytes(self, field):
        return self.apply(Operation.FROM_BYTES, type_=field)

    def wide(self, other, bits):
        return self.apply(Operation.WIDE_MUL, other, type_=Word(bits))


def formula_of(body: Callable, *inputs: Type) -> Formula:
    """One parameter for each result, and then for each input. Any result may be any input."""
    count = len(_results(body, inputs, Graph(), 0))
    graph = Graph()
    results = _results(body, inputs, graph, count)
    same = frozenset(
        (out, count + index)
        for out, result in enumerate(results)
        for index, type_ in enumerate(inputs)
        if type_ == result.type
    )
    outputs = [(Place(out), result.index) for out, result in enumerate(results)]
    return graph.finish(count + len(inputs), outputs, Aliasing(same))


def _results(body, inputs, graph, first):
    results = body(
        *(
            Element(graph, graph.apply(Operation.INPUT, type_, value=Place(index)))
            for index, type_ in enumerate(inputs, first)
        )
    )
    return results if isinstance(results, tuple) else (results,)


def random_body(seed: int, length: int, results: int = 2) -> Callable:
    def body(*inputs):
        random, pool = Random(seed), list(inputs)
        for _ in range(length):
            x, y = random.choice(pool[-3:]), random.choice(pool)
            small = random.choice((2, 3, -2, 7, 121666, -(2**31), random.getrandbits(600)))
            pool.append(
                random.choice(
                    (
                        x + y,
                        x + y,
                        x - y,
                        y - x,
                        -x,
                        x * y,
                        x * y,
                        x * x,
                        x * small,
                        x + small,
                        x.canonical(),
                    )
                )
            )
        return tuple(pool[-results:])

    return body


def _times(field, x, y):
    if isinstance(field, PrimeField):
        return x * y % field.modulus
    (a, b), (c, d) = (each if isinstance(each, tuple) else (each, 0) for each in (x, y))
    p = field.base.modulus
    return (a * c - field.constant * b * d) % p, (a * d + b * c - field.linear * b * d) % p


def _power(field, x, exponent):
    result = 1 if isinstance(field, PrimeField) else (1, 0)
    for bit in f"{exponent:b}":
        result = _times(field, result, result)
        result = _times(field, result, x) if bit == "1" else result
    return result


def _each(field, function, *operands):
    if isinstance(field, PrimeField):
        return function(*operands) % field.modulus
    return tuple(_each(field.base, function, *pair) for pair in zip(*operands, strict=True))


def _meaning(formula, node, operands):
    field, x = node.type, operands[0] if operands else None
    match node.operation:
        case Operation.CONSTANT:
            return node.value
        case Operation.ADD:
            return _each(field, int.__add__, *operands)
        case Operation.SUB:
            return _each(field, int.__sub__, *operands)
        case Operation.NEG:
            return _each(field, int.__neg__, x)
        case Operation.MUL:
            return _times(field, *operands)
        case Operation.POWER:
            return _power(field, x, node.value)
        case Operation.INVERSE:
            order = field.modulus if isinstance(field, PrimeField) else field.base.modulus**2
            return _power(field, x, order - 2)
        case Operation.IS_ZERO:
            return int(x in (0, (0, 0)))
        case Operation.WIDE_MUL:
            return x * operands[1] & field.mask
        case Operation.TO_BYTES:
            numbers = x if isinstance(x, tuple) else (x,)
            size = field.length // len(numbers)
            return tuple(b"".join(number.to_bytes(size, "little") for number in numbers))
        case Operation.FROM_BYTES if isinstance(field, PrimeField):
            return int.from_bytes(bytes(x), "little") % field.modulus
        case Operation.FROM_BYTES:
            return tuple(
                int.from_bytes(bytes(half), "little") % field.base.modulus
                for half in (x[: len(x) // 2], x[len(x) // 2 :])
            )
    assert node.operation is Operation.CANONICAL
    return x


def expected(formula: Formula, target: Target, memory: Sequence[bytes]) -> list:
    values: list = []
    for node in formula.nodes:
        if node.operation is Operation.INPUT:
            values.append(decode(node.type, memory[node.value.parameter], target))
        else:
            values.append(_meaning(formula, node, [values[each] for each in node.operands]))
    return [values[index] for _, index in formula.outputs]


def hard_bytes(type_: Type, target: Target, random: Random) -> bytes:
    """Near an end of the range or a multiple of p, or with long runs of ones and zeros."""
    if isinstance(type_, ExtensionField):
        return b"".join(hard_bytes(part, target, random) for part in parts(type_))
    size = size_of(type_, target)
    limit = (1 << 8 * size) - 1 if isinstance(type_, Array) else limit_of(type_, target)
    near = [0, limit, getattr(type_, "modulus", limit), 1 << limit.bit_length() - 1]
    runs = b"".join(
        bytes([random.choice((0, 255, 255, 128, 127, 1))]) * random.randint(1, 9)
        for _ in range(size)
    )
    choices = [
        random.choice(near) + random.choice((0, 0, -1, 1, random.randint(-300, 300))),
        random.randint(0, limit),
        int.from_bytes(runs[:size], "little"),
    ]
    number = random.choice(choices) & (1 << limit.bit_length()) - 1
    return min(number, limit).to_bytes(size, "little")


def memories(formula: Formula, target: Target, random: Random, count: int) -> Iterator[list[bytes]]:
    """The bytes behind each parameter. Every other product of two is aimed at 0, 1 or -1."""
    inputs = [node for node in formula.nodes if node.operation is Operation.INPUT]
    last = formula.nodes[-1]
    for trial in range(count):
        memory = [b"\0"] * formula.parameters
        for place, index in formula.outputs:
            memory[place.parameter] = random.randbytes(size_of(formula.nodes[index].type, target))
        for node in inputs:
            memory[node.value.parameter] = hard_bytes(node.type, target, random)
        if (
            trial % 2
            and len(formula.nodes) == 3
            and len(inputs) == 2
            and (last.operation is Operation.MUL and inputs[0].type == inputs[1].type)
        ):
            field = last.type
            order = field.modulus if isinstance(field, PrimeField) else field.base.modulus**2
            aim = random.choice((0, 1, -1, 2))
            aim = aim if isinstance(field, PrimeField) else (aim, random.choice((0, 1, -1)))
            first = decode(field, memory[inputs[0].value.parameter], target)
            memory[inputs[1].value.parameter] = encode(
                field, _times(field, aim, _power(field, first, order - 2)), target
            )
        yield memory


def assert_results(
    formula: Formula, target: Target, before: Sequence[bytes], after: Sequence[bytes]
) -> None:
    values = expected(formula, target, before)
    for (place, index), value in zip(formula.outputs, values, strict=True):
        node, data = formula.nodes[index], after[place.parameter]
        shown = [each[::-1].hex() for each in (*before, data)]
        assert in_range(node.type, data, target), shown
        assert decode(node.type, data, target) == value, shown
        if node.operation is Operation.CANONICAL:
            assert data == encode(node.type, value, target), shown


@dataclass(frozen=True)
class Code:
    functions: list[Compiled]
    """The exported function `f`, and then what it calls."""
    assembly: str

    @property
    def cycles(self) -> int:
        return self.functions[0].cycles

    @property
    def flash(self) -> int:
        return sum(function.flash for function in self.functions)


def compiled(
    formula: Formula, cpu: str, options: Options | None = None, schedule: Schedule | None = None
) -> Code:
    context = Context(find_target(cpu=cpu), options or Options())
    function = IntegerCompilation(
        FormulaFunction("f", True, formula, schedule), Shared(context)
    ).run()
    functions, tables = reached([context.compiled(function)]), list(context.tables.values())
    return Code(functions, render_assembly(context.target, functions, tables))


def check_on(cpu: str, formula: Formula, code: Code, count: int = 24) -> None:
    """Simulates the code with separate outputs, and with an output on top of an input."""
    target, random = find_target(cpu=cpu), Random(1)
    outputs = [place.parameter for place, _ in formula.outputs]
    pairs = sorted(formula.aliasing.same)
    for shared in [None, *random.sample(pairs, bool(pairs))]:
        names = [
            f"p{shared[1] if shared and index == shared[0] else index}"
            for index in range(formula.parameters)
        ]
        cases = list(memories(formula, target, random, count))
        buffers = [dict(zip(names, memory, strict=True)) for memory in cases]
        if shared and len(cases[0][shared[1]]) < len(cases[0][shared[0]]):
            continue
        call = Call("f", names, returns=0, writes=[names[index] for index in outputs])
        outcomes = call_each(cpu, code.assembly, call, buffers)
        for memory, outcome in zip(cases, outcomes, strict=True):
            assert_results(formula, target, memory, [outcome.buffers[name] for name in names])
