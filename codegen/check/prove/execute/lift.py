"""Runs an instruction's semantics once on expressions, to learn what it reads, does and writes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from codegen.target.operands import Label, Symbol
from codegen.target.semantics import Cpu, Value

from .expression import Expr, Graph, Operand, cone, is_zero, limits

Location = int | str
"""A register, a flag, or `@n` for what the instruction's nth load gave."""


@dataclass(frozen=True, eq=False)
class Function:
    """A pure function of words, for any kind of value. Its result is at most `high`."""

    run: Callable[..., Any]
    high: int
    packs: tuple[str, ...] = ()
    """If it makes a status word, the flag that each argument is."""


@dataclass(frozen=True, slots=True)
class Formula:
    """A function of some locations. With no function it copies one, or else is `constant`."""

    function: Function | None
    inputs: tuple[Location, ...]
    constant: int = 0


@dataclass(frozen=True, slots=True)
class Access:
    address: Formula
    size: int
    alignment: int
    space: str = "data"
    value: Formula | None = None


@dataclass(slots=True)
class Effects:
    """All formulas speak of the state before the instruction."""

    loads: list[Access] = field(default_factory=list)
    stores: list[Access] = field(default_factory=list)
    writes: dict[Location, Formula] = field(default_factory=dict)
    requires: list[tuple[Formula, str]] = field(default_factory=list)
    status: Formula | None = None
    """The word that the flags are unpacked from."""
    target: Formula | None = None
    """Where it jumps; with a condition and no target, it skips."""
    condition: Formula | None = None
    reads: set[Location] = field(default_factory=set)


@cache
def _compiled(source: str, high: int, packs: tuple[str, ...]) -> Function:
    scope: dict[str, Any] = {"is_zero": is_zero}
    exec(source, scope)
    return Function(scope["run"], high, packs)


def formula(value: Operand, packs: bool = False) -> Formula:
    if isinstance(value, int):
        return Formula(None, (), value)
    if value.operator == "leaf":
        return Formula(None, (value.left,))
    parts = cone([value])
    leaves = [part for part in parts if part.operator == "leaf"]
    names: dict[Any, str] = {leaf: f"x{index}" for index, leaf in enumerate(leaves)}
    lines = [f"def run({', '.join(names.values())}):"]
    for part in parts:
        if part.operator != "leaf":
            left, right = (names.get(each, each) for each in (part.left, part.right))
            names[part] = f"x{len(names)}"
            text = (
                f"is_zero({left})"
                if part.operator == "zero"
                else (f"{left} {part.operator} {right}")
            )
            lines.append(f" {names[part]} = {text}")
    inputs = tuple(leaf.left for leaf in leaves)
    source = "\n".join([*lines, f" return {names[value]}"])
    return Formula(_compiled(source, value.high, inputs if packs else ()), inputs)


def function(body: Callable[..., Operand], *highs: int) -> Function:
    """`body` as a Function of words with these greatest values. It must use them all."""
    graph = Graph()
    made = formula(body(*(graph.leaf(index, high) for index, high in enumerate(highs)))).function
    return made or Function(body, max(highs))


class _Tracer(Cpu):
    def __init__(self, word_bits: int, pc_bytes: int, following: int) -> None:
        self.graph, self.effects = Graph(), Effects()
        self.word, self.pc_bytes, self.following = (1 << word_bits) - 1, pc_bytes, following
        self.before: dict[Location, Expr] = {}
        self.after: dict[Location, Operand] = {}
        self.packed: Operand | None = None

    def read(self, location: Location, high: int) -> Operand:
        if location in self.after:
            return self.after[location]
        if location not in self.before:
            self.before[location] = self.graph.leaf(location, high)
        return self.before[location]

    def formula(self, value: Operand) -> Formula:
        made = formula(value, value is self.packed)
        self.effects.reads.update(made.inputs)
        return made

    def register(self, number: int) -> Value:
        return self.read(number, self.word)

    def set_register(self, number: int, value: Value) -> None:
        self.after[number] = value

    def flag(self, name: str) -> Value:
        return self.read(name, 1)

    def set_flag(self, name: str, value: Value) -> None:
        self.after[name] = value

    def load(self, address: Value, size: int, alignment: int = 1, space: str = "data") -> Value:
        self.effects.loads.append(Access(self.formula(address), size, alignment, space))
        return self.read(f"@{len(self.effects.loads) - 1}", (1 << 8 * size) - 1)

    def store(self, address: Value, size: int, value: Value, alignment: int = 1) -> None:
        self.effects.stores.append(
            Access(self.formula(address), size, alignment, value=self.formula(value))
        )

    def is_zero(self, value: Value) -> Value:
        return is_zero(value)

    def symbol(self, symbol: Symbol | Label) -> Value:
        assert isinstance(symbol, Symbol) and not symbol.name
        return symbol.offset

    def next_address(self) -> Value:
        return self.following

    def jump(self, address: Value, condition: Value = 1) -> None:
        self.effects.target, self.effects.condition = map(self.formula, (address, condition))

    def skip(self, condition: Value) -> None:
        self.effects.condition = self.formula(condition)

    def require(self, condition: Value, what: str) -> None:
        if limits(condition) != (1, 1):
            self.effects.requires.append((self.formula(condition), what))

    def pack_flags(self, names: Sequence[str]) -> Value:
        self.packed = super().pack_flags(names)
        return self.packed

    def unpack_flags(self, names: Sequence[str], word: Value) -> None:
        self.effects.status = self.formula(word)
        super().unpack_flags(names, word)


def lift(
    semantics: Callable[[Cpu], None], word_bits: int, pc_bytes: int = 2, following: int = 0
) -> Effects:
    tracer = _Tracer(word_bits, pc_bytes, following)
    semantics(tracer)
    tracer.effects.writes = {
        location: tracer.formula(value)
        for location, value in tracer.after.items()
        if value is not tracer.before.get(location)
    }
    return tracer.effects
