"""Lowers the expressions of the typed program: places to addresses, and words to operations."""

from collections.abc import Sequence

from codegen.front import layout, nodes, types
from codegen.front.schedule import Schedule
from codegen.front.types import Type, Word

from . import bulk, ir
from .builder import Builder
from .bulk import Action
from .formula_steps import FIELDS, WIDEST_WORD, add_step, is_formula
from .ir import Address, Const, Kind, Operand

_SAME_WIDTH = {
    "add": Kind.ADD,
    "sub": Kind.SUB,
    "add_halves": Kind.ADD_HALVES,
    "sub_halves": Kind.SUB_HALVES,
    "and": Kind.AND,
    "or": Kind.OR,
    "xor": Kind.XOR,
    "not": Kind.NOT,
    "mul": Kind.MUL,
    "shl": Kind.SHL,
    "shr": Kind.SHR,
    "sar": Kind.SAR,
    "rotl": Kind.ROTL,
    "rotr": Kind.ROTR,
    "eq": Kind.EQ,
    "ne": Kind.NE,
    "lt": Kind.LT,
}


def has_field(type_: Type) -> bool:
    if isinstance(type_, types.Array | types.Slice):
        return has_field(type_.element)
    if isinstance(type_, types.PrimeField) and type_.is_small:  # its elements are words by now
        return False
    return isinstance(type_, FIELDS) or any(map(has_field, types.parts(type_)))


def bits_of(type_: Type) -> int:
    assert isinstance(type_, Word)
    return type_.bits


def element_of(type_: Type) -> Type:
    if isinstance(type_, types.ExtensionField):
        return type_.base
    assert isinstance(type_, types.Array | types.Slice)
    return type_.element


def is_signed(type_: Type) -> bool:
    return isinstance(type_, Word) and type_.signed


def _sign_flipped(expr: nodes.Expr) -> nodes.Expr:
    """The checker compares signed words as unsigned ones with the top bit flipped."""
    top = 1 << (bits_of(expr.type) - 1)
    match expr:
        case nodes.Op(op="xor", args=(word, nodes.Const(value=mask))) if mask == top:
            return word
    flip = nodes.Const(expr.type, False, expr.location, top)
    return nodes.Op(expr.type, expr.secret, expr.location, "xor", (expr, flip))


