"""Products by a fixed operand, from tables of its multiples: Horner's rule over bytes."""

from collections.abc import Sequence

from codegen.flow.formula import Aliasing, Formula, Operation, Place
from codegen.formula.graph import Graph
from codegen.front.prepared import digits_of, factors_of
from codegen.front.types import BinaryField

from .limbs import Cell, Emitter, Limb, Pointer, Polynomial, of_cells, of_values


def table_product(emitter: Emitter, limbs: Sequence[Limb], tables: Cell) -> Polynomial:
    """Unreduced, and in stored order like its factors: a shift by a byte is the same in any.

    The sum stays in registers. The byte that it shifts out replaces the byte of the factor that has
    just been used, so the copy of the factor becomes the high half of the product.
    """
    tiles, count = emitter.tiles, len(limbs)
    size = count * emitter.bytes
    factor, digits = emitter.copied(limbs), digits_of(size)
    # Where an offset cannot reach from one table to the next, each gets a pointer of its own.
    near = (digits[-1].first + 1) * size <= tiles.REACH
    starts = [emitter.address(tables.at(digit.first * size)) for digit in digits if not near]
    assert isinstance(tables.base, Pointer)
    emitter.builder.note("for each byte, from the top: shift the sum, and add the entries it picks")
    carried = [*tiles.zeros(count), *emitter.address(factor[0].at(size))]
    with emitter.walk(size, [], [], carried) as walk:
        total, pointer = walk.carried[:count], tuple(walk.carried[count:])
        shifted, leaving = tiles.shift_in_byte(total)
        byte, pointer = tiles.load_below(pointer)
        emitter.store(Cell(Pointer(pointer), 0, 1), leaving)
        for index, digit in enumerate(digits):
            start, offset = (
                (tables.base.values, tables.offset + digit.first * size)
                if near
                else (starts[index], 0)
            )
            chosen = Pointer(tiles.indexed(start, byte, digit.shift, digit.width, size))
            for k, cell in reversed(list(enumerate(emitter.cells(chosen, offset, size)))):
                total[k] = (
                    tiles.xor(total[k], emitter.load(cell, True))
                    if index
                    else emitter.value((cell, *shifted[k]))
                )
        walk.carried = [*total, *pointer]
    return [*of_values(walk.carried[:count]), *of_cells(factor)]


def table_formula(field: BinaryField, size: int) -> Formula:
    """Makes the tables from an element: seven products by x, and a sum for each other entry."""
    graph = Graph()
    element = graph.apply(Operation.INPUT, field, value=Place(1))
    made = {1: graph.name(graph.apply(Operation.CANONICAL, field, element), "h")}
    x = graph.apply(Operation.CONSTANT, field, value=2)
    for power in range(1, 8):
        made[1 << power] = graph.name(
            graph.apply(Operation.MUL, field, made[1 << power - 1], x), f"h x^{power}"
        )
    made[0] = graph.apply(Operation.CONSTANT, field, value=0)
    factors = factors_of(field, size)
    for factor in sorted(set(factors) - set(made)):
        lowest = factor & -factor
        made[factor] = graph.apply(Operation.ADD, field, made[factor ^ lowest], made[lowest])
    outputs = [(Place(0, size * k), made[factor]) for k, factor in enumerate(factors)]
    return graph.finish(2, outputs, Aliasing(anywhere=frozenset({(0, 1)})), ("tables", "h"))
