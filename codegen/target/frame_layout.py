"""Offsets in a frame, for objects that share bytes when they are never alive together."""

from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import NamedTuple, TypeVar

Key = TypeVar("Key")


class Need(NamedTuple):
    """So many bytes, from one position in the code to another, both included."""

    size: int
    alignment: int
    first: int
    last: int


def first_fit(needs: Mapping[Key, Need], floor: int = 0) -> dict[Key, int]:
    """Each in its turn gets the lowest offset that is free, from `floor` up.

    Time is linear in the number of objects if they come in the order in which they start.
    """
    starts = [need.first for need in needs.values()]
    earliest_to_come = list(accumulate(reversed(starts), min))[::-1]
    offsets: dict[Key, int] = {}
    placed: list[tuple[int, Need]] = []
    for (key, need), earliest in zip(needs.items(), earliest_to_come, strict=True):
        placed = sorted(pair for pair in placed if pair[1].last >= earliest)
        offset = floor + -floor % need.alignment
        for start, other in placed:
            if other.first <= need.last and need.first <= other.last:
                if offset + need.size <= start:
                    break
                end = start + other.size
                offset = max(offset, end + -end % need.alignment)
        offsets[key] = offset
        placed.append((offset, need))
    return offsets


def extent(needs: Mapping[Key, Need], offsets: Mapping[Key, int], floor: int = 0) -> int:
    return max((offset + needs[key].size for key, offset in offsets.items()), default=floor)


def tightest_fit(needs: Mapping[Key, Need], floor: int = 0) -> dict[Key, int]:
    """The best of a few orders. Small objects go first if that is free: short offsets are cheap."""
    by_size = sorted(needs, key=lambda key: -needs[key].size)
    orders: Iterable[list[Key]] = (
        by_size[::-1],
        by_size,
        sorted(needs, key=lambda key: needs[key].first - needs[key].last),
        sorted(needs, key=lambda key: needs[key].first),
    )
    layouts = (first_fit({key: needs[key] for key in order}, floor) for order in orders)
    return min(layouts, key=lambda offsets: extent(needs, offsets))
