"""Proves the promises of a contract, for each way in which its function is called."""

from __future__ import annotations

import gc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from codegen.contract.claims import Argument, Coefficient, Contract, Operation

from .execute.affine import Known
from .execute.call import Call, Overlay
from .execute.code import Code
from .execute.lift import Location
from .execute.machine import Machine
from .execute.memory import joining, locate
from .execute.slots import unwrapped
from .execute.state import State
from .execute.values import Word
from .gf2.result import BinaryResult
from .integer.result import Result
from .verdict import CONDUCT, RESULT, Failure, Status, Verdict, unproved

COLLECTED_AFTER = 50_000
"""In instructions."""
MOST_UNCOMPOSED = 150_000
"""The most instructions of a formula that is tried as a whole, if its parts fail."""


@dataclass
class Uses:
    """How a private function is called."""

    contract: Contract
    overlays: list[Overlay] = field(default_factory=list)
    known: dict[Location, int] | None = None


class FormulaProver:
    def __init__(self, code: Code, private: Sequence[Contract]) -> None:
        self.code, symbols = code, code.listing.symbols
        self.private = {
            symbols[each.name] & ~1: Uses(each)
            for each in private
            if each.name in symbols and each.promises
        }
        """By address."""
        self._unstated = {
            symbols[each.name] & ~1: each.name
            for each in private
            if each.name in symbols and not each.promises
        }
        self.unstated_calls: set[str] = set()
        """The formulas without a contract whose calls were noted."""
        self._proofs: dict[object, Any] = {}
        self._latest: Machine | None = None
        self._uncollected = 0

    def private_verdicts(self, tell: Callable[[str], None]) -> list[Verdict]:
        """On each private formula whose calls were noted."""
        verdicts = []
        for uses in self.private.values():
            if uses.overlays:
                tell(f"{uses.contract.name}: result")
                verdicts.append(self.verdict(uses.contract, uses.overlays, uses.known))
        return verdicts

    def note_call(self, machine: Machine, state: State, address: int) -> None:
        """Records which of a private formula's pointers reach the same memory."""
        uses = self.private.get(address)
        if address in self._unstated:
            self.unstated_calls.add(self._unstated[address])
        if uses is None:
            return
        overlay, numbers = overlay_of(machine, state, uses.contract), known_at(machine, state)
        if overlay not in uses.overlays:
            uses.overlays.append(overlay)
        if machine.watcher:
            machine.watcher.ran(
                [
                    *numbers,
                    *(number for each in uses.contract.arguments for number in each.registers),
                ],
                (),
            )
        uses.known = numbers if uses.known is None else dict(uses.known.items() & numbers.items())

    def verdict(
        self,
        contract: Contract,
        overlays: Sequence[Overlay],
        known: Mapping[Location, int] | None = None,
    ) -> Verdict:
        for overlay in overlays:
            try:
                self._prove_call(partial(self._call, contract, overlay, known), contract)
            except Failure as failure:
                failure.claim = RESULT
                return failure.verdict(
                    contract.name,
                    self.code.listing.describe,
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

    def _call(
        self, contract: Contract, overlay: Overlay, known: Mapping[Location, int] | None
    ) -> Call:
        """What earlier proofs left has cycles, and so is collected once there is much of it."""
        self._uncollected += self._latest.time if self._latest else 0
        self._latest = None
        if self._uncollected > COLLECTED_AFTER:
            self._uncollected = 0
            gc.collect()
        call = Call(self.code, contract, overlay, None, known, True)
        self._latest = call.machine
        return call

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
                method(call(), self._proofs, composes=False).faults.try_numbers(turn)
        except Failure as shown:
            shown.address = shown.address or failure.address or result.call.machine.site
            raise
        raise failure


def pointer_in(machine: Machine, state: State, argument: Argument) -> Word:
    """Of a private function, at its entry."""
    words = tuple(state.registers[number] for number in argument.registers)
    size = machine.architecture.WORD_BITS // 8
    return words[0] if len(words) == 1 else machine.apply(joining(*[size] * len(words)), words)


def known_at(machine: Machine, state: State) -> dict[Location, int]:
    """What a private function may rely on, at its entry."""
    relied_on: list[Location] = [*machine.architecture.FIXED, "I"]
    if machine.bus.multiplier and machine.bus.multiplier.control:
        relied_on.append(machine.bus.multiplier.control)
    return {
        location: value
        for location in relied_on
        if isinstance(value := state.registers[location], int)
    }


def overlay_of(machine: Machine, state: State, contract: Contract) -> Overlay:
    """Which arguments lie in which, where one of them is written."""
    places = []
    for each in contract.arguments:
        if each.registers and each.size:
            pointer = machine.known(pointer_in(machine, state, each))
            place = locate(pointer, machine.architecture.POINTER_BITS)
            if place.region:
                place = machine.bus.bounded(state, place, each.size, "passes")
            start = place.offsets.start + (place.region.key(0) if place.region else 0)
            end = start + place.offsets.stop - 1 - place.offsets.start + each.size
            places.append((start, end, each, pointer))
    groups: list[list[tuple[int, int, Argument, Known]]] = []
    for span in sorted(places, key=lambda span: span[0]):
        if groups and span[0] < max(each[1] for each in groups[-1]):
            groups[-1].append(span)
        else:
            groups.append([span])
    overlay: dict[str, tuple[str, int]] = {}
    for group in groups:
        if len(group) > 1 and any(span[2].kind != "in" for span in group):
            bits, gaps = machine.architecture.POINTER_BITS, {}
            for _, _, argument, pointer in group:
                gap = unwrapped(pointer - group[0][3], bits)
                if not isinstance(gap, int):
                    raise unproved(CONDUCT, "an output of this call may overlap its input anywhere")
                gaps[argument.name] = (gap + (1 << bits - 1)) % (1 << bits)
            home = min(gaps, key=gaps.__getitem__)
            overlay |= {name: (home, at - gaps[home]) for name, at in gaps.items() if name != home}
    return overlay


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
