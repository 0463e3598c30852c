"""Constants that are data, such as a counter block that starts at 1, and not indices or lengths.

The source's types say which. Of the machine's, those are taken that change as such bytes do.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from codegen.check.prove.lockstep.values import Path, is_secret, mapped_frames
from codegen.check.prove.words.source import Frame

History = tuple[int, ...]


class SecretConstants:
    def __init__(self, runs: Sequence[Sequence[Frame]]) -> None:
        self._bytes: dict[bool, set[History]] = {True: set(), False: set()}
        mapped_frames(runs, self._note)

    def _note(self, type_: Any, values: list[Any], path: Path) -> None:
        if all(isinstance(each, int) for each in values):
            self._bytes[is_secret(path)] |= _changing_bytes(values)

    def explain(self, words: Sequence[Any]) -> bool:
        """Whether a word of the machine has changed just as these have, and as no index has."""
        if not all(isinstance(each, int) for each in words):
            return False
        changing = _changing_bytes(words)
        return bool(changing) and changing <= self._bytes[True] - self._bytes[False]


def _changing_bytes(values: Sequence[int]) -> set[History]:
    places = range(0, max(values).bit_length(), 8)
    histories = (tuple((each >> at) & 0xFF for each in values) for at in places)
    return {each for each in histories if len(set(each)) > 1}
