"""The Python interface: build a unit, or run an op in the reference interpreter.

Bad input raises `codegen.errors.InputError`, which has a `cause`, a `location` and a `hint`.
"""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

from codegen.emit.unit import CompiledUnit
from codegen.front.load import load_program
from codegen.front.oracle import run
from codegen.front.types import Value
from codegen.options import make_options, split
from codegen.pipeline import compile_unit
from codegen.target import find_target

Source = str | PathLike[str]


def build(
    *sources: Source,
    ops: Sequence[str] = (),
    isa: str | None = None,
    cpu: str | None = None,
    opt: str = "speed",
    allow: Sequence[str] = (),
    reserve: Sequence[str] = (),
    name: str | None = None,
    prefix: str = "",
) -> CompiledUnit:
    """As `codegen build`, but nothing is written: the text is in the result's `files`."""
    options = make_options(opt, _listed(allow), _listed(reserve), prefix)
    paths = list(map(Path, sources))
    return compile_unit(paths, split(_listed(ops)), find_target(isa, cpu), options, name)


def oracle(op: str, *sources: Source) -> Callable[..., dict[str, Value]]:
    """An op as a function of its `in` and `inout` parameters, which gives its outputs by name."""
    function = load_program(list(map(Path, sources)), [op]).functions[op]
    return lambda *inputs: run(function, inputs)


def _listed(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
