"""What a limb graph may hold. The tests check every function against it."""

from collections.abc import Iterator

from .graph import BasicBlock, Block, Branch, Call, Limbs, Node
from .printer import name_of


def faults(block: Block, visible: set[Node]) -> Iterator[str]:
    """Each node comes after its operands, and a chain's steps stand in their order.

    `visible` has the values from outside, and gains those that the block makes.
    """

    def read(limbs: Limbs, scope: set[Node] = visible) -> Iterator[str]:
        for limb in limbs:
            if isinstance(limb, Node) and limb.op != "symbol" and limb not in scope:
                yield f"{name_of(limb)} is read where it is not defined"

    for item in block:
        if isinstance(item, BasicBlock):
            steps = [node for node in item.nodes if node.chain]
            if steps != [n for s in steps if s.chain and s is s.chain[0] for n in s.chain]:
                yield "two chains of carries are mixed"
            for node in item.nodes:
                yield from read(node.args)
                visible.update(node.values)
        elif isinstance(item, Call):
            yield from read([limb for argument in item.arguments for limb in argument])
            visible.update(item.results)
        elif isinstance(item, Branch):
            yield from read((*item.test.left, *item.test.right))
            for arm, side in ((item.then, "then"), (item.otherwise, "otherwise")):
                yield from faults(arm, inner := set(visible))
                yield from read([getattr(merged, side) for merged in item.merged], inner)
            visible.update(merged.result for merged in item.merged)
        else:
            yield from read([*item.count, *(one.initial for one in item.carried)])
            yield from faults(item.body, inner := visible | {one.inside for one in item.carried})
            tested = (*item.test.left, *item.test.right) if item.test else ()
            yield from read([*tested, *(one.following for one in item.carried)], inner)
            visible.update(one.result for one in item.carried)
