"""A wire is a function of the four shares, held as a truth table of 16 bits."""

import ast
from collections.abc import Callable, Mapping
from functools import cache
from itertools import product

from codegen.errors import InputError

ONES = 0xFFFF
X0, X1, Y0, Y1 = SHARES = (0xAAAA, 0xCCCC, 0xF0F0, 0xFF00)
NAMES = {X0: "x[0]", X1: "x[1]", Y0: "y[0]", Y1: "y[1]"}
X, Y = X0 ^ X1, Y0 ^ Y1
FUNCTIONS = {
    "and": "x & y",
    "or": "x | y",
    "xor": "x ^ y",
    "nand": "~(x & y)",
    "nor": "~(x | y)",
    "xnor": "~(x ^ y)",
    "bic": "x & ~y",
    "orn": "x | ~y",
}

_SECRETS = (X & Y, X & ~Y, Y & ~X, ONES & ~(X | Y))
_OPERATORS: Mapping[type, Callable[[int, int], int]] = {
    ast.BitAnd: int.__and__,
    ast.BitOr: int.__or__,
    ast.BitXor: int.__xor__,
}
_LONGEST = 200


@cache
def secure_wires() -> frozenset[int]:
    """Those that are 1 equally often for every x and y, and so tell one probe nothing."""
    return frozenset(
        wire
        for wire in range(1, ONES)
        if len({(wire & secrets).bit_count() for secrets in _SECRETS}) == 1
    )


def read_function(text: str) -> tuple[str, int]:
    """An expression in x and y, or the name of one: as the language writes it, and as a wire."""
    hint = f"write an expression in x and y with & | ^ ~, or one of {', '.join(FUNCTIONS)}"

    def value(node: ast.expr) -> int:
        match node:
            case ast.Name("x" | "y" as name):
                return X if name == "x" else Y
            case ast.UnaryOp(ast.Invert(), operand):
                return ONES ^ value(operand)
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return _OPERATORS[type(operator)](value(left), value(right))
        raise SyntaxError

    if len(text) > _LONGEST:
        raise InputError(f"the function is longer than {_LONGEST} characters", hint=hint)
    try:
        tree = ast.parse(FUNCTIONS.get(text.strip().lower(), text.strip()), mode="eval").body
        wire = value(tree)
    except (SyntaxError, ValueError):
        raise InputError(f"cannot read the function {text!r}", hint=hint) from None
    if wire in (0, ONES):
        raise InputError(f"{text!r} is a constant, so there is nothing to mask", hint=hint)
    return ast.unparse(tree), wire


@cache
def symmetries(function: int) -> list[dict[int, int]]:
    """The renamings of the shares that leave the function as it is, each as a map of wires."""
    found = []
    for x, y, exchanged in product(((0, 1), (1, 0)), ((2, 3), (3, 2)), (False, True)):
        order = (*y, *x) if exchanged else (*x, *y)
        rows = [sum((row >> share & 1) << n for n, share in enumerate(order)) for row in range(16)]
        renamed = {
            wire: sum((wire >> source & 1) << row for row, source in enumerate(rows))
            for wire in (*secure_wires(), function)
        }
        if renamed[function] == function:
            found.append(renamed)
    return found
