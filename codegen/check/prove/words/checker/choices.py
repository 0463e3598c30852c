"""Which number the machine's selects, swaps and scans pick, for each value of the index.

The index is known in each case, so that every gate comes down to an XOR of the bits that it picks
among. Finding the index is a guess, and a wrong one only fails.
"""

from __future__ import annotations

from collections.abc import Iterator

from .graph import XOR, Graph, evaluator
from .numbers import Digits, Integer, bits_of

Controls = tuple[int, ...]
"""The nodes of an index. In case k they are the bits of k, the first lowest."""
Form = tuple[int, dict[int, int], int]
"""A constant XOR some nodes. Each integer has a bit for every case: where the constant is 1, where
each node is there, and where any is."""
MOST_GUESSES, LARGEST_CONE = 4, 400_000


def settings_of(graph: Graph, index: Integer, width: int) -> tuple[Controls, list[int]]:
    """Its nodes, and its value in each case."""
    bits = [graph.latest(each) for each in bits_of(index, width)]
    controls = tuple(sorted({bit >> 1 for bit in bits} - {0}))
    keys = [sum((bit & 1) << at for at, bit in enumerate(bits))]
    for node in controls:
        change = sum(1 << at for at, bit in enumerate(bits) if bit >> 1 == node)
        keys += [key ^ change for key in keys]
    return controls, keys


