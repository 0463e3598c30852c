"""AVR instructions as text, for GNU as and from objdump."""

import re

from codegen.target.operands import Label, Mem, Operand, Pair, Reg, Symbol
from codegen.target.record import Instruction, Role
from codegen.target.text import hint, show_number, show_symbol

from .instructions import RECORDS

COMMENT = ";"
POINTERS = {26: "X", 28: "Y", 30: "Z"}
POINTER = re.compile(r"(-?)([XYZ])(\+?)(\d*)")


def show(instruction: Instruction) -> tuple[str, str]:
    name, operands = instruction.record.name, instruction.operands
    if name == "declassify":
        return hint(f"declassify {_show(operands[0])}"), ""
    if name == "borrowmask":
        name, operands = "sbc", operands * 2
    if name in ("ld", "ldd", "st", "std"):
        displaced = any(isinstance(operand, Mem) and operand.offset for operand in operands)
        name = name[:2] + "d" * displaced
    return name, ", ".join(map(_show, operands))


def _show(operand: Operand) -> str:
    match operand:
        case Reg(number) | Pair(Reg(number), _):
            return f"r{number}"
        case int():
            return show_number(operand)
        case Label(name):
            return name
        case Symbol(part=""):
            return show_symbol(operand)
        case Symbol(part=part) if part.startswith("-"):
            return f"{part[1:]}(-({show_symbol(operand)}))"
        case Symbol(part=part):
            return f"{part}({show_symbol(operand)})"
        case Mem(Symbol() as symbol, offset):
            return show_symbol(symbol, offset)
        case Mem(Pair(Reg(number), _), offset, step):
            after = f"+{offset}" if offset else "+" * (step > 0)
            return "-" * (step < 0) + POINTERS[number] + after
    raise ValueError(f"{operand} is not an allocated AVR operand")


def register(text: str) -> Reg:
    if not re.fullmatch(r"r([12]?\d|3[01])", text):
        raise ValueError(f"'{text}' is not a register")
    return Reg(int(text[1:]))


def parse(mnemonic: str, operands: str, address: int, encoding: bytes) -> Instruction:
    texts = [text.strip() for text in operands.partition(";")[0].split(",") if text.strip()]
    if mnemonic in ("lpm", "elpm") and not texts:
        texts = ["r0", "Z"]
    if mnemonic not in RECORDS:
        raise ValueError(f"no record describes '{mnemonic}'")
    record = RECORDS[mnemonic]
    roles = [role for role in record.roles if not role.hidden]
    return Instruction(
        record, tuple(_parse(role, text, address) for role, text in zip(roles, texts, strict=True))
    )


def _parse(role: Role, text: str, address: int) -> Operand:
    if role.target:
        return Symbol("", address + 2 + int(text[1:]) if text.startswith(".") else int(text, 0))
    if role.memory:
        found = POINTER.fullmatch(text)
        if not found:
            return Mem(Symbol("", int(text, 16)))
        before, name, after, offset = found.groups()
        low = 26 + 2 * "XYZ".index(name)
        step = -1 if before else int(bool(after) and not offset)
        return Mem(Pair(Reg(low), Reg(low + 1)), int(offset or 0), step)
    if role.immediate:
        return int(text, 0)
    first = register(text)
    return Pair(first, Reg(first.number + 1)) if role.pair else first
