"""A product as a loop of rows, for little flash. Each row and each reduction step is a kernel."""

from collections.abc import Callable

from codegen.flow.formula import Formula, Operation, Place
from codegen.front.layout import Representation, limit_of, representation, size_of
from codegen.front.types import PrimeField, Word
from codegen.target import Target

from ..calls import Caller, moved
from .builder import Builder, term
from .expand import is_aligned, make_reducer
from .ir import Program, Value
from .montgomery import Montgomery
from .multiply import multiply
from .plan import Plan
from .reduction import Lazy

_MOST_DIGIT_BYTES = 4

Define = Callable[[str, tuple[str, ...], Program], str]
"""Names a kernel, given a word for what it does, its parameters and its program."""


def can_loop(formula: Formula, target: Target) -> bool:
    """Whether this is one whole product of inputs, in a prime field or the integers."""
    *inputs, product = formula.nodes
    if len(formula.outputs) != 1 or any(node.operation is not Operation.INPUT for node in inputs):
        return False
    if product.operation is Operation.MUL:
        return isinstance(product.type, PrimeField)
    return product.operation is Operation.WIDE_MUL and all(
        is_aligned(node.type, target) for node in formula.nodes
    )


def looped_product(
    caller: Caller, formula: Formula, plan: Plan, compact: bool, define: Define
) -> None:
    target, product = caller.target, formula.nodes[-1]
    factors = [formula.nodes[operand] for operand in product.operands]
    x, y = (caller.address(node.value) for node in factors if isinstance(node.value, Place))
    x_size, y_size = (size_of(node.type, target) for node in factors)
    high = 1
    for node in factors:
        assert isinstance(node.type, Word | PrimeField)
        high *= limit_of(node.type, target)
    step = target.word_bytes * compact
    pieces = _pieces(x_size, plan.looped * target.word_bytes, step)
    blocks = _pieces(y_size, plan.block * target.word_bytes or y_size, target.word_bytes)
    block = blocks[0][1] if len(blocks) == 1 else y_size
    wide, done, bits = caller.slot(x_size + y_size), 0, target.word_bits
    cleared = y_size if block == y_size else x_size + y_size
    caller.call(define("clear", ("t",), _clear(bits, cleared)), [wide], "t = 0")
    for count, size in pieces:
        label = f"t += {size} bytes of one factor, times the other"
        starts = [moved(wide, done), moved(x, done)]
        with caller.loop(count, starts, [size, size], label) as (t, row):
            if block == y_size:
                caller.call(
                    define("row", ("t", "x", "y"), _row(bits, size, y_size)), [t, row, y], label
                )
            else:
                kernel = define("block", ("t", "x", "y", "carry"), _block(bits, size, block))
                caller.repeat(
                    y_size // block,
                    kernel,
                    [t, row, y, moved(t, y_size)],
                    [block, 0, block, 0],
                    label,
                )
        done += count * size

    builder = Builder(target.word_bits)
    builder.note = "r = t mod p"
    if isinstance(product.type, Word):
        builder.note = "r = t"
        result = builder.bits(builder.input(Place(1), x_size + y_size, high), 0, product.type.bits)
    else:
        assert isinstance(product.type, PrimeField)
        field = representation(product.type, target)
        element = Lazy(wide=(term(builder.input(Place(1), 2 * field.size, high)),))
        if field.montgomery:
            digit = plan.digit // 8 or min(plan.looped * target.word_bytes, _MOST_DIGIT_BYTES)
            for count, size in _pieces(x_size, max(digit, target.word_bytes), step):
                kernel = define("divide", ("t",), _step(target.word_bits, field, plan, size))
                caller.repeat(count, kernel, [wide], [0], f"low half /= 2^{8 * size}, modulo p")
            element = Lazy(
                (
                    term(builder.input(Place(1), field.size, field.modulus)),
                    term(builder.input(Place(1, field.size), field.size, high >> 8 * field.size)),
                )
            )
        result = make_reducer(builder, field, plan, multiply).reduce(element, field.limit)
    builder.output(result, Place(0), size_of(product.type, target))
    finish = define("finish", ("r", "t"), builder.finish())
    caller.call(finish, [caller.address(formula.outputs[0][0]), wide], builder.note)


def _pieces(size: int, most: int, step: int) -> list[tuple[int, int]]:
    """How many pieces of each size. With a `step`, up to half less is taken if that divides."""
    most = min(most, size)
    smaller = range(most, (most - 1) // 2, -step) if step else ()
    piece = next((each for each in smaller if size % each == 0), most)
    return [(count, each) for count, each in ((size // piece, piece), (1, size % piece)) if each]


def _any(builder: Builder, parameter: int, size: int) -> Value:
    return builder.input(Place(parameter), size, (1 << 8 * size) - 1)


def _clear(word_bits: int, size: int) -> Program:
    builder = Builder(word_bits)
    builder.note = "t = 0"
    builder.output(builder.const(0), Place(0), size)
    return builder.finish()


def _row(word_bits: int, x_size: int, y_size: int) -> Program:
    builder = Builder(word_bits)
    builder.note = "t += x * y"
    total = builder.sum(
        [term(_any(builder, 0, y_size)), term(_any(builder, 1, x_size), _any(builder, 2, y_size))]
    )
    builder.output(total, Place(0), x_size + y_size)
    return builder.finish()


def _block(word_bits: int, x_size: int, y_size: int) -> Program:
    builder = Builder(word_bits)
    builder.note = "(carry, t) = t + x * y + carry"
    total = builder.sum(
        [
            term(_any(builder, 0, y_size)),
            term(_any(builder, 3, x_size)),
            term(_any(builder, 1, x_size), _any(builder, 2, y_size)),
        ]
    )
    low, carry = builder.split(total, 8 * y_size)
    builder.output(low, Place(0), y_size)
    builder.output(carry, Place(3), x_size)
    return builder.finish()


def _step(word_bits: int, field: Representation, plan: Plan, size: int) -> Program:
    builder = Builder(word_bits)
    builder.note = f"t /= 2^{8 * size}, modulo p"
    reducer = Montgomery(builder, field, plan, multiply)
    builder.output(reducer.step(_any(builder, 0, field.size), 8 * size), Place(0), field.size)
    return builder.finish()
