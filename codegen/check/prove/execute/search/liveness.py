"""Guesses which registers are dead, so that they can be forgotten. To forget is always sound."""

from __future__ import annotations

from functools import cache

from codegen.check.prove.execute.code import Code, Step
from codegen.check.prove.execute.lift import Location

_MOST_STEPS = 3000


class Liveness:
    def __init__(self, code: Code, results: frozenset[Location]) -> None:
        self.code, self.results, architecture = code, results, code.architecture
        kept = {*architecture.STACK_POINTER, *architecture.FIXED, "I"}
        multiplier = architecture.multiplier(code.listing.core.features)
        kept.update(multiplier.registers if multiplier else ())
        self._asked = frozenset(architecture.LOCATIONS) - kept
        self.dead = cache(self._dead)

    def _dead(self, start: int, calls: tuple[int, ...]) -> frozenset[Location]:
        live, seen = set[Location](), dict[tuple[int, tuple[int, ...]], frozenset[Location]]()
        pending, budget = [(start, calls, self._asked)], _MOST_STEPS
        while pending:
            address, stack, undecided = pending.pop()
            earlier = seen.get((address, stack), frozenset())
            if not (undecided := undecided - live - earlier):
                continue
            seen[address, stack], budget = earlier | undecided, budget - 1
            try:
                step = self.code.lifted(address)
                ways = self._after(step, stack)
            except ValueError:
                ways = None
            if ways is None or budget < 0:
                live |= undecided
                continue
            live |= undecided & {*step.effects.reads, *(step.guard.inputs if step.guard else ())}
            undecided -= set() if step.guard else step.effects.writes.keys()
            live |= undecided & self.results if not ways else set()
            pending += [(*way, undecided) for way in ways]
        return self._asked - live

    def _after(
        self, step: Step, stack: tuple[int, ...]
    ) -> list[tuple[int, tuple[int, ...]]] | None:
        condition, target = step.effects.condition, step.effects.target
        may_go_on = step.guard or not condition or condition.inputs
        ways = [(step.following, stack)] if may_go_on else []
        if not condition:
            return ways
        if target is None:
            return [*ways, (self.code.lifted(step.following).following, stack)]
        if not target.inputs:
            is_call = (
                step.instruction.record.control == "call" and target.constant != step.following
            )
            return [*ways, (target.constant, (*stack, step.following) if is_call else stack)]
        if step.instruction.record.control in ("call", "branch"):
            return None
        return [*ways, (stack[-1], stack[:-1])] if stack else ways
