"""Schoolbook products of any size, a row at a time.

`mul` overwrites the carry, so a chain takes two products: one parked by `movw`, and one still in
r1:r0. Each chain ends in a product's high byte, which is at most 254 and so cannot overflow. That
makes five cycles for each product, less one for each byte of the result.
"""

from collections.abc import Sequence
from itertools import pairwise

from .graph import WINDOW, ZERO, Byte, Flag, Graph

STRIP = 10
"""The most bytes of one factor that fit in the registers beside their row of sums."""
GROUP = 4


def pieces(length: int, most: int) -> list[range]:
    """The fewest runs of at most `most` that cover a length, as even as can be."""
    count = -(-length // most)
    ends = [-(-length * index // count) for index in range(count + 1)] if count else []
    return [range(start, end) for start, end in pairwise(ends)]


def padded(parts: Sequence[Byte], length: int) -> list[Byte]:
    return [*parts, *[ZERO] * (length - len(parts))]


def chain(graph: Graph, sums: Sequence[Byte], addend: Sequence[Byte]) -> list[Byte]:
    carry: Flag | None = None
    total = []
    for x, y in zip(sums, addend, strict=True):
        byte, carry = graph.add(x, y, carry)
        total.append(byte)
    return total


def _group(
    graph: Graph, xs: Sequence[Byte], y: Byte, sums: Sequence[Byte], extra: Byte
) -> list[Byte]:
    """xs * y + sums + extra, which always fits one byte more than xs."""
    count = len(xs)
    empty = all(byte is ZERO for byte in sums)
    first = 0 if empty else (count - 1) % 2  # the chain that makes the top byte goes first
    total = [*sums, ZERO]
    for parity in (first, 1 - first):
        addend = [extra if parity else ZERO, *[ZERO] * count]
        for index in reversed(range(parity, count, 2)):
            addend[index : index + 2] = graph.multiply(xs[index], y)
        total = chain(graph, total, addend)
    return total


def row(
    graph: Graph,
    xs: Sequence[Byte],
    y: Byte,
    sums: Sequence[Byte],
    extra: Byte = ZERO,
    whole: int = GROUP,
) -> list[Byte]:
    """xs * y + sums + extra. Up to `whole` bytes make one group, which parks more products."""
    total: list[Byte] = []
    ends = [*range(GROUP, len(xs), GROUP), len(xs)] if len(xs) > whole else [len(xs)]
    if len(xs) % GROUP == 1 and len(ends) > 1:  # a lone product takes two cycles more
        ends[-2] -= 1
    for start, end in pairwise([0, *ends] if xs else []):
        if len(xs) > STRIP and start % WINDOW == 0:
            graph.cut()
        *done, extra = _group(graph, xs[start:end], y, sums[start:end], extra)
        total += done
    return [*total, extra]


def multiply(
    graph: Graph,
    xs: Sequence[Byte],
    ys: Sequence[Byte],
    beside_x: Sequence[Byte],
    beside_y: Sequence[Byte],
    length: int,
    strip: int = STRIP,
) -> list[Byte]:
    """The low `length` bytes of xs * ys plus two addends, each no longer than its factor."""
    xs, ys = xs[:length], ys[:length]
    if not xs or not ys:
        return []
    if min(len(xs), len(ys)) == 1:
        if len(xs) == 1:
            xs, ys, beside_x, beside_y = ys, xs, beside_y, beside_x
        graph.cut()
        return row(graph, xs, ys[0], padded(beside_x, len(xs)), padded(beside_y, 1)[0])[:length]
    if len(xs) > len(ys):
        xs, ys, beside_x, beside_y = ys, xs, beside_y, beside_x
    total: list[Byte] = []
    upper, beside_x = padded(beside_y, len(ys)), padded(beside_x, len(xs))
    for run in pieces(len(xs), strip):
        sums, done = beside_x[run.start : run.stop], []
        for index, (y, extra) in enumerate(zip(ys, upper, strict=True)):
            room = max(length - run.start - index, 0)
            if len(xs) > 3 or index % WINDOW == 0:
                graph.cut(fixed=len(xs) > 3)
            held = xs[run.start : run.stop][:room]
            lowest, *sums = padded(row(graph, held, y, sums[:room], extra), len(run) + 1)
            done.append(lowest)
        done += sums
        total += done[: len(run)]
        upper = done[len(run) :]
    return [*total, *upper][:length]
