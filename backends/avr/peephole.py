"""Two moves between neighbouring registers become one `movw`."""

from codegen.machine.code import Item, effects
from codegen.machine.ir import Note
from codegen.target import Target
from codegen.target.operands import Pair, Reg
from codegen.target.record import Instruction

from .abi import make

_WINDOW = 12


def improve(target: Target, items: list[Item], compact: bool, merge: bool) -> list[Item]:
    result: list[Item] = []
    for item in items:
        if not (merge and isinstance(item, Instruction) and _join(result, item)):
            result.append(item)
    return result


def align(items: list[Item], sizes: list[int], compact: bool) -> list[Item]:
    return items


def _join(earlier: list[Item], move: Instruction) -> bool:
    """Merge a move with its twin, at the place of either, if what lies between allows."""
    if move.record.name != "mov":
        return False
    (source,), (target,) = effects(move)
    if (source ^ target) & 1:
        return False
    twin = make("mov", Reg(target ^ 1), Reg(source ^ 1))
    read: set[int] = set()
    written: set[int] = set()
    for index in range(len(earlier) - 1, max(len(earlier) - 1 - _WINDOW, -1), -1):
        item = earlier[index]
        if isinstance(item, Note):
            continue
        if not isinstance(item, Instruction):
            return False
        if item == twin:
            wide = make("movw", *(Pair(Reg(r & ~1), Reg(r | 1)) for r in (target, source)))
            if target not in read and written.isdisjoint((source, target)):
                earlier[index] = wide
                return True
            if target ^ 1 not in read and written.isdisjoint((source ^ 1, target ^ 1)):
                del earlier[index]
                earlier.append(wide)
                return True
            return False
        reads, writes = effects(item)
        read.update(reads)
        written.update(writes)
    return False
