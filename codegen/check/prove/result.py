"""The verdict on an op's result, by comparison with its source."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

from codegen.contract.claims import Number
from codegen.front.nodes import reached

from .execute.call import Call, Overlay, unknown_publics
from .execute.code import Code
from .execute.state import State
from .lockstep.attempt import LockstepAttempt
from .residues.attempt import ProductsAttempt, has_products
from .residues.lowering import prove_original
from .samples import Sample, described, lengths_in
from .subject import Export
from .verdict import RESULT, Failure, Status, Verdict, unproved
from .words.attempt import Attempt
from .words.callees import Callees, NewCall
from .words.checker.numbers import Symbolic, digits_of
from .words.primitives import LeftOut, NeedsNumbers
from .words.scalars import is_counted
from .words.search.witness import fault_in

MOST_SAMPLES, MOST_SAMPLED_NODES = 8, 400_000
LONGEST_SUSPECT = 20_000


class WordResult:
    def __init__(self, code: Code, export: Export, callees: Callees) -> None:
        self.code, self.export, self.callees = code, export, callees
        self.nodes = 0
        self._context, self._taken = "", set[tuple[int, bool]]()
        self._open: Exception | None = None
        self._suspects: list[Sample] = []
        """Lengths that lead to where the proof for all of them stopped."""
        self._hunches: list[dict[str, str]] = []

    def verdict(self) -> Verdict:
        name = self.export.contract.name
        try:
            is_sampled = prove_original(self.export)
            status, detail = self.callees.settled(self._prove)
            if is_sampled and status is Status.PROVED:
                status, detail = Status.PARTLY, "it equals its source at samples of its lengths"
        except LeftOut as reason:
            return Verdict(name, RESULT, Status.PARTLY, f"only tests check it, since {reason}")
        except Failure as failure:
            failure.claim = RESULT
            if failure.status is Status.NOT_PROVED and (
                fault := fault_in(self.code, self.export, self._hunches)
            ):
                fault.address, failure, self._context = failure.address, fault, ""
            return failure.verdict(name, self.code.listing.describe, self._context)
        return Verdict(name, RESULT, status, detail)

    def _prove(self) -> tuple[Status, str]:
        contract, self.nodes, self._taken = self.export.contract, 0, set()
        numbers = contract.public_numbers()
        self._check_reach()
        with suppress(NeedsNumbers):
            if not lengths_in(contract):
                self._compare({})
                return Status.PROVED, "it equals its source, for all inputs"
        try:
            if self._open:
                raise self._open  # this run is without symbols, to find an input that fails
            self._compare_in_lockstep()
        except (Failure, NeedsNumbers) as reason:
            held = "no sample shows a fault"
            with suppress(LeftOut):
                held = self._sampled(numbers) if numbers else held
            self._open, self._context, site = reason, "", getattr(reason, "address", None)
            raise unproved(RESULT, f"{held}, but in general {reason}", site) from None
        except LeftOut as reason:
            if not numbers:
                raise
            return Status.PARTLY, f"{self._sampled(numbers)}, and no more is tried since {reason}"
        lengths = " and every length" * bool(lengths_in(contract))
        return Status.PROVED, f"it equals its source, for all inputs{lengths}"

    def _check_reach(self) -> None:
        """Says at once what the search would only find out slowly."""
        source, unstated = self.export.source, self.callees.formulas.unstated_calls
        assert source
        for function in reached(source):
            if function.external:
                raise LeftOut(f"it calls the firmware's {function.name}")
        if unstated:
            raise LeftOut(f"no contract can state the formula {min(unstated)}")

    def _sampled(self, numbers: Sequence[Number]) -> str:
        """First the suspects, then so that each branch goes each way, and then near constants."""
        tried: list[Sample] = []
        spread = _spread(list(self.export.samples(numbers)))
        aimed = chain(self.export.admitted(self._suspects), self.export.samples_beyond(self._taken))
        for sample in chain(aimed, spread[:MOST_SAMPLES]):
            if self.nodes > MOST_SAMPLED_NODES:
                break
            if sample not in tried:
                tried.append(sample)
                self._compare(sample)
        if not tried:
            raise LeftOut("no input was found that it admits")
        return f"it equals its source at {len(tried)} samples of its lengths"

    def _compare_in_lockstep(self) -> None:
        apart = self._in_lockstep({})
        for overlay in self.export.overlays(apart.aliasing_matters)[1:]:
            self._in_lockstep(overlay)

    def _in_lockstep(self, overlay: Overlay) -> Call:
        contract = self.export.contract
        call = Call(self.code, contract, overlay, unknown_publics(contract), keeps_history=True)
        try:
            LockstepAttempt(self.export, call, self.callees).prove()
        except (Failure, LeftOut):
            suspect = call.publics_where(call.machine.suspected, LONGEST_SUSPECT)
            self._suspects = [suspect] if suspect else []
            raise
        return call

    def _compare(self, sample: Sample) -> None:
        apart = self._attempt({}, sample)
        for overlay in self.export.overlays(apart.aliasing_matters)[1:]:
            self._attempt(overlay, sample)

    def _attempt(self, overlay: Overlay, sample: Sample) -> Call:
        clauses = [f"{name} is {home}" for name, (home, _) in overlay.items()]
        clauses += [described(sample)] if sample else []
        self._context = "".join(f", where {each}" for each in clauses)
        call = Call(self.code, self.export.contract, overlay, sample, keeps_history=True)
        attempt = _attempt_at(self.export, call, self.callees)
        try:
            attempt.prove()
        except Failure as failure:
            if isinstance(attempt, Attempt) and not overlay and failure.status is not Status.WRONG:
                self._hunches += attempt.hunches()
            raise
        self._taken.update(call.explorer.taken)
        self.nodes += attempt.size + call.machine.time
        return call


def prove_callee(callee: Export, new_call: NewCall, callees: Callees) -> tuple[Call, State]:
    assert callee.source
    if not is_counted(callee.source):
        call = new_call(False)
        attempt = _attempt_at(callee, call, callees)
        try:
            return call, attempt.prove()
        except NeedsNumbers as reason:
            if isinstance(attempt, ProductsAttempt) or _is_passed(attempt, reason.condition):
                raise
        except Failure as failure:
            if not _may_prove_by_paths(attempt, failure):
                raise
    call = new_call(True)
    return call, LockstepAttempt(callee, call, callees).prove()


def _is_passed(attempt: Attempt, tested: object) -> bool:
    """A loop that its public arguments end is better proved for the values that they have."""
    words = [attempt.translation.value(each) for each in attempt.call.passed.values()]
    passed = {bit >> 1 for word in words for bit in digits_of(word)}
    bits = digits_of(tested) if isinstance(tested, Symbolic) else ()
    return passed.issuperset(attempt.graph.cone(bit >> 1 for bit in bits)[1])


def _may_prove_by_paths(attempt: Attempt | ProductsAttempt, failure: Failure) -> bool:
    """The two sides may merge the arms of their branches in different ways."""
    has_forked = attempt.call.explorer.forked > 0
    return isinstance(attempt, Attempt) and has_forked and failure.status is not Status.WRONG


def _attempt_at(export: Export, call: Call, callees: Callees) -> Attempt | ProductsAttempt:
    assert export.source
    if not has_products(export.source, callees.symbolic):
        return Attempt(export, call, callees)
    return ProductsAttempt(export, call, callees)


def _spread(samples: list[Sample]) -> list[Sample]:
    """So ordered that any first few are far apart."""
    ranked = sorted(samples, key=lambda sample: sum(sample.values()))
    return [ranked[at] for at in sorted(range(len(ranked)), key=lambda at: f"{at:016b}"[::-1])]
