"""Pins the message for each bad source in refusals.txt: the source, then `>>>`, then the text."""

import re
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


@pytest.mark.parametrize(
    "body",
    [
        "if s > 127 { shown = 1 }",
        "if s > 127 { } else { shown += 1 }",
        "if s > 127 { return 1 }",
        "if s > 127 { if shown == 0 { bump(shown) } }",
        "if s > 127 { swap(true, shown, other) }",
        "if s > 127 { c = Counter(1, 2) }",
        "if s > 127 { c.count = 1 }",
        "if s > 127 { touch(c) }",
        "var t = s; while t != 0 { t -= 1; shown += 1 }",
        "for i in 0..4 { shown += 1; if s > 127 { break } }",
        "for i in 0..4 { if s > 127 { continue }; shown += 1 }",
        "var t = s; while t != 0 { t -= 1; if shown == 0 { return 1 } }",
    ],
)
def test_nothing_public_is_written_under_a_secret_condition(body):
    source = """
        struct Counter { count: public u8, key: u8 }
        fn bump(x: inout public u8) { x += 1 }
        fn touch(c: inout Counter) { c.count += 1 }
        export fn f(s: %s u8, c: inout Counter) -> public u8 {
            var shown: public u8 = 0
            var other: public u8 = 0
            if s == 3 { var own: public u8 = 0; own += 1; c.key = own }
            %s
            return shown
        }"""
    config = Config(allow=frozenset({"variable-time"}))
    with pytest.raises(InputError, match="secret condition") as caught:
        load_text(source % ("", body), config=config)
    assert caught.value.location.line == 9
    assert load_text(
        source % ("public", body.replace("var t =", "var t: public u8 =")), config=config
    )


def test_one_run_reports_each_mistake_once():
    source = """
        field F = prime(2^127 + 1)
        fn g(x: inout u8) {
            x = y
            for i in 0..2 { x += 256 }
        }
        export fn f(x: inout u8, a: F) {}
        export fn h(x: inout u8) { g(x); g(x); let z = x[0]; x = z }"""
    with pytest.raises(InputError) as caught:
        load_text(source)
    assert re.findall(r"k.cg:(\d+)", caught.value.message) == ["2", "4", "5", "8"]
