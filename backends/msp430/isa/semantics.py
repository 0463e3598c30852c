"""What each MSP430 instruction does."""

from collections.abc import Callable
from typing import Any

from codegen.target.operands import Label, Mem, Reg, Symbol
from codegen.target.semantics import Cpu, Value, add_with_carry, ones, rotate_right

Semantics = Callable[..., None]
Operation = Callable[[Cpu, Value, Value, int], Value]

PC, SP, SR, ZERO = range(4)
STATUS = ("C", "Z", "N", "I", "", "", "", "", "V")
"""`I` is GIE. The other bits stop clocks, and are taken to be 0."""
UPPER = 32
"""In the large model, bits 16 to 19 of register n are the register UPPER + n."""
UNDEFINED = "U"
"""A flag that nothing sets, to copy where the manual promises no value."""
TOP_OF_STACK = Mem(Reg(SP), step=2)


def address_of(cpu: Cpu, memory: Mem) -> Value:
    """Where an access goes. Steps the pointer."""
    if isinstance(memory.base, Symbol):
        index = 0 if memory.index is None else read(cpu, memory.index, 16)
        return (cpu.symbol(memory.base) + (memory.offset & 0xFFFF) + index) & 0xFFFF
    assert isinstance(memory.base, Reg)
    return (read(cpu, memory.base, 16) + (memory.offset & 0xFFFF)) & 0xFFFF


