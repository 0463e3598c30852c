"""The instruction records, against the assemblers and against simavr, mspdebug and QEMU."""

import subprocess
from dataclasses import replace
from functools import cache
from random import Random

import numpy
import pytest
from support.command import ROOT
from support.instructions_arm import HEAD
from support.instructions_msp430 import STAND_INS
from support.instructions_runs import Comparison, harness
from support.simulation import CORES

from codegen.check.proof import read_listing
from codegen.target import all_targets, find_target
from codegen.target.operands import Label, Mem, Symbol
from codegen.target.semantics import Cpu

NO_CODE = {"declassify"}
"""A comment for the prover, so there is nothing to simulate."""


@cache
def comparison(cpu):
    return Comparison(cpu, seed=0, each=4, states=4)


def assert_same(differences):
    assert [text for _, text in differences] == []


def names(differences):
    return {case.instruction.record.name for case, _ in differences}


@pytest.mark.parametrize("cpu", [*CORES, "atmega2560"])
def test_each_record_does_what_the_simulator_does(cpu):
    assert_same(comparison(cpu).as_written())


@pytest.mark.parametrize("cpu", CORES)
def test_so_does_what_is_read_back(cpu):
    assert_same(comparison(cpu).as_read_back())
    assert_same(comparison(cpu).by_the_prover(stride=4))


@pytest.mark.long
@pytest.mark.parametrize("seed", range(1, 6))
@pytest.mark.parametrize("cpu", [*CORES, "atmega2560", "cortex-m3"])
def test_more_random_instructions(cpu, seed):
    compared = Comparison(cpu, seed, each=4, states=16)
    assert_same(compared.as_written() + compared.as_read_back() + compared.by_the_prover())


def damaged(instruction, damage):
    """`damage` is called as the semantics would be, but with them as its first argument."""
    record = instruction.record
    return replace(
        instruction,
        record=replace(record, semantics=lambda *arguments: damage(record.semantics, *arguments)),
    )


def flips_the_carry(semantics, cpu, *operands):
    semantics(cpu, *operands)
    cpu.set_flag("C", 1 - cpu.flag("C"))


def test_every_backend_with_records_is_compared():
    assert {find_target(cpu=cpu).backend_name for cpu in CORES} == {
        target.backend_name for target in all_targets().values()
    } - {"c"}


@pytest.mark.parametrize("cpu", CORES)
def test_no_record_goes_unexercised(cpu):
    """A record counts only if the comparison notices when it is wrong."""
    noticed = names(comparison(cpu).as_written(lambda each: damaged(each, flips_the_carry), 1))
    assert set(find_target(cpu=cpu).records) - noticed == NO_CODE


def test_the_docs_name_each_record_that_has_a_stand_in():
    documented = (ROOT / "docs" / "proofs.md").read_text()
    assert [name for name in STAND_INS if f"`{name}`" not in documented] == []


@pytest.mark.parametrize(
    ("cpu", "mistakes"),
    [
        (
            "atmega1284p",
            {"sbc": "sub", "muls": "mul", "elpm": "lpm", "brlt": "brmi", "rcall": "rjmp"},
        ),
        ("msp430f1611", {"rra": "rrc", "and": "bit", "jl": "jn", "add.b": "addc.b", "call": "br"}),
        ("cortex-m4", {"umaal": "umlal", "ldrsh": "ldrh", "bhi": "bcs", "asrs": "lsrs", "bl": "b"}),
    ],
)
def test_the_semantics_of_a_similar_instruction_are_caught(cpu, mistakes):
    records = find_target(cpu=cpu).records

    def mistaken(instruction):
        if (other := mistakes.get(instruction.record.name)) is None:
            return instruction
        return damaged(instruction, lambda _, *arguments: records[other].semantics(*arguments))

    assert names(comparison(cpu).as_written(mistaken)) == set(mistakes)


def listed(cpu, instructions):
    syntax = find_target(cpu=cpu).core.syntax
    return HEAD * cpu.startswith("cortex") + "".join(
        f".global at{index}\nat{index}: {' '.join(syntax.show(each))}\n"
        for index, each in enumerate(instructions)
    )


