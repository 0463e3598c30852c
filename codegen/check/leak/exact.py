"""The exact first-order check: each bit of each sample, under every secret and every mask."""

from collections.abc import Iterator, Sequence
from operator import add, and_, lshift, mul, or_, rshift, sub, xor
from typing import Any

import numpy as np

from codegen.masking.exact import Support, coloured

from . import tape as kinds
from .inputs import Input
from .tape import IMMEDIATE, Tape

_LONGEST_TAPE = 40_000
_Steps = list[tuple[int, int, int | None, int | None]]
"""Of each operation: its position, its kind, and its left and right nodes."""
_NONE: Support = frozenset()
_APPLY = {
    kinds.ADD: add,
    kinds.SUB: sub,
    kinds.MUL: mul,
    kinds.AND: and_,
    kinds.OR: or_,
    kinds.XOR: xor,
    kinds.SAMPLE: xor,
    kinds.SHL: lshift,
    kinds.SHR: rshift,
}


def leaking_samples(tape: Tape, inputs: Sequence[Input]) -> list[int] | None:
    """None where some bit depends on too many inputs for all their values to be tried."""
    if len(tape) > _LONGEST_TAPE:
        return None
    steps = _needed(tape)
    cases = coloured(_supports(tape, steps, inputs))
    if cases is None:
        return None
    rows: list[Any] = []
    for each in inputs:
        size = len(each.value)
        plain: Any = cases.secret(each.name, size) if each.varies else each.value
        masks = cases.mask(each.name, size) if each.shared or each.fresh else []
        rows += [*masks, *(map(xor, plain, masks) if each.shared else plain if each.varies else ())]
    last = {operand: at for at, _, left, right in steps for operand in (left, right)}
    values: dict[int | None, Any] = {}
    leaking, sample = [], 0
    for at, kind, left, right in steps:
        x, y = values.get(left), values[right] if right is not None else tape.right[at]
        if kind == kinds.INPUT:
            values[at] = rows[y]
        elif kind == kinds.CONST:
            values[at] = np.full((1, 1), y, np.uint64)
        elif kind == kinds.ZERO:
            values[at] = np.asarray(x == 0, np.uint64)
        else:
            values[at] = _APPLY[kind](x, y)
        if kind == kinds.SAMPLE:
            leaking += [sample] * (cases.leaking_bit(values.pop(at)) is not None)
            sample += 1
        for operand in (left, right):
            if last[operand] == at:
                values.pop(operand, None)
    return leaking


def _needed(tape: Tape) -> _Steps:
    needed: set[int | None] = set()
    steps: _Steps = []
    for at in reversed(range(len(tape))):
        immediate, kind = divmod(tape.operations[at], IMMEDIATE)
        if at in needed or kind == kinds.SAMPLE:
            left = None if kind in (kinds.INPUT, kinds.CONST) else tape.left[at]
            steps.append((at, kind, left, None if immediate else tape.right[at]))
            needed.update(steps[-1][2:])
    steps.reverse()
    return steps


def _supports(tape: Tape, steps: _Steps, inputs: Sequence[Input]) -> Iterator[Support]:
    rows: list[list[Support]] = []
    for each in inputs:
        for row in range(each.rows):
            share, byte = divmod(row, len(each.value))
            sources = [False] * (each.shared or each.fresh) + [True] * (
                each.varies and (share == 1 or not each.shared)
            )
            rows.append(
                [
                    frozenset((secret, each.name, 8 * byte + bit) for secret in sources)
                    for bit in range(8)
                ]
            )
    known: dict[int | None, list[Support]] = {None: []}
    for at, kind, left, right in steps:
        x, y, number = known[left], known[right], tape.right[at]
        if kind == kinds.INPUT:
            bits = rows[number]
        elif kind in (kinds.SHL, kinds.SHR):
            bits = x[number:] if kind == kinds.SHR else ([_NONE] * number + x)[:64]
        elif kind == kinds.AND and right is None:
            bits = [support if number >> k & 1 else _NONE for k, support in enumerate(x)]
        elif kind in (kinds.AND, kinds.OR, kinds.XOR, kinds.SAMPLE):
            bits = [_NONE.union(*x[k : k + 1], *y[k : k + 1]) for k in range(max(len(x), len(y)))]
        else:
            bits = [_NONE.union(*x, *y)] * (1 if kind == kinds.ZERO else 64)
        known[at] = bits
        yield from bits if kind == kinds.SAMPLE else ()
