"""Integers as polynomials in atoms, each of which has a range and most a definition.

Nothing here wraps. A word's bits are the atom "slice", which is exactly a difference of "floors":

    floor   x >> start                  name    a polynomial, with a range of its own
    slice   (x >> start) % 2^width      zero    1 if x is 0, and else 0
    & | ^   of its operands             choice  the operand after the first that the first picks
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeAlias

from codegen.check.prove.execute.expression import FUNCTIONS, interval

Monomial = tuple[int, ...]
"""The numbers of its atoms, greatest first."""
Weights = dict[Monomial, int]
Value: TypeAlias = "Polynomial | int"
_MOST_RUNS = 3
"""A mask with more runs of ones is not taken apart."""


@dataclass(eq=False, slots=True)
class Atom:
    number: int
    """Negative if no rule can expand it. Its size gives the order of making."""
    kind: str
    low: int
    high: int
    operands: tuple[Value, ...] = ()
    start: int = 0
    width: int = 0
    definition: Value | None = None
    equal: Value | None = None
    """Another value that a rule has shown it to be."""
    remainder: Value | None = None
    """Of a floor: the bits that it drops."""


class Polynomial:
    """It has at least one atom. Instruction semantics run on it unchanged."""

    __slots__ = ("_key", "high", "low", "terms", "weights")

    def __init__(self, terms: Terms, weights: Weights, box: tuple[int, int] | None = None) -> None:
        """The box of its weights is given where that saves working it out."""
        self.terms, self.weights = terms, weights
        self.low, self.high = box or terms.box(weights)
        self._key: frozenset[tuple[Monomial, int]] | None = None

    @property
    def key(self) -> frozenset[tuple[Monomial, int]]:
        if self._key is None:
            self._key = frozenset(self.weights.items())
        return self._key

    @property
    def atom(self) -> Atom | None:
        """If it is just that."""
        if len(self.weights) == 1:
            ((monomial, weight),) = self.weights.items()
            if weight == len(monomial) == 1:
                return self.terms.atoms[monomial[0]]
        return None

    def __add__(self, other: Value) -> Value:
        if other == 0:
            return self
        added = weights_of(other)
        weights = self.weights | added
        if len(weights) == len(self.weights) + len(added):
            low, high = limits(other)
            return Polynomial(self.terms, weights, (self.low + low, self.high + high))
        for monomial in added.keys() & self.weights.keys():
            weights[monomial] += self.weights[monomial]
        return self.terms.of(weights)

    def __sub__(self, other: Value) -> Value:
        return self + other * -1

    def __rsub__(self, other: int) -> Value:
        return self * -1 + other

    def __mul__(self, other: Value) -> Value:
        if isinstance(other, int):
            if other in (0, 1):
                return self if other else 0
            ends = self.low * other, self.high * other
            scaled = {m: weight * other for m, weight in self.weights.items()}
            return Polynomial(self.terms, scaled, ends if other > 0 else ends[::-1])
        weights: Weights = {}
        for first, x in self.weights.items():
            for second, y in other.weights.items():
                monomial = product(first, second)
                weights[monomial] = weights.get(monomial, 0) + x * y
        return self.terms.of(weights)

    def __lshift__(self, amount: int) -> Value:
        return self * (1 << amount)

    def __rshift__(self, amount: int) -> Value:
        return self.terms.bits(self, amount)

    def __and__(self, other: Value) -> Value:
        return self.terms.bitwise("&", self, other)

    def __or__(self, other: Value) -> Value:
        return self.terms.bitwise("|", self, other)

    def __xor__(self, other: Value) -> Value:
        return self.terms.bitwise("^", self, other)

    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__

    def is_zero(self) -> Value:
        if not self.low <= 0 <= self.high:
            return 0
        if ends := self.terms.two_values(self):
            bit, zero, one = ends
            return bit * ((one == 0) - (zero == 0)) + int(zero == 0)
        if self.high - self.low == 1:
            return 1 - self if self.high else 1 + self
        return self.terms.made("zero", 0, 1, (self,))


def product(first: Monomial, second: Monomial) -> Monomial:
    return tuple(sorted(first + second, reverse=True)) if first and second else first or second


def weights_of(value: Value) -> Weights:
    return {(): value} if isinstance(value, int) else value.weights


def limits(value: Value) -> tuple[int, int]:
    return (value, value) if isinstance(value, int) else (value.low, value.high)


def key_of(value: Value) -> object:
    """Equal keys mean equal values."""
    return value if isinstance(value, int) else value.key


class Terms:
    def __init__(self) -> None:
        self.atoms: dict[int, Atom] = {}
        self.first_number = 1
        """Added to the count of atoms. Rules take the greatest number first, and any is sound."""
        self.observer: Callable[[Polynomial], Value] | None = None
        """Sees the bits that are cut from a word, and may answer with an equal value."""
        self._made: dict[object, Polynomial] = {}
        self._cuts: dict[object, Value] = {}

    def of(self, weights: Weights) -> Value:
        if 0 in weights.values():
            weights = {monomial: weight for monomial, weight in weights.items() if weight}
        if len(weights) <= (() in weights):
            return weights.get((), 0)
        return Polynomial(self, weights)

    def box(self, weights: Weights) -> tuple[int, int]:
        """A range that takes each term by itself."""
        low = high = 0
        atoms = self.atoms
        for monomial, weight in weights.items():
            least = most = 1
            if monomial:
                atom = atoms[monomial[0]]
                least, most = atom.low, atom.high
                for number in monomial[1:]:
                    least, most = interval("*", (least, most), limits_of(atoms[number]))
            low += weight * (least if weight > 0 else most)
            high += weight * (most if weight > 0 else least)
        return low, high

    def atom(self, kind: str, low: int, high: int, *more: Any) -> Atom:
        number = self.first_number + len(self.atoms)
        number = number if kind in ("floor", "slice", "name", "choice") else -number
        self.atoms[number] = made = Atom(number, kind, low, high, *more)
        return made

    def unknown(self, low: int, high: int) -> Value:
        return low if low == high else self.of({(self.atom("unknown", low, high).number,): 1})

    def made(
        self,
        kind: str,
        low: int,
        high: int,
        operands: tuple[Value, ...],
        start: int = 0,
        width: int = 0,
        definition: Value | None = None,
    ) -> Value:
        """One atom for equal operands. The range must hold for all their values."""
        if low == high:
            return low
        key = (kind, start, width, *map(key_of, operands))
        if key not in self._made:
            atom = self.atom(kind, low, high, operands, start, width, definition)
            self._made[key] = Polynomial(self, {(atom.number,): 1}, (low, high))
        return self._made[key]

    def named(self, value: Value, low: int, high: int) -> Value:
        """For a value that has been shown to lie in this range."""
        if isinstance(value, int):
            return value
        return self.made("name", low, high, (value,), low, high, value)

    def alias(self, value: Polynomial) -> Polynomial:
        """A new atom for it."""
        atom = self.atom("name", value.low, value.high, (value,), 0, 0, value)
        return Polynomial(self, {(atom.number,): 1})

    def choice(self, index: Value, entries: Sequence[Value]) -> Value:
        """An index that is out of range picks the last."""
        if isinstance(index, int):
            return entries[index if 0 <= index < len(entries) else -1]
        if len(set(map(key_of, entries))) == 1:
            return entries[0]
        lows, highs = zip(*map(limits, entries), strict=True)
        return self.made("choice", min(lows), max(highs), (index, *entries))

    def bits(self, value: Value, start: int, width: int | None = None) -> Value:
        """From `start` on; with no width, all of them and the sign."""
        found = self.cut(value, start, width)
        return self.observer(found) if self.observer and not isinstance(found, int) else found

    def cut(self, x: Value, start: int, width: int | None) -> Value:
        if isinstance(x, int):
            return x >> start if width is None else (x >> start) % (1 << max(width, 0))
        if not start and (width is None or (width > 0 and x.low >= 0 and not x.high >> width)):
            return x
        key = (x.key, start, width)
        found = self._cuts.get(key)
        if found is None:
            found = self._cuts[key] = self._cut(x, start, width)
        return found

    def _cut(self, x: Value, start: int, width: int | None) -> Value:
        if width is not None:
            if width <= 0:
                return 0
            x = self.modulo(x, start + width)
        if isinstance(x, int):
            return self.cut(x, start, width)
        if x.low >> start == x.high >> start:
            return self.cut(x.low, start, width)
        if width is not None and (top := x.low >> (start + width)) == x.high >> (start + width):
            return self.cut(x, start, None) - (top << width)
        if ends := self.two_values(x):
            bit, zero, one = ends[0], *(self.cut(each, start, width) for each in ends[1:])
            return bit * (one - zero) + zero
        if (atom := x.atom) and atom.kind in ("floor", "slice"):
            return self.cut(atom.operands[0], atom.start + start, _fewer(width, atom, start))
        if len(x.weights) == 2 and (offset := x.weights.get(())):
            atom = self.atoms[max(x.weights)[0]]
            is_floor = atom.kind == "floor" and x.weights.get((atom.number,)) == 1
            # The top bits of a word stay an operand, so that their values can be tried one by one.
            if is_floor and list(weights_of(atom.operands[0]).values()) != [1]:
                inside = atom.operands[0] + (offset << atom.start)
                return self.cut(inside, atom.start + start, width)
        if halves := self._halves(x):
            below, above, at = halves
            end = at if width is None else min(at, start + width)
            rest = None if width is None else start + width - max(at, start)
            upper = self.cut(above, max(start - at, 0), rest) * (1 << max(at - start, 0))
            return self.cut(below, start, end - start) + upper
        if width is None:
            return self._floor(x, start)
        definition = self.cut(x, start, None) - self.cut(x, start + width, None) * (1 << width)
        return self.made("slice", 0, (1 << width) - 1, (x,), start, width, definition)

    def word_around(self, part: Atom) -> Value:
        """A slice is also those bits of its operand's lowest word, if that has been cut."""
        for width in (8, 16, 32):
            word = self._made.get(("slice", 0, width, key_of(part.operands[0])))
            if word and part.start + part.width <= width and word.atom is not part:
                return word
        return part.operands[0]

    def note_lowest(self, part: Atom, value: Value) -> None:
        """For a slice that has been shown equal to the value. A carry out of it is then exact."""
        floor = self._made.get(("floor", part.width, 0, key_of(part.operands[0])))
        if floor and floor.atom and part.kind == "slice" and not part.start:
            floor.atom.remainder = value

    def modulo(self, x: Value, bits: int) -> Value:
        """A value that has the same lowest bits, without the terms that lie above them."""
        size = 1 << bits
        if isinstance(x, int) or all(weight % size for weight in x.weights.values()):
            return x
        return self.of({monomial: k for monomial, k in x.weights.items() if k % size})

    def _floor(self, x: Polynomial, start: int) -> Value:
        whole, rest = self._parted(x, start)
        low, high = limits(rest)
        return whole + self.made("floor", low >> start, high >> start, (rest,), start)

    def _parted(self, x: Polynomial, at: int) -> tuple[Value, Value]:
        """x is the first times 2^at, plus the second."""
        size, above, below = 1 << at, dict[Monomial, int](), dict[Monomial, int]()
        for monomial, weight in x.weights.items():
            if not monomial:
                above[()], below[()] = divmod(weight, size)
            elif weight % size:
                below[monomial] = weight
            else:
                above[monomial] = weight >> at
        return self.of(above), self.of(below)

    def _halves(self, x: Polynomial) -> tuple[Value, Value, int] | None:
        """If x is two numbers side by side: the lower, the upper, and where that starts."""
        places = {_zeros(weight) for monomial, weight in x.weights.items() if monomial}
        for at in sorted(places - {0}, reverse=True):
            above, below = self._parted(x, at)
            if limits(below)[0] >= 0 and not limits(below)[1] >> at:
                return below, above, at
        return None

    def rejoined(self, x: Value) -> Value:
        """An equal value, in which the slices of one number are that number again."""
        atoms, whole = self.atoms, x
        for monomial, weight in weights_of(x).items():
            if len(monomial) == 1 and (atom := atoms[monomial[0]]).kind == "slice":
                assert atom.definition is not None
                whole += (atom.definition - self.of({monomial: 1})) * weight
        return whole if len(weights_of(whole)) < len(weights_of(x)) else x

    def merged(self, x: Value) -> Value:
        """An equal value, in which bits of one number that lie side by side are one atom."""
        pieces: dict[object, tuple[Atom, int]] = {}
        for monomial, weight in weights_of(x).items():
            if len(monomial) == 1 and (atom := self.atoms[monomial[0]]).kind in ("slice", "floor"):
                pieces[key_of(atom.operands[0]), atom.start] = atom, weight
        for low, weight in pieces.values():
            above = pieces.get((key_of(low.operands[0]), low.start + low.width))
            if low.kind == "slice" and above and above[1] == weight << low.width:
                high = above[0]
                width = low.width + high.width if high.kind == "slice" else None
                both = self.cut(low.operands[0], low.start, width)
                return self.merged(
                    x + both * weight - self.of({(low.number,): weight, (high.number,): above[1]})
                )
        return x

    def is_joined(self, x: Polynomial) -> bool:
        """Whether it is several numbers side by side, such as two lanes."""
        halves = self._halves(x) if x.low >= 0 else None
        return halves is not None and not isinstance(halves[0], int)

    def bitwise(self, name: str, x: Polynomial, other: Value) -> Value:
        if isinstance(other, int):
            found = self._masked(x, other)
        elif x.key == other.key:
            found = x
        else:
            found = self._overlap(x, other)
        if found is not None:
            return found if name == "&" else x + other - found * (1 if name == "|" else 2)
        if name == "^" and not isinstance(other, int):
            return self._exclusive(x, other)
        return self._opaque(name, [x, other])

    def _opaque(self, name: str, operands: list[Value]) -> Value:
        ends = reduce(partial(interval, name), map(limits, operands))
        operands.sort(key=lambda each: sorted(weights_of(each).items()))
        return self.made(name, *ends, tuple(operands))

    def _exclusive(self, x: Polynomial, y: Polynomial) -> Value:
        """Code merges bytes, and chooses between words, by an XOR that undoes another."""
        x, y = sorted((x, y), key=lambda each: each.high)
        if min(x.low, y.low) >= 0 and y.high >> (at := x.high.bit_length()):
            return (x ^ self.cut(y, 0, at)) + self.cut(y, at, None) * (1 << at)
        for masked, word in ((x, y), (y, x)):
            if parts := self._switched(masked):
                return parts[0] * (word ^ parts[1]) + (1 - parts[0]) * word
        odd: dict[object, Value] = {}
        for each in (x, y):
            for part in each.atom.operands if each.atom and each.atom.kind == "^" else (each,):
                if odd.pop(key_of(part), None) is None:
                    odd[key_of(part)] = part
        return self._opaque("^", list(odd.values())) if len(odd) > 1 else sum(odd.values())

    def _switched(self, x: Polynomial) -> tuple[Value, Value] | None:
        """If x is a bit times an XOR, or that bit's complement times it: the two."""
        for number in max(x.weights, key=len):
            if self.atoms[number].kind == "^" and all(m.count(number) == 1 for m in x.weights):
                bit = self.of({tuple(k for k in m if k != number): w for m, w in x.weights.items()})
                if limits(bit) == (0, 1):
                    return bit, self.of({(number,): 1})
        return None

    def _masked(self, x: Polynomial, mask: int) -> Value | None:
        if ends := self.two_values(x):
            bit, zero, one = ends
            return bit * ((one & mask) - (zero & mask)) + (zero & mask)
        if mask < 0:
            rest = self._masked(x, ~mask)
            return None if rest is None else x - rest
        if (mask & ~(mask << 1)).bit_count() > _MOST_RUNS and self.ones(x) & ~mask:
            return None if self.ones(x) & mask else 0
        total: Value = 0
        while mask:
            start = _zeros(mask)
            width = _zeros((mask >> start) + 1)
            total += self.bits(x, start, width) * (1 << start)
            mask &= -1 << (start + width)
        return total

    def _overlap(self, x: Polynomial, y: Polynomial) -> Value | None:
        """Their AND, if it is a polynomial."""
        if not self.ones(x) & self.ones(y):
            return 0
        for mask, word in ((x, y), (y, x)):
            if ends := self.two_values(mask):
                bit, zero, one = ends
                return bit * (word & one) + (1 - bit) * (word & zero)
        return None

    def two_values(self, x: Polynomial) -> tuple[Value, int, int] | None:
        """If a single bit decides it: that bit, and the value for each."""
        if len(x.weights) > 2:
            return None
        monomial, *more = (each for each in x.weights if each)
        if more or len(monomial) > 1 or (atom := self.atoms[monomial[0]]).high - atom.low != 1:
            return None
        zero = x.weights[monomial] * atom.low + x.weights.get((), 0)
        return self.of({monomial: 1, (): -atom.low}), zero, zero + x.weights[monomial]

    def ones(self, x: Polynomial) -> int:
        """The bits that may be set."""
        if x.low < 0:
            return -1
        every = (1 << x.high.bit_length()) - 1
        found, lowest = 0, min(map(_zeros, x.weights.values()))
        for monomial, weight in x.weights.items():
            low, high = self.box({monomial: weight})
            own = ((1 << high.bit_length()) - 1) & (-1 << _zeros(weight)) if monomial else weight
            if low < 0 or found & own:
                return every & (-1 << lowest)
            found |= own
        return found


