"""Checks statements. A jump is removed by moving what follows it into the other branch."""

from collections.abc import Callable
from functools import lru_cache, partial

from codegen.errors import InputError, Location
from codegen.front import nodes as n
from codegen.front.ranges import interval, linear
from codegen.front.syntax import limits, tree
from codegen.front.types import BOOL, Array, Slice, Type, Word

from . import (
    contracts,
    declarations,
    expressions,
    loops,
    operators,
    places,
    public_calls,
    sequences,
)
from .context import Context, constant, read, variables
from .conversions import PUBLIC_HINT, as_value, coerce, natural_type
from .values import Items, Meaning, describe, is_constant

Rest = Callable[[], None]


def block(cx: Context, nodes: tree.Block, rest: Rest = lambda: None) -> None:
    """Checks the statements in the present scope, and then `rest` on each path that goes on."""
    for position, node in enumerate(nodes):
        cx.session.expand(1, node.location)
        if isinstance(node, tree.Assignment | tree.Evaluation):
            with cx.surviving():  # these declare nothing, so what follows still makes sense
                _statement(cx, node)
        elif not jumps(node):
            _statement(cx, node)
        elif isinstance(node, tree.If | tree.For | tree.While):
            following = _continuation(cx, nodes[position + 1 :], rest)
            if _paths((node,)) > 1 and not _is_brief(nodes[position + 1 :]):
                _rejoining(cx, node, following)
            else:
                _statement(cx, node, following)
            return
        else:
            (kind,) = jumps(node)
            if position + 1 < len(nodes):
                cause = f"this statement comes after a {kind}, so it never runs"
                raise InputError(cause, nodes[position + 1].location, "remove it")
            if isinstance(node, tree.Return):
                _return(cx, node)
            loops.jump(cx, kind, node.location)
            return
    rest()


def _continuation(cx: Context, nodes: tree.Block, rest: Rest) -> Rest:
    scope = cx.scope

    def go_on() -> None:
        with cx.scoped(scope.new_child()):
            block(cx, nodes, rest)

    return go_on


def _paths(nodes: tree.Block) -> int:
    """How many paths get past these statements, counting no further than 2."""
    count = 1
    for node in filter(jumps, nodes):
        if isinstance(node, tree.If):
            count *= _paths(node.then) + _paths(node.otherwise)
        elif not isinstance(node, tree.For | tree.While):
            return 0
    return min(count, 2)


def _is_brief(nodes: tree.Block) -> bool:
    return len(nodes) < 3 and all(isinstance(x, tree.Assignment | tree.Return) for x in nodes)


def _rejoining(cx: Context, node: tree.Node, rest: Rest) -> None:
    """The paths that go on set a flag, so that what follows is not copied into each."""
    at, guard, home = node.location, cx.guard, cx.block
    flag = cx.temporary(BOOL, False, at)
    cx.emit(n.Assign(at, flag, constant(BOOL, 0, at)))
    arrivals: list[list[n.Statement]] = []

    def arrive() -> None:
        arrivals.append(cx.block)
        flag.variable.secret |= cx.guard is not guard
        cx.emit(n.Assign(at, flag, constant(BOOL, 1, at)))

    _statement(cx, node, arrive)
    if any(block_ is home for block_ in arrivals):
        rest()
    elif arrivals:
        branch(cx, read(flag.variable, at), at, rest, lambda: None)


@lru_cache(maxsize=4096)
def jumps(*nodes: tree.Node) -> frozenset[str]:
    """Which of return, break and continue may take control out of these statements."""
    match nodes:
        case (tree.Return() | tree.Break() | tree.Continue() as node,):
            return frozenset({type(node).__name__.lower()})
        case (tree.If() as branch_,):
            return jumps(*branch_.then, *branch_.otherwise)
        case (tree.For() | tree.While() as loop,):
            return jumps(*loop.body) & {"return"}
        case (_,):
            return frozenset()
    return frozenset().union(*map(jumps, nodes))


