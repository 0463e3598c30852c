"""Writes the steps of a split formula as calls, and finds each value a place in memory."""

from collections.abc import Sequence
from typing import Protocol

from codegen.flow import ir as flow
from codegen.flow.formula import Aliasing, Formula, Node, Operation, Place
from codegen.front.layout import size_of
from codegen.front.types import Word

from .calls import Caller, moved
from .steps import Step, copy_formula, view_of


class Kernels(Protocol):
    def kernel(self, formula: Formula, repeat: int) -> str:
        """The function for a step's formula, given how often the step calls it."""

    def table(self, constant: Node) -> tuple[flow.Address, str | None] | None:
        """A constant in flash, with the function that copies it if kernels cannot read it there.

        None if code is to store it.
        """


def call_steps(caller: Caller, formula: Formula, steps: Sequence[Step], kernels: Kernels) -> None:
    storage = _Storage(caller, formula, steps, kernels)
    for when, step in enumerate(steps):
        storage.call(when, step)
    storage.store_the_rest()


class _Storage:
    """A value lies in its output if it can, else where a dead one lay, else in a new frame slot."""

    def __init__(
        self, caller: Caller, formula: Formula, steps: Sequence[Step], kernels: Kernels
    ) -> None:
        self.caller, self.formula, self.kernels, nodes = caller, formula, kernels, formula.nodes
        self.holder = [view_of(formula, index, caller.target) for index in range(len(nodes))]
        self.made_at = {step.node: when for when, step in enumerate(steps)}
        self.last_use = {
            self.holder[operand][0]: when
            for when, step in enumerate(steps)
            for operand in step.operands
        }
        self.last_use |= {self.holder[index][0]: len(steps) for _, index in formula.outputs}
        self.inputs = {
            index: node.value for index, node in enumerate(nodes) if isinstance(node.value, Place)
        }
        self.addresses = {index: caller.address(place) for index, place in self.inputs.items()}
        self.pending = list(formula.outputs)
        self.slots: list[tuple[flow.Address, int]] = []
        self.busy: dict[flow.Address, int] = {}
        """The last step that reads what a slot or an output now holds."""

    def _size(self, index: int) -> int:
        return size_of(self.formula.nodes[index].type, self.caller.target)

    def _address(self, index: int) -> flow.Address:
        holder, offset = self.holder[index]
        return moved(self.addresses[holder], offset)

    def _is_clear(self, place: Place, size: int, when: int, step: Step) -> bool:
        """Whether this step may write an output's place."""
        aliasing, overlaps = self.formula.aliasing, step.kernel.aliasing

        def is_spoilt(index: int, source: Place) -> bool:
            pair = min(place.parameter, source.parameter), max(place.parameter, source.parameter)
            is_exact = place.offset == source.offset and pair not in aliasing.anywhere
            is_integer = isinstance(self.formula.nodes[index].type, Word)
            may_lie_on = overlaps.anywhere or (overlaps.same and (is_exact or not is_integer))
            return self.last_use.get(index, -1) > when - (not may_lie_on)

        return self._is_free(self.caller.address(place), when, step) and not any(
            is_spoilt(index, source) and aliasing.overlap(place, size, source, self._size(index))
            for index, source in self.inputs.items()
        )

    def _is_free(self, address: flow.Address, when: int, step: Step) -> bool:
        last = self.busy.get(address, -1)
        return last < when or (last == when and step.kernel.aliasing != Aliasing())

    def _place(self, step: Step, when: int) -> flow.Address:
        index, nodes = step.node, self.formula.nodes
        size = self._size(index)
        for place, output in self.pending:
            if output == index and self._is_clear(place, size, when, step):
                self.pending.remove((place, output))
                return self.caller.address(place)
        for slot, room in self.slots:
            if room == size and self._is_free(slot, when, step):
                return slot
        for place, output in self.pending:
            is_idle = self.last_use[index] <= self.made_at.get(output, -1)
            suits = nodes[output].type == nodes[index].type
            if is_idle and suits and self._is_clear(place, size, when, step):
                return self.caller.address(place)
        roomy = [slot for slot, room in self.slots if room > size and self.busy[slot] < when]
        if not roomy:
            self.slots.append((self.caller.slot(size), size))
        return roomy[0] if roomy else self.slots[-1][0]

    def call(self, when: int, step: Step) -> None:
        node = self.formula.nodes[step.node]
        is_read = node.operation is Operation.CONSTANT and any(
            step.node in reader.operands for reader in self.formula.nodes
        )
        table, reader = (self.kernels.table(node) if is_read else None) or (None, None)
        if table and not reader:
            self.addresses[step.node] = table
            return
        arguments = [self._address(operand) for operand in step.operands]
        result = self.addresses[step.node] = self._place(step, when)
        self.busy[result] = self.last_use[step.node]
        if table and reader:
            self.caller.call(reader, [result, table], step.label)
        else:
            self.caller.repeat(
                step.repeat,
                self.kernels.kernel(step.kernel, step.repeat),
                [result, *arguments],
                [result] * (1 + len(arguments)),
                step.label,
            )

    def store_the_rest(self) -> None:
        """Copies the outputs that could not be made in place."""
        formula, sources = self.formula, [self._address(index) for _, index in self.pending]
        for position, (_, index) in enumerate(self.pending):
            holder = self.holder[index][0]
            if holder in self.inputs and any(
                formula.aliasing.overlap(
                    place, self._size(other), self.inputs[holder], self._size(holder)
                )
                for place, other in self.pending[:position]
            ):
                kept = self.caller.slot(self._size(index))
                self._copy(kept, sources[position], index, "keep an input that is overwritten")
                sources[position] = kept
        for (place, index), source in zip(self.pending, sources, strict=True):
            self._copy(
                self.caller.address(place), source, index, f"store {formula.describe(place)}"
            )

    def _copy(self, to: flow.Address, source: flow.Address, index: int, label: str) -> None:
        kernel = self.kernels.kernel(copy_formula(self.formula.nodes[index].type), 1)
        self.caller.call(kernel, [to, source], label)
