"""Finds the majority of three words, and a choice by a third, however they were written."""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations, permutations, product

from codegen.flow import ir
from codegen.flow.ir import Kind, Operand, Value
from codegen.target.backend import Capabilities

from .rewriting import Code, Definitions, with_ops

_LOGIC = (Kind.AND, Kind.OR, Kind.XOR, Kind.NOT)
_INPUTS = (0xAA, 0xCC, 0xF0)
"""Truth tables: bit x of each is its value on the input x."""
_MAJORITY = 0xE8
_CHOICES = {
    (_INPUTS[c] & _INPUTS[a]) | (~_INPUTS[c] & _INPUTS[b]): (c, a, b)
    for c, a, b in permutations(range(3))
}
_MOST_CUTS = 12
_SHORTEST = 3
_WORDS_AT_HAND = 12


@dataclass(frozen=True)
class _Cone:
    inputs: tuple[Operand, ...]
    table: int
    ops: frozenset[ir.Op]


def shorten_logic(function: ir.Function, capabilities: Capabilities) -> ir.Function:
    made = Definitions(function)
    cones = _removable(_cones(made), made)
    pairs = Counter(
        frozenset(pair)
        for cone in cones.values()
        if cone.table == _MAJORITY
        for pair in combinations(cone.inputs, 2)
    )

    def rule(code: Code, op: ir.Op) -> Operand | None:
        if (cone := cones.get(op)) is None:
            return None
        if cone.table != _MAJORITY:
            choice, a, pivot = (cone.inputs[at] for at in _CHOICES[cone.table])
        else:
            # Majorities with two inputs in common can share an XOR, which pays only in a register.
            fits = _WORDS_AT_HAND * op.result.width <= 8 * capabilities.register_bytes
            pivot = (max if fits else min)(
                cone.inputs, key=lambda x: sum(pairs[frozenset((x, y))] for y in cone.inputs)
            )
            a, b = (word for word in cone.inputs if word is not pivot)
            choice = code.op(Kind.XOR, b, pivot)
        return code.op(Kind.XOR, code.op(Kind.AND, code.op(Kind.XOR, a, pivot), choice), pivot)

    return with_ops(function, rule) if cones else function


def _cones(made: Definitions) -> dict[ir.Op, _Cone]:
    """By enumerating each operation's cuts: the sets of up to three words that decide it."""
    cuts: dict[Operand, list[tuple[Operand, ...]]] = {}
    cones = {}
    for op in made.ops.values():
        if op.kind not in _LOGIC or not all(isinstance(arg, Value) for arg in op.args):
            continue
        choices = product(*([(arg,), *cuts.get(arg, ())] for arg in op.args))
        joined = (tuple(dict.fromkeys(x for cut in choice for x in cut)) for choice in choices)
        found = {frozenset(cut): cut for cut in joined if len(cut) <= len(_INPUTS)}
        cuts[op.result] = list(found.values())[:_MOST_CUTS]
        for cut in cuts[op.result]:
            if len(cut) == len(_INPUTS):
                tables = dict(zip(cut, _INPUTS, strict=True))
                table = _truth(op.result, tables, made)
                ops = frozenset(made.ops[word] for word in tables if word not in cut)
                if len(ops) > _SHORTEST and (table == _MAJORITY or table in _CHOICES):
                    cones[op] = _Cone(cut, table, ops)
    return cones


def _truth(word: Operand, tables: dict[Operand, int], made: Definitions) -> int:
    if word not in tables:
        op = made.ops[word]
        a, b = (_truth(arg, tables, made) for arg in (op.args[0], op.args[-1]))
        results = {Kind.AND: a & b, Kind.OR: a | b, Kind.XOR: a ^ b, Kind.NOT: a ^ 0xFF}
        tables[word] = results[op.kind]
    return tables[word]


def _removable(cones: dict[ir.Op, _Cone], made: Definitions) -> dict[ir.Op, _Cone]:
    """Those whose inner results nothing else needs."""
    while True:
        covered = {op for cone in cones.values() for op in cone.ops}
        kept = {
            root: cone
            for root, cone in cones.items()
            if all(covered.issuperset(made.users[op.result]) for op in cone.ops if op is not root)
        }
        if len(kept) == len(cones):
            return kept
        cones = kept
