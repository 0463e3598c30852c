"""Lends Y to the data where products crowd the registers, and all they need can be loaded first.

Getting it back from SP takes two cycles. Two more registers spare a few spills and many moves.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from .graph import COMMUTATIVE, ZERO, Byte, Step
from .registers import Registers

_HORIZON = 600
_FAR = 90
"""A byte that is not read for this many steps gives up its register."""
_STREAMED = 16
_WORTHWHILE = 5
"""The crowded products that repay a loan."""


@dataclass(frozen=True)
class _Loan:
    end: int
    peak: int
    last: int
    """The registers in use at the end."""
    needed: list[Byte]
    parting: list[tuple[int, Byte]]


def lend_if_it_pays(steps: Sequence[Step], registers: Registers) -> None:
    room = len(registers.usable) - 2
    loan = _longest_loan(steps, registers, room)
    if loan is None:
        if len(registers.where) + 2 * (registers.aim is not None) >= room - 4:
            _lend_until_reload(steps, registers)
        return
    registers.pinned.update(loan.needed)
    aim = registers.aim.parameter if registers.aim else None
    absent = [byte for byte in loan.needed if byte not in registers.where]
    for byte in sorted(
        absent,
        key=lambda byte: (
            -1 if byte.place is None or byte.place.parameter == aim else byte.place.parameter
        ),
    ):
        registers.fetch(byte)
    idle = sorted(
        (byte for byte in registers.where if byte not in loan.needed), key=registers.remoteness
    )
    while idle and (loan.peak + len(idle) >= room or loan.last + len(idle) > room - 4):
        registers.evict(idle.pop())
    for _, byte in loan.parting:
        registers.save(byte)
    registers.lives.dropped.update(loan.parting)
    registers.leave(prefetch=False)
    registers.pinned.clear()
    registers.lend_frame_pointer(loan.end, streaming=False)


def _lend_until_reload(steps: Sequence[Step], registers: Registers) -> None:
    """Inputs come through Z and results are pushed, so only a spilled byte needs Y."""
    products, end = 0, registers.now
    aim = registers.aim.parameter if registers.aim else None
    for index in range(registers.now, len(steps)):
        step = steps[index]
        places = [step.place, *(byte.place for byte in step.operands)]
        absent = [byte for byte in step.operands if byte not in registers.where]
        if any(place and place.parameter != aim for place in places) or any(
            byte in registers.spilled or byte in registers.stored for byte in absent
        ):
            break
        if step.name == "mul":
            products, end = products + 1, index + 1
    if products >= _STREAMED:
        registers.lend_frame_pointer(end, streaming=True)


def _longest_loan(steps: Sequence[Step], registers: Registers, room: int) -> _Loan | None:
    """One register is kept spare, without which the free ones seldom form a pair."""
    lives, now = registers.lives, registers.now
    needed: dict[Byte, None] = {ZERO: None}
    live = {ZERO}
    parting: list[tuple[int, Byte]] = []
    peak, crowded, loan = 1, 0, None
    for index in range(now, min(now + _HORIZON, len(steps))):
        step = steps[index]
        if crowded >= _WORTHWHILE and len(live) <= room - 4:  # room for Y's contents to move to
            loan = _Loan(index, peak, len(live), list(needed), parting[:])
        operands = [byte for byte in dict.fromkeys(step.operands) if byte.constant is None]
        new = [byte for byte in operands if byte not in live]
        if step.place or any(loan or byte in needed for byte in new):
            break
        needed.update(dict.fromkeys(new))
        live.update(new)
        peak += len(new)
        ending = []
        for byte in operands:
            due = lives.use_after(byte, index)
            if due is None or (due > index + _FAR and byte in needed):
                ending.append(byte)
                parting += [] if due is None else [(index, byte)]
        in_place = ending and (step.name in COMMUTATIVE or ending[0] is step.operands[0])
        extra = sum(bool(byte.constant) for byte in step.operands) + (
            step.name != "mul" and not in_place
        )
        if extra or step.name == "mul":
            peak = max(peak, len(live) + extra)
        if peak >= room or len(needed) > room - 4:
            break
        crowded += step.name == "mul" and len(live) >= room - 2
        live.difference_update(ending)
        live.update(byte for byte in step.results if lives.used_after(byte, index))
    return loan
