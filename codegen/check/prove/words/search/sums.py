"""The search among sums: finds the source's digits for the machine's, and cancels what is between.

Each sum is a fact that is linear in its digits. The latest is taken out of a difference first, so
that every carry which is used again cancels. Nothing here is trusted.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator

from codegen.check.prove.words.checker.graph import Graph, Pairs, Sum
from codegen.check.prove.words.checker.rules import Bound, Difference

WINDOW, MOST_PLACES, MOST_RUNS, MOST_OPEN = 3, 24, 3, 8
SPARE_DIGITS, MOST_BOUNDED = 2, 40
MOST_WORK, GATE_WORK, MOST_REPAIRS = 150_000, 400, 6


class Sums:
    def __init__(
        self,
        graph: Graph,
        settle: Callable[[int, int], bool],
        vanishes: Callable[[int], bool],
        counts: Counter[str],
    ) -> None:
        """`settle` makes a long attempt at two nodes, and `vanishes` at one that seems to be 0."""
        self.graph, self.settle, self.vanishes, self.counts = graph, settle, vanishes, counts
        self._places: dict[int, list[tuple[Sum, int]]] = {}
        """Where a few digits in a row have these samples."""
        self._open: list[tuple[Sum, int]] = []
        """Where the latest runs ended, since the next limb may go on from there."""
        self._matched: set[Sum] = set()
        self._unbounded: set[int] = set()
        self._hopeless: set[Pairs] = set()
        self._depth = 0

    def _windows(self, made: Sum) -> list[int]:
        samples = [hash(self.graph.sample(digit)) for digit in made.digits]
        return [hash(tuple(samples[at : at + WINDOW])) for at in range(len(samples) - WINDOW + 1)]

    def add(self, made: Sum) -> None:
        for at, key in enumerate(self._windows(made)):
            self._places.setdefault(key, []).append((made, at))

    def match(self, made: Sum, count: int) -> bool:
        """Has its lowest digits give way to the source's, as far as it can."""
        nodes, has_matched = made.nodes, False
        limb = max(-(-(len(made.digits) - 2) // 8) * 8, 8)
        for fact, shift, run, pairs in self._runs(made, count):
            news = [at for at, (a, b) in enumerate(pairs) if self._is_open(a, b, nodes)]
            below = self._below(made, fact, shift) if news and not run.start else []
            # A carry that is rare may only seem to match.
            if news and not any(
                self.equate([*below, *pairs[: last + 1]]) > len(below) for last in news[:-3:-1]
            ):
                continue
            has_matched |= bool(news)
            self._matched.add(fact)
            self._open = [(fact, shift + limb), *self._open][:MOST_OPEN]
        return has_matched

    def _below(self, made: Sum, fact: Sum, shift: int) -> Pairs:
        """The limbs whose carry it takes, if samples could not place them and now can."""
        graph = self.graph
        for monomial, weight in made.polynomial().items() if shift > 0 else ():
            lower = graph.sums.get(monomial[0]) if len(monomial) == 1 == abs(weight) else None
            if lower and lower.digits[-2] >> 1 == monomial[0] and lower.nodes.start >= graph.sought:
                start = shift - len(ours := lower.digits[:-2])
                pairs = list(zip(ours, fact.digits[max(start, 0) : shift], strict=False))
                is_alike = all(graph.sample(a) == graph.sample(b) for a, b in pairs)
                is_open = any(graph.latest(a) != graph.latest(b) for a, b in pairs)
                if start >= 0 and len(pairs) == len(ours) and is_alike and is_open:
                    return [*self._below(lower, fact, start), *pairs]
        return []

    def _is_open(self, ours: int, theirs: int, nodes: range) -> bool:
        is_new = ours < 2 or (ours >> 1 in nodes and ours >> 1 not in self.graph.equal)
        return is_new and ours != self.graph.latest(theirs)

    def _runs(self, made: Sum, count: int) -> Iterator[tuple[Sum, int, range, Pairs]]:
        """Digits in a row that have the samples of an older sum's, the longest first."""
        graph, ours = self.graph, made.digits[:-1][:count]
        if count >= len(ours):  # the source may have digits that tighter bounds have spared it
            ours = [*ours, *made.digits[-1:] * SPARE_DIGITS]
        samples = [graph.sample(digit) for digit in ours]
        shifts = dict.fromkeys((fact, at, 0) for fact, at in self._open)
        for at, key in enumerate(self._windows(made)[: max(count - WINDOW + 1, 1)]):
            places = self._places.get(key, ())
            if len(places) <= MOST_PLACES:
                shifts.update(dict.fromkeys((fact, there - at, at) for fact, there in places))
        runs: dict[tuple[Sum, int], list[range]] = {}
        for fact, shift, at in shifts:
            known = runs.setdefault((fact, shift), [])
            if not any(at in each for each in known):
                end = at
                while end < len(ours) and samples[end] == graph.sample(_digit(fact, end + shift)):
                    end += 1
                while (
                    at > max(-shift, 0)
                    and end > at
                    and samples[at - 1] == graph.sample(_digit(fact, at - 1 + shift))
                ):
                    at -= 1
                known.append(range(at, end))
        ranked = [
            (
                len({samples[at] for at in run}),
                len(run),
                (fact, shift) in self._open[:1],
                (fact, shift) in self._open or fact not in self._matched,
                fact,
                shift,
                run,
            )
            for (fact, shift), known in runs.items()
            for run in known
            if fact is not made and len(run) >= min(WINDOW, len(made.digits) - 1, count)
        ]
        ranked.sort(key=lambda each: each[:4], reverse=True)
        for *_, fact, shift, run in ranked[:MOST_RUNS]:
            yield fact, shift, run, [(ours[at], _digit(fact, at + shift)) for at in run]

    def equate(self, pairs: Pairs) -> int:
        """How many of the lowest bits of two words are then known to be equal."""
        graph = self.graph
        for _ in range(MOST_REPAIRS):
            latest = tuple((graph.latest(a), graph.latest(b)) for a, b in pairs)
            if latest in self._hopeless:
                return 0
            is_repaired = self._reduce(difference := Difference(graph, latest))
            self._hopeless.update([latest] if difference.work >= MOST_WORK else [])
            self.counts["work"] += difference.work
            if not is_repaired:
                break
        return len(difference.pairs) if difference.conclude() else 0

    def _rank(self, node: int) -> tuple[int, int]:
        fact = self.graph.sums.get(node)
        return fact.nodes.stop - 1 if fact else node, node

    def _reduce(self, difference: Difference) -> bool:
        """True if it has instead found equal nodes, so that it is worth starting again."""
        graph, on_gates, has_looked = self.graph, 0, False
        while difference.terms and difference.work < MOST_WORK:
            node = max(difference.terms, key=self._rank)
            if node in graph.sums and self._use(difference, graph.sums[node]):
                continue
            if (
                node > 0
                and self._is_dropped(node)
                and (self._is_bounded(node) or self.vanishes(node))
            ):
                return True
            if node not in graph.equal and not has_looked:
                has_looked = True
                if self._repair(difference):
                    return True
            before = difference.work
            if on_gates < GATE_WORK and difference.substitute(node):
                on_gates += difference.work - before
                continue
            scale = difference.mask.bit_length() - len(difference.pairs)
            count = min(map(_twos, difference.terms[node].values())) - scale
            if count <= 0:
                break
            difference.narrow(count)
        return False

    def _is_dropped(self, node: int) -> bool:
        """It seems to be 0, and is no carry that the machine goes on to use."""
        graph, fact = self.graph, self.graph.sums.get(node)
        is_used = fact and node >= graph.sought and fact.used >= len(fact.digits) - 1
        return fact is not None and not graph.samples[node] and not is_used

    def _is_bounded(self, node: int) -> bool:
        """A column of products may have less than its limbs' own bounds allow."""
        graph, bound = self.graph, Bound(self.graph, node)
        if not graph.sought or node in self._unbounded or node in graph.equal:
            return False
        for _ in range(MOST_BOUNDED):
            rising = [m[0] for m, k in bound.terms.items() if k > 0 and len(m) == 1]
            top = max((each for each in rising if each in graph.sums), key=self._rank, default=0)
            own = self._own(graph.sums[top]) if top else {}
            if own.get(top, 0) <= 0:
                break
            factors = (-(-bound.terms.get((each,), 0) // k) for each, k in own.items() if k > 0)
            bound.use(graph.sums[top], max(factors))
            self.counts["work"] += len(bound.terms)
            if bound.conclude():
                return True
        self._unbounded.add(node)
        return False

    def _own(self, fact: Sum) -> dict[int, int]:
        """The weight of each node among its digits that no earlier sum has."""
        graph, own = self.graph, dict[int, int]()
        for at, digit in enumerate(map(graph.latest, fact.digits)):
            if graph.sums.get(digit >> 1) is fact:
                is_negative = (digit & 1) != (at == len(fact.digits) - 1)
                own[digit >> 1] = own.get(digit >> 1, 0) + ((-1 if is_negative else 1) << at)
        return own

    def _use(self, difference: Difference, fact: Sum) -> bool:
        """If a multiple of the fact cancels its own digits, but for those that seem to be 0."""
        graph, own = self.graph, self._own(fact)
        weights = {node: difference.terms.get(node, {}).get((node,), 0) for node in own}
        pivot = next((node for node in own if weights[node] and own[node]), None)
        if pivot is None:
            return False
        twos = _twos(own[pivot])
        lacking, odd = max(twos - _twos(weights[pivot]), 0), own[pivot] >> twos
        mask = ((difference.mask + 1) << lacking) - 1
        factor, rest = divmod(weights[pivot] << lacking >> twos, odd)
        if rest:
            factor = (weights[pivot] << lacking >> twos) * pow(odd, -1, mask + 1) & mask
        left = (node for node in own if ((weights[node] << lacking) - factor * own[node]) & mask)
        if any(graph.samples[node] for node in left):
            return False
        if lacking:
            difference.scale(lacking)
        difference.use(fact, factor)
        return True

    def _repair(self, difference: Difference) -> bool:
        """Two operands may be equal, and not have been found so when they were made."""
        graph, alike = self.graph, dict[int, list[int]]()
        nodes = {abs(k) for terms in difference.terms.values() for each in terms for k in each}
        for node in sorted(nodes):
            alike.setdefault(graph.samples[node], []).append(node)
        twins = [
            (group[-1], group[0])
            for sample, group in alike.items()
            if len(group) == 2 and group[-1] >= graph.sought > group[0]
            if not (group[-1] in graph.sums and group[0] in graph.sums)
        ]
        if self._depth or not twins:
            return False
        self._depth += 1
        try:
            return all(self.settle(*pair) for pair in sorted(twins))
        finally:
            self._depth -= 1


def _digit(fact: Sum, at: int) -> int:
    return fact.digits[min(at, len(fact.digits) - 1)]


def _twos(number: int) -> int:
    return (number & -number).bit_length() - 1
