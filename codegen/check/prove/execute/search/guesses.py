"""Guesses at a loop's invariant, from what its trips compare. Nothing here is trusted."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from codegen.check.prove.execute.affine import Affine, Known, Unknown, stride
from codegen.check.prove.execute.facts import unknowns_in
from codegen.check.prove.execute.slots import unwrapped

Guesses: TypeAlias = "dict[Known, list[int]]"
"""For each sum, the numbers that it may be no less than, in rising order."""
_WORD_BITS = (8, 16, 32)


def constants_for(notable: Iterable[int], bits: int) -> set[int]:
    return {each + step for each in (*notable, 1, 1 << bits) for step in (-1, 0)}


def bounds_in(forms: Iterable[tuple[Known, Iterable[int]]]) -> Iterator[tuple[Known, int]]:
    """That each form is at least, and at most, each constant, as a sum in lowest terms."""
    for form, constants in forms:
        for sign in (1, -1) if isinstance(form, Affine) else ():
            assert isinstance(form, Affine)
            step = stride(form)
            key = Affine.of({each: sign * k // step for each, k in form.terms.items()})
            yield from ((key, -(sign * (form.constant - each) // step)) for each in constants)


def forms_in(
    compared: Iterable[Known], counts: Sequence[Known], age: int
) -> Iterator[tuple[Known, set[int]]]:
    """Each sum with the loop's counts in it that is compared with 0, and values a step from 0."""
    own = {each for count in counts if isinstance(count, Affine) for each in count.terms}
    listed = list(dict.fromkeys(compared))
    sums = [(each, 0) for each in listed]
    for each in unknowns_in(listed):
        if each.inside is not None:
            sums.append((each.inside, each.shift))
        elif each.operator == "zero":
            sums += [(each.operands[0], bits) for bits in _WORD_BITS]
    nearest: dict[Known, list[int]] = {}
    for value, bits in dict.fromkeys(sums):
        for form in _variants(value, bits, own, age):
            nearest.setdefault(Affine.of(form.terms), []).append(form.constant)
    for linear, constants in nearest.items():
        assert isinstance(linear, Affine)
        steps = {0} | {
            sign * k for each, k in linear.terms.items() if each in own for sign in (1, -1)
        }
        yield linear, {a + b - end for end in constants for a in steps for b in (-1, 0, 1)}


def _variants(value: Known, bits: int, own: set[Unknown], age: int) -> Iterator[Affine]:
    """Without what changes in other ways; and without the floors that make it wrap, or with."""
    if not isinstance(value, Affine) or own.isdisjoint(value.terms):
        return
    steady = {
        each: weight for each, weight in value.terms.items() if each in own or _is_old(each, age)
    }
    plain = {each: k for each, k in steady.items() if each.inside is None or k % 256}
    for terms in (plain, steady):
        form = Affine.of(terms, value.constant)
        assert isinstance(form, Affine)
        if any(each.is_address for each in terms):
            continue
        if not bits:
            yield form
        elif isinstance(small := unwrapped(form, max(bits, 16)), Affine):
            rest = form.constant % (1 << bits)
            yield from (Affine(small.terms, each) for each in (rest, rest - (1 << bits)))


def _is_old(unknown: Unknown, age: int) -> bool:
    leaves = (each for each in unknowns_in([Affine({unknown: 1}, 0)]) if not each.operands)
    return all(each.serial < age for each in leaves)
