"""A call of a C function of the firmware: what the op owes it, and all that it may do."""

from codegen.check.prove.verdict import CONDUCT, TIMING, unproved, wrong
from codegen.contract.claims import Argument, Contract

from . import memory
from .affine import SECRET, UNSET, Known, taint_of
from .machine import Machine
from .memory import locate
from .state import State
from .values import Word, fresh


def call_firmware(machine: Machine, state: State, contract: Contract) -> None:
    """From just after the call instruction to just after the return."""
    architecture, registers = machine.architecture, state.registers
    machine.inspections += 1
    is_linked = architecture.LINK is not None
    top = (state.top or 0) + architecture.pc_bytes(machine.listing.core.features) * (not is_linked)
    if state.top is None or top % architecture.STACK_ALIGN[0]:
        raise wrong(CONDUCT, f"it calls {contract.name} with the stack misaligned")
    if any(machine.known(registers[at]) != value for at, value in architecture.FIXED.items()):
        raise wrong(CONDUCT, f"it calls {contract.name} against the C convention")
    sizes = [
        architecture.POINTER_BITS // 8 if each.is_pointer else each.size
        for each in contract.arguments
    ]
    places = architecture.place_arguments(sizes)
    values = [_passed(machine, state, top, *pair) for pair in zip(places, sizes, strict=True)]
    for at, (argument, value) in enumerate(zip(contract.arguments, values, strict=True)):
        if argument.kind != "secret" and taint_of(value):
            raise wrong(TIMING, f"the '{argument.name}' that it passes is secret or unset")
        if argument.is_pointer:
            count = values[at + 1] if contract.length_of(argument) else 1
            _lend(machine, state, argument, value, count * argument.size)
    kept = {*architecture.PRESERVED, *architecture.FIXED, *architecture.STACK_POINTER, "I"}
    for location in architecture.LOCATIONS:
        if location not in kept:
            high = (1 << architecture.WORD_BITS) - 1 if isinstance(location, int) else 1
            registers[location] = fresh(high, UNSET | taint_of(registers[location]) & SECRET)
    returns = contract.returns
    for number in architecture.place_result(returns.size) if returns else ():
        is_secret = bool(returns and returns.kind == "secret")
        registers[number] = fresh((1 << architecture.WORD_BITS) - 1, SECRET * is_secret)
    machine.set_stack(state, top)


def _passed(
    machine: Machine, state: State, top: int, place: tuple[int, ...] | int, size: int
) -> Known:
    word = machine.architecture.WORD_BITS // 8
    total: Known = 0
    for index, start in enumerate(range(0, size, word)):
        where = -1 - place - start if isinstance(place, int) else place[index]
        key, count = machine.stack.key(top - 1 - where), min(word, size - start)
        found: Word = (
            state.registers[where]
            if where >= 0
            else memory.read(state.cells, key, count, machine.apply)
        )
        total = total + (machine.known(found) << 8 * start)
    return total


def _lend(machine: Machine, state: State, argument: Argument, pointer: Known, size: Known) -> None:
    """The object is in bounds, and afterwards holds anything, if it is an output."""
    bits = machine.architecture.POINTER_BITS
    if locate(pointer, bits).region is None and argument.kind in ("in", "flash"):
        return
    first, last = (
        machine.bus.bounded(state, locate(each, bits), 0, "lends")
        for each in (pointer, pointer + size)
    )
    region = first.region
    if argument.kind in ("in", "flash"):
        return
    if region is None or not region.writable or not first.offsets or not last.offsets:
        raise unproved(CONDUCT, f"the '{argument.name}' that it passes may not be writable")
    taint = SECRET * (argument.public != ((0, argument.size),))
    if region.extent is not None:
        if taint and not region.taint:
            raise wrong(TIMING, f"a public part of '{region.name}' depends on a secret")
        return
    is_exact = len(first.offsets) == len(last.offsets) == 1
    for offset in range(first.offsets.start, last.offsets[-1]):
        old = taint_of(memory.read(state.cells, region.key(offset), 1, machine.apply))
        memory.write(
            state.cells,
            region.key(offset),
            1,
            fresh(0xFF, taint if is_exact else taint | (old & SECRET)),
        )
