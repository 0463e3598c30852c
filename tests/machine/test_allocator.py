"""Random machine programs under register pressure, run in the simulators against plain Python."""

from random import Random

import pytest
from support.simulation import CORES, call_each

from codegen.check.simulate.harness import Call
from codegen.emit.assembly import render_assembly
from codegen.machine.builder import as_base
from codegen.machine.code import reached
from codegen.machine.context import Context
from codegen.options import Options
from codegen.target import find_target
from codegen.target.operands import Mem

WORDS = 12
NAMES = {
    "avr": {"add": "add", "adc": "adc", "xor": "eor", "sub": "sub", "cmp": "cp"},
    "msp430": {"add": "add", "adc": "addc", "xor": "xor", "sub": "sub", "cmp": "cmp"},
    "armv7m": {"add": "adds", "adc": "adcs", "xor": "eor", "sub": "subs", "cmp": "cmp"},
}


class Writer:
    """Emits random code, and beside each statement a closure that does the same to a dict."""

    def __init__(self, context, name, exported, rng):
        self.b, self.rng, self.context = context.builder(name, exported), rng, context
        self.backend, self.bits = context.target.backend_name, context.target.word_bits
        self.size, self.mask = self.bits // 8, (1 << self.bits) - 1
        self.model, self.places, self.helper = [], [], None

    def get(self, env, value):
        return env[value] if value.constant is None else value.constant

    def op(self, name, x, y):
        operands = (y, x) if self.backend == "msp430" else (x, y)
        made = self.b.emit_all(NAMES[self.backend][name], *operands)

        def run(env):
            a, b, carry = self.get(env, x), self.get(env, y), env.get("carry", 0)
            total = {"add": a + b, "adc": a + b + carry, "xor": a ^ b}.get(name, a - b)
            env["carry"], env["zero"] = total >> self.bits & 1, not total & self.mask
            env.update(dict.fromkeys(made, total & self.mask))

        self.model.append(run)
        return made[0] if made else None

    def block(self, pool, length, depth):
        outer, self.model, pool = self.model, [], list(pool)
        for _ in range(length):
            pool += self.statement(pool, depth)
        model, self.model = self.model, outer
        return pool, lambda env: [run(env) for run in model]

    def statement(self, pool, depth):
        rng, b, kind = self.rng, self.b, self.rng.randrange(24)
        x, y, z, w = (rng.choice(pool) for _ in range(4))
        if kind == 0 and depth:
            return self.loop(pool, depth)
        if kind == 1 and depth:
            return self.branch(pool, depth)
        if kind == 2:
            return [b.const(rng.choice((0, 1, rng.getrandbits(self.bits))))]
        if kind == 3 and self.helper:
            made = [limbs[0] for limbs in b.call("helper", [[x], [y]], [1, 1])]
            self.model.append(
                lambda env: env.update(
                    zip(made, self.helper(self.get(env, x), self.get(env, y)), strict=True)
                )
            )
            return made
        if kind < 11 and self.places:
            return self.memory(kind, x)
        if kind < 14:
            return [self.op("add", x, y), self.op("adc", z, w)]
        if kind == 14:
            with b.atomic():
                return [self.op("xor", self.op("add", x, y), y)]
        if kind == 15 and self.backend != "msp430":
            made = b.emit_all("mul" if self.backend == "avr" else "umull", x, y)
            self.model.append(
                lambda env: env.update(
                    zip(
                        made[::-1],
                        divmod(self.get(env, x) * self.get(env, y), self.mask + 1),
                        strict=True,
                    )
                )
            )
            return list(made)
        return [self.op(rng.choice(("add", "xor", "sub")), x, y)]

    def memory(self, kind, x):
        key, memory = self.rng.choice(self.places)
        if kind < 6 and key[0] != "in":
            self.b.store(memory, x)
            self.model.append(lambda env: env.update({key: self.get(env, x)}))
            return []
        value = self.b.load(memory) if kind == 6 else self.b.memory(memory)
        self.model.append(lambda env: env.update({value: env[key]}))
        return [value]

    def loop(self, pool, depth):
        rng, trips = self.rng, self.rng.randrange(1, 4)
        initial = [self.b.const(trips), *rng.choices(pool, k=rng.choice((1, 3, 14, 30)))]
        with self.b.loop(initial, trips) as loop:
            inner, body = self.block([*pool[-20:], *loop.carried[1:]], 25, depth - 1)
            following = [
                self.op("sub", loop.carried[0], self.b.const(1)),
                *rng.choices(inner, k=len(initial) - 1),
            ]
            count = self.model.pop()
            self.b.repeat(loop, following, "ne")

        def run(env):
            values = [self.get(env, value) for value in initial]
            for _ in range(trips):
                env.update(zip(loop.carried, values, strict=True))
                body(env)
                count(env)
                values = [self.get(env, value) for value in following]
            env.update(zip(loop.results, values, strict=True))

        self.model.append(run)
        return list(loop.results)

    def branch(self, pool, depth):
        x = self.rng.choice(pool)
        self.op("cmp", x, self.rng.choice((x, self.rng.choice(pool))))
        branch, count, arms = self.b.branch("eq"), self.rng.choice((0, 2, 16)), {}
        for holds in (True, False):
            with self.b.arm(branch, holds):
                inner, body = self.block(pool, self.rng.choice((0, 15)), depth - 1)
            arms[holds] = body, self.rng.choices(inner, k=count)
        results = self.b.join(branch, arms[True][1], arms[False][1])

        def run(env):
            body, values = arms[env["zero"]]
            body(env)
            env.update(zip(results, [self.get(env, value) for value in values], strict=True))

        self.model.append(run)
        return list(results)


