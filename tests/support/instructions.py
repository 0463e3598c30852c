"""Functions that each run one random instruction between a load and a store of all the state.

The state is a buffer: registers and flags first, and memory for the instruction round SCRATCH.
What an instruction needs, such as a pointer, is written there before the load and taken out after
the store, so nothing comes between the instruction and its flags.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from random import Random

from codegen.target import Target
from codegen.target.operands import Label, Mem, Pair, Reg, RegList, Shifted, Symbol
from codegen.target.record import Instruction, Record, Role

SIZE = 256
FLAGS = slice(64, 80)
OLD_STACK, NEW_STACK, STATICS = 56, 60, slice(40, 48)
SCRATCH = 176
NEAR = 64
"""Offsets below this stay inside the buffer."""


@dataclass
class Case:
    name: str
    instruction: Instruction
    before: list[str] = field(default_factory=list)
    body: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    is_absolute: bool = False
    """Its outcome depends on where the data lies, which the prover does not know."""

    @property
    def text(self) -> str:
        return "\n".join([*self.before, *self.body, *self.after])


class Harness:
    """The buffer's address stays in a register that no instruction gets as an operand."""

    free: tuple[int, ...]
    stack_pointer: int | None = None
    """If it can be a base."""
    marker: str
    """Changes the state, to show whether it was jumped over."""
    jump: str

    def __init__(self, target: Target, seed: int) -> None:
        self.target, self.random, self.syntax = target, Random(seed), target.core.syntax
        self.name, self.turn = "", 0

    def unit(self, cases: list[Case]) -> str:
        raise NotImplementedError

    def put(self, case: Case, offset: int, expression: str) -> None:
        """Writes a constant as wide as a pointer into the buffer."""
        raise NotImplementedError

    def point(self, case: Case, register: int, offset: int) -> None:
        """The register starts at an offset in the buffer, and is stored as one."""
        raise NotImplementedError

    def move_stack(self, case: Case) -> None:
        """The stack pointer starts at SCRATCH, and is stored at NEW_STACK."""
        raise NotImplementedError

    def arrange(self, case: Case) -> None:
        """Whatever else the instruction needs."""
        raise NotImplementedError

    def records(self) -> list[Record]:
        return [
            record
            for record in self.target.records.values()
            if record.name != "declassify"
            and (not record.feature or self.target.has(record.feature))
        ]

    def cases(self, each: int) -> list[Case]:
        found: list[Case] = []
        for record in self.records():
            # Addressing modes multiply the forms of an instruction.
            for self.turn in range(each * (1 + any(role.memory for role in record.roles))):
                self.name = f"case{len(found)}"
                found.append(case := Case(self.name, self.instruction(record)))
                case.body = self.body(case)
                self.aim_pointers(case)
                self.arrange(case)
        return found

    def state(self) -> bytes:
        random, word = self.random, self.target.word_bytes
        top = 1 << 8 * word - 1
        edges = [0, 1, 2, 15, 16, 31, 32, 33, top - 1, top, 2 * top - 1]
        data = bytearray().join(
            (
                random.choice(edges) if random.getrandbits(1) else random.getrandbits(8 * word)
            ).to_bytes(word, "little")
            for _ in range(SIZE // word)
        )
        data[FLAGS] = random.randbytes(len(data[FLAGS]))
        return bytes(data)

    def as_written(self, case: Case, symbols: Mapping[str, int]) -> Instruction:
        """The instruction with its own record, though objdump may read it back as another."""

        def linked(operand):
            match operand:
                case Label(name) if name in symbols:
                    return Symbol("", symbols[name])
                case Symbol(name, offset, part):
                    return Symbol("", symbols[name] + offset, part)
                case Mem(Symbol() as base):
                    return replace(operand, base=linked(base))
            return operand

        return replace(case.instruction, operands=tuple(map(linked, case.instruction.operands)))

    def show(self, instruction: Instruction) -> str:
        return " ".join(self.syntax.show(instruction))

    def lines(self, case: Case) -> list[str]:
        return [self.show(case.instruction)]

    def body(self, case: Case) -> list[str]:
        name, control = case.name, case.instruction.record.control
        lines = [f"{name}_tried:", *self.lines(case), *[self.marker] * bool(control)]
        if control and self.turn % 2 and self.goes_backwards(case.instruction.record):
            return [
                f"{self.jump} {name}_tried",
                f"{name}_target: {self.jump} {name}_end",
                *lines,
                f"{name}_end:",
            ]
        return [*lines, f"{name}_target:", f"{name}_end:"]

    def goes_backwards(self, record: Record) -> bool:
        return True

    def aim_pointers(self, case: Case) -> None:
        operands = case.instruction.operands
        for base, memory in {base_of(each): each for each in memories(operands)}.items():
            if base == self.stack_pointer:
                self.move_stack(case)
            elif base is not None:
                self.point(case, base, SCRATCH - memory.offset * (abs(memory.offset) >= NEAR))
                case.is_absolute |= base in data_registers(operands)
        for memory in memories(operands):
            if memory.index is not None:
                self.put(case, self.slot(memory.index.number), str(2 * self.random.randrange(3)))

    def slot(self, register: int) -> int:
        return register * self.target.word_bytes

    def instruction(self, record: Record) -> Instruction:
        while True:
            operands = tuple(self.operand(record, role) for role in record.roles if not role.hidden)
            if self.is_defined(record, operands):
                return Instruction(record, operands)

    def is_defined(self, record: Record, operands: tuple) -> bool:
        return not any(
            each.step and base_of(each) in data_registers(operands) for each in memories(operands)
        )

    def register(self, numbers: tuple[int, ...]) -> Reg:
        """Half are from a few, so that operands often coincide."""
        allowed = [number for number in numbers if number in self.free]
        return Reg(self.random.choice(allowed[:3] if self.random.randrange(2) else allowed))

    def operand(self, record: Record, role: Role):
        random = self.random
        kind = random.choice(
            [kind for kind in ("registers", "immediate", "memory", "target") if getattr(role, kind)]
        )
        if kind == "target":
            return Label(f"{self.name}_target")
        if kind == "memory":
            while not (bases := role.memory(memory := self.memory(record))):
                pass
            if isinstance(memory.base, Symbol):
                return memory
            fits_the_stack = self.stack_pointer in bases and 0 <= memory.offset < NEAR
            if fits_the_stack and not random.randrange(5):
                return replace(memory, base=Reg(self.stack_pointer))
            return replace(memory, base=_paired(self.register(bases), role))
        if kind == "immediate":
            while not role.immediate(number := self.number()):
                pass
            return number
        if role.many:
            numbers = {self.register(role.registers).number for _ in range(random.randrange(1, 9))}
            return RegList(tuple(map(Reg, sorted(numbers))))
        return _paired(self.register(role.registers), role)

    def number(self) -> int:
        random = self.random
        return random.choice(
            [
                random.randrange(9),
                random.randrange(33),
                random.randrange(256),
                -1,
                -random.randrange(129),
                random.getrandbits(12),
                random.getrandbits(16),
                random.getrandbits(8) << random.randrange(25),
                random.getrandbits(8) * random.choice([0x1010101, 0x10001, 0x1000100]),
            ]
        )

    def memory(self, record: Record) -> Mem:
        """A form of address. Its base is chosen later."""
        size, random, base = record.access or 2, self.random, Reg(0)
        return random.choice(
            [
                Mem(base),
                Mem(base, step=size),
                Mem(base, step=-size),
                Mem(base, size * random.randrange(NEAR // size)),
                Mem(base, size * random.randrange(-64, 256)),
            ]
        )


def _paired(register: Reg, role: Role) -> Reg | Pair:
    return Pair(register, Reg(register.number + 1)) if role.pair else register


def memories(operands: tuple) -> list[Mem]:
    return [each for each in operands if isinstance(each, Mem)]


def base_of(memory: Mem) -> int | None:
    base = memory.base.low if isinstance(memory.base, Pair) else memory.base
    return base.number if isinstance(base, Reg) else None


def data_registers(operands: tuple) -> set[int]:
    """The registers that are no part of an address; one that is half of a base counts as that."""
    halves = {
        each.base.high: each.base.low for each in memories(operands) if isinstance(each.base, Pair)
    }
    found = []
    for each in operands:
        found += (
            each.registers
            if isinstance(each, RegList)
            else [each.register if isinstance(each, Shifted) else each]
        )
    return {halves.get(each, each).number for each in found if isinstance(each, Reg)}
