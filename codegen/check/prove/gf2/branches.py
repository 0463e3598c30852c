"""Secret branches in a proof over GF(2): where paths meet, a word is whichever the true path left.

Paths are told apart only by the bits in which they differ, which keeps the degree down.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from codegen.check.prove.execute.joins import BOTH, EITHER, SELECT
from codegen.check.prove.execute.lift import Function
from codegen.check.prove.execute.paths import Explorer
from codegen.check.prove.execute.state import State
from codegen.check.prove.execute.values import Data, Word
from codegen.check.prove.verdict import RESULT, unproved

from .bits import Bits, Space

Path = dict[int, bool]
"""The value that a path gives to each bit that it has branched on."""
Cases = list[tuple[Path, Bits]]
_AMONG = Function(lambda first, second: first, 1)
"""Which of two paths was taken, given that one of them was."""


class Lanes(Explorer):
    """Keeps the arms of secret branches abreast, so that they meet as early as they can."""

    def position(self, state: State) -> tuple[int, ...]:
        *calls, pc = super().position(state)
        if state.arm is None:
            return (*calls, pc)
        branches = sum(step.instruction.record.control == "branch" for step, _ in state.arm.steps)
        return (*calls, state.arm.site, branches, pc)

    def _met(self, first: State, second: State) -> State:
        if not (first.arm and second.arm):
            return super()._met(first, second)
        arm, both = first.arm, (first.arm.condition, second.arm.condition)
        first.arm = replace(arm, condition=self.machine.apply(_AMONG, both))
        state = super()._met(first, second)
        state.arm = replace(arm, condition=self.machine.apply(EITHER, both))
        return state


class Choice(Bits):
    """The words of several paths. More may join before a bit is asked for."""

    __slots__ = ("_chosen", "cases", "conditions")

    def __init__(self, space: Space, cases: Cases, conditions: tuple[Word, ...]) -> None:
        self.space, self.cases, self.conditions, self._sign = space, cases, conditions, 0
        self._chosen: Bits | None = None

    @property
    def bits(self) -> list[Any]:
        if self._chosen is None:
            counts = Counter(bit for path, _ in self.cases for bit in path)
            self._chosen = _chosen(self.cases, [bit for bit, _ in counts.most_common()])
            self.cases = []
        return self._chosen.bits


def _chosen(cases: Cases, bits: Sequence[int]) -> Bits:
    """Where no path leads, any word will do."""
    if not bits or all(word is cases[0][1] for _, word in cases):
        return cases[0][1]
    sides = [
        [case for case in cases if case[0].get(bits[0], value) == value] for value in (False, True)
    ]
    clear, *others = (_chosen(side, bits[1:]) for side in sides if side)
    if not others:
        return clear
    space = clear.space
    return clear ^ Bits(space, [space.times(bits[0], bit) for bit in (clear ^ others[0]).bits])


class Branches:
    """Evaluates the steps that `Lanes` makes. A condition is a list of paths."""

    def __init__(self, space: Space) -> None:
        self.space = space

    def handles(self, step: Data) -> bool:
        return step.function in (BOTH, EITHER, _AMONG, *SELECT.values())

    def run(self, step: Data, values: Mapping[Any, Any]) -> Any:
        given = [values.get(each, each) for each in step.arguments]
        if step.function in SELECT.values():
            return self._select(step, given)
        first, second = map(self._paths, given)
        if step.function is _AMONG:
            return first, second
        if step.function is EITHER:
            return _merged([*first, *second])
        return [
            before | last
            for before in first
            for last in second
            if all(before.get(bit, value) == value for bit, value in last.items())
        ]

    def _paths(self, condition: Any) -> list[Path]:
        if isinstance(condition, list):
            return condition
        bit = condition.first(1)[0] if isinstance(condition, Bits) else condition
        if not isinstance(bit, int):
            raise unproved(RESULT, "a branch is not on a polynomial in the input bits")
        return [{bit & ~1: not bit & 1}] if bit > 1 else [{}] * bit

    def _select(self, step: Data, given: Sequence[Any]) -> Bits | None:
        among = step.arguments[0]
        assert isinstance(among, Data)
        cases: Cases = []
        for condition, paths, word in zip(among.arguments, given[0], given[1:], strict=True):
            word = self.space.word(word) if isinstance(word, int) else word
            if not isinstance(word, Bits):
                return None
            if (
                isinstance(word, Choice)
                and word.cases
                and isinstance(condition, Data)
                and condition.function is EITHER
                and condition.arguments == word.conditions
            ):
                cases += word.cases
            else:
                cases += [(path, word) for path in paths]
        return Choice(self.space, cases, among.arguments) if cases else self.space.word(0)


def _merged(paths: list[Path]) -> list[Path]:
    """Two paths that differ in one bit alone are one path that does not depend on it."""
    for a, b in combinations(paths, 2):
        if a.keys() == b.keys() and len(differing := [bit for bit in a if a[bit] != b[bit]]) == 1:
            rest = [path for path in paths if path is not a and path is not b]
            return _merged([*rest, {bit: a[bit] for bit in a if bit != differing[0]}])
    return paths
