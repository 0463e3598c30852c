"""Finds where statements end, and checks brackets, before the grammar sees the text.

Every replacement keeps its length, so an offset in the result is one in the source too.
"""

import re
from bisect import bisect_right
from functools import cached_property

from codegen.errors import InputError, Location

from . import limits

_COMMENT = re.compile(r'"[^"\n]*"|//[^\n]*|/\*.*?(?:\*/|\Z)|[^\S\n ]|\ufeff', re.DOTALL)
_STRUCTURE = re.compile(r'"[^"\n]*"|[()\[\]{}]|\n[ \n]*')
_CONTINUES = re.compile(r"[-+*/%&|^<>=.{]|!=|(?:else|computes)\b")
_UNFINISHED = "+-*/%&|^<>=,:~!"
_CLOSER = {"(": ")", "[": "]", "{": "}"}


class Lines:
    def __init__(self, text: str, file: str) -> None:
        self.text = text.replace("\r\n", "\n").replace("\r", "\n")
        self.file = file
        self._starts = [0, *(match.end() for match in re.finditer("\n", self.text))]

    def locate(self, offset: int) -> Location:
        line = bisect_right(self._starts, offset)
        return Location(self.file, line, offset - self._starts[line - 1] + 1)

    def comment_above(self, line: int) -> str:
        found = []
        for above in range(line - 1, 0, -1):
            text = self.text[self._starts[above - 1] : self._starts[above]].strip()
            if not text.startswith("//"):
                break
            found.append(text.lstrip("/").strip())
        return "\n".join(reversed(found))

    def clause(self, start: int) -> str:
        """The text from `start` to the end of its statement or member, on one line."""
        depth, end = 0, start
        while end < len(self.flattened) and (depth or self.flattened[end] not in ",;}"):
            depth += (self.flattened[end] in "([") - (self.flattened[end] in ")]")
            end += 1
        return " ".join(self.flattened[start:end].split())

    @cached_property
    def flattened(self) -> str:
        """The text on one line, with no comments, and with `;` after each statement."""
        text = _COMMENT.sub(self._blank, self.text)
        opened: list[int] = []

        def replace(match: re.Match[str]) -> str:
            found, at = match.group(), match.start()
            if found[0] == "\n":
                inside = bool(opened) and text[opened[-1]] != "{"
                goes_on = inside or _unfinished(text, at) or _CONTINUES.match(text, match.end())
                return (" " if goes_on else ";").ljust(len(found))
            if found in _CLOSER:
                opened.append(at)
                if len(opened) > limits.NESTING:
                    cause = f"brackets nest deeper than the limit of {limits.NESTING}"
                    raise InputError(cause, self.locate(at), "name the inner parts with let")
            elif found[0] != '"':
                self._close(text, opened, at)
            return found

        flat = _STRUCTURE.sub(replace, text)
        if opened:
            bracket = text[opened[-1]]
            cause = f"this '{bracket}' is never closed"
            raise InputError(cause, self.locate(opened[-1]), f"add the '{_CLOSER[bracket]}'")
        return flat

    def _blank(self, match: re.Match[str]) -> str:
        found = match.group()
        if found.startswith("/*") and (len(found) < 4 or not found.endswith("*/")):
            cause = "this comment is never closed"
            raise InputError(cause, self.locate(match.start()), "end it with */")
        return found if found[0] == '"' else " " * len(found)

    def _close(self, text: str, opened: list[int], at: int) -> None:
        if not opened:
            raise InputError(f"this '{text[at]}' closes nothing", self.locate(at), "remove it")
        start = opened.pop()
        if _CLOSER[text[start]] != text[at]:
            where = self.locate(start)
            hint = f"the '{text[start]}' at {where.line}:{where.column} is still open"
            cause = f"expected '{_CLOSER[text[start]]}', found '{text[at]}'"
            raise InputError(cause, self.locate(at), hint)


def _unfinished(text: str, at: int) -> bool:
    while at > 0 and text[at - 1] == " ":
        at -= 1
    return at > 0 and text[at - 1] in _UNFINISHED
