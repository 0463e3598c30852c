"""One way to compile a formula, and what a backend's `products` module does with it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from codegen.front.layout import Representation
from codegen.machine.builder import Builder as MachineBuilder
from codegen.options import Options
from codegen.target import Target
from codegen.target.operands import Mem

from .builder import Builder
from .ir import Program, Term, Value

KARATSUBA_KINDS = ("subtractive", "additive")


@dataclass(frozen=True)
class Plan:
    """A candidate. A schedule overrides its fields one by one."""

    levels: int = 0
    """Of Karatsuba in a product of integers; 0 is schoolbook."""
    kind: str = "subtractive"
    square_levels: int = 0
    dedicated_square: bool = True
    base: str = ""
    """The base case, one of `Traits.bases`, or empty for the backend's own choice."""
    block: int = 0
    """The words of one factor that the base case keeps in registers; 0 leaves it open."""
    extension: str = "schoolbook"
    """Four products in a quadratic extension, or three by "karatsuba"."""
    lazy: bool = True
    """Reduce only where a range demands it, not after each operation."""
    chain: bool = False
    """Fold each product of a sum, and add that to the next one, so that no wide sum is formed."""
    top_first: bool = False
    """Fold the top word of a sum before the rest, so that one pass of carries is enough."""
    halves: bool = True
    """Form the two halves of a product that Karatsuba's method folds, or leave them as terms."""
    digit: int = 0
    """The bits cleared by one step of a Montgomery reduction; 0 follows from the prime."""
    sparse: bool = True
    """Multiply by a constant with few nonzero digits by adding."""
    looped: int = 0
    """If not 0, a product is a loop that takes this many words of one factor each time round.

    With `block` too, an inner loop takes that many words of the other factor.
    """
    window: int = 4
    """The most bits of an exponent, other than a run of ones, that one product takes."""
    fuse: bool | None = None
    """One function for the whole formula, or calls to shared kernels; None decides by size."""
    seed: int = 0
    """For any ties that the backend breaks at random; 0 for none."""
    settings: Mapping[str, int] = field(default_factory=dict, hash=False)
    """The backend's own, from `Traits.settings`; a schedule gives them as options of `base`."""


@dataclass(frozen=True)
class Traits:
    """What the core has to know of a backend's tiles. Costs are averages, for one word."""

    product_cycles: float
    """To multiply two words and add the result to a sum."""
    add_cycles: float
    """To add a word to a sum."""
    shift_cycles: float
    """To shift a word by one bit, or by any number with a barrel shifter."""
    product_bytes: float
    add_bytes: float
    fuse_bytes: int
    """A formula is split into calls if its estimated flash is more than this."""
    barrel_shifter: bool = False
    loops_rows: bool = False
    """Whether `lower` makes a loop of t += x * y, in a plan that is looped."""
    searches: bool = False
    """Whether `Plan.seed` steers the tiles."""
    shares_products: bool = False
    """Whether products of one size call one kernel. `lower` then meets `shared_products.Called`."""
    stored_words: int = 0
    """If not 0, a longer sum that is only stored is added up and stored so many words at a time."""
    bases: tuple[str, ...] = ("rows",)
    settings: Mapping[str, range] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Workload:
    """What a formula holds, for choosing plans."""

    bits: int
    """Of its widest factor."""
    field: Representation | None
    products: int
    """General products, with one in an extension counted as one."""
    squares: int
    extension: bool
    cold: bool = False
    """It is compiled for size only because it seldom runs."""


class Products(Protocol):
    """A backend's `products` module."""

    def traits(self, target: Target, options: Options) -> Traits: ...

    def plans(self, work: Workload, target: Target, options: Options) -> Sequence[Plan]:
        """The few candidates worth building and pricing, the likeliest first."""

    def multiply(
        self, builder: Builder, x: Value, y: Value, plan: Plan, field: Representation | None
    ) -> list[Term]:
        """Terms that add up to x * y, for x and y not negative; x is y in a square.

        If `field` is given, they need only be congruent to it, and may add up to less than 0.
        Only Mersenne and pseudo-Mersenne fields are given. `multiply.multiply` is the default.
        """

    def lower(
        self,
        program: Program,
        machine: MachineBuilder,
        parameters: Sequence[Mem],
        plan: Plan,
        options: Options,
    ) -> None:
        """Emit a program in normal form (see `normalize`), given each parameter's memory.

        `lowering.Lowering` does the part that is the same on every core.
        """
