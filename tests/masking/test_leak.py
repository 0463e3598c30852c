"""`codegen leak` finds what is planted in each place of each model, with sound statistics."""

import json
from random import Random

import numpy as np
import pytest
from support.command import codegen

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
