"""Hands values that are made by XORs and masks to the prover of word code, bit by bit."""

from __future__ import annotations

from functools import reduce

from codegen.check.prove.execute.expression import FUNCTIONS, is_zero
from codegen.check.prove.words.checker.graph import Graph
from codegen.check.prove.words.checker.numbers import Integer, bits_of, unsigned
from codegen.check.prove.words.search.sweep import Search

from .terms import Atom, Terms, Value, atoms_in, evaluated

LARGEST_CONE = 3000
_BITWISE = ("&", "|", "^")


class Gates:
    def __init__(self, terms: Terms) -> None:
        self.atoms, self.graph = terms.atoms, Graph()
        self.search = Search(self.graph, is_masked=False)
        self._bits: dict[int, Integer] = {}

    def are_congruent(self, own: Value, known: Value, bits: int) -> bool:
        """The second is the source's. Any atom that is not of bits counts as unknown."""
        cones = [self._cone(value) for value in (known, own)]
        kinds = {self.atoms[number].kind for cone in cones for number in cone}
        if kinds.isdisjoint(_BITWISE) or sum(map(len, cones)) > LARGEST_CONE:
            return False
        words, self.graph.sought = [], 0
        for value, cone in zip((known, own), cones, strict=True):
            for number in sorted(cone, key=abs):
                self._of(self.atoms[number])
            words.append(bits_of(evaluated(value, self._bits), bits))
            self.graph.sought = len(self.graph.gates)
        self.search.refresh()
        return all(self.graph.equate(a, b, is_brief=True) for b, a in zip(*words, strict=True))

    def _sources(self, atom: Atom) -> tuple[Value, ...]:
        if atom.equal is not None:
            return (atom.equal,)
        return () if atom.kind == "choice" else atom.operands

    def _cone(self, value: Value) -> set[int]:
        cone, pending = set[int](), atoms_in([value])
        while pending and len(cone) <= LARGEST_CONE:
            cone |= pending
            new = (self.atoms[number] for number in pending)
            pending = atoms_in(each for atom in new for each in self._sources(atom)) - cone
        return cone

    def _of(self, atom: Atom) -> None:
        if atom.number in self._bits:
            return
        sources = self._sources(atom)
        for number in atoms_in(sources):
            self._of(self.atoms[number])
        given = [evaluated(each, self._bits) for each in sources]
        if not given:
            count = (atom.high - atom.low).bit_length()
            found = unsigned(self.graph, [self.graph.fresh() for _ in range(count)]) + atom.low
        elif atom.equal is not None or atom.kind == "name":
            found = given[0]
        elif atom.kind == "slice":
            found = unsigned(self.graph, bits_of(given[0], atom.start + atom.width)[atom.start :])
        elif atom.kind == "floor":
            found = given[0] >> atom.start
        elif atom.kind == "zero":
            found = is_zero(given[0])
        else:
            found = reduce(FUNCTIONS[atom.kind], given)
        self._bits[atom.number] = found
