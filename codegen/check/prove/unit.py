"""Proves the three claims for each op of a linked unit."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from codegen.contract.claims import Contract

from .conduct import timing_and_conduct
from .execute.code import Code, Policy
from .execute.listing import Listing
from .formulas import FormulaProver
from .subject import Export
from .verdict import RESULT, Report, Status, Verdict
from .words.result import WordResult


def prove_unit(
    listing: Listing, policy: Policy, exports: Sequence[Export], private: Sequence[Contract] = ()
) -> Report:
    code = Code(listing, policy)
    formulas, verdicts = FormulaProver(code, private), list[Verdict]()
    relied: dict[str, set[str]] = {}
    with _room():
        for export in exports:
            checks = timing_and_conduct(code, export, formulas)
            verdicts += [_result(code, export, formulas, relied), *checks]
        private_verdicts = formulas.private_verdicts()
    failed = {each.function for each in private_verdicts if each.status is not Status.PROVED}
    verdicts = [_resting_on(each, failed & relied.get(each.function, set())) for each in verdicts]
    return Report(listing.core.cpu, verdicts + private_verdicts)


def _result(
    code: Code, export: Export, formulas: FormulaProver, relied: dict[str, set[str]]
) -> Verdict:
    contract = export.contract
    if contract.promises:
        return formulas.verdict(contract, export.overlays())
    if export.source is None:
        return Verdict(contract.name, RESULT, Status.PARTLY, "word code needs its source")
    result = WordResult(code, export, formulas)
    relied[contract.name] = result.relies_on
    return result.verdict()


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
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if collecting:
            gc.enable()
