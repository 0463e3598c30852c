"""The Python interface, as docs/python.md shows it."""

import pytest
from support.command import EXAMPLES, codegen

from codegen.api import build, oracle
from codegen.errors import InputError


def test_build_gives_what_the_command_writes(tmp_path):
    unit = build(ops=["fpadd"], isa="msp430", reserve="R4")
    codegen("build", "--isa", "msp430", "--op", "fpadd", "--reserve", "r4", "-o", tmp_path)
    assert unit.files == {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert f"{unit.costs['fpadd'].cycles} cycles" in unit.files["fpadd.S"]


def test_the_oracle_runs_library_ops_and_sources():
    assert oracle("fp2mul")((0, 1), (0, 1)) == {"result": (2**127 - 2, 0)}
    encrypt = oracle("xtea_encrypt", EXAMPLES / "xtea.cg")
    key = [0x00010203, 0x04050607, 0x08090A0B, 0x0C0D0E0F]
    assert encrypt([0x41424344, 0x45464748], key) == {"v": (0x497DF3D0, 0x72612CB5)}


def test_bad_input_raises():
    with pytest.raises(InputError, match="did you mean fp2mul"):
        build(ops="fp2mull", isa="avr")
