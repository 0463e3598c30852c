"""How `prepared(F)` lies in memory: an element of a binary field, made ready to multiply by.

The form follows from the field, the core's word and the timing policy. Every stored bit is a
linear function of the element.
"""

from dataclasses import dataclass
from enum import StrEnum
from functools import reduce
from operator import xor

from . import polynomials
from .types import BinaryField

BLOCK = 8
"""The bytes of one bit matrix."""
_CONTEXT_BYTES = 2048
_SHORT_BYTES, _SUMMED_BYTES = 16, 4
_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class Form(StrEnum):
    PLAIN = "as it is"
    UNREFLECTED = "little-endian, with no reflection"
    TRANSPOSED = "with each 8 by 8 block of bits transposed"
    TABLES = "as tables of its multiples"


@dataclass(frozen=True)
class Digit:
    """Some bits of each byte of the other factor. They index the entries from `first` on."""

    shift: int
    width: int
    first: int


def element_size(field: BinaryField, word_bits: int) -> int:
    return -(-field.bits // word_bits) * word_bits // 8


def unreflects(word_bits: int) -> bool:
    """Wide cores undo a reflection before they multiply. Narrow ones shift the other way."""
    return word_bits >= 32


def fills_blocks(size: int) -> bool:
    """Whether Karatsuba halves this many bytes down to bit matrices with little to spare."""
    padded = BLOCK << ((size - 1) // BLOCK).bit_length()
    return 8 * size > 7 * padded


def form_of(field: BinaryField, word_bits: int) -> Form:
    if field.prepared == "lookups":
        return Form.TABLES
    if field.prepared == "branches" and word_bits == 8 and fills_blocks(field.byte_length):
        return Form.TRANSPOSED
    if field.prepared and field.reflected and unreflects(word_bits):
        return Form.UNREFLECTED
    return Form.PLAIN


def digits_of(size: int) -> list[Digit]:
    """Nibbles, or narrower digits if two elements would not fit beside them in a context."""
    widths = (4, 4) if (32 + 2) * size <= _CONTEXT_BYTES else (3, 3, 2)
    return [
        Digit(sum(widths[:k]), width, sum(1 << width for width in widths[:k]))
        for k, width in enumerate(widths)
    ]


def factors_of(field: BinaryField, size: int) -> list[int]:
    """The polynomial that each entry of the tables is the element times."""
    data = bytes(
        value << digit.shift for digit in digits_of(size) for value in range(1 << digit.width)
    )
    return list(_ordered(field, data))


def own_size(field: BinaryField, word_bits: int) -> int:
    """Without the sums that follow."""
    size = element_size(field, word_bits)
    match form_of(field, word_bits):
        case Form.TABLES:
            return size * len(factors_of(field, size))
        case Form.TRANSPOSED:
            return size + -size % BLOCK
    return size


def sums_of(field: BinaryField, word_bits: int) -> list[list[int]]:
    """A short element is followed by the sums of halves that Karatsuba needs of it.

    For each of their bytes, this gives the element's bytes that it is the XOR of.
    """

    def sums(parts: list[list[int]]) -> list[list[int]]:
        if len(parts) <= unit or len(parts) % (2 * unit):
            return []
        low, high = parts[: len(parts) // 2], parts[len(parts) // 2 :]
        middle = [a + b for a, b in zip(low, high, strict=True)]
        return [*middle, *sums(low), *sums(high), *sums(middle)]

    unit = BLOCK if form_of(field, word_bits) is Form.TRANSPOSED else _SUMMED_BYTES
    size = own_size(field, word_bits)
    return sums([[k] for k in range(size)]) if field.prepared and size <= _SHORT_BYTES else []


def size_of(field: BinaryField, word_bits: int) -> int:
    return own_size(field, word_bits) + len(sums_of(field, word_bits))


def encode(field: BinaryField, element: int, word_bits: int) -> bytes:
    form, size = form_of(field, word_bits), element_size(field, word_bits)
    if form is Form.TABLES:
        entries = (
            polynomials.remainder(polynomials.multiply(element, factor), field.polynomial)
            for factor in factors_of(field, size)
        )
        return _ordered(field, b"".join(entry.to_bytes(size, "little") for entry in entries))
    data = element.to_bytes(own_size(field, word_bits), "little")
    data = data if form is Form.UNREFLECTED else _ordered(field, data)
    data = _transposed(data) if form is Form.TRANSPOSED else data
    return data + bytes(
        reduce(xor, (data[k] for k in places)) for places in sums_of(field, word_bits)
    )


def decode(field: BinaryField, data: bytes, word_bits: int) -> int:
    """Only what `encode` gives is valid; of tables, this reads the entry for 1."""
    form, size = form_of(field, word_bits), element_size(field, word_bits)
    data = data[: own_size(field, word_bits)]
    if form is Form.TABLES:
        start = size * factors_of(field, size).index(1)
        data = data[start : start + size]
    elif form is Form.TRANSPOSED:
        data = _transposed(data)
    return int.from_bytes(data if form is Form.UNREFLECTED else _ordered(field, data), "little")


def is_valid(field: BinaryField, data: bytes, word_bits: int) -> bool:
    element = decode(field, data, word_bits)
    return not element >> field.bits and encode(field, element, word_bits) == data


def describe(field: BinaryField, word_bits: int) -> str:
    sums = ", then sums of its halves" if sums_of(field, word_bits) else ""
    return (
        f"{size_of(field, word_bits)} bytes, an element of {field.plain} "
        f"{form_of(field, word_bits)}{sums}"
    )


def _ordered(field: BinaryField, data: bytes) -> bytes:
    return data.translate(_REVERSED) if field.reflected else data


def _transposed(data: bytes) -> bytes:
    return bytes(
        sum((data[start + row] >> column & 1) << row for row in range(BLOCK))
        for start in range(0, len(data), BLOCK)
        for column in range(BLOCK)
    )
