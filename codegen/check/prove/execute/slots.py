"""Where two states differ, and the fewest numbers that account for their differences."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from . import memory
from .affine import Affine, Known, Unknown, has_data, is_address
from .facts import unknowns_in
from .lift import Location
from .machine import Machine
from .state import State
from .values import Data, Word, resolve

Vector: TypeAlias = "list[int]"


@dataclass(frozen=True)
class Slot:
    """A register or a flag; so many bytes of memory; or by its path, a number of the source."""

    where: Location | tuple[object, ...]
    bits: int
    is_memory: bool = False

    def read(self, machine: Machine, state: State) -> Word:
        if isinstance(self.where, tuple):
            return state.outside[self]
        if not self.is_memory:
            return state.registers[self.where]
        assert isinstance(self.where, int)
        return memory.read(state.cells, self.where, self.bits // 8, machine.apply)

    def overlaps(self, other: Slot) -> bool:
        if not (self.is_memory and other.is_memory):
            return False
        assert isinstance(self.where, int) and isinstance(other.where, int)
        return -other.bits < 8 * (other.where - self.where) < self.bits

    def write(self, state: State, word: Word) -> None:
        if isinstance(self.where, tuple):
            state.outside[self] = word
        elif not self.is_memory:
            state.registers[self.where] = word
        else:
            assert isinstance(self.where, int)
            memory.write(state.cells, self.where, self.bits // 8, word)


Group: TypeAlias = "tuple[Slot, ...]"
"""The slots of one number, lowest first."""


def differing(machine: Machine, first: State, second: State) -> Iterator[Slot]:
    architecture = machine.architecture
    yield from (slot for slot, word in first.outside.items() if word != second.outside[slot])
    for location in architecture.LOCATIONS:
        a, b = first.registers[location], second.registers[location]
        if a is not b and a != b:
            is_flag = isinstance(location, str)
            yield Slot(location, 1 if is_flag else architecture.WORD_BITS)
    end = 0
    for key in sorted({key for key, _ in first.cells.items() ^ second.cells.items()}):
        if key >= end:
            size = min(_whole_size(first, key), _whole_size(second, key))
            size = min(size, architecture.WORD_BITS // 8)
            end = key + size
            yield Slot(key, 8 * size, True)


def _whole_size(state: State, key: int) -> int:
    word, start, size = state.cells.get(key) or (0, 0, 1)
    is_whole = not start and all(
        state.cells.get(key + at) == (word, at, size) for at in range(size)
    )
    return size if is_whole else 1


def is_number(word: Word, depth: int = 2) -> bool:
    """Whether it is public and like an index or a pointer, rather than bulk data."""
    if not isinstance(word, Data):
        return isinstance(word, int) or not word.taint
    if word.taint:
        return False
    if word.known is not None:
        return not any(each.is_bulk or each.is_tally for each in unknowns_in([word.known]))
    return bool(depth and word.arguments) and all(is_number(a, depth - 1) for a in word.arguments)


def are_followed(machine: Machine, first: Word, second: Word, by_data: bool = False) -> bool:
    """Whether a join or a loop keeps them as numbers. `by_data` if data decides between them."""
    if not (is_number(first) and is_number(second)):
        return False
    if not machine.liveness:
        return True
    values = resolve(first), resolve(second)
    return any(map(is_address, values)) or not (by_data or any(map(has_data, values)))


def is_dead(machine: Machine, state: State, slot: Slot) -> bool:
    dead = machine.liveness.dead(state.pc, state.calls) if machine.liveness else ()
    return not slot.is_memory and slot.where in dead


def number_in(machine: Machine, state: State, group: Group) -> Known:
    total: Known = 0
    for slot in reversed(group):
        total = total * (1 << slot.bits) + resolve(slot.read(machine, state))
    return total


def put_number(state: State, group: Group, value: Known) -> None:
    """The value is within the group's bits."""
    for slot in group[:-1]:
        slot.write(state, value - (value >> slot.bits << slot.bits))
        value = value >> slot.bits
    group[-1].write(state, value)


def bits_in(group: Group) -> int:
    return sum(slot.bits for slot in group)


