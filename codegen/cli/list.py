"""`codegen list`: the library's ops, and the CPUs."""

import json
import textwrap
from collections.abc import Iterator
from itertools import groupby
from typing import Annotated, Any

import typer

from codegen.options import one_of
from codegen.target import default_cpus, offered_targets

from .arguments import Json

_TOPICS = ("ops", "cpus")
_Rows = list[dict[str, Any]]


def command(
    topic: Annotated[
        str | None,
        typer.Argument(
            metavar="[ops|cpus]",
            help="One list, in full; by default, the names in both.",
            autocompletion=lambda: _TOPICS,
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """List the library's ops, and the CPUs."""
    topics = [one_of("the list", topic, _TOPICS)] if topic else _TOPICS
    rows = {name: _ops() if name == "ops" else _cpus() for name in topics}
    if as_json:
        print(json.dumps(rows, indent=1))
    elif topic:
        print("\n".join(_op_lines(rows["ops"]) if "ops" in rows else _cpu_lines(rows["cpus"])))
    else:
        print(
            "\n".join(
                [
                    "Ops, by module (`codegen list ops` has their parameters):",
                    *_names(rows["ops"], "module"),
                    "",
                    "CPUs, by instruction set (`codegen list cpus` has their memory):",
                    *_names(rows["cpus"], "isa"),
                ]
            )
        )


def _ops() -> _Rows:
    from codegen.front.library import library_ops

    return [
        {"name": name, "module": op.module, "signature": op.signature, "doc": op.doc}
        for name, op in library_ops().items()
    ]


def _cpus() -> _Rows:
    defaults = default_cpus().values()
    return [
        {
            "name": cpu,
            "isa": target.isa,
            "default": cpu in defaults,
            "flash": target.part.flash,
            "ram": target.part.ram,
            "features": sorted(target.part.features),
        }
        for cpu, target in sorted(offered_targets().items(), key=lambda item: item[1].isa)
    ]


def _names(rows: _Rows, key: str) -> Iterator[str]:
    width = max((len(row[key]) for row in rows), default=0) + 4
    for group, members in groupby(rows, lambda row: row[key]):
        yield textwrap.fill(
            " ".join(row["name"] for row in members),
            100,
            break_on_hyphens=False,
            initial_indent=f"  {group}".ljust(width),
            subsequent_indent=" " * width,
        )


def _op_lines(rows: _Rows) -> Iterator[str]:
    for module, ops in groupby(rows, lambda row: row["module"]):
        yield module
        for op in ops:
            yield f"  {op['signature']}"
            yield from textwrap.wrap(
                op["doc"], 100, initial_indent=" " * 6, subsequent_indent=" " * 6
            )


def _cpu_lines(rows: _Rows) -> Iterator[str]:
    yield f"{'cpu':20}{'isa':9}{'flash':>10}{'ram':>9}  features"
    for row in rows:
        flash, ram = (f"{row[key]:,}" if row[key] else "-" for key in ("flash", "ram"))
        default = f" (default for --isa {row['isa']})" if row["default"] else ""
        yield (
            f"{row['name']:20}{row['isa']:9}{flash:>10}{ram:>9}  "
            f"{' '.join(row['features'])}{default}"
        )
