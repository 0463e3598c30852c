"""Guesses from the samples which nodes are equal, and looks for a proof that the checker takes.

Nothing here is trusted. The source's nodes come first, so each of the machine's that has a
counterpart gives way to it at once, and the next proof need only reach back that far.
"""

from __future__ import annotations

import heapq
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from random import Random

from .checker import Difference, by_cases, by_diagrams, by_solver
from .choices import Choices
from .graph import Graph, Sum
from .lanes import Lanes
from .primitives import LeftOut
from .shares import Shares
from .sums import Pairs, Sums

GLANCE, QUICK, BRIEF, THOROUGH = 12, 150, 4000, 30_000
"""How many terms an attempt by algebra may write."""
TABLE, SMALL_CUT, LARGEST_CONE = 6, 13, 20_000
CONFLICTS, LAST_CONFLICTS = 3_000, 60_000
PATIENCE = 12
"""So many long attempts may fail, and one more for each that succeeds, up to this."""
LUCK = 3
"""After so many diagrams in a row have grown too large, they are tried last."""
MOST_GLANCES, MOST_ALIKE = 5000, 60_000
MOST_WORK, WORK_PER_NODE = 12_000_000, 20
MOST_CANDIDATES, MOST_NOT_ZERO = 3, 100
NEAR, NEAR_CUT, LARGEST_TEST = 48, 9, 8000
DIAGRAM_STEPS, STEPS_PER_GATE, MOST_DIAGRAMS, SHALLOW = 4000, 6, 4, 2500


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
        self._orders = [_by_first_use, _by_reach]
        self._luck = LUCK
        self._scans: set[int] = set()
        self._failed: set[tuple[int, int]] = set()
        self._refuted: set[tuple[int, int]] = set()
        self._random, self._is_digit = Random(0), False
        self.sums = Sums(graph, self._patiently, self._vanishes, self.counts)

    def parted(self, literal: int) -> tuple[int, int]:
        """A value and its mask, which is 0 unless the code is masked."""
        return self.shares.parted(literal) if self.shares else (self.graph.latest(literal), 0)

    def refresh(self) -> None:
        """For a new stretch of code, which is owed as much effort as the first."""
        self.patience, self._glances, self._luck = self._most_patience, MOST_GLANCES, LUCK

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
                self.shares.node_made(node, self._by_algebra)
            return
        self._check_work()
        if not (self.graph.sought or self.shares):
            # In the source a match is a bonus, and most that seem so rest on a range.
            self._glances -= 1
            pair = (2 * node, 2 * self._first[sample])
            if self._glances > 0 and self._by_algebra([pair], GLANCE):
                self._glances += 2
                return
        elif self._first[sample] >= graph.sought and not self.shares:
            return  # it has no counterpart in the source
        elif self.lanes.is_rare(sample):
            others = self._candidates(node)
            if any(self._by_algebra([(2 * node, 2 * k)], GLANCE) for k in {others[0], others[-1]}):
                return
            # A scan by products leaves a bit that is 0 in every entry as the end of a long carry.
            if not sample and node in self.graph.sums and self._by_small_cut(2 * node, 0):
                return
        elif self.graph.gates[node] and self._settle(node, self._candidates(node)):
            return
        # The two shares of a value that is seldom 1 look alike.
        if self.shares and not self.lanes.is_rare(sample):
            self.shares.node_made(node, self._by_algebra)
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
            if self._by_near_cut(node, other) or self._by_algebra([(2 * node, 2 * other)], QUICK):
                return True
        # A node that seems to be its own input differs from it rarely, as by a long carry.
        if any(self.graph.samples[each] == self.graph.samples[node] for each in inputs):
            return False
        # Nor has the source any mask.
        others = [k for k in others if k < self.graph.sought and not self.parted(2 * k)[1]]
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

    def _by_algebra(self, pairs: Sequence[tuple[int, int]], budget: int) -> bool:
        """Substitutes for the latest node until nothing is left."""
        difference = Difference(self.graph, pairs)
        terms = difference.terms
        while terms and difference.work < budget and difference.substitute(max(terms)):
            pass
        self.counts["work"] += difference.work
        return difference.conclude()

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
        if self._by_algebra(pairs, QUICK):
            return True
        if self.counts["not zero"] < MOST_NOT_ZERO:
            answer = self._by_diagrams(pairs)
            if answer or (answer is None and self._by_solver(2 * node, 0, CONFLICTS)):
                self.counts["not zero"] -= 4
                return True
            self.counts["not zero"] += 1
        self._failed.add((node, 0))
        return False

    def _patiently(self, first: int, second: int) -> bool:
        """A long attempt, of which only so many may fail."""
        if self.patience <= 0 or (first, second) in self._failed:
            return False
        if self.equate(2 * first, 2 * second, CONFLICTS):
            self.patience = min(self.patience + 1, self._most_patience)
            return True
        self._failed.add((first, second))
        self.patience -= 1
        self.counts["failed"] += 1
        self.first_doubt = self.site if self.first_doubt is None else self.first_doubt
        return False

    def equate(self, first: int, second: int, conflicts: int = LAST_CONFLICTS) -> bool:
        """Every method in turn, the cheapest first."""
        graph = self.graph
        first, second = graph.latest(first), graph.latest(second)
        pairs = [(first, second)]
        if first == second:
            return True
        if graph.sample(first) != graph.sample(second) or (first ^ second) & 1:
            return False
        if any(graph.gates[each >> 1] is None and each >> 1 in graph.sums for each in pairs[0]):
            return self.sums.equate(pairs) > 0
        if self._by_near_cut(first >> 1, second >> 1) or self._by_small_cut(first, second):
            self.counts["cases"] += 1
            return True
        if (answer := self._as_tests(first, second)) is not None:
            return answer
        is_plain = not self.shares or self.lanes.is_rare(graph.samples[first >> 1])
        is_due = is_plain and (self._luck > 0 or conflicts > CONFLICTS)
        if is_due and (answer := self._by_diagrams(pairs)) is not None:
            self._luck = LUCK
            return answer
        self._luck -= is_due
        has_joined = not self.shares and self._join_tests(first >> 1, second >> 1)
        if has_joined and self._by_algebra(pairs, QUICK):
            return True
        budget = BRIEF if conflicts == CONFLICTS and not self.shares else self._thorough
        if self._by_algebra(pairs, budget):
            self.counts["algebra"] += 1
            return True
        if (answer := self._by_solver(first, second, conflicts)) is None and is_plain > is_due:
            answer = self._by_diagrams(pairs)
            self._luck = LUCK if answer else self._luck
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

    def _by_near_cut(self, first: int, second: int) -> bool:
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

    def _by_diagrams(self, pairs: Pairs) -> bool | None:
        """False if some pair is known to differ, and None if that stays open."""
        graph, roots = self.graph, [each >> 1 for pair in pairs for each in pair]
        is_shallow = graph.is_shallow(roots, SHALLOW)
        if is_shallow and (answer := self._diagrams_at(pairs, set(), SHALLOW)) is not None:
            return answer
        for cut, count in islice(self._likely_cuts(pairs), MOST_DIAGRAMS):
            if (answer := self._diagrams_at(pairs, cut, count)) is not False:
                return answer
        return None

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

    def _by_solver(self, first: int, second: int, conflicts: int) -> bool | None:
        """None if it gives up, and False if the two differ at each cut that it tries."""
        tries = 2 if conflicts == CONFLICTS else 8
        for cut, _ in islice(self._likely_cuts([(first, second)]), tries):
            self.counts["solver"] += 1
            answer = by_solver(self.graph, first, second, cut, conflicts)
            if not isinstance(answer, set):
                return answer
        return False

    def equate_jointly(self, pairs: Pairs) -> None:
        """One attempt at all that seem equal. It settles the long carries of a counter."""
        graph = self.graph
        pairs = [(graph.latest(a), graph.latest(b)) for a, b in pairs]
        pairs = [(a, b) for a, b in pairs if a != b and graph.sample(a) == graph.sample(b)]
        if len(pairs) > 1 and not self.shares:
            self._by_diagrams(pairs)

    def equate_all(self, pairs: Pairs) -> bool:
        if any(self.graph.sample(a) != self.graph.sample(b) for a, b in pairs):
            return False
        self.equate_jointly(pairs)
        return all(self.equate(a, b, CONFLICTS) or self.equate(a, b) for a, b in pairs)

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
                    joined |= bool(self._by_solver(2 * node, 2 * test, CONFLICTS))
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


def _is_plain(made: Sum) -> bool:
    """Whether it is one row of adders, as a comparison is too."""
    return len(made.nodes) <= 2 * len(made.digits)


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
