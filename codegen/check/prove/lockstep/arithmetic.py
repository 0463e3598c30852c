"""The source's primitives on public numbers, which stay sums of unknowns while they can."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from codegen.check.prove.execute.affine import MOST_TERMS, Affine, Known
from codegen.check.prove.execute.expression import is_zero
from codegen.front.types import Array, Type, Word

from .situation import Situation

COMPARISONS = ("lt", "le", "eq", "ne")


def on_numbers(
    situation: Situation, name: str, type_: Type, operand: Type, values: list[Any]
) -> Any:
    """None unless an operand is a sum of unknowns, and the result is a simple one too."""
    flat = values[0] if name == "pack" else values
    sums = [each for each in flat if isinstance(each, Affine)]
    if not sums or not all(isinstance(each, int | Affine) for each in flat):
        return None
    if any(unknown.depth > MOST_TERMS for each in sums for unknown in each.terms):
        return None
    a, b = flat[0], flat[-1]
    match name, type_, operand:
        case "pack", _, Array(element=Word(bits=bits)):
            return sum(each << bits * at for at, each in enumerate(flat))
        case "unpack", Array(element=Word() as part, length=length), _:
            return [(a >> part.bits * at) & part.mask for at in range(length)]
        case "shl" | "shr", _, _ if not isinstance(b, int):
            return None
        case _, Word(), Word() if name in COMPARISONS:
            return _compared(situation, name, b - a, operand)
        case _, Word(), Word() if name in _EXACT:
            exact = _EXACT[name](a, b, operand)
            if name not in _WRAPPING or (name == "cast" and type_.bits >= operand.bits):
                return exact
            fits = situation.implies(exact) and situation.implies(type_.mask - exact)
            return exact if fits else exact & type_.mask
    return None


def _compared(situation: Situation, name: str, gap: Known, operand: Word) -> Any:
    """Of two words, by how much the second is the greater."""
    situation.machine.compared.append(gap)
    if name in ("eq", "ne"):
        if not situation.may_be_zero(gap):
            return int(name == "ne")
        is_equal = 1 if situation.is_zero(gap) else is_zero(gap & operand.mask)
        return is_equal if name == "eq" else 1 - is_equal
    gap -= name == "lt"
    if situation.implies(gap):
        return 1
    return 0 if situation.implies(-1 - gap) else is_zero(gap >> operand.bits)


_EXACT: dict[str, Callable[[Any, Any, Word], Any]] = {
    "add": lambda a, b, word: a + b,
    "sub": lambda a, b, word: a - b,
    "neg": lambda a, b, word: 0 - a,
    "mul": lambda a, b, word: a * b,
    "and": lambda a, b, word: a & b,
    "or": lambda a, b, word: a | b,
    "xor": lambda a, b, word: a ^ b,
    "not": lambda a, b, word: word.mask - a,
    "cast": lambda a, b, word: a,
    "declassify": lambda a, b, word: a,
    "shl": lambda a, b, word: a << b,
    "shr": lambda a, b, word: a >> b,
    "bswap": lambda a, b, word: sum(
        ((a >> at) & 0xFF) << (word.bits - 8 - at) for at in range(0, word.bits, 8)
    ),
}
_WRAPPING = ("add", "sub", "neg", "mul", "cast", "shl")
