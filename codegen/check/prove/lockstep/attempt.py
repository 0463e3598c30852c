"""One comparison of a call with its source, for all lengths and public words at once."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from codegen.check.prove.execute import memory
from codegen.check.prove.execute.affine import Affine, Known
from codegen.check.prove.execute.call import Call
from codegen.check.prove.execute.joins import any_data, combined
from codegen.check.prove.execute.lift import Location
from codegen.check.prove.execute.search.liveness import Liveness
from codegen.check.prove.execute.state import State
from codegen.check.prove.execute.values import Word
from codegen.check.prove.subject import Export
from codegen.check.prove.verdict import RESULT, Failure, unproved
from codegen.check.prove.words.attempt import RETURNED, Attempt
from codegen.check.prove.words.callees import Callees
from codegen.check.prove.words.primitives import LeftOut, NeedsNumbers
from codegen.check.prove.words.scalars import Scalar
from codegen.check.prove.words.source import Frame, Scope
from codegen.check.prove.words.symbols import LookInside
from codegen.front import nodes, types
from codegen.front.layout import size_of
from codegen.front.signature import Parameter

from .arrays import Arrays, Tape
from .counted import CountedCalls
from .explorer import Lockstep
from .meeting import Meeting, Shadow, Sides
from .reading import as_number
from .search.survey import Guide
from .situation import Impossible, Situation
from .spelling import Spelling
from .values import Window, with_bits

MOST_SPLITS = 12


class LockstepAttempt(Attempt):
    def __init__(self, export: Export, call: Call, callees: Callees) -> None:
        call.explorer = self.explorer = Lockstep(call, self._returned)
        super().__init__(export, call, callees, CountedCalls(call, callees))
        returns = export.contract.returns
        results: Sequence[Location] = call.architecture.LOCATIONS
        if export.contract.exported:
            results = call.architecture.place_result(returns.size) if returns else ()
        self.sides = Sides(
            self.graph,
            self.primitives,
            self.translation,
            Liveness(call.machine.code, frozenset(results)),
            Spelling(self.graph),
            Arrays(self.graph),
            callees.counted,
        )
        self.explorer.guide = Guide(self.sides, self.search)
        self._tapes: dict[str, Tape] = {}

    def prove(self) -> State:
        if self.source.kind == "gadget":
            raise LeftOut("a gadget's shares are not followed round a loop")
        inputs = {each.variable: self._input(each) for each in self.signature.parameters}
        self._name_entry_words()
        frame = Frame.of(self.source, [inputs[each] for each in self.source.parameters])
        entry = self.translation
        self.call.state.shadow = Shadow([frame], self._tapes, entry.values)
        try:
            self.explorer.run(self.call.state)
        except Failure as failure:
            for suspect in (self.sides.lacking, *self.symbols.uncalled()):
                if suspect and _may_be_inlined(suspect):
                    raise LookInside(suspect) from failure
            raise
        if not self.explorer.returned:
            raise unproved(RESULT, "no path returns")
        self.translation = entry
        for word, value in self.sides.marked:
            entry.values[word] = value
            self._check_public(word)
        machine = self.call.machine
        return reduce(
            partial(combined, machine, join=partial(any_data, machine)), self.explorer.returned
        )

    def _input(self, parameter: Parameter) -> Any:
        if parameter.by_value and isinstance(word := self.call.passed[parameter.name], Affine):
            return self._in_range(word, parameter.type)
        if isinstance(parameter.type, types.Slice):
            region, contract = self.call.objects[parameter.name][0], self.export.contract
            if region.extent is not None:
                (argument,) = (each for each in contract.arguments if each.name == parameter.name)
                self._tapes[region.name] = Tape()
                length = contract.length_of(argument)
                assert length
                return Window(region.name, 0, self.call.publics[length])
        return super()._input(parameter)

    def _scalar(self, type_: Scalar, key: int, gap: Any) -> Any:
        cells, size = self.call.entry.cells, size_of(type_, self.target)
        if not isinstance(cells[key][0], Affine):
            return super()._scalar(type_, key, gap)
        return self._in_range(memory.read(cells, key, size, self.call.machine.apply), type_)

    def _in_range(self, word: Any, type_: types.Type) -> Any:
        """The caller keeps it so."""
        if not isinstance(type_, types.Word) or not isinstance(word, Affine):
            raise NeedsNumbers("a public input is no word")
        self.call.state.facts += (type_.mask - word,) if type_.bits % 8 else ()
        return word

    def _returned(self, state: State, splits: int = 0) -> None:
        """Where the machine has no branch for one of the source's, each way is tried."""
        if state.top != 0:
            raise unproved(RESULT, "it returns with the stack pointer moved")
        if not self.export.contract.exported:
            self.call.check_restored(state)
        self.search.refresh()
        meeting = Meeting(self.sides, state)
        follower = meeting.follower()
        try:
            while not follower.has_returned:
                follower.advance()
        except NeedsNumbers as reason:
            condition = reason.condition
            if not isinstance(condition, Affine) or splits > MOST_SPLITS:
                raise
            for fact in (condition - 1, condition * -1):
                part = state.copy()
                part.facts += (fact,)
                with suppress(Impossible):  # the other part must still be checked
                    self._returned(part, splits + 1)
            return
        scope: Scope = {
            variable: [] if isinstance(value, Window) else value
            for variable, value in follower.frames[0].copy().scope.items()
        }
        if follower.paired < len(state.unpaired):
            raise LookInside(*(each.label.callee.source for each in state.unpaired))
        if self.source.result and scope[self.source.result] is None:
            raise NeedsNumbers("its result is not shown to be set")
        situation, numbers = meeting.situation, dict[str, Any]()
        if (result := self.source.result) and (returns := self.export.contract.returns):
            numbers[RETURNED] = None if returns.signed else scope[result]
            scope[result] = with_bits(situation, result.type, scope[result])
        outputs = [
            replace(each, expected=with_bits(situation, each.type, each.expected))
            for each in self._outputs(state, scope)
            if len(each.shares) > 1
            or not self._is_same_number(
                situation, numbers.get(each.name, each.expected), each.shares[0]
            )
        ]
        tapes = meeting.read_machine(
            word for each in outputs for share in each.shares for word in share
        )
        self.translation, given = (
            meeting.reading,
            reduce(self.graph.both, meeting.situation.given, 1),
        )
        for output in outputs:
            self._compare(output, given)
        for name, tape in tapes.items():
            if not meeting.has_tapes({name: follower.tapes[name]}, {name: tape}):
                raise unproved(RESULT, f"'{name}' is not shown to be the source's")

    def _is_same_number(self, situation: Situation, expected: Any, words: list[Word]) -> bool:
        """A count of 64 bits is hard on the solver, and so is left to the gates."""
        if not isinstance(expected, Affine):
            return False
        found: Known = 0
        for word in reversed(words):
            if (number := as_number(word)) is None:
                return False
            found = (found << 8 * self.call.word) + number
        is_short = len(words) * self.call.word <= 4
        return found is expected or (is_short and situation.is_zero(found - expected))

    def _wrong(self, output: Any, ones: set[int]) -> Failure:
        """An invariant admits states that no input gives."""
        return self._open(output)


def _may_be_inlined(function: nodes.Function) -> bool:
    directive = function.schedule.get("inline")
    return directive is None or directive.kind != "never"
