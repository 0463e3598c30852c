"""Assembling and linking with a target's own toolchain, and reading the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from codegen.errors import InputError, ToolMissing, alternatives
from codegen.target import Target

from .programs import Tool


class Toolchain(Protocol):
    """A backend's `toolchain` module."""

    @property
    def TOOLS(self) -> Sequence[Tool]: ...

    OBJDUMP: Tool

    def translate(self, target: Target, source: Path, output: Path, flags: Sequence[str]) -> None:
        """Makes an object from a .S, .s or .c file."""

    def link(self, target: Target, objects: Sequence[Path], output: Path) -> None:
        """Links at the addresses that the simulator expects, with no start-up code."""


@dataclass(frozen=True)
class Segment:
    address: int
    data: bytes
    writable: bool

    @property
    def end(self) -> int:
        return self.address + len(self.data)


@dataclass(frozen=True)
class Image:
    """A linked program, with each section at the address where it runs."""

    target: Target
    path: Path
    symbols: Mapping[str, int]
    segments: tuple[Segment, ...]

    def address(self, name: str) -> int:
        if name not in self.symbols:
            raise InputError(
                f"the assembly defines no symbol '{name}'", hint=alternatives(name, self.symbols)
            )
        return self.symbols[name]

    def flat(self, start: int, stop: int) -> bytes:
        """Memory from `start` to the end of the last segment below `stop`."""
        memory = bytearray()
        for segment in sorted(self.segments, key=lambda segment: segment.address):
            if start <= segment.address < stop:
                memory += bytes(segment.address - start - len(memory)) + segment.data
        return bytes(memory)


def assemble(target: Target, source: Path, output: Path, flags: Sequence[str] = ()) -> Path:
    """Makes the object that a firmware build would."""
    toolchain = target.simulation.toolchain
    toolchain.translate(target, source.absolute(), output, flags)
    return output


def build_image(
    target: Target, sources: Sequence[Path], folder: Path, flags: Sequence[str] = ()
) -> Image:
    """Links .S, .s, .c and .o files for the simulator, leaving the objects in `folder`."""
    toolchain = target.simulation.toolchain
    flags = [*target.simulation.driver.FLAGS, *flags]
    objects = [
        source
        if source.suffix == ".o"
        else assemble(target, source, folder / f"{index}-{source.stem}.o", flags)
        for index, source in enumerate(sources)
    ]
    toolchain.link(target, objects, folder / "image.elf")
    return read_image(target, folder / "image.elf")


def read_image(target: Target, path: Path) -> Image:
    try:
        from elftools.elf.constants import SH_FLAGS
        from elftools.elf.elffile import ELFFile
        from elftools.elf.sections import SymbolTableSection
    except ImportError as error:
        raise ToolMissing(
            "the Python package pyelftools is not installed",
            hint="get it with: pip install pyelftools",
        ) from error
    symbols: dict[str, int] = {}
    segments = []
    with path.open("rb") as stream:
        for section in ELFFile(stream).iter_sections():
            if isinstance(section, SymbolTableSection):
                # Global symbols come last in the table, so they win over local namesakes.
                symbols = {
                    symbol.name: symbol["st_value"]
                    for symbol in section.iter_symbols()
                    if symbol.name
                    and symbol["st_info"]["type"] != "STT_FILE"
                    and symbol["st_shndx"] != "SHN_UNDEF"
                }
            elif section["sh_flags"] & SH_FLAGS.SHF_ALLOC and section["sh_size"]:
                writable = bool(section["sh_flags"] & SH_FLAGS.SHF_WRITE)
                segments.append(Segment(section["sh_addr"], section.data(), writable))
    return Image(target, path, symbols, tuple(segments))
