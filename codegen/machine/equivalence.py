"""Checks that a pass over allocated code kept its dataflow.

The code before and after the pass runs from one random state, on the records' semantics alone, and
along paths that are forced so as to take each jump both ways. All that the next block, a callee or
the caller can see must agree. A flag is known by the values that it was made from, so taking it
from the wrong instruction shows even where the bit happens to be the same.

It shares nothing with `dependence` or `effects`. It does not promise anything about pointers that
overlap, which the self-check and `verify` try, and it is a test on random values, not a proof:
a store that is moved above the addition of a rare carry goes unseen.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random

from codegen.target import Target
from codegen.target.operands import FrameSlot, Label, Mem, Symbol
from codegen.target.record import Instruction

from .code import (
    FLAGS_TESTED,
    CallSite,
    Compiled,
    FrameAddress,
    Item,
    Jump,
    instructions,
    numbers,
    with_memory,
)
from .emulator import MULTIPLIER, Registers
from .ir import Mark

_CONFIRMATIONS = 3  # random pointers may meet by chance, so a difference must show again
_MOST_PATHS = 4
_SLOT = "@slot"


def faulty_pass(target: Target, function: Compiled) -> str | None:
    """The name of the first pass that changed what the function computes."""
    for name, before, after in function.rewrites:
        if before != after and not equivalent(target, function, before, after):
            return name
    return None


def equivalent(target: Target, function: Compiled, before: list[Item], after: list[Item]) -> bool:
    escaped = {item.slot for item in before if isinstance(item, FrameAddress)}

    def differs(path: Sequence[bool], seed: int) -> bool:
        slots: dict[FrameSlot, Symbol] = {}
        first, second = (
            _Trial(target, seed, slots, escaped).observe(function, items, path)
            for items in (before, after)
        )
        return first != second

    return not any(
        differs(path, seed) and any(differs(path, -1 - again) for again in range(_CONFIRMATIONS))
        for seed, path in enumerate(_paths(before))
    )


def _paths(items: list[Item]) -> Iterator[list[bool]]:
    """Whether each jump is taken, in the order met. A loop goes round twice on its first visit."""
    marks = {item.name: at for at, item in enumerate(items) if isinstance(item, Mark)}
    ways = sum(1 + bool(item.condition) for item in items if isinstance(item, Jump))
    used: Counter[tuple[int, bool]] = Counter()
    for _ in range(_MOST_PATHS):
        path, repeated, at = [], set(), 0
        while at < len(items):
            if isinstance(jump := items[at], Jump):
                if marks[jump.label] < at:
                    taken = at not in repeated
                    repeated.add(at)
                else:
                    taken = not jump.condition or used[at, True] < used[at, False]
                used[at, taken] += 1
                path.append(taken)
                at = marks[jump.label] if taken else at
            at += 1
        yield path
        if len(used) >= ways:
            return


class _Trial(Registers):
    def __init__(
        self, target: Target, seed: int, slots: dict[FrameSlot, Symbol], escaped: set[FrameSlot]
    ) -> None:
        super().__init__(target)
        self._seed, self._random = seed, Random(seed)
        self._slots, self._escaped = slots, escaped
        self._memory: dict[int, int] = {}
        self._private: dict[str, dict[int, int]] = {}
        self._next_memory = self._memory
        self._seen: list[object] = []
        self._inputs = 0
        """A digest of what the instruction in hand has read, but for its `_pointers`."""
        self._pointers: list[int] = []
        self._origins: dict[str, int] = {}
        self._flags_used: Counter[int] = Counter()
        self._declared = ""
        self._scramble(self.architecture.LOCATIONS)
        self.state.update(self.architecture.FIXED.items())

    def observe(self, function: Compiled, items: list[Item], path: Sequence[bool]) -> list[object]:
        marks = {item.name: at for at, item in enumerate(items) if isinstance(item, Mark)}
        choices, at = iter(path), 0
        while at < len(items):
            item = items[at]
            if isinstance(item, Jump):
                self._see(item, [self._origins.get(flag) for flag in FLAGS_TESTED[item.condition]])
                at = marks[item.label] if next(choices, False) else at
            elif isinstance(item, CallSite):
                self._call(item.callee)
            elif isinstance(item, FrameAddress):
                self.set_limbs(item.registers, self.symbol(self._slot(item.slot)) + item.offset)
            else:
                for instruction in instructions([with_memory(item, self._resolved)]):
                    self._step(instruction)
            at += 1
        results = {register for limbs in function.signature.results for register in limbs}
        narrow = set(self.architecture.NARROW) - set(self.architecture.PRESERVED)
        free = (function.clobbers | narrow) - results
        kept = (x for x in self.architecture.LOCATIONS if isinstance(x, int) and x not in free)
        self._see([self.state[register] for register in kept], self._flags_used)
        return self._seen

    def _see(self, *facts: object) -> None:
        self._seen.append((*facts, hash(frozenset(self._memory.items()))))

    def _step(self, instruction: Instruction) -> None:
        record = instruction.record
        self._inputs, self._declared = 0, record.flags_read
        self._pointers = [n for x in instruction.operands if isinstance(x, Mem) for n in numbers(x)]
        if not instruction.condition or self.architecture.holds(self, instruction.condition):
            record.semantics(self, *instruction.operands)  # type: ignore[misc]

    def _call(self, callee: Compiled) -> None:
        arguments = [r for limbs in callee.signature.parameters for r in limbs if r is not None]
        self._see(callee.name, [self.state[register] for register in arguments], self.stack_top)
        self._scramble(sorted(callee.clobbers))
        self._origins.clear()

    def _scramble(self, locations: Sequence[int | str]) -> None:
        for location in locations:
            bits = 1 if isinstance(location, str) else self.architecture.NARROW.get(location)
            self.state[location] = self._random.getrandbits(bits or self.target.word_bits)

    def _slot(self, slot: FrameSlot) -> Symbol:
        name = f"{'' if slot in self._escaped else _SLOT}{len(self._slots)}"
        return self._slots.setdefault(slot, Symbol(name))

    def _resolved(self, memory: Mem) -> Mem:
        assert isinstance(memory.base, FrameSlot)
        return replace(memory, base=self._slot(memory.base))

    def symbol(self, symbol: Symbol | Label) -> int:
        if isinstance(symbol, Label):
            return 0
        if symbol.name.startswith(_SLOT):  # no pointer reaches it, so it has a memory of its own
            self._next_memory = self._private.setdefault(symbol.name, {})
            return 0
        if self.target.part.multiplier and symbol.name == MULTIPLIER:
            return self.target.part.multiplier + symbol.offset
        return Random(f"{self._seed}{symbol.name}").getrandbits(15) + symbol.offset

    def register(self, number: int) -> int:
        if number not in self._pointers:
            self._inputs += self.state[number]
        return self.state[number]

    def flag(self, name: str) -> int:
        if name in self._declared:
            self._flags_used[self._origins.get(name, -1)] += 1
        return self.state[name]

    def set_flag(self, name: str, value: int) -> None:
        self.state[name], self._origins[name] = value, 2 * self._inputs + value

    def pack_flags(self, names: Sequence[str]) -> int:
        """A status word that is saved for its interrupt flag also holds flags that are dead."""
        return int(super().pack_flags([x if x in self._declared + "I" else "" for x in names]))

    def read(self, address: int, size: int, space: str) -> int:
        memory, self._next_memory = self._next_memory, self._memory
        value = 0
        for at in reversed(range(address, address + size)):
            value = value << 8 | memory.get(at, hash((self._seed, at)) >> 20 & 0xFF)
        self._inputs += value
        return value

    def write(self, address: int, size: int, value: int) -> None:
        memory, self._next_memory = self._next_memory, self._memory
        memory.update(enumerate(value.to_bytes(size, "little"), address))

    def next_address(self) -> int:
        return 0

    def jump(self, address: int, condition: int = 1) -> None:
        self._seen.append((address, condition))

    def skip(self, condition: int) -> None:
        self._seen.append(condition)
