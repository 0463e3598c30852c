"""Random sums of products, lowered by carry chains and run against plain Python."""

from random import Random

import pytest
from support.simulation import call_each

from codegen.check.simulate.harness import Call
from codegen.emit.assembly import render_assembly
from codegen.flow.formula import Aliasing, Place
from codegen.formula.integer.builder import Builder, term
from codegen.formula.integer.evaluate import evaluate
from codegen.formula.integer.ir import Input, Term
from codegen.formula.integer.normalize import normalize
from codegen.formula.integer.plan import Plan
from codegen.machine.context import Context
from codegen.options import Options
from codegen.target import find_target
from codegen.target.operands import Mem

SIZE = 48
CPUS = ("msp430f1611", "cortex-m3")
SETTINGS = [("msp430f1611", ()), ("cortex-m3", ()), ("cortex-m3", ("variable-time",))]


def random_program(rng, word_bits):
    builder = Builder(word_bits, Aliasing(same=frozenset({(0, 1)})))
    pool = [
        builder.input(Place(parameter), SIZE, (1 << rng.randrange(1, 8 * SIZE)) - 1)
        for parameter in (1, 2)
    ]

    def factor():
        value = rng.choice(pool)
        return builder.bits(value, rng.choice((0, 0, word_bits)), rng.randrange(1, 12 * word_bits))

    def random_term():
        scale = rng.choice((1, 1, -1)) << word_bits * rng.choice((0, 0, 1, 5))
        x = factor()
        return rng.choice(
            (
                term(x, factor(), times=scale),
                term(x, x, times=scale),
                term(x, times=scale * 38),
                term(x, times=rng.getrandbits(70)),
                term(rng.choice(pool), times=scale),
                term(rng.choice(pool), times=scale),
                Term(scale * rng.getrandbits(rng.choice((3, 99)))),
            )
        )

    for _ in range(3):
        wrap = rng.choice((None, None, rng.randrange(1, 8 * SIZE)))
        total = builder.sum([random_term() for _ in range(rng.randrange(1, 7))], wrap)
        sign = builder.sign(total)
        pool += [
            total,
            builder.bits(total, rng.randrange(-40, 150)),
            builder.mask(sign, pool[0]),
            builder.flip(sign, total),
        ]
    final = builder.sum([term(value) for value in pool[2:]], 8 * SIZE)
    builder.output(final, Place(0), SIZE)
    return builder.finish()


def check(cpu, allow, seed):
    rng, target, options = Random(seed), find_target(cpu=cpu), Options(allow=frozenset(allow))
    program, products = random_program(rng, target.word_bits), target.core.products
    context = Context(target, options)
    machine = context.builder("f", True)
    memories = [Mem(machine.pointer_parameter(), alias=k // 2, exact=True) for k in range(3)]
    products.lower(
        normalize(program, target.word_bits, products.traits(target, options)),
        machine,
        memories,
        Plan(block=rng.choice((0, 0, 2, 5))),
        options,
    )
    assembly = render_assembly(target, [context.compiled(machine.finish())])
    limits = {
        value.place.parameter: value.high for value in program.values if isinstance(value, Input)
    }
    cases = [
        [
            limits.get(k, 0)
            & rng.choice((-1, -1, 0, -2, rng.getrandbits(8 * SIZE), rng.getrandbits(8 * SIZE)))
            for k in (1, 2)
        ]
        for _ in range(16)
    ]
    inputs = [{"a": a.to_bytes(SIZE, "little"), "b": b.to_bytes(SIZE, "little")} for a, b in cases]
    outcomes = call_each(cpu, assembly, Call("f", ["a", "a", "b"], writes=["a"]), inputs)
    for numbers, outcome in zip(cases, outcomes, strict=True):
        expected = evaluate(program, lambda place, _, numbers=numbers: numbers[place.parameter - 1])
        assert int.from_bytes(outcome.buffers["a"], "little") == expected[Place(0)]


@pytest.mark.parametrize(("cpu", "allow"), SETTINGS)
@pytest.mark.parametrize("seed", range(6))
def test_random_sums(cpu, allow, seed):
    check(cpu, allow, seed)


@pytest.mark.long
@pytest.mark.parametrize(("cpu", "allow"), SETTINGS)
@pytest.mark.parametrize("seed", range(6, 150))
def test_more_random_sums(cpu, allow, seed):
    check(cpu, allow, seed)
