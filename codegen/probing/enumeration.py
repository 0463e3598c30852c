"""Tries every mask and every secret on a few bits."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

from .algebra import Algebra, Terms
from .elimination import Basis

_MOST_ROWS, _MOST_MASKS, _MOST_VARIABLES = 5, 10, 6

_Shape = tuple[tuple["int | tuple[_Shape, _Shape]", int], ...]
"""Terms whose masks and variables are numbered from 1, with each product written out."""


def groups(algebra: Algebra, rows: Sequence[Terms]) -> Iterator[list[Terms]]:
    """No two groups share a mask, so given the secrets they are independent."""
    pending = [(row, algebra.masks_in(row)) for row in rows if row]
    while pending:
        (first, masks), *pending = pending
        group = [first]
        while near := [pair for pair in pending if not masks.isdisjoint(pair[1])]:
            pending = [pair for pair in pending if masks.isdisjoint(pair[1])]
            group += [row for row, _ in near]
            masks = masks.union(*(own for _, own in near))
        yield group


def differs(algebra: Algebra, rows: Sequence[Terms]) -> bool | None:
    """Whether two choices of secrets give different distributions; None if that is not settled."""
    masks = algebra.masks_in(atom for row in rows for atom in row)
    if len(rows) > _MOST_ROWS or len(masks) > _MOST_MASKS:
        return None
    numbers = {mask: at for at, mask in enumerate([0, *sorted(masks)])}
    basis = Basis(algebra.secrets)

    def shape(terms: Terms) -> _Shape:
        return tuple(
            (numbers[atom] if atom >= 0 else _pair(atom), basis.coordinates(coefficient))
            for atom, coefficient in sorted(terms.items())
        )

    def _pair(product: int) -> tuple[_Shape, _Shape]:
        first, second = algebra.factors[product]
        return shape(first), shape(second)

    shapes = tuple(map(shape, rows))
    if len(basis.vectors) > _MOST_VARIABLES:
        return None
    public = sum(2 << at for at, vector in enumerate(basis.vectors) if not vector & algebra.secrets)
    if not _differs(shapes, len(masks), len(basis.vectors), public):
        return False
    # A product of secrets was given more freedom than it has, so the difference may not be real.
    return None if any(vector & algebra.derived for vector in basis.vectors) else True


@cache
def _tables(masks: int) -> list[int]:
    """The truth table of 1, and then of each mask."""
    cases = range(1 << masks)
    return [
        (1 << len(cases)) - 1,
        *(sum(1 << case for case in cases if (case >> mask) & 1) for mask in range(masks)),
    ]


@lru_cache(maxsize=4096)
def _differs(rows: tuple[_Shape, ...], masks: int, variables: int, public: int) -> bool:
    """The weights of all the sums of rows settle their joint distribution."""
    tables = _tables(masks)

    def table(terms: _Shape, case: int) -> int:
        total = 0
        for atom, coefficient in terms:
            if (coefficient & case).bit_count() % 2:
                if isinstance(atom, int):
                    total ^= tables[atom]
                else:
                    total ^= table(atom[0], case) & table(atom[1], case)
        return total

    seen: dict[int, list[int]] = {}
    for case in range(1, 2 << variables, 2):
        sums = [0]
        for row in rows:
            own = table(row, case)
            sums += [other ^ own for other in sums]
        weights = [total.bit_count() for total in sums]
        if seen.setdefault(case & public, weights) != weights:
            return True
    return False
