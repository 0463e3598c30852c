"""Instruction sets, as the bitwise gates that they have."""

from dataclasses import dataclass
from random import Random

from codegen.target import Target
from codegen.target.operands import Label, Reg, Symbol
from codegen.target.record import Instruction, Record
from codegen.target.semantics import Cpu

from .wires import ONES

# By truth table, with a as the low bit of a row's number.
_TEXTS = {
    0b1000: "{a} & {b}",
    0b1110: "{a} | {b}",
    0b0110: "{a} ^ {b}",
    0b0101: "~{a}",
    0b0010: "{a} & ~{b}",
    0b1011: "{a} | ~{b}",
    0b0100: "~{a} & {b}",
    0b1101: "~{a} | {b}",
    0b0111: "~({a} & {b})",
    0b0001: "~({a} | {b})",
    0b1001: "~({a} ^ {b})",
}


@dataclass(frozen=True)
class Gate:
    name: str
    table: int

    @property
    def unary(self) -> bool:
        return "{b}" not in _TEXTS[self.table]

    def apply(self, a: int, b: int, ones: int = ONES) -> int:
        rows = (~a & ~b, a & ~b, ~a & b, a & b)
        return sum(row & ones for n, row in enumerate(rows) if self.table >> n & 1)

    def text(self, a: str, b: str) -> str:
        return _TEXTS[self.table].format(a=a, b=b)


@dataclass(frozen=True)
class InstructionSet:
    """With `two_operand`, a gate overwrites `a`, and keeping that takes a move."""

    name: str
    gates: tuple[Gate, ...]
    two_operand: bool = False


BASIC = InstructionSet(
    "basic", (Gate("xor", 0b0110), Gate("and", 0b1000), Gate("or", 0b1110), Gate("not", 0b0101))
)


def instruction_set(target: Target) -> InstructionSet:
    """The one-cycle instructions on registers that turn out to be bitwise when they are run."""
    gates: dict[int, Gate] = {}
    in_place = True
    for record in target.records.values():
        if (table := _truth_table(record, target)) and table not in gates:
            gates[table] = Gate(record.name, table)
            in_place &= all(role.reads for role in record.roles if role.writes)
    return InstructionSet(target.isa, tuple(gates.values()), in_place)


def _truth_table(record: Record, target: Target) -> int | None:
    roles = record.roles
    written = [n for n, role in enumerate(roles) if role.writes]
    read = sorted((n for n, role in enumerate(roles) if role.reads), key=lambda n: n not in written)
    if (
        record.semantics is None
        or record.effect
        or record.control
        or record.flags_read
        or (record.feature and not target.has(record.feature))
        or len(written) != 1
        or len(read) not in (1, 2)
        or any(role.hidden or role.pair or role.many or len(role.registers) < 12 for role in roles)
    ):
        return None
    numbers = [role.registers[5 + n] for n, role in enumerate(roles)]
    operands = tuple(map(Reg, numbers))
    if target.core.timing.cycles(target.part.core, [Instruction(record, operands)], 0, False) != 1:
        return None
    source, ones, tables = Random(0), (1 << target.word_bits) - 1, list(_TEXTS)
    for _ in range(16):
        cpu = _Registers({number: source.randrange(ones + 1) for number in numbers})
        a, b = (cpu.values[numbers[n]] for n in (read[0], read[-1]))
        record.semantics(cpu, *operands)
        tables = [
            table
            for table in tables
            if Gate("", table).unary == (len(read) == 1)
            and Gate("", table).apply(a, b, ones) == cpu.values[numbers[written[0]]]
        ]
    return tables[0] if tables else None


class _Registers(Cpu):
    """A core with nothing but registers."""

    def __init__(self, values: dict[int, int]) -> None:
        self.values = values

    def register(self, number: int) -> int:
        return self.values.get(number, 0)

    def set_register(self, number: int, value: int) -> None:
        self.values[number] = value

    def flag(self, name: str) -> int:
        return 0

    def set_flag(self, name: str, value: int) -> None:
        pass

    def is_zero(self, value: int) -> int:
        return int(value == 0)

    def load(self, address: int, size: int, alignment: int = 1, space: str = "data") -> int:
        raise NotImplementedError

    def store(self, address: int, size: int, value: int, alignment: int = 1) -> None:
        raise NotImplementedError

    def symbol(self, symbol: Symbol | Label) -> int:
        raise NotImplementedError

    def next_address(self) -> int:
        raise NotImplementedError

    def jump(self, address: int, condition: int = 1) -> None:
        raise NotImplementedError

    def skip(self, condition: int) -> None:
        raise NotImplementedError
