"""All that `verify` does: assemble, test against the oracle, and prove if asked."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from codegen.cases.known import KnownAnswer, read_answers
from codegen.cases.producers import can_refuse, find_producers
from codegen.errors import InputError, alternatives
from codegen.options import Options
from codegen.target import Target

from .simulate.compare import Report, check_op
from .subject import Subject, prepare

if TYPE_CHECKING:
    from .prove.verdict import Report as Proof


@dataclass(frozen=True)
class Verification:
    cpu: str
    ops: Sequence[Report]
    proof: "Proof | None" = None

    @property
    def status(self) -> str:
        """One of wrong, not proved, passed, partly proved and proved."""
        proved = str(self.proof.status) if self.proof else "passed"
        if proved == "wrong" or any(report.failed for report in self.ops):
            return "wrong"
        if proved != "proved" and any(report.all_refused for report in self.ops):
            return "not proved"
        return proved

    @property
    def holds(self) -> bool:
        return self.status not in ("wrong", "not proved")

    def as_json(self) -> dict[str, Any]:
        return {
            **(self.proof.as_json() if self.proof else {}),
            "cpu": self.cpu,
            "status": self.status,
            "ops": [asdict(report) for report in self.ops],
        }


def verify_unit(
    sources: Sequence[Path],
    ops: Sequence[str],
    target: Target,
    options: Options,
    *,
    prove: bool = False,
    assembly: Path | None = None,
    vectors: Path | None = None,
    count: int | None = None,
    seed: int = 1,
    aliasing: bool = True,
    tested: Callable[[Report], None] = lambda report: None,
    progress: Callable[[str], None] | None = None,
) -> Verification:
    """`tested` hears of each op as soon as its cases have run, and `progress` of each claim.

    Without `aliasing`, the caller promises that no two arguments are one object.
    """
    if prove and target.portable:
        hint = "leave --prove out, or give a CPU"
        raise InputError("--prove reads assembly, and portable C has none", hint=hint)
    answers = read_answers(vectors) if vectors else []
    reports, proof = [], None
    with tempfile.TemporaryDirectory() as folder:
        subject = prepare(sources, ops, target, options, Path(folder), assembly)
        _check_answers_apply(answers, subject, chosen=bool(ops))
        for op in subject.ops:
            known = [answer for answer in answers if answer.op == op.name]
            needs_producers = known or can_refuse(op)
            producers = (
                find_producers(subject.program, op, target, subject.options)
                if needs_producers
                else ()
            )
            promise = subject.promises[op.name]
            reports.append(
                check_op(
                    subject.image,
                    op,
                    subject.options,
                    count,
                    seed,
                    promise,
                    producers,
                    known,
                    aliasing,
                )
            )
            tested(reports[-1])
        if prove:
            from .proof import prove_assembly

            names = [op.name for op in subject.ops]
            proof = prove_assembly(
                subject.code,
                target,
                subject.options,
                subject.program,
                names,
                aliasing=aliasing,
                progress=progress,
            )
    return Verification(target.cpu, reports, proof)


def _check_answers_apply(answers: Sequence[KnownAnswer], subject: Subject, chosen: bool) -> None:
    """With `--op`, a file may also hold answers for other ops."""
    names = [op.name for op in subject.ops]
    others = [answer for answer in answers if answer.op not in names]
    if others and (not chosen or len(others) == len(answers)):
        cause = f"{others[0].origin} is for {others[0].op!r}, which is not being verified"
        raise InputError(cause, hint=alternatives(others[0].op, names))
