"""Addresses and indices, as sums of unknowns and of their floors.

A pointer is never a number here, so what is shown holds wherever the caller puts its objects.
`x mod 2^k` is kept as `x - 2^k * floor(x / 2^k)`. When a pointer is moved a byte at a time, the
floors cancel if and only if every carry was passed on.
"""

from __future__ import annotations

from itertools import count
from math import gcd
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

from .expression import interval

SECRET, UNSET = 1, 2
MOST_TERMS = 12
UNBOUNDED = 1 << 192
"""Stands for no bound: nothing is shifted so far that this could show."""
Known: TypeAlias = "Affine | int"
_serial = count()


class Unknown:
    """An integer in [low, high]. A floor has the `inside` that it divides by 2^`shift`.

    Another that is made of public ones has the `operator` that gives it from its `operands`.
    """

    __slots__ = (
        *("high", "inside", "is_address", "low", "operands", "operator", "region", "serial"),
        *("shift", "taint", "depth", "is_bulk", "is_tally", "counted", "has_data", "has_product"),
    )

    def __init__(self, low: int, high: int, taint: int = 0, region: Any = None) -> None:
        self.low, self.high, self.taint, self.region = low, high, taint, region
        self.serial, self.is_address = next(_serial), region is not None
        self.inside: Affine | None = None
        self.shift, self.operator = 0, ""
        self.operands: tuple[Known, ...] = ()
        self.depth = 0
        """How many operators deep its definition is."""
        self.has_product = False
        """Whether a product of unknowns went into it, as in a shift by a variable."""
        self.has_data = False
        """Whether the contents of an array went into it."""
        self.is_bulk = False
        """Whether it is declassified data, of which only ranges are followed."""
        self.counted: Unknown | None = None
        """What stands for a bit of such data in a count."""
        self.is_tally = False
        """Whether it stands for such a bit, or for a sum of them."""

    @property
    def is_count(self) -> bool:
        """Whether it counts how far a loop has moved some numbers."""
        return self.high == UNBOUNDED


