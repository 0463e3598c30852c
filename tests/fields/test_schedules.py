"""Each directive changes the code and never the result; an impossible one is refused."""

from random import Random

import pytest
from support import formulas
from support.command import codegen
from support.compiled import verify_text
from support.formulas import check_on, compiled, extension_of, formula_of, seeded_prime
from support.words import unit_of

from codegen.flow.formula import FormulaFunction
from codegen.formula.integer.frequency import mark_cold
from codegen.front.schedule import Directive, Schedule
from codegen.front.types import PrimeField
from codegen.target import find_target

MERSENNE, NEAR = PrimeField("F", formulas.M127), PrimeField("F", 2**130 - 5)
SPARSE, GENERAL = PrimeField("F", formulas.P256), PrimeField("F", seeded_prime(Random(1), 160, ""))
PAIR = extension_of(MERSENNE)


def line(name, kind, /, **options):
    return Directive(name, (kind,), options)


def product(field):
    return formula_of(lambda a, b: a * b, field, field)


KARATSUBA = line("multiply", "karatsuba", levels=1)
CASES = {
    "karatsuba": (product(NEAR), line("multiply", "schoolbook"), KARATSUBA),
    "levels": (product(MERSENNE), KARATSUBA, line("multiply", "karatsuba", levels=2)),
    "kind": (product(MERSENNE), KARATSUBA, line("multiply", "karatsuba", kind="additive")),
    "products": (product(PAIR), *(line("multiply", "schoolbook", products=n) for n in (3, 4))),
    "square": (
        formula_of(lambda a: a * a, NEAR),
        line("square", "dedicated"),
        line("square", "product"),
    ),
    "block": (product(NEAR), *(line("base", "rows", block=block) for block in (2, 3))),
    "loop": (product(NEAR), *(line("base", "loop", words=words) for words in (1, 2))),
    "eager": (
        formula_of(lambda a, b: a * b + b - a, NEAR, NEAR),
        line("reduce", "lazy"),
        line("reduce", "eager"),
    ),
    "top_first": (product(NEAR), *(line("reduce", "fold", top_first=flag) for flag in (0, 1))),
    "chain": (
        formula_of(lambda a, b: a * b + b, NEAR, NEAR),
        *(line("reduce", "fold", chain=flag) for flag in (0, 1)),
    ),
    "sparse": (product(SPARSE), line("reduce", "sparse"), line("reduce", "montgomery")),
    "digit": (product(GENERAL), *(line("reduce", "montgomery", digit=bits) for bits in (32, 64))),
    "window": (
        formula_of(lambda a: a.inverse(), PrimeField("F", seeded_prime(Random(1), 80, ""))),
        *(line("invert", "chain", window=bits) for bits in (1, 4)),
    ),
    "fuse": (
        formula_of(lambda a, b: a * b + a, MERSENNE, MERSENNE),
        line("fuse", "always"),
        line("fuse", "never"),
    ),
}


@pytest.mark.parametrize(
    "cpu",
    [
        "cortex-m4",
        *(
            pytest.param(cpu, marks=pytest.mark.long)
            for cpu in ("atmega1284p", "msp430f1611", "cortex-m3")
        ),
    ],
)
@pytest.mark.parametrize("case", CASES)
def test_a_directive_changes_the_code_and_not_the_result(cpu, case):
    formula, *directives = CASES[case]
    codes = [compiled(formula, cpu, schedule=Schedule((each,))) for each in directives]
    assert len({(code.cycles, code.flash) for code in codes}) == 2
    for code in codes:
        check_on(cpu, formula, code, 8)


