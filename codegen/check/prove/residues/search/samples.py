"""The values of polynomials on a few inputs. They steer the search, and no proof relies on them."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random
from typing import Any

import numpy as np

from codegen.check.prove.residues.terms import (
    Terms,
    Value,
    atoms_in,
    computed,
    evaluated,
    key_of,
    limits,
)

SAMPLES = 32
Signature = tuple[int, ...]


class Samples:
    def __init__(self, terms: Terms) -> None:
        self.terms, self._random = terms, Random(0)
        self._samples: dict[int, Any] = {}
        self._signatures: dict[object, Signature] = {}

    def of(self, value: Value) -> Any:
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
            found = self._signatures[key] = tuple(self.of(value).tolist())
        return found
