"""Moves work that is the same in every trip out of a loop, if there are registers to hold it."""

from collections import defaultdict

from . import ir
from .access import all_accesses
from .builder import like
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


def invariants(loop: ir.Loop, loads: bool) -> list[ir.Statement]:
    """The statements of the body itself that give the same in every trip."""
    local = defined_in(loop)
    written = {access.address.base for _, access in all_accesses(loop.body) if access.writes}
    found: list[ir.Statement] = []
    for statement in loop.body:
        pure = isinstance(statement, ir.Op | ir.Lookup) or (
            loads and isinstance(statement, ir.Load) and statement.address.base not in written
        )
        if pure and local.isdisjoint(ir.uses(statement)):
            found.append(statement)
            local.difference_update(ir.results(statement))
    return found


def _hoist(loop: ir.Loop, traits: Traits) -> list[ir.Statement]:
    # Across a call, a word that was loaded early would only be spilled.
    calls = any(map(ir.is_call, ir.walk(loop.body)))
    everything = [] if calls or traits.masked else invariants(loop, loads=True)
    hoisted = everything if everything and _spills(loop, everything, traits) <= 0 else []
    if not hoisted and (computed := invariants(loop, loads=False)):
        # A value that finds no register costs a load in each trip, and crowds the rest.
        saved = sum(Work(traits).of(statement).cycles for statement in computed)
        hoisted = computed if 3 * _spills(loop, computed, traits) < max(saved, 1) else []
    moved = set(hoisted)
    loop.body = [statement for statement in loop.body if statement not in moved]
    return hoisted


def _spills(loop: ir.Loop, hoisted: list[ir.Statement], traits: Traits) -> float:
    """How many more registers the loop would lack."""
    moved, local = set(hoisted), defined_in(loop)
    rest = [statement for statement in loop.body if statement not in moved]

    def held(body: list[ir.Statement], inner: set[ir.Value]) -> int:
        """The bytes of register that are taken all through the loop."""
        outer = {value for statement in ir.walk(body) for value in ir.uses(statement)} - inner
        values = [*outer, *(variable.inside for variable in loop.carried)]
        return sum(traits.limbs(value.width) * traits.word_bytes for value in values)

    before = held(loop.body, local)
    after = held(rest, local.difference(*map(ir.results, hoisted)))
    room = min(traits.register_bytes * 2 // 3, traits.register_bytes - _busiest(rest, traits))
    return min(after - before, after - room) / traits.word_bytes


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


def localise_fixed_items(body: list[ir.Statement]) -> None:
    """An item such as `sum[i]`, which a loop over `j` keeps changing, becomes a local there."""
    rebuilt: list[ir.Statement] = []
    for statement in body:
        for block in ir.blocks(statement):
            localise_fixed_items(block)
        after: list[ir.Statement] = []
        for item in _fixed_items(statement) if isinstance(statement, ir.Loop) else ():
            assert isinstance(statement, ir.Loop)
            rebuilt += _index_of(item, statement)
            before, store = _localised(item, statement)
            rebuilt, after = [*rebuilt, *before], [*after, *store]
        rebuilt += [statement, *after]
    body[:] = rebuilt


def _fixed_items(loop: ir.Loop) -> list[ir.Load]:
    """Loads in every trip, of a place that is all that the loop touches of its object."""
    places: dict[ir.Root, set[object]] = defaultdict(set)
    written = set()
    for statement, (address, size, _, writes) in all_accesses(loop.body):
        places[address.base].add(ir.is_call(statement) or (address.index, address.offset, size))
        written |= {address.base} if writes else set()
    loads = {
        load.address.base: load
        for load in loop.body
        if isinstance(load, ir.Load) and load.address.index and load.address.base in written
        if len(places[load.address.base]) == 1
    }
    if not loads:
        return []
    varying = defined_in(loop).difference(*map(ir.results, invariants(loop, loads=False)))
    declared = {statement.slot for statement in loop.body if isinstance(statement, ir.Declare)}
    return [
        load
        for root, load in loads.items()
        if load.address.index not in varying and root not in declared
    ]


def _index_of(load: ir.Load, loop: ir.Loop) -> list[ir.Statement]:
    """Takes from the loop the statements that compute the load's index."""
    needed, taken = {load.address.index}, []
    for statement in reversed(loop.body):
        if not needed.isdisjoint(ir.results(statement)):
            needed.update(ir.uses(statement))
            taken.append(statement)
    loop.body = [statement for statement in loop.body if statement not in taken]
    return taken[::-1]


def _localised(load: ir.Load, loop: ir.Loop) -> tuple[list[ir.Statement], list[ir.Statement]]:
    """Redirects the loop, and gives the code for before it and after it."""
    home, slot = load.address, ir.Slot(load.address.base.name, load.result.width // 8, 1)
    local, first, last = ir.Address(slot), like(load.result), like(load.result)
    for statement in ir.walk(loop.body):
        ir.map_addresses(statement, lambda at: local if at.base is home.base else at)
    return (
        [ir.Declare(slot), ir.Load(first, home, note=loop.note), ir.Store(first, local)],
        [ir.Load(last, local), ir.Store(last, home, note=load.note)],
    )
