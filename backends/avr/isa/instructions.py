"""The AVR instructions. Carry set means borrow.

`ld` and `st` take any pointer form and print as `ldd` and `std` where they must. `borrowmask` is
`sbc` of a register with itself: 0xff on a borrow, and else 0.
"""

from operator import and_, or_, xor
from typing import Any

from codegen.target.operands import Mem
from codegen.target.record import Record, Role, between, declassify, fixed

from . import semantics as does

ALL = tuple(range(32))
UPPER = tuple(range(16, 32))
EVEN = tuple(range(0, 32, 2))
X, Y, Z = 26, 28, 30


def pointers(memory: Mem) -> tuple[int, ...]:
    if memory.index is not None or abs(memory.step) > 1:
        return ()
    if memory.offset == 0:
        return (X, Y, Z)
    return (Y, Z) if 0 < memory.offset < 64 and not memory.step else ()


def flash_pointers(memory: Mem) -> tuple[int, ...]:
    return (Z,) if memory.offset == 0 and memory.step in (0, 1) and memory.index is None else ()


READ, WRITE, UPDATE = Role(True, False, ALL), Role(False, True, ALL), Role(True, True, ALL)
READ_UPPER, WRITE_UPPER = Role(True, False, UPPER), Role(False, True, UPPER)
UPDATE_UPPER = Role(True, True, UPPER)
READ_MIDDLE = Role(True, False, tuple(range(16, 24)))
BYTE, BIT, PORT = (Role(immediate=between(*ends)) for ends in ((-128, 255), (0, 7), (0, 63)))
PRODUCT = (Role(False, True, (0,), hidden=True), Role(False, True, (1,), hidden=True))
THROUGH_Z = Role(True, False, (Z,), pair=True, hidden=True)
TARGET = Role(target=True)
ARITHMETIC, SHIFT, LOGIC = "CZNVSH", "CZNVS", "ZNVS"

BRANCHES = {
    "brcs": ("C", 1),
    "brcc": ("C", 0),
    "brlo": ("C", 1),
    "brsh": ("C", 0),
    "breq": ("Z", 1),
    "brne": ("Z", 0),
    "brmi": ("N", 1),
    "brpl": ("N", 0),
    "brvs": ("V", 1),
    "brvc": ("V", 0),
    "brlt": ("S", 1),
    "brge": ("S", 0),
    "brhs": ("H", 1),
    "brhc": ("H", 0),
    "brts": ("T", 1),
    "brtc": ("T", 0),
    "brie": ("I", 1),
    "brid": ("I", 0),
}

RECORDS: dict[str, Record] = {"declassify": declassify(ALL)}


def _define(
    name: str,
    roles: tuple[Role, ...],
    semantics: does.Semantics,
    reads: str = "",
    writes: str = "",
    size: int = 2,
    **rest: Any,
) -> None:
    rest.setdefault("effect", "control" in rest)
    RECORDS[name] = Record(name, roles, fixed(size), reads, writes, semantics=semantics, **rest)


_define("add", (UPDATE, READ), does.add(False), "", ARITHMETIC, commutes=(0, 1))
_define("adc", (UPDATE, READ), does.add(True), "C", ARITHMETIC, commutes=(0, 1))
_define("lsl", (UPDATE,), does.add(False), "", ARITHMETIC)
_define("rol", (UPDATE,), does.add(True), "C", ARITHMETIC)
_define("sub", (UPDATE, READ), does.subtract(False), "", ARITHMETIC)
_define("sbc", (UPDATE, READ), does.subtract(True), "CZ", ARITHMETIC)
_define("borrowmask", (WRITE,), does.borrow_mask, "CZ", ARITHMETIC)
_define("subi", (UPDATE_UPPER, BYTE), does.subtract(False), "", ARITHMETIC)
_define("sbci", (UPDATE_UPPER, BYTE), does.subtract(True), "CZ", ARITHMETIC)
_define("cp", (READ, READ), does.subtract(False, keeps=False), "", ARITHMETIC)
_define("cpc", (READ, READ), does.subtract(True, keeps=False), "CZ", ARITHMETIC)
_define("cpi", (READ_UPPER, BYTE), does.subtract(False, keeps=False), "", ARITHMETIC)
_define("neg", (UPDATE,), does.negate, "", ARITHMETIC)
_define("inc", (UPDATE,), does.count(1), "", LOGIC)
_define("dec", (UPDATE,), does.count(-1), "", LOGIC)
for _name, _subtracts in (("adiw", False), ("sbiw", True)):
    _define(
        _name,
        (Role(True, True, (24, X, Y, Z), pair=True), PORT),
        does.add_to_pair(_subtracts),
        "",
        SHIFT,
    )

