"""Searches for a short addition chain for a public exponent.

The exponent is cut into windows, each a small odd number or a run of ones. The powers for those
are made first; then one accumulator takes them from the top down.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import groupby

_MOST_RUNS = 4
_SEARCH_NODES = 20_000


@dataclass(frozen=True)
class Link:
    """Makes the power `(base << doublings) + addend`, from earlier ones. The addend may be 0."""

    base: int
    doublings: int
    addend: int

    @property
    def exponent(self) -> int:
        return (self.base << self.doublings) + self.addend


def _ones(length: int) -> int:
    return (1 << length) - 1


@cache
def _run_lengths(wanted: tuple[int, ...], most: int = 3) -> list[tuple[int, ...]]:
    """A few shortest chains from 1, each step adding to the latest, that hold all `wanted`."""
    found: list[tuple[int, ...]] = []
    budget = _SEARCH_NODES

    def extend(chain: tuple[int, ...], steps: int) -> None:
        nonlocal budget
        missing = [length for length in wanted if length > chain[-1]]
        if not missing:
            found.append(chain)
        elif len(missing) <= steps and chain[-1] << steps >= missing[-1]:
            for addend in reversed(chain):
                budget -= 1
                if chain[-1] + addend <= missing[0] and budget > 0 and len(found) < most:
                    extend((*chain, chain[-1] + addend), steps - 1)

    for steps in range(wanted[-1].bit_length() - 1, 2 * wanted[-1].bit_length() + len(wanted)):
        extend((1,), steps)
        if found:
            return found
    chain = [1]
    for length in wanted:
        while chain[-1] < length:
            chain.append(chain[-1] + max(link for link in chain if chain[-1] + link <= length))
    return [tuple(chain)]


def _dictionaries(exponent: int, widest: int) -> Iterator[dict[int, Link]]:
    """Ways to make the windows' powers, by exponent."""
    runs = [len(list(run)) for bit, run in groupby(f"{exponent:b}") if bit == "1"]
    longest = sorted(set(runs), reverse=True)[:_MOST_RUNS]
    subsets = {
        tuple(
            sorted(
                {runs[0], *(length for index, length in enumerate(longest) if choice >> index & 1)}
            )
        )
        for choice in range(1 << len(longest))
    }
    for lengths in [(1,), *(chain for subset in sorted(subsets) for chain in _run_lengths(subset))]:
        for top in range(1, (1 << widest) + 1, 2):
            links = {2: Link(1, 1, 0)}
            links |= {odd: Link(odd - 2, 0, 2) for odd in range(3, top + 1, 2)}
            for last, length in zip(lengths, lengths[1:], strict=False):
                links.setdefault(
                    _ones(length), Link(_ones(last), length - last, _ones(length - last))
                )
            links[3] = Link(1, 0, 2)
            yield links


def _windows(exponent: int, powers: list[int]) -> list[tuple[int, int]]:
    """The fewest (power, lowest bit) windows that make up the exponent, from the top down."""
    text = f"{exponent:b}"
    patterns = [(f"{power:b}", power) for power in sorted(powers, reverse=True) if power & 1]
    best: list[tuple[int, int]] = [(0, 0)] * (len(text) + 1)  # windows left, and the first's power
    for at in reversed(range(len(text))):
        best[at] = (
            (best[at + 1][0], 0)
            if text[at] == "0"
            else min(
                (
                    (best[at + len(pattern)][0] + 1, power)
                    for pattern, power in patterns
                    if text.startswith(pattern, at)
                ),
                key=lambda choice: choice[0],
            )
        )
    found, at = [], 0
    while at < len(text):
        power = best[at][1]
        at += max(power.bit_length(), 1)
        if power:
            found.append((power, len(text) - at))
    return found


def _chain(exponent: int, dictionary: dict[int, Link]) -> list[Link]:
    links = dict(dictionary)
    (reached, at), *rest = _windows(exponent, [1, *dictionary])
    for power, low in [*rest, (0, 0)]:
        if at > low:
            link = Link(reached, at - low, power)
            links.setdefault(link.exponent, link)
            reached, at = link.exponent, low
    needed = {exponent}
    for power in sorted(links, reverse=True):
        if power in needed:
            needed |= {links[power].base, links[power].addend}
    return [links[power] for power in sorted(needed) if power > 1]


def _most_live(links: list[Link]) -> int:
    last_use = {
        power: index for index, link in enumerate(links) for power in (link.base, link.addend)
    }
    return max(
        (
            sum(last_use.get(link.exponent, 0) > index for link in links[: index + 1])
            for index in range(len(links))
        ),
        default=0,
    )


@cache
def addition_chain(
    exponent: int, square_cost: float = 0.8, widest: int = 4, most_live: int = 10
) -> tuple[Link, ...]:
    """The cheapest chain found, with a product as the unit of cost, for an exponent of 1 or more.

    No window but a run of ones is wider than `widest` bits, which bounds the powers in memory.
    """

    def cost(links: list[Link]) -> float:
        return sum(link.doublings * square_cost + (link.addend > 0) for link in links)

    chains = sorted(
        (_chain(exponent, dictionary) for dictionary in _dictionaries(exponent, widest)), key=cost
    )
    return tuple(next(links for links in chains if _most_live(links) <= most_live))
