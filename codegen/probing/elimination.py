"""Sets aside the bits of a probe that are uniform, whatever its other bits and the secrets are.

A sum of masks is tied if some bit multiplies it, by a secret or by another mask. A bit whose plain
terms are no sum of tied ones is uniform. Adding one bit to another loses nothing, so Gaussian
elimination finds all such bits.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from .algebra import Algebra, Terms, added


class Basis:
    """Independent sums of variables. No sum of those with a secret in them is public."""

    def __init__(self, secrets: int) -> None:
        self._secrets = secrets
        self.vectors: list[int] = []
        self._by_pivot: dict[int, int] = {}

    def coordinates(self, coefficient: int) -> int:
        found, rest = coefficient & 1, coefficient & ~1
        while rest:
            pivot = (rest & self._secrets or rest).bit_length()
            if pivot not in self._by_pivot:
                self._by_pivot[pivot] = len(self.vectors)
                self.vectors.append(rest)
            found ^= 2 << self._by_pivot[pivot]
            rest ^= self.vectors[self._by_pivot[pivot]]
        return found


def without_uniform(algebra: Algebra, rows: Sequence[Terms], thorough: bool = True) -> list[Terms]:
    rest = _by_single_masks(algebra, rows)
    return _by_sums(algebra, rows) if thorough and len(rest) == len(rows) else rest


def _by_single_masks(algebra: Algebra, rows: Sequence[Terms]) -> list[Terms]:
    """The quick way, which takes each mask of a tied sum to be tied."""
    tied = {0}
    for row in rows:
        for atom, coefficient in row.items():
            if atom < 0:
                tied.add(atom)
                tied.update(algebra.support[atom])
            elif coefficient != 1:
                tied.add(atom)
    pivots: dict[int, Terms] = {}
    rest = []
    for row in rows:
        while (free := max(row.keys() - tied, default=0)) in pivots:
            row = added(row, pivots[free])
        if free:
            pivots[free] = row
        else:
            rest.append(row)
    return rest


def _by_sums(algebra: Algebra, rows: Sequence[Terms]) -> list[Terms]:
    """A sum of masks is a set of bits here. A tied one is a pivot that changes no row."""
    places: dict[int, int] = defaultdict(lambda: 1 << len(places))
    split = [list(_sums(algebra, row, places)) for row in rows]
    pivots: dict[int, tuple[int, Terms]] = {}
    rest = []
    tied = [(total, None) for sums in split for total in sums[1:]]
    for total, own in (*tied, *((sums[0], row) for sums, row in zip(split, rows, strict=True))):
        row = own or {}
        while (top := total.bit_length()) in pivots:
            total, row = total ^ pivots[top][0], added(row, pivots[top][1])
        if total:
            pivots[top] = total, row
        elif own is not None:
            rest.append(row)
    return rest


def _sums(algebra: Algebra, terms: Terms, places: dict[int, int]) -> Iterator[int]:
    """The sum of the plain masks, and then each sum that is multiplied."""
    basis, sums = Basis(algebra.secrets), defaultdict[int, int](int, {0: 0})
    for atom, coefficient in terms.items():
        coordinates = basis.coordinates(coefficient) if atom > 0 else 0
        for index in range(coordinates.bit_length()):
            sums[index] |= places[atom] * ((coordinates >> index) & 1)
    yield from sums.values()
    for atom in terms:
        for factor in algebra.factors[atom] if atom < 0 else ():
            yield from _sums(algebra, factor, places)
