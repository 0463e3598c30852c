"""The directives that `tune` may try for an op. Each knob is a set of alternatives."""

from dataclasses import replace
from random import Random

from codegen.flow.formula import FormulaFunction, Operation
from codegen.formula.binary import compile as binary
from codegen.formula.integer.plan import KARATSUBA_KINDS, Workload
from codegen.formula.integer.powers import without_powers
from codegen.formula.integer.workload import workload
from codegen.front import nodes
from codegen.front.layout import Shape
from codegen.front.schedule import Directive
from codegen.pipeline import CompiledUnit

Knobs = dict[str, list[Directive]]
_SEEDS = 64
_MOST_LEVELS = 4
_MOST_UNROLLED = 64
_PLANNED = (nodes.For, nodes.While, nodes.Call)
_BUDGETS = (2000, 4000, 8000, 16_000, 32_000)
_SHARES_OF_A_LIMIT = (1.25, 1.1, 1, 0.85, 0.7, 0.5, 0.25, 0)


def _line(name: str, kind: str | int, /, **options: int | str) -> Directive:
    return Directive(name, (kind,), options)


def knobs_of(unit: CompiledUnit, op: str, random: Random, flash: int | None) -> Knobs:
    knobs = _budget_knob(unit, flash) | _loop_knobs(unit.program.functions[op])
    functions = [
        function for function in unit.flow.functions if isinstance(function, FormulaFunction)
    ]
    for function in filter(binary.is_binary, functions):
        knobs |= binary.knobs(function, unit.context)
    formulas = [function.formula for function in functions if not binary.is_binary(function)]
    if formulas:
        works = [workload(without_powers(formula, 1), unit.target) for formula in formulas]
        work = replace(
            max(works, key=lambda each: each.products + each.squares),
            squares=sum(work.squares for work in works),
            extension=any(work.extension for work in works),
        )
        knobs |= _field_knobs(unit, work)
        if any(
            node.operation in (Operation.INVERSE, Operation.POWER)
            for formula in formulas
            for node in formula.nodes
        ):
            knobs["invert"] = [_line("invert", "chain", window=bits) for bits in range(1, 6)]
            knobs["invert"].append(_line("invert", "divsteps"))
        if unit.target.core.products.traits(unit.target, unit.options).searches:
            knobs["seed"] = [_line("seed", random.randrange(1, 10_000)) for _ in range(_SEEDS)]
    return knobs


def _budget_knob(unit: CompiledUnit, flash: int | None) -> Knobs:
    """The planner only estimates sizes, so budgets on both sides of a limit are tried."""
    statements = (
        statement
        for function in unit.program.functions.values()
        for statement in nodes.walk(function.body)
    )
    if unit.options.opt == "size" or not any(
        isinstance(statement, _PLANNED) for statement in statements
    ):
        return {}
    if flash is None:
        return {"budget": [_line("budget", budget) for budget in _BUDGETS]}
    budgets = dict.fromkeys(max(round(flash * share), 1) for share in _SHARES_OF_A_LIMIT)
    return {"budget": [_line("budget", budget) for budget in budgets]}


def _loop_knobs(function: nodes.Function) -> Knobs:
    knobs: Knobs = {}
    for loop in nodes.walk(function.body):
        if isinstance(loop, nodes.For) and isinstance(loop.trips, nodes.Const):
            trips, name = loop.trips.value, loop.counter.name
            if isinstance(trips, int) and trips > 1:
                knobs[f"unroll {name}"] = [
                    Directive("unroll", (), {name: "full" if copies == trips else copies})
                    for copies in range(1, min(trips, _MOST_UNROLLED) + 1)
                    if trips % copies == 0 or copies <= 4
                ]
    return knobs


def _field_knobs(unit: CompiledUnit, work: Workload) -> Knobs:
    word_bits = unit.target.word_bits
    knobs = {"fuse": [_line("fuse", "always"), _line("fuse", "never")]}
    if work.field:
        knobs["lazy"] = [_line("reduce", "eager")]
        if work.field.montgomery:
            kinds = ["montgomery", *["sparse"] * (work.field.shape is Shape.SPARSE)]
            knobs["reduce"] = [
                _line("reduce", kind, digit=words * word_bits)
                for kind in kinds
                for words in (1, 2, 3, 4, 6, 8)
            ]
        else:
            knobs["reduce"] = [
                _line("reduce", "fold", chain=chain, top_first=top_first)
                for chain in range(2)
                for top_first in range(2)
            ]
    if not work.products + work.squares:
        return knobs
    levels = range(1, min(((work.bits - 1) // word_bits // 2).bit_length(), _MOST_LEVELS) + 1)
    counts = [{"products": 3}, {"products": 4}] if work.extension else [{}]
    knobs["multiply"] = [_line("multiply", "schoolbook", **count) for count in counts] + [
        _line("multiply", "karatsuba", levels=level, kind=kind, **count)
        for count in counts
        for level in levels
        for kind in KARATSUBA_KINDS
    ]
    if work.squares:
        knobs["square"] = [
            _line("square", "product"),
            *(_line("square", "dedicated", levels=level) for level in (0, *levels)),
        ]
    products = unit.target.core.products
    bases = products.traits(unit.target, unit.options).bases
    knobs["base"] = [
        *(_line("base", base, block=block) for base in bases for block in range(2, 9)),
        *(_line("base", "loop", words=words) for words in (1, 2, 4)),
    ]
    return knobs
