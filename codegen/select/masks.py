"""Drops the masks that clear only bits which nothing reads. Shifts leave many of them behind."""

from collections import defaultdict

from .graph import Limb, Node, ones
from .limbs import is_op

_BITWISE = ("and", "or", "xor", "bic", "orn")
_LOW_TO_HIGH = ("add", "sub", "rsb", "mul")


def drop_masks(nodes: list[Node], escapes: set[Node], bits: int) -> list[Node]:
    full = (1 << bits) - 1
    demand: dict[Limb, int] = defaultdict(int, dict.fromkeys(escapes, full))
    dropped: dict[Limb, Limb] = {}
    for node in reversed(nodes):
        source, mask = node.args if is_op(node, "and") else (0, None)
        if (
            isinstance(mask, int)
            and not ones(source) & ~mask & demand[node]
            and node not in escapes
        ):
            dropped[node] = source
            demand[source] |= demand[node]
            continue
        for arg, wanted in zip(node.args, _of_operands(node, demand[node], bits), strict=True):
            demand[arg] |= wanted & full
        for pointer in node.place.limbs if node.place else ():
            demand[pointer] = full
    stray: set[Limb] = set()
    for node in nodes:
        if any(arg in dropped or arg in stray for arg in node.args):
            node.args = tuple(dropped.get(arg, arg) for arg in node.args)
            if node in dropped:
                dropped[node] = node.args[0]
            elif demand[node] != full and not node.parts:
                node.ones, node.is_mask = node.ones | (full & ~demand[node]), False
                stray.add(node)
    return [node for node in nodes if node not in dropped]


def _of_operands(node: Node, wanted: int, bits: int) -> list[int]:
    """The bits of each operand that decide the wanted bits of the result."""
    everything = [-1] * len(node.args)
    if node.parts or (node.chain and len(node.chain) > 1):
        return everything
    if node.op == "store" and node.place:
        return [*everything[1:], (1 << 8 * node.place.size) - 1]
    if len(node.args) == 1:
        if isinstance(node.data, tuple) and node.op in ("ubfx", "sbfx"):
            return [((1 << node.data[1]) - 1) << node.data[0]]
        return [_before_shift(node.op, node.data, wanted, bits)]
    if node.op not in _BITWISE + _LOW_TO_HIGH or (node.op == "mul" and node.data):
        return everything
    if node.op in _LOW_TO_HIGH:
        wanted = (1 << wanted.bit_length()) - 1
    second = node.args[1]
    first = wanted & second if node.op == "and" and isinstance(second, int) else wanted
    if isinstance(node.data, tuple):
        return [first, _before_shift(node.data[0], node.data[1], wanted, bits)]
    return [first, wanted]


def _before_shift(op: str, data: object, wanted: int, bits: int) -> int:
    """A shift's data is its amount, which is 1 if there is none."""
    amount = bits // 2 if op == "swap" else 1 if data is None else data
    if not isinstance(amount, int):
        return -1
    if op == "lsl":
        return wanted >> amount
    if op in ("lsr", "asr"):
        signed = op == "asr" and wanted >> (bits - amount)
        return (wanted << amount) | (bool(signed) << (bits - 1))
    if op == "swap" or (op == "ror" and data):
        return (wanted << amount) | (wanted >> (bits - amount))
    return -1
