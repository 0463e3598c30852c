"""Assembly from elsewhere: each rule is kept once, and broken once."""

import json
import re

import pytest
from support.command import codegen
from support.proofs import built, verdict

from codegen.options import Options

AVR, MSP430, M3, M4 = "atmega1284p", "msp430f1611", "cortex-m3", "cortex-m4"
SOURCES = {
    "copy": "export fn probe(a: [u32; 2]) -> [u32; 2] { return a }",
    "bytes": "export fn probe(a: [u8; 8]) -> [u8; 8] { return a }",
    "word": "export fn probe(a: u16, n: public u16) -> u16 { return a + n }",
    "status": "export fn probe(a: u16) -> public u16 { return declassify(a & 1) }",
    "sum": "field F = prime(2^61 - 1)\nexport fn probe(a: F, b: F) -> F { return a + b }",
}
TABLE = ".section .rodata\ntable: .fill 16, 1, 7"
MASKED = "push sr; dint; nop; mov r12, &0x130; mov #0x13a, r14; {}; pop sr; ret"
FRAME = "in r30, 0x3d; in r31, 0x3e; {}"
SUM = (
    "push {{r4, r5}}; ldrd r3, r4, [r1]; {}; ldrd r1, r2, [r2]; adds r3, r1; adc r4, r2; "
    "lsr r5, r4, #29; bic r4, #0xe0000000; adds r3, r5; {}; strd r3, r4, [r0]; "
    "pop {{r4, r5}}; bx lr"
)


def assembly(cpu, body):
    head = ".syntax unified\n.thumb\n.thumb_func\n" * cpu.startswith("cortex")
    return f".text\n.global probe\n{head}probe:\n" + body.replace("; ", "\n") + "\n"


def prove(cpu, source, body, allow="", reserve=()):
    return built(cpu, "probe", SOURCES[source]).prove(
        assembly(cpu, body), Options(allow=frozenset(["residue", *allow.split()]), reserve=reserve)
    )


def assert_keeps_the_rules(report):
    """Most of these probes compute nothing in particular."""
    assert {verdict(report, each).status for each in ("timing", "conduct")} == {"proved"}, report


@pytest.mark.parametrize(
    ("cpu", "source", "body", "allow"),
    [
        (M4, "copy", "ldm r1, {r2, r3}; stm r0, {r2, r3}; bx lr", ""),
        (M4, "word", "umull r0, r2, r0, r0; bx lr", ""),
        (M3, "word", "umull r1, r2, r1, r1; bx lr", ""),
        (M3, "word", "umull r0, r2, r0, r0; bx lr", "variable-time"),
        (M4, "word", "1: add r0, r0; subs r1, #1; bne 1b; bx lr", ""),
        (M4, "word", "cmp r1, #3; it eq; moveq r0, #0; bx lr", ""),
        (M4, "word", f"and r0, #15; ldr r1, =table; ldrb r0, [r1, r0]; bx lr; {TABLE}", "lookups"),
        (M4, "status", "and r0, #1; /* codegen: declassify r0 */; bx lr", ""),
        (M4, "sum", SUM.format("nop", "adc r4, #0"), ""),
        (AVR, "bytes", "movw r30, r22; ld r0, Z; subi r30, -7; sbci r31, -1; ld r0, Z; ret", ""),
        (
            AVR,
            "word",
            FRAME.format("in r0, 0x3f; cli; out 0x3e, r31; out 0x3f, r0; out 0x3d, r30; ret"),
            "",
        ),
        (
            AVR,
            "word",
            "sbrs r24, 0; rjmp 1f; nop; eor r24, r22; rjmp 2f; 1: eor r25, r22; rjmp 2f; 2: ret",
            "branches",
        ),
        (MSP430, "word", MASKED.format("mov r13, &0x138; nop; mov @r14, r12"), ""),
    ],
)
def test_sound_code_is_proved(cpu, source, body, allow):
    assert_keeps_the_rules(prove(cpu, source, body, allow))


