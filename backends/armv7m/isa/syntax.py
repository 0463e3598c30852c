"""Thumb instructions as unified syntax, for GNU as and clang, and from objdump."""

import re
from typing import Any

from codegen.target.operands import Label, Mem, Operand, Reg, RegList, Shifted, Symbol
from codegen.target.record import Instruction
from codegen.target.text import hint, show_number, show_symbol

from .encodings import NARROW, STACK, is_modified_immediate
from .instructions import RECORDS
from .semantics import CONDITIONS, FLOAT, LR, PC, SP, WORD

COMMENT = "@"
NAMES = {SP: "sp", LR: "lr", PC: "pc"}
NUMBERS = {
    **{f"r{number}": number for number in range(16)},
    **{f"s{number}": FLOAT + number for number in range(32)},
    **{name: number for number, name in NAMES.items()},
    "sb": 9,
    "sl": 10,
    "fp": 11,
    "ip": 12,
}
EITHER_ORDER = ("add", "adcs", "ands", "orrs", "eors")
OPERAND = re.compile(r"\[[^]]*\]!?|\{[^}]*\}|[^,\s][^,]*")
SHIFT = re.compile(r"(lsl|lsr|asr|ror) #(\d+)|rrx")


def show(instruction: Instruction) -> tuple[str, str]:
    name, operands = instruction.record.name, instruction.operands
    if name == "declassify":
        return hint(f"declassify {_show(operands[0])}"), ""
    if operands and isinstance(memory := operands[-1], Mem) and memory.unaligned:
        # A macro of unaligned.S.j2.
        numbers = (memory.offset, memory.step)[: 1 + bool(memory.step)]
        return f"{name}.any", ", ".join(
            [_show(operands[0]), _show(memory.base), *map(str, numbers)]
        )
    size = instruction.size
    if name.startswith("borrowmask"):
        name, operands = "sbc" + name.removeprefix("borrowmask"), operands * 3
    elif name == "eorinto":
        name, operands = "eor", (operands[0], *operands)
    elif name in ("neg", "negs"):
        name, operands = "rsb" + name[3:], (*operands, 0)
    elif name in ("add", "sub") and size == 4 and isinstance(operands[2], int):
        name += "w" * (not is_modified_immediate(operands[2]))
    elif size == 2 and (
        name in EITHER_ORDER
        and operands[0] == operands[2]
        and operands[1] != STACK
        or name == "muls"
        and operands[0] != operands[2]
    ):
        operands = (operands[0], operands[2], operands[1])
    texts = [_show(operand) for operand in operands]
    if name in ("ldm", "stm"):
        assert isinstance(operands[0], Mem)
        step = operands[0].step
        texts[0] = _show(operands[0].base) + "!" * bool(step)
        if size == 2 and operands[0].base == STACK:
            name, texts = "pop" if name == "ldm" else "push", texts[1:]
        elif step < 0:
            name += "db"
    elif instruction.record.roles and instruction.record.roles[-1].target or name == "bl":
        texts[-1] = texts[-1].removeprefix("#")
    has_choice = name in NARROW or name == "nop" or name[0] == "b" and name[1:] in ("", *CONDITIONS)
    is_wide = size == 4 and has_choice and (instruction.wide or _could_narrow(name, operands))
    return name + instruction.condition + ".w" * is_wide, ", ".join(texts)


def _could_narrow(name: str, operands: tuple[Operand, ...]) -> bool:
    """Where an assembler might rewrite an instruction into a shorter one."""
    if name in ("ldm", "stm", "b") or name[1:] in CONDITIONS:
        return True
    return name in ("add", "sub", "adds", "subs", "cmp", "cmn") and any(
        isinstance(operand, int) and operand & WORD >= 0xFFFFFF00 for operand in operands
    )