for _name, _operation in (("and", and_), ("or", or_), ("eor", xor)):
    _define(_name, (UPDATE, READ), does.logic(_operation), "", LOGIC, commutes=(0, 1))
_define("andi", (UPDATE_UPPER, BYTE), does.logic(and_), "", LOGIC)
_define("ori", (UPDATE_UPPER, BYTE), does.logic(or_), "", LOGIC)
_define("tst", (READ,), does.logic(and_), "", LOGIC)
_define("clr", (WRITE,), does.clear, "", LOGIC)
_define("com", (UPDATE,), does.complement, "", SHIFT)
_define("lsr", (UPDATE,), does.shift_right(lambda cpu, value: 0), "", SHIFT)
_define("asr", (UPDATE,), does.shift_right(lambda cpu, value: value >> 7), "", SHIFT)
_define("ror", (UPDATE,), does.shift_right(lambda cpu, value: cpu.flag("C")), "C", SHIFT)
_define("swap", (UPDATE,), does.swap)
_define("bst", (READ, BIT), does.store_bit, "", "T")
_define("bld", (UPDATE, BIT), does.load_bit, "T")

for _name, _role, _left, _right, _shift in (
    ("mul", READ, False, False, 0),
    ("muls", READ_UPPER, True, True, 0),
    ("mulsu", READ_MIDDLE, True, False, 0),
    ("fmul", READ_MIDDLE, False, False, 1),
    ("fmuls", READ_MIDDLE, True, True, 1),
    ("fmulsu", READ_MIDDLE, True, False, 1),
):
    _define(
        _name,
        (_role, _role, *PRODUCT),
        does.multiply(_left, _right, _shift),
        "",
        "CZ",
        commutes=(0, 1) if _left == _right else None,
        feature="mul",
    )

_define("mov", (WRITE, READ), does.move)
_define(
    "movw", (Role(False, True, EVEN, pair=True), Role(True, False, EVEN, pair=True)), does.move_pair
)
_define("ldi", (WRITE_UPPER, BYTE), does.move)
_define("ser", (WRITE_UPPER,), does.move)
for _name in ("ld", "ldd"):
    _define(
        _name, (WRITE, Role(reads=True, pair=True, memory=pointers)), does.load("data"), access=1
    )
for _name in ("st", "std"):
    _define(_name, (Role(writes=True, pair=True, memory=pointers), READ), does.store, access=1)
_define(
    "lds", (WRITE, Role(reads=True, memory=lambda memory: ())), does.load("data"), size=4, access=1
)
_define("sts", (Role(writes=True, memory=lambda memory: ()), READ), does.store, size=4, access=1)
_FLASH = Role(reads=True, pair=True, memory=flash_pointers)
_define("lpm", (WRITE, _FLASH), does.load("flash"), access=1)
_define("elpm", (WRITE, _FLASH), does.load_far, access=1, effect=True, feature="elpm")
_define("push", (READ,), does.push, effect=True)
_define("pop", (WRITE,), does.pop, effect=True)
_define("in", (WRITE, PORT), does.port_in, effect=True)
_define("out", (PORT, READ), does.port_out, effect=True, flags_touched=does.SREG)

for _flag in does.SREG:
    _define(f"se{_flag.lower()}", (), does.write_flag(_flag, 1), "", _flag, effect=_flag == "I")
    _define(f"cl{_flag.lower()}", (), does.write_flag(_flag, 0), "", _flag, effect=_flag == "I")
for _name, (_flag, _value) in BRANCHES.items():
    _define(_name, (TARGET,), does.branch(_flag, _value), _flag, control="branch")
_define("sbrc", (READ, BIT), does.skip_on_bit(0), control="skip")
_define("sbrs", (READ, BIT), does.skip_on_bit(1), control="skip")
_define("cpse", (READ, READ), does.skip_if_equal, control="skip")
_define("rjmp", (TARGET,), does.jump, control="jump")
_define("jmp", (TARGET,), does.jump, size=4, control="jump", feature="call")
_define("ijmp", (THROUGH_Z,), does.jump, control="jump")
_define("rcall", (TARGET,), does.call, control="call")
_define("call", (TARGET,), does.call, size=4, control="call", feature="call")
_define("icall", (THROUGH_Z,), does.call, control="call")
_define("ret", (), does.leave, control="return")
_define("nop", (), does.nothing, effect=True)
