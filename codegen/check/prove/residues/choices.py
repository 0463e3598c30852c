"""Finds the source's choice for the machine's: where paths meet, or data decides an address."""

from __future__ import annotations

from collections.abc import Mapping

from .equalities import Equalities
from .search.samples import Samples
from .terms import Polynomial, Value, key_of, limits

Limb = tuple[Polynomial, int]
"""A choice, and the lowest bit of one of its limbs."""


class Choices:
    def __init__(self, known: Equalities, samples: Samples) -> None:
        self.known, self.samples, self.terms = known, samples, known.terms
        self.indices: dict[object, tuple[Value, int]] = {}
        """The source's, each with the bits that it is cut to."""
        self.conditions: dict[object, Value] = {}
        self._made: dict[object, list[Polynomial]] = {}
        self._limbs: dict[object, dict[object, list[Limb]]] = {}

    def note(self, index: Value, choice: Value) -> None:
        """A choice that the source makes."""
        if not isinstance(choice, int) and choice.atom and choice.atom.kind == "choice":
            self._made.setdefault(key_of(index), []).append(choice)

    def selected(self, condition: Value, yes: Value, no: Value, bits: int) -> Value:
        signature, is_equal = self.samples.signature, self.known.shown_equal
        for own, entries in ((condition, (no, yes)), (1 - condition, (yes, no))):
            for tested in self.conditions.values():
                if signature(tested) == signature(own) and is_equal(own, tested):
                    return self.picked(tested, dict(enumerate(entries)), bits)
        return no + condition * (yes - no)

    def index_for(self, offset: Value, offsets: range, bits: int) -> tuple[Value, list[int]] | None:
        """For an offset that is one of these modulo 2^bits: an index, and its value at each."""
        first, step = offsets.start, offsets.step
        steps = ((self.samples.of(offset) - first) % (1 << bits)) // step
        for index, width in self.indices.values():
            shifts = set(((self.samples.of(index) - steps) % (1 << width)).tolist())
            if len(shifts) > 1 or (1 << bits) % (step << width) or len(offsets) > 1 << width:
                continue
            shift = shifts.pop()
            if self.known.shown_congruent(offset, first + (index - shift) * step, step << width):
                return index, [(at + shift) % (1 << width) for at in range(len(offsets))]
        if step & (step - 1):
            return None
        own = self.terms.cut(offset - first, step.bit_length() - 1, (len(offsets) - 1).bit_length())
        return own, list(range(len(offsets)))

    def picked(self, index: Value, entries: Mapping[int, Value], bits: int) -> Value:
        """The index is one of the keys."""
        if isinstance(index, int):
            return entries[index]
        keys = tuple(entries)
        if (key := (index.key, keys, bits)) not in self._limbs:
            self._limbs[key] = {}
            for choice in self._made.get(index.key, ()):
                for at in range(0, choice.high.bit_length(), bits):
                    signatures = tuple(
                        map(self.samples.signature, self._entries(choice, at, keys, bits))
                    )
                    self._limbs[key].setdefault(signatures, []).append((choice, at))
        for choice, at in self._limbs[key].get(
            tuple(map(self.samples.signature, entries.values())), ()
        ):
            pairs = zip(entries.values(), self._entries(choice, at, keys, bits), strict=True)
            if all(self.known.shown_equal(*pair) for pair in pairs):
                return self.known.limb(choice, at, bits)
        last = min(max(keys), limits(index)[1])
        return self.terms.choice(index, [entries.get(at, 0) for at in range(last + 1)])

    def _entries(
        self, choice: Polynomial, at: int, keys: tuple[int, ...], bits: int
    ) -> list[Value]:
        assert choice.atom
        listed = choice.atom.operands[1:]
        return [self.known.limb(listed[min(key, len(listed) - 1)], at, bits) for key in keys]
