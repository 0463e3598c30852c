"""Splits each operation on words into operations on limbs, with the backend's tiles."""

from collections import Counter
from dataclasses import dataclass

from codegen.flow import ir
from codegen.flow.ir import Kind

from .demand import demanded_bits
from .graph import Limb, Limbs, Node, Place, Test, ones
from .limbs import is_mask
from .words import WordTiles

_MOST_ADDENDS = 2


@dataclass(frozen=True)
class _Product:
    """A product and what is added to it, held back so that one instruction may do it all."""

    op: ir.Op
    addends: tuple[Limbs, ...] = ()


class Operations:
    """A word is clean if it is zero above its width."""

    def __init__(self, function: ir.Function, tiles: WordTiles, fuses: bool) -> None:
        self.tiles, self.graph = tiles, tiles.graph
        self._demand = demanded_bits(function)
        self._words: dict[ir.Value, list[Limb]] = {}
        self._places: dict[ir.Value, Place] = {}
        self._tests: dict[ir.Value, Test] = {}
        self._bits: dict[ir.Value, tuple[Limb, int]] = {}
        self._held: dict[ir.Operand, _Product] = {}
        self._summands = _summands(function) if fuses and tiles.FUSES_PRODUCTS else set()

    def word(self, operand: ir.Operand) -> list[Limb]:
        if isinstance(operand, ir.Const):
            return self.tiles.constant(operand.value, self.tiles.count(operand.width))
        if operand in self._held:
            self._words[operand] = self._multiply(self._held.pop(operand), operand)
        if operand in self._words:
            return self._words[operand]
        return self.tiles.pointer(self._places[operand])  # cheaper to redo than to keep

    def clean(self, operand: ir.Operand) -> list[Limb]:
        return self.tiles.clean(self.word(operand), operand.width)

    def _operation(self, op: ir.Op) -> list[Limb]:
        tiles, width, wanted = self.tiles, op.result.width, self._demand[op.result]
        count, first = tiles.count(width), op.args[0]
        if not wanted:
            return [0] * count
        match op.kind:
            case Kind.AND | Kind.OR | Kind.XOR | Kind.NOT:
                return self._logic(op, wanted)
            case Kind.ADD | Kind.SUB:
                return self._sum(op, wanted.bit_length())
            case Kind.MUL | Kind.SMUL:
                return self._finished(_Product(op), op.result)
            case Kind.SHL | Kind.SHR | Kind.SAR | Kind.ROTL | Kind.ROTR:
                return self._shift(op, wanted)
            case Kind.EXTRACT:
                return self._extract(op, wanted)
            case Kind.CONCAT:
                return tiles.concatenate([self._field(arg) for arg in op.args], wanted)
            case Kind.SEXT if wanted >> first.width:
                return tiles.extend_sign(self.word(first), first.width, count)
            case Kind.SEXT:
                return tiles.resized(self.word(first), count)
            case Kind.BSWAP:
                return tiles.swap_bytes(self.word(first), width, wanted)
            case Kind.ADD_HALVES | Kind.SUB_HALVES:
                return [tiles.graph.node(op.kind.value, *(self.word(arg)[0] for arg in op.args))]
            case Kind.MASK:
                return [tiles.bit_mask(*self._bit(first))] * count
        test = Test(op.kind.value, tuple(self.clean(first)), tuple(self.clean(op.args[1])))
        self._tests[op.result] = test
        return [tiles.compare(test)]

    def _sum(self, op: ir.Op, needed: int) -> list[Limb]:
        tiles = self.tiles
        for product, other in (op.args[::-1], op.args) if op.kind is Kind.ADD else ():
            if held := self._held.pop(product, None):
                return self._finished(
                    _Product(held.op, (*held.addends, self.word(other))), op.result
                )
        a, b = (self.word(arg)[: tiles.count(needed)] for arg in op.args)
        method = tiles.add if op.kind is Kind.ADD else tiles.subtract
        return tiles.resized(method(a, b, needed), tiles.count(op.result.width))

    def _finished(self, product: _Product, result: ir.Value) -> list[Limb]:
        """Nothing yet, if the result's one use can join in. Only one addend is ever wide."""
        wide = any(any(addend[1:]) for addend in product.addends)
        if result in self._summands and len(product.addends) < _MOST_ADDENDS and not wide:
            self._held[result] = product
            return []
        return self._multiply(product, result)

    def _multiply(self, product: _Product, result: ir.Value) -> list[Limb]:
        tiles, op = self.tiles, product.op
        needed, signed = self._demand[result].bit_length(), op.kind is Kind.SMUL

        def factor(arg: ir.Operand) -> list[Limb]:
            word = self.word(arg)
            if arg.width >= needed:
                return word
            return tiles.extend_sign(word, arg.width, len(word)) if signed else self.clean(arg)

        a, b = map(factor, op.args)
        method = tiles.multiply_signed if signed else tiles.multiply
        made = method(a, b, needed, any(arg.secret for arg in op.args), product.addends)
        return tiles.resized(made, tiles.count(result.width))

    def _shift(self, op: ir.Op, wanted: int) -> list[Limb]:
        tiles, width = self.tiles, op.result.width
        word, amount = self.word(op.args[0]), op.args[1]
        left = op.kind in (Kind.SHL, Kind.ROTL)
        if isinstance(amount, ir.Const):
            if op.kind is Kind.SAR:
                return tiles.shift_signed(word, width, amount.value, wanted)
            method = tiles.shift if op.kind in (Kind.SHL, Kind.SHR) else tiles.rotate
            return method(word, width, amount.value if left else -amount.value, wanted)
        if op.kind is Kind.SAR:
            return tiles.shift_signed_by(word, width, self.clean(amount))
        if op.kind in (Kind.SHL, Kind.SHR):
            return tiles.shift_by(word, width, self.clean(amount), left)
        narrow = amount.width < (width - 1).bit_length()
        return tiles.rotate_by(
            word, width, self.clean(amount) if narrow else self.word(amount), left
        )

    def _extract(self, op: ir.Op, wanted: int) -> list[Limb]:
        tiles, width = self.tiles, op.result.width
        (source, low), count = op.args, tiles.count(width)
        assert isinstance(low, ir.Const)
        word = self.word(source)
        if source.secret and not op.result.secret:
            return [
                self.graph.node("declassify", limb, bits=limb.ones)
                if isinstance(limb, Node)
                else limb
                for limb in tiles.clean(tiles.field(word, low.value, count), width)
            ]
        if width == 1:
            at, bit = divmod(low.value, tiles.bits)
            self._bits[op.result] = (word[at], bit)
        return tiles.field(word, low.value, count, wanted)

    def _field(self, operand: ir.Operand) -> tuple[Limbs, int, int]:
        if operand.width > 1:
            return self.word(operand), 0, operand.width
        limb, bit = self._bit(operand)
        return [limb], bit, 1

    def _bit(self, operand: ir.Operand) -> tuple[Limb, int]:
        """The limb that a one-bit word was taken from, and its position there."""
        if isinstance(operand, ir.Value) and operand in self._bits:
            return self._bits[operand]
        return self.word(operand)[0], 0

    def _logic(self, op: ir.Op, wanted: int) -> list[Limb]:
        tiles, width = self.tiles, op.result.width
        first, last = op.args[0], op.args[-1]
        a = self.word(first)
        inverts = op.kind is Kind.XOR and last == ir.Const(width, (1 << width) - 1)
        if op.kind is Kind.NOT or inverts:
            if isinstance(first, ir.Value) and first in self._tests:
                self._tests[op.result] = self._tests[first].negated()
            if is_mask(a[0], tiles.full) and width == 1:
                return [tiles.not_(a[0])]
            return tiles.complement(a, width)
        method = {Kind.AND: tiles.and_, Kind.OR: tiles.or_, Kind.XOR: tiles.xor}[op.kind]
        b = self.word(last)
        if op.kind is Kind.AND and isinstance(last, ir.Const):
            # Bits that were not demanded of the operand hold anything, so only a mask that keeps
            # all the wanted bits of a limb may be dropped.
            needed = tiles.digits(wanted, len(b))
            b = [
                tiles.full if not bits & ~ones(mask) else mask
                for mask, bits in zip(b, needed, strict=True)
            ]
        return [method(x, y) for x, y in zip(a, b, strict=True)]


def _summands(function: ir.Function) -> set[ir.Operand]:
    """The words whose one use is a sum, with no call, loop or branch before it."""
    uses = Counter(value for statement in ir.walk(function.body) for value in ir.uses(statement))
    found: set[ir.Operand] = set()
    for block in ir.all_blocks(function.body):
        near: set[ir.Value] = set()
        for statement in block:
            if isinstance(statement, ir.Op):
                if statement.kind is Kind.ADD:
                    found.update(near.intersection(statement.args))
                if uses[statement.result] == 1 and statement.result is not function.result:
                    near.add(statement.result)
            elif not isinstance(statement, ir.Load | ir.Store | ir.Pointer):
                near.clear()
    return found
