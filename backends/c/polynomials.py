"""Formulas over binary fields as word code, one bit of a factor at a time."""

from codegen.flow.arithmetic import ones
from codegen.flow.builder import Builder
from codegen.flow.formula import Formula, Node, Place
from codegen.flow.ir import Address, Const, Kind, Operand
from codegen.front import layout
from codegen.front.types import BinaryField, Type, Word


def build(b: Builder, formula: Formula, starts: list[Address]) -> None:
    def size(type_: Type) -> int:
        return 8 * layout.size_of(type_, b.traits.target)

    words: list[Operand] = []
    for node in formula.nodes:
        if isinstance(node.value, Place):
            address = b.moved(starts[node.value.parameter], node.value.offset)
            word = _ordered(b, b.load(address, size(node.type), True), node.type)
            words.append(
                b.resize(word, node.type.bits)
                if isinstance(node.type, BinaryField | Word)
                else word
            )
        else:
            source = formula.nodes[node.operands[0]].type if node.operands else node.type
            words.append(_apply(b, node, source, [words[operand] for operand in node.operands]))
    for place, index in formula.outputs:
        type_ = formula.nodes[index].type
        b.store(
            b.moved(starts[place.parameter], place.offset),
            _ordered(b, b.resize(words[index], size(type_)), type_),
        )


def _ordered(b: Builder, word: Operand, type_: Type) -> Operand:
    """Reverses the bits of each byte, if the field is stored that way."""
    if isinstance(type_, BinaryField) and type_.reflected:
        width = word.width
        for distance, pattern in ((4, 0x0F), (2, 0x33), (1, 0x55)):
            mask = Const(width, ones(width) // 0xFF * pattern)
            word = b.op(
                Kind.OR,
                width,
                b.shift(Kind.SHL, b.op(Kind.AND, width, word, mask), distance),
                b.op(Kind.AND, width, b.shift(Kind.SHR, word, distance), mask),
            )
    return word


def _apply(b: Builder, node: Node, source: Type, args: list[Operand]) -> Operand:
    field = node.type
    match str(node.operation):
        case "is_zero":
            return b.op(Kind.EQ, 1, args[0], Const(args[0].width, 0))
        case "to_bytes":
            return _ordered(b, b.resize(args[0], args[0].width + -args[0].width % 8), source)
        case "clmul":
            return _multiply(b, b.resize(args[0], 2 * args[0].width), args[1], 0)
    assert isinstance(field, BinaryField)
    modulus = field.polynomial & ones(field.bits)
    match str(node.operation):
        case "constant":
            assert isinstance(node.value, int)
            return Const(field.bits, node.value)
        case "add" | "sub":
            return b.op(Kind.XOR, field.bits, *args)
        case "mul":
            return _multiply(b, args[0], args[1], modulus)
        case "from_bytes":
            return _multiply(b, Const(field.bits, 1), _ordered(b, args[0], field), modulus)
        case "inverse":
            return _power(b, args[0], (1 << field.bits) - 2, modulus)
        case "power":
            assert isinstance(node.value, int)
            return _power(b, args[0], node.value, modulus)
    return args[0]


def _top_mask(b: Builder, word: Operand, width: int) -> Operand:
    return b.op(Kind.MASK, width, b.extract(word, word.width - 1, 1))


def _multiply(b: Builder, x: Operand, y: Operand, modulus: int) -> Operand:
    """Horner's rule on the bits of y. `modulus` lacks its top term."""
    width = x.width
    state: list[Operand] = [Const(width, 0), y]
    with b.repeat(y.width, state):
        total, rest = state
        overflow = b.op(Kind.AND, width, _top_mask(b, total, width), Const(width, modulus))
        total = b.op(Kind.XOR, width, b.shift(Kind.SHL, total, 1), overflow)
        term = b.op(Kind.AND, width, x, _top_mask(b, rest, width))
        state[:] = [b.op(Kind.XOR, width, total, term), b.shift(Kind.SHL, rest, 1)]
    return state[0]


def _power(b: Builder, x: Operand, exponent: int, modulus: int) -> Operand:
    one = Const(x.width, 1)
    bits = max(exponent.bit_length(), 1)
    state: list[Operand] = [one, Const(bits, exponent)]
    with b.repeat(bits, state):
        factor = b.select(_top_mask(b, state[1], x.width), x, one)
        state[:] = [
            _multiply(b, _multiply(b, state[0], state[0], modulus), factor, modulus),
            b.shift(Kind.SHL, state[1], 1),
        ]
    return state[0]
