"""AVR instructions from the text of a .S file, for `codegen diff`."""

import re

from codegen.target.record import Instruction

from .syntax import parse

REGISTER = re.compile(r"\b(r\d+|[XYZ])\b")
STACK_POINTER = None
_SYMBOLIC = re.compile(r"\w+\(.*\)|(?<![\w.])(?!(r\d+|[XYZ])\b)[A-Za-z_.][\w.$]*")


def read(mnemonic: str, operands: str) -> Instruction:
    return parse(mnemonic, _SYMBOLIC.sub("0", operands), 0, b"")
