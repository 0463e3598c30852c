"""`codegen leak` finds what is planted in each place of each model, with sound statistics."""

import json
from random import Random

import numpy as np
import pytest
from support.command import codegen

from codegen.api import attack
from codegen.check.leak.replay import BLOCK, Replay
from codegen.check.leak.statistics import Result, welch
from codegen.check.leak.tape import SAMPLE, Tape
from codegen.check.leak.ttest import groups_of

SOURCE = "export masked fn f(x: inout u32) { x = x }"
HEADS = {"armv7m": ".syntax unified\n.thumb\n.type f, %function\n", "avr": "", "msp430": ""}
APART = "ldr r2, [r0]; ldr ip, [sp]; ldr r3, [r0, #4]"
PLANTED = [
    ("armv7m", "ldr r2, [r0]; ldr r3, [r0, #4]", "load bus"),
    ("armv7m", "ldr r2, [r0]; ldr ip, [sp]; ldr r2, [r0, #4]", "r2"),
    ("armv7m", f"{APART}; cmp r2, r0; nop; cmp r3, r0", "latch A"),
    ("armv7m", f"{APART}; cmp r0, r2; cmp r0, #1; cmp r0, r3, lsl #4", "latch B"),
    ("armv7m", f"{APART}; orr r1, r2, #0; mov ip, r3", "ALU result"),
    ("armv7m", "ldr r2, [r0]; ldr ip, [sp]; mov r1, r2; ldr r3, [r0, #4]", "result bus"),
    ("armv7m", f"{APART}; str r2, [r0]; mov ip, r0; str r3, [r0, #4]", "store bus"),
    ("armv7m", f"{APART}; str r3, [r0]; cmp r0, r0; str ip, [sp]; str r2, [r0, #4]", "memory cell"),
    ("avr", "movw r30, r24; ld r18, Z; ldd r20, Z+4", "memory bus"),
    ("avr", "movw r30, r24; ld r18, Z; ldd r0, Z+1; ldd r19, Z+4", "r19 beside r18"),
    ("avr", "movw r30, r24; ld r18, Z; ldd r0, Z+1; ldd r20, Z+4; lsr r18; lsr r20", "flag C"),
    ("msp430", "mov @r12, r14; mov 4(r12), r15", "memory bus"),
    ("msp430", "mov @r12, r14; mov 2(r12), r15; mov 4(r12), r14", "r14"),
]


def assess(tmp_path, isa, code, status):
    (tmp_path / "k.cg").write_text(SOURCE)
    lines = [*code.split("; "), "bx lr" if isa == "armv7m" else "ret"]
    (tmp_path / "k.S").write_text(HEADS[isa] + ".text\n.global f\nf:\n" + "\n".join(lines) + "\n")
    done = codegen(
        "leak",
        tmp_path / "k.cg",
        "--isa",
        isa,
        "--asm",
        tmp_path / "k.S",
        "--traces",
        4000,
        "--json",
        status=status,
    )
    return json.loads(done.out)[0]


@pytest.mark.parametrize(("isa", "code", "place"), PLANTED)
def test_a_planted_transition_is_found_by_both_checks(tmp_path, isa, code, place):
    report = assess(tmp_path, isa, code, status=1)
    places = {leak["place"] for leak in report["leaks"]}
    assert place in places and places <= {place, "result bus"}
    assert report["exact"] is False
    assert report["leaks"][0]["t"] > report["threshold"]
    assert len(report["leaks"][0]["values"]) == 2


def test_a_cleared_latch_does_not_leak(tmp_path):
    report = assess(
        tmp_path, "armv7m", f"{APART}; cmp r2, r0; orr r0, r0, r0; cmp r3, r0", status=0
    )
    assert (report["verdict"], report["exact"], report["control_leaks"]) == ("clean", True, True)


def test_a_control_that_cannot_fail_is_no_pass(tmp_path):
    assert assess(tmp_path, "armv7m", "ldr r2, [r0]", status=1)["verdict"] == "inconclusive"


