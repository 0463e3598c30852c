"""Runs bounded-integer programs through the AVR tiles and simavr, against their evaluator."""

import random

from support.simulation import Call, call_each

from codegen.formula.integer.evaluate import evaluate
from codegen.formula.integer.ir import Input
from codegen.formula.integer.normalize import normalize
from codegen.formula.integer.plan import Plan
from codegen.machine.context import Context
from codegen.options import Options
from codegen.target import find_target
from codegen.target.operands import Mem
from codegen.target.record import Instruction

TARGET = find_target("avr")
PRODUCTS = TARGET.core.products


def compile_program(program, parameters, plan=None, reserve=()):
    options = Options(reserve=tuple(reserve))
    context = Context(TARGET, options)
    machine = context.builder("f", exported=True)
    memories = [Mem(machine.pointer_parameter()) for _ in range(parameters)]
    normal = normalize(program, 8, PRODUCTS.traits(TARGET, options))
    PRODUCTS.lower(normal, machine, memories, plan or Plan(), options)
    return context.compiled(machine.finish())


def text_of(compiled):
    show = TARGET.core.syntax.show
    lines = (" ".join(show(line)) for line in compiled.lines if isinstance(line, Instruction))
    return ".text\n.global f\n.type f, @function\nf:\n" + "\n".join(lines) + "\n"


def awkward(generator, high):
    """A number up to `high`, rich in the bytes that carry and borrow."""
    size = (high.bit_length() + 7) // 8
    choices = generator.choice(
        [(0, 255), (0, 1, 127, 128, 254, 255), range(256), (255,) * 9 + (0,)]
    )
    number = int.from_bytes(bytes(generator.choice(choices) for _ in range(size)), "little")
    return generator.choice([high, 0, *[min(number % (1 << high.bit_length()), high)] * 10])


def check_program(program, parameters, plan=None, reserve=(), runs=40, same=None):
    """`same` maps a parameter to another that is passed in its place. Returns the compiled code."""
    compiled = compile_program(program, parameters, plan, reserve)
    names = [f"p{(same or {}).get(index, index)}" for index in range(parameters)]
    inputs = [value for value in program.values if isinstance(value, Input)]
    sizes = dict.fromkeys(names, 1)
    for value in [*inputs, *program.outputs]:
        name = names[value.place.parameter]
        sizes[name] = max(sizes[name], value.place.offset + value.size)
    generator = random.Random(len(program.values))
    cases = []
    for _ in range(runs):
        case = {name: bytearray(generator.randbytes(size)) for name, size in sizes.items()}
        for value in inputs:
            data = awkward(generator, value.high).to_bytes(value.size, "little")
            offset = value.place.offset
            case[names[value.place.parameter]][offset : offset + value.size] = data
        cases.append({name: bytes(data) for name, data in case.items()})
    written = sorted({names[output.place.parameter] for output in program.outputs})
    outcomes = call_each(TARGET.cpu, text_of(compiled), Call("f", names, writes=written), cases)
    for case, outcome in zip(cases, outcomes, strict=True):

        def read(place, size, buffers=case):
            return int.from_bytes(buffers[names[place.parameter]][place.offset :][:size], "little")

        expected = evaluate(program, read)
        for output in program.outputs:
            assert read(output.place, output.size, outcome.buffers) == expected[output.place], case
        assert outcome.cycles == compiled.cycles
    return compiled
