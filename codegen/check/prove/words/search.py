"""Guesses from the samples which nodes are equal, and looks for a proof that the checker takes.

Nothing here is trusted. The source's nodes come first, so each of the machine's that has a
counterpart gives way to it at once, and the next proof need only reach back that far.
"""

from __future__ import annotations

import heapq
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from random import Random

from .checker import Difference, by_cases, by_solver
from .graph import Graph, Sum
from .lanes import Lanes
from .primitives import LeftOut
from .shares import Shares

GLANCE, QUICK, THOROUGH = 12, 150, 30_000
"""How many terms an attempt by algebra may write."""
PER_DIGIT = 1000
SMALL_CUT, LARGEST_CONE = 13, 20_000
CONFLICTS, LAST_CONFLICTS = 3_000, 60_000
PATIENCE = 12
"""So many long attempts may fail, and one more for each that succeeds, up to this."""
MOST_GLANCES, MOST_ALIKE = 5000, 60_000
MOST_WORK = 12_000_000
MOST_CANDIDATES = 3
NEAR = 48


class Search:
    def __init__(self, graph: Graph, lanes: Lanes) -> None:
        self.graph, self.lanes, graph.observer = graph, lanes, self
        self.shares = Shares(graph) if lanes.is_masked else None
        # A masked adder has many partial carries that look like whole ones, and defeat algebra.
        self._most_patience = PATIENCE * (20 if lanes.is_masked else 1)
        self._thorough = THOROUGH // (30 if lanes.is_masked else 1)
        self.patience, self._glances = self._most_patience, MOST_GLANCES
        self.first_doubt: int | None = None
        """The site of the first guess that long attempts neither proved nor refuted."""
        self.site: int | None = None
        self.counts: Counter[str] = Counter()
        self._first: dict[int, int] = {0: 0}
        self._others: dict[int, list[int]] = {}
        """Nodes that have the samples of an earlier one, and were not shown equal to it."""
        self._tried: set[tuple[int, int]] = set()
        self._random = Random(0)

    def variable(self, is_mask: bool = False) -> int:
        literal = self.graph.variable(self.lanes.fresh(is_mask))
        self.node_made(literal >> 1)
        return literal

    def _candidates(self, node: int) -> list[int]:
        """Of many with its samples, those made soon after its inputs are the likeliest."""
        sample = self.graph.samples[node]
        first, others = self._first.get(sample, node), self._others.get(sample, [])
        inputs = (self.graph.gates[node] or (0, 0))[1:]
        at = bisect_right(others, max((e for e in inputs if e < self.graph.sought), default=node))
        at = max(min(at, len(others) - MOST_CANDIDATES), 0)
        return [each for each in (*others[at : at + MOST_CANDIDATES], first) if each != node]

    def node_made(self, node: int) -> None:
        sample = self.graph.samples[node]
        if self._first.setdefault(sample, node) == node:
            if self.shares:
                self.shares.node_made(node, self._by_algebra)
            return
        if self.counts["work"] > MOST_WORK:
            raise LeftOut("the search has used up its steps")
        if not (self.graph.sought or self.shares):
            # In the source a match is a bonus, and most that seem so rest on a range.
            self._glances -= 1
            pair = (2 * node, 2 * self._first[sample])
            if self._glances > 0 and self._by_algebra([pair], GLANCE):
                self._glances += 2
                return
        elif self.lanes.is_rare(sample):
            others = self._candidates(node)
            if any(self._by_algebra([(2 * node, 2 * k)], GLANCE) for k in {others[0], others[-1]}):
                return
            # A scan by products leaves a bit that is 0 in every entry as the end of a long carry.
            if not sample and node in self.graph.sums and self._by_small_cut(2 * node, 0):
                return
        elif self.graph.gates[node] and self._settle(node, self._candidates(node)):
            return
        self._others.setdefault(sample, []).append(node)
        self.counts["apart"] += 1
        if self.counts["apart"] > MOST_ALIKE and not self.graph.sought:
            raise LeftOut("samples cannot tell its values apart, as in division steps")

    def _settle(self, node: int, others: Sequence[int]) -> bool:
        if any(self._by_algebra([(2 * node, 2 * other)], QUICK) for other in others):
            return True
        # A node that seems to be its own input differs from it rarely, as by a long carry.
        inputs = (self.graph.gates[node] or ())[1:]
        others = [each for each in others if each < self.graph.sought and each not in inputs]
        if not others or self.patience <= 0:
            return False
        for other in others:
            if self.equate(2 * node, 2 * other, CONFLICTS):
                self.patience = min(self.patience + 1, self._most_patience)
                return True
        self.patience -= 1
        self.counts["failed"] += 1
        self.first_doubt = self.site if self.first_doubt is None else self.first_doubt
        return False

    def sum_made(self, made: Sum, nodes: Sequence[int]) -> None:
        """Sums that are grouped in another way share no carries, so whole runs are compared."""
        graph, new = self.graph, set(nodes)
        for pairs in self._runs(made) if graph.sought else ():
            is_news = any(graph.latest(a) != b and a >> 1 in new for a, b in pairs)
            if is_news and self._by_algebra(pairs, PER_DIGIT * len(made.digits)):
                self.counts["sums"] += 1
        for node in nodes:
            if node not in graph.equal:
                self.node_made(node)

    def _runs(self, made: Sum) -> Iterator[list[tuple[int, int]]]:
        """Digits in a row, each with an older literal that has its samples."""
        graph, digits = self.graph, made.digits
        votes, plain = Counter[tuple[Sum, int]](), list[tuple[int, int]]()
        for at, digit in enumerate(digits):
            others = self._candidates(digit >> 1)
            if len(plain) == at and (
                others or self._first.get(graph.samples[digit >> 1]) is not None
            ):
                plain.append((digit, 2 * others[-1] + (digit & 1) if others else digit))
            for other in others:
                fact, literal = graph.sums.get(other), 2 * other + (digit & 1)
                if fact and fact is not made and literal in fact.digits:
                    votes[fact, fact.digits.index(literal) - at] += 1
        for (fact, shift), _ in votes.most_common(2):
            run: list[tuple[int, int]] = []
            for at in range(max(-shift, 0), min(len(digits), len(fact.digits) - shift) - 1):
                if graph.sample(digits[at]) == graph.sample(fact.digits[at + shift]):
                    run.append((digits[at], fact.digits[at + shift]))
                elif run:
                    break
            if len(run) > 1:
                yield run
                yield run[:-1]  # a carry that is rare only seems to match
        if len(plain) > 2:
            yield plain[: len(digits) - 1]

    def _by_algebra(self, pairs: Sequence[tuple[int, int]], budget: int) -> bool:
        """Substitutes for the latest node until nothing is left."""
        difference, used = Difference(self.graph, pairs), set[Sum]()
        terms, sums = difference.terms, self.graph.sums if len(pairs) > 1 else {}
        while terms and difference.work < budget:
            node = max(terms)
            fact = sums.get(node)
            if fact and fact not in used and self._use(difference, fact):
                used.add(fact)
                budget += len(fact.digits) ** 2 * (self.graph.gates[node] is None)
            elif not difference.substitute(node):
                break
        self.counts["work"] += difference.work
        return difference.conclude()

    def _use(self, difference: Difference, fact: Sum) -> bool:
        """Cancels the lowest digit that is the sum's own, and with luck all the others."""
        for at, digit in enumerate(fact.digits):
            node = digit >> 1
            weight = difference.terms.get(node, {}).get((node,))
            if weight and self.graph.sums.get(node) is fact:
                lacking = max(at - ((weight & -weight).bit_length() - 1), 0)
                if lacking:
                    difference.scale(lacking)
                is_negative = (digit & 1) != (at == len(fact.digits) - 1)
                difference.use(fact, (-weight if is_negative else weight) << lacking >> at)
                return True
        return False

    def equate(self, first: int, second: int, conflicts: int = LAST_CONFLICTS) -> bool:
        """Every method in turn, the cheapest first."""
        graph, pairs = self.graph, [(first, second)]
        if graph.latest(first) == graph.latest(second):
            return True
        if graph.sample(first) != graph.sample(second):
            return False
        if self._by_small_cut(first, second):
            self.counts["cases"] += 1
            return True
        has_joined = not self.shares and self._join_tests(first >> 1, second >> 1)
        if has_joined and self._by_algebra(pairs, QUICK):
            return True
        if self._by_algebra(pairs, self._thorough):
            self.counts["algebra"] += 1
            return True
        return self._by_solver(first, second, conflicts)

    def _cuts(self, first: int, second: int) -> Iterator[tuple[set[int], int]]:
        """Ever earlier cuts, each with the number of gates after it."""
        cut, gates = {first >> 1, second >> 1} - {0}, self.graph.gates
        pending, count = sorted(-node for node in cut), 0
        while pending and count < LARGEST_CONE:
            node = -heapq.heappop(pending)
            if gate := gates[node]:
                cut.remove(node)
                for each in gate[1:]:
                    if each not in cut:
                        cut.add(each)
                        heapq.heappush(pending, -each)
                count += 1
                if -pending[0] < min(first, second) >> 1 or second < 2:
                    yield cut, count
        yield cut, LARGEST_CONE

    def _by_small_cut(self, first: int, second: int) -> bool:
        spent, start, least = 0, 0, SMALL_CUT + 1
        for cut, count in self._cuts(first, second):
            start = start or count
            if count > start + 10 * NEAR or spent > 40 * start + 4000:
                break
            if len(cut) <= SMALL_CUT and (len(cut) <= least or count < NEAR):
                if by_cases(self.graph, first, second, cut):
                    return True
                spent += count
            least = len(cut)
        return False

    def _by_solver(self, first: int, second: int, conflicts: int) -> bool:
        """At cuts of doubling depth, but for those that random values already show too late."""
        graph, checked, refusals = self.graph, 0, 2 if conflicts == CONFLICTS else 8
        for cut, count in self._cuts(first, second):
            if count < checked + checked // 2 + 4 and count < LARGEST_CONE:
                continue
            checked = count
            gates, leaves = graph.cone([first >> 1, second >> 1], cut)
            values = {0: 0} | {leaf: self.lanes.skewed(self._random) for leaf in leaves}
            graph.run(gates, values)
            if values[first >> 1] != values[second >> 1]:
                continue
            self.counts["solver"] += 1
            answer = by_solver(graph, first, second, cut, conflicts)
            refusals -= 1
            if not isinstance(answer, set) or not refusals:
                return answer is True
            checked *= 2
        return False

    def _join_tests(self, first: int, second: int) -> bool:
        """Samples cannot tell apart comparisons that seldom hold, so those near by are paired."""
        graph, joined = self.graph, False
        ours, theirs = self._rare_near(first), self._rare_near(second)
        for test in [each for each in theirs if each in graph.tests or each in graph.sums][:2] + [
            0
        ]:
            for node in ours[:4]:
                is_open = node not in graph.equal and (node, test) not in self._tried
                if is_open and node > test and graph.samples[node] == graph.samples[test]:
                    self._tried.add((node, test))
                    joined |= self._by_solver(2 * node, 2 * test, CONFLICTS)
        return joined

    def _rare_near(self, root: int) -> list[int]:
        graph, queue, found = self.graph, [root], []
        for node in queue:
            is_rare = node and self.lanes.is_rare(graph.samples[node])
            found += [node] if is_rare else []
            is_test = is_rare and (node in graph.tests or node in graph.sums)
            if len(queue) < NEAR and not is_test:
                queue += [each for each in (graph.gates[node] or ())[1:] if each not in queue]
        return found

    def input_in(self, lane: int) -> set[int]:
        """The variables that are 1 there."""
        free = (node for node, gate in enumerate(self.graph.gates) if gate is None)
        return {node for node in free if (self.graph.samples[node] >> lane) & 1}

    def telling_input(self, first: int, second: int) -> set[int] | None:
        """The variables that are 1 in an input that makes two literals differ, if one is found."""
        graph = self.graph
        differing = graph.sample(first) ^ graph.sample(second)
        if differing:
            return self.input_in(differing.bit_length() - 1)
        gates, leaves = graph.cone([first >> 1, second >> 1])
        if len(gates) > LARGEST_CONE or any(leaf in graph.sums for leaf in leaves):
            return None
        answer = by_solver(graph, first, second, (), LAST_CONFLICTS)
        return answer if isinstance(answer, set) else None
