"""The typed program: monomorphic trees, after imports and compile-time evaluation.

What the checker guarantees, so that no later layer has to:

- Expressions are pure (but for `random`). Calls are statements, and nothing recurses.
- There is no return, break or continue. `Function.result` is assigned once on each path, and after
  that only the flags that end loops change.
- An assignment reads its whole right side before it writes; the two sides may overlap.
- An argument that is not a word is a place, and may be passed by pointer with no copy. Where an
  overlap could change a result, the checker has made the copy, at the call or at an export's
  entry. What is left is that two pointers of one type may be the same object.
- Conditions, bounds and indices are public. Only --allow variable-time lets a condition be secret,
  and only --allow lookups an index: a lookup of anything but a word is then an Index, with no copy.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from codegen.errors import Location

from .schedule import Schedule
from .types import Field, Type, Value

Mode: TypeAlias = Literal["in", "inout", "out", "local"]
Kind: TypeAlias = Literal["plain", "masked", "gadget", "const"]


@dataclass(eq=False)
class Variable:
    """Compared by identity. The checker's own temporaries have names that start with `%`."""

    name: str
    type: Type
    secret: bool
    location: Location
    mode: Mode = "local"
    flash: bool = False  # an input that lies in program memory, on a core where that is apart
    starts_unset: bool = False  # an `out` slice. Its mode is inout, since its length comes in


@dataclass(eq=False)
class Table:
    """A constant array or struct, or an element that is needed as a place."""

    name: str
    type: Type
    value: Value


@dataclass(frozen=True, eq=False)
class Expr:
    type: Type
    secret: bool
    location: Location


@dataclass(frozen=True, eq=False)
class Const(Expr):
    """A word or a field element. An array or struct occurs only as (part of) a right side."""

    value: Value


@dataclass(frozen=True, eq=False)
class Place(Expr):
    """Somewhere that holds a value; as an expression, a read of it."""


@dataclass(frozen=True, eq=False)
class Var(Place):
    variable: Variable


@dataclass(frozen=True, eq=False)
class TableRef(Place):
    table: Table


@dataclass(frozen=True, eq=False)
class Index(Place):
    """An element of an array or slice, by a word of any width; or, by a Const, a coefficient."""

    base: Place
    index: Expr


@dataclass(frozen=True, eq=False)
class Member(Place):
    base: Place
    position: int


@dataclass(frozen=True, eq=False)
class View(Place):
    """Consecutive elements. It is an Array (and `length` a Const), or a Slice as an argument."""

    base: Place
    start: Expr
    length: Expr


@dataclass(frozen=True, eq=False)
class Aggregate(Expr):
    """An element of an extension, anywhere; or an array or struct, as (part of) a right side."""

    items: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class Op(Expr):
    """A primitive. Operands have the type of the result, unless noted.

    Words and fields
        add sub mul neg
    Words
        and or xor not
        shl shr rotl rotr   the amount is a word of any width, below the width, perhaps secret
        sar                 like shr, but copies the top bit
        eq ne lt le         two words of one type, unsigned; gives bool
        cast                from any word: extends with zeros, or truncates
        sext                from a narrower word: extends with its top bit
        bswap               reverses the bytes
        clmul               two uN give their carry-less product, a u2N
        pack                an array of words (a place) as one word, element 0 lowest
        unpack              the reverse; only as a whole right side
        length              of a slice (a Var); gives usize
        add_halves sub_halves   on each half of a u32; made only by `residues`
        declassify          the same word, now public
        random              no operands: fresh bits from the `random` parameter
        div mod             unsigned; only in a `const fn`, so never compiled
    Fields
        inverse canonical
        convert             between a binary field and its `prepared` type; the value is the same
        pow                 the exponent is a Const word, at least 2
        is_zero             gives bool
        from_bytes          from a place of type [u8; byte_length], or in a prime field from an
                            unsigned word; reduces any input
        to_bytes            the reverse, canonical; only as a whole right side
    Any type
        select              (bool, if true, if false), in constant time
        lookup              (array place, secret index in range): a scan, unless lookups are allowed

    A select or lookup that does not give a word is a whole right side, and selects between places.
    """

    op: str
    args: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class Statement:
    location: Location


Block: TypeAlias = tuple[Statement, ...]


@dataclass(frozen=True, eq=False)
class Declare(Statement):
    """A local that lives to the end of its block. It is unset until it is assigned."""

    variable: Variable


@dataclass(frozen=True, eq=False)
class Assign(Statement):
    target: Place
    value: Expr


@dataclass(frozen=True, eq=False)
class Call(Statement):
    """`target` is given exactly if the function has a result; it may be one of the inputs."""

    function: "Function"
    args: tuple[Expr, ...]
    target: Place | None

    @property
    def leaves_public(self) -> bool:
        """Whether an output that is declared secret goes to a public place, as all inputs are."""
        outputs = (*self.function.parameters, self.function.result)
        pairs = zip(outputs, (*self.args, self.target), strict=True)
        return any(v and x and v.mode != "in" and v.secret and not x.secret for v, x in pairs)


@dataclass(frozen=True, eq=False)
class Swap(Statement):
    """Exchanges two places of one type if the condition holds, in constant time."""

    condition: Expr
    left: Place
    right: Place


@dataclass(frozen=True, eq=False)
class If(Statement):
    condition: Expr
    then: Block
    otherwise: Block


