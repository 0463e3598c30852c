"""Guesses from the samples which nodes are equal, and looks for a proof that the checker takes.

Nothing here is trusted. The source's nodes come first, so each of the machine's that has a
counterpart gives way to it at once, and the next proof need only reach back that far.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from codegen.check.prove.words.checker.choices import Choices
from codegen.check.prove.words.checker.graph import Graph, Pairs, Sum, Use
from codegen.check.prove.words.checker.rules import by_cases
from codegen.check.prove.words.primitives import LeftOut

from .lanes import Lanes
from .pairs import CONFLICTS, GLANCE, LAST_CONFLICTS, LUCK, QUICK, Methods
from .shares import Shares
from .sums import Sums

PATIENCE = 12
"""So many long attempts may fail, and one more for each that succeeds, up to this."""
MOST_GLANCES, MOST_ALIKE = 5000, 60_000
MOST_WORK, WORK_PER_NODE = 12_000_000, 20
MOST_CANDIDATES, MOST_NOT_ZERO, TABLE = 3, 100, 6


class Search:
    def __init__(self, graph: Graph, is_masked: bool) -> None:
        self.graph, graph.observer = graph, self
        self.lanes = lanes = Lanes(is_masked)
        self.shares = Shares(graph) if lanes.is_masked else None
        # A masked adder has many partial carries that look like whole ones.
        self._most_patience = PATIENCE * (20 if lanes.is_masked else 1)
        self.patience, self._glances = self._most_patience, MOST_GLANCES
        self.first_doubt: int | None = None
        """The site of the first guess that long attempts neither proved nor refuted."""
        self.site: int | None = None
        self.counts: Counter[str] = Counter()
        self._first: dict[int, int] = {0: 0}
        self._others: dict[int, list[int]] = {}
        """Nodes that have the samples of an earlier one, and were not shown equal to it."""
        self._scans: set[int] = set()
        self._failed: set[tuple[int, int]] = set()
        self.methods, self._is_digit = Methods(graph, lanes, self.counts), False
        self.sums = Sums(graph, self._patiently, self._vanishes, self.counts)

    def refresh(self) -> None:
        """For a new stretch of code, which is owed as much effort as the first."""
        self.patience, self._glances, self.methods.luck = self._most_patience, MOST_GLANCES, LUCK

    def new_sample(self, use: Use) -> int:
        if isinstance(use, int):
            return self.lanes.in_count(use)
        return self.lanes.seldom() if use == "selector" else self.lanes.fresh(use == "mask")

    def is_masked(self, node: int) -> bool:
        return bool(self.shares and self.shares.mask_of(node))

    def _candidates(self, node: int) -> list[int]:
        """Of many with its samples, those made soon after its inputs are the likeliest."""
        sample = self.graph.samples[node]
        first, others = self._first.get(sample, node), self._others.get(sample, [])
        inputs = (self.graph.gates[node] or (0, 0))[1:]
        at = bisect_right(others, max((e for e in inputs if e < self.graph.sought), default=node))
        at = max(min(at, len(others) - MOST_CANDIDATES), 0)
        return [each for each in (*others[at : at + MOST_CANDIDATES], first) if each != node]

    def node_made(self, node: int) -> None:
        graph = self.graph
        if graph.hidden and not graph.hidden.isdisjoint((graph.gates[node] or ())[1:]):
            graph.hidden.add(node)
            return
        sample = graph.samples[node]
        if graph.sought and self._is_in_scan(node):
            like = self._first.get(sample, node)
            if not like or like >= graph.sought or like in graph.controls:
                return
        if self._first.setdefault(sample, node) == node:
            if self.shares:
                self.shares.node_made(node, self.methods.try_algebra)
            return
        self._check_work()
        if not (self.graph.sought or self.shares):
            # In the source a match is a bonus, and most that seem so rest on a range.
            self._glances -= 1
            pair = (2 * node, 2 * self._first[sample])
            if self._glances > 0 and self.methods.try_algebra([pair], GLANCE):
                self._glances += 2
                return
        elif self._first[sample] >= graph.sought and not self.shares:
            return  # it has no counterpart in the source
        elif self.lanes.is_rare(sample):
            others = self._candidates(node)
            if any(
                self.methods.try_algebra([(2 * node, 2 * k)], GLANCE)
                for k in {others[0], others[-1]}
            ):
                return
            # A scan by products leaves a bit that is 0 in every entry as the end of a long carry.
            if not sample and node in self.graph.sums and self.methods.try_small_cut(2 * node, 0):
                return
        elif self.graph.gates[node] and self._settle(node, self._candidates(node)):
            return
        # The two shares of a value that is seldom 1 look alike.
        if self.shares and not self.lanes.is_rare(sample):
            self.shares.node_made(node, self.methods.try_algebra)
        self._others.setdefault(sample, []).append(node)
        self.counts["apart"] += 1
        if self.counts["apart"] > MOST_ALIKE and not self.graph.sought:
            raise LeftOut("samples cannot tell its values apart")

    def _is_in_scan(self, node: int) -> bool:
        """Whether it depends on indices alone, as all does in a scan of constant elements."""
        controls, gate = self.graph.controls, self.graph.gates[node]
        if controls and gate and all(each in self._scans or each in controls for each in gate[1:]):
            self._scans.add(node)
        return node in self._scans

    def _check_work(self) -> None:
        if self.counts["work"] > MOST_WORK + WORK_PER_NODE * len(self.graph.gates):
            raise LeftOut("the search has used up its steps")

    def _settle(self, node: int, others: Sequence[int]) -> bool:
        inputs = (self.graph.gates[node] or ())[1:]
        for other in others:
            # The source may compute what the machine reads from a table.
            if len(inputs) >= TABLE and by_cases(self.graph, 2 * node, 2 * other, inputs):
                return True
            shift = self.graph.gates[other] and self.graph.amounts.get(other)
            if shift and Choices(self.graph).equate(2 * node, 2 * other, *shift):
                return True
            if self.methods.try_near_cut(node, other) or self.methods.try_algebra(
                [(2 * node, 2 * other)], QUICK
            ):
                return True
        # A node that seems to be its own input differs from it rarely, as by a long carry.
        if any(self.graph.samples[each] == self.graph.samples[node] for each in inputs):
            return False
        # Nor has the source any mask.
        others = [k for k in others if k < self.graph.sought and not self.graph.parted(2 * k)[1]]
        # A partial sum is seldom far from the whole, and algebra has had its turn.
        if self._is_digit:
            others = [each for each in others if each not in self.graph.sums]
        return any(self._patiently(node, other) for other in others)

    def sum_made(self, made: Sum) -> None:
        graph, nodes = self.graph, made.nodes
        inputs = (each for node in nodes for each in (graph.gates[node] or ())[1:])
        if graph.hidden and not graph.hidden.isdisjoint(inputs):
            graph.hidden.update(nodes)
            return
        self._check_work()
        if not graph.sought:
            self.sums.add(made)
        elif graph.controls:
            for node in nodes:
                self._is_in_scan(node)
        # The carries of a plain addition in the source may be gates of the machine's own.
        if self.shares or (not graph.sought and _is_plain(made)):
            digits = {digit >> 1 for digit in made.digits}
            for node in (each for each in nodes if each not in digits):
                if self.shares:
                    self.node_made(node)
                else:
                    self._first.setdefault(graph.samples[node], node)

    def digits_used(self, made: Sum, places: range) -> None:
        """Sums that are grouped in another way share no carries, so whole runs are compared."""
        graph = self.graph
        new = dict.fromkeys(made.digits[at] >> 1 for at in places)
        new = {k: None for k in new if k in made.nodes and k not in graph.hidden}
        # Equal digits in the source are joined too, or the machine's might pick the wrong one.
        if any(k not in graph.equal and k not in self._scans and self._is_like(k) for k in new):
            self.counts["sums"] += self.sums.match(made, places.stop)
        carry = made.digits[-2:][0] >> 1 if _is_plain(made) else None
        for node in new:
            if node not in graph.equal:
                self._is_digit = not self.shares and node != carry
                self.node_made(node)
        self._is_digit = False

    def _is_like(self, node: int) -> bool:
        sample = self.graph.samples[node]
        return bool(self.graph.sought) or (sample in self._first and not self.lanes.is_rare(sample))

    def equate_sums(self, first: Sequence[int], second: Sequence[int]) -> None:
        """As many of the lowest bits of two words as algebra can."""
        graph = self.graph
        pairs = [(graph.latest(a), graph.latest(b)) for a, b in zip(first, second, strict=True)]
        pairs = list(takewhile(lambda pair: graph.sample(pair[0]) == graph.sample(pair[1]), pairs))
        if any(a != b and (a >> 1 in graph.sums or b >> 1 in graph.sums) for a, b in pairs):
            self.sums.equate(pairs)

    def _vanishes(self, node: int) -> bool:
        """One side may have a top digit that the other, by tighter bounds, has left out."""
        graph, pairs = self.graph, [(2 * node, 0)]
        if (
            node in graph.equal
            or (node, 0) in self._failed
            or not (graph.gates[node] and graph.sought)
        ):
            return False
        if self.methods.try_algebra(pairs, QUICK):
            return True
        if self.counts["not zero"] < MOST_NOT_ZERO:
            answer = self.methods.try_diagrams_in_luck(pairs)
            if answer or (answer is None and self.methods.try_solver(2 * node, 0, CONFLICTS)):
                self.counts["not zero"] -= 4
                return True
            self.counts["not zero"] += 1
        self._failed.add((node, 0))
        return False

    def _patiently(self, first: int, second: int) -> bool:
        """A long attempt, of which only so many may fail."""
        if self.patience <= 0 or (first, second) in self._failed:
            return False
        if self.graph.equate(2 * first, 2 * second, is_brief=True):
            self.patience = min(self.patience + 1, self._most_patience)
            return True
        self._failed.add((first, second))
        self.patience -= 1
        self.counts["failed"] += 1
        self.first_doubt = self.site if self.first_doubt is None else self.first_doubt
        return False

    def equate(self, first: int, second: int, is_brief: bool) -> None:
        graph = self.graph
        if graph.sample(first) != graph.sample(second) or (first ^ second) & 1:
            return
        if any(graph.gates[k >> 1] is None and k >> 1 in graph.sums for k in (first, second)):
            self.sums.equate([(first, second)])
        else:
            self.methods.try_all(first, second, CONFLICTS if is_brief else LAST_CONFLICTS)

    def equate_jointly(self, pairs: Pairs) -> None:
        """One attempt at all that seem equal. It settles the long carries of a counter."""
        graph = self.graph
        pairs = [(graph.latest(a), graph.latest(b)) for a, b in pairs]
        pairs = [(a, b) for a, b in pairs if a != b and graph.sample(a) == graph.sample(b)]
        if len(pairs) > 1 and not self.shares:
            self.methods.try_diagrams(pairs)


def _is_plain(made: Sum) -> bool:
    """Whether it is one row of adders, as a comparison is too."""
    return len(made.nodes) <= 2 * len(made.digits)
