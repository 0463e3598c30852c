"""The builder's rules keep each word's value, whichever kinds the backend takes."""

from dataclasses import replace
from random import Random

import pytest

from codegen.flow import ir
from codegen.flow.arithmetic import evaluate
from codegen.flow.builder import Builder, Tables
from codegen.flow.ir import Const, Kind, Value
from codegen.flow.traits import Traits
from codegen.options import Options
from codegen.target import find_target

WIDTHS = (8, 16, 24, 32, 64)
SAME_WIDTH = (Kind.ADD, Kind.SUB, Kind.AND, Kind.OR, Kind.XOR, Kind.MUL, Kind.SMUL)
SHIFTS = (Kind.SHL, Kind.SHR, Kind.SAR, Kind.ROTL, Kind.ROTR)


def random_operation(random, words):
    x = random.choice(words[-6:])
    peers = [word for word in words if word.width == x.width]
    constant = Const(x.width, random.choice([0, 1, 255, random.getrandbits(x.width)]) % 2**x.width)
    y = random.choice([*peers[-3:], constant])
    low = random.choice([0, 0, 8 * random.randrange(x.width // 8 + 1), random.randrange(x.width)])
    low = min(low, x.width - 1)
    choices = [
        (random.choice(SAME_WIDTH), x.width, (x, y)),
        (random.choice(SAME_WIDTH), x.width, (x, y)),
        (random.choice(SHIFTS), x.width, (x, Const(16, low))),
        (random.choice([Kind.LT, Kind.SLT, Kind.EQ, Kind.NE]), 1, (x, y)),
        (Kind.EXTRACT, min(random.choice(WIDTHS), x.width - low), (x, Const(16, low))),
        (Kind.NOT, x.width, (x,)),
    ]
    if x.width <= 32:
        choices += [
            (Kind.SEXT, 2 * x.width, (x,)),
            (Kind.CONCAT, 2 * x.width, (x, random.choice([y, Const(x.width, 0)]))),
            (random.choice([Kind.MUL, Kind.SMUL]), 2 * x.width, (x, y)),
        ]
    if x.width % 8 == 0 and x.width > 8:
        choices.append((Kind.BSWAP, x.width, (x,)))
    return random.choice(choices)


@pytest.mark.parametrize("cpu", ["cortex-m4", "atmega1284p"])
@pytest.mark.parametrize("native", [frozenset(), ir.COMPOSITE], ids=["basic", "native"])
def test_rules_keep_values(cpu, native):
    traits = replace(Traits.of(find_target(cpu=cpu), Options()), native_kinds=native)
    for seed in range(300):
        random, builder = Random(seed), Builder(traits, Tables())
        words = [Value(random.choice(WIDTHS), random.random() < 0.7) for _ in range(2)]
        values = {word: random.getrandbits(word.width) for word in words}

        def value_of(word, values=values):
            return word.value if isinstance(word, Const) else values[word]

        for _ in range(30):
            kind, width, args = random_operation(random, words)
            expected = evaluate(kind, width, args, list(map(value_of, args)))
            done = len(builder.body)
            words.append(builder.op(kind, width, *args))
            for op in builder.body[done:]:
                assert op.kind in native or op.kind not in ir.COMPOSITE
                operands = list(map(value_of, op.args))
                values[op.result] = evaluate(op.kind, op.result.width, op.args, operands)
            assert (words[-1].width, value_of(words[-1])) == (width, expected), (seed, kind)
