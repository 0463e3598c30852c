"""Operations on whole objects, and the word code that carries them out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeGuard

from codegen.front.schedule import Schedule
from codegen.front.types import Type

from . import ir
from .builder import Builder
from .formula import Node
from .ir import Address, Const, Effect, Kind, Operand


class Action(StrEnum):
    """With the arguments of each. Objects that are written may be equal to the others."""

    COPY = "copy"  # target, source
    ZERO = "zero"  # target
    SELECT = "select"  # target, if true, if false, condition
    SWAP = "swap"  # left, right, condition
    SCAN = "scan"  # target, array, index
    STEP = "step"  # target, inputs: the last of `nodes`, whose places count the arguments


@dataclass(eq=False)
class Bulk(ir.Call):
    """Stays whole while formulas are found and frames shrunk, and then becomes a real call."""

    type: Type | None = None
    nodes: tuple[Node, ...] = ()
    schedule: Schedule = Schedule()

    @property
    def action(self) -> Action:
        return Action(self.callee)

    @property
    def size(self) -> int:
        return self.effects[0].size or 0


def is_step(statement: ir.Statement) -> TypeGuard[Bulk]:
    return isinstance(statement, Bulk) and statement.action is Action.STEP


def bulk(
    action: Action,
    type_: Type | None,
    size: int,
    args: Sequence[Operand | Address],
    entries: int = 1,
) -> Bulk:
    target = Effect(size, action is Action.SWAP, True)
    other = target if action is Action.SWAP else Effect(size * entries, True, False)
    others = sum(isinstance(arg, Address) for arg in args) - 1
    return Bulk(action, tuple(args), effects=(target, *[other] * others), type=type_)


def expand(b: Builder, operation: Bulk) -> None:
    """Build the word code of anything but a step."""
    places = ir.addresses(operation)
    last, size = operation.args[-1], operation.size
    unit = _unit(b, places)
    mask: Operand = Const(8 * unit, 0)
    if operation.action is Action.SCAN:
        assert not isinstance(last, Address)
        _scan(b, places[0], places[1], last, size, (operation.effects[1].size or 0) // size)
        return
    if not isinstance(last, Address):
        mask = b.op(Kind.MASK, 8 * unit, b.resize(last, 1))

    def piece(at: list[Address], width: int) -> None:
        if operation.action is Action.ZERO:
            b.store(at[0], Const(width, 0))
        elif operation.action is Action.COPY:
            b.store(at[0], b.load(at[1], width, True))
        elif operation.action is Action.SELECT:
            words = [b.load(place, width, True) for place in at[1:]]
            b.store(at[0], b.select(b.resize(mask, width), *words))
        else:
            words = [b.load(place, width, True) for place in at]
            change = b.op(Kind.AND, width, b.op(Kind.XOR, width, *words), b.resize(mask, width))
            for address, word in zip(at, words, strict=True):
                b.store(address, b.op(Kind.XOR, width, word, change))

    _each_piece(b, places, size, unit, lambda at, count: piece(at, 8 * count))


def _unit(b: Builder, places: Sequence[Address]) -> int:
    """The bytes to move at a time."""
    if b.traits.unaligned_words:
        return b.traits.word_bytes
    return min(b.traits.word_bytes, *(place.align for place in places))


def _each_piece(
    b: Builder,
    places: Sequence[Address],
    size: int,
    unit: int,
    work: Callable[[list[Address], int], None],
) -> None:
    whole, rest = divmod(size, unit)
    if whole > 1:
        with b.repeat(whole) as counter:
            index = b.op(Kind.MUL, counter.width, counter, Const(counter.width, unit))
            work([b.moved(place, 0, index) for place in places], unit)
    elif whole:
        work(list(places), unit)
    if rest:
        work([b.moved(place, size - rest) for place in places], rest)


def _scan(
    b: Builder, target: Address, array: Address, index: Operand, size: int, entries: int
) -> None:
    """Reads every entry. A stripe of the result stays in registers while the entries go by."""
    unit = _unit(b, [target, array, b.moved(array, size)])
    index = b.resize(index, 8 if entries <= 256 else b.traits.pointer_bits)
    index = b.resize(index, max(index.width, b.traits.word_bits))
    multiplies = b.traits.target.has("umaal")  # a product and a sum then take one cycle
    # The wanted entry is the one at which a bit reaches an end, or else a distance reaches 0.
    watched, away, back = (
        (0, Kind.SHL, Kind.SHR) if multiplies else (index.width - 1, Kind.SHR, Kind.SHL)
    )
    one_hot = entries <= b.traits.word_bits != 16 and size > unit and not b.traits.for_size
    if one_hot:
        amount = b.op(Kind.AND, index.width, index, Const(index.width, index.width - 1))
        index = b.op(away, index.width, Const(index.width, 1 << watched), amount)
    most = 4 if b.traits.for_size else b.traits.prices.stripe
    stripe = next((each for each in range(most, most // 2, -unit) if size % each == 0), most)

    def gather(at: list[Address], count: int) -> None:
        widths = [8 * min(unit, count - offset) for offset in range(0, count, unit)]
        state: list[Operand] = [index, *(Const(width, 0) for width in widths)]
        with b.repeat(entries, state) as counter:
            if one_hot:
                wanted = b.extract(state[0], watched, 1)
                state[0] = b.shift(back, state[0], 1)
            else:
                wanted = b.op(Kind.EQ, 1, state[0], Const(index.width, 0))
                state[0] = b.op(Kind.SUB, index.width, state[0], Const(index.width, 1))
            mask = b.op(Kind.MASK, 8 * unit, wanted)
            entry = b.moved(
                at[1], 0, b.op(Kind.MUL, counter.width, counter, Const(counter.width, size))
            )
            words = [
                b.load(b.moved(entry, n * unit), width, True) for n, width in enumerate(widths)
            ]
            for n, word in enumerate(words, 1):
                if multiplies:
                    word = b.op(Kind.MUL, word.width, word, b.resize(wanted, word.width))
                else:
                    word = b.op(Kind.AND, word.width, word, b.resize(mask, word.width))
                state[n] = b.op(Kind.ADD if multiplies else Kind.OR, word.width, state[n], word)
        for n, word in enumerate(state[1:]):
            b.store(b.moved(at[0], n * unit), word)

    _each_piece(b, [target, array], size, stripe, gather)