def read(cpu: Cpu, operand: Any, bits: int) -> Value:
    if isinstance(operand, Mem):
        address = address_of(cpu, operand)
        value = cpu.load(address, bits // 8, bits // 8)
        if operand.step:
            write(cpu, operand.base, 16, (address + operand.step) & 0xFFFF)
        return value
    if isinstance(operand, Symbol | Label):
        return cpu.symbol(operand) & ones(bits)
    if not isinstance(operand, Reg):
        return operand & ones(bits)
    if operand.number == ZERO:
        return 0
    cpu.require(int(operand.number != PC), "reading the program counter is not modelled")
    value = cpu.pack_flags(STATUS) if operand.number == SR else cpu.register(operand.number)
    return value if bits == 16 else value & 0xFF


def write(cpu: Cpu, operand: Any, bits: int, value: Value) -> None:
    if isinstance(operand, Mem):
        cpu.require(int(not operand.step), "writing back through a stepped pointer is not modelled")
        cpu.store(address_of(cpu, operand), bits // 8, value, bits // 8)
    elif operand.number == PC:
        cpu.jump(value)
    elif operand.number == SR:
        cpu.require(cpu.is_zero(value & 0xF0), "it stops a clock")
        cpu.unpack_flags(STATUS, value)
    elif operand.number != ZERO:
        cpu.set_register(operand.number, value)
        if cpu.pc_bytes == 4 and operand.number != SP:
            cpu.set_register(UPPER + operand.number, 0)


def set_flags(cpu: Cpu, result: Value, bits: int, carry: Value, overflow: Value = 0) -> Value:
    cpu.set_flag("C", carry)
    cpu.set_flag("Z", cpu.is_zero(result))
    cpu.set_flag("N", result >> (bits - 1))
    cpu.set_flag("V", overflow)
    return result


def adder(subtracts: bool, carries: bool) -> Operation:
    def run(cpu: Cpu, source: Value, target: Value, bits: int) -> Value:
        addend = ones(bits) - source if subtracts else source
        carry_in = cpu.flag("C") if carries else int(subtracts)
        result, carry, overflow = add_with_carry(target, addend, carry_in, bits)
        return set_flags(cpu, result, bits, carry, overflow)

    return run


def conjunction(cpu: Cpu, source: Value, target: Value, bits: int) -> Value:
    result = source & target
    return set_flags(cpu, result, bits, 1 - cpu.is_zero(result))


def exclusive(cpu: Cpu, source: Value, target: Value, bits: int) -> Value:
    result = source ^ target
    return set_flags(cpu, result, bits, 1 - cpu.is_zero(result), (source & target) >> (bits - 1))


def set_bits(cpu: Cpu, source: Value, target: Value, bits: int) -> Value:
    return source | target


def clear_bits(cpu: Cpu, source: Value, target: Value, bits: int) -> Value:
    return target & (ones(bits) - source)


def combine(operation: Operation, bits: int, keeps: bool = True) -> Semantics:
    def run(cpu: Cpu, source: Any, target: Any) -> None:
        value = read(cpu, source, bits)
        result = operation(cpu, value, read(cpu, target, bits), bits)
        if keeps:
            write(cpu, target, bits, result)

    return run


def move(bits: int) -> Semantics:
    return lambda cpu, source, target: write(cpu, target, bits, read(cpu, source, bits))


def borrow_mask(cpu: Cpu, target: Reg) -> None:
    write(cpu, target, 16, adder(True, True)(cpu, 0, 0, 16))


def shift_right(bits: int, fill: str) -> Semantics:
    """`fill` is what enters at the top: the carry, the sign or zero."""

    def run(cpu: Cpu, target: Any) -> None:
        value = read(cpu, target, bits)
        top = cpu.flag("C") if fill == "carry" else value >> (bits - 1) if fill == "sign" else 0
        result = (value >> 1) + (top << (bits - 1))
        write(cpu, target, bits, set_flags(cpu, result, bits, value & 1))

    return run


def shift_left(cpu: Cpu, target: Reg) -> None:
    """A step of `rlam`, which unlike `rla` leaves V undefined."""
    value = read(cpu, target, 16)
    result = (value & 0x7FFF) << 1
    write(cpu, target, 16, set_flags(cpu, result, 16, value >> 15, cpu.flag(UNDEFINED)))


def repeated(semantics: Semantics) -> Semantics:
    def run(cpu: Cpu, count: int, target: Reg) -> None:
        for _ in range(count):
            semantics(cpu, target)

    return run


def swap_bytes(cpu: Cpu, target: Any) -> None:
    write(cpu, target, 16, rotate_right(read(cpu, target, 16), 8, 16))


def extend_sign(cpu: Cpu, target: Any) -> None:
    low = read(cpu, target, 16) & 0xFF
    result = low + (low >> 7) * 0xFF00
    write(cpu, target, 16, set_flags(cpu, result, 16, 1 - cpu.is_zero(result)))
    if cpu.pc_bytes == 4 and isinstance(target, Reg) and target.number > ZERO:
        cpu.set_register(UPPER + target.number, (low >> 7) * 15)


def push_value(cpu: Cpu, value: Value, bits: int = 16) -> None:
    address = (cpu.register(SP) + 0xFFFE) & 0xFFFF
    cpu.set_register(SP, address)
    cpu.store(address, bits // 8, value, 2)


def push(bits: int) -> Semantics:
    def run(cpu: Cpu, source: Any) -> None:
        base = source.base if isinstance(source, Mem) else source
        cpu.require(int(base != Reg(SP)), "the cores differ on pushing through the stack pointer")
        push_value(cpu, read(cpu, source, bits), bits)

    return run


def push_many(cpu: Cpu, count: int, highest: Reg) -> None:
    for index in range(count):
        push(16)(cpu, Reg(highest.number - index))


def pop_many(cpu: Cpu, count: int, highest: Reg) -> None:
    for index in reversed(range(count)):
        move(16)(cpu, TOP_OF_STACK, Reg(highest.number - index))


def require_large_model(cpu: Cpu) -> None:
    cpu.require(int(cpu.pc_bytes == 4), "20-bit registers are modelled only in the large model")


def push_addresses(cpu: Cpu, count: int, highest: Reg) -> None:
    require_large_model(cpu)
    for number in range(highest.number, highest.number - count, -1):
        push_value(cpu, cpu.register(UPPER + number))
        push_value(cpu, cpu.register(number))


def pop_addresses(cpu: Cpu, count: int, highest: Reg) -> None:
    require_large_model(cpu)
    for number in range(highest.number - count + 1, highest.number + 1):
        cpu.set_register(number, read(cpu, TOP_OF_STACK, 16))
        cpu.set_register(UPPER + number, read(cpu, TOP_OF_STACK, 16) & 15)


def call(far: bool) -> Semantics:
    def run(cpu: Cpu, target: Any) -> None:
        named = isinstance(target, Symbol | Label)
        base = target.base if isinstance(target, Mem) else target
        cpu.require(int(named or not far and base != Reg(SP)), "this indirect call is not modelled")
        address = cpu.symbol(target) if named else read(cpu, target, 16)
        if far:
            push_value(cpu, cpu.next_address() >> 16)
        push_value(cpu, cpu.next_address() & 0xFFFF)
        cpu.jump(address)

    return run


def leave_far(cpu: Cpu) -> None:
    """The core ignores bits above the 20th. Here they lead to no instruction, which is refused."""
    low = read(cpu, TOP_OF_STACK, 16)
    cpu.jump(low + (read(cpu, TOP_OF_STACK, 16) << 16))


def write_flag(name: str, value: int) -> Semantics:
    return lambda cpu: cpu.set_flag(name, value)


def branch(flags: str, value: int) -> Semantics:
    """Jump if the XOR of the flags has this value."""

    def run(cpu: Cpu, target: Label | Symbol) -> None:
        differs = 1 - value
        for name in flags:
            differs = differs ^ cpu.flag(name)
        cpu.jump(cpu.symbol(target), differs)

    return run
