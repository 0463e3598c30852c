"""Field declarations: the modulus must be prime, and the polynomial irreducible."""

from functools import cache

from codegen.errors import InputError, Location, alternatives
from codegen.front import polynomials
from codegen.front.syntax import tree
from codegen.front.types import BinaryField, ExtensionField, Field, PrimeField

from . import expressions
from .context import Context
from .operators import on_integers
from .values import describe

PRIME_BITS = range(9, 522)
BINARY_DEGREES = range(8, 572)
Polynomial = dict[int, int]  # coefficients by exponent

_USAGE = {
    "prime": ("prime(2^127 - 1)", (1,)),
    "extension": ("extension(F, i^2 + 1)", (2,)),
    "binary": ("binary(x^233 + x^74 + 1), or binary(..., reflected)", (1, 2)),
}


def declare(cx: Context, node: tree.Field) -> Field:
    kind = node.kind.name
    if kind not in _USAGE:
        hint = alternatives(kind, _USAGE)
        raise InputError(f"unknown kind of field {kind}", node.kind.location, hint)
    usage, counts = _USAGE[kind]
    if len(node.arguments) not in counts:
        raise InputError(f"wrong number of arguments to {kind}", node.location, f"write {usage}")
    if kind == "prime":
        return _prime(cx, node)
    return _extension(cx, node) if kind == "extension" else _binary(cx, node)


def _start(node: tree.Expr) -> Location:
    while isinstance(node, tree.Binary):
        node = node.left
    return node.location


def _prime(cx: Context, node: tree.Field) -> PrimeField:
    from sympy import isprime, nextprime, prevprime  # slow to load, and most sources have no prime

    modulus, at = expressions.integer(cx, node.arguments[0]), _start(node.arguments[0])
    if modulus < 2:
        raise InputError(f"the modulus of {node.name} is not prime: it is less than 2", at)
    sizes = f"a prime field has {PRIME_BITS[0]} to {PRIME_BITS[-1]} bits"
    if modulus.bit_length() <= PRIME_BITS[-1] and not isprime(modulus):
        factor = next((k for k in range(2, 1 << 16) if modulus % k == 0), None)
        cause = f"the modulus of {node.name} is not prime"
        below, above = modulus - prevprime(modulus), nextprime(modulus) - modulus
        hint = f"the nearest primes are {below} below it and {above} above it"
        raise InputError(cause + (f": {factor} divides it" if factor else ""), at, hint)
    if modulus.bit_length() not in PRIME_BITS:
        raise InputError(f"the modulus of {node.name} has {modulus.bit_length()} bits", at, sizes)
    return PrimeField(node.name, modulus)


