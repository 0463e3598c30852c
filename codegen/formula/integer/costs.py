"""What flash may be spent on formulas. The cores' own figures are in their `Traits`."""

from codegen.target import Target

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
_MOST_PRODUCT_BYTES = 30_000


def room_for_a_product(target: Target) -> int:
    """One that would take more bytes than this is a loop."""
    flash = target.part.flash
    return min(flash // 3, _MOST_PRODUCT_BYTES) if flash else _MOST_PRODUCT_BYTES