@pytest.mark.parametrize(
    ("cpu", "source", "body", "claim", "status", "words"),
    [
        (
            M4,
            "word",
            "cbz r0, 1f; nop; 1: bx lr",
            "timing",
            "wrong",
            "a branch depends on a secret",
        ),
        (M4, "word", "cmp r0, #3; it eq; moveq r0, #0; bx lr", "timing", "wrong", "whether this"),
        (AVR, "word", "sbrc r24, 0; inc r25; ret", "timing", "wrong", "a branch"),
        (M3, "word", "umull r0, r2, r0, r0; bx lr", "timing", "wrong", "the time of this"),
        (M4, "word", "udiv r0, r0, r1; bx lr", "timing", "wrong", "the time of this"),
        (
            M4,
            "word",
            f"and r0, #15; ldr r1, =table; ldrb r0, [r1, r0]; bx lr; {TABLE}",
            "timing",
            "wrong",
            "an address depends on a secret",
        ),
        (
            M4,
            "word",
            "mov r2, #0; 1: cbnz r2, 2f; mov r2, r0; subs r1, #1; bne 1b; 2: bx lr",
            "timing",
            "wrong",
            "a branch",
        ),
        (M4, "status", "and r0, #1; bx lr", "timing", "wrong", "public result"),
        (
            M4,
            "word",
            "nop; /* codegen: declassify r0 */; cbz r0, 1f; nop; 1: bx lr",
            "timing",
            "not proved",
            "the source does not",
        ),
        (
            M4,
            "word",
            f"and r1, #31; ldr r0, =table; ldrb r0, [r0, r1]; bx lr; {TABLE}",
            "conduct",
            "not proved",
            "outside",
        ),
        (M4, "word", "mov r4, #0; bx lr", "conduct", "wrong", "preserve r4"),
        (AVR, "word", "mul r24, r24; ret", "conduct", "wrong", "preserve r1"),
        (M4, "word", "push {r4}; bx lr", "conduct", "wrong", "stack pointer moved"),
        (M4, "word", "str r0, [sp, #-4]; bx lr", "conduct", "wrong", "below the stack pointer"),
        (
            M4,
            "word",
            "push {r0}; add sp, #4; sub sp, #4; pop {r0}; bx lr",
            "conduct",
            "wrong",
            "never set",
        ),
        (M4, "word", "ldr r0, [sp]; bx lr", "conduct", "wrong", "bytes 0 to 3 of 'the stack'"),
        (M4, "word", "add r0, r2; bx lr", "conduct", "wrong", "never set"),
        (M4, "word", "adc r0, r1; bx lr", "conduct", "wrong", "never set"),
        (M4, "copy", "ldr r2, [r1, #8]; bx lr", "conduct", "wrong", "bytes 8 to 11 of 'a'"),
        (M4, "copy", "mov r2, #0; str r2, [r1]; bx lr", "conduct", "wrong", "writes to its input"),
        (M4, "bytes", "ldm r1, {r2, r3}; bx lr", "conduct", "wrong", "multiple of 4"),
        (MSP430, "bytes", "mov @r13, r14; ret", "conduct", "wrong", "multiple of 2"),
        (M3, "word", ".inst.w 0xfbe10260; bx lr", "conduct", "wrong", "no such instruction"),
        (M4, "word", "ssat r0, #8, r0; bx lr", "conduct", "not proved", "no record describes"),
        (AVR, "word", "sleep; ret", "conduct", "not proved", "no record describes"),
        (AVR, "bytes", "movw r30, r22; inc r30; ld r0, Z; ret", "conduct", "not proved", "bytes"),
        (
            AVR,
            "word",
            FRAME.format("out 0x3e, r31; out 0x3d, r30; ret"),
            "conduct",
            "wrong",
            "half the stack pointer",
        ),
        (AVR, "word", "cli; sei; ret", "conduct", "wrong", "interrupts as they were"),
        (MSP430, "word", "mov r12, &0x130; ret", "conduct", "wrong", "interrupts enabled"),
        (
            MSP430,
            "word",
            "push sr; dint; mov r12, &0x130; pop sr; ret",
            "conduct",
            "wrong",
            "takes effect",
        ),
        (
            MSP430,
            "word",
            MASKED.format("mov r13, &0x138; mov @r14, r12"),
            "conduct",
            "wrong",
            "before it is ready",
        ),
        (
            MSP430,
            "word",
            MASKED.format("pop sr; push sr; dint; nop; mov r13, &0x138"),
            "conduct",
            "wrong",
            "never set",
        ),
        (M4, "sum", SUM.format("nop", "nop"), "result", "wrong", "should be congruent"),
        (M4, "sum", SUM.format("str r3, [r0]", "adc r4, #0"), "result", "wrong", "where b is out"),
    ],
)
def test_each_fault_is_found(cpu, source, body, claim, status, words):
    report = prove(cpu, source, body)
    found = verdict(report, claim)
    assert not report.proved and found.status == status and words in found.detail, str(report)
    assert found.instruction


