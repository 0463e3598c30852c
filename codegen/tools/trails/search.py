"""Matsui's branch and bound, on all cores.

For each number of rounds, weights are tried upwards until a trail has one. Every trail has just
one first lightest window of so many rounds, which must be light; the search starts there and
grows both ways, so that it meets each trail once and never has to list heavy rounds blindly.
"""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush

import numpy as np
from numpy.typing import NDArray

from codegen.errors import CheckFailed
from codegen.host import available_cores

from .bounds import prefix_bounds
from .check import round_weights
from .kernel import walk
from .plan import Plan, make_plan, window_length
from .round import Kind, Round
from .space import stays_active
from .state import Attempt, Best, Branch, State


@dataclass(frozen=True)
class _Slice:
    """What one call of the compiled loop did with a branch."""

    count: int
    first: Branch | None
    rest: Branch | None
    nodes: int


@dataclass
class Search:
    """The results depend on the round, the kind and `count` alone: not on threads or pauses."""

    round: Round
    kind: Kind
    count: bool = False
    state: State = field(default_factory=State)
    threads: int = field(default_factory=available_cores)
    slice_nodes: int = 4_000_000

    def __post_init__(self) -> None:
        self.stays_active = stays_active(self.round, self.kind)
        self._longest_window = window_length(self.round, self.kind)
        self._plans: dict[int, Plan] = {}

    def run(self, rounds: int, go_on: Callable[[State], bool] = lambda state: True) -> bool:
        """Search up to `rounds`, and tell whether it got there.

        `go_on` is asked several times a second. The state that it sees is fit to resume from.
        """
        state = self.state
        with ThreadPoolExecutor(self.threads) as pool:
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
                    self._plans.clear()
        return True

    @property
    def _rounds(self) -> int:
        return len(self.state.best) + 1

    @property
    def _window(self) -> int:
        return min(self._longest_window, self._rounds)

    def _part_weights(self) -> list[int]:
        return self.state.weights if self.stays_active else []

    def _plan(self, start: int) -> Plan:
        if start not in self._plans:
            self._plans[start] = make_plan(self.round, self.kind, self._rounds, start, self._window)
        return self._plans[start]

    def _limits(self, branch: Branch) -> NDArray[np.int64]:
        after = self._rounds - self._window + 1 - branch.start
        floors = [branch.lightest + 1] * branch.start + [branch.lightest] * after
        prefixes = prefix_bounds(self._part_weights(), floors, self._window)
        suffixes = prefix_bounds(self._part_weights(), floors[::-1], self._window)[::-1]
        by_end = [0] * self._window + floors
        return np.array(list(zip(by_end, prefixes, suffixes, strict=True)), np.int64)

    def _attempt(self, weight: int) -> Attempt:
        roots = (
            Branch(lightest, start, "", 0)
            for lightest in range(weight // (self._rounds // self._window) + 1)
            for start in range(self._rounds - self._window + 1)
        )
        return Attempt(weight, [root for root in roots if self._limits(root)[-1, 1] <= weight])

    def _exhaust(
        self, attempt: Attempt, pool: ThreadPoolExecutor, go_on: Callable[[State], bool]
    ) -> bool:
        waiting = list(attempt.branches)
        heapify(waiting)
        running: dict[Future[_Slice], Branch] = {}
        while waiting or running:
            if not go_on(self.state):
                return False
            # One spare for each thread keeps it busy while this one sorts out results.
            while waiting and len(running) < 2 * self.threads:
                branch = heappop(waiting)
                plan = self._plan(branch.start)
                limits = self._limits(branch)
                running[pool.submit(self._walk, plan, limits, branch, attempt.weight)] = branch
            for future in wait(running, return_when=FIRST_COMPLETED).done:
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
            attempt.branches = [*waiting, *running.values()]
        return True

    def _walk(self, plan: Plan, limits: NDArray[np.int64], branch: Branch, weight: int) -> _Slice:
        path, first = np.zeros(plan.steps, np.uint8), np.zeros(plan.steps, np.uint8)
        path[: len(branch.path)] = np.frombuffer(branch.path.encode(), np.uint8) - ord("0")
        if not branch.path and not plan.idle_bits:
            # The path of all zeros comes first, and is a trail only with some idle bit set.
            path[-1] = 1
            branch = branch._replace(path=_text(path))
        found, nodes, length = walk(
            self.kind == "linear", plan.offsets, plan.flip_words, plan.flip_bits, plan.watches,
            plan.known, plan.additions, limits, branch.start, self._window, weight, path,
            len(branch.path), branch.fixed, self.slice_nodes, not self.count, first,
        )  # fmt: skip
        return _Slice(
            (found << plan.idle_bits) - (found > 0 and not first.any()),
            branch._replace(path=_text(first), fixed=0) if found else None,
            branch._replace(path=_text(path[:length])) if length else None,
            nodes,
        )

    def _checked(self, attempt: Attempt, first: Branch) -> Best:
        trail = self._plan(first.start).trail(first.path)
        weight = sum(round_weights(self.round, self.kind, trail))
        if weight != attempt.weight:
            raise CheckFailed(f"a trail found at weight {attempt.weight} weighs {weight}")
        return Best(weight, attempt.count if self.count else None, trail)


def _text(path: NDArray[np.uint8]) -> str:
    return (path + ord("0")).astype(np.uint8).tobytes().decode()


def _split(branch: Branch) -> list[Branch]:
    """The same trails, as the subtree at the path and each one still to come beside it."""
    path = branch.path
    beside = [
        branch._replace(path=path[:step] + "1", fixed=step + 1)
        for step in range(branch.fixed, len(path))
        if path[step] == "0"
    ]
    return [branch._replace(fixed=len(path)), *beside]
