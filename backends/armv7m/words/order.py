"""Brings loads together, since a load takes two cycles alone and one straight after another."""

from collections import Counter

from codegen.select.graph import Node

_REGISTERS = 12
"""Two fewer than there are, to leave room for constants."""
_LONGEST_MOVE = 24


def cluster_loads(order: list[Node], escapes: set[Node], largest: int) -> list[Node]:
    """Moves each load up to the last cluster, with its index, while registers are to spare."""
    left = Counter(source for node in order for source in node.inputs)
    made = {part for node in order for part in node.parts or (node,)}
    live = len((escapes | set(left)) - made)
    result: list[Node] = []
    pressure: list[int] = []  # the registers in use after each node of the result
    start = end = 0  # the last cluster
    for node in order:
        left.subtract(node.inputs)
        live += sum(bool(left[part]) or part in escapes for part in node.parts or (node,))
        live -= sum(not left[each] and each not in escapes for each in set(node.inputs))
        result.append(node)
        pressure.append(live)
        if node.op != "load":
            continue
        moved = _movable(result, start, end) if start < end < start + largest else None
        if moved is None or max(pressure[start:-1]) >= _REGISTERS:
            start, end = len(result) - 1, len(result)
            continue
        passed = [
            (each, count + 1)
            for each, count in zip(result[end:-1], pressure[end:-1], strict=True)
            if each not in moved
        ]
        cluster = [
            (each, count + bool(moved))
            for each, count in zip(result[start:end], pressure[start:end], strict=True)
        ]
        top = pressure[end - 1] + 1
        entries = [*((each, top) for each in moved), *cluster, (node, top), *passed]
        result[start:], pressure[start:] = (list(column) for column in zip(*entries, strict=True))
        start, end = start + len(moved), end + len(moved) + 1
    return result


def _movable(result: list[Node], start: int, end: int) -> list[Node] | None:
    """What computes the last load's address, and must go before the cluster; None if it cannot."""
    load, cluster, between = result[-1], result[start:end], result[end:-1]
    assert load.place
    if len(between) > _LONGEST_MOVE or any(
        each.op == "address"
        or (each.op == "store" and each.place and each.place.may_overlap(load.place))
        for each in between
    ):
        return None
    needed = set(load.inputs)
    moved: list[Node] = []
    for each in reversed(between):
        if needed.intersection((each, *each.parts)):
            if each.chain or each.parts or len(moved) == 2:
                return None
            needed.update(each.inputs)
            moved.append(each)
    return None if needed.intersection(cluster) else moved[::-1]
