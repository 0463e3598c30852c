"""The linked code and constants, read back from objdump's text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from codegen.contract.claims import hints
from codegen.target import Target
from codegen.target.record import Instruction, Syntax, Timing
from codegen.target.semantics import Cpu, Value

from .multiplier import Multiplier

_LINE = re.compile(r"\s*([0-9a-f]+):\t([0-9a-f ]+?)\s*(?:\t(\S+)\s*(.*))?")
_MARK = "__declassify_"


class Architecture(Protocol):
    """A backend's `architecture` module: what the prover needs beyond the instruction records."""

    WORD_BITS: int
    POINTER_BITS: int

    @property
    def LOCATIONS(self) -> Sequence[int | str]:
        """Every register and flag. The flag `I`, if there is one, enables interrupts."""

    @property
    def NARROW(self) -> Mapping[int, int]:
        """The bits of each register that is less than a word."""

    @property
    def PRESERVED(self) -> Sequence[int]: ...

    @property
    def FIXED(self) -> Mapping[int, int]: ...

    @property
    def STACK_POINTER(self) -> Sequence[int]:
        """Its registers, lowest first."""

    STACK_GAP: int
    """From the stack pointer up to the last byte in use."""

    @property
    def STACK_ALIGN(self) -> tuple[int, int]:
        """On entry, and at all times."""

    @property
    def LINK(self) -> int | None:
        """The register that holds the return address, if the stack does not."""

    def address_bits(self, instruction: Instruction) -> int:
        """The width of the addresses that this instruction makes."""

    LEAST_BYTES: int
    """A narrower result, or argument on the stack, is extended to so many bytes."""
    DATA_SPACE: int
    """Where the linker puts address 0 of the data space."""

    def pc_bytes(self, features: frozenset[str]) -> int: ...

    def return_words(self, features: frozenset[str], halfwords: Value) -> list[Value]:
        """A return address as a call leaves it: in LINK, or on the stack, lowest first."""

    def place_arguments(self, sizes: Sequence[int]) -> list[tuple[int, ...] | int]:
        """For each argument of so many bytes, its registers or its offset on the stack."""

    def place_result(self, size: int) -> tuple[int, ...]: ...

    def holds(self, cpu: Cpu, condition: str) -> Value:
        """Whether an instruction with this condition runs."""

    def multiplier(self, features: frozenset[str]) -> Multiplier | None:
        """The part's memory-mapped multiplier, if it has one."""


@dataclass(frozen=True)
class Processor:
    cpu: str
    core: str
    features: frozenset[str]
    multiplier: int | None
    architecture: Architecture
    syntax: Syntax
    timing: Timing

    @classmethod
    def of(cls, target: Target) -> "Processor":
        part = target.part
        return cls(
            part.name,
            part.core,
            part.features,
            part.multiplier,
            target.core.architecture,
            target.core.syntax,
            target.core.timing,
        )


@dataclass
class Line:
    mnemonic: str
    operands: str
    encoding: bytes


@dataclass
class Listing:
    core: Processor
    symbols: Mapping[str, int]
    constants: Sequence[tuple[int, bytes]]
    """The read-only sections, by address."""
    lines: dict[int, Line] = field(default_factory=dict)
    declassified: dict[int, list[tuple[int, bool]]] = field(default_factory=dict)
    """Registers that become public before an address, and whether also when it is jumped to."""

    @classmethod
    def read(
        cls,
        core: Processor,
        dump: str,
        symbols: Mapping[str, int],
        constants: Sequence[tuple[int, bytes]],
    ) -> "Listing":
        listing, last = cls(core, symbols, constants), None
        for text in dump.splitlines():
            if found := _LINE.fullmatch(text):
                encoding = b"".join(bytes.fromhex(group)[::-1] for group in found[2].split())
                if found[3]:
                    last = listing.lines[int(found[1], 16)] = Line(found[3], found[4], encoding)
                elif last:
                    last.encoding += encoding
        for name, address in symbols.items():
            if name.startswith(_MARK):
                _, register, labelled = name.removeprefix(_MARK).split("_")
                number = core.syntax.register(register).number
                listing.declassified.setdefault(address & ~1, []).append((number, labelled == "1"))
        return listing

    def instruction(self, address: int) -> Instruction:
        """Raises ValueError if none that is known starts there."""
        if address not in self.lines:
            raise ValueError(f"no instruction starts at {address:#x}")
        line = self.lines[address]
        try:
            return self.core.syntax.parse(line.mnemonic, line.operands, address, line.encoding)
        except (IndexError, KeyError, ValueError):
            raise ValueError("no record describes this instruction") from None

    def constant(self, address: int, size: int) -> bytes | None:
        for start, data in self.constants:
            if start <= address and address + size <= start + len(data):
                return data[address - start : address - start + size]
        return None

    @property
    def last_constant(self) -> int:
        """No constant lies beyond this address, in any space."""
        return max((start + len(data) for start, data in self.constants), default=0)

    def function_at(self, address: int) -> tuple[int, str]:
        return max(
            (
                (start & ~1, name)
                for name, start in self.symbols.items()
                if start & ~1 <= address
                and start & ~1 in self.lines
                and not name.startswith(("_", "$", "."))
            ),
            default=(0, ""),
        )

    def function_end(self, address: int) -> int:
        starts = (start for name, start in self.symbols.items() if name[0] not in "_$.")
        return min((start & ~1 for start in starts if start & ~1 > address), default=1 << 32)

    def describe(self, address: int | None) -> str:
        if address is None or address not in self.lines:
            return ""
        line, (start, name) = self.lines[address], self.function_at(address)
        operands = re.split(r"\s[;@]\s*(?!r\d)|;", line.operands)[0].strip().replace("\t", " ")
        return f"{name}+{address - start:#x}: {line.mnemonic} {operands}".rstrip()


def with_marks(text: str) -> str:
    """Assembly in which each `declassify` comment is a label, so that its address can be read."""
    pieces, done, labelled = [], 0, False
    for index, found in enumerate(hints(text)):
        if re.fullmatch(r"declassify [a-z0-9]+", found[1]):
            between = re.sub(r"/\*.*?\*/|(//|;|@ ).*", "", text[done : found.start()]).strip()
            labelled = between.endswith(":") if between else labelled
            pieces += [
                text[done : found.start()],
                f"{_MARK}{index}_{found[1].split()[1]}_{labelled:d}:",
            ]
            done = found.end()
    return "".join([*pieces, text[done:]])
