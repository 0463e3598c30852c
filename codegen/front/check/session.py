"""The state of one load: what has been evaluated, and how much of each budget is left."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from codegen.errors import InputError, Location
from codegen.front import nodes as n
from codegen.front.config import Config
from codegen.front.mistakes import MOST_REPORTED, Mistakes
from codegen.front.oracle import Machine, OutOfSteps
from codegen.front.schedule import Schedule
from codegen.front.syntax import limits, tree
from codegen.front.types import Type, Value, Word

from .values import Meaning, Module


@dataclass
class Session:
    config: Config
    expansion_left: int = limits.EXPANSION
    meanings: dict[Hashable, Meaning] = field(default_factory=dict)
    instances: dict[Hashable, n.Function] = field(default_factory=dict)
    active: dict[Hashable, str] = field(default_factory=dict)
    schedules: dict[tree.Function, Schedule] = field(default_factory=dict)
    gadgets: dict[tree.Function, list[Meaning]] = field(default_factory=dict)
    hazards: dict[n.Function, set[tuple[n.Variable, n.Variable]]] = field(default_factory=dict)
    tables: dict[Hashable, n.Table] = field(default_factory=dict)
    machine: Machine = field(default_factory=lambda: Machine(steps=limits.EVALUATION_STEPS))
    invariants: dict[Type, tuple[Module, tree.Struct, dict[str, Meaning]]] = field(
        default_factory=dict
    )
    failures: dict[Hashable, InputError] = field(default_factory=dict)
    results: dict[Hashable, Value] = field(default_factory=dict)

    @property
    def usize(self) -> Word:
        return Word(self.config.size_bits, "usize")

    def expand(self, count: int, at: Location) -> None:
        self.expansion_left -= count
        if self.expansion_left < 0:
            cause = f"the source expands to more than the limit of {limits.EXPANSION:,} expressions"
            raise InputError(cause, at, "use a plain `for` loop, which is not expanded")

    def table(self, name: str, type_: Type, value: Value) -> n.Table:
        return self.tables.setdefault((type_, value), n.Table(name, type_, value))

    def enter(self, key: Hashable, name: str, at: Location) -> None:
        """Notes that something is being defined, which must not need itself."""
        if key in self.failures:
            raise self.failures[key]
        if key in self.active:
            names = list(self.active.values())[list(self.active).index(key) :]
            cause = f"{name} is recursive: {' -> '.join([*names, name])}"
            raise InputError(cause, at, "nothing may depend on itself; write a loop instead")
        if len(self.active) >= limits.CALL_DEPTH:
            cause = f"calls and definitions nest deeper than the limit of {limits.CALL_DEPTH}"
            raise InputError(cause, at, "a recursion must end at a compile-time condition")
        self.active[key] = name

    def leave(self) -> None:
        self.active.popitem()

    @contextmanager
    def surviving(self, errors: list[InputError]) -> Iterator[None]:
        """Notes an error and goes on, unless a budget is spent or there are enough to report."""
        active = dict(self.active)
        try:
            yield
        except InputError as error:
            errors.append(error)
            self.failures.update((key, error) for key in self.active if key not in active)
            self.active = active
            spent = self.expansion_left < 0 or self.machine.steps < 0
            if spent or len(errors) >= MOST_REPORTED:
                raise Mistakes(errors) from None

    def evaluate(self, function: n.Function, inputs: Sequence[Value], at: Location) -> Value:
        key = (function, *inputs)
        if key not in self.results:
            try:
                self.results[key] = next(iter(self.machine.run(function, inputs).values()))
            except OutOfSteps:
                cause = (
                    f"evaluating {function.source_name} at compile time takes more than the limit"
                    f" of {limits.EVALUATION_STEPS:,} steps"
                )
                raise InputError(cause, at, "check that its loops end") from None
        return self.results[key]
