"""Lays out the frame. Slots that are never alive together share bytes."""

from . import ir


def lay_out_frame(function: ir.Function) -> None:
    """Sets the offsets and drops the declarations. It must see each slot's accesses, so it runs
    before pointers are streamed."""
    lives = lifetimes(function.body)
    by_size = sorted(lives, key=lambda slot: -slot.size)
    by_length = sorted(lives, key=lambda slot: lives[slot][0] - lives[slot][1])
    by_start = sorted(lives, key=lambda slot: lives[slot][0])
    # Small slots go first when that costs nothing, as short offsets are cheaper.
    offsets = min(
        (_first_fit(order, lives) for order in (by_size[::-1], by_size, by_length, by_start)),
        key=_extent,
    )
    for slot, offset in offsets.items():
        slot.offset = offset
    function.slots, function.frame_size = by_start, _extent(offsets)
    for body in ir.all_blocks(function.body):
        body[:] = [each for each in body if not isinstance(each, ir.Declare)]


def _extent(offsets: dict[ir.Slot, int]) -> int:
    return max((offset + slot.size for slot, offset in offsets.items()), default=0)


def _first_fit(order: list[ir.Slot], lives: dict[ir.Slot, tuple[int, int]]) -> dict[ir.Slot, int]:
    offsets: dict[ir.Slot, int] = {}
    for slot in order:
        first, last = lives[slot]
        taken = sorted(
            (offset, offset + other.size)
            for other, offset in offsets.items()
            if lives[other][0] <= last and first <= lives[other][1]
        )
        offset = 0
        for start, end in taken:
            if offset + slot.size <= start:
                break
            offset = max(offset, end + -end % slot.align)
        offsets[slot] = offset
    return offsets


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
            here = [each.base for each in ir.addresses(statement) if isinstance(each.base, ir.Slot)]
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
