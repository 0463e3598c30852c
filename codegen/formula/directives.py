"""The directives for formulas. Each takes effect in some formula, or is an error.

A schedule also holds in all that its function calls, and so may meet formulas of several kinds.
Each formula takes the directives that suit it, and notes why it cannot take the others.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from codegen.errors import InputError, alternatives
from codegen.front.schedule import Directive, Schedule

Legal = Mapping[str, Collection[int | str]]

SUBJECTS = {
    "multiply": "product of field elements or wide integers",
    "square": "square of a field element or a wide integer",
    "base": "product of field elements or wide integers",
    "reduce": "arithmetic in a field",
    "invert": "inverse or power",
    "fuse": "arithmetic in a field or on wide integers",
    "seed": "product whose tiles are searched for",
}
"""What each directive acts on."""


@dataclass
class Uptake:
    """Which directives some formulas took, and why they refused others. The keys are their text."""

    taken: set[str] = field(default_factory=set)
    refusals: dict[str, InputError] = field(default_factory=dict)

    def refuse(self, directive: Directive, error: InputError) -> None:
        self.taken.discard(str(directive))
        self.refusals.setdefault(str(directive), error)

    def include(self, other: "Uptake") -> None:
        self.taken |= other.taken
        self.refusals = other.refusals | self.refusals

    def error(self, directive: Directive, function: str) -> InputError:
        """For a directive that was not taken."""
        if refusal := self.refusals.get(str(directive)):
            return InputError(refusal.cause, directive.location, refusal.hint)
        cause = f"'{directive}' has no effect: {function} has no {SUBJECTS[directive.name]}"
        return InputError(cause, directive.location, "remove it, or limit it with `for`")


def formula_directives(schedule: Schedule | None) -> list[Directive]:
    return [line for line in (schedule or Schedule()).directives if line.name in SUBJECTS]


def checked(directive: Directive, kinds: Mapping[str, Legal]) -> tuple[str, dict[str, Any]]:
    name, kind, location = directive.name, directive.kind, directive.location
    if len(directive.arguments) != 1:
        raise InputError(f"{name} takes one method", location, f"choose from {', '.join(kinds)}")
    if kind not in kinds:
        raise InputError(
            f"unknown method '{kind}' for {name}", location, f"choose from {', '.join(kinds)}"
        )
    for option, value in directive.options.items():
        if option not in kinds[kind]:
            raise InputError(
                f"{name} {kind} has no option '{option}'",
                location,
                alternatives(option, kinds[kind]) or "it takes none",
            )
        if value not in (legal := kinds[kind][option]):
            raise InputError(
                f"{option} cannot be {value} in {name} {kind}",
                location,
                f"choose from {_show_values(legal)}",
            )
    return kind, dict(directive.options)


def _show_values(legal: Collection[int | str]) -> str:
    values = [str(value) for value in legal]
    return ", ".join(values if len(values) <= 6 else [*values[:2], "...", values[-1]])
