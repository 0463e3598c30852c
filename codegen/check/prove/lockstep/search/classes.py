"""Which bits of a loop's data are equal on every trip: those that were so at each visit."""

from __future__ import annotations

from collections.abc import Mapping

from codegen.check.prove.execute.slots import Slot
from codegen.check.prove.lockstep.invariant import Held, JointInvariant, Place
from codegen.check.prove.words.checker.numbers import Digits

CREEPING = 3
"""On so many tries a change has reached another constant bit of a byte."""


def bits_for(invariant: JointInvariant) -> dict[Place, Held]:
    """Bits with the same history, or with opposite ones, get one variable."""
    classes: dict[object, int] = {}
    histories = {place: _histories(invariant, place) for place in invariant.places()}
    counters, found = _counters(histories), dict[Place, Held].fromkeys(histories)
    for place, listed in histories.items():
        bits = []
        for at, history in enumerate(listed):
            flip, byte = history[0] & 1, tuple(listed[at & ~7 : (at & ~7) + 8])
            key = (byte, at % 8) if byte in counters else tuple(e ^ flip for e in history)
            if key not in classes and (len(set(history)) > 1 or byte in counters):
                classes[key] = invariant.variable(place, at)
            bits.append(classes[key] ^ flip if key in classes else history[0])
        if listed:
            limits = (held[1] for visit in invariant.visits if (held := visit.bits[place]))
            found[place] = tuple(bits), max(limits)
    return found


def _histories(invariant: JointInvariant, place: Place) -> list[Digits]:
    """For each bit, its literal at each visit; none if a visit has no bits there."""
    held = [found[0] for visit in invariant.visits if (found := visit.bits[place])]
    is_whole = len(held) == len(invariant.visits)
    return [tuple(map(invariant.graph.latest, e)) for e in zip(*held, strict=True) if is_whole]


def _counters(histories: Mapping[Place, list[Digits]]) -> set[tuple[Digits, ...]]:
    """Bytes on both sides that were constants, and have changed. Each may become any byte.

    A carry would otherwise reach one more bit on each try.
    """
    found: dict[bool, set[tuple[Digits, ...]]] = {True: set(), False: set()}
    for place, listed in histories.items():
        for at in range(0, len(listed) - 7, 8):
            byte = tuple(listed[at : at + 8])
            spans = {e.count(e[0]) for e in byte if e[0] < 2 and len(set(e)) > 1}
            if len(spans) >= (1 if all(e[0] < 2 for e in byte) else CREEPING):
                found[isinstance(place, Slot)].add(byte)
    return found[True] & found[False]