def _statement(cx: Context, node: tree.Node, rest: Rest = lambda: None) -> None:
    match node:
        case tree.Constant():
            cx.scope[node.name] = declarations.constant(cx, node)
        case tree.Binding():
            _binding(cx, node)
        case tree.Assignment():
            _assignment(cx, node)
        case tree.If():
            arms = (partial(block, cx, arm, rest) for arm in (node.then, node.otherwise))
            branch(cx, condition(cx, node.condition), node.location, *arms)
        case tree.For():
            loops.counted(cx, node, rest)
        case tree.While():
            loops.conditional(cx, node, rest)
        case tree.Clause():
            hint = "move it to the top of the function's body"
            raise InputError("`requires` must come before the statements", node.location, hint)
        case tree.Evaluation():
            if expressions.evaluate(cx, node.value) is not None:
                hint = "assign it, or drop it with `let _ = ...`"
                raise InputError("this value is not used", node.location, hint)


def condition(cx: Context, node: tree.Expr) -> n.Expr:
    value = expressions.typed(cx, node, BOOL)
    if "variable-time" not in cx.session.config.allow:
        hint = "use select() or swap(), or declare what it depends on `public`"
        cx.require_public(value, "the branch condition", hint)
    return value


def branch(cx: Context, test: n.Expr, at: Location, then: Rest, otherwise: Rest) -> None:
    cx.branches += 1
    if cx.branches > limits.NESTING:
        cause = f"branches nest deeper than the limit of {limits.NESTING}"
        raise InputError(cause, at, "use a table, or split the function")
    if isinstance(test, n.Const):
        with cx.scoped():
            (then if test.value else otherwise)()
    else:
        arms = []
        for arm in (then, otherwise):
            with cx.under(test), cx.nested() as statements:
                arm()
            arms.append(tuple(statements))
        cx.emit(n.If(at, test, *arms))
    cx.branches -= 1


def _return(cx: Context, node: tree.Return) -> None:
    if cx.result and node.value:
        value = expressions.typed(cx, node.value, cx.result.type)
        cx.require_unguarded(result := read(cx.result, node.location))
        assign(cx, result, value, "the public result")
    elif cx.result:
        raise InputError(f"this return needs a value of type {cx.result.type}", node.location)
    elif node.value:
        raise InputError("the function has no result", node.location, "declare one with `-> T`")


def assign(cx: Context, target: n.Place, value: n.Expr, name: str = "") -> None:
    value = value if target.secret else public_calls.as_public(cx, value)
    _require_fit_for(cx, target, value, name)
    if isinstance(target.type, Slice):
        sequences.copy(cx, target, value)
    else:
        cx.store(target, value)


def _require_fit_for(cx: Context, target: n.Place, value: n.Expr, name: str = "") -> None:
    if not target.secret:
        name = name or f"public {n.root(target).name}"
        cx.require_public(value, f"the value for {name}", PUBLIC_HINT)


def _binding(cx: Context, node: tree.Binding) -> None:
    type_, secret = None, None
    if node.annotation:
        type_, qualifiers = declarations.annotated(cx, node.annotation, ("public", "secret"))
        secret = "public" not in qualifiers
    if node.value is None:
        if not (node.mutable and type_ and len(node.names) == 1):
            hint = "give it a value, or write `var x: T` to set it later"
            raise InputError(f"{node.names[0].name} has no value", node.location, hint)
        cx.unset.add(_declare(cx, node.names[0], type_, bool(secret), True))
        return
    at = node.value.location
    found = expressions.evaluate(cx, node.value, type_)
    if type_:
        found = coerce(cx, found, type_, at)
    items = _unpack(cx, found, len(node.names), at) if len(node.names) > 1 else [found]
    for name, item in zip(node.names, items, strict=True):
        if item is not None and not node.mutable and not natural_type(item) and is_constant(item):
            cx.scope[name.name] = item
            continue
        value = as_value(cx, item, at)
        hidden = (node.mutable or value.secret) if secret is None else secret
        _bind(cx, name, value, hidden, node.mutable)


def _declare(cx: Context, name: tree.Name, type_: Type, secret: bool, mutable: bool) -> n.Variable:
    variable = cx.variable(name.name, type_, secret, name.location)
    cx.scope[name.name] = variable
    if mutable:
        cx.writable.add(variable)
    cx.emit(n.Declare(name.location, variable))
    return variable


