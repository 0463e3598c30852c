"""The flow layer: structured SSA over words, memory and calls.

A word of width N is an integer in [0, 2^N), for any N. Memory is little-endian. Copies, selects,
swaps and table scans arrive here as word code, so a backend needs only the statements below.
A value is visible after its definition in its own block and in the blocks nested there.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple, TypeGuard

from codegen.errors import Location

if TYPE_CHECKING:
    from codegen.front.schedule import Schedule

    from .formula import FormulaFunction


class Bits(NamedTuple):
    """The bits that must be 1, and those that may be: also a word's least and greatest value."""

    must: int
    may: int


@dataclass(eq=False)
class Value:
    """Defined once. A pointer is a public word as wide as an address."""

    width: int
    secret: bool = False
    name: str = ""
    pointer: bool = False
    referent: Referent | None = None
    is_size: bool = False  # a parameter that C passes as a size_t
    bits: Bits | None = None  # what is known of it, if anything


@dataclass(frozen=True)
class Referent:
    """What a pointer parameter points to. Two of one `family` may be the same object."""

    size: int | None
    align: int
    flash: bool = False
    family: object = None


@dataclass(frozen=True)
class Const:
    width: int
    value: int

    @property
    def secret(self) -> bool:
        return False


Operand = Value | Const


@dataclass(eq=False)
class Slot:
    """Bytes of the frame, at `offset` within `Function.frame_size`. Dead slots share bytes."""

    name: str
    size: int
    align: int
    offset: int = 0


@dataclass(eq=False)
class Table:
    """Constant data in flash; `name` is its symbol, unique in the unit."""

    name: str
    data: bytes
    align: int


Root = Value | Slot | Table


@dataclass(frozen=True)
class Address:
    """base + offset + index, in bytes.

    `index` is no wider than a pointer and is zero-extended; it is secret only if the policy allows
    lookups. The whole address is a multiple of `align`. `flash` says that it lies in a Table, and
    is set only on cores where that is a separate address space.
    """

    base: Root
    offset: int = 0
    index: Value | None = None
    align: int = 1
    flash: bool = False


class Kind(StrEnum):
    """Operands are as wide as the result unless stated. A constant comes last if it commutes."""

    ADD = "add"
    SUB = "sub"
    MUL = "mul"  # operands may be narrower than the result, and are zero-extended
    AND = "and"
    OR = "or"
    XOR = "xor"
    NOT = "not"
    SHL = "shl"  # (word, amount): the amount has any width, and is below the word's width
    SHR = "shr"
    ROTL = "rotl"  # every constant rotation is a ROTL
    ROTR = "rotr"
    EXTRACT = "extract"  # (word, constant lowest bit): lies within the word
    CONCAT = "concat"  # parts, lowest first; zero extension is concat(x, 0)
    MASK = "mask"  # one bit, copied to every bit of the result
    EQ = "eq"  # these three compare two words of one width, unsigned, and give one bit
    NE = "ne"
    LT = "lt"
    SAR = "sar"  # as SHR, but the top bit is copied
    SEXT = "sext"  # (word): to a greater width, with copies of its top bit
    SMUL = "smul"  # as MUL, but narrower operands are sign-extended
    SLT = "slt"  # as LT, in two's complement
    BSWAP = "bswap"  # (word): two or more whole bytes, reversed
    ADD_HALVES = "add_halves"  # these two: on each half of 32 bits; only for a core that has them
    SUB_HALVES = "sub_halves"


SHIFTS = frozenset({Kind.SHL, Kind.SHR, Kind.SAR, Kind.ROTL, Kind.ROTR})
COMPOSITE = frozenset({Kind.SAR, Kind.SEXT, Kind.SMUL, Kind.SLT, Kind.BSWAP})
"""A backend meets only those of these that it asks for. The rest are built from the other kinds."""


@dataclass(frozen=True)
class Note:
    """The source statement that some code came from. Emit it as a comment when it changes."""

    text: str
    location: Location | None = None


@dataclass(eq=False)
class Op:
    result: Value
    kind: Kind
    args: tuple[Operand, ...]
    note: Note | None = None


@dataclass(eq=False)
class Pointer:
    """Takes an address, or moves a pointer."""

    result: Value
    address: Address
    note: Note | None = None


