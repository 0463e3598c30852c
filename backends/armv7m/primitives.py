"""Basic operations that the tiles for integers and polynomials share. None changes the flags."""

from dataclasses import replace

from codegen.machine.builder import Builder
from codegen.machine.ir import Value
from codegen.target.operands import Mem, Shifted

SUFFIXES = {1: "b", 2: "h", 4: ""}


def pieces(size: int) -> list[tuple[int, int]]:
    """The offset and length of each access to a word of `size` bytes."""
    return [(0, 2), (2, 1)] if size == 3 else [(0, size)]


def load_bytes(builder: Builder, memory: Mem, size: int) -> Value:
    """A single transfer takes any alignment, and one that is not exact is never merged."""
    memory = replace(memory, exact=False)
    low, *top = (builder.emit(f"ldr{SUFFIXES[count]}", memory.at(at)) for at, count in pieces(size))
    return builder.emit("orr", low, Shifted(top[0], "lsl", 16)) if top else low


def store_bytes(builder: Builder, memory: Mem, size: int, word: Value) -> None:
    for at, count in pieces(size):
        part = builder.emit("lsr", word, 8 * at) if at else word
        builder.emit_all(f"str{SUFFIXES[count]}", part, replace(memory, exact=False).at(at))
