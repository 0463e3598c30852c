"""Proves a long formula in parts.

Whenever a callee leaves a whole element in memory, what it is congruent to is proved, and its words
are forgotten. Calls that compute alike share one proof, so a long formula costs little more than
its distinct parts.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, reduce
from itertools import starmap
from typing import Any

from codegen.check.prove.execute import memory
from codegen.check.prove.execute.call import Call
from codegen.check.prove.execute.state import State
from codegen.check.prove.execute.values import Word
from codegen.check.prove.verdict import RESULT, Failure, unproved
from codegen.front.layout import represent

from .checker.proof import Residue
from .integers import Integers
from .ring import Polynomial, Ring
from .search.samples import looks_polynomial
from .segment import Element, Segment

Cells = dict[int, memory.Cell]
Summary = list[tuple[Residue, int]]
"""For each output of a part: what it is congruent to, and its limit."""


def place(cells: Cells, key: int, element: Element) -> None:
    for word in element.words:
        memory.write(cells, key + word.label[1], word.high.bit_length() // 8, word)


def composed(ring: Ring, residue: Residue, elements: Sequence[Element]) -> Polynomial:
    """A residue in some elements, as a polynomial in the inputs of the whole call."""

    @cache
    def piece(position: int, start: int, stop: int) -> Polynomial:
        if position >= len(elements):
            return ring.recognise(value_of(position - len(elements)))
        element = elements[position]
        if element.value is None:
            raise unproved(RESULT, "a result depends on a flag that holds no data")
        value: Polynomial = ring.quotient(element, start) if start else element.value[ring.modulus]
        if not element.limit >> stop:
            return value
        return ring.add(
            value, ring.multiply(ring.quotient(element, stop), ring.constant(-1 << stop - start))
        )

    def value_of(index: int) -> Polynomial:
        total = Polynomial()
        for pieces, weight in residue[index].items():
            total = ring.add(
                total, reduce(ring.multiply, starmap(piece, pieces), ring.constant(weight))
            )
        return total

    return value_of(-1)


class Parts:
    def __init__(
        self, call: Call, ring: Ring, limits: Mapping[int, Sequence[int]], proofs: dict[object, Any]
    ) -> None:
        """`limits` has, by size, the ranges that the contract speaks of."""
        self.call, self.ring, self.proofs, self.count = call, ring, proofs, 0
        self.size = -(-ring.modulus.bit_length() // (8 * call.word)) * call.word
        stored = represent(ring.modulus, 8 * call.word).limit
        self.limits = sorted(
            {each for each in (stored, *limits.get(self.size, ())) if each >= ring.modulus - 1}
        )
        self.constants: dict[int, Cells] = {}
        """By address, the tables that were read as elements."""
        self._labels = sorted(call.machine.listing.symbols.values())
        self._stored: list[set[int]] = []
        call.explorer.on_call, call.explorer.on_return = self._called, self._returned

    def name_constants(self) -> None:
        """A table that holds an element is read as any element, so that its uses share proofs."""
        self.call.machine.bus.named_constant = self._constant

    def _constant(self, address: int, size: int) -> Word | None:
        listing, modulus = self.call.machine.listing, self.ring.modulus
        at = bisect_right(self._labels, address)
        start = address - (address - self._labels[at - 1]) % self.size if at else -1
        if start not in self.constants:
            is_whole = at and (at == len(self._labels) or start + self.size <= self._labels[at])
            data = listing.constant(start, self.size) if is_whole else None
            value = int.from_bytes(data or b"", "little")
            if not value or value >= modulus:
                return None
            place(
                self.constants.setdefault(start, {}),
                0,
                Element(
                    self.size,
                    self.limits[0],
                    self.call.word,
                    {modulus: self.ring.recognise(self.ring.constant(value))},
                ),
            )
        if address + size > start + self.size:
            return None
        return memory.read(self.constants[start], address - start, size, self.call.machine.apply)

    def _called(self, state: State, address: int) -> None:
        self._stored.append(set())
        self.call.machine.bus.stored = self._stored[-1]

    def _returned(self, state: State) -> None:
        if self.call.explorer.waiting or self.call.explorer.forked:
            return
        stored = {key for key in self._stored.pop() if memory.is_set(state.cells.get(key))}
        self.call.machine.bus.stored = self._stored[-1] if self._stored else None
        word, apply, ring = self.call.word, self.call.machine.apply, self.ring
        outputs = {
            key: [
                memory.read(state.cells, key + at, word, apply) for at in range(0, self.size, word)
            ]
            for key in _chunks(stored, self.size)
            if not _is_element(state, key)
        }
        outputs = {
            key: words
            for key, words in outputs.items()
            if not all(isinstance(each, int) for each in words)
        }
        found = None
        if outputs:
            with suppress(Failure):
                found = self._summary(Segment(list(outputs.values()), 8 * word))
        if found:
            summary, elements = found
            for key, (residue, limit) in zip(outputs, summary, strict=True):
                value = ring.recognise(composed(ring, residue, elements))
                place(state.cells, key, Element(self.size, limit, word, {ring.modulus: value}))
            self.count += 1
        elif self._stored:
            self._stored[-1] |= stored

    def _summary(self, segment: Segment) -> tuple[Summary, list[Element]] | None:
        """With the elements that its positions stand for."""
        modulus, limits = self.ring.modulus, self.limits
        tried = self.proofs.setdefault((segment.outline, modulus, tuple(limits)), {})
        if (segment.taken, segment.kinds) not in tried:
            for (taken, kinds), summary in tried.items():
                # A narrower element may give a narrower result, which is worth its own proof.
                positions = segment.instance_of(taken, kinds) if summary else None
                if positions and kinds == tuple(segment.kinds[each] for each in positions):
                    return summary, [segment.elements[each] for each in positions]
            tried[segment.taken, segment.kinds] = None
            if looks_polynomial(segment, modulus, limits[-1]):
                integers = Integers(segment, [modulus])
                tried[segment.taken, segment.kinds] = [
                    (integers.residue(index, modulus, sliced=True), integers.limit(index, limits))
                    for index in range(len(segment.outputs))
                ]
        summary = tried[segment.taken, segment.kinds]
        return (summary, segment.elements) if summary else None


def _is_element(state: State, key: int) -> bool:
    label = getattr(state.cells[key][0], "label", None)
    return (
        isinstance(label, tuple)
        and isinstance(label[0], Element)
        and all(state.cells.get(key + word.label[1], (0,))[0] is word for word in label[0].words)
    )


def _chunks(keys: set[int], size: int) -> Iterator[int]:
    """The starts of the pieces of each run of keys that is a whole number of pieces."""
    for start in sorted(key for key in keys if key - 1 not in keys):
        end = start
        while end in keys:
            end += 1
        if (end - start) % size == 0:
            yield from range(start, end, size)
