"""Everything written `f(...)`: calls, casts, constructors and generic structs."""

from collections.abc import Sequence

from codegen.errors import InputError, Location, alternatives
from codegen.front import nodes as n
from codegen.front.syntax import tree
from codegen.front.types import ExtensionField, Struct, Type, Word, parts

from . import builtins, declarations, expressions, functions, places, public_calls
from .context import Context, constant
from .conversions import PUBLIC_HINT, cast, coerce, compose
from .values import Builtin, Meaning, Template, as_sized, constant_value, describe


def apply(cx: Context, node: tree.Apply, hint: Type | None) -> Meaning:
    callee, at = expressions.evaluate(cx, node.callee), node.location
    match callee:
        case Builtin(name) if name in builtins.NAMES:
            return builtins.apply(cx, name, node, hint)
        case Template(declaration=tree.Function() as declaration):
            return _call(cx, callee, declaration, node)
        case Template(declaration=tree.Struct() as struct):
            given = _match(struct.name, struct.generics, struct.generics, node)
            values = [expressions.compile_time(cx, given[name]) for name in struct.generics]
            return declarations.struct_type(cx.session, callee.module, struct, values, at)
    if not isinstance(callee, Type):
        raise InputError(f"{describe(callee)} cannot be called", at)
    type_ = as_sized(callee, at)
    if isinstance(type_, Struct):
        names = [member.name for member in type_.members]
    elif isinstance(type_, ExtensionField) and len(node.arguments) == 2:
        names = ["low", "high"]
    else:
        operand = _match(str(type_), ["value"], ["value"], node)["value"]
        return cast(cx, expressions.evaluate(cx, operand, type_), type_, at)
    given = _match(str(type_), names, names, node)
    hints = dict(zip(names, parts(type_), strict=True))
    found = {
        name: expressions.evaluate(cx, operand, hints[name]) for name, operand in given.items()
    }
    locations = [given[name].location for name in names]
    return compose(cx, type_, [found[name] for name in names], locations, at)


def _match(
    callee: str, names: Sequence[str], required: Sequence[str], node: tree.Apply
) -> dict[str, tree.Expr]:
    usage = f"write {callee}({', '.join(names)})"
    if len(node.arguments) > len(names):
        count = f"{len(names)} argument{'s' * (len(names) != 1)}"
        raise InputError(f"{callee} takes {count}, not {len(node.arguments)}", node.location, usage)
    given: dict[str, tree.Expr] = {}
    for position, argument in zip(names, node.arguments, strict=False):
        name = argument.name or position
        if name not in names:
            hint = alternatives(name, names)
            raise InputError(f"{callee} has no parameter {name}", argument.location, hint)
        if name in given:
            raise InputError(f"{name} is given twice", argument.location, usage)
        given[name] = argument.value
    for name in required:
        if name not in given:
            raise InputError(f"{callee} needs a value for {name}", node.location, usage)
    return given


def _call(cx: Context, template: Template, declaration: tree.Function, node: tree.Apply) -> Meaning:
    at, parameters = node.location, declaration.parameters
    required = [
        parameter.name for parameter in parameters if not getattr(parameter, "default", None)
    ]
    given = _match(declaration.name, [parameter.name for parameter in parameters], required, node)
    function = functions.instantiate(cx.session, template, at, cx, given)
    immediate = cx.compile_time or function.kind == "const" and cx.kind != "const"
    if not immediate and function.kind in ("masked", "gadget") and function.kind != cx.kind:
        kind = "gadget" if function.kind == "gadget" else "masked fn"
        hint = f"a masked fn gets it by `use {declaration.name}` in its schedule"
        cause = f"only a {kind} can call the {kind} {declaration.name}"
        raise InputError(cause, at, hint if function.kind == "gadget" else "")
    if function.external and (immediate or cx.kind != "plain"):
        cause = f"only a plain function, at run time, can call the extern fn {declaration.name}"
        raise InputError(cause, at)
    if immediate:
        return _evaluate_now(cx, function, given, at)
    args = [
        _argument(cx, function, parameter, given[parameter.name])
        for parameter in function.parameters
    ]
    result = function.result
    target = cx.temporary(result.type, result.secret, at) if result else None
    call = n.Call(at, function, tuple(args), target)
    public_calls.check_outputs(cx, call)
    cx.emit(call)
    return target


def _evaluate_now(
    cx: Context, function: n.Function, given: dict[str, tree.Expr], at: Location
) -> Meaning:
    if not function.result or any(parameter.mode != "in" for parameter in function.parameters):
        cause = f"{function.source_name} cannot give a compile-time value"
        raise InputError(cause, at, "it needs a result, and no inout or out parameter")
    inputs = []
    for parameter in function.parameters:
        found = expressions.compile_time(cx, given[parameter.name], parameter.type)
        value = constant_value(found) if isinstance(found, n.Expr) else None
        assert value is not None
        inputs.append(value)
    return constant(function.result.type, cx.session.evaluate(function, inputs, at), at)


def _argument(cx: Context, function: n.Function, parameter: n.Variable, node: tree.Expr) -> n.Expr:
    at, public = node.location, not parameter.secret
    what = f"the value for public {parameter.name} of {function.source_name}"
    if parameter.mode == "in":
        value = expressions.typed(cx, node, parameter.type)
        if public:
            cx.require_public(value, what, PUBLIC_HINT)
        return value if isinstance(value.type, Word) else cx.place(value)
    if parameter.mode == "out" or parameter.starts_unset:
        place = expressions.target(cx, node)
    else:
        place = places.writable(cx, expressions.evaluate(cx, node), at)
    if public and parameter.mode == "inout" and not parameter.starts_unset:
        cx.require_public(place, what, PUBLIC_HINT)
    passed = coerce(cx, place, parameter.type, at)
    if not isinstance(passed, n.Place):
        raise InputError(f"expected {parameter.type}, found {place.type}", at)
    return passed
