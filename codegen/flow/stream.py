"""Turns indices that follow a loop's counters into pointers that step."""

from dataclasses import replace

from . import ir
from .arithmetic import signed
from .builder import Builder
from .ir import Address, Carried, Const, Value
from .linear import Linear, counter_range, linear, steps
from .trace import defined_in


def stream_pointers(function: ir.Function, builder: Builder) -> None:
    for statement in ir.walk(function.body):
        if isinstance(statement, ir.Op):
            builder.made[statement.result] = statement
        elif isinstance(statement, ir.Loop):
            gains = steps(statement)
            for variable in statement.carried:
                gain = gains.get(variable.inside)
                if gain and (reach := counter_range(variable.initial, gain, statement.count)):
                    builder.ranges[variable.inside] = reach
    _block(function.body, builder)


def _block(body: list[ir.Statement], b: Builder) -> None:
    rebuilt: list[ir.Statement] = []
    for statement in body:
        for block in ir.blocks(statement):
            _block(block, b)
        if isinstance(statement, ir.Loop):
            b.note = statement.note
            with b.nested() as before:
                _Streams(statement, b).make()
            rebuilt += before
        rebuilt.append(statement)
    body[:] = rebuilt


class _Streams:
    def __init__(self, loop: ir.Loop, builder: Builder) -> None:
        self.loop, self.b = loop, builder
        self.width = builder.traits.pointer_bits
        self.local = defined_in(loop)
        self.gains = {
            value: gain
            for value, gain in steps(loop).items()
            if value.width >= self.width or value in builder.ranges
        }

    def make(self) -> None:
        groups: dict[object, tuple[Linear, dict[Address, int]]] = {}
        for statement in ir.walk(self.loop.body):
            for address in ir.addresses(statement):
                if address.index is None or address.index.secret or address.base in self.local:
                    continue
                form = linear(address.index, self.b.made, self.b.ranges)
                if all(value in self.gains or value not in self.local for value in form.terms):
                    key = (address.base, frozenset(form.terms.items()))
                    offset = address.offset + signed(form.constant, self.width)
                    groups.setdefault(key, (form, {}))[1][address] = offset
        moved: dict[Address, Address] = {}
        for form, offsets in groups.values():
            moved |= self._stream(form, offsets)
        for statement in ir.walk(self.loop.body):
            ir.map_addresses(statement, lambda address: moved.get(address, address))

    def _stream(self, form: Linear, offsets: dict[Address, int]) -> dict[Address, Address]:
        """One pointer for the addresses that differ only by constants."""
        lowest = min(offsets, key=offsets.__getitem__)
        step = signed(
            sum(factor * self.gains.get(value, 0) for value, factor in form.terms.items()),
            self.width,
        )
        # A descending pointer steps first, so that offsets from it are never negative.
        first = Linear(offsets[lowest] - min(step, 0))
        initials = {variable.inside: variable.initial for variable in self.loop.carried}
        for value, factor in form.terms.items():
            start = initials.get(value, value)
            first = first.plus(
                Linear(start.value) if isinstance(start, Const) else Linear(0, {start: 1}), factor
            )
        index = self.b.total(Linear(0, first.terms))
        start_address = replace(
            lowest,
            offset=signed(first.constant, self.width),
            index=index if isinstance(index, Value) else None,
        )
        current = self._pointer(lowest)
        self.b.add(ir.Pointer(current, start_address))
        if step:
            carried = Carried(self._pointer(lowest), current, current, self._pointer(lowest))
            carried.next = following = self._pointer(lowest)
            advance = ir.Pointer(
                following, replace(lowest, base=carried.inside, offset=step, index=None)
            )
            self.loop.body.insert(0 if step < 0 else len(self.loop.body), advance)
            current = following if step < 0 else carried.inside
            if len(offsets) == 1 and step > 0:
                carried.next = self._continued(lowest, step) or following
            self.loop.carried.append(carried)
        return {
            address: replace(address, base=current, offset=offset - offsets[lowest], index=None)
            for address, offset in offsets.items()
        }

    def _pointer(self, address: Address) -> Value:
        return Value(self.width, name=address.base.name, pointer=True)

    def _continued(self, address: Address, step: int) -> Value | None:
        """The end of an inner loop's stream, if that is just where the next trip starts."""
        starts = {
            statement.result
            for statement in self.loop.body
            if isinstance(statement, ir.Pointer) and statement.address == address
        }
        for inner in self.loop.body:
            if isinstance(inner, ir.Loop) and isinstance(inner.count, Const):
                advances = {
                    statement.result: statement.address
                    for statement in inner.body
                    if isinstance(statement, ir.Pointer)
                }
                for variable in inner.carried:
                    advance = (
                        advances.get(variable.next) if isinstance(variable.next, Value) else None
                    )
                    if (
                        variable.initial in starts
                        and advance
                        and advance.base is variable.inside
                        and advance.offset * inner.count.value == step
                    ):
                        return variable.result
        return None
