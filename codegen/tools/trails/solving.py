"""The search for linear trails, with each branch given whole to the SAT solver CaDiCaL.

An addition leaves two masks free, and a solver learns what a walk would find out again and again.
It cannot count trails.
"""

import multiprocessing
import os
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from ctypes import c_int

from pysat.solvers import Cadical195

from .clauses import Clauses
from .round import Round, Trail
from .search import Search, Slice
from .space import trail_space
from .state import Branch

_WHOLE = "whole"
"""The path of a branch here. A checkpoint with any other was left by the walk."""
_CONFLICTS_A_SLICE = 20_000
_FOR_REFUTING = {"stabilize": 0, "walk": 0, "chrono": 0, "vivify": 0}
"""Nearly every branch has no trail."""
_wanted: list[c_int] = []
"""In a worker: the shared number of the attempt in hand. A job of another attempt gives up."""


class SolvingSearch(Search):
    _ROOT = _WHOLE
    _PATIENCE = 0.2

    def _window_length(self) -> int:
        """Shorter windows repeat more work between branches."""
        return 3

    @contextmanager
    def _workers(self) -> Iterator[Executor]:
        """Processes, since the solver holds the interpreter's lock."""
        attempt = self.state.attempt
        if attempt and not (attempt.branches and attempt.branches[0].path == _WHOLE):
            self.state.attempt = self._attempt(attempt.weight)
        self._wanted = multiprocessing.RawValue(c_int)
        with ProcessPoolExecutor(self.threads, None, _start, (self._wanted,)) as pool:
            try:
                yield pool
            finally:
                self._wanted.value = 0

    def _submit(self, pool: Executor, branch: Branch, weight: int) -> Future[Slice]:
        self._wanted.value = _number(self._rounds, weight)
        floors = self._floors(branch)
        best = self._part_weights()
        return pool.submit(_solve, self.round, self._window, floors, best, branch, weight)

    def _trail(self, first: Branch) -> Trail:
        return trail_space(self.round, self.kind, self._rounds).trail(int(first.path[::-1], 2))


def _number(rounds: int, weight: int) -> int:
    return (rounds << 16) + weight


def _start(wanted: c_int) -> None:
    """Ctrl-C is for the parent, which ends its workers between slices."""
    os.setpgrp()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _wanted.append(wanted)


def _solve(
    round_: Round,
    window: int,
    floors: Sequence[int],
    best: Sequence[int],
    branch: Branch,
    weight: int,
) -> Slice:
    rounds = len(floors) + window - 1
    if _wanted[0].value != _number(rounds, weight):
        return Slice(0, None, branch, 0)
    formula = Clauses(trail_space(round_, "linear", rounds), weight, best)
    for start, floor in enumerate(floors):
        formula.at_least(start, start + window, floor)
    formula.at_most(branch.start, branch.start + window, branch.lightest)
    formula.at_most(0, rounds, weight)
    with Cadical195() as solver:
        solver.configure(_FOR_REFUTING)
        solver.append_formula(formula.clauses)
        found = None
        while found is None and _wanted[0].value == _number(rounds, weight):
            solver.conf_budget(_CONFLICTS_A_SLICE)
            found = solver.solve_limited()
        decisions = solver.accum_stats()["decisions"]
        if not found:
            return Slice(0, None, branch if found is None else None, decisions)
        true = set(solver.get_model())
    path = "".join(str(int(index + 2 in true)) for index in range(formula.generators))
    return Slice(1, branch._replace(path=path), None, decisions)
