"""The order of the passes over one function."""

from . import ir
from .builder import Builder, Tables
from .dead import remove_dead_code, remove_dead_values
from .forward import Forwarder
from .frame import lay_out_frame
from .hoist import hoist_invariants
from .narrow import narrow
from .stream import stream_pointers
from .traits import Traits
from .unroll import Budget, Unroller, choose_full, choose_partial


def optimise(function: ir.Function, traits: Traits, tables: Tables, budget: Budget) -> ir.Function:
    """The form that can still be inlined: loops are unrolled from the inside out."""
    while True:
        function = _forwarded(function, traits, tables)
        chosen = choose_full(function, traits, budget)
        if not chosen:
            return function
        function = Unroller(Builder(traits, tables), chosen).function(function)


def finish(function: ir.Function, traits: Traits, tables: Tables, budget: Budget) -> ir.Function:
    """The form that a backend takes."""
    chosen = {} if traits.for_size else choose_partial(function, traits, budget)
    function = Unroller(Builder(traits, tables), chosen).function(function)
    function = _forwarded(function, traits, tables) if chosen else function
    if not traits.wide_words:
        function = narrow(function, Builder(traits, tables))
    remove_dead_values(function)
    lay_out_frame(function)
    hoist_invariants(function.body, traits)
    stream_pointers(function, Builder(traits, tables))
    remove_dead_values(function)
    return function


def _forwarded(function: ir.Function, traits: Traits, tables: Tables) -> ir.Function:
    """Forwarding can fix an index, which can free another object, so it runs until it settles."""
    while True:
        before = _memory_work(function)
        function = Forwarder(Builder(traits, tables)).function(function)
        remove_dead_code(function)
        if _memory_work(function) >= before:
            return function


def _memory_work(function: ir.Function) -> int:
    return sum(
        isinstance(each, ir.Call | ir.If | ir.Loop)
        + any(address.index for address in ir.addresses(each))
        for each in ir.walk(function.body)
    )
