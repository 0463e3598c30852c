"""Instruction selection for word code: split into limbs, prune, order, and write."""

from codegen.flow import ir as flow
from codegen.flow.traits import Traits
from codegen.machine import ir as machine
from codegen.machine.context import Context

from .batching import Batcher
from .graph import Graph
from .liveness import prune
from .prepare import prepare
from .split import Splitter
from .tables import Lookups


def select_function(
    function: flow.Function, context: Context, lookup_only: bool = False, tidy: bool = False
) -> machine.Function:
    """With `tidy`, no register holds stray bits of a secret above its word, as masking needs."""
    core = context.target.core

    def define(helper: flow.Function) -> str:
        if helper.name not in context.functions:
            context.define(select_function(helper, context, lookup_only=True))
        return helper.name

    tiles = core.word_tiles(Graph(context.target.word_bits), context)
    lookups = Lookups(tiles, define, lookup_only)
    if not tidy and not lookup_only:
        traits = Traits.of(context.target, context.options)
        if not traits.lookups:
            function = Batcher(traits, lookups.cost, define).function(function)
        function = prepare(function, context)
    splitter = Splitter(function, tiles, lookups, tidy)
    uses = prune(tiles.graph.block, splitter.result)

    directives = function.schedule.all("reserve") if function.schedule else ()
    reserved = [str(name) for directive in directives for name in directive.arguments]
    builder = context.builder(function.name, function.exported, reserved)
    builder.function.compact = tiles.for_size
    alignment = max((slot.align for slot in function.slots), default=1)
    frame = builder.slot(function.frame_size, "locals", alignment)
    emitter = core.word_emitter(builder, uses, frame, tiles.for_size, reorders=not tidy)
    for parameter, nodes in zip(function.params, splitter.parameters, strict=True):
        values = builder.parameter(len(nodes))
        emitter.values.update(zip(nodes, values, strict=True))
        if parameter.pointer or parameter.is_size:
            builder.function.pointers.update(values)
        if parameter.width <= 8:
            builder.function.narrow.update(values)
    emitter.block(tiles.graph.block)
    return builder.finish(*([emitter.all_values(splitter.result)] if splitter.result else []))
