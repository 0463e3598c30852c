"""`codegen build`: sources to assembly and a header."""

import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import typer

from codegen.errors import CheckFailed, InputError
from codegen.files import is_current, write_files
from codegen.options import Options, make_options, one_of, split
from codegen.target import Target, find_target

from .arguments import Allow, Cpu, Isa, Ops, Opt, Prefix, Reserve, Sources


def command(
    sources: Sources = None,
    isa: Isa = None,
    cpu: Cpu = None,
    flash: Annotated[
        str | None,
        typer.Option(
            "--flash", metavar="SIZE", help="For an unlisted part with --cpu's core, as 256K."
        ),
    ] = None,
    ram: Annotated[
        str | None,
        typer.Option("--ram", metavar="SIZE", help="Likewise: the RAM that one stack can use."),
    ] = None,
    op: Ops = None,
    opt: Opt = "speed",
    allow: Allow = None,
    reserve: Reserve = None,
    name: Annotated[
        str | None,
        typer.Option(
            "--name", metavar="UNIT", help="By default the one op, or else the source's stem."
        ),
    ] = None,
    prefix: Prefix = "",
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="DIR", help="By default, generated/CPU."),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and fail if the files on disk differ.")
    ] = False,
    self_test: Annotated[
        bool,
        typer.Option("--self-test", help="Add UNIT_selftest.c, with known answers for each op."),
    ] = False,
    arduino: Annotated[
        bool,
        typer.Option(
            "--arduino",
            "--platformio",
            help="Lay out DIR/UNIT as a library for the usual boards, or for --cpu A,B.",
        ),
    ] = False,
    depfile: Annotated[
        Path | None,
        typer.Option(
            "--depfile", metavar="FILE", help="Write the sources that were read, for Make."
        ),
    ] = None,
    deptarget: Annotated[
        Path | None,
        typer.Option("--deptarget", metavar="FILE", help="The target that --depfile names."),
    ] = None,
    depformat: Annotated[
        str,
        typer.Option("--depformat", metavar="make|cmake", help="Who reads it; Ninja is as cmake."),
    ] = "make",
) -> None:
    """Compile ops to DIR/UNIT.S and DIR/UNIT.h. It needs no cross toolchain."""
    options = make_options(opt, allow, reserve, prefix)
    builder = _Builder(sources or [], split(op), options, name, self_test)
    memory = _bytes_of("--flash", flash), _bytes_of("--ram", ram)
    if arduino and any(memory):
        raise InputError("--arduino is for listed boards", hint="leave --flash and --ram out")
    if arduino:
        folder, texts = output or Path("generated", "arduino"), builder.library(isa, cpu)
    else:
        target = find_target(isa, cpu).with_memory(*memory)
        folder, texts = output or Path("generated", target.cpu), builder.unit(target)
    files = {folder / file: text for file, text in texts.items()}
    if check:
        _check(files)
        return
    written = [folder / builder.name] if arduino else list(files)
    if depfile:
        from codegen.tools.build_systems.depfile import FORMATS, render_depfile

        targets, format_ = (
            [deptarget] if deptarget else list(files),
            one_of("--depformat", depformat, FORMATS),
        )
        files[depfile] = render_depfile(targets, builder.read, format_)
    write_files(files)
    print("\n".join([f"wrote {', '.join(map(str, written))}", *builder.summary]))


def _bytes_of(option: str, text: str | None) -> int | None:
    if text is None:
        return None
    size = re.fullmatch(r"([1-9][0-9]{0,9}) ?(|K|M)(?:i?B)?", text, re.IGNORECASE | re.ASCII)
    if not size:
        raise InputError(f"{option} cannot be '{text}'", hint="give bytes, as 2048, 64K or 1M")
    return int(size[1]) << {"": 0, "K": 10, "M": 20}[size[2].upper()]


class _Builder:
    def __init__(
        self,
        sources: Sequence[Path],
        ops: Sequence[str],
        options: Options,
        name: str | None,
        self_test: bool,
    ) -> None:
        self.sources, self.ops, self.options = sources, ops, options
        self.asked_name, self.self_test = name, self_test
        self.name = ""
        self.read: list[Path] = []
        self.summary: list[str] = []

    def unit(self, target: Target) -> dict[str, str]:
        from codegen.emit.figures import cycles_of
        from codegen.pipeline import compile_unit

        unit = compile_unit(self.sources, self.ops, target, self.options, self.asked_name)
        self.name = unit.name
        self.read += map(Path, unit.program.files)
        if "lookups" in self.options.allow and target.has("dcache") and unit.tables:
            print(
                f"warning: the {target.cpu} caches data, so under --allow lookups the time of a "
                "lookup can give away its index",
                file=sys.stderr,
            )
        if target.has("fram") and any(
            cost.stack > (target.part.ram or 0) for cost in unit.costs.values()
        ):
            self.summary.append("  the stack will not fit in SRAM: link it into FRAM")
        if unit.options.opt != self.options.opt:
            self.summary.append("  built with --opt size, since the faster code does not fit")
        for op, code in unit.exports.items():
            figures = f"{cycles_of(code, ',')}, {code.stack:,} bytes of stack"
            self.summary.append(f"  {self.options.prefix}{op}: {figures}")
        if unit.costs:
            self.summary.append(f"  {unit.flash:,} bytes of flash on the {target.cpu}")
        if not self.self_test:
            return dict(unit.files)
        from codegen.tools.build_systems.selftest import add_selftest

        return add_selftest(dict(unit.files), unit.name, unit.program, target, unit.options)

    def library(self, isa: str | None, cpus: str | None) -> dict[str, str]:
        """A usual board that cannot take the unit is left out; one that was asked for is not."""
        from codegen.tools.build_systems.arduino import BOARDS, library_files

        if isa or cpus:
            targets = [find_target(isa, cpu) for cpu in split([cpus or ""])] or [find_target(isa)]
            if any(target.portable for target in targets):
                raise InputError("--arduino lays out assembly", hint="give --cpu, or no target")
            builds = {target: self.unit(target) for target in targets}
            return library_files(self.name, builds)
        builds, refusals = {}, {}
        for cpu in BOARDS:
            try:
                builds[find_target(cpu=cpu)] = self.unit(find_target(cpu=cpu))
            except InputError as error:
                refusals[cpu] = error
        if not builds:
            raise refusals[BOARDS[0]]
        for cpu, refusal in refusals.items():
            print(f"warning: the {cpu} is left out: {refusal.cause}", file=sys.stderr)
        return library_files(self.name, builds)


def _check(files: Mapping[Path, str]) -> None:
    stale = [
        f"{path} is {_staleness(path, text)}"
        for path, text in files.items()
        if not is_current(path, text)
    ]
    if stale:
        raise CheckFailed("; ".join(stale), hint="run the same command without --check")
    print(f"up to date: {', '.join(map(str, files))}")


def _staleness(path: Path, text: str) -> str:
    if not path.is_file():
        return "missing"
    from codegen.tools.diff.listing import function_texts

    old, new = function_texts(path.read_text(errors="replace")), function_texts(text)
    changed = [name for name in old | new if old.get(name) != new.get(name)]
    return f"stale (in {', '.join(changed)})" if changed else "stale"
