"""Rewrites flow code on plain secrets into code on two XOR shares of each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from codegen.errors import InputError
from codegen.flow import ir
from codegen.flow.builder import Builder, like
from codegen.flow.ir import Address, Const, Kind, Operand, Value

from . import adders
from .arguments import Argument
from .gadgets import REFRESH, Gadget, Shares, draw
from .grouping import group_by_share
from .lanes import WIDEST

_Made = TypeVar("_Made")
_MOVES = (Kind.SHL, Kind.SHR, Kind.ROTL, Kind.ROTR, Kind.EXTRACT, Kind.MASK)
_WORDS = {
    Kind.MUL: "a product",
    Kind.EQ: "a comparison",
    Kind.NE: "a comparison",
    Kind.LT: "a comparison",
}


@dataclass(frozen=True)
class Choice:
    """How one operation on two secrets is done."""

    swapped: bool = False
    refreshed: frozenset[int] = frozenset()
    """The positions of the operands that get fresh masks first."""


@dataclass(frozen=True)
class Kit:
    """The gadgets to use; the first that fits an operator and a width wins."""

    gadgets: Sequence[Gadget]
    carry_save: bool

    def find(self, operator: str, width: int) -> Gadget | None:
        return next(
            (
                each
                for each in self.gadgets
                if each.operator == operator and (each.bitwise or each.width == width)
            ),
            None,
        )


class Sharer:
    def __init__(
        self,
        plain: ir.Function,
        arguments: Sequence[Argument],
        builder: Builder,
        kit: Kit,
        choices: Mapping[ir.Op, Choice],
        renews: bool,
    ) -> None:
        """With `renews`, each result gets a fresh mask as it is stored."""
        self._b, self._kit, self._choices = builder, kit, choices
        self._words: dict[Value, Operand | Shares] = {}
        self._roots: dict[object, tuple[Address, int]] = {}
        """For memory that is shared: where it is now, and how far on its second share lies."""
        self.origins: dict[ir.Statement, ir.Op] = {}
        """The plain operation that each new one is part of."""
        self._sides: dict[ir.Statement, int] = {}
        self.swappable: set[ir.Op] = set()
        self._renews = renews
        old = list(plain.params)
        returned = plain.result is not None and bool(arguments) and len(old) < len(arguments)
        params = [
            self._parameter(None if returned and not position else old.pop(0), argument)
            for position, argument in enumerate(arguments)
        ]
        self._block(plain.body)
        result = None
        if plain.result is not None and returned:
            shares = self._shares(plain.result)
            shares = self._refreshed(shares) if renews else shares
            self._put(builder.start(params[0]), arguments[0].size, shares)
        elif plain.result is not None:
            result = self._public(plain.result)
        group_by_share(builder.body, self._sides)
        self.function = replace(plain, params=params, body=builder.body, result=result)

    def _parameter(self, old: Value | None, argument: Argument) -> Value:
        b = self._b
        if not argument.shared:
            assert old is not None
            return old
        referent = (
            old.referent
            if old and old.referent
            else ir.Referent(argument.size, b.traits.word_bytes, family=argument.size)
        )
        new = Value(
            b.traits.pointer_bits,
            name=argument.name,
            pointer=True,
            referent=replace(referent, size=2 * argument.size),
        )
        if old is not None and old.pointer:
            self._roots[old] = b.start(new), argument.size
        elif old is not None:
            self._words[old] = self._get(b.start(new), argument.size, old)
        return new

    def _each(self, make: Callable[[int], _Made]) -> tuple[_Made, _Made]:
        """Does something to each share on its own."""
        made = []
        for side in (0, 1):
            before = len(self._b.body)
            made.append(make(side))
            self._sides.update(dict.fromkeys(self._b.body[before:], side))
        return made[0], made[1]

    def _get(self, address: Address, distance: int, old: Value) -> Shares:
        b = self._b
        return self._each(
            lambda k: b.load(b.moved(address, k * distance), old.width, True, old.name)
        )

    def _put(self, address: Address, distance: int, shares: Shares) -> None:
        self._each(lambda k: self._b.store(self._b.moved(address, k * distance), shares[k]))

    def _word(self, old: Operand) -> Operand | Shares:
        return self._words.get(old, old) if isinstance(old, Value) else old

    def _shares(self, old: Operand) -> Shares:
        word = self._word(old)
        return word if isinstance(word, tuple) else (word, Const(word.width, 0))

    def _public(self, old: Operand) -> Operand:
        word = self._word(old)
        if isinstance(word, tuple):
            raise self._refusal("a secret index, amount or condition")
        return word

    def _refusal(self, what: str) -> InputError:
        return InputError(
            f"{what} cannot be masked",
            self._b.note.location if self._b.note else None,
            "on secrets a masked fn has & | ^ ~ + -, select, casts, sliced(), and "
            f"shifts and rotations by public amounts, on up to {WIDEST} bits",
        )

    def _refreshed(self, shares: Shares) -> Shares:
        gadget = self._kit.find(REFRESH, shares[0].width)
        assert gadget is not None
        return gadget.apply(self._b, [shares])

    def _block(self, body: list[ir.Statement]) -> None:
        b = self._b
        for statement in body:
            b.note = statement.note or b.note
            if any(each.secret and each.width > WIDEST for each in ir.results(statement)):
                raise self._refusal("so wide a word")
            match statement:
                case ir.Op():
                    before = len(b.body)
                    self._words[statement.result] = self._operation(statement)
                    self.origins.update(dict.fromkeys(ir.walk(b.body[before:]), statement))
                case ir.Declare(slot):
                    size = slot.size + -slot.size % b.traits.word_bytes
                    self._roots[slot] = b.slot(slot.name, 2 * size), size
                case ir.Load() | ir.Store():
                    self._access(statement)
                case ir.Call(ir.RANDOM, _, Value() as result):
                    self._words[result] = draw(b, result.width), draw(b, result.width)
                case ir.Loop():
                    self._loop(statement)
                case ir.If():
                    self._branch(statement)
                case _:
                    raise self._refusal("a table lookup")

    def _access(self, statement: ir.Load | ir.Store) -> None:
        b, old = self._b, statement.address
        start, distance = self._roots.get(old.base) or (b.start(old.base), 0)
        address = b.moved(start, old.offset, old.index and self._public(old.index), old.align)
        if isinstance(statement, ir.Load):
            result = statement.result
            shared = distance and (result.secret or not isinstance(old.base, ir.Slot))
            self._words[result] = (
                self._get(address, distance, result)
                if shared
                else b.load(address, result.width, False, result.name)
            )
        elif distance:
            shares = self._shares(statement.value)
            renewed = self._renews and not isinstance(old.base, ir.Slot)
            self._put(address, distance, self._refreshed(shares) if renewed else shares)
        else:
            b.store(address, self._public(statement.value))

    def _operation(self, op: ir.Op) -> Operand | Shares:
        b, kind, width = self._b, op.kind, op.result.width
        secret = [isinstance(self._word(arg), tuple) for arg in op.args]
        if not any(secret):
            return b.op(kind, width, *map(self._public, op.args), name=op.result.name)
        if kind in _WORDS or not op.result.secret:
            raise self._refusal(_WORDS.get(kind, "declassify") + " of secrets")
        choice = self._choices.get(op, Choice())
        args = [
            self._refreshed(self._shares(arg))
            if position in choice.refreshed
            else self._shares(arg)
            for position, arg in enumerate(op.args)
        ]
        x, y = args[0], args[-1]
        if kind in _MOVES:
            amount = list(map(self._public, op.args[1:]))
            return self._each(lambda k: b.op(kind, width, x[k], *amount))
        if kind is Kind.CONCAT:
            return self._each(lambda k: b.concat([arg[k] for arg in args]))
        if kind is Kind.NOT:
            return self._each(lambda k: x[k] if k else b.op(Kind.NOT, width, x[k]))
        if kind is Kind.XOR or kind is Kind.OR and not self._may(x) & self._may(y):
            return self._each(lambda k: b.op(Kind.XOR, width, x[k], y[k]))
        if kind in (Kind.AND, Kind.OR) and not all(secret):
            (first, second), (plain, _) = (x, y) if secret[0] else (y, x)
            kept = plain if kind is Kind.AND else b.op(Kind.NOT, width, plain)
            return self._each(
                lambda k: (
                    b.op(Kind.AND, width, second, kept) if k else b.op(kind, width, first, plain)
                )
            )
        self.swappable.add(op)
        return self._nonlinear(kind, x, y, choice.swapped)

    def _may(self, shares: Shares) -> int:
        return self._b.bits(shares[0]).may | self._b.bits(shares[1]).may

    def _nonlinear(self, kind: Kind, x: Shares, y: Shares, swapped: bool = False) -> Shares:
        b, gadget = self._b, self._kit.find(kind, x[0].width)
        if kind is Kind.SUB and gadget is None:
            total = self._nonlinear(Kind.ADD, adders.complement(b, x), y, swapped)
            return adders.complement(b, total)
        if swapped and kind is not Kind.SUB:
            x, y = y, x
        if gadget is not None:
            return gadget.apply(b, [x, y])
        conjoin = partial(self._nonlinear, Kind.AND)
        if self._kit.carry_save:
            return adders.carry_save(b, x, y, conjoin)
        return adders.kogge_stone(b, x, y, conjoin, self._refreshed)

    def _parts(self, old: Operand, secret: bool) -> Sequence[Operand]:
        return self._shares(old) if secret else [self._public(old)]

    def _fresh(self, old: Value) -> list[Value]:
        new = [like(old) for _ in range(1 + old.secret)]
        self._words[old] = (new[0], new[1]) if old.secret else new[0]
        return new

    def _loop(self, loop: ir.Loop) -> None:
        def ends(end: str) -> list[Operand]:
            return [
                part
                for each in loop.carried
                for part in self._parts(getattr(each, end), each.inside.secret)
            ]

        initial, count = ends("initial"), loop.count and self._public(loop.count)
        inside = [new for each in loop.carried for new in self._fresh(each.inside)]
        with self._b.nested() as body:
            self._block(loop.body)
            following, repeat = ends("next"), loop.repeat and self._public(loop.repeat)
        results = [new for each in loop.carried for new in self._fresh(each.result)]
        carried = [
            ir.Carried(*each) for each in zip(inside, initial, following, results, strict=True)
        ]
        self._b.add(replace(loop, carried=carried, body=body, count=count, repeat=repeat))

    def _branch(self, branch: ir.If) -> None:
        condition, arms, ends = self._public(branch.condition), [], []
        for block, end in ((branch.then, "then"), (branch.otherwise, "otherwise")):
            with self._b.nested() as body:
                self._block(block)
            arms.append(body)
            ends.append(
                [
                    part
                    for each in branch.merged
                    for part in self._parts(getattr(each, end), each.result.secret)
                ]
            )
        results = [new for each in branch.merged for new in self._fresh(each.result)]
        merged = [ir.Merged(*each) for each in zip(results, ends[0], ends[1], strict=True)]
        self._b.add(ir.If(condition, arms[0], arms[1], merged, branch.note))
