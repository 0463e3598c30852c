"""Turn items into lines: choose each jump's reach, then count bytes and cycles."""

from collections.abc import Sequence
from itertools import accumulate

from codegen.target import Target
from codegen.target.record import Instruction

from .code import OPPOSITE, Block, CallSite, Compiled, Item, Jump, Line, Times, instructions
from .ir import Mark, Note


def linearise(target: Target, items: list[Item], compact: bool, result: Compiled) -> None:
    frames = target.core.frame
    peephole = target.core.peephole
    jumps: dict[int, list[Line]] = {k: [] for k, item in enumerate(items) if isinstance(item, Jump)}
    call_size = frames.call(target, "").size

    def sizes_of(code: list[Item]) -> list[int]:
        return [
            _size(jumps[k])
            if k in jumps
            else call_size
            if isinstance(item, CallSite)
            else _size([item])
            for k, item in enumerate(code)
        ]

    while True:
        aligned = peephole.align(items, sizes_of(items), compact)
        sizes = sizes_of(aligned)
        if not _grow_jumps(target, aligned, sizes, jumps):
            break
    result.flash = sum(sizes)
    _Counter(target, result).count(aligned, jumps)


def _size(items: Sequence[Item]) -> int:
    return sum(instruction.size for instruction in instructions(items))


def _grow_jumps(
    target: Target, items: list[Item], sizes: list[int], jumps: dict[int, list[Line]]
) -> bool:
    """Jumps only ever grow, so this comes to an end."""
    frames = target.core.frame
    addresses = [0, *accumulate(sizes)]
    marks = {item.name: addresses[k] for k, item in enumerate(items) if isinstance(item, Mark)}
    grown = False
    for index, old in jumps.items():
        jump = items[index]
        assert isinstance(jump, Jump)
        distance = marks[jump.label] - addresses[index]
        new: list[Line] = []
        if direct := frames.jump(target, jump.condition, jump.label, distance):
            new = [direct]
        else:
            past = f"@past{index}"
            skip = frames.jump(target, OPPOSITE[jump.condition], past, 8)
            far = skip and frames.jump(target, "", jump.label, distance - skip.size)
            assert skip and far, f"no jump on {jump.condition} reaches {distance} bytes"
            new = [skip, far, Mark(past)]
        if _size(new) > _size(old):
            jumps[index], grown = new, True
    return grown


class _Counter:
    """Prices straight runs of instructions, since their neighbours change their cycles."""

    def __init__(self, target: Target, result: Compiled) -> None:
        self._frames = target.core.frame
        self._timing = target.core.timing
        self._target, self._result = target, result
        self._run: list[Instruction] = []
        self._address, self._times = 0, 1
        self._masked_at: tuple[int, int] | None = None

    def count(self, items: list[Item], jumps: dict[int, list[Line]]) -> None:
        result, overhead = self._result, self._frames.call_overhead(self._target)[0]
        result.cycles = overhead
        for index, item in enumerate(items):
            if isinstance(item, Instruction | Note | Mark):
                self._add(item)
            elif isinstance(item, Times):
                self._close()
                self._times = item.count
            elif isinstance(item, CallSite):
                self._add(self._frames.call(self._target, item.callee.name))
                self._close(taken=self._times)
                result.cycles += self._times * (item.callee.cycles - overhead)
                result.masked_cycles = max(result.masked_cycles, item.callee.masked_cycles)
            elif isinstance(item, Jump):
                self._jump(item, jumps[index])
            else:
                assert isinstance(item, Block)
                self._block(item)
        self._close(taken=self._times)

    def _add(self, line: Line) -> None:
        self._result.lines.append(line)
        self._result.counts.append(self._times)
        if isinstance(line, Instruction):
            self._run.append(line)
            self._track_mask(line)

    def _track_mask(self, instruction: Instruction) -> None:
        masks = self._frames.interrupt_mask(instruction)
        if masks is None:
            return
        self._close()
        result = self._result
        if masks:
            self._masked_at = self._masked_at or (result.cycles, self._times)
        elif self._masked_at:
            (start, times), self._masked_at = self._masked_at, None
            masked = (result.cycles - start) // (times or 1)
            result.masked_cycles = max(result.masked_cycles, masked)

    def _close(self, taken: int = 0) -> None:
        for count, branches in ((taken, True), (self._times - taken, False)):
            if count and self._run:
                self._result.cycles += count * self._timing.cycles(
                    self._target.part.core, self._run, self._address, branches
                )
        self._address += sum(instruction.size for instruction in self._run)
        self._run = []

    def _jump(self, jump: Jump, lines: list[Line]) -> None:
        times = self._times
        self._add(lines[0])
        self._close(taken=jump.taken if len(lines) == 1 else jump.passed)
        if len(lines) > 1:
            self._times = jump.taken
            self._add(lines[1])
            self._close(taken=jump.taken)
            self._times = times
            self._add(lines[2])

    def _block(self, block: Block) -> None:
        if block.cycles is not None:
            self._close()
        for line in block.items:
            self._add(line)
        if block.cycles is not None:
            self._address += _size([block])
            self._run = []
            self._result.cycles += self._times * block.cycles