class Affine:
    """Equal sums are the same object."""

    __slots__ = (
        *("__weakref__", "constant", "floors", "is_address", "masked", "place", "taint", "terms"),
        *("xor", "serial", "recipe"),
    )
    _made: WeakValueDictionary[object, Affine] = WeakValueDictionary()

    def __init__(self, terms: dict[Unknown, int], constant: int) -> None:
        self.terms, self.constant, self.taint = terms, constant, 0
        self.is_address = False
        for unknown in terms:
            self.taint |= unknown.taint
            self.is_address |= unknown.is_address
        self.floors: dict[int, Affine] = {}
        self.masked: dict[int, Known] = {}
        self.xor: tuple[Known, ...] = ()
        """Two values of which it is the XOR, if it was made so."""
        self.serial = next(_serial)
        self.recipe: tuple[str, Known, Known] | None = None
        """The bitwise step that first gave it, which says more plainly what its bits are."""
        self.place: Any = None
        """For memory to remember where this points."""

    @classmethod
    def of(cls, terms: dict[Unknown, int], constant: int = 0) -> Known:
        terms = {unknown: weight for unknown, weight in terms.items() if weight}
        if not terms:
            return constant
        key = (frozenset(terms.items()), constant)
        found = cls._made.get(key)
        if found is None:
            found = cls._made[key] = cls(terms, constant)
        return found

    def __add__(self, other: Known) -> Known:
        if isinstance(other, int):
            return Affine.of(self.terms, self.constant + other) if other else self
        terms = dict(self.terms)
        for unknown, weight in other.terms.items():
            terms[unknown] = terms.get(unknown, 0) + weight
        total = Affine.of(terms, self.constant + other.constant)
        return _made_by(total, "+", self, other) if self.recipe or other.recipe else total

    def __sub__(self, other: Known) -> Known:
        return self + other * -1

    def __rsub__(self, other: int) -> Known:
        return self * -1 + other

    def __mul__(self, other: Known) -> Known:
        if isinstance(other, Affine):
            return _opaque("*", self, other)
        terms = {unknown: weight * other for unknown, weight in self.terms.items()}
        product = Affine.of(terms, self.constant * other)
        is_piece = any(each.inside for each in terms)
        return _made_by(product, "*", self, other) if is_piece and other > 0 else product

    def __lshift__(self, amount: int) -> Known:
        return self * (1 << amount)

    def __rshift__(self, amount: int) -> Known:
        size = 1 << amount
        whole = Affine.of(
            {
                unknown: weight >> amount
                for unknown, weight in self.terms.items()
                if weight % size == 0
            },
            self.constant >> amount,
        )
        rest = Affine.of(
            {unknown: weight for unknown, weight in self.terms.items() if weight % size},
            self.constant % size,
        )
        shifted = whole if isinstance(rest, int) else whole + rest._floor(amount)
        return _made_by(shifted, ">>", self, amount)

    def _floor(self, amount: int) -> Known:
        low, high = bounds(self)
        if low >> amount == high >> amount:
            return low >> amount
        first, weight = min(self.terms.items(), key=lambda term: term[0].serial)
        if weight < 0:
            return 0 - (((1 << amount) - 1 - self) >> amount)
        is_traced = first.is_address or not first.taint
        if len(self.terms) == weight == 1 and first.inside is not None and is_traced:
            return (first.inside + (self.constant << first.shift)) >> first.shift + amount
        for shift in range(amount - 1, 0, -1):
            # Bits that cannot carry into the rest do not matter.
            below = Affine.of(
                {
                    unknown: weight
                    for unknown, weight in self.terms.items()
                    if weight % (1 << shift)
                },
                self.constant % (1 << shift),
            )
            least, most = _box(below)
            if least >= 0 and most < 1 << shift:
                return ((self - below) >> shift) >> amount - shift
        if amount not in self.floors:
            floor = Unknown(low >> amount, high >> amount, self.taint)
            floor.inside, floor.shift, floor.operands = self, amount, (self,)
            floor.depth, floor.has_data = _depth(self), has_data(self)
            floor.has_product = has_product(self)
            floor.is_address, floor.is_bulk = self.is_address, _is_bulk(self)
            self.floors[amount] = Affine({floor: 1}, 0)
        return Affine.of(self.floors[amount].terms)

    def __and__(self, other: Known) -> Known:
        if isinstance(other, Affine):
            for word, bit in ((self, other), (other, self)):
                (only, weight), *more = bit.terms.items()
                is_bit = not more and not bit.constant and (only.low, only.high) == (0, 1)
                if is_bit and weight > 0 and word & weight == 0:
                    return 0
            if _lies_below(self, other) or _lies_below(other, self):
                return 0
            return _opaque("&", self, other)
        if other & other + 1 == 0 and self._is_byte and 0 < other < _box(self)[1]:
            # As a floor, an index would lose its range once it is scaled a byte at a time.
            rest = self - (self >> other.bit_length()) * (other + 1)
            return self.masked.setdefault(other, named(rest, 0, other))
        total: Known = 0
        mask = other
        while other:
            start = (other & -other).bit_length() - 1
            length = (~(other >> start) & (other >> start) + 1).bit_length() - 1
            part = self >> start
            total += (part - (part >> length << length)) << start
            other &= -1 << start + length
        return _made_by(total, "&", self, mask)

    @property
    def _is_byte(self) -> bool:
        """Whether it is one byte of data, of which nothing more is known."""
        (only, weight), *more = self.terms.items()
        return not (more or self.constant or only.inside or only.is_address) and (
            weight,
            only.low,
            only.high,
        ) == (1, 0, 255)

    def __or__(self, other: Known) -> Known:
        both = self & other
        if isinstance(other, int) or isinstance(both, int):
            return _made_by(self + other - both, "|", self, other)
        return _opaque("|", self, other)

    def __xor__(self, other: Known) -> Known:
        if isinstance(other, int):
            found = _made_by(self + other - (self & other) * 2, "^", self, other)
        elif _lies_below(self, other) or _lies_below(other, self):
            return _made_by(self + other, "|", self, other)
        elif other is self or self.taint | other.taint:
            return 0 if other is self else _opaque("^", self, other)
        else:
            # A choice by a mask undoes an earlier XOR, which the solver has to be told of.
            inner = [a for each in (*self.terms, *other.terms) for a in each.operands]
            earlier = [each for each in (self, other, *inner) if isinstance(each, Affine)]
            told = [part for each in earlier if each.xor for part in (each, *each.xor)]
            found = _defined("^", (self, *told, other), *interval("^", bounds(self), bounds(other)))
        if isinstance(found, Affine) and found is not self and not found.taint:
            found.xor = (self, other)
        return found

    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__

    def is_zero(self) -> Known:
        return _opaque("zero", self, 0)


def unknown(low: int, high: int, taint: int = 0) -> Known:
    return low if low == high else Affine.of({Unknown(low, high, taint): 1})


def taint_of(value: Any) -> int:
    return 0 if isinstance(value, int) else int(value.taint)


