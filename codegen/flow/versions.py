"""The ways to compile each loop and call of a unit, as a tree of choices for the planner.

A version is real code: the statements are unrolled or inlined, forwarded and cleaned, and only
then priced. So it shows what follows from a choice, such as state that moves into registers.
Such a trial is made only once the planner finds that it could win.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby

from codegen.target.prices import Cost

from . import ir
from .builder import Builder, Tables
from .bulk import Bulk, is_step
from .dead import live_after, live_bytes
from .estimate import estimate
from .fuse import fused
from .ir import Const, Kind, Operand, Value
from .passes import forwarded, in_words
from .rewrite import Rewriter
from .trace import histories
from .traits import Traits
from .unroll import TooLarge, Unroller, phases_of, useful_factors
from .work import Work, table_bytes

_MOST_STEPS = 40_000  # statements that one trial may copy
_DEEPEST = 3  # versions whose own loops have choices again, one within another
_UNBOUNDED = Cost(float("inf"), float("inf"))
_SHARED_FRAME = 64  # bytes; a larger one would lie under all of its caller's other calls


@dataclass(eq=False)
class Version:
    """Code that can stand for some statements. Its cost leaves out its `parts` and its callees."""

    code: list[ir.Statement]
    cost: Cost
    results: dict[Value, Operand] = field(default_factory=dict)
    parts: list[tuple["Choice", float]] = field(default_factory=list)
    """Each with how often it runs."""
    calls: list[tuple[str, float]] = field(default_factory=list)
    inlined: ir.Function | None = None
    """If set, `code` is one call, which the only part replaces."""
    remark: str = ""


@dataclass(eq=False)
class Trial:
    bound: Cost
    """What it gives can hardly cost less."""
    make: Callable[[], Iterator["Version | Trial"]]


@dataclass(eq=False)
class Choice:
    statements: list[ir.Statement]
    versions: list[Version]
    trials: list[Trial] = field(default_factory=list)


@dataclass
class _Region:
    """Some statements in a row, and what the code after them needs."""

    statements: list[ir.Statement]
    words: list[Value]
    slots: list[ir.Slot]
    declarations: list[ir.Statement]  # of slots that outlive it
    depth: int


class Versions:
    def __init__(
        self,
        functions: Mapping[str, ir.Function],
        inlinable: Mapping[str, ir.Function],
        traits: Traits,
        tables: Tables,
    ) -> None:
        self.functions, self.inlinable = functions, inlinable
        self.traits, self.tables, self.work = traits, tables, Work(traits)
        self._choices: dict[str, Choice] = {}
        self._flat: dict[object, Cost] = {}

    def of(self, name: str) -> Choice:
        if name not in self._choices:
            function = self.functions[name]
            kept = [function.result] if function.result else []
            version = _Scope(self, function, 0).as_it_stands(function.body, kept)
            self._choices[name] = Choice(function.body, [version])
        return self._choices[name]

    def least_flat(self, statement: ir.Statement) -> Cost:
        """A low estimate with all in it unrolled and inlined. Unbounded if that is not possible."""
        if isinstance(statement, ir.Op):
            return self._least_operation(statement)
        if isinstance(statement, ir.Load | ir.Store):
            base = statement.address.base
            gone = isinstance(base, ir.Table) or self.traits.is_small(base)
            return self.work.of(statement) * (0 if gone else 0.3 * self._fill(statement))
        if isinstance(statement, ir.Lookup):
            return self.traits.prices.load * statement.index.secret
        if isinstance(statement, ir.Call) and statement.callee in self.inlinable:
            return self._least_block(self.inlinable[statement.callee].body)
        if isinstance(statement, ir.Call):
            return _UNBOUNDED if is_step(statement) else self.work.of(statement)
        if isinstance(statement, ir.Loop) and (
            statement.unroll == 1 or not isinstance(statement.count, Const)
        ):
            return _UNBOUNDED
        return sum((self._least_block(body) * n for body, n in ir.shares(statement)), Cost())

    def _least_block(self, body: list[ir.Statement]) -> Cost:
        key = body[0] if body else None
        if key not in self._flat:
            self._flat[key] = sum(map(self.least_flat, body), Cost())
        return self._flat[key]

    def _least_operation(self, op: ir.Op) -> Cost:
        if not op.result.secret or (op.kind in ir.SHIFTS and not isinstance(op.args[1], Const)):
            return Cost()
        return self.work.of(op) * (
            self._fill(op) * (0.4 if op.kind in (Kind.AND, Kind.OR) else 0.8)
        )

    def _fill(self, statement: ir.Op | ir.Load | ir.Store) -> float:
        """How much of a register it takes, since narrow work may be packed."""
        word = statement.value if isinstance(statement, ir.Store) else statement.result
        return min(max(word.width, 8) / self.traits.word_bits, 1)


class _Scope:
    """Finds the choices in one function, or in the code of one trial."""

    def __init__(self, versions: Versions, function: ir.Function, depth: int) -> None:
        self.versions, self.traits, self.depth = versions, versions.traits, depth
        self.live, self.mentions = live_after(function), ir.mentions(function.body)
        self.mentions[function.result] += 1
        self.calls = sum(map(ir.is_call, ir.walk(function.body)))

    def as_it_stands(
        self, code: list[ir.Statement], kept: list[Operand], within: bool = False
    ) -> Version:
        """With `within`, the code is itself one choice, and only what it holds are its parts."""
        if within and len(code) == 1:
            parts = self._nested(code[0], 1, grouped=not self._flattens(code[0]))
        else:
            parts = list(self._choices(code, 1, grouped=not within))
        return _priced(code, self.traits, kept, parts)

    def _nested(
        self, outer: ir.Statement, times: float, grouped: bool
    ) -> list[tuple[Choice, float]]:
        return [
            part
            for block, share in ir.shares(outer)
            for part in self._choices(block, times * share, grouped)
        ]

    def _flattens(self, loop: ir.Statement) -> bool:
        return isinstance(loop, ir.Loop) and all(map(self._is_flat, loop.body))

    def _is_flat(self, statement: ir.Statement) -> bool:
        return self.versions.least_flat(statement).flash < _MOST_STEPS

    def _is_open(self, statement: ir.Statement) -> bool:
        if isinstance(statement, ir.Call):
            return statement.callee in self.versions.inlinable
        return isinstance(statement, ir.Loop)

    def _choices(
        self, body: list[ir.Statement], times: float, grouped: bool
    ) -> Iterator[tuple[Choice, float]]:
        """Neighbours that can all be flattened are one choice, as each gains from the others."""
        for flat, group in groupby(body, self._is_flat):
            run = list(group)
            if grouped and flat and len(run) > 1 and any(map(self._is_open, ir.walk(run))):
                yield self._run(self._region(run)), times
                continue
            for statement in run:
                if isinstance(statement, ir.Loop):
                    yield self._loop(statement, self._region([statement])), times
                elif isinstance(statement, ir.Call) and self._is_open(statement):
                    yield self._call(statement, self._region([statement])), times
                else:
                    yield from self._nested(statement, times, grouped=True)

    def _region(self, statements: list[ir.Statement]) -> _Region:
        own, live = ir.mentions(statements), self.live[statements[-1]]
        results = (value for statement in statements for value in ir.results(statement))
        return _Region(
            statements,
            [value for value in results if self.mentions[value] > own[value]],
            [slot for slot in own if isinstance(slot, ir.Slot) and live_bytes(live, slot)],
            [
                statement
                for statement in statements
                if isinstance(statement, ir.Declare)
                and self.mentions[statement.slot] > own[statement.slot]
            ],
            self.depth,
        )

    def _choice(self, region: _Region, trials: list[Trial]) -> Choice:
        version = self.as_it_stands(region.statements, list(region.words), within=True)
        return Choice(region.statements, [version], trials)

    def _run(self, region: _Region) -> Choice:
        bound = sum(map(self.versions.least_flat, region.statements), Cost())
        return self._choice(region, [Trial(bound, _Trials(self.versions, region).flat)])

    def _loop(self, loop: ir.Loop, region: _Region) -> Choice:
        trials = _Trials(self.versions, region)
        if not self._flattens(loop):
            return self._choice(region, [Trial(Cost(), trials.around_loops)])
        trip = sum(map(self.versions.least_flat, loop.body), Cost())
        return self._choice(region, [Trial(trip.run(ir.trips(loop)), trials.with_flat_body)])

    def _call(self, call: ir.Call, region: _Region) -> Choice:
        versions, callee = self.versions, self.versions.inlinable[call.callee]
        inside = list(ir.walk(callee.body))
        frame = sum(
            statement.slot.size for statement in inside if isinstance(statement, ir.Declare)
        )
        stack = Cost(0, frame if frame > _SHARED_FRAME and self.calls > 1 else 0)
        shared = Version([call], versions.work.of(call), calls=[(call.callee, 1)])
        parts = [(versions.of(call.callee), 1.0)]
        copied = Version([call], stack, parts=parts, inlined=callee, remark="inlined")
        choice = Choice([call], [shared, copied])
        if self.depth < _DEEPEST and any(map(_is_constant, call.args)):
            choice.trials.append(
                Trial(stack, partial(_Trials(versions, region).specialised, stack))
            )
        return choice


class _Trials:
    """Makes the other versions of one region."""

    def __init__(self, versions: Versions, region: _Region) -> None:
        self.versions, self.traits, self.region = versions, versions.traits, region
        self.first = region.statements[0]

    def _unroller(self, flatten: bool, copies: dict[ir.Loop, int]) -> Unroller:
        versions = self.versions
        callees = versions.inlinable if flatten else None
        return Unroller(Builder(self.traits, versions.tables), copies, callees, None, _MOST_STEPS)

    def _start(self) -> ir.Function:
        """The region as a function, whose last statement reads all that the code after it will."""
        region, start = self.region, Builder(self.traits, self.versions.tables).start
        effects = tuple(ir.Effect(slot.size, True, False) for slot in region.slots)
        needs: tuple[Operand | ir.Address, ...] = (*region.words, *map(start, region.slots))
        body = [
            statement for statement in region.statements if statement not in region.declarations
        ]
        end = ir.Call("after", needs, effects=effects, external=True)
        inner = {item for statement in ir.walk(body) for item in ir.definitions(statement)}
        outer = [item for item in ir.mentions([*body, end]) if item not in inner]
        words = [item for item in outer if isinstance(item, Value)]
        slots = [item for item in outer if isinstance(item, ir.Slot)]
        return ir.Function("trial", False, words, [*body, end], slots=slots)

    def _rewritten(self, function: ir.Function, rewriter: Rewriter) -> ir.Function | None:
        try:
            return forwarded(rewriter.function(function), self.traits, self.versions.tables)
        except TooLarge:
            return None

    def _version(self, trial: ir.Function | None, remark: str, final: bool) -> Iterator[Version]:
        """Unless it is `final`, the loops and calls that are left in it have choices again."""
        if trial is None:
            return
        trial = in_words(trial, self.traits, self.versions.tables)
        *code, end = trial.body
        assert isinstance(end, ir.Call)
        kept = [arg for arg in end.args if not isinstance(arg, ir.Address)]
        if final:
            version = _priced(code, self.traits, kept, [])
        else:
            version = _Scope(self.versions, trial, self.region.depth + 1).as_it_stands(code, kept)
        version.code = [*self.region.declarations, *code]
        version.results, version.remark = dict(zip(self.region.words, kept, strict=True)), remark
        yield version

    def flat(self) -> Iterator[Version]:
        trial = self._rewritten(self._start(), self._unroller(True, {}))
        return self._version(trial, "all unrolled and inlined", final=True)

    def specialised(self, stack: Cost) -> Iterator[Version | Trial]:
        assert isinstance(self.first, ir.Call)
        trial = self._rewritten(self._start(), _Inliner(self.versions, self.first))
        return _charged(self._version(trial, "inlined with its constants", final=False), stack)

    def with_flat_body(self) -> Iterator[Version | Trial]:
        assert isinstance(self.first, ir.Loop)
        if trial := self._rewritten(self._start(), self._unroller(True, {self.first: 1})):
            yield from self._unrolled(trial)
            yield from self._with_fused_tables(trial, self._unrolled)

    def _with_fused_tables(
        self, trial: ir.Function, versions: Callable[[ir.Function], Iterator[Version | Trial]]
    ) -> Iterator[Trial]:
        def make() -> Iterator[Version | Trial]:
            if wider := fused(trial, self.traits):
                wider = forwarded(wider, self.traits, self.versions.tables)
                new, old = (table_bytes(ir.walk(each.body), self.traits) for each in (wider, trial))
                # The old tables mostly stay, for a last round or a key schedule.
                tables = Cost(0, max(new - old / 2, 0))
                yield from _charged(versions(wider), tables, ", with its tables fused")

        if self.traits.lookups and not self.traits.masked:
            yield Trial(Cost(), make)

    def _unrolled(self, trial: ir.Function) -> Iterator[Version | Trial]:
        """From the region as one loop with a flat body."""
        yield from self._version(trial, "its body unrolled and inlined", final=True)
        loops = [statement for statement in trial.body if isinstance(statement, ir.Loop)]
        if len(loops) != 1 or loops[0].unroll:
            return
        [loop], trips = loops, ir.trips(loops[0])
        trip = sum(map(self.versions.least_flat, loop.body), Cost())
        whole = [loop.count.value] if isinstance(loop.count, Const) else []
        for copies in [*useful_factors(loop), *whole]:
            left_over = int(trips) % copies if whole else 1
            counting = self.traits.prices.branch.cycles * trips / copies * (copies < trips)
            bound = Cost(trip.cycles * trips + counting, trip.flash * (copies + left_over))
            yield Trial(bound, partial(self._copied, trial, loop, copies, True))
        yield from self._phases(trial, loop, trip.run(trips))

    def around_loops(self) -> Iterator[Version | Trial]:
        """For a loop that holds what cannot be flattened while it is rolled."""
        loop, trial = self.first, self._start()
        assert isinstance(loop, ir.Loop)
        if loop.unroll or not isinstance(loop.count, Const) or self.region.depth >= _DEEPEST:
            return
        inside = list(ir.walk(loop.body))
        if any(map(is_step, inside)):
            return  # a formula is shared by its place in the source
        least = sum(
            (
                self.versions.least_flat(statement)
                for statement in inside
                if not ir.blocks(statement) and not isinstance(statement, ir.Call)
            ),
            self.traits.prices.branch,
        )
        yield from self._phases(trial, loop, Cost(0, least.flash))
        if histories(loop, _steering(loop, self.versions.inlinable)):
            bound = Cost(0, least.flash * loop.count.value)
            yield Trial(bound, partial(self._copied, trial, loop, loop.count.value, False))

    def _copied(
        self, trial: ir.Function, loop: ir.Loop, copies: int, flat: bool
    ) -> Iterator[Version]:
        remark = "unrolled" if copies == ir.trips(loop) else f"unrolled by {copies}"
        return self._version(
            self._rewritten(trial, self._unroller(flat, {loop: copies})), remark, flat
        )

    def _phases(self, trial: ir.Function, loop: ir.Loop, bound: Cost) -> Iterator[Trial]:
        def make() -> Iterator[Version]:
            unroller = self._unroller(False, {})
            unroller.phases = {loop: phases}
            remark = f"cut into {len(phases)} loops where its tests change"
            return self._version(self._rewritten(trial, unroller), remark, final=False)

        fixed = isinstance(loop.count, Const) and self.region.depth < _DEEPEST
        if phases := phases_of(loop) if fixed else []:
            yield Trial(bound, make)


class _Inliner(Rewriter):
    def __init__(self, versions: Versions, site: ir.Call) -> None:
        super().__init__(Builder(versions.traits, versions.tables))
        self.site, self.callee = site, versions.inlinable[site.callee]

    def statement(self, statement: ir.Statement) -> None:
        if statement is self.site:
            self.inline(self.site, self.callee)
        else:
            super().statement(statement)


def _charged(
    made: Iterator[Version | Trial], extra: Cost, remark: str = ""
) -> Iterator[Version | Trial]:
    for item in made:
        if isinstance(item, Trial):
            yield Trial(item.bound + extra, partial(_charged_later, item, extra, remark))
        else:
            yield replace(item, cost=item.cost + extra, remark=item.remark + remark)


def _charged_later(trial: Trial, extra: Cost, remark: str) -> Iterator[Version | Trial]:
    return _charged(trial.make(), extra, remark)


def _priced(
    code: list[ir.Statement], traits: Traits, kept: list[Operand], parts: list[tuple[Choice, float]]
) -> Version:
    apart = {statement for choice, _ in parts for statement in choice.statements}

    def calls(body: list[ir.Statement], times: float) -> Iterator[tuple[str, float]]:
        for statement in body:
            if statement not in apart:
                if ir.is_private_call(statement) and not isinstance(statement, Bulk):
                    yield statement.callee, times
                for block, share in ir.shares(statement):
                    yield from calls(block, times * share)

    return Version(code, estimate(code, traits, kept, apart), {}, parts, list(calls(code, 1)))


def _is_constant(arg: Operand | ir.Address) -> bool:
    if isinstance(arg, ir.Address):
        return isinstance(arg.base, ir.Table) and arg.index is None
    return isinstance(arg, Const)


def _steering(loop: ir.Loop, inlinable: Mapping[str, ir.Function]) -> list[Value]:
    """The public words that the open counts and the calls within a loop depend on."""
    makers = {op.result: op for op in ir.walk(loop.body) if isinstance(op, ir.Op)}
    pending: list[object] = []
    for statement in ir.walk(loop.body):
        if isinstance(statement, ir.Loop):
            pending += [statement.count, statement.repeat]
        elif isinstance(statement, ir.Call) and statement.callee in inlinable:
            pending += statement.args
    found: dict[Value, None] = {}
    while pending:
        if isinstance(value := pending.pop(), Value) and not value.secret and value not in found:
            found[value] = None
            pending += makers[value].args if value in makers else ()
    return list(found)
