"""Guesses from samples which of the machine's values are limbs of the source's.

A guess counts only once `shown_equal` has had a rule show it. A value is matched when all its limbs
have been seen, and no sooner: the lowest limb of a product is also that of its first partial
product, whose carry must still cancel.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np

from .gates import Gates
from .rules import Cases, bounds, is_multiple
from .splits import is_multiple_by_index
from .terms import (
    Atom,
    Polynomial,
    Terms,
    Value,
    atoms_in,
    computed,
    evaluated,
    key_of,
    limits,
    weights_of,
)

SAMPLES, MOST_TRIES, MOST_RIVALS = 32, 12, 2
NEAR, MOST_BITS = 4, 32
MOST_FAILURES = 50_000
_MACHINE = 1 << 32
"""The machine's atoms are numbered from here, so that rules expand them before the source's."""
Signature = tuple[int, ...]


@dataclass(eq=False)
class _Wanted:
    value: Polynomial
    limbs: dict[int, Signature]
    """By their lowest bits. One that does not vary is left out."""
    tries: int = MOST_TRIES


class Search:
    def __init__(self, terms: Terms, limb_bits: int) -> None:
        self.terms, self.limb_bits, terms.observer = terms, limb_bits, self.wanted
        self.site: int | None = None
        self.first_doubt: int | None = None
        """The site of the first guess that no rule showed."""
        self._cases, self._random, self._failures = Cases(terms), Random(0), 0
        self._gates = Gates(terms)
        self._samples: dict[int, Any] = {}
        self._signatures: dict[object, Signature] = {}
        self._answers: dict[object, bool] = {}
        self._listed: set[object] = set()
        self._waiting: dict[Signature, list[_Wanted]] = {}
        self._seen: dict[Signature, list[Polynomial]] = {}
        """The latest of the machine's values with these samples."""
        self._steady: deque[tuple[Value, int]] = deque(maxlen=MOST_RIVALS + 1)
        """The limbs of the latest matches that did not vary, and so have not been seen."""
        self._pinned: set[int] = set()
        """The machine's atoms that others have given way to."""

    def samples(self, value: Value) -> Any:
        known, atoms = self._samples, self.terms.atoms
        pending = [number for number in atoms_in([value]) if number not in known]
        while pending:
            atom = atoms[pending[-1]]
            if missing := [number for number in atoms_in(atom.operands) if number not in known]:
                pending += missing
            elif atom.operands:
                known[pending.pop()] = computed(atom, atom.operands, known)
            elif pending.pop() not in known:
                drawn = [self._drawn(atom.low, atom.high) for _ in range(SAMPLES)]
                known[atom.number] = np.array(drawn, dtype=object)
        return (
            evaluated(value, known)
            if not isinstance(value, int)
            else np.full(SAMPLES, value, object)
        )

    def keep_small(self, value: Value, ends: Sequence[int]) -> None:
        """An input that may be an index is sampled below what it may be compared with."""
        for number in atoms_in([value]):
            most = [
                min(self._random.choice(ends) * 9 // 8, limits(value)[1]) for _ in range(SAMPLES)
            ]
            self._samples[number] = np.array([self._random.randint(0, k) for k in most], object)

    def _drawn(self, low: int, high: int) -> int:
        """Often near an end or the middle, where sums overflow."""
        draw = self._random.random
        if draw() < 0.7:
            return self._random.randint(low, high)
        near = int((high - low) * (draw() - 0.5) ** 3 / 8)
        return low + (near + (high - low + 1) // 2 * (draw() < 0.5)) % (high - low + 1)

    def signature(self, value: Value) -> Signature:
        found = self._signatures.get(key := key_of(value))
        if found is None:
            found = self._signatures[key] = tuple(self.samples(value).tolist())
        return found

    def wanted(self, value: Polynomial) -> Value:
        """A value of the source."""
        if (
            value.low < 0
            or value.high == 1
            or value.key in self._listed
            or self.terms.is_joined(value)
        ):
            return value
        self._listed.add(value.key)
        self._want_limbs_around(value)
        samples, mask = self.samples(value), (1 << self.limb_bits) - 1
        places = range(0, value.high.bit_length(), self.limb_bits)
        limbs = {at: tuple(((samples >> at) & mask).tolist()) for at in places}
        limbs = {at: each for at, each in limbs.items() if each.count(each[0]) < SAMPLES}
        if any(max(map(each.count, each[:3])) < SAMPLES * 7 // 8 for each in limbs.values()):
            entry = _Wanted(value, limbs)
            for signature in limbs.values():
                self._waiting.setdefault(signature, []).append(entry)
        return value

    def _want_limbs_around(self, value: Polynomial) -> None:
        """The machine computes whole limbs of a product before it shifts them."""
        atom, limb = value.atom, self.limb_bits
        if atom and atom.kind in ("floor", "slice") and (below := atom.start % limb):
            bits = below + value.high.bit_length()
            around = self.terms.cut(atom.operands[0], atom.start - below, bits + -bits % limb)
            if bits > limb and not isinstance(around, int):
                self.wanted(around)

    def turn_to_machine(self) -> None:
        self.terms.first_number, self.terms.observer = _MACHINE, self._cut

    def _cut(self, value: Polynomial) -> Value:
        """Code drops a carry that a product has no room for, which its terms do not show."""
        if (atom := value.atom) is None:
            return value
        if atom.kind == "slice" and not atom.start and self._is_open(value):
            total = atom.operands[0]
            may_carry = limits(total)[0] >= 0 and limits(total)[1] - atom.high in (1, 2)
            if may_carry and self.samples(total).max() <= atom.high >= bounds(total)[1]:
                return self.seen(self.terms.named(total, 0, atom.high))
        return self.seen(value)

    def seen(self, value: Value) -> Value:
        """A value of the machine. Gives an equal one, in the source's terms if it can."""
        if isinstance(value, int):
            return value
        if (signature := self.signature(value)) not in self._waiting:
            is_steady = self._steady and signature.count(signature[0]) == SAMPLES
            return self._as_steady_limb(value) if is_steady else value
        entries = [each for each in self._waiting[signature] if each.tries]
        if entries:
            held = value if value.atom and value.atom.number > 0 else self.terms.alias(value)
            others = [each for each in self._seen.get(signature, ()) if each.key != held.key]
            self._seen[signature] = [held, *others[:MOST_RIVALS]]
            for entry in sorted(entries, key=lambda each: -len(each.limbs)):
                rivals = [self._seen.get(each, []) for each in entry.limbs.values()]
                if all(rivals) and any(self._is_open(each[0]) for each in rivals):
                    self._match(entry, rivals)
            value = held
        return self.latest(value)

    def _as_steady_limb(self, value: Polynomial) -> Value:
        """A limb that the samples leave constant mostly comes just after the others."""
        atom = value.atom
        if atom and self._is_open(value) and atom.number not in self._pinned and atom.high > 1:
            for each in reversed(self._steady):
                limb = self.latest(self.limb(*each, self.limb_bits))
                if self.signature(limb) == self.signature(value) and self.shown_equal(value, limb):
                    self._steady.remove(each)
                    self._pinned |= atoms_in([limb])
                    atom.equal = None if atom.number in self._pinned else limb
                    return limb
        return value

    def limb(self, value: Value, start: int, bits: int) -> Value:
        """Of a value of the source, and so numbered among the source's."""
        self.terms.first_number = 1
        found = self.terms.cut(value, start, bits)
        self.terms.first_number = _MACHINE
        return found

    def _is_open(self, limb: Polynomial) -> bool:
        atom = limb.atom
        return atom is not None and atom.number >= _MACHINE and atom.equal is None

    def _match(self, entry: _Wanted, rivals: list[list[Polynomial]]) -> None:
        pairs = []
        for at, alike in zip(entry.limbs, rivals, strict=True):
            limb = self.latest(self.limb(entry.value, at, self.limb_bits))
            usable = (
                x for x in alike if self._is_open(x) or key_of(self.latest(x)) == key_of(limb)
            )
            found = next((each for each in usable if self.shown_equal(each, limb)), None)
            if found is None:
                entry.tries -= 1
                self.first_doubt = self.first_doubt or self.site
                return
            if found.atom and self._is_open(found):
                pairs.append((found.atom, limb))
                if len(rivals) > 1 and key_of(found) != key_of(limb):
                    self.terms.note_lowest(found.atom, limb)
        entry.tries = 0
        places = range(0, entry.value.high.bit_length(), self.limb_bits)
        self._steady += [(entry.value, at) for at in places if at not in entry.limbs]
        for atom, limb in pairs:
            self._pinned |= atoms_in([limb])
            if atom.number not in self._pinned:
                atom.equal = limb

    def latest(self, value: Value) -> Value:
        """With each atom that has given way replaced."""
        atoms = self.terms.atoms
        if isinstance(value, int) or all(atoms[k].equal is None for k in atoms_in([value])):
            return value
        known = {k: atoms[k].equal for k in atoms_in([value])}
        own = {k: self.terms.of({(k,): 1}) for k, same in known.items() if same is None}
        found: Value = evaluated(value, known | own)
        return found

    def shown_equal(self, own: Value, known: Value) -> bool:
        """Two values in a range of 2^k numbers are equal if they are congruent modulo 2^k."""
        if key_of(own) == key_of(known):
            return True
        (a, b), (c, d) = limits(own), limits(known)
        return self.shown_congruent(own, known, 1 << (max(b, d) - min(a, c)).bit_length())

    def shown_congruent(self, own: Value, known: Value, modulus: int) -> bool:
        """The first is the machine's, and the modulus a power of two."""
        own, known = self.latest(own), self.latest(known)
        if isinstance(gap := own - known, int):
            return gap % modulus == 0
        key = (gap.key, modulus)
        if key not in self._answers and self._failures < MOST_FAILURES:
            self._answers[key] = False
            self._answers[key] = (
                is_multiple(gap, modulus)
                or (self._match_bits(own, known) and is_multiple(gap, modulus))
                or is_multiple_by_index(self.terms, gap, modulus)
                or self._cases.is_multiple(gap, modulus)
                or self._gates.are_congruent(own, known, modulus.bit_length() - 1)
            )
            self._failures += not self._answers[key]
        return self._answers.get(key, False)

    def _match_bits(self, own: Value, known: Value) -> bool:
        """Samples cannot tell single bits apart, so those near the two values are paired."""
        ours, others = self._bits_near(own), self._bits_near(known)
        theirs: dict[Signature, list[tuple[Atom, Value]]] = {}
        for atom in others:
            bit = self.terms.of({(atom.number,): 1, (): -atom.low})
            for each in (bit, 1 - bit) if atom.number < _MACHINE and atom not in ours else ():
                theirs.setdefault(self.signature(each), []).append((atom, each))
        is_news = False
        for atom in reversed(ours):
            bit = self.terms.of({(atom.number,): 1, (): -atom.low})
            for other, same in theirs.get(self.signature(bit), [])[: MOST_RIVALS + 1]:
                later = max(atom, other, key=lambda each: each.number)
                is_open = atom.equal is None and other.equal is None
                if (
                    is_open
                    and later.number not in self._pinned
                    and self._is_same_bit(gap := bit - same)
                ):
                    # The gap is 0, and has the later atom with the weight 1 or -1.
                    weight = weights_of(gap)[later.number,]
                    later.equal, is_news = self.terms.of({(later.number,): 1}) - gap * weight, True
        return is_news

    def _is_same_bit(self, gap: Value) -> bool:
        return is_multiple(gap, 2) or (not isinstance(gap, int) and self._cases.is_multiple(gap, 2))

    def _bits_near(self, value: Value) -> list[Atom]:
        atoms, level, found = self.terms.atoms, atoms_in([value]), set[int]()
        for _ in range(NEAR):
            found |= level
            inner = (atoms[number] for number in level if atoms[number].equal is None)
            level = atoms_in(each for atom in inner for each in atom.operands) - found
        bits = [atoms[k] for k in sorted(found, reverse=True) if atoms[k].high - atoms[k].low == 1]
        return [each for each in bits if each.number > 0 and each.equal is None][:MOST_BITS]
