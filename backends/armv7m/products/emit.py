"""Hands a listing to the machine builder."""

from collections.abc import Sequence
from dataclasses import replace

from codegen.flow.formula import Place
from codegen.machine.builder import Builder
from codegen.machine.ir import Value
from codegen.target.frame_layout import Need, first_fit
from codegen.target.operands import FrameSlot, Mem, Operand, Shifted

from ..abi import constant
from .graph import Shift, Step, Word
from .loads import Held, Line, Listing


def _spill_offsets(lines: Sequence[Line]) -> dict[Word, int]:
    """A word's place in the frame is free again after its last reload."""
    first = {line.reads[0].word: at for at, line in enumerate(lines) if line.kind == "spill"}
    last = {line.writes[0].word: at for at, line in enumerate(lines) if line.kind == "reload"}
    return first_fit({word: Need(4, 4, at, last[word]) for word, at in first.items()})


def emit(listing: Listing, machine: Builder, parameters: Sequence[Mem]) -> None:
    offsets = _spill_offsets(listing.lines)
    frame: FrameSlot = machine.slot(max(offsets.values(), default=0) + 4, "spills")
    values: dict[Held, Value] = {}
    for held, parameter in zip(listing.parameters, parameters, strict=True):
        assert isinstance(parameter.base, Value)
        values[held] = parameter.base

    def memory(place: Place, pointer: Value, aligned: bool) -> Mem:
        # Only what is marked exact may be merged into a transfer that needs alignment.
        return replace(parameters[place.parameter].at(place.offset), base=pointer, exact=aligned)

    note = ""
    for line in listing.lines:
        reads = [values[stay] for stay in line.reads]
        word, step = (line.writes or line.reads)[0].word, line.step
        made: Sequence[Value] = ()
        if step and step.note != note and not step.place:
            machine.note(note := step.note)
        if step and step.place:
            machine.emit_all(step.name, reads[0], memory(step.place, reads[1], step.aligned))
        elif step:
            made = (
                reads
                if step.name == "hold"
                else machine.emit_all(step.name, *_operands(step, reads))
            )
        elif line.kind == "load":
            assert word.place is not None
            made = machine.emit_all(
                word.access or "ldr", memory(word.place, reads[0], not word.access)
            )
        elif line.kind == "reload":
            made = [machine.load(Mem(frame, offsets[word]))]
        elif line.kind == "spill":
            machine.store(Mem(frame, offsets[word]), reads[0])
        elif line.kind == "copy":
            made = machine.emit_all("mov", *reads)
        else:
            for instruction in constant(0, word.constant or 0, ""):
                made = machine.emit_all(instruction.record.name, *made, *instruction.operands[1:])
        values.update(zip(line.writes, made, strict=True))


def _operands(step: Step, reads: list[Value]) -> list[Operand]:
    registers = iter(reads)
    return [
        operand
        if isinstance(operand, int)
        else Shifted(next(registers), operand.kind, operand.amount)
        if isinstance(operand, Shift)
        else next(registers)
        for operand in step.operands
    ]
