"""Places the stores of results among the steps. An output may lie where an input does."""

from enum import IntEnum

from codegen.flow.formula import Aliasing

from .graph import Operand, Shift, Step, Word

_SIZES = {"b": 1, "h": 2}


class Stores(IntEnum):
    LAST = 0
    WHEN_CLEAR = 1
    """After the last reading of any input that the store may overwrite."""
    AT_ONCE = 2
    """As soon as the word is made. Inputs that it may overwrite are kept elsewhere first."""


def _size(access: str) -> int:
    return _SIZES.get(access[-1:], 4)


def place_stores(steps: list[Step], aliasing: Aliasing, when: Stores) -> list[Step]:
    others = [step for step in steps if step.place is None]
    made: dict[Word, int] = {}
    reads: dict[Word, list[int]] = {}
    for index, step in enumerate(others):
        made.update(dict.fromkeys(step.results, index))
        for word in step.reads:
            if word.place:
                reads.setdefault(word, []).append(index)
    last, stores = len(others) - 1, [step for step in steps if step.place]
    after: dict[int, list[Step]] = {}
    for store in sorted(stores, key=lambda store: made.get(store.reads[0], last)):
        assert store.place is not None
        ready = made.get(store.reads[0], last) if when else last
        hit = [
            word
            for word, indices in reads.items()
            if indices[-1] > ready
            and word.place
            and aliasing.overlap(store.place, _size(store.name), word.place, _size(word.access))
        ]
        for word in hit if when is Stores.AT_ONCE else ():
            # It is taken over where it is last in a register anyway.
            kept, indices = Word(word.high), reads.pop(word)
            at = max((index for index in indices if index <= ready), default=ready)
            after.setdefault(at, []).append(Step("hold", (word,), (kept,), 1, others[at].note))
            for index in indices:
                if index > at:
                    others[index].operands = tuple(
                        _renamed(operand, word, kept) for operand in others[index].operands
                    )
        after.setdefault(
            max([ready, *(reads[word][-1] for word in hit if word in reads)]), []
        ).append(store)
    return after.get(-1, []) + [
        placed for index, step in enumerate(others) for placed in (step, *after.get(index, ()))
    ]


def _renamed(operand: Operand, old: Word, new: Word) -> Operand:
    if isinstance(operand, Shift) and operand.word is old:
        return Shift(new, operand.kind, operand.amount)
    return new if operand is old else operand
