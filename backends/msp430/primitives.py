"""Basic operations that the tiles for words, integers and polynomials share."""

from codegen.machine.builder import Builder
from codegen.machine.ir import Value
from codegen.target.operands import Mem, Reg

from .isa.multiplier import CONTROL, port
from .isa.semantics import SR


def load_bytes(builder: Builder, memory: Mem, size: int) -> Value:
    """At any address. It leaves the flags alone, as does `store_bytes`."""
    low, *high = (builder.emit("mov.b", memory.at(at)) for at in range(size))
    return builder.emit("bis", builder.emit("swpb", *high), low) if high else low


def store_bytes(builder: Builder, memory: Mem, size: int, word: Value) -> None:
    for at in range(size):
        word = builder.emit("swpb", word) if at else word
        builder.emit_all("mov.b", word, memory.at(at))


def scaled(builder: Builder, word: Value, factor: int) -> Value:
    """The low word of a product with a constant, by doubling and adding."""
    total = word
    for bit in f"{factor:b}"[1:]:
        total = builder.emit("rla", total)
        total = builder.emit("add", word, total) if bit == "1" else total
    return total


def take_multiplier(builder: Builder) -> None:
    """Masks interrupts, and turns off any mode of MPY32 that the firmware has left on."""
    builder.emit_all("push", Reg(SR))
    builder.emit_all("dint")
    builder.emit_all("nop")
    if builder.target.has("mpy32"):
        builder.emit_all("push", port(CONTROL))
        builder.store(port(CONTROL), builder.const(0))


def release_multiplier(builder: Builder) -> None:
    if builder.target.has("mpy32"):
        builder.emit_all("pop", port(CONTROL))
    builder.emit_all("pop", Reg(SR))
    builder.emit_all("nop")
