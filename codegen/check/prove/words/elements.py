"""Elements of fields, as terms in a normal form, and the bits that are known to hold them.

A product is a symbol here. What the machine does to compute one is proved apart, once, against the
contract of its function.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from functools import reduce
from itertools import islice

from codegen.contract.claims import Coefficient, Number, Operation, Term
from codegen.contract.formulas import Element, Formulas
from codegen.front.layout import representation, size_of
from codegen.front.types import BinaryField, PrimeField
from codegen.target import Target

from .checker.choices import Choices, settings_of
from .checker.graph import Graph
from .checker.numbers import Digits, Integer, bits_of, digits_of, look_up, number, unsigned

Fresh = Callable[[], int]
"""Gives a new variable."""
Linear = tuple[tuple[int, int], ...]
"""Symbols, in order, with their coefficients. Symbol 0 is the number 1."""


class Residues(Formulas):
    """Modulo an odd prime. A term's index stands for a sum of symbols."""

    def __init__(self, target: Target, graph: Graph, fresh: Fresh, modulus: int) -> None:
        super().__init__(target)
        self.graph, self.fresh, self.modulus = graph, fresh, modulus
        self._sums: list[Linear] = []
        self._indices: dict[Linear, int] = {}
        self._symbols: dict[object, int] = {(): 0}
        self._held: dict[Digits, tuple[int, int]] = {}
        """For a number: the term that it is congruent to, and its greatest value."""
        self._holders: dict[int, dict[Digits, int]] = {}
        self._least: dict[int, Integer] = {}
        self._read: list[Digits] = []
        self._zero: dict[int, int] = {}
        self._choices = Choices(graph)
        self._options: dict[int, tuple[tuple[int, ...], dict[int, int]]] = {}
        """For the term of each choice that the source has made."""

    def _index(self, weights: Mapping[int, int]) -> int:
        p = self.modulus
        linear = tuple(sorted((each, k % p) for each, k in weights.items() if k % p))
        if linear not in self._indices:
            self._indices[linear] = len(self._sums)
            self._sums.append(linear)
        return self._indices[linear]

    def unknown(self, name: object) -> int:
        return self._symbol(("input", name))

    def _symbol(self, key: object, weight: int = 1) -> int:
        return self._index({self._symbols.setdefault(key, len(self._symbols)): weight})

    def constant_of(self, term: int) -> int | None:
        linear = self._sums[term]
        return None if linear and linear[-1][0] else sum(weight for _, weight in linear)

    def scaled(self, term: int, factor: int) -> int:
        return self._index({each: weight * factor for each, weight in self._sums[term]})

    def _monic(self, term: int) -> tuple[int, int]:
        """A factor, and the term without it."""
        factor = self._sums[term][-1][1]
        return factor, term if factor == 1 else self.scaled(term, pow(factor, -1, self.modulus))

    def term(self, term: Term) -> int:
        match term:
            case int(value):
                return self._index({0: value})
            case Operation("+" | "-" as sign, left, right):
                weights = dict(self._sums[left])
                for each, weight in self._sums[right]:
                    weights[each] = weights.get(each, 0) + (weight if sign == "+" else -weight)
                return self._index(weights)
            case Operation("*", left, right):
                for this, other in ((left, right), (right, left)):
                    if (known := self.constant_of(this)) is not None:
                        return self.scaled(other, known)
                (a, left), (b, right) = self._monic(left), self._monic(right)
                return self._symbol(("*", min(left, right), max(left, right)), a * b)
            case Operation("^", left, exponent):
                if (known := self.constant_of(left)) is not None or not exponent:
                    return self.term(pow(known or 0, exponent, self.modulus))
                if exponent <= 2:
                    return left if exponent == 1 else self.apply("*", left, left)
                factor, left = self._monic(left)
                return self._symbol(("^", left, exponent), pow(factor, exponent, self.modulus))
        assert isinstance(term, Coefficient)
        return self._symbol(term)

    def stored(self, term: int, limit: int) -> Integer:
        """Some number up to the limit that is congruent to the term."""
        if limit < self.modulus and (term in self._least or self.constant_of(term) is not None):
            return self.least(term)
        bits = [self.fresh() for _ in range(limit.bit_length())]
        self.graph.hidden.update(bit >> 1 for bit in bits)
        self._hold(value := unsigned(self.graph, bits), term, limit)
        if limit < self.modulus:
            self._least[term] = value
        return value

    def least(self, term: int) -> Integer:
        if (known := self.constant_of(term)) is not None:
            return known
        if term not in self._least:
            bits = [self.fresh() for _ in range(self.modulus.bit_length())]
            self._least[term] = unsigned(self.graph, bits)
        self.graph.hidden.difference_update(bit >> 1 for bit in digits_of(self._least[term]))
        self._hold(self._least[term], term, self.modulus - 1)
        return self._least[term]

    def zero_test(self, term: int) -> int:
        """A literal: whether the term is 0."""
        if (known := self.constant_of(term)) is not None:
            return int(not known)
        monic = self._monic(term)[1]
        if monic not in self._zero:
            self._zero[monic] = self.fresh()
        return self._zero[monic]

    def given(self, value: Integer, limit: int) -> int:
        """An input, which the caller keeps within a limit."""
        term = self._symbol(digits_of(value))
        nodes = [bit >> 1 for bit in digits_of(value) if bit > 1]
        if len(set(nodes)) == len(nodes) > 1 and not any(self.graph.gates[k] for k in nodes):
            self.graph.hidden.update(nodes)
        self._hold(value, term, limit)
        return term

    def given_alike(self, values: Sequence[Integer], limit: int) -> int:
        """Numbers that are all congruent, and within a limit."""
        term = self.given(values[0], limit)
        for value in values[1:]:
            self._hold(value, term, limit)
        return term

    def _hold(self, value: Integer, term: int, limit: int) -> None:
        self._held.setdefault(digits_of(value), (term, limit))
        holders = self._holders.setdefault(term, {})
        holders[digits_of(value)] = min(holders.pop(digits_of(value), limit), limit)
        self._choices.ends.update(self.graph.hidden.intersection(k >> 1 for k in digits_of(value)))

    def in_source(self, value: Integer) -> int:
        """The term that the source makes of a number."""
        term, _ = self._recalled(value) or self._opaque(value)
        if not isinstance(value, int):
            self._read.append(value.digits)
        return term

    def held(self, value: Integer) -> tuple[int, int]:
        """The term that the machine's number is congruent to, and its greatest value."""
        return self._found(value) or self._opaque(value)

    def holders_among(self, term: int, present: Set[int]) -> Iterator[tuple[Integer, int]]:
        graph, holders = self.graph, self._holders.get(term, {})
        for digits in reversed(holders):
            if max(digits) > 1 and all(k < 2 or graph.latest(k) >> 1 in present for k in digits):
                yield number(graph, digits), holders[digits]

    def holder(self, term: int, present: Set[int]) -> tuple[Integer, int] | None:
        """A number that is congruent to a term, and its greatest value.

        If there are several, it is the latest whose nodes are all `present`.
        """
        graph, holders = self.graph, self._holders.get(term, {})
        if found := next(self.holders_among(term, present), None):
            return found
        if (known := self.constant_of(term)) is not None:
            return known, known
        if not holders and term in self._options:
            controls, terms = self._options[term]
            held = {row: each for row in terms if (each := self.holder(terms[row], present))}
            if len(held) == len(terms):
                index = unsigned(graph, [2 * node for node in controls])
                value = look_up(graph, index, {row: each[0] for row, each in held.items()})
                self._hold(value, term, max(limit for _, limit in held.values()))
        latest = reversed(self._holders.get(term, {}).items())
        return next(((number(graph, digits), limit) for digits, limit in latest), None)

    def _recalled(self, value: Integer) -> tuple[int, int] | None:
        if isinstance(value, int):
            return self.term(value), value
        return self._held.get(tuple(map(self.graph.latest, value.digits)))

    def _opaque(self, value: Integer) -> tuple[int, int]:
        digits = tuple(map(self.graph.latest, digits_of(value)))
        zeros = next((at for at, digit in enumerate(digits) if digit), 0)
        term = self._symbol(digits[zeros:], 1 << zeros)
        return term, (1 << (len(digits) - 1)) - 1

    def _found(self, value: Integer) -> tuple[int, int] | None:
        """It may be a number that the source has read, or a choice that the source has made."""
        if known := self._recalled(value):
            return known
        digits = tuple(map(self.graph.latest, digits_of(value)))
        if any(self._are_equal(digits, each) for each in self._read):
            return self._opaque(value)
        for controls in self._choices.deciding(digits):
            cases = self._choices.cases(digits, controls)
            for rows in self._choices.rows(controls):
                found = [
                    None if cases[row] == digits else self._found_in(cases[row]) for row in rows
                ]
                key = (controls, rows, tuple(each[0] for each in found if each))
                if all(found) and key in self._symbols:
                    self._hold(value, self._symbol(key), max(each[1] for each in found if each))
                    return self._symbol(key), self._held[digits_of(value)][1]
        return None

    def _found_in(self, digits: Digits | None) -> tuple[int, int] | None:
        return None if digits is None else self._found(number(self.graph, digits))

    def _are_equal(self, first: Digits, second: Digits) -> bool:
        width, sample = max(len(first), len(second)), self.graph.sample
        ours, theirs = (each + each[-1:] * (width - len(each)) for each in (first, second))
        pairs = list(zip(ours, theirs, strict=True))
        is_alike = all(sample(a) == sample(b) for a, b in pairs)
        return is_alike and all(self.graph.equate(a, b) for a, b in pairs)

    def chosen(self, index: Integer, entries: Mapping[int, int], scale: int) -> int:
        """An entry, by an index. In memory each is `scale` times its term."""
        controls, keys = settings_of(self.graph, index, max(entries).bit_length())
        terms = {row: entries[key] for row, key in enumerate(keys) if key in entries}
        terms = {row: self.scaled(each, scale) for row, each in terms.items()}
        for row, term in terms.items():
            inner, options = self._options.get(term, ((), {}))
            if inner and set(inner) <= set(controls):
                bits = ((row >> controls.index(node)) & 1 for node in inner)
                terms[row] = options.get(sum(bit << at for at, bit in enumerate(bits)), term)
        if len(set(terms.values())) > 1:
            term = self._symbol((controls, tuple(terms), tuple(terms.values())))
            self._options[term] = controls, terms
            self._choices.add(controls, tuple(terms))
        else:
            term = next(iter(terms.values()), self.term(0))
        return self.scaled(term, pow(scale, -1, self.modulus))


