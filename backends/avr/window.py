"""Frame addressing. `ldd` reaches 64 bytes, so Y slides over a larger frame.

It slides where no flag is live if it can, and is back in its place at every label and jump.
"""

from dataclasses import replace

from codegen.machine.code import FrameAddress, Item, Jump, Times, live_flags, with_memory
from codegen.machine.conventions import Layout
from codegen.machine.ir import Mark
from codegen.machine.slots import slots_of
from codegen.target.operands import Mem, Pair, Reg
from codegen.target.record import Instruction

from .abi import make

SREG = 0x3F
REACH = 63
Y = Pair(Reg(28), Reg(29))


def add_constant(low: int, amount: int) -> list[Instruction]:
    """Add to a pair of upper registers."""
    if not amount:
        return []
    if low >= 24 and abs(amount) < 64:
        return [make("adiw" if amount > 0 else "sbiw", Pair(Reg(low), Reg(low + 1)), abs(amount))]
    return [make("subi", Reg(low), -amount & 255), make("sbci", Reg(low + 1), (-amount >> 8) & 255)]


def address_frame(body: list[Item], layout: Layout, above: int) -> list[Item]:
    def displacement(slot: object, offset: int) -> int:
        return 1 + layout.offset(slot, above) + offset

    # For each item that constrains Y: its index, and the least and greatest slide that suit it.
    needs = [(len(body), 0, 0)]
    for index, item in enumerate(body):
        if isinstance(item, Mark | Jump | Times):
            needs.append((index, 0, 0))
        elif not isinstance(item, FrameAddress) and (
            reached := [displacement(*place) for place in slots_of(item)]
        ):
            needs.append((index, max(reached) - REACH, min(reached)))
    flags = live_flags(body)
    slides = _plan(sorted(needs), flags)
    result: list[Item] = []
    slide = 0

    def resolve(memory: Mem) -> Mem:
        return replace(memory, base=Y, offset=displacement(memory.base, memory.offset) - slide)

    for index in range(len(body) + 1):
        if index in slides:
            result += _slide(slides[index] - slide, bool(flags[index]))
            slide = slides[index]
        for item in body[index : index + 1]:
            if isinstance(item, FrameAddress):
                low = item.registers[0]
                result += [
                    make("movw", Pair(Reg(low), Reg(low + 1)), Y),
                    *add_constant(low, displacement(item.slot, item.offset) - slide),
                ]
            else:
                result.append(with_memory(item, resolve))
    return result


def _plan(needs: list[tuple[int, int, int]], flags: list[str]) -> dict[int, int]:
    """The new slide before some items. Each slide serves as many coming needs as it can."""
    slides: dict[int, int] = {}
    slide, earliest = 0, 0
    for at, (index, least, most) in enumerate(needs):
        if not least <= slide <= most:
            for _, low, high in needs[at + 1 : at + 200]:
                if max(least, low) > min(most, high):
                    break
                least, most = max(least, low), min(most, high)
            slide = 0 if least <= 0 <= most else most
            for earlier, low, high in reversed(needs[max(at - 200, 0) : at]):
                if earlier < earliest or not low <= slide <= high:
                    earliest = max(earliest, earlier + 1)
                    break
            else:
                earliest = max(earliest, needs[at - 200][0] + 1 if at >= 200 else 0)
            quiet = (k for k in range(index, earliest - 1, -1) if not flags[k])
            slides[next(quiet, index)] = slide
            earliest = index + 1
    return slides


def _slide(amount: int, keep_flags: bool) -> list[Instruction]:
    if not keep_flags:
        return add_constant(28, amount)
    return [
        make("push", Reg(0)),
        make("in", Reg(0), SREG),
        *add_constant(28, amount),
        make("out", SREG, Reg(0)),
        make("pop", Reg(0)),
    ]
