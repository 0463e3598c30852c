"""AVR entry, exit, calls and jumps. Y points just below the frame."""

from codegen.machine.code import Item
from codegen.machine.conventions import Framed, Layout, pushing_loop
from codegen.target import Target
from codegen.target.operands import Label, Pair, Reg, Symbol
from codegen.target.record import Instruction

from .abi import FRAME_POINTER, PRESERVED, make
from .window import SREG, add_constant, address_frame

SPL, SPH = 0x3D, 0x3E
_PUSHED_FRAME = 3  # up to here, pushing the frame is quicker than writing SP


def enclose(target: Target, body: list[Item], layout: Layout) -> Framed:
    framed = bool(layout.size or layout.incoming.size or layout.wipe)
    written = layout.written | set(FRAME_POINTER if framed else ())
    saved = sorted(written & (PRESERVED if layout.exported else set(FRAME_POINTER)))
    prologue: list[Item] = [make("push", Reg(register)) for register in saved]
    epilogue: list[Item] = []
    clobbered = {0} if framed else set()
    if framed:
        read_sp = [make("in", Reg(28), SPL), make("in", Reg(29), SPH)]
        if layout.size <= _PUSHED_FRAME:
            prologue += [make("push", Reg(1))] * layout.size + read_sp
            epilogue += [make("pop", Reg(0))] * layout.size
        else:
            prologue += read_sp + _move_stack(-layout.size)
            epilogue += _move_stack(layout.size)
        body = address_frame(body, layout, len(saved) + call_overhead(target)[1])
    if framed and layout.wipe is not None:
        counter = Pair(Reg(26), Reg(27))
        clobbered |= {26, 27}
        if layout.size <= _PUSHED_FRAME:
            epilogue += add_constant(28, layout.size)
        epilogue += pushing_loop(
            make("push", Reg(1)),
            layout.size + layout.wipe,
            lambda trips: [make("ldi", Reg(26), trips & 255), make("ldi", Reg(27), trips >> 8)],
            make("sbiw", counter, 1),
        )
        epilogue += _move_stack(0)
    epilogue += [make("pop", Reg(register)) for register in reversed(saved)] + [make("ret")]
    return Framed(
        prologue, body, epilogue, frozenset(saved), frozenset(clobbered), len(saved) + layout.size
    )


def _move_stack(amount: int) -> list[Instruction]:
    """Add to Y and copy it to SP. The instruction after SREG is restored is still masked."""
    return [
        *add_constant(28, amount),
        make("in", Reg(0), SREG),
        make("cli"),
        make("out", SPH, Reg(29)),
        make("out", SREG, Reg(0)),
        make("out", SPL, Reg(28)),
    ]


def pushed(instruction: Instruction) -> int:
    return {"push": 1, "pop": -1}.get(instruction.record.name, 0)


def call(target: Target, name: str) -> Instruction:
    return make("call" if target.has("call") else "rcall", Symbol(name))


def call_overhead(target: Target) -> tuple[int, int]:
    address = 3 if target.has("pc3") else 2
    return address + 1 + target.has("call"), address


def jump(target: Target, condition: str, label: str, distance: int) -> Instruction | None:
    if condition:
        return make(f"br{condition}", Label(label)) if -126 <= distance <= 128 else None
    near = -4094 <= distance <= 4096 or not target.has("call")
    return make("rjmp" if near else "jmp", Label(label))


def interrupt_mask(instruction: Instruction) -> bool | None:
    if instruction.record.name == "out" and instruction.operands[0] == SPL:
        return False
    return True if instruction.record.name == "cli" else None
