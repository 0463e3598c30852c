"""The cost model's constants: what each kind of work takes on a core, for one limb."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Cost:
    cycles: float = 0
    flash: float = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.cycles + other.cycles, self.flash + other.flash)

    def __mul__(self, copies: float) -> "Cost":
        return Cost(self.cycles * copies, self.flash * copies)

    def run(self, times: float) -> "Cost":
        """One copy of the code, run this often."""
        return Cost(self.cycles * times, self.flash)


@dataclass(frozen=True)
class Prices:
    operation: Cost
    move: Cost
    constant: Cost
    """What an operand adds that is a constant of more than a few bits."""
    load: Cost
    store: Cost
    index: Cost
    """What an access adds whose address has to be computed."""
    product: Cost
    """Of two limbs, added to a sum."""
    branch: Cost
    """With its test, or the count of its loop."""
    call: Cost
    """With the return, and what is saved around it."""


PRICES = {
    8: Prices(
        operation=Cost(1, 2),
        move=Cost(0.6, 1.2),
        constant=Cost(0.7, 1.4),
        load=Cost(2.1, 2.2),
        store=Cost(2.1, 2.2),
        index=Cost(4, 8),
        product=Cost(5.5, 9),
        branch=Cost(4, 7),
        call=Cost(14, 10),
    ),
    16: Prices(
        operation=Cost(1, 2),
        move=Cost(1, 2),
        constant=Cost(1, 2),
        load=Cost(2.3, 2.8),
        store=Cost(3.6, 3.6),
        index=Cost(2, 4),
        product=Cost(16, 18),
        branch=Cost(3.5, 6),
        call=Cost(14, 10),
    ),
    32: Prices(
        operation=Cost(1, 3.4),
        move=Cost(1, 2),
        constant=Cost(1, 4),
        load=Cost(1.5, 3),
        store=Cost(1.2, 3),
        index=Cost(0.7, 2.5),
        product=Cost(1.5, 6),
        branch=Cost(3, 6),
        call=Cost(10, 10),
    ),
}
"""By the bits of a register."""
