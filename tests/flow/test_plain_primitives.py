"""The benchmark's sources are right, and keep to their bars against plain C."""

import hashlib
import struct

import pytest

from benchmarks.measure import PLAIN
from benchmarks.report import CPUS, MODES, primitives, report
from codegen.front.oracle import run
from codegen.options import Options
from codegen.pipeline import compile_unit, load_program
from codegen.target import find_target

ABC = b"abc\x80".ljust(63, b"\0") + b"\x18"
SM3_START = "7380166f4914b2b9172442d7da8a0600a96f30bc163138aae38dee4db0fb0e4e"


def oracle(name, *inputs):
    [op] = load_program([PLAIN / f"{name}.cg"], [], find_target("armv7em"), Options()).exports
    [output] = run(op, inputs).values()
    return output


def test_the_hashes_are_the_standard_ones():
    start = [0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476, 0xC3D2E1F0]
    assert struct.pack(">5I", *oracle("sha1", start, ABC)) == hashlib.sha1(b"abc").digest()
    digest = oracle("sm3", struct.unpack(">8I", bytes.fromhex(SM3_START)), ABC)
    assert struct.pack(">8I", *digest) == hashlib.new("sm3", b"abc").digest()


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("allow", [(), pytest.param(("lookups",), marks=pytest.mark.long)])
def test_aes_from_its_standard_is_within_twice_the_library(cpu, allow):
    target, options = find_target(cpu=cpu), Options(allow=frozenset(allow))
    plain = compile_unit([PLAIN / "aes.cg"], [], target, options).costs["aes"]
    library = compile_unit([], ["aes128_encrypt"], target, options).costs["aes128_encrypt"]
    assert plain.exact and library.exact and plain.cycles <= 2 * library.cycles


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.long] * (name != "gimli")) for name in primitives()],
)
def test_a_primitive_keeps_to_its_bars(name):
    assert [line for line, misses in report([name], CPUS, MODES) if misses] == []
