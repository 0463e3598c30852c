"""Replays a tape for a block of runs at a time, in compiled loops."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from .tape import (
    ADD,
    AND,
    CONST,
    EXPECT,
    IMMEDIATE,
    INPUT,
    MUL,
    OR,
    SAMPLE,
    SHL,
    SHR,
    SUB,
    XOR,
    ZERO,
    Tape,
)

BLOCK = 256
GROUPS = 4
"""The runs of a block form this many groups of equal size, whose sums are kept apart."""
_EACH = BLOCK // GROUPS


@intrinsic  # type: ignore[untyped-decorator]
def _weight(context: Any, word: Any) -> Any:
    return types.uint64(types.uint64), lambda _, builder, __, args: builder.ctpop(args[0])


@njit(cache=True)  # type: ignore[untyped-decorator]
def _compact(operations: Any, left: Any, right: Any) -> Any:
    """Drop what no sample needs, and give the rest slots that are reused."""
    count = len(operations)
    slots, free = np.full(count, -1, np.int32), np.empty(count, np.int32)
    program, kept, spare, used = np.empty((count, 3), np.int32), count, 0, 0
    numbers = np.empty(count, np.uint64)
    for at in range(count - 1, -1, -1):
        kind = operations[at] % IMMEDIATE
        if slots[at] < 0 and kind < SAMPLE:
            continue
        for side in range(2):
            if (side and operations[at] < IMMEDIATE) or (not side and kind not in (INPUT, CONST)):
                source = np.int64(right[at]) if side else np.int64(left[at])
                if slots[source] < 0:
                    slots[source] = free[spare - 1] if spare else used
                    used, spare = used + (spare == 0), max(spare - 1, 0)
        if slots[at] >= 0:
            free[spare] = slots[at]
            spare += 1
        kept -= 1
        program[kept, 0], program[kept, 1], program[kept, 2] = (
            operations[at],
            slots[at],
            slots[left[at]],
        )
        numbers[kept] = right[at] if operations[at] >= IMMEDIATE else np.uint64(slots[right[at]])
    return program[kept:].copy(), numbers[kept:].copy(), used


@njit(cache=True, nogil=True, inline="always")  # type: ignore[untyped-decorator]
def _compute(kind: int, out: Any, x: Any, y: Any) -> None:
    if kind == XOR:
        for k in range(BLOCK):
            out[k] = x[k] ^ y[k]
    elif kind == AND:
        for k in range(BLOCK):
            out[k] = x[k] & y[k]
    elif kind == OR:
        for k in range(BLOCK):
            out[k] = x[k] | y[k]
    elif kind == ADD:
        for k in range(BLOCK):
            out[k] = x[k] + y[k]
    elif kind == SUB:
        for k in range(BLOCK):
            out[k] = x[k] - y[k]
    elif kind == MUL:
        for k in range(BLOCK):
            out[k] = x[k] * y[k]


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _replay(program: Any, numbers: Any, used: int, inputs: Any, sums: Any, traces: Any) -> int:
    slots, strays = np.zeros((used + 1, BLOCK), np.uint64), 0
    for start in range(0, inputs.shape[1], BLOCK):
        sample = 0
        for at in range(len(program)):
            kind, number = program[at, 0] % IMMEDIATE, numbers[at]
            out, x = slots[program[at, 1]], slots[program[at, 2]]
            if kind == SHL:
                for k in range(BLOCK):
                    out[k] = x[k] << number
            elif kind == SHR:
                for k in range(BLOCK):
                    out[k] = x[k] >> number
            elif kind == ZERO:
                for k in range(BLOCK):
                    out[k] = x[k] == 0
            elif kind == INPUT:
                row = inputs[number, start : start + BLOCK]
                for k in range(BLOCK):
                    out[k] = row[k]
            elif kind == CONST:
                out[:] = number
            elif kind == EXPECT:
                for k in range(BLOCK):
                    strays += x[k] != number
            else:
                y = slots[used] if program[at, 0] >= IMMEDIATE else slots[number]
                if program[at, 0] >= IMMEDIATE and y[0] != number:
                    y[:] = number
                if kind != SAMPLE:
                    _compute(kind, out, x, y)
                    continue
                if len(traces):
                    for k in range(BLOCK):
                        traces[sample, start + k] = _weight(x[k] ^ y[k])
                for group in range(GROUPS if len(sums) else 0):
                    # One sum holds both moments: the weights below, their squares above.
                    both, u, v = np.uint64(0), x[group * _EACH :], y[group * _EACH :]
                    for k in range(_EACH):
                        weight = np.uint32(_weight(u[k] ^ v[k]))
                        both += np.uint64(weight) * np.uint64(np.uint32((weight << 16) + 1))
                    sums[sample, group, 0] += both & np.uint64(0xFFFF)
                    sums[sample, group, 1] += both >> np.uint64(16)
                sample += 1
    return strays


class PathDiffers(Exception):
    """Some run took another branch or address than the one that was recorded."""


@dataclass(frozen=True)
class Replay:
    program: NDArray[np.int32]
    numbers: NDArray[np.uint64]
    slots: int
    samples: int

    @classmethod
    def of(cls, tape: Tape) -> "Replay":
        program, numbers, slots = _compact(
            np.frombuffer(tape.operations, np.uint8),
            np.frombuffer(tape.left, np.uint32),
            np.frombuffer(tape.right, np.uint64),
        )
        return cls(program, numbers, slots, int((program[:, 0] % IMMEDIATE == SAMPLE).sum()))

    def moments(self, inputs: NDArray[np.uint8]) -> NDArray[np.uint64]:
        """By sample and group, the sums of the leakage and of its square. A column is a run."""
        sums = np.zeros((self.samples, GROUPS, 2), np.uint64)
        self._run(inputs, sums, np.zeros((0, 0), np.uint8))
        return sums

    def traces(self, inputs: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """By sample and run."""
        traces = np.zeros((self.samples, inputs.shape[1]), np.uint8)
        self._run(inputs, np.zeros((0, GROUPS, 2), np.uint64), traces)
        return traces

    def _run(self, inputs: NDArray[np.uint8], sums: Any, traces: Any) -> None:
        assert inputs.shape[1] % BLOCK == 0
        if _replay(
            self.program, self.numbers, self.slots, np.ascontiguousarray(inputs), sums, traces
        ):
            raise PathDiffers
