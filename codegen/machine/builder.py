"""How tiles write machine code: they choose instructions and their order, and name no register.

The flags are implicit in that order. Whatever the allocator inserts leaves live flags alone.
Instructions whose results and flags are unused are removed.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from codegen.target import Target
from codegen.target.operands import FrameSlot, Label, Mem, Operand, Pair, RegList, Symbol

from .ir import (
    Address,
    Atomic,
    Bind,
    Branch,
    Call,
    Evict,
    Function,
    Limbs,
    Loop,
    Mark,
    Note,
    Op,
    Statement,
    Undefined,
    Value,
)


class Builder:
    def __init__(
        self, target: Target, name: str, exported: bool, reserved: Sequence[str] = ()
    ) -> None:
        self.target = target
        self.function = Function(name, exported, reserved=tuple(reserved))
        self._records = target.records
        self._mask = (1 << target.word_bits) - 1
        self._body: list[Statement] = self.function.body
        self._atomic: list[Op | Mark | Note] | None = None
        self._count = 0

    def fresh(self, count: int) -> Limbs:
        self._count += count
        return tuple(Value(n) for n in range(self._count - count, self._count))

    def parameter(self, limbs: int, registers: Sequence[int] = ()) -> Limbs:
        """The next parameter, low limb first. A private function may ask for `registers`."""
        if registers:
            self.function.parameter_registers[len(self.function.parameters)] = tuple(registers)
        self.function.parameters.append(self.fresh(limbs))
        return self.function.parameters[-1]

    def pointer_parameter(self, registers: Sequence[int] = ()) -> Value | Pair:
        """The next parameter, in the form that the base of a `Mem` takes."""
        limbs = self.parameter(self.pointer_limbs, registers)
        self.function.pointers.update(limbs)
        return as_base(limbs)

    @property
    def pointer_limbs(self) -> int:
        return self.target.pointer_bits // self.target.word_bits

    def finish(self, *results: Sequence[Value]) -> Function:
        self.function.results = [tuple(result) for result in results]
        return self.function

    def emit_all(self, name: str, *operands: Operand, volatile: bool = False) -> Limbs:
        """Add an instruction, and return every value that it makes, in the order of its roles.

        Give the operands in assembly order. Leave out all the registers that are only written, or
        else none: then one may be a `Mem`, a `Reg`, or values from `fresh`. Hidden roles that are
        read come last. A base that steps gives its new value after the other results.
        """
        record = self._records[name]
        explicit = len(operands) == sum(role.reads or not role.hidden for role in record.roles)
        given = iter(operands)
        complete: list[Operand] = []
        updates: dict[int, Limbs] = {}
        made: Limbs = ()
        stepped: Limbs = ()
        for index, role in enumerate(record.roles):
            operand: Operand | None
            if role.registers and role.writes and not role.reads and (role.hidden or not explicit):
                operand = as_base(self.fresh(1 + role.pair))
            elif (operand := next(given, None)) is None:
                raise TypeError(f"too few operands for {name}: {operands}")
            complete.append(operand)
            if isinstance(operand, Mem):
                if operand.step:
                    stepped = updates[index] = self.fresh(len(values_of(operand.base)))
            elif role.writes and (values := values_of(operand)):
                if role.reads:
                    values = updates[index] = self.fresh(len(values))
                made += values
        if next(given, None) is not None:
            raise TypeError(f"too many operands for {name}: {operands}")
        op = Op(record, complete, updates, volatile)
        (self._body if self._atomic is None else self._atomic).append(op)
        return made + stepped

    def emit(self, name: str, *operands: Operand, volatile: bool = False) -> Value:
        """As `emit_all`, for an instruction that makes exactly one value."""
        (value,) = self.emit_all(name, *operands, volatile=volatile)
        return value

    def flags_of(self, value: Value, setting: str = "") -> bool:
        """Whether the zero flag now says if the value is 0, as the last instruction made it.

        That may become the record whose name ends in `setting`, to that end.
        """
        last = next((one for one in reversed(self._body) if not isinstance(one, Note)), None)
        if not isinstance(last, Op) or last.record.access > self.target.word_bytes:
            return False
        made = [
            last.updates.get(index) or values_of(operand)
            for index, (role, operand) in enumerate(
                zip(last.record.roles, last.operands, strict=True)
            )
            if role.writes
        ]
        record = self._records.get(last.record.name + setting, last.record)
        same = [role.registers for role in record.roles] == [r.registers for r in last.record.roles]
        takes = same and all(
            not isinstance(operand, int) or (role.immediate and role.immediate(operand))
            for role, operand in zip(record.roles, last.operands, strict=False)
        )
        if (
            made != [(value,)]
            or "Z" not in record.flags_written
            or "Z" in record.flags_read
            or not takes
        ):
            return False
        last.record = record
        return True

    def const(self, number: int | Symbol) -> Value:
        """A constant. Where a role takes it as an immediate, it needs no register."""
        key = number & self._mask if isinstance(number, int) else number
        if key not in self.function.constants:
            value = self.function.constants[key] = self.fresh(1)[0]
            value.constant = key
        return self.function.constants[key]

    def memory(self, memory: Mem) -> Value:
        """The aligned word that `memory` holds now, loaded at its first use.

        While it lives it holds on to its base, so that it can be dropped and loaded again. It is
        saved first if a store or a call might overwrite it, so give `memory` an alias key.
        """
        (value,) = self.fresh(1)
        self._body.append(Bind(value, memory))
        return value

    def load(self, memory: Mem) -> Value:
        """The aligned word in `memory`, loaded here and now."""
        name: str = self.target.core.abi.LOAD
        return self.emit(name, memory)

    def store(self, memory: Mem, value: Value) -> None:
        name: str = self.target.core.abi.STORE
        memory_first = not self._records[name].roles[0].reads
        self.emit_all(name, *((memory, value) if memory_first else (value, memory)))

    def undefined(self) -> Value:
        (value,) = self.fresh(1)
        self._body.append(Undefined(value))
        return value

    def evict(self, value: Value) -> None:
        """Spill a value now, if it lives on, where the allocator would wait until it must."""
        self._body.append(Evict(value))

    def slot(self, size: int, name: str = "", alignment: int = 1) -> FrameSlot:
        """Frame bytes for `Mem(slot, offset)`, at any offset. Unused slots take no room."""
        return FrameSlot(size, max(alignment, self.target.word_bytes), name)

    def address(self, slot: FrameSlot, offset: int = 0) -> Limbs:
        """A pointer into the frame. It may change the flags, and is cheaper to redo than keep."""
        values = self.fresh(self.pointer_limbs)
        self._body.append(Address(values, slot, offset))
        return values

    def call(
        self,
        callee: str,
        arguments: Sequence[Sequence[Value]],
        results: Sequence[int] = (),
        pure: bool = False,
    ) -> list[Limbs]:
        """Call a function of the unit. `results` counts the limbs of each. The flags are lost."""
        made = [self.fresh(limbs) for limbs in results]
        self._body.append(Call(callee, [tuple(limbs) for limbs in arguments], made, pure))
        return made

    def note(self, text: str) -> None:
        """A comment in the assembly, in the source's own terms."""
        (self._body if self._atomic is None else self._atomic).append(Note(text))

    @contextmanager
    def loop(self, initial: Sequence[Value], trips: int | None) -> Iterator[Loop]:
        """A body that runs at least once. It reads `loop.carried`, and ends with `repeat`.

        Of its values only `loop.results`, the last ones carried, may be used afterwards. `trips`
        serves the cycle count alone. No flag lives into the body, from before or from its end.
        """
        loop = Loop(tuple(initial), self.fresh(len(initial)), trips)
        with self._inside(loop.body):
            yield loop
        loop.results = self.fresh(len(initial))
        self._body.append(loop)

    def repeat(self, loop: Loop, following: Sequence[Value], condition: str) -> None:
        """Go round again if `condition` holds of the core's own flags.

        All cores have eq, ne, cs, cc, mi, pl, lt and ge; ARM has hi, ls, gt and le too.
        """
        assert len(following) == len(loop.carried)
        loop.following, loop.condition = tuple(following), condition

    def branch(self, condition: str) -> Branch:
        """Fork on the flags. Fill the arms under `arm`, then call `join`."""
        return Branch(condition)

    @contextmanager
    def arm(self, branch: Branch, holds: bool) -> Iterator[None]:
        with self._inside(branch.arms[not holds]):
            yield

    def join(
        self, branch: Branch, if_true: Sequence[Value] = (), if_false: Sequence[Value] = ()
    ) -> Limbs:
        assert len(if_true) == len(if_false)
        branch.yields = [tuple(if_true), tuple(if_false)]
        branch.results = self.fresh(len(if_true))
        self._body.append(branch)
        return branch.results

    @contextmanager
    def atomic(self, cycles: int | None = None) -> Iterator[None]:
        """Instructions that stay together, with all their inputs in registers beforehand.

        Skips, and branches to a `label` inside, are allowed; then state the block's `cycles`. A
        value that is updated keeps its register, so a skipped update leaves the old contents.
        """
        self._atomic = []
        yield
        self._body.append(Atomic(self._atomic, cycles))
        self._atomic = None

    def label(self) -> Label:
        return Label(f"@{self.fresh(1)[0].number}")

    def mark(self, label: Label) -> None:
        assert self._atomic is not None, "labels stand only in atomic blocks"
        self._atomic.append(Mark(label.name))

    @contextmanager
    def _inside(self, body: list[Statement]) -> Iterator[None]:
        outer, self._body = self._body, body
        yield
        self._body = outer


def as_base(limbs: Sequence[Value]) -> Value | Pair:
    """One limb as it is, and two as a pair."""
    return limbs[0] if len(limbs) == 1 else Pair(*limbs)


def values_of(operand: Operand | FrameSlot | None) -> Limbs:
    """The values that a register, a pair or a list names."""
    if isinstance(operand, Value):
        return (operand,)
    if isinstance(operand, Pair):
        return values_of(operand.low) + values_of(operand.high)
    if isinstance(operand, RegList):
        return tuple(value for value in operand.registers if isinstance(value, Value))
    return ()
