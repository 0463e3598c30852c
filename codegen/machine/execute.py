"""Runs finished functions on the instruction records, with no assembler or linker."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from random import Random

from codegen.target import Target
from codegen.target.operands import Label, Symbol
from codegen.target.record import Instruction

from .code import Compiled
from .compile import Export
from .context import Table
from .emulator import MULTIPLIER, Crash, Emulator
from .ir import Mark

_DATA_START = 0x600  # above every peripheral
_GUARD = 8
_STACK_SLACK = 64


class TooLarge(Exception):
    """The call takes more instructions than its budget, or more memory than the core has."""


@dataclass(frozen=True)
class Buffer:
    data: bytes
    alignment: int = 1
    flash: bool = False


@dataclass(frozen=True)
class Returned:
    result: int | None
    buffers: Mapping[str, bytes] = field(repr=False)
    cycles: int
    """With the call and the return."""
    instructions: int
    runs: Counter[tuple[int, int]] = field(repr=False)
    """How often each straight run was made, by its address and length."""


class Linked(Emulator):
    """A unit's functions and tables, laid out as a linker would."""

    def __init__(self, target: Target, functions: Sequence[Compiled], tables: Sequence[Table]):
        super().__init__(target)
        self._functions = {function.name: function for function in functions}
        self._symbols = {"": 0, MULTIPLIER: target.part.multiplier or 0}
        self._code: dict[int, tuple[Instruction, int]] = {}
        self._lines: dict[int, tuple[Compiled, int]] = {}
        self._random = Random(0)
        address = 0x100
        for function in functions:
            address = self._place(function, address + -address % 4)
        self._constants = bytearray(_DATA_START)
        for table in tables:
            self._symbols[table.name] = _append(self._constants, table.data, table.alignment)
        self._memory = self._flash = self._constants
        self._writable = 0

    def _place(self, function: Compiled, address: int) -> int:
        self._symbols[function.name] = address
        placed, marks = [], {}
        for index, line in enumerate(function.lines):
            if isinstance(line, Mark):
                marks[Label(line.name)] = Symbol("", address)
            elif isinstance(line, Instruction) and (size := line.size):
                placed.append((address, line, address + size))
                self._lines[address] = function, index
                address += size
        for start, line, end in placed:
            if line.record.control:
                operands = (marks[x] if isinstance(x, Label) else x for x in line.operands)
                line = replace(line, operands=tuple(operands))
            self._code[start] = line, end
        return address

    def call(
        self,
        name: str,
        arguments: Sequence[int | str],
        buffers: Mapping[str, Buffer],
        budget: int,
        kept: Collection[int] = (),
    ) -> Returned:
        """A string is the address of that buffer. The `kept` registers must come back unchanged.

        Raises Crash for a fault, and TooLarge after `budget` instructions.
        """
        function, architecture = self._functions[name], self.architecture
        places, top = self._lay_out(function, buffers)
        self._scramble()
        self._pass(function, [places[x] if isinstance(x, str) else x for x in arguments], top)
        preserved: list[int | str] = [*kept, *architecture.FIXED, "I"]
        before = {number: self.state[number] for number in preserved}
        spent, runs = 0, Counter[tuple[int, int]]()

        def watch(start: int, instructions: int) -> None:
            nonlocal spent
            spent += instructions
            runs[start, instructions] += 1
            if spent > budget:
                raise TooLarge

        cycles = self.run(self._symbols[name], top, watch)
        self.require(self.stack_top == top, "it moves the stack pointer")
        for number, value in before.items():
            self.require(self.state[number] == value, f"it does not preserve register {number}")
        results = function.signature.results
        return Returned(
            self.get_limbs(results[0]) if results else None,
            {
                key: bytes(self._space(buffer.flash)[places[key] : places[key] + len(buffer.data)])
                for key, buffer in buffers.items()
            },
            cycles + self.target.core.frame.call_overhead(self.target)[0],
            spent,
            runs,
        )

    def visits(self, returned: Returned) -> Counter[tuple[Compiled, int]]:
        """How often each line ran, by its function and its index in `lines`."""
        found = Counter[tuple[Compiled, int]]()
        for (address, length), times in returned.runs.items():
            for _ in range(length):
                found[self._lines[address]] += times
                address = self._code[address][1]
        return found

    def _lay_out(
        self, function: Compiled, buffers: Mapping[str, Buffer]
    ) -> tuple[dict[str, int], int]:
        """The stack lies above the tables, and the buffers above it. Gives its top too."""
        self._memory = self._flash = bytearray(self._constants)
        if self.target.capabilities.separate_flash:
            self._memory = bytearray(_DATA_START)
        self._writable = len(self._memory)
        self._memory += self._random.randbytes(function.stack + _STACK_SLACK)
        stacked = sum(registers.count(None) for registers in function.signature.parameters)
        top = _append(self._memory, bytes(4 * stacked), 8)
        places = {
            key: _append(self._space(buffer.flash), buffer.data, buffer.alignment)
            for key, buffer in buffers.items()
        }
        if max(len(self._memory), len(self._flash)) >> self.target.pointer_bits:
            raise TooLarge
        return places, top

    def _space(self, flash: bool) -> bytearray:
        return self._flash if flash else self._memory

    def _scramble(self) -> None:
        architecture, bits = self.architecture, self.target.word_bits
        self.state = {
            location: self._random.getrandbits(
                1 if isinstance(location, str) else architecture.NARROW.get(location, bits)
            )
            for location in architecture.LOCATIONS
        }
        self.state.update(architecture.FIXED.items())
        self.state.setdefault("I", 1)
        if self._multiplier and self._multiplier.control is not None:
            self.state[self._multiplier.control] = 0  # a kernel may leave this to its caller

    def _pass(self, function: Compiled, arguments: Sequence[int], top: int) -> None:
        stacked = iter(function.stacked if isinstance(function, Export) else ())
        for value, registers in zip(arguments, function.signature.parameters, strict=True):
            for register in registers:
                value, limb = divmod(value, 1 << self.target.word_bits)
                if register is None:
                    offset, size = next(stacked)
                    self.write(top + offset, size, limb % (1 << 8 * size))
                else:
                    self.state[register] = limb

    def fetch(self, address: int) -> tuple[Instruction, int]:
        try:
            return self._code[address]
        except KeyError:
            raise Crash(f"it jumps to {address:#x}, where there is no instruction") from None

    def symbol(self, symbol: Symbol | Label) -> int:
        assert isinstance(symbol, Symbol)
        return self._symbols[symbol.name] + symbol.offset

    def read(self, address: int, size: int, space: str) -> int:
        memory = self._memory if space == "data" else self._flash
        if not _DATA_START <= address <= len(memory) - size:
            raise Crash(f"it reads {address:#x}, where there is nothing")
        return int.from_bytes(memory[address : address + size], "little")

    def write(self, address: int, size: int, value: int) -> None:
        if not self._writable <= address <= len(self._memory) - size:
            raise Crash(f"it writes {address:#x}, outside its arguments and its stack")
        self._memory[address : address + size] = value.to_bytes(size, "little")


def _append(memory: bytearray, data: bytes, alignment: int) -> int:
    """Aligns no further than asked, where that is less than 8, so that a false claim shows."""
    memory += bytes(_GUARD + -(len(memory) + _GUARD) % max(alignment, 8) + alignment % 8)
    memory += data
    return len(memory) - len(data)