def named(value: Known, low: int, high: int) -> Known:
    """One unknown for a value that is known to lie in this range."""
    return _defined("=", (value,), low, high)


def spelled_out(value: Known, modulus: int) -> Known:
    """A congruent sum, with what `named` stood for, and without the floors that made it wrap."""
    for each, weight in value.terms.items() if isinstance(value, Affine) else ():
        if weight % modulus == 0:
            value -= Affine.of({each: weight})
        elif each.operator == "=":
            value += spelled_out(each.operands[0] * weight, modulus) - Affine.of({each: weight})
    return value


def substituted(value: Known, base: Unknown, number: int) -> Known:
    """With a number for the unknown of an object's address."""
    if isinstance(value, int) or not value.is_address:
        return value
    total: Known = value.constant
    for each, weight in value.terms.items():
        part = number if each is base else Affine.of({each: 1})
        if each.inside is not None and each.is_address:
            part = substituted(each.inside, base, number) >> each.shift
        total = total + part * weight
    return total


def _made_by(value: Known, operator: str, left: Affine, right: Known) -> Known:
    """Only a sum that is younger than its operands is told, so that no recipe leads to itself."""
    if isinstance(value, Affine) and not (value.is_address or value.taint):
        is_plainer = not value.recipe or (value.recipe[0] in "+*" and operator not in "+*")
        if is_plainer and value.serial > max(left.serial, getattr(right, "serial", 0)):
            value.recipe = operator, left, right
    return value


def _lies_below(low: Affine, high: Affine) -> bool:
    """Whether all of the first's bits are under the second's lowest."""
    step = gcd(stride(high), high.constant)
    if step & 1:
        return False
    least, most = bounds(low)
    return least >= 0 and most < step & -step


def _opaque(name: str, left: Known, right: Known) -> Known:
    return _defined(name, (left, right), *interval(name, bounds(left), bounds(right)))


def _defined(operator: str, operands: tuple[Known, ...], low: int, high: int) -> Known:
    if low == high:
        return low
    made = Unknown(low, high, taint_of(operands[0]) | taint_of(operands[-1]))
    made.has_data = any(map(has_data, operands))
    if not (made.taint or (made.has_data and operator == "*")):
        made.operator, made.operands = operator, operands
        made.is_bulk = all(map(_is_bulk, operands))
        made.has_product = operator == "*" or any(map(has_product, operands))
        made.depth = 1 + max(map(_depth, operands))
    return Affine.of({made: 1})


def _is_bulk(value: Known) -> bool:
    return isinstance(value, int) or all(each.is_bulk for each in value.terms)


def is_address(value: Known) -> bool:
    return isinstance(value, Affine) and value.is_address


def has_data(value: Known) -> bool:
    return isinstance(value, Affine) and any(each.has_data for each in value.terms)


def has_product(value: Known) -> bool:
    return isinstance(value, Affine) and any(each.has_product for each in value.terms)


def _depth(value: Known) -> int:
    return 0 if isinstance(value, int) else max(each.depth for each in value.terms)


def _box(value: Known) -> tuple[int, int]:
    if isinstance(value, int):
        return value, value
    low = high = value.constant
    for each, weight in value.terms.items():
        low += weight * (each.low if weight > 0 else each.high)
        high += weight * (each.high if weight > 0 else each.low)
    return low, high


def stride(value: Known) -> int:
    """Its values differ by multiples of this."""
    return 0 if isinstance(value, int) else gcd(*value.terms.values())


def bounds(value: Known) -> tuple[int, int]:
    """The least and the greatest value, or a range around them."""
    low, high = _box(value)
    if isinstance(value, int):
        return low, high
    terms, constant = dict(value.terms), value.constant
    for _ in range(MOST_TERMS):
        floors = [
            each
            for each, weight in terms.items()
            if each.inside is not None and weight and weight % (1 << each.shift) == 0
        ]
        if not floors:
            break
        floor = max(floors, key=lambda each: each.serial)
        assert floor.inside is not None
        weight, size = terms.pop(floor) >> floor.shift, 1 << floor.shift
        for each, inner in floor.inside.terms.items():
            terms[each] = terms.get(each, 0) + weight * inner
        step = gcd(stride(floor.inside), size)
        constant += weight * (floor.inside.constant - floor.inside.constant % step)
        terms[Unknown(0, size // step - 1)] = -weight * step
        least, most = _box(Affine(terms, constant))
        low, high = max(low, least), min(high, most)
    return low, high
