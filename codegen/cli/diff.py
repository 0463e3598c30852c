"""`codegen diff`: what a regeneration changed."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from codegen.errors import CheckFailed, InputError
from codegen.options import one_of, split
from codegen.target import find_target

from .arguments import Cpu, Isa, Json

_SIDE = "A file, a folder, a git revision, or REVISION:PATH."


def command(
    old: Annotated[str, typer.Argument(metavar="OLD", help=_SIDE)],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The same.")] = ".",
    paths: Annotated[
        list[Path] | None,
        typer.Option("--path", metavar="PATH", help="Look only here, within OLD and NEW."),
    ] = None,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print Markdown, for a pull request.")
    ] = False,
    json: Json = False,
    everything: Annotated[
        bool, typer.Option("--all", help="List renamed and moved instructions too.")
    ] = False,
    fail_on_regression: Annotated[
        bool, typer.Option("--fail-on-regression", help="Exit 1 if cycles, flash or stack grow.")
    ] = False,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(
            "--fail-on", metavar="A,B", help="The same, for some of cycles, flash and stack."
        ),
    ] = None,
    tolerance: Annotated[
        float,
        typer.Option("--tolerance", metavar="PERCENT", min=0, help="Growth that does not fail."),
    ] = 0,
    isa: Isa = None,
    cpu: Cpu = None,
) -> None:
    """Show each function's change in cycles, flash, stack and instructions."""
    from codegen.tools.diff import report
    from codegen.tools.diff.changes import FIGURES, find_changes
    from codegen.tools.diff.versions import read_versions

    if json and markdown:
        raise InputError("--json and --markdown exclude each other", hint="give one of them")
    watched = [one_of("--fail-on", each, FIGURES) for each in split(fail_on)]
    before, after = read_versions(old, new, paths or [])
    changes = list(
        find_changes(before.texts, after.texts, find_target(isa, cpu) if isa or cpu else None)
    )
    regressions = [
        f"{change.file}: {change.function}: {figure} grew by {growth}"
        for change in changes
        for figure in watched or FIGURES
        if change.old
        and (growth := change.growth(figure))
        and 100 * growth > tolerance * change.old[figure]
    ]
    if json:
        print(report.as_json(changes, regressions))
    elif markdown:
        print(report.as_markdown(changes, everything))
    else:
        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        print(report.as_text(changes, everything, colour))
    if regressions and (watched or fail_on_regression):
        raise CheckFailed("the new code is worse", hint="\n  ".join(regressions))
