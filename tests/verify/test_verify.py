"""`codegen verify`: the examples pass on every CPU, and wrong code does not."""

import json
import re

import pytest
from support.command import EXAMPLES, codegen
from support.firmware import build, source
from support.simulation import CORES, CPUS

from codegen.cases.stream import Cases
from codegen.front.layout import encode
from codegen.options import Options
from codegen.pipeline import load_program
from codegen.target import find_target

AVR, MSP430, ARM = CORES


@pytest.mark.parametrize("cpu", [*CPUS, "c"])
@pytest.mark.parametrize(("example", "ops"), [("poly1305", 3), ("xtea", 1), ("p256", 8)])
def test_the_examples_verify(example, ops, cpu):
    done = codegen("verify", EXAMPLES / f"{example}.cg", "--cpu", cpu, "--count", 8)
    assert done.out.count("passed 8 cases") == ops


@pytest.mark.long
@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("opt", ["speed", "size"])
@pytest.mark.parametrize("example", ["poly1305", "xtea", "p256"])
def test_the_examples_verify_in_full(example, opt, cpu):
    codegen("verify", EXAMPLES / f"{example}.cg", "--cpu", cpu, "--opt", opt)


def test_the_main_job_beats_its_bar_under_simavr():
    [report] = json.loads(codegen("verify", "--isa", "avr", "--op", "fp2mul", "--json").out)["ops"]
    assert report["simulator"] == "simavr" and report["failed"] == 0
    assert set(report["kinds"]) == {
        "random",
        "carry-heavy",
        "extreme",
        "aliased",
        "aimed",
        "equal",
        "one-byte",
    }
    assert report["cycles"][0] == report["cycles"][1] <= 5000


@pytest.mark.parametrize("op", ["f_mul", "f_inv", "f2_mul"])
def test_aimed_outputs_lie_next_to_zero_or_p(op):
    target = find_target(cpu=ARM)
    [function] = load_program([EXAMPLES / "p256.cg"], [op], target, Options()).exports
    p = 2**256 - 2**224 + 2**192 + 2**96 - 1
    aimed = [case for case in Cases(function, target, 1).take(80) if case.kind == "aimed"]
    assert len(aimed) >= 8
    for case in aimed:
        data = encode(function.result.type, case.expected["out"], target)
        stored = [int.from_bytes(data[at : at + 32], "little") for at in range(0, len(data), 32)]
        assert any(min(each, p - each) < 2**128 for each in stored)


def test_a_failure_prints_the_input_both_values_and_a_seed_that_repeats_it(tmp_path):
    wrong = build(tmp_path, AVR, source(tmp_path, "export fn f(a: u16) -> u16 { return a + 2 }"))
    command = (
        "verify",
        source(tmp_path, "export fn f(a: u16) -> u16 { return a + 1 }"),
        "--cpu",
        AVR,
        "--asm",
        wrong,
    )
    printed = codegen(*command, "--seed", 7, status=1).out
    given, expected, got = (
        int(re.search(rf"{label} +(0x\w+)", printed)[1], 16)
        for label in ("input a =", "expected", "got")
    )
    assert (expected, got) == (given + 1, given + 2)
    again = re.search(r"--seed \d+ --count \d+", printed)[0].split()
    assert codegen(*command, *again, status=1).out == printed


def test_code_that_is_wrong_only_when_aliased_fails(tmp_path):
    swap = source(tmp_path, "export fn f(a: [u32; 2]) -> [u32; 2] { return [a[1], a[0]] }")
    code = source(
        tmp_path,
        ".syntax unified\n.thumb\n.global f\n.thumb_func\nf: ldr r2, [r1, #4]\n"
        "str r2, [r0]\nldr r2, [r1]\nstr r2, [r0, #4]\nbx lr\n",
        "f.S",
    )
    printed = codegen("verify", swap, "--cpu", ARM, "--asm", code, status=1).out
    assert "out is the same object as a" in printed
    choices = ("--asm", code, "--no-alias", "--prove", "--allow", "residue", "--json")
    assert json.loads(codegen("verify", swap, "--cpu", ARM, *choices).out)["status"] == "proved"


def test_a_carry_that_random_inputs_miss_is_found(tmp_path):
    """The last carry crosses seven bytes, which one random input in 2^56 would make it do."""
    exact = source(tmp_path, "export fn f(a: u64) -> u64 { return a + 1 }", "exact.cg")
    lossy = source(
        tmp_path,
        "export fn f(a: u64) -> u64 {\n"
        "return a & 0xff << 56 | (a + 1) & ~(0xff << 56) & 2**64 - 1 }",
    )
    printed = codegen(
        "verify", exact, "--cpu", AVR, "--asm", build(tmp_path, AVR, lossy), status=1
    ).out
    assert re.search(r"input a = 0x\w*f{14} ", printed)


@pytest.mark.parametrize(
    ("text", "message"),
    [("other: ret\n", "defines no symbol 'fpadd'"), ("fpadd: frobnicate\n", "unknown opcode")],
)
def test_assembly_that_cannot_be_run_is_bad_input(text, message, tmp_path):
    done = codegen(
        "verify", "--cpu", AVR, "--op", "fpadd", "--asm", source(tmp_path, text, "f.S"), status=2
    )
    assert message in done.err


def test_an_op_that_checks_its_input_gets_valid_ones_from_its_sibling(tmp_path):
    text = """export fn seal(box: out [u32; 2], x: u32) { box = [x, ~x] }
        export fn unseal(x: out u32, box: [u32; 2]) -> public int {
            let good = box[0] == ~box[1]
            x = select(good, box[0], 0)
            return int(declassify(u8(!good)))
        }"""
    wrong = build(tmp_path, AVR, source(tmp_path, text.replace("good, box[0]", "good, box[1]")))
    command = ("verify", source(tmp_path, text), "--cpu", AVR, "--op", "unseal", "--count", 8)
    assert re.search(r"[1-4] produced.*refuses [1-7] of them", codegen(*command).out)
    assert "The first is produced" in codegen(*command, "--asm", wrong, status=1).out
