"""A circuit as a gadget in the language."""

from .gates import InstructionSet
from .search import Circuit
from .wires import NAMES


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def show_gadget(
    name: str, bits: int, function: str, circuit: Circuit, instructions: InstructionSet
) -> str:
    names, word = dict(NAMES), f"shared u{bits}"
    rows = []
    for n, step in enumerate(circuit.steps):
        text = step.gate.text(names[step.a], names[step.b])
        names[step.wire] = f"t{n}"
        rows.append((f"let t{n} = {text}", "move, " * step.moved + step.gate.name))
    width = max((len(code) for code, _ in rows), default=0)
    cost = _counted(len(circuit.steps), "gate")
    if instructions.two_operand:
        cost += f" and {_counted(circuit.moves, 'move')}"
    return "\n".join(
        [
            f"// {function} with no randomness, in {cost}: the least for the {instructions.name} "
            "instruction set.",
            "// No one wire depends on x or y, provided that their masks are uniform and "
            "independent.",
            f"export gadget {name}(x: {word}, y: {word}) -> {word} computes {function} {{",
            *(f"    {code:{width}}  // {how}" for code, how in rows),
            f"    return [{', '.join(names[wire] for wire in circuit.outputs)}]",
            "}",
            "",
        ]
    )
