"""Whether a store or a call may change the memory that a value was bound to."""

from codegen.target.operands import FrameSlot, Mem, Symbol

from .ir import Call
from .steps import Step


def disturbs(step: Step, home: Mem, word_bytes: int, escaped: set[FrameSlot]) -> bool:
    if isinstance(step.statement, Call) and not step.statement.pure:
        hidden = isinstance(home.base, FrameSlot) and home.base not in escaped
        return not hidden and not isinstance(home.base, Symbol)
    return any(_overlap(store, home, word_bytes, escaped) for store in step.stores)


def _overlap(a: Mem, b: Mem, word_bytes: int, escaped: set[FrameSlot]) -> bool:
    near = abs(a.offset - b.offset) < word_bytes
    if isinstance(a.base, Symbol) or isinstance(b.base, Symbol):
        return isinstance(a.base, Symbol) and isinstance(b.base, Symbol)
    slots = [memory.base for memory in (a, b) if isinstance(memory.base, FrameSlot)]
    if len(slots) == 2:
        return a.base is b.base and (near or a.index is not None or b.index is not None)
    if slots and slots[0] not in escaped:
        return False
    if a.alias is None or b.alias is None:
        return True
    return a.alias == b.alias and (near or bool(a.step) or not (a.exact and b.exact))
