"""An index of the bundled library, from its text, so that a build parses only what it needs."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

LIBRARY = Path(__file__).resolve().parent.parent / "library"
CONVERSIONS = ("_from_bytes", "_to_bytes")

_EXPORT = re.compile(r"^((?://.*\n)*)export ((?:masked fn|fn|gadget) (\w+)[^{]*)", re.MULTILINE)


@dataclass(frozen=True)
class LibraryOp:
    path: Path
    signature: str
    doc: str

    @property
    def module(self) -> str:
        return self.path.stem


@cache
def library_modules() -> dict[str, Path]:
    return {path.stem: path for path in sorted(LIBRARY.rglob("*.cg"))}


@cache
def _texts() -> dict[Path, str]:
    return {path: path.read_text(encoding="utf-8") for path in library_modules().values()}


@cache
def library_ops() -> dict[str, LibraryOp]:
    return {
        name: LibraryOp(path, " ".join(signature.split()), re.sub(r"(?m)^// ?", "", doc).strip())
        for path, text in _texts().items()
        for doc, signature, name in _EXPORT.findall(text)
    }


@cache
def library_conversions() -> dict[str, Path]:
    """The file of each op that comes with a field of the library."""
    return {
        name + suffix: path
        for path, text in _texts().items()
        for name in re.findall(r"^field (\w+)", text, re.MULTILINE)
        for suffix in CONVERSIONS
    }
