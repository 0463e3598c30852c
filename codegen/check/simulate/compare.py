"""Tests an assembled op against the oracle."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random

from codegen.check.image import Image
from codegen.front.layout import in_range, size_of
from codegen.front.nodes import Function
from codegen.front.signature import Signature, register_bits, signature_of
from codegen.front.types import Slice, Type, Value, Word, is_byte_string, parts
from codegen.machine.conventions import reserved_registers
from codegen.options import Options
from codegen.target import Target

from .cases import Case, Cases, output_of, value_of
from .harness import Argument, Call, Integer, Outcome, Run, simulate, simulator_name
from .producers import can_refuse

RANDOM_BYTES = 4096
"""More than any masked op may take."""


@dataclass(frozen=True)
class Promise:
    """What the compiler says of an op. Assembly from elsewhere promises nothing."""

    cycles: int | None = None
    stack: int | None = None
    typical: int | None = None
    """The cycles on one path, even where public data decides it."""


@dataclass(frozen=True)
class Failure:
    kind: str
    inputs: dict[str, str]
    aliasing: list[str]
    problems: list[str]


@dataclass(frozen=True)
class Report:
    op: str
    simulator: str
    seed: int
    kinds: dict[str, int]
    refused: int
    """Cases for which the source gives a status other than 0."""
    cycles: tuple[int, int] | None
    """The least and the most, where the simulator counts them."""
    stack: int
    failed: int
    failure: Failure | None
    """The first one."""


def default_count(cycles: int | None) -> int:
    """As many cases as take a few seconds."""
    return 64 if cycles is None else max(8, min(400, 4_000_000 // max(cycles, 1)))


def check_op(
    image: Image,
    function: Function,
    options: Options,
    count: int,
    seed: int = 0,
    promise: Promise | None = None,
    producers: Mapping[str, Function] | None = None,
) -> Report:
    target, signature = image.target, signature_of(function)
    cases = Cases(function, target, seed, producers).take(count)
    masks = Random(seed)
    runs = [
        as_run(options.prefix + function.name, signature, case, target, masks) for case in cases
    ]
    outcomes = [each[0] for each in simulate(image, runs, _reserved(target, function, options))]
    failures = []
    for case, outcome in zip(cases, outcomes, strict=True):
        problems = [
            *outcome.faults,
            *wrong_values(signature, case, outcome, target),
            *_broken_promises(promise or Promise(), outcome),
        ]
        if problems:
            failures.append(_failure(signature, case, problems, target))
    cycles = [each.cycles for each in outcomes if each.cycles is not None]
    return Report(
        function.name,
        simulator_name(image),
        seed,
        dict(Counter(case.kind for case in cases)),
        sum(can_refuse(function) and case.expected[""] != 0 for case in cases),
        (min(cycles), max(cycles)) if cycles else None,
        max(each.stack for each in outcomes),
        len(failures),
        next(iter(failures), None),
    )


def as_run(symbol: str, signature: Signature, case: Case, target: Target, masks: Random) -> Run:
    arguments: list[Argument] = []
    buffers, align, writes = {}, {}, []
    for parameter in signature.parameters:
        data, buffer = case.data[parameter.name], case.same.get(parameter.name, parameter.name)
        if parameter.by_value:
            assert isinstance(parameter.type, Word)
            bits = register_bits(parameter.type, target)
            arguments.append(Integer(int.from_bytes(data, "little"), bits))
            continue
        buffers[buffer], align[buffer] = data, parameter.alignment(target)
        arguments.append(buffer)
        if parameter.mode != "in":
            writes.append(buffer)
        if isinstance(parameter.type, Slice):
            arguments.append(len(data) // size_of(parameter.type.element, target))
    if signature.takes_randomness:
        buffers["random"], align["random"] = masks.randbytes(RANDOM_BYTES), 1
        arguments.append("random")
    returns = register_bits(signature.returns, target) if signature.returns else 0
    flash = [each.name for each in signature.parameters if each.variable.flash]
    return Run(buffers, [Call(symbol, arguments, returns, writes)], align, flash)


def _reserved(target: Target, function: Function, options: Options) -> list[int]:
    if target.portable:
        return []
    directives = function.schedule.all("reserve")
    scheduled = [str(name) for directive in directives for name in directive.arguments]
    return sorted(reserved_registers(target, [*options.reserve, *scheduled]))


def wrong_values(
    signature: Signature, case: Case, outcome: Outcome, target: Target
) -> Iterator[str]:
    if not outcome.returned:
        return
    if signature.returns and outcome.result != case.expected[""]:
        yield _difference("the result", signature.returns, case.expected[""], outcome.result or 0)
    for parameter in signature.parameters:
        if parameter.mode == "in":
            continue
        data = outcome.buffers[case.same.get(parameter.name, parameter.name)]
        expected, found = case.expected[parameter.name], output_of(parameter, data, target)
        if expected != found:
            yield _difference(parameter.name, parameter.unshared, expected, found)
        elif not in_range(parameter.type, data, target):
            yield (
                f"{parameter.name} is right, but stored outside its promised range: "
                f"bytes {data.hex()}"
            )


def _difference(name: str, type_: Type, expected: Value, found: Value) -> str:
    return (
        f"{name} is wrong\n  expected {show_value(type_, expected)}\n"
        f"  got      {show_value(type_, found)}"
    )


def _broken_promises(promise: Promise, outcome: Outcome) -> Iterator[str]:
    if promise.stack is not None and outcome.stack > promise.stack:
        yield f"it used {outcome.stack} bytes of stack, and its header says {promise.stack}"
    if None not in (promise.cycles, outcome.cycles) and outcome.cycles != promise.cycles:
        yield f"it took {outcome.cycles} cycles, and its banner says {promise.cycles}"


def _failure(signature: Signature, case: Case, problems: Sequence[str], target: Target) -> Failure:
    inputs = {}
    for parameter in signature.parameters:
        if parameter.mode != "out":
            data = case.data[parameter.name]
            inputs[parameter.name] = show_value(
                parameter.variable.type, value_of(parameter, data, target)
            )
            if not parameter.by_value and not is_byte_string(parameter.type):
                inputs[parameter.name] += f"  (bytes {data.hex()})"
    aliasing = [f"{name} is the same object as {other}" for name, other in case.same.items()]
    return Failure(case.kind, inputs, aliasing, list(problems))


def show_value(type_: Type, value: Value) -> str:
    if isinstance(value, int):
        return f"{value:#x}"
    if is_byte_string(type_) and all(isinstance(item, int) for item in value):
        return "bytes " + ("".join(f"{item:02x}" for item in value) or "(none)")
    types = (type_.element,) * len(value) if isinstance(type_, Slice) else parts(type_)
    return f"[{', '.join(map(show_value, types, value))}]"
