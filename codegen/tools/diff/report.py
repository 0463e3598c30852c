"""Changes as text for a terminal, as Markdown and as JSON."""

import json
import re
from collections.abc import Iterator, Sequence

from .changes import FIGURES, Change
from .listing import Line
from .matching import REAL, Edit

_CONTEXT = 2
_MARKDOWN_LINES = 300
"""For each function. A pull request's comment has a limit on its size."""
_HEADINGS = ["file", "function", *FIGURES, "instructions"]
_COLOURS = {"-": "31", "+": "32", "~": "36", ">": "36", "@": "2"}


def _figure(change: Change, figure: str) -> str:
    before, after = (change.old or {}).get(figure), (change.new or {}).get(figure)
    growth = change.growth(figure)
    if growth and before is not None:
        share = f", {growth / before:+.1%}" if before else ""
        return f"{before} -> {after} ({growth:+}{share})"
    return str(next((each for each in (after, before) if each is not None), "-"))


def _verdict(change: Change) -> str:
    if change.status in ("added", "removed"):
        return f"function {change.status}"
    counts = ", ".join(f"{count} {kind}" for kind, count in change.counts.items() if count)
    return {"changed": counts, "equivalent": f"no real change: {counts}"}.get(change.status, "-")


def _rows(changes: Sequence[Change]) -> list[list[str]]:
    return [
        [each.file, each.function, *(_figure(each, figure) for figure in FIGURES), _verdict(each)]
        for each in changes
        if each.status != "same"
    ]


def _summary(changes: Sequence[Change]) -> str:
    differing = sum(each.status != "same" for each in changes)
    return f"Functions and tables that differ: {differing} of {len(changes)}."


def _hunks(edits: Sequence[Edit], everything: bool) -> Iterator[str]:
    """`-` and `+` mark real changes; `~` is renamed and `>` is moved."""
    shown = sorted(
        {
            near
            for index, edit in enumerate(edits)
            if edit.kind in REAL or everything and edit.kind != "same"
            for near in range(max(index - _CONTEXT, 0), min(index + _CONTEXT + 1, len(edits)))
        }
    )
    for previous, index in zip([-2, *shown], shown, strict=False):
        edit = edits[index]
        if index != previous + 1:
            line = edit.new or edit.old
            yield f"@@ line {line.number if line else 0}"
        if edit.kind == "changed" and str(edit.old) == str(edit.new):
            yield f"! {edit.new!s:32} (takes another value than before)"
        elif edit.kind in REAL:
            yield from (
                f"{sign} {line}" for sign, line in (("-", edit.old), ("+", edit.new)) if line
            )
        elif edit.kind == "same":
            yield f"  {edit.new}"
        elif edit.old and edit.kind == "moved":
            yield f"> {edit.new!s:32} (moved from line {edit.old.number})"
        else:
            yield f"~ {edit.new!s:32} (was {edit.old})"


def as_text(changes: Sequence[Change], everything: bool, colour: bool) -> str:
    lines = []
    for change in changes:
        if hunks := list(_hunks(change.edits, everything)):
            lines.append(f"{change.file}: {change.function}")
            lines += [
                f"\x1b[{_COLOURS[line[0]]}m{line}\x1b[0m"
                if colour and line[0] in _COLOURS
                else line
                for line in map(_printable, hunks)
            ]
            lines.append("")
    if rows := _rows(changes):
        table = [[_printable(cell) for cell in row] for row in (_HEADINGS, *rows)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    return "\n".join([*lines, _summary(changes)])


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else "?" for each in text)


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_|<\[\]&~@#]", lambda found: f"&#{ord(found[0])};", _printable(text))


def _code(text: str) -> str:
    """A name, which must stay text whatever it holds."""
    return f"`{text}`" if re.fullmatch(r"[\w./+$ -]+", text) else _escaped(text)


def as_markdown(changes: Sequence[Change], everything: bool) -> str:
    lines = [_summary(changes)]
    if rows := _rows(changes):
        table = [
            [each.capitalize() for each in _HEADINGS],
            ["---"] * len(_HEADINGS),
            *([_code(file), _code(name), *rest] for file, name, *rest in rows),
        ]
        lines += ["", *(f"| {' | '.join(row)} |" for row in table)]
    for change in changes:
        if hunks := list(_hunks(change.edits, everything)):
            cut = [f"... and {len(hunks) - _MARKDOWN_LINES} more lines"]
            lines += [
                "",
                f"<details><summary>{_escaped(change.file)}: {_escaped(change.function)}</summary>",
                "",
                "```diff",
                *hunks[:_MARKDOWN_LINES],
                *cut * (len(hunks) > _MARKDOWN_LINES),
                "```",
                "",
                "</details>",
            ]
    return "\n".join(lines)


def as_json(changes: Sequence[Change], regressions: Sequence[str]) -> str:
    def line(found: Line | None) -> dict[str, object] | None:
        return None if found is None else {"line": found.number, "text": str(found)}

    functions = [
        {
            "file": change.file,
            "function": change.function,
            "status": change.status,
            **{
                figure: {
                    "old": (change.old or {}).get(figure),
                    "new": (change.new or {}).get(figure),
                    "change": change.growth(figure),
                }
                for figure in FIGURES
            },
            "instructions": change.counts,
            "edits": [
                {"kind": edit.kind, "old": line(edit.old), "new": line(edit.new)}
                for edit in change.edits
                if edit.kind != "same"
            ],
        }
        for change in changes
    ]
    return json.dumps({"functions": functions, "regressions": list(regressions)}, indent=1)
