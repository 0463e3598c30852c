"""Turns a formula over prime fields and wide integers into bounded integers.

Sums stay unformed until something needs a value: a product's factor, an output, or a second use.
"""

from codegen.flow.formula import Formula, Node, Operation, Place
from codegen.front.layout import Representation, align_of, limit_of, representation, size_of
from codegen.front.types import PrimeField, Type, Word
from codegen.target import Target

from ..graph import centred, labels, readers
from .builder import Builder, term
from .extension import in_base_field
from .folding import Folder
from .ir import Input, Output, Program, Sum, Term, Value
from .karatsuba import folds
from .karatsuba_folding import HalvesFolder
from .montgomery import Montgomery
from .plan import Plan
from .reduction import Lazy, Multiplier, Reducer
from .wide import ARITHMETIC, WideIntegers

_SMALL_BITS = 32
_CORRECTABLE = 8


def small_limit(field: Representation) -> int:
    """The greatest constant by which an element is scaled, with no product in the field."""
    foldable = field.modulus // (2 * ((1 << field.bits) - field.modulus))
    return max(_CORRECTABLE, min(foldable, 1 << min(_SMALL_BITS, field.bits // 2)))


def small_factor(formula: Formula, node: Node, target: Target) -> tuple[int, int] | None:
    """For a product with a small constant of the base field: the other operand, and that."""
    if node.operation is Operation.MUL:
        for one, other in (node.operands, node.operands[::-1]):
            constant = formula.nodes[other]
            if constant.operation is Operation.CONSTANT and isinstance(constant.type, PrimeField):
                assert isinstance(constant.value, int)
                number = centred(constant.value, constant.type.modulus)
                if abs(number) <= small_limit(representation(constant.type, target)):
                    return one, number
    return None


def make_reducer(
    builder: Builder, field: Representation, plan: Plan, multiply: Multiplier
) -> Reducer:
    if field.montgomery:
        return Montgomery(builder, field, plan, multiply)
    halves = plan.halves and (plan.levels or plan.square_levels)
    folder = HalvesFolder if halves and folds(field, builder.word_bits) else Folder
    return folder(builder, field, plan, multiply)


def is_aligned(type_: Type, target: Target) -> bool:
    return align_of(type_, target) >= target.word_bytes


def expand(formula: Formula, target: Target, plan: Plan, multiply: Multiplier) -> Program:
    """The program for a formula that has no inverse and no power."""
    formula = in_base_field(formula, target, plan.extension == "karatsuba")
    return early_outputs(_Expansion(formula, target, plan, multiply).run())


class _Expansion:
    def __init__(self, formula: Formula, target: Target, plan: Plan, multiply: Multiplier) -> None:
        self.formula, self.target, self.plan, self.multiply = formula, target, plan, multiply
        self.builder = Builder(target.word_bits, formula.aliasing)
        self.readers = readers(formula.nodes)
        self.elements: dict[int, Lazy] = {}
        self.values: dict[int, Value] = {}
        self.integers = WideIntegers(formula, self.builder, plan, multiply, self.values)

    def run(self) -> Program:
        builder, nodes = self.builder, self.formula.nodes
        for index, label in enumerate(labels(self.formula)):
            builder.note = label
            if isinstance(field := nodes[index].type, PrimeField):
                reducer = self._reducer(field)
                self.elements[index] = self._element(nodes[index], reducer)
                self._form(index, reducer)
            elif nodes[index].operation in ARITHMETIC:
                self.integers.add(index)
            else:
                self.values[index] = self._integer(nodes[index])
        for place, index in self.formula.outputs:
            type_, builder.note = nodes[index].type, self.values[index].note
            builder.output(
                self.values[index],
                place,
                size_of(type_, self.target),
                is_aligned(type_, self.target),
            )
        return builder.finish()

    def _reducer(self, field: Type) -> Reducer:
        assert isinstance(field, PrimeField)
        return make_reducer(
            self.builder, representation(field, self.target), self.plan, self.multiply
        )

    def _input(self, node: Node) -> Value:
        assert isinstance(node.value, Place)
        size = size_of(node.type, self.target)
        if isinstance(node.type, Word | PrimeField):
            high = limit_of(node.type, self.target)
        else:
            high = (1 << 8 * size) - 1
        return self.builder.input(node.value, size, high, is_aligned(node.type, self.target))

    def _form(self, index: int, reducer: Reducer) -> None:
        """Reduces an element as far as its readers need."""
        nodes, element, field = self.formula.nodes, self.elements[index], reducer.field
        users = [nodes[user] for user in self.readers[index]]
        factor = [
            user.operation is Operation.MUL and not small_factor(self.formula, user, self.target)
            for user in users
        ]
        stored = any(index == output for _, output in self.formula.outputs)
        if stored or not self.plan.lazy or any(factor):
            # Where sums read it too, a tighter form often spares them their own reduction.
            loose = self.plan.lazy and all(factor) and not stored
            value = reducer.reduce(element, reducer.operand_limit if loose else field.limit)
            self.values[index], self.elements[index] = value, Lazy.of(value)
        elif (
            len(users) > 1
            and (element.wide or len(element.narrow) > 1)
            or element.wide
            and isinstance(reducer, HalvesFolder)
            and not all(small_factor(self.formula, user, self.target) for user in users)
        ):
            self.elements[index] = reducer.settle(element)

    def _element(self, node: Node, reducer: Reducer) -> Lazy:
        if node.operation is Operation.INPUT:
            return Lazy.of(self._input(node))
        if node.operation is Operation.CONSTANT:
            assert isinstance(node.value, int)
            return Lazy((Term(reducer.field.store(node.value)),))
        if node.operation is Operation.FROM_STORED:
            return Lazy.of(self.values[node.operands[0]])
        if node.operation is Operation.FROM_BYTES:
            return reducer.from_integer(self.integers.value(node.operands[0]))
        operands = [self.elements[operand] for operand in node.operands]
        if small := small_factor(self.formula, node, self.target):
            element, scale = self.elements[small[0]], small[1]
            if element.weight * abs(scale) > 4 * small_limit(reducer.field):
                element = Lazy.of(reducer.reduce(element, reducer.field.limit))
            return element.times(scale)
        match node.operation:
            case Operation.ADD:
                return operands[0].plus(operands[1])
            case Operation.SUB:
                return operands[0].plus(operands[1].times(-1))
            case Operation.NEG:
                return operands[0].times(-1)
            case Operation.HALVE:
                return Lazy.of(reducer.halved(operands[0]))
            case Operation.MUL:
                return Lazy(wide=(term(*(self.values[operand] for operand in node.operands)),))
        assert node.operation is Operation.CANONICAL, node.operation
        return Lazy.of(reducer.reduce(operands[0], reducer.modulus - 1))

    def _integer(self, node: Node) -> Value:
        builder = self.builder
        if node.operation is Operation.INPUT:
            return self._input(node)
        if node.operation is Operation.CONSTANT:
            assert isinstance(node.value, int)
            return builder.const(node.value)
        reducer = self._reducer(self.formula.nodes[node.operands[0]].type)
        elements = [self.elements[operand] for operand in node.operands]
        if node.operation is Operation.TO_BYTES:
            return reducer.to_integer(elements[0])
        least = (reducer.reduce(element, reducer.modulus - 1) for element in elements)
        if node.operation is Operation.TO_STORED:
            return next(least)
        assert node.operation is Operation.IS_ZERO, node.operation
        borrow, *others = [builder.sign(builder.sum([term(part), Term(-1)])) for part in least]
        vanishes = builder.bits(borrow, 0, 1)
        return builder.mask(others[0], vanishes) if others else vanishes


def early_outputs(program: Program) -> Program:
    """Moves each output up to its value, or to the last reading of an input that it may hit."""
    values = [value for value in program.values if not isinstance(value, Output)]
    position = {value: index for index, value in enumerate(values)}
    last_read = dict(position)
    for value in reversed(values):
        for operand in value.operands:
            # All but sums may be computed as late as their last use.
            when = position[value] if isinstance(value, Sum) else last_read[value]
            last_read[operand] = max(last_read[operand], when)
    after: dict[int, list[Output]] = {}
    # An output that only copies goes first, before another can overwrite what it reads.
    for output in sorted(program.outputs, key=lambda output: isinstance(output.source, Sum)):
        hit = [
            last_read[value]
            for value in values
            if isinstance(value, Input)
            and program.aliasing.overlap(output.place, output.size, value.place, value.size)
        ]
        after.setdefault(max([position[output.source], *hit]), []).append(output)
    ordered = [
        placed for index, value in enumerate(values) for placed in (value, *after.get(index, ()))
    ]
    return Program(ordered, program.aliasing)
