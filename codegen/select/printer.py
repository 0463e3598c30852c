"""A limb graph as text."""

from collections.abc import Iterator

from .graph import BasicBlock, Block, Call, Limb, Limbs, Loop, Node, Test


def show_graph(parameters: Limbs, block: Block, result: Limbs) -> str:
    lines = [f"({_list(parameters)})", *_lines(block, "  "), f"  return {_list(result)}"]
    return "\n".join(lines)


def name_of(limb: Limb) -> str:
    if isinstance(limb, int):
        return hex(limb)
    return str(limb.data) if limb.op == "symbol" else f"n{limb.number}"


def _list(limbs: Limbs) -> str:
    return ", ".join(map(name_of, limbs))


def _test(test: Test) -> str:
    return f"({_list(test.left)}) {test.kind} ({_list(test.right)})"


def _node(node: Node) -> str:
    made = "" if node.op == "store" else f"{_list(node.values)} = "
    place = f" at {node.place.offset}, {node.place.size} bytes" if node.place else ""
    data = "" if node.data is None else f" {node.data}"
    return f"{'| ' if node.chain else ''}{made}{node.op} {_list(node.args)}{data}{place}"


def _lines(block: Block, indent: str) -> Iterator[str]:
    for item in block:
        if isinstance(item, BasicBlock):
            yield from (indent + _node(node) for node in item.nodes)
        elif isinstance(item, Call):
            arguments = "; ".join(map(_list, item.arguments))
            yield f"{indent}{_list(item.results)} = call {item.callee}({arguments})"
        elif isinstance(item, Loop):
            end = f"while {_test(item.test)}" if item.test else f"{_list(item.count)} times"
            yield f"{indent}loop {end}"
            for one in item.carried:
                ends = _list((one.initial, one.following))
                yield f"{indent}  {name_of(one.inside)} from {ends}; then {name_of(one.result)}"
            yield from _lines(item.body, indent + "  ")
        else:
            yield f"{indent}if {_test(item.test)}"
            yield from _lines(item.then, indent + "  ")
            yield f"{indent}else"
            yield from _lines(item.otherwise, indent + "  ")
            for merged in item.merged:
                ends = _list((merged.then, merged.otherwise))
                yield f"{indent}{name_of(merged.result)} = either {ends}"
