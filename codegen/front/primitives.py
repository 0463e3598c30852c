"""The meaning of each primitive, on Python integers. The oracle and constant folding share it."""

from collections.abc import Callable, Sequence
from typing import Any

from . import polynomials
from .types import Array, BinaryField, ExtensionField, PrimeField, Type, Word

Primitive = Callable[..., Any]
Pair = tuple[int, int]

_REFLECTED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_UNTYPED: dict[str, Primitive] = {
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "shr": lambda a, n: a >> n,
    "eq": lambda a, b: int(a == b),
    "ne": lambda a, b: int(a != b),
    "lt": lambda a, b: int(a < b),
    "le": lambda a, b: int(a <= b),
    "div": lambda a, b: a // b,
    "mod": lambda a, b: a % b,
    "clmul": polynomials.multiply,
    "length": len,
    "declassify": lambda a: a,
    "canonical": lambda a: a,
    "is_zero": lambda a: int(a in (0, (0, 0))),
    "select": lambda condition, a, b: a if condition else b,
    "lookup": lambda table, index: table[index],
}


def primitive(op: str, result: Type, operands: Sequence[Type]) -> Primitive:
    """The function that an Op computes; `random` has none."""
    if op in _UNTYPED:
        return _UNTYPED[op]
    if op in ("pack", "unpack"):
        return _regrouping(op, operands[0] if op == "pack" else result)
    if op in ("sar", "sext"):
        assert isinstance(operands[0], Word) and isinstance(result, Word)
        top, mask = 1 << (operands[0].bits - 1), result.mask
        return lambda a, n=0: (((a ^ top) - top) >> n) & mask
    match operands[0] if op == "to_bytes" else result:
        case Word(bits):
            return _word(bits)[op]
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
    mask = array.element.mask
    if op == "pack":
        return lambda items: sum(item << shift for item, shift in zip(items, shifts, strict=True))
    return lambda word: tuple(word >> shift & mask for shift in shifts)


def _word(bits: int) -> dict[str, Primitive]:
    mask = (1 << bits) - 1
    return {
        "add": lambda a, b: (a + b) & mask,
        "sub": lambda a, b: (a - b) & mask,
        "mul": lambda a, b: a * b & mask,
        "neg": lambda a: -a & mask,
        "not": lambda a: a ^ mask,
        "cast": lambda a: a & mask,
        "shl": lambda a, n: a << n & mask,
        "rotl": lambda a, n: (a << n | a >> (bits - n)) & mask,
        "rotr": lambda a, n: (a >> n | a << (bits - n)) & mask,
        "bswap": lambda a: int.from_bytes(a.to_bytes(bits // 8, "little"), "big"),
    }


def _prime(field: PrimeField) -> dict[str, Primitive]:
    p = field.modulus
    return {
        "add": lambda a, b: (a + b) % p,
        "sub": lambda a, b: (a - b) % p,
        "mul": lambda a, b: a * b % p,
        "neg": lambda a: -a % p,
        "inverse": lambda a: pow(a, -1, p) if a else 0,
        "pow": lambda a, exponent: pow(a, exponent, p),
        "from_bytes": lambda data: int.from_bytes(bytes(data), "little") % p,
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
        "convert": lambda a: a,
        "mul": lambda a, b: polynomials.remainder(polynomials.multiply(a, b), modulus),
        "inverse": lambda a: polynomials.inverse(a, modulus),
        "pow": lambda a, exponent: polynomials.power(a, exponent, modulus),
        "from_bytes": lambda data: polynomials.remainder(
            int.from_bytes(bytes(data).translate(order), "little"), modulus
        ),
        "to_bytes": lambda a: tuple(a.to_bytes(field.byte_length, "little").translate(order)),
    }
