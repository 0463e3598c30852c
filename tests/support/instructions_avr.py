"""Random AVR instructions. The buffer's address is in r3:r2."""

from support.instructions import FLAGS, NEW_STACK, OLD_STACK, SCRATCH, STATICS, Case, Harness

from codegen.target.operands import Mem, Symbol
from codegen.target.record import Record, Role

_SAVED = (*range(2, 18), 28, 29)
_DATA = (0, 1, *range(4, 30))
_RAMPZ, _SPL, _SPH, _SREG = _PORTS = (0x3B, 0x3D, 0x3E, 0x3F)
_PAGE = 32
"""Where the buffer has RAMPZ."""
_TABLE = 0xFFF0
"""Straddles 64 KB, so that `elpm` carries into RAMPZ."""
_SHARED = [
    "load: movw r30, r2",
    f"ldd r0, Z+{_PAGE}",
    f"out {_RAMPZ}, r0",
    "adiw r30, 32",
    f"ldd r0, Z+{FLAGS.start - 32}",
    f"out {_SREG}, r0",
    "movw r30, r2",
    *(f"ldd r{n}, Z+{n}" for n in _DATA),
    "ldd r0, Z+30",
    "push r0",
    "ld r0, Z",
    "ldd r31, Z+31",
    "pop r30",
    "ret",
    "store: push r31",
    "push r30",
    "movw r30, r2",
    *(f"std Z+{n}, r{n}" for n in _DATA),
    f"in r0, {_RAMPZ}",
    f"std Z+{_PAGE}, r0",
    f"in r0, {_SREG}",
    f"std Z+{_PAGE + 1}, r0",
    "pop r0",
    "std Z+30, r0",
    "pop r0",
    "std Z+31, r0",
    "ret",
    "leave: clr r1",
    "pop r0",
    f"out {_SREG}, r0",
    *(f"pop r{n}" for n in reversed(_SAVED)),
    "ret",
]


def _address(offset: int) -> list[str]:
    """Into X."""
    return ["movw r26, r2", f"subi r26, lo8({-offset})", f"sbci r27, hi8({-offset})"]


class Avr(Harness):
    free = (0, 1, *range(4, 32))
    marker = "inc r4"
    jump = "rjmp"

    def unit(self, cases: list[Case]) -> str:
        """Calls and returns lie as high as they can, so that every bit of an address matters."""

        def is_high(case: Case) -> bool:
            return case.instruction.record.name in ("call", "rcall", "ret", "jmp")

        table = ", ".join(map(str, self.random.randbytes(32)))
        return "\n".join(
            [
                ".data",
                "statics: .skip 8",
                ".text",
                *_SHARED,
                *(self._function(case) for case in cases if not is_high(case)),
                ".type gap, @object",
                f"gap: .org {_TABLE}, 0xff",
                f"table: .byte {table}",
                ".type table, @object",
                *[".org 0x20000, 0xff"] * self.target.has("pc3"),
                *(self._function(case) for case in cases if is_high(case)),
                "",
            ]
        )

    def _function(self, case: Case) -> str:
        return "\n".join(
            [
                f".global {case.name}",
                f"{case.name}:",
                *(f"push r{n}" for n in _SAVED),
                f"in r0, {_SREG}",
                "push r0",
                "movw r2, r24",
                "movw r30, r24",
                *case.before,
                "call load",
                *case.body,
                "call store",
                *case.after,
                "jmp leave",
            ]
        )

    def _put_bytes(self, case: Case, offset: int, *values: str) -> None:
        case.before += [*_address(offset), *(f"ldi r16, {number}\nst X+, r16" for number in values)]

    def put(self, case: Case, offset: int, expression: str) -> None:
        self._put_bytes(case, offset, f"lo8({expression})", f"hi8({expression})")

    def point(self, case: Case, register: int, offset: int) -> None:
        low, high = f"Z+{register}", f"Z+{register + 1}"
        case.before += [*_address(offset), f"std {low}, r26", f"std {high}, r27"]
        case.after += [
            f"ldd r26, {low}",
            f"ldd r27, {high}",
            "sub r26, r2",
            "sbc r27, r3",
            f"std {low}, r26",
            f"std {high}, r27",
        ]

    def move_stack(self, case: Case) -> None:
        def note(offset: int) -> list[str]:
            return [
                f"in r0, {_SPL}",
                f"std Z+{offset}, r0",
                f"in r0, {_SPH}",
                f"std Z+{offset + 1}, r0",
            ]

        switch = [f"out {_SPH}, r27", f"out {_SPL}, r26"]
        case.before += [*note(OLD_STACK), *_address(SCRATCH), *switch]
        case.after += [
            *note(NEW_STACK),
            f"ldd r26, Z+{OLD_STACK}",
            f"ldd r27, Z+{OLD_STACK + 1}",
            *switch,
        ]
        case.is_absolute = True

    def operand(self, record: Record, role: Role):
        random = self.random
        if record.name in ("lds", "sts") and role.memory:
            return Mem(Symbol("statics"), random.randrange(8))
        if record.name in ("in", "out") and role.immediate:
            return _PORTS[self.turn % 4]
        if role.immediate and role.immediate(255) and not random.randrange(4):
            part = random.choice(["lo8", "hi8", "hh8", "-lo8", "-hi8"])
            return Symbol("table", random.randrange(32), part)
        return super().operand(record, role)

    def lines(self, case: Case) -> list[str]:
        lines, operands = super().lines(case), case.instruction.operands
        if case.instruction.record.control == "skip" and self.turn % 2:
            lines.append(f"jmp {case.name}_end")  # two words to pass over
        if case.instruction.record.name == "out" and operands[0] in (_SPL, _SPH):
            lines.append(f"out {_SPL + _SPH - operands[0]}, r{operands[1].number ^ 1}")
        return lines

    def arrange(self, case: Case) -> None:
        record, operands = case.instruction.record, case.instruction.operands
        name, target = record.name, f"{case.name}_target"
        if name in ("ijmp", "icall"):
            self.put(case, 30, f"pm({target})")
        elif name == "ret":
            parts = ("pm_hh8", "pm_hi8", "pm_lo8")[not self.target.has("pc3") :]
            self._put_bytes(case, SCRATCH + 1, *(f"{part}({target})" for part in parts))
        elif name in ("lpm", "elpm"):
            reach = 32 if name == "elpm" else 16
            address = _TABLE + (15 if self.turn % 2 else self.random.randrange(reach))
            case.before, case.after, case.is_absolute = [], [], False
            self.put(case, 30, str(address))
            if name == "elpm":
                self._put_bytes(case, _PAGE, str(address >> 16))
        elif name in ("lds", "sts"):
            start = ["ldi r26, lo8(statics)", "ldi r27, hi8(statics)"]
            places = range(STATICS.start, STATICS.stop)
            case.before += [*start, *(f"ldd r0, Z+{at}\nst X+, r0" for at in places)]
            case.after += [*start, *(f"ld r0, X+\nstd Z+{at}, r0" for at in places)]
            case.is_absolute = True
        elif name == "out" and operands[0] in (_SPL, _SPH):
            number = operands[1].number
            low, high = (number, number ^ 1) if operands[0] == _SPL else (number ^ 1, number)
            case.before += [
                *_address(SCRATCH + self.random.randrange(-60, 60)),
                f"std Z+{low}, r26",
                f"std Z+{high}, r27",
            ]
        uses_ports = name in ("in", "out") and {_SPL, _SPH} & {*operands}
        if uses_ports or name in ("push", "pop") or record.control in ("call", "return"):
            self.move_stack(case)
