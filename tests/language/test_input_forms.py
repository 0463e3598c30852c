"""Sources as people and their editors write them, at the limits, and damaged at random."""

import codecs
import json
import re
from contextlib import suppress
from pathlib import Path
from random import Random

import pytest
from support.sources import load_text, outputs

from codegen.errors import InputError
from codegen.front.check.builtins import NAMES
from codegen.front.load import load_program
from codegen.front.printer import show_program

ROOT = Path(__file__).parents[2]
CLEAN = """field F = prime(2^130 - 5)

export fn horner(h: F, m: F, r: F) -> F {
    let sum = h + m + 1000
    return sum * r
}

schedule horner {
    multiply karatsuba(levels = 1)
    reserve r2, r3
}
"""
FORMS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": codecs.BOM_UTF8 + CLEAN.encode(),
    "tabs": CLEAN.replace("    ", "\t").replace(" = ", "\t=\t"),
    "no-break spaces": CLEAN.replace(" ", "\u00a0"),
    "semicolons": re.sub(r"([^{\n])\n", r"\1;\n", CLEAN),
    "no last newline": CLEAN.rstrip(),
    "comments": CLEAN.replace("\n", " // größer ≥ 零 ( [\n").replace("sum =", "/* {\n */ sum ="),
    "latin-1 comment": (CLEAN + "// größer").encode("latin-1"),
    "power": CLEAN.replace("^", " ** "),
    "numbers": CLEAN.replace("130", "0X82").replace("1000", "1_000").replace("= 1)", "= 0b1)"),
    "registers": CLEAN.replace("r2, r3", "R2,\n R3"),
    "braces below": CLEAN.replace(" {", "\n{"),
    "broken lines": CLEAN.replace("h + m + ", "h +\n m\n + ").replace("r: F)", "\nr: F,\n)"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
    "utf-32": CLEAN.encode("utf-32"),
}


@pytest.mark.parametrize("form", FORMS)
def test_gives_the_program_of_the_clean_form(form):
    assert show_program(load_text(FORMS[form])) == show_program(load_text(CLEAN))


def test_a_path_with_spaces(tmp_path):
    (tmp_path / "my field.cg").write_text(CLEAN)
    (tmp_path / "my main.cg").write_text('from "my field.cg" import horner')
    assert load_program([tmp_path / "my main.cg"], ["horner"]).ops == ("horner",)


def test_a_comment_above_an_export_is_its_doc():
    program = load_text("// Not this.\n\n// One.\n// Two.\nexport fn f() {}")
    assert program.functions["f"].doc == "One.\nTwo."


def test_private_names_that_would_break_c_or_assembly_are_escaped():
    program = load_text("fn r0() {}\nexport fn f(class: u8, class_: u8) { r0() }")
    assert list(program.functions) == ["r0_", "f"]
    assert [parameter.name for parameter in program.functions["f"].parameters] == [
        "class__2",
        "class_",
    ]


def returning(expression: str) -> str:
    return f"export fn f(a: u32) -> u32 {{ return {expression} }}"


PAST_THE_LIMITS = {
    "brackets nest deeper": returning("(" * 50_000 + "a" + ")" * 50_000),
    "expression is deeper": returning("a" + " + a" * 50_000),
    "deeper than the limit of 2,000": returning("-" * 50_000 + "a"),
    "number is larger": returning("9" * 100_000),
    "constant is larger": returning("1 << 2**40"),
    "source is larger": "// padding\n" * 100_000,
    "branches nest deeper": "export fn f(n: public u8) { if n == 0 {}"
    + " else if n == 1 {}" * 5_000
    + "}",
    "unexpected character U.007F": b"\x7fELF\x02\x01\x01\x00\x00",
    "unexpected character U.6261": codecs.BOM_UTF16_LE + b"abc",
}


@pytest.mark.parametrize("message", PAST_THE_LIMITS)
def test_past_a_limit(message):
    with pytest.raises(InputError, match=message):
        load_text(PAST_THE_LIMITS[message])


def test_just_within_the_limits():
    assert outputs(returning("(" * 98 + "a" + ")" * 98), 7) == 7
    assert outputs(returning("a" + " + a" * 1_990), 7) == 7 * 1_991


def mutant(text: str, rng: Random) -> str:
    tokens = re.findall(r"\w+|\.\.|->|[<>=!]=|<<|>>|\S|\n", re.sub("//.*", "", text))
    words = [k for k, token in enumerate(tokens) if token[0].isalnum()]
    spare = [*NAMES, "0", "-1", "300", "2**70", "u8", "bool", "[u8]", "[0; 2]", '"s"', "(1, 2)"]
    for _ in range(rng.choice((1, 1, 2))):
        # Most changes keep the syntax whole, so that they reach the type checker.
        if rng.random() < 0.8:
            tokens[rng.choice(words)] = rng.choice([tokens[rng.choice(words)], rng.choice(spare)])
        else:
            tokens[rng.randrange(len(tokens))] = rng.choice(["", rng.choice(tokens)])
    return " ".join(tokens)


def fuzz(seed: int, count: int) -> None:
    rng, accepted = Random(seed), 0
    samples = [path.read_text() for path in sorted(ROOT.glob("examples/*.cg"))]
    samples += [Path(__file__).with_name("every_form.cg").read_text()] * len(samples) * 2
    for _ in range(count):
        source = mutant(rng.choice(samples), rng)
        try:
            with suppress(InputError):
                show_program(load_text(source))
                accepted += 1
        except Exception as error:
            raise AssertionError(source) from error
    assert 0 < accepted < count


def test_damaged_sources_give_no_traceback():
    assert load_program([Path(__file__).with_name("every_form.cg")]).ops
    fuzz(1, 500)


@pytest.mark.long
def test_many_damaged_sources_give_no_traceback():
    fuzz(2, 20_000)


def test_the_highlighter_knows_every_keyword_and_built_in():
    rules = json.loads((ROOT / "grammars/cg.tmLanguage.json").read_text())["patterns"]
    grammar = re.sub("(?m)^//.*", "", (ROOT / "grammars/cg.lark").read_text())
    for word in [*re.findall(r'"([a-z]+)"', grammar), *NAMES]:
        assert any(re.fullmatch(rule.get("match", ""), word) for rule in rules), word