def test_a_plain_cipher_leaks_at_a_named_line(tmp_path):
    done = codegen(
        "leak",
        "--isa",
        "armv7m",
        "--op",
        "speck64_128_encrypt",
        "--traces",
        512,
        "--plot",
        tmp_path / "t.png",
        "--export",
        tmp_path / "t.npz",
        status=1,
    )
    assert "simulated model cortex-m-pipeline" in done.out
    assert "library/arx.cg:" in done.out
    assert (tmp_path / "t.png").read_bytes().startswith(b"\x89PNG")
    saved = np.load(tmp_path / "t.npz")
    first_word = np.unpackbits(saved["inputs"][:, :4], axis=1).sum(axis=1)
    assert any((column == first_word).all() for column in saved["traces"].T)


def test_correlation_recovers_a_key_byte_unless_it_is_masked():
    choices = ("--isa", "armv7m", "--attack", "keys:1", "--window", "0:60", "--noise", 1, "--json")
    plain = json.loads(codegen("leak", "--op", "simon64_128_encrypt", *choices, status=1).out)
    masked = json.loads(codegen("leak", "--op", "simon64_128_masked_encrypt", *choices).out)
    assert plain["rank"] == 1
    assert masked["rank"] > 1


def test_a_replay_computes_what_python_does():
    def formula(a, b):
        total = (a << 24) + (0xFFFFFFFF - b * a) + 1
        return (total & 0xFFFFFFFF) ^ (total >> 32) | (b - a) >> 60

    tape, rng = Tape(), Random(1)
    tape.add(SAMPLE, formula(tape.input(0, 1), tape.input(1, 2)).index, 0x55)
    inputs = np.frombuffer(rng.randbytes(4 * BLOCK), np.uint8).reshape(2, -1).copy()
    expected = np.bitwise_count(formula(*inputs.astype(np.uint64)) ^ 0x55).astype(np.int64)
    replay, groups = Replay.of(tape), groups_of(2 * BLOCK)
    assert (replay.traces(inputs)[0] == expected).all()
    random, fixed = expected[groups == 0], expected[groups == 1]
    t = (fixed.mean() - random.mean()) / np.sqrt((fixed.var(ddof=1) + random.var(ddof=1)) / 128)
    assert welch(replay.moments(inputs).astype(float), 128)[0, 0] == pytest.approx(t)


@pytest.mark.parametrize(("samples", "threshold"), [(600, 5.64), (9000, 6.09)])
def test_the_threshold_grows_with_the_trace(samples, threshold):
    assert Result(0, np.zeros((1, samples))).threshold == pytest.approx(threshold, abs=0.01)


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        (("--set", "z=00"), "has no input 'z'"),
        (("--set", "x=00"), "x takes 4 bytes"),
        (("--window", "5"), "--window cannot be"),
        (("--attack", "x:9"), "x has no byte 9"),
    ],
)
def test_bad_choices(choice, cause):
    assert cause in codegen("leak", "--isa", "avr", "--op", "masked_and32", *choice, status=2).err


def leak(tmp_path, text, *choices, status=0):
    (tmp_path / "k.cg").write_text(text)
    done = codegen("leak", tmp_path / "k.cg", "--traces", 4000, "--json", *choices, status=status)
    return json.loads(done.out) if done.out else done.err


def test_a_distribution_that_differs_with_an_equal_mean_is_found(tmp_path):
    """Both shares of each bit of a byte meet in one word."""
    code = "ldrb r2, [r0]; ldr ip, [sp]; ldrb r3, [r0, #4]; mov r1, r0; orr r1, r2, r3, lsl #8"
    report = assess(tmp_path, "armv7m", code, status=1)
    assert report["tests"]["t-test"]["leaking_samples"] == 0
    assert report["tests"]["chi-squared"]["leaking_samples"] > 0


