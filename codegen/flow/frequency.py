"""Estimates how often each block runs, by following the public values through a unit."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from . import ir
from .ir import Const, Value
from .trace import Known, compute, value_of

TYPICAL_LENGTH = 201
"""Of a slice: a few blocks, and a ragged end."""
_MOST_STEPS = 20_000  # for each function; past them, a loop's body is followed only once
_MOST_CONTEXTS = 8  # lists of known arguments, for each function
_LEAST_LIKELY = 0.03
_LIKELY_GUARD = 0.9  # that an `if` around a loop or a call, with no `else`, is entered

_Arguments = tuple[int | None, ...]


def estimate_frequencies(functions: Iterable[ir.Function]) -> None:
    """Sets each `Loop.expected` and `If.likelihood`. Callers come before their callees."""
    calls: dict[str, dict[_Arguments, float]] = defaultdict(lambda: defaultdict(float))
    for function in functions:
        lengths = tuple(TYPICAL_LENGTH if word.is_size else None for word in function.params)
        contexts = {lengths: 1.0} if function.exported else calls[function.name]
        if not 0 < len(contexts) <= _MOST_CONTEXTS:
            shared = (_agreed({*column}) for column in zip(*contexts, strict=True))
            contexts = {tuple(shared) or lengths: sum(contexts.values()) or 1.0}
        run = _Run(calls)
        for arguments, times in contexts.items():
            pairs = zip(function.params, arguments, strict=True)
            run.block(function.body, {word: n for word, n in pairs if n is not None}, times)
        for statement, (entries, passes) in run.counts.items():
            if isinstance(statement, ir.Loop):
                statement.expected = max(passes / entries, 1)
            else:
                statement.likelihood = min(max(passes / entries, _LEAST_LIKELY), 1 - _LEAST_LIKELY)


def _agreed(values: set[int | None]) -> int | None:
    return values.pop() if len(values) == 1 else None


class _Run:
    def __init__(self, calls: dict[str, dict[_Arguments, float]]) -> None:
        self.counts: dict[ir.Loop | ir.If, tuple[float, float]] = {}
        self._calls, self._steps = calls, 0
        self._public: dict[int, list[ir.Statement]] = {}

    def _count(self, statement: ir.Loop | ir.If, times: float, share: float) -> None:
        entries, passes = self.counts.get(statement, (0, 0))
        self.counts[statement] = entries + times, passes + times * share

    def block(self, body: list[ir.Statement], known: Known, times: float) -> None:
        if id(body) not in self._public:
            self._public[id(body)] = list(filter(_is_public, body))
        for statement in self._public[id(body)]:
            self._steps += 1
            if isinstance(statement, ir.Loop):
                self._loop(statement, known, times)
            elif isinstance(statement, ir.If):
                self._branch(statement, known, times)
            elif isinstance(statement, ir.Call):
                words = (None if isinstance(arg, ir.Address) else arg for arg in statement.args)
                self._calls[statement.callee][tuple(value_of(w, known) for w in words)] += times
            else:
                _assign(known, ir.results(statement), [compute(statement, known)])

    def _branch(self, branch: ir.If, known: Known, times: float) -> None:
        taken = value_of(branch.condition, known)
        share = _guess(branch) if taken is None else taken
        self._count(branch, times, share)
        for arm, part in ((branch.then, share), (branch.otherwise, 1 - share)):
            if part:
                self.block(arm, known, times * part)
        ends = (merge.then if taken else merge.otherwise for merge in branch.merged)
        values = [None if taken is None else value_of(end, known) for end in ends]
        _assign(known, ir.results(branch), values)

    def _loop(self, loop: ir.Loop, known: Known, times: float) -> None:
        count, trips = value_of(loop.count, known), 0.0
        insides = [variable.inside for variable in loop.carried]
        state = [value_of(variable.initial, known) for variable in loop.carried]
        follows = _steers(loop) and (count is not None or loop.count is None)
        while follows and self._steps < _MOST_STEPS:
            _assign(known, insides, state)
            self.block(loop.body, known, times)
            state, trips = [value_of(variable.next, known) for variable in loop.carried], trips + 1
            again = trips < count if count is not None else value_of(loop.repeat, known)
            if again is None:
                break
            if not again:
                self._count(loop, times, trips)
                _assign(known, ir.results(loop), state)
                return
        left = max((ir.USUAL_TRIPS if count is None else count) - trips, 1)
        _assign(known, [*insides, *ir.results(loop)], [None] * 2 * len(insides))
        self.block(loop.body, known, times * left)
        self._count(loop, times, trips + left)


def _assign(known: Known, names: list[Value], values: Sequence[int | None]) -> None:
    for name, value in zip(names, values, strict=True):
        if value is None:
            known.pop(name, None)
        else:
            known[name] = value


def _is_public(statement: ir.Statement) -> bool:
    if isinstance(statement, ir.Op | ir.Load):
        return not statement.result.secret
    return isinstance(statement, ir.Loop | ir.If | ir.Call)


def _steers(loop: ir.Loop) -> bool:
    """Whether its trips may differ in their path, or a counter's last value may matter."""
    return not isinstance(loop.count, Const) or any(
        isinstance(statement, ir.If)
        or (isinstance(statement, ir.Loop) and not isinstance(statement.count, Const))
        for statement in ir.walk(loop.body)
    )


def _guess(branch: ir.If) -> float:
    busy = [
        any(isinstance(statement, ir.Loop | ir.Call) for statement in ir.walk(arm))
        for arm in (branch.then, branch.otherwise)
    ]
    return 0.5 if busy[0] == busy[1] else _LIKELY_GUARD if busy[0] else 1 - _LIKELY_GUARD
