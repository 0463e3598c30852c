"""Puts a stretch in an order that keeps few registers busy.

Nodes stay in the source's order, except that one which would take a register and release none waits
for its use. So a key limb is loaded just before it is added, and a word is finished limb by limb.
"""

from collections import Counter
from collections.abc import Callable

from .graph import Node, Sinking

# A longer wait would keep the operands of the waiting nodes in registers instead.
DEEPEST_WAIT = 4


class Orderer:
    def __init__(self, nodes: list[Node], escapes: set[Node],
                 keeps_carry: Callable[[Node], bool]) -> None:
        self.order: list[Node] = []
        self.notes: dict[Node, str] = {}
        """The source statement under which each node now stands."""
        self._note = ""
        self._keeps_carry = keeps_carry
        self._escapes = escapes
        self._uses = Counter(source for node in nodes for source in node.inputs)
        self._unseen = self._uses.copy()
        self._waiting: dict[Node, int] = {}
        self._readers: dict[Node, list[Node]] = {}
        for node in nodes:
            self._note = node.note
            if node.chain is None:
                self._visit(node)
            elif node is node.chain[0]:
                self._chain(node.chain)
        for node in list(self._waiting):
            self._force(node)

    def _visit(self, node: Node) -> None:
        released = self._released(node)
        depth = 1 + max((self._waiting.get(source, 0) for source in node.inputs), default=0)
        lone = self._uses[node] == 1 and node not in self._escapes
        waits = node.sinking is Sinking.ALWAYS or (
            node.sinking is Sinking.IF_FREE and lone and not released and depth <= DEEPEST_WAIT)
        if waits:
            self._waiting[node] = depth
            for source in node.inputs:
                self._readers.setdefault(source, []).append(node)
            return
        if node.op == "store":
            for load in [each for each in self._waiting if each.place]:
                if load.place and node.place and load.place.may_overlap(node.place):
                    self._force(load)
        self._make_room(released)
        self._place(node)

    def _released(self, node: Node) -> list[Node]:
        """The operands, already computed, that nothing after this node reads."""
        self._unseen.subtract(node.inputs)
        return [source for source in node.inputs
                if not self._unseen[source] and source not in self._escapes
                and source not in self._waiting and source.op != "symbol"]

    def _make_room(self, released: list[Node]) -> None:
        """Lets the waiting readers of an operand go first, so that it can be overwritten."""
        readers = [[each for each in self._readers.get(source, ()) if each in self._waiting]
                   for source in released]
        if all(readers):
            for reader in readers[0] if readers else ():
                self._force(reader)

    def _chain(self, steps: list[Node]) -> None:
        for step in steps:
            self._make_room(self._released(step))
        for step in steps[1:]:
            for source in step.inputs:
                self._force_unless_harmless(source)
        for step in steps:
            self._place(step)

    def _force_unless_harmless(self, node: Node) -> None:
        if node in self._waiting:
            if self._keeps_carry(node):
                for source in node.inputs:
                    self._force_unless_harmless(source)
            else:
                self._force(node)

    def _force(self, node: Node) -> None:
        if self._waiting.pop(node, None):
            self._place(node)

    def _place(self, node: Node) -> None:
        # Loads come last, where a core with memory operands can fold one.
        for source in sorted(node.inputs, key=lambda source: source.op == "load"):
            self._force(source)
        self.order.append(node)
        self.notes[node] = self._note
