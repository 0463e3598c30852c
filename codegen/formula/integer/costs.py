"""What flash may be spent on formulas. The cores' own figures are in their `Traits`."""

from codegen.flow.formula import FormulaFunction
from codegen.target import Target

from .plan import Plan, Traits, Workload

HOT_RUNS = 32
"""A private formula that runs this often may have code of its own."""
WORTH_A_KILOBYTE = 0.0025
"""The share of the time in formulas that a kilobyte of such code must save."""
COLD_SHARE, MOST_COLD_PRODUCTS = 0.02, 64
"""A field below both is compiled for size."""
MOST_LINKS = 24
"""For size, a longer addition chain gives way to a loop over the exponent's digits."""
LONGEST_STRAIGHT_BYTES, LONGEST_STRAIGHT_WORDS = 72, 130
"""Integers longer than the first are worked on in loops: for speed, only past the second too."""
BLOCK_BYTES = 900
"""About what the kernel in the inner loop of a long square takes."""
LEAST_ROW_WORDS = 4
"""Of one factor, in each trip of a product that is a loop only for want of room."""
MOST_UNROLLED_BYTES = 64_000
"""Not even a schedule gets more straight code than this, which would take minutes to make."""
_MOST_PRODUCT_BYTES, _MOST_RARE_PRODUCT_BYTES = 30_000, 10_000
_BLOCK_WORDS = 16


def room_for_a_product(
    function: FormulaFunction, work: Workload, target: Target, traits: Traits
) -> int:
    """One that would take more bytes than this is a loop."""
    room = min((target.part.flash or 3 * _MOST_PRODUCT_BYTES) // 3, _MOST_PRODUCT_BYTES)
    if work.bits > 8 * LONGEST_STRAIGHT_BYTES:
        return min(room, traits.fuse_bytes)
    is_rare = not (work.field or function.exported or function.runs >= HOT_RUNS)
    return min(room, _MOST_RARE_PRODUCT_BYTES) if is_rare else room


def block_words(plan: Plan, work: Workload, target: Target, traits: Traits) -> int:
    """For a looped product whose rows are so long that they need an inner loop; else 0."""
    words = -(-work.bits // target.word_bits)
    row_bytes = min(plan.looped, words) * words * traits.product_bytes
    return _BLOCK_WORDS if row_bytes > traits.fuse_bytes // 2 and not traits.loops_rows else 0
