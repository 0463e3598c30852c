"""What a plain function computes from public inputs is public, whatever it declares.

So one compiled function serves both secret and public data.
"""

from dataclasses import replace

from codegen.errors import InputError
from codegen.front import nodes as n

from .context import Context, read


def check_outputs(cx: Context, call: n.Call) -> None:
    for parameter, place in zip(call.function.parameters, call.args, strict=True):
        is_hidden = parameter.mode != "in" and parameter.secret and cx.kind != "const"
        if is_hidden and not place.secret and not _sees_no_secret(cx, call):
            cause = f"{call.function.source_name} would write a secret to this public place"
            hint = f"declare {parameter.name} `public`, or the place secret"
            raise InputError(cause, place.location, hint)


def as_public(cx: Context, value: n.Expr) -> n.Expr:
    """The result of such a call, for a public place. Any other value stays as it is."""
    if not (isinstance(value, n.Var) and value.secret and value.variable.name.startswith("%")):
        return value
    match cx.block[-2:]:
        case [n.Declare(variable=made), n.Call(target=n.Var(variable=filled)) as call]:
            if made is filled is value.variable and _sees_no_secret(cx, call):
                made.secret = False
                cx.block[-1] = replace(call, target=(value := read(made, value.location)))
    return value


def _sees_no_secret(cx: Context, call: n.Call) -> bool:
    """The firmware may hold secrets of its own, and masked code has its randomness."""
    pairs = zip(call.function.parameters, call.args, strict=True)
    inputs = (given for own, given in pairs if own.mode != "out" and not own.starts_unset)
    return (
        cx.kind == "plain"
        and not any(each.secret for each in inputs)
        and not any(each.external for each in n.reached(call.function))
    )
