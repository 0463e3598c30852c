"""The instruction records, against the assemblers and against simavr, mspdebug and QEMU."""

import subprocess
from functools import cache
from random import Random

import numpy
import pytest
from support.instructions import SIZE, harness
from support.simulation import run_assembly

from codegen.isa.operands import Mem
from codegen.isa.semantics import Cpu
from codegen.prove import memory
from codegen.prove.call import Call
from codegen.prove.code import Code, Policy
from codegen.prove.contract import Argument, Contract
from codegen.prove.values import resolve
from codegen.target import find_target
from codegen.verify import simulate
from codegen.verify.proof import read_listing

CPUS = ("atmega1284p", "msp430f1611", "cortex-m4")
BUFFER = (Argument("state", "out", SIZE, 4),)
ANYTHING = frozenset({"variable-time"})


@cache
def unit(cpu, seed=0):
    made = harness(find_target(cpu=cpu), seed)
    cases = made.cases(2)
    return cases, "\n".join([".text", made.head, *(case.text for case in cases), ""])


def state(random, word):
    edges = [0, 1, 2, 31, 32, 33, (1 << 8 * word) - 1, 1 << 8 * word - 1, (1 << 8 * word - 1) - 1]
    return b"".join(random.choice([random.getrandbits(8 * word), random.choice(edges)])
                    .to_bytes(word, "little") for _ in range(SIZE // word))


def by_the_records(code, name, data):
    call = Call(code, Contract(name, BUFFER))
    key = call.objects["state"][0].key(0)
    for offset, byte in enumerate(data):
        memory.write(call.state.cells, key + offset, 1, byte)
    cells = call.explorer.run(call.state).cells
    return bytes(resolve(memory.read(cells, key + offset, 1, call.machine.apply))
                 for offset in range(SIZE))


def compare(cpu, seed, states):
    target, random = find_target(cpu=cpu), Random(seed)
    cases, text = unit(cpu, seed)
    code = Code(read_listing(text, target), Policy(ANYTHING))
    trials = [(case, state(random, target.word_bytes)) for case in cases for _ in range(states)]
    outcomes = run_assembly(cpu, text, [
        simulate.Run({"state": data}, [simulate.Call(case.name, ["state"])], {"state": 4})
        for case, data in trials])
    for (case, data), (outcome,) in zip(trials, outcomes, strict=True):
        assert not outcome.faults, case.text
        assert by_the_records(code, case.name, data) == outcome.buffers["state"], (case.text, data)
    return [(case, outcome) for (case, _), (outcome,) in zip(trials, outcomes, strict=True)]


@pytest.mark.parametrize("cpu", CPUS)
def test_random_instructions_do_what_the_simulator_does(cpu):
    results = compare(cpu, 0, 3)
    if cpu.startswith("atmega"):
        timing = find_target(cpu=cpu).module("timing")
        overheads = {outcome.cycles - timing.cycles("avr", [case.instruction])
                     for case, outcome in results if not case.instruction.record.control
                     and not case.instruction.record.access}
        assert len(overheads) == 1


@pytest.mark.long
@pytest.mark.parametrize("seed", range(1, 6))
@pytest.mark.parametrize("cpu", [*CPUS, "cortex-m3"])
def test_more_random_instructions(cpu, seed):
    compare(cpu, seed, 12)


def listed(cpu, instructions, head=""):
    syntax = find_target(cpu=cpu).module("syntax")
    return head + "".join(f".global at{index}\nat{index}: {' '.join(syntax.show(each))}\n"
                          for index, each in enumerate(instructions))


def plain_instructions(cpu):
    made = harness(find_target(cpu=cpu), 7)
    return [case.instruction for case in made.cases(12) if not case.instruction.record.control]


@pytest.mark.parametrize("cpu", CPUS)
def test_sizes_are_the_assemblers(cpu):
    instructions = plain_instructions(cpu)
    head = ".syntax unified\n.thumb\n" * cpu.startswith("cortex")
    listing = read_listing(listed(cpu, instructions, head), find_target(cpu=cpu))
    syntax = listing.core.syntax
    assert [syntax.show(each) for index, each in enumerate(instructions) if each.size
            != len(listing.lines[listing.symbols[f"at{index}"]].encoding)] == []


def test_clang_takes_the_same_thumb_at_the_same_sizes(tmp_path):
    instructions = plain_instructions("cortex-m4")
    (tmp_path / "a.s").write_text(listed("cortex-m4", instructions, ".syntax unified\n.thumb\n"))
    subprocess.run(["clang", "--target=arm-none-eabi", "-mcpu=cortex-m4", "-c", "a.s"],
                   cwd=tmp_path, check=True)
    names = subprocess.run(["arm-none-eabi-nm", "a.o"], cwd=tmp_path, check=True, text=True,
                           capture_output=True).stdout.split()
    starts = sorted(int(address, 16) for address in names[::3])
    assert [each for each, start, end in zip(instructions, starts, starts[1:], strict=False)
            if each.size != end - start] == []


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


@pytest.mark.parametrize("cpu", CPUS)
def test_semantics_run_on_numpy_arrays_and_keep_to_their_flags(cpu):
    target, random = find_target(cpu=cpu), Random(3)
    locations = target.module("architecture").LOCATIONS
    for each in plain_instructions(cpu)[::4]:
        if any(isinstance(operand, Mem) for operand in each.operands):
            continue
        lanes = [{place: random.getrandbits(1 if isinstance(place, str) else target.word_bits)
                  for place in locations} for _ in range(4)]
        together = Registers({place: numpy.array([lane[place] for lane in lanes], numpy.uint64)
                              for place in locations})
        each.record.semantics(together, *each.operands)
        for index, lane in enumerate(lanes):
            each.record.semantics(alone := Registers(lane), *each.operands)
            assert alone.values == {place: int(numpy.broadcast_to(value, 4)[index])
                                    for place, value in together.values.items()}, each
            changed = {place for place in lane if isinstance(place, str)
                       and lane[place] != alone.values[place]}
            assert changed <= set(each.record.flags_written + each.record.flags_touched), each
