"""How a polynomial over GF(2) lies in memory.

This states the prepared forms of docs/binary.md a second time, apart from the compiler. Released
files name a form only by its policy, as in `ctx[0:28]@branches`, so none of them may change.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, reduce
from operator import xor

from .bits import Bit, members
from .numbers import times

_MOST_BYTES_FOR_NIBBLES = 60
_MOST_BYTES_FOR_SUMS = 16


@dataclass(frozen=True)
class Layout:
    """How a polynomial of `bits` bits lies in `size` bytes, where a word has `word` bytes."""

    modulus: int
    reflected: bool
    prepared: str
    size: int
    bits: int
    word: int

    def stored(self, value: int) -> int:
        return reduce(xor, (_basis(self)[k] for k in members(value)), 0)

    def value(self, stored: int) -> int:
        """Of a plain layout."""
        return sum((stored & image != 0) << k for k, image in enumerate(_basis(self)))

    def stored_bits(self, value: Sequence[Bit]) -> list[Bit]:
        bits: list[Bit] = [0] * (8 * self.size)
        for coefficient, image in zip(value, _basis(self), strict=False):
            for position in members(image):
                bits[position] ^= coefficient
        return bits


@cache
def _basis(layout: Layout) -> list[int]:
    """The stored form of each power of x. Every layout is linear."""
    if not layout.prepared:
        return [_ordered(layout, 1 << k) for k in range(layout.bits)]
    form = _tables if layout.prepared == "lookups" else _with_sums
    return [form(layout, k) % (1 << 8 * layout.size) for k in range(layout.bits)]


def _ordered(layout: Layout, value: int) -> int:
    return sum(1 << (k ^ 7) for k in members(value)) if layout.reflected else value


def _element_bytes(layout: Layout, multiple: int) -> int:
    return -(-(layout.modulus.bit_length() - 1) // (8 * multiple)) * multiple


def _tables(layout: Layout, power: int) -> int:
    """For each digit of a byte, x^power times each byte in which only that digit is set."""
    size = _element_bytes(layout, layout.word)
    digits = ((0, 4), (4, 4)) if size <= _MOST_BYTES_FOR_NIBBLES else ((0, 3), (3, 3), (6, 2))
    factors = [_ordered(layout, value << low) for low, bits in digits for value in range(1 << bits)]
    return sum(
        _ordered(layout, times(factor, 1 << power, layout.modulus)) << 8 * size * index
        for index, factor in enumerate(factors)
    )


def _with_sums(layout: Layout, power: int) -> int:
    """x^power, and after a short element the sums of its halves."""
    size, unit = _element_bytes(layout, layout.word), 4
    position = power ^ 7 * (layout.reflected and layout.word < 4)
    nearly_fills_blocks = 8 * size > 7 * (8 << ((size - 1) // 8).bit_length())
    if layout.prepared == "branches" and layout.word == 1 and nearly_fills_blocks:
        size, unit = _element_bytes(layout, 8), 8
        block, row, column = position // 64, position // 8 % 8, position % 8
        position = 64 * block + 8 * column + row
    data = (1 << position).to_bytes(max(size, position // 8 + 1), "little")
    return int.from_bytes(data + _sums(data, unit) * (size <= _MOST_BYTES_FOR_SUMS), "little")


def _sums(data: bytes, unit: int) -> bytes:
    """Karatsuba's middle operands, down to pieces of `unit` bytes."""
    if len(data) % (2 * unit):
        return b""
    low, high = data[: len(data) // 2], data[len(data) // 2 :]
    middle = bytes(map(xor, low, high))
    return middle + _sums(low, unit) + _sums(high, unit) + _sums(middle, unit)
