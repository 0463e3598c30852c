"""The one call that `explain` and `tune` time, where an op's cycles depend on its input."""

from dataclasses import dataclass

from codegen.cases.case import Case
from codegen.cases.producers import can_refuse, find_producers
from codegen.cases.stream import Cases
from codegen.emit.timing import Run, Runner, reveals, takes_public_data
from codegen.errors import CheckFailed
from codegen.front.layout import size_of
from codegen.front.types import Slice
from codegen.machine.emulator import Crash
from codegen.machine.execute import TooLarge
from codegen.pipeline import CompiledUnit

_MOST_INSTRUCTIONS = 100_000_000
_LENGTH = 1024
_CASES = 6
_QUICK = 300_000  # cycles; a slower op is not run on further cases


@dataclass(frozen=True)
class Workload:
    op: str
    case: Case
    skips: bool
    description: str

    def run(self, unit: CompiledUnit) -> Run:
        function = unit.program.functions[self.op]
        try:
            return Runner(unit, function, _MOST_INSTRUCTIONS, self.skips).run(self.case)
        except (Crash, TooLarge) as error:
            reason = str(error) or "it takes too long, or too much memory"
            raise CheckFailed(f"{self.op} cannot be timed: {reason}", function.location) from None


def workload_of(unit: CompiledUnit, op: str) -> Workload | None:
    """None if the static count is all that there is, or all that is needed."""
    function, code = unit.program.functions[op], unit.exports[op]
    if (code.exact and not code.counted) or unit.program.externals:
        return None
    if takes_public_data(function) or reveals(function):
        return _accepted(unit, op)
    runner = Runner(unit, function, _MOST_INSTRUCTIONS)
    runner.find_a_context()
    counted = code.counted
    held = dict(counted.held) if counted else {}
    case = runner.case({one.name: held.get(one.name, _LENGTH) for one in runner.slices})
    return _described(unit, op, case, skips=True) if case else _accepted(unit, op)


def _accepted(unit: CompiledUnit, op: str) -> Workload:
    """The slowest of a few inputs that the op does not refuse."""
    function = unit.program.functions[op]
    refuses = can_refuse(function)
    producers = find_producers(unit.program, function, unit.target, unit.options) if refuses else ()
    cases = Cases(function, unit.target, 0, producers).take(_CASES)
    timed: list[tuple[int, Workload]] = []
    for case in [case for case in cases if not refuses or case.succeeds] or cases:
        workload = _described(unit, op, case, skips=False)
        timed.append((workload.run(unit).cycles, workload))
        if timed[-1][0] > _QUICK:
            break
    return max(timed, key=lambda pair: pair[0])[1]


def _described(unit: CompiledUnit, op: str, case: Case, skips: bool) -> Workload:
    runner = Runner(unit, unit.program.functions[op], 0)
    facts = []
    for one in runner.signature.parameters:
        data = case.data[one.name]
        if isinstance(one.type, Slice):
            facts.append(f"len({one.name}) = {len(data) // size_of(one.type.element, unit.target)}")
        elif one.by_value and not one.variable.secret:
            facts.append(f"{one.name} = {int.from_bytes(data, 'little')}")
    vague = "" if skips or unit.exports[op].exact else " on one input"
    return Workload(op, case, skips, f" with {', '.join(facts)}" if facts else vague)
