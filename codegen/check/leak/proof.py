"""Proves that no sample of a recording, as a whole word, has a distribution that secrets change."""

from collections.abc import Collection, Iterator, Sequence
from operator import add, and_, lshift, mul, or_, rshift, sub, xor
from typing import Any

from codegen.probing.probes import Prober, Verdict
from codegen.probing.words import Word

from . import tape as kinds
from .inputs import Input, Role
from .tape import IMMEDIATE, Tape

_APPLY = {
    kinds.ADD: add,
    kinds.SUB: sub,
    kinds.MUL: mul,
    kinds.AND: and_,
    kinds.OR: or_,
    kinds.XOR: xor,
    kinds.SHL: lshift,
    kinds.SHR: rshift,
}


class PathUnknown(Exception):
    """A branch or an address is not shown to be the same for all inputs."""


def open_probes(
    tape: Tape, inputs: Sequence[Input], public: Collection[str] = ()
) -> Iterator[tuple[int, Verdict]]:
    """Each sample that leaks, or that is not shown to be secure. `public` inputs take any value."""
    prober, sample = Prober(), 0
    rows = [row for one in inputs for row in _rows(one, prober, one.name in public)]
    values: list[Any] = []
    for operation, left, right in zip(tape.operations, tape.left, tape.right, strict=True):
        immediate, kind = divmod(operation, IMMEDIATE)
        value: Any = None
        if kind in (kinds.INPUT, kinds.CONST):
            value = rows[right] if kind == kinds.INPUT else right
        elif kind in _APPLY:
            value = _APPLY[kind](values[left], right if immediate else values[right])
        elif kind == kinds.ZERO:
            value = values[left].is_zero() if isinstance(values[left], Word) else values[left] == 0
        elif kind == kinds.EXPECT:
            if isinstance(values[left], Word) and values[left].constant() is None:
                raise PathUnknown
        else:
            verdict = prober.probe(values[left], 0 if immediate else values[right])
            if verdict is not Verdict.SECURE:
                yield sample, verdict
            sample += 1
        values.append(value)


def _rows(one: Input, prober: Prober, public: bool) -> Iterator[Word | int]:
    symbols, size = prober.symbols, len(one.value)
    masks = symbols.mask(one.name, size)
    varied = symbols.public(size) if public else symbols.secret(one.name, size)
    plain = varied if one.varies else one.value
    for index, role in one.layout[: one.rows]:
        if role is Role.MASK or one.fresh:
            yield masks[index]
        elif role is Role.MASKED:
            yield masks[index] ^ plain[index]
        else:
            yield one.value[index] if role is Role.PUBLIC else plain[index]
