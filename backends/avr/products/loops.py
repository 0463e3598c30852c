"""t = t + x * y as two loops, for little flash.

A strip of x and its sums stay in registers while y and t stream past. The rows are those of the
straight products; the general allocator places them, since it knows loops.
"""

from collections.abc import Sequence

from codegen.flow.formula import Aliasing
from codegen.formula.integer.ir import Input, Output, Program, Sum
from codegen.machine.builder import Builder, values_of
from codegen.machine.ir import Limbs, Value
from codegen.target.operands import Mem, Pair

from . import rows
from .graph import Byte, Graph

_STRIP = 8
_MOST_BYTES = 512
"""Then no loop takes more trips than a register can count."""
_ROWS = (4, 3, 2)
"""In one trip, best first. After each trip the sums move back to their places."""


def match(program: Program) -> tuple[Input, Input, Input] | None:
    """t, x and y, if the program only adds a whole product to a t as long as y, in place."""
    *inputs, total, output = program.values if len(program.values) == 5 else [None, None]
    if not (
        isinstance(total, Sum)
        and isinstance(output, Output)
        and output.source is total
        and total.wrap is None
        and program.aliasing == Aliasing()
    ):
        return None
    terms = sorted(total.terms, key=lambda term: len(term.factors))
    factors = [factor for term in terms for factor in term.factors if isinstance(factor, Input)]
    if [(term.coefficient, len(term.factors)) for term in terms] != [(1, 1), (1, 2)] or len(
        {factor.place.parameter for factor in factors}
    ) != 3:
        return None
    t, x, y = factors
    fits = t.place == output.place and t.size == y.size and output.size == x.size + y.size
    plain = not any(factor.place.offset for factor in factors)
    countable = y.size >= 2 * _ROWS[0] and max(x.size, y.size) <= _MOST_BYTES
    return (t, x, y) if fits and plain and countable else None


def multiply_add(
    machine: Builder, parameters: Sequence[Mem], operands: tuple[Input, Input, Input]
) -> None:
    t, x, y = (values_of(parameters[operand.place.parameter].base) for operand in operands)
    x_size, y_size = operands[1].size, operands[2].size
    most = min(_STRIP, x_size)
    # A shorter last strip takes loops of its own, so prefer a length that divides.
    width = next(
        (length for length in range(most, most // 2 - 1, -1) if length and x_size % length == 0),
        most,
    )
    machine.note(f"t += x * y, {width} bytes of x at a time")
    pointers = (*t, *x, *y)
    if x_size // width == 1:
        pointers = _strip(machine, pointers, width, y_size, rewind=width < x_size)
    else:
        with machine.loop([*pointers, machine.const(x_size // width)], x_size // width) as loop:
            pointers = _strip(machine, loop.carried[:-1], width, y_size, rewind=True)
            machine.repeat(loop, [*pointers, machine.emit("dec", loop.carried[-1])], "ne")
        pointers = loop.results[:-1]
    if x_size % width:
        _strip(machine, pointers, x_size % width, y_size, rewind=False)


def _load(machine: Builder, pointer: Limbs) -> tuple[Value, Limbs]:
    value, *stepped = machine.emit_all("ld", Mem(Pair(*pointer), step=1))
    return value, tuple(stepped)


def _store(machine: Builder, pointer: Limbs, value: Value) -> Limbs:
    return machine.emit_all("st", Mem(Pair(*pointer), step=1), value)


def _moved_back(machine: Builder, pointer: Limbs, amount: int) -> Limbs:
    if amount < 64:
        return machine.emit_all("sbiw", Pair(*pointer), amount)
    return machine.emit("subi", pointer[0], amount & 255), machine.emit(
        "sbci", pointer[1], amount >> 8
    )


def _strip(machine: Builder, pointers: Limbs, width: int, length: int, rewind: bool) -> Limbs:
    """Adds one strip's product, and gives the pointers t, x and y for the next."""
    t, x, y = pointers[:2], pointers[2:4], pointers[4:]
    factors = []
    for _ in range(width):
        value, x = _load(machine, x)
        factors.append(value)
    state = (*t, *y, *[machine.const(0)] * width)
    count = min(_ROWS, key=lambda count: length % count)
    for _ in range(length % count):
        state = _row(machine, factors, state)
    with machine.loop([*state, machine.const(length // count)], length // count) as loop:
        state = loop.carried[:-1]
        for _ in range(count):
            state = _row(machine, factors, state)
        machine.repeat(loop, [*state, machine.emit("dec", loop.carried[-1])], "ne")
    t, y = loop.results[:2], loop.results[2:4]
    for value in loop.results[4:-1]:
        t = _store(machine, t, value)
    if rewind:
        t, y = _moved_back(machine, t, length), _moved_back(machine, y, length)
    return (*t, *x, *y)


def _row(machine: Builder, factors: Sequence[Value], state: Limbs) -> Limbs:
    t, y, sums = state[:2], state[2:4], state[4:]
    multiplier, y = _load(machine, y)
    given = [multiplier, machine.emit("ld", Mem(Pair(*t))), *factors, *sums]
    parts = [Byte() for _ in given]
    values = dict(zip(parts, given, strict=True))
    graph, width = Graph(), len(factors)
    total = rows.row(graph, parts[2 : 2 + width], parts[0], parts[2 + width :], parts[1])
    steps = [step for block in graph.blocks for step in block.steps]
    for index, step in enumerate(steps):
        operands = [
            values[byte] if byte.constant is None else machine.const(byte.constant)
            for byte in step.operands
        ]
        made = machine.emit_all("adc" if step.carry_in else step.name, *operands)
        if step.name == "mul" and steps[index + 1].name == "mul":
            made = machine.emit_all("movw", Pair(*made))
        values.update(zip(step.results, made, strict=True))
    return (*_store(machine, t, values[total[0]]), *y, *(values[byte] for byte in total[1:]))
