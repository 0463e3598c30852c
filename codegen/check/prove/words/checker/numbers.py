"""Integers whose bits are literals. Instruction semantics and the source both compute on them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import zip_longest
from math import gcd, prod
from typing import TypeAlias

from .graph import ALL_LANES, MAJORITY, XOR3, Graph, Sum, Weights

Integer: TypeAlias = "Symbolic | int"
Digits = tuple[int, ...]
"""Two's complement, lowest first. The last is the sign, which goes on for ever."""
Part = tuple[int, tuple[Digits, ...]]
"""A weight, and one or two factors."""
MOST_GATE_PRODUCTS = 81
"""A product of more pairs of digits has no gates; only its sum says what it is."""
MOST_ADDERS = 6
"""Nor has a sum with more terms than this for each digit."""
MOST_TABLE_BITS = 10


class Symbolic:
    """A sum of parts, which gets digits when they are asked for."""

    __slots__ = ("_digits", "constant", "graph", "parts")

    def __init__(
        self, graph: Graph, parts: tuple[Part, ...], constant: int, digits: Digits | None = None
    ) -> None:
        self.graph, self.parts, self.constant, self._digits = graph, parts, constant, digits

    @property
    def digits(self) -> Digits:
        if self._digits is None:
            self._digits = _digits_of_sum(self.graph, self.parts, self.constant)
        return self._digits

    def lowest(self, count: int) -> Digits:
        """Its digits, of which the search is shown only so many."""
        return self._digits or _digits_of_sum(self.graph, self.parts, self.constant, count)

    def __add__(self, other: Integer) -> Integer:
        if isinstance(other, int):
            return Symbolic(self.graph, self.parts, self.constant + other) if other else self
        return Symbolic(self.graph, self.parts + other.parts, self.constant + other.constant)

    def __sub__(self, other: Integer) -> Integer:
        return self + other * -1

    def __rsub__(self, other: int) -> Integer:
        return self * -1 + other

    def __mul__(self, other: Integer) -> Integer:
        if isinstance(other, int):
            parts = tuple((weight * other, factors) for weight, factors in self.parts)
            return Symbolic(self.graph, parts, self.constant * other) if other else 0
        short, long = sorted((self.digits, other.digits), key=lambda each: (len(each), each))
        if len(short) == 2 and not short[1]:
            return number(self.graph, [self.graph.both(short[0], each) for each in long])
        return Symbolic(self.graph, ((1, (short, long)),), 0)

    def __lshift__(self, amount: int) -> Integer:
        return number(self.graph, (0,) * amount + self.digits)

    def __rshift__(self, amount: int) -> Integer:
        digits = self.digits
        rest = digits[amount:] or digits[-1:]
        if (high := self.graph.highs.get(digits)) is not None:
            _bound(self.graph, rest, high >> amount)
        return number(self.graph, rest)

    def _bitwise(self, other: Integer, gate: Callable[[int, int], int]) -> Integer:
        a, b = self.digits, digits_of(other)
        pairs = zip_longest(a, b, fillvalue=a[-1] if len(a) < len(b) else b[-1])
        return number(self.graph, [gate(x, y) for x, y in pairs])

    def __and__(self, other: Integer) -> Integer:
        if isinstance(other, int) and other >= 0 and not other & (other + 1):
            return unsigned(self.graph, bits_of(self, other.bit_length()))
        return self._bitwise(other, self.graph.both)

    def __or__(self, other: Integer) -> Integer:
        return self._bitwise(other, self.graph.either)

    def __xor__(self, other: Integer) -> Integer:
        return self._bitwise(other, self.graph.xor)

    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__

    def is_zero(self) -> Integer:
        found = 1
        for digit in sorted(set(self.digits)):
            found = self.graph.both(found, digit ^ 1)
        self.graph.tests.add(found >> 1)
        return unsigned(self.graph, [found])


def number(graph: Graph, digits: Sequence[int]) -> Integer:
    if max(digits) < 2:
        return sum(bit << at for at, bit in enumerate(digits)) - (digits[-1] << len(digits))
    kept = _trimmed(digits)
    return Symbolic(graph, ((1, (kept,)),), 0, kept)


def unsigned(graph: Graph, bits: Sequence[int]) -> Integer:
    return number(graph, (*bits, 0))


def _trimmed(digits: Sequence[int]) -> Digits:
    end = len(digits)
    while end > 1 and digits[end - 2] == digits[-1]:
        end -= 1
    return tuple(digits[:end])


def digits_of(value: Integer) -> Digits:
    if isinstance(value, int):
        return tuple([(value >> at) & 1 for at in range(value.bit_length() + 1)])
    return value.digits


def are_alike(first: Integer, second: Integer) -> bool:
    """Whether they are spelt the same. It makes no gates."""
    if isinstance(first, int) or isinstance(second, int):
        return first == second
    return (first.parts, first.constant) == (second.parts, second.constant)


