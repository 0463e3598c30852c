"""The Python interface: build, verify or prove a unit, or run an op in the reference interpreter.

Bad input raises `codegen.errors.InputError`, which has a `cause`, a `location` and a `hint`.
"""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from codegen.emit.unit import CompiledUnit
from codegen.errors import InputError
from codegen.front.config import Config
from codegen.front.load import load_program
from codegen.front.oracle import run
from codegen.front.types import Value
from codegen.options import make_options, split
from codegen.pipeline import compile_unit
from codegen.target import find_target

if TYPE_CHECKING:
    from codegen.check.prove.verdict import Report as Proof
    from codegen.check.verification import Verification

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


def verify(
    *sources: Source,
    ops: Sequence[str] = (),
    isa: str | None = None,
    cpu: str | None = None,
    opt: str = "speed",
    allow: Sequence[str] = (),
    reserve: Sequence[str] = (),
    prefix: str = "",
    prove: bool = False,
    asm: Source | None = None,
    vectors: Source | None = None,
    aliasing: bool = True,
    count: int | None = None,
    seed: int = 1,
) -> "Verification":
    """As `codegen verify`. Code that is wrong raises nothing: see the result's `status`."""
    from codegen.check.verification import verify_unit

    return verify_unit(
        list(map(Path, sources)),
        split(_listed(ops)),
        find_target(isa, cpu),
        make_options(opt, _listed(allow), _listed(reserve), prefix),
        prove=prove,
        assembly=Path(asm) if asm else None,
        vectors=Path(vectors) if vectors else None,
        aliasing=aliasing,
        count=count,
        seed=seed,
    )


def prove(
    assembly: Source,
    *sources: Source,
    ops: Sequence[str] = (),
    isa: str | None = None,
    cpu: str | None = None,
    opt: str = "speed",
    allow: Sequence[str] = (),
    reserve: Sequence[str] = (),
    prefix: str = "",
    lengths: Sequence[int] | None = None,
    aliasing: bool = True,
) -> "Proof":
    """Proves an assembly file against `sources`, or with none, against the contracts in it."""
    from codegen.check.proof import prove_assembly

    target, names = find_target(isa, cpu), split(_listed(ops))
    options = make_options(opt, _listed(allow), _listed(reserve), prefix)
    config = Config.of(target, options)
    program = load_program(list(map(Path, sources)), names, config) if sources else None
    return prove_assembly(
        Path(assembly), target, options, program, names or None, lengths, aliasing=aliasing
    )


def attack(
    op: str,
    secret: str,
    guesses: Sequence[bytes],
    *sources: Source,
    isa: str | None = None,
    cpu: str | None = None,
    opt: str = "speed",
    allow: Sequence[str] = (),
    given: Mapping[str, bytes] | None = None,
    vary: Sequence[str] = (),
    window: range | None = None,
    traces: int = 1024,
    noise: float = 0.0,
    seed: int = 1,
) -> list[float]:
    """As `codegen leak --attack`, but it scores guesses of the whole input `secret`."""
    from codegen.check.leak.assessment import Experiment, Settings
    from codegen.check.leak.subject import Subject

    options = make_options(opt, _listed(allow))
    subject = Subject(list(map(Path, sources)), [op], find_target(isa, cpu), options)
    settings = Settings(traces, seed, given or {}, _listed(vary), window=window)
    experiment = Experiment(subject, subject.program.exports[0], settings, [secret])
    [size] = (len(one.value) for one in experiment.inputs if one.name == secret)
    if not guesses or any(len(guess) != size for guess in guesses):
        raise InputError(f"give one or more guesses, each of the {size} bytes of {secret}")
    return experiment.attack(secret, guesses, noise)


def oracle(op: str, *sources: Source) -> Callable[..., dict[str, Value]]:
    """An op as a function of its `in` and `inout` parameters, which gives its outputs by name."""
    function = load_program(list(map(Path, sources)), [op]).functions[op]
    return lambda *inputs: run(function, inputs)


def _listed(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