def limits_of(atom: Atom) -> tuple[int, int]:
    return atom.low, atom.high


def _zeros(number: int) -> int:
    """At its low end."""
    return (number & -number).bit_length() - 1


def _fewer(width: int | None, atom: Atom, start: int) -> int | None:
    if atom.kind == "floor":
        return width
    return atom.width - start if width is None else min(width, atom.width - start)


def atoms_in(values: Iterable[Value]) -> set[int]:
    return {number for value in values for monomial in weights_of(value) for number in monomial}


def evaluated(value: Value, known: Mapping[int, Any]) -> Any:
    """On arrays of cases, given those of its atoms."""
    total: Any = 0
    for monomial, weight in weights_of(value).items():
        term: Any = known[monomial[0]] if monomial else 1
        for number in monomial[1:]:
            term = term * known[number]
        total = total + (term if weight == 1 else term * weight)
    return total


def computed(atom: Atom, operands: Sequence[Value], known: Mapping[int, Any]) -> Any:
    """Likewise for an atom, given the atoms of its operands."""
    x, *more = (evaluated(each, known) for each in operands)
    if atom.kind == "zero":
        return (x == 0).astype(x.dtype)
    if atom.kind == "choice":
        found = more[-1]
        for at, entry in enumerate(more[:-1]):
            found = found + (x == at).astype(x.dtype) * (entry - more[-1])
        return found
    if atom.kind in ("floor", "slice"):
        return (x >> atom.start) & ((1 << atom.width) - 1) if atom.width else x >> atom.start
    return reduce(FUNCTIONS[atom.kind], more, x) if more else x
