"""A memory-mapped multiplier, as the prover, the simulator and the leakage recorder all run it."""

from collections.abc import Callable, Mapping, MutableMapping
from dataclasses import dataclass
from typing import Any

from codegen.target.record import Instruction
from codegen.target.semantics import Cpu, Value


@dataclass(frozen=True, eq=False)
class Product:
    run: Callable[[Cpu], None]
    delays: Mapping[int, int]
    """For each result register, the cycles from the end of the write until it may be read."""


@dataclass(frozen=True)
class Port:
    register: int
    selects: int | None = None
    """The mode that a write here sets."""
    starts: Callable[[int], Product] | None = None
    """What a write here starts in a given mode. Raises ValueError if that is not modelled."""


@dataclass(frozen=True)
class Multiplier:
    ports: Mapping[int, Port]
    """By offset from the multiplier's address."""
    mode: int
    """The register that holds what the latest write selected."""
    control: int | None
    """A register that must be 0 for a product to be the plain one."""
    read_cycle: Callable[[Instruction], int]
    """In which of its cycles, counted from 1, an instruction reads memory at the earliest."""

    @property
    def registers(self) -> set[int]:
        return {self.mode, *(port.register for port in self.ports.values())}

    def read(self, registers: Mapping[Any, Value], offset: int) -> Value:
        return registers[self.ports[offset].register]

    def write(
        self, registers: MutableMapping[Any, Value], offset: int, value: Value
    ) -> Product | None:
        """Gives the product that this starts, which the caller then runs."""
        port = self.ports[offset]
        registers[port.register] = value
        if port.selects is not None:
            registers[self.mode] = port.selects
        return port.starts(registers[self.mode]) if port.starts else None
