"""Cuts a long sum that is only stored into blocks, each stored before the next is begun."""

from collections.abc import Iterable

from .builder import Builder, rewrite, term
from .ir import Bits, Input, Output, Program, Sum, Term, Value


def stored_in_blocks(
    program: Program, word_bits: int, block_words: int, least_terms: int = 1
) -> Program:
    """No word of such a sum then waits in the frame for the rest."""
    users, cut = program.users(), block_words * word_bits
    stored_only = {output.place for output in program.outputs if len(users[output.source]) == 1}

    def rule(builder: Builder, value: Value) -> Value | None:
        if not (
            isinstance(value, Output)
            and value.aligned
            and value.place in stored_only
            and _waits(value.source)
            and len(value.source.operands) >= least_terms
        ):
            return None
        rest, place, size = value.source, value.place, value.size
        while isinstance(rest, Sum) and rest.bits > cut + 2 * word_bits:
            builder.note = rest.note
            below, above = _parted(builder, rest.terms, cut)
            block, carry = builder.split(builder.sum(below), cut)
            builder.output(block, place, cut // 8)
            wrap, within = rest.wrap and rest.wrap - cut, (rest.low >> cut, rest.high >> cut)
            rest = builder.sum([*above, term(carry)], wrap, within)
            place, size = place.at(cut // 8), size - cut // 8
        return builder.append(Output(rest, place, size))

    return rewrite(program, word_bits, rule)


def _waits(value: Value) -> bool:
    """Whether it is a linear sum that scales a term, or reads an input that a store may hit.

    The words of any other linear sum are stored as they are made.
    """
    if not isinstance(value, Sum) or any(len(addend.factors) == 2 for addend in value.terms):
        return False
    return any(
        abs(addend.coefficient).bit_count() > 1
        or isinstance(factor.source if isinstance(factor, Bits) else factor, Input)
        for addend in value.terms
        for factor in addend.factors
    )


def _parted(builder: Builder, terms: Iterable[Term], cut: int) -> tuple[list[Term], list[Term]]:
    """Terms for the block, and for the rest in its own units."""
    below: list[Term] = []
    above: list[Term] = []
    for addend in terms:
        if not addend.factors:
            near = addend.coefficient + (1 << cut - 1) >> cut
            below.append(Term(addend.coefficient - (near << cut)))
            above.append(Term(near))
        elif max(map(abs, addend.range)) >> cut + builder.word_bits - 4 == 0:
            below.append(addend)  # it ends in the word of carries, which has room for it
        else:
            shift = min(addend.shift - addend.shift % builder.word_bits, cut)
            low, high = builder.split(addend.factors[0], cut - shift)
            below.append(term(low, times=addend.coefficient))
            above.append(term(high, times=addend.coefficient >> shift))
    return below, above
