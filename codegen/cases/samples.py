"""Random arguments, made as the bytes that a caller would pass."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

from codegen.front.layout import encode, limit_of, offsets_of, size_of
from codegen.front.types import BinaryField, PrimeField, Struct, Type, Word, parts
from codegen.target import Target

FLAVOURS = ("random", "carry-heavy", "extreme")


@dataclass(frozen=True)
class Leaf:
    """A word or a field coefficient, somewhere in an argument."""

    type: Word | PrimeField | BinaryField
    place: slice
    public: bool


def leaves(type_: Type, target: Target, public: bool = False, start: int = 0) -> Iterator[Leaf]:
    if isinstance(type_, Word | PrimeField | BinaryField):
        yield Leaf(type_, slice(start, start + size_of(type_, target)), public)
        return
    for index, (part, offset) in enumerate(
        zip(parts(type_), offsets_of(type_, target), strict=True)
    ):
        member_is_public = isinstance(type_, Struct) and type_.members[index].public
        yield from leaves(part, target, public or member_is_public, start + offset)


def sample(
    type_: Type, target: Target, flavour: str, source: random.Random, public: bool = False
) -> bytes:
    """Elements take any stored form in their range, not only the least."""
    data = bytearray(size_of(type_, target))
    # Runs of 0x00 and 0xff must span the words of a string too, since it may be a long number.
    pattern = _carry_heavy(8 * len(data), source) if flavour != "random" else 0
    if flavour == "extreme":
        pattern = source.choice([0, 1, (1 << 8 * len(data)) - 1, pattern])
    for leaf in leaves(type_, target, public):
        limit = limit_of(leaf.type, target)
        if leaf.public and isinstance(leaf.type, Word) and _is_count(leaf.type, source):
            number = min(limit, source.randrange(source.choice([2, 4, 8, 16, 40])))
        elif flavour == "random":
            number = source.randrange(limit + 1)
        elif isinstance(leaf.type, PrimeField):
            number = _element(leaf.type.modulus, limit, flavour, source)
        else:
            number = pattern >> 8 * leaf.place.start & limit
        if isinstance(leaf.type, BinaryField):
            data[leaf.place] = encode(leaf.type, number, target)
        else:
            data[leaf.place] = number.to_bytes(size_of(leaf.type, target), "little")
    return bytes(data)


def _is_count(word: Word, source: random.Random) -> bool:
    """A public word may bound a loop or index an array, and then only small values are of use."""
    return word.role == "usize" or word.bits > 8 and word.bits <= 64 or source.random() < 0.5


def _element(modulus: int, limit: int, flavour: str, source: random.Random) -> int:
    if flavour == "extreme":
        near = source.choice(
            [
                0,
                0,
                modulus,
                modulus,
                limit,
                limit,
                modulus // 2,
                1 << source.randrange(limit.bit_length()),
            ]
        )
        return min(limit, max(0, near + source.choice([0, 0, 0, -1, 1, -2, 2])))
    number = _carry_heavy(limit.bit_length(), source)
    return number if number <= limit else limit - (number - limit - 1) % (limit + 1)


def _carry_heavy(bits: int, source: random.Random) -> int:
    """Limbs that are nearly empty or nearly full, or halves that nearly agree."""
    if bits >= 32 and source.random() < 0.15:
        half = (bits + 15) // 16 * 8
        low = source.getrandbits(half) if source.random() < 0.5 else _carry_heavy(half, source)
        return (low | (low ^ source.choice([0, 1, 1 << half - 1])) << half) % (1 << bits)
    width = source.choice([8, 16, 32, 64])
    full, number = (1 << width) - 1, 0
    choices = source.choice(
        [
            [0, full],
            [full] * 7 + [full - 1],
            [0] * 7 + [1],
            [0, 1, full, full - 1, full >> 1, 1 << width - 1],
        ]
    )
    for shift in range(0, bits, width):
        limb = source.getrandbits(width) if source.random() < 0.12 else source.choice(choices)
        number |= limb << shift
    return number % (1 << bits)
