"""Proves the three claims for each op of a linked unit."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from codegen.contract.claims import Contract, is_floor
from codegen.front import nodes
from codegen.target import Target

from .conduct import timing_and_conduct
from .division.lemmas import inverters, verdict_on
from .execute.call import Call, Overlay
from .execute.code import Code, Policy
from .execute.listing import Listing
from .formulas import FormulaProver
from .result import WordResult, prove_callee
from .subject import Export
from .verdict import RESULT, Failure, Report, Status, Verdict
from .words.callees import Callees

Progress = Callable[[str], None]
FEW_ALIASES = 4


def prove_unit(
    listing: Listing,
    policy: Policy,
    exports: Sequence[Export],
    private: Sequence[Contract] = (),
    progress: Progress | None = None,
    functions: Sequence[Export] = (),
) -> Report:
    """`private` has the formulas that the ops may call, and `functions` the word code."""
    code = Code(listing, policy)
    formulas, verdicts = FormulaProver(code, private), list[Verdict]()
    relied: dict[str, set[str]] = {}
    tell = progress or (lambda _: None)
    callees = Callees(code, formulas, functions, prove_callee, tell)
    with _room():
        for export in exports:
            formulas.unstated_calls.clear()
            callees.relied_on.clear()
            tell(f"{export.contract.name}: timing and conduct")
            checks = timing_and_conduct(code, export, formulas)
            tell(f"{export.contract.name}: result")
            verdicts += [_result(code, export, callees), *checks]
            relied[export.contract.name] = set(callees.relied_on)
        private_verdicts = formulas.private_verdicts(tell)
    divisions = dict[nodes.Function, Target]()
    for export in exports:
        for invert in inverters(export.source) if export.source else ():
            divisions[invert] = export.target
            relied[export.contract.name].add(invert.name)
    private_verdicts += [verdict_on(*each) for each in divisions.items()]
    failed = {each.function for each in private_verdicts if each.status is not Status.PROVED}
    verdicts = [_resting_on(each, failed & relied.get(each.function, set())) for each in verdicts]
    return Report(listing.core.cpu, verdicts + private_verdicts)


def _result(code: Code, export: Export, callees: Callees) -> Verdict:
    contract = export.contract
    if contract.promises and export.original:
        # Code by another hand may reduce in its own way, which only the formula allows.
        words = WordResult(code, export, callees).verdict()
        if words.status in (Status.PROVED, Status.WRONG):
            return words
    if contract.promises:
        whole = callees.formulas.verdict(contract, _overlays(code, export))
        # What shifts a product may have been built as several formulas, with word code between.
        if (
            whole.status is Status.NOT_PROVED
            and export.source
            and any(map(is_floor, contract.terms))
        ):
            parts = WordResult(code, export, callees).verdict()
            return parts if parts.status in (Status.PROVED, Status.WRONG) else whole
        return whole
    if export.source is None:
        return Verdict(contract.name, RESULT, Status.PARTLY, "word code needs its source")
    return WordResult(code, export, callees).verdict()


def _overlays(code: Code, export: Export) -> list[Overlay]:
    """The ways of aliasing grow as a power of the arguments, so many are first cut down."""
    if len(export.contract.aliases) <= FEW_ALIASES:
        return export.overlays()
    call = Call(code, export.contract, keeps_history=True)
    try:
        call.run()
    except Failure:
        return [{}]
    return export.overlays(call.aliasing_matters)


def _resting_on(verdict: Verdict, failed: set[str]) -> Verdict:
    if verdict.claim != RESULT or not failed or verdict.status is Status.WRONG:
        return verdict
    detail = f"it rests on {', '.join(sorted(failed))}"
    return Verdict(verdict.function, RESULT, Status.NOT_PROVED, detail)


@contextmanager
def _room() -> Iterator[None]:
    """Proofs make millions of objects with no cycles among them, and recurse along long sums."""
    limit, collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(limit, 20_000))
    gc.disable()
    gc.freeze()  # the few collections then skip the compiler's objects
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        gc.unfreeze()
        if collecting:
            gc.enable()
