"""Welch's t-test of fixed against random secrets, for three fixed values at once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from math import expm1, log1p
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from codegen.host import available_cores

from .inputs import Bytes, Input, encoded, random_bytes, repeated
from .replay import BLOCK, GROUPS, Replay

ALPHA = 1e-5
FIXED = ("zeros", "ones", "given")
"""The groups of a block after the first, which is random. `given` is an input's own value."""
_WORK_A_BATCH, _BYTES_A_BATCH = 4_000_000_000, 1 << 25


@dataclass(frozen=True)
class Result:
    traces: int
    """In each test: half fixed, and half random."""
    t: NDArray[np.float64]
    """By fixed value and sample."""

    @property
    def threshold(self) -> float:
        """Sidak's, so that clean code fails with probability ALPHA however long its trace."""
        each = -expm1(log1p(-ALPHA) / max(self.t.size, 1))
        return -NormalDist().inv_cdf(each / 2)

    @property
    def peaks(self) -> NDArray[np.float64]:
        peaks: NDArray[np.float64] = np.abs(self.t).max(axis=0)
        return peaks

    @property
    def largest(self) -> float:
        return float(self.peaks.max(initial=0))

    @property
    def leaking(self) -> list[int]:
        return [int(sample) for sample in np.flatnonzero(self.peaks > self.threshold)]


def groups_of(runs: int) -> NDArray[np.int64]:
    return np.arange(runs, dtype=np.int64) % BLOCK // (BLOCK // GROUPS)


def batch(inputs: Sequence[Input], runs: int, seed: Sequence[int], masked: bool = True) -> Bytes:
    rng, group, values = np.random.default_rng(seed), groups_of(runs), {}
    for each in inputs:
        if each.varies:
            fixed = repeated(each.value, BLOCK) * (groups_of(BLOCK) == 3).astype(np.uint8)
            fixed[:, groups_of(BLOCK) == 2] = 0xFF
            drawn = random_bytes(rng, len(each.value), runs) * (group == 0).astype(np.uint8)
            values[each.name] = drawn | np.tile(fixed, runs // BLOCK)
    return encoded(inputs, values, runs, rng if masked else None)


def t_test(
    replay: Replay,
    inputs: Sequence[Input],
    traces: int,
    seed: int,
    masked: bool = True,
    advance: Callable[[float], None] = lambda share: None,
) -> Result:
    """The tests share their random half. `advance` is told each share of the work that is done."""
    blocks = -(-traces * GROUPS // 2 // BLOCK)
    rows = sum(each.rows for each in inputs) or 1
    step = max(1, min(_WORK_A_BATCH // (len(replay.program) or 1), _BYTES_A_BATCH // rows) // BLOCK)
    step = min(step, -(-blocks // 8))

    def work(start: int) -> NDArray[np.uint64]:
        runs = min(step, blocks - start) * BLOCK
        sums = replay.moments(batch(inputs, runs, (seed, start), masked))
        advance(runs / BLOCK / blocks)
        return sums

    sums = np.zeros((replay.samples, GROUPS, 2), np.uint64)
    workers = available_cores()
    starts = range(0, blocks, step)
    with ThreadPoolExecutor(workers) as pool:
        # A few batches at a time, so that memory stays flat and an interrupt is soon obeyed.
        for at in range(0, len(starts), 2 * workers):
            sums += sum(pool.map(work, starts[at : at + 2 * workers]))
    count = blocks * BLOCK // GROUPS
    return Result(2 * count, welch(sums.astype(np.float64), count))


def welch(sums: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    """Two constant samples give 0 if they are equal, and else infinity."""
    mean = sums[..., 0].T / count
    variance = np.maximum(sums[..., 1].T - count * mean**2, 0) / (count - 1)
    difference, spread = mean[1:] - mean[0], np.sqrt((variance[1:] + variance[0]) / count)
    with np.errstate(divide="ignore", invalid="ignore"):
        t: NDArray[np.float64] = np.where(difference == 0, 0.0, difference / spread)
    return t
