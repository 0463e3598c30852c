"""ARM entry, exit, calls and jumps. The frame lies at SP.

A unit calls nothing outside itself, so SP need only be a multiple of four.
"""

from dataclasses import replace

from codegen.errors import InputError
from codegen.machine.code import FrameAddress, Item, instructions, numbers, with_memory
from codegen.machine.conventions import Framed, Layout, pushing_loop
from codegen.target import Target
from codegen.target.operands import Label, Mem, Reg, RegList, Symbol
from codegen.target.record import Instruction

from .abi import PRESERVED, constant, make
from .isa.encodings import is_add_immediate

SP, LR, PC = Reg(13), Reg(14), Reg(15)
_REACH = 4095


def enclose(target: Target, body: list[Item], layout: Layout) -> Framed:
    written = layout.written | ({14} if layout.calls else set())
    saved = sorted(written & (PRESERVED if layout.exported else {14}))
    listed = tuple(map(Reg, saved))
    prologue: list[Item] = [make("push", RegList(listed))] if saved else []
    prologue += _add("sub", SP, layout.size)
    epilogue: list[Item] = [*_add("add", SP, layout.size)]
    clobbered = {14}
    if layout.wipe is not None:
        used = layout.size + layout.wipe
        clobbered |= {2, 3}
        epilogue += [
            make("movs", Reg(2), 0),
            *pushing_loop(
                make("push", RegList((Reg(2),))),
                used // 4,
                lambda trips: constant(3, trips, ""),
                make("subs", Reg(3), Reg(3), 1),
            ),
            *_add("add", SP, used),
        ]
    if 14 in saved:
        epilogue.append(make("pop", RegList((*listed[:-1], PC))))
    else:
        epilogue += [make("pop", RegList(listed))] * bool(saved) + [make("bx", LR)]
    return Framed(
        prologue,
        _address_frame(body, layout, 4 * len(saved)),
        epilogue,
        frozenset(saved) - {14},
        frozenset(clobbered),
        4 * len(saved) + layout.size,
    )


def _add(name: str, target: Reg, amount: int) -> list[Instruction]:
    """target = SP plus or minus an amount, with the flags unchanged."""
    if not amount:
        return [] if target == SP else [make("mov", target, SP)]
    if is_add_immediate(amount):
        return [make(name, target, SP, amount)]
    return [make(name, target, SP, amount & ~_REACH), make(name, target, target, amount & _REACH)]


def _address_frame(body: list[Item], layout: Layout, above: int) -> list[Item]:
    result: list[Item] = []
    depth = 0

    def offset(slot: object, within: int) -> int:
        return depth + layout.offset(slot, above) + within

    def resolve(memory: Mem) -> Mem:
        if offset(memory.base, memory.offset) > _REACH:
            raise InputError(
                f"a frame of {layout.size} bytes is too large to address directly",
                hint="pass large arrays in as parameters, or inline less",
            )
        return replace(memory, base=SP, offset=offset(memory.base, memory.offset))

    for item in body:
        if isinstance(item, FrameAddress):
            result += _add("add", Reg(item.registers[0]), offset(item.slot, item.offset))
        else:
            result.append(with_memory(item, resolve))
            depth += sum(map(pushed, instructions([item])))
    return result


def pushed(instruction: Instruction) -> int:
    sign = {"push": 4, "pop": -4}.get(instruction.record.name)
    return sign * len(numbers(instruction.operands[0])) if sign else 0


def call(target: Target, name: str) -> Instruction:
    return make("bl", Symbol(name))


def call_overhead(target: Target) -> tuple[int, int]:
    return 0, 0


def jump(target: Target, condition: str, label: str, distance: int) -> Instruction | None:
    reach = 256 if condition else 2048
    return replace(make(f"b{condition}", Label(label)), wide=not -reach <= distance - 4 < reach)


def interrupt_mask(instruction: Instruction) -> bool | None:
    return None
