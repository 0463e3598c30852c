"""The instruction records, run on integers and priced by the core's timing table."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from codegen.target import Target
from codegen.target.record import Instruction
from codegen.target.semantics import Cpu

MULTIPLIER = "CODEGEN_MULTIPLIER"
"""The symbol by which a unit names its part's multiplier."""


class Crash(Exception):
    """The core would fault, or leave what the records describe."""


class Registers(Cpu):
    """Registers, flags and the multiplier. A subclass supplies memory and control."""

    def __init__(self, target: Target, multipliers: Sequence[int | None] = ()) -> None:
        """The multiplier answers at the part's address, and at each of `multipliers`."""
        self.target, self.architecture = target, target.core.architecture
        self.pc_bytes = self.architecture.pc_bytes(target.part.features)
        self.state: dict[int | str, int] = {}
        self._multiplier = self.architecture.multiplier(target.part.features)
        self._ports = {
            base + offset: offset
            for base in (target.part.multiplier, *multipliers)
            if base and self._multiplier
            for offset in self._multiplier.ports
        }

    @abstractmethod
    def read(self, address: int, size: int, space: str) -> int: ...

    @abstractmethod
    def write(self, address: int, size: int, value: int) -> None: ...

    def register(self, number: int) -> int:
        return self.state[number]

    def set_register(self, number: int, value: int) -> None:
        self.state[number] = value

    def flag(self, name: str) -> int:
        return self.state[name]

    def set_flag(self, name: str, value: int) -> None:
        self.state[name] = value

    def is_zero(self, value: int) -> int:
        return int(value == 0)

    def load(self, address: int, size: int, alignment: int = 1, space: str = "data") -> int:
        if address % alignment:
            self.require(0, f"it reads the unaligned address {address:#x}")
        if self._multiplier and address in self._ports:
            return int(self._multiplier.read(self.state, self._ports[address]))
        return self.read(address, size, space)

    def store(self, address: int, size: int, value: int, alignment: int = 1) -> None:
        if address % alignment:
            self.require(0, f"it writes the unaligned address {address:#x}")
        multiplier = self._multiplier
        if multiplier is None or address not in self._ports:
            self.write(address, size, value)
            return
        try:
            product = multiplier.write(self.state, self._ports[address], value)
        except ValueError as error:
            self.require(0, str(error))
            return
        if product:
            if multiplier.control is not None:
                self.require(
                    not self.state[multiplier.control], "it multiplies in the caller's mode"
                )
            product.run(self)

    def get_limbs(self, registers: Sequence[int]) -> int:
        bits = self.target.word_bits
        return sum(self.state[number] << index * bits for index, number in enumerate(registers))

    def set_limbs(self, registers: Sequence[int], value: int) -> None:
        bits = self.target.word_bits
        for index, number in enumerate(registers):
            self.state[number] = (value >> index * bits) % (1 << bits)

    @property
    def stack_top(self) -> int:
        """The lowest address in use."""
        return self.get_limbs(self.architecture.STACK_POINTER) + self.architecture.STACK_GAP

    @stack_top.setter
    def stack_top(self, address: int) -> None:
        self.set_limbs(self.architecture.STACK_POINTER, address - self.architecture.STACK_GAP)


class Emulator(Registers):
    """Follows the code from an address until it returns."""

    def __init__(self, target: Target, multipliers: Sequence[int | None] = ()) -> None:
        super().__init__(target, multipliers)
        # Far beyond the code, so that every bit of a return address matters.
        self._caller = 0x7FFFE if self.pc_bytes > 2 else 0xFFFE
        self._prices: dict[tuple[int, int, int | None], int] = {}
        self._destination: int | None = None
        self.at = self._following = 0

    @abstractmethod
    def fetch(self, address: int) -> tuple[Instruction, int]:
        """The instruction there and the address after it, or raise Crash."""

    def run(self, entry: int, top: int, watch: Callable[[int, int], None]) -> int:
        """Calls `entry` with the stack at `top`, and returns the cycles after the call.

        `watch` hears each straight run's start and length, and may raise to end an endless call.
        """
        self._push_return(top)
        cycles, run, fetch = 0, [], self.fetch
        self.at = start = entry
        self._destination = None
        while True:
            instruction, self._following = fetch(self.at)
            record = instruction.record
            if not instruction.condition or self.architecture.holds(self, instruction.condition):
                record.semantics(self, *instruction.operands)  # type: ignore[misc]
            run.append(instruction)
            if self._destination is None and not record.control:
                self.at = self._following
                continue
            cycles += self._price(start, run)
            watch(start, len(run))
            start = self._following if self._destination is None else self._destination
            if start == self._caller:
                return cycles
            self.at, run, self._destination = start, [], None

    def _push_return(self, top: int) -> None:
        architecture, size = self.architecture, self.target.word_bytes
        words = architecture.return_words(self.target.part.features, self._caller // 2)
        if architecture.LINK:
            self.state[architecture.LINK] = words[0]
        else:
            for word in reversed(words):
                top -= size
                self.store(top, size, word)
        self.stack_top = top

    def _price(self, start: int, run: Sequence[Instruction]) -> int:
        to = self._destination
        key = start, len(run), to
        if key not in self._prices:
            timing: Any = self.target.core.timing
            straddles = (
                self.architecture.LINK is not None
                and to is not None
                and to != self._caller
                and to % 4 == 2
                and self.fetch(to)[1] == to + 4
            )
            long_skip = run[-1].record.control == "skip" and to == self._following + 4
            self._prices[key] = long_skip + timing.cycles(
                self.target.part.core, run, start, to is not None, *[True] * straddles
            )
        return self._prices[key]

    def next_address(self) -> int:
        return self._following

    def jump(self, address: int, condition: int = 1) -> None:
        if condition:
            self._destination = address

    def skip(self, condition: int) -> None:
        if condition:
            self._destination = self.fetch(self._following)[1]

    def require(self, condition: int, what: str) -> None:
        if not condition:
            raise Crash(what)
