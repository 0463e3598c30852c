"""Moving many values at once, to where a loop's head, a join, a callee or a caller expects them."""

from codegen.target.operands import Mem

from .ir import Value
from .registers import Registers


def reconcile(file: Registers, registers: dict[int, Value], slots: list[tuple[Mem, Value]]) -> None:
    """Emit the moves. Other registers may be lost, unless they are locked."""
    for value in (*registers.values(), *(value for _, value in slots)):
        if file.through_pointer(value):
            file.anchor(value)
    for home, value in slots:
        _store(file, home, value)
    before = set(file.locked)
    file.locked.update(registers)
    pending = {r: v for r, v in sorted(registers.items()) if file.holders.get(r) is not v}
    while moves := [r for r, v in pending.items() if v in file.places and v not in file.undefined]:
        ready = [r for r in moves if not _blocks(file, r, pending)]
        if not ready:
            _break_cycle(file, file.holders[moves[0]])
            file.clear(moves[0])
            continue
        for register in ready:
            if not _blocks(file, register, pending) and pending[register] in file.places:
                file.fill(register, pending.pop(register))
    # A constant may need to pass through a register that is still empty.
    quick = file.conventions.constant_registers(1, file.flags)
    for register in sorted(pending, key=quick.__contains__):
        file.fill(register, pending[register])
    file.locked = before


def _blocks(file: Registers, register: int, pending: dict[int, Value]) -> bool:
    """Whether the register holds the only copy of something that has yet to move."""
    holder = file.holders.get(register)
    return holder is not None and len(file.places[holder]) == 1 and holder in pending.values()


def _break_cycle(file: Registers, value: Value) -> None:
    spare = [
        r
        for r in file.suiting(value, file.usable)
        if r not in file.locked and r not in file.holders
    ]
    if spare:
        file.fill(min(spare, key=lambda r: r not in file.paid), value)
    elif not file.recoverable(value):
        file.store(file.own_slot(value), value)


def _store(file: Registers, home: Mem, value: Value) -> None:
    if value in file.memory and file.memory[value].base is home.base:
        return
    for tenant in [v for v, other in file.memory.items() if other.base is home.base]:
        if file.needed(tenant):
            file.anchor(tenant)
            file.slots.pop(tenant, None)
        else:
            del file.memory[tenant]
    if value not in file.places:
        file.fetch(value, file.usable)
    file.store(home, value)
