"""Which expressions are work for the formula compilers, and their form as a step of a formula."""

from typing import Protocol

from codegen.front import layout, nodes, types
from codegen.front.schedule import Schedule
from codegen.front.types import Type, Word
from codegen.target import Target

from .builder import Builder
from .bulk import Action, Bulk
from .formula import Node, Operation, Place
from .ir import Address, Effect, Operand

FIELDS = (types.PrimeField, types.ExtensionField, types.BinaryField)
WIDEST_WORD = 64
"""Wider integers live in memory, and are multiplied by the layer that multiplies field elements."""
LONGEST_WORD_CODE = 576
"""Arithmetic on more bits than this is a formula even with no product, so that it can be a loop."""

_LINEAR = {"add": Operation.ADD, "sub": Operation.SUB, "neg": Operation.NEG}


class Lowering(Protocol):
    """The part of `expressions.Expressions` that a step needs."""

    b: Builder
    schedule: Schedule
    target: Target

    def in_memory(self, expr: nodes.Expr) -> bool: ...
    def address(self, place: nodes.Expr) -> Address: ...
    def word(self, expr: nodes.Expr) -> Operand: ...
    def spilled(self, word: Operand) -> Address: ...
    def is_dense(self, array: Type) -> bool: ...


def is_formula(expr: nodes.Expr) -> bool:
    if isinstance(expr, nodes.Place) or _is_op(expr, "select", "lookup"):
        return False
    if isinstance(expr.type, FIELDS) or _is_op(expr, "clmul", "is_zero", "to_bytes"):
        return True
    return any(map(_deserves_formula, _arithmetic(_as_one_word(expr))))


def add_step(lowering: Lowering, target: Address, expr: nodes.Expr, name: str = "") -> None:
    """target = expr, as a piece of a formula."""
    expr = _as_one_word(expr)
    step = _Step(lowering, target, expr.type)
    if _is_arithmetic(expr):
        step.integer(expr, is_root=True)
    else:
        step.element(expr, name)
    lowering.b.add(
        Bulk(
            Action.STEP,
            tuple(step.addresses),
            effects=tuple(step.effects),
            type=expr.type,
            nodes=tuple(step.nodes),
            schedule=lowering.schedule,
        )
    )


def _is_op(expr: nodes.Expr, *names: str) -> bool:
    return isinstance(expr, nodes.Op) and expr.op in names


def _as_one_word(expr: nodes.Expr) -> nodes.Expr:
    """The word that is being cut into an array, if that lies in memory as it does, on any core."""
    element = expr.type.element if isinstance(expr.type, types.Array) else None
    is_dense = isinstance(element, Word) and element.bits % 32 == 0
    return nodes.operands(expr)[0] if is_dense and _is_op(expr, "unpack") else expr


def _bits(expr: nodes.Expr) -> int:
    assert isinstance(expr.type, Word)
    return expr.type.bits


def _number(expr: nodes.Expr) -> int | None:
    return expr.value if isinstance(expr, nodes.Const) and isinstance(expr.value, int) else None


def _is_arithmetic(expr: nodes.Expr) -> bool:
    """Whether it is an operation on a wide integer that a formula can hold."""
    if not (isinstance(expr, nodes.Op) and isinstance(expr.type, Word)):
        return False
    if _bits(expr) <= WIDEST_WORD:
        return False
    if expr.op in ("shl", "shr"):
        return _number(expr.args[1]) is not None
    if expr.op == "and":
        return bool(mask := _number(expr.args[1])) and mask is not None and mask & (mask + 1) == 0
    return expr.op in (*_LINEAR, "mul", "cast", "sext")


def _arithmetic(expr: nodes.Expr) -> list[nodes.Op]:
    """The operations of the largest such tree that has this root."""
    found, pending = [], [expr]
    while pending:
        if _is_arithmetic(part := pending.pop()):
            assert isinstance(part, nodes.Op)
            found.append(part)
            pending += part.args
    return found


def _deserves_formula(operation: nodes.Op) -> bool:
    if operation.op != "mul":
        cuts = operation.op == "cast" and _bits(operation.args[0]) > _bits(operation)
        return (cuts or operation.op in _LINEAR) and _bits(operation) > LONGEST_WORD_CODE
    factors = [_narrowed(arg) for arg in operation.args]
    widths = [_bits(factor) for factor in factors]
    is_shift = any(
        (number := _number(factor)) is not None and number.bit_count() <= 1 for factor in factors
    )
    is_broad = min(widths) > 16 or max(widths) >= 2 * WIDEST_WORD
    return sum(widths) > WIDEST_WORD and is_broad and not is_shift


def _narrowed(expr: nodes.Expr) -> nodes.Expr:
    """An operand without the zeros that only extend it."""
    while isinstance(expr, nodes.Op) and expr.op == "cast" and _bits(expr.args[0]) <= _bits(expr):
        expr = expr.args[0]
    if (number := _number(expr)) is not None:
        bits = max(number.bit_length(), 1)
        return nodes.Const(Word(min(bits + -bits % 8, _bits(expr))), False, expr.location, number)
    return expr


