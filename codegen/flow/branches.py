"""Joins branches on one condition, as the copies of an unrolled body have."""

from . import ir
from .access import Access, all_accesses
from .builder import Builder, Tables
from .ir import Operand
from .rewrite import Rewriter
from .traits import Traits, may_alias

_FURTHEST = 2000  # statements that a branch may move up


def join_branches(body: list[ir.Statement], traits: Traits, tables: Tables) -> bool:
    """Moves a branch up into an earlier one, if what lies between cannot tell. True if any did."""
    joined, rebuilt = False, list[ir.Statement]()
    latest: dict[Operand, ir.If] = {}
    for statement in body:
        for block in ir.blocks(statement):
            joined |= join_branches(block, traits, tables)
        if isinstance(statement, ir.If):
            first = latest.get(statement.condition)
            if (
                first
                and first in rebuilt[-_FURTHEST:]
                and _moved_up(statement, first, rebuilt, traits, tables)
            ):
                joined = True
                continue
            latest[statement.condition] = statement
        rebuilt.append(statement)
    body[:] = rebuilt
    return joined


def _moved_up(
    branch: ir.If, first: ir.If, body: list[ir.Statement], traits: Traits, tables: Tables
) -> bool:
    at = body.index(first)
    between, inside = body[at + 1 :], list(ir.walk([branch]))
    if any(isinstance(statement, ir.Call) for statement in (*inside, *ir.walk(between))):
        return False
    needed = set(ir.mentions([branch]))
    lifted: list[ir.Statement] = []
    for statement in reversed(between):
        if not needed.isdisjoint(ir.definitions(statement)):
            if not isinstance(statement, ir.Op) or statement.result.secret:
                return False
            needed.update(ir.uses(statement))
            lifted.append(statement)
    if any(value in ir.results(first) for op in lifted for value in ir.uses(op)):
        return False
    passed = [access for _, access in all_accesses(between)]
    if any(_clash(own, other) for _, own in all_accesses([branch]) for other in passed):
        return False
    # In each arm, the earlier branch's results are still that arm's own words.
    stand_ins = [Rewriter(Builder(traits, tables)) for _ in ir.blocks(branch)]
    for merge in first.merged:
        stand_ins[0].words[merge.result], stand_ins[1].words[merge.result] = (
            merge.then,
            merge.otherwise,
        )
    for arm, more, rewriter in zip(ir.blocks(first), ir.blocks(branch), stand_ins, strict=True):
        rewriter.block(more)
        arm += rewriter.b.body
    first.merged += [
        ir.Merged(merge.result, stand_ins[0].word(merge.then), stand_ins[1].word(merge.otherwise))
        for merge in branch.merged
    ]
    body[at:] = [
        *reversed(lifted),
        first,
        *(statement for statement in between if statement not in lifted),
    ]
    return True


def _clash(first: Access, second: Access) -> bool:
    a, b = first.address, second.address
    if not (first.writes or second.writes) or not may_alias(a.base, b.base):
        return False
    if a.base is not b.base or a.index is not b.index or not (first.size and second.size):
        return True
    return -first.size < a.offset - b.offset < second.size
