"""Keeps conflicting values from following each other in any place that the core's model names.

The allocated code runs on sampled secrets and masks. Where a transition depends on the secrets, the
operands are exchanged, or a later instruction is moved up, or else the place is first overwritten
with something harmless. This goes on until a whole run needs no change.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from codegen.errors import InputError, Location
from codegen.isa.operands import Mem
from codegen.isa.record import Instruction
from codegen.leakage.model import LeakyCpu
from codegen.machine.code import Block, Item, Jump, Signature, effects, instructions, live_flags
from codegen.machine.context import Context
from codegen.machine.conventions import Conventions, Frames
from codegen.machine.ir import Mark, Note

from .arguments import Argument, sample
from .sampling import Sampler

CELL = "harmless"
"""The alias key of the frame's word that holds no secret."""
_PASSES, _LOOK_AHEAD, _MOST_SCRUBS, _SOURCES = 12, 10, 6, 2
_INSTRUCTIONS_A_LOOP, _LEAST_TRIPS = 6000, 4
_ARGUMENTS, _TABLES, _STACK = 0x1000, 0x8000, 0xF000


class Hardener:
    def __init__(self, context: Context, arguments: Sequence[Argument], random_bytes: int,
                 location: Location) -> None:
        self._context, self._target, self._location = context, context.target, location
        self._arguments, self._random_bytes = arguments, random_bytes
        self._sampler = Sampler(1)
        self._verdicts: dict[tuple[int, int], tuple[bool, Any, Any]] = {}
        self._items: list[Item] = []
        self.scrubs = 0

    def __call__(self, items: list[Item], signature: Signature) -> list[Item]:
        conventions: Conventions = self._target.module("conventions")
        self._kept = {*conventions.PRESERVED, *conventions.CONSTANTS, *sum(signature.results, ())}
        self._registers = conventions.ORDER
        self._items = list(items)
        marker, self._cell = next(
            (item, operand) for item in instructions(items) for operand in item.operands
            if isinstance(operand, Mem) and operand.alias == CELL)
        # The last read of the cell is there only to keep it in the frame.
        del self._items[max(k for k, item in enumerate(items) if _names_cell(item))]
        start, self._uses_cell = self._start(signature), False
        for attempt in range(_PASSES):
            if not self._pass(start.fork(), reorder=not attempt):
                return [item for item in self._items if self._uses_cell or item is not marker]
        raise InputError("the shares cannot be kept apart on this core", self._location)

    def _start(self, signature: Signature) -> LeakyCpu:
        target, free = self._target, _TABLES
        cpu, bits = LeakyCpu(target, {}), target.word_bits
        for table in self._context.tables.values():
            cpu.symbols[table.name] = free = free + -free % table.alignment
            for k, byte in enumerate(table.data):
                cpu.memory["data", free + k] = cpu.memory["flash", free + k] = byte
            free += len(table.data)
        for k, register in enumerate(cpu.model.STACK):
            cpu.registers[register] = _STACK >> k * bits & (1 << bits) - 1
        contents = [sample(k, each, self._sampler)[0] for k, each in enumerate(self._arguments)]
        contents.append(self._sampler.mask(None, self._random_bytes))
        frames: Frames = target.module("frame")
        free, stack = _ARGUMENTS, _STACK + frames.call_overhead(target)[1]
        for k, (octets, places) in enumerate(zip(contents, signature.parameters, strict=True)):
            value = free
            if k < len(self._arguments) and self._arguments[k].by_value:
                value = sum(int(octet[0, 0]) << 8 * n for n, octet in enumerate(octets))
            else:
                cpu.memory.update((("data", free + n), octet) for n, octet in enumerate(octets))
                free += 2 * self._arguments[k].size + 7 & -4 if k < len(self._arguments) else 0
            for n, register in enumerate(places):
                limb = value >> n * bits & (1 << bits) - 1
                if register is None:
                    cpu.write(stack, target.word_bytes, limb)
                    stack += target.word_bytes << target.has("large")
                else:
                    cpu.registers[register] = limb
        return cpu

    def _pass(self, cpu: LeakyCpu, reorder: bool) -> bool:
        """Run the code once, mending it on the way. Return whether anything changed."""
        items, at, changed = self._items, 0, False
        trips: Counter[str] = Counter()
        while at < len(items):
            item = items[at]
            if isinstance(item, Jump):
                at = self._follow(cpu, at, item, trips)
                continue
            if isinstance(item, Instruction) and not item.record.control:
                first = reorder and not +trips
                before = items[at:at + _LOOK_AHEAD]
                cpu, count = self._mend(cpu, at, first)
                changed |= items[at:at + _LOOK_AHEAD] != before
                at += count - 1
            elif isinstance(item, Block):
                for inner in instructions([item]):
                    if leaks := self._leaks(cpu, inner):
                        raise self._failure(inner, leaks, at)
            at += 1
            if len(self._verdicts) > 600:
                self._verdicts = dict(islice(self._verdicts.items(), 300, None))
        return changed

    def _follow(self, cpu: LeakyCpu, at: int, jump: Jump, trips: Counter[str]) -> int:
        """A long loop with no branch in it is left early: its later trips show nothing new."""
        frames: Frames = self._target.module("frame")
        instruction = frames.jump(self._target, jump.condition, jump.label, 2)
        assert instruction is not None
        cpu.execute(instruction)
        mark = next(k for k, item in enumerate(self._items)
                    if isinstance(item, Mark) and item.name == jump.label)
        if mark < at:
            trips[jump.label] += 1
            plain = not any(isinstance(item, Jump) for item in self._items[mark:at])
            enough = trips[jump.label] >= max(_LEAST_TRIPS, _INSTRUCTIONS_A_LOOP // (at - mark))
            if cpu.jumped is None or plain and enough:
                del trips[jump.label]
                return at + 1
        return at + 1 if cpu.jumped is None else mark

    def _depends(self, old: Any, new: Any) -> bool:
        if isinstance(old, int):
            old = 0
        key = id(old), id(new)
        if key not in self._verdicts:
            self._verdicts[key] = self._sampler.leaking_bit(old ^ new) is not None, old, new
        return self._verdicts[key][0]

    def _leaks(self, cpu: LeakyCpu, instruction: Instruction) -> list[str]:
        """Run an instruction, and name the places where it gives a secret away."""
        return [place for place, old, new in cpu.execute(instruction) if not isinstance(new, int)
                and (self._depends(old, new) or self._depends(0, new))]

    def _best_form(self, cpu: LeakyCpu,
                   instruction: Instruction) -> tuple[list[str], Instruction, LeakyCpu]:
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
        for later, other in self._movable(at) if leaks and reorder else ():
            others, moved, beyond = self._best_form(cpu, other)
            if not others:
                del items[later]
                items.insert(at, moved)
                return beyond, 1
        inserted: list[Instruction] = []
        while leaks:
            best = None
            for scrub in self._scrubs(cpu, at, instruction):
                scrubbed = cpu.fork()
                if not self._leaks(scrubbed, scrub):
                    outcome = self._best_form(scrubbed, instruction)
                    if len(outcome[0]) < len(best[0][0] if best else leaks):
                        best = outcome, scrub, scrubbed
                    if not outcome[0]:
                        break
            if best is None or len(inserted) == _MOST_SCRUBS:
                raise self._failure(instruction, leaks, at)
            (leaks, form, after), scrub, cpu = best
            inserted.append(scrub)
            self._uses_cell |= _names_cell(scrub)
        items[at:at + 1] = [*inserted, form]
        self.scrubs += len(inserted)
        return after, len(inserted) + 1

    def _scrubs(self, cpu: LeakyCpu, at: int, instruction: Instruction) -> Iterator[Instruction]:
        read, written = effects(instruction)
        near = {*written, *(number ^ 1 for number in written if cpu.model.NEIGHBOURS)}
        dead = [number for number in self._registers if number in near and self._is_dead(number, at)]
        # Only a register that has been set may be read; one that is public is surest to be harmless.
        held = [number for number in self._registers if number in cpu.registers or number in self._kept
                and number in self._target.module("conventions").CONSTANTS]
        held.sort(key=lambda number: (not isinstance(cpu.register(number), int), number in read))
        flags = live_flags(self._items[at:at + 200])[0]
        for source in held[:_SOURCES] if isinstance(cpu.register(held[0]), int) else held:
            yield from cpu.model.scrubs(instruction, source, dead, flags, self._cell)

    def _is_dead(self, register: int, start: int) -> bool:
        items, pending, seen = self._items, [start], set()
        while pending:
            at = pending.pop()
            for item in items[at:]:
                if isinstance(item, Jump) and item.label not in seen:
                    seen.add(item.label)
                    pending += (k for k, mark in enumerate(items)
                                if isinstance(mark, Mark) and mark.name == item.label)
                touched = [effects(each) for each in instructions([item])]
                if any(register in read for read, _ in touched):
                    return False
                if isinstance(item, Instruction) and register in touched[0][1]:
                    break
            else:
                if register in self._kept:
                    return False
        return True

    def _movable(self, at: int) -> Iterator[tuple[int, Instruction]]:
        """The coming instructions that could as well run here."""
        window = self._items[at:at + _LOOK_AHEAD]
        flags = live_flags(self._items[at:at + 200])
        read: set[int] = set()
        written: set[int] = set()
        accesses = stores = False
        for offset, item in enumerate(window):
            if isinstance(item, Note):
                continue
            if not isinstance(item, Instruction) or item.record.effect:
                return
            record, (reads, writes) = item.record, effects(item)
            memory = [role.writes for role, operand in zip(record.roles, item.operands, strict=False)
                      if isinstance(operand, Mem)]
            changes_flags = record.flags_written or record.flags_touched
            if (offset and not record.flags_read and not _names_cell(item)
                    and not (changes_flags and (flags[0] or flags[offset + 1]))
                    and not (memory and (stores or accesses and any(memory)))
                    and written.isdisjoint((*reads, *writes)) and read.isdisjoint(writes)):
                yield at + offset, item
            read.update(reads)
            written.update(writes)
            accesses, stores = accesses or bool(memory), stores or any(memory)

    def _failure(self, instruction: Instruction, leaks: list[str], at: int) -> InputError:
        step = next((item.text for item in reversed(self._items[:at]) if isinstance(item, Note)), "")
        text = " ".join(self._target.module("syntax").show(instruction))
        return InputError(f"`{text}` in `{step}` leaks through {leaks[0]}, and nothing that could "
                          "stand before it helps", self._location,
                          "try other gadgets, such as `use and_isw`")


def _names_cell(item: Item) -> bool:
    return isinstance(item, Instruction) and any(
        isinstance(operand, Mem) and operand.alias == CELL for operand in item.operands)