class _Step:
    """Each method adds the nodes of an expression, and returns the index of the last."""

    def __init__(self, lowering: Lowering, target: Address, type_: Type) -> None:
        self.lowering = lowering
        self.nodes: list[Node] = []
        self.addresses, self.effects = [target], [Effect(self._size(type_), False, True)]
        self._spills: dict[Operand, Address] = {}

    def _size(self, type_: Type) -> int:
        return layout.size_of(type_, self.lowering.target)

    def _add(self, node: Node) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1

    def _input(self, operand: nodes.Expr) -> int:
        lowering, packed = self.lowering, _is_op(operand, "pack")
        source = nodes.operands(operand)[0] if packed else operand
        address = lowering.address(source) if lowering.in_memory(source) else None
        if isinstance(operand.type, Word) and not (
            address
            and address.align >= layout.align_of(operand.type, lowering.target)
            and self._size(source.type) == self._size(operand.type)
            and (not packed or lowering.is_dense(source.type))
        ):
            if (word := lowering.word(operand)) not in self._spills:
                self._spills[word] = lowering.spilled(word)
            address = self._spills[word]
        assert address
        self.addresses.append(address)
        self.effects.append(Effect(self._size(operand.type), True, False))
        name = source.variable.name if isinstance(source, nodes.Var) else ""
        place = Place(len(self.addresses) - 1)
        return self._add(
            Node(Operation.INPUT, operand.type, (), place, "" if name.startswith("%") else name)
        )

    def element(self, expr: nodes.Expr, name: str = "") -> int:
        if isinstance(expr, nodes.Place):
            return self._input(expr)
        if isinstance(expr, nodes.Const):
            value = expr.value
            if not isinstance(value, int):
                value = tuple(part for part in value if isinstance(part, int))
            return self._add(Node(Operation.CONSTANT, expr.type, (), value, name))
        if isinstance(expr, nodes.Aggregate):
            items = tuple(map(self.element, expr.items))
            return self._add(Node(Operation.CONSTRUCT, expr.type, items, None, name))
        assert isinstance(expr, nodes.Op)
        if expr.op == "pow":
            base, exponent = self.element(expr.args[0]), _number(expr.args[1])
            return self._add(Node(Operation.POWER, expr.type, (base,), exponent, name))
        if expr.op == "from_bytes" and isinstance(expr.args[0].type, Word):
            number = self._reduced(expr.args[0], expr.type)
            return self._add(Node(Operation.FROM_BYTES, expr.type, (number,), None, name))
        visit = self._input if expr.op in ("from_bytes", "clmul") else self.element
        operands = tuple(map(visit, expr.args))
        return self._add(Node(Operation(expr.op), expr.type, operands, None, name))

    def _reduced(self, word: nodes.Expr, field: Type) -> int:
        """A word on its way into a field. What is cheap to read where it lies is not copied."""
        assert isinstance(field, types.PrimeField)
        word, lowering = _narrowed(word), self.lowering
        if _is_op(word, "pack") and types.is_byte_string((data := nodes.operands(word)[0]).type):
            return self._input(data)
        is_plain = not layout.representation(field, lowering.target).montgomery
        if is_plain and not any(part.op == "mul" for part in _arithmetic(word)):
            return self.integer(word)
        return self._input(word)

    def integer(self, expr: nodes.Expr, is_root: bool = False) -> int:
        expr = expr if is_root else _narrowed(expr)
        if (number := _number(expr)) is not None:
            return self._add(Node(Operation.CONSTANT, expr.type, (), number))
        if not _is_arithmetic(expr):
            return self._input(expr)
        assert isinstance(expr, nodes.Op)
        if expr.op == "mul":
            factors = [_narrowed(arg) for arg in expr.args]
            # A lone product reads a constant from a table, so that all of its size share a kernel.
            is_lone = is_root and not any(map(_is_arithmetic, factors))
            operands = tuple(map(self._input if is_lone else self.integer, factors))
            return self._add(Node(Operation.WIDE_MUL, expr.type, operands))
        if expr.op in _LINEAR:
            return self._add(Node(_LINEAR[expr.op], expr.type, tuple(map(self.integer, expr.args))))
        if expr.op == "sext":
            return self._add(Node(Operation.SIGN_EXTEND, expr.type, (self._input(expr.args[0]),)))
        source, amount = self.integer(expr.args[0]), _number(expr.args[-1]) or 0
        if expr.op == "and":
            source = self._add(Node(Operation.SHIFT, Word(amount.bit_length()), (source,), 0))
        down = {"shr": amount, "shl": -amount}.get(expr.op, 0)
        return self._add(Node(Operation.SHIFT, expr.type, (source,), down))
