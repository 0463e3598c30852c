"""Random MSP430 instructions. The buffer's address is in r4.

Where mspdebug cannot run an instruction, it runs a stand-in: base instructions with the same
effect. For those, bits 16 to 19 of each register are kept in the buffer.
"""

from collections.abc import Mapping
from dataclasses import replace

from codegen.backends.msp430.isa.semantics import SP, UPPER
from support.instructions import (
    FLAGS,
    NEAR,
    NEW_STACK,
    OLD_STACK,
    SCRATCH,
    STATICS,
    Case,
    Harness,
    base_of,
    memories,
)

from codegen.target.operands import Label, Mem, Reg, Symbol
from codegen.target.record import Instruction, Record, Role

STAND_INS = {
    **dict.fromkeys(
        (
            "rrcm",
            "rram",
            "rrum",
            "rlam",
            "pushm",
            "popm",
            "pushm.a",
            "popm.a",
            "calla",
            "reta",
            "bra",
        ),
        "mspdebug 0.22 has no MSP430X instruction",
    ),
    "pop.b": "mspdebug 0.22 adds 1 to the stack pointer, which on the core has no bit 0",
}
_FREE = tuple(range(5, 16))
_STATUS = f"{FLAGS.start}(r4)"
_SHARED = [
    f"load: and #0x10f, {_STATUS}",
    f"mov {_STATUS}, sr",
    *(f"mov {2 * n}(r4), r{n}" for n in _FREE),
    "ret",
    f"store: mov sr, {_STATUS}",
    *(f"mov r{n}, {2 * n}(r4)" for n in _FREE),
    "ret",
    "leave: pop sr",
    *(f"pop r{n}" for n in range(10, 3, -1)),
    "ret",
]
_LEFT_OUT = {
    "rlam": f"bic #0x100, {_STATUS}",  # V, which is undefined
    "push.b": f"clr.b {SCRATCH - 1}(r4)",  # the high byte, which mspdebug clears
}
_ONE_SHIFT = {"rrcm": "rrc {}", "rram": "rra {}", "rrum": "clrc\nrrc {}", "rlam": "rla {}"}


def _upper_slot(register: int) -> int:
    return FLAGS.stop + 2 * register


def _stand_in(case: Case, shown: str) -> list[str]:
    name, operands = case.instruction.record.name, case.instruction.operands
    if name == "pop.b":
        return ["pop r3", f"mov.b -2(sp), {shown.removeprefix(name)}"]
    if case.instruction.record.control:
        back, go = f"{case.name}_back", f"br #{case.name}_target"
        # The first line is as long as `calla`, so that the return address is the same.
        return {
            "calla": [f"br #{back}", f"{back}: push #0", f"push #{back}", go],
            "bra": [go],
            "reta": [f"mov @sp+, {NEW_STACK}(r4)", "pop r3", f"br {NEW_STACK}(r4)"],
        }[name]
    count, last = operands[0], operands[1].number
    if name in _ONE_SHIFT:
        return [*[_ONE_SHIFT[name].format(f"r{last}")] * count, f"clr {_upper_slot(last)}(r4)"]
    each = {
        "pushm": "push {0}",
        "pushm.a": "push {1}\npush {0}",
        "popm": "pop {0}\nclr {1}",
        "popm.a": "pop {0}\npop {1}",
    }[name]
    numbers = sorted(range(last - count + 1, last + 1), reverse=name.startswith("push"))
    if name == "popm.a":
        # Only once the flags are stored, since `and` changes them.
        case.after += [f"and #15, {_upper_slot(n)}(r4)" for n in numbers]
    return [each.format(f"r{n}", f"{_upper_slot(n)}(r4)") for n in numbers]


