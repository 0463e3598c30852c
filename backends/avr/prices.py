"""Mean cycles and bytes of flash on the AVR, for the planner."""

from codegen.target.prices import Cost, Prices

PRICES = Prices(
    operation=Cost(1, 2),
    move=Cost(0.6, 1.2),
    constant=Cost(0.7, 1.4),
    load=Cost(2.1, 2.2),
    store=Cost(2.1, 2.2),
    index=Cost(4, 8),
    product=Cost(5.5, 9),
    branch=Cost(4, 7),
    call=Cost(14, 10),
    stripe=16,
)
