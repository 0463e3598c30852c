"""Multi-precision arithmetic as steps on words, before any load or register is decided."""

from __future__ import annotations

from dataclasses import dataclass

from codegen.flow.formula import Place

from ..isa.encodings import is_modified_immediate

BITS = 32
ONES = (1 << BITS) - 1
READS_CARRY = ("adc", "sbc", "adcs", "sbcs", "borrowmask")
SETS_CARRY = ("adds", "subs", "rsbs", "adcs", "sbcs", "cmp", "cmn")
_TWINS = {"adc": "sbc", "sbc": "adc", "adcs": "sbcs", "sbcs": "adcs", "and": "bic"}
_OPPOSITES = {"add": "sub", "sub": "add", "adds": "subs", "subs": "adds"}


@dataclass(eq=False, slots=True)
class Word:
    """At most `high`. It is a constant, lies at `place`, or is made by a step."""

    high: int = ONES
    constant: int | None = None
    place: Place | None = None
    access: str = ""
    """For a word at a place of any alignment, the load that fetches it."""
    shift: Shift | None = None
    pending: Step | None = None
    """The step that makes it, while that waits for its first use."""


@dataclass(frozen=True, slots=True)
class Shift:
    word: Word
    kind: str
    amount: int


Operand = Word | Shift | int


@dataclass(eq=False, slots=True)
class Step:
    """An instruction. Its first `tied` operands are overwritten by its results."""

    name: str
    operands: tuple[Operand, ...]
    results: tuple[Word, ...] = ()
    tied: int = 0
    note: str = ""
    place: Place | None = None
    """Where a store writes."""
    aligned: bool = True
    after: Word | None = None
    """A word whose step has to come first, as it leaves this one its carry."""

    @property
    def reads(self) -> list[Word]:
        return [
            operand.word if isinstance(operand, Shift) else operand
            for operand in self.operands
            if not isinstance(operand, int)
        ]


class Graph:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.note = ""
        self._constants: dict[int, Word] = {}
        self.zero = self.constant(0)

    def constant(self, number: int) -> Word:
        number &= ONES
        return self._constants.setdefault(number, Word(number, number))

    def add(self, step: Step) -> tuple[Word, ...]:
        """Append a step, after those that it has been waiting for."""
        for word in (step.after, *step.reads):
            if word is not None and (waiting := word.pending) is not None:
                word.pending = None
                self.add(waiting)
        step.note = self.note
        self.steps.append(step)
        return step.results

    def emit(self, name: str, *operands: Operand, high: int = ONES) -> Word:
        return self.add(Step(name, operands, (Word(min(high, ONES)),)))[0]

    def later(
        self, name: str, *operands: Operand, high: int = ONES, after: Word | None = None
    ) -> Word:
        """A word that is made at its first use, so that it holds no register before."""
        word = Word(min(high, ONES))
        word.pending = Step(name, operands, (word,), after=after)
        return word

    def flexible(self, name: str, word: Word) -> tuple[str, Operand]:
        """An instruction and last operand that do the work of `name` with `word`."""
        if word.shift is not None and word.pending is not None:
            return name, word.shift
        if (number := word.constant) is not None:
            if is_modified_immediate(number):
                return name, number
            if name in _TWINS and is_modified_immediate(number ^ ONES):
                return _TWINS[name], number ^ ONES
            if name in _OPPOSITES and is_modified_immediate(-number & ONES):
                return _OPPOSITES[name], -number & ONES
        return name, word

    def is_free(self, word: Word) -> bool:
        """Whether a word costs nothing as a last operand, and something as a first."""
        return word.constant is not None or (word.shift is not None and word.pending is not None)

    def shifted(self, word: Word, kind: str, amount: int) -> Word:
        if word.constant is not None and kind != "asr":
            number = word.constant
            return self.constant(number << amount if kind == "lsl" else number >> amount)
        high = {"lsl": word.high << amount, "lsr": word.high >> amount}.get(kind, ONES)
        if high == 0:
            return self.zero
        result = self.later(kind, word, amount, high=high)
        result.shift = Shift(word, kind, amount)
        return result

    def bitwise(self, name: str, left: Word, right: Word) -> Word:
        """`and`, `orr` or `eor`."""
        if left.constant is not None or self.is_free(left) and not self.is_free(right):
            left, right = right, left
        if right.constant == 0:
            return right if name == "and" else left
        if left.constant == 0:
            return left if name == "and" else right
        if right.constant == ONES and name != "orr":
            return left if name == "and" else self.later("mvn", self.flexible("mvn", left)[1])
        if name == "and":
            high = min(left.high, right.high)
        else:
            high = (1 << max(left.high, right.high).bit_length()) - 1
        name, last = self.flexible(name, right)
        return self.later(name, left, last, high=high)

    def low_bits(self, word: Word, count: int) -> Word:
        ones = (1 << count) - 1
        if word.high <= ones:
            return word
        if word.constant is not None:
            return self.constant(word.constant & ones)
        if (shift := word.shift) and shift.kind != "lsl" and shift.amount + count <= BITS:
            return self.later("ubfx", shift.word, shift.amount, count, high=ones)
        return self.later("ubfx", word, 0, count, high=ones)

    def masked(self, mask: Word, word: Word) -> Word:
        """`word` where `mask`, which is all ones or 0, is set. A run of ones is a shift of it."""
        number = word.constant
        if number is not None and 0 < number < ONES:
            if number & number + 1 == 0:
                return self.shifted(mask, "lsr", BITS - number.bit_length())
            if (number ^ ONES) & (number ^ ONES) + 1 == 0:
                return self.shifted(mask, "lsl", (number ^ ONES).bit_length())
        return self.bitwise("and", word, mask)

    def live_steps(self) -> list[Step]:
        """The steps that a store depends on. A step whose carry nothing reads leaves the flags."""
        needed: set[Word] = set()
        kept, carry = [], False
        for step in reversed(self.steps):
            sets = step.name in SETS_CARRY
            if step.place or (sets and carry) or not needed.isdisjoint(step.results):
                if sets and not carry:
                    step.name = step.name.removesuffix("s")
                carry = step.name in READS_CARRY or (carry and not sets)
                needed.update(step.reads)
                kept.append(step)
        return kept[::-1]
