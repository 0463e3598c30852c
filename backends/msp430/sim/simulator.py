"""Runs MSP430 code on mspdebug's simulator, which knows the base instruction set.

Its cycle counter is wrong for generated constants, so no cycles are reported.
"""

import re
import struct
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from codegen.check.image import Image
from codegen.check.programs import Tool
from codegen.check.simulate.driver import PAINT, Return, Step
from codegen.target import Target

from .toolchain import OBJDUMP

NAME = "mspdebug"
MSPDEBUG = Tool("mspdebug", "runs MSP430 code", "apt-get install mspdebug")
TOOLS = (MSPDEBUG,)
MULTIPLIER = 0x130
"""The only address at which mspdebug has one."""
FLAGS = (f"-DCODEGEN_MULTIPLIER={MULTIPLIER:#x}",)

REGISTERS = 16
PRESERVED = range(4, 11)
FIXED: dict[int, int] = {}
STACK_ALIGN = 2

_SP, _SR = 1, 2
_GIE, _FLAGS = 0x8, 0x107
_STATE = 0x200
"""Sixteen words: the registers on their way in and out, with the entry point for r0."""
_STUB, _CODE, _TOP = 0x220, 0x400, 0xFFC0
_STACK = 0x2000
_STEPS_A_PROCESS = 256
_BEYOND_MSPDEBUG = re.compile(
    r"&0x0(4[c-e]\w|14\w|15[0-9a])|"
    r"\t(pushm|popm|r[rl][acu]m|calla|reta|bra|(mov|add|sub|cmp)a|(?!sxt)[a-z]{3,}x)\b"
)


def _stub() -> bytes:
    """`mov &state, rN` for each register, `call &state`, and `mov rN, &state` for each."""
    numbers = [_SR, _SP, *range(4, 16)]
    loads = [(0x4210 | number, _STATE + 2 * number) for number in numbers]
    stores = [(0x4082 | number << 8, _STATE + 2 * number) for number in numbers]
    return b"".join(struct.pack("<2H", *words) for words in [*loads, (0x1292, _STATE), *stores])


def _stack_bottom(image: Image) -> int:
    end = max((segment.end for segment in image.segments if segment.address < _TOP), default=_CODE)
    return end + -end % 256


def call_cycles(target: Target) -> int:
    return 4 if target.has("msp430x") and not target.has("large") else 5


def can_run(image: Image) -> bool:
    """mspdebug has no MSP430X instruction, and only a 16-bit multiplier, at 0x130."""
    if not image.target.has("msp430x"):
        return True
    listing = OBJDUMP.run("-d", image.path)
    return not image.target.has("large") and not _BEYOND_MSPDEBUG.search(listing)


def arena(image: Image) -> range:
    bottom = _stack_bottom(image)
    return range(bottom + min(_STACK, (_TOP - bottom) // 4 * 2), _TOP)


def free_flash(image: Image) -> None:
    return None


def pass_arguments(arguments: Sequence[tuple[int, int]], registers: list[int]) -> bytes:
    """A 20-bit address takes one register, or else two words of the stack. Bytes are packed."""
    free, stacked = list(range(12, 16)), b""
    for value, bits in arguments:
        size = 16 if bits == 20 and free else bits
        for word in ((value >> shift) & 0xFFFF for shift in range(0, size, 16)):
            if free:
                registers[free.pop(0)] = word
            elif bits == 8:
                stacked += bytes([word])
            else:
                stacked += bytes([PAINT]) * (len(stacked) % 2) + word.to_bytes(2, "little")
    return stacked


def result(registers: Sequence[int], bits: int) -> int:
    return registers[12] | registers[13] << 16 if bits == 32 else registers[12] % (1 << bits)


def execute(image: Image, steps: Sequence[Step], seconds: float) -> list[Return]:
    memory = bytearray([PAINT]) * 0x10000
    code, stub = image.flat(_CODE, _TOP), _stub()
    memory[_CODE : _CODE + len(code)] = code
    memory[_STUB : _STUB + len(stub)] = stub
    returns: list[Return] = []
    for first in range(0, len(steps), _STEPS_A_PROCESS):
        batch = steps[first : first + _STEPS_A_PROCESS]
        with tempfile.TemporaryDirectory() as scratch:
            _run(Path(scratch), bytes(memory), batch, _stack_bottom(image), seconds)
            for index, step in enumerate(batch):
                dump = Path(scratch, f"after{index}")
                after = bytes(_STATE) + dump.read_bytes() if dump.exists() else b""
                if len(after) < _TOP:
                    return [*returns, Return("it did not return")]
                returns.append(_compare(image, step, memory, after))
                memory[:_TOP] = after
    return returns


def _run(folder: Path, memory: bytes, steps: Sequence[Step], bottom: int, seconds: float) -> None:
    (folder / "memory").write_bytes(memory[_STATE:_TOP])
    script = [
        "simio add hwmult multiplier",
        f"load_raw memory {_STATE:#x}",
        f"setbreak {_STUB + len(_stub()):#x}",
    ]
    for index, step in enumerate(steps):
        status = step.registers[_SR] & _FLAGS | _GIE * step.interrupts
        state = struct.pack("<16H", step.entry, step.base, status, *step.registers[3:])
        (folder / f"before{index}").write_bytes(bytes([PAINT]) * (step.base - bottom) + step.load)
        script += [
            f"load_raw before{index} {bottom:#x}",
            f"mw {_STATE:#x} {state.hex(' ')}",
            f"set 0 {_STUB:#x}",
            "run",
            f"save_raw {_STATE:#x} {_TOP - _STATE:#x} after{index}",
        ]
    (folder / "script").write_text("\n".join(script) + "\n")
    with suppress(subprocess.TimeoutExpired):
        subprocess.run(
            [MSPDEBUG.path, "-q", "-n", "sim", "read script"],
            cwd=folder,
            timeout=seconds,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )


def _compare(image: Image, step: Step, before: bytearray, after: bytes) -> Return:
    registers = struct.unpack_from("<16H", after, _STATE)
    bottom, end = _stack_bottom(image), step.base + step.length
    allowed = bytearray(before[:_TOP])
    statics = [(segment.address, segment.end) for segment in image.segments if segment.writable]
    for start, stop in (0, _STUB), (bottom, end), *statics:
        allowed[start:stop] = after[start:stop]
    stray = (
        None
        if allowed == after
        else next(address for address, byte in enumerate(after) if byte != allowed[address])
    )
    depth = len(after[bottom : step.base].lstrip(bytes([PAINT])))
    return Return(
        "",
        registers,
        bool(registers[_SR] & _GIE),
        registers[_SP] - step.base,
        None,
        stray,
        after[step.base - depth - depth % 2 : step.base],
        after[step.base : end],
    )
