"""MSP430 instructions as text for GNU as, and back from their encoding.

The encoding is read, not objdump's text, which hides the addressing mode that sets the time.
"""

import re

from codegen.target.operands import Label, Mem, Operand, Reg, Symbol
from codegen.target.record import Instruction
from codegen.target.semantics import field, signed
from codegen.target.text import hint, show_number, show_symbol

from .instructions import EMULATED, RECORDS, is_generated
from .semantics import PC, SP, SR, TOP_OF_STACK, ZERO

COMMENT = ";"
TWO_OPERANDS = (
    "mov",
    "add",
    "addc",
    "subc",
    "sub",
    "cmp",
    "dadd",
    "bit",
    "bic",
    "bis",
    "xor",
    "and",
)
ONE_OPERAND = ("rrc", "swpb", "rra", "sxt", "push", "call")
JUMPS = ("jne", "jeq", "jnc", "jc", "jn", "jge", "jl", "jmp")
SHIFTS = ("rrcm", "rram", "rlam", "rrum")
NAMES = {PC: "pc", SP: "sp", SR: "sr"}


def show(instruction: Instruction) -> tuple[str, str]:
    record, operands = instruction.record, instruction.operands
    name = record.name
    if name == "declassify":
        return hint(f"declassify {_show(operands[0])}"), ""
    if name == "borrowmask" or name[:3] in ("rla", "rlc") and isinstance(operands[0], Mem):
        name, operands = EMULATED[name][0], operands * 2
    # GNU as uses the constant generator for a byte of ones only if it is written as -1.
    texts = [
        _show(-1 if operand == 0xFF and name.endswith(".b") else operand) for operand in operands
    ]
    if name.startswith("j"):
        return name, texts[0].removeprefix("#")
    last = operands[-1] if operands else None
    is_target = len(operands) == 2 or name in EMULATED and name != "br"
    if is_target and isinstance(last, Mem) and texts[-1].startswith("@"):
        texts[-1] = f"0({_show(last.base)})"
    return name, ", ".join(texts)


def _show(operand: object) -> str:
    match operand:
        case Reg(number):
            return NAMES.get(number, f"r{number}")
        case int():
            return "#-1" if operand == 0xFFFF else f"#{show_number(operand)}"
        case Label(name):
            return f"#{name}"
        case Symbol():
            return f"#{show_symbol(operand)}"
        case Mem(Symbol() as symbol, offset, index=None):
            return f"&{show_symbol(symbol, offset)}"
        case Mem(Symbol() as symbol, offset, index=index):
            return f"{show_symbol(symbol, offset)}({_show(index)})"
        case Mem(Reg() as base, 0, step):
            return f"@{_show(base)}" + "+" * bool(step)
        case Mem(Reg() as base, offset):
            return f"{offset}({_show(base)})"
    raise ValueError(f"{operand} is not an allocated MSP430 operand")


def register(text: str) -> Reg:
    if not re.fullmatch(r"r([4-9]|1[0-5])", text):
        raise ValueError(f"'{text}' is not a general register")
    return Reg(int(text[1:]))


def parse(mnemonic: str, operands: str, address: int, encoding: bytes) -> Instruction:
    decoder = _Decoder(address, encoding)
    name, decoded = decoder.instruction()
    if name not in RECORDS or decoder.used < len(encoding):
        raise ValueError(f"no record describes '{mnemonic}'")
    return Instruction(RECORDS[name], decoded)


_Decoded = tuple[str, tuple[Operand, ...]]
_UNKNOWN: _Decoded = "", ()
_FLAG_NAMES: dict[Operand, tuple[str, str]] = {
    1: ("clrc", "setc"),
    2: ("clrz", "setz"),
    4: ("clrn", "setn"),
    8: ("dint", "eint"),
}


class _Decoder:
    def __init__(self, address: int, encoding: bytes) -> None:
        self._address, self._encoding, self.used = address, encoding, 0
        self._word = self._next_word()
        self._byte, self._low = bool(self._word & 0x40), self._word & 15

    def instruction(self) -> _Decoded:
        word = self._word
        if word >= 0x4000:
            return self._two_operands()
        if word >= 0x2000:
            distance = 2 + 2 * signed(field(word, 0, 10), 10)
            return JUMPS[field(word, 10, 3)], (Symbol("", self._address + distance),)
        return self._one_operand() if 0x1000 <= word < 0x1300 else self._extended()

    def _two_operands(self) -> _Decoded:
        word = self._word
        name = TWO_OPERANDS[(word >> 12) - 4] + ".b" * self._byte
        first = self._source(field(word, 8, 4))
        second = self._indexed(self._low) if word & 0x80 else Reg(self._low)
        if name == "mov" and second == Reg(PC):
            if first == TOP_OF_STACK:
                return "ret", ()
            return "br", (Symbol("", first) if isinstance(first, int) else first,)
        if name in ("bic", "bis") and second == Reg(SR) and first in _FLAG_NAMES:
            return _FLAG_NAMES[first][name == "bis"], ()
        return name, (first, second)

    def _one_operand(self) -> _Decoded:
        name = ONE_OPERAND[field(self._word, 7, 3)] + ".b" * self._byte
        only = self._source(self._low)
        if isinstance(only, int | Symbol) and not name.startswith(("push", "call")):
            return _UNKNOWN
        return name, (Symbol("", only) if name == "call" and isinstance(only, int) else only,)

    def _extended(self) -> _Decoded:
        word, low = self._word, self._low
        if word & 0xFC00 == 0x1400:
            count = field(word, 4, 4) + 1
            lowest = low if word & 0x200 else low - count + 1
            if lowest < 4 or lowest + count > 16:
                return _UNKNOWN
            name = ("popm" if word & 0x200 else "pushm") + ("" if word & 0x100 else ".a")
            return name, (count, Reg(lowest + count - 1))
        if word & 0xF0F0 == 0x0050:
            return SHIFTS[field(word, 8, 2)], (field(word, 10, 2) + 1, Reg(low))
        if word & 0xFFF0 == 0x13B0:
            return "calla", (Symbol("", (low << 16) | self._next_word()),)
        if word & 0xF0FF == 0x0080:
            return "bra", (Symbol("", (field(word, 8, 4) << 16) | self._next_word()),)
        return ("reta", ()) if word == 0x0110 else _UNKNOWN

    def _source(self, number: int) -> Operand:
        mode = field(self._word, 4, 2)
        if number == ZERO:
            return (0, 1, 2, -1)[int(mode)]
        if number == SR and mode > 1:
            return 1 << int(mode)
        if number == PC and mode == 3:
            value = self._next_word()
            return Symbol("", value) if is_generated(value, self._byte) else value
        if mode < 2:
            return self._indexed(number) if mode else Reg(number)
        return Mem(Reg(number), step=(mode == 3) * (1 if self._byte and number != SP else 2))

    def _indexed(self, number: int) -> Mem:
        here, offset = self._address + self.used, self._next_word()
        if number in (SR, PC):
            return Mem(Symbol("", (offset + here * (number == PC)) & 0xFFFF))
        # An explicit offset of 0 is slower than none, so it is kept as one that wraps round.
        return Mem(Reg(number), signed(offset, 16) or 0x10000)

    def _next_word(self) -> int:
        if self.used >= len(self._encoding):
            raise ValueError("the instruction is cut short")
        self.used += 2
        return int.from_bytes(self._encoding[self.used - 2 : self.used], "little")
