"""`codegen explain` and `codegen tune`."""

import json
import shlex

import pytest
from support.command import EXAMPLES, codegen
from support.simulation import CORES

M4 = ("--cpu", "cortex-m4")


@pytest.mark.parametrize("cpu", CORES)
def test_the_profile_adds_up_to_the_cycle_count(cpu):
    op = json.loads(codegen("explain", "--cpu", cpu, "--op", "fpinv", "--json").out)["ops"]["fpinv"]
    functions = op["functions"].values()
    assert sum(op["kinds"].values()) == op["cycles"]
    assert sum(each["calls"] * each["cycles"] for each in functions) == op["cycles"]
    assert all(sum(each["steps"].values()) == each["cycles"] for each in functions)
    assert min(op["kinds"].values()) >= 0 and op["kinds"]["control"] < op["cycles"] / 8
    assert op["kinds"]["multiply"] < op["lower_bound"] < op["cycles"]
    assert max(each["calls"] for each in functions) == 126


def test_the_overview_has_every_layer_the_choices_and_the_bound():
    text = codegen("explain", *M4, "--op", "fpmul").out
    for part in (
        "== typed",
        "== formula",
        "== bounded",
        "== machine",
        "lower bound",
        "a Mersenne prime of 127 bits",
        "multiply schoolbook",
        "multiplying",
    ):
        assert part in text


def test_a_dump_is_one_layer_in_full():
    text = codegen("explain", EXAMPLES / "xtea.cg", *M4, "--dump", "flow").out
    assert text.startswith("== flow: xtea_encrypt") and "== typed" not in text
    assert "umaal" in codegen("explain", *M4, "--op", "fpmul", "--dump", "assembly").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("explain", "--op", "fpadd", "--dump", "bonded"), "did you mean bounded?"),
        (("explain", "--op", "fpadd", "--function", "fpad"), "did you mean fpadd?"),
        (("tune", "--op", "fpadd,fpsub"), "one of fpadd, fpsub"),
    ],
)
def test_bad_usage(arguments, message):
    assert message in codegen(*arguments, *M4, status=2).err


@pytest.fixture
def slow(tmp_path):
    source = tmp_path / "slow.cg"
    source.write_text(
        "field F = prime(2^89 - 1)\nexport fn f(a: F, b: F) -> F { return a * b }\n"
        "schedule f { multiply karatsuba(levels = 1) }\n"
    )
    return source


def cycles(*arguments):
    data = json.loads(codegen("explain", *arguments, *M4, "--op", "f", "--json").out)
    return data["ops"]["f"]["cycles"]


def test_tune_writes_a_faster_schedule_and_its_own_command_repeats_it(slow, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    codegen("tune", slow, *M4, "--trials", 20, "--seed", 3, "-o", "first.cg")
    text = (tmp_path / "first.cg").read_text()
    after = cycles(slow, "first.cg")
    assert after < cycles(slow) and f"After:  {after} cycles" in text
    codegen(*shlex.split(text.splitlines()[0])[2:], "-o", "second.cg")
    assert (tmp_path / "second.cg").read_text() == text


def test_tune_keeps_to_its_limits_and_overwrites_no_source(slow, tmp_path):
    found, before = tmp_path / "found.cg", slow.read_text()
    codegen("tune", slow, *M4, "--seconds", 0, "-o", found)
    assert "--trials 0" in found.read_text()
    assert (
        "no schedule"
        in codegen("tune", slow, *M4, "--trials", 2, "--flash", 10, "-o", found, status=1).err
    )
    assert "not written by tune" in codegen("tune", slow, *M4, "-o", slow, status=2).err
    assert slow.read_text() == before
