"""The order of the passes over one function, before the planner and after it."""

from . import ir
from .builder import Builder, Tables
from .dead import remove_dead_code, remove_dead_values
from .forward import Forwarder
from .frame import lay_out_frame
from .hoist import hoist_invariants
from .narrow import narrow
from .stream import stream_pointers
from .traits import Traits
from .unroll import Unroller, scheduled_copies


def optimise(function: ir.Function, traits: Traits, tables: Tables) -> ir.Function:
    """The form that the planner takes. Only a schedule has unrolled it, from the inside out."""
    while True:
        function = forwarded(function, traits, tables)
        if not (copies := scheduled_copies(function)):
            return function
        function = Unroller(Builder(traits, tables), copies).function(function)


def finish(function: ir.Function, traits: Traits, tables: Tables, _: object = None) -> ir.Function:
    """The form that a backend takes."""
    if not traits.wide_words:
        function = narrow(function, Builder(traits, tables))
    remove_dead_values(function)
    lay_out_frame(function)
    hoist_invariants(function.body, traits)
    stream_pointers(function, Builder(traits, tables))
    remove_dead_values(function)
    return function


def forwarded(function: ir.Function, traits: Traits, tables: Tables) -> ir.Function:
    """Forwarding can fix an index, which can free another object, so it runs until it settles."""
    while True:
        before = _memory_work(function)
        function = Forwarder(Builder(traits, tables)).function(function)
        remove_dead_code(function)
        if _memory_work(function) >= before:
            return function


def _memory_work(function: ir.Function) -> int:
    return sum(
        isinstance(statement, ir.Call | ir.If | ir.Loop)
        + any(address.index for address in ir.addresses(statement))
        for statement in ir.walk(function.body)
    )