class Expressions:
    def __init__(self, builder: Builder, schedule: Schedule, lookup_method: str) -> None:
        self.b, self.schedule, self.lookup_method = builder, schedule, lookup_method
        self.direct_lookups = builder.traits.lookups and lookup_method in ("", "direct")
        self.target = builder.traits.target
        self.words: dict[nodes.Variable, Operand] = {}
        self.homes: dict[nodes.Variable, Address] = {}
        self.lengths: dict[nodes.Variable, Operand] = {}

    def size(self, type_: Type) -> int:
        return layout.size_of(type_, self.target)

    def temporary(self, type_: Type) -> Address:
        return self.b.slot("t", self.size(type_))

    def in_memory(self, expr: nodes.Expr) -> bool:
        if isinstance(expr, nodes.Var):
            return expr.variable in self.homes
        return isinstance(expr, nodes.Place)

    def address(self, place: nodes.Expr) -> Address:
        match place:
            case nodes.Var():
                return self.homes[place.variable]
            case nodes.TableRef(table=table):
                return self.b.table(table.name, layout.encode(table.type, table.value, self.target))
            case nodes.Member():
                offset = layout.offsets_of(place.base.type, self.target)[place.position]
                return self.b.moved(self.address(place.base), offset)
            case nodes.Index(base=base, index=index) | nodes.View(base=base, start=index):
                return self.element(self.address(base), element_of(base.type), self.word(index))
        raise AssertionError(f"not a place: {place}")

    def element(self, array: Address, type_: Type, index: Operand) -> Address:
        width = self.b.traits.pointer_bits
        offset = self.b.op(
            Kind.MUL, width, self.b.resize(index, width), Const(width, self.size(type_))
        )
        return self.b.moved(array, 0, offset)

    def length(self, slice_: nodes.Expr) -> Operand:
        width = self.b.traits.pointer_bits
        if isinstance(slice_.type, types.Array):
            return Const(width, slice_.type.length)
        if isinstance(slice_, nodes.View):
            return self.b.resize(self.word(slice_.length), width)
        assert isinstance(slice_, nodes.Var)
        return self.lengths[slice_.variable]

    def read(self, address: Address, type_: Type, secret: bool) -> Operand:
        bits = bits_of(type_)
        return self.b.resize(self.b.load(address, bits + -bits % 8, secret), bits)

    def write(self, address: Address, type_: Type, word: Operand) -> None:
        self.b.store(address, self.b.resize(word, 8 * self.size(type_)))

    def spilled(self, word: Operand) -> Address:
        type_ = Word(word.width)
        if isinstance(word, Const) and word.width > WIDEST_WORD:
            return self.b.table("constant", layout.encode(type_, word.value, self.target))
        self.write(address := self.temporary(type_), type_, word)
        return address

    def word(self, expr: nodes.Expr) -> Operand:
        match expr:
            case nodes.Const():
                assert isinstance(expr.value, int)
                return Const(bits_of(expr.type), expr.value)
            case nodes.Var() if expr.variable in self.words:
                return self.words[expr.variable]
            case nodes.Place():
                return self.read(self.address(expr), expr.type, expr.secret)
        assert isinstance(expr, nodes.Op)
        if is_formula(expr):
            add_step(self, result := self.temporary(expr.type), expr)
            return self.read(result, expr.type, expr.secret)
        width = bits_of(expr.type)
        match expr.op:
            case "length":
                return self.b.resize(self.length(expr.args[0]), width)
            case "random":
                self.b.add(ir.Call(ir.RANDOM, (), fresh := ir.Value(width, True, "r")))
                return fresh
            case "pack":
                return self._pack(expr.args[0])
            case "lookup":
                return self._lookup(expr)
        if expr.op in ("lt", "le") and is_signed(expr.args[0].type):
            x, y = (self.word(_sign_flipped(arg)) for arg in expr.args)
            if expr.op == "lt":
                return self.b.op(Kind.SLT, 1, x, y)
            return self.b.op(Kind.NOT, 1, self.b.op(Kind.SLT, 1, y, x))
        return self._operation(expr.op, width, [self.word(arg) for arg in expr.args])

    def _operation(self, op: str, width: int, args: list[Operand]) -> Operand:
        b, x = self.b, args[0]
        match op:
            case "neg":
                return b.op(Kind.SUB, width, Const(width, 0), x)
            case "le":
                return b.op(Kind.NOT, 1, b.op(Kind.LT, 1, args[1], x))
            case "cast":
                return b.resize(x, width)
            case "sext":
                return b.sign_extend(x, width)
            case "bswap":
                return b.byte_swap(x)
            case "declassify":
                return b.declassify(x)
            case "select":
                return b.select(b.op(Kind.MASK, width, x), args[1], args[2])
            case "clmul":
                return self._carryless(x, args[1])
            case "shl" | "shr" | "sar" | "rotl" | "rotr" if isinstance(args[1], Const):
                return b.shift(_SAME_WIDTH[op], x, args[1].value)
        return b.op(_SAME_WIDTH[op], width, *args)

    def _carryless(self, x: Operand, y: Operand) -> Operand:
        b, width = self.b, 2 * x.width
        state: list[Operand] = [Const(width, 0), y]
        with b.repeat(y.width, state):
            mask = b.op(Kind.MASK, x.width, b.extract(state[1], y.width - 1, 1))
            term = b.resize(b.op(Kind.AND, x.width, x, mask), width)
            state[:] = [
                b.op(Kind.XOR, width, b.shift(Kind.SHL, state[0], 1), term),
                b.shift(Kind.SHL, state[1], 1),
            ]
        return state[0]

    def is_dense(self, array: Type) -> bool:
        """Whether an array of words lies in memory just as the word that packs it does."""
        return bits_of(element_of(array)) == 8 * self.size(element_of(array))

    def _pack(self, array: nodes.Expr) -> Operand:
        start, element = self.address(array), element_of(array.type)
        if self.is_dense(array.type):
            return self.b.load(start, 8 * self.size(array.type), array.secret)
        return self.b.concat(
            [
                self.read(self.b.moved(start, offset), element, array.secret)
                for offset in layout.offsets_of(array.type, self.target)
            ]
        )

    def _lookup(self, expr: nodes.Op) -> Operand:
        array, index = expr.args[0], self.word(expr.args[1])
        if constant := self._constant_rows(array):
            name, entries, row = constant
            if not isinstance(row, Const) or row.value:
                index = self.b.op(Kind.ADD, row.width, self.b.resize(index, row.width), row)
            return self.b.lookup(name, entries, index, bits_of(expr.type), self.lookup_method)
        if self.direct_lookups or not index.secret:
            return self.read(self.element(self.address(array), expr.type, index), expr.type, True)
        self.scan(result := self.temporary(expr.type), array, index)
        return self.read(result, expr.type, True)

    def _constant_rows(self, array: nodes.Expr) -> tuple[str, tuple[int, ...], Operand] | None:
        """For part of a constant table of words: the table's words, and where the part starts."""
        assert isinstance(array, nodes.Place)
        table = nodes.root(array)
        if not isinstance(table, nodes.Table):
            return None
        start, element = self.address(array), element_of(array.type)
        size, width = self.size(element), self.b.traits.pointer_bits
        if size.bit_count() != 1 or (start.index and self.b.bits(start.index).may % size):
            return None
        data = layout.encode(table.type, table.value, self.target)[start.offset :]
        row: Operand = Const(width, 0)
        if start.index is None:
            data = data[: self.size(array.type)]
        elif self.b.bits(start.index).may >> width - 1:
            return None  # the index may be negative, or is not known well enough to say
        else:
            row = self.b.shift(Kind.SHR, start.index, size.bit_length() - 1)
        mask = (1 << bits_of(element)) - 1
        return (
            table.name,
            tuple(
                int.from_bytes(data[at : at + size], "little") & mask
                for at in range(0, len(data), size)
            ),
            row,
        )

    def scan(self, target: Address, array: nodes.Expr, index: Operand) -> None:
        assert isinstance(array.type, types.Array)
        element = array.type.element
        index = self.b.resize(index, 8 if array.type.length <= 256 else self.b.traits.pointer_bits)
        self.whole(Action.SCAN, element, [target, self.address(array), index], array.type.length)

    def whole(
        self, action: Action, type_: Type, args: Sequence[Operand | Address], entries: int = 1
    ) -> None:
        """An operation on whole objects. On small ones it is word code from the start, so that
        they can come to live in registers."""
        size = self.size(type_)
        operation = bulk.bulk(action, type_, size, args, entries)
        if size > self.b.traits.state_bytes or has_field(type_):
            self.b.add(operation)
        elif size:
            bulk.expand(self.b, operation)
