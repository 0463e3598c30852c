"""Decides when each word is in a register, so that loads come in groups.

A load takes two cycles, but only one straight after another. The allocator is left a function
that needs no spill.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from ..abi import constant
from .graph import Step, Word

_NEVER = 1 << 30
_SCRATCH = 5
"""The registers that an exported function need not save."""
_REACH = 48


@dataclass(eq=False, slots=True)
class Held:
    """One stay of a word in a register."""

    word: Word


@dataclass(eq=False, slots=True)
class Line:
    """A step, or one of: load, reload, spill, constant, copy."""

    kind: str
    reads: tuple[Held, ...]
    writes: tuple[Held, ...] = ()
    step: Step | None = None

    @property
    def loads(self) -> bool:
        return self.kind in ("load", "reload")


@dataclass(frozen=True)
class Listing:
    parameters: list[Held]
    lines: list[Line]
    cycles: int
    """Near enough to rank listings."""


class _Planner:
    """One walk, which evicts what is needed last."""

    def __init__(self, steps: Sequence[Step], parameters: int, registers: int, bias: int) -> None:
        self.steps, self.registers, self.bias = steps, registers, bias
        self.pointers = [Word() for _ in range(parameters)]
        self.uses: dict[Word, list[int]] = {pointer: [] for pointer in self.pointers}
        self.behind: dict[Word, list[Word]] = {pointer: [] for pointer in self.pointers}
        for index in reversed(range(len(steps))):
            for word in self._reads(steps[index]):
                if word not in self.uses:
                    self.uses[word] = []
                    if word.place:
                        self.behind[self.pointers[word.place.parameter]].append(word)
                if self.uses[word][-1:] != [index]:
                    self.uses[word].append(index)
        self.held = {pointer: Held(pointer) for pointer in self.pointers}
        self.first = dict(self.held)
        self.spilled: dict[Word, None] = {}
        self.lines: list[Line] = []
        self.now = 0

    def _reads(self, step: Step) -> list[Word]:
        return step.reads + [self.pointers[step.place.parameter]] if step.place else step.reads

    def _next_use(self, word: Word) -> int:
        uses = self.uses.get(word)
        when = uses[-1] if uses else _NEVER
        for source in self.behind.get(word, ()):
            if (later := self.uses[source]) and later[-1] < when and source not in self.held:
                when = later[-1]
        return when

    def _is_clean(self, word: Word) -> bool:
        return word.place is not None or word.constant is not None or word in self.spilled

    def _make_room(self, count: int, locked: Sequence[Word]) -> None:
        def distance(word: Word) -> int:
            ahead = self._next_use(word) - self.now
            return ahead * (2 + self.bias if self._is_clean(word) else 2)

        if (excess := len(self.held) + count - self.registers) > 0:
            open_ones = [word for word in self.held if word not in locked]
            for word in sorted(open_ones, key=distance, reverse=True)[:excess]:
                del self.held[word]

    def _fetch(self, word: Word, locked: Sequence[Word]) -> Held:
        if word not in self.held:
            line = Line("constant" if word.constant is not None else "reload", (), (Held(word),))
            if word.place:
                pointer = self._fetch(self.pointers[word.place.parameter], locked)
                line.kind, line.reads = "load", (pointer,)
            elif word.constant is None:
                self.spilled[word] = None
            self.held[word] = line.writes[0]
            self._make_room(0, [word, *locked])
            self.lines.append(line)
        return self.held[word]

    def run(self) -> list[Line]:
        for self.now, step in enumerate(self.steps):  # noqa: B020
            words = self._reads(step)
            shared = [
                word
                for index, word in enumerate(words)
                if index >= step.tied or word.constant is None
            ]
            reads = {word: self._fetch(word, words) for word in shared}
            for word in words:
                if self.uses[word][-1:] == [self.now]:
                    self.uses[word].pop()
            locked = list(words)
            operands = [
                self._consumed(word, reads, words[index + 1 : step.tied], locked)
                if index < step.tied
                else reads[word]
                for index, word in enumerate(words)
            ]
            for word in locked:
                if not self.uses.get(word) and word not in self.behind:
                    self.held.pop(word, None)
            self._make_room(len(step.results), ())
            results = tuple(map(Held, step.results))
            for result in results:
                self.first[result.word] = result
                if result.word in self.uses:
                    self.held[result.word] = result
            self.lines.append(Line("step", tuple(operands), results, step))
        return self._with_spills()

    def _consumed(
        self, word: Word, reads: dict[Word, Held], others: list[Word], locked: list[Word]
    ) -> Held:
        """A register that holds `word`, and that the step may overwrite."""
        stand_in = Word()
        is_last = not self.uses[word] or self._is_clean(word)
        if word.constant is None and is_last and word not in others:
            self.held[stand_in] = self.held.pop(word)
        else:
            self._make_room(1, locked)
            self.held[stand_in] = Held(word)
            source = (reads[word],) if word.constant is None else ()
            kind = "copy" if source else "constant"
            self.lines.append(Line(kind, source, (self.held[stand_in],)))
        locked.append(stand_in)
        return self.held[stand_in]

    def _with_spills(self) -> list[Line]:
        """A word that is ever reloaded is stored as soon as it is made."""

        def spills(made: Sequence[Held]) -> list[Line]:
            return [
                Line("spill", (stay,))
                for stay in made
                if stay.word in self.spilled and self.first[stay.word] is stay
            ]

        lines = spills([self.first[pointer] for pointer in self.pointers])
        for line in self.lines:
            lines.append(line)
            if line.kind == "step":
                lines += spills(line.writes)
        return lines


def _pressure(lines: Sequence[Line], after: set[Held]) -> int:
    """The most registers in use at once, given those that are live after the lines."""
    live, most = set(after), 0
    for line in reversed(lines):
        live.update(line.writes)
        most = max(most, len(live))
        live.difference_update(line.writes)
        live.update(line.reads)
    return max(most, len(live))


def _runs(lines: list[Line]) -> Iterator[tuple[list[Line], set[Held]]]:
    """Each run of loads and each other line, with what is live after it."""
    last_read = {stay: index for index, line in enumerate(lines) for stay in line.reads}
    live = set(last_read).difference(stay for line in lines for stay in line.writes)
    run: list[Line] = []
    for index, line in enumerate(lines):
        run.append(line)
        live.update(line.writes)
        live.difference_update(
            stay for stay in (*line.reads, *line.writes) if last_read.get(stay, index) == index
        )
        if not (line.loads and index + 1 < len(lines) and lines[index + 1].loads):
            yield run, live
            run = []


def _grouped(lines: list[Line], registers: int) -> list[Line]:
    """Moves each run of loads up to the run before it, where registers are free all the way."""
    result: list[Line] = []
    end = 0
    for run, live in _runs(lines):
        if run[0].loads:
            end = _join(result, end, run, live, registers)
        else:
            result += run
    return [line for run, live in _runs(result) for line in _untangled(run, live, registers)]


def _untangled(run: list[Line], live: set[Held], registers: int) -> list[Line]:
    """A load waits for its pointer, unless another load comes between the two."""
    if not any(first.writes == second.reads for first, second in pairwise(run)):
        return run
    bases = {stay for line in run for stay in line.reads}
    loaded = {line.writes[0] for line in run}
    ordered = sorted(
        run, key=lambda line: (line.writes[0] not in bases) + (not loaded.isdisjoint(line.reads))
    )
    return ordered if _pressure(ordered, live) <= registers else run


def _join(result: list[Line], end: int, run: list[Line], live: set[Held], registers: int) -> int:
    """Adds a run of loads, and returns where the last run now ends."""
    between = result[end:]
    stored = {line.reads[0].word for line in between if line.kind == "spill"}
    bases = {stay for line in run for stay in line.reads}
    pointers = [line for line in run if line.writes[0] in bases]
    for moved in (run, pointers) if end and len(between) <= _REACH else ():
        rest = [line for line in run if line not in moved]
        if (
            moved
            and stored.isdisjoint(line.writes[0].word for line in moved)
            and _pressure(moved + between + rest, live) <= registers
        ):
            result[end:] = moved + between + rest
            return len(result) if rest else end + len(moved)
    result += run
    return len(result)


def _cycles(lines: Sequence[Line]) -> int:
    total, last = 0, None
    for line in lines:
        if line.loads:
            total += 1 + (last is None or not last.loads or last.writes == line.reads)
        elif line.kind == "constant":
            total += len(constant(0, line.writes[0].word.constant or 0, ""))
        else:
            total += line.step is None or line.step.name != "hold"
        last = line
    return total + 2 * any(line.kind == "spill" for line in lines)


def plan_loads(
    steps: Sequence[Step], parameters: int, registers: int, exported: bool, slack: int, bias: int
) -> Listing:
    """`slack` registers are kept for early loads; `bias` favours evicting what needs no store."""
    planner = _Planner(steps, parameters, registers - slack, bias)
    lines = _grouped(planner.run(), registers)
    saved = max(_pressure(lines, set()) - _SCRATCH, 0) if exported else 0
    return Listing(
        [planner.first[pointer] for pointer in planner.pointers],
        lines,
        _cycles(lines) + (2 * saved + 2 if saved else 0),
    )
