"""What each AVR instruction does."""

from collections.abc import Callable
from typing import Any

from codegen.target.operands import Label, Mem, Pair, Reg, Symbol
from codegen.target.semantics import (
    Cpu,
    Value,
    add_with_carry,
    field,
    rotate_right,
    signed,
    symbol_part,
)

Semantics = Callable[..., None]

SPL, SPH, RAMPZ = 32, 33, 34
"""I/O registers, numbered after the general ones."""
PORTS = {0x3D: SPL, 0x3E: SPH, 0x3B: RAMPZ}
SREG_PORT = 0x3F
SREG = "CZNVSHTI"
STACK_POINTER = Pair(Reg(SPL), Reg(SPH))
PRODUCT = Pair(Reg(0), Reg(1))
Z_POINTER = Pair(Reg(30), Reg(31))


def get(cpu: Cpu, operand: Any) -> Value:
    if isinstance(operand, Reg):
        return cpu.register(operand.number)
    if isinstance(operand, Pair):
        return get(cpu, operand.low) + (get(cpu, operand.high) << 8)
    if isinstance(operand, Symbol | Label):
        return symbol_part(cpu, operand)
    return operand & 0xFF


def put(cpu: Cpu, operand: Any, value: Value) -> None:
    if isinstance(operand, Pair):
        put(cpu, operand.low, value & 0xFF)
        put(cpu, operand.high, field(value, 8, 8))
    else:
        cpu.set_register(operand.number, value)


def set_flags(cpu: Cpu, result: Value, overflow: Value, bits: int = 8) -> None:
    negative = result >> (bits - 1)
    cpu.set_flag("Z", cpu.is_zero(result))
    cpu.set_flag("N", negative)
    cpu.set_flag("V", overflow)
    cpu.set_flag("S", negative ^ overflow)


def add(carries: bool) -> Semantics:
    def run(cpu: Cpu, left: Reg, right: Reg | None = None) -> None:
        a, b = get(cpu, left), get(cpu, right or left)
        carry_in = cpu.flag("C") if carries else 0
        result, carry, overflow = add_with_carry(a, b, carry_in, 8)
        set_flags(cpu, result, overflow)
        cpu.set_flag("C", carry)
        cpu.set_flag("H", ((a & 15) + (b & 15) + carry_in) >> 4)
        put(cpu, left, result)

    return run


def difference(cpu: Cpu, a: Value, b: Value, borrows: bool) -> Value:
    carry_in = 1 - cpu.flag("C") if borrows else 1
    zero_so_far = cpu.flag("Z") if borrows else 1
    result, carry, overflow = add_with_carry(a, 0xFF - b, carry_in, 8)
    set_flags(cpu, result, overflow)
    cpu.set_flag("Z", cpu.is_zero(result) * zero_so_far)
    cpu.set_flag("C", 1 - carry)
    cpu.set_flag("H", 1 - (((a & 15) + (15 - (b & 15)) + carry_in) >> 4))
    return result


def subtract(borrows: bool, keeps: bool = True) -> Semantics:
    def run(cpu: Cpu, left: Reg, right: Any) -> None:
        result = difference(cpu, get(cpu, left), get(cpu, right), borrows)
        if keeps:
            put(cpu, left, result)

    return run


def borrow_mask(cpu: Cpu, target: Reg) -> None:
    put(cpu, target, difference(cpu, 0, 0, True))


def negate(cpu: Cpu, target: Reg) -> None:
    put(cpu, target, difference(cpu, 0, get(cpu, target), False))


def logic(operation: Callable[[Value, Value], Value]) -> Semantics:
    def run(cpu: Cpu, left: Reg, right: Any = None) -> None:
        result = operation(get(cpu, left), get(cpu, left if right is None else right))
        set_flags(cpu, result, 0)
        put(cpu, left, result)

    return run


def clear(cpu: Cpu, target: Reg) -> None:
    set_flags(cpu, 0, 0)
    put(cpu, target, 0)


def complement(cpu: Cpu, target: Reg) -> None:
    result = 0xFF - get(cpu, target)
    set_flags(cpu, result, 0)
    cpu.set_flag("C", 1)
    put(cpu, target, result)


def count(step: int) -> Semantics:
    def run(cpu: Cpu, target: Reg) -> None:
        result, _, overflow = add_with_carry(get(cpu, target), step & 0xFF, 0, 8)
        set_flags(cpu, result, overflow)
        put(cpu, target, result)

    return run


def shift_right(fill: Callable[[Cpu, Value], Value]) -> Semantics:
    def run(cpu: Cpu, target: Reg) -> None:
        value = get(cpu, target)
        top, carry = fill(cpu, value), value & 1
        result = (value >> 1) + (top << 7)
        set_flags(cpu, result, top ^ carry)
        cpu.set_flag("C", carry)
        put(cpu, target, result)

    return run


def swap(cpu: Cpu, target: Reg) -> None:
    put(cpu, target, rotate_right(get(cpu, target), 4, 8))


def move(cpu: Cpu, target: Reg, source: Any = 0xFF) -> None:
    put(cpu, target, get(cpu, source))


def move_pair(cpu: Cpu, target: Pair, source: Pair) -> None:
    move_low, move_high = get(cpu, source.low), get(cpu, source.high)
    put(cpu, target.low, move_low)
    put(cpu, target.high, move_high)


