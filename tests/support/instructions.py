"""Functions that each run one random instruction between a load and a save of all the state."""

import re
from dataclasses import dataclass
from random import Random

from codegen.isa.operands import Label, Mem, Pair, Reg, RegList, Shifted
from codegen.isa.record import Instruction, Record, Role
from codegen.target import Target

SIZE = 256
"""The buffer: registers first, and memory for the instruction from SCRATCH on."""
SCRATCH = 160


@dataclass(frozen=True)
class Case:
    name: str
    instruction: Instruction
    text: str


class Harness:
    """The buffer's address stays in `holder`, which no instruction gets as an operand."""

    head = ""
    free: tuple[int, ...]
    untried: tuple[str, ...]
    """What only makes sense in a whole function, as the harness itself is."""
    marker: str
    """Changes the state, to show whether it was jumped over."""

    def __init__(self, target: Target, random: Random) -> None:
        self.target, self.random, self.syntax = target, random, target.module("syntax")

    def cases(self, each: int) -> list[Case]:
        found = []
        for record in self.target.records.values():
            wanted = not record.feature or self.target.has(record.feature)
            if wanted and not re.fullmatch("|".join(self.untried), record.name):
                for _ in range(each):
                    instruction, name = self.instruction(record), f"case{len(found)}"
                    found.append(Case(name, instruction, self.function(name, instruction)))
        return found

    def line(self, instruction: Instruction) -> str:
        shown = " ".join(self.syntax.show(instruction))
        return shown + f"\n{self.marker}\n1:" * bool(instruction.record.control)

    def instruction(self, record: Record) -> Instruction:
        while True:
            operands = tuple(self.operand(record, role) for role in record.roles if not role.hidden)
            if self.is_defined(record, operands):
                return Instruction(record, operands)

    def register(self, numbers: tuple[int, ...]) -> Reg:
        allowed = [number for number in numbers if number in self.free]
        return Reg(self.random.choice(allowed[:3] if self.random.randrange(2) else allowed))

    def operand(self, record: Record, role: Role):
        random = self.random
        kinds = ["register"] * bool(role.registers) + ["number"] * bool(role.immediate)
        kind = random.choice(kinds + ["memory"] * bool(role.memory) or ["target"])
        if role.target:
            return Label("1f")
        if kind == "memory":
            while not role.memory(memory := self.memory(record, Reg(0))):
                pass
            base = self.register(role.memory(memory))
            base = Pair(base, Reg(base.number + 1)) if role.pair else base
            return Mem(base, memory.offset, memory.step, memory.index, memory.shift)
        if kind == "number":
            while not role.immediate(number := self.number()):
                pass
            return number
        if role.many:
            numbers = {self.register(role.registers).number for _ in range(4)}
            return RegList(tuple(map(Reg, sorted(numbers))))
        register = self.register(role.registers)
        if role.shifts and random.randrange(2):
            return Shifted(register, *self.shift(record))
        return Pair(register, Reg(register.number + 1)) if role.pair else register

    def number(self) -> int:
        random = self.random
        return random.choice([random.randrange(9), random.randrange(33), random.randrange(256), -1,
                              random.getrandbits(16), random.getrandbits(8) << random.randrange(25),
                              random.getrandbits(8) * 0x01010101, random.getrandbits(12)])

    def memory(self, record: Record, base: Reg) -> Mem:
        size, random = record.access, self.random
        return random.choice([Mem(base), Mem(base, size * random.randrange(8)),
                              Mem(base, step=size), Mem(base, step=-size)])

    def is_defined(self, record: Record, operands: tuple) -> bool:
        memory = _memory_of(operands)
        named = [each for each in operands if isinstance(each, Reg)]
        if isinstance(memory and memory.base, Pair):
            return not {memory.base.low, memory.base.high} & set(named)
        return not memory or memory.base not in named


def _memory_of(operands: tuple) -> Mem | None:
    return next((each for each in operands if isinstance(each, Mem)), None)


class Avr(Harness):
    free = (0, 1, *range(4, 32))
    untried = ("declassify", "lds", "sts", "lpm", "elpm", "push", "pop", "in", "out", "sei", "cli",
               "bri.", "ijmp", "icall", "rcall", "call", "ret")
    marker = "swap r4"
    _SAVED = (*range(2, 18), 28, 29)
    _DATA = (0, 1, *range(4, 30))
    head = "\n".join([
        "load: movw r2, r24", "movw r30, r24", "in r0, 0x3f", "ldd r16, Z+32", "andi r16, 0x7f",
        "ldi r17, 0x80", "and r0, r17", "or r0, r16", "out 0x3f, r0",
        *(f"ldd r{n}, Z+{n}" for n in _DATA),
        "ldd r0, Z+30", "push r0", "ld r0, Z", "ldd r31, Z+31", "pop r30", "ret",
        "save: push r31", "push r30", "movw r30, r2", *(f"std Z+{n}, r{n}" for n in _DATA),
        "in r16, 0x3f", "andi r16, 0x7f", "std Z+32, r16",
        "pop r0", "std Z+30, r0", "pop r0", "std Z+31, r0",
        "clr r1", *(f"pop r{n}" for n in reversed(_SAVED)), "ret"])

    def function(self, name: str, instruction: Instruction) -> str:
        lines = [self.line(instruction)]
        if memory := _memory_of(instruction.operands):
            low = memory.base.low.number
            lines = [f"movw r{low}, r2", f"subi r{low}, lo8(-{SCRATCH})", f"sbci r{low + 1}, 0xff",
                     *lines, f"sub r{low}, r2", f"sbc r{low + 1}, r3", "cp r4, r5"]
        return "\n".join([f".global {name}", f"{name}:", *(f"push r{n}" for n in self._SAVED),
                          "call load", *lines, "jmp save"])


