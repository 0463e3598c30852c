"""Turns a bounded-integer program, in normal form, into steps on bytes."""

from codegen.flow.formula import Place
from codegen.formula.integer.ir import Bits, Const, Flip, Input, Mask, Output, Program, Sum, Value
from codegen.formula.integer.plan import Plan

from . import rows
from .graph import ZERO, Byte, Flag, Graph, Number, constant, literal
from .heap import Heap


class Lowering:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.graph = Graph()
        self.numbers: dict[Value, Number] = {}
        self.inputs: dict[Place, Byte] = {}
        self.tops: dict[tuple[Value, int], Bits] = {}
        self.doubled: dict[Byte, Byte] = {}

    def run(self, program: Program) -> Graph:
        self.tops = {
            (value.source, value.start): value
            for value in program.values
            if isinstance(value, Bits) and value.bits > 1
        }
        for value in program.values:
            self.graph.note = value.note
            if isinstance(value, Output):
                self._output(value)
            elif value not in self.numbers:
                self._lower(value)
        return self.graph

    def _lower(self, value: Value) -> None:
        self.graph.cut()
        parts = self._bytes(value, value.words(8))
        if value.low >= 0 and parts and parts[-1].constant is None and not parts[-1].place:
            parts[-1].high = min(parts[-1].high, value.high >> 8 * (len(parts) - 1))
        if (value.low, value.high) == (-1, 0):
            self.graph.flag_of(parts[0], is_mask=True)
        for pair in zip(parts[::2], parts[1::2], strict=False):
            if all(byte.constant is None and byte.mate is None for byte in pair):
                pair[1].mate, pair[0].mate = pair
        self.numbers[value] = Number(parts, value.low, value.high)

    def _bytes(self, value: Value, size: int) -> list[Byte]:
        match value:
            case Input():
                return [
                    self._input(value.place.at(index), value.high >> 8 * index)
                    for index in range(size)
                ]
            case Const():
                return list(literal(value.value).bytes)
            case Sum():
                return self._wrapped(self._sum(value, size), value.wrap)
            case Bits():
                return self._slice(value, size)
            case Mask():
                return self._bitwise(value, size)
            case Flip():
                return self._wrapped(self._bitwise(value, size), value.count)
        raise TypeError(f"cannot lower {type(value).__name__}")

    def _input(self, place: Place, high: int) -> Byte:
        byte = self.inputs.setdefault(place, Byte(0, place=place))
        byte.high = max(byte.high, min(high, 255))
        return byte

    def _output(self, output: Output) -> None:
        parts = self.numbers[output.source].extended(self.graph, output.size)
        # A store waits for every read of what it may overwrite, so it must not be one itself.
        for index, byte in enumerate(parts):
            self.graph.cut_at(index, len(parts))
            parts[index] = self.graph.step("copy", (byte,)) if byte.place else byte
        for index, byte in enumerate(parts):
            self.graph.cut_at(index, len(parts))
            self.graph.store(byte, output.place.at(index))

    def _slice(self, value: Bits, size: int) -> list[Byte]:
        parts = self._shifted(value, size)
        # Where the bits above are wanted too, their shift doubles this top byte: halve it again.
        top = self.tops.get((value.source, value.count or 0))
        if top and value.start == 0 and value.count == 8 * size - 1 and size <= 2:
            if top not in self.numbers:
                self._lower(top)
                self.graph.cut()
            if parts[-1] in self.doubled:
                return [*parts[:-1], self.graph.step("lsr", (self.doubled[parts[-1]],), 127)]
        return self._wrapped(parts, value.count)

    def _wrapped(self, parts: list[Byte], bits: int | None) -> list[Byte]:
        if bits is None or bits >= 8 * len(parts):
            return parts
        return [*parts[:-1], self.graph.both(parts[-1], constant((1 << bits % 8) - 1))]

    def _sum(self, value: Sum, size: int) -> list[Byte]:
        heap = Heap(self.graph, size, self.plan.block, self.plan.dedicated_square)
        for term in value.terms:
            factors = [self.numbers[factor] for factor in term.factors]
            start, sign = term.shift // 8, 1 if term.coefficient > 0 else -1
            if not factors:
                heap.add(literal(term.coefficient))
                continue
            assert term.coefficient == sign << 8 * start, "the sum is not in normal form"
            if len(factors) == 1:
                heap.add(factors[0], start, sign)
            else:
                heap.add_product(factors[0], factors[1], start, sign)
        return heap.total().extended(self.graph, size)

    def _bitwise(self, value: Mask | Flip, size: int) -> list[Byte]:
        (mask,) = self.numbers[value.condition].extended(self.graph, 1)
        operate = self.graph.both if isinstance(value, Mask) else self.graph.differ
        parts = []
        for index, byte in enumerate(self.numbers[value.source].extended(self.graph, size)):
            self.graph.cut_at(index, size)
            parts.append(operate(byte, mask))
        return parts

    def _shifted(self, value: Bits, size: int) -> list[Byte]:
        graph, source = self.graph, self.numbers[value.source]
        if not size or not source.bytes:
            return [ZERO] * size
        if source.low < 0 and value.start >= value.source.bits - 1:
            sign = source.sign(graph)
            if value.count == 1:
                return [graph.bit(graph.flag_of(sign, is_mask=True))]
            return [sign] * size
        first, down = divmod(value.start, 8)
        wanted = 8 * size if value.count is None else min(8 * size, value.count)
        end = first + (down + wanted + 7) // 8
        # Going right, a signed number's own top byte stands in for its extension.
        arithmetic = source.low < 0 and end > len(source.bytes) >= first + size
        right = down and (down < 4 or (down < 6 and end - first <= 2))
        whole = source.extended(graph, len(source.bytes) if right and arithmetic else max(end, 0))
        parts = [*[ZERO] * -first, *whole[max(first, 0) :]]
        if right:
            return self._right(parts, down, arithmetic)[:size]
        if not down:
            return parts[:size]
        shifted, carry = self._left([*parts, ZERO][: size + 1], 8 - down)
        if carry and value.low < 0 and len(parts) > size:  # what fell out was a copy of the sign
            graph.signs[shifted[-1]] = carry
        return shifted[1:]

    def _left(self, parts: list[Byte], amount: int) -> tuple[list[Byte], Flag | None]:
        graph, carry = self.graph, None
        if amount == 4 and len(parts) > 4:  # as a product, a byte takes under four cycles
            return rows.multiply(graph, parts, [constant(16)], [], [], len(parts)), None
        for _ in range(amount):
            carry, doubled = None, []
            for index, byte in enumerate(parts):
                if index != 1:  # the first byte gives only its top bits
                    graph.cut_at(max(index - 1, 0), len(parts) - 1)
                twice, carry = graph.add(byte, byte, carry)
                if index == 0 and twice.constant is None:
                    self.doubled[byte] = twice
                doubled.append(twice)
            parts = doubled
        return parts, carry

    def _right(self, parts: list[Byte], amount: int, arithmetic: bool) -> list[Byte]:
        graph = self.graph
        halved = list(parts)
        for _ in range(amount):
            carry: Flag | None = None
            for index in reversed(range(len(parts))):
                graph.cut_at(len(parts) - 1 - index, len(parts))
                byte = halved[index]
                if carry is None and byte is ZERO:
                    continue
                signed = arithmetic and index == len(parts) - 1
                high = 255 if signed or carry else byte.high >> 1
                before, carry = carry, Flag()
                halved[index] = graph.step("asr" if signed else "lsr", (byte,), high, before, carry)
        return halved
