"""Splits wide words into limbs, for a target whose own compiler stops at 64 bits.

Each wide result becomes a concatenation of limbs. The builder sees through those, so that in the
end nothing uses them.
"""

from collections.abc import Sequence

from . import ir
from .arithmetic import ones
from .builder import Builder
from .ir import Address, Const, Kind, Operand, Value
from .rewrite import Rewriter

WIDEST = 64
_LIMB = 32
_ZERO = Const(_LIMB, 0)


def narrow(function: ir.Function, builder: Builder) -> ir.Function:
    _split_variables(function.body)
    return _Narrower(builder).function(function)


def _pieces(width: int) -> list[tuple[int, int]]:
    return [(low, min(_LIMB, width - low)) for low in range(0, width, _LIMB)]


def _cut(word: Operand, body: list[ir.Statement]) -> list[Value]:
    parts = [Value(width, word.secret) for _, width in _pieces(word.width)]
    body += [
        ir.Op(part, Kind.EXTRACT, (word, Const(16, low)))
        for part, (low, _) in zip(parts, _pieces(word.width), strict=True)
    ]
    return parts


def _joined(word: Value, body: list[ir.Statement], position: int) -> list[Value]:
    parts = [Value(width, word.secret, word.name) for _, width in _pieces(word.width)]
    body.insert(position, ir.Op(word, Kind.CONCAT, tuple(parts)))
    return parts


def _split_variables(body: list[ir.Statement]) -> None:
    """Carry limbs, not wide words, round loops and out of branches."""
    rebuilt: list[ir.Statement] = []
    for statement in body:
        for block in ir.blocks(statement):
            _split_variables(block)
        after: list[ir.Statement] = []
        if isinstance(statement, ir.Loop):
            for variable in [
                variable for variable in statement.carried if variable.inside.width > WIDEST
            ]:
                statement.carried.remove(variable)
                statement.carried += map(
                    ir.Carried,
                    _joined(variable.inside, statement.body, 0),
                    _cut(variable.initial, rebuilt),
                    _cut(variable.next, statement.body),
                    _joined(variable.result, after, 0),
                )
        elif isinstance(statement, ir.If):
            for merge in [merge for merge in statement.merged if merge.result.width > WIDEST]:
                statement.merged.remove(merge)
                statement.merged += map(
                    ir.Merged,
                    _joined(merge.result, after, 0),
                    _cut(merge.then, statement.then),
                    _cut(merge.otherwise, statement.otherwise),
                )
        rebuilt += [statement, *after]
    body[:] = rebuilt


