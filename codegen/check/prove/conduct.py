"""Proves an op's timing and conduct."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from itertools import chain

from .execute.call import Call, Overlay
from .execute.code import Code
from .execute.search.liveness import Liveness
from .execute.summaries import Summaries
from .formulas import FormulaProver
from .samples import Sample, described, lengths_in
from .subject import Export
from .verdict import CONDUCT, TIMING, Failure, Status, Verdict, unproved, wrong

MOST_SAMPLES, MOST_SAMPLED_STEPS = 60, 300_000
LONGEST_SUSPECT = 20_000


@dataclass
class _Runs:
    """The runs of one op, and what they have seen so far."""

    code: Code
    export: Export
    formulas: FormulaProver
    depth: int = 0
    steps: int = 0
    allowances: set[str] = field(default_factory=set)
    marks: set[int] = field(default_factory=set)
    leftover: Failure | None = None
    """Secrets that are left behind, which stops no other check."""

    suspects: list[Sample] = field(default_factory=list)
    """Lengths at which a bound that was not shown may fail."""

    def follow(self, sample: Sample) -> None:
        """Inputs count as secret and unknown, which covers whatever an alias writes into them."""
        contract = self.export.contract
        public = {each.name for each in contract.arguments if each.public}
        for overlay in self.export.overlays(lambda *pair: not public.isdisjoint(pair)):
            self._run(overlay, sample, summarises=True, coarse=True)

    def _run(self, overlay: Overlay, sample: Sample, summarises: bool, coarse: bool) -> None:
        contract = self.export.contract
        call = Call(self.code, contract, overlay, sample)
        everything = frozenset(self.code.architecture.LOCATIONS)
        call.explorer.keeps_only_ranges = call.explorer.folds = coarse
        call.machine.liveness = Liveness(self.code, everything) if coarse else None
        if not contract.promises:
            call.explorer.on_call = partial(self.formulas.note_call, call.machine)
        if summarises:
            call.explorer.summaries = Summaries(call.machine)
        try:
            state = call.run()
        except Failure:
            if coarse and (call.explorer.has_marked or call.machine.solver.questions):
                return self._run(overlay, sample, summarises, coarse=False)
            if call.explorer.summaries and call.explorer.summaries.were_used:
                # A summary forgets how data was computed, which a check may have needed.
                return self._run(overlay, sample, summarises=False, coarse=False)
            found = not sample and call.publics_where(call.machine.suspected, LONGEST_SUSPECT)
            self.suspects += [found] if found else []
            raise
        try:
            call.check_residue(state)
        except Failure as failure:
            failure.address = call.machine.site
            self.leftover = self.leftover or failure
        if not (sample or overlay):
            self.export.general_runs.append(call)
        self.depth = max(self.depth, call.machine.depth)
        self.steps += call.machine.time
        self.allowances |= call.machine.used
        self.marks |= call.explorer.declassified
        call.explorer.tidy()


def timing_and_conduct(code: Code, export: Export, formulas: FormulaProver) -> list[Verdict]:
    """For every length if that works. Samples then serve only to find an input that fails."""
    runs, contract = _Runs(code, export, formulas), export.contract
    try:
        runs.follow({})
        return _concluded(runs, Status.PROVED, ", for every length" * bool(lengths_in(contract)))
    except Failure as failure:
        first = failure
    numbers = contract.public_numbers()
    if not numbers:
        return _stopped(runs, first, "")
    suspects, runs, count = runs.suspects, _Runs(code, export, formulas), 0
    for count, sample in enumerate(chain(suspects, export.samples(numbers)), 1):
        try:
            runs.follow(sample)
        except Failure as failure:
            return _stopped(runs, failure, f", where {described(sample)}")
        if count >= MOST_SAMPLES or runs.steps > MOST_SAMPLED_STEPS:
            break
    if not count or not lengths_in(contract) or first.status is Status.WRONG:
        first.status = Status.NOT_PROVED if lengths_in(contract) else first.status
        return _stopped(runs, first, "")
    at = code.listing.describe(first.address)
    return _concluded(runs, Status.PARTLY, f", at {count} samples (in general {first} at {at})")


def _stopped(runs: _Runs, failure: Failure, context: str) -> list[Verdict]:
    name, other = runs.export.contract.name, TIMING if failure.claim == CONDUCT else CONDUCT
    verdicts = [
        failure.verdict(name, runs.code.listing.describe, context),
        Verdict(
            name, other, Status.NOT_PROVED, f"the run stopped at the failure of {failure.claim}"
        ),
    ]
    return sorted(verdicts, key=lambda verdict: verdict.claim != TIMING)


def _concluded(runs: _Runs, status: Status, scope: str) -> list[Verdict]:
    contract, stack, describe = runs.export.contract, runs.export.stack, runs.code.listing.describe
    detail = f"no secret decides a path, an address or a time in {runs.steps} instructions"
    detail += ", or is left behind"
    detail += "".join(f", but for allowed {each}" for each in sorted(runs.allowances))
    if runs.marks:
        detail += f", with {len(runs.marks)} declassified words"
    timing = Verdict(contract.name, TIMING, status, detail + scope)
    if runs.marks and not contract.declassifies:
        cause = "the assembly declassifies a value, and the source does not"
        timing = unproved(TIMING, cause, min(runs.marks)).verdict(contract.name, describe)
    elif runs.leftover:
        timing = runs.leftover.verdict(contract.name, describe)

    detail = f"it keeps its ABI and its bounds, in exactly {runs.depth} bytes of stack"
    if stack is not None and runs.depth < stack:
        detail += f", of the {stack} that it claims"
    conduct = Verdict(contract.name, CONDUCT, status, detail + scope)
    if stack is not None and runs.depth > stack:
        cause = f"it uses {runs.depth} bytes of stack, and claims {stack}"
        conduct = wrong(CONDUCT, cause).verdict(contract.name, describe)
    return [timing, conduct]
