"""The schedule directives that this layer acts on: inline, unroll, tabulate, lookup and wipe."""

from codegen.errors import InputError, alternatives
from codegen.front import nodes
from codegen.front.schedule import Directive, Schedule
from codegen.front.types import Word

from .traits import Traits

# These speak of one function alone. All others also hold in the functions that it calls.
_LOCAL = frozenset({"budget", "inline", "lookup", "set", "tabulate", "unroll", "use", "wipe"})
_FACTORS = {"full": 0, "none": 1}
_UNROLL_FORMS = "write 'unroll full', 'unroll none', 'unroll 4', or by counter 'unroll i = 4'"


def passed_down(schedule: Schedule) -> Schedule:
    return Schedule(
        tuple(directive for directive in schedule.directives if directive.name not in _LOCAL)
    )


def _choice(function: nodes.Function, name: str, legal: tuple[str, ...]) -> str | None:
    """The one argument of a directive; without one, it means the first that is legal."""
    directive = function.schedule.get(name)
    if directive is None:
        return None
    if directive.options or len(directive.arguments) > 1 or directive.kind not in ("", *legal):
        raise InputError(
            f"'{directive}' is not a form of '{name}'",
            directive.location,
            "write " + " or ".join(f"'{name} {form}'" for form in legal),
        )
    return directive.kind or legal[0]


def inlining(function: nodes.Function) -> bool | None:
    """Whether calls of this function must be inlined, or must not be; None leaves it open."""
    choice = _choice(function, "inline", ("always", "never"))
    return None if choice is None else choice == "always"


def budget_of(op: nodes.Function) -> int | None:
    """The bytes of flash that an op may take: its own budget, or else the most of its callees'."""
    reached = [op]
    for function in reached:
        calls = (call for call in nodes.walk(function.body) if isinstance(call, nodes.Call))
        reached += [
            callee
            for callee in dict.fromkeys(call.function for call in calls)
            if callee not in reached
        ]
    return _budget(op) or max(filter(None, map(_budget, reached)), default=None)


def _budget(function: nodes.Function) -> int | None:
    directive = function.schedule.get("budget")
    if directive is None:
        return None
    match directive.arguments:
        case (int(flash),) if flash > 0 and not directive.options:
            return flash
    raise InputError(
        f"'{directive}' is not a form of 'budget'",
        directive.location,
        "give bytes of flash, as in 'budget 8000'",
    )


def lookup_method(function: nodes.Function, traits: Traits) -> str:
    choice = _choice(function, "lookup", ("scan", "direct", "circuit"))
    if not choice or not (directive := function.schedule.get("lookup")):
        return ""
    if choice == "direct" and not traits.lookups:
        raise InputError(
            "'lookup direct' indexes by a secret, which the timing policy forbids",
            directive.location,
            "build with --allow lookups, or write 'lookup scan'",
        )
    reads = [
        part
        for statement in nodes.walk(function.body)
        for top in nodes.expressions(statement)
        for part in nodes.subexpressions(top)
        if isinstance(part, nodes.Op) and part.op == "lookup"
    ]
    if not reads:
        raise _idle(directive, function, "has no lookup", "the lookup")
    if choice == "circuit" and not any(map(_reads_constant_words, reads)):
        cause = "'lookup circuit' is for a constant table of words, and none is read here"
        raise InputError(cause, directive.location, "write 'lookup scan'")
    return choice


def _reads_constant_words(lookup: nodes.Op) -> bool:
    array = lookup.args[0]
    constant = isinstance(array, nodes.Place) and isinstance(nodes.root(array), nodes.Table)
    return constant and isinstance(lookup.type, Word)


def _idle(directive: Directive, function: nodes.Function, lack: str, wanted: str) -> InputError:
    return InputError(
        f"'{directive}' has no effect: '{function.source_name or function.name}' {lack}",
        directive.location,
        f"remove the directive, or put it on the function that has {wanted}",
    )


def tabulates(function: nodes.Function, traits: Traits) -> bool:
    directive = function.schedule.get("tabulate")
    if directive is None:
        return False
    opt = directive.options.get("opt")
    if (
        directive.arguments
        or set(directive.options) - {"opt"}
        or opt not in (None, "speed", "size")
    ):
        raise InputError(
            f"'{directive}' is not a form of 'tabulate'",
            directive.location,
            "write 'tabulate', 'tabulate(opt = speed)' or 'tabulate(opt = size)'",
        )
    types = [parameter.type for parameter in function.parameters if parameter.mode == "in"]
    if not (
        len(function.parameters) == len(types) == 1
        and isinstance(types[0], Word)
        and types[0].bits <= 8
        and function.result
        and isinstance(function.result.type, Word)
    ):
        raise InputError(
            f"'{function.source_name or function.name}' cannot be tabulated",
            directive.location,
            "it must take one word of at most 8 bits, and return a word",
        )
    return traits.lookups and opt in (None, "size" if traits.for_size else "speed")


def unrolling(function: nodes.Function) -> dict[nodes.Statement, int]:
    """The copies of each loop's body that the schedule asks for; 0 is all of them."""
    loops = [
        statement for statement in nodes.walk(function.body) if isinstance(statement, nodes.For)
    ]
    open_ended = [
        statement for statement in nodes.walk(function.body) if isinstance(statement, nodes.While)
    ]
    inner = {statement for loop in loops for statement in nodes.walk(loop.body)}
    counted = [loop for loop in loops if isinstance(loop.trips, nodes.Const)]
    factors: dict[nodes.Statement, int] = {}
    for directive in function.schedule.all("unroll"):
        if len(directive.arguments) + bool(directive.options) != 1:
            raise InputError(
                f"'{directive}' is not a form of 'unroll'", directive.location, _UNROLL_FORMS
            )
        if directive.arguments:
            factor = _factor(directive.arguments[0], directive)
            if factor != 1 and not counted:
                raise _idle(directive, function, "has no loop with a fixed count", "the loop")
            factors |= dict.fromkeys(open_ended if factor == 1 else (), 1)
            named = isinstance(directive.arguments[0], str)
            outermost = [loop for loop in counted if loop not in inner] or counted
            factors |= dict.fromkeys(loops if named else outermost, factor)
        for name, given in directive.options.items():
            chosen = [loop for loop in counted if loop.counter.name == name]
            if not chosen:
                raise InputError(
                    f"no loop with a fixed count has the counter '{name}'",
                    directive.location,
                    alternatives(name, {loop.counter.name for loop in counted}),
                )
            factors |= dict.fromkeys(chosen, _factor(given, directive))
    return factors


def _factor(given: str | int, directive: Directive) -> int:
    if isinstance(given, int) and given >= 1:
        return given
    if isinstance(given, str) and given in _FACTORS:
        return _FACTORS[given]
    raise InputError(f"cannot unroll by '{given}'", directive.location, _UNROLL_FORMS)


def validate(function: nodes.Function, traits: Traits) -> None:
    """Refuse a bad directive even where nothing would come to read it."""
    inlining(function)
    _budget(function)
    _choice(function, "wipe", ("stack", "none"))
    tabulates(function, traits)
