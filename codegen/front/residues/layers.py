"""Merges the layers of an in-place transform, such as an NTT, so that values stay in registers.

Loops whose indices and factors are all known are run in the compiler. Their trips fall into layers,
each of which touches an element at most once. A few layers together split the array into small
groups that do not meet. If all groups are alike but for their factors, they become one new loop.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby, islice, pairwise
from typing import NamedTuple

from codegen.errors import Location
from codegen.front import nodes as n
from codegen.front.primitives import primitive
from codegen.front.ranges import shape
from codegen.front.types import Array, PrimeField, Word

from .arithmetic import Core

_MOST_STEPS = 1_000_000  # for one function
_MOST_LAYERS = 24  # of a transform; more are the rounds of something else
_MOST_MERGED = 5
_SPARE_REGISTERS = 5  # for pointers, a factor, the prime and a product
Known = dict[n.Variable, int]


class _Unsuitable(Exception):
    """The statements do something else, or something that is not known until they run."""


@dataclass(eq=False)
class _Term:
    """An operation on terms; or a "factor" with its value; or an "element" with its index."""

    op: str
    args: tuple["_Term", ...] = ()
    number: int = 0


@dataclass
class _Trip:
    """What one trip leaves in elements, in terms of what they held before it."""

    touched: dict[int, _Term]
    location: Location


_Layer = list[_Trip]


def merge_layers(block: n.Block, field: PrimeField, core: Core) -> n.Block:
    """Under --opt size the loops stay as they are written."""
    return block if core.for_size else _Merger(field, core).block(block)


class _Merger:
    def __init__(self, field: PrimeField, core: Core) -> None:
        self.field, self.core, self.steps = field, core, _MOST_STEPS

    def block(self, block: n.Block) -> n.Block:
        merged: list[n.Statement] = []
        position = 0
        while position < len(block):
            tracer = _Tracer(self.field, self.steps)
            count, traced = tracer.longest_run(block, position)
            self.steps = tracer.steps
            run, end = block[position : position + count], position + count
            loops = _merged(run, block[end:], self.field, self.core) if run else None
            if loops is None:
                end = position + (count or max(traced, 1))
                loops = [self._inside(statement) for statement in block[position:end]]
            merged += loops
            position = end
        return tuple(merged)

    def _inside(self, statement: n.Statement) -> n.Statement:
        if isinstance(statement, n.If):
            then, otherwise = map(self.block, n.blocks(statement))
            return replace(statement, then=then, otherwise=otherwise)
        if isinstance(statement, n.For | n.While):
            return replace(statement, body=self.block(statement.body))
        return statement


class _Tracer:
    def __init__(self, field: PrimeField, steps: int) -> None:
        self.field = field
        self.declared: dict[n.Variable, None] = {}
        self.words: Known = {}
        self.scalars: dict[n.Variable, _Term] = {}
        self.array: n.Place | None = None
        self.trips: list[_Trip] = []
        self._trip: _Trip | None = None
        self.steps = steps

    def longest_run(self, block: n.Block, first: int) -> tuple[int, int]:
        """How many statements can be traced up to the last loop among them, and how many in all."""
        count = traced = 0
        with suppress(_Unsuitable):
            for statement in islice(block, first, None):
                self.run((statement,))
                traced += 1
                count = traced if isinstance(statement, n.For | n.While) else count
        return count, traced

    def run(self, block: n.Block) -> None:
        self.steps -= 1 + len(block)
        if self.steps < 0:
            raise _Unsuitable
        for statement in block:
            match statement:
                case n.Declare(variable=variable):
                    self.declared[variable] = None
                case n.Assign():
                    self._assign(statement.target, statement.value)
                case n.If():
                    self.run(
                        statement.then if self._word(statement.condition) else statement.otherwise
                    )
                case n.For(counter=counter, step=step):
                    self.declared[counter], first = None, self._word(statement.start)
                    for trip in range(self._word(statement.trips)):
                        self.words[counter] = first + step * trip
                        self._run_trip(statement.body)
                case n.While():
                    while self._word(statement.condition):
                        self._run_trip(statement.body)
                case _:
                    raise _Unsuitable

    def _run_trip(self, body: n.Block) -> None:
        self._end_trip()
        self.run(body)
        self._end_trip()

    def _end_trip(self) -> None:
        self._trip = None
        self.scalars = {v: term for v, term in self.scalars.items() if term.op == "factor"}

    def _assign(self, target: n.Place, value: n.Expr) -> None:
        if isinstance(target, n.Var) and target.variable in self.declared:
            if target.type == self.field:
                self.scalars[target.variable] = self._term(value)
            else:
                self.words[target.variable] = self._word(value)
            return
        term, (trip, index) = self._term(value), self._element(target)
        trip.touched[index] = term

    def _element(self, place: n.Expr) -> tuple[_Trip, int]:
        if not isinstance(place, n.Index) or place.type != self.field:
            raise _Unsuitable
        if place.base is not self.array:
            used = [x.variable for x in n.subexpressions(place.base) if isinstance(x, n.Var)]
            moving = any(x in self.declared for x in used) or not isinstance(place.base.type, Array)
            if moving or self.array and shape(self.array) != shape(place.base):
                raise _Unsuitable
            self.array = place.base
        index = self._word(place.index)
        if not isinstance(place.base.type, Array) or index >= place.base.type.length:
            raise _Unsuitable
        if self._trip is None:
            self._trip = _Trip({}, place.location)
            self.trips.append(self._trip)
        self._trip.touched.setdefault(index, _Term("element", number=index))
        return self._trip, index

    def _term(self, expr: n.Expr) -> _Term:
        if expr.type != self.field:
            raise _Unsuitable
        if isinstance(expr, n.Var) and expr.variable in self.scalars:
            return self.scalars[expr.variable]
        if isinstance(expr, n.Op) and expr.op in ("add", "sub", "mul", "neg"):
            return _operation(expr.op, [self._term(arg) for arg in expr.args], self.field)
        if isinstance(expr, n.Place) and isinstance(n.root(expr), n.Variable):
            trip, index = self._element(expr)
            return trip.touched[index]
        return _Term("factor", number=self._word(expr))

    def _word(self, expr: n.Expr) -> int:
        value = self._constant(expr)
        if not isinstance(value, int):
            raise _Unsuitable
        return value

    def _constant(self, expr: n.Expr) -> object:
        match expr:
            case n.Const():
                return expr.value
            case n.Var(variable=variable) if variable in self.words:
                return self.words[variable]
            case n.TableRef():
                return expr.table.value
            case n.Index():
                items, index = self._constant(expr.base), self._word(expr.index)
                if isinstance(items, tuple) and index < len(items):
                    return items[index]
            case n.Op(type=Word()) if expr.args:
                values = [self._word(arg) for arg in expr.args]
                return primitive(expr.op, expr.type, [arg.type for arg in expr.args])(*values)
        raise _Unsuitable


def _operation(op: str, args: Sequence[_Term], field: PrimeField) -> _Term:
    """Factors are folded, and one that is left comes last."""
    if all(arg.op == "factor" for arg in args):
        value = primitive(op, field, [field])(*(arg.number for arg in args))
        return _Term("factor", number=value)
    if op == "mul":
        a, b = args if args[0].op != "factor" else args[::-1]
        if b.op == "factor" and a.op == "mul" and a.args[1].op == "factor":
            a, b = a.args[0], _operation("mul", [a.args[1], b], field)
        args = [a, b]
    return _Term(op, tuple(args))


class _Group(NamedTuple):
    """`steps` and `stores` refer to earlier steps by their positions."""

    first: int
    steps: tuple[tuple[str, tuple[int, ...]], ...]  # an element has its offset from `first`
    stores: tuple[tuple[int, int], ...]
    factors: tuple[int, ...]


def _merged(run: n.Block, rest: n.Block, field: PrimeField, core: Core) -> list[n.Statement] | None:
    tracer = _Tracer(field, _MOST_STEPS)
    tracer.run(run)
    layers = _layers(tracer.trips)
    later = (x for one in n.walk(rest) for top in n.expressions(one) for x in n.subexpressions(top))
    needed = {x.variable for x in later if isinstance(x, n.Var)} & set(tracer.declared)
    if not 2 <= len(layers) <= _MOST_LAYERS or tracer.array is None:
        return None
    registers = core.register_bytes * 8 // core.word_bits - _SPARE_REGISTERS
    most = registers // -(-field.word.bits // core.word_bits) if core.word_bits > 8 else 0
    loops = [_as_loop(stage, tracer.array, field, core.usize) for stage in _stages(layers, most)]
    if None in loops:
        return None
    return _what_is_needed(tracer, needed, run[0].location) + [loop for loop in loops if loop]


def _stages(layers: Sequence[_Layer], most: int) -> list[Sequence[_Layer]]:
    """The fewest passes with groups of at most `most` elements, as even as can be. The largest
    groups go where they lie closest: there no loop keeps their factors in registers."""
    best: list[tuple[tuple[int, int, int], list[Sequence[_Layer]]]] = [((0, 0, 0), [])]
    for end in range(1, len(layers) + 1):
        choices: list[tuple[tuple[int, int, int], list[Sequence[_Layer]]]] = []
        for start in range(end - 1, max(end - _MOST_MERGED, 0) - 1, -1):
            groups = _components(layers[start:end])
            size = max(map(len, groups))
            if choices and size > max(most, 2):
                break
            span = max(max(group) - min(group) for group in groups)
            (passes, squares, spread), stages = best[start]
            cost = (passes + 1, squares + size * size, spread + size * span)
            choices.append((cost, [*stages, layers[start:end]]))
        best.append(min(choices, key=lambda choice: choice[0]))
    return best[-1][1]


def _what_is_needed(tracer: _Tracer, needed: set[n.Variable], at: Location) -> list[n.Statement]:
    """The variables of the traced statements that later ones use, with their last values."""
    statements: list[n.Statement] = []
    for variable in (variable for variable in tracer.declared if variable in needed):
        statements.append(n.Declare(at, variable))
        value = (
            tracer.scalars[variable].number
            if variable in tracer.scalars
            else tracer.words.get(variable)
        )
        if value is not None:
            place = n.Var(variable.type, variable.secret, at, variable)
            statements.append(n.Assign(at, place, n.Const(variable.type, False, at, value)))
    return statements


def _layers(trips: Sequence[_Trip]) -> list[list[_Trip]]:
    layers: list[list[_Trip]] = []
    touched: set[int] = set()
    for trip in trips:
        if not layers or not touched.isdisjoint(trip.touched):
            layers.append([])
            touched = set()
        layers[-1].append(trip)
        touched.update(trip.touched)
    return layers


def _components(layers: Sequence[Sequence[_Trip]]) -> set[frozenset[int]]:
    component: dict[int, frozenset[int]] = {}
    for trip in (trip for layer in layers for trip in layer):
        whole = frozenset(trip.touched).union(*(component.get(k, ()) for k in trip.touched))
        component.update(dict.fromkeys(whole, whole))
    return set(component.values())


def _group(trips: Sequence[_Trip], first: int, field: PrimeField) -> _Group:
    held: dict[int, _Term] = {}
    made: list[_Term] = []

    def composed(term: _Term, seen: dict[_Term, _Term]) -> _Term:
        if term.op == "element":
            return held.setdefault(term.number, term)
        if term not in seen and term.args:
            seen[term] = _operation(term.op, [composed(arg, seen) for arg in term.args], field)
            made.append(seen[term])
        return seen.get(term, term)

    for trip in trips:
        seen: dict[_Term, _Term] = {}
        held |= {index: composed(term, seen) for index, term in trip.touched.items()}
    steps: list[tuple[str, tuple[int, ...]]] = []
    positions: dict[_Term, int] = {}
    factors: list[int] = []

    def position(term: _Term) -> int:
        if term not in positions:
            args = tuple(map(position, term.args))
            steps.append((term.op, (term.number - first,) if term.op == "element" else args))
            factors.extend([term.number] if term.op == "factor" else [])
            positions[term] = len(steps) - 1
        return positions[term]

    for term in made:
        position(term)
    stores = tuple((index - first, position(term)) for index, term in sorted(held.items()))
    return _Group(first, tuple(steps), stores, tuple(factors))


def _stride(numbers: Sequence[int]) -> int | None:
    gaps = {b - a for a, b in pairwise(numbers)}
    return None if len(gaps) > 1 else max(gaps, default=0)


def _as_loop(
    layers: Sequence[Sequence[_Trip]], array: n.Place, field: PrimeField, usize: Word
) -> n.For | None:
    """An outer loop over the sets of factors, and an inner one over the groups that share each."""
    firsts = {index: min(component) for component in _components(layers) for index in component}
    trips: defaultdict[int, list[_Trip]] = defaultdict(list)
    for trip in (trip for layer in layers for trip in layer):
        trips[firsts[min(trip.touched)]].append(trip)
    groups = [_group(trips[first], first, field) for first in sorted(trips)]
    runs = [list(run) for _, run in groupby(groups, lambda group: group.factors)]
    kinds: set[Hashable] = {(len(run), _stride([group.first for group in run])) for run in runs}
    if len(kinds) > 1:
        runs = [[group] for group in groups]
    outer = _stride([run[0].first for run in runs])
    inner = _stride([group.first for group in runs[0]])
    if outer is None or inner is None or len({(g.steps, g.stores) for g in groups}) > 1:
        return None
    return _Emitter(array, field, usize, layers[0][0].location).loops(runs, outer, inner)


class _Emitter:
    def __init__(self, array: n.Place, field: PrimeField, word: Word, at: Location) -> None:
        self.array, self.field, self.at = array, field, at
        self.word = word

    def _number(self, value: int) -> n.Const:
        return n.Const(self.word, False, self.at, value)

    def _counter(self, name: str) -> n.Var:
        return n.Var(self.word, False, self.at, n.Variable(name, self.word, False, self.at))

    def _index(self, op: str, a: n.Expr, b: n.Expr | int) -> n.Expr:
        return n.Op(
            self.word, False, self.at, op, (a, self._number(b) if isinstance(b, int) else b)
        )

    def _let(self, block: list[n.Statement], value: n.Expr) -> n.Expr:
        variable = n.Variable("%x", self.field, value.secret, self.at)
        place = n.Var(self.field, value.secret, self.at, variable)
        block += [n.Declare(self.at, variable), n.Assign(self.at, place, value)]
        return place

    def loops(self, runs: Sequence[Sequence[_Group]], outer: int, inner: int) -> n.For:
        at, field, sample = self.at, self.field, runs[0][0]
        block, j = self._counter("block"), self._counter("j")
        columns = list(zip(*(run[0].factors for run in runs), strict=True))
        varying = list(dict.fromkeys(column for column in columns if len(set(column)) > 1))
        rows = tuple(zip(*varying, strict=True))
        table = n.Table("twiddles", Array(Array(field, len(varying)), len(runs)), rows)
        row = n.Index(
            Array(field, len(varying)), False, at, n.TableRef(table.type, False, at, table), block
        )
        head: list[n.Statement] = []
        loaded = {
            column: self._let(head, n.Index(field, False, at, row, self._number(k)))
            for k, column in enumerate(varying)
        }
        factors = (loaded.get(x) or n.Const(field, False, at, x[0]) for x in columns)
        first = self._index("add", self._index("mul", block, outer), self._index("mul", j, inner))

        def element(offset: int) -> n.Index:
            index = self._index("add", first, sample.first + offset)
            return n.Index(field, self.array.secret, at, self.array, index)

        body: list[n.Statement] = []
        values: list[n.Expr] = []
        for op, args in sample.steps:
            if op == "factor":
                values.append(next(factors))
            elif op == "element":
                values.append(self._let(body, element(args[0])))
            else:
                operands = tuple(values[k] for k in args)
                values.append(self._let(body, n.Op(field, self.array.secret, at, op, operands)))
        body += [
            n.Assign(at, element(offset), values[k])
            for offset, k in sample.stores
            if sample.steps[k] != ("element", (offset,))
        ]
        zero = self._number(0)
        head.append(n.For(at, j.variable, zero, self._number(len(runs[0])), 1, tuple(body)))
        return n.For(at, block.variable, zero, self._number(len(runs)), 1, tuple(head))
