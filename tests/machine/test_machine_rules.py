"""The validator of machine code: it passes what each generator makes, and finds each fault."""

import pytest
from support.words import unit_of

from codegen.machine.builder import Builder
from codegen.machine.validate import faults
from codegen.target import find_target


@pytest.mark.parametrize("cpu", ["atmega1284p", "msp430f1611", "cortex-m4"])
def test_formulas_and_word_code_keep_to_the_rules(cpu):
    unit = unit_of(cpu, ["fpmul", "gf128mul", "speck64_128_encrypt"])
    assert not [fault for code in unit.context.functions.values() for fault in faults(code)]


def escaping(b, x):
    with b.loop([], 2) as loop:
        inner = b.emit("subs", x, 1)
        b.repeat(loop, [], "ne")
    return inner


def stale_carry(b, x):
    b.emit("adds", x, x)
    b.call("other", [])
    return b.emit("adc", x, x)


@pytest.mark.parametrize(
    ("make", "fault"),
    [
        (escaping, "is read where it is not defined"),
        (stale_carry, "adc reads C, which nothing has set"),
        (lambda b, x: b.emit("add", x, x, x), "is made twice"),
        (lambda b, x: b.emit("eor", x, 0x12345), "eor cannot take"),
    ],
)
def test_a_broken_rule_is_found(make, fault):
    builder = Builder(find_target(cpu="cortex-m4"), "f", False)
    (found,) = faults(builder.finish([make(builder, *builder.parameter(1))]))
    assert fault in found
