"""codegen's own simulator of a linked image, on the instruction records.

It runs what no packaged simulator can, and counts cycles where they count none. It shares the
records with the compiler, so it is no independent check of them.
"""

import time
from collections.abc import Sequence

from codegen.check.image import Image
from codegen.check.prove.execute.listing import Listing, Processor
from codegen.machine.emulator import Crash, Emulator
from codegen.target.operands import Label, Symbol
from codegen.target.record import Instruction

from .driver import PAINT, Return, Step

_STACK = 0x3000


def execute(image: Image, steps: Sequence[Step], seconds: float) -> list[Return]:
    machine, deadline = _Machine(image), time.monotonic() + seconds
    returns = []
    for step in steps:
        try:
            returns.append(machine.call(step, deadline))
        except Crash as crash:
            place = machine.listing.describe(machine.at) or hex(machine.at)
            return [*returns, Return(f"{crash}, at {place}")]
    return returns


class _Machine(Emulator):
    def __init__(self, image: Image) -> None:
        target, simulation = image.target, image.target.simulation
        super().__init__(target, [simulation.driver.MULTIPLIER])
        self.listing = Listing.read(
            Processor.of(target),
            simulation.toolchain.OBJDUMP.run("-d", "-z", image.path),
            image.symbols,
            [(part.address, part.data) for part in image.segments if not part.writable],
        )
        self.call_cycles = simulation.driver.call_cycles(target)
        self.statics = {
            segment.address - self.architecture.DATA_SPACE + offset: byte
            for segment in image.segments
            if segment.writable
            for offset, byte in enumerate(segment.data)
        }
        self.decoded: dict[int, tuple[Instruction, int]] = {}
        self.memory, self.origin, self.lowest = bytearray(), 0, 0
        self.stray: int | None = None

    def call(self, step: Step, deadline: float) -> Return:
        architecture = self.architecture
        arena = self.memory[_STACK:] if len(step.load) < step.length else b""
        self.memory = bytearray([PAINT]) * _STACK + step.load + arena[len(step.load) :]
        self.origin, self.lowest, self.stray = step.base - _STACK, step.base, None
        # What has no place in `step.registers` starts as junk too: flags, or a register's top bits.
        self.state = {
            location: (step.registers[-1] >> index % 8) & (1 if isinstance(location, str) else 15)
            for index, location in enumerate(architecture.LOCATIONS)
        }
        self.state.update(enumerate(step.registers))
        self.state["I"] = step.interrupts
        hidden = {r: self.state[r] for r in architecture.PRESERVED if r >= len(step.registers)}

        def watch(start: int, instructions: int) -> None:
            self.require(time.monotonic() < deadline, "it did not return")

        cycles = self.call_cycles + self.run(step.entry & ~1, step.base, watch)
        if any(self.state[register] != value for register, value in hidden.items()):
            raise Crash("it did not preserve a register's upper bits or a floating-point register")
        return Return(
            "",
            tuple(self.state[register] for register in range(len(step.registers))),
            bool(self.state["I"]),
            self.stack_top - step.base,
            cycles,
            self.stray,
            bytes(self.memory[self.lowest - self.origin : _STACK]),
            bytes(self.memory[_STACK:]),
        )

    def fetch(self, address: int) -> tuple[Instruction, int]:
        if address not in self.decoded:
            try:
                instruction = self.listing.instruction(address)
            except ValueError as error:
                raise Crash(str(error)) from None
            self.decoded[address] = instruction, address + len(self.listing.lines[address].encoding)
        return self.decoded[address]

    def read(self, address: int, size: int, space: str) -> int:
        offset, is_data = address - self.origin, space == "data"
        in_code = self.listing.constant(address + self.architecture.DATA_SPACE * is_data, size)
        if in_code is not None:
            return int.from_bytes(in_code, "little")
        if is_data and 0 <= offset <= len(self.memory) - size and address not in self.statics:
            return int.from_bytes(self.memory[offset : offset + size], "little")
        self.require(address in self.statics, f"it reads {address:#x}, where there is nothing")
        return sum(self.statics.get(address + index, 0) << 8 * index for index in range(size))

    def write(self, address: int, size: int, value: int) -> None:
        offset, data = address - self.origin, value.to_bytes(size, "little")
        if address in self.statics:
            self.statics.update(enumerate(data, address))
        elif 0 <= offset <= len(self.memory) - size:
            self.memory[offset : offset + size] = data
            self.lowest = min(self.lowest, address)
        else:
            self.stray = address

    def symbol(self, symbol: Symbol | Label) -> int:
        assert isinstance(symbol, Symbol) and not symbol.name
        return symbol.offset
