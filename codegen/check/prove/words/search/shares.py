"""The search in masked code: finds the last share of a value, and puts it as value XOR the others.

Those then cancel in later proofs, which stay as local as in code with no masks.
"""

from collections import deque
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import product

from codegen.check.prove.words.checker.graph import XOR, Graph, coefficients
from codegen.check.prove.words.checker.rules import by_cases

from .lanes import HALF

Prove = Callable[[Sequence[tuple[int, int]], int], bool]
Monomial = frozenset[int]
BUDGET, _LARGEST_CUT = 3000, 16
_RECENT = 2500  # sums, among which one of the other two shares must be


class Shares:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._by_mask: dict[int, int] = {}
        self._recent: deque[int] = deque(maxlen=_RECENT)
        self._has_three = False

    def mask_of(self, node: int) -> int:
        """How a change of masks changes it. The changes of a value's shares add up to none."""
        sample = self.graph.samples[node]
        return (sample ^ (sample >> HALF)) & ((1 << HALF) - 1)

    def _partners(self, node: int) -> Sequence[int]:
        """Earlier nodes that seem to be the other shares of some value."""
        graph, mask, gate = self.graph, self.mask_of(node), self.graph.gates[node]
        if not mask:
            return ()
        if (partner := self._by_mask.setdefault(mask, node)) != node:
            return [partner] if gate and not (gate[0] == XOR and partner in gate[1:]) else ()
        if gate and gate[0] != XOR:
            return ()
        if gate and not graph.sought:  # of the inputs, only a third share has two masks
            self._has_three |= all(map(self.mask_of, gate[1:]))
        elif gate and self._has_three and all(graph.gates[each] for each in gate[1:]):
            for other in sorted(self._by_mask.keys() & map(mask.__xor__, self._recent)):
                pair = [self._by_mask[other], self._by_mask[other ^ mask]]
                if graph.samples[node] ^ graph.samples[pair[0]] != graph.samples[pair[1]]:
                    return pair
        self._recent.append(mask)
        return ()

    def node_made(self, node: int, prove: Prove) -> None:
        graph, partners = self.graph, self._partners(node)
        cut: set[int] = set()
        monomials = self._unmasked([node, *partners], cut) if partners else None
        if monomials is None:
            return
        observer, graph.observer, first = graph.observer, None, len(graph.gates)
        others = reduce(graph.xor, (2 * partner for partner in partners))
        plain = self._built(monomials)
        draft = graph.xor(plain, others)
        graph.observer = observer
        # Algebra would open each plain node that is later than a share, however deep it is.
        is_shown = len(cut) <= _LARGEST_CUT and by_cases(graph, 2 * node, draft, cut)
        if not observer or not (is_shown or prove([(2 * node, draft)], 4 * BUDGET)):
            return
        for each in range(first, len(graph.gates)):
            if not self.mask_of(each):
                observer.node_made(each)
        graph.observer = None
        final = graph.xor(graph.latest(plain), others)
        graph.observer = observer
        if not prove([(draft, final)], BUDGET):
            prove([(2 * node, final)], 4 * BUDGET)

    def _terms(self, node: int) -> list[Monomial]:
        """The node that has taken its place, and 1 if that is complemented."""
        literal = self.graph.latest(2 * node)
        return [Monomial([literal >> 1])] * (literal > 1) + [Monomial()] * (literal & 1)

    def _unmasked(self, nodes: Sequence[int], cut: set[int]) -> set[Monomial] | None:
        """Their XOR, as a polynomial in nodes that no mask changes.

        `cut` gains the nodes that it met and had no need to open.
        """
        monomials, work = set[Monomial](), 0
        cut.update(nodes)
        for term in (term for node in nodes for term in self._terms(node)):
            monomials ^= {term}
        while work < BUDGET * (4 if self._has_three else 1):
            present = sorted({node for each in monomials for node in each}, reverse=True)
            latest = next(filter(self.mask_of, present), None)
            if latest is None:
                return monomials
            gate = self.graph.gates[latest]
            if gate is None:
                return None
            parts = [
                Monomial().union(*factors)
                for places, weight in coefficients(gate[0], len(gate) - 1)
                if weight & 1
                for factors in product(*(self._terms(gate[at]) for at in places))
            ]
            cut.discard(latest)
            cut.update(*parts)
            holding = [each for each in monomials if latest in each]
            monomials.difference_update(holding)
            work += len(monomials) + len(holding) * len(parts)
            for each in holding:
                for part in parts:
                    monomials ^= {each - {latest} | part}
        return None

    def _built(self, monomials: set[Monomial]) -> int:
        total = 0
        for nodes in sorted(map(sorted, monomials)):
            product = 1
            for node in nodes:
                product = self.graph.both(product, 2 * node)
            total = self.graph.xor(total, product)
        return total
