"""`codegen verify`: assembles a unit, and tests it against the oracle in a simulator."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from codegen.errors import CheckFailed
from codegen.options import make_options, split
from codegen.target import find_target

from .arguments import Allow, Cpu, Isa, Json, Ops, Opt, Prefix, Reserve, Seed, Sources

if TYPE_CHECKING:
    from codegen.check.simulate.compare import Report

_LINES_SHOWN = 12


def command(
    sources: Sources = None,
    isa: Isa = None,
    cpu: Cpu = None,
    op: Ops = None,
    opt: Opt = "speed",
    allow: Allow = None,
    reserve: Reserve = None,
    prefix: Prefix = "",
    prove: Annotated[
        bool, typer.Option("--prove", help="Also prove the result, the timing and the conduct.")
    ] = False,
    asm: Annotated[
        Path | None,
        typer.Option(
            "--asm", metavar="FILE.S", help="Check this assembly, in place of a fresh build."
        ),
    ] = None,
    vectors: Annotated[
        Path | None,
        typer.Option("--vectors", metavar="FILE.json", help="Known answers, to run as well."),
    ] = None,
    no_alias: Annotated[
        bool, typer.Option("--no-alias", help="The caller never passes one object twice.")
    ] = False,
    count: Annotated[
        int | None,
        typer.Option("--count", metavar="N", min=1, help="Cases for each op; by default 8 to 400."),
    ] = None,
    seed: Seed = 1,
    as_json: Json = False,
) -> None:
    """Run the assembled ops in a simulator, and compare them with the source's interpreter."""
    from codegen.check.verification import verify_unit

    def show(report: "Report") -> None:
        if not as_json:
            print("\n".join(_describe(report)), flush=True)

    target, options = find_target(isa, cpu), make_options(opt, allow, reserve, prefix)
    found = verify_unit(
        sources or [],
        split(op),
        target,
        options,
        prove=prove,
        assembly=asm,
        vectors=vectors,
        count=count,
        seed=seed,
        aliasing=not no_alias,
        tested=show,
        progress=partial(print, file=sys.stderr) if sys.stderr.isatty() else None,
    )
    if as_json:
        print(json.dumps(found.as_json(), indent=1))
    elif found.proof:
        print(found.proof)
    if failed := [report.op for report in found.ops if report.failed]:
        raise CheckFailed(f"wrong on the {target.cpu}: {', '.join(failed)}")
    if not found.holds:
        refused = [report.op for report in found.ops if report.all_refused]
        hint = f"no case reached the success of {', '.join(refused)}: give one with --vectors"
        raise CheckFailed(f"{found.status} on the {target.cpu}", hint=hint if refused else "")


def _describe(report: "Report") -> Iterator[str]:
    total = report.cases
    if failure := report.failure:
        yield (
            f"{report.op}: wrong on {report.failed} of {total} cases under {report.simulator}, "
            f"with --seed {report.seed} --count {total}. The first is {failure.kind}:"
        )
        yield from (f"  input {name} = {value}" for name, value in failure.inputs.items())
        yield from (
            f"  {line}" for text in failure.aliasing + failure.problems for line in text.split("\n")
        )
        return
    kinds = ", ".join(f"{count} {kind}" for kind, count in report.kinds.items())
    figures = [f"{report.stack} bytes of stack"] * bool(report.stack)
    if report.cycles:
        span = " to ".join(f"{each:,}" for each in sorted(set(report.cycles)))
        figures.insert(0, f"{span} cycles")
    if report.refused:
        share = "all" if report.all_refused else report.refused
        figures.insert(0, f"the op refuses {share} of them, as its source does")
    verb = "never succeeded in" if report.all_refused else "passed"
    yield "; ".join(
        [f"{report.op}: {verb} {total} cases under {report.simulator} ({kinds})", *figures]
    )
    if lines := report.unreached:
        more = f", and {len(lines) - _LINES_SHOWN} more" if len(lines) > _LINES_SHOWN else ""
        yield f"  no case reached {', '.join(lines[:_LINES_SHOWN])}{more}"
