"""AVR entry, exit, calls and jumps. Y points just below the frame."""

from codegen.machine.code import Item, Signature
from codegen.machine.conventions import Framed, Layout, Residue, pushing_loop
from codegen.target import Target
from codegen.target.operands import Label, Pair, Reg, Symbol
from codegen.target.record import Instruction

from .abi import FRAME_POINTER, PRESERVED, make
from .isa import timing
from .isa.instructions import X, Y, Z
from .window import SREG, add_constant, address_frame

SPL, SPH = 0x3D, 0x3E
ZERO = Reg(1)
STACK_COLUMN = 32
_PUSHED_FRAME = 3  # up to here, pushing the frame is quicker than writing SP


def enclose(target: Target, body: list[Item], layout: Layout) -> Framed:
    framed = bool(layout.size or layout.incoming.size)
    written = layout.written | set(FRAME_POINTER if framed else ())
    saved = sorted(written & (PRESERVED if layout.exported else set(FRAME_POINTER)))
    prologue: list[Item] = [make("push", Reg(register)) for register in saved]
    release: list[Item] = []
    if framed:
        if layout.size <= _PUSHED_FRAME:
            prologue += [make("push", ZERO)] * layout.size + _read_stack(Y)
            release += [make("pop", Reg(0))] * layout.size
        else:
            prologue += _read_stack(Y) + add_constant(Y, -layout.size) + write_stack(Y)
            release += add_constant(Y, layout.size) + write_stack(Y)
        body = address_frame(body, layout, len(saved) + call_overhead(target)[1])
    restore = [make("pop", Reg(register)) for register in reversed(saved)] + [make("ret")]
    clobbered = frozenset({0} if framed else ())
    return Framed(
        prologue, body, release, restore, frozenset(saved), clobbered, len(saved) + layout.size
    )


def _read_stack(pair: int) -> list[Instruction]:
    return [make("in", Reg(pair), SPL), make("in", Reg(pair + 1), SPH)]


def write_stack(pair: int) -> list[Instruction]:
    """Copy a pair to SP, by way of r0.

    This order suits every AVR: an XMEGA wants SPL first, and has no grace after a write to SREG.
    """
    return [
        make("in", Reg(0), SREG),
        make("cli"),
        make("out", SPL, Reg(pair)),
        make("out", SPH, Reg(pair + 1)),
        make("out", SREG, Reg(0)),
    ]


def wipe(target: Target, signature: Signature, framed: Framed, residue: Residue) -> list[Item]:
    """The flags come first, since a write to SP copies them to r0."""
    *pops, leave = framed.restore
    code: list[Item] = [make("cp", ZERO, ZERO)]
    if any("T" in line.record.flags_written for line in residue.instructions):
        code.append(make("clt"))
    count = residue.stack.stop
    if residue.saved:
        code, count, pops = [*pops, *code], count + len(pops), []
    zeros = pushing_loop(
        make("push", ZERO),
        count,
        residue,
        lambda trips: [make("ldi", Reg(X), trips)],
        make("dec", Reg(X)),
    )
    if count <= _PUSHED_FRAME:
        code += [*zeros, *[make("pop", Reg(0))] * count]
        overwritten = {0} if count else set()
    else:
        code += [*_read_stack(Z), *zeros, *write_stack(Z)]
        overwritten = {0, Z, Z + 1}
    return [*code, *_clear(set(residue.registers) - overwritten), *pops, leave]


def _clear(registers: set[int]) -> list[Instruction]:
    """Whole pairs are copied from the first pair that is clear. r1 is clear already."""
    code, zeros = [], None
    for low in sorted({register & ~1 for register in registers}):
        pair, whole = Pair(Reg(low), Reg(low + 1)), {low, low + 1} <= registers | {1}
        if whole and zeros:
            code.append(make("movw", pair, zeros))
        else:
            code += [make("mov", Reg(half), ZERO) for half in (low, low + 1) if half in registers]
            zeros = pair if whole else zeros
    return code


def pushed(instruction: Instruction) -> int:
    return {"push": 1, "pop": -1}.get(instruction.record.name, 0)


def call(target: Target, name: str) -> Instruction:
    return make("call" if target.has("call") else "rcall", Symbol(name))


def call_overhead(target: Target) -> tuple[int, int]:
    address = 3 if target.has("pc3") else 2
    return timing.cycles(target.part.core, [call(target, "")]), address


def jump(target: Target, condition: str, label: str, distance: int) -> Instruction | None:
    if condition:
        return make(f"br{condition}", Label(label)) if -126 <= distance <= 128 else None
    near = -4094 <= distance <= 4096 or not target.has("call")
    return make("rjmp" if near else "jmp", Label(label))


def interrupt_mask(instruction: Instruction) -> bool | None:
    if instruction.record.name == "out" and instruction.operands[0] == SREG:
        return False
    return True if instruction.record.name == "cli" else None