def _bind(cx: Context, name: tree.Name, value: n.Expr, secret: bool, mutable: bool) -> None:
    if isinstance(value.type, Slice):
        hint = "use it where it is, or take a view of fixed length such as s[i..i + 4]"
        raise InputError("only a parameter can be a slice", value.location, hint)
    variable = _declare(cx, name, value.type, secret, mutable)
    # The declaration goes before whatever computes the value, so that it can be stored directly.
    declaration, start = cx.block.pop(), len(cx.block)
    assign(cx, read(variable, name.location), value)
    first = min(start, len(cx.block) - 1)
    while first > 0 and _writes(cx.block[first - 1], variable):
        first -= 1
    cx.block.insert(first, declaration)
    if not mutable and isinstance(value.type, Word):
        cx.intervals[variable] = interval(value, cx.intervals)
        if not variable.secret and contracts.is_steady(cx, value):
            cx.definitions[variable] = linear(value, cx.definitions)


def _writes(statement: n.Statement, variable: n.Variable) -> bool:
    return any(n.root(x) is variable for one in n.walk((statement,)) for x in n.targets(one))


def _unpack(cx: Context, found: Meaning, count: int, at: Location) -> list[Meaning]:
    if isinstance(found, Items) and len(found.items) == count:
        return list(found.items)
    members = getattr(natural_type(found), "members", ())
    if isinstance(found, n.Expr) and len(members) == count:
        whole = cx.place(found)
        return [places.member(cx, whole, member.name, at) for member in members]
    raise InputError(f"expected a tuple of {count}, found {describe(found)}", at)


def _assignment(cx: Context, node: tree.Assignment) -> None:
    value = node.value
    if isinstance(node.target, tree.Listing) and not node.operator:
        _simultaneous(cx, node.target, value)
    elif node.operator:
        target = places.writable(cx, expressions.evaluate(cx, node.target), node.location)
        right = expressions.evaluate(cx, value, target.type)
        _assign_binary(cx, target, node.operator, target, right, node.location, value.location)
    else:
        target = expressions.target(cx, node.target)
        if (
            isinstance(value, tree.Number)
            and not value.value
            and isinstance(target.type, Array | Slice)
        ):
            sequences.clear(cx, target)
        elif isinstance(value, tree.Binary) and sequences.is_swept(cx, target.type):
            sides = [expressions.evaluate(cx, x, target.type) for x in (value.left, value.right)]
            at = value.location
            _assign_binary(cx, target, value.operator, sides[0], sides[1], at, at)
        else:
            assign(cx, target, expressions.typed(cx, value, target.type))


def _assign_binary(
    cx: Context,
    target: n.Place,
    symbol: str,
    left: Meaning,
    right: Meaning,
    at: Location,
    value_at: Location,
) -> None:
    """A long array is combined straight into its target."""
    bitwise = symbol in sequences.BITWISE and isinstance(target.type, Array | Slice)
    if bitwise and sequences.is_swept(cx, target.type):
        sides = [coerce(cx, side, target.type, value_at) for side in (left, right)]
        for side in sides:
            _require_fit_for(cx, target, side)
        sequences.combine(cx, target, symbol, sides, at)
    else:
        found = operators.binary(cx, symbol, left, right, at)
        assign(cx, target, coerce(cx, found, target.type, value_at))


def _simultaneous(cx: Context, left: tree.Listing, right: tree.Expr) -> None:
    at = right.location
    targets = [expressions.target(cx, item) for item in left.items]
    earlier: list[n.Variable | n.Table] = []
    for target in targets:
        if isinstance(target.type, Slice):
            raise InputError("a slice must be assigned alone", target.location)
        if any(variable in earlier for variable in variables(target)[1:]):
            cause = "this index uses a variable that the same statement assigns"
            raise InputError(cause, target.location, "keep the index in a let first")
        earlier.append(n.root(target))
    if isinstance(right, tree.Listing) and len(right.items) == len(targets):
        rows = zip(right.items, targets, strict=True)
        items: list[Meaning] = [expressions.typed(cx, item, place.type) for item, place in rows]
    else:
        items = _unpack(cx, expressions.evaluate(cx, right), len(targets), at)
    values = [coerce(cx, item, place.type, at) for item, place in zip(items, targets, strict=True)]
    kept = [value if isinstance(value, n.Const) else cx.spill(value) for value in values]
    for target, value in zip(targets, kept, strict=True):
        assign(cx, target, value)