def read_back(cpu, instructions):
    listing = read_listing(listed(cpu, instructions), find_target(cpu=cpu))
    return listing, [listing.symbols[f"at{index}"] for index in range(len(instructions))]


@cache
def plain_instructions(cpu):
    """Those that name no address, and need nothing after them."""
    target = find_target(cpu=cpu)
    return [
        each
        for each in (case.instruction for case in harness(cpu, 7).cases(12))
        if (not each.record.feature or target.has(each.record.feature))
        and not any(
            isinstance(getattr(operand, "base", operand), Label | Symbol)
            for operand in each.operands
        )
    ]


@pytest.mark.parametrize("cpu", CORES)
def test_sizes_are_the_assemblers(cpu):
    instructions = plain_instructions(cpu)
    listing, addresses = read_back(cpu, instructions)
    assert [
        listing.core.syntax.show(each)
        for each, at in zip(instructions, addresses, strict=True)
        if each.size != len(listing.lines[at].encoding)
    ] == []


def test_the_msp430x_instructions_are_read_back_as_written():
    """mspdebug never sees their encodings."""
    cpu, random = "msp430fr5969-large", Random(5)
    instructions = [
        replace(each, operands=(Symbol("", 2 * random.getrandbits(19)),))
        if each.record.name in ("calla", "bra")
        else each
        for each in (case.instruction for case in harness(cpu, 7).cases(12))
        if each.record.feature
    ]
    listing, addresses = read_back(cpu, instructions)
    assert [listing.instruction(at) for at in addresses] == instructions
    assert [len(listing.lines[at].encoding) for at in addresses] == [
        each.size for each in instructions
    ]


def test_clang_takes_the_same_thumb_at_the_same_sizes(tmp_path):
    instructions = plain_instructions("cortex-m4")
    (tmp_path / "a.s").write_text(listed("cortex-m4", instructions))
    subprocess.run(
        ["clang", "--target=arm-none-eabi", "-mcpu=cortex-m4", "-c", "a.s"],
        cwd=tmp_path,
        check=True,
    )
    symbols = subprocess.run(
        ["arm-none-eabi-nm", "a.o"], cwd=tmp_path, check=True, text=True, capture_output=True
    ).stdout.split()
    starts = sorted(int(address, 16) for address in symbols[::3])
    assert [
        each
        for each, start, end in zip(instructions, starts, starts[1:], strict=False)
        if each.size != end - start
    ] == []


class Registers(Cpu):
    """Enough of a core for instructions that touch no memory."""

    def __init__(self, values):
        self.values = dict(values)

    def register(self, number):
        return self.values[number]

    def set_register(self, number, value):
        self.values[number] = value

    flag, set_flag = register, set_register

    def is_zero(self, value):
        return int(value == 0) if isinstance(value, int) else (value == 0).astype(numpy.uint64)

    load = store = symbol = next_address = jump = skip = None


@pytest.mark.parametrize("cpu", CORES)
def test_semantics_run_on_numpy_arrays_and_keep_to_their_flags(cpu):
    target, random = find_target(cpu=cpu), Random(3)
    locations = target.core.architecture.LOCATIONS
    for each in plain_instructions(cpu)[::4]:
        if each.record.effect or any(isinstance(operand, Mem) for operand in each.operands):
            continue
        lanes = [
            {
                place: random.getrandbits(1 if isinstance(place, str) else target.word_bits)
                for place in locations
            }
            for _ in range(4)
        ]
        together = Registers(
            {
                place: numpy.array([lane[place] for lane in lanes], numpy.uint64)
                for place in locations
            }
        )
        each.record.semantics(together, *each.operands)
        for index, lane in enumerate(lanes):
            each.record.semantics(alone := Registers(lane), *each.operands)
            assert alone.values == {
                place: int(numpy.broadcast_to(value, 4)[index])
                for place, value in together.values.items()
            }, each
            changed = {
                place
                for place in lane
                if isinstance(place, str) and lane[place] != alone.values[place]
            }
            assert changed <= set(each.record.flags_written + each.record.flags_touched), each
