"""Checks loops, and brings every `for` to a start, a count of trips and a step."""

from codegen.errors import InputError
from codegen.front import nodes as n
from codegen.front.ranges import interval, linear
from codegen.front.syntax import tree
from codegen.front.types import BOOL, Word

from . import expressions, operators, statements
from .context import Context, constant
from .conversions import PUBLIC_HINT, as_word, coerce, natural_type
from .values import Meaning, known_integer, short


def counted(cx: Context, node: tree.For) -> None:
    step = expressions.integer(cx, node.step) if node.step else 1
    if step < 1:
        hint = "to count down, write `for i in 0..n reversed`"
        raise InputError("the step must be at least 1", (node.step or node).location, hint)
    if node.expanded:
        _expand(cx, node, step)
        return
    word = expressions.sized_type(cx, node.type) if node.type else None
    start, end = (expressions.evaluate(cx, each, word) for each in (node.start, node.end))
    word = word or natural_type(end) or natural_type(start) or cx.session.usize
    if not isinstance(word, Word) or word == BOOL:
        raise InputError(f"a counter must be a word, not {word}", node.location)
    counter = cx.variable(node.counter.name, word, False, node.location)
    low, high = known_integer(start), known_integer(end)
    if low is None or high is None:
        first, trips = _run_time_bounds(cx, node, counter, start, end, step)
    else:
        count = -((low - high) // step)
        if count < 1:
            if high < low:
                hint = "to count down, write `for i in 0..n reversed`"
                raise InputError("the range ends before it starts", node.start.location, hint)
            return
        last = low + (count - 1) * step
        if low < 0 or last > word.mask:
            cause = f"the counter reaches {short(low if low < 0 else last)}, outside {word}"
            raise InputError(cause, node.location, "give it a wider type, as in `for i: u32 in`")
        cx.intervals[counter] = cx.counters[counter] = (low, last)
        first = constant(word, last if node.reversed else low, node.location)
        trips = constant(word, count, node.location)
    with cx.nested() as body:
        cx.scope[counter.name] = counter
        _body(cx, node.body)
    cx.emit(n.For(node.location, counter, first, trips, -step if node.reversed else step, (*body,)))


def _run_time_bounds(
    cx: Context, node: tree.For, counter: n.Variable, start: Meaning, end: Meaning, step: int
) -> tuple[n.Expr, n.Expr]:
    word, at = counter.type, node.location
    low = coerce(cx, start, word, node.start.location)
    high = coerce(cx, end, word, node.end.location)
    for bound in (low, high):
        cx.require_public(bound, "the loop bound", PUBLIC_HINT)
    (least, most_low), (least_high, most) = (interval(x, cx.intervals) for x in (low, high))
    cx.intervals[counter] = (least, max(least, most - 1))

    def compute(symbol: str, a: Meaning, b: Meaning) -> n.Expr:
        return as_word(cx, operators.binary(cx, symbol, a, b, at), at)

    nothing = constant(word, 0, at)
    span = high if known_integer(low) == 0 else compute("-", high, low)
    fixed = linear(span, cx.definitions)
    if most_low > least_high:
        span = cx.op("select", word, at, compute("<", low, high), span, nothing)
    assert isinstance(word, Word)
    if not fixed.terms and fixed.constant > 0 and most_low + fixed.constant <= word.mask:
        trips: n.Expr = constant(word, -(-fixed.constant // step), at)
    elif step == 1:
        trips = span
    elif step & (step - 1):
        cause = "with run-time bounds, the step must be a power of two"
        raise InputError(cause, at, "count by 1, and multiply the counter")
    else:
        partial = cx.op("cast", word, at, compute("!=", compute("%", span, step), nothing))
        trips = compute("+", compute("/", span, step), partial)
    if not node.reversed:
        return low, trips
    trips = operators.reusable(cx, trips)
    steps = compute("-", trips, 1)
    return compute("+", low, steps if step == 1 else compute("*", steps, step)), trips


def _expand(cx: Context, node: tree.For, step: int) -> None:
    if node.type:
        hint = "remove the type"
        raise InputError("the counter of a `const for` is an integer", node.type.location, hint)
    start, end = expressions.integer(cx, node.start), expressions.integer(cx, node.end)
    cx.session.expand(max(0, (end - start) // step), node.location)
    values = range(start, end, step)
    for value in reversed(values) if node.reversed else values:
        with cx.scoped():
            cx.scope[node.counter.name] = value
            _body(cx, node.body)


def _body(cx: Context, body: tree.Block) -> None:
    # What an earlier trip may have set is left for the trial run to judge.
    cx.unset.clear()
    cx.loops += 1
    statements.block(cx, body)
    cx.loops -= 1


def conditional(cx: Context, node: tree.While) -> None:
    mark = len(cx.block)
    test = statements.condition(cx, node.condition)
    if isinstance(test, n.Const):
        if test.value:
            raise InputError("this loop never ends", node.location, "there is no `break`")
        return
    flag = cx.spill(test) if len(cx.block) > mark else None
    counters, cx.counters = cx.counters, {}
    with cx.nested() as body:
        with cx.scoped():
            _body(cx, node.body)
        if flag:
            cx.store(flag, statements.condition(cx, node.condition))
    cx.counters = counters
    cx.emit(n.While(node.location, flag or test, tuple(body)))
