"""Lowers `inverse` to a call of the library's division steps, where those are the better way.

The library has the method and the rule that weighs it against a power. `invert divsteps` and
`invert chain` overrule that, in a function and in all that it calls.
"""

from collections.abc import Sequence
from dataclasses import replace

from codegen.errors import Location

from . import nodes as n
from .check import declarations, functions, schedules
from .check.context import Context, read
from .check.session import Session
from .check.values import Module, Template
from .library import library_modules
from .modules import Modules
from .syntax import tree
from .types import ExtensionField, PrimeField, Type

_MODULE = "inverses"


def with_divsteps(
    exports: Sequence[n.Function], session: Session, modules: Modules
) -> list[n.Function]:
    lowering = _Lowering(session, modules)
    return [lowering.function(export, "") for export in exports]


class _Lowering:
    """A function that has no inverse under it is kept as it is."""

    def __init__(self, session: Session, modules: Modules) -> None:
        self.session, self.modules = session, modules
        self.done: dict[tuple[n.Function, str], n.Function] = {}

    def function(self, function: n.Function, inherited: str) -> n.Function:
        own = function.schedule.get("invert")
        method = own.kind if own else inherited
        if function.kind != "plain" or function.computes:
            return function
        if (function, method) not in self.done:
            body = self._block(function.body, method)
            is_export = function.exported and (bool(own) or not inherited)
            changed = replace(function, body=body, exported=is_export)
            self.done[function, method] = function if body == function.body else changed
        return self.done[function, method]

    def _block(self, block: n.Block, method: str) -> n.Block:
        done: list[n.Statement] = []
        for statement in block:
            done.append(self._statement(statement, method, done))
        return tuple(done)

    def _statement(self, old: n.Statement, method: str, before: list[n.Statement]) -> n.Statement:
        """The calls that take the place of its inverses are added to `before`."""
        changes: dict[str, object] = {}
        if isinstance(old, n.Assign):
            changes["value"] = self._expression(old.value, method, before)
        elif isinstance(old, n.Call):
            changes["function"] = self.function(old.function, method)
        elif isinstance(old, n.If):
            changes["then"] = self._block(old.then, method)
            changes["otherwise"] = self._block(old.otherwise, method)
        elif isinstance(old, n.For | n.While):
            changes["body"] = self._block(old.body, method)
        is_same = all(getattr(old, name) == new for name, new in changes.items())
        return old if is_same else replace(old, **changes)  # type: ignore[arg-type]

    def _expression(self, expr: n.Expr, method: str, before: list[n.Statement]) -> n.Expr:
        if not isinstance(expr, n.Op | n.Aggregate):
            return expr
        parts = tuple(self._expression(part, method, before) for part in n.operands(expr))
        is_inverse = isinstance(expr, n.Op) and expr.op == "inverse"
        if is_inverse and (inverter := self._inverter(expr.type, method, expr.location)):
            return _called(inverter, expr, parts[0], before)
        if parts == n.operands(expr):
            return expr
        return replace(expr, args=parts) if isinstance(expr, n.Op) else replace(expr, items=parts)

    def _inverter(self, field: Type, method: str, at: Location) -> n.Function | None:
        base = field.base if isinstance(field, ExtensionField) else field
        if method == "chain" or not isinstance(base, PrimeField) or base.is_small:
            return None
        rule = self._instance("steps_are_faster", base, at)
        if method != "divsteps" and not self.session.evaluate(rule, (), at):
            return None
        name = "in_prime_field" if field is base else "in_extension"
        inverter = self._instance(name, field, at)
        if not inverter.computes:
            inverter.computes = _specification(inverter)
        return inverter

    def _instance(self, name: str, field: Type, at: Location) -> n.Function:
        module = self._library()
        template = declarations.member(self.session, module, name, at)
        assert isinstance(template, Template)
        caller = Context(self.session, module)
        caller.scope["F"] = field
        given = {"F": tree.Name(location=at, name="F")}
        return functions.instantiate(self.session, template, at, caller, given)

    def _library(self) -> Module:
        known = len(self.modules.ordered)
        module = self.modules.load(library_modules()[_MODULE])
        schedules.gather(
            self.session,
            self.modules.ordered[known:],
            lambda home, name, at: declarations.member(self.session, home, name, at),
        )
        return module


def _called(
    inverter: n.Function, inverse: n.Expr, operand: n.Expr, into: list[n.Statement]
) -> n.Expr:
    at = inverse.location

    def temporary(name: str) -> n.Place:
        variable = n.Variable(f"%{name}{len(into)}", inverse.type, inverse.secret, at)
        into.append(n.Declare(at, variable))
        return read(variable, at)

    if not isinstance(operand, n.Place):
        into.append(n.Assign(at, place := temporary("divisor"), operand))
        operand = place
    into.append(n.Call(at, inverter, (operand,), result := temporary("inverse")))
    return result


def _specification(inverter: n.Function) -> n.Function:
    (element,), result, at = inverter.parameters, inverter.result, inverter.location
    assert result
    inverse = n.Op(result.type, True, at, "inverse", (read(element, at),))
    body = (n.Assign(at, read(result, at), inverse),)
    return n.Function("inverse", (element,), result, body, at, source_name="inverse")
