"""From sources and op names to the typed program."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from codegen.errors import InputError, Location, alternatives

from . import nodes as n
from .check import aliasing, contracts, declarations, functions, schedules
from .check.context import read
from .check.session import Session
from .check.values import Meaning, Module, Template, has_public_member
from .config import Config
from .inversion import with_divsteps
from .library import CONVERSIONS, library_conversions, library_ops
from .link import link
from .mistakes import Mistakes
from .modules import Modules
from .oracle import Machine, OutOfSteps, meets
from .schedule import Schedule
from .syntax import tree
from .types import U8, Array, Field, Slice, zero

_TRIAL_STEPS = 2_000_000
_RECURSION = 30_000  # enough for the deepest source within the limits


def load_program(
    sources: Sequence[Path | str] = (),
    ops: Sequence[str] = (),
    config: Config | None = None,
    overrides: Mapping[str, Schedule] | None = None,
) -> n.Program:
    """Checks the sources, and gives the program of the ops.

    With no source the ops come from the library. With no ops they are every export of the sources,
    and the conversions of their fields. `overrides` adds the strongest directives, by op.
    """
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION))
    return _Loader(config or Config()).load(
        [Path(source) for source in sources], ops, overrides or {}
    )


class _Loader:
    def __init__(self, config: Config) -> None:
        self.session, self.modules = Session(config), Modules()
        self.roots: list[Module] = []

    def load(
        self, sources: list[Path], ops: Sequence[str], overrides: Mapping[str, Schedule]
    ) -> n.Program:
        self.roots = list(dict.fromkeys(self.modules.load(path) for path in sources))
        self._load_scheduled_ops()
        homes = {op: self._home(op) for op in ops or self._default_ops()}
        session = self.session
        session.expansion_left += 3 * sum(module.source.size for module in self.modules.ordered)
        order = sorted(self.modules.ordered, key=lambda module: module in self.roots)
        schedules.gather(session, order, self._scheduled)
        for op, schedule in overrides.items():
            if isinstance(declaration := self._declaration(self._home(op), op), tree.Function):
                for directive in schedule.directives:
                    schedules.validate(directive, declaration)
                schedules.extend(session, declaration, schedule.directives)
        errors: list[InputError] = []
        for module in self.roots:
            for node in module.source.declarations:
                with session.surviving(errors):
                    self._check(module, node)
        if errors:
            raise Mistakes(errors)
        if not homes:
            at = Location(self.roots[0].shown, 1, 1)
            raise InputError("the source exports nothing", at, "mark a function `export fn`")
        exports = [self._export(module, op) for op, module in homes.items()]
        for function in exports:
            _trial_run(function)
        exports = with_divsteps(exports, session, self.modules)
        program = link(exports, [str(module.path) for module in self.modules.ordered])
        for function in program.functions.values() if self.session.invariants else ():
            if not function.exported:
                contracts.note_invariants(self.session, function)
        return program

    def _load_scheduled_ops(self) -> None:
        """A source may hold only a schedule, for an op of another source or of the library."""
        for module in self.roots:
            for name in (node.function for node in module.source.schedules):
                if name in library_ops() and not any(name in x.declarations for x in self.roots):
                    self.modules.load(library_ops()[name].path)

    def _scheduled(self, module: Module, name: str, at: Location) -> Meaning:
        for home in (module, *self.roots) if module in self.roots else (module,):
            if name in home.declarations:
                return declarations.member(self.session, home, name, at)
        if module in self.roots and name in library_ops():
            home = self.modules.load(library_ops()[name].path)
            return declarations.member(self.session, home, name, at)
        legal = [x.name for x in module.source.declarations if isinstance(x, tree.Function)]
        hint = alternatives(name, legal or library_ops())
        raise InputError(f"there is no function {name} to schedule", at, hint)

    def _own_ops(self) -> dict[str, Module]:
        found: dict[str, Module] = {}
        for module in self.roots:
            for node in module.source.declarations:
                if isinstance(node, tree.Function) and node.exported:
                    if node.name in found:
                        cause = f"{node.name} is exported by {found[node.name].shown} too"
                        raise InputError(cause, node.location, "rename one")
                    found[node.name] = module
        for module in self.roots:
            for node in module.source.declarations:
                for suffix in CONVERSIONS if isinstance(node, tree.Field) else ():
                    found.setdefault(node.name + suffix, module)
        return found

    def _default_ops(self) -> list[str]:
        if not self.roots:
            hint = "give a source, or --op with a name from `codegen list`"
            raise InputError("there is nothing to build", hint=hint)
        scheduled = [node.function for module in self.roots for node in module.source.schedules]
        return list(self._own_ops()) or [name for name in scheduled if name in library_ops()]

    def _home(self, op: str) -> Module:
        """The module in which an op, or its field, has a name."""
        if not self.roots:
            if op in library_ops():
                return self.modules.load(library_ops()[op].path)
            if op in library_conversions():
                return self.modules.load(library_conversions()[op])
            hint = alternatives(op, library_ops()) + " (`codegen list` shows every op)"
            raise InputError(f"unknown op {op}", hint=hint.strip())
        if op in (own := self._own_ops()):
            return own[op]
        for module in self.roots:
            imported = [x.name for x in module.source.declarations if isinstance(x, tree.Import)]
            if op in imported or _field_of(op) in imported:
                return module
            if op in library_ops() and any(op == x.function for x in module.source.schedules):
                return self.modules.load(library_ops()[op].path)
        hint = alternatives(op, own)
        for module in self.roots:
            if isinstance(module.declarations.get(op), tree.Function):
                hint = f"{op} is private: write `export` before it"
        if op in library_ops():
            hint = f"{op} is in the library: leave the source out, or import {op} in it"
        raise InputError(f"unknown op {op}", hint=hint)

    def _declaration(self, module: Module, op: str) -> tree.Named | None:
        if op not in module.declarations:
            return None
        found = declarations.member(self.session, module, op, module.declarations[op].location)
        return found.declaration if isinstance(found, Template) else None

    def _check(self, module: Module, node: tree.Named) -> None:
        """A mistake in a source is reported even if no chosen op reaches it."""
        found = declarations.member(self.session, module, node.name, node.location)
        if isinstance(node, tree.Function) and isinstance(found, Template):
            consts = [x for x in node.parameters if isinstance(x, tree.ConstParameter)]
            if node.exported or all(parameter.default for parameter in consts):
                functions.instantiate(self.session, found, node.location)

    def _export(self, module: Module, op: str) -> n.Function:
        name = op if op in module.declarations else _field_of(op)
        at = module.declarations[name].location
        found = declarations.member(self.session, module, name, at)
        if isinstance(found, Field) and name != op:
            return _conversion(op, found, at)
        if not isinstance(found, Template) or not getattr(found.declaration, "exported", False):
            raise InputError(f"{op} is not an export", at, "only an `export fn` can be an op")
        function = functions.instantiate(self.session, found, at)
        if function.kind == "const":
            raise InputError("a const fn cannot be exported", at, "remove `const` or `export`")
        if function.exported:
            raise InputError(f"{op} and {function.name} are one function", at, "ask for one")
        function.name, function.exported = op, True
        aliasing.protect_entry(function, self.session.hazards[function])
        contracts.add_invariants(self.session, function)
        return function


def _field_of(op: str) -> str:
    return next((op.removesuffix(suffix) for suffix in CONVERSIONS if op.endswith(suffix)), "")


def _conversion(op: str, field: Field, at: Location) -> n.Function:
    data = Array(U8, field.byte_length)
    if op.endswith("_from_bytes"):
        primitive, source = "from_bytes", n.Variable("in", data, True, at, "in")
        doc = f"Reads {field.byte_length} little-endian bytes, and reduces any value."
    else:
        primitive, source = "to_bytes", n.Variable("in", field, True, at, "in")
        doc = f"Writes the canonical value as {field.byte_length} little-endian bytes."
    if getattr(field, "reflected", False):
        doc = doc.replace("little-endian bytes", "bytes, x^0 in the top bit of the first")
    result = n.Variable("result", field if source.type == data else data, True, at, "out")
    value = n.Op(result.type, True, at, primitive, (read(source, at),))
    body = (n.Assign(at, read(result, at), value),)
    return n.Function(op, (source,), result, body, at, exported=True, doc=doc, source_name=op)


def _trial_run(function: n.Function) -> None:
    """With no public input every run takes one path, so one run finds any bad index on it."""
    inputs = [parameter for parameter in function.parameters if parameter.mode != "out"]
    if any(not x.secret or isinstance(x.type, Slice) or has_public_member(x.type) for x in inputs):
        return
    zeros = [zero(variable.type) for variable in inputs]
    if meets(function, zeros):
        with suppress(OutOfSteps):
            Machine(steps=_TRIAL_STEPS).run(function, zeros)
