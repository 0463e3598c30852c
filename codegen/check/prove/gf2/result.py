"""Proves the promises of a call that works on polynomials over GF(2), for all inputs.

Each bit of a result is worked out as a polynomial in the bits of the inputs, and must equal the
formula's. That reaches degree 2, which is one product. In a longer formula each callee that leaves
one element is shown in that way to compute some polynomial in the field, and these are composed.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

from codegen.check.prove.execute import memory
from codegen.check.prove.execute.call import Call
from codegen.check.prove.execute.state import State
from codegen.check.prove.integer.ring import Polynomial
from codegen.check.prove.integer.segment import Element
from codegen.check.prove.verdict import RESULT, Failure, unproved
from codegen.contract.claims import Number, Operation, Promise, is_floor, needed

from .bits import Bit, Space
from .branches import Lanes
from .fields import BinaryRing, Polynomials
from .layouts import Layout
from .search import Faults, Fit, guess
from .trace import Trace

_MOST_ELEMENTS = 4
_PATIENCE = 2
"""After so many failures, a callee is taken to leave something other than an element."""


class BinaryResult:
    def __init__(self, call: Call, proofs: dict[object, Any], composes: bool) -> None:
        """`proofs` remembers, by shape, what has been shown of traces."""
        self.call, self.contract, self.proofs = call, call.contract, proofs
        call.explorer = Lanes(call.machine, call.explorer.exit_address)
        call.machine.keeps_history = True
        self.parts, promises = 0, self.contract.promises
        if not all(each.relation.startswith("gf2") for each in promises):
            raise unproved(RESULT, "it mixes polynomials and integers")
        if any(map(is_floor, self.contract.terms)):
            raise unproved(RESULT, "it takes bits of a polynomial as of an integer")
        self.ring = BinaryRing(promises[0].modulus)
        self.layouts: dict[Element, Layout] = {}
        self.inputs: dict[Number, Element] = {}
        placed: dict[tuple[int, Layout], Element] = {}
        for promise in promises:
            for index in needed(self.contract.terms, [promise.term]):
                if isinstance(number := self.contract.terms[index], Number):
                    self._input(number, self._layout(number, promise), placed)
        self.faults = Faults(call, self.inputs, self.layouts, self._layout)
        degrees = self._degrees()
        self.is_direct = all(degrees[each.term] <= 2 for each in promises)
        self._stored: list[set[int]] = []
        self._callees: list[int] = []
        self._failures: Counter[int] = Counter()
        if not self.is_direct:
            fields = {(each.modulus, each.relation) for each in promises}
            if len(fields) > 1 or not self.ring.modulus & 1:
                raise unproved(RESULT, "a formula of this degree must stay in one field")
            self.expected = self.ring.formula(
                self.contract.terms,
                [each.term for each in promises],
                lambda number: self.inputs[number].value,
            )
            call.explorer.on_call, call.explorer.on_return = self._called, self._returned

    def _layout(self, number: Number, promise: Promise) -> Layout:
        return Layout(
            promise.modulus,
            promise.relation == "gf2r",
            number.form,
            number.size,
            number.limit.bit_length(),
            self.call.word,
        )

    def _input(
        self, number: Number, layout: Layout, placed: dict[tuple[int, Layout], Element]
    ) -> None:
        key = self.call.key(number)
        if (key, layout) not in placed:
            if any(-layout.size < key - other < each.size for other, each in placed):
                raise unproved(RESULT, "two inputs overlap in part, or are read in two ways")
            placed[key, layout] = self._place(self.call.state, key, layout, self.ring.variable())
        self.inputs[number] = placed[key, layout]

    def _place(self, state: State, key: int, layout: Layout, value: Polynomial) -> Element:
        element = Element(layout.size, (1 << layout.bits) - 1, self.call.word, value)
        self.layouts[element] = layout
        for word in element.words:
            memory.write(state.cells, key + word.label[1], word.high.bit_length() // 8, word)
        return element

    def _degrees(self) -> list[int]:
        """Of each term, in the bits of the inputs. Squaring is linear."""
        degrees: list[int] = []
        for term in self.contract.terms:
            match term:
                case Operation("^", left, exponent):
                    degrees.append(degrees[left] * exponent.bit_count())
                case Operation("*", left, right) if left != right:
                    degrees.append(degrees[left] + degrees[right])
                case Operation(_, left, right):
                    degrees.append(max(degrees[left], degrees[right]))
                case _:
                    degrees.append(int(isinstance(term, Number)))
        return degrees

    def _called(self, state: State, address: int) -> None:
        self._stored.append(set())
        self._callees.append(address)
        self.call.machine.bus.stored = self._stored[-1]

    def _returned(self, state: State) -> None:
        stored = {key for key in self._stored.pop() if memory.is_set(state.cells.get(key))}
        machine, word = self.call.machine, self.call.word
        machine.bus.stored = self._stored[-1] if self._stored else None
        promise, bits = self.contract.promises[0], self.ring.modulus.bit_length() - 1
        layout = Layout(
            promise.modulus,
            promise.relation == "gf2r",
            "",
            -(-bits // (8 * word)) * word,
            bits,
            word,
        )
        key, callee = min(stored, default=0), self._callees.pop()
        if (
            self._failures[callee] < _PATIENCE
            and stored == set(range(key, key + layout.size))
            and not self.call.explorer.waiting
        ):
            words = [
                memory.read(state.cells, key + at, word, machine.apply)
                for at in range(0, layout.size, word)
            ]
            try:
                fit = self._fit(trace := self._trace([words]), layout)
            except Failure:
                fit = None
            # A multiple of one element stays as it is, since it may be an entry of a table.
            if fit is not None and (len(trace.elements) > 1 or (0, 0) in fit):
                self._place(state, key, layout, self._in_ring(trace, fit))
                self.parts += 1
                return
            self._failures[callee] += fit is None
        if self._stored:
            self._stored[-1] |= stored

    def _trace(self, outputs: Sequence[Sequence[Any]]) -> Trace:
        return Trace(outputs, self.call.architecture.POINTER_BITS, 8 * self.call.word)

    def _variables(self, elements: Sequence[Element]) -> tuple[Space, dict[Element, list[Bit]]]:
        variables: dict[Element, list[Bit]] = {}
        count = 0
        for element in elements:
            bits = self.layouts[element].bits
            variables[element] = [2 << count + k for k in range(bits)]
            count += bits
        return Space(count), variables

    def _found(
        self,
        trace: Trace,
        space: Space,
        variables: Mapping[Element, list[Bit]],
        sizes: Sequence[int],
    ) -> list[list[Bit]]:
        stored = {each: self.layouts[each].stored_bits(variables[each]) for each in trace.elements}
        return [
            [bit for word in words for bit in word.first(8 * self.call.word)][: 8 * size]
            for words, size in zip(trace.polynomials(space, stored), sizes, strict=True)
        ]

    def _fit(self, trace: Trace, layout: Layout) -> Fit | None:
        """What the trace's one output is in its elements, if that can be shown."""
        key = (trace.shape, layout, tuple(self.layouts[each] for each in trace.elements))
        if key not in self.proofs:
            fit = (
                guess(trace, layout, self.layouts)
                if len(trace.elements) <= _MOST_ELEMENTS
                else None
            )
            self.proofs[key] = fit if fit is not None and self._fits(trace, layout, fit) else None
        proved: Fit | None = self.proofs[key]
        return proved

    def _in_ring(self, trace: Trace, fit: Fit) -> Polynomial:
        """The same in the inputs of the call."""
        ring, total = self.ring, Polynomial()
        for positions, weight in fit.items():
            part = ring.constant(weight)
            for position in positions:
                part = ring.multiply(part, trace.elements[position].value)
            total = ring.add(total, part)
        return ring.recognise(total)

    def _fits(self, trace: Trace, layout: Layout, fit: Fit) -> bool:
        space, variables = self._variables(trace.elements)
        field = Polynomials(space, self.ring.modulus)
        total = field.constant(0)
        for positions, weight in fit.items():
            factors = [field.reduced(variables[trace.elements[k]]) for k in positions]
            part = reduce(field.multiply, factors or [field.constant(1)])
            total = field.add(total, field.scale(part, weight))
        return self._found(trace, space, variables, [layout.size]) == [layout.stored_bits(total)]

    def prove(self) -> None:
        state, promises = self.call.run(), self.contract.promises
        if self.call.explorer.forked:
            raise unproved(RESULT, "its path depends on data")
        outputs = [self.call.words(state, each.number) for each in promises]
        if self.is_direct:
            return self._compare(self._trace(outputs))
        for promise, words in zip(promises, outputs, strict=True):
            fit = self._fit(trace := self._trace([words]), self._layout(promise.number, promise))
            expected = self.ring.recognise(self.expected[promise.term])
            if fit is None or self._in_ring(trace, fit) != expected:
                if not self.parts:
                    self.faults.try_samples(self._trace(outputs))
                raise unproved(
                    RESULT,
                    f"{promise.number} is not shown to be the formula's polynomial in the inputs",
                )

    def _compare(self, trace: Trace) -> None:
        promises, elements = self.contract.promises, list(dict.fromkeys(self.inputs.values()))
        key = (
            trace.shape,
            promises,
            self.contract.terms,
            tuple(elements.index(each) for each in (*trace.elements, *self.inputs.values())),
        )
        if self.proofs.get(key):
            return
        space, variables = self._variables(elements)
        found = self._found(trace, space, variables, [each.number.size for each in promises])
        for promise, bits in zip(promises, found, strict=True):
            value = Polynomials(space, promise.modulus).formula(
                self.contract.terms, promise.term, lambda number: variables[self.inputs[number]]
            )
            expected = self._layout(promise.number, promise).stored_bits(value)
            for position, (bit, wanted) in enumerate(zip(bits, expected, strict=True)):
                if isinstance(difference := bit ^ wanted, int) and difference:
                    chosen = {1 << index for index in space.witness(difference)}
                    self.faults.judge(
                        trace,
                        {
                            each: sum((bit in chosen) << k for k, bit in enumerate(variables[each]))
                            for each in elements
                        },
                    )
                if difference != 0:
                    self.faults.try_samples(trace)
                    raise unproved(
                        RESULT,
                        f"bit {position} of {promise.number} is not shown to be "
                        "the formula's polynomial in the input bits",
                    )
        self.proofs[key] = True
