"""`codegen explain`: the layers, the choices and the cycles of a unit."""

import json
from typing import Annotated

import typer

from codegen.errors import InputError, alternatives
from codegen.options import make_options, one_of, split
from codegen.target import find_target

from .arguments import Allow, Cpu, Isa, Json, Ops, Opt, Reserve, Sources

LAYERS = ("typed", "flow", "formula", "bounded", "limbs", "machine", "assembly")


def command(
    sources: Sources = None,
    isa: Isa = None,
    cpu: Cpu = None,
    op: Ops = None,
    opt: Opt = "speed",
    allow: Allow = None,
    reserve: Reserve = None,
    dump: Annotated[
        list[str] | None,
        typer.Option(
            "--dump", metavar="LAYER,...", help=f"Print in full: all, {', '.join(LAYERS)}."
        ),
    ] = None,
    function: Annotated[
        str | None, typer.Option("--function", metavar="NAME", help="Dump this function alone.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show each layer, the choices made, and where the cycles go, beside a lower bound."""
    from codegen.pipeline import compile_unit
    from codegen.tools.explain import explanation

    layers = [one_of("--dump", each, ("all", *LAYERS)) for each in split(dump)]
    target = find_target(isa, cpu)
    if target.portable:
        raise InputError("portable C has no cycles to explain", hint="give another --isa or --cpu")
    unit = compile_unit(sources or [], split(op), target, make_options(opt, allow, reserve), "unit")
    if not layers and function is None:
        print(
            json.dumps(explanation.as_data(unit), indent=1)
            if as_json
            else explanation.overview(unit)
        )
        return
    found = list(explanation.dumps(unit))
    names = [name for layer, name, _ in found if layer != "assembly"]
    if function is not None and function not in names:
        raise InputError(
            f"the unit has no function '{function}'", hint=alternatives(function, names)
        )
    texts = [
        (layer, name, printer())
        for layer, name, printer in found
        if function in (None, name) and (not layers or {layer, "all"} & set(layers))
    ]
    if as_json:
        print(
            json.dumps(
                [dict(zip(("layer", "function", "text"), each, strict=True)) for each in texts],
                indent=1,
            )
        )
    else:
        print(
            "\n\n".join(f"== {layer}: {name}\n{text.rstrip()}" for layer, name, text in texts)
            or "nothing in this unit passes through that layer"
        )
