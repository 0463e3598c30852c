"""The primitives of the typed program, on symbolic values. The oracle has its own statement."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from codegen.check.prove.execute.expression import is_zero
from codegen.contract.formulas import Element
from codegen.front.layout import representation
from codegen.front.types import (
    U16,
    Array,
    BinaryField,
    ExtensionField,
    PrimeField,
    Slice,
    Type,
    Word,
    parts,
)

from .checker.choices import settings_of
from .checker.graph import Graph
from .checker.numbers import Integer, bits_of, choose, look_up, unsigned
from .elements import Fields, Polynomials, Residues, carryless
from .scalars import Scalar, held_as
from .symbols import Symbols


class LeftOut(Exception):
    """The source does something that this method does not cover."""


class NeedsNumbers(LeftOut):
    """It would be covered if the public inputs were known."""

    def __init__(self, reason: str, condition: object = None) -> None:
        super().__init__(reason)
        self.condition = condition
        """The value that it could not decide, if that is the trouble."""


def joined(graph: Graph, words: list[Integer], bits: int) -> Integer:
    """Side by side, the first lowest."""
    if any(each is None for each in words):
        raise LeftOut("it reads what it has not set")
    return unsigned(graph, [bit for each in words for bit in bits_of(each, bits)])


def split(graph: Graph, word: Integer, bits: int, count: int) -> list[Integer]:
    every = bits_of(word, bits * count)
    return [unsigned(graph, every[at : at + bits]) for at in range(0, bits * count, bits)]


class Primitives:
    """A word is an Integer, an element of a field an Element, and all else a list."""

    def __init__(self, graph: Graph, fields: Fields, symbols: Symbols | None = None) -> None:
        self.graph, self.fields, self.symbols = graph, fields, symbols
        self.declassified: set[int] = set()
        """The nodes that the source makes public."""

    def algebra(self, type_: Type) -> Residues | Polynomials:
        if isinstance(type_, BinaryField):
            return self.fields.binary(type_.polynomial)
        base = type_.base if isinstance(type_, ExtensionField) else type_
        assert isinstance(base, PrimeField)
        if base.is_small:
            raise LeftOut("it computes by formulas in a field of at most 30 bits")
        return self.fields.prime(base.modulus)

    def constant(self, type_: Type, value: Any) -> Any:
        if isinstance(type_, Scalar) and isinstance(held_as(type_), Word):
            return value
        if isinstance(type_, PrimeField | BinaryField):
            return Element(self.algebra(type_).term(value))
        return [self.constant(*pair) for pair in zip(parts(type_), value, strict=True)]

    def chosen(self, type_: Type, index: Integer, entries: Mapping[int, Any]) -> Any:
        """What is unset in some entries counts as unset."""
        if isinstance(index, int):
            return entries[index]
        first, values = next(iter(entries.values())), entries.values()
        if all(each is first for each in values):
            return first
        if any(each is None for each in values):
            return None
        if isinstance(type_, Scalar) and isinstance(held_as(type_), Word):
            return look_up(self.graph, index, entries)
        if isinstance(type_, PrimeField):
            terms = {key: each.term for key, each in entries.items()}
            scale = representation(type_, self.fields.target).scale
            return Element(self.fields.prime(type_.modulus).chosen(index, terms, scale))
        if isinstance(type_, BinaryField):
            field = self.fields.binary(type_.polynomial)
            words = {k: unsigned(self.graph, field.bits[each.term]) for k, each in entries.items()}
            return Element(field.reduced(bits_of(look_up(self.graph, index, words), field.degree)))
        types = [type_.element] * len(first) if isinstance(type_, Slice) else parts(type_)
        return [
            self.chosen(part, index, {key: each[at] for key, each in entries.items()})
            for at, part in enumerate(types)
        ]

    def apply(self, name: str, type_: Type, operand: Type, values: list[Any]) -> Any:
        """`operand` is the type of the first value."""
        if name == "select":
            return self.chosen(type_, values[0], {0: values[2], 1: values[1]})
        if name == "lookup":
            return self.chosen(type_, values[1], dict(enumerate(values[0])))
        if name == "length":
            return len(values[0])
        if isinstance(type_, Word) and isinstance(operand, Word):
            return self._word(name, type_, operand, *values)
        if name == "pack":
            assert isinstance(operand, Array) and isinstance(operand.element, Word)
            return joined(self.graph, values[0], operand.element.bits)
        if name == "unpack":
            assert isinstance(type_, Array) and isinstance(type_.element, Word)
            return split(self.graph, values[0], type_.element.bits, type_.length)
        if name == "from_bytes":
            data = values[0]
            if isinstance(operand, Word):
                data = split(self.graph, data, 8, -(-operand.bits // 8))
            return self._from_bytes(type_, data)
        if name == "to_bytes":
            data = self._to_bytes(operand, values[0])
            return joined(self.graph, data, 8) & type_.mask if isinstance(type_, Word) else data
        if name == "is_zero":
            return self._is_zero(operand, values[0])
        if name in ("convert", "canonical"):
            return values[0]
        if name == "pow":
            return self.algebra(type_).arithmetic(name, type_, values[:1], values[1])
        if name in ("add", "sub", "neg", "mul", "inverse"):
            return self.algebra(type_).arithmetic(name, type_, values)
        raise LeftOut(f"it uses '{name}'")

    def _word(self, name: str, type_: Word, operand: Word, a: Integer, b: Integer = 0) -> Integer:
        graph, bits, mask = self.graph, operand.bits, type_.mask
        if name in _PLAIN:
            return _PLAIN[name](a, b, bits) & mask
        if name in SHIFTS:
            if isinstance(b, int):
                return unsigned(graph, SHIFTS[name](bits_of(a, bits), b))
            shift = settings_of(graph, b, (bits - 1).bit_length())[0], bits_of(a, bits)
            for at, bit in enumerate(bits_of(b, (bits - 1).bit_length())):
                moved = unsigned(graph, SHIFTS[name](bits_of(a, bits), 1 << at))
                a = choose(graph, bit, moved, a)
                graph.amounts.update((each >> 1, shift) for each in bits_of(a, bits))
            return a
        every = bits_of(a, bits)
        if name == "sext":
            return unsigned(graph, every + every[-1:] * (type_.bits - bits))
        if name in ("add_halves", "sub_halves"):
            pairs = zip(split(graph, a, 16, 2), split(graph, b, 16, 2), strict=True)
            return joined(graph, [self._word(name[:3], U16, U16, *pair) for pair in pairs], 16)
        if name == "bswap":
            return joined(graph, split(graph, a, 8, bits // 8)[::-1], 8)
        if name == "clmul":
            return unsigned(graph, carryless(graph, every, bits_of(b, bits)))
        if name == "declassify":
            self.declassified.update(bit >> 1 for bit in every)
            return a
        raise LeftOut(f"it uses '{name}'")

    def _from_bytes(self, type_: Type, data: list[Integer]) -> Any:
        if isinstance(type_, ExtensionField):
            half = len(data) // 2
            return [self._from_bytes(type_.base, each) for each in (data[:half], data[half:])]
        field, value = self.algebra(type_), joined(self.graph, data, 8)
        if isinstance(field, Residues):
            return Element(field.in_source(value))
        assert isinstance(type_, BinaryField)
        return Element(field.held(value, len(data), type_.reflected, "") or 0)

    def _to_bytes(self, type_: Type, value: Any) -> list[Integer]:
        if isinstance(type_, ExtensionField):
            return [byte for each in value for byte in self._to_bytes(type_.base, each)]
        assert isinstance(type_, PrimeField | BinaryField)
        field, size = self.algebra(type_), type_.byte_length
        if isinstance(field, Residues):
            return split(self.graph, field.least(value.term), 8, size)
        assert isinstance(type_, BinaryField)
        return split(self.graph, field.laid_out(value.term, size, type_.reflected, ""), 8, size)

    def _is_zero(self, type_: Type, value: Any) -> Integer:
        field = self.algebra(type_)
        if isinstance(field, Polynomials):
            found: Integer = is_zero(unsigned(self.graph, field.bits[value.term]))
            return found
        first, last = (value[0], value[1]) if isinstance(value, list) else (value, value)
        tests = field.zero_test(first.term), field.zero_test(last.term)
        return unsigned(self.graph, [self.graph.both(*tests)])


_PLAIN: dict[str, Callable[[Any, Any, int], Integer]] = {
    "add": lambda a, b, bits: a + b,
    "sub": lambda a, b, bits: a + ((1 << bits) - 1 - b) + 1,
    "neg": lambda a, b, bits: (1 << bits) - a,
    "mul": lambda a, b, bits: a * b,
    "and": lambda a, b, bits: a & b,
    "or": lambda a, b, bits: a | b,
    "xor": lambda a, b, bits: a ^ b,
    "not": lambda a, b, bits: a ^ ((1 << bits) - 1),
    "cast": lambda a, b, bits: a,
    "eq": lambda a, b, bits: is_zero(a ^ b),
    "ne": lambda a, b, bits: is_zero(a ^ b) ^ 1,
    "lt": lambda a, b, bits: ((a + (1 << bits) - b) >> bits) ^ 1,
    "le": lambda a, b, bits: (b + (1 << bits) - a) >> bits,
}
SHIFTS: dict[str, Callable[[tuple[int, ...], int], tuple[int, ...]]] = {
    "shl": lambda bits, n: ((0,) * n + bits)[: len(bits)],
    "shr": lambda bits, n: bits[n:],
    "sar": lambda bits, n: (bits + bits[-1:] * n)[n:],
    "rotl": lambda bits, n: bits[len(bits) - n :] + bits[: len(bits) - n],
    "rotr": lambda bits, n: bits[n:] + bits[:n],
}
