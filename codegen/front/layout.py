"""How each type lies in memory. It follows from the type and the core's word alone.

Everything is little-endian, and padding is zero.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

from codegen.target import Target

from . import prepared
from .types import (
    Array,
    BinaryField,
    ExtensionField,
    PrimeField,
    Slice,
    Struct,
    Type,
    Value,
    Word,
    parts,
)

_MOST_SMALL_BITS = 30


class Shape(StrEnum):
    SMALL = "small"
    MERSENNE = "Mersenne"
    PSEUDO_MERSENNE = "pseudo-Mersenne"
    SPARSE = "sparse"
    GENERAL = "general"


@dataclass(frozen=True)
class Representation:
    """An element x takes `size` bytes: any integer in [0, limit] that is x * scale mod p."""

    modulus: int
    shape: Shape
    size: int
    limit: int

    @property
    def bits(self) -> int:
        return self.modulus.bit_length()

    @property
    def montgomery(self) -> bool:
        return self.shape in (Shape.SPARSE, Shape.GENERAL)

    @property
    def scale(self) -> int:
        return 1 << 8 * self.size if self.montgomery else 1

    def store(self, element: int) -> int:
        return element * self.scale % self.modulus

    def element(self, stored: int) -> int:
        return stored * pow(self.scale, -1, self.modulus) % self.modulus

    def __str__(self) -> str:
        p = self.modulus
        ranges = {p - 1: "[0, p)", p: "[0, p]", 2 * p - 1: "[0, 2p)"}
        interval = ranges.get(self.limit, f"[0, 2^{self.limit.bit_length()})")
        form = f"x * 2^{8 * self.size} mod p" if self.montgomery else "x mod p"
        return f"{self.size} bytes, little-endian, holding {form} in {interval}"


def signed_digits(number: int) -> list[tuple[int, int]]:
    """The fewest (sign, shift) pairs whose signed powers of two add up to `number`."""
    digits, shift = [], 0
    while number:
        if number & 1:
            sign = 1 if number == 1 else 2 - (number & 3)
            digits.append((sign, shift))
            number -= sign
        number >>= 1
        shift += 1
    return digits


def shape_of(modulus: int) -> Shape:
    bits = modulus.bit_length()
    excess = (1 << bits) - modulus
    if bits <= _MOST_SMALL_BITS:
        return Shape.SMALL
    if excess == 1:
        return Shape.MERSENNE
    if 2 * excess.bit_length() + 6 <= bits:  # two folds then bring a product down to size
        return Shape.PSEUDO_MERSENNE
    return Shape.SPARSE if len(signed_digits(modulus)) <= 2 + bits // 64 else Shape.GENERAL


@cache
def represent(modulus: int, word_bits: int) -> Representation:
    """Spare bits in the top word widen the range, which saves the last step of a reduction."""
    bits, shape = modulus.bit_length(), shape_of(modulus)
    if shape is Shape.SMALL:  # it is a word of 16 or 32 bits on every core
        return Representation(modulus, shape, 2 if bits <= 16 else 4, modulus - 1)
    spare = -bits % word_bits
    if shape is Shape.MERSENNE:
        limit = modulus
    elif shape is Shape.PSEUDO_MERSENNE:
        limit = (1 << bits + min(spare, 1)) - 1
    else:
        limit = (2 if spare >= 2 else 1) * modulus - 1
    return Representation(modulus, shape, (bits + spare) // 8, limit)


def representation(field: PrimeField, target: Target) -> Representation:
    return represent(field.modulus, target.word_bits)


def _round_up(size: int, alignment: int) -> int:
    return size + -size % alignment


def align_of(type_: Type, target: Target) -> int:
    match type_:
        case Word(bits):
            return min(1 << ((bits - 1) // 8).bit_length(), target.word_bytes)
        case PrimeField() if type_.bits <= _MOST_SMALL_BITS:
            return min(representation(type_, target).size, target.word_bytes)
        case Array(element) | Slice(element) | ExtensionField(base=element):
            return align_of(element, target)
        case Struct(any_address=True):
            return 1
        case Struct(_, members, alignment):
            inner = (align_of(member.type, target) for member in members)
            return max(target.word_bytes, alignment, *inner)
    return target.word_bytes


def size_of(type_: Type, target: Target) -> int:
    """In bytes, a multiple of the alignment."""
    match type_:
        case BinaryField() if type_.prepared:
            return prepared.size_of(type_, target.word_bits)
        case PrimeField():
            return representation(type_, target).size
        case Word() | BinaryField():
            return _round_up((type_.bits + 7) // 8, align_of(type_, target))
        case ExtensionField(_, base):
            return 2 * size_of(base, target)
        case Array(element, length):
            return length * size_of(element, target)
        case Struct(_, members) if members:
            end = offsets_of(type_, target)[-1] + size_of(members[-1].type, target)
            return _round_up(end, align_of(type_, target))
        case Struct():
            return 0
    raise TypeError(f"{type_} has no fixed size")


def offsets_of(type_: Type, target: Target) -> list[int]:
    """Where each item of an array, a struct or an extension element starts."""
    offsets, end = [], 0
    for part in parts(type_):
        offsets.append(_round_up(end, align_of(part, target)))
        end = offsets[-1] + size_of(part, target)
    return offsets


_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def _items(type_: Type, count: int, target: Target) -> list[tuple[Type, int]]:
    """The type and offset of each part. `count` is the length, if it is a slice."""
    if isinstance(type_, Slice):
        type_ = Array(type_.element, count)
    return list(zip(parts(type_), offsets_of(type_, target), strict=True))


def encode(type_: Type, value: Value, target: Target) -> bytes:
    """The bytes of a value. A field element gets its least stored form."""
    if isinstance(value, Sequence):
        data = b""
        for (part, offset), item in zip(_items(type_, len(value), target), value, strict=True):
            data = data.ljust(offset, b"\0") + encode(part, item, target)
        return data if isinstance(type_, Slice) else data.ljust(size_of(type_, target), b"\0")
    if isinstance(type_, BinaryField) and type_.prepared:
        return prepared.encode(type_, value, target.word_bits)
    if isinstance(type_, PrimeField):
        value = representation(type_, target).store(value)
    data = value.to_bytes(size_of(type_, target), "little")
    return data.translate(_REVERSED) if isinstance(type_, BinaryField) and type_.reflected else data


def _pieces(type_: Type, data: bytes, target: Target) -> list[tuple[Type, bytes]]:
    count = len(data) // size_of(type_.element, target) if isinstance(type_, Slice) else 0
    return [
        (part, data[offset : offset + size_of(part, target)])
        for part, offset in _items(type_, count, target)
    ]


def _number(type_: Word | PrimeField | BinaryField, data: bytes) -> int:
    if isinstance(type_, BinaryField) and type_.reflected:
        data = data.translate(_REVERSED)
    return int.from_bytes(data, "little")


def decode(type_: Type, data: bytes, target: Target) -> Value:
    """The value that some bytes stand for, whether or not they are `in_range`."""
    if not isinstance(type_, Word | PrimeField | BinaryField):
        return tuple(decode(part, piece, target) for part, piece in _pieces(type_, data, target))
    if isinstance(type_, BinaryField) and type_.prepared:
        return prepared.decode(type_, data, target.word_bits)
    number = _number(type_, data)
    if isinstance(type_, PrimeField):
        return representation(type_, target).element(number)
    return number


def limit_of(type_: Word | PrimeField | BinaryField, target: Target) -> int:
    """The greatest integer that may be stored."""
    if isinstance(type_, PrimeField):
        return representation(type_, target).limit
    return (1 << type_.bits) - 1


def in_range(type_: Type, data: bytes, target: Target) -> bool:
    """Whether every number in `data` lies in the range that its type promises."""
    if isinstance(type_, BinaryField) and type_.prepared:
        return prepared.is_valid(type_, data, target.word_bits)
    if isinstance(type_, Word | PrimeField | BinaryField):
        return _number(type_, data) <= limit_of(type_, target)
    return all(in_range(part, piece, target) for part, piece in _pieces(type_, data, target))
