"""MSP430 instructions from the text of a .S file, for `codegen diff`."""

import re

from codegen.target.operands import Mem, Operand, Reg, Symbol
from codegen.target.record import Instruction

from .instructions import RECORDS
from .semantics import PC, SP, SR

REGISTER = re.compile(r"\br([4-9]|1[0-5])\b")
STACK_POINTER = SP
_NUMBERS = {"pc": PC, "sp": SP, "sr": SR, **{f"r{number}": number for number in range(16)}}


def read(mnemonic: str, operands: str) -> Instruction:
    record = RECORDS[mnemonic.removesuffix(".w")]
    texts = operands.split(", ") if operands else []
    return Instruction(
        record, tuple(_operand(text) for text, _ in zip(texts, record.roles, strict=True))
    )


def _operand(text: str) -> Operand:
    if text in _NUMBERS:
        return Reg(_NUMBERS[text])
    if text.startswith("@"):
        return Mem(Reg(_NUMBERS[text.strip("@+")]), step=2 * text.endswith("+"))
    if indexed := re.fullmatch(r"(.*)\((\w+)\)", text):
        offset = int(indexed[1]) if re.fullmatch(r"-?\d+", indexed[1]) else 0
        return Mem(Reg(_NUMBERS[indexed[2]]), offset)
    return Mem(Symbol(text)) if text.startswith("&") else 0
