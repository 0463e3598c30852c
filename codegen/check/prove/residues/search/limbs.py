"""Guesses from samples which of the machine's values are limbs of the source's.

Nothing here is trusted. A value is matched when all its limbs have been seen, and no sooner: the
lowest limb of a product is also that of its first partial product, whose carry must still cancel.
"""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

from codegen.check.prove.residues.equalities import MACHINE, Equalities
from codegen.check.prove.residues.terms import (
    Atom,
    Polynomial,
    Value,
    atoms_in,
    key_of,
    limits,
)

from .samples import SAMPLES, Samples, Signature

MOST_TRIES, MOST_RIVALS = 12, 2
NEAR, MOST_BITS = 4, 32


@dataclass(eq=False)
class _Wanted:
    value: Polynomial
    limbs: dict[int, Signature]
    """By their lowest bits. One that does not vary is left out."""
    tries: int = MOST_TRIES


class Search:
    def __init__(self, known: Equalities, samples: Samples, limb_bits: int) -> None:
        self.known, self.samples, known.guide = known, samples, self
        self.terms, self.limb_bits = known.terms, limb_bits
        self.site: int | None = None
        self.first_doubt: int | None = None
        """The site of the first guess that no rule showed."""
        self._listed: set[object] = set()
        self._waiting: dict[Signature, list[_Wanted]] = {}
        self._seen: dict[Signature, list[Polynomial]] = {}
        """The latest of the machine's values with these samples."""
        self._steady: deque[tuple[Value, int]] = deque(maxlen=MOST_RIVALS + 1)
        """The limbs of the latest matches that did not vary, and so have not been seen."""
        self._pinned: set[int] = set()
        """The machine's atoms that others have given way to."""

    def wanted(self, value: Polynomial) -> None:
        """A value of the source."""
        if (
            value.low < 0
            or value.high == 1
            or value.key in self._listed
            or self.terms.is_joined(value)
        ):
            return
        self._listed.add(value.key)
        self._want_limbs_around(value)
        samples, mask = self.samples.of(value), (1 << self.limb_bits) - 1
        places = range(0, value.high.bit_length(), self.limb_bits)
        limbs = {at: tuple(((samples >> at) & mask).tolist()) for at in places}
        limbs = {at: each for at, each in limbs.items() if each.count(each[0]) < SAMPLES}
        if any(max(map(each.count, each[:3])) < SAMPLES * 7 // 8 for each in limbs.values()):
            entry = _Wanted(value, limbs)
            for signature in limbs.values():
                self._waiting.setdefault(signature, []).append(entry)

    def _want_limbs_around(self, value: Polynomial) -> None:
        """The machine computes whole limbs of a product before it shifts them."""
        atom, limb = value.atom, self.limb_bits
        if atom and atom.kind in ("floor", "slice") and (below := atom.start % limb):
            bits = below + value.high.bit_length()
            around = self.terms.cut(atom.operands[0], atom.start - below, bits + -bits % limb)
            if bits > limb and not isinstance(around, int):
                self.wanted(around)

    def seems_to_fit(self, total: Value, part: Atom) -> bool:
        """Whether a sum that may carry out of its lowest bits never does."""
        is_open = part.number >= MACHINE and part.equal is None
        may_carry = is_open and limits(total)[1] - part.high in (1, 2)
        return may_carry and bool(self.samples.of(total).max() <= part.high)

    def seen(self, value: Polynomial) -> Value | None:
        """A value of the machine. If the source may have it: it, a name for it, or its equal."""
        if (signature := self.samples.signature(value)) not in self._waiting:
            is_steady = self._steady and signature.count(signature[0]) == SAMPLES
            return self._as_steady_limb(value) if is_steady else None
        entries = [each for each in self._waiting[signature] if each.tries]
        if entries:
            held = value if value.atom and value.atom.number > 0 else self.terms.alias(value)
            others = [each for each in self._seen.get(signature, ()) if each.key != held.key]
            self._seen[signature] = [held, *others[:MOST_RIVALS]]
            for entry in sorted(entries, key=lambda each: -len(each.limbs)):
                rivals = [self._seen.get(each, []) for each in entry.limbs.values()]
                if all(rivals) and any(self._is_open(each[0]) for each in rivals):
                    self._match(entry, rivals)
            return held
        return value

    def _as_steady_limb(self, value: Polynomial) -> Value | None:
        """A limb that the samples leave constant mostly comes just after the others."""
        atom = value.atom
        if atom and self._is_open(value) and atom.number not in self._pinned and atom.high > 1:
            for each in reversed(self._steady):
                limb = self.known.latest(self.known.limb(*each, self.limb_bits))
                if self.samples.signature(limb) == self.samples.signature(
                    value
                ) and self.known.shown_equal(value, limb):
                    self._steady.remove(each)
                    self._pinned |= atoms_in([limb])
                    if atom.number not in self._pinned:
                        self.known.give_way(value, limb)
                    return limb
        return None

    def _is_open(self, limb: Polynomial) -> bool:
        atom = limb.atom
        return atom is not None and atom.number >= MACHINE and atom.equal is None

    def _match(self, entry: _Wanted, rivals: list[list[Polynomial]]) -> None:
        pairs = []
        for at, alike in zip(entry.limbs, rivals, strict=True):
            limb = self.known.latest(self.known.limb(entry.value, at, self.limb_bits))
            usable = (
                x for x in alike if self._is_open(x) or key_of(self.known.latest(x)) == key_of(limb)
            )
            found = next((each for each in usable if self.known.shown_equal(each, limb)), None)
            if found is None:
                entry.tries -= 1
                self.first_doubt = self.first_doubt or self.site
                return
            if found.atom and self._is_open(found):
                pairs.append((found, limb))
                if len(rivals) > 1 and key_of(found) != key_of(limb):
                    self.known.note_lowest(found, limb)
        entry.tries = 0
        places = range(0, entry.value.high.bit_length(), self.limb_bits)
        self._steady += [(entry.value, at) for at in places if at not in entry.limbs]
        for found, limb in pairs:
            self._pinned |= atoms_in([limb])
            if self._pinned.isdisjoint(atoms_in([found])):
                self.known.give_way(found, limb)

    def match_bits(self, own: Value, known: Value) -> bool:
        """Samples cannot tell single bits apart, so those near the two values are paired."""
        ours, others = self._bits_near(own), self._bits_near(known)
        theirs: dict[Signature, list[tuple[Atom, Value]]] = {}
        for atom in others:
            bit = self.terms.of({(atom.number,): 1, (): -atom.low})
            for each in (bit, 1 - bit) if atom.number < MACHINE and atom not in ours else ():
                theirs.setdefault(self.samples.signature(each), []).append((atom, each))
        is_news = False
        for atom in reversed(ours):
            bit = self.terms.of({(atom.number,): 1, (): -atom.low})
            for other, same in theirs.get(self.samples.signature(bit), [])[: MOST_RIVALS + 1]:
                later = max(atom, other, key=lambda each: each.number)
                is_open = atom.equal is None and other.equal is None
                if is_open and later.number not in self._pinned:
                    is_news |= self.known.join_bits(bit, same, later)
        return is_news

    def _bits_near(self, value: Value) -> list[Atom]:
        atoms, level, found = self.terms.atoms, atoms_in([value]), set[int]()
        for _ in range(NEAR):
            found |= level
            inner = (atoms[number] for number in level if atoms[number].equal is None)
            level = atoms_in(each for atom in inner for each in atom.operands) - found
        bits = [atoms[k] for k in sorted(found, reverse=True) if atoms[k].high - atoms[k].low == 1]
        return [each for each in bits if each.number > 0 and each.equal is None][:MOST_BITS]
