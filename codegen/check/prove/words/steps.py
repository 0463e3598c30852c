"""A function of the source as a list of steps, so that a run can stop anywhere and go on later."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from typing import Any

from codegen.front import nodes

Name = nodes.Variable | nodes.For
"""What a scope holds: variables, and for each `for` its first value, its trips and those done."""


class Kind(Enum):
    PLAIN = auto()
    BRANCH = auto()
    """Goes to `otherwise` unless the condition holds. The two ways meet at `end`."""
    JUMP = auto()
    ENTER = auto()
    HEAD = auto()
    """Of a loop, which it leaves for `end`."""
    REPEAT = auto()
    RETURN = auto()


@dataclass
class Step:
    kind: Kind
    statement: Any = None
    end: int = 0
    otherwise: int = 0


class Steps:
    def __init__(self, function: nodes.Function) -> None:
        self.function, self.listed = function, list[Step]()
        self._born: dict[Name, int] = dict.fromkeys(function.parameters, -1)
        self._last_use: dict[Name, int] = {}
        if function.result:
            self._born[function.result] = -1
        self._block(function.body)
        self.listed.append(Step(Kind.RETURN))
        for each in (*function.parameters, function.result):
            if each and (each.mode != "in" or each is function.result):
                self._last_use[each] = len(self.listed)

    def is_live(self, name: Name, at: int) -> bool:
        """Whether this step or a later one may use the value that it has now."""
        return self._born[name] < at <= self._last_use.get(name, -1)

    def head_of(self, loop: nodes.For) -> int:
        return self._born[loop.counter]

    def _add(self, kind: Kind, statement: nodes.Statement) -> Step:
        at = len(self.listed)
        for expr in nodes.expressions(statement) if kind in _READING else ():
            for each in nodes.subexpressions(expr):
                if isinstance(each, nodes.Var):
                    self._last_use[each.variable] = at
        self.listed.append(Step(kind, statement))
        return self.listed[-1]

    def _block(self, block: nodes.Block) -> None:
        for statement in block:
            if isinstance(statement, nodes.If):
                branch = self._add(Kind.BRANCH, statement)
                self._block(statement.then)
                jump = self._add(Kind.JUMP, statement)
                branch.otherwise = len(self.listed)
                self._block(statement.otherwise)
                branch.end = jump.end = len(self.listed)
            elif isinstance(statement, nodes.For | nodes.While):
                self._loop(statement)
            else:
                if isinstance(statement, nodes.Declare):
                    self._born[statement.variable] = len(self.listed)
                self._add(Kind.PLAIN, statement)

    def _loop(self, loop: nodes.For | nodes.While) -> None:
        if isinstance(loop, nodes.For):
            self._born[loop] = len(self.listed)
            self._add(Kind.ENTER, loop)
            self._born[loop.counter] = self._last_use[loop] = len(self.listed)
        start, head = len(self.listed), Step(Kind.HEAD, loop)
        if isinstance(loop, nodes.While):
            head = self._add(Kind.HEAD, loop)
        else:
            self.listed.append(head)
        self._block(loop.body)
        self._add(Kind.REPEAT, loop).end = start
        head.end = len(self.listed)
        for name, used in self._last_use.items():
            if self._born[name] < start <= used:
                self._last_use[name] = head.end - 1


_READING = (Kind.PLAIN, Kind.BRANCH, Kind.ENTER, Kind.HEAD)
steps_of = cache(Steps)
