"""What a formula's contract says of the number that a call of it leaves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from codegen.check.prove.execute.expression import FUNCTIONS
from codegen.check.prove.verdict import RESULT, unproved
from codegen.contract.claims import (
    Contract,
    Number,
    Operation,
    Promise,
    Term,
    is_floor,
    needed,
    operands,
)

from .checker.numbers import Integer, bits_of, digits_of, unsigned
from .elements import Fields, Polynomials, Residues, carryless


class Promises:
    def __init__(self, fields: Fields) -> None:
        self.fields, self.graph = fields, fields.graph

    def kept(
        self, contract: Contract, promise: Promise, given: Mapping[Number, Integer]
    ) -> Integer:
        """`given` has the numbers that it found on entry."""
        terms, modulus, number = contract.terms, promise.modulus, promise.number
        is_binary, reflected = promise.relation.startswith("gf2"), promise.relation == "gf2r"
        if not modulus & 1:
            if modulus & (modulus - 1) or number.limit >= modulus or promise.relation == "zero":
                raise unproved(RESULT, "a contract's even modulus is no power of two")
            return self._integer(terms, promise.term, given, is_binary) & (modulus - 1)
        field = self.fields.binary(modulus) if is_binary else self.fields.prime(modulus)

        @cache
        def element(index: int) -> int:
            term: Any = terms[index]
            if isinstance(term, Number):
                return self._input(contract.name, promise, term, given[term], field)
            if is_floor(term) and isinstance(field, Residues):
                value = self._integer(terms, index, given, is_binary=False)
                if digits_of(value)[-1] if not isinstance(value, int) else value < 0:
                    raise unproved(RESULT, "a number that goes into a field may be negative")
                return field.held(value)[0]
            changes = {name: element(old) for name, old in operands(term).items()}
            return field.term(replace(term, **changes) if changes else term)

        found = {index: element(index) for index in promise.terms}
        if isinstance(field, Polynomials):
            return field.laid_out(found[promise.term], number.size, reflected, number.form)
        if promise.relation != "zero":
            return field.stored(found[promise.term], number.limit)
        test = 1
        for each in promise.terms:
            test = self.graph.both(test, field.zero_test(found[each]))
        return unsigned(self.graph, [test])

    def _input(
        self,
        name: str,
        promise: Promise,
        number: Number,
        value: Integer,
        field: Residues | Polynomials,
    ) -> int:
        if isinstance(field, Residues):
            term, high = field.held(value)
        else:
            reflected = promise.relation == "gf2r"
            held = field.held(value, number.size, reflected, number.form)
            bits = bits_of(value, 8 * number.size)
            degrees = [
                at ^ (7 * reflected) for at, bit in enumerate(bits) if bit and not number.form
            ]
            term, high = held or 0, sum(1 << each for each in degrees)
            high = number.limit + 1 if held is None else high
        if high > number.limit:
            raise unproved(RESULT, f"{number} of {name} is not shown to be in range")
        return term

    def _integer(
        self, terms: Sequence[Term], wanted: int, given: Mapping[Number, Integer], is_binary: bool
    ) -> Integer:
        """Each step gets digits of its own, as the source's does."""
        found = dict[int, Integer]()
        for index in needed(terms, [wanted]):
            match terms[index]:
                case Number() as number if _high(given[number]) <= number.limit:
                    found[index] = given[number]
                case int(constant):
                    found[index] = constant
                case Operation("*", left, right) if is_binary:
                    a, b = (bits_of(found[k], _high(found[k]).bit_length()) for k in (left, right))
                    found[index] = unsigned(self.graph, carryless(self.graph, a, b))
                case Operation("+" | "-" | "*" as sign, left, right) if not is_binary:
                    found[index] = FUNCTIONS[sign](found[left], found[right]) >> 0
                case Operation(">>" | "&" as name, left, constant) if not is_binary:
                    found[index] = FUNCTIONS[name](found[left], constant)
                case _:
                    raise unproved(RESULT, "an input of a product is not shown to be in range")
        return found[wanted]


def _high(value: Integer) -> int:
    return value if isinstance(value, int) else (1 << (len(value.digits) - 1)) - 1
