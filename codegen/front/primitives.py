"""The meaning of each primitive, on Python integers. The oracle and constant folding share it."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from . import polynomials
from .types import Array, BinaryField, ExtensionField, PrimeField, Type, Word

Primitive = Callable[..., Any]
Pair = tuple[int, int]

_REFLECTED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_UNTYPED: dict[str, Primitive] = {
    "clmul": polynomials.multiply,
    "add_halves": lambda a, b: ((a + b) & 0xFFFF) | ((((a >> 16) + (b >> 16)) & 0xFFFF) << 16),
    "sub_halves": lambda a, b: ((a - b) & 0xFFFF) | ((((a >> 16) - (b >> 16)) & 0xFFFF) << 16),
    "is_zero": lambda a: int(a in (0, (0, 0))),
}
# As Python expressions, which the oracle writes into its code. Each reads an operand once.
_ON_ANY_TYPE = {
    "length": "len({0})",
    "declassify": "{0}",
    "canonical": "{0}",
    "convert": "{0}",
    "select": "({2}, {1})[{0}]",
    "lookup": "{0}[{1}]",
}
_ON_WORDS = {
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "not": "{0} ^ MASK",
    "add": "({0} + {1}) & MASK",
    "sub": "({0} - {1}) & MASK",
    "mul": "({0} * {1}) & MASK",
    "div": "{0} // {1}",
    "mod": "{0} % {1}",
    "neg": "-{0} & MASK",
    "eq": "+({0} == {1})",
    "ne": "+({0} != {1})",
    "lt": "+({0} < {1})",
    "le": "+({0} <= {1})",
    "cast": "{0} & MASK",
    "sext": "(({0} ^ SIGN) - SIGN) & MASK",
    "shl": "({0} << {1}) & MASK",
    "shr": "{0} >> {1}",
    "sar": "((({0} ^ SIGN) - SIGN) >> {1}) & MASK",
    "rotl": "(({0} * (MASK + 2)) >> (BITS - {1})) & MASK",  # the product is the word twice over
    "rotr": "(({0} * (MASK + 2)) >> {1}) & MASK",
    "bswap": "int.from_bytes(int.to_bytes({0}, BITS // 8, 'little'), 'big')",
}
_ON_PRIME_FIELDS = {
    "add": "({0} + {1}) % MODULUS",
    "sub": "({0} - {1}) % MODULUS",
    "mul": "({0} * {1}) % MODULUS",
    "neg": "-{0} % MODULUS",
    "pow": "pow({0}, {1}, MODULUS)",
}


def spelling(op: str, result: Type, operands: Sequence[Type]) -> str | None:
    """A Python expression for an Op, with {0}, {1} and {2} for its operands, if it has one."""
    first = operands[0]
    if isinstance(result, Word) and isinstance(first, Word) and op in _ON_WORDS:
        text = _ON_WORDS[op].replace("MASK", hex(result.mask)).replace("BITS", str(result.bits))
        return text.replace("SIGN", hex(1 << (first.bits - 1)))
    if isinstance(result, PrimeField) and op in _ON_PRIME_FIELDS:
        return _ON_PRIME_FIELDS[op].replace("MODULUS", hex(result.modulus))
    return _ON_ANY_TYPE.get(op)


@lru_cache(maxsize=1024)
def _function(text: str) -> Primitive:
    function: Primitive = eval(f"lambda a, b=0, c=0: {text.format('a', 'b', 'c')}")
    return function


def primitive(op: str, result: Type, operands: Sequence[Type]) -> Primitive:
    """The function that an Op computes; `random` has none."""
    if text := spelling(op, result, operands):
        return _function(text)
    if op in _UNTYPED:
        return _UNTYPED[op]
    if op in ("pack", "unpack"):
        return _regrouping(op, operands[0] if op == "pack" else result)
    match operands[0] if op == "to_bytes" else result:
        case PrimeField() as field:
            return _prime(field)[op]
        case ExtensionField() as field:
            return _extension(field)[op]
        case BinaryField() as field:
            return _binary(field)[op]
    raise AssertionError(f"{op} does not give {result}")


def _regrouping(op: str, array: Type) -> Primitive:
    assert isinstance(array, Array) and isinstance(array.element, Word)
    shifts = range(0, array.length * array.element.bits, array.element.bits)
    mask, length = array.element.mask, array.length
    if array.element.bits == 8 and op == "pack":
        return lambda items: int.from_bytes(items, "little")
    if array.element.bits == 8:
        return lambda word: tuple(word.to_bytes(length, "little"))
    if op == "pack":
        return lambda items: sum(item << shift for item, shift in zip(items, shifts, strict=True))
    return lambda word: tuple((word >> shift) & mask for shift in shifts)


def _prime(field: PrimeField) -> dict[str, Primitive]:
    p = field.modulus
    return {
        "inverse": lambda a: pow(a, -1, p) if a else 0,
        "from_bytes": lambda x: (x if isinstance(x, int) else int.from_bytes(x, "little")) % p,
        "to_bytes": lambda a: tuple(a.to_bytes(field.byte_length, "little")),
    }


def _extension(field: ExtensionField) -> dict[str, Primitive]:
    p, linear, constant = field.base.modulus, field.linear, field.constant
    base, half = _prime(field.base), field.base.byte_length

    def multiply(a: Pair, b: Pair) -> Pair:
        top = a[1] * b[1]
        return (a[0] * b[0] - constant * top) % p, (a[0] * b[1] + a[1] * b[0] - linear * top) % p

    def inverse(a: Pair) -> Pair:
        conjugate = (a[0] - linear * a[1], -a[1])
        return multiply(conjugate, (base["inverse"](multiply(a, conjugate)[0]), 0))

    def power(a: Pair, exponent: int) -> Pair:
        result = (1, 0)
        for bit in f"{exponent:b}":
            result = multiply(result, result)
            if bit == "1":
                result = multiply(result, a)
        return result

    return {
        "add": lambda a, b: ((a[0] + b[0]) % p, (a[1] + b[1]) % p),
        "sub": lambda a, b: ((a[0] - b[0]) % p, (a[1] - b[1]) % p),
        "mul": multiply,
        "neg": lambda a: (-a[0] % p, -a[1] % p),
        "inverse": inverse,
        "pow": power,
        "from_bytes": lambda data: tuple(map(base["from_bytes"], (data[:half], data[half:]))),
        "to_bytes": lambda a: base["to_bytes"](a[0]) + base["to_bytes"](a[1]),
    }


def _binary(field: BinaryField) -> dict[str, Primitive]:
    modulus = field.polynomial
    order = _REFLECTED if field.reflected else None
    return {
        "add": lambda a, b: a ^ b,
        "sub": lambda a, b: a ^ b,
        "neg": lambda a: a,
        "mul": lambda a, b: polynomials.remainder(polynomials.multiply(a, b), modulus),
        "inverse": lambda a: polynomials.inverse(a, modulus),
        "pow": lambda a, exponent: polynomials.power(a, exponent, modulus),
        "from_bytes": lambda data: polynomials.remainder(
            int.from_bytes(bytes(data).translate(order), "little"), modulus
        ),
        "to_bytes": lambda a: tuple(a.to_bytes(field.byte_length, "little").translate(order)),
    }