class Polynomials(Formulas):
    """Over GF(2), modulo a polynomial. A term's index stands for the bits of its remainder."""

    def __init__(self, target: Target, graph: Graph, fresh: Fresh, modulus: int) -> None:
        super().__init__(target)
        self.graph, self.fresh, self.modulus = graph, fresh, modulus
        self.degree = modulus.bit_length() - 1
        self.bits: list[Digits] = []
        self._indices: dict[Digits, int] = {}
        self._symbols: dict[object, int] = {}
        self._prepared: dict[tuple[int, str], Integer] = {}
        self._plain: dict[tuple[Digits, str], int] = {}

    def reduced(self, coefficients: Digits) -> int:
        bits = [*coefficients, *[0] * self.degree]
        lower = [at for at in range(self.degree) if (self.modulus >> at) & 1]
        for top in reversed(range(self.degree, len(coefficients))):
            for at in lower:
                place = top - self.degree + at
                bits[place] = self.graph.xor(bits[place], bits[top])
        key = tuple(map(self.graph.latest, bits[: self.degree]))
        if key not in self._indices:
            self._indices[key] = len(self.bits)
            self.bits.append(key)
        return self._indices[key]

    def _symbol(self, key: object) -> int:
        if key not in self._symbols:
            self._symbols[key] = self.reduced(tuple(self.fresh() for _ in range(self.degree)))
        return self._symbols[key]

    def term(self, term: Term) -> int:
        match term:
            case int(value):
                return self.reduced(digits_of(value))
            case Operation("+" | "-", left, right):
                return self.reduced(tuple(map(self.graph.xor, self.bits[left], self.bits[right])))
            case Operation("*", left, right):
                if min(max(self.bits[left]), max(self.bits[right])) < 2:
                    return self.reduced(carryless(self.graph, self.bits[left], self.bits[right]))
                return self._symbol((min(left, right), max(left, right)))
            case Operation("^", left, 2):
                return self.apply("*", left, left)
        assert not isinstance(term, Number)
        return self._symbol(term)

    def held(self, value: Integer, size: int, reflected: bool, form: str) -> int | None:
        """The term that lies so in memory, if one is known to."""
        if not form:
            return self.reduced(_ordered(bits_of(value, 8 * size), reflected))
        return self._plain.get((tuple(map(self.graph.latest, digits_of(value))), form))

    def laid_out(self, term: int, size: int, reflected: bool, form: str) -> Integer:
        """A prepared form is a symbol too: only formulas read and write one."""
        if not form:
            bits = (*self.bits[term], *[0] * (8 * size - self.degree))
            return unsigned(self.graph, _ordered(bits, reflected))
        if (term, form) not in self._prepared:
            self.prepares(unsigned(self.graph, [self.fresh() for _ in range(8 * size)]), term, form)
        return self._prepared[term, form]

    def prepares(self, value: Integer, term: int, form: str) -> None:
        self._prepared[term, form], self._plain[digits_of(value), form] = value, term

    def unknown(self, name: object) -> int:
        return self._symbol(("input", name))


