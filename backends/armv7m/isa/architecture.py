"""The Cortex-M's state and the AAPCS, as the prover checks them."""

from collections.abc import Sequence

from codegen.target.record import Instruction
from codegen.target.semantics import Value

from .semantics import FLOAT, GREATER, LR, SP
from .semantics import holds as holds

WORD_BITS = POINTER_BITS = 32
LOCATIONS = (*range(15), *range(FLOAT, FLOAT + 32), *"NZCV", *GREATER)
NARROW: dict[int, int] = {}
PRESERVED = (*range(4, 12), *range(FLOAT + 16, FLOAT + 32))
FIXED: dict[int, int] = {}
STACK_POINTER = (SP,)
STACK_GAP = 0
STACK_ALIGN = (8, 4)
LINK = LR
LEAST_BYTES = 4
DATA_SPACE = 0


def multiplier(features: frozenset[str]) -> None:
    """None is mapped into memory."""


def address_bits(instruction: Instruction) -> int:
    return POINTER_BITS


def pc_bytes(features: frozenset[str]) -> int:
    return 4


def return_words(features: frozenset[str], halfwords: Value) -> list[Value]:
    return [(halfwords << 1) + 1]


def place_arguments(sizes: Sequence[int]) -> list[tuple[int, ...] | int]:
    return [(index,) if index < 4 else 4 * (index - 4) for index in range(len(sizes))]


def place_result(size: int) -> tuple[int, ...]:
    return (0,)
