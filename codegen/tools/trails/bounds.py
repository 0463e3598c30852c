"""Lower bounds on the weight of a trail, from the best weights of its parts."""

from collections.abc import Sequence


def prefix_bounds(best: Sequence[int], floors: Sequence[int], window: int = 1) -> list[int]:
    """Entry n bounds the first n rounds, if the `window` rounds from i weigh at least `floors[i]`.

    `best[k - 1]` bounds any k rounds in a row; the bound is that of the best cut into such runs.
    """
    bounds = [0]
    for floor in [0] * (window - 1) + list(floors):
        runs = (weight + before for weight, before in zip(best, reversed(bounds), strict=False))
        bounds.append(max([bounds[-1], bounds[max(len(bounds) - window, 0)] + floor, *runs]))
    return bounds


def cipher_bound(best: Sequence[int], rounds: int, stays_active: bool) -> int:
    """The least weight of any trail over `rounds` rounds.

    A trail that may die out is only known to pay for the rounds at one end.
    """
    if not stays_active:
        return max(best[:rounds], default=0)
    return prefix_bounds(best, [0] * rounds)[-1]
