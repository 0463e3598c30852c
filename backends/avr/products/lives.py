"""When each byte is needed, and what an earlier trial of placement learnt about that."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from .graph import COMMUTATIVE, ZERO, Byte, Step

NEVER = 1 << 30
FORGOTTEN = 100
"""A first trial expects an input byte to be gone after this many steps without use."""


@dataclass
class Hindsight:
    dropped: set[tuple[int, Byte]] = field(default_factory=set)
    """Uses after which the byte left its register before it was used again."""
    accesses: list[tuple[int, int]] = field(default_factory=list)
    """The steps that reached memory through a parameter, and which."""


def _takes_immediate(step: Step) -> bool:
    plain = step.name != "add" or (step.carry_in is None and step.carry_out is None)
    return plain and bool(step.operands[1].constant)


class Lives:
    def __init__(
        self,
        steps: Sequence[Step],
        pointers: Sequence[tuple[Byte, Byte]],
        hindsight: Hindsight | None,
    ) -> None:
        self.dropped = hindsight.dropped if hindsight else set()
        self.uses: dict[Byte, list[int]] = defaultdict(list)
        """The steps that read each byte, in order."""
        self.released: dict[tuple[int, Byte], int] = {}
        """For a byte at a step, when its register is free again, through any updates in place."""
        self.upper: set[Byte] = set()
        """Bytes that meet an immediate, or whose register will."""
        self._find_uses(steps)
        self.accesses = hindsight.accesses if hindsight else self._guess_accesses(steps)
        self.products = [index for index, step in enumerate(steps) if step.name == "mul"]
        self._add_pointers(steps, pointers)

    def _find_uses(self, steps: Sequence[Step]) -> None:
        until: dict[Byte, int] = {}
        for index in reversed(range(len(steps))):
            step = steps[index]
            for byte in step.results:
                self.released[index, byte] = until.get(byte, index)
            operands = dict.fromkeys(step.operands)
            if step.name == "restore":
                operands[ZERO] = None
            ending = [
                byte for byte in operands if byte not in until or (index, byte) in self.dropped
            ]
            for byte in ending:
                inherits = len(step.results) == 1 and (
                    byte is (ending[0] if step.name in COMMUTATIVE else step.operands[0])
                )
                until[byte] = until.get(step.results[0], index) if inherits else index
            if step.name in ("add", "sub", "and") and (
                step.results[0] in self.upper or _takes_immediate(step)
            ):
                self.upper.update(ending if step.name in COMMUTATIVE else step.operands[:1])
            for byte in operands:
                self.released[index, byte] = until[byte]
                self.uses[byte].append(index)
        for uses in self.uses.values():
            uses.reverse()

    @staticmethod
    def _guess_accesses(steps: Sequence[Step]) -> list[tuple[int, int]]:
        accesses, seen = [], dict[Byte, int]()
        for index, step in enumerate(steps):
            for byte in step.operands:
                if byte.place is not None:
                    if seen.get(byte, -NEVER) < index - FORGOTTEN:
                        accesses.append((index, byte.place.parameter))
                    seen[byte] = index
            if step.place is not None:
                accesses.append((index, step.place.parameter))
        return accesses

    def _add_pointers(self, steps: Sequence[Step], pointers: Sequence[tuple[Byte, Byte]]) -> None:
        """A pointer is due where Z turns to it, and lives while anything may be read through it."""
        last = [-1] * len(pointers)
        for byte, uses in self.uses.items():
            if byte.place is not None:
                last[byte.place.parameter] = max(last[byte.place.parameter], uses[-1])
        for step in steps:
            if step.place is not None:
                parameter = step.place.parameter
                last[parameter] = max(last[parameter], self.uses[step.operands[0]][-1])
        turns: list[list[int]] = [[] for _ in pointers]
        before = (-NEVER, -1)
        for index, parameter in self.accesses:
            if parameter != before[1] or index > before[0] + FORGOTTEN // 2:
                turns[parameter].append(index)
            before = (index, parameter)
        for pointer, times, end in zip(pointers, turns, last, strict=True):
            for byte in pointer:
                self.uses[byte] = [*times, NEVER] if end >= 0 else []

    def next_use(self, byte: Byte, now: int) -> int | None:
        """The first step from `now` on that reads it."""
        uses = self.uses[byte]
        index = bisect_left(uses, now)
        return uses[index] if index < len(uses) else None

    def use_after(self, byte: Byte, now: int) -> int | None:
        return self.next_use(byte, now + 1)

    def used_after(self, byte: Byte, now: int) -> bool:
        uses = self.uses[byte]
        return bool(uses) and uses[-1] > now

    def next_product(self, now: int) -> int:
        index = bisect_left(self.products, now)
        return self.products[index] if index < len(self.products) else NEVER

    def next_access(self, now: int) -> tuple[int, int]:
        index = bisect_left(self.accesses, (now, -1))
        return self.accesses[index] if index < len(self.accesses) else (NEVER, -1)
