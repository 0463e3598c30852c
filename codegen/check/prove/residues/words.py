"""The primitives on words. A word is any value with its bits, so a sum need not wrap at once."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from codegen.check.prove.execute.expression import is_zero
from codegen.check.prove.words.primitives import LeftOut

from .rules import bounds
from .terms import Terms, Value, key_of, limits

_OPERATORS: dict[str, Callable[[Value, Value], Value]] = {
    "add": operator.add,
    "sub": operator.sub,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}


class Words:
    """Each word that is kept wraps, as in a register."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms

    def unsigned(self, x: Value, bits: int) -> Value:
        return self.terms.bits(x, 0, bits)

    def signed(self, x: Value, bits: int) -> Value:
        word = self.unsigned(x, bits)
        return word - self.terms.bits(word, bits - 1) * (1 << bits)

    def narrowed(self, x: Value, bits: int) -> Value:
        """When only so many of its bits matter from now on."""
        return self.unsigned(x, bits)

    def kept(self, x: Value, bits: int) -> Value:
        return self.unsigned(x, bits)

    def factor(self, x: Value) -> Value:
        return x

    def choice(self, index: Value, entries: Sequence[Value], bits: int) -> Value:
        return self.terms.choice(index, entries)

    def joined(self, items: Sequence[Value], bits: int) -> Value:
        return sum(self.unsigned(item, bits) * (1 << bits * at) for at, item in enumerate(items))

    def part(self, x: Value, at: int, bits: int) -> Value:
        return self.narrowed(self.terms.bits(x, at, bits), bits)

    def apply(self, name: str, bits: int, given: Sequence[tuple[Value, int]]) -> Value:
        """Each operand comes with its width."""
        found = self._apply(name, bits, *given[0], given[-1])
        return found % (1 << bits) if isinstance(found, int) else found

    def _apply(self, name: str, bits: int, a: Value, width: int, last: tuple[Value, int]) -> Value:
        b = last[0]
        match name:
            case "add" | "sub":
                return _OPERATORS[name](centred(a, bits), centred(b, bits))
            case "mul" if isinstance(a, int) or isinstance(b, int):
                return centred(a, bits) * centred(b, bits)
            case "mul":
                return self.factor(a) * self.factor(b)
            case "neg" | "not":
                return -int(name == "not") - a
            case "and" if isinstance(b, int):
                return a & b
            case "and" | "or" | "xor":
                return _OPERATORS[name](self.unsigned(a, bits), self.unsigned(b, bits))
            case "cast" | "declassify":
                return self.unsigned(a, width) if bits > width else self.narrowed(a, bits)
            case "sext":
                return self.signed(a, width)
            case "eq" | "ne" | "lt" | "le":
                return self._compared(name, self.unsigned(a, width), self.unsigned(b, width), width)
            case "add_halves" | "sub_halves":
                pairs = [[(self.part(x, at, 16), 16) for x in (a, b)] for at in (0, 16)]
                return self.joined([self.apply(name[:3], 16, pair) for pair in pairs], 16)
            case "bswap":
                return self.joined([self.part(a, at, 8) for at in range(bits - 8, -1, -8)], 8)
        amount = self.unsigned(*last)
        if not isinstance(amount, int):
            moved = [self._shifted(name, bits, a, each) for each in range(bits)]
            return self.terms.choice(amount, moved)
        return self._shifted(name, bits, a, amount)

    def _compared(self, name: str, a: Value, b: Value, bits: int) -> Value:
        if name in ("eq", "ne"):
            same: Value = is_zero(a - b)
            return same if name == "eq" else 1 - same
        return self.terms.bits(a - b - (name == "le"), bits) * -1

    def _shifted(self, name: str, bits: int, x: Value, amount: int) -> Value:
        match name:
            case "shl":
                return x * (1 << amount)
            case "shr":
                return self.terms.bits(x, amount, bits - amount)
            case "sar":
                return self.signed(self.terms.bits(x, amount, bits - amount), bits - amount)
            case "rotl" | "rotr":
                right = amount if name == "rotr" else -amount % bits
                low = self.terms.bits(x, 0, right) * (1 << (bits - right))
                return self.terms.bits(x, right, bits - right) + low
        raise LeftOut(f"it uses '{name}'")


