"""One state that stands for two paths which meet. Nothing is lost of their public numbers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from . import slots
from .affine import SECRET, UNSET, Affine, bounds, taint_of, unknown
from .expression import is_zero
from .facts import Either, Facts, Tie, tied_in
from .lift import Function
from .machine import Machine, State
from .slots import Slot
from .values import Data, Word, fresh

NOT = Function(is_zero, 1)
BOTH = Function(lambda a, b: a & b, 1)
EITHER = Function(lambda a, b: a ^ b, 1)
"""Of two conditions that never hold together."""
SELECT = {
    high: Function(lambda which, a, b, high=high: b ^ (a ^ b) & which * high, high)
    for high in (0xFF, 0xFFFF, 0xFFFFFFFF)
}


def combined(
    machine: Machine, first: State, second: State, join: Callable[[Slot, Word, Word], Word]
) -> State:
    state = first.copy()
    for slot in slots.differing(machine, first, second):
        slot.write(state, join(slot, slot.read(machine, first), slot.read(machine, second)))
    state.masked_at = state.clock - min(each.clock - each.masked_at for each in (first, second))
    state.waits = tuple(dict(sorted([*first.waits, *second.waits])).items())
    state.forks = first.forks | second.forks
    state.loops = first.loops & second.loops
    return state


def selected(machine: Machine, condition: Word, slot: Slot, yes: Word, no: Word) -> Word:
    return machine.apply(SELECT[max((1 << slot.bits) - 1, 0xFF)], (condition, yes, no))


def any_data(machine: Machine, slot: Slot, first: Word, second: Word) -> Data:
    """Memory counts as set if either path set it, as a loop that fills a buffer may not run."""
    a, b = taint_of(first), taint_of(second)
    taint = (a | b) & SECRET | (a & b if slot.is_memory else a | b) & UNSET
    highs = (each.high if isinstance(each, Data) else bounds(each)[1] for each in (first, second))
    high = min((1 << max(highs).bit_length()) - 1, (1 << slot.bits) - 1)
    return fresh(high, taint | SECRET * machine.has_branched_on_secret)


def joined(machine: Machine, first: State, second: State, others: Sequence[State]) -> State:
    """The `others` are the paths that are still apart."""
    ours, theirs = _own(first.path, second.path)
    conditions = [_all_of(machine, way) for way in (ours, theirs)]
    numbers: list[Slot] = []

    def join(slot: Slot, a: Word, b: Word) -> Word:
        if slot.bits > 1 and slots.is_number(a) and slots.is_number(b):
            numbers.append(slot)
        if machine.keeps_history:
            return selected(machine, conditions[0], slot, a, b)
        return any_data(machine, slot, a, b)

    state = combined(machine, first, second, join)
    is_whole = len(ours) == len(theirs) == 1 and _are_opposite(ours[0], theirs[0])
    state.path = first.path[: len(first.path) - len(ours)]
    if not is_whole and machine.keeps_history:
        state.path += (machine.apply(EITHER, tuple(conditions)),)
    own, other = _own(first.facts, second.facts)
    state.facts = first.facts[: len(first.facts) - len(own)]
    if numbers and not machine.has_branched_on_secret:
        ties = _relate(machine, numbers, first, second, state)
        own, other = own + ties[0], other + ties[1]
    is_whole = not any(each.facts[: len(state.facts)] == state.facts for each in others)
    defines = tied_in(own + other)
    if defines or not is_whole:
        state.facts += (Either(own, other, defines, is_whole),)
    return state


def _all_of(machine: Machine, conditions: tuple[Word, ...]) -> Word:
    return reduce(lambda a, b: machine.apply(BOTH, (a, b)), conditions) if conditions else 1


def _own(first: tuple[Word, ...] | Facts, second: tuple[Word, ...] | Facts) -> tuple[Any, Any]:
    """What each has after their common beginning."""
    count = 0
    while count < min(len(first), len(second)) and first[count] is second[count]:
        count += 1
    return first[count:], second[count:]


def _are_opposite(a: Word, b: Word) -> bool:
    return any(
        isinstance(this, Data) and this.function is NOT and this.arguments[0] is other
        for this, other in ((a, b), (b, a))
    )


def _relate(
    machine: Machine, numbers: list[Slot], first: State, second: State, state: State
) -> tuple[Facts, Facts]:
    """Puts in the state the second's numbers, moved by new unknowns; gives their value each way."""
    groups = slots.grouped(numbers, slots.pairs_among(machine, numbers, [first, second]))
    starts, differences, wraps = [], [], []
    for group in groups:
        a, b = (slots.number_in(machine, each, group) for each in (first, second))
        wraps.append(slots.is_address(a) or slots.is_address(b))
        if wraps[-1]:
            a, b = (slots.unwrapped(each, slots.bits_in(group)) for each in (a, b))
        starts.append(b)
        differences.append(a - b)
    basis = slots.basis_of(slots.directions(differences))
    targets = slots.coordinates(basis, differences)
    moves = [unknown(min(bounds(each)[0], 0), max(bounds(each)[1], 0)) for each in targets]
    numeric = state.copy() if machine.keeps_history else state
    for group, value, wrap in zip(groups, slots.moved(starts, basis, moves), wraps, strict=True):
        slots.put_number(
            numeric, group, value & ((1 << slots.bits_in(group)) - 1) if wrap else value
        )
    for slot in numbers if machine.keeps_history else ():
        if isinstance(word := slot.read(machine, state), Data):
            word.known = machine.known(slot.read(machine, numeric))
    ties = [(a, b) for a, b in zip(moves, targets, strict=True) if isinstance(a, Affine)]
    return tuple(Tie(*pair) for pair in ties), tuple(Tie(each, 0) for each, _ in ties)
