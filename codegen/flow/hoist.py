"""Moves work that is the same in every trip out of a loop, if there are registers to hold it."""

from . import ir
from .trace import defined_in
from .traits import Traits
from .work import Work


def hoist_invariants(body: list[ir.Statement], traits: Traits) -> None:
    rebuilt: list[ir.Statement] = []
    for statement in body:
        for block in ir.blocks(statement):
            hoist_invariants(block, traits)
        if isinstance(statement, ir.Loop):
            rebuilt += _hoist(statement, traits)
        rebuilt.append(statement)
    body[:] = rebuilt


def _hoist(loop: ir.Loop, traits: Traits) -> list[ir.Statement]:
    local = defined_in(loop)
    hoisted: list[ir.Statement] = []
    for statement in loop.body:
        if isinstance(statement, ir.Op | ir.Lookup) and local.isdisjoint(ir.uses(statement)):
            hoisted.append(statement)
            local.remove(statement.result)
    if not hoisted:
        return []
    moved = set(hoisted)
    rest = [each for each in loop.body if each not in moved]

    def held(body: list[ir.Statement], inner: set[ir.Value]) -> int:
        """The bytes of register that are taken all through the loop."""
        outer = {value for each in ir.walk(body) for value in ir.uses(each)} - inner
        values = [*outer, *(each.inside for each in loop.carried)]
        return sum(traits.limbs(value.width) * traits.word_bytes for value in values)

    before, after = held(loop.body, defined_in(loop)), held(rest, local)
    room = min(traits.register_bytes * 2 // 3, traits.register_bytes - _busiest(rest, traits))
    spilled = min(after - before, after - room) / traits.word_bytes
    # A value that finds no register costs a load in each trip, and crowds the rest.
    if (
        3 * spilled >= sum(Work(traits).of(statement).cycles for statement in hoisted)
        and spilled > 0
    ):
        return []
    loop.body = rest
    return hoisted


def _busiest(body: list[ir.Statement], traits: Traits) -> int:
    """The most bytes of register that the block's own results take at once."""
    own = {value for statement in body for value in ir.results(statement)}
    live: set[ir.Value] = set()
    most = 0
    for statement in reversed(body):
        live.difference_update(ir.results(statement))
        live.update(own.intersection(ir.uses(statement)))
        most = max(most, sum(traits.limbs(value.width) for value in live))
    return most * traits.word_bytes
