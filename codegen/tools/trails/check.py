"""The weight of a trail, computed afresh. It shares no formula or table with the search.

Each addition's probability or correlation is counted exactly over its carries, and the words
between the additions are followed through the round.
"""

from collections import Counter
from itertools import product

from codegen.errors import CheckFailed

from .round import Kind, Round, Trail, Triple


def round_weights(round_: Round, kind: Kind, trail: Trail) -> list[int]:
    """The weight of each round; raises CheckFailed if this is no trail of the round."""
    linear = kind == "linear"
    if not any(trail.states[-1 if linear else 0]):
        raise CheckFailed("the trail is zero")
    weights = []
    for index, triples in enumerate(trail.additions):
        around = dict(zip(round_.additions, triples, strict=True))
        follows = _masks_follow if linear else _differences_follow
        if not follows(round_, trail.states[index], trail.states[index + 1], around):
            raise CheckFailed(f"round {index + 1} of the trail does not follow the source")
        weight = 0
        for addition, triple in around.items():
            node = round_.nodes[addition]
            count = _bias if linear else _right_pairs
            share = abs(count(triple, node.width, node.operation == "sub"))
            if share.bit_count() != 1:
                raise CheckFailed(f"round {index + 1} of the trail is impossible")
            weight += 2 * node.width - (share.bit_length() - 1)
        weights.append(weight)
    return weights


def _add_bit(x: int, y: int, carry: int, subtract: bool) -> tuple[int, int]:
    total = x - y - carry if subtract else x + y + carry
    return total & 1, (total >> 1) & 1


def _right_pairs(triple: Triple, width: int, subtract: bool) -> int:
    """How many (x, y) turn the two input differences into the third."""
    ways = Counter({(0, 0): 1})
    for bit in range(width):
        a, b, c = ((word >> bit) & 1 for word in triple)
        ways, before = Counter(), ways
        for ((carry, twin), count), x, y in product(before.items(), (0, 1), (0, 1)):
            z, carry = _add_bit(x, y, carry, subtract)
            other, twin = _add_bit(x ^ a, y ^ b, twin, subtract)
            if z ^ other == c:
                ways[carry, twin] += count
    return sum(ways.values())


def _bias(triple: Triple, width: int, subtract: bool) -> int:
    """How many (x, y) meet the approximation, less how many do not."""
    sums = [1, 0]
    for bit in range(width):
        a, b, c = ((word >> bit) & 1 for word in triple)
        sums, before = [0, 0], sums
        for carry, x, y in product((0, 1), repeat=3):
            z, carry_out = _add_bit(x, y, carry, subtract)
            sums[carry_out] += -before[carry] if (a & x) ^ (b & y) ^ (c & z) else before[carry]
    return sum(sums)


def _rotl(word: int, amount: int, width: int) -> int:
    amount %= width
    return (word << amount | word >> (width - amount)) & ((1 << width) - 1)


def _differences_follow(
    round_: Round, before: tuple[int, ...], after: tuple[int, ...], around: dict[int, Triple]
) -> bool:
    words = [0] * len(round_.nodes)
    for index, word in zip(round_.inputs, before, strict=True):
        words[index] = word
    for index, node in enumerate(round_.nodes):
        operands = tuple(words[operand] for operand in node.operands)
        if node.is_addition:
            if operands != around[index][:2]:
                return False
            words[index] = around[index][2]
        else:
            for word in operands:
                words[index] ^= _rotl(word, node.amount, node.width)
    return after == tuple(words[index] for index in round_.outputs)


def _masks_follow(
    round_: Round, before: tuple[int, ...], after: tuple[int, ...], around: dict[int, Triple]
) -> bool:
    words = [0] * len(round_.nodes)
    for index, word in zip(round_.outputs, after, strict=True):
        words[index] ^= word
    for index, node in reversed(list(enumerate(round_.nodes))):
        if node.is_addition and words[index] != around[index][2]:
            return False
        for position, operand in enumerate(node.operands):
            if node.is_addition:
                words[operand] ^= around[index][position]
            else:
                words[operand] ^= _rotl(words[index], -node.amount, node.width)
    return before == tuple(words[index] for index in round_.inputs)
