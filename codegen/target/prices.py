"""The constants of the planner's cost model: what each kind of work takes, for one limb."""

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
    stripe: int
    """The bytes of a result that a scan of a table best keeps in registers."""
