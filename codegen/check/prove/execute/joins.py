"""One state that stands for two paths which meet. Nothing is lost of their public numbers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from . import slots
from .affine import SECRET, UNSET, Affine, bounds, is_address, taint_of, unknown
from .expression import is_zero
from .facts import Either, Facts, Tie, is_about_data, tied_in
from .lift import Function
from .machine import Machine
from .slots import Slot
from .state import State
from .values import Data, Word, fresh, resolve, within

LARGEST_INDEX = 4095
"""Of a number that is no longer followed, a range up to this is kept."""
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
    state.marks += own_parts(first.marks, second.marks)[1]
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
    ours, theirs = own_parts(first.path, second.path)
    conditions = [_all_of(machine, way) for way in (ours, theirs)]
    numbers: list[Slot] = []
    parted = (fact for facts in own_parts(first.facts, second.facts) for fact in facts)
    by_data = any(is_about_data(each) for each in parted)

    def join(slot: Slot, a: Word, b: Word) -> Word:
        if slots.is_dead(machine, first, slot):
            return any_data(machine, slot, a, b)
        if slot.bits > 1 and slots.are_followed(machine, a, b, by_data):
            numbers.append(slot)
        elif slot.bits > 1 and slots.is_number(a) and slots.is_number(b):
            pairs = ((first.facts, resolve(a)), (second.facts, resolve(b)))
            x, y = (machine.solver.span(*each, 0, LARGEST_INDEX) for each in pairs)
            if x and y and not machine.has_branched_on_secret:
                return within(min(x[0], y[0]), max(x[1], y[1]))
        if not machine.keeps_history:
            return any_data(machine, slot, a, b)
        chosen = selected(machine, conditions[0], slot, a, b)
        if isinstance(chosen, Data) and not chosen.taint:
            # The proof of conduct knows no more, and the choice would only slow the solver.
            chosen.known = within(0, any_data(machine, slot, a, b).high).known
        return chosen

    state = combined(machine, first, second, join)
    is_whole = len(ours) == len(theirs) == 1 and _are_opposite(ours[0], theirs[0])
    state.path = first.path[: len(first.path) - len(ours)]
    if not is_whole and machine.keeps_history:
        state.path += (machine.apply(EITHER, tuple(conditions)),)
    numbers = [] if machine.has_branched_on_secret else numbers
    numeric = state.copy() if machine.keeps_history and numbers else state
    state.facts = joined_facts(
        first, second, relate(machine, numbers, first, second, numeric), others
    )
    for slot in numbers if machine.keeps_history else ():
        if isinstance(word := slot.read(machine, state), Data):
            word.known = machine.known(slot.read(machine, numeric))
    return state


def joined_facts(
    first: State, second: State, ties: Sequence[Tie], others: Sequence[State]
) -> Facts:
    own, other = own_parts(first.facts, second.facts)
    common = first.facts[: len(first.facts) - len(own)]
    own, other = (*own, *ties), (*other, *(Tie(each.unknown, 0) for each in ties))
    is_whole = not any(each.facts[: len(common)] == common for each in others)
    defines = tied_in(own + other)
    return (*common, Either(own, other, defines, is_whole)) if defines or not is_whole else common


def _all_of(machine: Machine, conditions: tuple[Word, ...]) -> Word:
    return reduce(lambda a, b: machine.apply(BOTH, (a, b)), conditions) if conditions else 1


def own_parts(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, Any]:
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


def relate(
    machine: Machine, numbers: list[Slot], first: State, second: State, state: State
) -> list[Tie]:
    """Puts in the state the second's numbers, moved by new unknowns; ties those for the first."""
    groups = slots.grouped(numbers, slots.pairs_among(machine, numbers, [first, second]))
    starts, differences, wraps = [], [], []
    for group in groups:
        a, b = (slots.number_in(machine, each, group) for each in (first, second))
        wraps.append(is_address(a) or is_address(b))
        if wraps[-1]:
            a, b = (slots.unwrapped(each, slots.bits_in(group)) for each in (a, b))
        starts.append(b)
        differences.append(a - b)
    basis = slots.basis_of(slots.directions(differences))
    targets = slots.coordinates(basis, differences)
    moves = [unknown(min(bounds(each)[0], 0), max(bounds(each)[1], 0)) for each in targets]
    for group, value, wrap in zip(groups, slots.moved(starts, basis, moves), wraps, strict=True):
        slots.put_number(state, group, value & ((1 << slots.bits_in(group)) - 1) if wrap else value)
    return [Tie(a, b) for a, b in zip(moves, targets, strict=True) if isinstance(a, Affine)]