class RangedWords(Words):
    """A word stays the integer that it was computed as, for as long as its range has room."""

    def __init__(self, terms: Terms) -> None:
        super().__init__(terms)
        self.factors: set[object] = set()
        """The choices among the entries of a table."""
        self._by_cases: set[object] = set()
        """The choices that come from a product with such an entry, and have not been kept."""
        self._plain: dict[tuple[object, int], Value] = {}
        """For a choice whose entries have either sign, but none both: the same bits, unsigned."""

    def apply(self, name: str, bits: int, given: Sequence[tuple[Value, int]]) -> Value:
        """A reduction needs to know its factor, so it is followed for each entry of a table."""
        choices = [self._followed(x, name) for x, _ in given]
        if not any(choices):
            return super().apply(name, bits, given)
        if name == "mul" and all(choices):
            choices[0] = ()  # an entry times an entry is a product in the source, and no constant
        index, *entries = next(filter(None, reversed(choices)))
        cases = [list(given) for _ in entries]
        for place, listed in enumerate(choices):
            if len(listed) == len(entries) + 1 and key_of(listed[0]) == key_of(index):
                for case, entry in zip(cases, listed[1:], strict=True):
                    case[place] = entry, case[place][1]
        found = self.choice(index, [self.apply(name, bits, each) for each in cases], bits)
        is_entry = name == "cast" and key_of(given[0][0]) in self.factors
        (self.factors if is_entry else self._by_cases).add(key_of(found))
        return found

    def _followed(self, x: Value, name: str) -> tuple[Value, ...]:
        """Shoup's factor is the table's own entry, which in a sum must stay one term."""
        listed = _choice_in(x)
        is_factor = listed and name in ("mul", "cast") and key_of(x) in self.factors
        return listed if is_factor or (listed and key_of(x) in self._by_cases) else ()

    def choice(self, index: Value, entries: Sequence[Value], bits: int) -> Value:
        """Numbers among the entries count as negative if that makes the range narrower."""
        ways = (entries, [centred(each, bits) for each in entries])
        found = super().choice(index, min(ways, key=_span), bits)
        if limits(found)[0] < 0 and _choice_in(found):
            plain = [x for each in entries if (x := self._unwrapped(each, bits)) is not None]
            if len(plain) == len(entries):
                self._plain[key_of(found), bits] = super().choice(index, plain, bits)
        return found

    def _unwrapped(self, x: Value, bits: int) -> Value | None:
        fitted = self._within(x, 0, bits)
        return self._plain.get((key_of(x), bits)) if fitted is None else fitted

    def unsigned(self, x: Value, bits: int) -> Value:
        fitted = self._unwrapped(x, bits)
        return self.terms.bits(x, 0, bits) if fitted is None else fitted

    def signed(self, x: Value, bits: int) -> Value:
        half = 1 << (bits - 1)
        fitted = self._within(self.narrowed(x, bits), -half, bits)
        if fitted is None:
            return self.terms.named(super().signed(x, bits), -half, half - 1)
        return fitted

    def narrowed(self, x: Value, bits: int) -> Value:
        """Bits that were cut from a value with no loss give way to that value."""
        x = self.terms.modulo(x, bits)
        atom = None if isinstance(x, int) else x.atom
        if atom and atom.kind == "slice" and atom.width >= bits:
            whole = self.terms.cut(atom.operands[0], atom.start, None)
            low, high = bounds(whole)
            if high - low < 1 << bits:
                return self._nearest(whole, low, high, bits)
        return x

    def kept(self, x: Value, bits: int) -> Value:
        if isinstance(x, int) or (self.terms.is_joined(x) and not x.high >> bits):
            return x
        if x.key in self.factors:
            return x
        if x.key in self._by_cases and (listed := _choice_in(x)):
            x = self.choice(listed[0], [self.kept(each, bits) for each in listed[1:]], bits)
            return self.terms.named(x, *limits(x))
        low, high = bounds(x)
        if high - low >= 1 << bits:
            return self.terms.bits(x, 0, bits)
        if x.atom and x.atom.kind == "floor" and -(1 << bits) <= 2 * low < -2:
            return self.terms.named(x, low, high)  # or its sign would be a floor of its operand
        return self._nearest(x, low, high, bits)

    def joined(self, items: Sequence[Value], bits: int) -> Value:
        return self.terms.rejoined(super().joined(items, bits))

    def factor(self, x: Value) -> Value:
        """A product of sums is not multiplied out, as the source's is not."""
        return x if isinstance(x, int) or x.atom else self.terms.named(x, *bounds(x))

    def _nearest(self, x: Value, low: int, high: int, bits: int) -> Value:
        """Of the values with these bits, the one whose range starts nearest to 0."""
        shift = low - centred_number(low, bits)
        return self._ranged(x - shift, low - shift, high - shift) if low < high else low % 2**bits

    def _within(self, x: Value, first: int, bits: int) -> Value | None:
        """The value with these bits in the range from `first`, if it never wraps there."""
        low, high = limits(x)
        if (low - first) >> bits != (high - first) >> bits:
            low, high = bounds(x)
        shift = (low - first) >> bits << bits
        if (high - shift - first) >> bits:
            return None
        if (low, high) == limits(x):
            return x - shift
        return self._ranged(x - shift, low - shift, high - shift)

    def _ranged(self, x: Value, low: int, high: int) -> Value:
        if isinstance(x, int) or (len(x.weights) == 1 and limits(x) == (low, high)):
            return x
        return self.terms.named(x, low, high)


def _choice_in(x: Value) -> tuple[Value, ...]:
    """If it is a choice: the index, and then the entries."""
    atom = None if isinstance(x, int) else x.atom
    return atom.operands if atom and atom.kind == "choice" else ()


def _span(values: Sequence[Value]) -> int:
    lows, highs = zip(*map(limits, values), strict=True)
    return int(max(highs) - min(lows))


def centred_number(number: int, bits: int) -> int:
    half = 1 << (bits - 1)
    return (number + half) % (1 << bits) - half


def centred(x: Value, bits: int) -> Value:
    return centred_number(x, bits) if isinstance(x, int) else x
