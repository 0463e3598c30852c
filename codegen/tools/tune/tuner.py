"""A seeded search for the schedule of one op.

It changes one knob of the best schedule so far, then two at a time. The order of its trials follows
from the seed alone, so a time budget decides only where it stops.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product, zip_longest
from pathlib import Path
from random import Random

from codegen.errors import InputError
from codegen.front.config import Config
from codegen.front.load import load_program
from codegen.front.schedule import Directive, Schedule
from codegen.machine.context import Cost
from codegen.options import Options
from codegen.pipeline import CompiledUnit, compile_program
from codegen.target import Target
from codegen.tools.explain.workload import Workload, workload_of

from .space import knobs_of

Choice = dict[str, Directive]


@dataclass(frozen=True)
class Goal:
    """Fewest cycles, or least flash if the options say size, within these bytes."""

    flash: int | None = None
    stack: int | None = None

    def excess(self, cost: Cost) -> int:
        return sum(
            max(used - most, 0)
            for used, most in ((cost.flash, self.flash), (cost.stack, self.stack))
            if most is not None
        )


class Tuner:
    def __init__(
        self,
        sources: Sequence[Path],
        op: str,
        target: Target,
        options: Options,
        goal: Goal,
        seed: int,
    ) -> None:
        self.sources, self.op, self.target, self.options = sources, op, target, options
        self.goal, self.seed, self.random = goal, seed, Random(seed)
        unit = self._compile({})
        self.knobs = knobs_of(unit, op, self.random, goal.flash)
        self.workload: Workload | None = None
        self.start = self.cost = self._cost(unit)
        self.best: Choice = {}
        self.trials = 0

    def _directives(self, choice: Choice) -> tuple[Directive, ...]:
        return tuple(choice[knob] for knob in self.knobs if knob in choice) if choice else ()

    def _compile(self, choice: Choice) -> CompiledUnit:
        schedule = {self.op: Schedule(self._directives(choice))} if choice else {}
        program = load_program(
            self.sources, [self.op], Config.of(self.target, self.options), schedule
        )
        return compile_program(program, self.target, self.options, self.op, self.sources)

    def _cost(self, unit: CompiledUnit) -> Cost:
        """With the cycles that run: on one and the same input, if they depend on it."""
        cost = unit.costs[self.op]
        if cost.exact:
            return cost
        self.workload = self.workload or workload_of(unit, self.op)
        return replace(cost, cycles=self.workload.run(unit).cycles) if self.workload else cost

    def _price(self, cost: Cost, choice: Choice) -> tuple[int, ...]:
        first = cost.flash if self.options.opt == "size" else cost.cycles
        return self.goal.excess(cost), first, cost.cycles, cost.flash, len(choice)

    def _neighbours(self) -> Iterator[Choice]:
        """Every knob gets a turn before any gets a second."""
        best, shuffled = (
            self.best,
            {knob: self.random.sample(lines, len(lines)) for knob, lines in self.knobs.items()},
        )
        for dropped in best:
            yield {knob: line for knob, line in best.items() if knob != dropped}
        for lines in zip_longest(*shuffled.values()):
            yield from (
                best | {knob: line} for knob, line in zip(shuffled, lines, strict=True) if line
            )
        pairs = [
            best | {first: one, second: other}
            for first, second in combinations(shuffled, 2)
            for one, other in product(shuffled[first], shuffled[second])
        ]
        yield from self.random.sample(pairs, len(pairs))

    def search(self) -> Iterator[None]:
        """Yields after each trial, and ends when no neighbour of the best schedule is left."""
        seen, improved = {self._directives({})}, True
        while improved:
            improved = False
            for choice in self._neighbours():
                if self._directives(choice) in seen:
                    continue
                seen.add(self._directives(choice))
                improved = self._try(choice)
                yield
                if improved:
                    break

    def _try(self, choice: Choice) -> bool:
        self.trials += 1
        try:
            cost = self._cost(self._compile(choice))
        except InputError:  # it does not suit this op, or does not fit the part
            return False
        if self._price(cost, choice) >= self._price(self.cost, self.best):
            return False
        self.best, self.cost = choice, cost
        return True

    def schedule(self) -> str:
        """The best schedule, as a source of its own."""

        def figures(cost: Cost) -> str:
            cycles = f"{cost.cycles:,} cycles{self.workload.description if self.workload else ''}"
            return f"{cycles}, {cost.flash:,} bytes of flash, {cost.stack:,} of stack"

        options = self.options
        flags = [
            f"--cpu {self.target.cpu}",
            f"--op {self.op}",
            f"--opt {options.opt}",
            *(
                f"--{name} {','.join(sorted(values))}"
                for name, values in (("allow", options.allow), ("reserve", options.reserve))
                if values
            ),
            *(f"--{name} {most}" for name, most in vars(self.goal).items() if most is not None),
            f"--seed {self.seed}",
            f"--trials {self.trials}",
        ]
        lines = [f"    {directive}" for directive in self._directives(self.best)]
        reason = (
            "Nothing that was tried beats the present schedule."
            if self.knobs
            else "The op has no loop, and no prime-field arithmetic, to tune."
        )
        return "\n".join(
            [
                " ".join(["// codegen tune", *(source.name for source in self.sources), *flags]),
                f"// Before: {figures(self.start)}.",
                f"// After:  {figures(self.cost)}.",
                f"schedule {self.op} for {self.target.cpu}, {options.opt} {{",
                *(lines or [f"    // {reason}"]),
                "}",
                "",
            ]
        )
