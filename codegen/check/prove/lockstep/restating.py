"""Says what the source's numbers are, and how far they have moved, in the machine's terms.

The two often compute a number in different ways, as a minimum by a branch or by a mask.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from codegen.check.prove.execute import slots
from codegen.check.prove.execute.affine import (
    Affine,
    Known,
    has_product,
    is_address,
    stride,
    taint_of,
)
from codegen.check.prove.execute.facts import Either, Facts
from codegen.check.prove.execute.machine import Machine
from codegen.check.prove.execute.slots import Slot
from codegen.check.prove.execute.solver import Solver
from codegen.check.prove.execute.state import State
from codegen.check.prove.words.source import Frame

from .values import Window

LONGEST_LIST, MOST_RIVALS = 16, 3


def in_its_terms(machine: Machine, state: State, frames: Sequence[Frame]) -> list[Frame]:
    """With each choice between numbers replaced by the machine's equal number, if it has one."""
    solver, facts = machine.solver, state.facts
    machine_numbers = cache(partial(_numbers_of, machine, state))

    @cache
    def number(value: Affine) -> Known:
        rivals = machine_numbers()
        ours, *theirs = solver.example(facts, 0, [value, *rivals]) or [0]
        alike = [rival for rival, each in zip(rivals, theirs, strict=False) if each == ours]
        for _ in range(MOST_RIVALS):
            if alike:
                gap = value - alike[0]
                found = solver.example(facts, Either((gap - 1,), (-1 - gap,)), [value, *alike])
                if found is None:
                    return alike[0]
                alike = [e for e, at in zip(alike[1:], found[2:], strict=False) if at == found[0]]
        return value

    def restate(value: Any) -> Any:
        if isinstance(value, Affine):
            return number(value) if has_product(value) else value
        if isinstance(value, Window):
            start, length = restate(value.start), restate(value.length)
            is_same = (start, length) == (value.start, value.length)
            return value if is_same else replace(value, start=start, length=length)
        if isinstance(value, list) and len(value) <= LONGEST_LIST:
            items = [restate(each) for each in value]
            return value if all(a is b for a, b in zip(items, value, strict=True)) else items
        return value

    return [
        Frame(each.steps, {name: restate(value) for name, value in each.scope.items()}, each.at)
        for each in frames
    ]


def _numbers_of(machine: Machine, state: State) -> list[Known]:
    bits = machine.architecture.WORD_BITS
    held = [Slot(at, bits) for at, word in state.registers.items() if isinstance(word, Affine)]
    held += [
        Slot(key, bits, True)
        for key, (word, start, size) in state.cells.items()
        if isinstance(word, Affine) and not start and 8 * size == bits
    ]
    held = [each for each in held if not isinstance(each.where, str)]
    groups = slots.grouped(held, slots.pairs_among(machine, held, [state]))
    found = (slots.number_in(machine, state, each) for each in groups)
    return list(dict.fromkeys(each for each in found if not (is_address(each) or taint_of(each))))


def restated(
    solver: Solver, facts: Facts, start: Known, step: Known, others: Sequence[tuple[Known, Known]]
) -> Known:
    """A sum that is shown to equal the step. `others` has each start and step of the machine's.

    One trip may fit several, so a number that started level with it is tried first.
    """
    if isinstance(step, int) and all(isinstance(each, int) for _, each in others):
        return step
    level = [
        each
        for first, each in others
        if not is_address(first) and solver.only_value(facts, start - first) == 0
    ]
    sums = [each for _, each in others if isinstance(each, Affine) and not each.is_address]
    scaled = [
        Affine.of({unknown: k * sign // scale for unknown, k in each.terms.items()})
        for each in sums
        for scale in (1, stride(each))
        for sign in (1, -1)
    ]
    for rival in level:
        if solver.only_value(facts, step - rival) == 0:
            return rival
    if isinstance(step, int) or step.terms.keys() <= {e for each in sums for e in each.terms}:
        return step
    for rival in dict.fromkeys(scaled):
        if (gap := solver.only_value(facts, step - rival)) is not None:
            return rival + gap
    return step
