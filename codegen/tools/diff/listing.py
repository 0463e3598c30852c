"""An assembly file, read as text into its functions and tables. No assembler is needed."""

import re
from dataclasses import dataclass, field

_LABEL = re.compile(r"\s*([\w.$]+):(.*)")
_COMMENT = re.compile(r"/\*.*?\*/|//.*|;.*|(?<!\S)@(\s.*)?$")
_DATA = re.compile(r"\.(byte|[248]byte|h?word|short|long|quad|zero|skip|fill|space|asci[iz]|inst)")
_FIGURES = {
    "cycles": r"([\d,]+) cycles",
    "flash": r"([\d,]+) bytes of flash",
    "stack": r"([\d,]+) bytes of stack",
}


@dataclass(frozen=True)
class Line:
    """An instruction, a local label (with the mnemonic ":") or a row of data."""

    number: int
    mnemonic: str
    operands: str

    def __str__(self) -> str:
        if self.mnemonic == ":":
            return f"{self.operands}:"
        return f"{self.mnemonic} {self.operands}".strip()


@dataclass
class Routine:
    name: str
    figures: dict[str, int]
    """What the comment above it says of cycles, flash and stack."""
    exported: bool
    lines: list[Line] = field(default_factory=list)


def read_listing(text: str) -> dict[str, Routine]:
    routines: dict[str, Routine] = {}
    exports = set(re.findall(r"\.globa?l\s+([\w.$]+)", text))
    current, above, in_comment = None, "", False
    for number, raw in enumerate(text.splitlines(), 1):
        code = raw
        if in_comment:
            _, closed, code = raw.partition("*/")
            in_comment = not closed
        code, opened, _ = _COMMENT.sub("", code).partition("/*")
        in_comment = in_comment or bool(opened)
        if label := _LABEL.fullmatch(code):
            name, code = label.groups()
            if not (name.startswith(".") or name.isdigit()):
                current = routines[name] = Routine(name, _figures(above), name in exports)
            elif current:
                current.lines.append(Line(number, ":", name))
        mnemonic, operands = [*code.split(None, 1), "", ""][:2]
        if not mnemonic or mnemonic[0] in "#." and not _DATA.match(mnemonic):
            above += raw + "\n"
        elif current:
            operands = re.sub(r"\s*,\s*", ", ", " ".join(operands.split()))
            current.lines.append(Line(number, mnemonic.lower(), operands))
            above = ""
            if mnemonic == ".byte":
                current.figures["flash"] = current.figures.get("flash", 0) + operands.count(",") + 1
    return routines


def _figures(comment: str) -> dict[str, int]:
    """The first function's comment follows the file's banner, so the last mention counts."""
    found = {name: re.findall(pattern, comment) for name, pattern in _FIGURES.items()}
    return {name: int(numbers[-1].replace(",", "")) for name, numbers in found.items() if numbers}


def function_texts(text: str) -> dict[str, list[str]]:
    return {name: list(map(str, routine.lines)) for name, routine in read_listing(text).items()}


def cpu_of(text: str) -> str | None:
    found = re.search(r"(?:generated for the|--cpu) ([\w-]+)", text)
    return found[1] if found else None
