"""Constants that are data, such as a counter block that starts at 1, and not indices or lengths.

The source's types say which. Of the machine's, those are taken that change as such bytes do.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from codegen.check.prove.execute.memory import Cell
from codegen.check.prove.execute.values import Data
from codegen.check.prove.lockstep.meeting import Meeting
from codegen.check.prove.lockstep.values import Path, is_secret, mapped_frames
from codegen.check.prove.words.checker.numbers import Symbolic, bits_of
from codegen.check.prove.words.source import Frame
from codegen.front import nodes, types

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


def constants_among_data(meeting: Meeting, frame: Frame) -> Iterator[int]:
    """Where memory has the constant bytes of a secret that is otherwise data.

    The source adds a length to such a counter on bits, and so must the machine.
    """
    latest, cells = meeting.graph.latest, dict(meeting.state.cells)
    for name, items in frame.scope.items():
        is_bytes = isinstance(name, nodes.Variable) and isinstance(name.type, types.Array)
        if not (is_bytes and name.secret and name.type.element == types.U8):
            continue
        constants = {at: each for at, each in enumerate(items) if isinstance(each, int)}
        data = [at for at, each in enumerate(items) if isinstance(each, Symbolic)]
        if not (constants and data):
            continue
        wanted = list(map(latest, bits_of(items[data[0]], 8)))
        for key, (word, start, _) in cells.items():
            held = bits_of(meeting.reading.values.get(word, 0), 8 * start + 8)[8 * start :]
            if isinstance(word, Data) and list(map(latest, held)) == wanted:
                places = {key + at - data[0]: byte for at, byte in constants.items()}
                if all(_is_byte(cells.get(at), byte) for at, byte in places.items()):
                    yield from places


def _is_byte(cell: Cell | None, byte: int) -> bool:
    return cell is not None and isinstance(cell[0], int) and (cell[0] >> 8 * cell[1]) & 0xFF == byte
