"""The syntax tree: a source as written, with locations and no meaning yet."""

from dataclasses import dataclass, field

from codegen.errors import Location
from codegen.front.schedule import Directive


@dataclass(eq=False)
class Node:
    location: Location


@dataclass(eq=False)
class Expr(Node):
    depth: int = field(default=1, init=False)


@dataclass(eq=False)
class Number(Expr):
    value: int


@dataclass(eq=False)
class Text(Expr):
    value: str


@dataclass(eq=False)
class Name(Expr):
    name: str


@dataclass(eq=False)
class Unary(Expr):
    operator: str
    operand: Expr


@dataclass(eq=False)
class Binary(Expr):
    operator: str
    left: Expr
    right: Expr


@dataclass(eq=False)
class Argument(Node):
    name: str | None
    value: Expr


@dataclass(eq=False)
class Apply(Expr):
    callee: Expr
    arguments: tuple[Argument, ...]


@dataclass(eq=False)
class Subscript(Expr):
    base: Expr
    index: Expr


@dataclass(eq=False)
class Section(Expr):
    base: Expr
    start: Expr | None
    end: Expr | None


@dataclass(eq=False)
class Attribute(Expr):
    base: Expr
    name: str


@dataclass(eq=False)
class Listing(Expr):
    items: tuple[Expr, ...]
    is_tuple: bool


@dataclass(eq=False)
class Repeat(Expr):
    item: Expr
    count: Expr


@dataclass(eq=False)
class Comprehension(Expr):
    item: Expr
    counter: Name
    start: Expr
    end: Expr


@dataclass(eq=False)
class Annotation(Node):
    qualifiers: tuple[str, ...]
    type: Expr


Block = tuple[Node, ...]


@dataclass(eq=False)
class Binding(Node):
    mutable: bool
    names: tuple[Name, ...]
    annotation: Annotation | None
    value: Expr | None


@dataclass(eq=False)
class Assignment(Node):
    target: Expr
    operator: str  # "" for a plain assignment
    value: Expr


@dataclass(eq=False)
class Return(Node):
    value: Expr | None


@dataclass(eq=False)
class Break(Node):
    pass


@dataclass(eq=False)
class Continue(Node):
    pass


@dataclass(eq=False)
class Clause(Node):
    """A function's `requires`, or a struct's `invariant`."""

    condition: Expr
    text: str


@dataclass(eq=False)
class Evaluation(Node):
    value: Expr


@dataclass(eq=False)
class If(Node):
    condition: Expr
    then: Block
    otherwise: Block


@dataclass(eq=False)
class For(Node):
    expanded: bool
    counter: Name
    type: Expr | None
    start: Expr
    end: Expr
    step: Expr | None
    reversed: bool
    body: Block


@dataclass(eq=False)
class While(Node):
    condition: Expr
    body: Block


@dataclass(eq=False)
class Named(Node):
    name: str


@dataclass(eq=False)
class Constant(Named):
    type: Expr | None
    value: Expr


@dataclass(eq=False)
class Field(Named):
    kind: Name
    arguments: tuple[Expr, ...]


@dataclass(eq=False)
class Parameter(Named):
    """A parameter of a function, or a member of a struct."""

    annotation: Annotation


@dataclass(eq=False)
class ConstParameter(Named):
    type: Expr | None
    default: Expr | None


@dataclass(eq=False)
class Struct(Named):
    generics: tuple[str, ...]
    alignment: Number | None
    members: tuple[Parameter, ...]
    invariants: tuple[Clause, ...] = ()
    distinct: bool = False


@dataclass(eq=False)
class Function(Named):
    exported: bool
    kind: str
    parameters: tuple[Parameter | ConstParameter, ...]
    result: Annotation | None
    computes: Expr | None
    body: Block
    doc: str
    has_body: bool = True


@dataclass(eq=False)
class Import(Named):
    """Binds `name` to a module, or to its `member`. A module in quotes is a relative path."""

    module: Name | Text
    member: str | None


@dataclass(eq=False)
class Schedule(Node):
    function: str
    selectors: tuple[Name, ...]
    directives: tuple[Directive, ...]


@dataclass(eq=False)
class Source:
    declarations: tuple[Named, ...]
    schedules: tuple[Schedule, ...]
    size: int  # in expressions
