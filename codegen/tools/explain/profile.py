"""Shares out an op's cycles among its functions, its source lines and the kinds of instruction."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from codegen.emit.timing import Run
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
ENTRY = "entry and exit"


class Kinds(Protocol):
    """A backend's `kinds` module."""

    def kind(self, instruction: Instruction) -> str:
        """A key of KINDS, for an instruction that does not branch."""


@dataclass(frozen=True)
class Share:
    """One function's part in an op, over all its calls. It leaves out the callees' cycles."""

    function: Compiled
    calls: int
    kinds: Counter[str]
    steps: Counter[str]
    bound: int
    call_sites: Counter[tuple[str, str]]
    """How often each step calls each function."""

    @property
    def cycles(self) -> int:
        return sum(self.kinds.values())


@dataclass(frozen=True)
class Profile:
    op: Compiled
    cycles: int
    shares: list[Share]
    """The busiest first."""

    @property
    def kinds(self) -> dict[str, int]:
        return {kind: sum(share.kinds[kind] for share in self.shares) for kind in KINDS}

    @property
    def bound(self) -> int:
        """The multiplications, and one cycle for each other instruction that computes."""
        return sum(share.bound for share in self.shares)


def _callee(function: Compiled, line: Instruction) -> Compiled | None:
    named = line.operands[0] if line.record.control and line.operands else None
    name = named.name if isinstance(named, Symbol | Label) else None
    return next((callee for callee in function.callees if callee.name == name), None)


def _steps(function: Compiled, counts: Sequence[int]) -> Iterator[tuple[str, Instruction, int]]:
    step = ENTRY
    for line, count in zip(function.lines, counts, strict=True):
        if isinstance(line, Note):
            step = ENTRY if line.text == "entry" else line.text
        elif isinstance(line, Instruction) and line.size:
            yield step, line, count


def _share(target: Target, function: Compiled, calls: int, counts: Sequence[int]) -> Share:
    timing, core = target.core.timing, target.part.core
    kinds, steps, sites, bound = Counter[str](), Counter[str](), Counter[tuple[str, str]](), 0
    last: list[Instruction] = []
    for step, line, count in _steps(function, counts):
        # Priced after its neighbour, since a load may overlap the one before it.
        own = timing.cycles(core, [*last, line], 0, False) - timing.cycles(core, last, 0, False)
        kind = "control" if line.record.control else target.core.kinds.kind(line)
        kinds[kind] += count * own
        steps[ENTRY if kind == "frame" else step] += count * own
        bound += {"multiply": count * own, "arithmetic": count}.get(kind, 0)
        if callee := _callee(function, line):
            sites[step, callee.name] += count
        last = [] if line.record.control else [line]
    return Share(function, calls, kinds, steps, bound, sites)


def _callers_first(op: Compiled) -> list[Compiled]:
    found: dict[str, Compiled] = {}

    def visit(function: Compiled) -> None:
        for callee in function.callees:
            if callee.name not in found:
                visit(callee)
        found[function.name] = function

    visit(op)
    return list(reversed(found.values()))


def profile(target: Target, op: Compiled, run: Run | None) -> Profile:
    """From a run of the op, or else from its static count."""
    overhead = target.core.frame.call_overhead(target)[0]
    callees = {function.name: function for function in reached([op])}
    ran = {name for name, _ in run.visits} if run else set()
    calls, shares = Counter({op.name: 1}), []
    for function in _callers_first(op):
        name, times = function.name, calls[function.name]
        if run and name in ran:
            counts = [run.visits[name, index] for index in range(len(function.lines))]
        else:
            counts = [times * count for count in function.counts]
        share = _share(target, function, times, counts)
        for (_, callee), count in share.call_sites.items():
            calls[callee] += count
        if name not in ran or (function.exact and not function.counted):
            inside = sum(
                count * (callees[callee].cycles - overhead)
                for (_, callee), count in share.call_sites.items()
            )
            _add_stalls(share, times * (function.cycles - overhead) - inside - share.cycles)
        shares += [share] * bool(times)
    cycles = run.cycles if run else op.cycles
    _add_stalls(shares[0], cycles - sum(share.cycles for share in shares))
    return Profile(op, cycles, sorted(shares, key=lambda share: -share.cycles))


def _add_stalls(share: Share, cycles: int) -> None:
    """What taken branches and fetches add to the instructions' own cycles."""
    share.kinds["control"] += cycles
    share.steps[ENTRY] += cycles
