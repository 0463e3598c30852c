"""Builds flow code, folding constants and sharing common subexpressions on the way."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from operator import or_

from codegen.labels import tag

from . import ir
from .arithmetic import evaluate, known_bits, ones, signed, trailing_zeros
from .composite import in_basic_kinds
from .ir import Address, Bits, Const, Kind, Operand, Value
from .linear import Linear, counter_range, linear
from .simplify import simplify
from .traits import Traits

_COMMUTES = frozenset(
    {Kind.ADD, Kind.MUL, Kind.SMUL, Kind.AND, Kind.OR, Kind.XOR, Kind.EQ, Kind.NE}
)
_Key = tuple[object, ...]


class Tables:
    """The constant data of a unit. Equal data under one name is kept once."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, bytes, int], ir.Table] = {}

    def intern(self, name: str, data: bytes, align: int) -> ir.Table:
        key = ("".join(c if c.isalnum() and c.isascii() else "_" for c in name), data, align)
        if key not in self._known:
            self._known[key] = ir.Table(f"{key[0]}_{tag(key)}", data, align)
        return self._known[key]


class Builder:
    def __init__(self, traits: Traits, tables: Tables) -> None:
        self.traits, self.tables = traits, tables
        self.body: list[ir.Statement] = []
        self.note: ir.Note | None = None
        self.made: dict[Value, ir.Op] = {}
        self.ranges: dict[Value, tuple[int, int]] = {}
        self._common: dict[_Key, Value] = {}

    def add(self, statement: ir.Statement) -> None:
        statement.note = statement.note or self.note
        self.body.append(statement)

    @contextmanager
    def nested(self) -> Iterator[list[ir.Statement]]:
        """Build into a new block. Its values are not offered to the code that follows."""
        outer, shared, note = self.body, len(self._common), self.note
        self.body = []
        yield self.body
        self.body, self.note = outer, note
        while len(self._common) > shared:
            self._common.popitem()

    def bits(self, word: Operand) -> Bits:
        if isinstance(word, Const):
            return Bits(word.value, word.value)
        return word.bits or Bits(0, ones(word.width))

    def made_by(self, word: Operand, kind: Kind) -> tuple[Operand, ...] | None:
        op = self.made.get(word) if isinstance(word, Value) else None
        return op.args if op and op.kind is kind else None

    def op(self, kind: Kind, width: int, *args: Operand, name: str = "") -> Operand:
        if kind in _COMMUTES and isinstance(args[0], Const):
            args = args[::-1]
        known = [self.bits(arg) for arg in args]
        if all(isinstance(arg, Const) for arg in args):
            return Const(width, evaluate(kind, width, args, [bits.must for bits in known]))
        bits = known_bits(kind, width, args, known)
        if bits.must == bits.may:
            return Const(width, bits.must)
        key = (kind, width, frozenset(args) if kind in _COMMUTES else args)
        if found := self._common.get(key) or simplify(self, kind, width, args):
            return found
        if kind in ir.COMPOSITE and kind not in self.traits.native_kinds:
            return in_basic_kinds(self, kind, width, args)
        result = self._common[key] = Value(width, any(arg.secret for arg in args), name)
        result.bits = bits
        self.made[result] = ir.Op(result, kind, args)
        self.add(self.made[result])
        return result

    def declassify(self, word: Operand) -> Operand:
        if not word.secret:
            return word
        result = Value(word.width)
        result.bits = self.bits(word)
        self.add(ir.Op(result, Kind.EXTRACT, (word, Const(16, 0))))
        return result

    def shift(self, kind: Kind, word: Operand, amount: int) -> Operand:
        if kind in (Kind.ROTL, Kind.ROTR):
            amount %= word.width
        elif kind is Kind.SAR:
            amount = min(amount, word.width - 1)
        if amount >= word.width:
            return Const(word.width, 0)
        return self.op(kind, word.width, word, Const(16, amount))

    def extract(self, word: Operand, low: int, width: int) -> Operand:
        return self.op(Kind.EXTRACT, width, word, Const(16, low))

    def concat(self, parts: Sequence[Operand]) -> Operand:
        return self.op(Kind.CONCAT, sum(part.width for part in parts), *parts)

    def resize(self, word: Operand, width: int) -> Operand:
        if width > word.width:
            return self.concat([word, Const(width - word.width, 0)])
        return word if width == word.width else self.extract(word, 0, width)

    def sign_extend(self, word: Operand, width: int) -> Operand:
        """As `resize`, for a two's complement word."""
        return self.op(Kind.SEXT, width, word) if width > word.width else self.resize(word, width)

    def byte_swap(self, word: Operand) -> Operand:
        return self.op(Kind.BSWAP, word.width, word) if word.width > 8 else word

    def unextended(self, word: Operand) -> Operand:
        parts = self.made_by(word, Kind.CONCAT)
        if parts and isinstance(parts[-1], Const) and parts[-1].value == 0:
            return self.concat(parts[:-1])
        return word

    def select(self, mask: Operand, if_set: Operand, if_clear: Operand) -> Operand:
        width = mask.width
        difference = self.op(Kind.XOR, width, if_set, if_clear)
        return self.op(Kind.XOR, width, self.op(Kind.AND, width, difference, mask), if_clear)

    def counter(self, inside: Value, initial: Operand, step: int, count: Operand | None) -> None:
        """Record what is known of a loop variable that gains `step` in each trip."""
        start, may = self.bits(initial), ones(inside.width)
        if reach := counter_range(initial, step, count):
            self.ranges[inside] = reach
            may = ones(reach[1].bit_length())
        fixed = ones(trailing_zeros(step, inside.width))
        inside.bits = Bits(start.must & fixed, may & (start.may | ~fixed))

    def total(self, form: Linear) -> Operand:
        """A linear form as a word of a pointer's width."""
        width = self.traits.pointer_bits
        result: Operand = Const(width, 0)
        for value, factor in sorted(form.terms.items(), key=lambda term: term[1] < 0):
            size = Const(width, abs(factor) & ones(width))
            term = self.op(Kind.MUL, width, self.resize(value, width), size)
            result = self.op(Kind.ADD if factor > 0 else Kind.SUB, width, result, term)
        return self.op(Kind.ADD, width, result, Const(width, form.constant & ones(width)))

    def start(self, root: ir.Root) -> Address:
        if isinstance(root, Value):
            assert root.referent
            return Address(root, align=root.referent.align, flash=root.referent.flash)
        flash = isinstance(root, ir.Table) and self.traits.separate_flash
        return Address(root, align=root.align, flash=flash)

    def moved(
        self, address: Address, offset: int, index: Operand | None = None, align: int = 1
    ) -> Address:
        """address + offset + index. Whatever is constant ends up in the offset."""
        width = self.traits.pointer_bits
        total: Operand = address.index or Const(width, 0)
        step = offset
        if index is not None:
            step |= self.bits(index).may
            total = self.op(Kind.ADD, width, total, index)
            if (form := linear(total, self.made, self.ranges)).constant or not form.terms:
                offset += signed(form.constant, width)
                total = self.total(Linear(0, form.terms))
        offset += address.offset
        if isinstance(total, Const):
            offset += signed(total.value, width)
        variable = total if isinstance(total, Value) else None
        from_root = (
            self.start(address.base).align | offset | ((variable and self.bits(variable).may) or 0)
        )
        from_here = address.align | step
        align = max(align, from_root & -from_root, from_here & -from_here)
        return Address(
            address.base, offset, variable, min(align, self.traits.word_bytes), address.flash
        )

    def slot(self, name: str, size: int) -> Address:
        slot = ir.Slot(name, size, self.traits.word_bytes)
        self.add(ir.Declare(slot))
        return self.start(slot)

    def table(self, name: str, data: bytes) -> Address:
        return self.start(self.tables.intern(name, data, self.traits.word_bytes))

    def load(self, address: Address, width: int, secret: bool, name: str = "") -> Operand:
        if isinstance(address.base, ir.Table):
            if address.index is None:
                data = address.base.data[address.offset : address.offset + width // 8]
                return Const(width, int.from_bytes(data, "little"))
            secret = address.index.secret
        result = Value(width, secret, name)
        self.add(ir.Load(result, address))
        return result

    def store(self, address: Address, word: Operand) -> None:
        self.add(ir.Store(word, address))

    def lookup(
        self, name: str, entries: tuple[int, ...], index: Operand, width: int, method: str = ""
    ) -> Operand:
        """entries[index], with only the entries that the index can reach."""
        if isinstance(index, Const):
            return Const(width, entries[min(index.value, len(entries) - 1)])
        added = self.made_by(index, Kind.ADD)
        if added and isinstance(added[1], Const):
            skipped = added[1].value
            if skipped < len(entries) and skipped + self.bits(added[0]).may <= ones(index.width):
                entries, index = entries[skipped:], added[0]
        index = self.unextended(index)
        entries = entries[: self.bits(index).may + 1]
        if len(set(entries)) == 1:
            return Const(width, entries[0])
        if not index.secret:
            return self._public_lookup(name, entries, index, width)
        assert isinstance(index, Value)
        key = (entries, index, width, method)
        if key not in self._common:
            result = self._common[key] = Value(width, True)
            result.bits = Bits(0, reduce(or_, entries))
            self.add(ir.Lookup(result, name, entries, index, method=method))
        return self._common[key]

    def _public_lookup(
        self, name: str, entries: tuple[int, ...], index: Operand, width: int
    ) -> Operand:
        size, bits = 1 << ((width - 1) // 8).bit_length(), self.traits.pointer_bits
        table = self.table(name, b"".join(entry.to_bytes(size, "little") for entry in entries))
        offset = self.op(Kind.MUL, bits, self.resize(index, bits), Const(bits, size))
        return self.resize(self.load(self.moved(table, 0, offset), 8 * size, False), width)

    @contextmanager
    def repeat(
        self, count: int, state: list[Operand] | None = None, unroll: int | None = None
    ) -> Iterator[Operand]:
        """A loop that yields 0, 1, ... as a pointer-wide word. It carries the items of `state`."""
        state = [] if state is None else state
        narrow = self.traits.word_bits
        width = narrow if count <= 1 << narrow else self.traits.pointer_bits
        initial = [Const(width, 0), *state]
        inside = [Value(width, name="i"), *(Value(word.width, True) for word in state)]
        trips = Const(self.traits.pointer_bits, count)
        self.counter(inside[0], initial[0], 1, trips)
        state[:] = inside[1:]
        with self.nested() as body:
            yield self.resize(inside[0], self.traits.pointer_bits)
            following = [self.op(Kind.ADD, width, inside[0], Const(width, 1)), *state]
        carried = [
            ir.Carried(each, first, then, like(each))
            for each, first, then in zip(inside, initial, following, strict=True)
        ]
        self.add(ir.Loop(carried, body, trips, unroll=unroll))
        state[:] = [variable.result for variable in carried[1:]]


def like(value: Value) -> Value:
    return Value(value.width, value.secret, value.name, value.pointer, value.referent)
