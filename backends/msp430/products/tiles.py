"""Multi-precision arithmetic on the MSP430: which plans to try."""

from collections.abc import Sequence
from dataclasses import replace

from codegen.formula.integer.columns import widths
from codegen.formula.integer.ir import Program
from codegen.formula.integer.multiply import multiply as multiply
from codegen.formula.integer.order import eager_outputs, late_sums
from codegen.formula.integer.plan import Plan, Traits, Workload
from codegen.machine.builder import Builder
from codegen.options import Options
from codegen.target import Target
from codegen.target.operands import Mem

from .lowering import Lowering
from .wide import WideLowering

_KARATSUBA_WORDS = 12


def traits(target: Target, options: Options) -> Traits:
    return Traits(
        product_cycles=11,
        add_cycles=4,
        shift_cycles=2,
        product_bytes=8 if target.has("mpy32") else 13,
        add_bytes=6,
        fuse_bytes=8000,
        stored_words=8,
    )


def plans(work: Workload, target: Target, options: Options) -> Sequence[Plan]:
    extension = "karatsuba"
    if options.opt == "size":
        return [Plan(extension=extension, looped=2)]
    levels = (work.bits // (16 * _KARATSUBA_WORDS)).bit_length()
    plan = Plan(levels=levels, extension=extension, halves=False)
    if work.bits > 300:
        return [plan]
    found = []
    for depth in dict.fromkeys((levels, 0)):
        # A fifth word in a strip crowds the registers, and pays only where it saves a whole strip.
        words = -(-work.bits // (16 << depth))
        blocks = (0, 5) if len(widths(words, 5)) < len(widths(words, 4)) else (0,)
        found += [
            replace(plan, levels=depth, top_first=top_first, block=block)
            for top_first in (False, True)
            for block in blocks
        ]
    # Reduced factors make a product's own reduction shorter, which can be worth more.
    return found + [replace(plan, lazy=False)] * (work.extension and work.squares > 0)


def lower(
    program: Program, machine: Builder, parameters: Sequence[Mem], plan: Plan, options: Options
) -> None:
    program = eager_outputs(late_sums(program))
    lowering = WideLowering if machine.target.has("mpy32") else Lowering
    lowering(program, machine, parameters, plan).run()
