"""Finds the numbers that a result of 0 or 1 compares with 0."""

from __future__ import annotations

from itertools import product
from math import gcd

from codegen.check.prove.verdict import RESULT, Failure, unproved

from .algebra import TOP, Algebra, Poly, add, atoms_of, constant, linear
from .bounds import Pass
from .integers import Integers

MOST_BITS = 4


def compared_with_zero(integers: Integers, index: int) -> list[Poly]:
    """Polynomials such that the output is 1 if all are at most 0, and 0 otherwise."""
    algebra, poly = integers.algebra, integers.outputs[index]
    while names := {
        atom: algebra.of(atom).poly or {} for atom in atoms_of(poly) if _names_bits(algebra, atom)
    }:
        poly = algebra.substituted(poly, names)
    bits = sorted(atoms_of(poly))
    if len(bits) > MOST_BITS or not algebra.booleans.issuperset(bits):
        raise _unrecognised()
    table = {
        values: algebra.substituted(poly, dict(zip(bits, map(constant, values), strict=True)))
        for values in product((0, 1), repeat=len(bits))
    }
    true = [values for values, result in table.items() if result]
    if len(true) != 1 or table[true[0]] != constant(1):
        raise _unrecognised()
    return [_excess(algebra, bit, value) for bit, value in zip(bits, true[0], strict=True)]


def _names_bits(algebra: Algebra, atom: int) -> bool:
    source = algebra.of(atom)
    return (
        source.poly is not None
        and not source.shift
        and algebra.bits[atom] == (0, TOP)
        and algebra.booleans.issuperset(atoms_of(source.poly))
    )


def _excess(algebra: Algebra, bit: int, value: int) -> Poly:
    """For the carry or borrow of a long sum: it has the value just if this is at most 0."""
    source, (start, stop) = algebra.of(bit), algebra.bits[bit]
    if source.poly is None or stop != TOP:
        raise _unrecognised()
    walk = Pass(algebra, source.poly, {})
    walk.digits, walk.only_unread, walk.opens = {}, False, True
    walk.flatten()
    terms, scale = walk.form.terms, 1 << walk.form.shift
    digits = linear((atom, -terms[atom,]) for atom in walk.digits if (atom,) in terms)
    # total = edge * bit + rest, where the rest is the words of the sum.
    total, edge = add((1, terms), (1, digits)), scale << source.shift + start
    rest = add((1, digits), (scale << source.shift, algebra.field(source, 0, start)))
    unit, (low, high) = gcd(edge, *total.values()), algebra.box(rest)
    if low < 0 or high >= edge:
        raise _unrecognised()
    over = {
        monomial: weight // unit
        for monomial, weight in add((1, total), (-1, constant(edge))).items()
    }
    return add((-1, over)) if value else add((1, over), (1, {(): 1}))


def _unrecognised() -> Failure:
    return unproved(RESULT, "the result was not recognised as a comparison with 0")
