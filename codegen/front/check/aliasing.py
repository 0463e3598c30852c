"""Makes passing by pointer behave as passing by value, with as few copies as possible.

A function has a hazard (written, input) if it could go wrong were those two the same object. Its
callers copy the input only if they really pass overlapping places; an export copies at its entry.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache

from codegen.errors import InputError
from codegen.front import nodes as n
from codegen.front.ranges import Linear, linear
from codegen.front.types import Slice, passes_by_value

from .context import Context, read

_MOST_PARTS = 64  # past which a function counts as reading all of an input
Hazard = tuple[n.Variable, n.Variable]
Step = tuple[Linear, int | None]  # where a part starts within its parent, and its length


def _path(place: n.Place) -> list[Step]:
    if not isinstance(place, n.Index | n.Member | n.View):
        return []
    steps = _path(place.base)
    if isinstance(place, n.Member):
        return [*steps, (Linear(place.position), 1)]
    start = linear(place.index if isinstance(place, n.Index) else place.start, {})
    if isinstance(place.base, n.View):
        start = start.plus(steps.pop()[0])
    length = linear(place.length, {}) if isinstance(place, n.View) else Linear(1)
    return [*steps, (start, None if length.terms else length.constant)]


def overlap(a: n.Place, b: n.Place) -> bool | None:
    """Whether two places of one object overlap; None if that is not known."""
    verdict: bool | None = True
    for (start, length), (other, other_length) in zip(_path(a), _path(b), strict=False):
        gap = other.plus(start, -1)
        if gap.terms:
            verdict = None
        elif length and gap.constant >= length or other_length and -gap.constant >= other_length:
            return False
    return verdict


def _outputs(call: n.Call) -> list[tuple[n.Variable, n.Place]]:
    pairs = zip(call.function.parameters, call.args, strict=True)
    found = [
        (parameter, arg)
        for parameter, arg in pairs
        if parameter.mode != "in" and isinstance(arg, n.Place)
    ]
    if call.function.result and call.target:
        found.append((call.function.result, call.target))
    return found


def _parts_read(statement: n.Statement) -> Iterator[tuple[n.Variable | n.Table, list[Step]]]:
    """Of an input that is passed on, only the parts that the callee reads."""
    passed: dict[n.Expr, list[list[Step]]] = {}
    if isinstance(statement, n.Call) and not statement.function.external:
        for parameter, arg in zip(statement.function.parameters, statement.args, strict=True):
            if parameter.mode == "in" and not isinstance(arg, n.View):
                passed.setdefault(arg, []).extend(_parts_read_of(statement.function)[parameter])
    for place in (place for top in n.expressions(statement) for place in n.reads(top)):
        for inner in passed.get(place, [[]]):
            yield n.root(place), _path(place) + inner


@lru_cache(maxsize=1024)
def _parts_read_of(function: n.Function) -> dict[n.Variable | n.Table, list[list[Step]]]:
    found: dict[n.Variable | n.Table, list[list[Step]]] = {v: [] for v in function.parameters}
    for whole, path in (part for one in n.walk(function.body) for part in _parts_read(one)):
        if whole in found:
            found[whole].append(path)
    return {whole: paths if len(paths) <= _MOST_PARTS else [[]] for whole, paths in found.items()}


def _within_a_stride(loop: n.For, steps: Sequence[Step]) -> bool:
    terms = steps[0][0].terms
    if [term for term, _ in terms] != [loop.counter]:
        return False
    if any(start.terms != terms or length is None for start, length in steps):
        return False
    end = max(start.constant + (length or 0) for start, length in steps)
    return end - min(start.constant for start, _ in steps) <= abs(terms[0][1] * loop.step)


class _Written:
    """The parts of an object that have been written: a tree with a level for each index."""

    def __init__(self) -> None:
        self.whole = False
        self.parts: defaultdict[int, _Written] = defaultdict(_Written)

    def add(self, path: list[Step]) -> None:
        positions = _positions(path)
        self.whole |= positions is None
        for position in positions or ():
            self.parts[position].add(path[1:])

    def meets(self, path: list[Step]) -> bool:
        positions = _positions(path)
        if self.whole or positions is None:
            return self.whole or bool(self.parts)
        return any(self.parts[at].meets(path[1:]) for at in positions if at in self.parts)


def _positions(path: list[Step]) -> range | None:
    """What the first step of a path covers, or None if that may be anything."""
    if not path or path[0][0].terms or path[0][1] is None:
        return None
    return range(path[0][0].constant, path[0][0].constant + path[0][1])


class _Separator:
    def __init__(self, cx: Context, function: n.Function) -> None:
        self.cx = cx
        outputs = [parameter for parameter in (*function.parameters, function.result) if parameter]
        self.twins = {
            output: [
                parameter
                for parameter in function.parameters
                if parameter.mode == "in"
                and parameter.type == output.type
                and not passes_by_value(parameter.type)
            ]
            for output in outputs
            if output.mode != "in"
        }
        self.hazards: set[Hazard] = set()
        self.written: dict[n.Variable, _Written] = {output: _Written() for output in self.twins}

    def _twins_of(self, place: n.Place) -> list[n.Variable]:
        whole = n.root(place)
        return self.twins.get(whole, []) if isinstance(whole, n.Variable) else []

    def _note(self, output: n.Place, source: n.Place) -> None:
        written, other = n.root(output), n.root(source)
        assert isinstance(written, n.Variable) and isinstance(other, n.Variable)
        self.hazards.add((written, other))

    def find_hazards(self, block: n.Block) -> None:
        for statement in block:
            self._scan(statement)
            if isinstance(statement, n.If):
                before = deepcopy(list(self.written.values()))
                self.find_hazards(statement.then)
                self.written = dict(zip(self.written, before, strict=True))
                self.find_hazards(statement.otherwise)
                for inner in n.walk(statement.then):
                    self._record(inner, self.twins)
            elif isinstance(statement, n.For | n.While):
                carried = [x for x in self.twins if not self._trips_apart(statement, x)]
                for inner in n.walk(statement.body):
                    self._record(inner, carried)
                self._scan(statement)
                self.find_hazards(statement.body)

    def _trips_apart(self, loop: n.For | n.While, output: n.Variable) -> bool:
        """Whether each trip reads and writes a part of its own, in an output and its twins."""
        if not isinstance(loop, n.For):
            return False
        paths = []
        for statement in n.walk(loop.body):
            sources = [place for top in n.expressions(statement) for place in n.reads(top)]
            paths += [_path(x) for x in sources if n.root(x) in self.twins[output]]
            paths += [_path(x) for x in n.targets(statement) if n.root(x) is output]
        return any(_within_a_stride(loop, steps) for steps in zip(*paths, strict=False))

    def _scan(self, statement: n.Statement) -> None:
        for whole, path in _parts_read(statement):
            for output, written in self.written.items():
                if whole in self.twins[output] and written.meets(path):
                    assert isinstance(whole, n.Variable)
                    self.hazards.add((output, whole))
        self._record(statement, self.twins)

    def _record(self, statement: n.Statement, outputs: Collection[n.Variable]) -> None:
        for target in n.targets(statement):
            whole = n.root(target)
            if isinstance(whole, n.Variable) and whole in outputs and self.twins[whole]:
                self.written[whole].add(_path(target))

    def rewrite(self, block: n.Block) -> n.Block:
        with self.cx.nested() as statements:
            for statement in block:
                match statement:
                    case n.Call():
                        self._call(statement)
                    case n.If():
                        then, otherwise = map(self.rewrite, (statement.then, statement.otherwise))
                        self.cx.emit(replace(statement, then=then, otherwise=otherwise))
                    case n.For() | n.While():
                        self.cx.emit(replace(statement, body=self.rewrite(statement.body)))
                    case n.Swap(left=a, right=b) if _clash(a, b):
                        raise InputError("the two places of a swap overlap", statement.location)
                    case _:
                        self.cx.emit(statement)
        return tuple(statements)

    def _call(self, call: n.Call) -> None:
        cx, callee = self.cx, call.function
        outputs = _outputs(call)
        args, target = list(call.args), call.target
        for at, (parameter, output) in enumerate(outputs):
            for _, earlier in outputs[:at]:
                if parameter is not callee.result and _clash(earlier, output):
                    cause = f"two outputs of {callee.source_name} overlap"
                    raise InputError(cause, output.location, "pass a copy for one")
            if parameter is callee.result and _meets(output, [x for _, x in outputs[:at]]):
                target = None
                continue
            for k, (other, source) in enumerate(zip(callee.parameters, args, strict=True)):
                if other.mode != "in" or not isinstance(source, n.Place):
                    continue
                if not self._conflict(callee, (parameter, other), output, source):
                    continue
                if n.root(output) is not n.root(source):
                    self._note(output, source)
                elif parameter is callee.result:
                    target = None
                elif isinstance(source.type, Slice):
                    cause = f"this slice may overlap an output of {callee.source_name}"
                    raise InputError(cause, source.location, "copy it to an array first")
                else:
                    args[k] = cx.temporary(source.type, source.secret, source.location)
                    cx.emit(n.Assign(call.location, cx.place(args[k]), source))
        if call.target and not target:
            target = cx.temporary(call.target.type, call.target.secret, call.location)
        cx.emit(replace(call, args=tuple(args), target=target))
        if call.target and target and target is not call.target:
            cx.emit(n.Assign(call.location, call.target, target))

    def _conflict(self, callee: n.Function, pair: Hazard, output: n.Place, source: n.Place) -> bool:
        related = n.root(source) is n.root(output) or n.root(source) in self._twins_of(output)
        by_value = passes_by_value(source.type) or (
            pair[0] is callee.result and passes_by_value(output.type)
        )
        if not related or by_value or overlap(output, source) is False:
            return False
        staggered = any(isinstance(place, n.View) for place in (output, source))
        whole = output.type == source.type and (not staggered or _path(output) == _path(source))
        return not whole or pair in self.cx.session.hazards[callee]


def _meets(target: n.Place, others: list[n.Place]) -> bool:
    same = [place for place in others if n.root(place) is n.root(target)]
    return any(overlap(place, target) is not False for place in same)


def _clash(a: n.Place, b: n.Place) -> bool:
    return n.root(a) is n.root(b) and overlap(a, b) is True


def separate(cx: Context, function: n.Function, body: n.Block) -> n.Block:
    separator = _Separator(cx, function)
    body = separator.rewrite(body)
    if any(separator.twins.values()):
        separator.find_hazards(body)
    cx.session.hazards[function] = separator.hazards
    return body


def protect_entry(function: n.Function, hazards: set[Hazard]) -> None:
    """Lets a C caller pass one object as an output and as an input of its type."""
    parameters, copies = list(function.parameters), []
    for position, inner in enumerate(parameters):
        if any(inner is source for _, source in hazards) and not isinstance(inner.type, Slice):
            if inner.flash:
                continue
            parameters[position] = outer = replace(inner)
            inner.mode, at = "local", inner.location
            copies += [n.Declare(at, inner), n.Assign(at, read(inner, at), read(outer, at))]
    outers = dict(zip(function.parameters, parameters, strict=True))

    def renamed(expr: n.Expr) -> n.Expr:
        if isinstance(expr, n.Var):
            return read(outers[expr.variable], expr.location)
        return n.with_operands(expr, [renamed(operand) for operand in n.operands(expr)])

    function.requires = tuple(replace(x, expr=renamed(x.expr)) for x in function.requires)
    function.parameters, function.body = tuple(parameters), (*copies, *function.body)
