"""Thumb instructions from the text of a .S file, for `codegen diff`."""

import re

from codegen.target.record import Instruction

from .semantics import SP
from .syntax import parse

REGISTER = re.compile(r"\b([rs]\d+|lr|ip|fp|sl|sb)\b")
STACK_POINTER = SP


def read(mnemonic: str, operands: str) -> Instruction:
    if mnemonic.endswith(".any"):
        data, base, offset, *step = (part.strip() for part in operands.split(","))
        address = f"[{base}], #{step[0]}" if step else f"[{base}, #{offset}]"
        mnemonic, operands = mnemonic.removesuffix(".any"), f"{data}, {address}"
    operands = re.sub(r"#:\w+:.*", "#0", operands)
    if re.match(r"b(?!ic|f[ic]|x|lx)|cbn?z", mnemonic):
        operands = re.sub(r"[\w.$]+$", "0", operands)
    return parse(mnemonic, operands, 0, b"")
