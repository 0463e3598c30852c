"""Brings sums to the form that tiles consume.

In normal form a Sum has at most one constant term, of any value. Every other coefficient is plus
or minus a power of the word, and the factors of a product are not negative. A factor of a product
may be a Const, which then comes second; it may have zero words. A lone factor may be signed.
A term may reach beyond the sum's top word, or lie wholly there.
"""

from dataclasses import replace

from codegen.front.layout import signed_digits

from .builder import Builder, merged, rewrite, span
from .ir import Program, Sum, Term, Value
from .plan import Traits


def normalize(program: Program, word_bits: int, traits: Traits, sparse: bool = True) -> Program:
    def rule(builder: Builder, value: Value) -> Value | None:
        if not isinstance(value, Sum):
            return None
        terms = [
            plain
            for addend in merged(value.terms)
            for plain in _plain_terms(builder, addend, traits, sparse)
            if value.wrap is None or plain.shift < value.wrap
        ]
        constant = sum(part.coefficient for part in terms if not part.factors)
        terms = [part for part in terms if part.factors] + [Term(constant)] * (constant != 0)
        low, high = span(terms)  # signed digits hide that the parts of a term move together
        claimed = value.claimed or (value.wrap is None and (low < value.low or high > value.high))
        return builder.append(replace(value, terms=tuple(terms), claimed=claimed))

    return rewrite(program, word_bits, rule)


def _plain_terms(builder: Builder, term: Term, traits: Traits, sparse: bool) -> list[Term]:
    word_bits = builder.word_bits
    if not term.factors:
        return [term]
    sign = 1 if term.coefficient > 0 else -1
    shift = term.shift - term.shift % word_bits
    scale = abs(term.coefficient) >> shift
    if len(term.factors) == 2:
        assert not any(factor.signed for factor in term.factors)
        if scale == 1:
            return [term]
        product = builder.sum([Term(1, term.factors)])
        return _plain_terms(builder, Term(term.coefficient, (product,)), traits, sparse)
    if scale == 1:
        return [term]
    (factor,) = term.factors
    if (factor.low, factor.high) == (-1, 0):
        return [Term(-sign << shift, (builder.mask(factor, builder.const(scale)),))]
    added, multiplier = _cheapest(scale, factor, word_bits, traits) if sparse else ([], scale)
    terms = [
        Term(
            sign * digit << shift + at - at % word_bits, (builder.bits(factor, -(at % word_bits)),)
        )
        for digit, at in added
    ]
    if multiplier and factor.signed:
        offset = 1 << factor.bits - 1
        terms.append(Term(-sign * offset * multiplier << shift))
        factor = builder.sum([Term(1, (factor,)), Term(offset)])
    if multiplier:
        zeros = Term(multiplier).shift // word_bits * word_bits
        constant = builder.const(abs(multiplier) >> zeros)
        terms.append(Term((sign if multiplier > 0 else -sign) << shift + zeros, (factor, constant)))
    return terms


def _cheapest(
    scale: int, factor: Value, word_bits: int, traits: Traits
) -> tuple[list[tuple[int, int]], int]:
    """Splits a constant into signed powers of two, to add, and a rest to multiply by."""

    def words_of(number: int) -> list[int]:
        return [
            number >> at & (1 << word_bits) - 1 for at in range(0, number.bit_length(), word_bits)
        ]

    def price(choice: tuple[list[tuple[int, int]], int]) -> float:
        added, multiplier = choice
        shifts = {at % word_bits for _, at in added} - {0}
        steps = len(shifts) if traits.barrel_shifter else sum(min(by, 9 - by % 8) for by in shifts)
        products = sum(word != 0 for word in words_of(abs(multiplier)))
        return (
            len(added) * traits.add_cycles
            + steps * traits.shift_cycles
            + products * traits.product_cycles
        )

    digits = signed_digits(scale)
    binary = [(1, at) for at in range(scale.bit_length()) if scale >> at & 1]
    aligned = [(sign, at) for sign, at in digits if at % word_bits == 0]
    ones = [(1, index * word_bits) for index, word in enumerate(words_of(scale)) if word == 1]
    choices = [
        (added, scale - sum(sign << at for sign, at in added))
        for added in ([], binary, digits, aligned, ones)
    ]
    return min(choices, key=price)
