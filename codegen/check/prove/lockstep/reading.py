"""Gives bits to what the machine computed on one path, in the terms that the source uses."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, cast

from codegen.check.prove.execute.affine import UNSET, Affine, Known, has_product, taint_of
from codegen.check.prove.execute.memory import Lookup, Streamed, Update, Written, locate
from codegen.check.prove.execute.values import Data, Word, fresh, resolve
from codegen.check.prove.words.calls import Applied
from codegen.check.prove.words.checker.numbers import Integer, are_alike, digits_of, look_up
from codegen.check.prove.words.primitives import NeedsNumbers
from codegen.check.prove.words.trace import Translation

from .arrays import Arrays, Tape
from .situation import Situation, Spread

FORGOTTEN = fresh(0xFFFFFFFF, UNSET)
"""In a dead register. Each use of it is another unknown word."""
_DEEPEST_NUMBER = 24
Computed = dict[Data, tuple[list[Integer], Integer]]
"""Operands and results since a meeting. Paths that part then need not both redo what came first."""


def as_number(word: Word, depth: int = _DEEPEST_NUMBER) -> Known | None:
    """The word as a sum of unknowns, if no data went into it."""
    if taint_of(word):
        return None
    if not isinstance(word, Data):
        return word
    level = {word}
    for _ in range(depth):
        if any(each.function is None for each in level):
            return None
        if not (level := {e for data in level for e in data.arguments if isinstance(e, Data)}):
            # As a sum, a shift by a variable would not get the bits that the source gives it.
            return None if has_product(found := resolve(word)) else found
    return None


class Reading(Translation):
    def __init__(
        self,
        model: Translation,
        situation: Situation,
        arrays: Arrays,
        tapes: Mapping[str, Tape],
        computed: Computed,
    ) -> None:
        """`tapes` has the slices as they were before the path's stores."""
        super().__init__(model.call, model.fields, model.at_site, model.symbols)
        self.situation, self.arrays, self.tapes = situation, arrays, tapes
        self._computed = computed
        self._after: dict[int, Mapping[str, Tape]] = {0: tapes}
        self._spreads: dict[object, Spread | None] = {}

    def bits(self, word: Word) -> Integer:
        if isinstance(word, Data) and word not in self.values:
            self.translate([word])
        return self.value(word)

    def value(self, word: Word) -> Integer:
        if isinstance(word, Affine):
            architecture = self.call.architecture
            return self.situation.bits(word, max(architecture.WORD_BITS, architecture.POINTER_BITS))
        if word is FORGOTTEN:
            return self._any((1 << self.call.architecture.WORD_BITS) - 1)
        return super().value(word)

    def tapes_after(self, stores: tuple[Written, ...]) -> Mapping[str, Tape]:
        """All calls are with beginnings of one path's stores."""
        for count in range(len(self._after) - 1, len(stores)):
            region, address, size, word = stores[count]
            value, tapes = self.bits(word), dict(self._after[count])
            tapes[region.name] = tapes[region.name].after(self.index(address), value, size)
            self._after[count + 1] = tapes
        return self._after[len(stores)]

    def _made(self, data: Data) -> Integer:
        label: Any = data.label
        if data.function:
            operands, known = list(map(self.value, data.arguments)), self._computed.get(data)
            if not known or not all(map(are_alike, known[0], operands)):
                known = self._computed[data] = operands, data.function.run(*operands)
            return known[1]
        if isinstance(label, Streamed):
            is_stored = any(each.region is label.region for each in label.after)
            tape = self.tapes_after(label.after if is_stored else ())[label.region.name]
            return self.arrays.read(self.situation, tape, self.index(label.address), label.size)
        if isinstance(label, Lookup) and (spread := self._spread(label.address, label.offsets)):
            words = dict(zip(label.offsets, label.words, strict=True))
            entries = {
                choice: self.arrays.given(spread, choice, self.value(words[at]))
                for choice, at in spread.places()
                if at in words
            }
            return look_up(self.graph, self.arrays.index(spread), entries)
        if isinstance(label, Update) and (spread := self._spread(label.address, label.offsets)):
            (choice, rest), old = (
                divmod(label.offset - spread.first, spread.step),
                self.value(label.old),
            )
            if rest or not 0 <= choice <= spread.last:
                return old
            return self.arrays.stored(spread, choice, self.value(label.new), old)
        return super()._made(data)

    def left_by(self, call: Data) -> list[Integer]:
        self.translate([call])
        return self._left[call]

    def _results(self, applied: Applied) -> list[Integer]:
        """Paths that share a call share its outputs, which may be any numbers in a range."""
        given = (digits_of(self.value(word)) for words in applied.inputs.values() for word in words)
        key = (applied, tuple(given))
        if key not in self.graph.memo:
            self.graph.memo[key] = super()._results(applied)
        return cast(list[Integer], self.graph.memo[key])

    def _offsets(self, address: Known, low: int) -> tuple[Known, Known]:
        """In its region: as a plain sum, which may be off by the size of memory, and exactly."""
        bits = self.call.architecture.POINTER_BITS
        place = locate(address, bits)
        index = place.index if isinstance(place.index, Affine) else place.offsets.start
        return index, ((index - low) & ((1 << bits) - 1)) + low

    def index(self, address: Word) -> Known:
        if (number := as_number(address)) is None:
            raise NeedsNumbers("data decides an index into a slice")
        index, exact = self._offsets(number, 0)
        most = (1 << self.call.architecture.POINTER_BITS) - 1
        return (
            index
            if self.situation.implies(index) and self.situation.implies(most - index)
            else exact
        )

    def _spread(self, address: Word, offsets: range) -> Spread | None:
        if (address, offsets) not in self._spreads:
            number, found = as_number(address), None
            for index in self._offsets(number, offsets.start) if number is not None else ():
                found = found or self.situation.spread(index, offsets.start, offsets.stop - 1)
            self._spreads[address, offsets] = found
        return self._spreads[address, offsets]
