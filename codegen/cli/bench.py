"""`codegen bench`: cycles, RAM and code size, and a ranking after FELICS."""

import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from codegen.errors import CheckFailed, InputError
from codegen.files import write_files
from codegen.options import ALLOWANCES, OPTIMISATIONS, one_of, split
from codegen.target import find_target
from codegen.tools.bench.model import DEVICES, SCENARIOS

from .arguments import Json

if TYPE_CHECKING:
    from codegen.tools.bench.merit import Weights

_FORMATS = ("table", "csv", "json", "markdown", "html")
_SUFFIXES = {".txt": "table", ".csv": "csv", ".json": "json", ".md": "markdown", ".html": "html"}


def command(
    sources: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[SOURCE ...]",
            help="A .cg file, or a folder or files of C or assembly with FELICS's function names. "
            "By default, the library's ciphers.",
        ),
    ] = None,
    op: Annotated[
        list[str] | None,
        typer.Option("--op", metavar="A,B", help="Ciphers by name, or any other ops."),
    ] = None,
    library: Annotated[
        bool, typer.Option("--library", help="Rank the sources among the library's ciphers.")
    ] = False,
    isa: Annotated[
        list[str] | None,
        typer.Option("--isa", metavar="A,B", help="The devices, by instruction set."),
    ] = None,
    cpu: Annotated[
        list[str] | None,
        typer.Option("--cpu", metavar="A,B", help=f"By default {', '.join(DEVICES)}."),
    ] = None,
    scenario: Annotated[
        list[str] | None,
        typer.Option(
            "--scenario", metavar="A,B", help=f"Any of {', '.join(SCENARIOS)}; by default all."
        ),
    ] = None,
    opt: Annotated[
        list[str] | None, typer.Option("--opt", metavar="speed|size", help="By default both.")
    ] = None,
    allow: Annotated[
        list[str] | None,
        typer.Option(
            "--allow",
            metavar="A,B|none",
            help="One timing policy. By default, both none and lookups.",
        ),
    ] = None,
    weights: Annotated[
        str,
        typer.Option(
            "--weights",
            metavar="CODE,RAM,CYCLES",
            help="For the figure of merit; also by name, as in cycles=2.",
        ),
    ] = "1,1,1",
    minima: Annotated[
        str,
        typer.Option(
            "--minima", metavar="pool|felics", help="This run's, or FELICS's frozen ones."
        ),
    ] = "pool",
    format_: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="|".join(_FORMATS),
            help="By default a table, or what the output's suffix says.",
        ),
    ] = None,
    as_json: Json = False,
    output: Annotated[
        list[Path] | None,
        typer.Option(
            "-o", "--output", metavar="FILE", help="Write here. It may be given several times."
        ),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option("-j", "--jobs", metavar="N", min=1, help="Processes; by default one a core."),
    ] = None,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Measure everything again.")] = False,
) -> None:
    """Measure ciphers or other ops on each device, check their answers, and rank them."""
    from rich.console import Console
    from rich.progress import track

    from codegen.tools.bench import formats
    from codegen.tools.bench.entries import find_entries
    from codegen.tools.bench.merit import make_report
    from codegen.tools.bench.page import as_html
    from codegen.tools.bench.runner import plan, run_jobs

    asked = "json" if as_json else format_ and one_of("--format", format_, _FORMATS)
    files = {path: asked or _format_of(path) for path in output or ()}
    cpus, chosen = _devices(split(isa), split(cpu)), _weights(weights)
    frozen = one_of("--minima", minima, ("pool", "felics")) == "felics"
    opts = [one_of("--opt", each, OPTIMISATIONS) for each in split(opt)] or OPTIMISATIONS
    allowed = sorted({one_of("--allow", each, (*ALLOWANCES, "none")) for each in split(allow)})
    policies = (
        [tuple(each for each in allowed if each != "none")] if allowed else [(), ("lookups",)]
    )
    scenarios = [one_of("--scenario", each, tuple(SCENARIOS)) for each in split(scenario)]
    entries = find_entries(sources or [], split(op), library)
    planned = plan(entries, scenarios, cpus, opts, policies)
    if not planned:
        kinds = tuple({entry.kind for entry in entries})
        raise InputError(
            "there is nothing to measure in these scenarios",
            hint="choose from " + ", ".join(each for each in SCENARIOS if each.startswith(kinds)),
        )
    console = Console(stderr=True)
    results = {
        each.job: each
        for each in track(
            run_jobs(planned, jobs, not no_cache),
            "Measuring",
            total=len(planned),
            console=console,
            transient=True,
            disable=not console.is_terminal,
        )
    }
    report = make_report([results[job] for job in planned], cpus, chosen, frozen)
    writers = dict(
        zip(
            _FORMATS,
            (formats.as_table, formats.as_csv, formats.as_json, formats.as_markdown, as_html),
            strict=True,
        )
    )
    write_files({path: writers[name](report) for path, name in files.items()})
    print(
        f"wrote {', '.join(map(str, files))}\n" if files else writers[asked or "table"](report),
        end="",
        flush=True,
    )
    for failure in report.failures:
        print(f"failed: {formats.describe_failure(failure)}", file=sys.stderr)
    if report.failures:
        raise CheckFailed(f"{len(report.failures)} of {len(planned)} runs failed")


def _format_of(path: Path) -> str:
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(
            f"cannot tell the format of {path}",
            hint=f"end its name in {', '.join(_SUFFIXES)}, or give --format",
        )
    return _SUFFIXES[path.suffix.lower()]


def _devices(isas: list[str], cpus: list[str]) -> list[str]:
    """An instruction set stands for FELICS's device of that kind, if it has one."""
    usual = {find_target(cpu=cpu).isa: find_target(cpu=cpu) for cpu in DEVICES}
    targets = [
        *(usual.get(isa.lower()) or find_target(isa) for isa in isas),
        *(find_target(cpu=cpu) for cpu in cpus),
    ]
    if any(target.portable for target in targets):
        raise InputError(
            "portable C has no cycles to count", hint=f"choose from {', '.join(DEVICES)}"
        )
    return list(dict.fromkeys(target.cpu for target in targets)) or list(DEVICES)


def _weights(text: str) -> "Weights":
    from codegen.tools.bench.merit import Weights

    items = [item.strip().lower().rpartition("=") for item in text.split(",")]
    try:
        named = {name.strip(): float(number) for name, _, number in items if name}
        plain = [float(number) for name, _, number in items if not name]
        weights = Weights(*plain, **named)
        values = [weights.code, weights.ram, weights.cycles]
        if len(plain) in (0, 3) and all(0 <= each < math.inf for each in values) and any(values):
            return weights
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"--weights cannot be '{text}'",
        hint="give three numbers, none negative and "
        "not all 0, as in 1,1,2; or name them, as in code=1,ram=0,cycles=2",
    )
