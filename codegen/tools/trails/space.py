"""All candidate trails of some rounds, as a vector space over GF(2).

Rotations and XORs fix linear relations among the differences (or masks); only the additions
leave a choice. So each bit of a trail is a linear form in some free generators. Masks obey the
transpose of the relations that differences obey, and nothing else tells the two kinds apart here.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from .round import Kind, Round, Trail

Word = list[int]  # A linear form for each bit, lowest first; a form is a set of generators.
Addition = tuple[Word, Word, Word]


@dataclass(frozen=True)
class Space:
    states: list[list[Word]]
    additions: list[list[Addition]]

    def trail(self, chosen: int) -> Trail:
        """The trail in which these generators are 1."""

        def value(word: Word) -> int:
            return sum(((form & chosen).bit_count() & 1) << bit for bit, form in enumerate(word))

        return Trail(
            tuple(tuple(map(value, state)) for state in self.states),
            tuple(
                tuple((value(a), value(b), value(c)) for a, b, c in triples)
                for triples in self.additions
            ),
        )


class Basis:
    """Gaussian elimination. The forms that prove independent are numbered as they come."""

    def __init__(self) -> None:
        self._rows: dict[int, tuple[int, int]] = {}

    def __len__(self) -> int:
        return len(self._rows)

    def express(self, form: int) -> int:
        """The set of independent forms that sum to `form`, which joins them if it is new."""
        form, combination = self._reduce(form)
        if not form:
            return combination
        new = 1 << len(self._rows)
        self._rows[form.bit_length()] = (form, combination ^ new)
        return new

    def spans(self, word: Word) -> bool:
        return not any(self._reduce(form)[0] for form in word)

    def _reduce(self, form: int) -> tuple[int, int]:
        combination = 0
        while row := self._rows.get(form.bit_length()):
            form ^= row[0]
            combination ^= row[1]
        return form, combination


class _Generators:
    def __init__(self) -> None:
        self._used = 0

    def word(self, width: int) -> Word:
        self._used += width
        return [1 << bit for bit in range(self._used - width, self._used)]


def trail_space(round_: Round, kind: Kind, rounds: int) -> Space:
    generators = _Generators()
    propagate = _masks_backwards if kind == "linear" else _differences_forwards
    states = [[generators.word(width) for width in round_.widths]]
    additions = []
    for _ in range(rounds):
        state, triples = propagate(round_, states[-1], generators)
        states.append(state)
        additions.append(triples)
    return Space(states[::-1], additions[::-1]) if kind == "linear" else Space(states, additions)


def stays_active(round_: Round, kind: Kind) -> bool:
    """Whether a trail that is not zero is shown to be so in every round, as in a permutation.

    Only then does each part of a trail weigh as much as the best trail of that length.
    """
    space = trail_space(round_, kind, 1)
    source, sink = space.states[::-1] if kind == "linear" else space.states
    # Around an addition, one zero mask or two zero differences force the rest to zero.
    enough = 1 if kind == "linear" else 2
    zero = Basis()
    found, pending = list(sink), list(space.additions[0])
    while found:
        for word in found:
            for form in word:
                zero.express(form)
        forced = [triple for triple in pending if sum(map(zero.spans, triple)) >= enough]
        pending = [triple for triple in pending if triple not in forced]
        found = [word for triple in forced for word in triple]
    return all(map(zero.spans, source))


def members(form: int) -> Iterator[int]:
    """Its generators, the last first."""
    while form:
        top = form.bit_length() - 1
        yield top
        form ^= 1 << top


def xor(left: Word, right: Word) -> Word:
    return [a ^ b for a, b in zip(left, right, strict=True)]


def _rotl(word: Word, amount: int) -> Word:
    return [word[(bit - amount) % len(word)] for bit in range(len(word))]


def _differences_forwards(
    round_: Round, state: list[Word], generators: _Generators
) -> tuple[list[Word], list[Addition]]:
    words = dict(zip(round_.inputs, state, strict=True))
    additions = []
    for index, node in enumerate(round_.nodes):
        operands = [words[operand] for operand in node.operands]
        if node.is_addition:
            words[index] = generators.word(node.width)
            additions.append((operands[0], operands[1], words[index]))
        elif node.operation == "xor":
            words[index] = xor(*operands)
        elif node.operation == "rotl":
            words[index] = _rotl(operands[0], node.amount)
        elif node.operation != "input":
            words[index] = [0] * node.width
    return [words[index] for index in round_.outputs], additions


def _masks_backwards(
    round_: Round, state: list[Word], generators: _Generators
) -> tuple[list[Word], list[Addition]]:
    words = [[0] * node.width for node in round_.nodes]
    for index, word in zip(round_.outputs, state, strict=True):
        words[index] = xor(words[index], word)
    additions = []
    for index, node in reversed(list(enumerate(round_.nodes))):
        if node.is_addition:
            shares = [generators.word(node.width), generators.word(node.width)]
            additions.append((shares[0], shares[1], words[index]))
        else:
            shares = [_rotl(words[index], -node.amount)] * len(node.operands)
        for operand, share in zip(node.operands, shares, strict=True):
            words[operand] = xor(words[operand], share)
    return [words[index] for index in round_.inputs], additions[::-1]
