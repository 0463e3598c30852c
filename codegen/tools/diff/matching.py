"""Pairs the instructions of two versions of a function, and says what became of each.

An instruction is the same if it has the same operation and constants, and takes the same values.
It may still have other registers (renamed) or another place (moved). All else is a real change.
"""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from .dataflow import Node
from .listing import Line

KINDS = ("changed", "added", "removed", "renamed", "moved")
REAL = KINDS[:3]
_LARGEST_GAP = 4_000_000
"""Old lines times new lines. Aligning more than this by shape takes too long."""


@dataclass(frozen=True)
class Edit:
    kind: str
    """One of KINDS, or "same"."""
    old: Line | None
    new: Line | None


def compare(old: Sequence[Node], new: Sequence[Node]) -> list[Edit]:
    pairs = _same_values(old, new)
    _pair_by_shape(old, new, pairs)
    steady = _longest_rising(pairs)
    taken = set(pairs.values())
    edits: list[Edit] = []
    next_old = 0

    def flush(stop: int) -> None:
        edits.extend(
            Edit("removed", old[each].line, None)
            for each in range(next_old, stop)
            if each not in taken
        )

    for index, node in enumerate(new):
        if index not in pairs:
            edits.append(Edit("added", None, node.line))
            continue
        before = old[pairs[index]]
        if index in steady:
            flush(pairs[index])
            next_old = pairs[index] + 1
        elsewhere = before.leaves and node.leaves and before.leaves != node.leaves
        if before.shape != node.shape or elsewhere or not _fed_alike(before, node, pairs, taken):
            kind = "changed"
        elif index not in steady:
            kind = "moved"
        else:
            kind = "same" if str(before.line) == str(node.line) else "renamed"
        edits.append(Edit(kind, before.line, node.line))
    flush(len(old))
    return edits


def _same_values(old: Sequence[Node], new: Sequence[Node]) -> dict[int, int]:
    """New to old, for instructions that compute the same from the function's entry on."""
    numbering: dict[Hashable, int] = {}

    def numbers(nodes: Sequence[Node]) -> list[int]:
        found: list[int] = []
        for index, node in enumerate(nodes):
            fed = tuple(
                (found[each] if 0 <= each < index else -1, result)
                for each, result in node.inputs
                if each < index
            )
            found.append(numbering.setdefault((node.shape, fed), len(numbering)))
        return found

    waiting: dict[int, list[int]] = defaultdict(list)
    fresh: dict[int, list[int]] = defaultdict(list)
    for side, nodes in (waiting, old), (fresh, new):
        for index, number in enumerate(numbers(nodes)):
            side[number].append(index)
    return {
        index: before
        for number, indices in fresh.items()
        if len(indices) == len(waiting[number])
        for index, before in zip(indices, waiting[number], strict=True)
    }


def _pair_by_shape(old: Sequence[Node], new: Sequence[Node], pairs: dict[int, int]) -> None:
    """What follows a real change computes something else, but may well be the same instruction."""
    taken = set(pairs.values())
    olds = [index for index in range(len(old)) if index not in taken]
    news = [index for index in range(len(new)) if index not in pairs]
    shapes = [old[each].shape for each in olds], [new[each].shape for each in news]
    head, tail, most = 0, 0, min(len(olds), len(news))
    while tail < most and shapes[0][-1 - tail] == shapes[1][-1 - tail]:
        tail += 1
    while head < most - tail and shapes[0][head] == shapes[1][head]:
        head += 1
    middles = [each[head : len(each) - tail] for each in shapes]
    matcher = SequenceMatcher(
        None, middles[0], middles[1], autojunk=len(middles[0]) * len(middles[1]) > _LARGEST_GAP
    )
    blocks = [
        (0, 0, head),
        (len(olds) - tail, len(news) - tail, tail),
        *((a + head, b + head, size) for a, b, size in matcher.get_matching_blocks()),
    ]
    for a, b, size in blocks:
        pairs.update(zip(news[b : b + size], olds[a : a + size], strict=True))

    # Of the rest, one that takes the same values as an old one has moved.
    taken = set(pairs.values())
    left: dict[Hashable, deque[int]] = defaultdict(deque)
    for index in olds:
        if index not in taken:
            left[old[index].shape, tuple(old[index].inputs)].append(index)
    for index in news:
        fed = tuple((pairs.get(each, -1), result) for each, result in new[index].inputs)
        if index not in pairs and left[new[index].shape, fed]:
            pairs[index] = left[new[index].shape, fed].popleft()

    # And one that stands in an old one's place has replaced it.
    taken = set(pairs.values())
    for index in news:
        before = pairs.get(index - 1, -2 if index else -1) + 1
        follows = pairs.get(index + 1, len(old) if index + 1 == len(new) else None)
        if index not in pairs and before not in taken and before >= 0 and follows == before + 1:
            pairs[index] = before
            taken.add(before)


def _fed_alike(old: Node, new: Node, pairs: dict[int, int], taken: set[int]) -> bool:
    """An input from an added or a removed instruction is no second change."""
    return len(old.inputs) == len(new.inputs) and all(
        (pairs.get(after, -1), result) == (before, was)
        or after >= 0
        and after not in pairs
        or before >= 0
        and before not in taken
        for (before, was), (after, result) in zip(old.inputs, new.inputs, strict=True)
    )


def _longest_rising(pairs: dict[int, int]) -> set[int]:
    """The most instructions that kept their order; the others moved."""
    ends: list[int] = []
    last: list[int] = []
    previous = {}
    for index in sorted(pairs):
        length = bisect_left(ends, pairs[index])
        previous[index] = last[length - 1] if length else -1
        ends[length : length + 1], last[length : length + 1] = [pairs[index]], [index]
    steady, index = set(), last[-1] if last else -1
    while index >= 0:
        steady.add(index)
        index = previous[index]
    return steady
