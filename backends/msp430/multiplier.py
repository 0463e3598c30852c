"""The memory-mapped multiplier, and the rule for when its result may be read.

A read through a pointer needs one instruction after the write to OP2. A read by absolute address
does not, and takes one cycle more.
"""

from dataclasses import replace

from codegen.isa.operands import Mem, Reg, Symbol
from codegen.isa.record import Instruction
from codegen.machine.code import Item, effects
from codegen.machine.ir import Note

PORT = "CODEGEN_MULTIPLIER"
HIGH = "high word"
"""With PORT for the low word, the alias keys that mark a read of the result through a pointer."""
MPY, OP2, RESLO, RESHI = 0, 8, 10, 12


def port(offset: int) -> Mem:
    return Mem(Symbol(PORT), offset, alias=PORT)


def _touches(instruction: Instruction) -> bool:
    return any(isinstance(operand, Mem) and (operand.alias in (PORT, HIGH)
                                             or operand.base == Symbol(PORT))
               for operand in instruction.operands)


def await_results(items: list[Item]) -> list[Item]:
    """Start each product an instruction earlier where that is possible, or else read it slowly."""
    result: list[Item] = []
    for item in items:
        last = next((k for k in range(len(result) - 1, -1, -1)
                     if not isinstance(result[k], Note)), 0)
        start = result[last] if result else None
        if (isinstance(item, Instruction) and isinstance(start, Instruction)
                and start.operands[1:] == (port(OP2),) and _touches(item)
                and isinstance(read := item.operands[0], Mem) and isinstance(read.base, Reg)):
            if last and _may_follow(result[last - 1], start):
                result[last - 1], result[last] = start, result[last - 1]
            else:
                absolute = port(RESHI if read.alias == HIGH else RESLO)
                item = replace(item, operands=(absolute, *item.operands[1:]))
        result.append(item)
    return result


def _may_follow(item: Item, start: Instruction) -> bool:
    if not isinstance(item, Instruction) or item.record.effect or _touches(item):
        return False
    from_memory = isinstance(start.operands[0], Mem)
    stores = bool(item.operands) and isinstance(item.operands[-1], Mem)
    return not (from_memory and stores) and set(effects(item)[1]).isdisjoint(effects(start)[0])
