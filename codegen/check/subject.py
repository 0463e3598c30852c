"""What is to be verified: a fresh build of some ops, or assembly from anywhere."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from codegen.errors import InputError
from codegen.front.nodes import Function, Program
from codegen.options import Options
from codegen.pipeline import compile_unit, load_program
from codegen.target import Target

from .image import Image, build_image
from .simulate.compare import Promise


@dataclass(frozen=True)
class Subject:
    program: Program
    ops: Sequence[Function]
    code: Path
    image: Image
    promises: Mapping[str, Promise]


def prepare(
    sources: Sequence[Path],
    ops: Sequence[str],
    target: Target,
    options: Options,
    folder: Path,
    assembly: Path | None = None,
) -> Subject:
    """With `assembly` and no ops, those of the source's exports that it defines are checked."""
    if assembly is None:
        unit = compile_unit(sources, ops, target, options, "unit")
        for name, text in unit.files.items():
            (folder / name).write_text(text)
        [code] = (folder / name for name in unit.files if not name.endswith(".h"))
        promises = dict.fromkeys(unit.program.ops, Promise()) | {
            op: Promise(cost.cycles if cost.exact else None, cost.stack, cost.cycles)
            for op, cost in unit.costs.items()
        }
        return Subject(
            unit.program, unit.program.exports, code, build_image(target, [code], folder), promises
        )

    if not assembly.is_file():
        raise InputError(f"there is no file {assembly}")
    if assembly.suffix not in (".S", ".s", ".c"):
        raise InputError(
            f"{assembly} is not an assembly file", hint="its name must end in .S or .s"
        )
    program = load_program(sources, ops, target, options)
    image = build_image(target, [assembly], folder)
    defined = [op for op in program.exports if options.prefix + op.name in image.symbols]
    chosen = program.exports if ops or not defined else defined
    for op in chosen:
        image.address(options.prefix + op.name)
    return Subject(program, chosen, assembly, image, dict.fromkeys(program.ops, Promise()))