class Choices:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.ends: set[int] = {0}
        """The bits of numbers that are known already."""
        self._rows: dict[Controls, dict[tuple[int, ...], None]] = {}
        self._users: dict[int, list[Controls]] = {}
        self._by_sample: dict[int, list[int]] = {}
        self._asked: set[int] = set()
        self._met: set[int] = set()

    def add(self, controls: Controls, rows: tuple[int, ...]) -> None:
        """The source has chosen by these nodes, and only these cases can arise."""
        for node in () if controls in self._rows else controls:
            if node not in self._users:
                self._by_sample.setdefault(self.graph.samples[node], []).append(node)
            self._users.setdefault(node, []).append(controls)
        self.graph.controls.update(controls)
        self._rows.setdefault(controls, {})[rows] = None

    def rows(self, controls: Controls) -> list[tuple[int, ...]]:
        return list(self._rows[controls])

    def deciding(self, digits: Digits) -> Iterator[Controls]:
        """The source's indices that a number seems to depend on, the latest first."""
        first = self._deciding(digits, asks=False)
        yield from first
        yield from (each for each in self._deciding(digits, asks=True) if each not in first)

    def _deciding(self, digits: Digits, asks: bool) -> list[Controls]:
        """With `asks`, the search is set on each node that looks like part of an index."""
        found = set[int]()
        seen = {digit >> 1 for digit in digits}
        pending = sorted(seen)
        while pending and len(seen) < LARGEST_CONE:
            node = pending.pop()
            if controls := self._controls_at(node, asks):
                found.update(controls)
            elif node not in self.ends:
                fresh = [each for each in self._inputs(node) if each not in seen]
                seen.update(fresh)
                pending += fresh
        self._met |= found
        # A scan need not depend on every bit of its index.
        users = {each for node in found for each in self._users[node]}
        ranked = sorted(users, key=lambda each: (found.issuperset(each), each[-1]), reverse=True)
        return ranked[:MOST_GUESSES]

    def _controls_at(self, node: int, asks: bool) -> list[int]:
        graph = self.graph
        alike = [] if node in graph.hidden else self._by_sample.get(graph.samples[node], [])
        same = [each for each in alike if graph.latest(2 * each) == graph.latest(2 * node)]
        if same or not alike or not asks or not node or node in self._asked:
            return same
        self._asked.add(node)
        untried = sorted(alike, key=self._met.__contains__)[:MOST_GUESSES]
        return next(([each] for each in untried if graph.equate(2 * node, 2 * each)), [])

    def _inputs(self, node: int) -> tuple[int, ...]:
        graph = self.graph
        same = graph.equal.get(node)
        return (same >> 1,) if same is not None else (graph.gates[node] or (0,))[1:]

    def cases(self, digits: Digits, controls: Controls) -> list[Digits | None]:
        """In each case, the literal that each digit then is; None if some digit is more."""
        pairs = zip(self._forms(digits, controls), digits, strict=True)
        columns = [self._literals(form, digit & 1, 1 << len(controls)) for form, digit in pairs]
        return [None if -1 in case else case for case in zip(*columns, strict=True)]

    def _forms(self, digits: Digits, controls: Controls) -> list[Form]:
        """Of their nodes."""
        graph, count = self.graph, 1 << len(controls)
        every = (1 << count) - 1
        forms: dict[int, Form] = {0: (0, {}, 0)}
        for at, node in enumerate(controls):
            column = sum(1 << case for case in range(count) if (case >> at) & 1)
            forms.setdefault(graph.latest(2 * node) >> 1, (column, {}, 0))
        least = min(graph.latest(2 * node) for node in controls) >> 1

        def form_of(node: int) -> Form:
            found, gate = None, graph.gates[node]
            if node in graph.equal and not graph.equal[node] & 1:
                found = forms.get(same := graph.equal[node] >> 1) or form_of(same)
            elif gate and node > least and node not in self.ends and node not in self._users:
                inputs = [forms.get(each) or form_of(each) for each in gate[1:]]
                # What does not depend on the index stays as it is.
                if any(each not in form[1] for form, each in zip(inputs, gate[1:], strict=True)):
                    found = _applied(gate[0], inputs, every)
            forms[node] = found or (0, {node: every}, every)
            return forms[node]

        return [forms.get(each >> 1) or form_of(each >> 1) for each in digits]

    def equate(self, first: int, second: int, controls: Controls, among: Digits) -> bool:
        """If in each case the two are the XOR of the same nodes, or one literal.

        The bits that they pick among are left closed, as those may depend on the index too.
        """
        self.ends.update(self.graph.latest(each) >> 1 for each in among)
        ours, theirs = self._forms((first, second), controls)
        if ours != theirs or (first ^ second) & 1:
            cases = self.cases((first, second), controls)
            if not all(case and case[0] == case[1] for case in cases):
                return False
        self.graph.record(first, second)
        return True

    def _literals(self, form: Form, flip: int, count: int) -> list[int]:
        found = [((form[0] >> case) & 1) ^ flip for case in range(count)]
        nodes: dict[int, set[int]] = {}
        for node, cases in form[1].items():
            while cases:
                nodes.setdefault((cases & -cases).bit_length() - 1, set()).add(node)
                cases &= cases - 1
        for case, some in nodes.items():
            # As in a ^ ((a ^ b) & mask), where the inner XOR does not depend on the index.
            while len(some) > 1:
                table, *inputs = self.graph.gates[max(some)] or (0,)
                if table != XOR or len(inputs) != 2:
                    break
                some ^= {max(some), *inputs}
            found[case] = -1 if len(some) > 1 else found[case] + 2 * sum(some)
        return found


def _applied(table: int, inputs: list[Form], every: int) -> Form | None:
    """A gate's form. None if in some case it multiplies two nodes."""
    run, constants = evaluator(table, len(inputs)), [form[0] for form in inputs]
    constant, nodes, busy = run(*constants) & every, dict[int, int](), 0
    varying = [at for at, form in enumerate(inputs) if form[2]]
    if not varying:
        return constant, nodes, 0
    # The gate on each setting of its varying parts must be the XOR of what each does alone.
    settings, linear = [constants], [constant]
    for at in varying:
        _, own, there = inputs[at]
        moved = [[*each[:at], each[at] ^ there, *each[at + 1 :]] for each in settings]
        results = [run(*each) & every for each in moved]
        change = results[0] ^ constant
        if results != [each ^ change for each in linear]:
            return None
        settings, linear = settings + moved, linear + results
        for node, cases in own.items() if change else ():
            if cases := (cases & change) ^ nodes.pop(node, 0):
                nodes[node] = cases
    for cases in nodes.values():
        busy |= cases
    return constant, nodes, busy
