"""Squares of any size: twice the products of different bytes, plus the square of each byte."""

from collections.abc import Iterator, Sequence

from .graph import ZERO, Byte, Flag, Graph
from .rows import GROUP, chain, multiply, padded, row

_WHOLE_ROW = 7
"""A triangle has registers to spare, and a row in one group takes a cycle less."""


def square(graph: Graph, xs: Sequence[Byte], strip: int) -> list[Byte]:
    pieces = [_triangle(graph, xs)] if len(xs) <= strip else _columns(graph, xs)
    total: list[Byte] = []
    carry: Flag | None = None
    done, pending = 0, list[Byte]()
    for piece in pieces:
        graph.cut(fixed=True)
        start = len(total)
        if start == 2 * len(xs):  # the rest are columns of the padding to whole words
            break
        piece, last = piece[: 2 * len(xs) - start], tuple[Byte, ...]()
        if start + len(piece) == 2 * len(xs) and piece[-1] is ZERO and len(xs) % 2 == 0:
            last = graph.multiply(xs[-1], xs[-1])  # its high byte takes the doubling's last carry
        for byte in piece[:-1] if last else piece:
            doubled, carry = graph.add(byte, byte, carry)
            total.append(doubled)
        if last:
            last = last[0], graph.add(last[1], ZERO, carry)[0]
            total.append(ZERO)
        # Each chain takes two squares, and stops in the high byte of the second, left for the next.
        for index in range(start // 2, len(total) // 2, 2):
            upper = last
            if index + 1 < len(xs) - bool(last):
                upper = graph.multiply(xs[index + 1], xs[index + 1])
            addend = [*pending, *graph.multiply(xs[index], xs[index]), *upper]
            end = done + len(addend)
            if end == 2 * len(xs):
                total[done:] = chain(graph, total[done:], addend)
            else:
                *total[done : end - 1], top = chain(graph, [*total[done : end - 1], ZERO], addend)
                done, pending = end - 1, [top]
    return total


def _triangle(graph: Graph, xs: Sequence[Byte]) -> list[Byte]:
    """The sum of each byte times every higher one."""
    total = [ZERO] * (2 * len(xs))
    for index in range(len(xs) - 1):
        graph.cut(fixed=True)
        start, end = 2 * index + 1, index + len(xs)
        total[start : end + 1] = row(
            graph, xs[index + 1 :], xs[index], total[start:end], whole=_WHOLE_ROW
        )
    return total


def _columns(graph: Graph, xs: Sequence[Byte]) -> Iterator[list[Byte]]:
    """The triangle a word at a time from the bottom, so that few of its sums are alive at once.

    A product of words takes two addends and gives back two, so no carry leaves a column.
    """
    words = [padded(xs[start : start + GROUP], GROUP) for start in range(0, len(xs), GROUP)]
    addends: list[list[Byte]] = []
    held: list[Byte] = []
    for column in range(2 * len(words)):
        lows = range(max(column - len(words) + 1, 0), (column + 1) // 2)
        uppers = []
        if column % 2 == 0:
            corner = _triangle(graph, words[column // 2])
            if len(addends) > len(lows):
                corner = chain(graph, corner, padded(addends.pop(), 2 * GROUP))
            addends.append(corner[:GROUP])
            uppers.append(corner[GROUP:])
        for low in lows:
            first, second = (addends.pop() if addends else [] for _ in range(2))
            product = multiply(graph, words[column - low], words[low], first, second, 2 * GROUP)
            addends.append(product[:GROUP])
            uppers.append(product[GROUP:])
        (word,), addends = addends, uppers
        held += word
        if column % 2 or column < len(words) + 2:  # past the widest columns, there is room for two
            yield held
            held = []
