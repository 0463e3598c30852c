"""The parts of assembly text that every core spells alike."""

from .operands import Symbol

HINT = "codegen:"


def hint(text: str) -> str:
    """A comment that the prover reads. Every assembler and preprocessor takes this form."""
    return f"/* {HINT} {text} */"


def show_number(number: int) -> str:
    return str(number) if abs(number) < 64 else hex(number)


def show_symbol(symbol: Symbol, offset: int = 0) -> str:
    offset += symbol.offset
    if not symbol.name:
        return hex(offset)
    return f"{symbol.name}{offset:+}" if offset else symbol.name
