"""Packs work on neighbouring bytes into work on whole registers.

It starts from narrow stores that lie side by side and from words that are joined from narrow
parts, and follows the operands for as long as every lane does the same. Loads only move up, and
stores down.
"""

from bisect import bisect
from collections import defaultdict
from dataclasses import replace

from . import ir
from .arithmetic import ones
from .ir import Address, Const, Kind, Operand, Value
from .traits import Traits
from .work import may_be_set

Lanes = tuple[Operand, ...]
_BITWISE = (Kind.AND, Kind.OR, Kind.XOR, Kind.NOT)
_DEEPEST = 40


def packed(body: list[ir.Statement], traits: Traits) -> list[ir.Statement] | None:
    """A new block, which still needs cleaning, or None if there is nothing to pack."""
    block = _Block(body, traits)
    changed = block.pack()
    rebuilt: list[ir.Statement] = []
    for position, statement in enumerate(body):
        inner = [packed(nested, traits) for nested in ir.blocks(statement)]
        changed |= any(inner)
        if isinstance(statement, ir.Loop) and inner[0]:
            statement = replace(statement, body=inner[0])
        elif isinstance(statement, ir.If) and any(inner):
            then, otherwise = inner[0] or statement.then, inner[1] or statement.otherwise
            statement = replace(statement, then=then, otherwise=otherwise)
        rebuilt += [*block.before[position], *block.instead.get(position, [statement])]
    return rebuilt if changed else None


