"""Clears what an export would leave of its secrets: registers, flags, peripherals and dead stack.

It runs last, on finished code, so that no later pass can leave anything behind. It errs on one
side: all that is read from an argument's memory, and all that a callee touches, counts as secret.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from math import sqrt
from string import ascii_uppercase, digits

from codegen.machine.code import (
    FLAGS_TESTED,
    Block,
    CallSite,
    Compiled,
    FrameAddress,
    Item,
    Jump,
    Signature,
    effects,
    instructions,
    reached,
)
from codegen.machine.compile import Export
from codegen.machine.conventions import Residue
from codegen.machine.ir import Mark
from codegen.machine.linearise import linearise
from codegen.target import Target
from codegen.target.operands import FrameSlot, Mem
from codegen.target.record import Instruction

Place = int | str | FrameSlot | tuple[FrameSlot, int]
"""A register, a flag, a whole slot of the frame, or one byte of a slot."""

_PATH = "path"
"""Secret once a jump has tested a secret. From there on, so is all that is written."""
_FLAGS = frozenset(ascii_uppercase + digits)
_REGISTERS = frozenset(range(64))
_LOOP_CYCLES = 3
_FLASH_WEIGHT = {False: 0.1, True: 10.0}
"""What 1% more flash is worth in percent of cycles, under `--opt speed` and `--opt size`."""


def wiped(target: Target, export: Compiled, secret: Sequence[bool], compact: bool) -> Compiled:
    """The export with a wipe before its return. `secret` says which C arguments are, by value."""
    assert isinstance(export, Export)
    abi, framed = target.core.abi, export.framed
    given = _registers(export.signature, secret)
    # A register that is never allocated, such as a status register, is not followed.
    seeds = given | (_REGISTERS - set(abi.ORDER))
    running = export.items[: -len(framed.restore)]
    kept = {*abi.CONSTANTS, *sum(export.signature.results, ())} | (abi.PRESERVED - export.clobbers)
    left = _taint(running, seeds)[0] - kept
    residue = Residue(
        tuple(register for register in abi.ORDER if register in left),
        _stack(target, export, seeds),
        bool(given & framed.saved),
        [line for part in reached([export]) for line in instructions(part.lines)],
        partial(_pushes_a_trip, export, compact),
    )
    items = [*running, *target.core.frame.wipe(target, export.signature, framed, residue)]
    result = replace(export, items=items, lines=[], counts=[], masked_cycles=0)
    linearise(target, items, compact, result)
    return result


def _registers(signature: Signature, secret: Sequence[bool]) -> set[int]:
    places = zip(signature.parameters, secret, strict=True)
    return {limb for limbs, is_secret in places if is_secret for limb in limbs if limb is not None}


def _stack(target: Target, export: Export, seeds: Collection[int]) -> range:
    """How far below the saved registers the stack can hold a secret, in bytes."""
    frames, layout, body = target.core.frame, export.layout, export.body
    return_address = frames.call_overhead(target)[1]
    deepest = export.stack - return_address - export.framed.size + layout.size
    written = _taint(body.items, [*seeds, layout.incoming])[1]
    spans = [(place, 0, place.size) for place in written if isinstance(place, FrameSlot)]
    spans += [(*place, place[1] + 1) for place in written if isinstance(place, tuple)]
    depths = [
        layout.size - layout.offsets[slot] - end
        for slot, *ends in spans
        if slot in layout.offsets
        for end in ends
    ]
    if not layout.offsets and layout.size:
        depths = [0, layout.size]
    pushes = any(frames.pushed(line) > 0 for line in instructions(export.framed.body))
    if pushes or deepest - layout.size > return_address * layout.calls:
        depths += [layout.size, deepest]
    top, bottom = min(depths, default=0), max(depths, default=0)
    return range(top - top % target.word_bytes, bottom + -bottom % target.word_bytes)


def _taint(items: Sequence[Item], start: Iterable[Place]) -> tuple[set[Place], set[Place]]:
    """What can hold a secret after the last item, and what is ever given one."""
    at_mark: dict[str, set[Place]] = {}
    ever: set[Place] = set()
    while True:
        known = sum(map(len, at_mark.values()))
        secret = set(start)
        for item in items:
            if isinstance(item, Mark):
                secret |= at_mark.get(item.name, set())
            elif isinstance(item, Jump):
                if not secret.isdisjoint(FLAGS_TESTED[item.condition]):
                    secret.add(_PATH)
                at_mark.setdefault(item.label, set()).update(secret)
            elif isinstance(item, CallSite):
                secret |= {*item.callee.clobbers, *_FLAGS}
            elif isinstance(item, FrameAddress):
                secret.difference_update(() if _PATH in secret else item.registers)
                secret.add(item.slot)
                ever.add(item.slot)
            for instruction in instructions([item]):
                ever |= _step(instruction, secret, skippable=isinstance(item, Block))
        if sum(map(len, at_mark.values())) == known:
            return secret, ever


def _step(instruction: Instruction, secret: set[Place], skippable: bool) -> set[Place]:
    """Updates `secret`, and returns the places that are given one. A slot stays secret."""
    record, (read, written) = instruction.record, effects(instruction)
    sources: set[Place] = {*read, *record.flags_read, _PATH}
    targets: set[Place] = {*written, *record.flags_written}
    partly: set[Place] = set(_FLAGS if record.effect else record.flags_touched)
    unknown = skippable or record.effect or bool(instruction.condition)
    for role, operand in zip(record.roles, instruction.operands, strict=False):
        if isinstance(operand, Mem) and isinstance(slot := operand.base, FrameSlot):
            exact = operand.index is None and not any(role.many for role in record.roles)
            cells: set[Place] = {(slot, operand.offset + byte) for byte in range(record.access)}
            sources |= {slot, *cells}
            partly |= (cells if exact else {slot}) if role.writes else set()
            unknown |= not exact
        elif isinstance(operand, Mem):
            unknown |= role.reads
    if unknown or not secret.isdisjoint(sources):
        secret |= targets | partly
        return targets | partly
    secret -= targets
    return set()


def _pushes_a_trip(export: Compiled, compact: bool, count: int, size: int) -> int:
    """How far to unroll a loop of `count` pushes of `size` bytes: where flash and time balance."""
    flash = sum(part.flash for part in reached([export]))
    balance = count * _LOOP_CYCLES * flash / (_FLASH_WEIGHT[compact] * size * export.cycles)
    return max(1, round(sqrt(balance)))
