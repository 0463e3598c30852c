"""Answers the questions that lowering asks, by trying one other answer at a time."""

from collections.abc import Callable, Hashable, Sequence
from random import Random

from .loads import Listing
from .lower import WHOLE, Choose

Key = tuple[Hashable, Hashable]
"""A question's shape, and the place that asks it, or None for every place."""
_LINES, _ATTEMPTS, _MOST_LINES = 10_000, 30, 50_000
"""A unit of effort buys this many lines or this many attempts, whichever is more, up to a limit."""


class Search:
    def __init__(self, attempt: Callable[[Choose], Listing], effort: int) -> None:
        """The budget counts the lines of all attempts together, so the result is reproducible."""
        self._attempt, self._budget = attempt, 0
        self._questions: dict[Key, Sequence[int]] = {}
        lines = len(self._try({}).lines)
        self._budget = effort * min(max(_LINES, _ATTEMPTS * lines), _MOST_LINES)

    def _try(self, answers: dict[Key, int]) -> Listing:
        def choose(shape: Hashable, place: Hashable, alternatives: Sequence[int]) -> int:
            self._questions.setdefault((shape, place), alternatives)
            return answers.get((shape, place), answers.get((shape, None), alternatives[0]))

        listing = self._attempt(choose)
        self._budget -= len(listing.lines) + 1
        return listing

    def best(self, seed: int) -> Listing:
        """With a seed, what is left of the budget goes to descents from nearby random starts."""
        answers, best = self._descend({})
        random = Random(seed)
        while seed and self._budget > 0:
            keys = random.sample(list(self._questions), min(3, len(self._questions)))
            start = answers | {key: random.choice(self._questions[key]) for key in keys}
            reached, listing = self._descend(start, random)
            if listing.cycles <= best.cycles:
                answers, best = reached, listing
        return best

    def _moves(self) -> list[tuple[Key, Sequence[int]]]:
        """Every place at once for each shape, and then each place that shares a shape.

        What is asked of the whole function comes first, then the shapes with the most places.
        """
        places: dict[Hashable, list[Key]] = {}
        for key in self._questions:
            places.setdefault(key[0], []).append(key)
        moves: list[tuple[Key, Sequence[int]]] = [
            ((keys[0][0], None), self._questions[keys[0]])
            for keys in sorted(places.values(), key=lambda keys: (keys[0][1] != WHOLE, -len(keys)))
        ]
        return moves + [
            (key, self._questions[key]) for keys in places.values() if len(keys) > 1 for key in keys
        ]

    def _descend(
        self, answers: dict[Key, int], random: Random | None = None
    ) -> tuple[dict[Key, int], Listing]:
        best, improved = self._try(answers), True
        while improved:
            improved, moves = False, self._moves()
            if random:
                random.shuffle(moves)
            for key, alternatives in moves:
                for answer in alternatives:
                    if self._budget <= 0:
                        return answers, best
                    if answer != answers.get(key, answers.get((key[0], None), alternatives[0])):
                        listing = self._try(answers | {key: answer})
                        if listing.cycles < best.cycles:
                            answers, best, improved = answers | {key: answer}, listing, True
        return answers, best