def _extension(cx: Context, node: tree.Field) -> ExtensionField:
    base, at = expressions.compile_time(cx, node.arguments[0]), _start(node.arguments[1])
    if not isinstance(base, PrimeField):
        cause = f"expected a prime field, found {describe(base)}"
        raise InputError(cause, node.arguments[0].location, "only a prime field can be extended")
    p, reader = base.modulus, _PolynomialReader(cx, base.modulus)
    terms = reader.read(node.arguments[1])
    if max(terms, default=0) != 2 or terms[2] != 1:
        cause = "the polynomial of an extension must be monic, of degree 2"
        raise InputError(cause, at, "write it like i^2 + 1, or u^2 + u + 2")
    linear, constant, x = terms.get(1, 0), terms.get(0, 0), reader.symbol
    discriminant = (linear * linear - 4 * constant) % p
    if pow(discriminant, p // 2, p) != p - 1:
        from sympy.ntheory import sqrt_mod

        root = (int(sqrt_mod(discriminant, p)) - linear) * pow(2, -1, p) % p
        factor = f"{x} - {root}" if root < p // 2 else f"{x} + {p - root}"
        free = next(k for k in range(1, p) if pow(-k, p // 2, p) == p - 1)
        cause = f"the polynomial of {node.name} is reducible over {base}: {factor} is a factor"
        raise InputError(cause, at, f"{x}^2 + {free} is irreducible")
    return ExtensionField(node.name, base, linear, constant, x)


def _binary(cx: Context, node: tree.Field) -> BinaryField:
    at, reader = _start(node.arguments[0]), _PolynomialReader(cx, 2)
    polynomial = sum(1 << exponent for exponent in reader.read(node.arguments[0]))
    for option in node.arguments[1:]:
        if not isinstance(option, tree.Name) or option.name != "reflected":
            raise InputError("unknown option", _start(option), "the one option is `reflected`")
    degree = max(polynomial.bit_length() - 1, 0)
    if degree not in BINARY_DEGREES:
        hint = f"a binary field has degree {BINARY_DEGREES[0]} to {BINARY_DEGREES[-1]}"
        raise InputError(f"the polynomial of {node.name} has degree {degree}", at, hint)
    if (factor := _least_factor(polynomial)) != polynomial:
        shown = polynomials.show(factor, reader.symbol)
        cause = f"the polynomial of {node.name} is reducible: {shown} is a factor"
        raise InputError(cause, at, "a field needs an irreducible polynomial")
    return BinaryField(node.name, polynomial, len(node.arguments) == 2)


_least_factor = cache(polynomials.least_factor)


class _PolynomialReader:
    """Reads a polynomial modulo a prime. Its variable is the one name that is not declared."""

    def __init__(self, cx: Context, characteristic: int) -> None:
        self.cx, self.characteristic, self.symbol = cx, characteristic, ""

    def read(self, node: tree.Expr) -> Polynomial:
        if not self._has_symbol(node):
            return self._reduced({0: expressions.integer(self.cx, node)})
        match node:
            case tree.Unary():
                return self._times({0: -1}, self.read(node.operand), node.location)
            case tree.Binary(operator="+" | "-"):
                total, sign = self.read(node.left), 1 if node.operator == "+" else -1
                for exponent, coefficient in self.read(node.right).items():
                    total[exponent] = total.get(exponent, 0) + sign * coefficient
                return self._reduced(total)
            case tree.Binary(operator="*"):
                return self._times(self.read(node.left), self.read(node.right), node.location)
            case tree.Binary(operator="**"):
                return self._power(self.read(node.left), node.right, node.location)
            case tree.Binary():
                raise InputError("a polynomial cannot be divided", node.location)
        return {1: 1}

    def _has_symbol(self, node: tree.Expr) -> bool:
        match node:
            case tree.Name() if node.name not in self.cx.module.declarations:
                self.symbol = self.symbol or node.name
                if node.name != self.symbol:
                    cause = f"the polynomial has two variables, {self.symbol} and {node.name}"
                    raise InputError(cause, node.location, "use one")
                return True
            case tree.Unary():
                return self._has_symbol(node.operand)
            case tree.Binary(operator="**"):
                return self._has_symbol(node.left)
            case tree.Binary():
                return any([self._has_symbol(node.left), self._has_symbol(node.right)])
        return False

    def _power(self, base: Polynomial, node: tree.Expr, at: Location) -> Polynomial:
        exponent = expressions.integer(self.cx, node)
        on_integers("**", 1, exponent, at)
        result = {0: 1}
        for bit in f"{exponent:b}":
            result = self._times(result, result, at)
            result = self._times(result, base, at) if bit == "1" else result
        return result

    def _times(self, a: Polynomial, b: Polynomial, at: Location) -> Polynomial:
        if max(a, default=0) + max(b, default=0) > BINARY_DEGREES[-1]:
            raise InputError(f"the degree is above the limit of {BINARY_DEGREES[-1]}", at)
        self.cx.session.expand(len(a) * len(b) // 16, at)
        product: Polynomial = {}
        for i, x in a.items():
            for j, y in b.items():
                product[i + j] = product.get(i + j, 0) + x * y
        return self._reduced(product)

    def _reduced(self, terms: Polynomial) -> Polynomial:
        p = self.characteristic
        return {exponent: value % p for exponent, value in terms.items() if value % p}
