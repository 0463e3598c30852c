"""The private functions of a unit, each proved once for each shape of call."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from codegen.check.prove.execute.affine import Affine, Known, unknown
from codegen.check.prove.execute.call import Call, Overlay
from codegen.check.prove.execute.code import Code
from codegen.check.prove.execute.lift import Location
from codegen.check.prove.execute.state import State
from codegen.check.prove.execute.summaries import Summaries
from codegen.check.prove.execute.values import Data, resolve
from codegen.check.prove.formulas import FormulaProver
from codegen.check.prove.samples import lengths_in
from codegen.check.prove.subject import Export
from codegen.check.prove.verdict import RESULT, Failure, Status, unproved
from codegen.contract.claims import Argument, Contract, Number, whole
from codegen.front import nodes
from codegen.front.layout import limit_of, offsets_of, size_of
from codegen.front.signature import signature_of
from codegen.front.types import BinaryField, Slice, Type, parts
from codegen.target import Target

from .primitives import LeftOut
from .scalars import Role, Scalar, held_as, inputs_of, is_counted, outputs_of, roles_in
from .symbols import HasUnset, LookInside

T = TypeVar("T")
MANY_INDICES = 3
NewCall = Callable[[bool], Call]
"""Starts a run of a callee; if asked, with its counts and lengths as unknown numbers."""


@dataclass(frozen=True)
class Shape:
    """What a proof of a callee takes for granted."""

    overlay: tuple[tuple[str, tuple[str, int]], ...]
    known: tuple[tuple[Location, int], ...]
    limits: tuple[tuple[str, int], ...] = ()
    publics: tuple[tuple[Number, int], ...] = ()
    """The greatest values of its public arguments, or the very values."""


@dataclass
class Footprint:
    """All that a call changes."""

    registers: dict[Location, int | None]
    """With the number that each then holds, if it always does."""
    spoiled: list[tuple[str, int]]
    """The bytes that it writes beside its outputs, by argument and offset."""
    popped: int
    formulas: set[str] = field(default_factory=set)
    """Those whose contracts its proof took for granted."""


@dataclass(eq=False)
class Callee:
    contract: Contract
    inputs: list[Number]
    outputs: list[Number]
    function: Export | None = None
    """None for a formula."""
    shapes: dict[Shape, Footprint | None] = field(default_factory=dict)

    @property
    def source(self) -> nodes.Function | None:
        return self.function.source if self.function else None

    def unknown_counts(self, limits: Mapping[str, int]) -> dict[Number, Known]:
        assert self.source
        pairs = zip(self.inputs, roles_in(inputs_of(self.source)), strict=True)
        counts = [each for each, role in pairs if role >= Role.INDEX]
        by_value = {
            each.name: whole(each) for each in self.contract.arguments if not each.is_pointer
        }
        found = {
            by_value.get(each.argument, each): unknown(0, limits.get(each.argument, each.limit))
            for each in counts
        }
        return found | {each: unknown(0, each.limit) for each in lengths_in(self.contract)}


class Callees:
    def __init__(
        self,
        code: Code,
        formulas: FormulaProver,
        functions: Sequence[Export],
        prove: Callable[[Export, NewCall, Callees], tuple[Call, State]],
        tell: Callable[[str], None],
    ) -> None:
        self.code, self.formulas, self._prove, self.tell = code, formulas, prove, tell
        self.symbolic: set[nodes.Function] = set()
        """The source's functions that are symbols. The others are looked into."""
        self.counted: set[nodes.Function] = set()
        """Those that take slices or leave counts, and so are symbols only in lockstep."""
        self.unset: dict[nodes.Function, set[int]] = {}
        """Which scalars of a function's inputs some call has not set."""
        self.relied_on: set[str] = set()
        """The private formulas whose contracts were taken for granted."""
        self.by_address = {
            address: Callee(
                uses.contract,
                [each for each in uses.contract.terms if isinstance(each, Number)],
                [each.number for each in uses.contract.promises],
            )
            for address, uses in formulas.private.items()
        }
        for each in functions:
            assert each.source
            if each.contract.name in code.listing.symbols:
                address = code.listing.symbols[each.contract.name] & ~1
                inputs, outputs = (_numbers(each, f(each.source)) for f in (inputs_of, outputs_of))
                contract = each.contract
                if is_counted(each.source):
                    self.counted.add(each.source)
                else:
                    # Its callers then have nothing to show.
                    contract = replace(contract, requires=(), restores=())
                    self.symbolic.add(each.source)
                function = replace(each, contract=contract)
                self.by_address[address] = Callee(contract, inputs, outputs, function)
        self._failures: list[Failure] = []
        self._has_used_symbols = False

    def at(self, address: int) -> Callee | None:
        """If a call of it need not be looked into."""
        callee = self.by_address.get(address)
        return callee if callee and (not callee.source or callee.source in self.symbolic) else None

    def settled(self, prove: Callable[[], T]) -> T:
        """Runs the proof of an op, which must start from nothing each time.

        If it fails with symbols, it is tried without. Only then can an input show a fault.
        """
        self._has_used_symbols, self._failures = False, []
        try:
            return self._restarting(prove)
        except LeftOut:
            if not self._failures:
                raise
            raise self._failures[0] from None
        except Failure as failure:
            if failure.status is Status.WRONG or not self._has_used_symbols:
                raise
            first = [*self._failures, failure][0]
        kept, self.symbolic, self.counted = (self.symbolic, self.counted), set(), set()
        try:
            return prove()
        except LeftOut:
            raise first from None
        except Failure as second:
            raise second if second.status is Status.WRONG else first from None
        finally:
            self.symbolic, self.counted = kept

    def _restarting(self, prove: Callable[[], T]) -> T:
        while True:
            try:
                return prove()
            except LookInside as signal:
                self.symbolic.difference_update(signal.functions)
                self.counted.difference_update(signal.functions)
            except HasUnset as signal:
                self._leave_unset(signal.function, signal.places)
            gc.collect()

    def _leave_unset(self, function: nodes.Function, places: set[int]) -> None:
        self.counted.discard(function)
        self.unset.setdefault(function, set()).update(places)
        for callee in self.by_address.values():
            if callee.function and callee.source is function and function in self.symbolic:
                numbers = (callee.inputs[at] for at in self.unset[function])
                unset = frozenset((each.argument, each.offset) for each in numbers)
                callee.function, callee.shapes = replace(callee.function, unset=unset), {}

    def footprint(
        self,
        callee: Callee,
        overlay: Overlay,
        known: Mapping[Location, int],
        span_of: Callable[[Argument], tuple[int, int]],
    ) -> Footprint:
        """`span_of` gives the least and the greatest value of a public argument at this call."""
        for shape in _shapes(callee, Shape(tuple(overlay.items()), tuple(known.items())), span_of):
            if shape not in callee.shapes:
                callee.shapes[shape] = self._examined(callee, shape)
            if found := callee.shapes[shape]:
                self.relied_on |= found.formulas
                self._has_used_symbols |= callee.function is not None
                return found
        assert callee.source
        raise LookInside(callee.source)

    def _examined(self, callee: Callee, shape: Shape) -> Footprint | None:
        contract, function = callee.contract, callee.function

        def call(has_counts: bool) -> Call:
            overlay, known = dict(shape.overlay), dict(shape.known)
            limits = dict(shape.limits)
            publics = (callee.unknown_counts(limits) if has_counts else {}) | dict(shape.publics)
            arguments = (replace(e, limit=limits.get(e.name, e.limit)) for e in contract.arguments)
            bounded = replace(contract, arguments=tuple(arguments))
            return Call(self.code, bounded, overlay, publics, known, keeps_history=True)

        if function is None:
            run = call(False)
            run.explorer.summaries = Summaries(run.machine)
            return _footprint(callee, run, run.run(), {contract.name})

        def proved() -> Footprint:
            return _footprint(callee, *self._prove(function, call, self), self.relied_on)

        self.tell(f"{contract.name}: result")
        outer, self.relied_on, counted = self.relied_on, set(), set(self.counted)
        try:
            return self._restarting(proved)
        except LeftOut:
            return None
        except Failure as failure:
            if shape.publics or not contract.public_numbers():
                detail = f"in {contract.name}, {failure.detail}"
                self._failures.append(unproved(RESULT, detail, failure.address))
            return None
        finally:
            self.relied_on = outer
            # What this callee has inlined, its caller may still call.
            self.counted |= counted.difference(self.unset)
            gc.collect(0)  # a graph and its search refer to each other


