"""Lays out the frame. Slots that are never alive together share bytes."""

from codegen.target.frame_layout import Need, extent, tightest_fit

from . import ir


def lay_out_frame(function: ir.Function) -> None:
    """Sets the offsets and drops the declarations. It must see each slot's accesses, so it runs
    before pointers are streamed."""
    lives = lifetimes(function.body)
    needs = {slot: Need(slot.size, slot.align, *life) for slot, life in lives.items()}
    offsets = tightest_fit(needs)
    for slot, offset in offsets.items():
        slot.offset = offset
    function.slots = sorted(lives, key=lambda slot: lives[slot][0])
    function.frame_size = extent(needs, offsets)
    for body in ir.all_blocks(function.body):
        body[:] = [statement for statement in body if not isinstance(statement, ir.Declare)]


def lifetimes(body: list[ir.Statement]) -> dict[ir.Slot, tuple[int, int]]:
    """The first and last position, in the order of `walk`, at which each slot holds anything."""
    lives: dict[ir.Slot, tuple[int, int]] = {}
    position = -1

    def visit(block: list[ir.Statement]) -> set[ir.Slot]:
        """Returns the slots that the block uses and that outlive it."""
        nonlocal position
        used, declared = set(), set()
        for statement in block:
            position += 1
            start = position
            if isinstance(statement, ir.Declare):
                declared.add(statement.slot)
            here = [
                place.base for place in ir.addresses(statement) if isinstance(place.base, ir.Slot)
            ]
            for inner in ir.blocks(statement):
                slots = visit(inner)
                used |= slots
                if isinstance(statement, ir.Loop):
                    here += slots
            for slot in here:
                lives[slot] = (min(start, lives.get(slot, (start, 0))[0]), position)
            used.update(here)
        return used - declared

    visit(body)
    return lives
