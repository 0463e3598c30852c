"""`codegen search`: the cheapest secure gadget for a Boolean function."""

import json
from pathlib import Path
from typing import Annotated

import typer

from codegen.errors import InputError, alternatives
from codegen.files import write_files
from codegen.target import default_cpus, find_target

from .arguments import Cpu, Json


def command(
    function: Annotated[
        str,
        typer.Argument(
            metavar="FUNCTION", help="Such as 'x & ~y'; or and, or, xor, nand, nor, xnor, bic, orn."
        ),
    ],
    isa: Annotated[
        str | None,
        typer.Option(
            "--isa",
            metavar="ISA",
            help="basic (XOR, AND, OR and NOT; the default), avr, msp430, armv7m or armv7em.",
        ),
    ] = None,
    cpu: Cpu = None,
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="Of the gadget.")] = "found",
    bits: Annotated[
        int, typer.Option("--bits", metavar="N", min=1, max=64, help="The width of its words.")
    ] = 32,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE.cg", help="Write the gadget here."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Find the cheapest first-order gadget for a function of two shared inputs, and print it."""
    from rich.console import Console

    from codegen.tools.gadget_search.gates import BASIC, instruction_set
    from codegen.tools.gadget_search.printer import show_gadget
    from codegen.tools.gadget_search.search import cheapest
    from codegen.tools.gadget_search.wires import read_function

    text, wire = read_function(function)
    if not (name.isidentifier() and name.isascii()):
        raise InputError(
            f"a gadget cannot be called {name!r}",
            hint="use letters, digits and _, and start with a letter",
        )
    legal = [BASIC.name, *(each for each in default_cpus() if each != "c")]
    if isa and isa.lower() not in legal:
        raise InputError(f"cannot search on '{isa}'", hint=alternatives(isa, legal))
    target = find_target(isa, cpu) if cpu or (isa or BASIC.name).lower() != BASIC.name else None
    instructions = instruction_set(target) if target and not target.portable else BASIC
    with Console(stderr=True).status("Searching"):
        circuit = cheapest(wire, instructions)
    gadget = show_gadget(name, bits, text, circuit, instructions)
    if output:
        write_files({output: gadget})
    if as_json:
        print(
            json.dumps(
                {
                    "function": text,
                    "isa": instructions.name,
                    "instructions": [gate.name for gate in instructions.gates],
                    "gates": len(circuit.steps),
                    "moves": circuit.moves,
                    "cost": circuit.cost,
                    "gadget": gadget,
                },
                indent=1,
            )
        )
    else:
        print(f"wrote {output}\n" if output else gadget, end="")
