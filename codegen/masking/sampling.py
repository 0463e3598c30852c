"""Many runs side by side: an array has a row for each choice of secrets, a column for each mask."""

from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint64]

_SECRETS, _MASKS = 24, 384
# A bit that is independent of the secrets scores about 23, and passes this once in 10^9 tests. One
# whose mean moves by an eighth scores over 150.
_LIMIT = 90


class Sampler:
    """Seeded, so that a build always makes the same choices."""

    exact = False

    def __init__(self, seed: int = 0) -> None:
        self._random = Random(seed)

    def secret(self, key: object, size: int) -> list[Words]:
        """Bytes. Half the rows have long runs, which reach the rare paths of a carry."""
        rows = [self._secret(row, size) for row in range(_SECRETS)]
        table = np.frombuffer(b"".join(rows), np.uint8).reshape(_SECRETS, size).astype(np.uint64)
        return [table[:, [k]] for k in range(size)]

    def _secret(self, row: int, size: int) -> bytes:
        if row < 2 or row % 2:
            return bytes([0xFF * row]) * size if row < 2 else self._random.randbytes(size)
        words = (
            self._random.choice((0, 0, 1, 1 << self._random.randrange(32)))
            ^ self._random.choice((0, 0xFFFFFFFF))
            for _ in range(0, size, 4)
        )
        return b"".join(word.to_bytes(4, "little") for word in words)[:size]

    def mask(self, key: object, size: int) -> list[Words]:
        data = np.frombuffer(self._random.randbytes(size * _SECRETS * _MASKS), np.uint8)
        return list(data.reshape(size, _SECRETS, _MASKS).astype(np.uint64))

    def public(self, size: int) -> list[Words]:
        """The same in every run, but an array, so that a branch on it is noticed."""
        return [np.full((1, 1), byte, np.uint64) for byte in self._random.randbytes(size)]

    def leaking_bit(self, words: Any) -> int | None:
        """A bit whose mean depends on the secrets, by a chi-squared test."""
        if isinstance(words, int) or words.shape[0] == 1:
            return None
        counts = bit_counts(words) * (_MASKS // words.shape[1])
        mean = counts.sum(axis=0) / _SECRETS
        # The variance has a floor, since the test is unsound for a bit that is rarely set.
        variance = np.maximum(mean * (1 - mean / _MASKS), 8)
        scores = ((counts - mean) ** 2).sum(axis=0) / variance
        return int(scores.argmax()) if scores.max() > _LIMIT else None


def bit_counts(words: Words) -> NDArray[np.int64]:
    """For each row, how often each bit is set."""
    size = (int(words.max()).bit_length() + 7) // 8 or 1
    octets = np.ascontiguousarray(words, "<u8").view(np.uint8).reshape(*words.shape, 8)[..., :size]
    bits = np.unpackbits(octets, bitorder="little").reshape(*words.shape, 8 * size)
    counts: NDArray[np.int64] = bits.sum(axis=1, dtype=np.int32).astype(np.int64)
    return counts


def joined(octets: list[Any]) -> Any:
    return sum(octet << 8 * k for k, octet in enumerate(octets))
