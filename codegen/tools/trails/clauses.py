"""Linear trails of at most some weight, as a formula in conjunctive normal form.

Matsui's bounds are clauses on the weights of runs of rounds, after Sun, Wang and Wang (ToSC 2021).
"""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise, permutations, product

from .space import Addition, Space, members

_FALSE = 1
Tally = list[int]
"""A number in unary: entry k is a literal that must hold if the number is at least k."""


class Clauses:
    """Generator g of the space is the variable g + 2."""

    def __init__(self, space: Space, weight: int, best: Sequence[int]) -> None:
        """`best[k - 1]` is the least weight of any k rounds in a row, as far as that is known."""
        rounds = len(space.additions)
        words = [word for state in space.states for word in state]
        words += [word for triples in space.additions for triple in triples for word in triple]
        self.generators = max(form.bit_length() for word in words for form in word)
        self.clauses = [[-_FALSE]]
        self._used = self.generators + 1
        self._literals = {0: _FALSE} | {1 << index: index + 2 for index in range(self.generators)}
        self._least, self._weight, self._rounds = [0, *best, *[0] * rounds], weight, rounds
        # Each state's bits come before the sums that contain them, so that these can share them.
        states = [
            [self._literal(form) for word in state for form in word] for state in space.states[::-1]
        ]
        self.clauses.append(states[0])
        self._runs: dict[tuple[int, int], Tally] = {}
        for index, triples in enumerate(space.additions):
            costs = [cost for triple in triples for cost in self._costs(triple)]
            self._runs[index, index + 1] = self._count(costs, self._most(index, index + 1))
        for length in range(2, rounds + 1):
            for start in range(rounds - length + 1):
                self._add_run(start, start + length)

    def at_least(self, start: int, end: int, weight: int) -> None:
        self.clauses.append(self._runs[start, end][weight : weight + 1] or [_FALSE])

    def at_most(self, start: int, end: int, weight: int) -> None:
        self.clauses += [[-literal] for literal in self._runs[start, end][weight + 1 :]]

    def _fresh(self, count: int) -> list[int]:
        self._used += count
        return list(range(self._used - count + 1, self._used + 1))

    def _literal(self, form: int) -> int:
        if form not in self._literals:
            bits = [1 << index for index in members(form)]
            bit = next((bit for bit in bits if form ^ bit in self._literals), bits[0])
            a, b, (c,) = self._literal(form ^ bit), self._literals[bit], self._fresh(1)
            self.clauses += [[-a, -b, -c], [a, b, -c], [a, -b, c], [-a, b, c]]
            self._literals[form] = c
        return self._literals[form]

    def _costs(self, triple: Addition) -> list[int]:
        """A literal for each position of an addition that halves its correlation."""
        columns = [[self._literal(form) for form in column] for column in zip(*triple, strict=True)]
        costs = [*self._fresh(len(columns) - 1), _FALSE]
        for position in range(1, len(columns)):
            literals = [*columns[position], costs[position], costs[position - 1]]
            self.clauses += [
                [sign * literal for sign, literal in zip(signs, literals, strict=True) if sign]
                for signs in _column_clauses()
            ]
        self.clauses += [[costs[0], a, -b] for a, b in permutations(columns[0], 2)]
        return costs[:-1]

    def _most(self, start: int, end: int) -> int:
        return max(self._weight - self._least[start] - self._least[self._rounds - end], 0)

    def _count(self, literals: Sequence[int], most: int) -> Tally:
        if len(literals) < 2:
            return [-_FALSE, *literals]
        half = len(literals) // 2
        left, right = self._count(literals[:half], most), self._count(literals[half:], most)
        total = self._tally(min(len(left) + len(right) - 2, most))
        self._add(left, right, total)
        return total

    def _add_run(self, start: int, end: int) -> None:
        total = self._runs[start, end] = self._tally(self._most(start, end))
        self.at_least(start, end, self._least[end - start])
        for middle in sorted({start + 1, end - 1}):
            self._add(self._runs[start, middle], self._runs[middle, end], total)

    def _tally(self, most: int) -> Tally:
        literals = self._fresh(most)
        self.clauses += [[-above, below] for below, above in pairwise(literals)]
        return [-_FALSE, *literals]

    def _add(self, left: Tally, right: Tally, total: Tally) -> None:
        """A sum that `total` has no room for is ruled out."""
        for (i, a), (j, b) in product(enumerate(left), enumerate(right)):
            if 0 < i + j <= len(total):
                self.clauses.append([-a, -b, *total[i + j : i + j + 1]])


@cache
def _column_clauses() -> list[tuple[int, ...]]:
    """Every shortest clause that holds of one position, as a sign or 0 for each of five bits.

    In Schulte-Geers' form of Wallen's rule: the three masks may differ only where a position costs,
    and their parity says whether the position below costs as this one does.
    """
    allowed = [
        (a, b, c, cost, cost ^ a ^ b ^ c)
        for a, b, c, cost in product((0, 1), repeat=4)
        if cost or a == b == c
    ]
    found: list[tuple[int, ...]] = []
    for signs in sorted(product((0, 1, -1), repeat=5), key=lambda signs: -signs.count(0)):
        holds = all(
            any(sign == 2 * bit - 1 for sign, bit in zip(signs, bits, strict=True))
            for bits in allowed
        )
        if holds and not any(
            all(old in (0, new) for old, new in zip(shorter, signs, strict=True))
            for shorter in found
        ):
            found.append(signs)
    return found
