"""For two nodes that seem equal: where to cut their cones, and which rule to try there."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from random import Random

from codegen.check.prove.words.checker.graph import Graph, Pairs
from codegen.check.prove.words.checker.rules import Difference, by_cases, by_diagrams, by_solver

from .lanes import Lanes

GLANCE, QUICK, BRIEF, THOROUGH = 12, 150, 4000, 30_000
"""How many terms an attempt by algebra may write."""
SMALL_CUT, LARGEST_CONE = 13, 20_000
CONFLICTS, LAST_CONFLICTS = 3_000, 60_000
LUCK = 3
"""After so many diagrams in a row have grown too large, they are tried last."""
NEAR, NEAR_CUT, LARGEST_TEST = 48, 9, 8000
DIAGRAM_STEPS, STEPS_PER_GATE, MOST_DIAGRAMS, SHALLOW = 4000, 6, 4, 2500


class Methods:
    def __init__(self, graph: Graph, lanes: Lanes, counts: Counter[str]) -> None:
        self.graph, self.lanes, self.counts, self.luck = graph, lanes, counts, LUCK
        # The partial carries of a masked adder defeat algebra.
        self._thorough = THOROUGH // (30 if lanes.is_masked else 1)
        self._tried: set[tuple[int, int]] = set()
        self._refuted: set[tuple[int, int]] = set()
        self._orders, self._random = [_by_first_use, _by_reach], Random(0)

    def try_algebra(self, pairs: Pairs, budget: int) -> bool:
        """Substitutes for the latest node until nothing is left."""
        difference = Difference(self.graph, pairs)
        terms = difference.terms
        while terms and difference.work < budget and difference.substitute(max(terms)):
            pass
        self.counts["work"] += difference.work
        return difference.conclude()

    def try_all(self, first: int, second: int, conflicts: int) -> bool:
        """Every method in turn, the cheapest first."""
        graph = self.graph
        pairs = [(first, second)]
        if self.try_near_cut(first >> 1, second >> 1) or self.try_small_cut(first, second):
            self.counts["cases"] += 1
            return True
        if (answer := self._as_tests(first, second)) is not None:
            return answer
        is_plain = not self.lanes.is_masked or self.lanes.is_rare(graph.samples[first >> 1])
        self.luck = max(self.luck, conflicts > CONFLICTS)
        is_due = is_plain and self.luck > 0
        if is_due and (answer := self.try_diagrams_in_luck(pairs)) is not None:
            return answer
        has_joined = not self.lanes.is_masked and self._join_tests(first >> 1, second >> 1)
        if has_joined and self.try_algebra(pairs, QUICK):
            return True
        budget = BRIEF if conflicts == CONFLICTS and not self.lanes.is_masked else self._thorough
        if self.try_algebra(pairs, budget):
            self.counts["algebra"] += 1
            return True
        if (answer := self.try_solver(first, second, conflicts)) is None and is_plain > is_due:
            answer = self.try_diagrams(pairs)
            self.luck = LUCK if answer else self.luck
        return bool(answer)

    def is_refuted(self, first: int, second: int) -> bool:
        return (self.graph.latest(first), self.graph.latest(second)) in self._refuted

    def _as_tests(self, first: int, second: int) -> bool | None:
        """Samples make all that seldom holds look alike. Most differ, and z3 says so soon."""
        graph = self.graph
        if self.is_refuted(first, second):
            return False
        is_rare = self.lanes.is_rare(graph.samples[first >> 1])
        if not (is_rare and graph.is_shallow([first >> 1, second >> 1], LARGEST_TEST)):
            return None
        answer = by_solver(graph, first, second, (), CONFLICTS)
        if isinstance(answer, set):
            self._refuted.add((first, second))
        return None if answer is None else answer is True

    def _cuts(self, *roots: int) -> Iterator[tuple[set[int], int]]:
        """Ever earlier cuts, each with the number of gates after it."""
        cut, gates = {each >> 1 for each in roots} - {0}, self.graph.gates
        least = min(roots) >> 1 if len(roots) == 2 else 0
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
                if -pending[0] < least or not least:
                    yield cut, count
        yield cut, LARGEST_CONE

    def try_near_cut(self, first: int, second: int) -> bool:
        """Opens the gates that add the fewest nodes, to find where paths meet again."""
        graph, cut, opened = self.graph, {first, second} - {0}, set[int]()
        has_shrunk = False
        for _ in range(NEAR):
            steps = [
                (sum(k not in cut and k not in opened for k in gate[1:]), -node)
                for node in cut
                if (gate := graph.gates[node])
            ]
            added, node = min(steps, default=(NEAR_CUT + 1, 0))
            if added > 1 and has_shrunk:
                self.counts["work"] += len(opened)
                if by_cases(graph, 2 * first, 2 * second, cut):
                    return True
                has_shrunk = False
            if len(cut) + added > NEAR_CUT + 1 or not node:
                break
            opened.add(-node)
            cut = cut.union((graph.gates[-node] or ())[1:]) - opened
            has_shrunk |= added < 2
        return has_shrunk and by_cases(graph, 2 * first, 2 * second, cut)

    def try_small_cut(self, first: int, second: int) -> bool:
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

    def _likely_cuts(self, pairs: Pairs) -> Iterator[tuple[set[int], int]]:
        """Of growing depth, but for those that random values already show too late."""
        graph, checked, roots = self.graph, 0, [each for pair in pairs for each in pair]
        for cut, count in self._cuts(*roots):
            if count < checked + checked // 2 + 4 * len(pairs) and count < LARGEST_CONE:
                continue
            checked = count
            gates, leaves = graph.cone([each >> 1 for each in roots], cut)
            values = {0: 0} | {leaf: self.lanes.skewed(self._random) for leaf in leaves}
            graph.run(gates, values)
            if all(values[a >> 1] == values[b >> 1] for a, b in pairs):
                yield cut, len(gates)
                checked *= 2

    def try_diagrams(self, pairs: Pairs) -> bool | None:
        """False if some pair is known to differ, and None if that stays open."""
        graph, roots = self.graph, [each >> 1 for pair in pairs for each in pair]
        is_shallow = graph.is_shallow(roots, SHALLOW)
        if is_shallow and (answer := self._diagrams_at(pairs, set(), SHALLOW)) is not None:
            return answer
        for cut, count in islice(self._likely_cuts(pairs), MOST_DIAGRAMS):
            if (answer := self._diagrams_at(pairs, cut, count)) is not False:
                return answer
        return None

    def try_diagrams_in_luck(self, pairs: Pairs) -> bool | None:
        answer = self.try_diagrams(pairs) if self.luck > 0 else None
        self.luck = self.luck - 1 if answer is None else LUCK
        return answer

    def _diagrams_at(self, pairs: Pairs, cut: set[int], gates: int) -> bool | None:
        steps = DIAGRAM_STEPS + STEPS_PER_GATE * min(gates, SHALLOW)
        cone = self.graph.cone([each >> 1 for pair in pairs for each in pair], cut)
        for _ in self._orders:
            self.counts["diagrams"] += 1
            answer = by_diagrams(self.graph, pairs, self._orders[0](self.graph, *cone), steps)
            if answer is not None:
                return answer
            self.counts["work"] += steps
            self._orders = self._orders[::-1]
        return None

    def try_solver(self, first: int, second: int, conflicts: int) -> bool | None:
        """None if it gives up, and False if the two differ at each cut that it tries."""
        tries = 2 if conflicts == CONFLICTS else 8
        for cut, _ in islice(self._likely_cuts([(first, second)]), tries):
            self.counts["solver"] += 1
            answer = by_solver(self.graph, first, second, cut, conflicts)
            if not isinstance(answer, set):
                return answer
        return False

    def _join_tests(self, first: int, second: int) -> bool:
        """Samples cannot tell apart comparisons that seldom hold, so those near by are paired."""
        graph, joined = self.graph, False
        ours, theirs = self._rare_near(first), self._rare_near(second)
        tests = [each for each in theirs if each in graph.tests or each in graph.sums]
        for test in [*tests[:2], 0]:
            for node in ours[:4]:
                is_open = node not in graph.equal and (node, test) not in self._tried
                if is_open and node > test and graph.samples[node] == graph.samples[test]:
                    self._tried.add((node, test))
                    joined |= bool(self.try_solver(2 * node, 2 * test, CONFLICTS))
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


def _by_first_use(graph: Graph, gates: list[int], leaves: list[int]) -> list[int]:
    """An order in which a carry or a comparison has a small diagram."""
    used = (each for node in gates for each in (graph.gates[node] or ())[1:])
    return list(dict.fromkeys(filter(set(leaves).__contains__, used)))


def _by_reach(graph: Graph, gates: list[int], leaves: list[int]) -> list[int]:
    """One for a shift or a scan, whose amount or index steers most of the gates."""
    reached = dict.fromkeys([*gates, *leaves], 0)
    for at, node in enumerate(reversed(gates)):
        for each in (graph.gates[node] or ())[1:]:
            reached[each] |= reached[node] | (1 << at)
    return sorted(leaves, key=lambda leaf: reached[leaf].bit_count())
