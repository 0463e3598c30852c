"""Computes in a frame slot, on a core that can, where a result would only go back to the frame.

    load X, r; op s, r; store r, Y    becomes    op s, Y
    op X, r; store r, Y               becomes    op r, Y    if op commutes

X must be dead by then, and Y takes its place from its first store.
"""

from collections import defaultdict
from dataclasses import replace

from codegen.target.operands import FrameSlot, Mem, Reg
from codegen.target.record import Instruction

from .allocate import Allocated
from .code import Item, effects, numbers, with_memory
from .conventions import Conventions
from .ir import Note
from .slots import slots_of


def update_in_place(body: Allocated, conventions: Conventions, word_bytes: int) -> Allocated:
    """It looks only within straight runs, and needs slots that have no offsets yet."""
    if conventions.LOAD != conventions.STORE:  # a load-store core computes only in registers
        return body
    walk = _Walk(body, conventions, word_bytes)
    for index in range(len(body.items)):
        walk.try_store(index)
    return replace(body, items=[item for item in walk.items if item is not None])


class _Walk:
    def __init__(self, body: Allocated, conventions: Conventions, word_bytes: int) -> None:
        self.items: list[Item | None] = list(body.items)
        self.body, self.move, self.word_bytes = body, conventions.LOAD, word_bytes
        self.uses: dict[FrameSlot, list[int]] = defaultdict(list)
        self.run = 0
        """Where the straight run in hand starts."""
        for index, item in enumerate(body.items):
            for slot, _ in slots_of(item):
                self.uses[slot].append(index)

    def try_store(self, index: int) -> None:
        store = self.items[index]
        if not isinstance(store, Instruction):
            self.run = self.run if isinstance(store, Note | None) else index + 1
            return
        if store.record.name != self.move or not isinstance(register := store.operands[0], Reg):
            return
        home = self._slot(store.operands[1])
        if not home or self.uses[home][0] != index or not self._dies(register, index):
            return
        at, update = self._last_use(register, index)
        if update is None or update.operands[1:] != (register,) or not self._updates_memory(update):
            return
        source = update.operands[0]
        if register.number in numbers(source):
            return
        loaded_at, load = self._last_use(register, at)
        if (
            load
            and load.record.name == self.move
            and load.operands[1] == register
            and (old := self._ending(load.operands[0], loaded_at))
        ):
            self.items[loaded_at] = None
        elif update.record.commutes and (old := self._ending(source, at)):
            source = register
        else:
            return
        self.items[at] = replace(update, operands=(source, store.operands[1]))
        self.items[index] = None
        self._rename(old, home, at)

    def _rename(self, old: FrameSlot, home: FrameSlot, updated_at: int) -> None:
        earlier = [index for index in self.uses.pop(old) if self.items[index] is not None]
        for index in earlier:
            item = self.items[index]
            assert item is not None
            self.items[index] = with_memory(
                item, lambda memory: replace(memory, base=home) if memory.base is old else memory
            )
        self.uses[home][:1] = sorted({*earlier, updated_at})

    def _slot(self, operand: object) -> FrameSlot | None:
        """A slot of one word, which no pointer reaches."""
        slot = operand.base if isinstance(operand, Mem) and not operand.index else None
        private = slot not in self.body.escaped and slot is not self.body.incoming
        return (
            slot
            if isinstance(slot, FrameSlot) and private and (slot.size == self.word_bytes)
            else None
        )

    def _ending(self, operand: object, index: int) -> FrameSlot | None:
        """Such a slot, if this run first stores to it, and reads it for the last time here."""
        slot = self._slot(operand)
        if not slot or self.uses[slot][-1] != index or self.uses[slot][0] < self.run:
            return None
        first = self.items[self.uses[slot][0]]
        stores = (
            isinstance(first, Instruction)
            and first.record.name == self.move
            and self._slot(first.operands[1]) is slot
        )
        return slot if stores else None

    def _last_use(self, register: Reg, before: int) -> tuple[int, Instruction | None]:
        for index in range(before - 1, self.run - 1, -1):
            item = self.items[index]
            if isinstance(item, Instruction) and any(register.number in x for x in effects(item)):
                return index, item
        return before, None

    def _dies(self, register: Reg, after: int) -> bool:
        for index in range(after + 1, len(self.items)):
            if isinstance(item := self.items[index], Instruction):
                read, written = effects(item)
                if register.number in read + written:
                    return register.number not in read
            elif not isinstance(item, Note | None):
                break
        return False

    def _updates_memory(self, instruction: Instruction) -> bool:
        """Whether the last operand is read and written, and may be a whole word of memory."""
        role, whole = instruction.record.roles[-1], instruction.record.access == self.word_bytes
        return whole and role.reads and role.writes and role.memory is not None
