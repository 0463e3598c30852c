"""Removes what no store, call or result needs, and records who uses the rest."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from .graph import BasicBlock, Block, Branch, Call, Limb, Limbs, Loop, Node


@dataclass
class Uses:
    users: dict[Node, list[Node]] = field(default_factory=lambda: defaultdict(list))
    """The nodes that read each node, in the order they were made, once for each operand."""
    escapes: dict[BasicBlock, set[Node]] = field(default_factory=dict)
    """All that is live at the end of each basic block."""


def items(block: Block) -> Iterator[BasicBlock | Call | Loop | Branch]:
    for item in block:
        yield item
        if isinstance(item, Loop):
            yield from items(item.body)
        elif isinstance(item, Branch):
            yield from items(item.then)
            yield from items(item.otherwise)


def prune(block: Block, result: Limbs) -> Uses:
    needed = _needed(block, result)
    uses = Uses()
    for item in items(block):
        if isinstance(item, BasicBlock):
            item.nodes = [node for node in item.nodes if node in needed]
            for node in item.nodes:
                if node.chain and node is node.chain[0]:
                    node.chain[:] = [step for step in node.chain if step in needed]
                for source in node.inputs:
                    uses.users[source].append(node)
        elif isinstance(item, Loop):
            item.carried = [
                variable
                for variable in item.carried
                if variable.inside in needed or variable.result in needed
            ]
        elif isinstance(item, Branch):
            item.merged = [merge for merge in item.merged if merge.result in needed]
    _live_before(block, _nodes(result), uses, {})
    return uses


def live_nodes(block: Block, result: Limbs) -> list[Node]:
    needed = _needed(block, result)
    blocks = (item for item in items(block) if isinstance(item, BasicBlock))
    return [node for straight in blocks for node in straight.nodes if node in needed]


def _nodes(*groups: Limbs) -> set[Node]:
    return {limb for group in groups for limb in group if isinstance(limb, Node)}


def _needed(block: Block, result: Limbs) -> set[Node]:
    work: list[Limb] = list(result)
    sources: dict[Node, Limbs] = {}
    for item in items(block):
        if isinstance(item, BasicBlock):
            work += [node for node in item.nodes if node.op == "store"]
            for node in item.nodes:
                if node.chain and node is node.chain[0]:
                    sources |= {b: [a] for a, b in zip(node.chain, node.chain[1:], strict=False)}
        elif isinstance(item, Call):
            work += [limb for argument in item.arguments for limb in argument]
        else:
            work += [*item.test.left, *item.test.right] if item.test else []
            if isinstance(item, Branch):
                sources |= {merge.result: [merge.then, merge.otherwise] for merge in item.merged}
            else:
                work += item.count
                for variable in item.carried:
                    sources[variable.inside] = sources[variable.result] = [
                        variable.initial,
                        variable.following,
                    ]
    needed: set[Node] = set()
    while work:
        limb = work.pop()
        if isinstance(limb, Node) and limb not in needed:
            needed.add(limb)
            work += [*limb.args, *sources.get(limb, ())]
    return needed


def _live_before(
    block: Block, live: set[Node], uses: Uses, invariants: dict[int, set[Node]]
) -> set[Node]:
    """`invariants` keeps what each loop reads from outside, or each level doubles the time."""
    for item in reversed(block):
        if isinstance(item, BasicBlock):
            uses.escapes[item] = live
            read = {source for node in item.nodes for source in node.inputs}
            made = {part for node in item.nodes for part in (node, *node.parts)}
            live = (live | read) - made
        elif isinstance(item, Call):
            live = (live - set(item.results)) | _nodes(*item.arguments)
        elif isinstance(item, Branch):
            live = live - {merge.result for merge in item.merged}
            live = (
                _live_before(
                    item.then, live | _nodes([m.then for m in item.merged]), uses, invariants
                )
                | _live_before(
                    item.otherwise,
                    live | _nodes([m.otherwise for m in item.merged]),
                    uses,
                    invariants,
                )
                | _nodes(item.test.left, item.test.right)
            )
        else:
            at_end = _nodes(
                [variable.following for variable in item.carried],
                *((item.test.left, item.test.right) if item.test else ()),
            )
            inside = {variable.inside for variable in item.carried}
            if id(item) not in invariants:
                invariants[id(item)] = _live_before(item.body, at_end, uses, invariants) - inside
            invariant = invariants[id(item)]
            live = (live - {variable.result for variable in item.carried}) | invariant
            _live_before(item.body, live | at_end, uses, invariants)
            live = live | _nodes([variable.initial for variable in item.carried], item.count)
    return live
