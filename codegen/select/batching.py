"""Gathers reads of tables by secret indexes that do not depend on each other, to make them at once.

This is for the default policy, under which a read on its own is a circuit or a scan.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from codegen.flow import ir
from codegen.flow.estimate import estimate
from codegen.flow.ir import Const, Kind, Operand, Value
from codegen.flow.traits import Traits
from codegen.labels import tag

from .lanes import Sliced, Table, index_bits, is_affine, side_by_side
from .rewriting import Code, Definitions, with_blocks

_MOST_INDEX_BITS = 8
_MOST_SIDE_BY_SIDE_BITS = 6
_FURTHEST = 2000
"""How many statements a batch may span."""
_SMALL_KERNEL = 250
"""In bytes: a copy of this much is better than a call."""


@dataclass(frozen=True, eq=False)
class _Read:
    """One lookup, or the XOR of several in affine tables."""

    statement: ir.Lookup | ir.Op
    lookups: tuple[ir.Lookup, ...]
    tables: tuple[Table, ...]
    outputs: int
    indexes: tuple[tuple[Operand, int, int], ...]
    """Where the bits of the indexes lie: a word, the lowest bit in it, and how many."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.outputs, *(bits for _, _, bits in self.indexes)


@dataclass(frozen=True)
class Batcher:
    traits: Traits
    single_cost: Callable[[ir.Lookup], float]
    define: Callable[[ir.Function], str]

    def function(self, function: ir.Function) -> ir.Function:
        made = Definitions(function)
        reads = _reads(function, made, self.traits.word_bits)
        if not reads:
            return function
        sites = Counter(read.tables for read in reads.values())
        return with_blocks(function, lambda body: self._block(body, reads, sites))

    def _block(
        self,
        body: list[ir.Statement],
        reads: dict[ir.Statement, _Read],
        sites: Counter[tuple[Table, ...]],
    ) -> list[ir.Statement]:
        body, at = list(body), 0
        while at < len(body):
            if body[at] in reads:
                window = body[at : at + _FURTHEST]
                batch = _independent(window, reads)
                before = _needed_for(batch, window)
                code = Code(body[at].note)
                self._lower(code, batch, sites)
                gone = {*before, *(reads.pop(read.statement).statement for read in batch)}
                rest = [statement for statement in window if statement not in gone]
                body[at : at + len(window)] = [*before, *code.body, *rest]
                at += len(before) + len(code.body)
            else:
                at += 1
        return body

    def _lower(self, code: Code, batch: list[_Read], sites: Counter[tuple[Table, ...]]) -> None:
        """By the cheaper of two ways: each table sliced or read singly, or all side by side."""
        groups: dict[tuple[Table, ...], list[_Read]] = defaultdict(list)
        for read in (batch := _in_order_of_bits(batch)):
            groups[read.tables].append(read)
        plans: list[tuple[list[_Read], Sliced | None]] = []
        total = 0.0
        for group in groups.values():
            for start in range(0, len(group), self.traits.word_bits):
                part = group[start : start + self.traits.word_bits]
                kernel, trial = self._kernel(part), Code(None)
                self._slice(trial, part, kernel, shared=False)
                singly = sum(self.single_cost(one) for read in part for one in read.lookups)
                cost = self._cycles(trial, part)
                plans.append((part, kernel if cost < singly else None))
                total += min(cost, singly)
        together = Code(code.note)
        if self._side_by_side(together, batch) and self._cycles(together, batch) < total:
            code.body += together.body
            return
        for part, chosen in plans:
            if chosen:
                self._slice(code, part, chosen, shared=sites[chosen.tables] > len(part))
            else:
                code.body += [read.statement for read in part]

    def _cycles(self, code: Code, reads: list[_Read]) -> float:
        return estimate(code.body, self.traits, [read.statement.result for read in reads]).cycles

    def _field(self, read: _Read) -> int:
        bits = max(*read.shape[1:], min(read.outputs, _MOST_INDEX_BITS))
        return 1 << (bits - 1).bit_length()

    def _kernel(self, reads: list[_Read]) -> Sliced:
        first, word = reads[0], self.traits.word_bits
        field = self._field(first)
        rows = 1 << (-(-len(reads) * field // word) - 1).bit_length()
        return Sliced(
            first.tables, first.shape[1:], first.outputs, len(reads) == 1, field, rows, word
        )

    def _slice(
        self,
        code: Code,
        reads: list[_Read],
        kernel: Sliced,
        shared: bool,
    ) -> None:
        lanes = kernel.word // kernel.field
        rows = [
            self._packed(code, reads[row * lanes : (row + 1) * lanes], number)
            for number in range(len(kernel.inputs))
            for row in range(kernel.rows)
        ]
        called = shared and self._call(code, kernel, rows, reads[0].lookups[0].name)
        results = called or kernel.build(code, rows)
        for number, read in enumerate(reads):
            row, lane = divmod(number, lanes)
            _unpack(code, read, results[row :: kernel.rows], lane, kernel.field)

    def _call(self, code: Code, kernel: Sliced, rows: list[Operand], name: str) -> list[Operand]:
        """Nothing, if the kernel is small or its rows do not fit in registers."""
        inner = Code(code.note)
        parameters = [Value(kernel.word, secret=True) for _ in rows]
        results = kernel.build(inner, parameters)
        flash = estimate(inner.body, self.traits, results).flash
        fits = max(len(rows), len(results)) * kernel.word <= 6 * self.traits.register_bytes
        if not fits or (flash < _SMALL_KERNEL and not self.traits.for_size):
            return []
        width = len(results) * kernel.word
        whole = inner.op(Kind.CONCAT, *results, width=width)
        symbol = f"look_up_{name}_{tag((kernel.tables, kernel.inputs, kernel.single, kernel.rows))}"
        joined = code.op(Kind.CONCAT, *rows, width=len(rows) * kernel.word)
        parameter, start = Value(joined.width, secret=True), Code(code.note)
        for number, row in enumerate(parameters):
            start.define(
                row, start.op(Kind.EXTRACT, parameter, number * row.width, width=row.width)
            )
        callee = self.define(
            ir.Function(symbol, False, [parameter], start.body + inner.body, whole)
        )
        result = Value(width, secret=True)
        code.body.append(ir.Call(callee, (joined,), result, code.note))
        return [
            code.op(Kind.EXTRACT, result, low, width=kernel.word)
            for low in range(0, width, kernel.word)
        ]

    def _side_by_side(self, code: Code, reads: list[_Read]) -> bool:
        first = reads[0]
        field, (outputs, *indexes) = self._field(first), first.shape
        lanes = self.traits.word_bits // field
        if lanes < 2 or outputs > field or indexes[1:] or indexes[0] > _MOST_SIDE_BY_SIDE_BITS:
            return False
        for start in range(0, len(reads), lanes):
            part = reads[start : start + lanes]
            row = self._packed(code, part, 0)
            row = side_by_side(code, row, [read.tables[0] for read in part], field)
            for lane, read in enumerate(part):
                _unpack(code, read, [row], lane, field)
        return True

    def _packed(self, code: Code, reads: list[_Read], number: int) -> Operand:
        """The indexes side by side in a row. Those that already lie so are taken together."""
        runs: list[tuple[Operand, int, int]] = []
        for read in reads:
            field = self._field(read)
            word, low, _ = read.indexes[number]
            if runs and runs[-1][0] is word and sum(runs[-1][1:]) == low:
                runs[-1] = word, runs[-1][1], runs[-1][2] + field
            else:
                runs.append((word, low, field))
        parts = [
            code.resized(code.op(Kind.EXTRACT, word, low, width=min(bits, word.width - low)), bits)
            for word, low, bits in runs
        ]
        if spare := self.traits.word_bits - sum(part.width for part in parts):
            parts.append(Const(spare, 0))
        return code.op(Kind.CONCAT, *parts, width=self.traits.word_bits)


def _unpack(code: Code, read: _Read, rows: Sequence[Operand], lane: int, field: int) -> None:
    result = read.statement.result
    parts = [code.op(Kind.EXTRACT, row, lane * field, width=field) for row in rows]
    joined = code.op(Kind.CONCAT, *parts, width=field * len(parts))
    code.define(result, code.resized(joined, result.width))


def _origin(word: Operand, bits: int, made: Definitions) -> tuple[Operand, int]:
    """The word, and the place in it, that the low bits were first taken from."""
    low = 0
    while op := made.ops.get(word):
        source, last = op.args[0], op.args[-1]
        constant = last.value if isinstance(last, Const) else None
        moved = low + (constant or 0) if op.kind in (Kind.EXTRACT, Kind.SHR) else low
        keeps = {
            Kind.EXTRACT: low + bits <= word.width,
            Kind.SHR: constant is not None,
            Kind.AND: constant is not None and not (~constant >> low) & ((1 << bits) - 1),
            Kind.CONCAT: True,
        }
        if not keeps.get(op.kind) or moved + bits > source.width or isinstance(source, Const):
            break
        word, low = source, moved
    return word, low


def _in_order_of_bits(batch: list[_Read]) -> list[_Read]:
    rank = {word: n for n, word in enumerate(dict.fromkeys(read.indexes[0][0] for read in batch))}
    return sorted(batch, key=lambda read: (rank[read.indexes[0][0]], read.indexes[0][1]))


def _reads(function: ir.Function, made: Definitions, word: int) -> dict[ir.Statement, _Read]:
    reads: dict[ir.Statement, _Read] = {}
    for block in ir.all_blocks(function.body):
        near: dict[Operand, _Read] = {}
        for statement in block:
            if isinstance(statement, ir.Lookup) and statement.method != "scan":
                entries = statement.entries
                if 2 < len(entries) <= 1 << _MOST_INDEX_BITS:
                    table = entries + (0,) * ((1 << (len(entries) - 1).bit_length()) - len(entries))
                    index = (*_origin(statement.index, index_bits(table), made), index_bits(table))
                    read = _Read(
                        statement, (statement,), (table,), _outputs(max(entries)), (index,)
                    )
                    reads[statement] = near[statement.result] = read
            elif isinstance(statement, ir.Op) and statement.kind is Kind.XOR:
                parts = [near[x] for x in statement.args if x in near and len(made.users[x]) == 1]
                if len(parts) == 2 and all(is_affine(t) for part in parts for t in part.tables):
                    a, b = (reads.pop(part.statement) for part in parts)
                    reads[statement] = near[statement.result] = _joined(statement, a, b, word)
    return reads


def _joined(xor: ir.Op, a: _Read, b: _Read, word: int) -> _Read:
    """Indexes that lie side by side count as one."""
    if a.indexes[0][1] > b.indexes[0][1]:
        a, b = b, a
    (source, low, bits), (other, start, more) = a.indexes[-1], b.indexes[0]
    indexes = a.indexes + b.indexes
    if source is other and low + bits == start and bits + more <= word:
        indexes = (*a.indexes[:-1], (source, low, bits + more), *b.indexes[1:])
    return _Read(
        xor, a.lookups + b.lookups, a.tables + b.tables, max(a.outputs, b.outputs), indexes
    )


def _outputs(largest: int) -> int:
    return 1 << (largest.bit_length() - 1).bit_length()


def _straight(window: list[ir.Statement]) -> Iterator[ir.Statement]:
    for statement in window:
        if isinstance(statement, ir.Call | ir.Loop | ir.If):
            return
        yield statement


def _independent(window: list[ir.Statement], reads: dict[ir.Statement, _Read]) -> list[_Read]:
    """The first read, and the later ones of its shape that can be made at the same time."""
    shape = reads[window[0]].shape
    batch: list[_Read] = []
    late: set[Value] = set()
    stores: list[ir.Store] = []
    for statement in _straight(window):
        waits = not late.isdisjoint(ir.uses(statement))
        if isinstance(statement, ir.Store):
            stores.append(statement)
            waits = True
        elif isinstance(statement, ir.Load):
            waits = waits or any(_may_overlap(statement, store) for store in stores)
        elif (read := reads.get(statement)) is not None:
            if not waits and read.shape == shape:
                batch.append(read)
            waits = True
        if waits:
            late.update(ir.results(statement))
    return batch


def _needed_for(batch: list[_Read], window: list[ir.Statement]) -> list[ir.Statement]:
    needed = {value for read in batch for value in ir.uses(read.statement)}
    found = []
    for statement in reversed(list(_straight(window))):
        if not needed.isdisjoint(ir.results(statement)):
            needed.update(ir.uses(statement))
            found.append(statement)
    return found[::-1]


def _may_overlap(load: ir.Load, store: ir.Store) -> bool:
    a, b = load.address, store.address
    if isinstance(a.base, ir.Table):
        return False
    if a.base is b.base and a.index is b.index:
        return -load.result.width < 8 * (a.offset - b.offset) < store.value.width
    if isinstance(a.base, Value) and isinstance(b.base, Value):
        first, second = a.base.referent, b.base.referent
        return not (first and second) or first.family == second.family
    pointer = a.base if isinstance(a.base, Value) else b.base
    return not (isinstance(pointer, Value) and pointer.referent)