@dataclass(eq=False)
class Load:
    """Reads a whole number of bytes.

    With `advanced`, the base is a Value that streams: there is no index, and either the offset is
    0 and advanced = base + size, or the offset is -size and advanced = base - size.
    """

    result: Value
    address: Address
    advanced: Value | None = None
    note: Note | None = None


@dataclass(eq=False)
class Store:
    """Writes a whole number of bytes; `advanced` is as for Load."""

    value: Operand
    address: Address
    advanced: Value | None = None
    note: Note | None = None


@dataclass(eq=False)
class Lookup:
    """result = entries[index] for a secret index, which is known to be in range.

    The backend holds the table itself, and obeys the timing policy: it indexes directly if lookups
    are allowed, and otherwise scans the table or turns it into a circuit.
    """

    result: Value
    name: str
    entries: tuple[int, ...]
    index: Value
    note: Note | None = None
    method: str = ""  # scan, direct or circuit, if a schedule says


@dataclass(frozen=True)
class Effect:
    """What a callee does with the `size` bytes at an Address; no size means any number."""

    size: int | None
    reads: bool
    writes: bool


@dataclass(eq=False)
class Call:
    """Calls a private Function or FormulaFunction. An Address argument is passed as a pointer.

    An `external` callee is the firmware's, under the C convention. It touches only what `effects`
    says of the unit's memory, and its calls are never removed, merged or reordered.
    """

    callee: str
    args: tuple[Operand | Address, ...]
    result: Value | None = None
    note: Note | None = None
    effects: tuple[Effect, ...] = ()  # one for each Address among the arguments
    external: bool = False
    observable: bool = False  # the callee makes an external call


RANDOM = "random"
"""The callee that gives fresh random bits. Such calls touch no memory; masking replaces them."""


def is_call(statement: Statement) -> bool:
    return isinstance(statement, Call) and statement.callee != RANDOM


def is_private_call(statement: Statement) -> TypeGuard[Call]:
    return isinstance(statement, Call) and statement.callee != RANDOM and not statement.external


def is_observable(statement: Statement) -> bool:
    return isinstance(statement, Call) and (statement.external or statement.observable)


@dataclass(eq=False)
class Carried:
    """A loop variable: `inside` is `initial`, then each trip's `next`; `result` is the last one.

    All of a loop's variables move at once, so a `next` may be another variable's `inside`.
    """

    inside: Value
    initial: Operand
    next: Operand
    result: Value


USUAL_TRIPS = 8


@dataclass(eq=False)
class Loop:
    """Runs its body at least once: `count` times, or else until `repeat` is 0 at the body's end.

    Exactly one of the two is set, and it is public. The body cannot see the count, so the backend
    counts down in whatever way is cheapest.
    """

    carried: list[Carried]
    body: list[Statement]
    count: Operand | None = None
    repeat: Operand | None = None
    note: Note | None = None
    unroll: int | None = None  # copies of the body that a schedule still asks for; 0 is all
    expected: float = USUAL_TRIPS  # the mean number of trips, as estimated, if it is not fixed


@dataclass(eq=False)
class Merged:
    result: Value
    then: Operand
    otherwise: Operand


@dataclass(eq=False)
class If:
    """A branch on one public bit."""

    condition: Operand
    then: list[Statement]
    otherwise: list[Statement]
    merged: list[Merged]
    note: Note | None = None
    likelihood: float = 0.5  # of `then`, as estimated


@dataclass(eq=False)
class Declare:
    """Starts a slot's life. Frame layout removes it, so no backend meets one."""

    slot: Slot
    note: Note | None = None


Statement = Op | Pointer | Load | Store | Lookup | Call | Loop | If | Declare


@dataclass(eq=False)
class Function:
    """Parameters are in C order; each, like the result, is a pointer or a word of 8, 16 or 32 bits.

    An export is never called from inside its unit.
    """

    name: str
    exported: bool
    params: list[Value]
    body: list[Statement]
    result: Operand | None = None
    slots: list[Slot] = field(default_factory=list)
    frame_size: int = 0
    schedule: Schedule | None = None
    location: Location | None = None
    choices: list[str] = field(default_factory=list)  # what was unrolled and inlined, in words
    makes_only_secrets: bool = False  # nothing that it writes or returns can steer its caller
    takes_only_secrets: bool = False  # nothing that it is given can steer it


