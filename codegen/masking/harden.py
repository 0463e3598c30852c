"""Keeps conflicting values from following each other in any place that the core's model names.

The allocated code runs on symbolic shares. Where a transition may depend on the secrets, the
operands are exchanged, or a later instruction is moved up, or else the place is first overwritten
with something harmless. This goes on until a whole run needs no change.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from codegen.errors import InputError, Location
from codegen.machine.code import Block, Item, Jump, Signature, effects, instructions, numbers
from codegen.machine.context import Context
from codegen.machine.ir import Note
from codegen.probing.probes import Prober
from codegen.target.leakage import LeakyCpu
from codegen.target.operands import Mem
from codegen.target.record import Instruction

from .arguments import Argument, sample
from .lanes import joined
from .motion import LOOK_AHEAD, Motion, flags_at, position_of

CELL = "harmless"
"""The alias key of the frame's word that holds no secret."""
_PASSES, _MOST_SCRUBS, _SOURCES = 12, 6, 2
_INSTRUCTIONS_A_LOOP, _LEAST_TRIPS = 600, 2
_ARGUMENTS, _TABLES, _STACK = 0x1000, 0x8000, 0xF000


class Hardener:
    def __init__(
        self, context: Context, arguments: Sequence[Argument], random_bytes: int, location: Location
    ) -> None:
        self._context, self._target, self._location = context, context.target, location
        self._arguments, self._random_bytes = arguments, random_bytes
        self._conventions = context.target.core.abi
        self._prober = Prober()
        self._items: list[Item] = []

    def __call__(self, items: list[Item], signature: Signature) -> list[Item]:
        conventions = self._conventions
        self._motion = Motion(
            conventions.ORDER,
            {*conventions.PRESERVED, *conventions.CONSTANTS, *sum(signature.results, ())},
            conventions.FRAME_POINTER,
            self._target.core.leakage.NEIGHBOURS,
        )
        self._items = list(items)
        self._cell: tuple[Mem, int] | None = None
        # The last read of the cell is there only to keep it in the frame.
        del self._items[max(k for k, item in enumerate(items) if _names_cell(item))]
        # Short runs settle most of it quickly. Only a whole run that needs no change is a proof.
        whole = False
        for attempt in range(_PASSES):
            changed, cut_short = self._pass(self._start(signature), not attempt, whole)
            if not changed and not cut_short:
                unused = sum(map(_names_cell, self._items)) == 1
                return [item for item in self._items if not (unused and _names_cell(item))]
            whole = whole or not changed
        raise InputError("the shares cannot be kept apart on this core", self._location)

    def _jumps(self, cpu: LeakyCpu, jump: Jump) -> bool:
        frames = self._target.core.frame
        instruction = frames.jump(self._target, jump.condition, jump.label, 2)
        assert instruction is not None
        cpu.execute(instruction)
        return cpu.jumped is not None

    def _start(self, signature: Signature) -> LeakyCpu:
        target, free, self._prober = self._target, _TABLES, Prober()
        symbols = self._prober.symbols
        cpu, bits = LeakyCpu(target, {}), target.word_bits
        for table in self._context.tables.values():
            cpu.symbols[table.name] = free = free + -free % table.alignment
            for k, byte in enumerate(table.data):
                cpu.memory["data", free + k] = cpu.memory["flash", free + k] = byte
            free += len(table.data)
        cpu.registers.update(self._conventions.CONSTANTS)
        for k, register in enumerate(cpu.model.STACK):
            cpu.registers[register] = _STACK >> k * bits & (1 << bits) - 1
        contents = [sample(k, each, symbols)[0] for k, each in enumerate(self._arguments)]
        contents.append(symbols.mask(None, self._random_bytes))
        frames = target.core.frame
        free, stack = _ARGUMENTS, _STACK + frames.call_overhead(target)[1]
        for k, (octets, places) in enumerate(zip(contents, signature.parameters, strict=True)):
            value: Any = free
            if k < len(self._arguments) and self._arguments[k].by_value:
                value = joined(octets)
            else:
                cpu.memory.update((("data", free + n), octet) for n, octet in enumerate(octets))
                free += 2 * self._arguments[k].size + 7 & -4 if k < len(self._arguments) else 0
            for n, place in enumerate(places):
                limb = value >> n * bits & (1 << bits) - 1
                if place is None:
                    cpu.write(stack, target.word_bytes, limb)
                    stack += target.word_bytes << target.has("large")
                else:
                    cpu.registers[place] = limb
        return cpu

    def _pass(self, cpu: LeakyCpu, reorder: bool, whole: bool) -> tuple[bool, bool]:
        """Run the code once, mending it. Return whether it changed, and whether it left a loop."""
        items, at, changed, self._cut_short = self._items, 0, False, False
        trips: Counter[str] = Counter()
        self._cell = None
        while at < len(items):
            item = items[at]
            if isinstance(item, Jump):
                at = self._follow(cpu, at, item, trips, whole)
                continue
            if isinstance(item, Instruction) and not item.record.control:
                first = reorder and not +trips
                before = items[at : at + LOOK_AHEAD]
                cpu, count = self._mend(cpu, at, first)
                changed |= items[at : at + LOOK_AHEAD] != before
                at += count - 1
                if self._cell is None and (cell := _cell_of(items[at])):
                    self._cell = cell, self._number(cpu, numbers(cell.base)) + cell.offset
            elif isinstance(item, Block):
                for inner in instructions([item]):
                    if leaks := self._leaks(cpu, inner):
                        raise self._failure(inner, leaks, at)
            at += 1
        return changed, self._cut_short

    def _follow(self, cpu: LeakyCpu, at: int, jump: Jump, trips: Counter[str], whole: bool) -> int:
        """Unless the run is `whole`, a long loop with no branch in it is left early."""
        taken, mark = self._jumps(cpu, jump), position_of(self._items, jump.label)
        if mark < at:
            trips[jump.label] += 1
            plain = not any(isinstance(item, Jump) for item in self._items[mark:at])
            enough = trips[jump.label] >= max(_LEAST_TRIPS, _INSTRUCTIONS_A_LOOP // (at - mark))
            if not taken or plain and enough and not whole:
                self._cut_short |= taken
                del trips[jump.label]
                return at + 1
        return mark if taken else at + 1

    def _leaks(self, cpu: LeakyCpu, instruction: Instruction) -> list[str]:
        """Run an instruction, and name the places where it gives a secret away."""
        secure = self._prober.is_secure
        return [
            place
            for place, old, new in cpu.execute(instruction)
            if not isinstance(new, int) and not (secure(new) and secure(new, old))
        ]

    def _best_form(
        self, cpu: LeakyCpu, instruction: Instruction
    ) -> tuple[list[str], Instruction, LeakyCpu]:
        forms = cpu.model.variants(instruction)
        tried = []
        for form in sorted(forms, key=lambda form: form != instruction):
            after = cpu.fork()
            tried.append((self._leaks(after, form), form, after))
            if not tried[-1][0]:
                break
        return min(tried, key=lambda each: len(each[0]))

    def _mend(self, cpu: LeakyCpu, at: int, reorder: bool) -> tuple[LeakyCpu, int]:
        """Make the instruction at `at` clean, and run it. Return how many items that covered."""
        items = self._items
        instruction = items[at]
        assert isinstance(instruction, Instruction)
        leaks, form, after = self._best_form(cpu, instruction)
        if not leaks:
            items[at] = form
            return after, 1
        for code in self._motion.rearrangements(items, at) if reorder else ():
            other = code[at]
            assert isinstance(other, Instruction)
            others, moved, beyond = self._best_form(cpu, other)
            if not others and not _names_cell(other):
                items[:] = [*code[:at], moved, *code[at + 1 :]]
                return beyond, 1
        for code in chain(
            [items],
            self._motion.retargeted(items, at, at),
            self._motion.detours(items, at, self._conventions.move),
        ):
            if scrubbed := self._scrubbed(cpu, code, at):
                sequence, after = scrubbed
                items[:] = [*code[:at], *sequence, *code[at + 1 :]]
                return after, len(sequence)
        raise self._failure(instruction, leaks, at)

    def _scrubbed(
        self, cpu: LeakyCpu, items: list[Item], at: int
    ) -> tuple[list[Instruction], LeakyCpu] | None:
        """An instruction behind as few scrubs as can be found, and the state after it."""
        instruction = items[at]
        assert isinstance(instruction, Instruction)
        leaks, form, after = self._best_form(cpu, instruction)
        inserted: list[Instruction] = []
        while leaks:
            best = None
            for scrub in self._scrubs(cpu, items, at, instruction):
                scrubbed = cpu.fork()
                if not any(self._leaks(scrubbed, each) for each in scrub):
                    outcome = self._best_form(scrubbed, instruction)
                    if len(outcome[0]) < len(best[0][0] if best else leaks):
                        best = outcome, scrub, scrubbed
                    if not outcome[0]:
                        break
            if best is None or len(inserted) >= _MOST_SCRUBS:
                return None
            (leaks, form, after), scrub, cpu = best
            inserted += scrub
        return [*inserted, form], after

    def _scrubs(
        self, cpu: LeakyCpu, items: list[Item], at: int, instruction: Instruction
    ) -> Iterator[list[Instruction]]:
        read = effects(instruction)[0]
        dead = self._motion.dead(items, at)
        # Only a register that has been set may be read; a public one is surest to be harmless.
        held = [number for number in self._conventions.ORDER if number in cpu.registers]
        held.sort(key=lambda number: (not isinstance(cpu.register(number), int), number in read))
        flags = flags_at(items, at)[0]
        for source in held[:_SOURCES] if isinstance(cpu.register(held[0]), int) else held:
            yield from cpu.model.scrubs(instruction, source, dead, flags, self._cell_here(cpu))

    def _cell_here(self, cpu: LeakyCpu) -> Mem | None:
        """The harmless word, if it is set, still in the frame, and in reach of its base."""
        if self._cell is None or self._cell[1] < self._number(cpu, cpu.model.STACK):
            return None
        cell, address = self._cell
        cell = replace(cell, offset=address - self._number(cpu, numbers(cell.base)))
        load = self._target.records[self._conventions.LOAD]
        reached = all(role.memory(cell) for role in load.roles if role.memory)
        return cell if reached and cell.offset >= 0 else None

    def _number(self, cpu: LeakyCpu, registers: Sequence[int]) -> int:
        bits = self._target.word_bits
        return sum(int(cpu.register(number)) << k * bits for k, number in enumerate(registers))

    def _failure(self, instruction: Instruction, leaks: list[str], at: int) -> InputError:
        step = next(
            (item.text for item in reversed(self._items[:at]) if isinstance(item, Note)), ""
        )
        text = " ".join(self._target.core.syntax.show(instruction))
        return InputError(
            f"`{text}` in `{step}` leaks through {leaks[0]}, and nothing that could "
            "stand before it helps",
            self._location,
            "try other gadgets, such as `use and_isw`",
        )


def _cell_of(item: Item) -> Mem | None:
    operands = item.operands if isinstance(item, Instruction) else ()
    return next((each for each in operands if isinstance(each, Mem) and each.alias == CELL), None)


def _names_cell(item: Item) -> bool:
    return _cell_of(item) is not None
