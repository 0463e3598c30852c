"""Bounded-integer programs as text."""

from collections.abc import Callable
from math import log2

from codegen.flow.formula import Place

from ..graph import show_number
from .ir import Const, Input, Output, Program, Value


def _show_bound(bound: int) -> str:
    text = show_number(bound)
    if "0x" not in text or len(text) < 12:
        return text
    return f"{'-' if bound < 0 else ''}2^{log2(abs(bound)):.2f}"


def _show_place(place: Place) -> str:
    return f"p{place.parameter}+{place.offset}"


def show_program(program: Program, show_place: Callable[[Place], str] = _show_place) -> str:
    """One line a value, with its range. A bound with a fractional exponent is rounded."""
    names: dict[Value, str] = {}
    lines: list[str] = []
    note, count = "", 0
    for value in program.values:
        if isinstance(value, Const):
            text = show_number(value.value)
            names[value] = f"({text})" if " " in text else text
            continue
        if value.note != note:
            note = value.note
            lines.append(f"// {note}")
        if isinstance(value, Output):
            lines.append(f"[{show_place(value.place)}] = {names[value.source]}")
            continue
        names[value] = f"v{count}"
        count += 1
        if isinstance(value, Input):
            text = f"[{show_place(value.place)}]"
        else:
            text = value.describe(names.__getitem__)
        line = f"{names[value]} = {text}"
        lines.append(f"{line:<56}  in [{_show_bound(value.low)}, {_show_bound(value.high)}]")
    return "\n".join(lines)