@pytest.mark.parametrize("stale", ["cmp r0, r1", "nop"])
def test_a_result_that_takes_in_a_stale_flag_is_not_proved(stale):
    body = SUM.format(stale, "adc r4, #0").replace("adds r3, r1", "adcs r3, r1")
    report = prove(M4, "sum", body)
    assert not report.proved and verdict(report, "result").status != "proved", str(report)


@pytest.mark.parametrize(
    ("cpu", "body", "place"),
    [
        (M4, "mov r2, r0; bx lr", "r2"),
        (M4, "adds r0, r1; bx lr", "the flag Z"),
        (M4, "push {r0}; add sp, #4; bx lr", "4 bytes of stack"),
        (AVR, "push r24; pop r24; ret", "1 bytes of stack"),
        (MSP430, MASKED.format("nop"), "the multiplier"),
    ],
)
def test_a_secret_that_is_left_behind_is_found(cpu, body, place):
    report = built(cpu, "probe", SOURCES["word"]).prove(assembly(cpu, body))
    found = verdict(report, "timing")
    assert found.status == "wrong" and place in found.detail
    assert verdict(report, "conduct").status == "proved"


def test_a_reserved_register_may_not_even_be_borrowed():
    body = "push {r9}; mov r9, #0; pop {r9}; bx lr"
    assert_keeps_the_rules(prove(M4, "word", body))
    assert "reserved" in verdict(prove(M4, "word", body, reserve=("r9",)), "conduct").detail


def test_the_arms_of_a_secret_branch_must_match():
    found = verdict(prove(AVR, "word", "sbrc r24, 0; inc r25; ret", "branches"), "timing")
    assert found.status == "wrong" and "arms" in found.detail


@pytest.mark.parametrize("cpu", [AVR, MSP430, M4])
@pytest.mark.parametrize(
    ("error", "status", "words"),
    [
        (0, "proved", "bytes of stack$"),
        (-1, "wrong", "and claims"),
        (1, "proved", "that it claims"),
    ],
)
def test_the_claimed_stack_is_compared_with_the_depth(cpu, error, status, words):
    unit = built(cpu, "fpadd")
    text = re.sub(r"\d+(?= bytes of stack)", lambda depth: str(int(depth[0]) + error), unit.text)
    found = verdict(unit.prove(text), "conduct")
    assert found.status == status and re.search(words, found.detail)


@pytest.mark.parametrize(
    ("last", "status", "outcome"), [("adc r4, #0", 0, "proved"), ("nop", 1, "wrong")]
)
def test_the_command_reports_verdicts_as_json(tmp_path, last, status, outcome):
    (tmp_path / "sum.cg").write_text(SOURCES["sum"])
    (tmp_path / "sum.S").write_text(assembly(M4, SUM.format("nop", last)))
    done = codegen(
        "verify",
        tmp_path / "sum.cg",
        "--cpu",
        M4,
        "--op",
        "probe",
        "--count",
        4,
        "--asm",
        tmp_path / "sum.S",
        "--prove",
        "--allow",
        "residue",
        "--json",
        status=status,
    )
    printed = json.loads(done.out)
    assert printed["status"] == outcome
    assert [each["claim"] for each in printed["verdicts"]] == ["result", "timing", "conduct"]