def add_to_pair(subtracts: bool) -> Semantics:
    def run(cpu: Cpu, target: Pair, number: int) -> None:
        addend = 0xFFFF - number if subtracts else number
        result, carry, overflow = add_with_carry(get(cpu, target), addend, int(subtracts), 16)
        set_flags(cpu, result, overflow, 16)
        cpu.set_flag("C", 1 - carry if subtracts else carry)
        put(cpu, target, result)

    return run


def multiply(left_signed: bool, right_signed: bool, shift: int = 0) -> Semantics:
    def run(cpu: Cpu, left: Reg, right: Reg) -> None:
        a, b = get(cpu, left), get(cpu, right)
        product = (signed(a, 8) if left_signed else a) * (signed(b, 8) if right_signed else b)
        product &= 0xFFFF
        result = (product << shift) & 0xFFFF
        cpu.set_flag("C", product >> 15)
        cpu.set_flag("Z", cpu.is_zero(result))
        put(cpu, PRODUCT, result)

    return run


def address_of(cpu: Cpu, memory: Mem) -> Value:
    """Where an access goes. Steps the pointer."""
    base = get(cpu, memory.base)
    if not memory.step:
        return (base + (memory.offset & 0xFFFF)) & 0xFFFF
    stepped = (base + (memory.step & 0xFFFF)) & 0xFFFF
    put(cpu, memory.base, stepped)
    return base if memory.step > 0 else stepped


def require_apart(cpu: Cpu, register: Reg, memory: Mem) -> None:
    if memory.step and isinstance(memory.base, Pair):
        cpu.require(
            int(register not in (memory.base.low, memory.base.high)),
            "the result is undefined when a stepped pointer is also the data",
        )


def load(space: str) -> Semantics:
    def run(cpu: Cpu, target: Reg, memory: Mem) -> None:
        require_apart(cpu, target, memory)
        put(cpu, target, cpu.load(address_of(cpu, memory), 1, space=space))

    return run


def load_far(cpu: Cpu, target: Reg, memory: Mem) -> None:
    require_apart(cpu, target, memory)
    address = get(cpu, Z_POINTER) + (cpu.register(RAMPZ) << 16)
    if memory.step:
        put(cpu, Z_POINTER, address + 1)
        cpu.set_register(RAMPZ, field(address + 1, 16, 8))
    put(cpu, target, cpu.load(address, 1, space="flash"))


def store(cpu: Cpu, memory: Mem, source: Reg) -> None:
    require_apart(cpu, source, memory)
    value = get(cpu, source)
    cpu.store(address_of(cpu, memory), 1, value)


def push_value(cpu: Cpu, value: Value) -> None:
    address = get(cpu, STACK_POINTER)
    put(cpu, STACK_POINTER, (address + 0xFFFF) & 0xFFFF)
    cpu.store(address, 1, value)


def pop_value(cpu: Cpu) -> Value:
    address = (get(cpu, STACK_POINTER) + 1) & 0xFFFF
    value = cpu.load(address, 1)
    put(cpu, STACK_POINTER, address)
    return value


def push(cpu: Cpu, source: Reg) -> None:
    push_value(cpu, get(cpu, source))


def pop(cpu: Cpu, target: Reg) -> None:
    put(cpu, target, pop_value(cpu))


def port_in(cpu: Cpu, target: Reg, port: int) -> None:
    if port == SREG_PORT:
        put(cpu, target, cpu.pack_flags(SREG))
    elif port in PORTS:
        put(cpu, target, cpu.register(PORTS[port]))
    else:
        cpu.require(0, f"the I/O port {port:#x} is not modelled")


def port_out(cpu: Cpu, port: int, source: Reg) -> None:
    if port == SREG_PORT:
        cpu.unpack_flags(SREG, get(cpu, source))
    elif port in PORTS:
        cpu.set_register(PORTS[port], get(cpu, source))
    else:
        cpu.require(0, f"the I/O port {port:#x} is not modelled")


def store_bit(cpu: Cpu, source: Reg, bit: int) -> None:
    cpu.set_flag("T", field(get(cpu, source), bit, 1))


def load_bit(cpu: Cpu, target: Reg, bit: int) -> None:
    put(cpu, target, (get(cpu, target) & (0xFF ^ 1 << bit)) + (cpu.flag("T") << bit))


def write_flag(name: str, value: int) -> Semantics:
    return lambda cpu: cpu.set_flag(name, value)


def branch(flag: str, value: int) -> Semantics:
    def run(cpu: Cpu, target: Label | Symbol) -> None:
        cpu.jump(cpu.symbol(target), cpu.flag(flag) if value else 1 - cpu.flag(flag))

    return run


def skip_on_bit(value: int) -> Semantics:
    def run(cpu: Cpu, source: Reg, bit: int) -> None:
        found = field(get(cpu, source), bit, 1)
        cpu.skip(found if value else 1 - found)

    return run


def skip_if_equal(cpu: Cpu, left: Reg, right: Reg) -> None:
    cpu.skip(cpu.is_zero((get(cpu, left) + 0x100 - get(cpu, right)) & 0xFF))


def jump(cpu: Cpu, target: Label | Symbol | None = None) -> None:
    cpu.jump(get(cpu, Z_POINTER) << 1 if target is None else cpu.symbol(target))


def call(cpu: Cpu, target: Label | Symbol | None = None) -> None:
    for index in range(cpu.pc_bytes):
        push_value(cpu, field(cpu.next_address(), 1 + 8 * index, 8))
    jump(cpu, target)


def leave(cpu: Cpu) -> None:
    cpu.jump(sum(pop_value(cpu) << (1 + 8 * index) for index in reversed(range(cpu.pc_bytes))))


def nothing(cpu: Cpu) -> None:
    pass
