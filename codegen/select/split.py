"""Splits a flow function into a limb graph, with the backend's tiles."""

from collections.abc import Callable
from dataclasses import replace

from codegen.flow import ir
from codegen.flow.ir import Kind

from . import graph as limbs
from .demand import demanded_bits, read_whole
from .graph import Area, Limb, Node, Place, Test
from .limbs import is_mask
from .words import WordTiles

LookUp = Callable[["Splitter", ir.Lookup], list[Limb]]

_BITWISE = (Kind.AND, Kind.OR, Kind.XOR, Kind.NOT)


class Splitter:
    """A word is clean if it is zero above its width, as those are that cross a branch or a call."""

    def __init__(
        self, function: ir.Function, tiles: WordTiles, look_up: LookUp, tidy: bool = False
    ) -> None:
        self.tiles, self.graph = tiles, tiles.graph
        self.wipes, self._tidy = False, tidy
        self._look_up = look_up
        self._demand = demanded_bits(function)
        self._read_whole = None if tiles.KEEPS_WORDS_CLEAN or tidy else read_whole(function)
        self._words: dict[ir.Value, list[Limb]] = {}
        self._places: dict[ir.Value, Place] = {}
        self._tests: dict[ir.Value, Test] = {}
        self._bits: dict[ir.Value, tuple[Limb, int]] = {}
        self.parameters = [self._parameter(value, function.exported) for value in function.params]
        self._block(function.body)
        self.result = [] if function.result is None else self.clean(function.result)

    def word(self, operand: ir.Operand) -> list[Limb]:
        if isinstance(operand, ir.Const):
            return self.tiles.constant(operand.value, self.tiles.count(operand.width))
        if operand in self._words:
            return self._words[operand]
        return self.tiles.pointer(self._places[operand])  # cheaper to redo than to keep

    def clean(self, operand: ir.Operand) -> list[Limb]:
        return self.tiles.clean(self.word(operand), operand.width)

    def fresh(self, width: int, op: str) -> list[Node]:
        """The limbs of a clean word that comes from outside the stretch."""
        bits = self.tiles.digits((1 << width) - 1, self.tiles.count(width))
        return [self.graph.leaf(op, each) for each in bits]

    def _define(self, value: ir.Value, op: str, width: int = 0) -> list[Node]:
        nodes = self.fresh(width or value.width, op)
        self._words[value] = list(nodes)
        return nodes

    def _parameter(self, value: ir.Value, exported: bool) -> list[Node]:
        nodes = self._define(value, "parameter")
        if exported:
            nodes[-1].ones = self.graph.full  # not every C compiler extends a narrow argument
        if value.pointer:
            area = Area.OUTSIDE if value.referent else Area.UNKNOWN
            family = value.referent.family if value.referent else None
            self._places[value] = Place(tuple(nodes), area=area, family=family)
        return nodes

    def _block(self, body: list[ir.Statement]) -> None:
        for statement in body:
            self.graph.note = statement.note.text if statement.note else self.graph.note
            match statement:
                case ir.Op():
                    self._words[statement.result] = self._operation(statement)
                    if self._tidy and statement.kind not in _BITWISE:
                        self._words[statement.result] = self.clean(statement.result)
                case ir.Pointer():
                    self._places[statement.result] = self._place(statement.address)
                case ir.Load() | ir.Store():
                    self._access(statement)
                case ir.Lookup():
                    self._words[statement.result] = self._look_up(self, statement)
                case ir.Call():
                    self._call(statement)
                case ir.Loop():
                    self._loop(statement)
                case ir.If():
                    self._branch(statement)
                case ir.Wipe():
                    self.wipes = True

    def _operation(self, op: ir.Op) -> list[Limb]:
        tiles, width, wanted = self.tiles, op.result.width, self._demand[op.result]
        count = tiles.count(width)
        if not wanted:
            return [0] * count
        first, last = op.args[0], op.args[-1]
        constant = last.value if isinstance(last, ir.Const) else None
        match op.kind:
            case Kind.AND | Kind.OR | Kind.XOR | Kind.NOT:
                return self._logic(op, wanted)
            case Kind.ADD | Kind.SUB:
                needed = wanted.bit_length()
                a, b = (self.word(arg)[: tiles.count(needed)] for arg in op.args)
                method = tiles.add if op.kind is Kind.ADD else tiles.subtract
                return tiles.resized(method(a, b, needed), count)
            case Kind.MUL:
                needed = wanted.bit_length()
                a, b = (
                    self.clean(arg) if arg.width < needed else self.word(arg) for arg in op.args
                )
                secret = first.secret or last.secret
                return tiles.resized(tiles.multiply(a, b, needed, secret), count)
            case Kind.SHL | Kind.SHR if constant is not None:
                amount = constant if op.kind is Kind.SHL else -constant
                return tiles.shift(self.word(first), width, amount, wanted)
            case Kind.SHL | Kind.SHR:
                left = op.kind is Kind.SHL
                return tiles.shift_by(self.word(first), width, self.clean(last), left)
            case Kind.ROTL if constant is not None:
                return tiles.rotate(self.word(first), width, constant, wanted)
            case Kind.ROTL | Kind.ROTR:
                narrow = last.width < (width - 1).bit_length()
                turns = self.clean(last) if narrow else self.word(last)
                return tiles.rotate_by(self.word(first), width, turns, op.kind is Kind.ROTL)
            case Kind.EXTRACT:
                assert constant is not None
                if first.secret and not op.result.secret:
                    word = tiles.clean(tiles.field(self.word(first), constant, count), width)
                    return [
                        self.graph.node("declassify", limb, bits=limb.ones)
                        if isinstance(limb, Node)
                        else limb
                        for limb in word
                    ]
                if width == 1:
                    at, bit = divmod(constant, tiles.bits)
                    self._bits[op.result] = (self.word(first)[at], bit)
                return tiles.field(self.word(first), constant, count, wanted)
            case Kind.CONCAT:
                return tiles.concatenate([(self.word(arg), arg.width) for arg in op.args], wanted)
            case Kind.MASK:
                return [tiles.bit_mask(*self._bit(first))] * count
        test = Test(op.kind.value, tuple(self.clean(first)), tuple(self.clean(last)))
        self._tests[op.result] = test
        return [tiles.compare(test)]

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
            return (
                [tiles.not_(a[0])]
                if is_mask(a[0], tiles.full) and width == 1
                else (tiles.complement(a, width))
            )
        method = {Kind.AND: tiles.and_, Kind.OR: tiles.or_, Kind.XOR: tiles.xor}[op.kind]
        b = self.word(last)
        if op.kind is Kind.AND and isinstance(last, ir.Const):
            # Bits that were not demanded of the operand hold anything, so only a mask that keeps
            # all the wanted bits of a limb may be dropped.
            needed = tiles.digits(wanted, len(b))
            b = [
                tiles.full if not bits & ~limbs.ones(mask) else mask
                for mask, bits in zip(b, needed, strict=True)
            ]
        return [method(x, y) for x, y in zip(a, b, strict=True)]

    def _place(self, address: ir.Address, size: int = 0) -> Place:
        """`size` is that of the one access which will use it, if so."""
        base = address.base
        if isinstance(base, ir.Slot):
            place = Place(offset=base.offset, area=Area.FRAME)
        elif isinstance(base, ir.Table):
            self.tiles.context.table(base.name, base.data, base.align)
            place = self.tiles.table_place(base.name)
        else:
            place = self._places.get(base) or Place(tuple(self.word(base)))
        place = replace(place, offset=place.offset + address.offset)
        if address.flash:
            place = replace(place, flash=True, area=Area.CONSTANT)
        if address.index is None:
            return place
        index = self.clean(address.index)
        if 0 < size <= self.tiles.bits // 8:
            return self.tiles.accessed(place, index, size)
        return self.tiles.indexed(place, index)

    def _access(self, statement: ir.Load | ir.Store) -> None:
        address = statement.address
        value = statement.result if isinstance(statement, ir.Load) else statement.value
        size = value.width // 8
        single = size & size - 1 == 0 and (address.align >= size or self.tiles.UNALIGNED_ACCESS)
        place = self._place(address, size if single else 0)
        if isinstance(statement, ir.Load):
            self._words[statement.result] = self.tiles.load(place, size, address.align)
        else:
            self.tiles.store(place, self.word(value), size, address.align)
        if statement.advanced:
            step = size if address.offset == 0 else 0
            self._places[statement.advanced] = replace(place, offset=place.offset + step)

    def _call(self, call: ir.Call) -> None:
        arguments: list[limbs.Limbs] = [
            self.tiles.pointer(self._place(arg)) if isinstance(arg, ir.Address) else self.clean(arg)
            for arg in call.args
        ]
        results = self._define(call.result, "result") if call.result else []
        self.graph.add(limbs.Call(call.callee, arguments, results, self.graph.note))

    def _test(self, condition: ir.Operand) -> Test:
        if isinstance(condition, ir.Value) and condition in self._tests:
            return self._tests[condition]
        limb, bit = self._bit(condition)
        return Test("ne", (self.tiles.and_(limb, 1 << bit),), (0,))

    def _carried_width(self, carried: ir.Carried) -> int:
        """The bits of a loop's variable that may be set: all, where no use would mask them."""
        width = carried.inside.width
        if self._read_whole is None or carried.inside in self._read_whole:
            return width
        return self.tiles.count(width) * self.tiles.bits

    def _stream_start(self, loop: ir.Loop, carried: ir.Carried) -> Place | None:
        """Where a pointer starts, if it only steps, and so stays within that object."""
        steps = any(
            isinstance(each, ir.Pointer)
            and each.result is carried.next
            and each.address.base is carried.inside
            for each in loop.body
        )
        start = carried.initial
        return self._places.get(start) if steps and isinstance(start, ir.Value) else None

    def _loop(self, loop: ir.Loop) -> None:
        note, trips = self.graph.note, None
        count: list[Limb] = []
        if isinstance(loop.count, ir.Const):
            trips = loop.count.value
            count = self.tiles.constant(trips, max(1, self.tiles.count((trips - 1).bit_length())))
        elif loop.count:
            count = self.clean(loop.count)
            while len(count) > 1 and count[-1] == 0:
                count.pop()
        widths = [self._carried_width(each) for each in loop.carried]

        def cleaned(ends: list[ir.Operand]) -> list[list[Limb]]:
            return [
                self.tiles.clean(self.word(end), width)
                for end, width in zip(ends, widths, strict=True)
            ]

        def defined(values: list[ir.Value]) -> list[list[Node]]:
            return [
                self._define(value, "carried", width)
                for value, width in zip(values, widths, strict=True)
            ]

        initial = cleaned([each.initial for each in loop.carried])
        inside = defined([each.inside for each in loop.carried])
        for each, nodes in zip(loop.carried, inside, strict=True):
            if (start := self._stream_start(loop, each)) is not None:
                self._places[each.inside] = replace(start, base=tuple(nodes), offset=0)
        with self.graph.nested() as body:
            self._block(loop.body)
            following = cleaned([each.next for each in loop.carried])
            test = None if loop.repeat is None else self._test(loop.repeat)
        results = defined([each.result for each in loop.carried])
        carried = [
            limbs.Carried(*each)
            for word in zip(inside, initial, following, results, strict=True)
            for each in zip(*word, strict=True)
        ]
        self.graph.add(limbs.Loop(carried, body, count, test, trips, note))

    def _branch(self, branch: ir.If) -> None:
        note, test = self.graph.note, self._test(branch.condition)
        with self.graph.nested() as then:
            self._block(branch.then)
            if_true = [self.clean(each.then) for each in branch.merged]
        with self.graph.nested() as otherwise:
            self._block(branch.otherwise)
            if_false = [self.clean(each.otherwise) for each in branch.merged]
        merged = []
        for each, a, b in zip(branch.merged, if_true, if_false, strict=True):
            results = self._define(each.result, "result")
            for i, (result, x, y) in enumerate(zip(results, a, b, strict=True)):
                result.ones = limbs.ones(x) | limbs.ones(y)
                if isinstance(x, int) and x == y:
                    self._words[each.result][i] = x
                else:
                    merged.append(limbs.Merged(result, x, y))
        self.graph.add(limbs.Branch(test, then, otherwise, merged, note))
