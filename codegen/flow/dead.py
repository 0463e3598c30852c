"""Removes stores that nothing reads, and values that nothing uses."""

from . import ir
from .access import Access, accesses, all_accesses

Live = dict[ir.Root, int]
"""For each object, a bit for each byte that may be read later."""


def live_bytes(live: Live, root: ir.Root) -> int:
    return live.get(root, 0 if isinstance(root, ir.Slot) else -1)


def remove_dead_code(function: ir.Function) -> None:
    remove_dead_values(function)
    _Liveness().block(function.body, {}, prune=True)
    remove_dead_values(function)


def live_after_calls(function: ir.Function) -> dict[ir.Call, Live]:
    return {call: live for call, live in live_after(function).items() if isinstance(call, ir.Call)}


def live_after(function: ir.Function) -> dict[ir.Statement, Live]:
    """At the end of each block, and on both sides of each call, loop and branch."""
    liveness = _Liveness()
    liveness.block(function.body, {}, prune=False)
    return liveness.after


class _Liveness:
    def __init__(self) -> None:
        self.after: dict[ir.Statement, Live] = {}
        self.exposed: dict[ir.Loop, Live] = {}

    def _exposed(self, loop: ir.Loop) -> Live:
        """What a trip may read before it writes it, which is therefore live at the trip's end."""
        if loop not in self.exposed:
            roots = (access.address.base for _, access in all_accesses(loop.body))
            self.exposed[loop] = self.block(loop.body, dict.fromkeys(roots, 0), False)
        return self.exposed[loop]

    def block(self, body: list[ir.Statement], live: Live, prune: bool) -> Live:
        """What is live before `body`, given what is live after it."""
        live, kept = dict(live), []
        before_compound = True
        for statement in reversed(body):
            compound = isinstance(statement, ir.Call | ir.Loop | ir.If)
            if (compound or before_compound) and not prune:
                self.after[statement] = dict(live)
            before_compound = compound
            if isinstance(statement, ir.Loop):
                again = live | {
                    root: live_bytes(live, root) | mask
                    for root, mask in self._exposed(statement).items()
                }
                live = self.block(statement.body, again, prune)
            elif isinstance(statement, ir.If):
                live = _either(
                    self.block(statement.then, live, prune),
                    self.block(statement.otherwise, live, prune),
                )
            elif isinstance(statement, ir.Declare):
                live.pop(statement.slot, None)
            elif touched := accesses(statement):
                if (
                    prune
                    and not ir.results(statement)
                    and not ir.is_observable(statement)
                    and not any(
                        access.writes and access.mask & live_bytes(live, access.address.base)
                        for access in touched
                    )
                ):
                    continue
                _step_back(live, touched)
            kept.append(statement)
        if prune:
            body[:] = reversed(kept)
        return live


def _step_back(live: Live, touched: list[Access]) -> None:
    for access in touched:
        if access.writes and access.exact:
            live[access.address.base] = live_bytes(live, access.address.base) & ~access.mask
    for access in touched:
        if access.reads:
            live[access.address.base] = live_bytes(live, access.address.base) | access.mask


def _either(first: Live, second: Live) -> Live:
    return {root: live_bytes(first, root) | live_bytes(second, root) for root in first | second}


def remove_dead_values(function: ir.Function) -> None:
    needed = _Marker(function).needed
    slots = {
        address.base
        for statement in ir.walk(function.body)
        if statement in needed
        for address in ir.addresses(statement)
    }

    def sweep(body: list[ir.Statement]) -> None:
        body[:] = [
            statement
            for statement in body
            if statement in needed
            or (isinstance(statement, ir.Declare) and statement.slot in slots)
        ]
        for statement in body:
            if isinstance(statement, ir.Loop):
                statement.carried = [
                    variable for variable in statement.carried if variable in needed
                ]
                for variable in statement.carried:
                    if variable.inside not in needed:
                        variable.initial = ir.Const(variable.inside.width, 0)
            elif isinstance(statement, ir.If):
                statement.merged = [merge for merge in statement.merged if merge in needed]
            for block in ir.blocks(statement):
                sweep(block)

    sweep(function.body)


class _Marker:
    """Finds all that the function's result and its writes depend on."""

    def __init__(self, function: ir.Function) -> None:
        self.needs: dict[object, list[object]] = {}
        pending: list[object] = [function.result]
        self._scan(function.body, None, pending)
        self.needed: set[object] = set()
        while pending:
            if (item := pending.pop()) not in self.needed:
                self.needed.add(item)
                pending += self.needs.get(item, ())

    def _scan(self, body: list[ir.Statement], parent: object, roots: list[object]) -> None:
        needs = self.needs
        for statement in body:
            if isinstance(statement, ir.Loop):
                needs[statement] = [parent, statement.count, statement.repeat]
                for variable in statement.carried:
                    needs[variable.inside], needs[variable.result] = (
                        [variable, variable.initial],
                        [variable],
                    )
                    needs[variable] = [statement, variable.next]
            elif isinstance(statement, ir.If):
                needs[statement] = [parent, statement.condition]
                for merge in statement.merged:
                    needs[merge.result] = [merge, statement, merge.then, merge.otherwise]
            else:
                needs[statement] = [parent, *ir.uses(statement)]
                for result in ir.results(statement):
                    needs[result] = [statement]
                if isinstance(statement, ir.Store) or (
                    isinstance(statement, ir.Call)
                    and (ir.is_observable(statement) or any(e.writes for e in statement.effects))
                ):
                    roots.append(statement)
            for block in ir.blocks(statement):
                self._scan(block, statement, roots)
