"""The text and the JSON of `codegen explain`."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Any

from codegen.emit.assembly import render_assembly
from codegen.flow import ir as flow
from codegen.flow.printer import show_function as show_flow
from codegen.front.printer import show_function as show_typed
from codegen.pipeline import CompiledUnit

from .profile import KINDS, Profile, Share, profile
from .workload import workload_of

_PREVIEW_LINES = 12
_MOST_ROWS = 12
_LAYERS = {"calls": "flow"}


def _word_code(unit: CompiledUnit) -> dict[str, flow.Function]:
    return {code.name: code for code in unit.flow.functions if isinstance(code, flow.Function)}


def dumps(unit: CompiledUnit) -> Iterator[tuple[str, str, Callable[[], str]]]:
    """Each layer of each function: the layer's name, the function's, and a printer."""
    for name, typed in unit.program.functions.items():
        yield "typed", name, partial(show_typed, typed)
    words = _word_code(unit)
    for function in unit.functions:
        name = function.origin
        if name in words:
            yield "flow", name, partial(show_flow, words[name])
        for layer, printer in unit.context.dumps.get(name, {}).items():
            yield _LAYERS.get(layer, layer), name, printer
    yield "assembly", unit.name, partial(render_assembly, unit.target, unit.functions, unit.tables)


def profiles(unit: CompiledUnit) -> list[tuple[Profile, str]]:
    """Of each op, with what input it is for."""
    found = []
    for name, op in unit.exports.items():
        if workload := workload_of(unit, name):
            found.append((profile(unit.target, op, workload.run(unit)), workload.description))
        else:
            path = "" if op.exact else " on one path, with each loop of unknown length counted once"
            found.append((profile(unit.target, op, None), path))
    return found


def source_lines(unit: CompiledUnit, found: Profile) -> Counter[str]:
    """The cycles of each line. Those of formulas and helpers go to the lines that call them."""
    sources = _word_code(unit)
    shares = {share.function.name: share for share in found.shares}
    places = {
        name: _places(sources[share.function.origin])
        for name, share in shares.items()
        if share.function.origin in sources
    }

    @cache
    def for_each_call(name: str) -> float:
        """Of a function that has no lines of its own."""
        if places.get(name) or name not in shares:
            return 0
        share = shares[name]
        inside = sum(
            count * for_each_call(callee) for (_, callee), count in share.call_sites.items()
        )
        return (share.cycles + inside) / share.calls

    lines = Counter[str]()
    for name, share in shares.items():
        if known := places.get(name):
            for step, cycles in share.steps.items():
                lines[known.get(step, step)] += cycles
            for (step, callee), count in share.call_sites.items():
                lines[known.get(step, step)] += round(count * for_each_call(callee))
    return lines


def _places(function: flow.Function) -> dict[str, str]:
    """The assembly quotes the text of each line. This gives the text its file and number."""
    return {
        note.text: f"{Path(note.location.file).name}:{note.location.line}: {note.text}"
        for statement in flow.walk(function.body)
        if (note := statement.note) and note.location
    }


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


def _cycles(unit: CompiledUnit, found: Profile, inputs: str) -> list[str]:
    op, busiest = found.op, found.shares[0]
    cost, total = unit.costs[op.name], found.cycles
    lines = [
        f"{op.name} on the {unit.target.cpu}: {total:,} cycles{inputs}, "
        f"{cost.flash:,} bytes of flash, {cost.stack:,} bytes of stack",
        *([f"  in general {op.counted:,}"] if op.counted and op.counted.per_block else []),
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
                    share.cycles,
                    f": {share.calls:,} x {share.cycles // share.calls:,}, "
                    f"bound {share.bound // share.calls:,}, "
                    f"{share.function.flash:,} bytes",
                )
                for share in found.shares
            ],
            total,
        )
    if by_line := source_lines(unit, found):
        rows = [(line, cycles, "") for line, cycles in by_line.most_common()]
        lines += _table("Cycles by source line", rows, total)
    if busiest.function.origin not in _word_code(unit):
        rows = [(step, cycles, "") for step, cycles in busiest.steps.most_common()]
        lines += _table(f"Cycles by step, in {busiest.function.name}", rows, busiest.cycles)
    return lines


def _choices(unit: CompiledUnit) -> dict[str, list[str]]:
    found, words = {}, _word_code(unit)
    for function in unit.functions:
        calls = ", ".join(callee.name for callee in function.callees)
        found[function.name] = [
            *(words[function.origin].choices if function.origin in words else ()),
            *unit.context.choices.get(function.origin, ()),
            f"calls {calls}" if calls else "makes no calls",
            *([f"the allocator spills to {function.spills} slot(s)"] if function.spills else []),
        ]
    return found


def overview(unit: CompiledUnit) -> str:
    """The start of each layer of the first op, every choice, and then the cycles."""
    found = profiles(unit)
    first = found[0][0]
    wanted = (first.op.name, first.shares[0].function.origin)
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
    for timed, inputs in found:
        lines += ["", "== cycles", *_cycles(unit, timed, inputs)]
    return "\n".join(lines)


def _per_call(total: int, share: Share) -> float:
    """A mean, where the calls differ."""
    return total / share.calls if total % share.calls else total // share.calls


def as_data(unit: CompiledUnit) -> dict[str, Any]:
    def op(found: Profile, inputs: str) -> dict[str, Any]:
        cost, counted = unit.costs[found.op.name], found.op.counted
        return {
            "cycles": found.cycles,
            "exact": cost.exact,
            "input": inputs.strip(),
            "fixed_cycles": counted and counted.cycles,
            "per_block": [asdict(part) for part in counted.per_block] if counted else [],
            "lines": dict(source_lines(unit, found).most_common()),
            "lower_bound": found.bound,
            "flash": cost.flash,
            "stack": cost.stack,
            "kinds": found.kinds,
            "functions": {
                share.function.name: {
                    "calls": share.calls,
                    "cycles": _per_call(share.cycles, share),
                    "lower_bound": _per_call(share.bound, share),
                    "flash": share.function.flash,
                    "steps": {step: _per_call(n, share) for step, n in share.steps.items()},
                }
                for share in found.shares
            },
        }

    return {
        "cpu": unit.target.cpu,
        "choices": _choices(unit),
        "ops": {found.op.name: op(found, inputs) for found, inputs in profiles(unit)},
    }