def bits_of(value: Integer, count: int) -> Digits:
    """Its lowest bits, with no sign after them."""
    digits = digits_of(value) if isinstance(value, int) else value.lowest(count)
    return digits[:count] + digits[-1:] * (count - len(digits))


def choose(graph: Graph, condition: int, yes: Integer, no: Integer) -> Integer:
    if condition < 2 or yes is no:
        return yes if condition else no
    count = max(len(digits_of(yes)), len(digits_of(no)))
    pairs = zip(bits_of(yes, count), bits_of(no, count), strict=True)
    return number(graph, [graph.choose(condition, a, b) for a, b in pairs])


def look_up(graph: Graph, index: Integer, entries: Mapping[int, Integer]) -> Integer:
    """The index is one of the keys. Any other gives some value."""
    bits = bits_of(index, max(entries).bit_length())
    nodes = list(dict.fromkeys(bit >> 1 for bit in bits if bit > 1))
    keys = [sum((bit & 1) << at for at, bit in enumerate(bits))]
    for node in nodes:
        change = sum(1 << at for at, bit in enumerate(bits) if bit >> 1 == node)
        keys += [key ^ change for key in keys]
    rows, literals = [entries.get(key, 0) for key in keys], [2 * node for node in nodes]
    numbers = tuple(row for row in rows if isinstance(row, int))
    if len(numbers) == len(rows) and 0 < len(nodes) <= MOST_TABLE_BITS:
        tables = graph.memo.get(numbers)
        if not isinstance(tables, list):
            tables = graph.memo[numbers] = [
                sum(((row >> at) & 1) << k for k, row in enumerate(numbers))
                for at in range(max(numbers).bit_length())
            ]
        return unsigned(graph, [graph.gate(table, literals) for table in tables])
    for literal in literals:
        rows = [choose(graph, literal, rows[k + 1], rows[k]) for k in range(0, len(rows), 2)]
    return rows[0]


def _weighted(digits: Digits) -> list[tuple[int, int]]:
    last = len(digits) - 1
    return [((-1 if at == last else 1) << at, each) for at, each in enumerate(digits) if each]


def _polynomial(graph: Graph, parts: Sequence[Part], constant: int) -> Weights:
    total: Weights = {(): constant}
    for scale, factors in parts:
        terms: Weights = {(): scale}
        for digits in factors:
            linear: Weights = {(): 0}
            for weight, literal in _weighted(tuple(map(graph.latest, digits))):
                linear[()] += weight * (literal & 1)
                if literal > 1:
                    key = (literal >> 1,)
                    linear[key] = linear.get(key, 0) + (-weight if literal & 1 else weight)
            before, terms = terms, {}
            for a, x in before.items():
                for b, y in linear.items() if x else ():
                    key_ab = b if a == b else a + b if a > b else b + a
                    terms[key_ab] = terms.get(key_ab, 0) + x * y
        for monomial, weight in terms.items():
            total[monomial] = total.get(monomial, 0) + weight
    return total


def _digits_of_sum(
    graph: Graph, parts: tuple[Part, ...], constant: int, count: int | None = None
) -> Digits:
    key = (tuple(sorted(parts)), constant)
    made = graph.memo.get(key)
    if not isinstance(made, Sum):
        made = graph.memo[key] = _new_sum(graph, parts, constant)
    places = range(made.used, len(made.digits[:count]))
    if places:
        made.used = places.stop
        if graph.observer:
            graph.observer.digits_used(made, places)
    digits = _trimmed([graph.latest(digit) for digit in made.digits])
    if made.high is not None:
        _bound(graph, digits, made.high)
    return digits


def _bound(graph: Graph, digits: Digits, high: int) -> None:
    if not digits[-1] and high < _high(graph, digits):
        graph.highs[digits] = high


def _high(graph: Graph, digits: Digits) -> int:
    """Of a number that is never negative."""
    found = graph.highs.get(digits)
    return sum(1 << at for at, digit in enumerate(digits) if digit) if found is None else found


def _new_sum(graph: Graph, parts: tuple[Part, ...], constant: int) -> Sum:
    first, observer, graph.observer = len(graph.gates), graph.observer, None
    operands = {digit >> 1 for _, listed in parts for each in listed for digit in each}
    polynomial = partial(_polynomial, graph, parts, constant)
    made = Sum(polynomial, _added(graph, parts, constant))
    graph.observer, made.nodes = observer, range(first, len(graph.gates))
    if not any(each[-1] for _, listed in parts for each in listed) and not made.digits[-1]:
        tops = (w * prod(_high(graph, each) for each in listed) for w, listed in parts if w > 0)
        made.high = constant + sum(tops)
        for digit in made.digits[made.high.bit_length() :]:
            graph.record(digit, 0)
        made.digits = [*made.digits[:-1][: made.high.bit_length()], 0]
    # A limb's carry may be a gate inside the whole sum, which nothing else stands for.
    for digit in made.digits:
        is_own = digit >> 1 >= first or digit in made.digits[-2:]
        if is_own and digit > 1 and digit >> 1 not in operands:
            graph.sums.setdefault(digit >> 1, made)
    if observer:
        observer.sum_made(made)
    return made