@dataclass(frozen=True, eq=False)
class For(Statement):
    """Runs `trips` times, with counter = start, start + step, ...; the step may be negative.

    `start` and `trips` have the counter's type and are read once. A Const `trips` is at least 1,
    and its value is exact even where it is 2^bits; any other may be 0.
    """

    counter: Variable
    start: Expr
    trips: Expr
    step: int
    body: Block


@dataclass(frozen=True, eq=False)
class While(Statement):
    condition: Expr
    body: Block


@dataclass(frozen=True, eq=False)
class Condition:
    """A bool over a function's parameters, with the source's words for it."""

    expr: Expr
    text: str
    location: Location


@dataclass(eq=False)
class Function:
    """One instance of a source function. `name` is a C identifier, unique in the program.

    A masked function's body is on plain values. A gadget's is on shares, and `computes` is the
    same function on plain values. `gadgets` are those that the schedule names in `use`.

    The caller keeps to `requires`, and the function to `ensures`. For an export they include the
    invariants of its structs. An `external` function is the firmware's, and its body a stand-in.
    """

    name: str
    parameters: tuple[Variable, ...]
    result: Variable | None
    body: Block
    location: Location
    kind: Kind = "plain"
    exported: bool = False
    schedule: Schedule = field(default_factory=Schedule)
    doc: str = ""
    source_name: str = ""
    computes: "Function | None" = None
    gadgets: "tuple[Function, ...]" = ()
    requires: tuple[Condition, ...] = ()
    ensures: tuple[Condition, ...] = ()
    external: bool = False
    invariants: tuple[tuple[Condition, ...], tuple[Condition, ...]] = ((), ())
    """Those of its structs, on entry and on return. Only an export is bound to keep them."""


@dataclass(eq=False)
class Program:
    """`functions` has callees first. `ops` are the exported ones, in the order asked for."""

    functions: dict[str, Function]
    ops: tuple[str, ...]
    tables: tuple[Table, ...] = ()
    fields: tuple[Field, ...] = ()
    files: tuple[str, ...] = ()  # every source that was read, for dependency files

    @property
    def exports(self) -> tuple[Function, ...]:
        return tuple(self.functions[name] for name in self.ops)

    @property
    def externals(self) -> tuple[Function, ...]:
        return tuple(function for function in self.functions.values() if function.external)


def operands(expr: Expr) -> tuple[Expr, ...]:
    match expr:
        case Op():
            return expr.args
        case Aggregate():
            return expr.items
        case Index():
            return (expr.base, expr.index)
        case Member():
            return (expr.base,)
        case View():
            return (expr.base, expr.start, expr.length)
    return ()


def with_operands(expr: Expr, new: Sequence[Expr]) -> Expr:
    match expr, new:
        case Op(), _:
            return replace(expr, args=tuple(new))
        case Aggregate(), _:
            return replace(expr, items=tuple(new))
        case Index(), (Place() as base, index):
            return replace(expr, base=base, index=index)
        case Member(), (Place() as base,):
            return replace(expr, base=base)
        case View(), (Place() as base, start, length):
            return replace(expr, base=base, start=start, length=length)
    assert not new
    return expr


def root(place: Place) -> Variable | Table:
    """The variable or table that a place is part of."""
    while isinstance(place, Index | Member | View):
        place = place.base
    if isinstance(place, TableRef):
        return place.table
    assert isinstance(place, Var)
    return place.variable


def expressions(statement: Statement) -> tuple[Expr, ...]:
    """The expressions and places of a statement, without those of its blocks."""
    match statement:
        case Assign():
            return (statement.value, statement.target)
        case Call():
            return statement.args + ((statement.target,) if statement.target else ())
        case Swap():
            return (statement.condition, statement.left, statement.right)
        case If() | While():
            return (statement.condition,)
        case For():
            return (statement.start, statement.trips)
    return ()


def reads(expr: Expr) -> list[Place]:
    """The outermost places in an expression, and those in their indices."""
    if not isinstance(expr, Place):
        return [place for operand in operands(expr) for place in reads(operand)]
    found = [expr]
    while isinstance(expr, Index | Member | View):
        found += [place for index in operands(expr)[1:] for place in reads(index)]
        expr = expr.base
    return found


def targets(statement: Statement) -> list[Place]:
    """The places that a statement writes, without those of its blocks."""
    match statement:
        case Assign():
            return [statement.target]
        case Swap():
            return [statement.left, statement.right]
        case Call():
            pairs = zip(statement.function.parameters, statement.args, strict=True)
            written = [arg for parameter, arg in pairs if parameter.mode != "in"]
            return [place for place in (*written, statement.target) if isinstance(place, Place)]
    return []


def blocks(statement: Statement) -> tuple[Block, ...]:
    if isinstance(statement, If):
        return (statement.then, statement.otherwise)
    return (statement.body,) if isinstance(statement, For | While) else ()


def walk(block: Block) -> Iterator[Statement]:
    """Every statement, nested ones included, in source order."""
    for statement in block:
        yield statement
        for inner in blocks(statement):
            yield from walk(inner)


def subexpressions(expr: Expr) -> Iterator[Expr]:
    """The expression and all that is in it, outermost first."""
    pending = [expr]
    while pending:
        yield (current := pending.pop())
        pending.extend(reversed(operands(current)))


def reached(function: Function) -> list[Function]:
    """It, and all that it calls."""
    found = [function]
    for caller in found:
        calls = (each for each in walk(caller.body) if isinstance(each, Call))
        found += dict.fromkeys(each.function for each in calls if each.function not in found)
    return found
