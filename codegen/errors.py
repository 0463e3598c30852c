"""The failures that a user can meet, each with its exit status."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches


@dataclass(frozen=True)
class Location:
    """A place in a source; lines and columns count from 1."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class CodegenError(Exception):
    """A failure that is reported as a message, with no traceback."""

    status = 2

    def __init__(self, cause: str, location: Location | None = None, hint: str = "") -> None:
        super().__init__(cause, location, hint)
        self.cause, self.location, self.hint = cause, location, hint

    def __str__(self) -> str:
        place = f"{self.location}: " if self.location else ""
        return f"{place}error: {self.cause}" + (f"\n  {self.hint}" if self.hint else "")


class InputError(CodegenError):
    """Bad input or usage. The hint gives the legal alternatives."""


class DoesNotFit(InputError):
    """The unit takes more flash or RAM than its part has."""


class CheckFailed(CodegenError):
    status = 1


class Miscompiled(CheckFailed):
    """The compiler's own check found its code wrong, so nothing is written."""

    def __init__(self, cause: str, location: Location | None = None, hint: str = "") -> None:
        super().__init__(cause, location, hint or "this is a bug in codegen; nothing was written")


class ToolMissing(CodegenError):
    status = 3


def alternatives(name: str, legal: Iterable[str], most: int = 12) -> str:
    """A hint for an unknown name: the nearest legal ones, or else a list of them."""
    by_lower = {choice.lower(): choice for choice in sorted(legal)}
    near = [by_lower[match] for match in get_close_matches(name.lower(), by_lower, 3)]
    if near:
        return f"did you mean {' or '.join(near)}?"
    choices = list(by_lower.values())
    more = ", ..." if len(choices) > most else ""
    return f"choose from {', '.join(choices[:most])}{more}" if choices else ""
