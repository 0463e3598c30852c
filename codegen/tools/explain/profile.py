"""Shares out an op's cycles among its functions, its steps and the kinds of instruction."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from codegen.machine.code import Compiled, reached
from codegen.machine.ir import Note
from codegen.target import Target
from codegen.target.operands import Label, Symbol
from codegen.target.record import Instruction

KINDS = {
    "multiply": "multiplying",
    "arithmetic": "other arithmetic and logic",
    "memory": "loads and stores",
    "move": "moves and constants",
    "frame": "saving registers, and the frame",
    "control": "calls, branches and stalls",
}


class Kinds(Protocol):
    """A backend's `kinds` module."""

    def kind(self, instruction: Instruction) -> str:
        """A key of KINDS, for an instruction that does not branch."""


@dataclass(frozen=True)
class Share:
    """One function's part in an op. Its cycles are for one call, and leave out its callees'."""

    function: Compiled
    calls: int
    kinds: Counter[str]
    steps: Counter[str]
    bound: int

    @property
    def cycles(self) -> int:
        return sum(self.kinds.values())


@dataclass(frozen=True)
class Profile:
    op: Compiled
    shares: list[Share]
    """The busiest first."""

    @property
    def kinds(self) -> dict[str, int]:
        return {
            kind: sum(share.calls * share.kinds[kind] for share in self.shares) for kind in KINDS
        }

    @property
    def bound(self) -> int:
        """The multiplications, and one cycle for each other instruction that computes."""
        return sum(share.calls * share.bound for share in self.shares)


def _calls(function: Compiled) -> Iterator[tuple[Compiled, int]]:
    callees = {callee.name: callee for callee in function.callees}
    for line, count in zip(function.lines, function.counts, strict=True):
        if isinstance(line, Instruction) and line.record.control:
            named = line.operands[0] if line.operands else None
            if isinstance(named, Symbol | Label) and named.name in callees:
                yield callees[named.name], count


def _share(target: Target, function: Compiled, calls: int, is_op: bool) -> Share:
    timing = target.core.timing
    frames = target.core.frame
    sorter = target.core.kinds
    kinds, steps, bound = Counter[str](), Counter[str](), 0
    step, last = "entry", list[Instruction]()
    for line, count in zip(function.lines, function.counts, strict=True):
        if isinstance(line, Note):
            step = line.text
        elif isinstance(line, Instruction) and line.size:
            # Priced after its neighbour, since a load may overlap the one before it.
            core = target.part.core
            cycles = count * (
                timing.cycles(core, [*last, line], 0, False) - timing.cycles(core, last, 0, False)
            )
            kind = "control" if line.record.control else sorter.kind(line)
            kinds[kind] += cycles
            steps["entry and exit" if kind == "frame" or step == "entry" else step] += cycles
            bound += {"multiply": cycles, "arithmetic": count}.get(kind, 0)
            last = [] if line.record.control else [line]
    overhead = frames.call_overhead(target)[0]
    own = (
        function.cycles
        - overhead * (not is_op)
        - sum(count * (callee.cycles - overhead) for callee, count in _calls(function))
    )
    rest = own - sum(kinds.values())
    kinds["control"] += rest
    steps["entry and exit"] += rest
    return Share(function, calls, kinds, steps, bound)


def profile(target: Target, op: Compiled) -> Profile:
    calls: Counter[str] = Counter()
    pending = [(op, 1)]
    for function, times in pending:
        calls[function.name] += times
        counts: Counter[str] = Counter()
        for callee, count in _calls(function):
            counts[callee.name] += count
        pending += [(callee, times * counts[callee.name]) for callee in function.callees]
    shares = [
        _share(target, function, calls[function.name], function is op) for function in reached([op])
    ]
    return Profile(op, sorted(shares, key=lambda share: -share.calls * share.cycles))
