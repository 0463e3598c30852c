"""`codegen tune`: searches for a schedule, and writes it as a source."""

import shlex
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from codegen.errors import CheckFailed, InputError
from codegen.files import write_files
from codegen.options import make_options, split
from codegen.target import find_target

from .arguments import Allow, Cpu, Isa, Ops, Opt, Reserve, Seed, Sources

if TYPE_CHECKING:
    from codegen.tools.tune.tuner import Tuner

_DEFAULT_SECONDS = 30
_MARK = "// codegen tune"


def command(
    sources: Sources = None,
    isa: Isa = None,
    cpu: Cpu = None,
    op: Ops = None,
    opt: Opt = "speed",
    allow: Allow = None,
    reserve: Reserve = None,
    seed: Seed = 1,
    seconds: Annotated[
        float | None,
        typer.Option(
            "--seconds",
            "--budget",
            metavar="S",
            min=0,
            help=f"Start no trial after this long; {_DEFAULT_SECONDS} without --trials.",
        ),
    ] = None,
    trials: Annotated[
        int | None,
        typer.Option("--trials", metavar="N", min=0, help="Stop after this many, on any machine."),
    ] = None,
    flash: Annotated[
        int | None,
        typer.Option(
            "--flash", metavar="BYTES", min=0, help="The most flash that the op may take."
        ),
    ] = None,
    stack: Annotated[
        int | None,
        typer.Option(
            "--stack", metavar="BYTES", min=0, help="The most stack that the op may take."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE.cg", help="By default, OP_CPU_schedule.cg."),
    ] = None,
) -> None:
    """Search for a better schedule for one op. Ctrl-C stops early, and keeps the best so far."""
    from codegen.pipeline import load_program
    from codegen.tools.tune.tuner import Goal, Tuner

    target, options = find_target(isa, cpu), make_options(opt, allow, reserve)
    if target.portable:
        raise InputError("portable C has no cycles to tune", hint="give another --isa or --cpu")
    ops = load_program(sources or [], split(op), target, options).ops
    own = [name for name in ops if not name.endswith(("_from_bytes", "_to_bytes"))]
    if len(own) != 1:
        hint = f"give --op with one of {', '.join(own)}" if own else "give another --op"
        raise InputError("tune takes one op of a source or of the library", hint=hint)
    path = output or Path(f"{own[0]}_{target.cpu.replace('-', '_')}_schedule.cg")
    if path.is_file() and not path.read_bytes().startswith(_MARK.encode()):
        raise InputError(f"{path} exists, and was not written by tune", hint="give another -o")
    started = time.monotonic()
    tuner = Tuner(sources or [], own[0], target, options, Goal(flash, stack), seed)
    if seconds is None and trials is None:
        seconds = _DEFAULT_SECONDS
    with suppress(KeyboardInterrupt):
        _run(tuner, started, seconds, trials)
    if tuner.goal.excess(tuner.cost):
        raise CheckFailed(
            f"no schedule in {tuner.trials} trials fits; the nearest takes "
            f"{tuner.cost.flash:,} bytes of flash and {tuner.cost.stack:,} of stack",
            hint="search for longer, raise the limit, or give --opt size",
        )
    write_files({path: tuner.schedule()})
    words = [
        "codegen",
        "build",
        *map(str, sources or []),
        str(path),
        "--cpu",
        target.cpu,
        "--op",
        own[0],
        *(["--opt", options.opt] if options.opt != "speed" else []),
        *(["--allow", ",".join(sorted(options.allow))] if options.allow else []),
        *(["--reserve", ",".join(options.reserve)] if options.reserve else []),
    ]
    print(f"{tuner.schedule()}\nwrote {path}; use it with\n  {shlex.join(words)}")


def _run(tuner: "Tuner", started: float, seconds: float | None, trials: int | None) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    def done() -> float:
        limits = ((time.monotonic() - started, seconds), (tuner.trials, trials))
        return max(used / most if most else 1 for used, most in limits if most is not None)

    console, search = Console(stderr=True), tuner.search()
    columns = (
        TextColumn("tuning"),
        BarColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}"),
    )
    with Progress(*columns, console=console, transient=console.is_terminal) as progress:
        task = progress.add_task("", total=1)
        while done() < 1 and next(search, False) is None:
            progress.update(
                task,
                completed=done(),
                description=(
                    f"{tuner.trials} trials, best {tuner.cost.cycles:,} cycles "
                    f"in {tuner.cost.flash:,} bytes"
                ),
            )