def _show(operand: object) -> str:
    match operand:
        case Reg(number):
            return f"s{number - FLOAT}" if number >= FLOAT else NAMES.get(number, f"r{number}")
        case int():
            return f"#{show_number(operand & WORD)}"
        case Shifted(shifted, kind, amount):
            return f"{_show(shifted)}, {kind}" + (f" #{amount}" if kind != "rrx" else "")
        case RegList(registers):
            return "{" + ", ".join(map(_show, registers)) + "}"
        case Label(name):
            return name
        case Symbol(part=part):
            return (f"#:{part}:" if part else "#") + show_symbol(operand)
        case Mem(Reg() as base, offset, step, None):
            if step and bool(offset) == (step > 0):
                return f"[{_show(base)}, #{step}]!"
            if step:
                return f"[{_show(base)}], #{step}"
            return f"[{_show(base)}, #{offset}]" if offset else f"[{_show(base)}]"
        case Mem(Reg() as base, index=index, shift=shift):
            return f"[{_show(base)}, {_show(index)}" + (f", lsl #{shift}]" if shift else "]")
    raise ValueError(f"{operand} is not an allocated ARM operand")


def register(text: str) -> Reg:
    if text not in NUMBERS:
        raise ValueError(f"'{text}' is not a register")
    return Reg(NUMBERS[text])


def parse(mnemonic: str, operands: str, address: int, encoding: bytes) -> Instruction:
    if mnemonic.startswith("vmov") and "#" not in operands:
        # Between two of the FPU's registers it has a type, and still only copies bits.
        mnemonic = mnemonic.removesuffix(".f32")
    name, condition = _split_mnemonic(mnemonic.removesuffix(".w").removesuffix(".n"))
    texts = OPERAND.findall(re.split(r"[@;<]", operands)[0].strip())
    downward = name in ("ldmdb", "stmdb")
    record = RECORDS[name[:3] if name in ("ldmia", "stmia", "ldmdb", "stmdb") else name]
    roles = [role for role in record.roles if not role.hidden]
    found: list[Any] = []
    if name.startswith("it"):
        found = [Label(texts[0])]
    elif record.name in ("ldm", "stm"):
        listed = _registers(texts[1])
        span = 4 * len(listed.registers) * (-1 if downward else 1)
        steps = texts[0].endswith("!")
        base = register(texts[0].removesuffix("!"))
        found = [Mem(base, 0 if steps else min(span, 0), span * steps), listed]
    else:
        for text in texts:
            is_target = bool(roles) and roles[-1].target and text is texts[-1]
            _add_operand(found, text.strip(), address, is_target)
    if len(found) == 2 and len(roles) == 3:
        found.insert(0, found[0])
    if len(found) != len(roles):
        raise ValueError(f"no record describes '{mnemonic} {operands}'")
    return Instruction(record, tuple(found), len(encoding) == 4, condition)


def _split_mnemonic(mnemonic: str) -> tuple[str, str]:
    def known(name: str) -> bool:
        return name in RECORDS or name in ("ldmia", "stmia", "ldmdb", "stmdb")

    if known(mnemonic):
        return mnemonic, ""
    if mnemonic[-2:] in CONDITIONS and known(mnemonic[:-2]):
        return mnemonic[:-2], mnemonic[-2:]
    raise ValueError(f"no record describes '{mnemonic}'")


def _registers(text: str) -> RegList:
    return RegList(tuple(register(name.strip()) for name in text.strip("{}").split(",")))


def _add_operand(found: list[Any], text: str, address: int, is_target: bool) -> None:
    if is_target:
        found.append(Symbol("", int(text, 16)))
    elif shift := SHIFT.fullmatch(text):
        found[-1] = Shifted(found[-1], shift[1] or "rrx", int(shift[2] or 1))
    elif text.startswith("{"):
        found.append(_registers(text))
    elif text.startswith("["):
        found.append(_memory(text, address))
    elif text.startswith("#") and isinstance(found[-1], Mem):
        step = int(text[1:], 0)
        found[-1] = Mem(found[-1].base, max(-step, 0), step)
    else:
        found.append(int(text[1:], 0) if text.startswith("#") else register(text))


def _memory(text: str, address: int) -> Mem:
    name, *rest = (part.strip() for part in text.strip("[]!").split(","))
    base = register(name)
    if rest and not rest[0].startswith("#"):
        shift = int(rest[1].removeprefix("lsl #")) if rest[1:] else 0
        return Mem(base, index=register(rest[0]), shift=shift)
    offset = int(rest[0][1:], 0) if rest else 0
    if base.number == PC:
        return Mem(Symbol("", address + 4 & ~3), offset)
    return Mem(base, max(offset, 0), offset) if text.endswith("!") else Mem(base, offset)
