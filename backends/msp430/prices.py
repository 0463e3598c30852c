"""Mean cycles and bytes of flash on the MSP430, for the planner."""

from codegen.target.prices import Cost, Prices

PRICES = Prices(
    operation=Cost(1, 2),
    move=Cost(1, 2),
    constant=Cost(1, 2),
    load=Cost(2.3, 2.8),
    store=Cost(3.6, 3.6),
    index=Cost(2, 4),
    product=Cost(16, 18),
    branch=Cost(3.5, 6),
    call=Cost(14, 10),
    stripe=8,
)