def _shapes(
    callee: Callee, general: Shape, span_of: Callable[[Argument], tuple[int, int]]
) -> Iterator[Shape]:
    """For all public arguments, then for those of no more bits than these, and then for these."""
    yield general
    spans = {e: span_of(e) for e in callee.contract.arguments if e.kind in ("public", "length")}
    highs = {each.name: high for each, (_, high) in spans.items() if each.kind == "public"}
    for shape, found in callee.shapes.items():
        is_wide = shape.limits and all(highs[name] <= limit for name, limit in shape.limits)
        if found and is_wide and replace(shape, limits=()) == general:
            yield shape
    limits = ((name, (1 << max(high, 1).bit_length()) - 1) for name, high in highs.items())
    publics = tuple((whole(each), low) for each, (low, high) in spans.items() if low == high)
    # Several unknown indices into one array take far more gates than the calls have cases.
    if len(publics) < MANY_INDICES:
        yield replace(general, limits=tuple(limits))
    yield replace(general, publics=publics)


def _numbers(function: Export, variables: Sequence[nodes.Variable]) -> list[Number]:
    """Where each scalar of these variables lies, but for those of slices."""
    assert function.source
    names = {each.variable: each.name for each in signature_of(function.source).parameters}
    return [
        number
        for each in variables
        if not isinstance(each.type, Slice)
        for number in numbers_in(names.get(each, "return"), each.type, function.target)
    ]


def numbers_in(name: str, type_: Type, target: Target, offset: int = 0) -> list[Number]:
    if not isinstance(type_, Scalar):
        pairs = zip(parts(type_), offsets_of(type_, target), strict=True)
        return [each for part, at in pairs for each in numbers_in(name, part, target, offset + at)]
    size, type_ = size_of(type_, target), held_as(type_)
    limit = (1 << 8 * size) - 1 if isinstance(type_, BinaryField) else limit_of(type_, target)
    return [Number(name, offset, size, limit)]


def _footprint(callee: Callee, call: Call, state: State, formulas: set[str]) -> Footprint:
    entry, registers = call.entry, dict[Location, int | None]()
    for location in call.architecture.LOCATIONS:
        before, after = entry.registers[location], state.registers[location]
        if isinstance(after, Data) and isinstance(before, Affine | int):
            after = resolve(after)
        if before != after and location not in call.architecture.STACK_POINTER:
            registers[location] = after if isinstance(after, int) else None
    stated = {
        call.key(n) + at for n in callee.outputs if n.argument != "return" for at in range(n.size)
    }
    spoiled = [
        (each.name, at)
        for each in call.contract.arguments
        if each.is_pointer and not call.contract.length_of(each)
        for at in range(each.size)
        for key in [call.key(Number(each.name, at, 1, 0))]
        if key not in stated and state.cells.get(key) != entry.cells.get(key)
    ]
    return Footprint(registers, spoiled, -(entry.top or 0), formulas)
