"""Rewrites inverses and powers as products and runs of squarings."""

from codegen.flow import ir as flow
from codegen.flow.formula import Formula, Node, Operation, Place
from codegen.front.layout import size_of
from codegen.front.types import ExtensionField, PrimeField, Type

from ..calls import Caller, moved, table_of
from ..chains import addition_chain
from ..graph import Graph, rewritten, show_number
from .extension import without_extension_inverses

_LEAST_LOOP = 3
_DIGIT_BITS = 3


def without_powers(formula: Formula, window: int, most_links: int | None = None) -> Formula:
    """An equal formula with no inverse, whose powers are 2^k: loops of k squarings.

    But a power whose chain has more than `most_links` stays, for `power_by_digits`.
    """

    def rule(graph: Graph, node: Node) -> int | None:
        if node.operation is Operation.INVERSE:
            assert isinstance(node.type, PrimeField)
            exponent = node.type.modulus - 2
        elif node.operation is Operation.POWER:
            assert isinstance(node.value, int)
            exponent = node.value
        else:
            return None
        if most_links and exponent and len(addition_chain(exponent, widest=window)) > most_links:
            return graph.apply(Operation.POWER, node.type, *node.operands, value=exponent)
        return _power(graph, node.type, node.operands[0], exponent, window)

    return rewritten(without_extension_inverses(formula), rule)


def _power(graph: Graph, field: Type, base: int, exponent: int, window: int) -> int:
    if exponent == 0:
        one = (1, 0) if isinstance(field, ExtensionField) else 1
        return graph.apply(Operation.CONSTANT, field, value=one)
    name, powers = graph.nodes[base].name or "x", {1: base}
    for count, link in enumerate(addition_chain(exponent, widest=window), 1):
        index = powers[link.base]
        if link.doublings >= _LEAST_LOOP:
            index = graph.apply(Operation.POWER, field, index, value=1 << link.doublings)
        else:
            for _ in range(link.doublings):
                index = graph.apply(Operation.MUL, field, index, index)
        if link.addend:
            index = graph.apply(Operation.MUL, field, index, powers[link.addend])
        text = show_number(link.exponent)
        text = f"e{count}" if "0x" in text else f"({text})" if " " in text else text
        powers[link.exponent] = graph.name(index, f"{name}^{text}")
    return powers[exponent]


def is_run_of_squarings(node: Node) -> bool:
    exponent = node.value if node.operation is Operation.POWER else None
    return isinstance(exponent, int) and exponent.bit_count() == 1


def power_by_digits(caller: Caller, formula: Formula, multiply: str, copy: str) -> None:
    """A formula that is one power of its input, as loops over the exponent, for little flash.

    The digits run from 1 to the radix, so that each takes one product and none needs x^0.
    """
    (source, power), ((place, _),) = formula.nodes, formula.outputs
    assert isinstance(source.value, Place) and isinstance(power.value, int)
    radix, size, digits, rest = (
        1 << _DIGIT_BITS,
        size_of(power.type, caller.target),
        [],
        power.value,
    )
    while rest:
        rest, digit = divmod(rest - 1, radix)
        digits.append(digit)
    powers, result = caller.slot(radix * size), caller.address(place)
    caller.call(copy, [powers, caller.address(source.value)], "the first powers of x")
    caller.repeat(
        radix - 1,
        multiply,
        [moved(powers, size), powers, powers],
        [size, size, 0],
        "the first powers of x",
    )
    caller.call(copy, [result, moved(powers, size * digits.pop())], "the exponent's top digit")
    table, label = table_of("digits", bytes(reversed(digits)), caller.target), "each further digit"
    with caller.loop(len(digits), [table], [1], label) as (entry,):
        caller.repeat(_DIGIT_BITS, multiply, [result] * 3, [0] * 3, label)
        factor = flow.Address(powers.base, index=caller.scaled_byte(entry, size, label))
        caller.call(multiply, [result, result, factor], label)
