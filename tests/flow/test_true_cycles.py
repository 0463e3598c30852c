"""The cycles that are stated, explained and tuned are those that run."""

import json
from random import Random

import pytest
from support.command import codegen

from codegen.check.image import build_image
from codegen.check.simulate.harness import Call, Integer, Run, simulate
from codegen.options import Options
from codegen.pipeline import compile_unit
from codegen.target import find_target

AVR = ("--cpu", "atmega1284p")
WHILE = """
export fn stir(x: u8) -> u8 {
    var s = x
    var left: public u8 = 100
    while left != 0 { s = rotl(s + 1, 3) ^ s; left -= 1 }
    return s
}"""
TRIANGLE = """
fn step(s: u8) -> u8 { return rotl(s + 1, 3) ^ s }
schedule step { inline never }
export fn stir(x: u8) -> u8 {
    var s = x
    for i in 0..16 { for j in 0..i { s = step(s) }; if i % 5 == 0 { s += 3 } }
    return s
}"""
BLOCKS = """
fn mix(state: inout [u8; 4], block: [u8; 24]) {
    for i in 0..24 {
        state[i % 4] = rotl(state[(i + 1) % 4], 1) + block[i]
    }
}
schedule mix { inline never }
export fn absorb(state: inout [u8; 4], data: [u8]) {
    for at in 0..len(data) / 24 { mix(state, data[24 * at..24 * at + 24]) }
}"""


def built(text, folder, opt="speed"):
    (folder / "k.cg").write_text(text)
    unit = compile_unit([folder / "k.cg"], [], find_target(cpu=AVR[1]), Options(opt))
    (folder / "k.S").write_text(unit.files["k.S"])
    [code] = unit.exports.values()
    return code, build_image(unit.target, [folder / "k.S"], folder)


def simulated(image, name, arguments, **buffers):
    return simulate(image, [Run(buffers, [Call(name, arguments)])])[0][0].cycles


@pytest.mark.parametrize("opt", ["speed", "size"])
@pytest.mark.parametrize("text", [WHILE, TRIANGLE], ids=["while", "triangle"])
def test_an_op_with_no_public_input_has_one_exact_count(text, opt, tmp_path):
    code, image = built(text, tmp_path, opt)
    assert code.exact and code.cycles == simulated(image, "stir", [Integer(77, 8)])


def test_an_op_on_a_slice_has_a_fixed_part_and_a_part_for_each_block(tmp_path):
    code, image = built(BLOCKS, tmp_path, "size")
    [part] = code.counted.per_block
    assert (part.slices, part.elements) == (("data",), 24) and not code.exact
    assert (
        f"{code.counted}"
        == f"{code.counted.cycles} cycles + {part.cycles} for each 24 bytes of data"
    )
    for blocks in (1, 20):
        data = Random(0).randbytes(24 * blocks)
        cycles = simulated(image, "absorb", ["state", "data", len(data)], state=bytes(4), data=data)
        assert cycles == code.counted.cycles + blocks * part.cycles


def test_the_count_is_for_a_context_that_the_op_accepts(tmp_path):
    source = """
        struct Stream { key: u8, room: public u32 }
        export fn hide(stream: inout Stream, data: inout [u8]) -> public int {
            if u32(len(data)) > stream.room { return 1 }
            stream.room -= u32(len(data))
            for i in 0..len(data) { data[i] ^= stream.key; stream.key += 1 }
            return 0
        }"""
    code, image = built(source, tmp_path, "size")
    cycles = simulated(image, "hide", ["stream", "data", 64], stream=b"\1" * 5, data=bytes(64))
    [part] = code.counted.per_block
    assert not code.counted.refused
    assert cycles == code.counted.cycles + 64 // part.elements * part.cycles


def test_a_public_input_leaves_the_count_open(tmp_path):
    text = "export fn f(x: inout u8, n: public u8) { for i in 0..n { x = rotl(x, 1) + 3 } }"
    code, _ = built(text, tmp_path)
    assert not code.exact and code.counted is None


def test_explain_gives_the_cycles_of_each_source_line(tmp_path):
    _, image = built(BLOCKS, tmp_path)
    op = json.loads(codegen("explain", tmp_path / "k.cg", *AVR, "--json").out)["ops"]["absorb"]
    assert op["input"] == "with len(data) = 1024"
    arguments = ["state", "data", 1024]
    assert op["cycles"] == simulated(image, "absorb", arguments, state=bytes(4), data=bytes(1024))
    assert sum(op["lines"].values()) == sum(op["kinds"].values()) == op["cycles"]
    line, cycles = next(iter(op["lines"].items()))
    assert line.startswith("k.cg:4: state[i % 4] = ") and cycles > op["cycles"] / 2


@pytest.mark.parametrize("limit", [None, 200])
def test_tune_minimises_the_cycles_that_run(limit, tmp_path):
    source, tuned = TRIANGLE.replace("inline never", "inline always"), tmp_path / "tuned.cg"
    default, _ = built(source, tmp_path)
    limits = ("--flash", limit) if limit else ()
    codegen("tune", tmp_path / "k.cg", *AVR, "--trials", 10, *limits, "-o", tuned)
    code, image = built(f"{source}\n{tuned.read_text()}", tmp_path)
    cycles = simulated(image, "stir", [Integer(1, 8)])
    assert f"After:  {cycles:,} cycles" in tuned.read_text()
    assert code.flash <= limit < default.flash if limit else cycles <= default.cycles