class _Narrower(Rewriter):
    def limbs(self, word: Operand) -> list[Operand]:
        return [self.b.resize(self.b.extract(word, *piece), _LIMB) for piece in _pieces(word.width)]

    def whole(self, limbs: Sequence[Operand], width: int) -> Operand:
        return self.b.resize(self.b.concat(limbs), width)

    def load(self, address: Address, old: Value) -> Operand:
        if old.width <= WIDEST:
            return super().load(address, old)
        return self.b.concat(
            [
                self.b.load(self.b.moved(address, low // 8), width, old.secret)
                for low, width in _pieces(old.width)
            ]
        )

    def store(self, address: Address, word: Operand) -> None:
        for low, width in _pieces(word.width) if word.width > WIDEST else [(0, word.width)]:
            self.b.store(self.b.moved(address, low // 8), self.b.extract(word, low, width))

    def statement(self, statement: ir.Statement) -> None:
        b = self.b
        if isinstance(statement, ir.Lookup) and statement.result.width > WIDEST:
            self.words[statement.result] = b.concat(
                [
                    b.lookup(
                        statement.name,
                        tuple(entry >> low & ones(width) for entry in statement.entries),
                        self.word(statement.index),
                        width,
                        statement.method,
                    )
                    for low, width in _pieces(statement.result.width)
                ]
            )
        elif isinstance(statement, ir.Op) and any(
            operand.width > WIDEST for operand in (statement.result, *statement.args)
        ):
            result = self._op(
                statement.kind, statement.result.width, [self.word(arg) for arg in statement.args]
            )
            if result.secret and not statement.result.secret:
                result = self.whole(list(map(b.declassify, self.limbs(result))), result.width)
            self.words[statement.result] = result
        else:
            super().statement(statement)

    def _op(self, kind: Kind, width: int, args: list[Operand]) -> Operand:
        b, x, y = self.b, args[0], args[-1]
        match kind:
            case Kind.CONCAT | Kind.EXTRACT:
                return b.op(kind, width, *args)
            case Kind.SHL | Kind.SHR | Kind.ROTL | Kind.ROTR:
                return self._shift(kind, x, y)
            case Kind.MASK:
                return self.whole([b.op(kind, _LIMB, x)] * len(_pieces(width)), width)
            case Kind.MUL:
                return self.whole(self._multiply(self.limbs(x), self.limbs(y), width), width)
            case Kind.ADD | Kind.SUB:
                return self.whole(self._add(x, y, kind is Kind.SUB)[:-1], width)
            case Kind.LT:
                return b.op(Kind.NOT, 1, b.resize(self._add(x, y, True)[-1], 1))
            case Kind.EQ | Kind.NE:
                difference: Operand = _ZERO
                for limb in self.limbs(self._op(Kind.XOR, x.width, args)):
                    difference = b.op(Kind.OR, _LIMB, difference, limb)
                return b.op(kind, 1, difference, _ZERO)
        columns = zip(*map(self.limbs, args), strict=True)
        return self.whole([b.op(kind, _LIMB, *column) for column in columns], width)

    def _column(self, *terms: Operand) -> tuple[Operand, Operand]:
        """The low and the high limb of a sum that fits two."""
        total: Operand = Const(2 * _LIMB, 0)
        for term in terms:
            total = self.b.op(Kind.ADD, 2 * _LIMB, total, self.b.resize(term, 2 * _LIMB))
        return self.b.extract(total, 0, _LIMB), self.b.extract(total, _LIMB, _LIMB)

    def _add(self, x: Operand, y: Operand, subtract: bool) -> list[Operand]:
        """The limbs of the sum, and then its carry."""
        carry: Operand = Const(_LIMB, int(subtract))
        limbs = []
        for first, second in zip(self.limbs(x), self.limbs(y), strict=True):
            limb, carry = self._column(
                first, self.b.op(Kind.NOT, _LIMB, second) if subtract else second, carry
            )
            limbs.append(limb)
        return [*limbs, carry]

    def _multiply(self, x: list[Operand], y: list[Operand], width: int) -> list[Operand]:
        total: list[Operand] = [_ZERO] * len(_pieces(width))
        for i, factor in enumerate(y[: len(total)]):
            carry: Operand = _ZERO
            for j, limb in enumerate([*x, _ZERO][: len(total) - i]):
                product = self.b.op(Kind.MUL, 2 * _LIMB, limb, factor)
                total[i + j], carry = self._column(product, total[i + j], carry)
        return total

    def _shift(self, kind: Kind, x: Operand, amount: Operand) -> Operand:
        b, width = self.b, x.width
        if not isinstance(amount, Const):
            if width <= WIDEST:
                return b.op(kind, width, x, b.resize(amount, 8))
            for bit in range(min(amount.width, (width - 1).bit_length())):
                mask = b.op(Kind.MASK, _LIMB, b.extract(amount, bit, 1))
                moved = self.limbs(self._shift(kind, x, Const(16, 1 << bit)))
                x = self.whole(
                    [b.select(mask, *pair) for pair in zip(moved, self.limbs(x), strict=True)],
                    width,
                )
            return x
        zeros, n = Const(width, 0), amount.value
        pair = {Kind.SHL: [zeros, x], Kind.SHR: [x, zeros]}.get(kind, [x, x])
        return b.extract(b.concat(pair), n if kind in (Kind.SHR, Kind.ROTR) else width - n, width)
