"""Circuits for the 256-entry tables that are an inverse in GF(256) between two affine maps.

The field is recovered from the table alone. The circuit is the usual one over GF(16): x is a pair
(h, l), its norm is a product of those plus linear terms, and its inverse is linear in h / norm and
l / norm. A product in GF(16) is nine ANDs of linear forms (Karatsuba's method, twice). Every linear
layer between is solved for on truth tables, and the best of some choices of basis is kept.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import xor
from random import Random

from .xor_networks import Gates, Span, add_sums

_SIZE, _ORDER = 256, 255
_FULL = (1 << _SIZE) - 1
_SKETCHES, _TRIALS = 400, 12

SmallBox = Callable[[list[int], list[int], Gates], None]
"""Adds gates for targets that are functions of four signals."""


def inverse_circuit(
    entries: Sequence[int], inputs: list[int], targets: list[int], small_box: SmallBox
) -> Gates | None:
    found = _recover(entries) if len(entries) == len(set(entries)) == _SIZE else None
    if found is None:
        return None
    field, rng = _Field(*found), Random(0)
    plans = sorted((_Plan(field, rng) for _ in range(_SKETCHES)), key=_Plan.weight)
    circuits = [plan.gates(inputs, targets, small_box) for plan in plans[:_TRIALS]]
    return min((gates for gates in circuits if gates), key=len, default=None)


def _recover(entries: Sequence[int]) -> tuple[int, list[int]] | None:
    """The input that stands for 0, and the powers of a generator, less that input."""
    # An inverse takes each difference to one other four times, and one of the four inputs is 0.
    poles = set(range(_SIZE))
    for step in (1, 2, 4, 8, 16):
        changes = [entries[x] ^ entries[x ^ step] for x in range(_SIZE)]
        poles &= {x for x in range(_SIZE) if changes.count(changes[x]) == 4}
    for pole in sorted(poles):
        table = [entries[x ^ pole] ^ entries[pole] for x in range(_SIZE)]
        if powers := _powers(table):
            return pole, powers
    return None


def _powers(table: list[int]) -> list[int] | None:
    """Sums of outputs give x y / (x + y), whatever the maps, and so x^2 / z (Hua's identity)."""
    source = {output: x for x, output in enumerate(table)}

    def square_over(x: int, z: int) -> int:
        return x if x == z else x ^ source.get(table[x] ^ table[x ^ z], 0)

    for generator in range(2, 32):
        powers = [1, generator]
        while len(powers) < _ORDER:
            powers.append(square_over(powers[-1], powers[-2]))
        if len(set(powers) - {0}) == _ORDER:
            return powers
    return None


class _Field:
    """A nonzero element is its logarithm. A signal is a function of the table's input."""

    def __init__(self, pole: int, powers: list[int]) -> None:
        self.pole, self._powers = pole, powers
        self._bits = {
            degree: [
                reduce(xor, (powers[(log << k) % _ORDER] for k in range(degree))) & 1
                for log in range(_ORDER)
            ]
            for degree in (4, 8)
        }
        self._traces: dict[tuple[int, int], int] = {}

    def trace(self, factor: int, power: int = 1) -> int:
        """The signal Tr(factor * x^power). The norm's powers lie in GF(16), and take its trace."""
        key = factor % _ORDER, power
        if key not in self._traces:
            bits = self._bits[8 if power == 1 else 4]
            self._traces[key] = sum(
                bits[(factor + power * log) % _ORDER] << (x ^ self.pole)
                for log, x in enumerate(self._powers)
            )
        return self._traces[key]


class _Plan:
    """One choice of h, l, the nine forms, and a scale for the norm."""

    def __init__(self, field: _Field, rng: Random) -> None:
        self._field = field
        halves = [part + 17 * rng.randrange(15) for part in rng.sample(range(17), 2)]
        # GF(16)* is five cosets of GF(4)*, and any three of them will do.
        self._scales = [17 * (c + 5 * k) for c in rng.sample(range(5), 3) for k in range(3)]
        self._forms = [[field.trace(half + scale) for scale in self._scales] for half in halves]
        self._turn = 17 * rng.randrange(15)

    def weight(self) -> int:
        """The terms of the forms, which is a guide to the first layer's XORs."""
        return sum(
            ((form >> (1 << bit)) ^ form) & 1
            for forms in self._forms
            for form in forms
            for bit in range(8)
        )

    def gates(self, inputs: list[int], targets: list[int], small_box: SmallBox) -> Gates | None:
        field, (high, low) = self._field, self._forms
        gates: Gates = {}

        def products(left: list[int], right: list[int]) -> list[int]:
            for a, b in zip(left, right, strict=True):
                gates.setdefault(a & b, ("and", a, b))
            return [a & b for a, b in zip(left, right, strict=True)]

        if not add_sums([*high, *low], inputs, _FULL, gates):
            return None
        linear = [*inputs, *gates]
        terms = products(high, low)
        norm = self._cheapest_norm(terms, linear)
        scaled = [field.trace(self._turn + scale, -17) for scale in self._scales]
        basis = [scaled[k] for k in (0, 1, 3, 4)]
        if len(norm) < 4 or not self._add_norm(norm, terms, linear, gates):
            return None
        small_box(basis, norm, gates)
        add_sums(scaled, basis, _FULL, gates)
        outputs = [*products(high, scaled), *products(low, scaled)]
        return gates if add_sums(targets, outputs, _FULL, gates) else None

    def _cheapest_norm(self, terms: list[int], linear: list[int]) -> list[int]:
        """Four independent bits of the norm, with the fewest terms."""
        span, known = Span([*terms, *linear, _FULL]), set(linear)

        def cost(signal: int) -> int:
            parts = span.terms(signal) or frozenset()
            rest = reduce(xor, parts - {*terms}, 0)
            return len(parts & {*terms}) + (bool(rest) + (rest not in known)) * bool(rest)

        chosen: list[int] = []
        for signal in sorted((self._field.trace(17 * k, 17) for k in range(15)), key=cost):
            if len(Span([*chosen, signal])) > len(chosen):
                chosen.append(signal)
        return chosen

    @staticmethod
    def _add_norm(norm: list[int], terms: list[int], linear: list[int], gates: Gates) -> bool:
        """The linear part of each bit is made first, from all that the first layer has."""
        span = Span([*terms, *linear, _FULL])
        rests = [reduce(xor, (span.terms(bit) or frozenset()) - {*terms}, 0) for bit in norm]
        rests = [rest for rest in rests if rest]
        return add_sums(rests, linear, _FULL, gates) and add_sums(
            norm, [*terms, *rests], _FULL, gates
        )
