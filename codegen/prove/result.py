"""Proves that a call keeps the promises of its contract.

Whenever a callee leaves a whole element in memory, what it is congruent to is proved, and its words
are forgotten. Calls that compute alike share one proof, so a long formula costs little more than
its distinct parts.
"""

from __future__ import annotations

import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from math import comb
from typing import Any

from . import memory
from .algebra import Poly, add, constant
from .bounds import within
from .call import Call
from .contract import Number, Operation, Promise
from .integers import Integers
from .machine import State
from .ring import Polynomial, Ring, needed
from .segment import Element, Segment, sample
from .verdict import RESULT, Failure, Status, unproved
from .witness import rare_inputs

MOST_DEGREE = 6
"""Of a part, in its elements."""
Summary = list[tuple[dict[tuple[int, ...], int], int]]
"""For each output of a part: a polynomial in the positions of its elements, and a limit."""


class Result:
    def __init__(self, call: Call, proofs: dict[object, Any], composes: bool) -> None:
        """`proofs` remembers, by shape, what has been shown of segments."""
        self.call, self.contract, self.proofs = call, call.contract, proofs
        self.word_bits, promises = 8 * call.word, call.contract.promises
        self.rings = {each.modulus: Ring(each.modulus) for each in promises}
        self.inputs: dict[Number, Element] = {}
        self.parts = 0
        placed: dict[tuple[int, int, int], Element] = {}
        for term in self.contract.terms:
            if isinstance(term, Number):
                place = (call.key(term), term.size, term.limit)
                if place not in placed:
                    if any(-term.size < place[0] - key < size for key, size, _ in placed):
                        raise unproved(RESULT, "two inputs overlap in part")
                    placed[place] = Element(term.size, term.limit, call.word, {
                        modulus: ring.variable() for modulus, ring in self.rings.items()})
                    self._place(call.state, place[0], placed[place])
                self.inputs[term] = placed[place]
        self.expected = {modulus: ring.formula(
            self.contract.terms, [each.term for each in promises if each.modulus == modulus],
            lambda number, modulus=modulus: self.inputs[number].value[modulus])  # type: ignore[misc]
            for modulus, ring in self.rings.items() if modulus & 1}
        call.machine.keeps_history = True
        self._stored: list[set[int]] = []
        if composes and len(self.rings) == 1 and self.expected:
            call.explorer.on_call, call.explorer.on_return = self._called, self._returned

    def _place(self, state: State, key: int, element: Element) -> None:
        for word in element.words:
            memory.write(state.cells, key + word.label[1], word.high.bit_length() // 8, word)

    def _called(self, state: State, address: int) -> None:
        self._stored.append(set())
        self.call.machine.stored = self._stored[-1]

    def _returned(self, state: State) -> None:
        if self.call.explorer.waiting or self.call.explorer.forked:
            return
        stored = {key for key in self._stored.pop() if key in state.cells}
        self.call.machine.stored = self._stored[-1] if self._stored else None
        (modulus,) = self.rings
        size = -(-modulus.bit_length() // self.word_bits) * self.call.word
        keys = [key for key in _chunks(stored, size) if not self._is_element(state, key)]
        word, apply = self.call.word, self.call.machine.apply
        outputs = {key: [memory.read(state.cells, key + at, word, apply)
                         for at in range(0, size, word)] for key in keys}
        outputs = {key: words for key, words in outputs.items()
                   if not all(isinstance(each, int) for each in words)}
        summary = None
        if outputs:
            try:
                segment = Segment(list(outputs.values()), self.word_bits)
                summary = self._summary(segment, modulus, size)
            except Failure:
                pass
        if summary:
            ring = self.rings[modulus]
            for key, (poly, limit) in zip(outputs, summary, strict=True):
                value = ring.recognise(self._composed(poly, segment.elements, modulus))
                self._place(state, key, Element(size, limit, word, {modulus: value}))
            self.parts += 1
        elif self._stored:
            self._stored[-1] |= stored

    @staticmethod
    def _is_element(state: State, key: int) -> bool:
        label = getattr(state.cells[key][0], "label", None)
        return isinstance(label, tuple) and isinstance(label[0], Element) and all(
            state.cells.get(key + word.label[1], (0,))[0] is word for word in label[0].words)

    def _summary(self, segment: Segment, modulus: int, size: int) -> Summary | None:
        numbers = [*self.inputs, *(promise.number for promise in self.contract.promises)]
        limits = sorted({each.limit for each in numbers if each.size == size
                         and modulus - 1 <= each.limit})
        key = (segment.shape, modulus, tuple(limits))
        if key not in self.proofs:
            self.proofs[key] = None
            if limits and _looks_polynomial(segment, modulus, limits[-1]):
                integers = Integers(segment, [modulus])
                self.proofs[key] = [
                    (_by_position(integers, integers.residue(poly, modulus), segment),
                     _least_limit(integers, index, limits))
                    for index, poly in enumerate(integers.outputs)]
        summary: Summary | None = self.proofs[key]
        return summary

    def _composed(self, poly: Mapping[tuple[int, ...], int], elements: Sequence[Element],
                  modulus: int) -> Polynomial:
        ring, total = self.rings[modulus], Polynomial()
        for positions, weight in poly.items():
            part = ring.constant(weight)
            for position in positions:
                part = ring.multiply(part, elements[position].value[modulus])
            total = ring.add(total, part)
        return total

    def prove(self) -> None:
        state, promises = self.call.run(), self.contract.promises
        if self.call.explorer.forked:
            raise unproved(RESULT, "its path depends on data")
        outputs = [self.call.words(state, each.number) for each in promises]
        segment = Segment(outputs, self.word_bits)
        is_whole = set(segment.elements) <= set(self.inputs.values())
        key = (segment.shape, promises, self.contract.terms, tuple(
            segment.elements.index(each) if each in segment.elements else None
            for each in self.inputs.values()), len(set(self.inputs.values())))
        if is_whole and self.proofs.get(key):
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
        if is_whole and len(set(self.inputs.values())) == len(segment.elements):
            self.proofs[key] = True

    def _show(self, segment: Segment, integers: Integers) -> None:
        for index, promise in enumerate(self.contract.promises):
            output, modulus = integers.outputs[index], promise.modulus
            if promise.relation == "zero":
                self._show_zero_test(segment, integers, index, promise)
                continue
            if modulus & 1:
                poly = _by_position(integers, integers.residue(output, modulus), segment)
                ring = self.rings[modulus]
                found = ring.recognise(self._composed(poly, segment.elements, modulus))
                agrees = found == ring.recognise(self.expected[modulus][promise.term])
            else:
                agrees = not integers.residue(
                    add((1, output), (-1, self._in_words(integers, promise.term))), modulus)
            if not agrees:
                raise unproved(RESULT, f"{promise.number} is a different polynomial in the inputs")
            integers.require_at_most(index, promise.number.limit)

    def _show_zero_test(self, segment: Segment, integers: Integers, index: int,
                        promise: Promise) -> None:
        """A number in [0, p) that is a multiple of the term is 0 just if the term is."""
        modulus, ring = promise.modulus, self.rings[promise.modulus]
        whole = integers.compared(index)
        found = self._composed(_by_position(integers, integers.residue(whole, modulus), segment),
                               segment.elements, modulus)
        expected = self.expected[modulus][promise.term]
        first = next(iter(expected), ())
        ratio = found.get(first, 0) * pow(expected.get(first, 1), -1, modulus)
        if not ratio or ring.multiply(expected, ring.constant(ratio)) != found:
            raise unproved(RESULT, "the number that is tested for 0 is not the formula's")
        goal = within(0, modulus - 1)
        if not goal(integers.bounds.find(whole, goal)):
            raise unproved(RESULT, "the number that is tested for 0 is not shown to be below p")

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

    def _search(self, segment: Segment, inputs: Iterable[dict[Element, int]],
                site: int | None = None) -> None:
        """Raises if one of the inputs shows the result wrong."""
        for given in inputs:
            numbers = dict.fromkeys(self.inputs.values(), 0) | given
            if failure := self.judge(numbers, segment.evaluate(numbers)):
                failure.address = self._blame(segment) if site is None else site
                raise failure

    def _blame(self, segment: Segment) -> int | None:
        """Where a quick proof stops, or else the last instruction that the result depends on."""
        try:
            self._show(segment, Integers(segment, list(self.rings), efforts=3))
        except Failure as failure:
            if failure.address is not None:
                return failure.address
        return segment.steps[-1].site if segment.steps else self.call.machine.site

    def judge(self, numbers: Mapping[Element, int], outputs: Sequence[int]) -> Failure | None:
        """The failure, if these outputs break a promise for these inputs."""
        inputs = {number: numbers[element] for number, element in self.inputs.items()}
        for promise, found in zip(self.contract.promises, outputs, strict=True):
            expected = self.rings[promise.modulus].value(self.contract.terms, promise.term, inputs)
            if promise.relation == "zero":
                expected = int(not expected)
            if found > promise.number.limit:
                detail = f"{promise.number} is {found:#x}, above {promise.number.limit:#x}"
            elif found % promise.modulus != expected:
                detail = f"{promise.number} is {found:#x}, and should be congruent to {expected:#x}"
            else:
                continue
            return Failure(RESULT, Status.WRONG, detail, None,
                           {str(number): f"{value:#x}" for number, value in inputs.items()})
        return None

    def try_numbers(self, turn: int) -> None:
        """Runs the call on one sample instead, and raises if the result is wrong."""
        source, call = random.Random(turn), self.call
        numbers = {each: sample(each, source, turn) for each in self.inputs.values()}
        for number, element in self.inputs.items():
            for word in element.words:
                memory.write(call.state.cells, call.key(number) + word.label[1],
                             word.high.bit_length() // 8,
                             numbers[element] >> 8 * word.label[1] & word.high)
        state = call.run()
        segment = Segment([call.words(state, each.number) for each in self.contract.promises],
                          self.word_bits)
        if failure := self.judge(numbers, segment.evaluate({})):
            raise failure


def _chunks(keys: set[int], size: int) -> Iterator[int]:
    """The starts of the pieces of each run of keys that is a whole number of pieces."""
    for start in sorted(key for key in keys if key - 1 not in keys):
        end = start
        while end in keys:
            end += 1
        if (end - start) % size == 0:
            yield from range(start, end, size)


def _looks_polynomial(segment: Segment, modulus: int, limit: int) -> bool:
    """A quick test, along one line, that saves a hopeless proof."""
    source, points = random.Random(1), MOST_DEGREE + 2
    lines = {each: [source.randint(0, each.limit // points) for _ in "ab"]
             for each in segment.elements}
    rows = [segment.evaluate({each: start + at * step for each, (start, step) in lines.items()})
            for at in range(points)]
    return all(max(column) <= limit and sum((-1) ** at * comb(points - 1, at) * value
                                            for at, value in enumerate(column)) % modulus == 0
               for column in zip(*rows, strict=True))


def _by_position(integers: Integers, poly: Poly, segment: Segment) -> dict[tuple[int, ...], int]:
    return {tuple(segment.elements.index(integers.inputs[atom]) for atom in monomial): weight
            for monomial, weight in poly.items()}


def _least_limit(integers: Integers, index: int, limits: Sequence[int]) -> int:
    most = max(integers.algebra.evaluate(integers.outputs[index]))
    for limit in limits[:-1]:
        if most <= limit and integers.bounds.find(
                integers.outputs[index], lambda span, limit=limit: span[1] <= limit,  # type: ignore[misc]
                efforts=6)[1] <= limit:
            return limit
    integers.require_at_most(index, limits[-1])
    return limits[-1]