def _added(graph: Graph, parts: Sequence[Part], constant: int) -> list[int]:
    products = [len(each[0]) * len(each[1]) for _, each in parts if len(each) > 1]
    rows = sum(abs(weight).bit_count() for weight, each in parts if len(each[0]) > 10)
    if max(products, default=0) <= MOST_GATE_PRODUCTS and rows <= MOST_ADDERS:
        return _adders(graph, parts, constant)
    *samples, sign = _product_samples(graph, parts, constant)
    factors = [each for _, listed in parts for each in listed]
    is_signed = min(constant, *(w for w, _ in parts)) < 0 or any(each[-1] for each in factors)
    lowest = [weight << sum(_zeros(each) for each in listed) for weight, listed in parts]
    zeros = (gcd(constant, *lowest) & -gcd(constant, *lowest)).bit_length() - 1
    digits = [graph.variable(sample) if at >= zeros else 0 for at, sample in enumerate(samples)]
    return [*digits, graph.variable(sign) if is_signed else 0]


def _zeros(digits: Digits) -> int:
    return next((at for at, digit in enumerate(digits) if digit), 0)


def _columns(terms: Sequence[tuple[int, int]], low: int, high: int) -> list[list[int]]:
    """Terms of positive weight, each in the columns where its weight has a 1; and a sign's."""
    columns: list[list[int]] = [[] for _ in range(max(high, ~low, 0).bit_length() + 1)]
    for weight, item in terms:
        weight &= (1 << len(columns)) - 1
        while weight:
            columns[(weight & -weight).bit_length() - 1].append(item)
            weight &= weight - 1
    return columns


def _adders(graph: Graph, parts: Sequence[Part], constant: int) -> list[int]:
    """Ripple carries. So a sum has the same gates whether it is made whole or limb by limb."""
    low, terms = constant, []
    for scale, factors in parts:
        products = [(scale * weight, each) for weight, each in _weighted(factors[0])]
        for other in map(_weighted, factors[1:]):
            products = [(a * b, graph.both(x, y)) for a, x in products for b, y in other]
        for weight, literal in products:
            if literal > 1:
                terms.append((abs(weight), literal ^ (weight < 0)))
            low += min(weight, 0) if literal > 1 else weight * literal
    columns = _columns([*terms, (low, 1)], low, low + sum(weight for weight, _ in terms))
    digits = []
    for at, column in enumerate(columns[: len(columns) - (low >= 0)]):
        if len(column) == 2 and _are_disjoint(graph, *column):
            column = [graph.xor(*column)]
        while len(column) > 1:
            three, column = [*column[:3], 0][:3], column[3:]
            if at + 1 < len(columns) - (low >= 0):
                columns[at + 1].append(graph.gate(MAJORITY, three))
            column.append(graph.gate(XOR3, three))
        digits.append(column[0] if column else 0)
    return digits + [0] * (low >= 0)


def _are_disjoint(graph: Graph, first: int, second: int) -> bool:
    """As `c & x` and `~c & y` are, whose sum is a choice and has no carry."""
    if graph.sample(first) & graph.sample(second):
        return False
    pair = [graph.gates[each >> 1] or () for each in (first, second)]
    inputs = list({*pair[0][1:], *pair[1][1:]} - {first >> 1, second >> 1})
    if not all(pair) or len(inputs) > 3:
        return False
    values = dict(zip(inputs, (0xAA, 0xCC, 0xF0), strict=False))
    graph.run(sorted([first >> 1, second >> 1]), values)
    return not (values[first >> 1] ^ -(first & 1)) & (values[second >> 1] ^ -(second & 1)) & 0xFF


def _product_samples(graph: Graph, parts: Sequence[Part], constant: int) -> list[int]:
    """One for each digit that the sum may need."""
    low, terms = constant, []
    for scale, factors in parts:
        products = [(scale, ALL_LANES)]
        for digits in factors:
            weighted = [(weight, graph.sample(each)) for weight, each in _weighted(digits)]
            products = [(a * b, x & y) for a, x in products for b, y in weighted]
        terms += [(w, lanes) if w > 0 else (-w, lanes ^ ALL_LANES) for w, lanes in products]
        low += sum(weight for weight, _ in products if weight < 0)
    columns = _columns([*terms, (low, ALL_LANES)], low, low + sum(weight for weight, _ in terms))
    samples, carries = [], list[int]()
    for column in columns:
        column += [*carries, 0]
        total, carries = column[0], []
        for a, b in zip(column[1::2], [*column[2::2], 0], strict=False):
            carries.append((a & b) | (total & (a ^ b)))
            total ^= a ^ b
        samples.append(total)
    return samples
