"""Writes the steps of a split formula as calls, and gives its intermediate values frame slots."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from codegen.flow import ir as flow
from codegen.layout import size_of
from codegen.target import Target

from .formula import Formula, FormulaFunction, Place
from .split import Step, copy_formula, view_of

_COUNT_BITS = 16


class Caller:
    """A function that holds nothing but calls and loops of them."""

    def __init__(self, function: FormulaFunction, target: Target) -> None:
        self.target = target
        pointers = [self.pointer() for _ in range(function.formula.parameters)]
        self.function = flow.Function(function.name, function.exported, pointers, [],
                                      location=function.location)
        self._body = self.function.body

    def pointer(self) -> flow.Value:
        return flow.Value(self.target.pointer_bits, pointer=True)

    def address(self, place: Place) -> flow.Address:
        return flow.Address(self.function.params[place.parameter], place.offset)

    def slot(self, size: int) -> flow.Address:
        function, align = self.function, self.target.word_bytes
        slot = flow.Slot(f"t{len(function.slots)}", size, align, function.frame_size)
        function.slots.append(slot)
        function.frame_size += size + -size % align
        return flow.Address(slot, align=align)

    def call(self, callee: str, arguments: Sequence[flow.Address], label: str) -> None:
        self._body.append(flow.Call(callee, tuple(arguments), note=flow.Note(label)))

    @contextmanager
    def loop(self, count: int, addresses: Sequence[flow.Address],
             following: Sequence[flow.Address | int], label: str) -> Iterator[list[flow.Address]]:
        """Runs the block `count` times. After each, an address moves to its `following`, or by it."""
        passed = list(addresses)
        if count == 1:
            yield passed
            return
        note = flow.Note(label)
        loop, moves = flow.Loop([], [], flow.Const(_COUNT_BITS, count), note=note), []
        for index, (first, then) in enumerate(zip(addresses, following, strict=True)):
            if then not in (first, 0):
                initial, inside, next_one = self.pointer(), self.pointer(), self.pointer()
                self._body.append(flow.Pointer(initial, first, note))
                passed[index] = flow.Address(inside)
                after = flow.Address(inside, then) if isinstance(then, int) else then
                moves.append(flow.Pointer(next_one, after, note))
                loop.carried.append(flow.Carried(inside, initial, next_one, self.pointer()))
        outer, self._body = self._body, loop.body
        yield passed
        loop.body += moves
        self._body = outer
        outer.append(loop)

    def repeat(self, count: int, callee: str, arguments: Sequence[flow.Address],
               following: Sequence[flow.Address | int], label: str) -> None:
        with self.loop(count, arguments, following, label) as passed:
            self.call(callee, passed, label)

    def only_callee(self) -> str | None:
        """The function that this one hands its parameters to, if it does nothing else."""
        body, own = self.function.body, tuple(map(flow.Address, self.function.params))
        is_relay = len(body) == 1 and isinstance(body[0], flow.Call) and body[0].args == own
        return body[0].callee if is_relay and isinstance(body[0], flow.Call) else None


def moved(address: flow.Address, offset: int) -> flow.Address:
    return replace(address, offset=address.offset + offset, align=1)


def call_steps(caller: Caller, formula: Formula, steps: Sequence[Step],
               kernel: Callable[[Formula, int], str]) -> None:
    """`kernel` names the function for a step's formula, given how often the step calls it."""
    target, nodes = caller.target, formula.nodes
    holder = [view_of(formula, index, target) for index in range(len(nodes))]
    last_use = {holder[operand][0]: when for when, step in enumerate(steps)
                for operand in step.operands}
    computed = {step.node for step in steps}
    last_use |= {holder[index][0]: len(steps) for _, index in formula.outputs}
    inputs = {index: node.value for index, node in enumerate(nodes) if isinstance(node.value, Place)}
    homes = {index: caller.address(place) for index, place in inputs.items()}
    free: dict[int, list[flow.Address]] = {}
    pending = list(formula.outputs)

    def size(index: int) -> int:
        return size_of(nodes[index].type, target)

    def home(index: int) -> flow.Address:
        return moved(homes[holder[index][0]], holder[index][1])

    def is_clear(place: Place, index: int, when: int) -> bool:
        return not any(last_use.get(each, -1) > when
                       and formula.aliasing.overlap(place, size(index), source, size(each))
                       for each, source in inputs.items())

    for when, step in enumerate(steps):
        arguments = [home(operand) for operand in step.operands]
        for operand in dict.fromkeys(holder[operand][0] for operand in step.operands):
            if last_use[operand] == when and operand in computed:
                free.setdefault(size(operand), []).append(homes[operand])
        direct = next((place for place, index in pending
                       if index == step.node and is_clear(place, index, when)), None)
        if direct is not None:
            pending.remove((direct, step.node))
            result = caller.address(direct)
        else:
            spare = free.get(size(step.node))
            result = spare.pop() if spare else caller.slot(size(step.node))
        homes[step.node] = result
        caller.repeat(step.repeat, kernel(step.kernel, step.repeat), [result, *arguments],
                      [result] * (1 + len(arguments)), step.label)

    def copy(to: flow.Address, source: flow.Address, index: int, label: str) -> None:
        caller.call(kernel(copy_formula(nodes[index].type), 1), [to, source], label)

    sources = [home(index) for _, index in pending]
    for position, (_, index) in enumerate(pending):
        source = inputs.get(holder[index][0])
        if source and any(formula.aliasing.overlap(place, size(other), source, size(holder[index][0]))
                          for place, other in pending[:position]):
            sources[position] = caller.slot(size(index))
            copy(sources[position], home(index), index, "keep an input that is overwritten")
    for (place, index), address in zip(pending, sources, strict=True):
        copy(caller.address(place), address, index, f"store {formula.describe(place)}")
