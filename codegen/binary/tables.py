"""Products by a fixed operand, from tables of its multiples: Horner's rule over bytes."""

from collections.abc import Sequence
from dataclasses import replace

from codegen.bounded.formula import Aliasing, Formula, Operation, Place
from codegen.bounded.graph import Graph
from codegen.prepared import digits_of, factors_of
from codegen.typed.types import BinaryField

from .limbs import Cell, Emitter, Limb, Pointer, Polynomial, of_cells, of_values


def table_product(emitter: Emitter, limbs: Sequence[Limb], tables: Cell) -> Polynomial:
    """Unreduced, and in stored order like its factors: a shift by a byte is the same in any.

    The sum stays in registers. The byte that it shifts out replaces the byte of the factor that has
    just been used, so the copy of the factor becomes the high half of the product.
    """
    tiles, count = emitter.tiles, len(limbs)
    size = count * emitter.bytes
    factor, digits = emitter.copied(limbs), digits_of(size)
    starts = [emitter.address(tables.at(digit.first * size)) for digit in digits]
    last = replace(factor[0].at(size - 1), size=1)
    emitter.builder.note("for each byte, from the top: shift the sum, and add the entries it picks")
    with emitter.walk(size, [last], [-1], tiles.zeros(count)) as walk:
        byte = emitter.load(walk.cells[0])
        shifted, leaving = tiles.shift_in_byte(walk.carried)
        emitter.store(walk.cells[0], leaving)
        for digit, start in zip(digits, starts, strict=True):
            entry = emitter.cells(Pointer(tiles.indexed(start, byte, digit.shift, digit.width, size)),
                                  0, size)
            for k in reversed(range(count)):
                walk.carried[k] = (tiles.xor(walk.carried[k], emitter.load(entry[k], True))
                                   if digit.first else emitter.value((entry[k], *shifted[k])))
    return [*of_values(walk.carried), *of_cells(factor)]


def table_formula(field: BinaryField, size: int) -> Formula:
    """Makes the tables from an element: seven products by x, and a sum for each other entry."""
    graph = Graph()
    element = graph.apply(Operation.INPUT, field, value=Place(1))
    made = {1: graph.name(graph.apply(Operation.CANONICAL, field, element), "h")}
    x = graph.apply(Operation.CONSTANT, field, value=2)
    for power in range(1, 8):
        made[1 << power] = graph.name(graph.apply(Operation.MUL, field, made[1 << power - 1], x),
                                      f"h x^{power}")
    made[0] = graph.apply(Operation.CONSTANT, field, value=0)
    factors = factors_of(field, size)
    for factor in sorted(set(factors) - set(made)):
        lowest = factor & -factor
        made[factor] = graph.apply(Operation.ADD, field, made[factor ^ lowest], made[lowest])
    outputs = [(Place(0, size * k), made[factor]) for k, factor in enumerate(factors)]
    return graph.finish(2, outputs, Aliasing(anywhere=frozenset({(0, 1)})), ("tables", "h"))
