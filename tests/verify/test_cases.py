"""The cases of `verify` reach what uniform inputs never do, and it says what they miss."""

import json
import re

import pytest
from support.command import codegen
from support.firmware import build, source

from codegen.api import prove, verify

AVR = "atmega1284p"
UNSEAL = """export fn unseal(plain: out u32, sealed: u32, tag: u32) -> public int {
    plain = 0
    if declassify(tag != sealed + 0x1234567) { return 1 }
    plain = ~sealed
    return 0
}"""
ANSWER = {
    "op": "unseal",
    "inputs": {"sealed": 1, "tag": "0x1234568"},
    "outputs": {"plain": 0xFFFFFFFE, "result": 0},
}


def first_failure(tmp_path, right, wrong):
    assembly = build(tmp_path, AVR, source(tmp_path, wrong, "wrong.cg"))
    found = verify(source(tmp_path, right), cpu=AVR, asm=assembly)
    assert found.status == "wrong"
    return found.ops[0].failure.kind


@pytest.mark.parametrize("byte", [0, 7, 15])
def test_a_comparison_that_ignores_one_byte(byte, tmp_path):
    text = """export fn same(a: [u8; 16], b: [u8; 16]) -> bool {{
        return (from_le(u128, a) ^ from_le(u128, b)) & {} == 0 }}"""
    mask = 2**128 - 1
    kind = first_failure(tmp_path, text.format(mask), text.format(mask ^ 0xFF << 8 * byte))
    assert kind == "one-byte"


def test_another_constant(tmp_path):
    text = "export fn is_key(a: u32) -> bool {{ return a == {} }}"
    assert first_failure(tmp_path, text.format(0x12345678), text.format(0x12345679)) == "constant"


@pytest.mark.parametrize(
    ("parameter", "count"), [("n: public u16", "n"), ("s: [u8]", "len(s)"), ("s: [u64]", "len(s)")]
)
def test_a_count_that_is_taken_modulo_256(parameter, count, tmp_path):
    text = "export fn f(x: inout u32, {}) {{ for i in 0..{} {{ x += 3 }} }}"
    first_failure(tmp_path, text.format(parameter, count), text.format(parameter, f"{count} & 255"))


def test_a_run_that_never_succeeds_is_no_pass(tmp_path):
    done = codegen("verify", source(tmp_path, UNSEAL), "--cpu", AVR, status=1)
    assert "passed" not in done.out and "--vectors" in done.err
    assert re.search(r"no case reached \S*source.cg:4, \S*source.cg:5\n", done.out)
    assert verify(tmp_path / "source.cg", cpu=AVR, count=8).status == "not proved"


def with_answers(tmp_path, answers, *more, status):
    text = answers if isinstance(answers, str) else json.dumps(answers)
    vectors = source(tmp_path, text, "answers.json")
    arguments = ("--cpu", AVR, "--count", 8, "--vectors", vectors, *more)
    return codegen("verify", source(tmp_path, UNSEAL), *arguments, status=status)


def test_a_known_answer_reaches_the_success(tmp_path):
    printed = with_answers(tmp_path, [ANSWER], status=0).out
    assert "passed 9 cases" in printed and "1 known" in printed and "no case" not in printed
    wrong = build(tmp_path, AVR, source(tmp_path, UNSEAL.replace("~sealed", "sealed"), "wrong.cg"))
    assert "The first is known" in with_answers(tmp_path, [ANSWER], "--asm", wrong, status=1).out


def test_a_source_that_disagrees_with_a_known_answer_fails(tmp_path):
    done = with_answers(tmp_path, [ANSWER | {"outputs": {"plain": 5}}], status=1)
    assert "the source disagrees with" in done.err and "answer 1" in done.err


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ('[\n{"op" 1}]', "answers.json:2:7: error: Expecting ':'"),
        ([], "holds no list"),
        ([{"op": "unseal"}], "answer 1 has another shape"),
        ([ANSWER | {"op": "unsael"}], "did you mean unseal"),
        ([ANSWER | {"inputs": {"sealed": 1}}], "lacks the input 'tag'"),
        ([ANSWER | {"inputs": {"sealed": 1, "tag": 2**32}}], "'tag' is not a u32"),
        ([ANSWER | {"inputs": {"sealed": 1, "tag": [1]}}], "'tag' is not a u32"),
        ([ANSWER | {"outputs": {"plane": 0}}], "did you mean plain"),
    ],
)
def test_bad_known_answers(answers, message, tmp_path):
    assert message in with_answers(tmp_path, answers, status=2).err


@pytest.mark.parametrize("op", ["x25519", "fourq_shared_protected", "schnorrq_verify"])
def test_the_librarys_ops_reach_both_paths(op):
    [report] = verify(ops=op, isa="c", count=8).ops
    assert not report.failed and 0 < report.refused < report.cases


def test_the_api_proves_a_file_from_its_own_contracts(tmp_path):
    assembly = build(tmp_path, "cortex-m4", "--op", "fpadd")
    assert prove(assembly, cpu="cortex-m4").status == "proved"
    assembly.write_text(assembly.read_text().replace("adcs", "adds", 1))
    assert prove(assembly, cpu="cortex-m4").status == "wrong"
