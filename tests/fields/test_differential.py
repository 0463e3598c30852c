"""Random fields, formulas and schedules, on every core, against the oracle in the simulators."""

from random import Random

import pytest
from support.compiled import verify_text
from support.random_fields import KINDS, random_source
from support.simulation import CPUS

from codegen.errors import DoesNotFit, InputError
from codegen.options import Options


def check(seed, most_bits):
    random = Random(seed)
    kind, cpu = KINDS[seed % len(KINDS)], CPUS[seed % len(CPUS)]
    source, lines = random_source(random, kind, most_bits)
    options = Options(random.choice(("speed", "speed", "size")))
    ops = ["f", *random.choice(([], ["F_from_bytes", "F_to_bytes"])) * (kind != "wide")]
    while True:
        text = source + "\n".join(["schedule f {", *lines, "}\n"])
        try:
            return verify_text(text, cpu, options, ops, count=12)
        except DoesNotFit:
            assert lines, f"{cpu} {options}\n{text}"
            lines.pop()  # a schedule may ask for more straight code than the part can hold
        except InputError as error:  # only a directive may be refused; go on without it
            line = error.location.line - source.count("\n") - 2 if error.location else -1
            assert 0 <= line < len(lines), f"{error}\n{cpu} {options}\n{text}"
            del lines[line]
        except Exception as error:
            error.add_note(f"{cpu} {options}\n{text}")
            raise


@pytest.mark.parametrize("seed", range(len(KINDS) * len(CPUS) // 2))
def test_a_sample(seed):
    check(seed, most_bits=100)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(100, 1100))
def test_a_thousand_builds(seed):
    check(seed, most_bits=400 if seed % 7 == 0 else 200 if seed % 2 else 128)


@pytest.mark.parametrize("opt", ["speed", "size"])
@pytest.mark.parametrize(
    "prime", ["2^50 + 2^48 - 1", pytest.param("2^199 + 2^120 - 1", marks=pytest.mark.long)]
)
def test_a_write_to_the_multiplier_that_steps_its_pointer(prime, opt):
    source = f"field F = prime({prime})\nexport fn f(a: F, b: F) -> F {{ return a * b }}"
    verify_text(source, "msp430f1611", Options(opt))


def test_a_square_by_columns_of_a_length_that_is_no_multiple_of_a_word():
    source = "field F = prime(2^130 - 5)\nexport fn f(a: F) -> F { return a * a }\n"
    verify_text(source + "schedule f { base rows(block = 4) }", "atmega1284p", ops=["f"])
