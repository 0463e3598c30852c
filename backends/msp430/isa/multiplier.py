"""The memory-mapped multiplier, and the rule for when its result may be read.

A read through a pointer needs one instruction after the write to OP2. A read by absolute address
does not, and takes one cycle more. A write to MPY starts nothing and leaves the result as it is, so
the next row's may be that one instruction. The words of a wider product come one after another.
"""

from collections import deque
from dataclasses import replace
from itertools import islice

from codegen.machine.code import Item
from codegen.machine.dependence import independent
from codegen.machine.ir import Note
from codegen.target.operands import Mem, Reg, Symbol
from codegen.target.record import Instruction

from .instructions import RECORDS
from .semantics import SR
from .timing import cycles

PORT = "CODEGEN_MULTIPLIER"
HIGH = "high word"
"""With PORT for the low word, the alias keys that mark a read of the result through a pointer."""
MPY, OP2, RESLO, RESHI = 0, 8, 10, 12
MPY32L, MPY32H, OP2L, OP2H, RES0, CONTROL = 0x10, 0x12, 0x20, 0x22, 0x24, 0x2C
WIDE_RESULTS = tuple(f"result word {index}" for index in range(4))
"""The alias keys that mark a read of RES0 to RES3, which is always through a pointer."""
_KEYS = (PORT, HIGH, *WIDE_RESULTS)
_DELAYS = {
    (False, OP2): (3, 3, 4, 4),
    (True, OP2): (3, 5, 6, 7),
    (False, OP2L): (3, 5, 6, 7),
    (False, OP2H): (0, 3, 4, 4),
    (True, OP2L): (3, 8, 10, 11),
    (True, OP2H): (0, 3, 5, 6),
}
"""By whether the first operand is wide, and the port written: the cycles until each word."""
_READ_CYCLE = 2
_REACH = 12


def port(offset: int) -> Mem:
    return Mem(Symbol(PORT), offset, alias=PORT)


def _touches(instruction: Instruction) -> bool:
    return any(
        isinstance(operand, Mem) and (operand.alias in _KEYS or operand.base == Symbol(PORT))
        for operand in instruction.operands
    )


def await_results(items: list[Item], rearrange: bool) -> list[Item]:
    """Start each product an instruction earlier where that is possible, or else read it slowly.

    With `rearrange`, a later move may also be brought forward to pass the time.
    """
    result: list[Item] = []
    pending = deque(items)
    while pending:
        item = pending.popleft()
        last = next(
            (k for k in range(len(result) - 1, -1, -1) if not isinstance(result[k], Note)), 0
        )
        start = result[last] if result else None
        if (
            isinstance(item, Instruction)
            and isinstance(start, Instruction)
            and _starts(start)
            and _touches(item)
            and isinstance(read := item.operands[0], Mem)
            and read.alias in (PORT, HIGH)
            and isinstance(read.base, Reg)
        ):
            if last and _may_follow(result[last - 1], start):
                result[last - 1], result[last] = start, result[last - 1]
            elif rearrange and (at := _spare_move([item, *islice(pending, _REACH)])):
                result.append(pending[at - 1])
                del pending[at - 1]
            else:
                absolute = port(RESHI if read.alias == HIGH else RESLO)
                item = replace(item, operands=(absolute, *item.operands[1:]))
        result.append(item)
    return _await_wide_results(result)


def _await_wide_results(items: list[Item]) -> list[Item]:
    """No product is read across a label, so the time can be counted straight through."""
    result: list[Item] = []
    now, ready, is_wide = 0, [0] * len(WIDE_RESULTS), False
    for item in items:
        if isinstance(item, Instruction):
            source = item.operands[0] if item.operands else None
            if isinstance(source, Mem) and source.alias in WIDE_RESULTS:
                wait = max(ready[WIDE_RESULTS.index(source.alias)] - now - _READ_CYCLE, 0)
                result += [Instruction(RECORDS["nop"], ())] * wait
                now += wait
            now += cycles("cpux", [item])
            written = _port_written(item)
            is_wide = written == MPY32H or (is_wide and written not in (MPY, MPY32L))
            for index, delay in enumerate(_DELAYS.get((is_wide, written), ())):
                ready[index] = max(ready[index], now + delay)
        result.append(item)
    return result


def _port_written(instruction: Instruction) -> int:
    """Its offset, or -1."""
    target = instruction.operands[1] if len(instruction.operands) == 2 else None
    return target.offset if isinstance(target, Mem) and target.base == Symbol(PORT) else -1


def _starts(item: Item) -> bool:
    return isinstance(item, Instruction) and item.operands[1:] == (port(OP2),)


def _spare_move(items: list[Item]) -> int | None:
    """The index of a move that can go before all the items, and serves no other product so."""
    passed: list[Instruction] = []
    for index, item in enumerate(items):
        if isinstance(item, Note):
            continue
        if not isinstance(item, Instruction) or item.record.effect or Reg(SR) in item.operands:
            return None
        latches = _port_written(item) == MPY and all(_port_written(other) < 0 for other in passed)
        if (
            passed
            and item.record.name in ("mov", "clr")
            and (latches or not _touches(item))
            and not _starts(passed[-1])
            and all(independent(item, other, _apart) for other in passed)
        ):
            return index
        passed.append(item)
    return None


def _apart(first: Mem, second: Mem) -> bool:
    """The ports hold no data. Those who move an access keep the ports' own order."""
    return any(memory.alias in _KEYS for memory in (first, second))


def _may_follow(item: Item, start: Instruction) -> bool:
    return isinstance(item, Instruction) and not _touches(item) and independent(item, start, _apart)
