"""A product as a loop of rows, for little flash. Each row and each reduction step is a kernel."""

from dataclasses import dataclass

from codegen.flow import ir as flow
from codegen.flow.formula import Aliasing, Formula, Node, Operation, Place
from codegen.front.layout import Representation, representation, size_of
from codegen.front.types import PrimeField, Word
from codegen.target import Target

from ..calls import Caller, moved
from . import costs
from .builder import Builder, term
from .expand import is_aligned, make_reducer
from .ir import Program, Value
from .long_sums import Addend, Define, add_up
from .montgomery import Montgomery
from .multiply import multiply
from .plan import Plan, Traits
from .reduction import Lazy

_MOST_DIGIT_BYTES = {True: 4, False: 8}
"""By whether the code is for size."""
_SQUARE_PARTS = (4, 8, 16)
_MOST_PART_WORDS, _HELD_WORDS = 16, (8, 4, 2)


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


@dataclass
class LoopedProduct:
    caller: Caller
    plan: Plan
    traits: Traits
    compact: bool
    define: Define

    @property
    def target(self) -> Target:
        return self.caller.target

    def build(self, formula: Formula, whole: str = "") -> None:
        """For a formula that `can_loop`. In a field, `whole` may name a kernel for the product."""
        product, result = formula.nodes[-1], self.caller.address(formula.outputs[0][0])
        factors = [formula.nodes[operand] for operand in product.operands]
        x, y = (self._factor(node) for node in factors)
        if isinstance(product.type, PrimeField):
            wide = self.caller.slot(x.size + y.size)
            if whole:
                self.caller.call(whole, [wide, *dict.fromkeys((x.address, y.address))], "t = x * y")
            else:
                self._multiply(wide, x, y)
            return self._reduce(result, wide, representation(product.type, self.target))
        assert isinstance(product.type, Word)
        is_whole = product.type.bits == 8 * (x.size + y.size)
        is_direct = is_whole and formula.aliasing == Aliasing()
        wide = result if is_direct else self.caller.slot(x.size + y.size)
        if x == y and self.plan.dedicated_square and (part := self._square_part(x.size)):
            self._square(wide, x, part)
        else:
            self._multiply(wide, x, y)
        if not is_direct:
            add_up(
                self.caller, result, product.type.bits, [Addend(wide, x.size + y.size)], self.define
            )

    def _factor(self, node: Node) -> Addend:
        assert isinstance(node.value, Place)
        return Addend(self.caller.address(node.value), size_of(node.type, self.target))

    def _pieces(self, size: int, most: int) -> list[tuple[int, int]]:
        return _pieces(size, most, self.target.word_bytes * self.compact)

    def _clear(self, wide: flow.Address, size: int) -> None:
        if size > costs.LONGEST_STRAIGHT_BYTES:
            return add_up(self.caller, wide, 8 * size, [], self.define)
        kernel = self.define("clear", ("t",), _clear(self.target.word_bits, size))
        self.caller.call(kernel, [wide], "t = 0")

    def _multiply(self, wide: flow.Address, x: Addend, y: Addend) -> None:
        word = self.target.word_bytes
        blocks = _pieces(y.size, self.plan.block * word or y.size, word)
        block = blocks[0][1] if len(blocks) == 1 else y.size
        self._clear(wide, y.size if block == y.size else x.size + y.size)
        self._rows(wide, x, y, self.plan.looped * word, None if block == y.size else block)

    def _rows(self, wide: flow.Address, x: Addend, y: Addend, row: int, block: int | None) -> None:
        """Adds x * y to as many bytes as y has. With a `block`, those above them must be 0."""
        caller, bits, done = self.caller, self.target.word_bits, 0
        for count, size in self._pieces(x.size, row):
            label = f"t += {size} bytes of one factor, times the other"
            starts = [moved(wide, done), moved(x.address, done)]
            with caller.loop(count, starts, [size, size], label) as (t, held):
                if block:
                    kernel = self.define(
                        "block", ("t", "x", "y", "carry"), _block(bits, size, block)
                    )
                    arguments = [t, held, y.address, moved(t, y.size)]
                    caller.repeat(y.size // block, kernel, arguments, [block, 0, block, 0], label)
                else:
                    kernel = self.define("row", ("t", "x", "y"), _row(bits, size, y.size))
                    caller.call(kernel, [t, held, y.address], label)
            done += count * size

    def _square_part(self, size: int) -> int:
        """The bytes of the equal parts that a square is cut into, or 0 if it has none."""
        word = self.target.word_bytes
        sizes = (size // count for count in _SQUARE_PARTS if size % (count * word) == 0)
        return next((part for part in sizes if part <= _MOST_PART_WORDS * word), 0)

    def _square(self, wide: flow.Address, x: Addend, part: int) -> None:
        """Each part times all above it; then twice that, plus each part's own square."""
        caller, word = self.caller, self.target.word_bytes
        bytes_per_word = part // word * self.traits.product_bytes
        held = min(_HELD_WORDS, key=lambda words: abs(words * bytes_per_word - costs.BLOCK_BYTES))
        self._clear(wide, 2 * x.size)
        for end in range(part, x.size, part):
            self._rows(
                moved(wide, 2 * end - part),
                Addend(moved(x.address, end - part), part),
                Addend(moved(x.address, end), x.size - end),
                held * word,
                part,
            )
        self._clear(carry := caller.slot(word), word)
        kernel = self.define(
            "diagonal", ("t", "x", "carry"), _diagonal(self.target.word_bits, part)
        )
        label = "t = 2 t + the square of each part"
        caller.repeat(x.size // part, kernel, [wide, x.address, carry], [2 * part, part, 0], label)

    def _reduce(self, result: flow.Address, wide: flow.Address, field: Representation) -> None:
        word, bits, high = self.target.word_bytes, self.target.word_bits, field.limit**2
        builder = Builder(bits)
        builder.note = "r = t mod p"
        if field.montgomery:
            digit = self.plan.digit // 8 or min(
                self.plan.looped * word, _MOST_DIGIT_BYTES[self.compact]
            )
            for count, size in self._pieces(field.size, max(digit, word)):
                kernel = self.define("divide", ("t",), _step(bits, field, self.plan, size))
                self.caller.repeat(
                    count, kernel, [wide], [0], f"low half /= 2^{8 * size}, modulo p"
                )
            low = builder.input(Place(1), field.size, field.modulus)
            upper = builder.input(Place(1, field.size), field.size, high >> 8 * field.size)
            element = Lazy((term(low), term(upper)))
        else:
            element = Lazy(wide=(term(builder.input(Place(1), 2 * field.size, high)),))
        reduced = make_reducer(builder, field, self.plan, multiply).reduce(element, field.limit)
        builder.output(reduced, Place(0), field.size)
        finish = self.define("finish", ("r", "t"), builder.finish())
        self.caller.call(finish, [result, wide], builder.note)


def _pieces(size: int, most: int, step: int) -> list[tuple[int, int]]:
    """How many pieces of each size. With a `step`, up to half less is taken if that divides."""
    most = min(most, size)
    smaller = range(most, (most - 1) // 2, -step) if step else ()
    piece = next((length for length in smaller if size % length == 0), most)
    return [
        (count, length) for count, length in ((size // piece, piece), (1, size % piece)) if length
    ]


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


def _diagonal(word_bits: int, size: int) -> Program:
    builder, word = Builder(word_bits), word_bits // 8
    builder.note = "(carry, t) = 2 t + x * x + carry"
    x, carried = _any(builder, 1, size), builder.input(Place(2), word, 2)
    t = _any(builder, 0, 2 * size)
    total = builder.sum([term(builder.sum([term(x, x), term(carried)])), term(t, times=2)])
    low, carry = builder.split(total, 16 * size)
    builder.output(low, Place(0), 2 * size)
    builder.output(carry, Place(2), word)
    return builder.finish()


def _step(word_bits: int, field: Representation, plan: Plan, size: int) -> Program:
    builder = Builder(word_bits)
    builder.note = f"t /= 2^{8 * size}, modulo p"
    reducer = Montgomery(builder, field, plan, multiply)
    builder.output(reducer.step(_any(builder, 0, field.size), 8 * size), Place(0), field.size)
    return builder.finish()