class Msp430(Harness):
    free = tuple(range(5, 16))
    untried = ("declassify", "push.*", "pop.*", "eint", "dint", "ret", "br", "call")
    marker = "swpb r5"
    head = "\n".join([
        "load: mov r12, r4", "mov 32(r4), r5", "and #0x107, r5", "bic #0x107, sr", "bis r5, sr",
        *(f"mov {2 * n}(r4), r{n}" for n in free), "ret",
        "save:", *(f"mov r{n}, {2 * n}(r4)" for n in free), "mov sr, r5", "and #0x107, r5",
        "mov r5, 32(r4)", *(f"pop r{n}" for n in range(10, 3, -1)), "ret"])

    def is_defined(self, record: Record, operands: tuple) -> bool:
        bases = [each.base for each in operands if isinstance(each, Mem)]
        named = [each for each in operands if isinstance(each, Reg)]
        return len(set(bases)) == len(bases) and not set(bases) & set(named)

    def function(self, name: str, instruction: Instruction) -> str:
        bases = [each.base.number for each in instruction.operands if isinstance(each, Mem)]
        flags = ["push sr"] * bool(bases)
        return "\n".join([
            f".global {name}", f"{name}:", *(f"push r{n}" for n in range(4, 11)), "call #load",
            *flags, *(f"mov r4, r{n}\nadd #{SCRATCH}, r{n}" for n in bases),
            *["pop sr"] * bool(bases), self.line(instruction),
            *flags, *(f"sub r4, r{n}" for n in bases), *["pop sr"] * bool(bases), "br #save"])


class Arm(Harness):
    free = (*range(11), 12)
    untried = ("declassify", "push", "pop", "bl", "blx", "bx", "vmov", "it.*")
    marker = "eor r0, r0, #0x55"
    _LIST = "{r0-r10, r12}"
    _CONDITIONS = ("eq", "cs", "mi", "vs")

    @property
    def head(self) -> str:
        has_lanes = self.target.has("umaal")
        return "\n".join([
            ".syntax unified", ".thumb",
            ".thumb_func", "load: mov r11, r0", "ldrd r0, r1, [r11, #64]",
            *["uadd8 r2, r0, r1"] * has_lanes, "adds r0, r0, r1", f"ldm r11, {self._LIST}", "bx lr",
            ".thumb_func", f"save: stm r11, {self._LIST}", "mov r0, #0", "mvn r1, #0",
            *["sel r1, r0, r1"] * has_lanes,
            *(f"it {each}\norr{each} r0, r0, #{1 << bit}"
              for bit, each in enumerate(self._CONDITIONS)),
            "strd r0, r1, [r11, #64]", "pop {r4-r11, pc}"])

    def shift(self, record: Record) -> tuple[str, int]:
        if "xt" in record.name:
            return "ror", self.random.choice([8, 16, 24])
        kind = {"pkhbt": "lsl", "pkhtb": "asr"}.get(record.name) or self.random.choice(
            ["lsl", "lsr", "asr", "ror"])
        return kind, self.random.randrange(1, 32)

    def memory(self, record: Record, base: Reg) -> Mem:
        size = record.access
        return self.random.choice([super().memory(record, base), Mem(base, -size),
                                   Mem(base, size, size), Mem(base, size, -size)])

    def instruction(self, record: Record) -> Instruction:
        made = super().instruction(record)
        if record.name in ("ldm", "stm"):
            memory, listed = made.operands
            step = 4 * len(listed.registers) * self.random.choice([-1, 0, 1])
            return Instruction(record, (Mem(memory.base, step=step), listed))
        return made

    def is_defined(self, record: Record, operands: tuple) -> bool:
        name, last = record.name, operands[-1] if operands else None
        if isinstance(last, RegList):
            return len(last.registers) > 1 and operands[0].base not in last.registers
        if name in ("ubfx", "sbfx", "bfi", "bfc"):
            return operands[-2] + last <= 32
        if name in ("ldrd", "umull", "smull", "umlal", "smlal", "umaal") and (
                operands[0] == operands[1]):
            return False
        if name == "muls" or name == "pkhtb":
            return operands[0] in operands[1:] if name == "muls" else isinstance(last, Shifted)
        return super().is_defined(record, operands)

    def function(self, name: str, instruction: Instruction) -> str:
        lines = [self.line(instruction)]
        if memory := _memory_of(instruction.operands):
            base = f"r{memory.base.number}"
            lines = [f"add {base}, r11, #{SCRATCH}", *lines, f"sub {base}, {base}, r11"]
        return "\n".join([f".global {name}", ".thumb_func", f"{name}:", "push {r4-r11, lr}",
                          "bl load", *lines, "b.w save"])


def harness(target: Target, seed: int) -> Harness:
    return {"avr": Avr, "msp430": Msp430, "armv7m": Arm}[target.backend](target, Random(seed))
