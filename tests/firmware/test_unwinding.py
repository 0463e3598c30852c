"""At every instruction of a run, the call frame information finds the caller and its registers."""

import pytest
from elftools.dwarf.callframe import FDE
from elftools.elf.elffile import ELFFile
from support.firmware import build, source
from support.simulation import CORES

from codegen.check.image import build_image
from codegen.check.simulate import model
from codegen.check.simulate.harness import Call, Run, simulate
from codegen.target import find_target

SOURCE = """
field F = prime(2^127 - 1)
field F2 = extension(F, i^2 + 1)
fn stir(state: inout [u32; 150], by: public usize) {
    for i in 0..3 { state[i + by] ^= rotl(state[i] + 9, 3) }
}
schedule stir { inline never }
export fn deep(x: inout F2) {
    var state = [u32(7); 150]
    for i in 0..2 { stir(state, 100 + i) }
    if declassify(state[101] != 3) { x = x * x }
}
"""


def rows_of(path):
    with path.open("rb") as stream:
        elf = ELFFile(stream)
        entries = elf.get_dwarf_info(relocate_dwarf_sections=False).CFI_entries()
        return [
            (row["pc"], entry["initial_location"] + entry["address_range"], row)
            for entry in entries
            if isinstance(entry, FDE)
            for row in entry.get_decoded().table
        ]


@pytest.mark.parametrize("cpu", [*CORES, "atmega2560", "msp430fr5969-large"])
def test_the_frame_address_holds_throughout(cpu, tmp_path, monkeypatch):
    target = find_target(cpu=cpu)
    architecture, width = target.core.architecture, target.word_bytes
    image = build_image(
        target,
        [
            build(
                tmp_path,
                cpu,
                source(tmp_path, SOURCE),
                "--opt",
                "size" if cpu == CORES[2] else "speed",
            )
        ],
        tmp_path,
    )
    rows, frames, bases = rows_of(image.path), [], set()
    fetch, called = model._Machine.fetch, True

    def checking(machine, address):
        nonlocal called
        instruction, following = fetch(machine, address)
        if address != machine.at:  # it only looks ahead
            return instruction, following

        def pointer(low):
            count = len(architecture.STACK_POINTER)
            return sum(machine.state[low + k] << 8 * width * k for k in range(count))

        if called:
            top = (
                pointer(architecture.STACK_POINTER[0]) + target.core.frame.call_overhead(target)[1]
            )
            frames.append((top, dict(machine.state)))
        row = max((row for row in rows if row[0] <= address < row[1]), key=lambda row: row[0])[2]
        expected, registers = frames[-1]
        bases.add(row["cfa"].reg)
        # Between its two writes, an AVR's stack pointer means nothing.
        if instruction.record.name != "out" or instruction.operands[0] != 0x3E:
            assert pointer(row["cfa"].reg) + row["cfa"].offset == expected, hex(address)
        for number in target.core.abi.PRESERVED if len(frames) == 1 else ():
            if number in row and row[number].type == "OFFSET":
                assert machine.load(expected + row[number].arg, width) == registers[number]
            else:
                assert machine.state[number] == registers[number], (hex(address), number)
        called = instruction.record.control == "call"
        if (
            instruction.record.control == "return"
            or "pc}" in target.core.syntax.show(instruction)[1]
        ):
            frames.pop()
        return instruction, following

    monkeypatch.setattr(model._Machine, "fetch", checking)
    [[outcome]] = simulate(image, [Run({"x": bytes(32)}, [Call("deep", ["x"])])], modelled=True)
    assert not outcome.faults and not frames
    assert len(bases) == 2, "the wipe's loop should be among what ran"
