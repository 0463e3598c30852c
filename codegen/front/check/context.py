"""The function that is being checked: its scope, its statements so far, and how to add to them."""

from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from codegen.errors import InputError, Location
from codegen.front import nodes as n
from codegen.front.primitives import primitive
from codegen.front.ranges import Interval, Linear, interval
from codegen.front.types import Array, Slice, Type, Value, Word

from .session import Session
from .values import Meaning, Module, constant_value, has_public_member, is_scalar

Scope = ChainMap[str, "Meaning | n.Variable"]


@dataclass
class Loop:
    """A loop that is being checked, with the flags through which its body leaves it."""

    outer: "Loop | None"
    going: n.Var | None  # cleared by `break` and `return`
    returned: n.Var | None
    guard: set[n.Variable] | None
    next_trip: Callable[[], None] = lambda: None
    exits: list[tuple[str, list[n.Statement]]] = field(default_factory=list)  # with their blocks


class Context:
    def __init__(self, session: Session, module: Module, kind: str = "plain") -> None:
        self.session, self.module, self.kind = session, module, kind
        self.scope: Scope = ChainMap()
        self.block: list[n.Statement] = []
        self.result: n.Variable | None = None
        self.compile_time = False
        self.loop: Loop | None = None
        self.guard: set[n.Variable] | None = (
            None  # under a secret condition: what is declared there
        )
        self.zeros: list[Linear] = []  # differences that `requires` says are 0
        self.branches = 0
        self.writable: set[n.Variable] = set()
        self.unset: set[n.Variable] = set()
        self.intervals: dict[n.Variable, Interval] = {}
        self.definitions: dict[n.Variable, Linear] = {}
        self.counters: dict[n.Variable, Interval] = {}  # those sure to reach both ends
        self.errors: list[InputError] = []
        self._temporaries = 0

    @contextmanager
    def scoped(self, scope: Scope | None = None) -> Iterator[None]:
        outer, self.scope = self.scope, self.scope.new_child() if scope is None else scope
        yield
        self.scope = outer

    @contextmanager
    def nested(self) -> Iterator[list[n.Statement]]:
        outer, self.block = self.block, []
        with self.scoped():
            yield self.block
        self.block = outer

    @contextmanager
    def at_compile_time(self) -> Iterator[None]:
        outer, self.compile_time = self.compile_time, True
        yield
        self.compile_time = outer

    @contextmanager
    def under(self, condition: n.Expr) -> Iterator[None]:
        """Checks code that runs only if the condition allows."""
        outer = self.guard, self.counters
        self.guard, self.counters = set() if condition.secret else self.guard, {}
        yield
        self.guard, self.counters = outer

    @contextmanager
    def surviving(self) -> Iterator[None]:
        before, count = (self.scope, self.block, self.compile_time), len(self.errors)
        with self.session.surviving(self.errors):
            yield
        if len(self.errors) > count:
            self.scope, self.block, self.compile_time = before
            self.unset = set()

    def emit(self, statement: n.Statement) -> None:
        self.block.append(statement)

    def variable(self, name: str, type_: Type, secret: bool, at: Location) -> n.Variable:
        variable = n.Variable(name, type_, secret and self.kind != "const", at)
        if self.guard is not None:
            self.guard.add(variable)
        return variable

    def temporary(self, type_: Type, secret: bool, at: Location) -> n.Var:
        self._temporaries += 1
        variable = self.variable(f"%{self._temporaries}", type_, secret, at)
        self.emit(n.Declare(at, variable))
        return read(variable, at)

    def spill(self, value: n.Expr) -> n.Var:
        """Keeps the present value of an expression."""
        temporary = self.temporary(value.type, value.secret, value.location)
        self.store(temporary, value)
        return temporary

    def place(self, value: n.Expr) -> n.Place:
        if isinstance(value, n.Place):
            return value
        if isinstance(value, n.Const) and (self.compile_time or not is_scalar(value.type)):
            table = self.session.table("table", value.type, value.value)
            return n.TableRef(value.type, False, value.location, table)
        return self.spill(value)

    def reusable(self, value: n.Expr) -> n.Expr:
        """The value in a form that can be read twice at no cost."""
        if isinstance(value, n.Const | n.Place):
            return value
        kept = self.spill(value)
        if isinstance(value.type, Word):
            self.intervals[kept.variable] = interval(value, self.intervals)
        return kept

    def kept(self, value: n.Expr) -> n.Expr:
        """The present value. Unlike `spill`, it leaves a temporary to its other readers."""
        if isinstance(value, n.Const):
            return value
        copy = self.temporary(value.type, value.secret, value.location)
        self.emit(n.Assign(value.location, copy, value))
        return copy

    def bounded(self, word: n.Expr, most: int) -> n.Expr:
        """The same word, now known not to exceed `most`."""
        kept = self.kept(word)
        if isinstance(kept, n.Var):
            self.intervals[kept.variable] = (0, most)
        return kept

    def store(self, target: n.Place, value: n.Expr) -> None:
        """Assigns. What was only just computed into a temporary goes straight to the target."""
        if self._fill_in_place(target, value):
            return
        made = self._making_of(value, target)
        if not made:
            self.emit(n.Assign(value.location, target, value))
            return
        del self.block[-1 - len(made) :]
        for statement in made:
            part = statement.target
            if isinstance(part, n.View):
                self.emit(replace(statement, target=self.view(target, part.start, part.length)))
            else:
                self.emit(replace(statement, target=target))

    def _fill_in_place(self, target: n.Place, value: n.Expr) -> bool:
        """Points the loop that just filled a temporary at the target, unless it reads that."""
        match value, self.block[-2:]:
            case n.Var(variable=filled), [
                n.Declare(variable=declared),
                n.For(body=(n.Assign(target=n.Index() | n.View() as part) as step,)) as loop,
            ] if filled is declared and declared.name[0] == "%" and n.root(part) is declared:
                whole = n.root(target)
                used = variables(step.value) + variables(target)[1:]
                if whole in used or not isinstance(part.base, n.Var):
                    return False
                aimed = replace(part, base=target, secret=target.secret)
                self.block[-2:] = [replace(loop, body=(replace(step, target=aimed),))]
                return True
        return False

    def _making_of(self, value: n.Expr, target: n.Place) -> list[n.Assign | n.Call]:
        if not isinstance(value, n.Var) or not value.variable.name.startswith("%"):
            return []
        made: list[n.Assign | n.Call] = []
        for statement in reversed(self.block):
            if isinstance(statement, n.Declare) and statement.variable is value.variable:
                break
            if not isinstance(statement, n.Assign | n.Call) or not statement.target:
                return []
            if n.root(statement.target) is not value.variable:
                return []
            made.append(statement)
        else:
            return []
        made.reverse()
        whole = n.root(target)
        if len(made) == 1 and isinstance(made[0].target, n.Var):
            effects = isinstance(made[0], n.Call) and any(
                parameter.mode != "in" for parameter in made[0].function.parameters
            )
            return made if not effects or isinstance(target, n.Var) else []
        used = [
            variable for part in made for top in n.expressions(part) for variable in variables(top)
        ]
        return [] if whole is self.result or whole in used else made

    def makes_a_loop(self, items: int) -> bool:
        """Whether work on each of so many items is left to flow, which unrolls where that pays."""
        return items > (8 if self.kind == "plain" else 32)

    def size(self, value: int, at: Location) -> n.Const:
        return n.Const(self.session.usize, False, at, value)

    def view(self, base: n.Place, start: n.Expr, length: n.Expr) -> n.View:
        assert isinstance(base.type, Array | Slice) and isinstance(length, n.Const)
        assert isinstance(length.value, int)
        type_ = Array(base.type.element, length.value)
        return n.View(type_, base.secret, base.location, base, start, length)

    def op(self, op: str, type_: Type, at: Location, *args: n.Expr) -> n.Expr:
        """A primitive, folded if its operands are constants."""
        values = [constant_value(arg) for arg in args]
        if args and None not in values:
            self.session.expand(1 if op not in ("pow", "inverse") else 50, at)
            return constant(type_, primitive(op, type_, [arg.type for arg in args])(*values), at)
        expr = n.Op(type_, any(arg.secret for arg in args), at, op, args)
        whole_side = op in ("unpack", "to_bytes") or (
            op in ("select", "lookup") and not isinstance(type_, Word)
        )
        return self.spill(expr) if whole_side else expr

    def require_unguarded(self, place: n.Place) -> None:
        """Whether a write happens under a secret condition would show in whatever is public."""
        if self.guard is None or n.root(place) in self.guard:
            return
        if not place.secret or has_public_member(place.type):
            name = "the result" if n.root(place) is self.result else n.root(place).name
            cause = f"what is public in {name} would depend on a secret condition"
            raise InputError(cause, place.location, "make it secret, or declassify() the condition")

    def require_public(self, value: n.Expr, use: str, hint: str) -> None:
        if value.secret:
            named = [
                variable.name
                for variable in variables(value)
                if variable.secret and variable.name[0] != "%"
            ]
            source = f": it depends on {named[0]}" if named else ""
            raise InputError(f"{use} is secret{source}", value.location, hint)


def read(variable: n.Variable, at: Location) -> n.Var:
    return n.Var(variable.type, variable.secret, at, variable)


def constant(type_: Type, value: Value, at: Location) -> n.Const:
    return n.Const(type_, False, at, value)


def aggregate(type_: Type, items: Sequence[n.Expr], at: Location) -> n.Expr:
    values = [value for item in items if (value := constant_value(item)) is not None]
    if len(values) == len(items):
        return constant(type_, tuple(values), at)
    return n.Aggregate(type_, any(item.secret for item in items), at, tuple(items))


def variables(expr: n.Expr) -> list[n.Variable]:
    return [part.variable for part in n.subexpressions(expr) if isinstance(part, n.Var)]
