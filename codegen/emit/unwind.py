"""Call frame information, so that a debugger or a fault handler can unwind through a unit.

It comes from running each function's pointer arithmetic once, top to bottom, on the instruction
records. The stack is as deep on every way to a label, except in a loop that pushes. There a copy of
the stack pointer stands for it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from codegen.machine.code import Compiled, effects
from codegen.machine.conventions import WIPE_LOOP
from codegen.machine.ir import Mark
from codegen.target import Target
from codegen.target.operands import Label, Symbol
from codegen.target.record import Instruction
from codegen.target.semantics import Cpu, field

_ENTRY = 0xF000


@dataclass(frozen=True)
class Rule:
    """A directive, without its `.cfi_`: def_cfa, def_cfa_offset, offset or restore."""

    name: str
    arguments: tuple[int, ...]

    @property
    def numbers(self) -> tuple[int, ...]:
        """Its DWARF encoding, each number a ULEB128, where the data alignment factor is -1."""
        opcode = {"def_cfa": 0x0C, "def_cfa_offset": 0x0E, "offset": 0x05, "restore": 0x06}
        return opcode[self.name], *map(abs, self.arguments)

    def __str__(self) -> str:
        return f"{self.name} {', '.join(map(str, self.arguments))}"


def unwinding(target: Target, function: Compiled) -> dict[int, list[Rule]]:
    """The rules that start to hold after each line."""
    walk = _Walk(target)
    found = {}
    for index, line in enumerate(function.lines[:-1]):
        if isinstance(line, Instruction):
            found[index] = list(walk.step(line))
        elif isinstance(line, Mark) and line.name == WIPE_LOOP:
            found[index] = [walk.follow_copy()]
    return {index: rules for index, rules in found.items() if rules}


class _Walk(Cpu):
    """Data is junk here. Only what derives from the stack pointer means anything."""

    def __init__(self, target: Target) -> None:
        core = target.core
        self._bits, self._frames = target.word_bits, core.frame
        self.pc_bytes = core.architecture.pc_bytes(target.part.features)
        self._stack = tuple(core.architecture.STACK_POINTER)
        self._state: dict[int | str, int] = defaultdict(int)
        self._state.update({number: number for number in core.abi.ORDER})
        for index, number in enumerate(self._stack):
            self._state[number] = field(_ENTRY, index * self._bits, self._bits)
        self._preserved, self._gap = core.abi.PRESERVED, core.architecture.STACK_GAP
        self._frame_address = _ENTRY + core.frame.call_overhead(target)[1]
        self._followed = set(self._stack)
        self._copy: tuple[int, ...] = ()
        self._follows_copy, self._in_prologue = False, True
        self._top = _ENTRY
        """The stack pointer that the rules so far describe."""
        self._saved: dict[int, int] = {}
        self._stores: dict[int, int] = {}
        self._set: set[int] = set()

    def step(self, instruction: Instruction) -> Iterator[Rule]:
        record, (read, written) = instruction.record, effects(instruction)
        pushed = self._frames.pushed(instruction)
        self._in_prologue &= pushed > 0
        uses_stack = record.effect or self._stack[0] in read
        if record.control or not (uses_stack or self._followed.intersection(written)):
            return
        assert record.semantics
        self._stores, self._set = {}, set()
        record.semantics(self, *instruction.operands)
        top = self._value(self._stack)
        if self._stack[-1] not in self._set:
            self._note_copy(written if uses_stack else (), top)
        elif self._follows_copy:
            if not pushed and top == self._value(self._copy):
                self._follows_copy, self._top = False, top
                yield self._based_on(self._frames.STACK_COLUMN, top)
        elif not uses_stack:
            yield self.follow_copy()  # the stack pointer is aligned, by an unknown amount
        else:
            yield from self._moved(top)

    def follow_copy(self) -> Rule:
        self._follows_copy = True
        return self._based_on(self._copy[0], self._value(self._copy))

    def _based_on(self, column: int, value: int) -> Rule:
        return Rule("def_cfa", (column, self._frame_address - value))

    def _note_copy(self, written: Sequence[int], top: int) -> None:
        for number in written:
            low = number - number % len(self._stack)
            pointer = tuple(range(low, low + len(self._stack)))
            if self._value(pointer) == top:
                self._followed.update(pointer)
                self._copy = self._copy if self._follows_copy else pointer

    def _moved(self, top: int) -> Iterator[Rule]:
        if top != self._top:
            self._top = top
            yield Rule("def_cfa_offset", (self._frame_address - top,))
        if self._in_prologue:
            for address, register in sorted(self._stores.items(), reverse=True):
                if register in self._preserved and register not in self._saved:
                    self._saved[register] = address
                    yield Rule("offset", (register, address - self._frame_address))
        for register in [r for r, address in self._saved.items() if address < top + self._gap]:
            del self._saved[register]
            yield Rule("restore", (register,))

    def _value(self, pointer: Sequence[int]) -> int:
        return sum(self._state[number] << (k * self._bits) for k, number in enumerate(pointer))

    def register(self, number: int) -> int:
        return self._state[number]

    def set_register(self, number: int, value: int) -> None:
        self._state[number] = value
        self._set.add(number)

    def flag(self, name: str) -> int:
        return self._state[name]

    def set_flag(self, name: str, value: int) -> None:
        self._state[name] = value

    def load(self, address: int, size: int, alignment: int = 1, space: str = "data") -> int:
        return 0

    def store(self, address: int, size: int, value: int, alignment: int = 1) -> None:
        """Until its first write each register holds its own number, which shows where it goes."""
        self._stores[address] = value

    def is_zero(self, value: int) -> int:
        return int(value == 0)

    def symbol(self, symbol: Symbol | Label) -> int:
        return 0

    def next_address(self) -> int:
        return 0

    def jump(self, address: int, condition: int = 1) -> None:
        pass

    def skip(self, condition: int) -> None:
        pass