@pytest.mark.parametrize(
    ("directive", "cause", "hint"),
    [
        ("multiply toom", "unknown method 'toom' for multiply", "schoolbook, karatsuba"),
        ("multiply", "multiply takes one method", "schoolbook, karatsuba"),
        (
            "multiply karatsuba(levels = 3)",
            "have 4 word(s) on this core, too few for 3",
            "from 1 to 2",
        ),
        ("multiply karatsuba(level = 1)", "has no option 'level'", "did you mean levels?"),
        ("multiply karatsuba(kind = fast)", "kind cannot be fast", "subtractive, additive"),
        ("reduce montgomery", "does not suit a Mersenne prime", "fold, lazy, eager"),
        ("reduce lazy(digit = 32)", "has no option 'digit'", "it takes none"),
        ("base rows(block = 0)", "block cannot be 0", "1, 2, ..., 16"),
        ("fuse sometimes", "unknown method 'sometimes' for fuse", "always, never"),
        ("seed x", "seed takes one whole number", "seed 1"),
    ],
)
def test_an_impossible_schedule_is_refused(tmp_path, directive, cause, hint):
    source = tmp_path / "bad.cg"
    source.write_text(f"schedule fpmul {{\n    {directive}\n}}\n")
    error = codegen("build", source, "--cpu", "cortex-m4", "-o", tmp_path, status=2).err
    assert "bad.cg:2:5" in error and cause in error and hint in error


def test_only_a_rarely_used_private_field_is_cold():
    busy, rare, offered = (
        FormulaFunction(name, exported, product(field), runs=runs)
        for name, exported, field, runs in (
            ("busy", False, PAIR, 1000),
            ("rare", False, GENERAL, 2),
            ("offered", True, NEAR, 1),
        )
    )
    mark_cold([busy, rare, offered], find_target(cpu="cortex-m4"))
    assert (busy.cold, rare.cold, offered.cold) == (False, True, False)


FIELDS = """
field F = prime(2^130 - 5)
field B = binary(x^64 + x^4 + x^3 + x + 1)
"""


@pytest.mark.parametrize(
    ("signature", "body", "directive", "cause"),
    [
        ("x: F) -> F", "x ** 17", "fuse always", "a loop of squarings"),
        (
            "a: F, b: F, c: F, d: F, e: F, g: F) -> F",
            "a * b + c * d + e * g",
            "fuse always",
            "7 po",
        ),
        ("x: B) -> B", "inverse(x)", "fuse always", "a loop of squarings"),
        ("x: F, y: F) -> F", "x * y", "seed 7", "not found by a search"),
        ("x: B, y: B) -> B", "x * y", "seed 7", "has no product whose tiles"),
        ("x: F, y: F) -> F", "x * y", "square product", "has no square"),
        ("x: F, y: F) -> F", "x * y", "invert chain", "has no inverse"),
        ("x: F) -> F", "x ** 17", "invert divsteps", "no inverse modulo a prime"),
        ("x: F, y: F) -> F", "x * y", "multiply schoolbook(products = 3)", "an extension"),
        ("x: F, y: F) -> F", "x + y", "multiply schoolbook", "has no product"),
        ("x: u128) -> u128", "x * x", "reduce eager", "no arithmetic in a field"),
        ("x: u2048, y: u2048) -> u2048", "x * y", "base rows", "takes about 196 KB"),
        ("x: u2048, y: u2048) -> u2048", "x * y", "fuse always", "would take about"),
        ("x: u32) -> u32", "x + 1", "base rows", "has no product"),
    ],
)
def test_a_directive_that_nothing_takes_is_refused(tmp_path, signature, body, directive, cause):
    source = tmp_path / "idle.cg"
    source.write_text(
        f"{FIELDS}export fn f({signature} {{ return {body} }}\nschedule f {{ {directive} }}\n"
    )
    error = codegen("build", source, "--cpu", "cortex-m3", "-o", tmp_path, status=2).err
    assert "idle.cg:5:14" in error and cause in error


def test_each_kind_of_formula_takes_the_directives_that_suit_it():
    source = FIELDS + "export fn f(a: inout B, w: inout u128) { a = a * a; w = w * w }\n"
    schedule = "schedule f { reduce barrett; base rows(block = 2) }"
    unit = unit_of("cortex-m4", ["f"], source + schedule)
    choices = [choice for made in unit.context.choices.values() for choice in made]
    assert {"reduce barrett", "base rows(block = 2)"} <= set(choices)
    verify_text(source + schedule, "cortex-m4", ops=["f"])
