"""Many reads of tables at once, as word code. Each has a lane: a field of 2^k bits in a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from codegen.flow.ir import Const, Kind, Operand
from codegen.front.circuits import ONE, ZERO, Circuit, find_circuit, linear_circuit

from .rewriting import Code

Table = tuple[int, ...]
"""Its length is a power of two."""
_KINDS = {"and": Kind.AND, "or": Kind.OR, "xor": Kind.XOR}


def index_bits(table: Table) -> int:
    return len(table).bit_length() - 1


@cache
def is_affine(table: Table) -> bool:
    return all(table[x] == table[x & (x - 1)] ^ table[x & -x] ^ table[0] for x in range(len(table)))


@cache
def _circuit(tables: tuple[Table, ...], outputs: int) -> Circuit:
    """For one table, or for the XOR of several affine ones."""
    if len(tables) == 1 and not is_affine(tables[0]):
        return find_circuit(tables[0], outputs)
    columns = [t[1 << bit] ^ t[0] for t in tables for bit in range(index_bits(t))] + [0]
    for table in tables:
        columns[-1] ^= table[0]
    rows = (sum((c >> bit & 1) << i for i, c in enumerate(columns)) for bit in range(outputs))
    return linear_circuit(tuple(rows), len(columns) - 1)


@dataclass(frozen=True)
class Sliced:
    """The same tables in every lane. Each bit of the index gets a word, and one circuit serves all.

    The rows are transposed as far as their number allows, and shifts do the rest.
    """

    tables: tuple[Table, ...]
    inputs: tuple[int, ...]
    """The tables' index bits, as they are shared out between the sets of rows."""
    outputs: int
    single: bool
    field: int
    rows: int
    word: int

    def build(self, code: Code, rows: Sequence[Operand]) -> list[Operand]:
        """From `rows` rows for each input, to as many for each field's width of the result."""
        wires: list[Operand] = []
        for number, bits in enumerate(self.inputs):
            turned = self._transposed(code, rows[number * self.rows : (number + 1) * self.rows])
            for bit in range(bits):
                if bit >= self.rows:
                    turned.append(code.op(Kind.SHR, turned[bit - self.rows], self.rows))
                wires.append(turned[bit])
        circuit = _circuit(self.tables, self.outputs)
        for op, a, b in circuit.gates:
            made = code.op(Kind.NOT, wires[a]) if op == "not" else None
            wires.append(made or code.op(_KINDS[op], wires[a], wires[b]))
        fixed = {ZERO: Const(self.word, 0), ONE: Const(self.word, (1 << self.word) - 1)}
        planes = [fixed.get(wire) or wires[wire] for wire in circuit.outputs]
        planes += [fixed[ZERO]] * (-len(planes) % self.field)
        return [
            row
            for low in range(0, len(planes), self.field)
            for row in self._transposed(code, self._merged(code, planes[low : low + self.field]))
        ]

    def _pattern(self, bits: int, period: int) -> int:
        return sum(((1 << bits) - 1) << low for low in range(0, self.word, period))

    def _transposed(self, code: Code, rows: Sequence[Operand]) -> list[Operand]:
        result = list(rows)
        for distance in (1 << digit for digit in range(self.rows.bit_length() - 1)):
            for low in (row for row in range(self.rows) if not row & distance):
                a, b = result[low], result[low + distance]
                change = code.op(Kind.XOR, code.op(Kind.SHR, a, distance), b)
                change = code.op(Kind.AND, change, self._pattern(distance, 2 * distance))
                result[low + distance] = code.op(Kind.XOR, b, change)
                result[low] = code.op(Kind.XOR, a, code.op(Kind.SHL, change, distance))
        return result

    def _merged(self, code: Code, planes: list[Operand]) -> list[Operand]:
        if self.rows == self.field:
            return planes
        if self.single:
            bits = [code.op(Kind.EXTRACT, plane, 0, width=1) for plane in planes]
            return [code.resized(code.op(Kind.CONCAT, *bits, width=self.field), self.word)]
        rows: list[Operand] = []
        for number in range(self.rows):
            row: Operand | None = None
            for plane in reversed(planes[number :: self.rows]):
                part = code.op(Kind.AND, plane, self._pattern(self.rows, self.field))
                row = code.op(Kind.OR, part, code.op(Kind.SHL, row, self.rows)) if row else part
            assert row
            rows.append(row)
        return rows


def side_by_side(code: Code, row: Operand, tables: Sequence[Table], field: int) -> Operand:
    """A table of its own in each lane of one row, by f = f0 ^ (bit & (f0 ^ f1)) on constants."""
    lowest = sum(1 << low for low in range(0, row.width, field))
    masks = []
    for bit in range(index_bits(tables[0])):
        alone = code.op(Kind.AND, code.op(Kind.SHR, row, bit) if bit else row, lowest)
        spread = code.op(Kind.SHL, alone, field) if field < row.width else Const(row.width, 0)
        masks.append(code.op(Kind.SUB, spread, alone))
    zero = Const(row.width, 0)

    def expand(entries: list[int]) -> Operand:
        half = len(entries) // 2
        if not half:
            return Const(row.width, entries[0])
        change = expand([a ^ b for a, b in zip(entries[:half], entries[half:], strict=True)])
        term = zero if change == zero else code.op(Kind.AND, masks[half.bit_length() - 1], change)
        base = expand(entries[:half])
        return term if base == zero else base if term == zero else code.op(Kind.XOR, term, base)

    return expand(
        [
            sum(table[x] << (field * lane) for lane, table in enumerate(tables))
            for x in range(len(tables[0]))
        ]
    )
