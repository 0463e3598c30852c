"""What machine code on virtual registers may hold. The tests check every function against it."""

from collections.abc import Iterable, Iterator

from codegen.target.operands import Mem, Operand, Reg, Shifted
from codegen.target.record import Role

from .builder import values_of
from .code import FLAGS_TESTED
from .ir import (
    Address,
    Atomic,
    Bind,
    Branch,
    Call,
    Evict,
    Function,
    Loop,
    Op,
    Statement,
    Undefined,
    Value,
)
from .lifetimes import pointers_of

_FROM_THE_CALLER = "I"
"""The flag that masks interrupts."""


def faults(function: Function) -> list[str]:
    """Each value is made once and before its use, and each flag earlier in the same block."""
    if function.placer:
        return []
    checker = _Checker()
    visible: set[Value] = set()
    checker.define((value for limbs in function.parameters for value in limbs), visible)
    checker.block(function.body, visible, [value for limbs in function.results for value in limbs])
    return checker.faults


class _Checker:
    def __init__(self) -> None:
        self.faults: list[str] = []
        self._made: set[Value] = set()

    def define(self, values: Iterable[Value], visible: set[Value]) -> None:
        for value in values:
            if value in self._made or value.constant is not None:
                self.faults.append(f"{value} is made twice")
            self._made.add(value)
            visible.add(value)

    def _use(self, values: Iterable[Value], visible: set[Value]) -> None:
        unseen = (value for value in values if value.constant is None and value not in visible)
        self.faults += (f"{value} is read where it is not defined" for value in unseen)

    def _test(self, read: str, flags: set[str], reader: str) -> None:
        if missing := set(read) - flags - set(_FROM_THE_CALLER):
            self.faults.append(f"{reader} reads {''.join(sorted(missing))}, which nothing has set")

    def block(self, body: list[Statement], outer: set[Value], last: Iterable[Value]) -> set[str]:
        """`last` is read at its end. Returns the flags that are set there."""
        visible, flags = set(outer), set[str]()
        for statement in body:
            match statement:
                case Op():
                    self._op(statement, visible, flags)
                case Atomic():
                    for op in (one for one in statement.body if isinstance(one, Op)):
                        self._op(op, visible, flags)
                case Bind():
                    self._use(pointers_of(statement.memory), visible)
                    self.define([statement.value], visible)
                case Undefined():
                    self.define([statement.value], visible)
                case Evict():
                    self._use([statement.value], visible)
                case Address():
                    self.define(statement.values, visible)
                case Call():
                    self._use((v for limbs in statement.arguments for v in limbs), visible)
                    self.define((v for limbs in statement.results for v in limbs), visible)
                    flags.clear()
                case Loop() | Branch():
                    self._region(statement, visible, flags)
                    flags.clear()
        self._use(last, visible)
        return flags

    def _region(self, region: Loop | Branch, visible: set[Value], flags: set[str]) -> None:
        if isinstance(region, Loop):
            self._use(region.initial, visible)
            inside = set(visible)
            self.define(region.carried, inside)
            flags = self.block(region.body, inside, region.following)
            ends = [region.initial, region.carried, region.following]
        else:
            for arm, yields in zip(region.arms, region.yields, strict=True):
                self.block(arm, visible, yields)
            ends = region.yields
        self._test(FLAGS_TESTED[region.condition].replace("S", ""), flags, "a jump")
        if any(len(end) != len(region.results) for end in ends):
            self.faults.append("the ends of a loop or a branch differ in their number of values")
        self.define(region.results, visible)

    def _op(self, op: Op, visible: set[Value], flags: set[str]) -> None:
        record, made = op.record, [value for limbs in op.updates.values() for value in limbs]
        if len(op.operands) != len(record.roles):
            self.faults.append(f"{record.name} has {len(op.operands)} operands")
        for role, operand in zip(record.roles, op.operands, strict=False):
            if not _suits(role, operand):
                self.faults.append(f"{record.name} cannot take {operand}")
            if role.reads or isinstance(operand, Mem):
                self._use(_named(operand), visible)
            else:
                made += values_of(operand)
        # A zero flag that is both read and written only passes through a chain.
        passing = "Z" if "Z" in record.flags_written else ""
        self._test(record.flags_read.replace(passing, ""), flags, record.name)
        self.define(made, visible)
        flags.update(record.flags_written)


def _named(operand: Operand) -> Iterator[Value]:
    if isinstance(operand, Mem):
        yield from pointers_of(operand)
    else:
        yield from values_of(operand.register if isinstance(operand, Shifted) else operand)


def _suits(role: Role, operand: Operand) -> bool:
    if isinstance(operand, int):
        return bool(role.immediate and role.immediate(operand))
    if isinstance(operand, Mem):
        return role.memory is not None
    if isinstance(operand, Shifted):
        return role.shifts
    values = values_of(operand)
    return isinstance(operand, Reg) or not values or role.many or len(values) == 1 + role.pair
