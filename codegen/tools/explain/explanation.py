"""The text and the JSON of `codegen explain`."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from codegen.emit.assembly import render_assembly
from codegen.flow import ir as flow
from codegen.flow.printer import show_function as show_flow
from codegen.front.printer import show_function as show_typed
from codegen.pipeline import CompiledUnit

from .profile import KINDS, Profile, profile

_PREVIEW_LINES = 12
_MOST_ROWS = 12
_LAYERS = {"calls": "flow"}


def dumps(unit: CompiledUnit) -> Iterator[tuple[str, str, Callable[[], str]]]:
    """Each layer of each function: the layer's name, the function's, and a printer."""
    for name, typed in unit.program.functions.items():
        yield "typed", name, partial(show_typed, typed)
    words = {each.name: each for each in unit.flow.functions if isinstance(each, flow.Function)}
    for function in unit.functions:
        name = function.origin
        if name in words:
            yield "flow", name, partial(show_flow, words[name])
        for layer, printer in unit.context.dumps.get(name, {}).items():
            yield _LAYERS.get(layer, layer), name, printer
    yield "assembly", unit.name, partial(render_assembly, unit.target, unit.functions, unit.tables)


def profiles(unit: CompiledUnit) -> list[Profile]:
    return [profile(unit.target, function) for function in unit.functions if function.exported]


def _table(title: str, rows: Sequence[tuple[str, int, str]], total: int) -> list[str]:
    if len(rows) > _MOST_ROWS:
        rest = rows[_MOST_ROWS - 1 :]
        rows = [*rows[: _MOST_ROWS - 1], (f"{len(rest)} more", sum(row[1] for row in rest), "")]
    return [
        "",
        f"  {title}",
        *(
            f"    {cycles:>11,} {cycles / total:6.1%}  {name}{remark}"
            for name, cycles, remark in rows
            if cycles
        ),
    ]


def _cycles(unit: CompiledUnit, found: Profile) -> list[str]:
    op, busiest = found.op, found.shares[0]
    cost, total = unit.costs[op.name], op.cycles
    path = "" if op.exact else " on one path, with each loop of unknown length counted once"
    lines = [
        f"{op.name} on the {unit.target.cpu}: {total:,} cycles{path}, "
        f"{cost.flash:,} bytes of flash, {cost.stack:,} bytes of stack",
        f"  lower bound {found.bound:,} cycles ({found.bound / total:.0%}): the "
        "multiplications, and one cycle for each other computing instruction.",
        "  No order or choice of registers can beat that; another algorithm may.",
    ]
    lines += _table(
        "Cycles by kind", [(KINDS[kind], cycles, "") for kind, cycles in found.kinds.items()], total
    )
    if len(found.shares) > 1:
        lines += _table(
            "Cycles by function, without its callees",
            [
                (
                    share.function.name,
                    share.calls * share.cycles,
                    f": {share.calls:,} x {share.cycles:,}, bound {share.bound:,}, "
                    f"{share.function.flash:,} bytes",
                )
                for share in found.shares
            ],
            total,
        )
    steps = [(step, cycles, "") for step, cycles in busiest.steps.most_common()]
    return lines + _table(f"Cycles by step, in {busiest.function.name}", steps, busiest.cycles)


def _choices(unit: CompiledUnit) -> dict[str, list[str]]:
    found = {}
    for function in unit.functions:
        calls = ", ".join(callee.name for callee in function.callees)
        found[function.name] = [
            *unit.context.choices.get(function.origin, ()),
            f"calls {calls}" if calls else "makes no calls",
            *([f"the allocator spills to {function.spills} slot(s)"] if function.spills else []),
        ]
    return found


def overview(unit: CompiledUnit) -> str:
    """The start of each layer of the first op, every choice, and then the cycles."""
    found = profiles(unit)
    wanted = (found[0].op.name, found[0].shares[0].function.origin)
    lines, seen = [], {"assembly"}
    for layer, name, printer in dumps(unit):
        if name in wanted and layer not in seen:
            seen.add(layer)
            text = printer().splitlines()
            lines += [f"== {layer}: {name}", *text[:_PREVIEW_LINES]]
            if len(text) > _PREVIEW_LINES:
                lines.append(f"... {len(text) - _PREVIEW_LINES:,} more lines with --dump {layer}")
            lines.append("")
    lines.append("== choices")
    for name, choices in _choices(unit).items():
        lines += [name, *(f"  {choice}" for choice in choices)]
    for each in found:
        lines += ["", "== cycles", *_cycles(unit, each)]
    return "\n".join(lines)


def as_data(unit: CompiledUnit) -> dict[str, Any]:
    def op(found: Profile) -> dict[str, Any]:
        cost = unit.costs[found.op.name]
        return {
            "cycles": cost.cycles,
            "exact": cost.exact,
            "lower_bound": found.bound,
            "flash": cost.flash,
            "stack": cost.stack,
            "kinds": found.kinds,
            "functions": {
                share.function.name: {
                    "calls": share.calls,
                    "cycles": share.cycles,
                    "lower_bound": share.bound,
                    "flash": share.function.flash,
                    "steps": dict(share.steps),
                }
                for share in found.shares
            },
        }

    return {
        "cpu": unit.target.cpu,
        "choices": _choices(unit),
        "ops": {each.op.name: op(each) for each in profiles(unit)},
    }
