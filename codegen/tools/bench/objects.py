"""The flash and RAM that some functions of a set of object files need."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from codegen.check.image import Image
from codegen.target import Target


@dataclass(eq=False)
class _Section:
    data: bytes
    in_flash: bool
    in_ram: bool
    needs: list["_Section | str"] = field(default_factory=list)


class Objects:
    def __init__(self, paths: Sequence[Path], target: Target) -> None:
        self.symbols: dict[str, tuple[_Section, int, int]] = {}
        self.constants_in_ram = target.capabilities.separate_flash
        for path in paths:
            self._read(path)

    def _read(self, path: Path) -> None:
        from elftools.elf.constants import SH_FLAGS
        from elftools.elf.elffile import ELFFile
        from elftools.elf.relocation import RelocationSection
        from elftools.elf.sections import SymbolTableSection

        with path.open("rb") as stream:
            found = list(ELFFile(stream).iter_sections())
            sections = {
                n: _Section(
                    each.data(),
                    each["sh_type"] != "SHT_NOBITS",
                    bool(each["sh_flags"] & SH_FLAGS.SHF_WRITE)
                    or self.constants_in_ram
                    and each.name.startswith(".rodata"),
                )
                for n, each in enumerate(found)
                if each["sh_flags"] & SH_FLAGS.SHF_ALLOC
            }
            symbols = [
                symbol
                for each in found
                if isinstance(each, SymbolTableSection)
                for symbol in each.iter_symbols()
            ]
            for symbol in symbols:
                if symbol["st_shndx"] in sections and symbol["st_info"]["bind"] != "STB_LOCAL":
                    self.symbols[symbol.name] = (
                        sections[symbol["st_shndx"]],
                        symbol["st_value"],
                        symbol["st_size"],
                    )
            for each in found:
                if isinstance(each, RelocationSection) and each["sh_info"] in sections:
                    targets = (symbols[entry["r_info_sym"]] for entry in each.iter_relocations())
                    sections[each["sh_info"]].needs += [
                        sections.get(symbol["st_shndx"], symbol.name) for symbol in targets
                    ]

    def content(self, name: str) -> bytes | None:
        if name not in self.symbols:
            return None
        section, start, size = self.symbols[name]
        return section.data[start : start + size]

    def reached(self, functions: Sequence[str], image: Image) -> tuple[int, int]:
        """Flash and static RAM, counting each section once, and the run-time helpers called."""
        seen: set[_Section | str] = set()
        pending: list[_Section | str] = list(functions)
        while pending:
            item = pending.pop()
            item = self.symbols[item][0] if isinstance(item, str) and item in self.symbols else item
            if item not in seen:
                seen.add(item)
                pending += [] if isinstance(item, str) else item.needs
        sections = [each for each in seen if isinstance(each, _Section)]
        helpers = {
            image.symbols[each] for each in seen if isinstance(each, str) and each in image.symbols
        }
        return (
            sum(len(each.data) for each in sections if each.in_flash) + _sizes(image, helpers),
            sum(len(each.data) for each in sections if each.in_ram),
        )


def _sizes(image: Image, addresses: set[int]) -> int:
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    with image.path.open("rb") as stream:
        sizes = {
            symbol["st_value"]: symbol["st_size"]
            for each in ELFFile(stream).iter_sections()
            if isinstance(each, SymbolTableSection)
            for symbol in each.iter_symbols()
            if symbol["st_size"]
        }
    return sum(sizes.get(address, 0) for address in addresses)
