"""Adds up a heap of numbers and products with the fewest and shortest carry chains.

Numbers that do not overlap share a chain, single bits ride in as carries, and a product takes the
addends that cannot make it overflow.
"""

from dataclasses import dataclass, replace

from . import rows
from .graph import ONES, SET, WINDOW, ZERO, Flag, Graph, Number, literal, size_of, unsigned
from .squares import square


@dataclass(frozen=True)
class Row:
    """sign * number * 256^start. `rank` breaks ties in the order of adding."""

    number: Number
    start: int
    sign: int
    rank: int

    @property
    def end(self) -> int:
        return self.start + len(self.number.bytes)

    def number_from(self, start: int) -> Number:
        gap, number = self.start - start, self.number
        return Number([*[ZERO] * gap, *number.bytes], number.low << 8 * gap, number.high << 8 * gap)


@dataclass(frozen=True, eq=False)
class Carry:
    flag: Flag
    start: int
    sign: int


def _low_ones(number: Number) -> int:
    return next((at for at, byte in enumerate(number.bytes) if byte is not ONES), len(number.bytes))


class Heap:
    """A sum modulo 256^length."""

    def __init__(self, graph: Graph, length: int, strip: int = 0, squares: bool = True) -> None:
        self.graph, self.length = graph, length
        self.strip, self.squares = min(strip or rows.STRIP, rows.STRIP), squares
        self.rows: list[Row] = []
        self.carries: list[Carry] = []
        self.products: list[tuple[Row, Number]] = []
        self.rank = 0

    def add(self, number: Number, start: int = 0, sign: int = 1) -> None:
        if start >= self.length or not number.bytes:
            return
        self.rank += 1
        if number.low == number.high:
            value = number.low
            zeros = ((value & -value).bit_length() - 1) // 8
            start, sign = start + zeros, sign if value > 0 else -sign
            number = literal(abs(value) >> 8 * zeros)
            if start >= self.length:
                return
            if _low_ones(number) > 3:  # one less than a short number
                self.add(literal(number.low + 1), start, sign)
                self.add(literal(1), start, -sign)
                return
        if (number.low, number.high) in ((0, 1), (-1, 0), (1, 1)):
            flag = self.graph.flag_of(number.bytes[0], is_mask=number.low < 0)
            if flag is not None:
                self.carries.append(Carry(flag, start, -sign if number.low < 0 else sign))
        else:
            self.rows.append(Row(self._clipped(number, start), start, sign, self.rank))

    def add_product(self, x: Number, y: Number, start: int = 0, sign: int = 1) -> None:
        if start < self.length and x.bytes and y.bytes:
            self.rank += 1
            self.products.append((Row(x, start, sign, self.rank), y))

    def total(self) -> Number:
        for row, other in self.products:
            self.rows.append(self._product(row, other))
        self._settle_carries()
        total = self._accumulate(self._packed(self.rows), None)
        left = [self._bit_row(carry) for carry in self.carries]
        self.carries = []
        total = self._accumulate(self._packed(left), total)
        if total is None:
            return literal(0)
        if total.sign < 0:
            total = self._combine(Row(literal(0), total.start, 1, 0), total, True)
        return total.number_from(0)

    def _clipped(self, number: Number, start: int) -> Number:
        room = self.length - start
        return unsigned(number.bytes[:room]) if len(number.bytes) > room else number

    def _bit_row(self, carry: Carry) -> Row:
        self.graph.cut()
        if carry.sign < 0 and carry.flag.mask and carry.start == self.length - 1:
            return Row(Number([carry.flag.mask], -1, 0), carry.start, 1, self.rank)
        number = Number([self.graph.bit(carry.flag)], int(carry.flag is SET), 1)
        return Row(number, carry.start, carry.sign, self.rank)

    def _product(self, row: Row, y: Number) -> Row:
        x, room = row.number, self.length - row.start
        high = x.high * y.high
        if x is y and self.squares:
            parts = square(self.graph, x.bytes, self.strip)
        else:
            beside_x, beside_y = self._addend(row, len(x.bytes)), self._addend(row, len(y.bytes))
            high += beside_x.high + beside_y.high
            parts = rows.multiply(
                self.graph,
                x.bytes,
                y.bytes,
                beside_x.bytes,
                beside_y.bytes,
                min(room, size_of(0, high)),
                self.strip,
            )
        size = size_of(0, high)
        parts = [*parts, *[ZERO] * size][:size]
        return replace(row, number=self._clipped(Number(parts, 0, high), row.start))

    def _addend(self, product: Row, length: int) -> Number:
        """Takes the longest row that lies within the low `length` bytes of a product."""
        fitting = [
            row
            for row in self.rows
            if row.sign == product.sign
            and row.number.low >= 0
            and product.start <= row.start
            and row.end <= product.start + length
        ]
        if not fitting:
            return literal(0)
        best = max(fitting, key=lambda row: row.end - row.start)
        self.rows.remove(best)
        return best.number_from(product.start)

    def _settle_carries(self) -> None:
        """Bits for which no chain will start nearby become rows."""
        kept: list[Carry] = []
        for carry in self.carries:
            near = [row for row in self.rows if row.start <= carry.start + 2 < row.end + 2]
            starting = sum(
                row.start >= carry.start and (carry.sign > 0 or row.sign < 0) for row in near
            )
            if sum(other.start == carry.start for other in kept) < min(starting, len(near) - 1):
                kept.append(carry)
            else:
                self.rows.append(self._bit_row(carry))
        self.carries = kept

    def _packed(self, loose: list[Row]) -> list[Row]:
        """Joins rows that do not overlap, and puts those that end first ahead."""
        packed: list[Row] = []
        for row in sorted(loose, key=lambda row: row.start):
            below = [
                index
                for index, other in enumerate(packed)
                if other.sign == row.sign and other.number.low >= 0 and other.end <= row.start
            ]
            if not below:
                packed.append(row)
                continue
            index = max(below, key=lambda index: packed[index].end)
            lower = packed[index]
            upper = row.number_from(lower.start)
            parts = [*lower.number.bytes, *upper.bytes[len(lower.number.bytes) :]]
            number = Number(parts, lower.number.low + upper.low, lower.number.high + upper.high)
            packed[index] = Row(number, lower.start, row.sign, min(lower.rank, row.rank))
        ordered: list[Row] = []
        packed.sort(key=lambda row: row.end)
        while packed:
            alike = [row for row in packed if row.end <= packed[0].end + 2]
            ordered += sorted(alike, key=lambda row: row.rank)
            packed = packed[len(alike) :]
        return ordered

    def _accumulate(self, ordered: list[Row], total: Row | None) -> Row | None:
        for row in ordered:
            total = row if total is None else self._combine(total, row, row is ordered[-1])
        return total

    def _combine(self, left: Row, right: Row, last: bool) -> Row:
        adding = left.sign == right.sign
        if not adding and left.sign < 0:
            left, right = right, left
        begins = max(left.start, right.start) if adding else right.start
        usable = [
            carry
            for carry in self.carries
            if carry.sign == right.sign
            and carry.start <= begins
            and (last or carry.start >= begins - 2)
        ]
        carry = max(usable, key=lambda carry: carry.start, default=None)
        start = min(left.start, right.start, carry.start if carry else begins)
        x, y = left.number_from(start), right.number_from(start)
        extra = 0
        if carry:
            self.carries.remove(carry)
            begins, extra = carry.start, 1 << 8 * (carry.start - start)
        low, high = (
            (x.low + y.low, x.high + y.high + extra)
            if adding
            else (x.low - y.high - extra, x.high - y.low)
        )
        size = min(size_of(low, high), self.length - start)
        graph = self.graph
        graph.cut()
        xs, ys = x.extended(graph, size), y.extended(graph, size)
        operate = graph.add if adding else graph.subtract
        parts, flag = [], None
        for index in range(size):
            column = start + index
            if column % WINDOW == 0 and column > begins + 2 and size - index > 2:
                graph.cut()
            if carry and column == carry.start:
                flag = carry.flag
            byte, flag = operate(xs[index], ys[index], flag)
            parts.append(byte)
        number = Number(parts, low, high) if size == size_of(low, high) else unsigned(parts)
        return Row(number, start, left.sign, left.rank)
