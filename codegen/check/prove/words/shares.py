"""The search in masked code: finds the second share of a value, and puts it as value XOR first.

The first share then cancels in later proofs, which stay as local as in code with no masks.
"""

from collections.abc import Callable, Sequence

from .graph import Graph, coefficients
from .lanes import HALF

Prove = Callable[[Sequence[tuple[int, int]], int], bool]
Monomial = frozenset[int]
BUDGET = 3000


class Shares:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._by_mask: dict[int, int] = {}

    def _mask(self, node: int) -> int:
        """How a change of masks changes it. Two shares of one value change alike."""
        sample = self.graph.samples[node]
        return (sample ^ (sample >> HALF)) & ((1 << HALF) - 1)

    def node_made(self, node: int, prove: Prove) -> None:
        graph, mask = self.graph, self._mask(node)
        partner = self._by_mask.setdefault(mask, node) if mask else node
        gate = graph.gates[node]
        if partner == node or not gate or partner in gate[1:] and len(gate) == 3 and gate[0] == 6:
            return
        monomials = self._unmasked(node, partner)
        if monomials is None:
            return
        observer, graph.observer, first = graph.observer, None, len(graph.gates)
        plain = self._built(monomials)
        draft = graph.xor(plain, 2 * partner)
        graph.observer = observer
        if not observer or not prove([(2 * node, draft)], 4 * BUDGET):
            return
        for each in range(first, len(graph.gates)):
            if not self._mask(each):
                observer.node_made(each)
        graph.observer = None
        final = graph.xor(graph.latest(plain), 2 * partner)
        graph.observer = observer
        prove([(draft, final)], BUDGET)
        prove([(2 * node, final)], 4 * BUDGET)

    def _unmasked(self, first: int, second: int) -> set[Monomial] | None:
        """Their XOR, as a polynomial in nodes that no mask changes."""
        monomials, work = {Monomial([first]), Monomial([second])}, 0
        while work < BUDGET:
            nodes = sorted({node for each in monomials for node in each}, reverse=True)
            latest = next(filter(self._mask, nodes), None)
            if latest is None:
                return monomials
            gate = self.graph.gates[latest]
            if gate is None:
                return None
            parts = [
                Monomial(gate[at] for at in places)
                for places, weight in coefficients(gate[0], len(gate) - 1)
                if weight & 1
            ]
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
