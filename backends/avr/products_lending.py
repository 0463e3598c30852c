"""Lends Y to the data where products crowd the registers and nothing needs the frame.

Getting it back from SP takes two cycles. Two more registers spare a few spills and many moves.
"""

from collections.abc import Sequence

from .products_graph import COMMUTATIVE, ZERO, Byte, Step
from .products_registers import Registers

_HORIZON = 600
_WORTHWHILE = 6
"""The crowded products that repay the loan."""


def lend_if_it_pays(steps: Sequence[Step], registers: Registers) -> int:
    """Returns the step at which to ask again."""
    now, lives = registers.now, registers.lives
    end = _first_memory_access(steps, registers)
    idle = sorted((byte for byte in registers.where
                   if byte is not ZERO and (lives.next_use(byte, now) or end) >= end),
                  key=registers.remoteness)
    room = len(registers.usable) - 2
    counts = _pressure(steps, registers, end, len(set(registers.where) - set(idle) | {ZERO}), room)
    while counts and counts[-1] > room - 4:  # Y's contents must have somewhere to go
        counts.pop()
    crowded = sum(count >= room - 3 and steps[now + index].name == "mul"
                  for index, count in enumerate(counts))
    if crowded < _WORTHWHILE:
        return now + 1 if len(counts) > 50 else now + 8
    registers.leave(prefetch=False)
    while idle and (max(counts) + len(idle) >= room or counts[-1] + len(idle) > room - 4):
        registers.evict(idle.pop())
    registers.lend_frame_pointer(now + len(counts) - 1)
    return registers.lent_until


def _first_memory_access(steps: Sequence[Step], registers: Registers) -> int:
    present: set[Byte] = set(registers.where)
    end = min(registers.now + _HORIZON, len(steps))
    for index in range(registers.now, end):
        step = steps[index]
        if step.place or any(byte.constant is None and byte not in present
                             for byte in step.operands):
            return index
        present.update(step.results)
    return end - 1


def _pressure(steps: Sequence[Step], registers: Registers, end: int, count: int,
              room: int) -> list[int]:
    """The registers taken at each step up to `end`, for as long as there is room."""
    lives, counts = registers.lives, []
    for index in range(registers.now, end + 1):
        step = steps[index]
        ending = [byte for byte in dict.fromkeys(step.operands)
                  if byte.constant is None and not lives.used_after(byte, index)]
        in_place = ending and (step.name in COMMUTATIVE or ending[0] is step.operands[0])
        extra = (sum(bool(byte.constant) for byte in step.operands)
                 + (step.name != "mul" and not in_place))
        if (extra or step.name == "mul") and count + extra > room:
            break
        # Between products, r1:r0 holds two of them.
        counts.append(count + extra if extra or step.name == "mul" or count < room - 1 else room - 1)
        count += sum(lives.used_after(byte, index) for byte in step.results) - len(ending)
    return counts