def test_two_shares_leak_at_second_order_and_the_json_lists_every_leak():
    choices = ("--isa", "armv7m", "--op", "masked_and32", "--traces", 4000, "--json")
    [report] = json.loads(codegen("leak", *choices, "--order", 2, status=1).out)
    assert len(report["leaks"]) > 5
    assert all(leak["tests"] == ["second order"] and "with" in leak for leak in report["leaks"])


def test_shares_are_found_inside_structs_and_arrays(tmp_path):
    text = """struct Key { uses: public u8, k: shared u32, more: [shared u16; 2] }
        export fn one_share(key: Key) -> u32 { return key.k[1] ^ u32(key.more[1][1]) }
        export fn both_shares(key: Key) -> u16 { return key.more[1][0] ^ key.more[1][1] }"""
    reports = leak(tmp_path, text, "--cpu", "cortex-m4", status=1)
    assert [report["verdict"] for report in reports] == ["clean", "leaks"]


def test_assembly_that_does_not_compute_its_source_is_refused(tmp_path):
    (tmp_path / "k.S").write_text(HEADS["armv7m"] + ".global f\nf: ldr r3, [r1, #4]\nbx lr\n")
    text = "export masked fn f(x: u32, y: u32) -> u32 { return x & y }"
    message = leak(tmp_path, text, "--isa", "armv7m", "--asm", tmp_path / "k.S", status=1)
    assert "k.S does not compute f: out is wrong" in message


def test_a_proof_covers_every_value_of_a_public_input(tmp_path):
    """The shares meet only in the bits that the public word sets, and it is 0 in the tests."""
    code = (
        f"{APART}; ands r2, r1; cmp r1, r1; mov ip, r0; ands r3, r1; mov ip, r0; eors r2, r3; bx lr"
    )
    (tmp_path / "k.S").write_text(HEADS["armv7m"] + ".global f\nf: " + code.replace("; ", "\n"))
    text = "export masked fn f(x: inout u32, p: public u32) { x = x }"
    choices = ("--isa", "armv7m", "--asm", tmp_path / "k.S")
    assert leak(tmp_path, text, *choices)[0]["verdict"] == "clean"
    [report] = leak(tmp_path, text, *choices, "--prove", status=1)
    named = [found["instruction"] for found in report["leaks"] + report["unproved"]]
    assert any("eors r2, r3" in instruction for instruction in named)


@pytest.mark.parametrize(("op", "status"), [("masked_and32", 0), ("speck64_round", 1)])
def test_exported_traces_get_the_same_verdict_when_loaded(op, status, tmp_path):
    choices = ("--isa", "armv7m", "--op", op, "--traces", 4000, "--noise", 1)
    codegen("leak", *choices, "--export", tmp_path / "t.npz", status=status)
    codegen("leak", "--load", tmp_path / "t.npz", status=status)
    codegen("leak", "--load", tmp_path / "t.npz", "--order", 2, status=1)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"traces": np.zeros((64, 4))}, "holds no traces"),
        ({"traces": np.full((64, 4), np.nan), "groups": np.arange(64) % 2}, "finite numbers"),
        ({"traces": np.zeros((64, 4)), "groups": np.arange(60) % 2}, "for each run"),
        ({"traces": np.zeros((64, 4)), "groups": np.zeros(64)}, "fewer than 32 runs"),
        (None, "holds no traces"),
    ],
)
def test_bad_files_of_traces(arrays, cause, tmp_path):
    (tmp_path / "t.npz").write_text("time,volts\n")
    if arrays:
        np.savez(tmp_path / "t.npz", **arrays)
    assert cause in codegen("leak", "--load", tmp_path / "t.npz", status=2).err


def test_the_api_scores_guesses_of_a_whole_secret():
    key, other = bytes([1, 2, 3, 4]), bytes([9, 0xF7, 0x5A, 0xC3])
    choices = {"isa": "armv7m", "given": {"k": key}, "vary": ["x", "y"], "noise": 1}
    right, wrong = attack("speck64_round", "k", [key, other], **choices)
    assert right > wrong
