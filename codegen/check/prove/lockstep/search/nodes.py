"""Which nodes of the graph each side holds. It serves only to guess where the two are level."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from codegen.check.prove.execute.state import State
from codegen.check.prove.execute.values import Data, Word
from codegen.check.prove.lockstep.arrays import Tape
from codegen.check.prove.lockstep.reading import FORGOTTEN
from codegen.check.prove.lockstep.values import Window, types_in
from codegen.check.prove.words.checker.numbers import Integer, Symbolic, bits_of
from codegen.check.prove.words.elements import Fields
from codegen.check.prove.words.scalars import flat
from codegen.check.prove.words.source import Frame, type_of
from codegen.contract.formulas import Element
from codegen.front import nodes
from codegen.front.types import BinaryField, PrimeField, Type


class Nodes:
    def __init__(self, fields: Fields, parted: Callable[[int], tuple[int, int]]) -> None:
        """Of a masked bit, only its value counts."""
        self.parted = parted
        self.fields, self.graph = fields, fields.graph
        self.present = set[int]()
        """All that the machine has been seen to hold."""
        self._of_list: dict[int, set[int]] = {}
        self._bytes: dict[int, set[int]] = {}

    def _of_bits(self, bits: Iterable[int]) -> set[int]:
        return {self.parted(bit)[0] >> 1 for bit in set(bits)} - {0}

    def of_numbers(self, numbers: Iterable[Any]) -> set[int]:
        return self._of_bits(bit for e in numbers if isinstance(e, Symbolic) for bit in e.digits)

    def of_machine(
        self, state: State, value: Callable[[Word], Integer], tapes: Iterable[Tape]
    ) -> set[int]:
        bits = [bit for tape in tapes for _, byte in tape.stores for bit in byte]
        for word, at, _ in state.cells.values():
            if isinstance(word, Data) and word is not FORGOTTEN:
                bits += bits_of(value(word), 8 * at + 8)[8 * at :]
        words = (e for e in state.registers.values() if isinstance(e, Data) and e is not FORGOTTEN)
        found = self._of_bits(bits) | self.of_numbers(map(value, words))
        self.present |= found
        return found

    def of_source(self, frames: Sequence[Frame]) -> set[int]:
        """Without what a call in progress will write, which is out of date."""
        found = set[int]()
        for frame in frames:
            call = frame.steps.listed[frame.at].statement
            lent = [] if frame is frames[-1] else [nodes.root(e) for e in nodes.targets(call)]
            for name, value in frame.scope.items():
                found.update(() if name in lent else self._of_value(type_of(name), value))
        return found

    def constants_in(self, frames: Sequence[Frame]) -> set[int]:
        """The bytes of the constants in its arrays. A loop's own numbers say nothing."""
        scopes = (each.scope.items() for each in frames)
        pairs = (pair for scope in scopes for pair in scope if isinstance(pair[0], nodes.Variable))
        return set[int]().union(*(self._constants(value) for _, value in pairs))

    def _constants(self, value: Any) -> set[int]:
        items = value.items if isinstance(value, Window) else value
        if not isinstance(items, list):
            return set()
        if id(items) not in self._bytes:
            words = {each for each in items if isinstance(each, int)}
            found = {byte for each in words for byte in each.to_bytes(each.bit_length() // 8 + 1)}
            self._bytes[id(items)] = found.union(*map(self._constants, items)) - {0}
        return self._bytes[id(items)]

    def _of_value(self, type_: Type, value: Any) -> set[int]:
        if isinstance(value, Window):
            return self._of_value(type_, value.items)
        if isinstance(value, Element):
            assert isinstance(type_, PrimeField | BinaryField)
            holder = self.fields.holder(type_, value, self.present)
            return self.of_numbers([holder[0]]) if holder else {-value.term}
        if not isinstance(value, list):
            return self.of_numbers([value])
        if id(value) not in self._of_list:
            if all(isinstance(each, int | Symbolic) for each in value):
                self._of_list[id(value)] = self.of_numbers(value)
            else:
                pairs = zip(types_in(type_, value), value, strict=True)
                self._of_list[id(value)] = set[int]().union(*(self._of_value(*e) for e in pairs))
        return self._of_list[id(value)]


def filled_in(frame: Frame) -> int:
    """How many bytes of its arrays hold data."""
    arrays = (each for each in frame.scope.values() if isinstance(each, list))
    words = (each for array in arrays for each in flat(array) if isinstance(each, Symbolic))
    return sum(-(-(len(each.digits) - 1) // 8) for each in words)
