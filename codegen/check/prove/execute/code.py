"""The instructions of a listing, lifted into what the machine runs."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

from codegen.check.prove.verdict import CONDUCT, unproved, wrong
from codegen.contract.claims import Contract
from codegen.target.record import Instruction
from codegen.target.semantics import Cpu

from .lift import Effects, Formula, Location, lift
from .listing import Listing

LOOK_AHEAD = 12


@dataclass(frozen=True)
class Policy:
    allow: frozenset[str] = frozenset()
    reserved: frozenset[int] = frozenset()
    externals: tuple[Contract, ...] = ()
    """The firmware's functions, which are taken to keep to the C convention."""


@dataclass(slots=True)
class Step:
    """An instruction at its address, lifted."""

    instruction: Instruction
    address: int
    following: int
    effects: Effects
    guard: Formula | None
    """Whether a conditional instruction runs."""
    writes: list[tuple[Location, Formula]] = field(default_factory=list)
    """Without the flags that are overwritten before anything reads them."""
    moves_stack: bool = False
    cycles: int = 0
    """The fewest that it takes, on a core that has a multiplier to wait for."""
    is_plain: bool = False
    """It only computes registers and flags."""


class Code:
    """The steps of a listing, lifted when first reached."""

    def __init__(self, listing: Listing, policy: Policy) -> None:
        self.listing, self.policy, self.architecture = listing, policy, listing.core.architecture
        self.steps: dict[int, Step] = {}
        self.lifted = cache(self._lift)
        self._by_encoding: dict[Instruction, Effects] = {}
        self.externals = {listing.symbols[each.name] & ~1: each for each in policy.externals}
        self._loop_ends: dict[int, int] = {}

    def trace(self, semantics: Callable[[Cpu], None], following: int = 0) -> Effects:
        return lift(
            semantics,
            self.architecture.WORD_BITS,
            self.architecture.pc_bytes(self.listing.core.features),
            following,
        )

    def _lift(self, address: int) -> Step:
        instruction = self.listing.instruction(address)
        record, following = instruction.record, address + len(self.listing.lines[address].encoding)
        effects = self._by_encoding.get(instruction)
        if effects is None:
            run = record.semantics
            assert run is not None
            try:
                effects = self.trace(lambda cpu: run(cpu, *instruction.operands), following)
            except (AttributeError, TypeError):
                raise ValueError("no record describes these operands") from None
            if record.control != "call":
                self._by_encoding[instruction] = effects
        guard = None
        if instruction.condition:
            guard = self.trace(
                lambda cpu: cpu.skip(self.architecture.holds(cpu, instruction.condition))
            ).condition
        return Step(instruction, address, following, effects, guard)

    def step(self, address: int) -> Step:
        try:
            step = self.lifted(address)
        except ValueError as error:
            raise unproved(CONDUCT, str(error), address) from None
        core, effects, feature = self.listing.core, step.effects, step.instruction.record.feature
        if feature and feature not in core.features:
            raise wrong(CONDUCT, f"the {core.cpu} has no such instruction")
        if reserved := self.policy.reserved.intersection(effects.writes):
            raise wrong(CONDUCT, f"it writes the reserved register r{min(reserved)}")
        step.writes = [
            (location, value)
            for location, value in effects.writes.items()
            if not self._is_dead(location, step)
        ]
        step.moves_stack = any(each in effects.writes for each in self.architecture.STACK_POINTER)
        if core.multiplier is not None:
            step.cycles = core.timing.cycles(core.core, [step.instruction], address, False)
        step.is_plain = not (
            effects.loads
            or effects.stores
            or effects.requires
            or effects.status
            or step.guard
            or effects.condition
            or step.moves_stack
            or "I" in effects.writes
            or core.timing.varies(core.core, step.instruction)
            or step.following in self.listing.declassified
        )
        self.steps[address] = step
        return step

    def loop_end(self, step: Step, target: int) -> int:
        """For a jump back, an address just after the last jump to its target; otherwise 0."""
        if target > step.address or step.instruction.record.control not in ("branch", "jump"):
            return 0
        if target not in self._loop_ends:
            self._loop_ends[target] = self._last_jump_to(target, step.address)
        return max(self._loop_ends[target], step.address) + 1

    def _last_jump_to(self, target: int, known: int) -> int:
        """Only the order of work depends on this, so objdump's comments are good enough."""
        mention = re.compile(rf"(?<![0-9a-fx#])(0x)?0*{target:x}\b")
        end = self.listing.function_end(known)
        jumps = (
            address
            for address, line in self.listing.lines.items()
            if known < address < end and mention.search(line.operands) and self._jumps(address)
        )
        return max(jumps, default=known)

    def _jumps(self, address: int) -> bool:
        try:
            return self.listing.instruction(address).record.control in ("branch", "jump")
        except ValueError:
            return False

    def _is_dead(self, location: Location, step: Step) -> bool:
        if isinstance(location, int) or location == "I":
            return False
        for _ in range(LOOK_AHEAD):
            if step.effects.condition:
                break
            try:
                step = self.lifted(step.following)
            except ValueError:
                break
            if step.guard or location in step.effects.reads:
                break
            if location in step.effects.writes:
                return True
        return False
