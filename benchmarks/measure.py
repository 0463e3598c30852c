"""The cycles, flash and stack of a plain primitive, compiled by codegen and by C compilers."""

import json
import tempfile
from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import cache, partial
from pathlib import Path
from random import Random

from codegen.cases.case import Case
from codegen.cases.stream import Cases
from codegen.check.image import Image, assemble, build_image
from codegen.check.programs import Tool, built_once
from codegen.check.simulate.compare import as_run, wrong_values
from codegen.check.simulate.harness import simulate
from codegen.errors import CheckFailed
from codegen.front.nodes import Function
from codegen.front.signature import signature_of
from codegen.front.types import Slice
from codegen.options import Options
from codegen.pipeline import compile_unit, load_program
from codegen.target import Target

PLAIN = Path(__file__).with_name("plain")
MESSAGE_BYTES = 127
_CLANG = Tool("clang", "compiles the benchmark's C", "apt-get install clang")
# Where a backend's own C compiler is gcc, clang is tried too. Its AVR port is not fit for use.
_CLANG_TARGETS = {"armv7m": "thumbv7m-none-eabi", "armv7em": "thumbv7em-none-eabi"}


@dataclass(frozen=True)
class Figures:
    cycles: int
    flash: int
    stack: int


def _run(image: Image, function: Function, flash: int, known: int | None = None) -> Figures:
    """One call, whose answer must be the oracle's. `known` saves counting its cycles."""
    target, signature = image.target, signature_of(function)
    cases = Cases(function, target, seed=1)
    messages = {
        each.name: Random(0).randbytes(MESSAGE_BYTES)
        for each in signature.parameters
        if isinstance(each.type, Slice)
    }
    case = cases.answered(Case("random", cases.arguments("random") | messages))
    run = as_run(function.name, signature, case, target, Random(0))
    [[outcome]] = simulate(image, [run])
    if problems := [*outcome.faults, *wrong_values(signature, case, outcome, target)]:
        raise CheckFailed(f"{function.name} is wrong on the {target.cpu}", hint=problems[0])
    if not (cycles := outcome.cycles or known):
        [[modelled]] = simulate(image, [run], modelled=True)
        if not (cycles := modelled.cycles):
            raise CheckFailed(f"{function.name} cannot be timed", hint=modelled.faults[0])
    return Figures(cycles, flash, outcome.stack)


def of_codegen(name: str, target: Target, options: Options) -> Figures:
    unit = compile_unit([PLAIN / f"{name}.cg"], [name], target, options)
    cost = unit.costs[name]
    with tempfile.TemporaryDirectory() as folder:
        code = Path(folder, f"{name}.S")
        code.write_text(unit.files[code.name])
        image = build_image(target, [code], Path(folder))
        return _run(image, unit.program.exports[0], unit.flash, cost.cycles if cost.exact else None)


def _by_clang(target: Target, source: Path, output: Path, flags: list[str]) -> Path:
    machine = [f"--target={_CLANG_TARGETS[target.isa]}", f"-mcpu={target.cpu}", "-mfloat-abi=soft"]
    plain = ["-ffreestanding", "-fomit-frame-pointer", "-fno-unwind-tables", "-fshort-enums"]
    _CLANG.run(*machine, *plain, *flags, "-c", source, "-o", output)
    return output


def _measure_c(name: str, target: Target, results: Path) -> None:
    [function] = load_program([PLAIN / f"{name}.cg"], [name], target, Options()).exports
    compilers: list[Callable[[Target, Path, Path, list[str]], Path]] = [assemble]
    compilers += [_by_clang] if target.isa in _CLANG_TARGETS else []
    found = []
    for compiler in compilers:
        for level in ("-O2", "-Os"):
            with tempfile.TemporaryDirectory() as folder:
                flags = [level, "-std=c99"]
                code = compiler(target, PLAIN / f"{name}.c", Path(folder, "c.o"), flags)
                image = build_image(target, [code], Path(folder))
                flash = sum(len(segment.data) for segment in image.segments)
                found.append(astuple(_run(image, function, flash)))
    results.write_text(json.dumps(found))


@cache
def of_c(name: str, target: Target) -> list[Figures]:
    """By each compiler, at -O2 and -Os. Flash counts the run-time helpers that are linked in."""
    sources = [PLAIN / f"{name}.c", Path(__file__)]
    path = built_once(f"{name}-{target.cpu}.json", sources, partial(_measure_c, name, target))
    return [Figures(*each) for each in json.loads(path.read_text())]
