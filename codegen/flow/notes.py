"""Comments for the assembly, which quote the source."""

from functools import cache
from pathlib import Path

from codegen.errors import InputError, Location
from codegen.front.nodes import Program
from codegen.front.syntax.reading import read_source

from .ir import Note

_LONGEST = 72


class Notes:
    def __init__(self, program: Program) -> None:
        self._files = program.files
        self._lines = cache(self._read)
        self.at = cache(self._note)

    def _read(self, name: str) -> list[str]:
        path = (
            name
            if name in self._files
            else next((each for each in self._files if Path(each).name == Path(name).name), name)
        )
        try:
            text = read_source(Path(path), name)
        except InputError:
            return []
        return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")

    def _note(self, location: Location) -> Note:
        lines = self._lines(location.file)
        line = lines[location.line - 1] if 0 < location.line <= len(lines) else ""
        # Only the code is quoted, with even spacing, so that layout cannot change the output.
        text = " ".join(line.split("//")[0].split("/*")[0].split()).rstrip("{; ").lstrip("} ")
        text = "".join(c for c in text.replace("*/", "* /") if " " <= c <= "~" and c != "\\")
        text = text if len(text) <= _LONGEST else text[: _LONGEST - 3] + "..."
        return Note(text or "...", Location(location.file, location.line, 1))
