"""Checks loops. A `for` becomes a start, a count of trips and a step.

A loop that `break` or `return` may leave becomes a `while` on a flag.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from codegen.errors import InputError, Location
from codegen.front import nodes as n
from codegen.front.ranges import interval, linear
from codegen.front.syntax import tree
from codegen.front.types import BOOL, Word

from . import expressions, operators, statements
from .context import Context, Loop, constant, read
from .conversions import PUBLIC_HINT, as_word, coerce, natural_type
from .values import Meaning, known_integer, short

Rest = Callable[[], None]
_DOWNWARDS = "to count down, write `for i in 0..n reversed`"


def jump(cx: Context, kind: str, at: Location) -> None:
    """Ends the present path, by `break`, `continue` or `return`."""
    loop = cx.loop
    if loop is None:
        if kind != "return":
            raise InputError(f"`{kind}` is not inside a loop", at)
        return
    if cx.guard is not loop.guard:
        cause = f"a secret condition decides this {kind}, and with it the loop's trips"
        raise InputError(cause, at, "make it the condition of a `while`, or declassify() it")
    if kind == "continue":
        loop.next_trip()
        return
    assert loop.going
    loop.exits.append((kind, cx.block))
    cx.store(loop.going, constant(BOOL, 0, at))
    if kind == "return" and loop.returned:
        cx.store(loop.returned, constant(BOOL, 1, at))


def _flag(cx: Context, value: n.Expr, secret: bool = False) -> n.Var:
    flag = cx.temporary(BOOL, secret or value.secret, value.location)
    cx.store(flag, value)
    return flag


def _open(cx: Context, body: tree.Block, at: Location, secret: bool = False) -> Loop:
    found = statements.jumps(*body)
    going = _flag(cx, constant(BOOL, 1, at), secret) if found - {"continue"} else None
    returned = _flag(cx, constant(BOOL, 0, at), secret) if "return" in found else None
    return Loop(cx.loop, going, returned, cx.guard)


def _trip(cx: Context, loop: Loop, body: tree.Block) -> None:
    # What an earlier trip may have set is left for the trial run to judge.
    cx.unset.clear()
    cx.loop, loop.guard = loop, cx.guard
    statements.block(cx, body, loop.next_trip)
    cx.loop = loop.outer


def _close(cx: Context, loop: Loop, at: Location, rest: Rest, must_leave: bool = False) -> None:
    """What follows the loop. If it `must_leave` by a jump, and has no `break`, nothing does."""
    kinds = {kind for kind, _ in loop.exits}
    if must_leave and kinds == {"return"}:
        jump(cx, "return", at)
    elif loop.returned and "return" in kinds:
        statements.branch(cx, loop.returned, at, lambda: jump(cx, "return", at), rest)
    else:
        rest()


def counted(cx: Context, node: tree.For, rest: Rest) -> None:
    step = expressions.evaluate(cx, node.step) if node.step and not node.expanded else 1
    if node.step and (node.expanded or not isinstance(step, n.Expr) or isinstance(step, n.Const)):
        step = expressions.integer(cx, node.step)
        if step < 1:
            raise InputError("the step must be at least 1", node.step.location, _DOWNWARDS)
    if node.expanded:
        assert isinstance(step, int)
        _expand(cx, node, step, rest)
        return
    word = expressions.sized_type(cx, node.type) if node.type else None
    start, end = (expressions.evaluate(cx, bound, word) for bound in (node.start, node.end))
    word = word or natural_type(end) or natural_type(start) or natural_type(step)
    word = word or cx.session.usize
    if not isinstance(word, Word) or word == BOOL:
        raise InputError(f"a counter must be a word, not {word}", node.location)
    loop = _open(cx, node.body, node.location)
    _Counting(cx, node, word, loop).emit(start, end, step)
    _close(cx, loop, node.location, rest)


class _Counting:
    """A `for` that runs. A signed counter follows an unsigned one, which counts from 0."""

    def __init__(self, cx: Context, node: tree.For, word: Word, loop: Loop) -> None:
        self.cx, self.node, self.loop, self.at = cx, node, loop, node.location
        self.declared, self.word = word, Word(word.bits) if word.signed else word
        self.counter = cx.variable(node.counter.name, self.word, False, node.location)
        self.origin: n.Expr | None = None  # of a signed counter

    def emit(self, start: Meaning, end: Meaning, step: Meaning) -> None:
        if self.declared.signed:
            start, end = 0, self._unsigned_span(start, end)
        if not isinstance(step, int):
            self._by_run_time_step(*self._run_time_bounds(start, end), step)
            return
        low, high = known_integer(start), known_integer(end)
        if low is None or high is None:
            first, trips = self._run_time_trips(*self._run_time_bounds(start, end), step)
        elif high > low:
            first, trips = self._fixed_trips(low, high, step)
        elif high < low:
            raise InputError(
                "the range ends before it starts", self.node.start.location, _DOWNWARDS
            )
        else:
            return
        step = -step if self.node.reversed else step
        if self.loop.going:
            self._until_left(self.loop.going, first, trips, step)
        else:
            with self.cx.nested() as body:
                self._body()
            self.cx.emit(n.For(self.at, self.counter, first, trips, step, tuple(body)))

    def _compute(self, symbol: str, a: Meaning, b: Meaning) -> n.Expr:
        return as_word(self.cx, operators.binary(self.cx, symbol, a, b, self.at), self.at)

    def _bound(self, bound: Meaning, word: Word, at: Location) -> n.Expr:
        value = coerce(self.cx, bound, word, at)
        self.cx.require_public(value, "the loop bound", PUBLIC_HINT)
        return value

    def _unsigned_span(self, start: Meaning, end: Meaning) -> n.Expr:
        cx, at = self.cx, self.at
        self.origin = low = cx.kept(self._bound(start, self.declared, self.node.start.location))
        high = cx.reusable(self._bound(end, self.declared, self.node.end.location))
        span = cx.op("cast", self.word, at, self._compute("-", high, low))
        forwards = self._compute("<", low, high)
        return cx.op("select", self.word, at, forwards, span, constant(self.word, 0, at))

    def _fixed_trips(self, low: int, high: int, step: int) -> tuple[n.Expr, n.Expr]:
        count = -((low - high) // step)
        last = low + (count - 1) * step
        if low < 0 or last > self.word.mask:
            cause = f"the counter reaches {short(low if low < 0 else last)}, outside {self.word}"
            raise InputError(cause, self.at, "give it a wider type, as in `for i: u32 in`")
        self.cx.intervals[self.counter] = (low, last)
        if not statements.jumps(*self.node.body):
            self.cx.counters[self.counter] = (low, last)
        first = constant(self.word, last if self.node.reversed else low, self.at)
        return first, constant(self.word, count, self.at)

    def _run_time_bounds(self, start: Meaning, end: Meaning) -> tuple[n.Expr, n.Expr]:
        low = self._bound(start, self.word, self.node.start.location)
        high = self._bound(end, self.word, self.node.end.location)
        least, most = interval(low, self.cx.intervals)[0], interval(high, self.cx.intervals)[1]
        self.cx.intervals[self.counter] = (least, max(least, most - 1))
        return low, high

    def _run_time_trips(self, low: n.Expr, high: n.Expr, step: int) -> tuple[n.Expr, n.Expr]:
        cx, word, at, compute = self.cx, self.word, self.at, self._compute
        most_low, least_high = interval(low, cx.intervals)[1], interval(high, cx.intervals)[0]
        nothing = constant(word, 0, at)
        span = high if known_integer(low) == 0 else compute("-", high, low)
        fixed = linear(span, cx.definitions)
        if most_low > least_high:
            span = cx.op("select", word, at, compute("<", low, high), span, nothing)
        if not fixed.terms and fixed.constant > 0 and most_low + fixed.constant <= word.mask:
            trips: n.Expr = constant(word, -(-fixed.constant // step), at)
        elif step == 1:
            trips = span
        else:
            partial = cx.op("cast", word, at, compute("!=", compute("%", span, step), nothing))
            trips = compute("+", compute("/", span, step), partial)
        if not self.node.reversed:
            return low, trips
        trips = cx.reusable(trips)
        steps = compute("-", trips, 1)
        return compute("+", low, steps if step == 1 else compute("*", steps, step)), trips

    def _until_left(self, going: n.Var, first: n.Expr, trips: n.Expr, step: int) -> None:
        cx, word, at = self.cx, self.word, self.at
        if isinstance(trips, n.Const):
            trips = constant(word, (known_integer(trips) or 0) & word.mask, at)
        else:
            trips = cx.reusable(trips)
            cx.emit(n.Assign(at, going, self._compute("!=", trips, 0)))
        stride = constant(word, step & word.mask, at)
        last = self._compute("+", first, self._compute("*", self._compute("-", trips, 1), stride))
        last = cx.kept(last)
        self._stepping(going, first, stride, lambda now: self._compute("!=", now, last))

    def _by_run_time_step(self, low: n.Expr, high: n.Expr, step: Meaning) -> None:
        """A step that is not positive makes no trip."""
        cx, at, compute = self.cx, self.at, self._compute
        assert self.node.step
        if self.node.reversed:
            hint = "count upwards, and subtract the counter from its last value"
            raise InputError("a reversed loop needs a constant step", self.node.step.location, hint)
        stride = cx.kept(self._bound(step, self.declared, self.node.step.location))
        high = cx.kept(high)
        going = self.loop.going or cx.temporary(BOOL, False, at)
        cx.store(going, compute("&&", compute("<", low, high), compute(">", stride, 0)))
        stride = cx.op("cast", self.word, at, stride) if self.declared.signed else stride
        self._stepping(
            going, low, stride, lambda now: compute("<", stride, compute("-", high, now))
        )

    def _stepping(
        self, going: n.Var, first: n.Expr, stride: n.Expr, goes_on: Callable[[n.Expr], n.Expr]
    ) -> None:
        cx, at = self.cx, self.at
        following, counter = cx.temporary(self.word, False, at), read(self.counter, at)
        cx.emit(n.Assign(at, following, first))
        with cx.under(going), cx.nested() as body:
            cx.emit(n.Declare(at, self.counter))
            cx.store(counter, following)
            cx.store(following, self._compute("+", counter, stride))
            cx.store(going, goes_on(counter))
            self._body()
        cx.emit(n.While(at, going, tuple(body)))

    def _body(self) -> None:
        cx, at, visible = self.cx, self.at, self.counter
        if self.origin:
            visible = cx.variable(visible.name, self.declared, False, at)
            offset = cx.op("cast", self.declared, at, read(self.counter, at))
            cx.emit(n.Declare(at, visible))
            cx.store(read(visible, at), self._compute("+", offset, self.origin))
        cx.scope[visible.name] = visible
        _trip(cx, self.loop, self.node.body)


def _expand(cx: Context, node: tree.For, step: int, rest: Rest) -> None:
    if node.type:
        hint = "remove the type"
        raise InputError("the counter of a `const for` is an integer", node.type.location, hint)
    start, end = expressions.integer(cx, node.start), expressions.integer(cx, node.end)
    cx.session.expand(max(0, (end - start) // step), node.location)
    values, loop = range(start, end, step), _open(cx, node.body, node.location)
    surely_left = False
    for value in reversed(values) if node.reversed else values:
        with _unless_left(cx, loop, node.location), cx.scoped():
            cx.scope[node.counter.name] = value
            _trip(cx, loop, node.body)
            surely_left = bool(loop.exits) and loop.exits[-1][1] is cx.block
        if surely_left:
            break
    _close(cx, loop, node.location, rest, surely_left)


@contextmanager
def _unless_left(cx: Context, loop: Loop, at: Location) -> Iterator[None]:
    if not (loop.exits and loop.going):
        yield
        return
    with cx.under(loop.going), cx.nested() as body:
        yield
    cx.emit(n.If(at, loop.going, tuple(body), ()))


def conditional(cx: Context, node: tree.While, rest: Rest) -> None:
    mark, at = len(cx.block), node.location
    test = statements.condition(cx, node.condition)
    if isinstance(test, n.Const) and not test.value:
        rest()
        return
    has_steps = len(cx.block) > mark
    loop = _open(cx, node.body, at, test.secret)
    flag = loop.going or (cx.temporary(BOOL, test.secret, at) if has_steps else None)
    scope = cx.scope

    def test_again() -> None:
        if flag:
            with cx.scoped(scope.new_child()):
                cx.store(flag, statements.condition(cx, node.condition))

    if flag:
        cx.emit(n.Assign(at, flag, test))
    loop.next_trip = test_again
    with cx.under(test), cx.nested() as body:
        _trip(cx, loop, node.body)
    if isinstance(test, n.Const) and not loop.exits:
        raise InputError("this loop never ends", at, "leave it with `break` or `return`")
    cx.emit(n.While(at, flag or test, tuple(body)))
    _close(cx, loop, at, rest, isinstance(test, n.Const))