def define_helper(context, rng):
    writer = Writer(context, "helper", False, rng)
    parameters = [writer.b.parameter(1)[0] for _ in range(2)]
    pool, body = writer.block(parameters, rng.choice((2, 30)), 0)
    context.define(writer.b.finish([pool[-1]], [pool[-2]]))

    def run(*arguments):
        env = dict(zip(parameters, arguments, strict=True))
        body(env)
        return writer.get(env, pool[-1]), writer.get(env, pool[-2])

    return run


def random_program(cpu, seed):
    rng = Random(seed)
    reserve = {"a": ("r2", "r9"), "m": ("r4",), "c": ("r9",)}[cpu[0]] if seed % 3 == 0 else ()
    context = Context(find_target(cpu=cpu), Options(rng.choice(("speed", "size")), reserve=reserve))
    writer = Writer(context, "f", True, rng)
    b, size = writer.b, writer.size
    writer.helper = define_helper(context, rng)
    for name in ("out", "in"):
        base = as_base(b.parameter(b.pointer_limbs))
        writer.places += [
            ((name, k), Mem(base, k * size, alias=name, exact=True)) for k in range(WORDS)
        ]
    slot = b.slot(200 * size)
    for k in rng.sample(range(200), 6) if seed % 2 else ():
        writer.places.append((("slot", k), Mem(slot, k * size)))
        b.store(writer.places[-1][1], b.const(0))
    pool, body = writer.block([b.const(3)], rng.choice((20, 80)), 2)
    total = pool[0]
    for value in pool[1:]:
        total = writer.op("add", total, value)
    b.store(writer.places[0][1], total)

    def expected(buffers):
        env = {
            key: int.from_bytes(buffers.get(key[0], b"")[key[1] * size :][:size], "little")
            for key, _ in writer.places
        }
        body(env)
        for run in writer.model:
            run(env)
        env["out", 0] = writer.get(env, total)
        return b"".join(env["out", k].to_bytes(size, "little") for k in range(WORDS))

    return context, context.compiled(b.finish()), expected


def check(cpu, seed):
    context, compiled, expected = random_program(cpu, seed)
    rng, size = Random(seed), WORDS * context.target.word_bytes
    inputs = [{"out": rng.randbytes(size), "in": rng.randbytes(size)} for _ in range(4)]
    assembly = render_assembly(context.target, reached([compiled]))
    outcomes = call_each(cpu, assembly, Call("f", ["out", "in"], writes=["out"]), inputs)
    for buffers, outcome in zip(inputs, outcomes, strict=True):
        assert outcome.buffers["out"] == expected(buffers)
        assert outcome.stack <= compiled.stack
        if compiled.exact and outcome.cycles is not None:
            assert outcome.cycles == compiled.cycles
    for register in context.options.reserve:
        assert register not in assembly.replace(",", " ").replace("}", " ").split()


@pytest.mark.parametrize("cpu", CORES)
@pytest.mark.parametrize("seed", range(10))
def test_random_machine_code(cpu, seed):
    check(cpu, seed)


def test_a_pointer_that_falls_idle_in_one_arm_still_reaches_the_join():
    check("cortex-m4", 191)


@pytest.mark.long
@pytest.mark.parametrize("cpu", CORES)
@pytest.mark.parametrize("seed", range(10, 200))
def test_more_random_machine_code(cpu, seed):
    check(cpu, seed)
