"""Which items of an object a place covers, and the range of what each part holds.

An index that is out of range breaks the caller's contract, so none is allowed for.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from codegen.front import nodes as n
from codegen.front.ranges import Interval, Linear, linear
from codegen.front.types import Array, PrimeField, Slice, Struct, Type, Word, item_count

_MOST_FACTS = 300  # for one object; more are merged into one


def holds(type_: Type, field: PrimeField) -> bool:
    if isinstance(type_, Array | Slice):
        return holds(type_.element, field)
    if isinstance(type_, Struct):
        return any(holds(member.type, field) for member in type_.members)
    return type_ == field


def joined(ranges: Iterable[Interval | None]) -> Interval | None:
    """None stands for what is still unset."""
    known = [bounds for bounds in ranges if bounds]
    return (min(low for low, _ in known), max(high for _, high in known)) if known else None


class Region(NamedTuple):
    """Consecutive items. Only a whole slice has no size."""

    start: Linear
    size: int | None

    def _gap(self, other: "Region") -> int | None:
        gap = other.start.plus(self.start, -1)
        return None if gap.terms else gap.constant

    def contains(self, other: "Region") -> bool:
        if self.size is None or other.size is None:
            return self.size is None
        gap = self._gap(other)
        return gap is not None and 0 <= gap <= self.size - other.size

    def avoids(self, other: "Region") -> bool:
        if self.size is None or other.size is None or (gap := self._gap(other)) is None:
            return False
        return gap >= self.size or -gap >= other.size


class Path(NamedTuple):
    """The regions that a place lies in, widest first. If `exact`, it is all of the last."""

    regions: tuple[Region, ...]
    exact: bool


class Fact(NamedTuple):
    path: Path
    bounds: Interval | None


Facts = tuple[Fact, ...]
"""The writes to one object, oldest first."""


def range_at(facts: Facts, path: Path) -> Interval | None:
    found = []
    for fact in reversed(facts):
        written = fact.path.regions
        if not any(one.avoids(other) for one in written for other in path.regions):
            found.append(fact.bounds)
            if fact.path.exact and any(map(written[-1].contains, path.regions)):
                break
    return joined(found)


def with_fact(facts: Facts, fact: Fact) -> Facts:
    if len(facts) < _MOST_FACTS:
        return (*facts, fact)
    whole = Path(fact.path.regions[:1], True)
    return (Fact(whole, range_at(facts, whole)), fact)


@dataclass(frozen=True)
class Footprint:
    """What a loop does to one object."""

    written: Path  # holds all that the loop writes, and is exact if it writes all of that
    carried: bool  # whether a trip may read what an earlier one wrote


class _Access(NamedTuple):
    path: Path
    writes: bool
    sure: bool  # it happens in each trip


class Indices:
    """What is known of the public words of one function."""

    def __init__(self, function: n.Function) -> None:
        statements = list(n.walk(function.body))
        writes = Counter(n.root(place) for one in statements for place in n.targets(one))
        self.fixed: set[n.Variable] = set()
        """The locals that are set once, by a plain assignment in the block that declares them."""
        self.straight: set[n.Variable] = set()
        """Likewise, but they may be set any number of times."""
        self.forms: dict[n.Variable, Linear] = {}
        self.trips: dict[n.Variable, int] = {}
        """In a form, a counter with a constant count of trips stands for the number of its trip."""
        self._steady = {v for v in function.parameters if v.mode == "in"}
        self._writes = writes
        self._scan(function.body)

    def _scan(self, block: n.Block) -> None:
        declared = {one.variable for one in block if isinstance(one, n.Declare)}
        assigned = (one.target for one in block if isinstance(one, n.Assign))
        counts = Counter(place.variable for place in assigned if isinstance(place, n.Var))
        self.straight.update(v for v in declared if counts[v] == self._writes[v] > 0)
        for statement in block:
            match statement:
                case n.Assign(target=n.Var(variable=v)) if v in declared and self._writes[v] == 1:
                    self.fixed.add(v)
                    if isinstance(v.type, Word) and (form := self._form(statement.value)):
                        self.forms[v] = form
                    self._steady.add(v)
                case n.For(counter=counter):
                    start = self._form(statement.start)
                    if start and isinstance(trips := getattr(statement.trips, "value", None), int):
                        self.forms[counter] = start.plus(Linear(0, ((counter, statement.step),)))
                        self.trips[counter] = trips
                    self._steady.add(counter)
            for inner in n.blocks(statement):
                self._scan(inner)

    def _form(self, word: n.Expr) -> Linear | None:
        form = linear(word, self.forms)
        return form if all(term in self._steady for term, _ in form.terms) else None

    def path(self, place: n.Place) -> Path:
        size = None if isinstance(place.type, Slice) else item_count(place.type)
        if not isinstance(place, n.Index | n.Member | n.View):
            return Path((Region(Linear(0), size),), True)
        outer, type_ = self.path(place.base), place.base.type
        if isinstance(place, n.Member):
            assert isinstance(type_, Struct)
            before = type_.members[: place.position]
            offset: Linear | None = Linear(sum(item_count(member.type) for member in before))
        else:
            assert isinstance(type_, Array | Slice)
            offset = self._offset(n.operands(place)[1], type_)
        if size is None and isinstance(place, n.View) and isinstance(place.length, n.Const):
            assert isinstance(type_, Array | Slice) and isinstance(place.length.value, int)
            size = place.length.value * item_count(type_.element)
        if offset is None or size is None or not outer.exact:
            return Path(outer.regions, False)
        return Path((*outer.regions, Region(outer.regions[-1].start.plus(offset), size)), True)

    def _offset(self, index: n.Expr, array: Array | Slice) -> Linear | None:
        """An index is its linear form only if it cannot have wrapped."""
        assert isinstance(index.type, Word)
        form = self._form(index)
        if form is None:
            return None
        if index.type.role != "usize":
            if any(term not in self.trips for term, _ in form.terms):
                return None
            steps = [k * (self.trips[term] - 1) for term, k in self._counters(form)]
            low = form.constant + sum(step for step in steps if step < 0)
            if low < 0 or low + sum(map(abs, steps)) > index.type.mask:
                return None
        elif any(
            abs(k) > index.type.mask // 4 for k in (form.constant, *dict(form.terms).values())
        ):
            return None
        return Linear(0).plus(form, item_count(array.element))

    def _counters(self, form: Linear) -> list[tuple[n.Variable, int]]:
        return [(term, k) for term, k in form.terms if isinstance(term, n.Variable)]

    def footprint(self, loop: n.For | n.While, variable: n.Variable) -> Footprint:
        inner = [one for one in n.walk(loop.body) if isinstance(one, n.For | n.Declare)]
        changing = {one.counter if isinstance(one, n.For) else one.variable for one in inner}
        changing |= {loop.counter} if isinstance(loop, n.For) else set()
        accesses = list(self._accesses(loop.body, variable, True))
        accesses += self._accesses((loop,), variable, False) if isinstance(loop, n.While) else ()
        common = []
        for level in zip(*(a.path.regions for a in accesses if a.writes), strict=False):
            if len(set(level)) > 1 or any(term in changing for term, _ in level[0].start.terms):
                break
            common.append(level[0])
        unknown = Footprint(Path(tuple(common), False), True)
        if not isinstance(loop, n.For) or loop.counter not in self.trips:
            return unknown
        sweeps = [self._sweep(access, loop.counter, changing) for access in accesses]
        known = [sweep for sweep in sweeps if sweep]
        if len(known) < len(sweeps) or len({sweep.fixed for sweep in known}) > 1:
            return unknown
        trips, region = self.trips[loop.counter], common[-1]
        origin = min(sweep.first + min(0, sweep.stride * (trips - 1)) for sweep in known)
        written = surely = 0
        carried = False
        for trip in range(trips):
            masks = [(s, s.mask << (s.first + s.stride * trip - origin)) for s in known]
            carried = carried or any(mask & written for s, mask in masks if not s.writes)
            for sweep, mask in masks:
                written |= mask if sweep.writes else 0
                surely |= mask if sweep.writes and sweep.sure else 0
        covered = surely.bit_count() == region.size
        return Footprint(Path(tuple(common), covered), carried)

    def _accesses(self, block: n.Block, variable: n.Variable, sure: bool) -> Iterator[_Access]:
        for statement in block:
            sources = [place for top in n.expressions(statement) for place in n.reads(top)]
            if isinstance(statement, n.Assign):
                sources = n.reads(statement.value) + n.reads(statement.target)[1:]
            for writes, places in ((False, sources), (True, n.targets(statement))):
                for place in (place for place in places if n.root(place) is variable):
                    yield _Access(self.path(place), writes, sure)
            always = isinstance(statement, n.For) and statement.counter in self.trips
            for inner in n.blocks(statement):
                yield from self._accesses(inner, variable, sure and always)

    def _sweep(
        self, access: _Access, counter: n.Variable, changing: set[n.Variable]
    ) -> "_Sweep | None":
        def is_known(region: Region) -> bool:
            return all(t in self.trips or t not in changing for t, _ in region.start.terms)

        region = [region for region in access.path.regions if is_known(region)][-1]
        if region.size is None:
            return None
        mask, first, terms = (
            (1 << region.size) - 1,
            region.start.constant,
            self._counters(region.start),
        )
        for term, k in terms:
            if term in changing and term is not counter:
                first += min(0, k * (self.trips[term] - 1))
                one, mask = mask, 0
                for trip in range(self.trips[term]):
                    mask |= one << (abs(k) * trip)
        fixed = frozenset((term, k) for term, k in terms if term not in changing)
        sure = access.sure and access.path.exact and region is access.path.regions[-1]
        return _Sweep(mask, first, dict(terms).get(counter, 0), fixed, access.writes, sure)


class _Sweep(NamedTuple):
    """An access in trip t touches the items in `mask`, from first + stride * t + fixed."""

    mask: int
    first: int
    stride: int
    fixed: frozenset[tuple[n.Variable, int]]
    writes: bool
    sure: bool