@dataclass
class Unit:
    """Callees come before their callers."""

    functions: list[Function | FormulaFunction]
    tables: list[Table]
    budgets: dict[str, float] = field(default_factory=dict)
    """The flash that was meant for each op of word code, if the op could be made smaller."""

    def overspent(self, flash: Mapping[str, int]) -> dict[str, float]:
        """From each op's real flash: the share of its plan to spend if it is lowered again."""
        return {op: most / flash[op] for op, most in self.budgets.items() if flash[op] > most}


def blocks(statement: Statement) -> tuple[list[Statement], ...]:
    if isinstance(statement, Loop):
        return (statement.body,)
    if isinstance(statement, If):
        return (statement.then, statement.otherwise)
    return ()


def trips(loop: Loop) -> float:
    return loop.count.value if isinstance(loop.count, Const) else loop.expected


def shares(statement: Statement) -> list[tuple[list[Statement], float]]:
    """Each block of a statement, with how often it is expected to run when the statement does."""
    if isinstance(statement, Loop):
        return [(statement.body, trips(statement))]
    if isinstance(statement, If):
        return [
            (statement.then, statement.likelihood),
            (statement.otherwise, 1 - statement.likelihood),
        ]
    return []


def walk_counted(body: list[Statement], times: float = 1) -> Iterator[tuple[Statement, float]]:
    """As `walk`, with how often each statement is expected to run."""
    for statement in body:
        yield statement, times
        for block, share in shares(statement):
            yield from walk_counted(block, times * share)


def walk(body: list[Statement]) -> Iterator[Statement]:
    """Every statement in order, each before those nested in it."""
    for statement in body:
        yield statement
        for block in blocks(statement):
            yield from walk(block)


def all_blocks(body: list[Statement]) -> list[list[Statement]]:
    return [body, *(block for statement in walk(body) for block in blocks(statement))]


def addresses(statement: Statement) -> list[Address]:
    if isinstance(statement, Pointer | Load | Store):
        return [statement.address]
    if isinstance(statement, Call):
        return [arg for arg in statement.args if isinstance(arg, Address)]
    return []


def map_addresses(statement: Statement, new: Callable[[Address], Address]) -> None:
    if isinstance(statement, Pointer | Load | Store):
        statement.address = new(statement.address)
    elif isinstance(statement, Call):
        statement.args = tuple(
            new(arg) if isinstance(arg, Address) else arg for arg in statement.args
        )


def uses(statement: Statement) -> list[Value]:
    """The values that a statement reads itself, apart from the statements nested in it."""
    found: list[object] = []
    if isinstance(statement, Op):
        return [arg for arg in statement.args if isinstance(arg, Value)]
    if isinstance(statement, Call):
        found += statement.args
    elif isinstance(statement, Store):
        found.append(statement.value)
    elif isinstance(statement, Lookup):
        found.append(statement.index)
    elif isinstance(statement, Loop):
        found += [statement.count, statement.repeat]
        found += [
            end for variable in statement.carried for end in (variable.initial, variable.next)
        ]
    elif isinstance(statement, If):
        found.append(statement.condition)
        found += [arm for merge in statement.merged for arm in (merge.then, merge.otherwise)]
    for address in addresses(statement):
        found += [address.base, address.index]
    return [item for item in found if isinstance(item, Value)]


def results(statement: Statement) -> list[Value]:
    """The values that a statement defines for the rest of its block."""
    match statement:
        case Op() | Pointer() | Lookup():
            return [statement.result]
        case Load():
            return [statement.result, *([statement.advanced] if statement.advanced else [])]
        case Store():
            return [statement.advanced] if statement.advanced else []
        case Call():
            return [statement.result] if statement.result else []
        case Loop():
            return [variable.result for variable in statement.carried]
        case If():
            return [merge.result for merge in statement.merged]
    return []


def definitions(statement: Statement) -> list[Value | Slot]:
    """Its results, and what it defines for its own block or declares."""
    if isinstance(statement, Loop):
        return [*results(statement), *(variable.inside for variable in statement.carried)]
    return [statement.slot] if isinstance(statement, Declare) else [*results(statement)]


def mentions(body: list[Statement]) -> Counter[object]:
    """How often each value is read, and each slot is addressed."""
    found: Counter[object] = Counter()
    for statement in walk(body):
        found.update(uses(statement))
        found.update(at.base for at in addresses(statement) if isinstance(at.base, Slot))
    return found
