"""`codegen verify`: assembles a unit, and tests it against the oracle in a simulator."""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from codegen.errors import CheckFailed, InputError
from codegen.options import make_options, split
from codegen.target import find_target

from .arguments import Allow, Cpu, Isa, Json, Ops, Opt, Prefix, Reserve, Seed, Sources

if TYPE_CHECKING:
    from codegen.check.simulate.compare import Report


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
    count: Annotated[
        int | None,
        typer.Option("--count", metavar="N", min=1, help="Cases for each op; by default 8 to 400."),
    ] = None,
    seed: Seed = 1,
    as_json: Json = False,
) -> None:
    """Run the assembled ops in a simulator, and compare them with the source's interpreter."""
    from codegen.check.simulate.compare import check_op, default_count
    from codegen.check.simulate.producers import find_producers
    from codegen.check.subject import prepare

    target, options = find_target(isa, cpu), make_options(opt, allow, reserve, prefix)
    if prove and target.portable:
        raise InputError(
            "--prove reads assembly, and portable C has none",
            hint="leave --prove out, or give a CPU",
        )
    reports = []
    with tempfile.TemporaryDirectory() as folder:
        subject = prepare(sources or [], split(op), target, options, Path(folder), asm)
        for function in subject.ops:
            promise = subject.promises[function.name]
            reports.append(
                check_op(
                    subject.image,
                    function,
                    options,
                    count or default_count(promise.typical),
                    seed,
                    promise,
                    find_producers(subject.program, function, target, options),
                )
            )
            if not as_json:
                print("\n".join(_describe(reports[-1])), flush=True)
        proof = None
        if prove:
            from codegen.check.proof import prove_assembly

            proof = prove_assembly(
                subject.code,
                target,
                options,
                subject.program,
                [function.name for function in subject.ops],
            )

    failed = [report.op for report in reports if report.failed]
    status = "wrong" if failed else str(proof.status) if proof else "passed"
    if as_json:
        print(
            json.dumps(
                {
                    **(proof.as_json() if proof else {}),
                    "cpu": target.cpu,
                    "status": status,
                    "ops": [asdict(report) for report in reports],
                },
                indent=1,
            )
        )
    elif proof:
        print(proof)
    if failed:
        raise CheckFailed(f"wrong on the {target.cpu}: {', '.join(failed)}")
    if proof and not proof.proved:
        raise CheckFailed(f"{status} on the {target.cpu}")


def _describe(report: "Report") -> Iterator[str]:
    total = sum(report.kinds.values())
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
        figures.insert(
            0,
            f"the op refuses {'all' if report.refused == total else report.refused}"
            " of them, as its source does",
        )
    yield "; ".join(
        [f"{report.op}: passed {total} cases under {report.simulator} ({kinds})", *figures]
    )
