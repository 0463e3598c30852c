"""The sample inputs that steer the search."""

from functools import reduce
from operator import and_
from random import Random

from codegen.check.prove.words.checker.graph import LANES

HALF = LANES // 3
"""Two halves are random. In each of the other lanes, few variables differ from all the rest."""
_LONELY = HALF // 2
_SKEWED = 32
"""So many lanes are mostly zeros, and as many mostly ones, which makes carries run far."""
_RARE = 6
_SHORT, _PER_SIZE = 14, 7
"""Counts of each size up to so many bits get so many lanes."""


class Lanes:
    def __init__(self, is_masked: bool) -> None:
        """In masked code the two halves of the lanes differ in their masks alone."""
        self.is_masked, self._random = is_masked, Random(0)
        self._sparse, self._count = Random(0), 0
        self._uniform = (1 << HALF) - (1 << 2 * _SKEWED)
        self._uniform |= self._uniform << HALF

    def skewed(self, random: Random, width: int = HALF) -> int:
        sparse = (1 << 2 * _SKEWED) - 1
        for _ in range(4):
            sparse &= random.getrandbits(2 * _SKEWED)
        sparse &= ~(1 | 1 << _SKEWED)
        return (sparse ^ ((1 << _SKEWED) - 1) << _SKEWED) | (
            random.getrandbits(width - 2 * _SKEWED) << 2 * _SKEWED
        )

    def fresh(self, is_mask: bool) -> int:
        low = self.skewed(self._random)
        repeats = self.is_masked and not is_mask
        high = low if repeats else self._random.getrandbits(HALF)
        # These tell apart the carries of a counter, and the steps of a test for 0.
        self._count += 1
        alone = 1 << (self._count % _LONELY)
        lonely = alone | ((alone ^ ((1 << _LONELY) - 1)) << _LONELY)
        return low | (high << HALF) | (lonely << 2 * HALF)

    def in_count(self, place: int) -> int:
        """A uniform count would pass every bound. So in half the lanes it has only a few bits."""
        first = 2 * _SKEWED + _PER_SIZE * max(_SHORT - 1 - place, -1)
        short = ((1 << _PER_SIZE * _SHORT) - 1) << 2 * _SKEWED
        short &= -1 << first + _PER_SIZE
        return self.fresh(False) & ~(short | short << HALF)

    def seldom(self) -> int:
        """For a variable that is no mask, and 1 in a sixteenth of the lanes."""
        sample = reduce(and_, [self._sparse.getrandbits(LANES) for _ in range(4)])
        low = sample & ((1 << HALF) - 1)
        return (sample >> 2 * HALF << 2 * HALF) | low << HALF | low if self.is_masked else sample

    def is_rare(self, sample: int) -> bool:
        """Whether it is nearly constant on uniform inputs, so that equal samples mean little."""
        ones = (sample & self._uniform).bit_count()
        return min(ones, self._uniform.bit_count() - ones) < _RARE