class Msp430(Harness):
    free = _FREE
    stack_pointer = SP
    marker = "swpb r5"
    jump = "jmp"

    def unit(self, cases: list[Case]) -> str:
        return "\n".join(
            [".data", "statics: .skip 8", ".text", *_SHARED, *map(self._function, cases), ""]
        )

    def _function(self, case: Case) -> str:
        return "\n".join(
            [
                f".global {case.name}",
                f"{case.name}:",
                *(f"push r{n}" for n in range(4, 11)),
                "push sr",
                "mov r12, r4",
                *case.before,
                "call #load",
                *case.body,
                "call #store",
                *case.after,
                "br #leave",
            ]
        )

    def records(self) -> list[Record]:
        return [record for record in self.target.records.values() if record.name != "declassify"]

    def state(self) -> bytes:
        data = bytearray(super().state())
        for number in _FREE:
            data[_upper_slot(number) : _upper_slot(number + 1)] = self.random.randrange(16), 0
        return bytes(data)

    def put(self, case: Case, offset: int, expression: str) -> None:
        case.before.append(f"mov #{expression}, {offset}(r4)")

    def point(self, case: Case, register: int, offset: int) -> None:
        self.put(case, 2 * register, str(offset))
        case.before.append(f"add r4, {2 * register}(r4)")
        case.after.append(f"sub r4, {2 * register}(r4)")

    def move_stack(self, case: Case) -> None:
        if (save := f"mov sp, {OLD_STACK}(r4)") not in case.before:
            case.before += [save, "mov r4, r5", f"add #{SCRATCH}, r5", "mov r5, sp"]
            case.after += [f"mov sp, {NEW_STACK}(r4)", f"mov {OLD_STACK}(r4), sp"]
            case.is_absolute = True

    def memory(self, record: Record) -> Mem:
        if self.random.randrange(4):
            return super().memory(record)
        size, index = record.access or 2, self.random.choice([None, self.register(_FREE)])
        return Mem(Symbol("statics"), size * self.random.randrange(4 // size), index=index)

    def operand(self, record: Record, role: Role):
        if role.immediate and role.immediate(0xFFFF) and not self.random.randrange(8):
            return Symbol("statics", self.random.randrange(8))
        return super().operand(record, role)

    def is_defined(self, record: Record, operands: tuple) -> bool:
        name, found = record.name, memories(operands)
        bases = [base_of(option) for option in found if base_of(option) is not None]
        indices = [option.index.number for option in found if option.index]
        if name.startswith(("pushm", "popm")):
            return operands[1].number - operands[0] + 1 in _FREE
        if record.control and any(isinstance(option.base, Symbol) for option in found):
            return not indices
        if name.startswith(("push", "call")) and SP in bases or set(bases) & set(indices):
            return False
        return len(set(bases)) == len(bases) or all(abs(option.offset) < NEAR for option in found)

    def lines(self, case: Case) -> list[str]:
        shown = self.show(case.instruction)
        return _stand_in(case, shown) if case.instruction.record.name in STAND_INS else [shown]

    def arrange(self, case: Case) -> None:
        record, operands = case.instruction.record, case.instruction.operands
        target = f"{case.name}_target"
        if record.control == "return":
            self.put(case, SCRATCH, target)
            self.put(case, SCRATCH + 2, "0")
        elif record.control and not isinstance(operands[0], Label):
            self.put(case, self._place_of(operands[0]), target)
        if any(isinstance(memory.base, Symbol) for memory in memories(operands)):
            pairs = [(f"{STATICS.start + at}(r4)", f"&statics+{at}") for at in range(0, 8, 2)]
            case.before += [f"mov {ours}, {static}" for ours, static in pairs]
            case.after += [f"mov {static}, {ours}" for ours, static in pairs]
            case.is_absolute = True
        if record.name in _LEFT_OUT:
            case.after.append(_LEFT_OUT[record.name])
        if record.name.startswith(("push", "pop")) or record.control in ("call", "return"):
            self.move_stack(case)

    def _place_of(self, operand: Reg | Mem) -> int:
        if isinstance(operand, Reg):
            return self.slot(operand.number)
        if isinstance(operand.base, Symbol):
            return STATICS.start + operand.offset
        return SCRATCH + operand.offset * (abs(operand.offset) < NEAR)

    def as_written(self, case: Case, symbols: Mapping[str, int]) -> Instruction:
        instruction = super().as_written(case, symbols)
        record = instruction.record

        def in_the_large_model(cpu, *operands) -> None:
            slots = {UPPER + n: cpu.register(4) + _upper_slot(n) for n in _FREE}
            own = {number: cpu.register(number) for number in slots}
            for number, address in slots.items():
                cpu.set_register(number, cpu.load(address, 2))
            cpu.jump(symbols[f"{case.name}_end"] - 2 * bool(record.control))
            cpu.pc_bytes = 4 if record.feature else 2
            record.semantics(cpu, *operands)
            cpu.pc_bytes = 2
            for number, address in slots.items():
                cpu.store(address, 2, cpu.register(number))
                cpu.set_register(number, own[number])

        if record.name not in STAND_INS:
            return instruction
        return replace(instruction, record=replace(record, semantics=in_the_large_model))
