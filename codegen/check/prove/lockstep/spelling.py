"""The bits of public numbers. Nothing here depends on the path, so one proof keeps one of these."""

from __future__ import annotations

from codegen.check.prove.execute.affine import Affine, Known, Unknown, bounds
from codegen.check.prove.execute.expression import FUNCTIONS, is_zero
from codegen.check.prove.execute.facts import unknowns_in
from codegen.check.prove.words.checker.graph import Graph
from codegen.check.prove.words.checker.numbers import Digits, Integer, Symbolic, bits_of, unsigned

_WIDEST = 130
"""A number with a wider range than this many bits is one that only facts bound."""


class Spelling:
    """The low bits of a sum or a floor follow from the low bits of its parts, whatever its sign."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.ties: dict[Unknown, tuple[int, Known]] = {}
        """For the unknown of a join: the literal for its first way, and its value there."""
        self._free: dict[Unknown, list[int]] = {}
        self._made: dict[tuple[Known | Unknown, int], Digits] = {}

    def is_of_wide_input(self, value: Known) -> bool:
        """Whether it is of an input of more than 32 bits, and of no join or loop."""
        free = [each for each in unknowns_in([value]) if not each.operands]
        is_made = any(each.is_count or each in self.ties for each in free)
        return not is_made and any(each.high >> 32 for each in free)

    def low(self, value: Known, count: int) -> Digits:
        if isinstance(value, int):
            return bits_of(value & ((1 << count) - 1), count)
        if (value, count) not in self._made:
            least, most = bounds(value)
            needed = min(count, most.bit_length()) if least >= 0 else count
            self._made[value, count] = self._spelt(value, needed) + (0,) * (count - needed)
        return tuple(map(self.graph.latest, self._made[value, count]))

    def _spelt(self, value: Affine, count: int) -> Digits:
        return self._applied(*value.recipe, count) if value.recipe else self._sum(value, count)

    def _applied(self, operator: str, left: Known, right: Known, count: int) -> Digits:
        if operator == ">>":
            assert isinstance(right, int)
            return self.low(left, count + right)[right:]
        a, b = (unsigned(self.graph, self.low(each, count)) for each in (left, right))
        return bits_of(FUNCTIONS[operator](a, b), count)

    def _sum(self, value: Affine, count: int) -> Digits:
        """A sum that is also divided counts as one part, so that its pieces cancel bit by bit."""
        size, rest, constant = 1 << count, dict(value.terms), value.constant
        parts: list[tuple[int, Affine | Unknown]] = []
        while rest:
            unknown = max(rest, key=lambda each: each.serial)
            parts.append((rest.pop(unknown), unknown))
            inside = unknown.inside
            if inside and (len(inside.terms) > 1 or inside.constant):
                scale = min(rest.get(each, 0) // k for each, k in inside.terms.items())
                if scale and all(rest.get(each) == scale * k for each, k in inside.terms.items()):
                    parts.append((scale, inside))
                    rest = {each: k for each, k in rest.items() if each not in inside.terms}
                    constant -= scale * inside.constant
        weights: dict[int, int] = {}
        for weight, part in parts:
            wanted = count - ((weight & -weight).bit_length() - 1)
            if wanted <= 0:
                continue
            bits = (
                self.low(part, wanted) if isinstance(part, Affine) else self._unknown(part, wanted)
            )
            for at, bit in enumerate(bits):
                weights[bit] = weights.get(bit, 0) + (weight << at)
        constant += weights.pop(1, 0)
        half = size // 2
        signed = [((k + half - 1) % size - half + 1, bit) for bit, k in weights.items() if bit]
        terms = tuple((weight, ((bit, 0),)) for weight, bit in signed if weight % size)
        total: Integer = Symbolic(self.graph, terms, constant % size) if terms else constant % size
        return bits_of(total, count)

    def _unknown(self, unknown: Unknown, count: int) -> Digits:
        if (unknown, count) not in self._made:
            needed = min(count, unknown.high.bit_length()) if unknown.low >= 0 else count
            self._made[unknown, count] = self._defined(unknown, needed) + (0,) * (count - needed)
        return self._made[unknown, count]

    def _defined(self, unknown: Unknown, count: int) -> Digits:
        graph, operands = self.graph, unknown.operands
        if unknown.inside is not None:
            return self.low(unknown.inside, count + unknown.shift)[unknown.shift :]
        if unknown in self.ties:
            way, value = self.ties[unknown]
            return tuple(graph.both(way, bit) for bit in self.low(value, count))
        if unknown.operator == "=":
            return self.low(operands[0], count)
        if unknown.operator in FUNCTIONS:
            return self._applied(unknown.operator, operands[0], operands[-1], count)
        if unknown.operator == "zero":
            width = max(map(abs, bounds(operands[0]))).bit_length()
            if width <= _WIDEST:
                return bits_of(is_zero(unsigned(graph, self.low(operands[0], width))), count)
        bits = self._free.setdefault(unknown, [])
        bits += [graph.fresh(at) for at in range(len(bits), count)]
        return tuple(bits[:count])
