"""The division steps are proved to give the inverse, and no damaged copy of them is."""

from functools import partial

import pytest
from support.proofs import built

from codegen.check.prove.division.lemmas import verdict_on
from codegen.front.library import library_modules
from codegen.front.nodes import reached
from codegen.options import Options
from codegen.pipeline import load_program
from codegen.target import find_target

TEXT = library_modules()["divsteps"].read_text()
AVR, MSP430, M3, M4 = "atmega1284p", "msp430f1611", "cortex-m3", "cortex-m4"
PRIME = 2**61 - 1


@pytest.fixture
def status(tmp_path):
    return partial(status_in, tmp_path)


def status_in(folder, text, cpu, opt="speed", p=PRIME):
    (folder / "steps.cg").write_text(text)
    (path := folder / "probe.cg").write_text(
        f'from "steps.cg" import invert\nfield F = prime({p})\n'
        "export fn probe(x: F) -> F { return invert(F, x) }\n"
    )
    target = find_target(cpu=cpu)
    probe = load_program([path], [], target, Options(opt)).functions["probe"]
    (invert,) = (each for each in reached(probe) if each.source_name == "invert")
    return verdict_on(invert, target).status


@pytest.mark.parametrize("opt", ["speed", "size"])
@pytest.mark.parametrize("cpu", [AVR, MSP430, M3, M4])
@pytest.mark.parametrize(
    "p",
    [PRIME, *(pytest.param(p, marks=pytest.mark.long) for p in (2**256 - 189, 2**521 - 1))],
    ids=int.bit_length,
)
def test_they_give_the_inverse(status, p, cpu, opt):
    assert status(TEXT, cpu, opt, p) == "proved"


DAMAGE = [
    (AVR, "9437 * bits(F)", "7000 * bits(F)"),
    (AVR, "z = (z ^ turn) - 1", "z = z ^ turn"),
    (AVR, "f += g & low_turn", "f -= g & low_turn"),
    (AVR, "v = (v + (r & turn)) << 1", "v = (v + (q & turn)) << 1"),
    (AVR, "matrix = [[u, v], [q, r]]", "matrix = [[u, q], [v, r]]"),
    (AVR, "Long((u & flip_f) + (v & flip_g))", "Long(u & flip_f)"),
    (AVR, "| (sign_mask(Limb(sum)) << (LIMB - STEPS))", ""),
    (AVR, "* FACTOR & (HALF - 1)", "* FACTOR & (HALF / 2 - 1)"),
    (AVR, "select(BY_FORMULA, 0, STEPS)) / LIMB + 1", "0) / LIMB + 1"),
    (AVR, "combine(count, p, next.cofactor", "combine(count, 0, next.cofactor"),
    (AVR, "second.number, matrix[1]", "second.number, matrix[0]"),
    (M4, "u16((uv + 0x8000) >> 16)", "u16(uv >> 16)"),
    (M4, "product(rounds[1][i][1], rounds[0][1][j])", "product(rounds[0][i][1], rounds[1][1][j])"),
    (M4, "Limb(i32(i16(x)) * i32(i16(y)))", "Limb(i32(x) * i32(i16(y)))"),
    (M4, "State(0, 0, 2**bits(Small) - 1)", "State(0, 0, 0)"),
    (M4, "second.cofactor[0] = HALF", "second.cofactor[0] = 1"),
    (M4, "advance(limbs, p, first, spare, second", "advance(limbs, p, spare, first, second"),
    (M4, "[1 - (first.number[0] & 2), times]", "[1, times]"),
    (M4, "const times = count + HALF / p + 1", "const times = count / 2"),
    (MSP430, "result[count - 1] -= signs", "result[count - 1] += signs"),
    (MSP430, "- bitcast(W, f) - bitcast(W, g)", "- bitcast(W, f)"),
]


@pytest.mark.parametrize(("cpu", "old", "new"), DAMAGE)
def test_a_damaged_copy_is_not_proved(status, cpu, old, new):
    assert TEXT.count(old) == 1
    assert status(TEXT.replace(old, new), cpu) == "not proved"


def test_a_bit_above_the_elements_bytes_must_be_kept(status):
    damaged = TEXT.replace("select(bytes[size] != 0, F(256**size), 0)", "0")
    assert [status(each, M4, p=2**64 - 59) for each in (TEXT, damaged)] == ["proved", "not proved"]


@pytest.mark.parametrize(
    "cpu", [M4, *(pytest.param(c, marks=pytest.mark.long) for c in (AVR, MSP430))]
)
def test_an_inverse_by_them_is_proved_down_to_the_machine_code(cpu):
    source = f"""field F = prime({PRIME})
    export fn probe(x: F) -> F {{ return inverse(x) }}
    schedule probe {{ invert divsteps }}"""
    report = built(cpu, source=source).prove()
    assert report.proved and "division steps give the inverse" in str(report), report
