"""What it means for a scalar of the word code to stand for one of the source."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from codegen.check.prove.words.primitives import LeftOut
from codegen.front import nodes
from codegen.front.types import PrimeField, Type, Word

from .forms import Form, Forms
from .rules import bounds, is_multiple
from .source import mapped, scalars, width
from .terms import Terms, Value, key_of
from .words import RangedWords

Range = tuple[int, int]
_COARSE_BITS = 7


def frozen(value: Any) -> Hashable:
    return tuple(map(frozen, value)) if isinstance(value, list) else value


class Relation:
    """Two words are equal. An element is congruent to some integer that has its word's bits."""

    def __init__(self, fields: Iterable[PrimeField]) -> None:
        self.terms = Terms()
        self.words = RangedWords(self.terms)
        self._forms = {each.modulus: Forms(self.terms, each.modulus) for each in fields}
        self._answers: dict[tuple[str, int, Form], Value] = {}
        """The word code's least residues and tests for 0, by prime and element."""

    def forms(self, field: PrimeField) -> Forms:
        if not field.is_small:
            raise LeftOut(f"it mixes a small prime with {field}")
        return self._forms[field.modulus]

    def _integer(self, type_: Type, word: Value) -> Value:
        """Any that has its bits is sound. This is the likeliest to be the one meant."""
        bits = width(type_)
        if not isinstance(type_, PrimeField):
            return self.words.unsigned(word, bits)
        if isinstance(word, int):
            word %= 1 << bits
            return word if word < max(type_.modulus, 1 << (bits - 1)) else word - (1 << bits)
        return self.words.narrowed(word, bits)

    def meaning(self, type_: Type, word: Value | None) -> Any:
        """The source's value that it stands for."""
        if word is None or not isinstance(type_, PrimeField):
            return word
        return self.forms(type_).residue(self._integer(type_, word))

    def identity(self, type_: Type, value: Any) -> Hashable:
        """Of a scalar of either side. It is the same only for those that are related."""
        if value is None or isinstance(value, Form):
            return value
        if isinstance(type_, PrimeField):
            return frozen(self.meaning(type_, value))
        return key_of(self._integer(type_, value))

    def holds(self, type_: Type, word: Value | None, expected: Any) -> bool:
        if word is None or expected is None:
            return word is None and expected is None
        if isinstance(type_, PrimeField):
            return bool(self.meaning(type_, word) == expected)
        return is_multiple(word - expected, 1 << width(type_))

    def least(self, type_: Type, word: Value | None) -> Value | None:
        """An element as the caller reads it; None unless it is below the prime."""
        if word is None or not isinstance(type_, PrimeField):
            return word
        value = self.words.unsigned(word, width(type_))
        return value if bounds(value)[1] < type_.modulus else None

    def range_of(self, type_: Type, word: Value | None) -> Range | None:
        return None if word is None else bounds(self._integer(type_, word))

    def any_in(self, type_: Type, ends: Range | None, meant: Any = None) -> Value | None:
        """Any integer in a range; or, given the source's value, any that stands for that."""
        if ends is None:
            return None
        if isinstance(type_, PrimeField):
            return self.forms(type_).unknown(*ends, meant)
        return self.terms.unknown(*ends) if meant is None else meant

    def any_value(self, type_: Type, ends: Range | None) -> Any:
        """Of the source, whose word is in this range."""
        return self.meaning(type_, self.any_in(type_, ends))

    def widened(self, type_: Type, old: Any, value: Any, coarsely: bool = False) -> Any:
        """Ranges for an object at a loop's head. Those of elements that grow, grow together."""
        new = mapped(self.range_of, type_, value)
        grown = [
            (min(a[0], b[0]), max(a[1], b[1]))
            for (scalar, a), (_, b) in zip(scalars(type_, old), scalars(type_, new), strict=True)
            if isinstance(scalar, PrimeField) and a and b and (b[0] < a[0] or b[1] > a[1])
        ]

        def one(scalar: Type, a: Range | None, b: Range | None) -> Range | None:
            if a is None or b is None:
                return None
            if isinstance(scalar, Word):
                return 0, scalar.mask
            if a[0] <= b[0] and b[1] <= a[1]:
                return a
            low, high = min(low for low, _ in grown), max(high for _, high in grown)
            # A reduction's range grows with its operand's, by ever smaller steps.
            slack = (1 << (high - low).bit_length() >> _COARSE_BITS or 1) - 1 if coarsely else 0
            return low & ~slack, high | slack

        return mapped(one, type_, old, new)

    def offer(self, name: str, value: Value, answer: Value) -> Value:
        """An integer of the word code, and what the primitive gives for it if it is small.

        Gives an equal answer. Small integers that are congruent share one, as elements do.
        """
        low, high = bounds(value)
        for modulus, forms in self._forms.items():
            if (0 if name == "to_bytes" else 1 - modulus) <= low and high < modulus:
                element = forms.residue(value)
                known = self._offered(name, forms, element)
                answer = answer if known is None else known
                self._answers[name, modulus, element] = answer
        return answer

    def _offered(self, name: str, forms: Forms, element: Form) -> Value | None:
        if element.constant is not None:
            return element.constant if name == "to_bytes" else int(element.constant == 0)
        return self._answers.get((name, forms.modulus, element))

    def in_field(self, op: nodes.Op, field: PrimeField, values: Sequence[Any]) -> Any:
        """A primitive of the source. None if it needs a word that was not offered."""
        forms, words, a, b = self.forms(field), self.words, values[0], values[-1]
        match op.op:
            case "add" | "sub":
                return forms.sum([(a, 1), (b, 1 if op.op == "add" else -1)])
            case "neg":
                return forms.sum([(a, -1)])
            case "mul":
                return forms.product([(a, 1), (b, 1)])
            case "pow" | "inverse":
                return forms.product([(a, b if op.op == "pow" else field.modulus - 2)])
            case "canonical":
                return a
            case "from_bytes" if isinstance(a, list) and None not in a:
                return forms.residue(words.joined(a, 8))
            case "from_bytes" if not isinstance(a, list):
                return forms.residue(words.unsigned(a, width(op.args[0].type)))
            case "is_zero":
                return self._offered(op.op, forms, a)
            case "to_bytes":
                least, places = self._offered(op.op, forms, a), range(0, 8 * field.byte_length, 8)
                return None if least is None else [words.part(least, at, 8) for at in places]
        raise LeftOut(f"it uses '{op.op}' at {op.location}")
