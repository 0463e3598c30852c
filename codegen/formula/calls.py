"""Builds the functions that only pass pointers to kernels."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from codegen.flow import ir as flow
from codegen.flow.formula import FormulaFunction, Place
from codegen.labels import tag
from codegen.target import Target

_COUNT_BITS = 16


class Caller:
    """A function that holds little but calls and loops of them."""

    def __init__(self, function: FormulaFunction, target: Target) -> None:
        self.target = target
        pointers = [self.pointer() for _ in range(function.formula.parameters)]
        self.function = flow.Function(
            function.name, function.exported, pointers, [], location=function.location
        )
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

    def scaled_byte(self, address: flow.Address, scale: int, label: str) -> flow.Value:
        """The public byte at an address, times `scale`, as an index."""
        bits, note = self.target.pointer_bits, flow.Note(label)
        byte, index = flow.Value(8), flow.Value(bits)
        self._body += [
            flow.Load(byte, address, note=note),
            flow.Op(index, flow.Kind.MUL, (byte, flow.Const(bits, scale)), note),
        ]
        return index

    @contextmanager
    def loop(
        self,
        count: int,
        addresses: Sequence[flow.Address],
        following: Sequence[flow.Address | int],
        label: str,
    ) -> Iterator[list[flow.Address]]:
        """Runs the block `count` times. An address then moves to its `following`, or by it."""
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
                passed[index] = flow.Address(inside, flash=first.flash)
                after = moved(passed[index], then) if isinstance(then, int) else then
                moves.append(flow.Pointer(next_one, after, note))
                loop.carried.append(flow.Carried(inside, initial, next_one, self.pointer()))
        outer, self._body = self._body, loop.body
        yield passed
        loop.body += moves
        self._body = outer
        outer.append(loop)

    def repeat(
        self,
        count: int,
        callee: str,
        arguments: Sequence[flow.Address],
        following: Sequence[flow.Address | int],
        label: str,
    ) -> None:
        with self.loop(count, arguments, following, label) as passed:
            self.call(callee, passed, label)

    def only_callee(self) -> str | None:
        """The function that this one hands its parameters to, if it does nothing else."""
        body, own = self.function.body, tuple(map(flow.Address, self.function.params))
        is_relay = len(body) == 1 and isinstance(body[0], flow.Call) and body[0].args == own
        return body[0].callee if is_relay and isinstance(body[0], flow.Call) else None


def table_of(stem: str, data: bytes, target: Target) -> flow.Address:
    table = flow.Table(f"{stem}_{tag(data)}", data, target.word_bytes)
    return flow.Address(table, flash=target.capabilities.separate_flash)


def moved(address: flow.Address, offset: int) -> flow.Address:
    return replace(address, offset=address.offset + offset, align=1)


def flash_reader(name: str, size: int, target: Target) -> flow.Function:
    """Copies `size` bytes of a table to RAM, on a core where flash is a space of its own."""

    def pointer() -> flow.Value:
        return flow.Value(target.pointer_bits, pointer=True)

    to, table = (flow.Carried(pointer(), pointer(), pointer(), pointer()) for _ in range(2))
    assert isinstance(to.next, flow.Value) and isinstance(table.next, flow.Value)
    assert isinstance(to.initial, flow.Value) and isinstance(table.initial, flow.Value)
    word, note = flow.Value(target.word_bits), flow.Note("copy a constant from flash")
    body: list[flow.Statement] = [
        flow.Load(word, flow.Address(table.inside, flash=True), table.next, note),
        flow.Store(word, flow.Address(to.inside), to.next, note),
    ]
    count = flow.Const(_COUNT_BITS, size // target.word_bytes)
    return flow.Function(
        name, False, [to.initial, table.initial], [flow.Loop([to, table], body, count, note=note)]
    )
