"""The comb: the product of two blocks whose multiplicand and sum stay in registers.

For each bit position, each limb of the multiplier adds the multiplicand at its own offset if its
bit is set. The sum is shifted once between positions.
"""

from collections.abc import Callable, Sequence
from functools import partial

from codegen.front.prepared import BLOCK
from codegen.machine.ir import Value
from codegen.target.operands import Label

from .limbs import Cell, Emitter
from .tiles import Row, Tiles


def comb(emitter: Emitter, a: Sequence[Value], b: Sequence[Value], branches: bool) -> list[Value]:
    """The top limbs of the sum and of `b` share a register: one fills as the other empties."""
    tiles, count = emitter.tiles, len(a)
    # The product of two reversed polynomials is their product reversed, one place short.
    reverses = tiles.mirrored and not tiles.SHIFTS_RIGHT
    right = tiles.mirrored and not reverses
    a, b = (list(reversed(factor) if reverses else factor) for factor in (a, b))
    if tiles.INVERTS_MASKS and not branches:
        b = [tiles.xor(limb, emitter.builder.const(tiles.full)) for limb in b]

    def position(total: Sequence[Value | None], rest: list[Value], first: bool) -> list[Value]:
        """`rest` is the multiplier, then the garbage; it is updated in place."""
        held = [] if first else [limb for limb in total if limb is not None]
        *held, rest[count - 1] = tiles.shift_once([*held, rest[count - 1]], right)
        total = list(total if first else held)

        def shift(limb: int) -> None:
            (rest[limb],) = tiles.shift_once([rest[limb]], right)

        rows = [Row(k, partial(shift, k) if k < count - 1 else None) for k in range(count)][::-1]
        for row in () if branches else rows:
            if row.shift:
                row.shift()
            span = slice(row.offset, row.offset + count)
            total[span] = tiles.masked_row(total[span], a)
        done = [limb for limb in total if limb is not None]
        if branches:
            rest[-1] = tiles.branching_rows(done, a, rows, rest[-1])
        return done

    rest, size = [*b, *([tiles.zero()] if branches else [])], 2 * count - 1
    if emitter.compact:
        with emitter.walk(tiles.bits, [], [], [*tiles.zeros(size), *rest]) as walk:
            rest = walk.carried[size:]
            walk.carried = [*position(walk.carried[:size], rest, False), *rest]
        total, rest = walk.carried[:size], walk.carried[size:]
    else:
        total = position(tiles.zeros(size) if branches else [None] * size, rest, True)
        for _ in range(tiles.bits - 1):
            total = position(total, rest, False)
    total.append(rest[count - 1])
    return tiles.shift_once(total, right)[::-1] if reverses else total


def encoded_comb(emitter: Emitter, a: Sequence[Value], b: Cell, paired: bool) -> list[Value]:
    """With branches, for a multiplier whose byte k holds bit k of all eight, in one register."""
    tiles = emitter.tiles
    start, step = (b, 1) if tiles.mirrored else (b.at(BLOCK - 1), -1)
    half = BLOCK // 2
    both = [tiles.xor(a[k], a[half + k]) for k in range(half) if paired]

    def position(total: list[Value], garbage: Value, cell: Cell) -> Value:
        if paired:
            return tiles.paired_rows(total, a, both, emitter.load(cell), garbage)
        return tiles.branching_rows(total, a, tiles.encoded_rows(emitter.load(cell)), garbage)

    *total, garbage = tiles.zeros(2 * BLOCK + 1)
    if emitter.compact:
        with emitter.walk(BLOCK, [start], [step], [*total, garbage]) as walk:
            total = tiles.shift_once(walk.carried[:-1], tiles.mirrored)
            garbage = position(total, walk.carried[-1], walk.cells[0])
            walk.carried = [*total, garbage]
        return walk.carried[:-1]
    for k in range(BLOCK):
        total = tiles.shift_once(total, tiles.mirrored) if k else total
        garbage = position(total, garbage, start.at(k * step))
    return total


def two_lanes(
    tiles: Tiles,
    total: list[Value],
    a: Sequence[Value],
    rows: Sequence[Row],
    garbage: Value,
    fork: Callable[[str, bool, Label], None],
    jump: str,
) -> Value:
    """Rows with real XORs in one lane, and as many dummy XORs in another, for an atomic block.

    Each row ends with the next one's test, and changes lane only if that bit differs from its own,
    so no row needs a jump to rejoin. `fork(flag, value, label)` goes to the label if the flag has
    that value, and takes the same time if it has not.
    """
    builder = tiles.builder
    starts = {real: [builder.label() for _ in rows] for real in (True, False)}
    end = builder.label()
    for real in (True, False):
        for index, row in enumerate(rows):
            if index or real:
                if row.shift:
                    row.shift()
                fork(row.flag, not real, starts[not real][index])
            if index or not real:
                builder.mark(starts[real][index])
            for k, limb in enumerate(a, row.offset):
                if real:
                    total[k] = tiles.xor(total[k], limb)
                else:
                    garbage = tiles.xor(garbage, limb)
        builder.emit_all(jump, end)
    builder.mark(end)
    return garbage
