"""Runs the machine code, and gives what it computed as symbolic integers.

A call of a private formula is not looked into: its outputs are what its contract says.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from codegen.check.prove.execute import memory
from codegen.check.prove.execute.affine import SECRET, Affine, Unknown, taint_of
from codegen.check.prove.execute.call import Call
from codegen.check.prove.execute.expression import FUNCTIONS, is_zero
from codegen.check.prove.execute.lift import Function
from codegen.check.prove.execute.machine import State
from codegen.check.prove.execute.memory import Lookup, Region, Update, locate
from codegen.check.prove.execute.summaries import Summaries
from codegen.check.prove.execute.values import Data, Word, fresh
from codegen.check.prove.formulas import FormulaProver, pointer_in
from codegen.check.prove.verdict import RESULT, unproved
from codegen.contract.claims import Contract, Number, Operation, Promise, Term, needed, operands

from .elements import Fields, Polynomials, Residues, carryless
from .numbers import Integer, bits_of, choose, look_up, unsigned
from .primitives import LeftOut, joined
from .source import MOST_NODES


@dataclass(eq=False)
class Applied:
    """The label of a number that a formula left: which promise, and the words of each input."""

    contract: Contract
    promise: Promise
    inputs: dict[Number, list[Word]]


class FormulaCalls:
    def __init__(self, call: Call, formulas: FormulaProver) -> None:
        self.call, self.formulas, self.machine = call, formulas, call.machine
        self.used: set[str] = set()
        self._summaries = Summaries(call.machine)
        self._open: tuple[int, list[tuple[Region, int, Applied]]] | None = None
        call.explorer.on_call, call.explorer.on_return = self._called, self._returned

    def _called(self, state: State, address: int) -> None:
        uses, machine = self.formulas.private.get(address), self.machine
        if self._open or uses is None:
            return
        self.formulas.note_call(machine, state, address)
        contract = uses.contract
        numbers = [each for each in contract.terms if isinstance(each, Number)]
        inputs = {number: self._words(state, contract, number) for number in numbers}
        outputs = []
        for promise in contract.promises:
            place = self._place(state, contract, promise.number, 0, promise.number.size, "writes")[
                0
            ]
            if place.region is None or len(place.offsets) != 1:
                raise unproved(RESULT, "it is not known where a formula's output goes")
            outputs.append((place.region, place.offsets.start, Applied(contract, promise, inputs)))
        self.used.add(contract.name)
        self._open, self.call.explorer.summaries = (len(state.calls), outputs), self._summaries

    def _place(
        self, state: State, contract: Contract, number: Number, at: int, size: int, verb: str
    ) -> tuple[memory.Place, Word]:
        machine, bits = self.machine, self.machine.architecture.POINTER_BITS
        argument = next(each for each in contract.arguments if each.name == number.argument)
        pointer = pointer_in(machine, state, argument)
        address = machine.apply(_plus(number.offset + at, bits), (pointer,))
        place = machine.bounded(state, locate(machine.known(address), bits), size, verb)
        if place.region:
            machine.note_access(verb, place.region)
        return place, address

    def _words(self, state: State, contract: Contract, number: Number) -> list[Word]:
        word, found = self.call.word, []
        for at in range(0, number.size, word):
            size = min(word, number.size - at)
            place, address = self._place(state, contract, number, at, size, "reads")
            found.append(self.machine.fetch(state, place, address, size, "data"))
        return found

    def _returned(self, state: State) -> None:
        if self._open is None or len(state.calls) >= self._open[0]:
            return
        word = self.call.word
        for region, offset, applied in self._open[1]:
            size = applied.promise.number.size
            old = (state.cells.get(region.key(offset + at)) for at in range(size))
            taint = SECRET * any(cell and taint_of(cell[0]) & SECRET for cell in old)
            whole = fresh(applied.promise.number.limit, taint, applied)
            whole.time = self.machine.time
            for at in range(0, size, word):
                count = min(word, size - at)
                part = self.machine.apply(_field(at, count), (whole,))
                memory.write(state.cells, region.key(offset + at), count, part)
        self._summaries.abandon()
        self._open = self.call.explorer.summaries = None


@cache
def _plus(offset: int, bits: int) -> Function:
    return Function(lambda pointer: (pointer + offset) & ((1 << bits) - 1), (1 << bits) - 1)


@cache
def _field(start: int, size: int) -> Function:
    mask = (1 << 8 * size) - 1
    return Function(lambda whole: (whole >> 8 * start) & mask, mask)


def _sources(data: Data) -> Sequence[Word]:
    label = data.label
    if isinstance(label, Lookup):
        return [label.address, *label.words]
    if isinstance(label, Update):
        return [label.address, label.new, label.old]
    if isinstance(label, Applied):
        return [word for words in label.inputs.values() for word in words]
    return data.arguments


class Translation:
    def __init__(self, call: Call, fields: Fields, at_site: Callable[[int | None], None]) -> None:
        self.call, self.fields, self.graph, self.at_site = call, fields, fields.graph, at_site
        self.values: dict[Any, Integer] = {}
        """Given for the inputs."""

    def translate(self, roots: Iterable[Word]) -> None:
        """In the order of the run, so that each word finds its counterpart before it is used."""
        values, order = self.values, list[Data]()
        pending: list[tuple[Word, bool]] = [(root, False) for root in roots]
        seen = set(values)
        while pending:
            word, is_ready = pending.pop()
            if isinstance(word, Data) and is_ready:
                order.append(word)
            elif isinstance(word, Data) and word not in seen:
                seen.add(word)
                pending.append((word, True))
                pending += [(each, False) for each in _sources(word) if each not in seen]
        times: dict[Word, int] = {}
        for data in order:
            times[data] = max([data.time, *[times.get(each, 0) for each in _sources(data)]])
        for data in sorted(order, key=times.__getitem__):
            self.at_site(data.site)
            values[data] = self._made(data)
            if len(self.graph.gates) > 2 * MOST_NODES:
                raise LeftOut("it is too long")

    def value(self, word: Word) -> Integer:
        if isinstance(word, int):
            return word
        if word not in self.values:
            assert isinstance(word, Affine)
            total: Integer = word.constant
            for each, weight in word.terms.items():
                total = total + self._unknown(each) * weight
            self.values[word] = total
        return self.values[word]

    def _unknown(self, unknown: Unknown) -> Integer:
        """Part of an address. An object may lie anywhere, so its address is made of variables."""
        if unknown not in self.values:
            given = [self.value(each) for each in unknown.operands]
            if unknown.inside is not None:
                self.values[unknown] = given[0] >> unknown.shift
            elif unknown.operator in FUNCTIONS:
                self.values[unknown] = FUNCTIONS[unknown.operator](given[0], given[-1])
            elif unknown.operator:
                self.values[unknown] = is_zero(given[0]) if unknown.operator == "zero" else given[0]
            elif unknown.low < 0:
                raise unproved(RESULT, "a result depends on an address in a way that was lost")
            else:
                self.values[unknown] = self._any(unknown.high)
        return self.values[unknown]

    def _any(self, high: int) -> Integer:
        return unsigned(self.graph, [self.fields.fresh() for _ in range(high.bit_length())])

    def _made(self, data: Data) -> Integer:
        label = data.label
        if data.function is not None:
            found: Integer = data.function.run(*map(self.value, data.arguments))
            return found
        if isinstance(label, Lookup):
            index = self._offset(label.address, label.region, label.offsets.start)
            places = range(0, label.offsets.stop - label.offsets.start, label.offsets.step)
            return look_up(
                self.graph, index, dict(zip(places, map(self.value, label.words), strict=True))
            )
        if isinstance(label, Update):
            is_here = is_zero(self._offset(label.address, label.region, label.offset))
            return choose(
                self.graph, bits_of(is_here, 1)[0], *map(self.value, (label.new, label.old))
            )
        if isinstance(label, Applied):
            return self._promised(label)
        return self._any(data.high)

    def _offset(self, address: Word, region: Region | None, start: int) -> Integer:
        base = self.value(region.at(0)) if region else 0
        mask = (1 << self.call.architecture.POINTER_BITS) - 1
        return (self.value(address) - base + (-start & mask)) & mask

    def _promised(self, applied: Applied) -> Integer:
        promise, bits = applied.promise, 8 * self.call.word
        terms, modulus, number = applied.contract.terms, promise.modulus, promise.number
        given = {
            each: joined(self.graph, [self.value(word) for word in words], bits)
            for each, words in applied.inputs.items()
        }
        is_binary, reflected = promise.relation.startswith("gf2"), promise.relation == "gf2r"
        if not modulus & 1:
            return self._integer(terms, promise, given, is_binary)
        field = self.fields.binary(modulus) if is_binary else self.fields.prime(modulus)
        found: dict[int, int] = {}
        for index in needed(terms, promise.terms):
            term: Any = terms[index]
            if isinstance(term, Number):
                found[index] = self._input(applied, term, given[term], field)
            else:
                changes = {name: found[old] for name, old in operands(term).items()}
                found[index] = field.term(replace(term, **changes) if changes else term)
        if isinstance(field, Polynomials):
            return field.laid_out(found[promise.term], number.size, reflected, number.form)
        if promise.relation != "zero":
            return field.stored(found[promise.term], number.limit)
        test = 1
        for each in promise.terms:
            test = self.graph.both(test, field.zero_test(found[each]))
        return unsigned(self.graph, [test])

    def _input(
        self, applied: Applied, number: Number, value: Integer, field: Residues | Polynomials
    ) -> int:
        if isinstance(field, Residues):
            term, high = field.held(value)
        else:
            reflected = applied.promise.relation == "gf2r"
            held = field.held(value, number.size, reflected, number.form)
            bits = bits_of(value, 8 * number.size)
            degrees = [
                at ^ (7 * reflected) for at, bit in enumerate(bits) if bit and not number.form
            ]
            term, high = held or 0, sum(1 << each for each in degrees)
            high = number.limit + 1 if held is None else high
        if high > number.limit:
            raise unproved(
                RESULT, f"{number} of {applied.contract.name} is not shown to be in range"
            )
        return term

    def _integer(
        self, terms: Sequence[Term], promise: Promise, given: dict[Number, Integer], is_binary: bool
    ) -> Integer:
        """Each step wraps, as the source's does."""
        found, mask = dict[int, Integer](), promise.modulus - 1
        if promise.modulus & mask or promise.number.limit > mask:
            raise unproved(RESULT, "a contract's even modulus is no power of two")
        for index in needed(terms, [promise.term]):
            match terms[index]:
                case Number() as number if _high(given[number]) <= number.limit:
                    found[index] = given[number]
                case int(constant):
                    found[index] = constant
                case Operation("*", left, right) if is_binary:
                    a, b = (bits_of(found[k], _high(found[k]).bit_length()) for k in (left, right))
                    found[index] = unsigned(self.graph, carryless(self.graph, a, b))
                case Operation("+" | "-" | "*" as sign, left, right) if not is_binary:
                    total = FUNCTIONS[sign](found[left], found[right])
                    found[index] = (total + promise.modulus * (sign == "-")) & mask
                case _:
                    raise unproved(RESULT, "an input of a product is not shown to be in range")
        return found[promise.term] & mask


def _high(value: Integer) -> int:
    return value if isinstance(value, int) else (1 << (len(value.digits) - 1)) - 1
