"""The arguments that several commands take, and their checks."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError, alternatives
from ..options import ALLOWANCES, OPTIMISATIONS, Options
from ..target import all_targets, default_cpus


def _completer(choices: Callable[[], Iterable[str]]) -> Callable[[str], list[str]]:
    """Completes the last item of a list that is parted by commas."""

    def complete(incomplete: str) -> list[str]:
        head, comma, last = incomplete.rpartition(",")
        return [head + comma + choice for choice in choices() if choice.startswith(last)]

    return complete


def _library_ops() -> Iterable[str]:
    from ..typed.library import library_ops

    return library_ops()


Sources = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[SOURCE.cg ...]", help="Without a source, ops come from the bundled library."
    ),
]
Isa = Annotated[
    str | None,
    typer.Option(
        "--isa",
        metavar="ISA",
        help="avr, msp430, armv7m, armv7em or c; picks a default CPU.",
        autocompletion=_completer(default_cpus),
    ),
]
Cpu = Annotated[
    str | None,
    typer.Option(
        "--cpu",
        metavar="CPU",
        help="One of `codegen list cpus`.",
        autocompletion=_completer(all_targets),
    ),
]
Ops = Annotated[
    list[str] | None,
    typer.Option(
        "--op",
        metavar="A,B",
        help="By default, every export of the source.",
        autocompletion=_completer(_library_ops),
    ),
]
Opt = Annotated[
    str,
    typer.Option(
        "--opt",
        metavar="speed|size",
        help="What to make small: time or flash.",
        autocompletion=_completer(lambda: OPTIMISATIONS),
    ),
]
Allow = Annotated[
    list[str] | None,
    typer.Option(
        "--allow",
        metavar="A,B",
        help=f"Loosen the timing policy: {', '.join(ALLOWANCES)}.",
        autocompletion=_completer(lambda: ALLOWANCES),
    ),
]
Reserve = Annotated[
    list[str] | None,
    typer.Option("--reserve", metavar="REG,...", help="Registers that the code must never touch."),
]
Prefix = Annotated[
    str,
    typer.Option(
        "--prefix", metavar="P", help="Put before every symbol and type.", show_default=False
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Seed = Annotated[int, typer.Option("--seed", metavar="N", help="Seeds every random choice.")]


def split(lists: Sequence[str] | None) -> list[str]:
    """The items of a repeatable option whose values are parted by commas, each once."""
    items = (item for each in lists or () for item in each.replace(",", " ").split())
    return list(dict.fromkeys(items))


def one_of(option: str, value: str, legal: Sequence[str]) -> str:
    if value.lower() not in legal:
        raise InputError(f"{option} cannot be '{value}'", hint=alternatives(value, legal))
    return value.lower()


def make_options(
    opt: str = "speed",
    allow: Sequence[str] | None = None,
    reserve: Sequence[str] | None = None,
    prefix: str = "",
) -> Options:
    return Options(
        opt=one_of("--opt", opt, OPTIMISATIONS),
        allow=frozenset(one_of("--allow", each, ALLOWANCES) for each in split(allow)),
        reserve=tuple(
            sorted({each.lower() for each in split(reserve)}, key=lambda name: (len(name), name))
        ),
        prefix=prefix,
    )
