"""Assembles a file with the GNU tools, reads it back, and hands it to the prover."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from codegen.contract.claims import Contract, read_contracts
from codegen.contract.derive import export_contract, function_contract
from codegen.errors import InputError, alternatives
from codegen.front.nodes import Function, Program, reached
from codegen.front.residues import as_words
from codegen.machine.conventions import reserved_registers
from codegen.options import Options
from codegen.target import Target

from .image import assemble, read_image
from .prove.execute.code import Policy
from .prove.execute.listing import Listing, Processor, with_marks
from .prove.subject import Export
from .prove.unit import Progress, prove_unit
from .prove.verdict import Report

_STACK = re.compile(r"\b(\w+): [^\n]*?(\d+) bytes of stack")


def read_listing(text: str, target: Target, origin: Path = Path("unit.S")) -> Listing:
    """The code of an assembly file, as a firmware build would assemble it."""
    toolchain = target.simulation.toolchain
    with tempfile.TemporaryDirectory() as scratch:
        source, image = Path(scratch) / origin.name, Path(scratch) / "image.elf"
        source.write_text(with_marks(text))
        flags = [f"-I{origin.absolute().parent}"]
        toolchain.link(target, [assemble(target, source, Path(scratch) / "object.o", flags)], image)
        linked = read_image(target, image)
        dump = toolchain.OBJDUMP.run("--disassemble", "--disassemble-zeroes", image)
    try:
        return Listing.read(
            Processor.of(target),
            dump,
            linked.symbols,
            [
                (segment.address, segment.data)
                for segment in linked.segments
                if not segment.writable
            ],
        )
    except ValueError as error:
        raise InputError(f"{origin}: cannot read a 'declassify' comment: {error}") from None


def prove_assembly(
    assembly: Path,
    target: Target,
    options: Options,
    program: Program | None = None,
    ops: Sequence[str] | None = None,
    lengths: Sequence[int] | None = None,
    *,
    aliasing: bool = True,
    progress: Progress | None = None,
) -> Report:
    """Proves a file against a program's ops; with no program, against the contracts in it.

    Without `aliasing` the caller promises that no output is also an input. `progress` is told of
    each claim as work on it starts.
    """
    try:
        text = assembly.read_text(errors="replace")
    except OSError as error:
        raise InputError(f"cannot read {assembly}: {error.strerror}") from None
    return prove_text(
        text, target, options, program, ops, lengths, assembly, aliasing=aliasing, progress=progress
    )


def prove_text(
    text: str,
    target: Target,
    options: Options,
    program: Program | None = None,
    ops: Sequence[str] | None = None,
    lengths: Sequence[int] | None = None,
    origin: Path = Path("unit.S"),
    *,
    aliasing: bool = True,
    progress: Progress | None = None,
) -> Report:
    if target.portable:
        raise InputError("only assembly can be proved", hint="choose a CPU, or leave --prove out")
    try:
        carried = read_contracts(text)
    except ValueError as error:
        raise InputError(
            f"{origin}: {error}", hint="restore the comment, or delete the contract"
        ) from None
    exports = _contracts(carried, target, options, program, ops, origin)
    if not aliasing:
        exports = {name: replace(each, aliases=()) for name, each in exports.items()}
    # The firmware's functions need only an address.
    for each in program.externals if program else ():
        text += f"\n.ifndef {each.name}\n.text\n.balign 4\n{each.name}: .fill 4\n.endif\n"
    listing = read_listing(text, target, origin)
    for name in exports:
        if name not in listing.symbols:
            raise InputError(
                f"{origin} defines no symbol '{name}'",
                hint=alternatives(name, [each for each in listing.symbols if each[0] not in "_$."]),
            )
    stacks = {name: int(size) for name, size in _STACK.findall(text)}
    # The prover checks this word code against the source, and so takes it only for a hint.
    lowered = as_words(program, target, options) if program else None
    groups: dict[tuple[frozenset[int], Function | None], list[Export]] = {}
    for name, contract in exports.items():
        op = name.removeprefix(options.prefix)
        registers = reserved_registers(target, [*options.reserve, *_scheduled_reserve(program, op)])
        export = Export(contract, target, None, stacks.get(name), lengths)
        if program and lowered:
            source, original = lowered.functions[op], program.functions[op]
            export = replace(
                export, source=source, original=None if source is original else original
            )
        # Such an op has its own copy of what it calls.
        own = export.source if export.original else None
        groups.setdefault((frozenset(registers), own), []).append(export)
    private = [each for each in carried if not (each.exported or each.computes)]

    def functions(op: Function | None) -> list[Export]:
        named = {each.name: each for each in reached(op)} if op else {}
        named = named or (program.functions if program else {})
        return [
            Export(placed, target, source)
            for each in carried
            if (source := named.get(each.computes))
            if (placed := function_contract(source, target, each))
        ]

    externals = [export_contract(each, target) for each in program.externals] if program else []
    reports = [
        prove_unit(
            listing,
            Policy(options.allow, reserved, tuple(externals)),
            group,
            private,
            progress,
            functions(own),
        )
        for (reserved, own), group in groups.items()
    ]
    return Report(target.cpu, [verdict for report in reports for verdict in report.verdicts])


def _contracts(
    carried: Sequence[Contract],
    target: Target,
    options: Options,
    program: Program | None,
    ops: Sequence[str] | None,
    origin: Path,
) -> dict[str, Contract]:
    """Of the ops to prove, by symbol. A source overrules what the file says."""
    exports = {each.name: each for each in carried if each.exported}
    if program is not None:
        exports = {
            options.prefix + op: export_contract(
                program.functions[op],
                target,
                options.prefix,
                _random_bytes(exports.get(options.prefix + op)),
            )
            for op in ops or program.ops
        }
    elif ops:
        for op in ops:
            if op not in exports:
                raise InputError(
                    f"{origin} carries no contract for '{op}'", hint=alternatives(op, exports)
                )
        exports = {op: exports[op] for op in ops}
    if not exports:
        raise InputError(f"{origin} carries no contract", hint="name an op and its source")
    return exports


def _scheduled_reserve(program: Program | None, op: str) -> list[str]:
    directives = program.functions[op].schedule.all("reserve") if program else ()
    return [str(name) for directive in directives for name in directive.arguments]


def _random_bytes(carried: Contract | None) -> int:
    """How much randomness a masked op takes is the compiler's choice, which the file states."""
    arguments = carried.arguments if carried else ()
    return next((each.size for each in arguments if each.name == "random"), 0)
