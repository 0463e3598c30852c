"""Folds the linear work that follows reads of tables into wider tables, as AES's T-tables do.

A word is followed for as long as it is an XOR of functions of one index each. Where such a word
is at last needed, it is read from a table for each index. Narrow words that depend on the same
indices share their tables.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import repeat

from . import ir
from .arithmetic import evaluate
from .ir import Const, Kind, Operand, Value
from .traits import Traits
from .work import may_be_set, reads_directly

Entries = tuple[int, ...]
Terms = dict[Value, Entries]
"""The XOR of a table's entry at each index."""

_MOST_ENTRIES = 256
_WIDEST = 64
_PACKED_BITS = 32
_MOVING = (Kind.SHL, Kind.SHR, Kind.ROTL, Kind.EXTRACT, Kind.AND)  # linear, by a constant


def fused(function: ir.Function, traits: Traits) -> ir.Function | None:
    """A new function, which still needs cleaning, or None if no table would gain."""
    statements = list(ir.walk(function.body))
    if not any(
        isinstance(statement, ir.Lookup) and reads_directly(statement, traits)
        for statement in statements
    ):
        return None
    fuser = _Fuser(traits)
    for statement in statements:
        fuser.follow(statement)
    fuser.needed = {
        value
        for statement in statements
        if not (isinstance(statement, ir.Op) and statement.result in fuser.terms)
        for value in ir.uses(statement)
        if value in fuser.terms
    }
    body = fuser.block(function.body)
    return replace(function, body=body) if fuser.tables else None


class _Fuser:
    def __init__(self, traits: Traits) -> None:
        self.traits = traits
        self.terms: dict[Value, Terms] = {}
        self.names: dict[Value, str] = {}
        self.needed: set[Value] = set()
        self.tables: dict[Entries, tuple[Entries, int]] = {}  # each as a rotation of a stored one

    def follow(self, statement: ir.Statement) -> None:
        if isinstance(statement, ir.Lookup) and reads_directly(statement, self.traits):
            index, size = statement.index, may_be_set(statement.index) + 1
            if size <= _MOST_ENTRIES:
                self.terms[statement.result] = {index: (statement.entries + (0,) * size)[:size]}
                self.names[index] = statement.name
        elif isinstance(statement, ir.Op) and statement.result.secret:
            known = self.terms.keys() >= set(ir.uses(statement))
            if known and statement.result.width <= _WIDEST and (terms := self._of(statement)):
                self.terms[statement.result] = terms

    def _of(self, op: ir.Op) -> Terms | None:
        operands = [self.terms[arg] if isinstance(arg, Value) else {} for arg in op.args]
        indices = {index: len(entries) for terms in operands for index, entries in terms.items()}
        amount = op.args[-1]
        if op.kind in ir.SHIFTS and not isinstance(amount, Const):
            return None
        if len(indices) > 1 and not _is_linear(op):
            return None
        shape = tuple(Const(arg.width, 0) for arg in op.args)
        found = {}
        for number, (index, size) in enumerate(indices.items()):
            # A constant that is added in belongs to the first term alone.
            counts = number == 0 or op.kind in _MOVING
            columns = tuple(
                terms.get(index, arg.value * counts if isinstance(arg, Const) else 0)
                for arg, terms in zip(op.args, operands, strict=True)
            )
            kind = Kind.XOR if len(indices) > 1 and op.kind in (Kind.OR, Kind.ADD) else op.kind
            entries = _pointwise(kind, op.result.width, shape, columns, size)
            if any(entries):
                found[index] = entries
        return found

    def block(self, body: list[ir.Statement]) -> list[ir.Statement]:
        instead: dict[ir.Statement, list[ir.Statement]] = {}
        for group in self._groups(body):
            instead |= {op: [] for op in group}
            instead[group[0]] = [replace(new, note=group[0].note) for new in self._read(group)]
        rebuilt: list[ir.Statement] = []
        for statement in body:
            if isinstance(statement, ir.Loop):
                statement = replace(statement, body=self.block(statement.body))
            elif isinstance(statement, ir.If):
                arms = self.block(statement.then), self.block(statement.otherwise)
                statement = replace(statement, then=arms[0], otherwise=arms[1])
            rebuilt += instead.get(statement, [statement])
        return rebuilt

    def _groups(self, body: list[ir.Statement]) -> Iterator[list[ir.Op]]:
        """The words that are worth reading from new tables, those that share them together."""
        makers = {op.result: op for op in body if isinstance(op, ir.Op) and op.result in self.terms}
        alike: dict[object, list[ir.Op]] = defaultdict(list)
        for value, op in makers.items():
            if value in self.needed:
                alike[frozenset(self.terms[value]), value.width].append(op)
        for ops in alike.values():
            lanes = max(_PACKED_BITS // ops[0].result.width, 1)
            for start in range(0, len(ops), lanes):
                group = ops[start : start + lanes]
                if _real_work(group, makers) > 2 * len(self.terms[group[0].result]):
                    yield group

    def _read(self, group: list[ir.Op]) -> Iterator[ir.Op | ir.Lookup]:
        lane, total = group[0].result.width, None
        width = lane * len(group)
        for index in self.terms[group[0].result]:
            columns = zip(*(self.terms[op.result][index] for op in group), strict=True)
            entries = tuple(sum(x << n * lane for n, x in enumerate(row)) for row in columns)
            stored, turn = self._stored(entries, width)
            yield ir.Lookup(word := Value(width, True), f"{self.names[index]}_fused", stored, index)
            if turn:
                turned = ir.Op(Value(width, True), Kind.ROTL, (word, Const(16, turn)))
                word = turned.result
                yield turned
            if total:
                summed = ir.Op(Value(width, True), Kind.XOR, (total, word))
                word = summed.result
                yield summed
            total = word
        assert total
        for number, op in enumerate(group):
            yield ir.Op(op.result, Kind.EXTRACT, (total, Const(16, number * lane)))

    def _stored(self, entries: Entries, width: int) -> tuple[Entries, int]:
        """A rotation is free on a barrel shifter, so one table serves for all its rotations."""
        if entries not in self.tables:
            rotates = (
                self.traits.target.capabilities.barrel_shifter and width == self.traits.word_bits
            )
            for turn in range(width if rotates else 1):
                turned = tuple(evaluate(Kind.ROTL, width, (), (x, turn)) for x in entries)
                self.tables.setdefault(turned, (entries, turn))
        return self.tables[entries]


def _is_linear(op: ir.Op) -> bool:
    first, last = op.args[0], op.args[-1]
    if op.kind in (Kind.OR, Kind.ADD):
        return not may_be_set(first) & may_be_set(last)
    moves = op.kind in _MOVING and isinstance(last, Const)
    return moves or op.kind in (Kind.XOR, Kind.CONCAT, Kind.BSWAP)


@lru_cache(maxsize=4096)
def _pointwise(
    kind: Kind,
    width: int,
    shape: tuple[Operand, ...],
    columns: tuple[Entries | int, ...],
    size: int,
) -> Entries:
    rows = zip(*(repeat(x, size) if isinstance(x, int) else x for x in columns), strict=True)
    return tuple(evaluate(kind, width, shape, row) for row in rows)


def _real_work(group: list[ir.Op], makers: dict[Value, ir.Op]) -> int:
    """The operations between the old tables and these words."""
    seen, pending = set(group), list(group)
    for op in pending:
        fresh = {makers[value]: None for value in ir.uses(op) if value in makers}
        pending += [maker for maker in fresh if maker not in seen]
        seen.update(fresh)
    return sum(op.kind not in (Kind.CONCAT, Kind.EXTRACT) for op in seen)
