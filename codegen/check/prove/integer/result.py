"""Proves that a call keeps the promises of its contract."""

from __future__ import annotations

import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from codegen.check.prove.execute import memory
from codegen.check.prove.execute.call import Call
from codegen.check.prove.verdict import RESULT, Failure, Status, unproved
from codegen.contract.claims import Number, Operation, Promise, needed

from .algebra import Poly, add, constant
from .comparison import compared_with_zero
from .integers import Integers
from .parts import Parts, composed, place
from .ring import Polynomial, Ring, ring_for
from .segment import Element, Kind, Segment, sample
from .witness import rare_inputs


class Result:
    def __init__(
        self, call: Call, proofs: dict[object, Any], composes: bool, names_constants: bool = False
    ) -> None:
        """`proofs` remembers, by shape, what has been shown of segments."""
        self.call, self.contract, self.proofs = call, call.contract, proofs
        self.word_bits, promises = 8 * call.word, call.contract.promises
        self.rings = {
            modulus: ring_for(modulus, self.contract.terms, self._terms(modulus))
            for modulus in dict.fromkeys(each.modulus for each in promises)
        }
        self.inputs: dict[Number, Element] = {}
        placed: dict[tuple[int, int, int], Element] = {}
        for term in self.contract.terms:
            if isinstance(term, Number):
                where = (call.key(term), term.size, term.limit)
                if where not in placed:
                    if any(-term.size < where[0] - key < size for key, size, _ in placed):
                        raise unproved(RESULT, "two inputs overlap in part")
                    placed[where] = Element(
                        term.size,
                        term.limit,
                        call.word,
                        {modulus: ring.variable() for modulus, ring in self.rings.items()},
                    )
                    place(call.state.cells, where[0], placed[where])
                self.inputs[term] = placed[where]
        self.expected = {
            modulus: ring.formula(
                self.contract.terms,
                self._terms(modulus),
                lambda number, modulus=modulus: self.inputs[number].value[modulus],  # type: ignore[misc]
            )
            for modulus, ring in self.rings.items()
            if modulus & 1
        }
        for element in placed.values():
            element.value = {
                modulus: self.rings[modulus].recognise(value)
                for modulus, value in element.value.items()
            }
        call.machine.keeps_history = True
        self._parts: Parts | None = None
        if composes and len(self.rings) == 1 and self.expected:
            numbers = [*self.inputs, *(promise.number for promise in promises)]
            limits = {
                size: [each.limit for each in numbers if each.size == size]
                for size in {each.size for each in numbers}
            }
            self._parts = Parts(call, self.rings[promises[0].modulus], limits, proofs)
            if names_constants:
                self._parts.name_constants()

    def _terms(self, modulus: int) -> list[int]:
        return [
            term
            for each in self.contract.promises
            if each.modulus == modulus
            for term in each.terms
        ]

    @property
    def parts(self) -> int:
        """How many calls were replaced by what was proved of them."""
        return self._parts.count if self._parts else 0

    @property
    def named_constants(self) -> bool:
        return bool(self._parts and self._parts.constants)

    def prove(self) -> None:
        state, promises = self.call.run(), self.contract.promises
        if self.call.explorer.forked:
            raise unproved(RESULT, "its path depends on data")
        outputs = [self.call.words(state, each.number) for each in promises]
        segment = Segment(outputs, self.word_bits)
        is_whole = set(segment.elements) <= set(self.inputs.values())
        proved = self.proofs.setdefault((segment.outline, promises, self.contract.terms), [])
        if is_whole and any(self._follows(segment, *each) for each in proved):
            return
        try:
            if is_whole:
                self._search(segment, self._samples(24))
            self._show(segment, Integers(segment, list(self.rings)))
        except Failure as failure:
            if is_whole and failure.status is Status.NOT_PROVED:
                samples = self._samples(min(2_000_000 // (len(segment.steps) + 1), 5000))
                self._search(segment, chain(rare_inputs(segment), samples), failure.address)
            raise
        if is_whole and len(self.inputs) == len(set(self.inputs.values())):
            numbers = {element: number for number, element in self.inputs.items()}
            proved.append((segment.taken, segment.kinds, [numbers[e] for e in segment.elements]))

    def _follows(
        self,
        segment: Segment,
        taken: Sequence[int],
        kinds: Sequence[Kind],
        numbers: Sequence[Number],
    ) -> bool:
        """Whether this is what was proved for separate inputs, some of which are now equal."""
        positions = segment.instance_of(taken, kinds)
        return positions is not None and [segment.elements[each] for each in positions] == [
            self.inputs[number] for number in numbers
        ]

    def _show(self, segment: Segment, integers: Integers) -> None:
        for index, promise in enumerate(self.contract.promises):
            output, modulus = integers.outputs[index], promise.modulus
            if promise.relation == "zero":
                self._show_zero_test(segment, integers, index, promise)
                continue
            if modulus & 1:
                ring = self.rings[modulus]
                found = ring.recognise(
                    composed(ring, integers.in_elements(output, modulus), segment.elements)
                )
                agrees = found == ring.recognise(self.expected[modulus][promise.term])
            else:
                agrees = not integers.residue(
                    add((1, output), (-1, self._in_words(integers, promise.term))), modulus
                )
            if not agrees:
                raise unproved(RESULT, f"{promise.number} is a different polynomial in the inputs")
            integers.require_at_most(index, promise.number.limit)

    def _show_zero_test(
        self, segment: Segment, integers: Integers, index: int, promise: Promise
    ) -> None:
        """A number in [0, p) that is a multiple of a term is 0 just if the term is."""
        modulus, ring = promise.modulus, self.rings[promise.modulus]
        tested = []
        for whole in compared_with_zero(integers, index):
            residue = integers.in_elements(whole, modulus)
            tested.append(_monic(ring, composed(ring, residue, segment.elements)))
            if not integers.is_within(whole, (0, modulus - 1)):
                raise unproved(RESULT, "a number that is tested for 0 is not shown to be below p")
        if set(tested) != {_monic(ring, self.expected[modulus][each]) for each in promise.terms}:
            raise unproved(RESULT, "the numbers that are tested for 0 are not the formula's")

    def _in_words(self, integers: Integers, wanted: int) -> Poly:
        terms, values = self.contract.terms, dict[int, Poly]()
        for index in needed(terms, [wanted]):
            match terms[index]:
                case Operation("*", left, right):
                    values[index] = integers.algebra.product(values[left], values[right])
                case Operation("+" | "-" as sign, left, right):
                    values[index] = add((1, values[left]), (int(sign + "1"), values[right]))
                case Number() as number if self.inputs[number] in integers.in_words:
                    values[index] = integers.in_words[self.inputs[number]]
                case int(value):
                    values[index] = constant(value)
                case _:
                    raise unproved(RESULT, "the result does not depend on all of its formula")
        return values[wanted]

    def _samples(self, count: int) -> Iterator[dict[Element, int]]:
        source, elements = random.Random(count), list(dict.fromkeys(self.inputs.values()))
        for turn in range(count):
            yield {each: sample(each, source, turn, list(self.rings)) for each in elements}

    def _search(
        self, segment: Segment, inputs: Iterable[dict[Element, int]], site: int | None = None
    ) -> None:
        """Raises if one of the inputs shows the result wrong."""
        for given in inputs:
            numbers = dict.fromkeys(self.inputs.values(), 0) | given
            if failure := self.judge(numbers, segment.evaluate(numbers)):
                failure.address = self._blame(segment) if site is None else site
                raise failure

    def _blame(self, segment: Segment) -> int | None:
        """Where a quick proof stops, or else the last instruction that the result depends on."""
        try:
            self._show(segment, Integers(segment, list(self.rings), is_quick=True))
        except Failure as failure:
            if failure.address is not None:
                return failure.address
        return segment.steps[-1].site if segment.steps else self.call.machine.site

    def judge(self, numbers: Mapping[Element, int], outputs: Sequence[int]) -> Failure | None:
        """The failure, if these outputs break a promise for these inputs."""
        inputs = {number: numbers[element] for number, element in self.inputs.items()}
        for promise, found in zip(self.contract.promises, outputs, strict=True):
            values = [
                Ring(promise.modulus).value(self.contract.terms, each, inputs)
                for each in promise.terms
            ]
            expected = int(not any(values)) if promise.relation == "zero" else values[0]
            if found > promise.number.limit:
                detail = f"{promise.number} is {found:#x}, above {promise.number.limit:#x}"
            elif found % promise.modulus != expected:
                detail = f"{promise.number} is {found:#x}, and should be congruent to {expected:#x}"
            else:
                continue
            return Failure(
                RESULT,
                Status.WRONG,
                detail,
                None,
                {str(number): f"{value:#x}" for number, value in inputs.items()},
            )
        return None

    def try_numbers(self, turn: int) -> None:
        """Runs the call on one sample instead, and raises if the result is wrong."""
        source, call = random.Random(turn), self.call
        numbers = {each: sample(each, source, turn) for each in self.inputs.values()}
        for number, element in self.inputs.items():
            for word in element.words:
                memory.write(
                    call.state.cells,
                    call.key(number) + word.label[1],
                    word.high.bit_length() // 8,
                    numbers[element] >> 8 * word.label[1] & word.high,
                )
        state = call.run()
        segment = Segment(
            [call.words(state, each.number) for each in self.contract.promises], self.word_bits
        )
        if not segment.elements and (failure := self.judge(numbers, segment.evaluate({}))):
            raise failure


def _monic(ring: Ring, value: Polynomial) -> object:
    """The same for all the multiples of a polynomial that are not 0."""
    value = ring.recognise(value)
    return frozenset(ring.scaled(value, ring.inverse(value[min(value)])).items() if value else ())
