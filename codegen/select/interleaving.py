"""Keeps the even and the odd bits of a double word apart, where its rotations repay that.

A rotation is then one of each half, which is an operand of its user. Words that meet in logic, or
follow each other round a loop, form a web, and the whole web changes form. Words are converted only
where they enter or leave it. The compiler converts the constants.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from codegen.flow import ir
from codegen.flow.ir import Const, Kind, Operand, Value

from .rewriting import Code, with_blocks

_LOGIC = (Kind.AND, Kind.OR, Kind.XOR, Kind.NOT)
_CONVERSION, _ROTATION = 22, 2
"""The cycles that one conversion takes, and that one rotation saves."""


def interleave(function: ir.Function, half: int) -> ir.Function:
    chosen = _Webs(function, half).worthwhile()
    return _Rewriter(function, chosen, half).function if chosen else function


def _is_inside(statement: ir.Statement, width: int) -> bool:
    """Whether it works alike on words in either form."""
    if not isinstance(statement, ir.Op) or statement.result.width != width:
        return False
    by_constant = isinstance(statement.args[-1], Const)
    return statement.kind in _LOGIC or (statement.kind is Kind.ROTL and by_constant)


def _joins(statement: ir.Statement, width: int) -> Iterator[tuple[list[Value], list[Operand]]]:
    """Words that a statement makes, and those that it reads for them in the same form."""
    if _is_inside(statement, width):
        assert isinstance(statement, ir.Op)
        yield [statement.result], list(statement.args[: 1 + (statement.kind in _LOGIC)])
    elif isinstance(statement, ir.Loop):
        for carried in statement.carried:
            if carried.inside.width == width:
                yield [carried.inside, carried.result], [carried.initial, carried.next]


def _weighted(body: list[ir.Statement], runs: float = 1) -> Iterator[tuple[ir.Statement, float]]:
    for statement in body:
        yield statement, runs
        times = ir.trips(statement) if isinstance(statement, ir.Loop) else 1
        for block in ir.blocks(statement):
            yield from _weighted(block, runs * times)


class _Webs:
    def __init__(self, function: ir.Function, half: int) -> None:
        self._leader: dict[Value, Value] = {}
        self._made: set[Value] = set()
        self._gain: Counter[Value] = Counter()
        runs: dict[Value, float] = dict.fromkeys(function.params, 1)
        leaving = {function.result}
        for statement, times in _weighted(function.body):
            runs.update(dict.fromkeys(ir.results(statement), times))
            read = Counter(ir.uses(statement))
            for made, operands in _joins(statement, 2 * half):
                words = [word for word in operands if isinstance(word, Value)]
                read -= Counter(words)
                self._made.update(made)
                for word in (*made, *words):
                    self._leader[self._find(word)] = self._find(made[0])
            leaving.update(read)
            if isinstance(statement, ir.Loop):
                inner = times * ir.trips(statement)
                runs.update((carried.inside, inner) for carried in statement.carried)
            elif isinstance(statement, ir.Op) and _turns_halves(statement, half):
                self._gain[statement.result] += round(_ROTATION * times)
        for word in self._leader:
            if word in leaving or word not in self._made:
                self._gain[word] -= round(_CONVERSION * runs[word])

    def _find(self, word: Value) -> Value:
        leader = self._leader
        while leader.setdefault(word, word) is not word:
            leader[word] = leader[leader[word]]
            word = leader[word]
        return word

    def worthwhile(self) -> set[Value]:
        """The words that the chosen webs make."""
        totals: Counter[Value] = Counter()
        for word, gain in self._gain.items():
            totals[self._find(word)] += gain
        return {word for word in self._made if totals[self._find(word)] > 0}


def _turns_halves(op: ir.Op, half: int) -> bool:
    amount = op.args[-1]
    rotates = op.kind is Kind.ROTL and op.result.width == 2 * half
    return rotates and isinstance(amount, Const) and amount.value % half != 0


class _Rewriter:
    """Each word of the webs gets a twin, whose low half holds its even bits."""

    def __init__(self, function: ir.Function, chosen: set[Value], half: int) -> None:
        self._chosen, self._half = chosen, half
        read = [
            word
            for statement in ir.walk(function.body)
            for made, operands in _joins(statement, 2 * half)
            if made[0] in chosen
            for word in (*made, *operands)
        ]
        self._twins = {
            word: Value(word.width, word.secret) for word in read if isinstance(word, Value)
        }
        changed = with_blocks(function, self._block, prune=False)
        changed.body[:0] = self._converted(function.params, None)
        self.function = with_blocks(changed, list)

    def _twin(self, word: Operand) -> Operand:
        if isinstance(word, Value):
            return self._twins[word]
        bits = f"{word.value:0{word.width}b}"
        return Const(word.width, int(bits[::2] + bits[1::2], 2))

    def _block(self, body: list[ir.Statement]) -> list[ir.Statement]:
        result: list[ir.Statement] = []
        for statement in body:
            if isinstance(statement, ir.Op) and statement.result in self._chosen:
                result += self._operation(statement)
            else:
                result.append(
                    self._loop(statement) if isinstance(statement, ir.Loop) else statement
                )
            result += self._converted(ir.results(statement), statement.note)
        return result

    def _loop(self, loop: ir.Loop) -> ir.Loop:
        carried = [
            ir.Carried(
                self._twins[old.inside],
                self._twin(old.initial),
                self._twin(old.next),
                self._twins[old.result],
            )
            if old.inside in self._chosen
            else old
            for old in loop.carried
        ]
        first = self._converted([old.inside for old in loop.carried], loop.note)
        return replace(loop, carried=carried, body=[*first, *loop.body])

    def _operation(self, op: ir.Op) -> list[ir.Statement]:
        twin, code, half = self._twins[op.result], Code(op.note), self._half
        if op.kind in _LOGIC:
            return [replace(op, result=twin, args=tuple(map(self._twin, op.args)))]
        word, amount = self._twin(op.args[0]), op.args[1]
        assert isinstance(amount, Const)
        even, odd = (code.op(Kind.EXTRACT, word, at, width=half) for at in (0, half))
        turn, crosses = divmod(amount.value, 2)
        halves = ((odd, turn + 1), (even, turn)) if crosses else ((even, turn), (odd, turn))
        turned = [code.op(Kind.ROTL, part, by % half) for part, by in halves]
        code.define(twin, code.op(Kind.CONCAT, *turned, width=2 * half))
        return code.body

    def _converted(self, words: list[Value], note: ir.Note | None) -> list[ir.Statement]:
        """The other form of each word that has just been made. What nothing reads is dropped."""
        code = Code(note)
        for word in (word for word in words if word in self._twins):
            leaves = word in self._chosen
            source, target = (self._twins[word], word) if leaves else (word, self._twins[word])
            code.define(target, self._shuffled(code, source, leaves))
        return code.body

    def _shuffled(self, code: Code, word: Operand, back: bool) -> Operand:
        """Each step exchanges a digit of a bit's number with the one that chooses its half."""
        half = self._half
        low, high = (code.op(Kind.EXTRACT, word, at, width=half) for at in (0, half))
        distances = [1 << digit for digit in range(half.bit_length() - 1)]
        for distance in distances if back else reversed(distances):
            mask = sum(((1 << distance) - 1) << at for at in range(0, half, 2 * distance))
            change = code.op(Kind.XOR, code.op(Kind.SHR, low, distance), high)
            change = code.op(Kind.AND, change, mask)
            high = code.op(Kind.XOR, high, change)
            low = code.op(Kind.XOR, low, code.op(Kind.SHL, change, distance))
        return code.op(Kind.CONCAT, low, high, width=2 * half)
