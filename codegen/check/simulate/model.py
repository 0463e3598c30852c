"""codegen's own simulator: the instruction records, run on integers and priced by their table.

It runs what no packaged simulator can, and counts cycles where they count none. It shares the
records with the compiler, so it is no independent check of them.
"""

import time
from collections.abc import Sequence
from typing import Any

from codegen.check.image import Image
from codegen.check.prove.execute.listing import Listing, Processor
from codegen.target.operands import Label, Symbol
from codegen.target.record import Instruction
from codegen.target.semantics import Cpu

from .driver import PAINT, Return, Step

_STACK = 0x2000


class _Crash(Exception):
    pass


def execute(image: Image, steps: Sequence[Step], seconds: float) -> list[Return]:
    machine, deadline = _Machine(image), time.monotonic() + seconds
    returns = []
    for step in steps:
        try:
            returns.append(machine.call(step, deadline))
        except _Crash as crash:
            place = machine.listing.describe(machine.at) or hex(machine.at)
            return [*returns, Return(f"{crash}, at {place}")]
    return returns


class _Machine(Cpu):
    def __init__(self, image: Image) -> None:
        target = image.target
        self.core = Processor.of(target)
        self.architecture = self.core.architecture
        self.pc_bytes = self.architecture.pc_bytes(target.part.features)
        self.listing = Listing.read(
            self.core,
            target.simulation.toolchain.OBJDUMP.run("-d", "-z", image.path),
            image.symbols,
            [(each.address, each.data) for each in image.segments if not each.writable],
        )
        driver = target.simulation.driver
        self.multipliers = [each for each in (target.part.multiplier, driver.MULTIPLIER) if each]
        self.call_cycles = driver.call_cycles(target)
        # Far beyond the code, so that every bit of a return address matters.
        self.home = 0x7FFFE if self.pc_bytes > 2 else 0xFFFE
        self.statics = {
            each.address - self.architecture.DATA_SPACE + offset: byte
            for each in image.segments
            if each.writable
            for offset, byte in enumerate(each.data)
        }
        self.decoded: dict[int, tuple[Instruction, int]] = {}
        self.prices: dict[tuple[int, int, bool, bool], int] = {}
        self.state: dict[int | str, int] = {}
        self.memory, self.origin, self.lowest = bytearray(), 0, 0
        self.at = self.following = 0
        self.destination: int | None = None
        self.stray: int | None = None

    def call(self, step: Step, deadline: float) -> Return:
        architecture, bits = self.architecture, self.architecture.WORD_BITS
        arena = self.memory[_STACK:] if len(step.load) < step.length else b""
        self.memory = bytearray([PAINT]) * _STACK + step.load + arena[len(step.load) :]
        self.origin, self.lowest, self.stray = step.base - _STACK, step.base, None
        # What has no place in `step.registers` starts as junk too: flags, or a register's top bits.
        self.state = {
            each: step.registers[-1] >> index % 8 & (1 if isinstance(each, str) else 15)
            for index, each in enumerate(architecture.LOCATIONS)
        }
        self.state.update(enumerate(step.registers))
        self.state["I"] = step.interrupts
        hidden = {
            each: self.state[each] for each in architecture.PRESERVED if each >= len(step.registers)
        }
        top = step.base
        words = architecture.return_words(self.core.features, self.home // 2)
        if architecture.LINK:
            self.state[architecture.LINK] = words[0]
        for word in reversed(words) if not architecture.LINK else ():
            top -= bits // 8
            self.store(top, bits // 8, word)
        for index, number in enumerate(architecture.STACK_POINTER):
            self.state[number] = top - architecture.STACK_GAP >> index * bits & (1 << bits) - 1

        cycles = self.call_cycles + self._run(step.entry & ~1, deadline)
        if any(self.state[each] != value for each, value in hidden.items()):
            raise _Crash("it did not preserve a register's upper bits or a floating-point register")
        top = architecture.STACK_GAP + sum(
            self.state[number] << index * bits
            for index, number in enumerate(architecture.STACK_POINTER)
        )
        return Return(
            "",
            tuple(self.state[each] for each in range(len(step.registers))),
            bool(self.state["I"]),
            top - step.base,
            cycles,
            self.stray,
            bytes(self.memory[self.lowest - self.origin : _STACK]),
            bytes(self.memory[_STACK:]),
        )

    def _run(self, start: int, deadline: float) -> int:
        cycles, run = 0, []
        self.at = start
        while True:
            instruction, self.following = self._decode(self.at)
            self.destination = None
            assert instruction.record.semantics
            if not instruction.condition or self.architecture.holds(self, instruction.condition):
                instruction.record.semantics(self, *instruction.operands)
            run.append(instruction)
            if self.destination is None and not instruction.record.control:
                self.at = self.following
                continue
            cycles += self._price(start, run)
            start, run = self.following if self.destination is None else self.destination, []
            if start == self.home:
                return cycles
            if time.monotonic() > deadline:
                raise _Crash("it did not return")
            self.at = start

    def _decode(self, address: int) -> tuple[Instruction, int]:
        if address not in self.decoded:
            try:
                instruction = self.listing.instruction(address)
            except ValueError as error:
                raise _Crash(str(error)) from None
            self.decoded[address] = instruction, address + len(self.listing.lines[address].encoding)
        return self.decoded[address]

    def _price(self, start: int, run: Sequence[Instruction]) -> int:
        to = self.destination
        line = self.listing.lines.get(to or 0)
        straddles = to is not None and to % 4 == 2 and line is not None and len(line.encoding) == 4
        key = start, len(run), to is not None, straddles
        if key not in self.prices:
            timing: Any = self.core.timing
            self.prices[key] = timing.cycles(
                self.core.core,
                run,
                start,
                to is not None,
                *[True] * (straddles and bool(self.architecture.LINK)),
            )
        long_skip = run[-1].record.control == "skip" and to == self.following + 4
        return self.prices[key] + long_skip

    def register(self, number: int) -> int:
        return self.state[number]

    def set_register(self, number: int, value: int) -> None:
        self.state[number] = value

    def flag(self, name: str) -> int:
        return self.state[name]

    def set_flag(self, name: str, value: int) -> None:
        self.state[name] = value

    def _port(self, address: int) -> int | None:
        """The multiplier answers at the part's address, and at the other simulator's."""
        for base in self.multipliers:
            if address - base in self.architecture.PORTS:
                return address - base
        return None

    def load(self, address: int, size: int, alignment: int = 1, space: str = "data") -> int:
        self.require(address % alignment == 0, f"it reads the unaligned address {address:#x}")
        offset = address - self.origin
        in_code = self.listing.constant(
            address + self.architecture.DATA_SPACE * (space == "data"), size
        )
        if in_code is not None:
            return int.from_bytes(in_code, "little")
        if (
            space == "data"
            and 0 <= offset <= len(self.memory) - size
            and (address not in self.statics)
        ):
            return int.from_bytes(self.memory[offset : offset + size], "little")
        if (port := self._port(address)) is not None:
            return self.state[self.architecture.PORTS[port][0]]
        self.require(address in self.statics, f"it reads {address:#x}, where there is nothing")
        return sum(self.statics.get(address + index, 0) << 8 * index for index in range(size))

    def store(self, address: int, size: int, value: int, alignment: int = 1) -> None:
        self.require(address % alignment == 0, f"it writes the unaligned address {address:#x}")
        offset, data = address - self.origin, value.to_bytes(size, "little")
        if address in self.statics:
            self.statics.update(enumerate(data, address))
        elif (port := self._port(address)) is not None:
            number, starts = self.architecture.PORTS[port]
            self.state[number] = value
            if number == self.architecture.PORTS[0][0]:
                self.state[self.architecture.MODE] = port
            if starts:
                starts(self.state[self.architecture.MODE])(self)
        elif 0 <= offset <= len(self.memory) - size:
            self.memory[offset : offset + size] = data
            self.lowest = min(self.lowest, address)
        else:
            self.stray = address

    def is_zero(self, value: int) -> int:
        return int(value == 0)

    def symbol(self, symbol: Symbol | Label) -> int:
        assert isinstance(symbol, Symbol) and not symbol.name
        return symbol.offset

    def next_address(self) -> int:
        return self.following

    def jump(self, address: int, condition: int = 1) -> None:
        if condition:
            self.destination = address

    def skip(self, condition: int) -> None:
        if condition:
            self.destination = self._decode(self.following)[1]

    def require(self, condition: int, what: str) -> None:
        if not condition:
            raise _Crash(what)