def pairs_among(machine: Machine, slots: Sequence[Slot], states: Sequence[State]) -> list[Group]:
    """Slots that are halves of one pointer or length: the high one holds the low one's carry.

    Any choice of pairs is sound. On a core whose words are as wide as pointers there are none.
    """
    bits = machine.architecture.WORD_BITS
    if bits >= machine.architecture.POINTER_BITS:
        return []
    found: list[tuple[bool, int, int]] = []
    for state in states:
        values = [resolve(slot.read(machine, state)) for slot in slots]
        terms = [value.terms if isinstance(value, Affine) else {} for value in values]
        for low, lows in enumerate(terms):
            carries = {each: -weight >> bits for each, weight in lows.items() if each.inside}
            for high, highs in enumerate(terms):
                if low != high and any(
                    weight and highs.get(each) == weight and lows[each] == -weight << bits
                    for each, weight in carries.items()
                ):
                    found.append((high != low + 1, low, high))
    taken, pairs = set[int](), list[Group]()
    for _, low, high in sorted(found):
        if taken.isdisjoint((low, high)):
            taken |= {low, high}
            pairs.append((slots[low], slots[high]))
    return pairs


def grouped(slots: Iterable[Slot], pairs: Sequence[Group]) -> list[Group]:
    paired = {slot for pair in pairs for slot in pair}
    return [*pairs, *((slot,) for slot in slots if slot not in paired)]


def unwrapped(value: Known, bits: int) -> Known:
    """A congruent sum with small weights, and so without the floors that made it wrap."""
    if isinstance(value, int):
        return value
    size = 1 << bits

    def small(number: int) -> int:
        return (number + size // 2) % size - size // 2

    terms = {each: small(weight) for each, weight in value.terms.items()}
    return Affine.of(terms, small(value.constant))


def directions(differences: Sequence[Known]) -> list[Vector]:
    """Vectors whose whole multiples add up to the differences, whatever their unknowns are."""
    sums = [each if isinstance(each, Affine) else Affine({}, each) for each in differences]
    unknowns: dict[Unknown, None] = {each: None for value in sums for each in value.terms}
    weights = [[value.terms.get(each, 0) for value in sums] for each in unknowns]
    return [[value.constant for value in sums], *weights]


def basis_of(vectors: Iterable[Vector]) -> list[Vector]:
    """In Hermite's normal form, so that equal lattices have equal bases."""
    rows, basis = [list(each) for each in vectors if any(each)], list[Vector]()
    while rows:
        column = min(map(_pivot, rows))
        while (
            len(leading := sorted((r for r in rows if r[column]), key=lambda r: abs(r[column]))) > 1
        ):
            for row in leading[1:]:
                _subtract(row, leading[0], row[column] // leading[0][column])
        rows = [row for row in rows if any(row) and row is not leading[0]]
        found = [-each for each in leading[0]] if leading[0][column] < 0 else leading[0]
        for row in basis:
            _subtract(row, found, row[column] // found[column])
        basis.append(found)
    return basis


def lies_in(basis: Sequence[Vector], differences: Sequence[Known]) -> bool:
    return basis_of([*basis, *directions(differences)]) == basis


def _pivot(vector: Vector) -> int:
    return next(at for at, each in enumerate(vector) if each)


def _subtract(row: Vector, other: Vector, times: int) -> None:
    row[:] = [a - times * b for a, b in zip(row, other, strict=True)]


def coordinates(basis: Sequence[Vector], differences: Sequence[Known]) -> list[Known]:
    """The multiples of a basis of their directions that give the differences."""
    rest, found = list(differences), []
    for vector in basis:
        value, size = rest[_pivot(vector)], vector[_pivot(vector)]
        times = (
            value // size
            if isinstance(value, int)
            else Affine.of({u: k // size for u, k in value.terms.items()}, value.constant // size)
        )
        rest = [each - times * weight for each, weight in zip(rest, vector, strict=True)]
        found.append(times)
    assert not any(rest)
    return found


def moved(starts: Sequence[Known], basis: Sequence[Vector], times: Sequence[Known]) -> list[Known]:
    values = list(starts)
    for vector, count in zip(basis, times, strict=True):
        values = [each + count * weight for each, weight in zip(values, vector, strict=True)]
    return values
