"""Orders the blocks of a graph, and saves each carry that something else would overwrite.

Blocks run in the order written, except that one runs early if it uses up values that are probably
still in registers. So a long sum meets its addends a window at a time, as they are made.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator

from codegen.bounded.formula import Aliasing, Place

from .products_graph import KEEP_CARRY, SET, WINDOW, Block, Byte, Flag, Graph, Step

Datum = Byte | Flag
HELD = 24
"""How many of the bytes last touched are taken to be in registers."""


def order(graph: Graph, aliasing: Aliasing) -> list[Step]:
    return _with_carries_kept(_Scheduler(_without_dead_steps(graph.blocks), aliasing).run())


def _reads(step: Step) -> Iterator[Datum]:
    yield from (byte for byte in step.operands if byte.constant is None)
    if step.carry_in is not None and step.carry_in is not SET:
        yield step.carry_in.copy or step.carry_in


def _writes(step: Step) -> Iterator[Datum]:
    yield from step.results
    if step.carry_out is not None:
        yield step.carry_out
        if step.carry_out.mask is not None:
            yield step.carry_out.mask


def _without_dead_steps(blocks: list[Block]) -> list[Block]:
    needed: set[Datum] = set()
    kept = []
    for block in reversed(blocks):
        steps = []
        for step in reversed(block.steps):
            if step.place is not None or not needed.isdisjoint(_writes(step)):
                needed.update(_reads(step))
                steps.append(step)
        if steps:
            kept.append(Block(block.fixed, steps[::-1]))
    return kept[::-1]


class _Scheduler:
    def __init__(self, blocks: list[Block], aliasing: Aliasing) -> None:
        self.blocks = blocks
        self.reads: list[list[Datum]] = []
        self.readers: dict[Datum, list[int]] = defaultdict(list)
        maker: dict[Datum, int] = {}
        before: list[set[int]] = []
        for index, block in enumerate(blocks):
            maker.update((datum, index) for step in block.steps for datum in _writes(step))
            reads = [datum for datum in dict.fromkeys(
                datum for step in block.steps for datum in _reads(step))
                if maker.get(datum) != index]
            self.reads.append(reads)
            before.append({maker[datum] for datum in reads if datum in maker})
            for datum in reads:
                self.readers[datum].append(index)
        self.writes = [[datum for step in block.steps for datum in _writes(step)
                        if datum in self.readers] for block in blocks]
        self._delay_stores(before, aliasing)
        self.waiting = [len(each) for each in before]
        self.after: list[list[int]] = [[] for _ in blocks]
        for index, each in enumerate(before):
            for earlier in each:
                self.after[earlier].append(index)
        self.held: dict[Byte, None] = {}

    def _delay_stores(self, before: list[set[int]], aliasing: Aliasing) -> None:
        readers: dict[Place, set[int]] = defaultdict(set)
        for datum, blocks in self.readers.items():
            if isinstance(datum, Byte) and datum.place is not None:
                readers[datum.place.at(-(datum.place.offset % WINDOW))].update(blocks)
        for index, block in enumerate(self.blocks):
            if (first := block.steps[0].place) is not None:
                for place, each in readers.items():
                    if aliasing.overlap(first, len(block.steps), place, WINDOW):
                        before[index] |= each

    def run(self) -> list[Step]:
        ready = [index for index, count in enumerate(self.waiting) if not count]
        steps: list[Step] = []
        last = None
        while True:
            while ready and self.waiting[ready[0]]:
                heapq.heappop(ready)
            if not ready:
                return steps
            last = self._choose(ready[0], last)
            self.waiting[last] = -1
            self.blocks[last].steps[0].opens = True
            steps += self.blocks[last].steps
            self._touch(last)
            for later in self.after[last]:
                self.waiting[later] -= 1
                if not self.waiting[later]:
                    heapq.heappush(ready, later)

    def _choose(self, due: int, last: int | None) -> int:
        if last is None:
            return due
        early = {index for byte in self.held for index in self.readers[byte]
                 if not self.waiting[index] and not self.blocks[index].fixed}
        carry = self.blocks[last].steps[-1].carry_out
        chained = [index for index in self.readers.get(carry, ()) if not self.waiting[index]
                   ] if carry else []
        for index in chained:
            if self._gain(index) > 0 or len(self.held) + WINDOW < HELD and index == due:
                return index
        gaining = [index for index in early if self._gain(index) > 0]
        if gaining or any(datum in self.held for datum in self.reads[due]):
            return min(gaining, default=due)
        # What is due starts afresh. First use what is held, if that is needed before any product.
        limit = next((index for index in range(due, len(self.blocks))
                      if self.blocks[index].fixed and self.waiting[index] >= 0), len(self.blocks))
        return min((index for index in early if index < limit and self._is_held(index)), default=due)

    def _is_held(self, index: int) -> bool:
        return all(datum in self.held for datum in self.reads[index] if isinstance(datum, Byte))

    def _gain(self, index: int) -> int:
        """The computed bytes in registers that a block ends, if it leaves no more than it ends."""
        ended = warm = cold = 0
        for datum in self.reads[index]:
            if isinstance(datum, Byte):
                dies = len(self.readers[datum]) == 1
                stored = self.blocks[index].steps[0].place is not None
                if datum.place is None and (dies or stored):
                    ended += 1
                    warm += datum in self.held
                elif not dies and datum not in self.held:
                    cold += 1
        made = sum(isinstance(datum, Byte) for datum in self.writes[index])
        return 0 if made > ended + 1 or 2 * warm < made else 2 * warm - cold

    def _touch(self, index: int) -> None:
        for datum in self.reads[index]:
            self.readers[datum].remove(index)
        for datum in (*self.reads[index], *self.writes[index]):
            if isinstance(datum, Byte):
                self.held.pop(datum, None)
                if self.readers[datum]:
                    self.held[datum] = None
        for byte in list(self.held)[:-HELD]:
            del self.held[byte]


def _with_carries_kept(steps: list[Step]) -> list[Step]:
    """Adds a "mask" step after each carry that is needed later, and a "restore" before its use."""
    restored: list[Step] = []
    current: Flag | None = None
    for step in steps:
        flag = step.carry_in
        if flag is not None and flag is not current:
            if flag.copy is None and flag.mask is None:
                flag.mask = Byte()
            source = flag.copy or flag.mask
            assert source is not None
            restored.append(Step("restore", (), (source,), note=step.note, opens=step.opens))
            step.opens = False
        restored.append(step)
        if step.name not in KEEP_CARRY:
            current = step.carry_out
    used = {byte for step in restored for byte in step.operands}
    result = []
    for step in restored:
        result.append(step)
        if step.carry_out is not None and step.carry_out.mask in used:
            assert step.carry_out.mask is not None
            result.append(Step("mask", (step.carry_out.mask,), (), note=step.note))
    return result
