"""The search with each branch walked bit by bit, in compiled code. It can count trails."""

from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from .kernel import walk
from .plan import Plan, make_plan, window_length
from .round import Trail
from .search import Search, Slice
from .state import Branch


@dataclass
class WalkingSearch(Search):
    slice_nodes: int = 4_000_000
    _plans: dict[tuple[int, int], Plan] = field(default_factory=dict)

    def _window_length(self) -> int:
        return window_length(self.round, self.kind)

    @contextmanager
    def _workers(self) -> Iterator[Executor]:
        with ThreadPoolExecutor(self.threads) as pool:
            yield pool

    def _submit(self, pool: Executor, branch: Branch, weight: int) -> Future[Slice]:
        limits = np.array(self._limits(branch), np.int64)
        return pool.submit(self._walk, self._plan(branch.start), limits, branch, weight)

    def _trail(self, first: Branch) -> Trail:
        return self._plan(first.start).trail(first.path)

    def _plan(self, start: int) -> Plan:
        rounds = self._rounds
        if (rounds, start) not in self._plans:
            self._plans = {key: plan for key, plan in self._plans.items() if key[0] == rounds}
            self._plans[rounds, start] = make_plan(
                self.round, self.kind, rounds, start, self._window
            )
        return self._plans[rounds, start]

    def _walk(self, plan: Plan, limits: NDArray[np.int64], branch: Branch, weight: int) -> Slice:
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
        return Slice(
            (found << plan.idle_bits) - (found > 0 and not first.any()),
            branch._replace(path=_text(first), fixed=0) if found else None,
            branch._replace(path=_text(path[:length])) if length else None,
            nodes,
        )


def _text(path: NDArray[np.uint8]) -> str:
    return (path + ord("0")).astype(np.uint8).tobytes().decode()
