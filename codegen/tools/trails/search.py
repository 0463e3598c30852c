"""Matsui's branch and bound, on all cores. A subclass says how a branch is searched.

For each number of rounds, weights are tried upwards until a trail has one. Every trail has just
one first lightest window of so many rounds, which must be light; the search starts there and
grows both ways, so that it meets each trail once and never has to list heavy rounds blindly.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush
from typing import ClassVar

from codegen.errors import CheckFailed
from codegen.host import available_cores

from .bounds import prefix_bounds
from .check import round_weights
from .round import Kind, Round, Trail
from .space import stays_active
from .state import Attempt, Best, Branch, State


@dataclass(frozen=True)
class Slice:
    """What one job did with a branch."""

    count: int
    first: Branch | None
    rest: Branch | None
    nodes: int


@dataclass
class Search(ABC):
    """The results depend on the round, the kind and `count` alone: not on threads or pauses."""

    round: Round
    kind: Kind
    count: bool = False
    state: State = field(default_factory=State)
    threads: int = field(default_factory=available_cores)

    _ROOT = ""
    """The path of a branch that has not been started."""
    _PATIENCE: ClassVar[float | None] = None
    """How long to wait for a slice before `go_on` is asked again."""

    @abstractmethod
    def _window_length(self) -> int: ...

    @abstractmethod
    def _workers(self) -> AbstractContextManager[Executor]: ...

    @abstractmethod
    def _submit(self, pool: Executor, branch: Branch, weight: int) -> Future[Slice]: ...

    @abstractmethod
    def _trail(self, first: Branch) -> Trail: ...

    def __post_init__(self) -> None:
        self.stays_active = stays_active(self.round, self.kind)
        self._longest_window = self._window_length()

    def run(self, rounds: int, go_on: Callable[[State], bool] = lambda state: True) -> bool:
        """Search up to `rounds`, and tell whether it got there.

        `go_on` is asked several times a second. The state that it sees is fit to resume from.
        """
        state = self.state
        with self._workers() as pool:
            while len(state.best) < rounds:
                if state.attempt is None:
                    known = prefix_bounds(self._part_weights(), [0] * self._rounds)
                    state.attempt = self._attempt(max([known[-1], *state.weights]))
                if not self._exhaust(state.attempt, pool, go_on):
                    return False
                if state.attempt.first is None:
                    state.attempt = self._attempt(state.attempt.weight + 1)
                else:
                    state.best.append(self._checked(state.attempt, state.attempt.first))
                    state.attempt = None
        return True

    @property
    def _rounds(self) -> int:
        return len(self.state.best) + 1

    @property
    def _window(self) -> int:
        return min(self._longest_window, self._rounds)

    def _part_weights(self) -> list[int]:
        return self.state.weights if self.stays_active else []

    def _floors(self, branch: Branch) -> list[int]:
        """The least weight of each window, in the trails of a branch."""
        after = self._rounds - self._window + 1 - branch.start
        return [branch.lightest + 1] * branch.start + [branch.lightest] * after

    def _limits(self, branch: Branch) -> list[tuple[int, int, int]]:
        """At each boundary, the least weight of the window before it, all before, and all after."""
        floors = self._floors(branch)
        prefixes = prefix_bounds(self._part_weights(), floors, self._window)
        suffixes = prefix_bounds(self._part_weights(), floors[::-1], self._window)[::-1]
        return list(zip([0] * self._window + floors, prefixes, suffixes, strict=True))

    def _attempt(self, weight: int) -> Attempt:
        roots = (
            Branch(lightest, start, self._ROOT, 0)
            for lightest in range(weight // (self._rounds // self._window) + 1)
            for start in range(self._rounds - self._window + 1)
        )
        return Attempt(weight, [root for root in roots if self._limits(root)[-1][1] <= weight])

    def _exhaust(self, attempt: Attempt, pool: Executor, go_on: Callable[[State], bool]) -> bool:
        waiting = list(attempt.branches)
        heapify(waiting)
        running: dict[Future[Slice], Branch] = {}
        while waiting or running:
            if not go_on(self.state):
                return False
            # One spare for each thread keeps it busy while this one sorts out results.
            while waiting and len(running) < 2 * self.threads:
                branch = heappop(waiting)
                running[self._submit(pool, branch, attempt.weight)] = branch
            for future in wait(running, self._PATIENCE, FIRST_COMPLETED).done:
                del running[future]
                done = future.result()
                self.state.nodes += done.nodes
                attempt.count += done.count
                if done.first and (attempt.first is None or done.first < attempt.first):
                    attempt.first = done.first
                if done.rest:
                    starved = len(waiting) + len(running) < self.threads
                    for branch in _split(done.rest) if starved else [done.rest]:
                        heappush(waiting, branch)
            if attempt.first and not self.count:
                # Earlier branches still run, so that the trail shown is always the same one.
                waiting = sorted(branch for branch in waiting if branch < attempt.first)
                running = {job: branch for job, branch in running.items() if branch < attempt.first}
            attempt.branches = [*waiting, *running.values()]
        return True

    def _checked(self, attempt: Attempt, first: Branch) -> Best:
        trail = self._trail(first)
        weight = sum(round_weights(self.round, self.kind, trail))
        if weight != attempt.weight:
            raise CheckFailed(f"a trail found at weight {attempt.weight} weighs {weight}")
        return Best(weight, attempt.count if self.count else None, trail)


def _split(branch: Branch) -> list[Branch]:
    """The same trails, as the subtree at the path and each one still to come beside it."""
    path = branch.path
    beside = [
        branch._replace(path=path[:step] + "1", fixed=step + 1)
        for step in range(branch.fixed, len(path))
        if path[step] == "0"
    ]
    return [branch._replace(fixed=len(path)), *beside]
