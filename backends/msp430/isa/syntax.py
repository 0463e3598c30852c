"""MSP430 instructions as text for GNU as, and back from their encoding.

The encoding is read, not objdump's text, which hides the addressing mode that sets the time.
"""

import re
from collections.abc import Iterator

from codegen.target.operands import Label, Mem, Operand, Reg, Symbol
from codegen.target.record import Instruction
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
    words = [int.from_bytes(encoding[at : at + 2], "little") for at in range(0, len(encoding), 2)]
    rest = iter(enumerate(words[1:], 1))
    name, decoded = _decode(words[0], rest, address)
    if name not in RECORDS or next(rest, None):
        raise ValueError(f"no record describes '{mnemonic}'")
    return Instruction(RECORDS[name], decoded)


def _decode(
    word: int, rest: Iterator[tuple[int, int]], address: int
) -> tuple[str, tuple[Operand, ...]]:
    byte, low = bool(word & 0x40), word & 15

    def extension() -> tuple[int, int]:
        found = next(rest, None)
        if found is None:
            raise ValueError("the instruction is cut short")
        return found

    def indexed(number: int) -> Mem:
        position, offset = extension()
        if number in (SR, PC):
            origin = address + 2 * position if number == PC else 0
            return Mem(Symbol("", origin + offset & 0xFFFF))
        # An explicit offset of 0 is slower than none, so it is kept as one that wraps round.
        return Mem(Reg(number), offset - 2 * (offset & 0x8000) or 0x10000)

    def source(number: int, mode: int) -> Operand:
        if number == ZERO:
            return (0, 1, 2, -1)[mode]
        if number == SR and mode > 1:
            return 1 << mode
        if number == PC and mode == 3:
            value = extension()[1]
            return Symbol("", value) if is_generated(value, byte) else value
        if mode < 2:
            return indexed(number) if mode else Reg(number)
        return Mem(Reg(number), step=(mode == 3) * (1 if byte and number != SP else 2))

    if word >= 0x4000:
        name = TWO_OPERANDS[(word >> 12) - 4] + ".b" * byte
        first = source(word >> 8 & 15, word >> 4 & 3)
        second = indexed(low) if word & 0x80 else Reg(low)
        if name == "mov" and second == Reg(PC):
            if first == TOP_OF_STACK:
                return "ret", ()
            return "br", (Symbol("", first) if isinstance(first, int) else first,)
        if (name, first, second) in (("bic", 8, Reg(SR)), ("bis", 8, Reg(SR))):
            return "dint" if name == "bic" else "eint", ()
        for bit, flag in ((1, "c"), (2, "z"), (4, "n")):
            if name in ("bic", "bis") and (first, second) == (bit, Reg(SR)):
                return ("clr" if name == "bic" else "set") + flag, ()
        return name, (first, second)
    if word >= 0x2000:
        return JUMPS[word >> 10 & 7], (Symbol("", address + 2 + 2 * ((word & 511) - (word & 512))),)
    if 0x1000 <= word < 0x1300:
        name, only = ONE_OPERAND[word >> 7 & 7] + ".b" * byte, source(low, word >> 4 & 3)
        if isinstance(only, int | Symbol) and not name.startswith(("push", "call")):
            return "", ()
        return name, (Symbol("", only) if name == "call" and isinstance(only, int) else only,)
    if word & 0xFC00 == 0x1400:
        count = (word >> 4 & 15) + 1
        lowest = low if word & 0x200 else low - count + 1
        if lowest < 4 or lowest + count > 16:
            return "", ()
        name = ("popm" if word & 0x200 else "pushm") + ("" if word & 0x100 else ".a")
        return name, (count, Reg(lowest + count - 1))
    if word & 0xF0F0 == 0x0050:
        return SHIFTS[word >> 8 & 3], ((word >> 10 & 3) + 1, Reg(low))
    if word & 0xFFF0 == 0x13B0:
        return "calla", (Symbol("", low << 16 | extension()[1]),)
    if word & 0xF0FF == 0x0080:
        return "bra", (Symbol("", (word >> 8) << 16 | extension()[1]),)
    return "reta" if word == 0x0110 else "", ()