class _Block:
    def __init__(self, body: list[ir.Statement], traits: Traits) -> None:
        self.body, self.traits = body, traits
        self.before: dict[int, list[ir.Statement]] = defaultdict(list)
        self.instead: dict[int, list[ir.Statement]] = {}
        self.made = {
            statement.result: (position, statement)
            for position, statement in enumerate(body)
            if isinstance(statement, ir.Op | ir.Load)
        }
        self.accesses: dict[ir.Root | None, list[int]] = defaultdict(list)  # None is for all
        for position, statement in enumerate(body):
            if isinstance(statement, ir.Load | ir.Store):
                self.accesses[statement.address.base].append(position)
            elif isinstance(statement, ir.Call | ir.Loop | ir.If):
                self.accesses[None].append(position)
        self.words: dict[Lanes, Operand] = {}
        self.position = 0
        self.merged = False  # whether the latest seed has saved anything

    def pack(self) -> bool:
        seeds: dict[int, list[int]] = {group[-1]: group for group in self._store_groups()}
        for position, statement in enumerate(self.body):
            self.position, self.merged = position, False
            if self.position in seeds:
                self._stores(seeds[self.position])
            elif self._is_join(statement):
                assert isinstance(statement, ir.Op)
                copy = ir.Op(
                    statement.result, Kind.EXTRACT, (self._word(statement.args), Const(16, 0))
                )
                if self.merged:
                    self.instead[self.position] = [replace(copy, note=statement.note)]
        return bool(self.instead)

    def _is_join(self, op: ir.Statement) -> bool:
        if not isinstance(op, ir.Op) or op.kind is not Kind.CONCAT or not op.result.secret:
            return False
        alike = all(isinstance(arg, Value) and arg.width == op.args[0].width for arg in op.args)
        return alike and op.args[0].width < self.traits.word_bits and op.result.width <= 32

    def _store_groups(self) -> list[list[int]]:
        """The positions of stores that fill a register, if each may wait for the last."""
        waiting: dict[object, dict[int, int]] = defaultdict(dict)
        groups, size = [], self.traits.word_bytes
        for position, store in enumerate(self.body):
            if isinstance(store, ir.Store) and (width := store.value.width // 8) * 2 <= size:
                address = store.address
                known = waiting[address.base, address.index, width]
                known[address.offset] = position
                for first in range(address.offset - size + width, address.offset + 1, width):
                    offsets = range(first, first + size, width)
                    if all(offset in known for offset in offsets):
                        group = [known[offset] for offset in offsets]
                        if self._may_join(group):
                            groups.append(sorted(known.pop(offset) for offset in offsets))
                            break
        return groups

    def _access(self, position: int) -> ir.Load | ir.Store:
        statement = self.body[position]
        assert isinstance(statement, ir.Load | ir.Store)
        return statement

    def _between(self, root: ir.Root | None, first: int, last: int) -> list[int]:
        positions = self.accesses[root]
        return positions[bisect(positions, first) : bisect(positions, last)]

    def _may_join(self, group: list[int]) -> bool:
        """Whether nothing comes between these loads, or stores, which have rising addresses."""
        lowest, first, last = self._access(group[0]), min(group), max(group)
        if not self.traits.unaligned_words and lowest.address.align < self.traits.word_bytes:
            return False
        if self._between(None, first, last):
            return False
        for position in self._between(lowest.address.base, first, last):
            other = self._access(position)
            if position not in group:
                harmless = isinstance(other, ir.Load) and isinstance(lowest, ir.Load)
                gap = other.address.offset - lowest.address.offset
                if not harmless and (
                    other.address.index is not lowest.address.index
                    or any(
                        -_bytes(other) < gap - lane * _bytes(lowest) < _bytes(lowest)
                        and (position > at) == isinstance(lowest, ir.Store)
                        for lane, at in enumerate(group)
                    )
                ):
                    return False
        return True

    def _stores(self, group: list[int]) -> None:
        stores = sorted(map(self._access, group), key=lambda store: store.address.offset)
        word = self._word(tuple(store.value for store in stores if isinstance(store, ir.Store)))
        if self.merged:
            self.instead |= {position: [] for position in group}
            self.instead[group[-1]] = [ir.Store(word, stores[0].address, note=stores[0].note)]

    def _op(self, kind: Kind, width: int, *args: Operand) -> Value:
        result = Value(width, any(arg.secret for arg in args))
        self.before[self.position].append(ir.Op(result, kind, args, self.body[self.position].note))
        return result

    def _word(self, lanes: Lanes, depth: int = 0) -> Operand:
        """The lanes side by side, the first lowest."""
        lane, width = lanes[0].width, lanes[0].width * len(lanes)
        for turn in range(len(lanes)):
            if known := self.words.get(lanes[turn:] + lanes[:turn]):
                self.merged = True
                return self._op(Kind.ROTL, width, known, Const(16, turn * lane)) if turn else known
        found = self._alike(lanes, depth) if depth < _DEEPEST else None
        self.merged |= found is not None or all(isinstance(word, Const) for word in lanes)
        self.words[lanes] = found or self._op(Kind.CONCAT, width, *lanes)
        return self.words[lanes]

    def _alike(self, lanes: Lanes, depth: int) -> Operand | None:
        made = [self.made.get(lane) if isinstance(lane, Value) else None for lane in lanes]
        loads = [pair for pair in made if pair and isinstance(pair[1], ir.Load)]
        if len(loads) == len(lanes):
            return self._load([position for position, _ in loads])
        ops = [pair[1] for pair in made if pair and isinstance(pair[1], ir.Op)]
        if len(ops) < len(lanes) or len(set(lanes)) < len(lanes):
            return None
        if any(op.kind is not ops[0].kind or not op.result.secret for op in ops):
            return None
        return self._operation(ops, depth + 1)

    def _load(self, positions: list[int]) -> Operand | None:
        loads = [self._access(position) for position in positions]
        for order in (1, -1):
            start, size = loads[::order][0].address, _bytes(loads[0])
            wanted = [(start.base, start.index, start.offset + n * size) for n in range(len(loads))]
            found = [_place(load.address) for load in loads[::order]]
            if found == wanted and (order > 0 or size == 1) and self._may_join(positions[::order]):
                secret = any(value.secret for load in loads for value in ir.results(load))
                word = Value(8 * size * len(loads), secret)
                self.before[min(positions)].append(ir.Load(word, start, note=loads[0].note))
                return word if order > 0 else self._op(Kind.BSWAP, word.width, word)
        return None

    def _operation(self, ops: list[ir.Op], depth: int) -> Operand | None:
        kind, lane, last = ops[0].kind, ops[0].result.width, ops[0].args[-1]
        width, columns = lane * len(ops), list(zip(*(op.args for op in ops), strict=False))
        if kind in _BITWISE:
            return self._op(kind, width, *(self._word(column, depth) for column in columns))
        if kind is Kind.EXTRACT:
            whole = len(set(columns[0])) == 1
            self.merged |= whole  # the parts will be seen to be one word again
            return None
        if not isinstance(last, Const) or set(columns[-1]) != {last} or columns[0][0].width != lane:
            return None
        if kind in (Kind.SHL, Kind.SHR):
            kept = ones(lane) << last.value if kind is Kind.SHL else ones(lane) >> last.value
            mask = sum((kept & ones(lane)) << low for low in range(0, width, lane))
            shifted = self._op(kind, width, self._word(columns[0], depth), last)
            return self._op(Kind.AND, width, shifted, Const(width, mask))
        if kind is Kind.MUL and all(may_be_set(x) * last.value <= ones(lane) for x in columns[0]):
            return self._op(kind, width, self._word(columns[0], depth), last)
        return None


def _bytes(access: ir.Load | ir.Store) -> int:
    return (access.result if isinstance(access, ir.Load) else access.value).width // 8


def _place(address: Address) -> tuple[ir.Root, Value | None, int]:
    return address.base, address.index, address.offset
