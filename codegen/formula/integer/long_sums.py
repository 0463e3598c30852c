"""A sum, a difference or a shift of long integers, as loops over blocks of a few words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

from codegen.flow import ir as flow
from codegen.flow.formula import Aliasing, Formula, Operation, Place
from codegen.front.layout import size_of
from codegen.front.types import Word
from codegen.target import Target

from ..calls import Caller, moved
from .builder import Builder, term
from .ir import Program

Define = Callable[[str, tuple[str, ...], Program], str]
"""Names a kernel, given a word for what it does, its parameters and its program."""

_SIGNS = {
    Operation.ADD: (1, 1),
    Operation.SUB: (1, -1),
    Operation.NEG: (-1,),
    Operation.SHIFT: (1,),
}
_BLOCK_WORDS, _LEAST_BLOCK_BYTES = 8, 16


@dataclass(frozen=True)
class Addend:
    """The `size` bytes at an address, shifted right by `down` bits, times a sign."""

    address: flow.Address
    size: int
    sign: int = 1
    down: int = 0


@dataclass(frozen=True)
class _Block:
    """All that a block's kernel depends on. A part is an addend's (size, sign, down) here."""

    size: int
    bits: int
    parts: tuple[tuple[int, int, int], ...]
    takes_carry: bool
    gives_carry: bool
    borrows: bool


def is_one_sum(formula: Formula) -> bool:
    *inputs, last = formula.nodes
    return (
        len(formula.outputs) == 1
        and last.operation in _SIGNS
        and all(node.operation is Operation.INPUT for node in inputs)
        and all(isinstance(node.type, Word) for node in formula.nodes)
    )


def looped_sum(caller: Caller, formula: Formula, define: Define) -> None:
    """For a formula that `is_one_sum`."""
    last, target = formula.nodes[-1], caller.target
    assert isinstance(last.type, Word)
    down = last.value if isinstance(last.value, int) else 0
    addends = []
    for operand, sign in zip(last.operands, _SIGNS[last.operation], strict=True):
        node = formula.nodes[operand]
        assert isinstance(node.value, Place)
        addends.append(Addend(caller.address(node.value), size_of(node.type, target), sign, down))
    result, size = caller.address(formula.outputs[0][0]), size_of(last.type, target)
    # Blocks go upwards, so a result may lie on an operand that it does not move up.
    if formula.aliasing.anywhere or (formula.aliasing.same and down < 0):
        add_up(caller, apart := caller.slot(size), last.type.bits, addends, define)
        addends = [Addend(apart, size)]
    add_up(caller, result, last.type.bits, addends, define)


def add_up(
    caller: Caller, result: flow.Address, bits: int, addends: Sequence[Addend], define: Define
) -> None:
    """Stores the sum, modulo 2^bits, in whole words. There are at most two addends."""
    target = caller.target
    size, step = size_of(Word(bits), target), _block_bytes(target)
    borrows = any(addend.sign < 0 for addend in addends)
    carry = caller.slot(target.word_bytes) if borrows or len(addends) > 1 else None

    def block_at(start: int) -> tuple[_Block, list[flow.Address]]:
        length = min(step, size - start)
        found = [part for addend in addends if (part := _part(addend, start, length, target))]
        takes, gives = (bool(carry and needed) for needed in (start, start + length < size))
        shapes = tuple((part.size, part.sign, part.down) for part in found)
        block = _Block(length, min(8 * length, bits - 8 * start), shapes, takes, gives, borrows)
        return block, [moved(result, start), *(part.address for part in found)]

    for block, run in groupby(map(block_at, range(0, size, step)), key=lambda pair: pair[0]):
        (_, addresses), *others = run
        steps = [step] * len(addresses)
        names = ("r", "a", "b")[: len(addresses)]
        if carry and (block.takes_carry or block.gives_carry):
            addresses, steps, names = [*addresses, carry], [*steps, 0], (*names, "carry")
        verb = ("clear", "copy", "add")[len(block.parts) if not carry else 2]
        kernel = define(verb, names, _program(block, target))
        caller.repeat(1 + len(others), kernel, addresses, steps, f"{verb} {block.size} bytes")


def _block_bytes(target: Target) -> int:
    return max(_BLOCK_WORDS * target.word_bytes, _LEAST_BLOCK_BYTES)


def _part(addend: Addend, start: int, length: int, target: Target) -> Addend | None:
    """The words of an addend that reach the `length` bytes of the result from `start`."""
    lowest = 8 * start + addend.down
    first = max(lowest, 0) // target.word_bits * target.word_bytes
    end = min(-(-(lowest + 8 * length) // target.word_bits) * target.word_bytes, addend.size)
    if end <= first:
        return None
    return Addend(moved(addend.address, first), end - first, addend.sign, lowest - 8 * first)


def _program(block: _Block, target: Target) -> Program:
    overlaps = frozenset((0, index + 1) for index in range(len(block.parts)))
    builder, width = Builder(target.word_bits, Aliasing(anywhere=overlaps)), 8 * block.size
    builder.note, carry = "one block", Place(1 + len(block.parts))
    terms = []
    for parameter, (size, sign, down) in enumerate(block.parts, 1):
        value = builder.input(
            Place(parameter), size, (1 << 8 * size) - 1, size % target.word_bytes == 0
        )
        terms.append(term(builder.bits(value, down, width), times=sign))
    if block.takes_carry:
        carried = builder.input(carry, target.word_bytes, 1)
        terms.append(term(carried, times=-1 if block.borrows else 1))
    total = builder.sum(terms, None if block.gives_carry else block.bits)
    builder.output(builder.bits(total, 0, block.bits), Place(0), block.size)
    if block.gives_carry:
        builder.output(builder.bits(total, width, 1), carry, target.word_bytes)
    return builder.finish()
