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


def prove_unit(
    listing: Listing, policy: Policy, exports: Sequence[Export], private: Sequence[Contract] = ()
) -> Report:
    code = Code(listing, policy)
    formulas, verdicts = FormulaProver(code, private), list[Verdict]()
    with _room():
        for export in exports:
            checks = timing_and_conduct(code, export, formulas)
            verdicts += [_result(export, formulas), *checks]
        verdicts += formulas.private_verdicts()
    return Report(listing.core.cpu, verdicts)


def _result(export: Export, formulas: FormulaProver) -> Verdict:
    contract = export.contract
    if contract.promises:
        return formulas.verdict(contract, export.overlays())
    return Verdict(contract.name, RESULT, Status.PARTLY, "it is no formula, so only tests check it")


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
