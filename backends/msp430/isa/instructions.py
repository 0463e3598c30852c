"""The MSP430 instructions, with the 16-bit forms that MSP430X adds. Carry set means no borrow.

Operands are in assembly order, the source first. `Mem(reg)` is `@Rn` as a source, a step makes it
`@Rn+`, and `Mem(Symbol)` is absolute, or with an index `symbol(Rn)`. A byte form is named `add.b`;
it clears a register's top byte. `borrowmask` is `subc` of a register with itself: 0xffff on a
borrow, and else 0.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from codegen.target.operands import Label, Mem, Operand, Reg, Symbol
from codegen.target.record import Record, Role, between, declassify, fixed

from . import semantics as does
from .semantics import PC, SP, SR, ZERO

GENERAL = tuple(range(4, 16))
BASES = (*GENERAL, SP)
FLAGS = "CZNV"
Expansion = Callable[..., tuple[Operand, Operand]]


def is_generated(number: int, byte: bool = False) -> bool:
    """Whether the constant generator makes this number, at no cost in size or time."""
    return number & 0xFFFF in (0, 1, 2, 4, 8, 0xFFFF) or byte and number == 0xFF


def source_mode(operand: Operand, byte: bool = False) -> str:
    """One of register, immediate, indirect, stepping and indexed."""
    if isinstance(operand, Mem):
        if operand.step:
            return "stepping"
        return "indexed" if operand.offset or isinstance(operand.base, Symbol) else "indirect"
    if isinstance(operand, int):
        return "register" if is_generated(operand, byte) else "immediate"
    return "immediate" if isinstance(operand, Symbol | Label) else "register"


def _source_size(operand: Operand, byte: bool = False) -> int:
    return 2 + 2 * (source_mode(operand, byte) in ("immediate", "indexed"))


def _sources(size: int) -> Callable[[Mem], tuple[int, ...]]:
    def bases(memory: Mem) -> tuple[int, ...]:
        if memory.step:
            # The stack pointer steps by a word, even past a byte.
            stepped = BASES if size == 2 else GENERAL
            return stepped if memory.step == size and not memory.offset else ()
        return _targets(memory)

    return bases


def _targets(memory: Mem) -> tuple[int, ...]:
    indexed = memory.index is not None and not isinstance(memory.base, Symbol)
    return () if memory.step or indexed else BASES


READ, WRITE, UPDATE = (
    Role(reads, writes, GENERAL, memory=_targets)
    for reads, writes in ((True, False), (False, True), (True, True))
)
TARGET = Role(target=True)
BRANCHES = {
    "jeq": ("Z", 1),
    "jz": ("Z", 1),
    "jne": ("Z", 0),
    "jnz": ("Z", 0),
    "jc": ("C", 1),
    "jhs": ("C", 1),
    "jnc": ("C", 0),
    "jlo": ("C", 0),
    "jn": ("N", 1),
    "jl": ("NV", 1),
    "jge": ("NV", 0),
}

RECORDS: dict[str, Record] = {"declassify": declassify(GENERAL)}
EMULATED: dict[str, tuple[str, Expansion]] = {}
"""For a mnemonic that stands for a two-operand instruction: that one, and its operands."""


def _define(
    name: str,
    roles: tuple[Role, ...],
    size: Callable[[Sequence[Operand]], int],
    semantics: does.Semantics,
    reads: str = "",
    writes: str = "",
    **rest: Any,
) -> None:
    rest.setdefault("effect", "control" in rest)
    RECORDS[name] = Record(name, roles, size, reads, writes, semantics=semantics, **rest)


def _emulate(
    name: str, real: str, expand: Expansion, roles: tuple[Role, ...] | None = None, **changes: Any
) -> None:
    record = RECORDS[real]
    run = record.semantics
    assert run is not None
    EMULATED[name] = (real, expand)
    settings: dict[str, Any] = {
        "reads": record.flags_read,
        "writes": record.flags_written,
        "access": record.access,
        "semantics": lambda cpu, *operands: run(cpu, *expand(*operands)),
    }
    _define(
        name,
        record.roles[1:] if roles is None else roles,
        lambda operands: record.size(expand(*operands)),
        **settings | changes,
    )


def _with_source(source: Operand) -> Expansion:
    return lambda target: (source, target)


def _always(source: Operand, target: int) -> Expansion:
    return lambda: (source, Reg(target))


def _define_width(suffix: str, bits: int) -> None:
    fits, access, byte = between(-(1 << bits - 1), (1 << bits) - 1), bits // 8, bits == 8
    source = Role(True, False, GENERAL, immediate=fits, memory=_sources(access))

    def two(
        name: str,
        target: Role,
        semantics: does.Semantics,
        reads: str = "",
        writes: str = FLAGS,
        commutes: bool = False,
    ) -> None:
        _define(
            name + suffix,
            (source, target),
            lambda operands: _source_size(operands[0], byte) + 2 * isinstance(operands[1], Mem),
            semantics,
            reads,
            writes,
            access=access,
            commutes=(0, 1) if commutes else None,
        )

    two("mov", WRITE, does.move(bits), writes="")
    two("add", UPDATE, does.combine(does.adder(False, False), bits), commutes=True)
    two("addc", UPDATE, does.combine(does.adder(False, True), bits), "C", commutes=True)
    two("sub", UPDATE, does.combine(does.adder(True, False), bits))
    two("subc", UPDATE, does.combine(does.adder(True, True), bits), "C")
    two("cmp", READ, does.combine(does.adder(True, False), bits, keeps=False))
    two("and", UPDATE, does.combine(does.conjunction, bits), commutes=True)
    two("bit", READ, does.combine(does.conjunction, bits, keeps=False))
    two("xor", UPDATE, does.combine(does.exclusive, bits), commutes=True)
    two("bis", UPDATE, does.combine(does.set_bits, bits), writes="", commutes=True)
    two("bic", UPDATE, does.combine(does.clear_bits, bits), writes="")
    for name, real, number in (
        ("clr", "mov", 0),
        ("adc", "addc", 0),
        ("sbc", "subc", 0),
        ("inc", "add", 1),
        ("incd", "add", 2),
        ("dec", "sub", 1),
        ("decd", "sub", 2),
        ("inv", "xor", -1),
        ("tst", "cmp", 0),
    ):
        _emulate(name + suffix, real + suffix, _with_source(number))
    _emulate("rla" + suffix, "add" + suffix, lambda target: (target, target))
    _emulate("rlc" + suffix, "addc" + suffix, lambda target: (target, target))
    _emulate("pop" + suffix, "mov" + suffix, _with_source(does.TOP_OF_STACK), effect=True)
    for name, fill, reads in (("rrc", "carry", "C"), ("rra", "sign", "")):
        _define(
            name + suffix,
            (UPDATE,),
            _one_size,
            does.shift_right(bits, fill),
            reads,
            FLAGS,
            access=access,
        )
    # GNU as gives `push #4` and `push #8` a second word on some cores, so their size is not known.
    pushed = replace(source, immediate=lambda number: fits(number) and number not in (4, 8))
    _define(
        "push" + suffix,
        (pushed,),
        lambda operands: _source_size(operands[0], byte),
        does.push(bits),
        access=access,
        effect=True,
    )


def _one_size(operands: Sequence[Operand]) -> int:
    return _source_size(operands[0])


_define_width("", 16)
_define_width(".b", 8)
_define("swpb", (UPDATE,), _one_size, does.swap_bytes, access=2)
_define("sxt", (UPDATE,), _one_size, does.extend_sign, "", FLAGS, access=2)
_emulate(
    "borrowmask",
    "subc",
    lambda target: (target, target),
    (Role(False, True, GENERAL),),
    semantics=does.borrow_mask,
)

for _flag, _bit in (("C", 1), ("Z", 2), ("N", 4), ("I", 8)):
    _names = ("eint", "dint") if _flag == "I" else (f"set{_flag.lower()}", f"clr{_flag.lower()}")
    for _name, _real, _value in zip(_names, ("bis", "bic"), (1, 0), strict=True):
        _emulate(
            _name,
            _real,
            _always(_bit, SR),
            (),
            writes=_flag,
            effect=_flag == "I",
            semantics=does.write_flag(_flag, _value),
        )
_emulate("nop", "mov", _always(Reg(ZERO), ZERO), (), effect=True)
_emulate("ret", "mov", _always(does.TOP_OF_STACK, PC), (), control="return")
_CODE = Role(True, False, GENERAL, memory=_sources(2), target=True)
_emulate("br", "mov", lambda target: (target, Reg(PC)), (_CODE,), control="jump")
_define("call", (_CODE,), _one_size, does.call(False), access=2, control="call")
_define("jmp", (TARGET,), fixed(2), does.branch("", 0), control="jump")
for _name, (_flags, _value) in BRANCHES.items():
    _define(_name, (TARGET,), fixed(2), does.branch(_flags, _value), _flags, control="branch")

_COUNT = Role(immediate=between(1, 4))
for _name, _once, _reads in (
    ("rrcm", does.shift_right(16, "carry"), "C"),
    ("rram", does.shift_right(16, "sign"), ""),
    ("rrum", does.shift_right(16, "zero"), ""),
    ("rlam", does.shift_left, ""),
):
    _define(
        _name,
        (_COUNT, Role(True, True, GENERAL)),
        fixed(2),
        does.repeated(_once),
        _reads,
        FLAGS,
        feature="msp430x",
    )
_MANY = Role(immediate=between(1, 12))
_define(
    "pushm",
    (_MANY, Role(True, False, GENERAL)),
    fixed(2),
    does.push_many,
    effect=True,
    feature="msp430x",
)
_define(
    "popm",
    (_MANY, Role(False, True, GENERAL)),
    fixed(2),
    does.pop_many,
    effect=True,
    feature="msp430x",
)
_define("calla", (TARGET,), fixed(4), does.call(True), control="call", feature="msp430x")
_define("reta", (), fixed(2), does.leave_far, control="return", feature="msp430x")
_define("bra", (TARGET,), fixed(4), does.branch("", 0), control="jump", feature="msp430x")
_define(
    "pushm.a", RECORDS["pushm"].roles, fixed(2), does.push_addresses, effect=True, feature="msp430x"
)
_define(
    "popm.a", RECORDS["popm"].roles, fixed(2), does.pop_addresses, effect=True, feature="msp430x"
)
