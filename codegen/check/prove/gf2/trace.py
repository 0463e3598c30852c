"""The computation behind some words of a run, replayed on numbers or on polynomials over GF(2).

Unlike a `Segment`, it follows reads of tables at secret addresses, and secret branches.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from codegen.check.prove.execute.affine import Affine
from codegen.check.prove.execute.memory import Lookup, locate
from codegen.check.prove.execute.values import Data, Word
from codegen.check.prove.integer.segment import Element
from codegen.check.prove.verdict import RESULT, unproved

from .bits import UNKNOWN, Bit, Bits, Space
from .branches import Branches, Choice

_MOST_INDEX_BITS = 8


def _lookup(word: Data) -> tuple[Word, range, list[Word]] | None:
    """The address of a table read, the offsets that it may have, and the word at each."""
    label = word.label
    return (label.address, label.offsets, label.words) if isinstance(label, Lookup) else None


def _sources(word: Data) -> Sequence[Word]:
    if read := _lookup(word):
        return [read[0], *read[2]]
    return word.arguments


class Trace:
    def __init__(
        self, outputs: Sequence[Sequence[Word]], pointer_bits: int, word_bits: int
    ) -> None:
        self.outputs, self.pointer_bits, self.word_bits = outputs, pointer_bits, word_bits
        self.steps: list[Data] = []
        self.elements: list[Element] = []
        seen: dict[Word, object] = {}
        shape: list[object] = []
        pending = [word for words in outputs for word in words]
        while pending:
            word = pending[-1]
            if word in seen:
                pending.pop()
            elif not isinstance(word, Data):
                seen[word] = (word,)
            elif word.function is None and not _lookup(word):
                seen[word] = self._leaf(word)
            elif missing := [each for each in _sources(word) if each not in seen]:
                pending += missing
            else:
                seen[word] = len(self.steps)
                self.steps.append(word)
                read = _lookup(word)
                shape.append(
                    (read[1] if read else word.function, *[seen[each] for each in _sources(word)])
                )
        self.shape = (tuple(shape), tuple(tuple(seen[word] for word in words) for words in outputs))
        """Traces with equal shapes compute the same function of their elements."""

    def _leaf(self, word: Data) -> object:
        if not (isinstance(word.label, tuple) and isinstance(word.label[0], Element)):
            raise unproved(RESULT, "a result depends on data that the formula does not name")
        element, at = word.label
        if element not in self.elements:
            self.elements.append(element)
        return self.elements.index(element), at

    def _entry(self, word: Data, address: Any) -> Word | None:
        read = _lookup(word)
        assert read
        offsets = locate(address, self.pointer_bits).offsets
        return (
            read[2][read[1].index(offsets.start)]
            if (len(offsets) == 1 and offsets.start in read[1])
            else None
        )

    def numbers(self, stored: Mapping[Element, int]) -> list[int]:
        """The outputs, from the bytes of each element as one little-endian number."""
        values: dict[Any, Any] = {
            word: stored[element] >> 8 * word.label[1] & word.high
            for element in self.elements
            for word in element.words
        }
        for step in self.steps:
            given = [values.get(each, each) for each in _sources(step)]
            if step.function:
                values[step] = step.function.run(*given)
            elif (entry := self._entry(step, given[0])) is not None:
                values[step] = values.get(entry, entry)
            else:
                raise unproved(RESULT, "the address of a table read is not understood")
        found = [[values.get(word, word) for word in words] for words in self.outputs]
        if not all(isinstance(word, int) for words in found for word in words):
            raise unproved(RESULT, "a result depends on an address")
        return [
            sum(word << self.word_bits * at for at, word in enumerate(words)) for words in found
        ]

    def polynomials(
        self, space: Space, stored: Mapping[Element, Sequence[Bit]]
    ) -> list[list[Bits]]:
        """The output words. Whatever has an address in it is None on the way."""
        values: dict[Any, Any] = {
            word: Bits(space, list(stored[element][8 * word.label[1] :][: word.high.bit_length()]))
            for element in self.elements
            for word in element.words
        }
        readers = Counter(each for step in self.steps for each in _sources(step))
        readers.update(word for words in self.outputs for word in words)
        branches = Branches(space)
        for step in sorted(self.steps, key=self._times().__getitem__):
            given = [values.get(each, each) for each in _sources(step)]
            if step.function is None:
                values[step] = self._read(step, space, values)
            elif branches.handles(step):
                values[step] = branches.run(step, values)
            elif any(each is None or isinstance(each, Affine) for each in given):
                values[step] = None
            else:
                values[step] = step.function.run(*given)
            for each in _sources(step):
                readers[each] -= 1
                # A linear word is small, and a later table read may need it.
                if (
                    not readers[each]
                    and isinstance(value := values.get(each), Bits)
                    and (isinstance(value, Choice) or not all(map(space.is_linear, value.bits)))
                ):
                    values[each] = None
        found = [[values.get(word, word) for word in words] for words in self.outputs]
        if not all(isinstance(word, int | Bits) for words in found for word in words):
            raise unproved(RESULT, "a result depends on an address")
        return [
            [space.word(word) if isinstance(word, int) else word for word in words]
            for words in found
        ]

    def _times(self) -> dict[Word, int]:
        """The order of the run itself keeps few words alive. A table read follows its sources."""
        times: dict[Word, int] = {}
        for step in self.steps:
            times[step] = max(step.time, *(times.get(each, 0) for each in _sources(step)))
        return times

    def _read(self, step: Data, space: Space, values: Mapping[Any, Any]) -> Bits:
        """Tries every value of the few bits that make the address, and interpolates the entries."""
        digits: dict[Word, Bits] = {}

        def gather(word: Word) -> None:
            value = values.get(word)
            if isinstance(value, Bits) and all(map(space.is_linear, value.bits)):
                digits[word] = value
            elif isinstance(word, Data):
                if word.function is None:
                    raise unproved(RESULT, "the index of a table is not linear in the inputs")
                for each in word.arguments:
                    gather(each)

        def address(word: Word, bit: Callable[[Bit], int]) -> Any:
            if word in digits:
                return sum(bit(each) << k for k, each in enumerate(digits[word].bits))
            if not isinstance(word, Data):
                return word
            assert word.function
            return word.function.run(*(address(each, bit) for each in word.arguments))

        gather(root := _sources(step)[0])
        free = list(
            dict.fromkeys(bit for word in digits.values() for bit in word.bits if bit not in (0, 1))
        )
        width, entries = step.high.bit_length(), []
        if len(free) > _MOST_INDEX_BITS:
            return Bits(space, [UNKNOWN] * width)
        for case in range(1 << len(free)):
            setting = {0: 0, 1: 1} | {bit: case >> k & 1 for k, bit in enumerate(free)}
            entry = self._entry(step, address(root, setting.__getitem__))
            value = None if entry is None else values.get(entry, entry)
            value = space.word(value) if isinstance(value, int) else value
            entries.append(value.first(width) if isinstance(value, Bits) else [UNKNOWN] * width)
        return Bits(
            space,
            [_interpolated(space, free, list(column)) for column in zip(*entries, strict=True)],
        )


def _interpolated(space: Space, free: Sequence[Bit], cases: list[Bit]) -> Bit:
    """The function of the free bits that takes these values; case k sets those of the bits of k."""
    if not free:
        return cases[0]
    half = len(cases) // 2
    change = _interpolated(space, free[:-1], [cases[k] ^ cases[half + k] for k in range(half)])
    return _interpolated(space, free[:-1], cases[:half]) ^ space.times(free[-1], change)
