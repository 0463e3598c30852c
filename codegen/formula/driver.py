"""The way from a formula to a machine function that integers and polynomials share.

A formula is either fused into one function, or split into steps that call shared kernels.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from codegen.errors import InputError
from codegen.flow import ir as flow
from codegen.flow.formula import Formula, FormulaFunction, Node
from codegen.flow.printer import show_function
from codegen.front.schedule import Directive, Schedule
from codegen.machine import ir as machine
from codegen.machine.context import Context
from codegen.select.function import select_function

from .calls import Caller
from .directives import Uptake, formula_directives
from .steps import Step
from .storage import call_steps


@dataclass
class Shared:
    """What the formulas of one unit have in common."""

    context: Context
    formulas: dict[str, Formula] = field(default_factory=dict)
    """What each function computes, kernels included."""


class Compilation(ABC):
    formula: Formula
    """The function's own, rewritten to the operations that this kind of arithmetic has."""

    def __init__(self, function: FormulaFunction, shared: Shared) -> None:
        self.function, self.shared, self.context = function, shared, shared.context
        self.target, self.uptake = self.context.target, Uptake()
        self.schedule = function.schedule or Schedule()
        self.reserved = tuple(
            str(name) for directive in self.schedule.all("reserve") for name in directive.arguments
        )

    @abstractmethod
    def read(self, directives: Sequence[Directive]) -> object:
        """What the directives ask for. Raises InputError if this formula cannot take them."""

    @abstractmethod
    def obstacle(self) -> str:
        """Why the formula cannot be fused, if it cannot."""

    @abstractmethod
    def fuses(self) -> bool:
        """Whether it should be, where it can."""

    @abstractmethod
    def fused(self) -> machine.Function: ...

    @abstractmethod
    def split(self) -> machine.Function: ...

    @abstractmethod
    def kernel(self, formula: Formula, repeat: int) -> str: ...

    def table(self, constant: Node) -> tuple[flow.Address, str | None] | None:
        """See `storage.Kernels`. By default a constant is immediates in the code that uses it."""
        return None

    def take_directives(self, subjects: Collection[str]) -> None:
        """Narrows the schedule to what suits. `subjects` names those that have work to act on."""
        kept: list[Directive] = []
        for directive in formula_directives(self.schedule):
            try:
                self.read([*kept, directive])
            except InputError as error:
                self.uptake.refuse(directive, error)
                continue
            if directive.name in subjects:
                kept.append(directive)
                self.uptake.taken.add(str(directive))
        self.schedule = Schedule((*kept, *self.schedule.all("reserve")))

    def run(self) -> machine.Function:
        self.dump("formula", partial(str, self.formula))
        obstacle, asked = self.obstacle(), self.schedule.get("fuse")
        if obstacle and asked and asked.kind == "always":
            cause = f"the formula cannot be fused: {obstacle}"
            self.uptake.refuse(asked, InputError(cause, hint="write `fuse never`, or leave it out"))
        code = self.fused() if not obstacle and self.fuses() else self.split()
        self.shared.formulas.setdefault(code.name, self.function.formula)
        return code

    def as_calls(
        self, function: FormulaFunction, formula: Formula, steps: Sequence[Step]
    ) -> machine.Function:
        caller = Caller(function, self.target)
        call_steps(caller, formula, steps, self)
        if not function.exported and (callee := caller.only_callee()):
            return self.context.functions[callee]
        count = sum(step.repeat for step in steps)
        self.context.choices.setdefault(function.name, []).append(
            f"split into {count} step(s), which call shared kernels"
        )
        return self.select(caller.function)

    def select(self, function: flow.Function) -> machine.Function:
        function = replace(function, schedule=Schedule(self.schedule.all("reserve")))
        self.context.dumps.setdefault(function.name, {})["calls"] = partial(show_function, function)
        return select_function(function, self.context)

    def dump(self, layer: str, printer: partial[str]) -> None:
        self.context.dumps.setdefault(self.function.name, {})[layer] = printer

    def report(self, *choices: object) -> None:
        self.context.choices.setdefault(self.function.name, []).extend(map(str, choices))
