"""What a function `requires` of its caller, and the invariants of structs."""

from collections.abc import Iterator
from contextlib import suppress

from codegen.errors import InputError
from codegen.front import nodes as n
from codegen.front.ranges import interval, linear
from codegen.front.syntax import tree
from codegen.front.types import BOOL, Array, Slice, Struct, Type

from . import expressions, places, statements
from .context import Context, read, variables
from .session import Session


def preconditions(cx: Context, body: tree.Block) -> tuple[tuple[n.Condition, ...], tree.Block]:
    """The clauses at the top of a body, among constants and assertions, and what follows them."""
    found: list[n.Condition] = []
    for position, statement in enumerate(body):
        node = _as_clause(cx, statement)
        if isinstance(node, tree.Constant) or _is_assertion(node):
            statements.block(cx, (node,))
        elif isinstance(node, tree.Clause):
            expr = _pure(cx, node)
            if isinstance(expr, n.Const) and not expr.value:
                users = " -> ".join(cx.session.active.values())
                raise InputError(f"`{node.text}` never holds", node.location, f"in {users}")
            if not isinstance(expr, n.Const):
                found.append(n.Condition(expr, node.text, node.location))
                _assume(cx, expr)
        else:
            return tuple(found), body[position:]
    return tuple(found), ()


def _is_assertion(node: tree.Node) -> bool:
    match node:
        case tree.Evaluation(value=tree.Apply(callee=tree.Name(name="assert"))):
            return True
    return False


def _as_clause(cx: Context, node: tree.Node) -> tree.Node:
    """An assertion about the parameters is a precondition too, in the words of its message."""
    match node:
        case tree.Evaluation(
            value=tree.Apply(arguments=(first, tree.Argument(value=tree.Text(value=text))))
        ) if _is_assertion(node) and "assert" not in cx.module.declarations:
            found = expressions.inspected(cx, first.value)
            if isinstance(found, n.Expr) and any(x.mode != "local" for x in variables(found)):
                return tree.Clause(node.location, first.value, text)
    return node


def _pure(cx: Context, clause: tree.Clause) -> n.Expr:
    """The condition as one expression, with the checker's temporaries put back into it."""
    kind, cx.kind = cx.kind, "const"  # it is never compiled, so it may divide
    with cx.nested() as steps:
        expr = expressions.typed(cx, clause.condition, BOOL)
    cx.kind = kind
    values: dict[n.Variable, n.Expr] = {}

    def whole(part: n.Expr) -> n.Expr:
        if isinstance(part, n.Var):
            return values.get(part.variable, part)
        return n.with_operands(part, [whole(operand) for operand in n.operands(part)])

    for step in steps:
        match step:
            case n.Assign(target=n.Var(variable=variable)) if not isinstance(
                variable.type, Array | Struct
            ):
                values[variable] = whole(step.value)
            case n.Declare():
                pass
            case _:
                hint = "use only operators on words, members, elements and len()"
                raise InputError("this condition is not a plain expression", clause.location, hint)
    return whole(expr)


def _assume(cx: Context, fact: n.Expr) -> None:
    """Learns of equal lengths and of upper bounds, from inputs that cannot change."""
    match fact:
        case n.Op(op="and"):
            for part in fact.args:
                _assume(cx, part)
        case n.Op(op="eq", args=(a, b)) if is_steady(cx, fact):
            cx.zeros.append(linear(a, {}).plus(linear(b, {}), -1))
        case n.Op(op="lt" | "le", args=(n.Var(variable=variable) as a, b)) if is_steady(cx, a):
            most = interval(b, cx.intervals)[1] - (fact.op == "lt")
            cx.intervals[variable] = (0, max(0, min(most, interval(a, cx.intervals)[1])))


def is_steady(cx: Context, expr: n.Expr) -> bool:
    """Whether an expression has one value wherever its names are in scope."""
    if isinstance(expr, n.Op) and expr.op == "length":
        return True
    if isinstance(expr, n.Place):
        return cx.writable.isdisjoint(variables(expr))
    return all(is_steady(cx, operand) for operand in n.operands(expr))


def declare_invariants(cx: Context, type_: Struct, node: tree.Struct) -> None:
    if node.invariants:
        generics = {k: x for k, x in cx.scope.items() if not isinstance(x, n.Variable)}
        cx.session.invariants[type_] = (cx.module, node, generics)
        sample = n.Variable(node.name, type_, True, node.location)
        list(_invariants(cx.session, read(sample, node.location), node.name))


def add_invariants(session: Session, export: n.Function) -> None:
    """An op assumes the invariants of what it is given, and restores those of what it writes."""
    given, left = _invariants_of(session, export)
    export.requires, export.ensures = export.requires + given, export.ensures + left


def note_invariants(session: Session, function: n.Function) -> None:
    """For a private function, which the prover then tries to treat like an op."""
    with suppress(InputError):
        function.invariants = _invariants_of(session, function)


def _invariants_of(
    session: Session, function: n.Function
) -> tuple[tuple[n.Condition, ...], tuple[n.Condition, ...]]:
    given, left = list[n.Condition](), list[n.Condition]()
    for variable in filter(None, (*function.parameters, function.result)):
        found = tuple(_invariants(session, read(variable, variable.location), variable.name))
        given += found if variable.mode != "out" else ()
        left += found if variable.mode != "in" else ()
    return tuple(given), tuple(left)


def _has_invariant(session: Session, type_: Type) -> bool:
    if isinstance(type_, Array | Slice):
        return _has_invariant(session, type_.element)
    members = type_.members if isinstance(type_, Struct) else ()
    return type_ in session.invariants or any(_has_invariant(session, x.type) for x in members)


def _invariants(session: Session, place: n.Place, shown: str) -> Iterator[n.Condition]:
    type_, at = place.type, place.location
    if not _has_invariant(session, type_):
        return
    if isinstance(type_, Array):
        session.expand(type_.length, at)
        for k in range(type_.length):
            index = n.Const(session.usize, False, at, k)
            item = n.Index(type_.element, place.secret, at, place, index)
            yield from _invariants(session, item, f"{shown}[{k}]")
        return
    if not isinstance(type_, Struct):
        raise InputError("an op's slice cannot hold structs that have an invariant", at)
    members = {
        member.name: places.member_at(place, k, at) for k, member in enumerate(type_.members)
    }
    for name, member in members.items():
        yield from _invariants(session, member, f"{shown}.{name}")
    if type_ in session.invariants:
        module, node, generics = session.invariants[type_]
        cx = Context(session, module)
        cx.scope.update({**generics, **members})
        for clause in node.invariants:
            yield n.Condition(_pure(cx, clause), f"{clause.text} in {shown}", clause.location)
