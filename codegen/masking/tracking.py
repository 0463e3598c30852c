"""Follows the masks through a program: orders each gadget's operands, and refreshes where it must.

The program runs on sampled secrets and masks. At the first wire that depends on the secrets, other
orders of the latest gadgets are tried, and only if none gets further is an operand refreshed.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from codegen.errors import InputError
from codegen.flow import ir

from .arguments import Argument
from .lanes import Lanes
from .sampling import Sampler
from .shares import Choice, Sharer

Choices = Mapping[ir.Op, Choice]
_LOOK_BACK = 4
_MOVES = (ir.Kind.NOT, ir.Kind.SHL, ir.Kind.SHR, ir.Kind.ROTL, ir.Kind.EXTRACT, ir.Kind.CONCAT)


@dataclass(frozen=True)
class _Attempt:
    choices: Choices
    sharer: Sharer
    clean: list[ir.Op]
    """The plain operations that ran before the first leak."""
    leaking: ir.Op | None

    @property
    def reach(self) -> tuple[bool, int]:
        return self.leaking is None, len(self.clean)


def track(
    share: Callable[[Choices], Sharer], arguments: Sequence[Argument]
) -> tuple[ir.Function, Choices]:
    best = _attempt(share, arguments, {})
    while (leaking := best.leaking) is not None:
        for group in (_reorderings(best, leaking), *_refreshes(best, leaking)):
            further = best
            for choices in group:
                further = max(further, _attempt(share, arguments, choices), key=lambda a: a.reach)
                if further.leaking is None:
                    break
            if further is not best:
                best = further
                break
        else:
            raise InputError(
                "this operation leaks even on fresh masks",
                leaking.note.location if leaking.note else None,
                "use other gadgets for it",
            )
    return best.sharer.function, best.choices


def _attempt(
    share: Callable[[Choices], Sharer], arguments: Sequence[Argument], choices: Choices
) -> _Attempt:
    sharer, sampler = share(choices), Sampler()
    clean: list[ir.Op] = []
    for wire, words in Lanes(sharer.function, arguments, sampler).wires():
        origin = sharer.origins.get(wire)
        if origin is None:
            continue
        if wire.kind not in _MOVES and sampler.leaking_bit(words) is not None:
            return _Attempt(choices, sharer, [*clean[:-1], *({*clean[-1:]} - {origin})], origin)
        if not clean or clean[-1] is not origin:
            clean.append(origin)
    return _Attempt(choices, sharer, clean, None)


def _reorderings(attempt: _Attempt, leaking: ir.Op) -> Iterator[Choices]:
    latest = dict.fromkeys(
        op for op in (leaking, *reversed(attempt.clean)) if op in attempt.sharer.swappable
    )
    recent = list(latest)[:_LOOK_BACK]
    for count in range(1, len(recent) + 1):
        for flipped in combinations(recent, count):
            old = {op: attempt.choices.get(op, Choice()) for op in flipped}
            yield {
                **attempt.choices,
                **{op: replace(each, swapped=not each.swapped) for op, each in old.items()},
            }


def _refreshes(attempt: _Attempt, leaking: ir.Op) -> Iterator[list[Choices]]:
    """One more operand, and then all of them."""
    old = attempt.choices.get(leaking, Choice())
    orders = (False, True) if leaking in attempt.sharer.swappable else (False,)
    positions = range(len(leaking.args))
    for sets in ([old.refreshed | {k} for k in positions], [frozenset(positions)]):
        yield [
            {**attempt.choices, leaking: Choice(swapped, refreshed)}
            for refreshed in sets
            if refreshed != old.refreshed
            for swapped in orders
        ]