def _ordered(bits: Digits, reflected: bool) -> Digits:
    return tuple(bits[at ^ 7] for at in range(len(bits))) if reflected else bits


def carryless(graph: Graph, left: Digits, right: Digits) -> Digits:
    left, right = sorted((left, right))
    return tuple(
        reduce(
            graph.xor,
            [graph.both(a, right[at - k]) for k, a in enumerate(left) if 0 <= at - k < len(right)],
            0,
        )
        for at in range(len(left) + len(right))
    )


class Fields:
    """Those of one proof, by modulus."""

    def __init__(self, target: Target, graph: Graph, fresh: Fresh) -> None:
        self.target, self.graph, self.fresh = target, graph, fresh
        self._primes: dict[int, Residues] = {}
        self._binary: dict[int, Polynomials] = {}

    @property
    def are_used(self) -> bool:
        return bool(self._primes or self._binary)

    def prime(self, modulus: int) -> Residues:
        if modulus not in self._primes:
            self._primes[modulus] = Residues(self.target, self.graph, self.fresh, modulus)
        return self._primes[modulus]

    def binary(self, modulus: int) -> Polynomials:
        if modulus not in self._binary:
            self._binary[modulus] = Polynomials(self.target, self.graph, self.fresh, modulus)
        return self._binary[modulus]

    def loaded(self, type_: PrimeField | BinaryField, value: Integer) -> Element | None:
        """The element that a number in memory stands for, if it is known to be in range."""
        if isinstance(type_, PrimeField):
            field, form = self.prime(type_.modulus), representation(type_, self.target)
            held, high = field.held(value)
            return Element(field.scaled(held, form.element(1))) if high <= form.limit else None
        binary, size = self.binary(type_.polynomial), size_of(type_, self.target)
        if not type_.prepared and any(
            _ordered(bits_of(value, 8 * size), type_.reflected)[binary.degree :]
        ):
            return None
        term = binary.held(value, size, type_.reflected, type_.prepared)
        return None if term is None else Element(term)

    def given(self, type_: PrimeField | BinaryField, value: Integer, limit: int) -> Element:
        """The element that a number stands for, which is known to be at most the limit."""
        if isinstance(type_, PrimeField):
            field, form = self.prime(type_.modulus), representation(type_, self.target)
            return Element(field.scaled(field.given(value, limit), form.element(1)))
        binary, size = self.binary(type_.polynomial), size_of(type_, self.target)
        if type_.prepared:
            binary.prepares(value, binary.unknown(digits_of(value)), type_.prepared)
        return Element(binary.held(value, size, type_.reflected, type_.prepared) or 0)

    def holder(
        self, type_: PrimeField | BinaryField, element: Element, present: Set[int] = frozenset()
    ) -> tuple[Integer, int] | None:
        """The latest number to stand for the element in memory, and its greatest value."""
        if isinstance(type_, BinaryField):
            return self.stored(type_, element), 0
        field = self.prime(type_.modulus)
        return field.holder(
            field.scaled(element.term, representation(type_, self.target).scale), present
        )

    def either(
        self,
        type_: PrimeField | BinaryField,
        ways: Sequence[tuple[Element, Set[int]]],
        choose: Callable[[Integer, Integer], Integer],
    ) -> Element | None:
        """One of two elements, each with the nodes that are present. None if one has no bits."""
        held = [[each] if (each := self.holder(type_, *way)) else [] for way in ways]
        if not all(held):
            return None
        if isinstance(type_, BinaryField):
            return self.given(type_, choose(held[0][0][0], held[1][0][0]), 0)
        field, form = self.prime(type_.modulus), representation(type_, self.target)
        # Equal elements may lie in memory as different numbers, so each pair is tried.
        for listed, (element, present) in zip(held, ways, strict=True):
            listed += islice(
                field.holders_among(field.scaled(element.term, form.scale), present), 1, 4
            )
        numbers = [choose(a, b) for a, _ in held[0] for b, _ in held[1]]
        limit = max(limit for listed in held for _, limit in listed)
        return Element(field.scaled(field.given_alike(numbers, limit), form.element(1)))

    def stored(self, type_: PrimeField | BinaryField, element: Element) -> Integer:
        """Some number that stands for the element in memory."""
        if isinstance(type_, PrimeField):
            field, form = self.prime(type_.modulus), representation(type_, self.target)
            return field.stored(field.scaled(element.term, form.scale), form.limit)
        binary, size = self.binary(type_.polynomial), size_of(type_, self.target)
        return binary.laid_out(element.term, size, type_.reflected, type_.prepared)
