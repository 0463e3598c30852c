"""Pins the message for each bad source in refusals.txt: the source, then `>>>`, then the text."""

from pathlib import Path

import pytest
from support.sources import load_text

from codegen.errors import InputError
from codegen.front.config import Config
from codegen.front.load import load_program

CASES = Path(__file__).with_name("refusals.txt").read_text("utf-8").rstrip().split("\n---\n")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.split("error: ")[1][:40])
def test_message(case):
    source, expected = case.split("\n>>>\n")
    with pytest.raises(InputError) as caught:
        load_text(source)
    assert caught.value.message == expected


def test_a_misspelt_op_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean fp2mul"):
        load_program(ops=["fp2mull"])
    with pytest.raises(InputError, match="did you mean encrypt"):
        load_text("export fn encrypt() {}", ["encrpyt"])


def test_only_variable_time_lets_a_secret_branch():
    source = "export fn f(a: inout u8) { while a != 0 { a -= 1 } }"
    assert load_text(source, config=Config(allow=frozenset({"variable-time"}))).ops == ("f",)
    with pytest.raises(InputError, match="secret"):
        load_text(source, config=Config(allow=frozenset({"branches", "lookups"})))


def test_one_name_for_two_fields_is_refused():
    main = """
        import "other.cg"
        field F = prime(2^130 - 5)
        export fn f(a: F, b: other.F) {}"""
    with pytest.raises(InputError, match="F names two different things"):
        load_text(main, other="field F = prime(2^127 - 1)")
