"""Proves the three claims for each op of a linked unit."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from codegen.contract.claims import Coefficient, Contract, Operation

from .execute.call import Call, Overlay
from .execute.code import Code, Policy
from .execute.lift import Location
from .execute.listing import Listing
from .execute.machine import Machine, State
from .execute.memory import joining, locate
from .execute.summaries import Summaries
from .gf2.result import BinaryResult
from .integer.result import Result
from .verdict import CONDUCT, RESULT, TIMING, Failure, Report, Status, Verdict, unproved, wrong

LENGTHS = (0, 1, 2, 3)
BYTE_LENGTHS = (0, 1, 47, 48, 64, 129)
"""The lengths at which an op is proved that takes a slice, or a slice of bytes."""
MOST_UNCOMPOSED = 150_000
"""The most instructions of a formula that is tried as a whole, if its parts fail."""


@dataclass
class _Uses:
    """How a private function is called."""

    contract: Contract
    overlays: list[Overlay] = field(default_factory=list)
    known: dict[Location, int] | None = None


class Prover:
    def __init__(
        self,
        listing: Listing,
        policy: Policy,
        private: Sequence[Contract] = (),
        lengths: Sequence[int] | None = None,
    ) -> None:
        self.listing, self.code, self.lengths = listing, Code(listing, policy), lengths
        self.private = {
            listing.symbols[each.name] & ~1: _Uses(each)
            for each in private
            if each.name in listing.symbols and each.promises
        }
        self._proofs: dict[object, Any] = {}

    def prove(self, exports: Sequence[Contract], stacks: Mapping[str, int] | None = None) -> Report:
        """`stacks` has the depth that the file claims for each op, if it does."""
        verdicts: list[Verdict] = []
        with _room():
            for contract in exports:
                checks = self._timing_and_conduct(contract, (stacks or {}).get(contract.name))
                if contract.promises and all(each.status is Status.PROVED for each in checks):
                    verdicts.append(
                        self._result(
                            contract,
                            [
                                {name: (output, 0) for name, output in pattern.items()}
                                for pattern in contract.aliasings()
                            ],
                        )
                    )
                elif contract.promises:
                    verdicts.append(
                        Verdict(
                            contract.name,
                            RESULT,
                            Status.NOT_PROVED,
                            "timing and conduct must hold first",
                        )
                    )
                verdicts += checks
            verdicts += [
                self._result(uses.contract, uses.overlays, uses.known)
                for uses in self.private.values()
                if uses.overlays
            ]
        return Report(
            self.listing.core.cpu, verdicts, [each.name for each in exports if not each.promises]
        )

    def _failed(self, contract: Contract, failure: Failure, context: str = "") -> Verdict:
        return Verdict(
            contract.name,
            failure.claim,
            failure.status,
            failure.detail + context,
            self.listing.describe(failure.address),
            failure.inputs,
        )

    def _timing_and_conduct(self, contract: Contract, stack: int | None) -> list[Verdict]:
        """Inputs count as secret and unknown, which covers whatever an alias writes into them."""
        units = [
            each.size
            for each, following in zip(contract.arguments, contract.arguments[1:], strict=False)
            if following.kind == "length"
        ]
        lengths = (self.lengths or (BYTE_LENGTHS if 1 in units else LENGTHS)) if units else (0,)
        public = {each.name for each in contract.arguments if each.public}
        patterns = [
            pattern
            for pattern in contract.aliasings()
            if not pattern or public & {*pattern, *pattern.values()}
        ]
        depth, steps, used, marks = 0, 0, set[str](), set[int]()
        try:
            for length in lengths:
                for pattern in patterns:
                    overlay = {name: (output, 0) for name, output in pattern.items()}
                    try:
                        call = self._follow(contract, overlay, length, summarises=True)
                    except Failure:
                        # A summary forgets how data was computed, which a check may have needed.
                        call = self._follow(contract, overlay, length, summarises=False)
                    depth, steps = max(depth, call.machine.depth), steps + call.machine.time
                    used, marks = used | call.machine.used, marks | call.explorer.declassified
            if marks and not contract.declassifies:
                raise unproved(
                    TIMING, "the assembly declassifies a value, and the source does not", min(marks)
                )
            if stack is not None and depth > stack:
                raise wrong(CONDUCT, f"it uses {depth} bytes of stack, and claims {stack}")
        except Failure as failure:
            other = TIMING if failure.claim == CONDUCT else CONDUCT
            return sorted(
                [
                    self._failed(contract, failure, f", at length {length}" * bool(units)),
                    Verdict(
                        contract.name,
                        other,
                        Status.NOT_PROVED,
                        f"the run stopped at the failure of {failure.claim}",
                    ),
                ],
                key=lambda verdict: verdict.claim != TIMING,
            )
        scope = f", at lengths {', '.join(map(str, lengths))}" * bool(units)
        excepted = "".join(f", but for allowed {each}" for each in sorted(used))
        spare = f", of the {stack} that it claims" * (stack is not None and depth < stack)
        declassified = f", with {len(marks)} declassified words" * bool(marks)
        return [
            Verdict(
                contract.name,
                TIMING,
                Status.PROVED,
                f"no secret decides a path, an address or a time in {steps} instructions"
                + excepted
                + declassified
                + scope,
            ),
            Verdict(
                contract.name,
                CONDUCT,
                Status.PROVED,
                f"it keeps its ABI and its bounds, in exactly {depth} bytes of stack"
                + spare
                + scope,
            ),
        ]

    def _follow(self, contract: Contract, overlay: Overlay, length: int, summarises: bool) -> Call:
        call = Call(self.code, contract, overlay, length)
        if not contract.promises:
            call.explorer.on_call = partial(self._note_call, call.machine)
        if summarises:
            call.explorer.summaries = Summaries(call.machine)
        call.run()
        return call

    def _note_call(self, machine: Machine, state: State, address: int) -> None:
        """Records which of a private formula's pointers reach the same memory."""
        uses = self.private.get(address)
        if uses is None:
            return
        spans, architecture = [], machine.architecture
        for each in uses.contract.arguments:
            words = tuple(state.registers[number] for number in each.registers)
            if not words or not each.size:
                continue
            pointer = (
                words[0]
                if len(words) == 1
                else machine.apply(joining(*[architecture.WORD_BITS // 8] * len(words)), words)
            )
            place = locate(machine.known(pointer), architecture.POINTER_BITS)
            key = place.region.key(0) if place.region else 0
            spans.append(
                (
                    key + place.offsets.start,
                    key + place.offsets.stop - 1 + each.size,
                    each,
                    isinstance(place.index, int),
                )
            )
        overlay: dict[str, tuple[str, int]] = {}
        groups: list[list[Any]] = []
        for span in sorted(spans, key=lambda span: span[0]):
            if groups and span[0] < max(each[1] for each in groups[-1]):
                groups[-1].append(span)
            else:
                groups.append([span])
        for first, *rest in groups:
            if rest and any(span[2].kind != "in" for span in (first, *rest)):
                if not all(span[3] for span in (first, *rest)):
                    raise unproved(CONDUCT, "an output of this call may overlap its input anywhere")
                overlay |= {span[2].name: (first[2].name, span[0] - first[0]) for span in rest}
        if overlay not in uses.overlays:
            uses.overlays.append(overlay)
        relied_on: list[Location] = [*architecture.FIXED, "I"]
        numbers = {
            location: value
            for location in relied_on
            if isinstance(value := state.registers[location], int)
        }
        if machine.watcher:
            machine.watcher.ran(
                [
                    *numbers,
                    *(number for each in uses.contract.arguments for number in each.registers),
                ],
                (),
            )
        uses.known = numbers if uses.known is None else dict(uses.known.items() & numbers.items())

    def _result(
        self,
        contract: Contract,
        overlays: Sequence[Overlay],
        known: Mapping[Location, int] | None = None,
    ) -> Verdict:
        for overlay in overlays:
            try:
                self._prove_call(partial(Call, self.code, contract, overlay, known=known), contract)
            except Failure as failure:
                failure.claim = RESULT
                return self._failed(
                    contract,
                    failure,
                    "".join(
                        f", where {name} is {home}" + f"+{offset}" * bool(offset)
                        for name, (home, offset) in overlay.items()
                    ),
                )
        ways = f", in {len(overlays)} ways of aliasing" * (len(overlays) > 1)
        return Verdict(
            contract.name,
            RESULT,
            Status.PROVED,
            "it equals its formula and lies in range, for all inputs" + ways,
        )

    def _prove_call(self, call: Callable[[], Call], contract: Contract) -> None:
        """In parts if that works, since it is quick. Each step back keeps more detail."""
        is_binary = any(each.relation.startswith("gf2") for each in contract.promises)
        method = BinaryResult if is_binary else Result
        result = (
            BinaryResult(call(), self._proofs, composes=True)
            if is_binary
            else Result(call(), self._proofs, composes=True, names_constants=True)
        )
        failure = _failure_of(result)
        if failure and isinstance(result, Result) and result.named_constants:
            failure = _failure_of(result := Result(call(), self._proofs, composes=True))
        if failure is None:
            return
        if not result.parts or failure.status is Status.WRONG:
            raise failure
        if result.call.machine.time <= MOST_UNCOMPOSED and not _has_power(contract):
            return method(call(), self._proofs, composes=False).prove()
        try:
            for turn in (4, 0, 5):
                method(call(), self._proofs, composes=False).try_numbers(turn)
        except Failure as shown:
            shown.address = shown.address or failure.address or result.call.machine.site
            raise
        raise failure


def _failure_of(result: Result | BinaryResult) -> Failure | None:
    try:
        result.prove()
    except Failure as failure:
        return failure
    return None


def _has_power(contract: Contract) -> bool:
    return any(
        isinstance(term, Coefficient) or isinstance(term, Operation) and term.operator == "^"
        for term in contract.terms
    )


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
